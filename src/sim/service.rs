//! Metal's compiler service and MoltenVK's locks, as a state machine with no clock of its own.
//!
//! A call walks through its stages. For each it takes the lock of the stage's home, compiles the
//! library if the home lacks it, lets go, and specializes under the device's lock. Then it compiles
//! the pipeline state. Each compile is a request, which waits in one queue for a connection.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;
use smallvec::SmallVec;

use super::constants::CHEAP_REPEAT;
use super::machine::{Machine, ProgramCost, Repeats};
use super::model::Fault;

/// Where a library is kept, and whose lock guards its compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Home {
    Cache(u64),
    /// With a null cache.
    Module(u64),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Stage {
    pub program: u64,
    pub cost: ProgramCost,
    pub home: Home,
}

/// One `vkCreate*Pipelines` call for one pipeline.
#[derive(Clone, Debug, Default)]
pub(super) struct Call {
    pub stages: SmallVec<[Stage; 2]>,
    /// A death or a hang, which the call's first request brings about.
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Library,
    Specialization,
    State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CallError {
    /// The service died during this step.
    Lost(Step),
    /// The home keeps a library that failed earlier.
    FailedLibrary,
}

pub(super) type CallId = usize;

/// What the service has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Pipelines built.
    pub pipelines: u64,
    /// Library compiles begun, repeats included.
    pub library_compiles: u64,
    /// Times that the service died.
    pub service_deaths: u64,
    /// Calls that failed, because the service died or their cache kept a failed library.
    pub failed_calls: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lock {
    Home(Home),
    Device,
}

struct Active {
    call: Call,
    stage: usize,
    step: Step,
}

struct Request {
    call: CallId,
    /// `None` for one that never ends.
    ends: Option<Duration>,
    bytes: u64,
}

#[derive(Default)]
pub(super) struct Service {
    machine: Machine,
    now: Duration,
    calls: Slab<Active>,
    /// A lock is held while it has an entry, which lists its waiters.
    locks: FxHashMap<Lock, VecDeque<CallId>>,
    /// Calls that were just granted the lock that their step needs.
    granted: VecDeque<CallId>,
    queue: VecDeque<CallId>,
    running: Vec<Request>,
    /// Whether each library that a home keeps is good.
    homes: FxHashMap<Home, FxHashMap<u64, bool>>,
    /// Metal's own cache.
    compiled_before: FxHashSet<u64>,
    finished: VecDeque<(CallId, Result<(), CallError>)>,
    tally: Tally,
}

impl Service {
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            ..Self::default()
        }
    }

    /// Starts a call. Its id may be used again once [`Self::poll_finished`] has returned it.
    pub fn begin(&mut self, now: Duration, call: Call) -> CallId {
        self.advance(now);
        let id = self.calls.insert(Active {
            call,
            stage: 0,
            step: Step::Library,
        });
        self.enter_stage(id, 0);
        self.settle();
        id
    }

    /// Ends every request that is due by `now`, each at its own time.
    pub fn advance(&mut self, now: Duration) {
        while let Some((ends, index)) = self.earliest().filter(|&(ends, _)| ends <= now) {
            self.now = ends;
            let request = self.running.remove(index);
            self.complete(request.call);
            self.settle();
        }
        self.now = self.now.max(now);
    }

    /// Kills the service, as a crash would.
    pub fn crash(&mut self, now: Duration) {
        self.advance(now);
        self.die();
        self.settle();
    }

    /// Drops the libraries of a destroyed cache or module.
    pub fn forget(&mut self, home: Home) {
        self.homes.remove(&home);
    }

    pub fn poll_finished(&mut self) -> Option<(CallId, Result<(), CallError>)> {
        let (id, result) = self.finished.pop_front()?;
        self.calls.remove(id);
        Some((id, result))
    }

    /// When the next request ends.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.earliest().map(|(ends, _)| ends)
    }

    /// When the request that this call has on a connection ends.
    pub fn deadline_of(&self, call: CallId) -> Option<Duration> {
        self.running
            .iter()
            .find(|request| request.call == call)?
            .ends
    }

    pub fn available_bytes(&self) -> u64 {
        self.machine
            .memory_bytes
            .saturating_sub(self.bytes_in_use())
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    fn bytes_in_use(&self) -> u64 {
        self.running.iter().map(|request| request.bytes).sum()
    }

    fn earliest(&self) -> Option<(Duration, usize)> {
        let requests = self.running.iter().enumerate();
        requests
            .filter_map(|(index, request)| Some((request.ends?, index)))
            .min()
    }

    /// Moves every call on until each waits for a lock, a connection or a request's end.
    fn settle(&mut self) {
        loop {
            if let Some(id) = self.granted.pop_front() {
                self.use_lock(id);
            } else if self.running.len() < self.machine.connections
                && let Some(id) = self.queue.pop_front()
            {
                self.start_request(id);
            } else {
                return;
            }
        }
    }

    fn enter_stage(&mut self, id: CallId, stage: usize) {
        let active = &mut self.calls[id];
        active.stage = stage;
        active.step = if stage < active.call.stages.len() {
            Step::Library
        } else {
            Step::State
        };
        self.acquire(id);
    }

    fn lock_of(&self, id: CallId) -> Option<Lock> {
        let Active { call, stage, step } = &self.calls[id];
        match step {
            _ if !self.machine.locks => None,
            Step::Library => Some(Lock::Home(call.stages[*stage].home)),
            Step::Specialization => Some(Lock::Device),
            Step::State => None,
        }
    }

    fn acquire(&mut self, id: CallId) {
        match self.lock_of(id).map(|lock| self.locks.entry(lock)) {
            Some(Entry::Occupied(held)) => return held.into_mut().push_back(id),
            Some(Entry::Vacant(free)) => _ = free.insert(VecDeque::new()),
            None => {}
        }
        self.granted.push_back(id);
    }

    fn release(&mut self, id: CallId) {
        if let Some(Entry::Occupied(mut held)) = self.lock_of(id).map(|lock| self.locks.entry(lock))
        {
            match held.get_mut().pop_front() {
                Some(next) => self.granted.push_back(next),
                None => _ = held.remove(),
            }
        }
    }

    fn use_lock(&mut self, id: CallId) {
        let Active { call, stage, step } = &self.calls[id];
        let kept = call.stages.get(*stage).filter(|_| *step == Step::Library);
        match kept.and_then(|stage| self.homes.get(&stage.home)?.get(&stage.program)) {
            Some(true) => self.leave_step(id),
            Some(false) => self.fail(id, CallError::FailedLibrary),
            None => self.queue.push_back(id),
        }
    }

    fn start_request(&mut self, id: CallId) {
        let Active { call, stage, step } = &self.calls[id];
        let (time, bytes) = match step {
            Step::Library => {
                let Stage { program, cost, .. } = call.stages[*stage];
                self.tally.library_compiles += 1;
                if self.machine.repeats == Repeats::Cheap && self.compiled_before.contains(&program)
                {
                    (cost.library.mul_f64(CHEAP_REPEAT), 0)
                } else {
                    (cost.library, cost.memory_bytes)
                }
            }
            Step::Specialization => (call.stages[*stage].cost.specialization, 0),
            Step::State => ProgramCost::state_of(call.stages.iter().map(|stage| &stage.cost)),
        };
        let fault = call.fault;
        let ends = self
            .now
            .checked_add(time)
            .filter(|_| fault != Some(Fault::Hangs));
        self.running.push(Request {
            call: id,
            ends,
            bytes,
        });
        if fault == Some(Fault::ServiceDies) || self.bytes_in_use() > self.machine.memory_bytes {
            self.die();
        }
    }

    fn complete(&mut self, id: CallId) {
        self.keep_library(id, true);
        self.leave_step(id);
    }

    fn keep_library(&mut self, id: CallId, good: bool) {
        if let Active {
            call,
            stage,
            step: Step::Library,
        } = &self.calls[id]
        {
            let Stage { program, home, .. } = call.stages[*stage];
            self.homes.entry(home).or_default().insert(program, good);
            if good {
                self.compiled_before.insert(program);
            }
        }
    }

    fn leave_step(&mut self, id: CallId) {
        self.release(id);
        let active = &mut self.calls[id];
        let stage = active.stage;
        match active.step {
            Step::Library if !active.call.stages[stage].cost.specialization.is_zero() => {
                active.step = Step::Specialization;
                self.acquire(id);
            }
            Step::Library | Step::Specialization => self.enter_stage(id, stage + 1),
            Step::State => {
                self.tally.pipelines += 1;
                self.finished.push_back((id, Ok(())));
            }
        }
    }

    fn fail(&mut self, id: CallId, error: CallError) {
        self.release(id);
        self.tally.failed_calls += 1;
        self.finished.push_back((id, Err(error)));
    }

    /// Every running request fails. Those in the queue go to the service's next life.
    fn die(&mut self) {
        self.tally.service_deaths += 1;
        for Request { call: id, .. } in std::mem::take(&mut self.running) {
            self.keep_library(id, false);
            self.fail(id, CallError::Lost(self.calls[id].step));
        }
    }
}

#[cfg(test)]
mod tests;
