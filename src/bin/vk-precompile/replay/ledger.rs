//! What the supervisor knows, and whom it blames for a child's death.
//!
//! A run ends because each death has one of three results, and each can happen only so often: a
//! pipeline becomes a suspect, a pipeline becomes a culprit, or nothing was in flight. The last is
//! borne only while entries are still being settled.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::wire::{Fate, News, Plan};

/// How long a child may say nothing with no compile in flight, as when it opens or closes the device.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);
const MOST_FRUITLESS_DEATHS: u32 = 2;

#[derive(Default)]
pub struct Ledger {
    pub plan: Plan,
    /// How many entries are unsupported for each reason.
    pub reasons: FxHashMap<String, usize>,
    pub retried: u64,
    pub is_on_metal: bool,
    /// Both are times since the launch.
    pub handed_off: Option<Duration>,
    pub finished: Option<Duration>,
    /// Why a child could not begin.
    pub unusable: Option<String>,
    /// How long each compile has run.
    in_flight: FxHashMap<u64, Duration>,
    silence: Duration,
    /// Deaths with nothing to blame since an entry was last settled.
    fruitless_deaths: u32,
}

pub enum Death {
    /// With the exit status.
    Crash(String),
    /// The child was killed for being overdue by this timeout.
    Hang(Duration),
}

impl Ledger {
    pub fn hear(&mut self, news: News, now: Duration) {
        self.silence = Duration::ZERO;
        match news {
            News::Counted(entries) => self.plan.fates.resize(entries, None),
            News::IsOnMetal => self.is_on_metal = true,
            News::Began(key) => _ = self.in_flight.insert(key, Duration::ZERO),
            News::Ended(key) => _ = self.in_flight.remove(&key),
            News::Settled(entry, fate, reason) => self.settle(entry, fate, reason),
            News::Retried(more) => self.retried += more,
            News::HandedOff(ago) => _ = self.handed_off.get_or_insert(now.saturating_sub(ago)),
            News::Finished => self.finished = Some(now),
            News::Unusable(reason) => self.unusable = Some(reason),
        }
    }

    fn settle(&mut self, entry: usize, fate: Fate, reason: Option<String>) {
        if let Some(open @ None) = self.plan.fates.get_mut(entry) {
            *open = Some(fate);
            self.fruitless_deaths = 0;
            if let Some(reason) = reason {
                *self.reasons.entry(reason).or_default() += 1;
            }
        }
    }

    /// Lets time pass, and says whether the child must be killed.
    pub fn is_overdue_after(&mut self, passed: Duration, timeout: Duration) -> bool {
        self.silence += passed;
        let longest = self.in_flight.values().max().copied();
        // Added afterwards, since a compile may have begun only just now.
        self.in_flight.values_mut().for_each(|age| *age += passed);
        longest.map_or(self.silence > LONGEST_SILENCE, |age| age > timeout)
    }

    /// Draws conclusions from a death. Says what happened, as an error if it is useless to go on.
    pub fn blame(&mut self, death: Death) -> Result<String, String> {
        let mut involved = std::mem::take(&mut self.in_flight);
        self.silence = Duration::ZERO;
        let (what, is_proof) = match death {
            // The first may have been a kill for memory, or damage that another compile left.
            Death::Crash(status) => (
                format!("the driver crashed ({status})"),
                involved.keys().all(|key| self.plan.suspects.contains(key)),
            ),
            Death::Hang(_) if involved.is_empty() => ("the driver hung".into(), false),
            Death::Hang(timeout) => {
                // Of several that are stuck, some may only wait for a lock that another holds.
                involved.retain(|_, age| *age > timeout / 2);
                let what = format!("the compile took more than the --timeout of {timeout:?}");
                (what, true)
            }
        };
        match Vec::from_iter(involved.into_keys())[..] {
            [] => {
                self.fruitless_deaths += 1;
                if self.fruitless_deaths >= MOST_FRUITLESS_DEATHS {
                    return Err(format!("{what}, again with no compile in flight"));
                }
            }
            [key] if is_proof => _ = self.plan.culprits.insert(key, what.clone()),
            ref keys => self.plan.suspects.extend(keys),
        }
        Ok(what)
    }

    pub fn count(&self, fate: Option<Fate>) -> usize {
        self.plan.fates.iter().filter(|it| **it == fate).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(10);

    fn begin(ledger: &mut Ledger, keys: &[u64]) {
        (keys.iter()).for_each(|&key| ledger.hear(News::Began(key), Duration::ZERO));
    }

    fn is_overdue_within(ledger: &mut Ledger, seconds: u32) -> bool {
        (0..seconds).any(|_| ledger.is_overdue_after(Duration::from_secs(1), TIMEOUT))
    }

    fn crash(ledger: &mut Ledger) -> bool {
        ledger.blame(Death::Crash("SIGSEGV".into())).is_ok()
    }

    fn culprits(ledger: &Ledger) -> Vec<u64> {
        ledger.plan.culprits.keys().copied().collect()
    }

    #[test]
    fn a_crash_convicts_only_a_suspect() {
        let mut ledger = Ledger::default();
        begin(&mut ledger, &[1]);
        assert!(crash(&mut ledger) && culprits(&ledger).is_empty());
        begin(&mut ledger, &[1]);
        assert!(crash(&mut ledger) && culprits(&ledger) == [1]);
    }

    #[test]
    fn a_timeout_convicts_at_once_unless_another_is_stuck_too() {
        for (other_begins_at, convicted) in [(8, vec![1]), (1, vec![])] {
            let mut ledger = Ledger::default();
            begin(&mut ledger, &[1]);
            assert!(!is_overdue_within(&mut ledger, other_begins_at));
            begin(&mut ledger, &[2]);
            assert!(is_overdue_within(&mut ledger, 12 - other_begins_at));
            ledger.blame(Death::Hang(TIMEOUT)).unwrap();
            assert_eq!(ledger.plan.suspects.len(), 2 * (1 - convicted.len()));
            assert_eq!(culprits(&ledger), convicted);
        }
    }

    #[test]
    fn deaths_outside_compiles_are_borne_while_there_is_progress() {
        let mut ledger = Ledger::default();
        ledger.hear(News::Counted(3), Duration::ZERO);
        for entry in 0..3 {
            ledger.hear(News::Settled(entry, Fate::Built, None), Duration::ZERO);
            assert!(crash(&mut ledger));
        }
        assert!(!is_overdue_within(&mut ledger, 300) && is_overdue_within(&mut ledger, 1));
        assert!(ledger.blame(Death::Hang(TIMEOUT)).is_err());
    }
}
