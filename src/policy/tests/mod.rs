//! The policy on a clock that the test moves.

mod behind;
mod blame;
mod docket;
mod failures;
mod giants;
mod links;
mod list;
mod loading;
mod memory;
mod order;
mod properties;
mod usage;

use std::collections::HashMap;
use std::time::Duration;

use super::*;
use crate::Config;
use crate::vulkan::DriverKind;

const GIB: u64 = 1 << 30;

/// MoltenVK's defaults, with as many connections as workers.
fn metal(goal: Goal, workers: usize) -> Rules {
    Config {
        goal,
        workers: Some(workers),
        ..Config::default()
    }
    .rules(DriverKind::MoltenVk, None)
}

fn plain(goal: Goal, workers: usize) -> Rules {
    Config {
        goal,
        workers: Some(workers),
        ..Config::default()
    }
    .rules(DriverKind::Other, None)
}

fn sized(words: u32, seconds: f32) -> ProgramFacts {
    ProgramFacts {
        words,
        seconds,
        ..ProgramFacts::default()
    }
}

fn ordinary(seconds: f32) -> ProgramFacts {
    sized(1_000, seconds)
}

fn giant() -> ProgramFacts {
    sized(150_000, 5.0)
}

fn heavy() -> ProgramFacts {
    sized(500_000, 20.0)
}

fn asked(need: Need) -> Submission {
    Submission {
        need,
        ..Submission::default()
    }
}

struct Rig {
    policy: Policy,
    /// The last key that was given to a pipeline or a program.
    keys: u64,
    now: Time,
    memory: MemoryReading,
    estimates: HashMap<JobId, Estimate>,
    running: Vec<Task>,
    notices: Vec<Notice>,
}

impl Rig {
    fn new(rules: Rules) -> Self {
        Self {
            policy: Policy::new(rules),
            keys: 1000,
            now: Time::ZERO,
            memory: MemoryReading {
                available: 1024 * GIB,
                pressure: Pressure::Normal,
            },
            estimates: HashMap::new(),
            running: Vec::new(),
            notices: Vec::new(),
        }
    }

    /// A game that has shown its first frame.
    fn playing(rules: Rules) -> Self {
        let mut rig = Self::new(rules);
        rig.policy.seal();
        rig.policy.present(rig.now);
        rig.step();
        rig
    }

    fn add_program(&mut self, facts: Option<ProgramFacts>) -> ProgramId {
        self.keys += 1;
        self.policy.add_program(self.keys, facts)
    }

    fn submit(&mut self, programs: &[ProgramId], need: Need, from_code: f32) -> JobId {
        self.keys += 1;
        let key = self.keys;
        self.submit_as(programs, Submission { key, ..asked(need) }, from_code)
    }

    fn submit_as(
        &mut self,
        programs: &[ProgramId],
        submission: Submission,
        from_code: f32,
    ) -> JobId {
        let job = self.policy.submit(programs, submission);
        self.estimates.insert(
            job,
            Estimate {
                from_code,
                ..Estimate::default()
            },
        );
        job
    }

    fn add_for(&mut self, need: Need, facts: ProgramFacts) -> JobId {
        let program = self.add_program(Some(facts));
        self.submit(&[program], need, facts.seconds)
    }

    fn add(&mut self, facts: ProgramFacts) -> JobId {
        self.add_for(Need::Unlisted, facts)
    }

    fn add_many(&mut self, count: usize, facts: ProgramFacts) -> Vec<JobId> {
        (0..count).map(|_| self.add(facts)).collect()
    }

    fn estimate(&mut self, job: JobId) -> &mut Estimate {
        self.estimates.get_mut(&job).unwrap()
    }

    /// One cycle. `started` sees each task with those that were in flight before it.
    fn step_with(&mut self, mut started: impl FnMut(&Self, &Task)) {
        self.policy.admit(|job| self.estimates[&job]);
        loop {
            if self.policy.wants_memory(self.now) {
                self.policy.set_memory(Some(self.memory), self.now);
            }
            let task = self.policy.assign(self.now);
            let seen = self.notices.len();
            while let Some(notice) = self.policy.next_notice() {
                if notice == Notice::WorkerWanted {
                    self.policy.add_worker();
                }
                self.notices.push(notice);
            }
            match task {
                Some(task) => {
                    started(self, &task);
                    self.running.push(task);
                }
                None if self.notices[seen..].contains(&Notice::WorkerWanted) => {}
                None => return,
            }
        }
    }

    /// The compiles that start now.
    fn step(&mut self) -> Vec<JobId> {
        let mut jobs = Vec::new();
        self.step_with(|_, task| {
            if let Work::Compile(job) = task.work {
                jobs.push(job);
            }
        });
        jobs
    }

    fn seal(&mut self) -> Vec<JobId> {
        self.policy.seal();
        self.step()
    }

    /// Moves the clock from deadline to deadline, as the runtime would.
    fn pass(&mut self, seconds: u64) -> Vec<JobId> {
        let end = self.now + Duration::from_secs(seconds);
        let mut started = self.step();
        while let Some(deadline) = self.policy.next_deadline(self.now).filter(|&at| at <= end) {
            assert!(
                deadline > self.now,
                "a deadline that has passed would spin the runtime"
            );
            self.now = deadline;
            started.extend(self.step());
        }
        self.now = end;
        started
    }

    fn task(&self, job: JobId) -> Task {
        *self
            .running
            .iter()
            .find(|task| task.work == Work::Compile(job))
            .expect("not running")
    }

    fn take(&mut self, work: Work) -> WorkerId {
        let at = self
            .running
            .iter()
            .position(|task| task.work == work)
            .expect("not running");
        self.running.remove(at).worker
    }

    fn end(&mut self, job: JobId, outcome: Outcome) -> Fate {
        let worker = self.take(Work::Compile(job));
        self.policy.compiled(worker, outcome, self.now)
    }

    fn finish(&mut self, job: JobId) -> Vec<JobId> {
        assert_eq!(self.end(job, Outcome::Built), Fate::Built);
        self.step()
    }

    fn prepare(&mut self, program: ProgramId, facts: Option<ProgramFacts>) -> Vec<JobId> {
        let worker = self.take(Work::Prepare(program));
        self.policy.prepared(worker, facts, self.now);
        self.step()
    }

    /// Builds everything, oldest in flight first, and gives the tasks in that order.
    fn drain(&mut self) -> Vec<Task> {
        let mut tasks = Vec::new();
        self.step();
        while let Some(&task) = self.running.first() {
            match task.work {
                Work::Compile(job) => self.finish(job),
                Work::Prepare(program) => self.prepare(program, Some(ordinary(0.1))),
            };
            tasks.push(task);
        }
        tasks
    }

    fn drain_jobs(&mut self) -> Vec<JobId> {
        let job = |task: Task| {
            if let Work::Compile(job) = task.work {
                Some(job)
            } else {
                None
            }
        };
        self.drain().into_iter().filter_map(job).collect()
    }

    fn noticed(&self, notice: &Notice) -> usize {
        self.notices.iter().filter(|&seen| seen == notice).count()
    }
}
