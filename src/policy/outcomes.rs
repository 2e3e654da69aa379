//! What follows when a task ends (rules 10, 15 and 21).

use super::flights::Flight;
use super::jobs::State;
use super::{
    Attempt, CacheUse, Fate, JobId, Notice, Outcome, Policy, ProgramFacts, Refusal, Time, Urgency,
    Work, WorkerId,
};

/// Further tries for a compile that a dispatch is blocked on. They end, because waiting for ever
/// would be a hang.
const DISPATCH_TRIES: u8 = 3;

/// Pipelines that must each kill the service before their program is blamed. One might be the
/// fault of its own state or constants.
const STRIKES: u8 = 2;

impl Policy {
    /// The worker's preparation ended; `None` if the program is unusable.
    pub fn prepared(&mut self, worker: WorkerId, facts: Option<ProgramFacts>, now: Time) {
        if let Some(Work::Prepare(id)) = self.land(worker, now).map(|flight| flight.task.work) {
            self.end_preparing(id, facts);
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
            self.spent_predicting += took;
        }
        if !self.rules.slow_compile.is_zero() && took > self.rules.slow_compile {
            self.notices.push_back(Notice::Slow(id, took));
        }
        if outcome != Outcome::Built && flight.task.cache != CacheUse::Private {
            self.spoil_cache(worker);
        }
        if outcome == Outcome::Lost && !flight.mourned {
            self.mourn(&flight);
        }

        let fate = match outcome {
            Outcome::Built => {
                self.tallies.calibrate(self.job(id).seconds, took);
                self.prove_programs_of(id);
                if let Some(&program) = self.job(id).programs.first() {
                    self.program_mut(program).took =
                        Some(took.as_secs_f32() / if flight.warm { 1.0 } else { 2.0 });
                }
                if flight.is_giant() {
                    self.memory.note_giant_built();
                }
                Fate::Built
            }
            Outcome::Lost | Outcome::Unclear if self.rules.service => {
                self.after_loss(id, outcome, &flight)
            }
            // Our own concurrency may be the cause, on any driver.
            Outcome::OutOfMemory => self.after_loss(id, outcome, &flight),
            _ => Fate::Failed,
        };
        self.update(id, |job| {
            job.stale = false;
            (job.state, job.attempt) = match fate {
                Fate::Retried(attempt) => (State::Ready, attempt),
                _ => (State::Done, job.attempt),
            };
        });
        if self.job(id).released {
            self.release(id);
            return Fate::Released;
        }
        fate
    }

    /// Counts one death once, although every compile in flight reports it.
    fn mourn(&mut self, lost: &Flight) {
        let mut giants = usize::from(lost.is_giant());
        let mut stale_giant = lost.is_giant() && lost.stale;
        for flight in self.flights.iter_mut().filter(|flight| !flight.mourned) {
            flight.mourned = true;
            giants += usize::from(flight.is_giant());
            stale_giant |= flight.is_giant() && flight.stale;
        }
        // A stale giant is outside the bound, so only the memory gate can prevent a repeat.
        if giants > 1 && stale_giant {
            self.memory.note_too_little();
        }
        self.lower_bound(giants);
    }

    fn prove_programs_of(&mut self, id: JobId) {
        for program in &self.jobs[id.0 as usize].programs {
            let proven = &mut self.programs[program.0 as usize].proven;
            self.programs_built += usize::from(!*proven);
            *proven = true;
        }
    }

    fn after_loss(&mut self, id: JobId, outcome: Outcome, flight: &Flight) -> Fate {
        let alone_tries = self.rules.alone_tries;
        let job = &mut self.jobs[id.0 as usize];
        let solo = flight.task.attempt == Attempt::Solo;
        let blocked = job.urgency == Urgency::Dispatch;
        if solo && flight.disturbed && !blocked && job.losses > 0 {
            // What joined it may be the cause, so this try does not count.
            return Fate::Retried(Attempt::Solo);
        }
        job.losses += 1;
        let lone_try = job.losses - u8::from(!job.is_giant());
        if lone_try <= alone_tries + if blocked { DISPATCH_TRIES } else { 0 } {
            return Fate::Retried(match lone_try {
                _ if solo => Attempt::Solo,
                0 => Attempt::Again,
                _ if lone_try < alone_tries => Attempt::Alone,
                _ => Attempt::Solo,
            });
        }
        if outcome != Outcome::Lost || !solo || flight.crowded || flight.disturbed {
            return Fate::Failed;
        }
        for program in &job.programs {
            let strikes = &mut self.programs[program.0 as usize].strikes;
            *strikes = strikes.saturating_add(1);
        }
        Fate::Killer
    }

    /// Fails a pipeline whose every untried program has killed the service before.
    pub(super) fn refuse_if_doomed(&mut self, id: JobId) -> bool {
        let job = self.job(id);
        let unproven = || {
            job.programs
                .iter()
                .copied()
                .filter(|&id| !self.program(id).proven)
        };
        let doomed = job.urgency != Urgency::Dispatch
            && unproven().all(|id| self.program(id).strikes >= STRIKES);
        let killer = unproven().next().filter(|_| doomed);
        killer
            .inspect(|&killer| self.refuse(id, Refusal::KillerProgram(killer)))
            .is_some()
    }
}
