//! The service on real threads, at a scaled clock. Callers sleep, as they do in MoltenVK.
//!
//! There is no thread for the clock. A caller whose request is running sleeps until that request
//! ends, and whoever wakes moves the model on and wakes those whose lot has changed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use slab::Slab;

use super::bound::Bound;
use super::machine::Machine;
use super::service::{Call, CallError, CallId, Home, Service, Tally};

/// What a driver on the model has done so far. Its times are real seconds.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The service's counts.
    #[serde(flatten)]
    pub tally: Tally,
    /// Distinct programs in the pipelines built.
    pub programs: usize,
    /// The least time in which any scheduler could have built those pipelines.
    pub bound_s: f64,
    /// From the start of the first call to the end of the last.
    pub busy_s: f64,
}

pub(super) struct LiveService {
    state: Mutex<State>,
    started: Instant,
    speed: f64,
}

struct State {
    service: Service,
    bound: Bound,
    callers: Slab<Caller>,
    caller_of: FxHashMap<CallId, usize>,
    busy: Option<(Instant, Instant)>,
}

#[derive(Default)]
struct Caller {
    wake: Arc<Condvar>,
    deadline: Option<Duration>,
    result: Option<Result<(), CallError>>,
}

impl LiveService {
    pub fn new(machine: Machine, speed: f64) -> Self {
        let state = State {
            service: Service::new(machine),
            bound: Bound::new(machine),
            callers: Slab::new(),
            caller_of: FxHashMap::default(),
            busy: None,
        };
        Self {
            state: Mutex::new(state),
            started: Instant::now(),
            speed,
        }
    }

    /// Makes the call and sleeps until it ends.
    pub fn call(&self, call: &Call) -> Result<(), CallError> {
        let mut state = self.state.lock();
        let began = Instant::now();
        let first = state.busy.get_or_insert((began, began)).0;
        let id = state.service.begin(self.now(), call.clone());
        let me = state.callers.insert(Caller::default());
        state.caller_of.insert(id, me);
        let result = self.wait(&mut state, me);
        state.callers.remove(me);
        state.busy = Some((first, Instant::now()));
        if result.is_ok() {
            state
                .bound
                .add_pipeline(call.stages.iter().map(|stage| (stage.program, &stage.cost)));
        }
        result
    }

    pub fn crash(&self) {
        let mut state = self.state.lock();
        state.service.crash(self.now());
        state.wake_callers();
    }

    /// Kills the service until no call is left in it.
    pub fn retire(&self) {
        let mut state = self.state.lock();
        while !state.caller_of.is_empty() {
            state.service.crash(self.now());
            state.wake_callers();
        }
    }

    pub fn forget(&self, home: Home) {
        self.state.lock().service.forget(home);
    }

    pub fn calls_in_flight(&self) -> usize {
        self.state.lock().callers.len()
    }

    pub fn report(&self) -> Report {
        let state = self.state.lock();
        Report {
            tally: state.service.tally(),
            programs: state.bound.programs(),
            bound_s: state.bound.seconds() / self.speed,
            busy_s: state
                .busy
                .map_or(0.0, |(first, last)| (last - first).as_secs_f64()),
        }
    }

    fn now(&self) -> Duration {
        self.started.elapsed().mul_f64(self.speed)
    }

    fn wait(&self, state: &mut MutexGuard<State>, me: usize) -> Result<(), CallError> {
        let wake = Arc::clone(&state.callers[me].wake);
        loop {
            state.service.advance(self.now());
            state.wake_callers();
            match state.callers[me] {
                Caller {
                    result: Some(result),
                    ..
                } => return result,
                Caller {
                    deadline: Some(ends),
                    ..
                } => {
                    wake.wait_for(state, ends.saturating_sub(self.now()).div_f64(self.speed));
                }
                _ => wake.wait(state),
            }
        }
    }
}

impl State {
    fn wake_callers(&mut self) {
        while let Some((id, result)) = self.service.poll_finished() {
            if let Some(caller) = self.caller_of.remove(&id) {
                self.callers[caller].result = Some(result);
                self.callers[caller].wake.notify_one();
            }
        }
        for (&id, &caller) in &self.caller_of {
            let (caller, deadline) = (&mut self.callers[caller], self.service.deadline_of(id));
            // One that has gone back to the queue is past its old deadline, and wakes by itself.
            if deadline.is_some() && deadline != caller.deadline {
                caller.wake.notify_one();
            }
            caller.deadline = deadline;
        }
    }
}
