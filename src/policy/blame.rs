//! Applies the docket to this start's pipelines, and adds to it what this start sees.

use std::time::Duration;

use super::flights::Flight;
use super::jobs::{Job, JobPhase};
use super::programs::ProgramPhase;
use super::{
    Cause, Control, Docket, Incident, Involved, JobId, Notice, Policy, ProgramId, Refusal,
    Standing, Subject, Task, Time, Witness, Work,
};

/// A player who quits when an ordinary compile has run this long may be quitting because of it.
const HUNG_AT_QUIT: Duration = Duration::from_secs(10);

impl Policy {
    /// Starts from what earlier starts learned. Call it before anything is submitted.
    pub fn remember(&mut self, docket: Docket) {
        if let Some(bound) = docket.giant_bound() {
            self.remember_bound(bound as usize);
        }
        self.docket = docket;
    }

    pub fn docket(&self) -> &Docket {
        &self.docket
    }

    /// Changes the docket, and with it the standing of every pipeline that has one.
    pub fn record(&mut self, incident: Incident) {
        self.docket.apply(&incident);
        self.notices.push_back(Notice::Incident(Box::new(incident)));
        for id in self.in_doubt.clone() {
            self.judge(id);
        }
    }

    /// Drops all that is held against any pipeline.
    pub fn clear_verdicts(&mut self) {
        self.record(Incident::Cleared);
        let set_aside =
            (self.programs.iter()).filter(|(_, each)| each.phase == ProgramPhase::SetAside);
        for id in Vec::from_iter(set_aside.map(|(id, _)| ProgramId(id as u32))) {
            self.queue_preparation(id);
        }
    }

    pub(super) fn subject(&self, job: &Job) -> Subject {
        let involved = job.programs.iter().map(|&id| Involved {
            key: self.program(id).key,
            is_sound: self.program(id).is_sound,
        });
        Subject {
            key: job.key,
            is_fleeting: job.is_fleeting,
            programs: involved.collect(),
        }
    }

    pub(super) fn standing(&self, job: &Job) -> Standing {
        if self.docket.cases().is_empty() {
            return Standing::default();
        }
        self.docket.standing(&self.subject(job), job.is_guess())
    }

    /// Brings a job's place in line with its standing. Returns whether that had changed.
    pub(super) fn judge(&mut self, id: JobId) -> bool {
        let job = self.job(id);
        let standing = match job.phase {
            JobPhase::Done => Standing::default(),
            _ => self.standing(job),
        };
        let now = (standing.is_suspect, standing.is_withheld);
        if now == (job.is_suspect, job.is_withheld) {
            return false;
        }
        if standing.is_withheld && job.is_unasked && !job.is_guess() {
            self.notices.push_back(Notice::Withheld(id));
        }
        match now {
            (false, false) => self.in_doubt.remove(&id),
            _ => self.in_doubt.insert(id),
        };
        self.update(id, |job| (job.is_suspect, job.is_withheld) = now);
        true
    }

    /// Fails a host's pipeline that is set aside. Our own are merely withheld.
    pub(super) fn refuse_if_set_aside(&mut self, id: JobId) -> bool {
        let job = self.job(id);
        let cause = self.standing(job).set_aside.filter(|_| !job.is_unasked);
        cause
            .inspect(|&cause| self.refuse(id, Refusal::SetAside(cause)))
            .is_some()
    }

    pub(super) fn translation_is_set_aside(&self, program: u64) -> bool {
        let standing = self.docket.standing(&Subject::translation(program), false);
        standing.set_aside.is_some()
    }

    /// The task ended and did no harm, so its case is closed.
    pub(super) fn acquit(&mut self, work: Work) {
        if self.docket.cases().is_empty() {
            return;
        }
        let subject = self.subject_of(work);
        if self.docket.concerns(&subject) {
            self.record(Incident::Returned(subject));
        }
    }

    pub(super) fn note_hung(&mut self, id: JobId) {
        self.record(Incident::Withheld(self.subject(self.job(id)), Cause::Hung));
    }

    /// An ordinary compile that goes stale is noted then. These are the rest.
    pub(super) fn note_hung_at_quit(&mut self, now: Time) {
        let is_overdue = |flight: &&Flight| {
            let age = now.saturating_sub(flight.started);
            match flight.is_giant() {
                true => flight.stale && age > self.longest_giant(),
                false => !flight.stale && age > HUNG_AT_QUIT,
            }
        };
        let overdue = self.flights.iter().filter(is_overdue);
        for work in Vec::from_iter(overdue.map(|flight| flight.task.work)) {
            if let Work::Compile(id) = work {
                self.note_hung(id);
            }
        }
    }

    fn subject_of(&self, work: Work) -> Subject {
        match work {
            Work::Prepare(id) => Subject::translation(self.program(id).key),
            Work::Compile(id) => self.subject(self.job(id)),
        }
    }

    /// What the next start should know of this compile, if the process dies in it.
    pub fn witness(&self, task: &Task, id: JobId) -> Witness {
        let job = self.job(id);
        Witness {
            subject: self.subject(job),
            is_unasked: job.is_unasked,
            // Guesses take so little of the time that a kill in one is seldom chance.
            is_in_play: self.is_handed_off() && !job.is_guess(),
            is_controlled: task.control == Control::Before && job.is_suspect,
            answers_for_other_threads: job.is_suspect && self.rules.compiles_elsewhere,
            ..Witness::default()
        }
    }
}
