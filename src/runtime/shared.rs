//! What the host's handles and our threads have in common.

use std::io;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::counters::LiveCounters;
use super::factory::Factory;
use super::hooks::Hooks;
use super::locked::{Lock, Locked};
use super::logger::Line;
use super::play::Play;
use super::request::Request;
use super::saved::SavedState;
use super::slot::{Origin, Slot};
use super::state::State;
use super::sync::{AtomicBool, AtomicU32, Condvar, Mutex, channel, thread};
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
    /// The hand-off, the end of all work or of a thread, or whatever `State::watchers` wait for.
    pub changed: Condvar,
    pub counters: LiveCounters,
    pub saved: SavedState,
    pub play: Mutex<Play>,
    /// Frames presented.
    pub frame: AtomicU32,
    pub trace: Option<Mutex<Trace>>,
    pub hooks: Hooks,
    pub origin: Duration,
    pub timekeeper: channel::Sender<Message>,
    pub logger: channel::Sender<Line>,
    pub factory: Weak<Factory>,
    /// Set under the lock, at the shutdown.
    pub closed: AtomicBool,
}

impl Shared {
    pub fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    /// As [`State::submit`], with what earlier starts knew of the request.
    pub fn submit(&self, mut request: Request, origin: Origin, pin: bool) -> Arc<Slot> {
        let recipe = &request.recipe;
        let place = (self.saved.store.list).place_of(recipe.key(), recipe.description());
        let carried_over = self.saved.carry_over(&request.recipe);
        let mut state = self.state.lock();
        (carried_over.into_iter()).for_each(|incident| state.policy.record(incident));
        state.submit(self, &mut request, origin, place, pin)
    }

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
        self.wait_on(&self.changed, state, deadline, done)
    }

    pub fn wait_on(
        &self,
        signal: &Condvar,
        state: &mut Locked<'_>,
        deadline: Time,
        done: impl Fn(&State) -> bool,
    ) -> bool {
        while !done(state) {
            let left = self.time_until(deadline);
            if left.is_zero() {
                return false;
            }
            state.wait_for(signal, left);
        }
        true
    }

    /// Returns whether all tasks in flight ended before the deadline.
    pub fn wait_for_flights(&self, state: &mut Locked<'_>, deadline: Time) -> bool {
        state.watchers += 1;
        let is_quiet = |state: &State| state.policy.in_flight().next().is_none();
        let have_ended = self.wait_until(state, deadline, is_quiet);
        state.watchers -= 1;
        have_ended
    }

    /// After shutdown nobody listens, and nothing is left to say.
    pub fn tell(&self, message: Message) {
        let _ = self.timekeeper.send(message);
    }

    /// Logs on the logger's thread, so that the host's subscriber never runs under our lock or in
    /// a frame.
    pub fn log(&self, line: Line) {
        let _ = self.logger.send(line);
    }

    pub fn info(&self, text: String) {
        self.log(Line::Info(text));
    }

    pub fn warn(&self, text: String) {
        self.log(Line::Warning(text));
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
        let mut state = self.state.lock();
        // An ended thread keeps its stack until its handle goes.
        #[cfg(not(all(test, shuttle)))]
        state.threads.retain(|thread| !thread.is_finished());
        state.threads.push(thread);
        Ok(())
    }
}
