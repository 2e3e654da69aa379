//! When a giant may start.

use super::flights::Load;
use super::jobs::{Band, Job, Lane};
use super::list::LEAD;
use super::{Goal, Incident, JobId, Need, Notice, Policy, Time, Urgency, Wait};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    On { announced: bool },
    Off,
}

pub(super) struct Gate {
    hold: Hold,
    learned_bound: Option<usize>,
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
            refusal: Wait::Worker,
        }
    }
}

impl Policy {
    /// Starts from a bound that an earlier start learned.
    pub(super) fn remember_bound(&mut self, bound: usize) {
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
            self.record(Incident::GiantBound(lower as u32));
        }
    }

    pub(super) fn has_learned_bound(&self) -> bool {
        self.gate.learned_bound.is_some()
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
    pub(super) fn next_bounded(&mut self, load: &Load, now: Time) -> Option<JobId> {
        let unheld = self.lane(Lane::Bounded).first();
        let Some(id) = unheld.or_else(|| self.next_giant(now)) else {
            self.gate.refusal = Wait::Worker;
            return None;
        };
        let job = self.job(id);
        let held = if unheld.is_some() {
            None
        } else {
            self.held_back(job, now)
        };
        match held.or_else(|| self.bounded(job, load, now)) {
            Some(refusal) => {
                self.gate.refusal = refusal;
                None
            }
            None => Some(id),
        }
    }

    /// Those that run alone go first while play awaits ordinary work, which gets the other
    /// connections. Otherwise they go last, and cover the tail of the longest other giants.
    fn next_giant(&self, now: Time) -> Option<JobId> {
        let lane = self.lane(Lane::Giant);
        let (first, first_in) = (lane.first()?, |band| lane.first_in_band(band as u8));
        let slow = [Band::SlowAndListed, Band::SlowAndAlone, Band::Slow];
        let slow = slow.into_iter().find_map(first_in);
        if slow.is_some() && self.held_back(self.job(first), now).is_some() {
            return slow;
        }
        let alone_first = self.builds_behind_a_list() && self.ordinary_work_is_queued();
        if alone_first || Some(first) != first_in(Band::Alone) {
            return Some(first);
        }
        first_in(Band::Other).or(Some(first))
    }

    /// Why a giant or a suspect that the title does not need must wait for other kinds of work.
    pub(super) fn held_back(&self, job: &Job, now: Time) -> Option<Wait> {
        // Until the host has submitted its start, we cannot tell whether it still has ours.
        let starts_early = job.slow && !(job.is_unasked && self.is_starting());
        if job.is_giant() && self.is_holding_giants() && !starts_early {
            return Some(Wait::FirstFrame);
        }
        let can_wait =
            job.is_giant() && job.urgency == Urgency::Nobody && self.is_play_waiting(now);
        if (self.title_has_priority() || can_wait) && !starts_early {
            return Some(Wait::HandOff);
        }
        // With one place to compile in, a giant that went first would take every worker.
        let last_resort = self.protects_ordinary_work() && self.places() == 1;
        (last_resort && self.ordinary_work_is_queued()).then_some(Wait::Worker)
    }

    fn protects_ordinary_work(&self) -> bool {
        self.rules.service || self.rules.goal == Goal::GameStart
    }

    /// Whether a batch is loading, or the list's work has yet to get well ahead of play.
    fn is_play_waiting(&self, now: Time) -> bool {
        self.rules.goal == Goal::GameStart
            && (self.has_loading_batch() || self.has_work_due_by(self.play_time(now) + LEAD))
    }

    fn bounded(&self, job: &Job, load: &Load, now: Time) -> Option<Wait> {
        let waits_for_suspect = load.suspect && job.urgency == Urgency::Nobody;
        if load.alone || waits_for_suspect || (job.runs_alone() && load.giants > 0) {
            return Some(Wait::OtherGiants);
        }
        if !job.is_giant() {
            return None;
        }
        if load.dispatch {
            return Some(Wait::Dispatch);
        }
        let is_early = job.need != Need::Title
            && job.urgency == Urgency::Nobody
            && (self.title_has_priority() || self.is_holding_giants() || self.is_play_waiting(now));
        let places = match self.protects_ordinary_work() {
            true if is_early => (self.places() / 4).max(1),
            true if self.title_has_priority() => self.places() / 2,
            true => self.places() - 1,
            false => self.places(),
        };
        let full = load.giants + load.stale_compiles >= places
            || self.giant_bound().is_some_and(|bound| load.giants >= bound);
        // The first always starts, unless stale ones would then take the title's connections.
        if full && (load.giants > 0 || is_early) {
            return Some(Wait::GiantBound);
        }
        (!self.memory_has_room(job.class, now)).then_some(Wait::Memory)
    }
}
