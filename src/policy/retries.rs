//! What follows a compile that was lost or ran out of memory.
//!
//! Each further try keeps less company, and waits longer first. After a retry fails, its worker
//! makes a control: a trivial compile. If that fails too there is an outage, and compiles wait
//! until a control passes. A pipeline is given up on only with proof that the fault is its own, or
//! after it has failed for over a minute.

use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::flights::Flight;
use super::jobs::{Job, JobPhase};
use super::{Attempt, Control, Fate, JobId, Notice, Outcome, Policy, Time, Urgency, WorkerId};

/// Further tries for a compile that a dispatch is blocked on.
const DISPATCH_TRIES: u8 = 3;
/// A fault that passes within this loses no pipeline.
const PATIENCE: Duration = Duration::from_secs(65);
/// The wait before a third try. Each later wait is four times as long, up to a limit.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// The limit where somebody is waiting for the result, as everyone is in an outage.
const LONGEST_AWAITED_PAUSE: Duration = Duration::from_secs(1);
const FIRST_OUTAGE_PAUSE: Duration = Duration::from_millis(25);
const OUTAGE_IS_FORGOTTEN: Duration = Duration::from_secs(10);
/// Two compiles that each run by itself until it is stale could excuse each other for ever.
const UNCOUNTED_TRIES: u8 = 32;

#[derive(Default)]
pub(super) struct Retries {
    troubles: FxHashMap<JobId, Trouble>,
    pauses: BTreeSet<(Time, JobId)>,
    /// The paused jobs that a dispatch is blocked on.
    paused_dispatches: BTreeSet<JobId>,
    outage: Option<Outage>,
    last_failed_control: Option<Time>,
}

struct Trouble {
    since: Time,
    /// When its counted tries ran out with no proof against it.
    out_of_tries_at: Option<Time>,
    paused_until: Time,
    uncounted_tries: u8,
}

struct Outage {
    since: Time,
    pause: Duration,
    next_control: Time,
}

impl Retries {
    pub fn next_deadline(&self, now: Time) -> Option<Time> {
        let control = self.outage.as_ref().map(|outage| outage.next_control);
        let wake = self.pauses.first().map(|&(until, _)| until);
        wake.into_iter().chain(control.filter(|&at| at > now)).min()
    }

    pub fn has_paused_dispatch(&self) -> bool {
        !self.paused_dispatches.is_empty()
    }

    pub fn forget(&mut self, id: JobId) {
        self.paused_dispatches.remove(&id);
        if let Some(trouble) = self.troubles.remove(&id) {
            self.pauses.remove(&(trouble.paused_until, id));
        }
    }

    fn trouble(&mut self, id: JobId, now: Time) -> &mut Trouble {
        self.troubles.entry(id).or_insert(Trouble {
            since: now,
            out_of_tries_at: None,
            paused_until: now,
            uncounted_tries: 0,
        })
    }

    /// Whether, at this time, an outage had gone on for too long to be waited out.
    fn is_hopeless(&self, at: Time) -> bool {
        (self.outage.as_ref()).is_some_and(|outage| at >= outage.since + PATIENCE)
    }
}

impl Policy {
    /// The worker's control ended. Returns whether a compile that was to follow it should go on.
    pub fn controlled(&mut self, worker: WorkerId, outcome: Outcome, now: Time) -> bool {
        let mut flights = self.flights.iter_mut();
        let Some(flight) = flights.rfind(|flight| flight.task.worker == worker) else {
            return true;
        };
        flight.is_controlled |= outcome == Outcome::Built;
        let retries = &mut self.retries;
        if !outcome.may_pass() {
            if let Some(outage) = retries.outage.take() {
                let lasted = now.saturating_sub(outage.since);
                self.notices.push_back(Notice::OutageEnded(lasted));
            }
            return true;
        }
        retries.last_failed_control = Some(now);
        if retries.outage.is_none() {
            self.notices.push_back(Notice::OutageBegan);
            retries.outage = Some(Outage {
                since: now,
                pause: FIRST_OUTAGE_PAUSE,
                next_control: now + FIRST_OUTAGE_PAUSE,
            });
        }
        // The pipeline may be in the system's cache, and then needs no service.
        retries.is_hopeless(flight.started)
    }

    /// Whether this try could count as proof against the job, so that a control must come first.
    fn is_on_trial(&self, job: &Job) -> bool {
        job.is_overdue || (job.is_suspect && self.standing(job).needs_control)
    }

    /// The first try of what play asks for goes ahead, since it may be in the system's cache.
    fn ignores_outage(&self, job: &Job) -> bool {
        job.urgency != Urgency::Nobody && job.losses == 0 && !self.is_on_trial(job)
    }

    /// Until when an outage keeps the job back, if it does.
    pub(super) fn waits_out_outage(&self, id: JobId, now: Time) -> Option<Time> {
        let job = self.job(id);
        let outage = self.retries.outage.as_ref()?;
        let goes_ahead = self.ignores_outage(job);
        let waits = !goes_ahead && now < outage.next_control && !self.retries.is_hopeless(now);
        waits.then_some(outage.next_control)
    }

    /// Returns whether an outage keeps the job back, in which case it now pauses.
    pub(super) fn pause_in_outage(&mut self, id: JobId, now: Time) -> bool {
        self.waits_out_outage(id, now)
            .inspect(|&until| self.pause(id, until, now))
            .is_some()
    }

    /// The controls that go with a compile that starts now.
    pub(super) fn take_control(&mut self, id: JobId, now: Time) -> Control {
        let job = self.job(id);
        let is_retry = job.losses > 0;
        let (goes_ahead, is_on_trial) = (self.ignores_outage(job), self.is_on_trial(job));
        let is_hopeless = self.retries.is_hopeless(now);
        match &mut self.retries.outage {
            Some(outage) if !goes_ahead || is_hopeless => {
                outage.pause = (outage.pause * 2).min(LONGEST_AWAITED_PAUSE);
                outage.next_control = now + outage.pause;
                Control::Before
            }
            _ if is_on_trial => Control::Before,
            _ if is_retry && self.rules.back_off => Control::AfterLoss,
            _ => Control::None,
        }
    }

    /// Takes a job out of its lane until then.
    fn pause(&mut self, id: JobId, until: Time, now: Time) {
        self.retries.trouble(id, now).paused_until = until;
        self.retries.pauses.insert((until, id));
        if self.job(id).urgency == Urgency::Dispatch {
            self.retries.paused_dispatches.insert(id);
        }
        self.update(id, |job| job.phase = JobPhase::Paused);
    }

    pub(super) fn end_pause(&mut self, id: JobId) {
        if let Some(trouble) = self.retries.troubles.get(&id)
            && self.retries.pauses.remove(&(trouble.paused_until, id))
        {
            self.retries.paused_dispatches.remove(&id);
            self.update(id, |job| job.phase = JobPhase::Ready);
        }
    }

    pub(super) fn end_due_pauses(&mut self, now: Time) {
        while let Some(&(until, id)) = self.retries.pauses.first()
            && until <= now
        {
            self.end_pause(id);
        }
        // With nothing left to compile, no control shows that an outage has ended.
        let last_seen = (self.retries.outage.as_ref()).and(self.retries.last_failed_control);
        if last_seen.is_some_and(|at| now > at + OUTAGE_IS_FORGOTTEN)
            && self.in_flight().all(|task| task.control == Control::None)
        {
            self.retries.outage = None;
        }
    }

    /// Pauses a job that is to be tried again.
    pub(super) fn back_off(&mut self, id: JobId, now: Time) {
        let job = self.job(id);
        let Some(further) = job.losses.checked_sub(2).filter(|_| self.rules.back_off) else {
            return;
        };
        let longest = match job.urgency {
            Urgency::Nobody => LONGEST_PAUSE,
            _ => LONGEST_AWAITED_PAUSE,
        };
        let pause = FIRST_PAUSE.saturating_mul(4_u32.saturating_pow(further.into()));
        self.pause(id, now + pause.min(longest), now);
    }

    pub(super) fn after_loss(
        &mut self,
        id: JobId,
        outcome: Outcome,
        flight: &Flight,
        now: Time,
    ) -> Fate {
        if self.retries.is_hopeless(flight.started) {
            return Fate::GivenUp;
        }
        let trouble = self.retries.trouble(id, now);
        let alone_tries = self.rules.alone_tries;
        let job = &mut self.jobs[id.0 as usize];
        let by_itself = flight.task.attempt == Attempt::ByItself;
        let blocked = job.urgency == Urgency::Dispatch;
        if by_itself
            && flight.disturbed
            && !blocked
            && job.losses > 0
            && trouble.uncounted_tries < UNCOUNTED_TRIES
        {
            trouble.uncounted_tries += 1;
            // What joined it may be the cause, so this try does not count.
            return Fate::Retried(Attempt::ByItself);
        }
        job.losses = job.losses.saturating_add(1);
        let tries_alone = job.losses - u8::from(!job.is_giant());
        if tries_alone <= alone_tries + if blocked { DISPATCH_TRIES } else { 0 } {
            return Fate::Retried(match tries_alone {
                _ if by_itself => Attempt::ByItself,
                0 => Attempt::Again,
                _ if tries_alone < alone_tries => Attempt::Alone,
                _ => Attempt::ByItself,
            });
        }
        self.after_last_try(id, outcome, flight, now)
    }

    fn after_last_try(&mut self, id: JobId, outcome: Outcome, flight: &Flight, now: Time) -> Fate {
        let was_undisturbed =
            flight.task.attempt == Attempt::ByItself && !flight.crowded && !flight.disturbed;
        let last_failed_control = self.retries.last_failed_control;
        let trouble = self.retries.trouble(id, now);
        let saw_outage = last_failed_control.is_some_and(|at| at >= trouble.since);
        let out_of_tries_at = *trouble.out_of_tries_at.get_or_insert(now);
        let is_out_of_patience = flight.started >= out_of_tries_at + PATIENCE;
        // A pipeline that keeps the service down for a while fails the control that follows it, so
        // in the end the one before it has to do.
        let is_controlled = flight.is_controlled && (!saw_outage || is_out_of_patience);
        // With no tries alone, the host has asked for none of this care.
        let is_thorough = self.rules.back_off && self.rules.alone_tries > 0;
        match outcome {
            Outcome::Lost if is_controlled && was_undisturbed => Fate::Killer,
            // Our own work needs no proof to be withheld, so it kills the service no more often.
            Outcome::Lost if flight.task.is_unasked => Fate::Killer,
            Outcome::Unclear if is_controlled => Fate::Failed,
            _ if is_out_of_patience || !(is_thorough || saw_outage) => Fate::GivenUp,
            _ => {
                self.update(id, |job| job.is_overdue = true);
                let gathers_proof = outcome == Outcome::Lost && is_thorough;
                Fate::Retried(match self.job(id).is_giant() {
                    _ if gathers_proof => Attempt::ByItself,
                    true => Attempt::Alone,
                    false => Attempt::Again,
                })
            }
        }
    }
}
