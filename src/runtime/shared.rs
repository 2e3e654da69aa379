//! What the host's handles and our threads have in common.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tracing::Level;

use super::counters::LiveCounters;
use super::hooks::Hooks;
use super::locked::{Lock, Locked};
use super::past::Past;
use super::state::State;
use super::sync::{AtomicU32, Condvar, Mutex, mpsc, thread};
use super::timekeeper::Message;
use crate::Config;
use crate::policy::Time;
use crate::trace::Trace;
use crate::vulkan::Profile;

/// Long enough never to matter, and short enough that no clock overflows.
const LONGEST_SLEEP: Duration = Duration::from_secs(86_400);

pub(super) struct Shared {
    pub config: Config,
    pub profile: Profile,
    /// Never held across a call into the driver, the host or the file system.
    pub state: Lock,
    /// Something that a thread may be waiting for has happened.
    pub changed: Condvar,
    pub counters: LiveCounters,
    pub past: Past,
    /// Frames presented.
    pub frame: AtomicU32,
    pub trace: Option<Mutex<Trace>>,
    pub hooks: Hooks,
    pub origin: Duration,
    pub timekeeper: mpsc::Sender<Message>,
}

impl Shared {
    /// The policy's time.
    pub fn now(&self) -> Time {
        let passed = (self.hooks.clock)().saturating_sub(self.origin);
        if self.hooks.speed == 1.0 {
            passed
        } else {
            passed.mul_f64(self.hooks.speed)
        }
    }

    /// The policy's time at which a host's timeout ends.
    pub fn deadline(&self, timeout: Duration) -> Time {
        let scaled = Duration::try_from_secs_f64(timeout.as_secs_f64() * self.hooks.speed);
        self.now().saturating_add(scaled.unwrap_or(Duration::MAX))
    }

    /// How long to sleep before looking at the clock again.
    pub fn time_until(&self, deadline: Time) -> Duration {
        deadline
            .saturating_sub(self.now())
            .min(LONGEST_SLEEP)
            .div_f64(self.hooks.speed)
    }

    /// Returns whether `done` came true before the deadline.
    pub fn wait_until(
        &self,
        state: &mut Locked<'_>,
        deadline: Time,
        done: impl Fn(&State) -> bool,
    ) -> bool {
        while !done(state) {
            let left = self.time_until(deadline);
            if left.is_zero() {
                return false;
            }
            state.wait_for(&self.changed, left);
        }
        true
    }

    /// After shutdown, waits until no task is in flight.
    pub fn wait_for_flights(&self, deadline: Time) {
        self.wait_until(&mut self.state.lock(), deadline, |state| {
            state.policy.in_flight().next().is_none()
        });
    }

    /// After shutdown nobody listens, and nothing is left to say.
    pub fn tell(&self, message: Message) {
        let _ = self.timekeeper.send(message);
    }

    /// Logs on the timekeeper's thread, so that the host's subscriber never runs under our lock or
    /// in a frame.
    pub fn info(&self, line: String) {
        self.tell(Message::Log(Level::INFO, line));
    }

    pub fn warn(&self, line: String) {
        self.tell(Message::Log(Level::WARN, line));
    }

    pub fn mark(&self, name: &'static str, at: Time) {
        if let Some(trace) = &self.trace {
            trace.lock().mark(name, at);
        }
    }

    /// Starts a thread that shutdown waits for. All that `body` owns is dropped before it counts
    /// as ended.
    pub fn spawn(
        self: &Arc<Self>,
        name: String,
        stack_bytes: usize,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        struct Running(Arc<Shared>);
        impl Drop for Running {
            fn drop(&mut self) {
                self.0.state.lock().threads_running -= 1;
                self.0.changed.notify_all();
            }
        }

        (self.hooks.may_spawn)()?;
        self.state.lock().threads_running += 1;
        let running = Running(self.clone());
        let thread = thread::Builder::new()
            .name(name)
            .stack_size(stack_bytes)
            .spawn(move || {
                let _running = running;
                body();
            })?;
        self.state.lock().threads.push(thread);
        Ok(())
    }
}
