//! Totals the code that a compiler is left with once it has inlined, unrolled and specialized.
//!
//! Each region is totalled once and then multiplied, so nothing is expanded.

use rustc_hash::FxHashMap;

use super::error::SpirvError;
use super::formula::{Operator, Term, Terms};
use super::model;

/// How often a region's code appears in its parent.
#[derive(Clone, Copy)]
pub(super) enum Copies {
    One,
    /// One if the condition holds, otherwise none.
    If(Term),
    Loop {
        trips: Term,
        /// The source asks for unrolling.
        forced: bool,
    },
}

enum Part {
    Region(usize),
    Call(u32),
}

/// A function, a loop, or one side of a branch on a constant.
pub(super) struct Region {
    pub copies: Copies,
    /// Instructions of its own, which decide whether it is unrolled.
    pub size: f64,
    pub work: f64,
    pub words: f64,
    pub loops: f64,
    parts: Vec<Part>,
}

/// A region with all that it holds and calls.
#[derive(Clone, Copy)]
pub(super) struct Total {
    /// These two after unrolling and specialization.
    pub size: Term,
    pub work: Term,
    /// These two after inlining alone.
    pub words: Term,
    pub loops: Term,
}

#[derive(Clone, Copy)]
enum Visit {
    Unseen,
    Open,
    Done(Total),
}

#[derive(Default)]
pub(super) struct Regions {
    pub all: Vec<Region>,
    functions: FxHashMap<u32, usize>,
}

impl Regions {
    pub fn function(&mut self, id: u32) -> usize {
        self.functions.insert(id, self.all.len());
        self.push(Copies::One)
    }

    pub fn nested(&mut self, parent: usize, copies: Copies) -> usize {
        let region = self.push(copies);
        self.all[parent].parts.push(Part::Region(region));
        region
    }

    pub fn call(&mut self, from: usize, function: u32) {
        self.all[from].parts.push(Part::Call(function));
    }

    fn push(&mut self, copies: Copies) -> usize {
        self.all.push(Region {
            copies,
            size: 0.0,
            work: 0.0,
            words: 0.0,
            loops: 0.0,
            parts: Vec::new(),
        });
        self.all.len() - 1
    }

    /// The total of the entry point that is largest at the defaults of the constants.
    pub fn largest(&self, entry_points: &[u32], terms: &mut Terms) -> Result<Total, SpirvError> {
        let mut visits = vec![Visit::Unseen; self.all.len()];
        // Functions that nothing calls are walked too: drivers parse them, cycles and all.
        for region in 0..self.all.len() {
            self.walk(region, &mut visits, terms)?;
        }
        let mut largest: Option<Total> = None;
        for &entry in entry_points {
            if let Visit::Done(total) = visits[self.find(&Part::Call(entry))?]
                && largest.is_none_or(|largest| total.size.default > largest.size.default)
            {
                largest = Some(total);
            }
        }
        largest.ok_or(SpirvError::NoEntryPoint)
    }

    fn find(&self, part: &Part) -> Result<usize, SpirvError> {
        match *part {
            Part::Region(region) => Ok(region),
            Part::Call(id) => self
                .functions
                .get(&id)
                .copied()
                .ok_or(SpirvError::NotAFunction(id)),
        }
    }

    /// Depth first, on the heap: a chain of calls may be deeper than any stack.
    fn walk(&self, root: usize, visits: &mut [Visit], terms: &mut Terms) -> Result<(), SpirvError> {
        if !matches!(visits[root], Visit::Unseen) {
            return Ok(());
        }
        let mut path = vec![(root, 0)];
        while let Some((region, next)) = path.pop() {
            visits[region] = Visit::Open;
            let Some(part) = self.all[region].parts.get(next) else {
                visits[region] = Visit::Done(self.total(&self.all[region], visits, terms)?);
                continue;
            };
            path.push((region, next + 1));
            let inner = self.find(part)?;
            match (visits[inner], part) {
                (Visit::Unseen, _) => path.push((inner, 0)),
                (Visit::Open, &Part::Call(function)) => {
                    return Err(SpirvError::CallCycle(function));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn total(
        &self,
        region: &Region,
        visits: &[Visit],
        terms: &mut Terms,
    ) -> Result<Total, SpirvError> {
        let mut sums = [region.size, region.work, region.words, region.loops].map(Term::from);
        for part in &region.parts {
            if let Visit::Done(part) = visits[self.find(part)?] {
                for (sum, more) in sums
                    .iter_mut()
                    .zip([part.size, part.work, part.words, part.loops])
                {
                    *sum = terms.apply(Operator::Sum, *sum, more);
                }
            }
        }
        let [size, work, words, loops] = sums;
        let copies = match region.copies {
            Copies::If(condition) => terms.apply(Operator::Min, condition, 1.0),
            Copies::Loop { trips, forced } => model::unrolled_copies(trips, size, forced, terms),
            Copies::One => 1.0.into(),
        };
        Ok(Total {
            size: terms.apply(Operator::Product, copies, size),
            work: terms.apply(Operator::Product, copies, work),
            words,
            loops,
        })
    }
}
