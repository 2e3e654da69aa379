//! Whether memory has room for a further giant.

use std::time::Duration;

use super::flights::Flight;
use super::{Class, MemoryReading, Policy, Pressure, Time};

/// macOS gives fresh figures only a few times a second to all callers together.
const PERIOD: Duration = Duration::from_secs(1);

/// A giant younger than this may not show in a reading yet, so its room stays reserved.
const SETTLES: Duration = Duration::from_secs(10);

/// A stale giant that holds memory makes others wait for room for this many stale periods. Starting
/// another without room would lose both, but one that never ends must not be waited for for ever.
const HOLDING_STALE_PERIODS: u32 = 8;

/// Less than this may be the game's own doing.
const VISIBLY_HELD: u64 = 1 << 30;

#[derive(Default)]
pub(super) struct Memory {
    reading: Option<MemoryReading>,
    read_at: Option<Time>,
    /// What was available when no giant was last in flight.
    without_giants: Option<u64>,
    /// The most that one has been seen to hold: for plain giants, and for any.
    largest: [u64; 2],
    giants_built: u64,
    /// The most that was available when a giant joined a stale one and the service died.
    too_little: u64,
}

impl Memory {
    pub fn pressure(&self) -> Pressure {
        self.reading
            .map(|reading| reading.pressure)
            .unwrap_or_default()
    }

    pub fn note_giant_built(&mut self) {
        self.giants_built += 1;
    }

    pub fn note_too_little(&mut self) {
        self.too_little = self
            .too_little
            .max(self.reading.map_or(0, |reading| reading.available));
    }

    fn held_by_giants(&self) -> u64 {
        let readings = self.without_giants.zip(self.reading);
        readings.map_or(0, |(without, with)| without.saturating_sub(with.available))
    }

    /// The next may be larger than any so far, the more so the fewer have been seen.
    fn learned_room(&self, class: Class) -> u64 {
        let largest = self.largest[usize::from(class == Class::Heavy || self.largest[0] == 0)];
        let margin = largest.saturating_mul(2) / (1 + self.giants_built);
        largest
            .saturating_add(margin)
            .max(self.too_little.saturating_add(self.too_little / 4))
    }
}

impl Policy {
    /// Whether [`Self::set_memory`] is due.
    pub fn wants_memory(&self, now: Time) -> bool {
        self.memory_due().is_some_and(|due| due <= now)
    }

    pub(super) fn memory_due(&self) -> Option<Time> {
        let due = self.memory.read_at.map_or(Time::ZERO, |at| at + PERIOD);
        (!self.flights.is_empty()).then_some(due)
    }

    /// `None` says that this machine gives no reading, which leaves the gate open.
    pub fn set_memory(&mut self, reading: Option<MemoryReading>, now: Time) {
        let giants = || self.flights.iter().filter(|flight| flight.is_giant());
        let heavy = giants().any(|flight| flight.task.class == Class::Heavy);
        let memory = &mut self.memory;
        (memory.reading, memory.read_at) = (reading, Some(now));
        match memory.held_by_giants().checked_div(giants().count() as u64) {
            None => memory.without_giants = reading.map(|reading| reading.available),
            Some(each) => {
                for largest in &mut memory.largest[usize::from(heavy)..] {
                    *largest = each.max(*largest);
                }
            }
        }
    }

    /// A giant that has run this long is taken never to end.
    pub(super) fn longest_giant(&self) -> Duration {
        (self.rules.stale_compile).saturating_mul(HOLDING_STALE_PERIODS)
    }

    /// Whether a giant of this class may start. The first never waits.
    pub(super) fn memory_has_room(&self, class: Class, now: Time) -> bool {
        let memory = &self.memory;
        let patience = self.longest_giant();
        let held = memory.held_by_giants() >= VISIBLY_HELD || self.has_learned_bound();
        let counts = |flight: &&Flight| {
            flight.is_giant()
                && (!flight.stale || (held && now < flight.started.saturating_add(patience)))
        };
        let giants = || self.flights.iter().filter(counts);
        if self.rules.giant_room == 0 || giants().next().is_none() {
            return true;
        }
        let Some(read_at) = memory.read_at.filter(|&at| now <= at + 2 * PERIOD) else {
            return false;
        };
        let learned = if self.rules.learn_bound {
            memory.learned_room(class)
        } else {
            0
        };
        let young = giants().filter(|flight| !flight.stale && flight.started + SETTLES > read_at);
        let needed = self
            .rules
            .giant_room
            .max(learned)
            .saturating_mul(1 + young.count() as u64);
        memory.reading.is_none_or(|reading| {
            reading.pressure == Pressure::Normal && reading.available >= needed
        })
    }
}
