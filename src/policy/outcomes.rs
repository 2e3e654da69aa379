//! What follows when a task ends.

use super::flights::Flight;
use super::jobs::JobPhase;
use super::{
    Attempt, CacheUse, Cause, Fate, Incident, JobId, Notice, Outcome, Policy, ProgramFacts, Time,
    Work, WorkerId,
};

impl Policy {
    /// The worker's preparation ended; `None` if the program is unusable.
    pub fn prepared(&mut self, worker: WorkerId, facts: Option<ProgramFacts>, now: Time) {
        if let Some(Work::Prepare(id)) = self.land(worker, now).map(|flight| flight.task.work) {
            self.acquit(Work::Prepare(id));
            self.end_preparing(id, facts);
        }
    }

    /// The worker could not use our copy of a program, so the host's own is prepared in its place.
    pub fn prepare_again(&mut self, worker: WorkerId, now: Time) {
        if let Some(Work::Prepare(id)) = self.land(worker, now).map(|flight| flight.task.work) {
            self.queue_preparation(id);
            self.forget_if_unused(id);
        }
    }

    /// The worker's compile ended.
    pub fn compiled(&mut self, worker: WorkerId, outcome: Outcome, now: Time) -> Fate {
        let Some(flight) = self.land(worker, now) else {
            return Fate::Released;
        };
        let Work::Compile(id) = flight.task.work else {
            return Fate::Released;
        };
        let took = now.saturating_sub(flight.started);
        if flight.optional {
            self.spent_guessing += took;
        }
        if !self.rules.slow_compile.is_zero() && took > self.rules.slow_compile {
            self.notices.push_back(Notice::Slow(id, took));
        }
        if outcome != Outcome::Built && flight.task.cache != CacheUse::Private {
            self.spoil_cache(worker);
        }
        if outcome == Outcome::Lost && !flight.death_counted {
            self.count_service_death(&flight);
        }
        if self.job(id).is_overdue && outcome != Outcome::Untried {
            self.update(id, |job| job.is_overdue = false);
        }

        let fate = self.fate_of(id, outcome, &flight, now);
        if let Fate::Retried(attempt) = fate {
            self.update(id, |job| {
                (job.phase, job.attempt) = (JobPhase::Ready, attempt)
            });
            if outcome != Outcome::Untried {
                self.back_off(id, now);
            }
        } else {
            self.finish(id);
            self.learn_from(id, fate);
        }
        if self.job(id).released {
            self.release(id);
            return Fate::Released;
        }
        if fate == Fate::Built && self.job(id).is_unasked {
            self.keep_unclaimed(id, now);
        }
        fate
    }

    fn fate_of(&mut self, id: JobId, outcome: Outcome, flight: &Flight, now: Time) -> Fate {
        let job = self.job(id);
        match outcome {
            Outcome::Built => {
                self.note_built(id, flight, now);
                Fate::Built
            }
            Outcome::Untried => Fate::Retried(job.attempt),
            // The host submitted it meanwhile, and gets a try with its own code.
            _ if flight.task.is_unasked && !job.is_unasked => {
                self.start_afresh(id);
                Fate::Retried(Attempt::Again)
            }
            // What we saved may be the cause, and a retry goes without it.
            Outcome::FailedWithSavedState if !job.is_unasked && !flight.task.from_scratch => {
                Fate::Retried(Attempt::Again)
            }
            Outcome::Lost | Outcome::Unclear if self.rules.service => {
                self.after_loss(id, outcome, flight, now)
            }
            // Our own concurrency may be the cause, on any driver.
            Outcome::OutOfMemory => self.after_loss(id, outcome, flight, now),
            Outcome::Lost => Fate::GivenUp,
            Outcome::Unclear | Outcome::Failed | Outcome::FailedWithSavedState => Fate::Failed,
        }
    }

    fn note_built(&mut self, id: JobId, flight: &Flight, now: Time) {
        let took = now.saturating_sub(flight.started);
        // With more compiles than connections, part of the time was spent in the service's queue.
        let crowding = (self.load().compiles + 1) as f32 / self.rules.connections as f32;
        if !flight.is_giant() {
            (self.tallies).calibrate(self.job(id).seconds, took.div_f32(crowding.max(1.0)));
        }
        self.jobs[id.0 as usize].is_built = true;
        let was_full = self.is_disk_cache_full();
        for program in &self.jobs[id.0 as usize].programs {
            let is_sound = &mut self.programs[program.0 as usize].is_sound;
            self.programs_built += usize::from(!*is_sound);
            *is_sound = true;
        }
        if !was_full && self.is_disk_cache_full() {
            self.shelve_unexpected();
        }
        if let Some(&program) = self.job(id).programs.first() {
            self.program_mut(program).took =
                Some(took.as_secs_f32() / if flight.warm { 1.0 } else { 2.0 });
        }
        if flight.is_giant() {
            self.memory.note_giant_built();
        }
    }

    fn learn_from(&mut self, id: JobId, fate: Fate) {
        let job = self.job(id);
        match (fate, job.is_unasked) {
            (Fate::Built, _) | (Fate::Failed, false) => self.acquit(Work::Compile(id)),
            (Fate::Killer, false) => self.record(Incident::KilledService(
                self.subject(job),
                self.docket.launch(),
            )),
            // Our copy of its code may be at fault, so this is no proof against the host's.
            (Fate::Killer, true) => {
                self.record(Incident::Withheld(self.subject(job), Cause::KilledService));
            }
            _ => {}
        }
    }

    /// Counts one death once, although every compile in flight reports it.
    fn count_service_death(&mut self, lost: &Flight) {
        let mut giants = usize::from(lost.is_giant());
        let mut stale_giant = lost.is_giant() && lost.stale;
        for flight in (self.flights.iter_mut()).filter(|flight| !flight.death_counted) {
            flight.death_counted = true;
            giants += usize::from(flight.is_giant());
            stale_giant |= flight.is_giant() && flight.stale;
        }
        // A stale giant is outside the bound, so only the memory gate can prevent a repeat.
        if giants > 1 && stale_giant {
            self.memory.note_too_little();
        }
        self.lower_bound(giants);
    }
}
