//! What is held against pipelines, as the host hears of it.

use super::failure::FailureKind;
use super::shared::Shared;
use super::state::State;
use crate::policy::{Case, Cause, JobId, ProgramId, Work};

/// A pipeline, or the translation of a program, that is held back after trouble.
///
/// It is never built unasked, and the hand-off waits for it only under [`Need::Title`](crate::Need).
/// Building it clears the verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// Its name in the log while it is submitted, and otherwise its key in hexadecimal.
    pub name: String,
    /// What it did.
    pub cause: Cause,
    /// For how many more starts, this one included, a request for it fails with
    /// [`FailureKind::SetAside`]. At zero, a request is tried.
    pub set_aside_for: u32,
}

impl State {
    pub fn verdicts(&self) -> Vec<Verdict> {
        let docket = self.policy.docket();
        let verdict = |case: &Case| {
            Some(Verdict {
                cause: case.withheld?,
                name: self.name_of(case.subject.key),
                set_aside_for: docket.starts_left(case),
            })
        };
        docket.cases().iter().filter_map(verdict).collect()
    }

    pub fn clear_verdicts(&mut self, shared: &Shared) {
        self.policy.clear_verdicts();
        let slots = self.table.jobs.iter().map(|entry| &entry.slot);
        let set_aside = slots.filter(|slot| {
            (slot.failure()).is_some_and(|failure| failure.kind() == FailureKind::SetAside)
        });
        for id in Vec::from_iter(set_aside.map(|slot| slot.job)) {
            self.forget_failure(id);
        }
        self.step(shared, shared.now());
    }

    fn name_of(&self, key: u64) -> String {
        let pipeline = self.table.jobs.find(key).map(|id| Work::Compile(JobId(id)));
        let translation = || Some(Work::Prepare(ProgramId(self.table.programs.find(!key)?)));
        let work = pipeline.or_else(translation);
        work.map_or_else(|| format!("{key:016x}"), |work| self.table.label(work))
    }
}
