//! Work in flight: starting it, weighing it and watching it.

use std::time::Duration;

use super::jobs::JobPhase;
use super::{
    Attempt, CacheUse, Class, Control, Goal, Need, Notice, Policy, Task, Time, Urgency, Wait, Work,
    WorkerId,
};

/// Workers that may be started in place of stuck ones.
const SPARE_WORKERS: usize = 64;

pub(super) struct Flight {
    pub task: Task,
    pub started: Time,
    pub stale: bool,
    /// The worker's cache had the program that the pipeline follows.
    pub warm: bool,
    /// Another compile was in flight when it started.
    pub crowded: bool,
    /// Another compile started after it.
    pub disturbed: bool,
    /// The service's death under it has been counted.
    pub death_counted: bool,
    /// A control passed before or after it.
    pub is_controlled: bool,
    /// It is charged to the time allowed for guesses.
    pub optional: bool,
}

impl Flight {
    pub fn is_giant(&self) -> bool {
        self.task.class != Class::Ordinary
    }
}

/// What is in flight and still counts.
#[derive(Default)]
pub(super) struct Load {
    pub tasks: usize,
    pub compiles: usize,
    pub ordinary_compiles: usize,
    pub giants: usize,
    /// These count for nothing else, but each still has a connection to the service.
    pub stale_compiles: usize,
    /// A heavy compile, or a retry that runs alone.
    pub alone: bool,
    pub suspect: bool,
    /// Ordinary compiles beside which only what is asked for may start.
    pub by_itself: usize,
    /// A dispatch is blocked.
    pub dispatch: bool,
}

impl Policy {
    pub(super) fn load(&self) -> Load {
        let mut load = Load {
            dispatch: self.retries.has_paused_dispatch(),
            ..Load::default()
        };
        for flight in &self.flights {
            let task = &flight.task;
            let compile = matches!(task.work, Work::Compile(_));
            if flight.stale {
                load.stale_compiles += usize::from(compile && self.rules.service);
                continue;
            }
            load.tasks += 1;
            load.compiles += usize::from(compile);
            load.ordinary_compiles += usize::from(compile && !flight.is_giant());
            load.giants += usize::from(flight.is_giant());
            let is_suspect =
                matches!(task.work, Work::Compile(id) if self.job(id).is_mere_suspect());
            load.suspect |= is_suspect;
            load.alone |=
                task.class == Class::Heavy || (task.attempt >= Attempt::Alone && !is_suspect);
            let is_by_itself = task.attempt == Attempt::ByItself || is_suspect;
            load.by_itself += usize::from(is_by_itself && !flight.is_giant());
            load.dispatch |= self.urgency_of(task.work) == Urgency::Dispatch;
        }
        load
    }

    fn urgency_of(&self, work: Work) -> Urgency {
        match work {
            Work::Prepare(id) => self.program(id).tier.urgency(),
            Work::Compile(id) => self.job(id).urgency,
        }
    }

    pub(super) fn start(&mut self, worker: WorkerId, work: Work, now: Time) -> Task {
        let outer = self.in_flight().find(|task| task.worker == worker).copied();
        let mut task = Task {
            worker,
            work,
            class: Class::Ordinary,
            urgency: self.urgency_of(work),
            attempt: Attempt::First,
            cache: CacheUse::Private,
            control: Control::None,
            is_retry: false,
            from_scratch: false,
            is_unasked: false,
            waited_for: Wait::Worker,
            behind: false,
        };
        let mut optional = false;
        let warm = matches!(work, Work::Compile(id) if self.is_warm(worker, id));
        match work {
            Work::Prepare(id) => self.begin_preparing(id),
            Work::Compile(id) => {
                self.update(id, |job| job.phase = JobPhase::Running);
                // The outer task is still using this worker's cache.
                if outer.is_none() {
                    task.cache = self.take_cache(worker, id);
                }
                task.control = self.take_control(id, now);
                let job = self.job(id);
                (task.class, task.attempt) = (job.class, job.company());
                (task.from_scratch, task.is_unasked) = (job.starts_from_scratch(), job.is_unasked);
                task.is_retry = job.attempt != Attempt::First;
                optional = job.need == Need::Predicted && job.urgency == Urgency::Nobody;
                if task.attempt == Attempt::ByItself {
                    task.waited_for = Wait::Quiet;
                } else if job.urgency != Urgency::Dispatch && (job.is_giant() || job.runs_alone()) {
                    task.waited_for = self.gate.refusal;
                }
            }
        }
        task.behind = self.rules.goal == Goal::GameStart
            && task.urgency == Urgency::Nobody
            && self.is_behind_the_game(work);
        // A task within another is as urgent as that one, which waits for it.
        task.behind = outer.map_or(task.behind, |outer| outer.behind);

        if self.flights.is_empty() {
            self.quiet_since = Some(now);
        }
        // A preparation never enters the driver, so it cannot be why a compile is lost.
        let is_compile = |work| matches!(work, Work::Compile(_));
        let crowded = self.in_flight().any(|other| is_compile(other.work));
        for flight in &mut self.flights {
            flight.disturbed |= is_compile(work);
        }
        self.idle.retain(|&idle| idle != worker);
        self.flights.push(Flight {
            task,
            started: now,
            stale: false,
            warm,
            crowded,
            disturbed: false,
            death_counted: false,
            is_controlled: false,
            optional,
        });
        task
    }

    /// Takes the worker's innermost task out of flight.
    pub(super) fn land(&mut self, worker: WorkerId, now: Time) -> Option<Flight> {
        let at = self
            .flights
            .iter()
            .rposition(|flight| flight.task.worker == worker)?;
        let flight = self.flights.remove(at);
        self.nested_waits.retain(|&(waiter, _)| waiter != worker);
        if !self.is_busy(worker) && Some(worker) != self.dispatch_worker {
            self.idle.push(worker);
        }
        self.quiet_since = (!self.flights.is_empty()).then_some(now);
        Some(flight)
    }

    pub(super) fn is_busy(&self, worker: WorkerId) -> bool {
        self.flights
            .iter()
            .any(|flight| flight.task.worker == worker)
    }

    /// The tasks in flight.
    pub fn in_flight(&self) -> impl Iterator<Item = &Task> {
        self.flights.iter().map(|flight| &flight.task)
    }

    pub(super) fn goes_stale(&self, flight: &Flight) -> Option<Time> {
        let limit = self.rules.stale_compile;
        flight
            .started
            .checked_add(limit)
            .filter(|_| !flight.stale && !limit.is_zero())
    }

    pub(super) fn stall_due(&self) -> Option<Time> {
        let period = Some(self.rules.stall).filter(|period| !period.is_zero())?;
        self.quiet_since?.checked_add(period)
    }

    pub(super) fn watch_flights(&mut self, now: Time) {
        for at in 0..self.flights.len() {
            let flight = &self.flights[at];
            if self.goes_stale(flight).is_none_or(|due| due > now) {
                continue;
            }
            let work = flight.task.work;
            self.flights[at].stale = true;
            if let Work::Compile(id) = work {
                self.update(id, |job| job.is_overdue = true);
                // Giants are expected to take this long.
                if !self.job(id).is_giant() {
                    self.note_hung(id);
                }
            }
            self.notices.push_back(Notice::Stale(work));
            let stuck = self.flights.iter().filter(|flight| flight.stale).count();
            if self.spare_workers < stuck.min(SPARE_WORKERS) {
                self.spare_workers += 1;
                self.notices.push_back(Notice::WorkerWanted);
            }
        }
        if self.stall_due().is_some_and(|due| due <= now) {
            // One line for each stall, however long it lasts.
            self.quiet_since = None;
            let age = |flight: &Flight| -> Duration { now.saturating_sub(flight.started) };
            let flights = self
                .flights
                .iter()
                .map(|flight| (flight.task.work, age(flight)));
            self.notices.push_back(Notice::Stall(flights.collect()));
        }
    }
}
