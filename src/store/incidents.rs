//! What went wrong on this driver in earlier starts, and what follows from it.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::disk::folder::{Lock, StoreError};
use crate::disk::log::Log;
use crate::disk::record::{Format, Record};
use crate::policy::Verdict;

/// One crash may be another compile's doing, through a corrupted heap. The second is the proof.
const CRASHES_TO_SET_ASIDE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Incident {
    /// In flight when the process ended, by whatever cause.
    Interrupted {
        key: u64,
    },
    /// The thread that compiled it took the process down. `run` keeps one crash from counting twice.
    Crashed {
        key: u64,
        run: u64,
    },
    /// The compile returned after all.
    Cleared {
        key: u64,
    },
    GiantBound {
        bound: u32,
    },
    /// A pipeline, or a program, that killed the compiler service on every try.
    GivenUp {
        key: u64,
    },
}

impl Record for Incident {
    const FORMAT: Format = Format {
        kind: *b"INCD",
        version: 1,
    };
}

#[derive(Default)]
pub(crate) struct Incidents {
    /// For each suspect, the runs in which its own thread crashed.
    suspects: FxHashMap<u64, FxHashSet<u64>>,
    given_up: FxHashSet<u64>,
    giant_bound: Option<u32>,
}

impl Incidents {
    pub(super) fn new<'a>(incidents: impl IntoIterator<Item = &'a Incident>) -> Self {
        let mut all = Self::default();
        for incident in incidents {
            match *incident {
                Incident::Interrupted { key } => _ = all.suspects.entry(key).or_default(),
                Incident::Crashed { key, run } => {
                    _ = all.suspects.entry(key).or_default().insert(run)
                }
                Incident::Cleared { key } => _ = all.suspects.remove(&key),
                Incident::GiantBound { bound } => all.giant_bound = Some(bound),
                Incident::GivenUp { key } => _ = all.given_up.insert(key),
            }
        }
        all
    }

    pub fn verdict(&self, key: u64) -> Verdict {
        match self.suspects.get(&key) {
            _ if self.given_up.contains(&key) => Verdict::SetAside,
            None => Verdict::Clean,
            Some(crashes) if crashes.len() < CRASHES_TO_SET_ASIDE => Verdict::Suspect,
            Some(_) => Verdict::SetAside,
        }
    }

    /// The same, but a pipeline is also set aside with any of its programs.
    pub fn verdict_with(&self, key: u64, mut programs: impl Iterator<Item = u64>) -> Verdict {
        if programs.any(|program| self.given_up.contains(&program)) {
            return Verdict::SetAside;
        }
        self.verdict(key)
    }

    pub fn giant_bound(&self) -> Option<u32> {
        self.giant_bound
    }

    /// The fewest records that say the same.
    pub(super) fn records(&self) -> Vec<Incident> {
        let mut records = Vec::new();
        for (&key, runs) in &self.suspects {
            records.push(Incident::Interrupted { key });
            records.extend(runs.iter().map(|&run| Incident::Crashed { key, run }));
        }
        let given_up = self.given_up.iter();
        records.extend(given_up.map(|&key| Incident::GivenUp { key }));
        records.extend(self.giant_bound.map(|bound| Incident::GiantBound { bound }));
        records
    }
}

/// Adds incidents. The file is small and seldom changes, so it is compacted every time.
pub(super) fn save(
    log: &mut Log<Incident>,
    lock: &Lock,
    new: &[Incident],
) -> Result<(), StoreError> {
    let all = Incidents::new(log.read()?.records.iter().chain(new));
    log.rewrite(lock, &all.records())
}

#[cfg(test)]
mod tests {
    use super::Incident::*;
    use super::*;

    fn verdict(incidents: &[Incident]) -> Verdict {
        let all = Incidents::new(incidents);
        assert_eq!(Incidents::new(&all.records()).verdict(1), all.verdict(1));
        all.verdict(1)
    }

    #[test]
    fn only_two_crashes_of_its_own_set_a_pipeline_aside() {
        let crashed = |run| Crashed { key: 1, run };
        assert_eq!(verdict(&[Interrupted { key: 1 }; 50]), Verdict::Suspect);
        assert_eq!(verdict(&[crashed(7), crashed(7)]), Verdict::Suspect);
        assert_eq!(verdict(&[crashed(7), crashed(8)]), Verdict::SetAside);
        let cleared = Cleared { key: 1 };
        assert_eq!(verdict(&[crashed(7), cleared]), Verdict::Clean);
        assert_eq!(
            verdict(&[crashed(7), cleared, crashed(8)]),
            Verdict::Suspect
        );
    }
}
