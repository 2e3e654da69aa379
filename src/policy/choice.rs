//! What starts next, and on which worker.

use super::flights::Load;
use super::jobs::Lane;
use super::list::{AT_ONCE, LEAD, Millis};
use super::programs::Tier;
use super::queue::Order;
use super::{Attempt, Goal, JobId, Policy, Pressure, Task, Time, Urgency, Work, WorkerId};

type Choice = Option<(WorkerId, Work)>;

/// What a free worker looks at, in order. The list's expected work comes in three parts: what is
/// due at once, what is due within the lead, and the rest.
const BACKGROUND: [(Tier, Lane, Option<Millis>); 8] = [
    (Tier::First, Lane::First, None),
    (Tier::Expected, Lane::Expected, Some(AT_ONCE)),
    (Tier::Expected, Lane::Expected, Some(LEAD)),
    (Tier::Unlisted, Lane::Unlisted, None),
    (Tier::Expected, Lane::Expected, None),
    (Tier::Later, Lane::Later, None),
    (Tier::Spare, Lane::Spare, None),
    (Tier::Predicted, Lane::Predicted, None),
];

impl Policy {
    /// The next task to start. Call it until it gives `None`, after every input and at
    /// [`Self::next_deadline`]; a needless call is harmless.
    pub fn assign(&mut self, now: Time) -> Option<Task> {
        while !self.closed {
            self.watch_flights(now);
            self.review_loading(now);
            self.review_hold(now);
            self.end_due_pauses(now);
            let (worker, work) = self.choose(now)?;
            if let Work::Compile(id) = work {
                // The docket may have changed while it was queued.
                if self.refuse_if_set_aside(id) || self.judge(id) {
                    continue;
                }
                if self.waits_out_outage(id, now).is_some() {
                    // What lies behind a blocked dispatch or a draw may be able to go ahead.
                    if self.job(id).urgency != Urgency::Nobody && self.pause_in_outage(id, now) {
                        continue;
                    }
                    return None;
                }
            }
            return Some(self.start(worker, work, now));
        }
        None
    }

    fn choose(&mut self, now: Time) -> Choice {
        if let Some(program) = self.next_preparation(Tier::Dispatch) {
            return Some((self.worker_for_dispatch(None)?, Work::Prepare(program)));
        }
        if let Some(id) = self.lane(Lane::Dispatch).first() {
            let needs_quiet = self.job(id).attempt == Attempt::ByItself;
            if needs_quiet && self.load().ordinary_compiles > 0 {
                return None;
            }
            return Some((self.worker_for_dispatch(Some(id))?, Work::Compile(id)));
        }

        if self.exiting {
            return None;
        }

        // The most recently freed worker is awake already.
        let worker = *self.idle.last()?;
        let load = self.load();
        if let Some(program) = self.next_preparation(Tier::Draw) {
            return Some((worker, Work::Prepare(program)));
        }
        // If only giants and suspects take up the room, a draw's compile starts anyway.
        let has_room = self.can_compile(&load) || load.ordinary_compiles == load.by_itself;
        if let Some(id) = self.lane(Lane::Draw).first().filter(|_| has_room) {
            return Some((self.warm_worker(id).unwrap_or(worker), Work::Compile(id)));
        }
        // Nor does a suspect hold back a giant or a retry that a draw went without.
        if has_room
            && !self.in_doubt.is_empty()
            && let Some(id) = self.next_bounded(&load, now)
            && self.job(id).urgency == Urgency::Draw
        {
            return Some((worker, Work::Compile(id)));
        }
        if load.by_itself > 0 || load.tasks >= self.task_limit() {
            return None;
        }
        if !self.rules.overlap && self.is_preparing(Tier::Later) {
            return Some((worker, Work::Prepare(self.next_preparation(Tier::Later)?)));
        }
        if self.can_compile(&load) {
            if let Some(id) = self.lane(Lane::Again).first() {
                return Some((worker, Work::Compile(id)));
            }
            match self.lane(Lane::ByItself).first() {
                Some(id) if load.tasks == 0 => return Some((worker, Work::Compile(id))),
                // The title waits for this suspect, and must not wait for giants as well.
                Some(id)
                    if self.job(id).is_mere_suspect()
                        && !self.job(id).is_giant()
                        && load.tasks == load.giants =>
                {
                    return Some((worker, Work::Compile(id)));
                }
                Some(_) if load.giants == 0 => return None,
                // No further giant starts, and ordinary work goes on until these have ended.
                Some(_) => {}
                None => {
                    if let Some(id) = self.next_bounded(&load, now) {
                        return Some((worker, Work::Compile(id)));
                    }
                }
            }
        }
        self.choose_background(worker, &load, now).or_else(|| {
            let id = self
                .lane(Lane::LastByItself)
                .first()
                .filter(|_| load.tasks == 0 && !load.dispatch)?;
            self.held_back(self.job(id), now)
                .is_none()
                .then_some((worker, Work::Compile(id)))
        })
    }

    fn choose_background(&mut self, worker: WorkerId, load: &Load, now: Time) -> Choice {
        let compile_first = load.compiles < self.overlapping_compiles();
        for (tier, lane, within) in BACKGROUND {
            let due = within.map(|within| self.play_time(now) + within);
            let limit = due.map_or(Order::LAST, |due| Order::by_due(due, 0.0));
            let preparation = self.next_preparation_by(tier, due.unwrap_or(Millis::MAX));
            if (preparation.is_none() && self.lane(lane).is_empty()) || !self.is_open(tier) {
                continue;
            }
            // A screen may end at any moment now, and its first frame must find a connection.
            let can_wait = tier == Tier::Expected && within != Some(AT_ONCE);
            let can_compile = self.can_compile(load)
                && !(can_wait
                    && self.rules.service
                    && load.compiles >= self.places_behind_the_game());
            let preparation = preparation.map(|program| (worker, Work::Prepare(program)));
            if !can_compile || (preparation.is_some() && !compile_first) {
                if preparation.is_some() {
                    return preparation;
                }
                continue;
            }
            let compile = |(worker, id)| (worker, Work::Compile(id));
            let mut choice = (self.take_own(lane, limit, worker).map(compile)).or(preparation);
            // Another worker would compile the program's Metal library again, so this comes last.
            let may_steal = match within {
                None => !self.is_preparing(tier),
                Some(within) => within == AT_ONCE,
            };
            if choice.is_none() && may_steal {
                choice = self.steal(lane, limit, worker, load, now).map(compile);
            }
            if choice.is_some() {
                return choice;
            }
        }
        None
    }

    fn is_open(&self, tier: Tier) -> bool {
        match tier {
            Tier::Unlisted => !(self.has_list() && self.title_has_priority()),
            Tier::Later | Tier::Spare => !self.title_has_priority(),
            Tier::Predicted => self.is_handed_off() && self.may_guess(),
            _ => true,
        }
    }

    pub(super) fn may_guess(&self) -> bool {
        self.rules.builds_ahead
            && !self.is_disk_cache_full()
            && self.spent_guessing < self.rules.guess_time
    }

    /// Whether something is queued that the list expects by this time played.
    pub(super) fn has_work_due_by(&self, due: Millis) -> bool {
        (self.lane(Lane::Expected)).has_any_by(Order::by_due(due, 0.0), self.worker_count)
            || self.next_preparation_by(Tier::Expected, due).is_some()
    }

    fn worker_for_dispatch(&self, job: Option<JobId>) -> Option<WorkerId> {
        let kept = self.dispatch_worker.filter(|&worker| !self.is_busy(worker));
        job.and_then(|id| self.warm_worker(id))
            .or(kept)
            .or(self.idle.last().copied())
    }

    /// Whether any program as urgent as `tier` is queued or being prepared.
    pub(super) fn is_preparing(&self, tier: Tier) -> bool {
        let in_flight = self.flights.iter().any(|flight| {
            !flight.stale
                && matches!(flight.task.work, Work::Prepare(id) if self.program(id).tier <= tier)
        });
        in_flight || self.next_preparation(tier).is_some()
    }

    pub(super) fn ordinary_work_is_queued(&self) -> bool {
        let lanes = [
            Lane::Draw,
            Lane::Again,
            Lane::First,
            Lane::Expected,
            Lane::Unlisted,
            Lane::Later,
        ];
        lanes.iter().any(|&lane| !self.lane(lane).is_empty()) || self.is_preparing(Tier::Later)
    }

    /// Compiles that go ahead of preparing. A service works in another process, so it is kept fed.
    /// Elsewhere both use the same CPUs, and knowing every cost early gives the better order.
    fn overlapping_compiles(&self) -> usize {
        let fed = self.rules.connections.min(self.rules.workers / 2);
        if self.rules.service { fed.max(1) } else { 1 }
    }

    fn keeps_room(&self) -> bool {
        self.rules.keep_room && self.rules.goal == Goal::GameStart && !self.is_loading()
    }

    fn task_limit(&self) -> usize {
        let limit = self.rules.workers - usize::from(self.keeps_room());
        // Pressure is system-wide and may never ease, so one task always runs.
        match self.memory.pressure() {
            Pressure::Normal => limit.max(1),
            Pressure::Warning => (limit / 2).max(1),
            Pressure::Critical => 1,
        }
    }

    pub(super) fn compile_limit(&self) -> usize {
        let connections = if self.keeps_room() {
            self.rules.connections - 1
        } else {
            usize::MAX
        };
        self.task_limit().min(connections.max(1))
    }

    /// Compiles that the driver works on at once.
    pub(super) fn places(&self) -> usize {
        self.compile_limit().min(self.rules.connections)
    }

    pub(super) fn places_behind_the_game(&self) -> usize {
        let all = self.rules.workers.min(self.rules.connections);
        (all - usize::from(self.rules.keep_room)).max(1)
    }

    fn can_compile(&self, load: &Load) -> bool {
        let has_room =
            !self.keeps_room() || load.compiles + load.stale_compiles + 1 < self.rules.connections;
        load.compiles == 0 || (has_room && load.compiles < self.compile_limit())
    }
}
