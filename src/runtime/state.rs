//! The policy behind the runtime's one lock: inputs go in, and its decisions are sent out.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ash::vk;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::compile::Compile;
use super::factory::Orphan;
use super::failure::Failure;
use super::janitor::Chore;
use super::locked::Outbox;
use super::request::{Recipe, Request};
use super::saved;
use super::shared::Shared;
use super::slot::{BEFORE_PLAY, Origin, Slot};
use super::sync::{Condvar, channel, thread};
use super::table::{JobEntry, ProgramEntry, Table};
use super::timekeeper::Message;
use super::worker::{Assignment, Materials};
use crate::description::{Description, Program};
use crate::policy::{
    JobId, Notice, Place, PlayClock, Policy, ProgramId, Submission, Task, Time, Urgency, Work,
};

pub(super) struct State {
    pub policy: Policy,
    pub table: Table,
    /// The loader may still submit listed pipelines or guesses.
    pub is_loading_list: bool,
    /// What `Shared::play` was last told.
    play_clock: PlayClock,
    pub workers: Vec<channel::Sender<Assignment>>,
    pub outbox: Outbox,
    /// Gone after shutdown, which ends the janitor.
    pub janitor: Option<channel::Sender<Chore>>,
    /// When the timekeeper wakes by itself.
    pub alarm: Option<Time>,
    /// What the host's threads sleep on, for each pipeline that one is blocked on.
    pub waiters: FxHashMap<JobId, Arc<Condvar>>,
    /// Threads that must look again whenever a task ends.
    pub watchers: usize,
    /// Pipelines whose handles have outlived the precompiler, by the address of their slot.
    pub orphans: FxHashMap<usize, Orphan>,
    pub handed_off_at: Option<Time>,
    pub device_lost: bool,
    pub threads: Vec<thread::JoinHandle<()>>,
    pub threads_running: usize,
}

impl State {
    pub fn new(policy: Policy, janitor: channel::Sender<Chore>) -> Self {
        Self {
            policy,
            table: Table::default(),
            is_loading_list: false,
            play_clock: PlayClock::default(),
            workers: Vec::new(),
            outbox: Outbox::default(),
            janitor: Some(janitor),
            alarm: None,
            waiters: FxHashMap::default(),
            watchers: 0,
            orphans: FxHashMap::default(),
            handed_off_at: None,
            device_lost: false,
            threads: Vec::new(),
            threads_running: 0,
        }
    }

    /// Queues the request, or finds its equal. With `pin` the slot is kept without a handle;
    /// otherwise one handle is counted. The caller drops the request outside the lock.
    pub fn submit(
        &mut self,
        shared: &Shared,
        request: &mut Request,
        origin: Origin,
        place: Option<Place>,
        pin: bool,
    ) -> Arc<Slot> {
        let origin = match origin {
            Origin::Host if self.policy.is_starting() => Origin::HostAtStart,
            other => other,
        };
        let submission = Submission {
            need: request.need,
            is_unasked: origin.is_unasked(),
            place,
            ..Submission::default()
        };
        let libraries = self.submit_libraries(shared, request, origin, submission);
        let slot = self.find_or_queue(shared, request, origin, submission);
        (libraries.into_iter()).for_each(|library| self.policy.release_if_unlinked(library));
        let handles = slot.handles.fetch_add(u32::from(!pin), Acquire);
        slot.pinned.store(pin && handles == 0, Relaxed);
        self.step(shared, shared.now());
        slot
    }

    /// Each library of a link is a job of its own, which other links and the host may share.
    fn submit_libraries(
        &mut self,
        shared: &Shared,
        link: &Request,
        origin: Origin,
        submission: Submission,
    ) -> Vec<JobId> {
        let libraries = link.recipe.description().map(Description::all_libraries);
        let submission = Submission {
            place: None,
            is_for_link: true,
            ..submission
        };
        let submit = |library: &Arc<Description>| {
            let mut request = Request::new(Recipe::Described(library.clone()));
            self.find_or_queue(shared, &mut request, origin, submission)
                .job
        };
        libraries.into_iter().flatten().map(submit).collect()
    }

    fn find_or_queue(
        &mut self,
        shared: &Shared,
        request: &mut Request,
        origin: Origin,
        submission: Submission,
    ) -> Arc<Slot> {
        let submission = Submission {
            key: request.recipe.key(),
            is_fleeting: (request.recipe.description()).is_some_and(|own| !own.is_recordable()),
            ..submission
        };
        let known = self.table.jobs.find(submission.key);
        if let Some(entry) = known.and_then(|id| self.table.jobs.get_mut(id)) {
            let is_adopted = entry.slot.origin.is_unasked() && !origin.is_unasked();
            if is_adopted {
                entry.slot = Arc::new(entry.slot.adopted_by(request, origin));
            }
            let slot = entry.slot.clone();
            if is_adopted {
                self.program_ids(request, origin);
            }
            self.policy.resubmit(slot.job, submission);
            slot
        } else if shared.is_closed() {
            let slot = Slot::new(JobId(u32::MAX), BEFORE_PLAY, request, origin);
            slot.settle(Some(Failure::shut_down()));
            Arc::new(slot)
        } else {
            let programs = self.program_ids(request, origin);
            let job = self.policy.submit(&programs, submission);
            let libraries = self.table.libraries_of(&request.recipe);
            if !libraries.is_empty() {
                self.policy.link(job, &libraries);
            }
            let frame = match self.policy.is_handed_off() {
                true => shared.frame.load(Relaxed),
                false => BEFORE_PLAY,
            };
            let slot = Arc::new(Slot::new(job, frame, request, origin));
            let entry = JobEntry {
                slot: slot.clone(),
                created: None,
            };
            self.table.jobs.insert(job.0, submission.key, entry);
            slot
        }
    }

    pub fn prepare(&mut self, shared: &Shared, program: &Program) {
        if !shared.is_closed() {
            let id = self.program_id(program, Origin::Host);
            self.policy.keep_program(id);
            self.step(shared, shared.now());
        }
    }

    fn program_ids(&mut self, request: &Request, origin: Origin) -> SmallVec<[ProgramId; 5]> {
        let programs = request.recipe.programs().flatten();
        programs.map(|each| self.program_id(each, origin)).collect()
    }

    fn program_id(&mut self, program: &Program, origin: Origin) -> ProgramId {
        let Some(id) = self.table.programs.find(program.key()).map(ProgramId) else {
            let id = self.policy.add_program(program.key(), None);
            let entry = ProgramEntry {
                program: program.clone(),
                analysis: None,
            };
            self.table.programs.insert(id.0, program.key(), entry);
            if origin.is_unasked() {
                self.table.unproven_copies.insert(id, None);
            }
            return id;
        };
        if let Some(hosts) = self.table.unproven_copies.get_mut(&id)
            && !origin.is_unasked()
        {
            hosts.get_or_insert_with(|| program.clone());
        }
        id
    }

    pub fn ask(&mut self, shared: &Shared, slot: &Slot, urgency: Urgency) {
        if slot.outcome.get().is_some() || !self.table.holds(slot) {
            return;
        }
        self.policy.ask(slot.job, urgency);
        self.step(shared, shared.now());
        if urgency == Urgency::Dispatch {
            shared.info(format!(
                "a dispatch is blocked on {:?}: it goes first",
                slot.label()
            ));
        }
    }

    pub fn set_blocked(&mut self, shared: &Shared, is_blocked: bool) {
        let now = shared.now();
        self.policy.set_blocked(is_blocked, now);
        self.step(shared, now);
    }

    pub fn note_first_use(&mut self, shared: &Shared, slot: &Slot) {
        if self.table.holds(slot) {
            let now = shared.now();
            self.policy.note_first_use(slot.job, now);
            self.step(shared, now);
        }
    }

    /// The last handle was dropped, unless a submit has made another since. The caller drops what
    /// is returned outside the lock.
    pub fn release(&mut self, shared: &Shared, slot: &Slot) -> Option<Orphan> {
        if slot.handles.load(Acquire) > 0 {
            return None;
        }
        if self.table.holds(slot) && !slot.pinned.load(Relaxed) {
            self.policy.release(slot.job);
            self.step(shared, shared.now());
        }
        self.orphans.remove(&std::ptr::from_ref(slot).addr())
    }

    /// Lets the next request for a failed pipeline start anew. Its handles keep their failure.
    pub fn forget_failure(&mut self, id: JobId) {
        let Some(slot) = self.table.jobs.get(id.0).map(|entry| entry.slot.clone()) else {
            return;
        };
        self.table.jobs.unlist(id.0, slot.recipe.key());
        slot.pinned.store(false, Relaxed);
        if slot.handles.load(Acquire) == 0 && self.policy.has_job(id) {
            self.policy.release(id);
        }
    }

    /// Carries out all that the policy has decided since the last input.
    pub fn step(&mut self, shared: &Shared, now: Time) {
        if shared.is_closed() {
            // A compile that ends during the shutdown may still close its case in the docket.
            while let Some(notice) = self.policy.next_notice() {
                if matches!(notice, Notice::Incident(_)) {
                    self.act_on(shared, notice, now);
                }
            }
            shared.changed.notify_all();
            return;
        }
        let table = &self.table;
        self.policy
            .admit(|id| shared.saved.estimate(table, id, shared.profile.compiler));
        loop {
            let task = self.policy.assign(now);
            // Before the task is announced, since they may explain it.
            while let Some(notice) = self.policy.next_notice() {
                self.act_on(shared, notice, now);
            }
            let Some(task) = task else { break };
            self.announce(shared, &task);
            if let Some(assignment) = self.assignment(shared, task) {
                self.outbox.add(&self.workers[task.worker], assignment);
            }
        }
        if self.play_clock != self.policy.play_clock() {
            self.play_clock = self.policy.play_clock();
            shared.play.lock().clock = self.play_clock;
        }
        if self.watchers > 0 || self.policy.is_finished() {
            shared.changed.notify_all();
        }
        if saved::cache_is_due(shared, &self.policy) {
            self.leave_to_janitor(Chore::SaveCache);
        }
        if let Some(deadline) = self.policy.next_deadline(now)
            && self.alarm.is_none_or(|alarm| deadline < alarm)
        {
            self.alarm = Some(deadline);
            shared.tell(Message::Wake);
        }
    }

    /// All that a worker needs to do the task without the lock.
    pub fn assignment(&self, shared: &Shared, task: Task) -> Option<Assignment> {
        let materials = match task.work {
            Work::Prepare(id) => Materials::Program(self.table.programs.get(id.0)?.program.clone()),
            Work::Compile(id) => {
                let slot = self.table.jobs.get(id.0)?.slot.clone();
                let prepared = |program: Option<&Program>| {
                    Some(self.table.prepared(program?)?.program.clone())
                };
                let libraries = self.table.libraries_of(&slot.recipe);
                let built = |id: &JobId| self.table.jobs.get(id.0)?.created.clone();
                let link = slot.recipe.description().filter(|_| !libraries.is_empty());
                let translated = (link.into_iter().flat_map(Description::every_program))
                    .filter(|own| own.is_translated());
                Materials::Pipeline(Compile {
                    libraries: libraries.iter().filter_map(built).collect(),
                    translations: translated
                        .filter_map(|own| Some((own.clone(), prepared(Some(own))?)))
                        .collect(),
                    prepared: slot.recipe.programs().map(prepared).collect(),
                    code_estimate: self.table.code_estimate(id, shared.profile.compiler),
                    witness: (shared.saved.store.is_saving())
                        .then(|| self.policy.witness(&task, id)),
                    slot,
                })
            }
        };
        Some(Assignment { task, materials })
    }

    /// Hands over what must not be done under the lock, since it calls the driver or the host.
    pub fn leave_to_janitor(&self, chore: Chore) {
        if let Some(Err(unsent)) = self.janitor.as_ref().map(|janitor| janitor.send(chore)) {
            std::mem::forget(unsent);
        }
    }

    /// Moves each built pipeline that has a handle out of the shutdown's reach.
    pub fn make_orphans(&mut self, shared: &Shared) {
        for entry in self.table.jobs.iter_mut() {
            if entry.slot.handles.load(Acquire) > 0
                && let Some(factory) = shared.factory.upgrade()
                && let Some(created) = entry.created.take()
            {
                (self.orphans).insert(
                    Arc::as_ptr(&entry.slot).addr(),
                    Orphan::new(created, factory),
                );
            }
        }
    }

    /// Drops the queue, wakes every waiter and tells each thread to end.
    pub fn close(&mut self, shared: &Shared, deadline: Time) {
        if shared.closed.swap(true, Release) {
            return;
        }
        let now = shared.now();
        self.policy.close(now);
        let table = std::mem::take(&mut self.table);
        let shut_down = Failure::shut_down();
        for JobEntry { slot, created } in table.jobs.iter() {
            if created.is_some() {
                slot.publish(vk::Pipeline::null(), vk::PipelineLayout::null());
            } else if slot.outcome.get().is_none() {
                slot.settle(Some(shut_down.clone()));
            }
        }
        self.leave_to_janitor(Chore::ClearOut(Box::new(table)));
        self.janitor = None;
        self.workers.clear();
        for (_, waiters) in self.waiters.drain() {
            waiters.notify_all();
        }
        self.step(shared, now);
        shared.tell(Message::Close(deadline));
    }
}
