//! Results and notices: each is recorded, and named in one log line (rules 14 and 15).

use std::sync::Arc;

use super::build::{BuildError, Made};
use super::failure::{Failure, FailureKind};
use super::janitor::Rubbish;
use super::past;
use super::shared::Shared;
use super::slot::Slot;
use super::state::State;
use super::timekeeper::Message;
use crate::cost::Analysis;
use crate::policy::{Class, Fate, JobId, Notice, Outcome, ProgramFacts, Refusal, Task, Time, Work};
use crate::trace::{self, Trace};

impl State {
    pub fn prepared(
        &mut self,
        shared: &Shared,
        task: &Task,
        analysis: Result<Analysis, Box<str>>,
        now: Time,
    ) {
        let facts = analysis.as_ref().ok().map(|analysis| ProgramFacts {
            words: analysis.words(),
            weight: analysis.weight(),
            seconds: analysis.seconds_on(shared.profile.compiler, &[]),
            specialized_array: analysis.has_specialized_array_length(),
        });
        let config = &shared.config;
        let label = || self.table.label(task.work);
        match &analysis {
            Err(reason) if !self.closed => {
                shared.warn(format!("{:?} is unusable: {reason:?}", label()))
            }
            Ok(analysis)
                if config.private_memory_log
                    && analysis.private_bytes() >= config.private_memory_log_min =>
            {
                shared.info(format!(
                    "{:?} has {} bytes of private memory",
                    label(),
                    analysis.private_bytes()
                ));
            }
            _ => {}
        }
        if let Work::Prepare(id) = task.work
            && let Some(entry) = self.table.programs.get_mut(id.0)
        {
            entry.analysis = Some(analysis);
        }
        self.policy.prepared(task.worker, facts, now);
    }

    /// Returns a pipeline that nobody wants any more, for the worker to destroy.
    pub fn compiled(
        &mut self,
        shared: &Shared,
        task: &Task,
        slot: &Arc<Slot>,
        result: Result<Option<Made>, BuildError>,
        now: Time,
    ) -> Option<Made> {
        let outcome = result
            .as_ref()
            .map_or_else(|error| error.outcome, |_| Outcome::Built);
        let fate = self.policy.compiled(task.worker, outcome, now);
        let Some(entry) = self.table.entry_of(slot).filter(|_| fate != Fate::Released) else {
            return result.ok().flatten();
        };
        match (result, fate) {
            (Ok(made), _) => {
                if let Some(made) = &made {
                    slot.publish(made.pipeline(), made.layout());
                }
                entry.made = made.map(Box::new);
                shared.counters.built.add_one();
                past::note_built(shared, slot);
                self.settle(shared, slot.job, None);
            }
            (Err(error), Fate::Retried(attempt)) => {
                shared.counters.retried.add_one();
                let (how, reason) = (trace::attempt(attempt), error.failure.to_string());
                shared.warn(format!(
                    "{:?} is tried again {how}: {reason:?}",
                    slot.label()
                ));
            }
            (Err(error), _) => {
                if fate == Fate::Killer {
                    shared.past.store.give_up(slot.key);
                }
                self.settle(shared, slot.job, Some(error.failure));
            }
        }
        None
    }

    fn settle(&mut self, shared: &Shared, id: JobId, failure: Option<Failure>) {
        let Some(entry) = self.table.jobs.get_mut(id.0) else {
            return;
        };
        let slot = entry.slot.clone();
        if let Some(closure) = entry.closure.take() {
            self.discard(Rubbish::Closure(closure));
        }
        if let Some(failure) = &failure {
            self.report_failure(shared, &slot, failure);
        }
        slot.settle(failure);
        if self.dispatches_waiting > 0 {
            shared.changed.notify_all();
        }
    }

    fn report_failure(&mut self, shared: &Shared, slot: &Slot, failure: &Failure) {
        let line = |verb| format!("{:?} {verb}: {:?}", slot.label(), failure.to_string());
        if failure.kind() == FailureKind::Unsupported {
            shared.counters.unsupported.add_one();
            return shared.info(line("is unsupported"));
        }
        shared.counters.failed.add_one();
        if failure.kind() != FailureKind::DeviceLost {
            shared.warn(line("failed"));
        } else if !std::mem::replace(&mut self.device_lost, true) {
            shared.tell(Message::DeviceLost(slot.label()));
        }
    }

    pub(super) fn announce(&self, shared: &Shared, task: &Task) {
        if task.class == Class::Ordinary {
            return;
        }
        let giants = self
            .policy
            .in_flight()
            .filter(|task| task.class != Class::Ordinary)
            .count();
        let class = if task.class == Class::Heavy {
            "heavy giant"
        } else {
            "giant"
        };
        let bound = self
            .policy
            .giant_bound()
            .map_or("none".into(), |bound| bound.to_string());
        let label = self.table.label(task.work);
        shared.info(format!(
            "{class} {label:?} starts: {giants} in flight, bound {bound}"
        ));
    }

    pub(super) fn heed(&mut self, shared: &Shared, notice: Notice, now: Time) {
        let label = |work| self.table.label(work);
        match notice {
            Notice::HandOff => {
                let all = self.policy.total_progress(now);
                let (seconds, left) = (now.as_secs_f64(), all.total - all.done);
                shared.info(format!(
                    "hand-off after {seconds:.2} s: {} pipelines done, {left} to go",
                    all.done
                ));
                shared.mark(Trace::HAND_OFF, now);
                self.handed_off_at = Some(now);
                shared.changed.notify_all();
            }
            Notice::GiantsHeld => shared.info("giants are held until the first frame".into()),
            Notice::GiantsReleased { by_present } => {
                let cause = if by_present {
                    "the first frame was presented"
                } else {
                    "no frame came in time"
                };
                shared.info(format!("giants may start: {cause}"));
            }
            Notice::Refused(id, refusal) => {
                if let (Refusal::KillerProgram(_), Some(entry)) =
                    (refusal, self.table.jobs.get(id.0))
                {
                    shared.past.give_up_with_program(entry);
                }
                self.settle(shared, id, Some(self.explain(refusal)));
            }
            Notice::Slow(id, took) => {
                let seconds = took.as_secs_f64();
                shared.warn(format!(
                    "slow compile: {:?} took {seconds:.1} s",
                    label(Work::Compile(id))
                ));
            }
            Notice::Stall(flights) => {
                let each = flights
                    .iter()
                    .map(|(work, age)| format!("{:?} ({:.0} s)", label(*work), age.as_secs_f64()));
                let (seconds, each) = (
                    shared.config.stall.as_secs_f64(),
                    each.collect::<Vec<_>>().join(", "),
                );
                shared.warn(format!(
                    "stall: nothing has ended for {seconds} s; in flight: {each}"
                ));
            }
            Notice::Stale(work) => {
                let seconds = shared.config.stale_compile.as_secs_f64();
                shared.warn(format!(
                    "stale compile: {:?} has run for {seconds} s, so others go on",
                    label(work)
                ));
            }
            Notice::WorkerWanted => shared.tell(Message::WorkerWanted),
            Notice::BoundLowered(bound) => {
                shared.past.store.lower_giant_bound(bound as u32);
                shared.warn(format!(
                    "the compiler service died under giants: the bound is now {bound}"
                ));
            }
            Notice::JobGone(id) => {
                if let Some(entry) = self.table.jobs.remove(id.0, |entry| entry.slot.key) {
                    self.discard(Rubbish::Job(entry));
                }
            }
            Notice::ProgramGone(id) => {
                if let Some(entry) = self
                    .table
                    .programs
                    .remove(id.0, |entry| entry.program.key())
                {
                    self.discard(Rubbish::Program(entry.program));
                }
            }
        }
    }

    fn explain(&self, refusal: Refusal) -> Failure {
        let label = |id| self.table.label(Work::Prepare(id));
        match refusal {
            Refusal::Unprepared(id) => Failure::new(
                FailureKind::Program,
                format!("{}: {}", label(id), self.table.why_unprepared(id)),
            ),
            Refusal::KillerProgram(id) => Failure::new(
                FailureKind::SetAside,
                format!("{} kills the compiler service every time", label(id)),
            ),
            Refusal::SetAside => Failure::new(
                FailureKind::SetAside,
                "set aside until the driver changes: it took the process or the compiler service down at earlier starts",
            ),
        }
    }
}
