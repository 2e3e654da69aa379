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
    parts: Vec<Part>,
}

#[derive(Clone, Copy)]
enum Visit {
    Unseen,
    Open,
    Done { size: Term, work: Term },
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
            parts: Vec::new(),
        });
        self.all.len() - 1
    }

    /// The work of the costliest entry point.
    pub fn work(&self, entry_points: &[u32], terms: &mut Terms) -> Result<Term, SpirvError> {
        let mut visits = vec![Visit::Unseen; self.all.len()];
        // Functions that nothing calls are walked too: drivers parse them, cycles and all.
        for region in 0..self.all.len() {
            self.walk(region, &mut visits, terms)?;
        }
        let mut most = None;
        for &entry in entry_points {
            if let Visit::Done { work, .. } = visits[self.find(&Part::Call(entry))?] {
                most = Some(most.map_or(work, |most| terms.apply(Operator::Max, most, work)));
            }
        }
        most.ok_or(SpirvError::NoEntryPoint)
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
                visits[region] = self.total(&self.all[region], visits, terms)?;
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
    ) -> Result<Visit, SpirvError> {
        let (mut size, mut work) = (Term::from(region.size), Term::from(region.work));
        for part in &region.parts {
            if let Visit::Done {
                size: more_size,
                work: more_work,
            } = visits[self.find(part)?]
            {
                size = terms.apply(Operator::Sum, size, more_size);
                work = terms.apply(Operator::Sum, work, more_work);
            }
        }
        let copies = match region.copies {
            Copies::If(condition) => terms.apply(Operator::Min, condition, 1.0),
            Copies::Loop { trips, forced } => model::unrolled_copies(trips, size, forced, terms),
            Copies::One => 1.0.into(),
        };
        Ok(Visit::Done {
            size: terms.apply(Operator::Product, copies, size),
            work: terms.apply(Operator::Product, copies, work),
        })
    }
}
