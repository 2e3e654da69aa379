//! Finds the trip counts of counted loops, whether the counter is a phi or a variable.

use rustc_hash::FxHashMap;

use super::formula::{Operator, Term, Terms};
use super::ids::{Ids, Meaning};

#[derive(Clone, Copy)]
struct Counter {
    start: Term,
    /// The id of the value that it takes next. A variable stored to once has none.
    next: Option<u32>,
}

/// The comparison that ends a loop.
#[derive(Clone, Copy)]
pub(super) struct Test {
    counter: u32,
    start: Term,
    comparison: Operator,
    limit: Term,
    /// Whether the loop ends when the comparison holds.
    inverted: bool,
}

/// The phis and variables that begin with a constant.
#[derive(Default)]
pub(super) struct Counters(FxHashMap<u32, Counter>);

impl Counters {
    pub fn begin(&mut self, id: u32, start: Term, next: Option<u32>) {
        self.0.insert(id, Counter { start, next });
    }

    pub fn store(&mut self, variable: u32, value: u32, ids: &Ids) {
        if let Some(start) = ids.known(value) {
            self.begin(variable, start, None);
        } else if let Some(counter) = self.0.get_mut(&variable) {
            counter.next = Some(value);
        }
    }

    pub fn contains(&self, id: u32) -> bool {
        self.0.contains_key(&id)
    }

    /// A constant, or a variable that has held nothing else so far.
    pub fn steady(&self, meaning: Meaning) -> Option<Term> {
        match meaning {
            Meaning::Known(term) => Some(term),
            Meaning::Counter(id) => {
                let counter = self.0.get(&id)?;
                counter.next.is_none().then_some(counter.start)
            }
            _ => None,
        }
    }

    pub fn test(&self, condition: Meaning, inverted: bool) -> Option<Test> {
        let Meaning::Derived(counter, comparison, limit) = condition else {
            return None;
        };
        Some(Test {
            counter,
            start: self.0.get(&counter)?.start,
            comparison,
            limit,
            inverted,
        })
    }

    /// Asked at the loop's end, when the counter's step has been seen.
    pub fn trips(&self, test: Test, ids: &Ids, terms: &mut Terms) -> Option<Term> {
        use Operator::*;
        let Meaning::Derived(counter, step, by) = ids.get(self.0.get(&test.counter)?.next?)? else {
            return None;
        };
        if counter != test.counter {
            return None;
        }
        let (start, limit) = (test.start, test.limit);
        let limit = match (test.comparison, test.inverted) {
            (Less | Greater | Unequal, false) | (LessOrEqual | GreaterOrEqual | Equal, true) => {
                limit
            }
            (LessOrEqual, false) | (Greater, true) => terms.apply(Add, limit, 1.0),
            (GreaterOrEqual, false) | (Less, true) => terms.apply(Subtract, limit, 1.0),
            _ => return None,
        };
        let trips = match step {
            Add | Subtract => {
                let distance = terms.apply(Subtract, limit, start);
                terms.apply(Steps, distance, by)
            }
            Multiply | Divide | ShiftLeft | ShiftRight => terms.apply(Doublings, start, limit),
            _ => return None,
        };
        let holds = terms.apply(test.comparison, start, test.limit);
        let entered = if test.inverted {
            terms.not(holds)
        } else {
            holds
        };
        Some(terms.apply(Product, entered, trips))
    }
}
