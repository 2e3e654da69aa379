//! Results and notices: each is recorded, and named in one log line.

use std::sync::Arc;

use super::factory::{BuildError, Created};
use super::failure::{Failure, FailureKind};
use super::janitor::Chore;
use super::logger::Line;
use super::shared::Shared;
use super::slot::{Origin, Slot};
use super::state::State;
use super::timekeeper::Message;
use crate::cost::Analysis;
use crate::policy::{
    Attempt, Cause, Class, Fate, JobId, Notice, Outcome, ProgramFacts, Refusal, Task, Time, Work,
};
use crate::trace::Trace;

impl State {
    pub fn prepared(
        &mut self,
        shared: &Shared,
        task: &Task,
        analysis: Result<Analysis, Box<str>>,
        now: Time,
    ) {
        let Work::Prepare(id) = task.work else {
            return;
        };
        if let Some(Some(hosts)) = self.table.unproven_copies.remove(&id) {
            if analysis.is_err()
                && let Some(entry) = self.table.programs.get_mut(id.0)
            {
                entry.program = hosts;
                return self.policy.prepare_again(task.worker, now);
            }
            self.leave_to_janitor(Chore::DropProgram(hosts));
        }
        let facts = analysis.as_ref().ok().map(|analysis| ProgramFacts {
            words: analysis.words(),
            weight: analysis.weight(),
            seconds: analysis.seconds_on(shared.profile.compiler, &[]),
            specialized_array: analysis.has_specialized_array_length(),
        });
        let config = &shared.config;
        let label = || self.table.label(task.work);
        match &analysis {
            Err(reason) if !shared.is_closed() => {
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
        if let Some(entry) = self.table.programs.get_mut(id.0) {
            entry.analysis = Some(analysis);
        }
        self.policy.prepared(task.worker, facts, now);
    }

    /// Returns a pipeline that nobody wants any more, to be destroyed.
    pub fn compiled(
        &mut self,
        shared: &Shared,
        task: &Task,
        result: Result<Option<Created>, BuildError>,
        now: Time,
    ) -> Option<Created> {
        let outcome = result
            .as_ref()
            .map_or_else(|error| error.outcome, |_| Outcome::Built);
        let fate = self.policy.compiled(task.worker, outcome, now);
        let entry = match task.work {
            Work::Compile(id) if fate != Fate::Released => self.table.jobs.get_mut(id.0),
            _ => None,
        };
        let Some(entry) = entry else {
            return result.ok().flatten();
        };
        let slot = entry.slot.clone();
        match (result, fate) {
            (Ok(created), _) => {
                if let Some(created) = &created {
                    slot.publish(created.pipeline(), created.layout());
                }
                entry.created = created.map(Arc::new);
                shared.counters.built.add_one();
                if slot.origin == Origin::Guess {
                    shared.counters.predicted_built.add_one();
                }
                self.settle(shared, slot.job, None);
            }
            (Err(_), Fate::Retried(_)) if outcome == Outcome::Untried => {}
            (Err(error), Fate::Retried(attempt)) => {
                shared.counters.retried.add_one();
                let company = match attempt {
                    Attempt::Alone => " alone",
                    Attempt::ByItself => " by itself",
                    Attempt::First | Attempt::Again => "",
                };
                shared.warn(format!(
                    "{:?} is tried again{company}: {:?}",
                    slot.label(),
                    error.failure.to_string()
                ));
            }
            (Err(error), _) => {
                self.settle(shared, slot.job, Some(error.failure));
                // A new request is then tried again, or refused for as long as the docket says.
                if fate != Fate::Failed && !slot.origin.is_unasked() {
                    self.forget_failure(slot.job);
                }
            }
        }
        None
    }

    fn settle(&mut self, shared: &Shared, id: JobId, failure: Option<Failure>) {
        let Some(slot) = self.table.jobs.get(id.0).map(|entry| entry.slot.clone()) else {
            return;
        };
        if let Some(create) = slot.recipe.take_closure() {
            self.leave_to_janitor(Chore::DropClosure(create));
        }
        if let Some(failure) = &failure {
            self.report_failure(shared, &slot, failure);
            // The failure of our own work is no answer to the host's later request.
            if slot.origin.is_unasked() {
                self.forget_failure(id);
            }
        }
        slot.settle(failure);
        if let Some(waiters) = self.waiters.remove(&id) {
            waiters.notify_all();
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
            shared.log(Line::DeviceLost(slot.label()));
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

    pub(super) fn act_on(&mut self, shared: &Shared, notice: Notice, now: Time) {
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
            Notice::BatchReady => _ = shared.changed.notify_all(),
            Notice::ListIsStale => shared.warn(
                "the list is stale: the game uses other pipelines now, and those go first".into(),
            ),
            Notice::Evicted(id) => {
                if let Some(entry) = self.table.jobs.get_mut(id.0) {
                    entry.slot = Arc::new(entry.slot.unbuilt());
                    if let Some(created) = entry.created.take() {
                        self.leave_to_janitor(Chore::Destroy(created));
                    }
                }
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
                self.settle(shared, id, Some(self.explain(refusal)));
                // A library that gets new tries when it is submitted again gives them to its links.
                if let Refusal::Library(library) = refusal
                    && let Some(entry) = self.table.jobs.get(library.0)
                    && self.table.jobs.find(entry.slot.recipe.key()) != Some(library.0)
                {
                    self.forget_failure(id);
                }
            }
            Notice::Withheld(id) => shared.info(format!(
                "listed pipeline {:?} met trouble at an earlier start, so it waits to be submitted",
                label(Work::Compile(id))
            )),
            Notice::OutageBegan => {
                shared.warn("even a trivial compile fails, so compiles wait".into());
            }
            Notice::OutageEnded(lasted) => {
                let seconds = lasted.as_secs_f64();
                shared.info(format!("compiling works again after {seconds:.1} s"));
            }
            Notice::Incident(incident) => shared.saved.store.save_incident(*incident),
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
                shared.warn(format!(
                    "the compiler service died under giants: the bound is now {bound}"
                ));
            }
            Notice::JobGone(id) => {
                self.waiters.remove(&id);
                if let Some(entry) = self
                    .table
                    .jobs
                    .remove(id.0, |entry| entry.slot.recipe.key())
                {
                    self.leave_to_janitor(Chore::DropJob(entry));
                }
            }
            Notice::ProgramGone(id) => {
                if let Some(entry) = self
                    .table
                    .programs
                    .remove(id.0, |entry| entry.program.key())
                {
                    self.leave_to_janitor(Chore::DropProgram(entry.program));
                }
                if let Some(Some(hosts)) = self.table.unproven_copies.remove(&id) {
                    self.leave_to_janitor(Chore::DropProgram(hosts));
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
            Refusal::Library(id) => {
                let slot = self.table.jobs.get(id.0).map(|entry| &entry.slot);
                let failure = slot.and_then(|slot| slot.failure().cloned());
                let failure = failure.unwrap_or_else(Failure::shut_down);
                let label = self.table.label(Work::Compile(id));
                Failure::new(failure.kind(), format!("its library {label}: {failure}"))
            }
            Refusal::SetAside(cause) => {
                let deed = match cause {
                    Cause::KilledService => "killed the compiler service on every try",
                    _ => "crashed the game at earlier starts",
                };
                let text = format!("set aside for a few starts: it, or a program of its, {deed}");
                Failure::new(FailureKind::SetAside, text)
            }
        }
    }
}
