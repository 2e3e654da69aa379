//! Every scheduling rule, as a state machine with no threads, clock, files or Vulkan.
//!
//! Its caller repeats one cycle:
//!
//! 1. Give an input: [`Policy::submit`], [`Policy::ask`], [`Policy::compiled`] and so on.
//! 2. Call [`Policy::admit`], which asks for the cost of each newly ready pipeline.
//! 3. Call [`Policy::assign`] until it gives `None`, and start each task.
//! 4. Drain [`Policy::next_notice`].
//! 5. Come back by [`Policy::next_deadline`], with a reading if [`Policy::wants_memory`].
//!
//! `README.md` beside this file says why it cannot deadlock or starve.

mod affinity;
mod blame;
mod caches;
mod choice;
mod docket;
mod evidence;
mod flights;
mod giants;
mod jobs;
mod links;
mod list;
mod loading;
mod memory;
mod nested;
mod outcomes;
mod programs;
mod progress;
mod queue;
mod retries;
mod rules;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use slab::Slab;
use smallvec::SmallVec;

use caches::Caches;
pub use docket::{Case, Cause, Docket, Standing};
pub use evidence::{Activity, Death, Incident, Involved, Launch, Signal, Subject, Witness};
use flights::Flight;
use giants::Gate;
use jobs::{Job, JobPhase, LANES, Lane};
use links::Links;
use list::List;
pub use list::{FirstUse, Forecast, ListEntry, ListRead, Millis, Place, SceneUse, Summary, Usage};
use loading::Loading;
pub use loading::PlayClock;
use memory::Memory;
pub use nested::Nested;
use programs::{Preparation, Program, ProgramPhase};
pub use progress::Progress;
use progress::Tallies;
use queue::Queue;
use retries::Retries;
pub use rules::{Goal, ListWait, MAX_WORKERS, Rules};
pub use vocabulary::*;

/// How much a full table of pipelines grows. Doubling would leave up to half of a large one unused.
pub fn growth(length: usize) -> usize {
    length / 8 + 64
}

pub struct Policy {
    rules: Rules,
    jobs: Slab<Job>,
    programs: Slab<Program>,
    lanes: [Queue; LANES],
    preparations: BTreeSet<Preparation>,
    /// Which pipelines wait for which unprepared program.
    waits: BTreeSet<(ProgramId, JobId)>,
    unestimated: VecDeque<JobId>,
    flights: Vec<Flight>,
    nested_waits: Vec<(WorkerId, JobId)>,
    /// The most recently freed is last. The dispatch worker is never here.
    idle: Vec<WorkerId>,
    dispatch_worker: Option<WorkerId>,
    worker_count: usize,
    spare_workers: usize,
    caches: Caches,
    gate: Gate,
    retries: Retries,
    docket: Docket,
    /// The jobs that are suspects or withheld.
    in_doubt: BTreeSet<JobId>,
    memory: Memory,
    links: Links,
    list: List,
    loading: Loading,
    tallies: Tallies,
    notices: VecDeque<Notice>,
    arrivals: u64,
    presents: u32,
    programs_built: usize,
    spent_guessing: Duration,
    /// Since when nothing has ended, while a stall is still to be reported.
    quiet_since: Option<Time>,
    handed_off_at: Option<Time>,
    /// The last arrival before the hand-off.
    start_arrivals: u64,
    /// The host has marked some pipeline as listed.
    has_marks: bool,
    sealed: bool,
    /// The process is exiting, so only what a thread is blocked on starts.
    exiting: bool,
    closed: bool,
}

impl Policy {
    pub fn new(rules: Rules) -> Self {
        let holds = rules.service && rules.goal == Goal::GameStart && rules.giant_hold_presents > 0;
        let workers = rules.workers;
        // One worker means one compile at a time, for drivers that go wrong with more.
        let dispatch_worker = (rules.keep_room && workers > 1).then_some(workers);
        let worker_count = workers + usize::from(dispatch_worker.is_some());
        let mut caches = Caches::default();
        (0..worker_count).for_each(|_| caches.add());
        Self {
            lanes: std::array::from_fn(|_| Queue::new(rules.worker_caches)),
            rules,
            jobs: Slab::new(),
            programs: Slab::new(),
            preparations: BTreeSet::new(),
            waits: BTreeSet::new(),
            unestimated: VecDeque::new(),
            flights: Vec::new(),
            nested_waits: Vec::new(),
            idle: (0..workers).rev().collect(),
            dispatch_worker,
            worker_count,
            spare_workers: 0,
            caches,
            gate: Gate::new(holds),
            retries: Retries::default(),
            docket: Docket::default(),
            in_doubt: BTreeSet::new(),
            memory: Memory::default(),
            links: Links::default(),
            list: List::default(),
            loading: Loading::default(),
            tallies: Tallies::default(),
            notices: VecDeque::new(),
            arrivals: 0,
            presents: 0,
            programs_built: 0,
            spent_guessing: Duration::ZERO,
            quiet_since: None,
            handed_off_at: None,
            start_arrivals: u64::MAX,
            has_marks: false,
            sealed: false,
            exiting: false,
            closed: false,
        }
    }

    /// The workers that tasks may be given to, the one kept for a blocked dispatch included.
    pub fn worker_count(&self) -> usize {
        self.worker_count
    }

    /// Answers [`Notice::WorkerWanted`]. The new worker's index is the old count.
    pub fn add_worker(&mut self) {
        self.idle.insert(0, self.worker_count);
        self.worker_count += 1;
        self.caches.add();
    }

    pub fn submit(&mut self, programs: &[ProgramId], mut submission: Submission) -> JobId {
        let mut programs = SmallVec::from_slice(programs);
        programs.sort_unstable();
        programs.dedup();
        let id = JobId(self.jobs.vacant_key() as u32);
        let (mut unprepared, mut refusal) = (false, None);
        for &program in &programs {
            self.add_user(program);
            match self.program(program).phase {
                ProgramPhase::Prepared => {}
                ProgramPhase::Broken => refusal = Some(Refusal::Unprepared(program)),
                ProgramPhase::SetAside => refusal = Some(Refusal::SetAside(Cause::Crashed)),
                ProgramPhase::Queued | ProgramPhase::Preparing => {
                    self.waits.insert((program, id));
                    unprepared = true;
                }
            }
        }
        submission.need = self.note_need(&submission);
        let job = Job::new(programs, submission, self.next_arrival());
        if self.jobs.len() == self.jobs.capacity() {
            self.jobs.reserve_exact(growth(self.jobs.len()));
        }
        self.jobs.insert(job);
        self.count(id, 1);
        self.enlist(id, &submission, !submission.is_unasked);
        match refusal {
            Some(refusal) => self.refuse(id, refusal),
            None if !unprepared => self.unestimated.push_back(id),
            None => self.raise_programs_of(id),
        }
        id
    }

    /// The pipeline was submitted again: the sooner need holds, and a release is taken back. The
    /// exception is the host's word that it is not needed soon, which overrules a list.
    pub fn resubmit(&mut self, id: JobId, submission: Submission) {
        let (need, arrival) = (self.note_need(&submission), self.next_arrival());
        let job = self.job(id);
        let is_adopted = job.is_unasked && !submission.is_unasked;
        let need = match (job.need, need) {
            _ if submission.is_for_link => job.need,
            (_, Need::Later) if is_adopted => Need::Later,
            (Need::Later, _) if submission.is_unasked => Need::Later,
            _ => need.min(job.need),
        };
        let is_wanted_again =
            !submission.is_for_link && (job.released || job.linkage.is_only_for_links);
        if need != job.need || is_wanted_again {
            self.update(id, |job| {
                (job.need, job.arrival, job.released) = (need, arrival, false);
                job.linkage.is_only_for_links = false;
            });
            self.raise_programs_of(id);
        }
        if is_adopted {
            self.adopt(id);
        }
        self.enlist(id, &submission, is_adopted);
    }

    /// The host has submitted what was our own work until now.
    fn adopt(&mut self, id: JobId) {
        self.claim(id);
        self.update(id, |job| job.is_unasked = false);
        self.raise_programs_of(id);
        if matches!(self.job(id).phase, JobPhase::Ready | JobPhase::Paused) {
            self.start_afresh(id);
            if !self.refuse_if_set_aside(id) {
                self.judge(id);
            }
        }
    }

    /// A draw went without the pipeline, or a dispatch is blocked on it.
    pub fn ask(&mut self, id: JobId, urgency: Urgency) {
        let job = self.job(id);
        if self.rules.raise_when_asked && urgency > job.urgency && job.phase != JobPhase::Done {
            let arrival = self.next_arrival();
            self.update(id, |job| (job.urgency, job.arrival) = (urgency, arrival));
            self.end_pause(id);
            self.raise_programs_of(id);
        }
    }

    /// The host has submitted all that its start needs, so the hand-off may come.
    pub fn seal(&mut self) {
        if !std::mem::replace(&mut self.sealed, true) && !self.is_handed_off() {
            self.review_list();
        }
        (self.loading.batches.iter_mut()).for_each(|(_, batch)| batch.is_sealed = true);
    }

    /// False once it has been released, although [`Notice::JobGone`] may still be on its way.
    pub fn has_job(&self, id: JobId) -> bool {
        self.jobs.contains(id.0 as usize)
    }

    /// Whether the host is still submitting its start.
    pub fn is_starting(&self) -> bool {
        !self.sealed && !self.is_handed_off()
    }

    /// A frame was presented, which also means that the host has taken over.
    pub fn present(&mut self, now: Time) {
        self.presents = self.presents.saturating_add(1);
        self.hand_off(now);
    }

    /// The process is exiting under us. Other threads may still block on a pipeline until it ends.
    #[cfg(any(unix, test))]
    pub fn wind_down(&mut self, now: Time) {
        self.exiting = true;
        self.note_hung_at_quit(now);
    }

    /// Nothing more starts.
    pub fn close(&mut self, now: Time) {
        self.closed = true;
        self.note_hung_at_quit(now);
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// When time alone next changes a decision. `None` while idle.
    pub fn next_deadline(&self, now: Time) -> Option<Time> {
        let expiries = self
            .flights
            .iter()
            .filter_map(|flight| self.goes_stale(flight));
        let timers = [
            self.hold_ends(),
            self.list_wait_due(now),
            self.stall_due(),
            self.memory_due(),
            self.retries.next_deadline(now),
        ];
        expiries
            .chain(timers.into_iter().flatten())
            .min()
            .filter(|_| !self.closed)
            .map(|deadline| deadline.max(now))
    }

    fn lane(&self, lane: Lane) -> &Queue {
        &self.lanes[lane as usize]
    }

    fn next_arrival(&mut self) -> u64 {
        self.arrivals += 1;
        self.arrivals
    }

    fn note_need(&mut self, submission: &Submission) -> Need {
        let need = submission.need;
        // That a pipeline is missing from the list says nothing if it could never be on it.
        if need == Need::Unlisted && submission.is_fleeting && self.list.is_in_force() {
            return Need::Listed;
        }
        if need == Need::Listed && !self.rules.needed_first {
            return Need::Unlisted;
        }
        self.has_marks |= need == Need::Listed;
        need
    }
}
