//! A closure or translator that blocks on another pipeline while it holds a worker.

use super::jobs::JobPhase;
use super::programs::ProgramPhase;
use super::{JobId, Policy, Task, Time, Work, WorkerId};

/// Tasks that one worker may have under way, one inside another.
const MAX_DEPTH: usize = 64;

/// What a worker that needs an unfinished pipeline should do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nested {
    /// Do this inside the current task, then ask again.
    Run(Task),
    /// The pipeline's state has just changed: carry out the policy's decisions, then ask again.
    LookAgain,
    /// Another worker is on it, or it rests: ask again after the next decision.
    Wait,
    /// The pipeline waits for this very task, or the chain is too deep.
    Cycle,
}

impl Policy {
    /// No hold or bound applies here: the worker is taken either way, and its waiting for another
    /// to come free could be a deadlock.
    pub fn need_within(&mut self, worker: WorkerId, id: JobId, now: Time) -> Nested {
        self.give_up_within(worker);
        if self
            .flights
            .iter()
            .filter(|flight| flight.task.worker == worker)
            .count()
            >= MAX_DEPTH
        {
            return Nested::Cycle;
        }
        let job = self.job(id);
        let queued = job
            .programs
            .iter()
            .find(|&&id| self.program(id).phase == ProgramPhase::Queued);
        if let (None, JobPhase::Unprepared) = (queued, job.phase)
            && let Some(library) = self.awaited_library(id)
        {
            return self.need_within(worker, library, now);
        }
        let work = match job.phase {
            JobPhase::Ready => Some(Work::Compile(id)),
            JobPhase::Unprepared => queued.map(|&id| Work::Prepare(id)),
            JobPhase::Paused | JobPhase::Running | JobPhase::Done => None,
        };
        if let Some(work) = work {
            if let Work::Compile(id) = work
                && (self.refuse_if_set_aside(id) || self.pause_in_outage(id, now))
            {
                return Nested::LookAgain;
            }
            return Nested::Run(self.start(worker, work, now));
        }
        if self.waits_for(id, worker) {
            return Nested::Cycle;
        }
        self.nested_waits.push((worker, id));
        Nested::Wait
    }

    /// The worker waits no longer, and goes on with its own task.
    pub fn give_up_within(&mut self, worker: WorkerId) {
        self.nested_waits.retain(|&(waiter, _)| waiter != worker);
    }

    /// Whether the job cannot end before `worker`'s tasks do.
    fn waits_for(&self, id: JobId, worker: WorkerId) -> bool {
        let mut awaited = vec![id];
        let mut next = 0;
        while let Some(&id) = awaited.get(next) {
            next += 1;
            let Some(job) = self.jobs.get(id.0 as usize) else {
                continue;
            };
            for library in self.libraries_of(id) {
                if !awaited.contains(&library) {
                    awaited.push(library);
                }
            }
            for task in self.in_flight() {
                let needed = match task.work {
                    Work::Compile(running) => running == id,
                    Work::Prepare(program) => job.programs.contains(&program),
                };
                if needed && task.worker == worker {
                    return true;
                }
                for &(waiter, further) in &self.nested_waits {
                    if needed && waiter == task.worker && !awaited.contains(&further) {
                        awaited.push(further);
                    }
                }
            }
        }
        false
    }
}
