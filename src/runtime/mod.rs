//! Threads that carry out the policy's decisions, and the handles that the host holds.

mod batch;
mod caches;
mod code;
mod compile;
mod control;
mod counters;
#[cfg(all(unix, not(all(test, shuttle))))]
mod exit;
mod factory;
mod failure;
#[cfg(fuzzing)]
mod fuzzing;
mod hooks;
mod janitor;
mod locked;
mod logger;
mod pipeline;
mod play;
mod relay;
mod reports;
mod request;
mod saved;
mod shared;
mod slot;
mod start;
mod state;
mod sync;
mod table;
#[cfg(all(test, feature = "sim"))]
mod tests;
mod timekeeper;
mod verdicts;
mod worker;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub use batch::Batch;
pub use counters::Counters;
pub use failure::{Failure, FailureKind, StartError, StillBusy};
pub(crate) use hooks::Hooks;
pub use pipeline::Pipeline;
pub use request::Request;
use shared::Shared;
use slot::Origin;
use state::State;
pub use verdicts::Verdict;

use crate::Config;
use crate::description::Program;
use crate::policy::Progress;
use crate::trace::Trace;
use crate::vulkan::Device;

/// How long dropping a running [`Precompiler`] waits for it.
const DROP_TIMEOUT: Duration = Duration::from_secs(5);

/// Builds a device's pipelines in the order that serves the player best.
///
/// Submit pipelines, wait for the hand-off, report each present, and get each pipeline from its
/// [`Pipeline`] handle. Any thread may call any method. Call [`Self::shutdown`] before destroying
/// the device.
///
/// Dropping it shuts it down too, with five seconds to spare, but a built pipeline that still has
/// a handle lives on until the last of them is dropped.
pub struct Precompiler {
    shared: Arc<Shared>,
}

impl Precompiler {
    /// Starts the workers. `RX_VK_*` switches in the environment override `config`.
    ///
    /// # Errors
    /// If not even one worker can be started.
    pub fn new(device: Device, config: Config) -> Result<Self, StartError> {
        Self::with_hooks(device, config.with_environment(), Hooks::default())
    }

    /// Takes no notice of the environment.
    pub(crate) fn with_hooks(
        device: Device,
        config: Config,
        hooks: Hooks,
    ) -> Result<Self, StartError> {
        let config = config.resolved(device.profile());
        Ok(Self {
            shared: start::start(device, config, hooks)?,
        })
    }

    /// The configuration in force, after the environment and the driver's profile.
    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// Queues a pipeline, before the hand-off or during play. It does not wait for any compile.
    ///
    /// A pipeline that is already known is not compiled again: both handles share it. One that
    /// failed of a fault that may pass, such as a lack of memory, gets new tries.
    pub fn submit(&self, request: impl Into<Request>) -> Pipeline {
        Pipeline {
            slot: self.shared.submit(request.into(), Origin::Host, false),
            shared: self.shared.clone(),
        }
    }

    /// Queues a pipeline that the host has no place for yet. It is kept until the same pipeline is
    /// submitted, and from then on belongs to that handle.
    pub fn prewarm(&self, request: impl Into<Request>) {
        self.shared.submit(request.into(), Origin::Host, true);
    }

    /// Translates and keeps a program that no submitted pipeline uses yet. A pipeline's own
    /// programs are prepared without this.
    pub fn prepare(&self, program: Program) {
        self.shared.state.lock().prepare(&self.shared, &program);
    }

    /// Says that all the start needs has been submitted, and waits up to `timeout` for the
    /// hand-off. Returns whether the title may be shown. Call it in a loop with a loading bar.
    pub fn wait_for_handoff(&self, timeout: Duration) -> bool {
        self.seal_and_wait(timeout, |state| state.policy.is_handed_off())
    }

    /// As [`Self::wait_for_handoff`], but until every pipeline is built or has failed.
    pub fn wait_for_all(&self, timeout: Duration) -> bool {
        self.seal_and_wait(timeout, |state| {
            state.policy.is_handed_off() && state.policy.is_finished() && !state.is_loading_list
        })
    }

    fn seal_and_wait(&self, timeout: Duration, done: impl Fn(&State) -> bool) -> bool {
        let shared = &*self.shared;
        let deadline = shared.deadline(timeout);
        let mut state = shared.state.lock();
        shared.play.lock().is_sealed = true;
        state.policy.seal();
        state.step(shared, shared.now());
        shared.wait_until(&mut state, deadline, |state| {
            shared.is_closed() || done(state)
        })
    }

    /// How long after [`Self::new`] the hand-off came.
    pub fn handoff_time(&self) -> Option<Duration> {
        self.shared.state.lock().handed_off_at
    }

    /// Begins a loading screen, with a wait and a bar of its own.
    ///
    /// With the name of a `scene`, such as a level's, it also brings what play used in that scene
    /// before, and what play uses from now on is remembered for it. Name the first scene before the
    /// hand-off, if you know it, and the title prepares for that.
    pub fn open_batch(&self, scene: Option<&str>) -> Batch {
        Batch::open(&self.shared, scene)
    }

    /// Progress of what the hand-off waits for: the title's loading bar.
    pub fn progress(&self) -> Progress {
        self.shared
            .state
            .lock()
            .policy
            .title_progress(self.shared.now())
    }

    /// Progress of everything submitted, giants included.
    pub fn total_progress(&self) -> Progress {
        self.shared
            .state
            .lock()
            .policy
            .total_progress(self.shared.now())
    }

    /// Reports a presented frame of the game, which lets giants start. It counts as the hand-off
    /// if that has not come, so leave out the frames of a loading screen.
    pub fn present(&self) {
        let shared = &*self.shared;
        let earlier = shared.frame.fetch_add(1, Relaxed);
        // Later frames change no decision, and take no lock.
        if earlier < shared.config.giant_hold_presents.max(1) {
            let (mut state, now) = (shared.state.lock(), shared.now());
            if earlier == 0 {
                shared.mark(Trace::FIRST_FRAME, now);
            }
            state.policy.present(now);
            state.step(shared, now);
        }
    }

    /// How well the precompile has served play so far.
    pub fn counters(&self) -> Counters {
        self.shared.counters.read()
    }

    /// The pipelines that are held back after crashes, hangs or deaths of the compiler service.
    pub fn verdicts(&self) -> Vec<Verdict> {
        self.shared.state.lock().verdicts()
    }

    /// Drops every verdict, for this start and later ones. Submit a pipeline that was set aside
    /// again to have it tried.
    pub fn clear_verdicts(&self) {
        self.shared.state.lock().clear_verdicts(&self.shared);
    }

    /// Drops queued work, wakes every waiter, saves what was learned and destroys every pipeline,
    /// so the GPU must be done with them. It returns within `timeout`.
    ///
    /// # Errors
    /// A compile cannot be cancelled. If one is still running, leave the device alone: call this
    /// again, or end the process with `_exit`, so that the driver's exit handlers do not run under it.
    pub fn shutdown(&self, timeout: Duration) -> Result<(), StillBusy> {
        let shared = &*self.shared;
        let deadline = shared.deadline(timeout);
        let mut state = shared.state.lock();
        state.close(shared, deadline);
        if !shared.wait_until(&mut state, deadline, |state| state.threads_running == 0) {
            return Err(StillBusy {
                in_flight: state.policy.in_flight().count(),
            });
        }
        let threads = std::mem::take(&mut state.threads);
        drop(state);
        // They have only to leave our code, after which the host may unload it.
        threads.into_iter().for_each(|thread| drop(thread.join()));
        Ok(())
    }

    #[cfg(feature = "ffi")]
    pub(crate) fn shut_down_unless_done(&self) {
        self.end(|_| {});
    }

    /// Shuts down for a host that has not, and can only be told the result in the log.
    fn end(&self, first: impl FnOnce(&mut State)) {
        let shared = &*self.shared;
        if shared.is_closed() {
            return;
        }
        let mut state = shared.state.lock();
        first(&mut state);
        state.close(shared, shared.deadline(DROP_TIMEOUT));
        drop(state);
        if let Err(busy) = self.shutdown(DROP_TIMEOUT) {
            tracing::warn!("{busy}");
        }
    }
}

impl Drop for Precompiler {
    fn drop(&mut self) {
        self.end(|state| state.make_orphans(&self.shared));
    }
}

impl std::fmt::Debug for Precompiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Precompiler")
            .field("counters", &self.counters())
            .finish_non_exhaustive()
    }
}
