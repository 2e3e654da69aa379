//! When a giant may start (rules 5, 6, 7, 9, 11, 13 and 21).

use std::time::Duration;

use super::flights::Load;
use super::jobs::{Job, Lane};
use super::{Goal, JobId, MemoryReading, Notice, Policy, Squeeze, Time, Wait};

/// macOS gives fresh figures only a few times a second to all callers together.
const MEMORY_PERIOD: Duration = Duration::from_secs(1);

/// A giant younger than this may not show in a reading yet, so its room stays reserved.
const MEMORY_SETTLES: Duration = Duration::from_secs(10);

/// Once the service has died under giants, a long giant counts this many stale periods: starting
/// another beside it is known to lose both.
const WARY_STALE_PERIODS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    On { announced: bool },
    Off,
}

pub(super) struct Gate {
    hold: Hold,
    learned_bound: Option<usize>,
    memory: Option<MemoryReading>,
    read_at: Option<Time>,
    /// Why a giant was last turned away.
    pub refusal: Wait,
}

impl Gate {
    pub fn new(holds: bool) -> Self {
        Self {
            hold: if holds {
                Hold::On { announced: false }
            } else {
                Hold::Off
            },
            learned_bound: None,
            memory: None,
            read_at: None,
            refusal: Wait::Worker,
        }
    }

    pub fn squeeze(&self) -> Squeeze {
        self.memory.map(|memory| memory.squeeze).unwrap_or_default()
    }
}

impl Policy {
    /// Starts from a bound that an earlier start learned.
    pub fn remember_bound(&mut self, bound: usize) {
        if self.rules.learn_bound {
            self.gate.learned_bound = Some(bound.max(1));
        }
    }

    /// The most giants in flight, as configured and learned.
    pub fn giant_bound(&self) -> Option<usize> {
        let configured = (self.rules.giant_compiles > 0).then_some(self.rules.giant_compiles)?;
        let bound = configured.min(self.gate.learned_bound.unwrap_or(configured));
        self.rules.service.then_some(bound)
    }

    pub(super) fn lower_bound(&mut self, giants_at_death: usize) {
        let lower = giants_at_death / 2;
        if self.rules.learn_bound
            && lower > 0
            && self.giant_bound().is_some_and(|bound| lower <= bound)
        {
            self.gate.learned_bound = Some(lower);
            self.notices.push_back(Notice::BoundLowered(lower));
        }
    }

    /// How long a giant in flight counts against the others.
    pub(super) fn giant_patience(&self) -> Duration {
        let periods = if self.gate.learned_bound.is_some() {
            WARY_STALE_PERIODS
        } else {
            1
        };
        self.rules.stale_compile.saturating_mul(periods)
    }

    /// Whether [`Self::set_memory`] is due.
    pub fn wants_memory(&self, now: Time) -> bool {
        self.memory_due().is_some_and(|due| due <= now)
    }

    pub(super) fn memory_due(&self) -> Option<Time> {
        let due = self
            .gate
            .read_at
            .map_or(Time::ZERO, |at| at + MEMORY_PERIOD);
        (!self.flights.is_empty()).then_some(due)
    }

    /// `None` says that this machine gives no reading, which leaves the gate open.
    pub fn set_memory(&mut self, memory: Option<MemoryReading>, now: Time) {
        (self.gate.memory, self.gate.read_at) = (memory, Some(now));
    }

    pub fn is_holding_giants(&self) -> bool {
        self.gate.hold != Hold::Off
    }

    pub(super) fn hold_ends(&self) -> Option<Time> {
        let ends = self.handed_off_at?.saturating_add(self.rules.giant_hold);
        self.is_holding_giants().then_some(ends)
    }

    pub(super) fn review_hold(&mut self, now: Time) {
        let Hold::On { announced } = self.gate.hold else {
            return;
        };
        if !announced && !self.lane(Lane::Giant).is_empty() {
            self.gate.hold = Hold::On { announced: true };
            self.gate.refusal = Wait::FirstFrame;
            self.notices.push_back(Notice::GiantsHeld);
        }
        let by_present = self.presents >= self.rules.giant_hold_presents;
        if by_present || self.hold_ends().is_some_and(|ends| ends <= now) {
            self.gate.hold = Hold::Off;
            self.notices
                .push_back(Notice::GiantsReleased { by_present });
        }
    }

    /// The next job that the giants' bounds apply to, if it may start.
    pub(super) fn next_guarded(&mut self, load: &Load, now: Time) -> Option<JobId> {
        let guarded = self.lane(Lane::Guarded).first();
        let Some(id) = guarded.or_else(|| self.lane(Lane::Giant).first()) else {
            self.gate.refusal = Wait::Worker;
            return None;
        };
        let job = self.job(id);
        let held = if guarded.is_some() {
            None
        } else {
            self.held_back(job)
        };
        match held.or_else(|| self.bounded(job, load, now)) {
            Some(refusal) => {
                self.gate.refusal = refusal;
                None
            }
            None => Some(id),
        }
    }

    /// Why a giant that the title does not need must wait for other kinds of work.
    pub(super) fn held_back(&self, job: &Job) -> Option<Wait> {
        if self.is_holding_giants() {
            return Some(Wait::FirstFrame);
        }
        if self.title_has_priority() && !job.slow {
            return Some(Wait::HandOff);
        }
        // With one place to compile in, a giant that went first would take every worker.
        let last_resort = self.protects_ordinary_work() && self.places() == 1;
        (last_resort && self.ordinary_work_is_queued()).then_some(Wait::Worker)
    }

    fn protects_ordinary_work(&self) -> bool {
        self.rules.service || self.rules.goal == Goal::GameStart
    }

    fn places(&self) -> usize {
        self.compile_limit().min(self.rules.connections)
    }

    fn bounded(&self, job: &Job, load: &Load, now: Time) -> Option<Wait> {
        if load.alone || (job.runs_alone() && load.giants > 0) {
            return Some(Wait::OtherGiants);
        }
        if !job.is_giant() {
            return None;
        }
        if load.dispatch {
            return Some(Wait::Dispatch);
        }
        if load.giants == 0 {
            return None;
        }
        let places = match self.protects_ordinary_work() {
            true if self.title_has_priority() => self.places() / 2,
            true => self.places() - 1,
            false => self.places(),
        };
        if load.giants >= places.min(self.giant_bound().unwrap_or(places)) {
            return Some(Wait::GiantBound);
        }
        (!self.memory_has_room(now)).then_some(Wait::Memory)
    }

    fn memory_has_room(&self, now: Time) -> bool {
        let room = self.rules.giant_room;
        if room == 0 {
            return true;
        }
        let Some(read_at) = self
            .gate
            .read_at
            .filter(|&at| now <= at + 2 * MEMORY_PERIOD)
        else {
            return false;
        };
        let young = self.flights.iter().filter(|flight| {
            flight.is_giant() && !flight.stale && flight.started + MEMORY_SETTLES > read_at
        });
        let needed = room.saturating_mul(1 + young.count() as u64);
        self.gate
            .memory
            .is_none_or(|memory| memory.squeeze == Squeeze::None && memory.available >= needed)
    }
}
