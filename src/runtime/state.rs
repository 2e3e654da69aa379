//! The policy behind the runtime's one lock: inputs go in, and its decisions are sent out.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use ash::vk;
use smallvec::SmallVec;

use super::failure::Failure;
use super::janitor::Rubbish;
use super::locked::Outbox;
use super::past::{self, Loading};
use super::request::Request;
use super::shared::Shared;
use super::slot::{BEFORE_PLAY, Origin, Slot};
use super::sync::{mpsc, thread};
use super::table::{JobEntry, ProgramEntry, Table};
use super::timekeeper::Message;
use super::worker::{Materials, Order};
use crate::cost::Compiler;
use crate::description::Program;
use crate::policy::{JobId, Policy, ProgramId, Task, Time, Urgency, Work};

pub(super) struct State {
    pub policy: Policy,
    pub table: Table,
    pub loading: Loading,
    pub workers: Vec<mpsc::Sender<Order>>,
    pub outbox: Outbox,
    /// Gone after shutdown, which ends the janitor.
    pub janitor: Option<mpsc::Sender<Rubbish>>,
    /// When the timekeeper wakes by itself.
    pub alarm: Option<Time>,
    /// Host threads that are blocked on a pipeline.
    pub dispatches_waiting: usize,
    /// Workers that are blocked on one, and must look again when any task ends.
    pub helpers_waiting: usize,
    pub handed_off_at: Option<Time>,
    pub device_lost: bool,
    pub closed: bool,
    pub threads: Vec<thread::JoinHandle<()>>,
    pub threads_running: usize,
}

impl State {
    pub fn new(policy: Policy, janitor: mpsc::Sender<Rubbish>) -> Self {
        Self {
            policy,
            table: Table::default(),
            loading: Loading::default(),
            workers: Vec::new(),
            outbox: Outbox::default(),
            janitor: Some(janitor),
            alarm: None,
            dispatches_waiting: 0,
            helpers_waiting: 0,
            handed_off_at: None,
            device_lost: false,
            closed: false,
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
        pin: bool,
    ) -> Arc<Slot> {
        shared.past.raise_if_listed(request);
        let known = self
            .table
            .jobs
            .find(request.key)
            .and_then(|id| self.table.jobs.get_mut(id));
        let slot = if let Some(entry) = known {
            entry.pinned = pin && entry.slot.handles.load(Acquire) == 0;
            if origin == Origin::Host {
                entry.slot.adopt(request);
            }
            self.policy.resubmit(entry.slot.job, request.need);
            entry.slot.clone()
        } else if self.closed {
            let slot = self.new_slot(shared, JobId(0), request, origin);
            slot.settle(Some(Failure::shut_down()));
            slot
        } else {
            let programs = request.recipe.programs().flatten();
            let programs: SmallVec<[_; 5]> =
                programs.map(|program| self.program_id(program)).collect();
            let job = self.policy.submit(&programs, request.need);
            let slot = self.new_slot(shared, job, request, origin);
            let entry = JobEntry {
                slot: slot.clone(),
                closure: request.recipe.closure().cloned(),
                made: None,
                pinned: pin,
            };
            self.table.jobs.insert(job.0, request.key, entry);
            slot
        };
        slot.handles.fetch_add(u32::from(!pin), Relaxed);
        self.step(shared, shared.now());
        slot
    }

    fn new_slot(
        &self,
        shared: &Shared,
        job: JobId,
        request: &mut Request,
        origin: Origin,
    ) -> Arc<Slot> {
        Arc::new(Slot {
            pipeline: 0.into(),
            layout: 0.into(),
            asked: false.into(),
            skipped: false.into(),
            handles: 0.into(),
            job,
            frame: if self.policy.is_handed_off() {
                shared.frame.load(Relaxed)
            } else {
                BEFORE_PLAY
            },
            key: request.key,
            name: request.name.take(),
            description: request.recipe.description().cloned(),
            outcome: Default::default(),
            origin,
            guessed_ahead: false.into(),
            adopted: Default::default(),
        })
    }

    pub fn prepare(&mut self, shared: &Shared, program: &Program) {
        if !self.closed {
            let id = self.program_id(program);
            self.policy.keep_program(id);
            self.step(shared, shared.now());
        }
    }

    fn program_id(&mut self, program: &Program) -> ProgramId {
        self.table
            .programs
            .find(program.key())
            .map(ProgramId)
            .unwrap_or_else(|| {
                let id = self.policy.add_program(None);
                let entry = ProgramEntry {
                    program: program.clone(),
                    analysis: None,
                };
                self.table.programs.insert(id.0, program.key(), entry);
                id
            })
    }

    pub fn ask(&mut self, shared: &Shared, slot: &Slot, urgency: Urgency) {
        if slot.outcome.get().is_some() || self.table.entry_of(slot).is_none() {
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

    /// The last handle was dropped, unless a submit has made another since.
    pub fn release(&mut self, shared: &Shared, slot: &Slot) {
        let unpinned = self.table.entry_of(slot).is_some_and(|entry| !entry.pinned);
        if unpinned && slot.handles.load(Acquire) == 0 {
            self.policy.release(slot.job);
            self.step(shared, shared.now());
        }
    }

    /// Carries out all that the policy has decided since the last input.
    pub fn step(&mut self, shared: &Shared, now: Time) {
        if self.closed {
            return;
        }
        let table = &self.table;
        self.policy
            .admit(|id| shared.past.estimate(table, id, shared.profile.compiler));
        loop {
            let task = self.policy.assign(now);
            // Before the task is announced, since they may explain it.
            while let Some(notice) = self.policy.next_notice() {
                self.heed(shared, notice, now);
            }
            let Some(task) = task else { break };
            self.announce(shared, &task);
            if let Some(order) = self.order(task, shared.profile.compiler) {
                self.outbox.add(&self.workers[task.worker], order);
            }
        }
        if self.helpers_waiting > 0 || self.policy.is_finished() {
            shared.changed.notify_all();
        }
        past::save_cache_when_idle(shared, &self.policy);
        if let Some(deadline) = self.policy.next_deadline(now)
            && self.alarm.is_none_or(|alarm| deadline < alarm)
        {
            self.alarm = Some(deadline);
            shared.tell(Message::Wake);
        }
    }

    /// All that a worker needs to do the task without the lock.
    pub fn order(&self, task: Task, compiler: Compiler) -> Option<Order> {
        let materials = match task.work {
            Work::Prepare(id) => Materials::Program(self.table.programs.get(id.0)?.program.clone()),
            Work::Compile(id) => {
                let entry = self.table.jobs.get(id.0)?;
                let recipe = entry.recipe()?;
                let canonical = |program: Option<&Program>| {
                    Some(self.table.canonical(program?)?.program.clone())
                };
                let programs = recipe.programs().map(canonical).collect();
                Materials::Pipeline {
                    slot: entry.slot.clone(),
                    looks: self.table.looks(id, compiler),
                    recipe,
                    programs,
                }
            }
        };
        Some(Order { task, materials })
    }

    /// Hands over what must not be dropped under the lock: it may call the driver or the host.
    pub fn discard(&self, rubbish: Rubbish) {
        if let Some(Err(unsent)) = self.janitor.as_ref().map(|janitor| janitor.send(rubbish)) {
            std::mem::forget(unsent);
        }
    }

    /// Rule 23: drops the queue, wakes every waiter and tells each thread to end.
    pub fn close(&mut self, shared: &Shared, deadline: Time) {
        if std::mem::replace(&mut self.closed, true) {
            return;
        }
        self.policy.close();
        let mut table = std::mem::take(&mut self.table);
        let shut_down = Failure::shut_down();
        for entry in table.jobs.iter_mut() {
            entry
                .slot
                .publish(vk::Pipeline::null(), vk::PipelineLayout::null());
            if entry.slot.outcome.get().is_none() {
                entry.slot.settle(Some(shut_down.clone()));
            }
        }
        self.discard(Rubbish::Everything(Box::new(table)));
        self.janitor = None;
        self.workers.clear();
        shared.tell(Message::Close(deadline));
        shared.changed.notify_all();
    }
}
