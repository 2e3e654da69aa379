//! The runtime's one lock. Workers are woken once it is released: a wake-up takes longer than a
//! decision, and the woken thread would only queue for the lock.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use smallvec::SmallVec;

use super::state::State;
use super::sync::{Condvar, Mutex, MutexGuard, channel};
use super::worker::Assignment;

pub(super) struct Lock(Mutex<State>);

pub(super) struct Locked<'a> {
    state: MutexGuard<'a, State>,
    /// Declared last, so that it is dropped after the lock is released.
    leaving: Outbox,
}

/// Assignments that are sent when it is dropped.
#[derive(Default)]
pub(super) struct Outbox(SmallVec<[(channel::Sender<Assignment>, Assignment); 1]>);

impl Lock {
    pub fn new(state: State) -> Self {
        Self(Mutex::new(state))
    }

    /// It is held for microseconds, but the mutex yields almost at once. With every CPU compiling
    /// that costs the host a whole time slice, and workers a wake-up each. So it spins first.
    pub fn lock(&self) -> Locked<'_> {
        #[cfg(not(all(test, shuttle)))]
        for _ in 0..1000 {
            if let Some(state) = self.0.try_lock() {
                return Locked::new(state);
            }
            std::hint::spin_loop();
        }
        Locked::new(self.0.lock())
    }
}

#[cfg(all(unix, not(all(test, shuttle))))]
impl Lock {
    pub fn try_lock_for(&self, timeout: Duration) -> Option<Locked<'_>> {
        self.0.try_lock_for(timeout).map(Locked::new)
    }
}

impl<'a> Locked<'a> {
    fn new(state: MutexGuard<'a, State>) -> Self {
        let leaving = Outbox::default();
        Self { state, leaving }
    }

    /// Sends the assignments first, since their results may be what it waits for.
    pub fn wait_for(&mut self, changed: &Condvar, timeout: Duration) {
        self.state.outbox.send_all();
        changed.wait_for(&mut self.state, timeout);
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        &mut self.state
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        std::mem::swap(&mut self.leaving, &mut self.state.outbox);
    }
}

impl Outbox {
    pub fn add(&mut self, worker: &channel::Sender<Assignment>, assignment: Assignment) {
        self.0.push((worker.clone(), assignment));
    }

    fn send_all(&mut self) {
        for (worker, assignment) in self.0.drain(..) {
            // A worker listens for as long as there is a sender.
            let _ = worker.send(assignment);
        }
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.send_all();
    }
}
