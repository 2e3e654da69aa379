//! Shuttle's locks behind parking_lot's interface.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use shuttle::sync;

/// Its channels, under crossbeam-channel's names.
pub mod channel {
    pub use shuttle::sync::mpsc::{Receiver, Sender, channel as unbounded};
}

#[derive(Default)]
pub struct Mutex<T>(sync::Mutex<T>);

/// Empty only during a wait.
pub struct MutexGuard<'a, T>(Option<sync::MutexGuard<'a, T>>);

#[derive(Default)]
pub struct Condvar(sync::Condvar);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard(Some(self.0.lock().unwrap()))
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().unwrap()
    }
}

impl Condvar {
    pub fn new() -> Self {
        Self(sync::Condvar::new())
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }

    /// Never times out, so that no lost wake-up can hide.
    pub fn wait_for<T>(&self, guard: &mut MutexGuard<'_, T>, _: Duration) {
        guard.0 = guard.0.take().map(|held| self.0.wait(held).unwrap());
    }
}
