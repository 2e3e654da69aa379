//! The handle that a host holds for each pipeline.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::Duration;

use ash::vk::{self, Handle};

use super::failure::{Failure, FailureKind};
use super::saved;
use super::shared::Shared;
use super::slot::{Asked, Slot};
use super::timekeeper::Message;
use super::worker;
use crate::policy::Urgency;

/// A submitted pipeline, which owns the `VkPipeline` once it is built.
///
/// Dropping the last clone releases it: queued work is dropped, and a built pipeline is destroyed
/// on another thread. So keep a clone for as long as the GPU may use the pipeline, as you would
/// put off `vkDestroyPipeline`. Never destroy the raw handle yourself.
///
/// Only [`Precompiler::shutdown`](crate::Precompiler::shutdown) destroys it sooner. If you drop
/// the precompiler without that, drop its pipelines too before you destroy the device.
#[must_use = "dropping the last handle releases the pipeline; see `Precompiler::prewarm`"]
pub struct Pipeline {
    pub(super) slot: Arc<Slot>,
    pub(super) shared: Arc<Shared>,
}

impl Pipeline {
    /// For a draw: the pipeline if it is ready. Otherwise it moves up the queue, and the draw
    /// should be skipped. This never blocks. Once it has given the pipeline in a scene, it takes no
    /// lock and allocates nothing.
    #[inline]
    pub fn try_get(&self) -> Option<vk::Pipeline> {
        self.built_and_used_before()
            .or_else(|| self.try_get_slowly())
    }

    /// For a dispatch: blocks until the pipeline is built, which now goes ahead of everything.
    ///
    /// # Errors
    /// If the pipeline failed, or the precompiler shut down.
    #[inline]
    pub fn get(&self) -> Result<vk::Pipeline, Failure> {
        self.get_within(Duration::MAX)
    }

    /// [`Self::get`], with a limit on the wait for a driver that may never return.
    ///
    /// # Errors
    /// As `get`, or [`FailureKind::TimedOut`].
    #[inline]
    pub fn get_within(&self, timeout: Duration) -> Result<vk::Pipeline, Failure> {
        self.built_and_used_before()
            .map_or_else(|| self.wait(timeout), Ok)
    }

    /// How the build ended, or `None` while it is pending. This does not count as asking for the
    /// pipeline, and does not move it up.
    pub fn outcome(&self) -> Option<Result<(), Failure>> {
        self.slot.outcome.get()?;
        Some(self.slot.failure().cloned().map_or(Ok(()), Err))
    }

    /// The layout of a described pipeline, once it is built. It lives as long as the pipeline.
    pub fn layout(&self) -> Option<vk::PipelineLayout> {
        let raw = self.slot.layout.load(Acquire);
        (raw != 0).then(|| vk::PipelineLayout::from_raw(raw))
    }

    /// The first use of a pipeline in a scene is listed, so that one takes the slow way.
    #[inline]
    fn built_and_used_before(&self) -> Option<vk::Pipeline> {
        let raw = self.slot.pipeline.load(Acquire);
        (raw != 0 && self.slot.was_asked_in_this_scene()).then(|| vk::Pipeline::from_raw(raw))
    }

    #[cold]
    fn try_get_slowly(&self) -> Option<vk::Pipeline> {
        self.note_first_use();
        let raw = self.slot.pipeline.load(Acquire);
        let pipeline = (raw != 0).then(|| vk::Pipeline::from_raw(raw));
        if pipeline.is_none() {
            self.shared.counters.skipped_draws.add_one();
            if !self.slot.skipped.swap(true, Relaxed) {
                // Another thread takes the lock, so that a frame never waits for it.
                self.shared.tell(Message::Skipped(self.slot.clone()));
            }
        }
        pipeline
    }

    #[cold]
    fn wait(&self, timeout: Duration) -> Result<vk::Pipeline, Failure> {
        let (shared, slot) = (&*self.shared, &*self.slot);
        let result = || slot.result(shared.config.keep_pipelines);
        let deadline = shared.deadline(timeout);
        if let Some(helped) = worker::help_with(shared, slot, deadline) {
            helped?;
        } else {
            self.note_first_use();
            if result().is_none() {
                let mut state = shared.state.lock();
                state.ask(shared, slot, Urgency::Dispatch);
                if slot.outcome.get().is_none() {
                    let settled = state.waiters.entry(slot.job).or_default().clone();
                    state.set_blocked(shared, true);
                    shared.wait_on(&settled, &mut state, deadline, |_| {
                        slot.outcome.get().is_some()
                    });
                    state.set_blocked(shared, false);
                }
            }
        }
        result().unwrap_or_else(|| {
            Err(Failure::new(
                FailureKind::TimedOut,
                "the pipeline is not built yet",
            ))
        })
    }

    fn note_first_use(&self) {
        let (shared, slot) = (&self.shared, &self.slot);
        let asked = slot.ask();
        if asked == Asked::InThisScene || slot.failure().is_some() {
            return;
        }
        saved::note_use(shared, slot, asked == Asked::Never);
        if asked != Asked::Never {
            return;
        }
        let unforeseen = shared.config.no_warm || slot.frame == shared.frame.load(Relaxed);
        match slot.outcome.get() {
            Some(_) => shared.counters.ready.add_one(),
            None if unforeseen => shared.counters.missed.add_one(),
            None => shared.counters.late.add_one(),
        }
        if shared.config.private_memory_log {
            shared.info(format!("first use of {:?}", slot.label()));
        }
    }
}

impl Clone for Pipeline {
    fn clone(&self) -> Self {
        self.slot.handles.fetch_add(1, Relaxed);
        Self {
            slot: self.slot.clone(),
            shared: self.shared.clone(),
        }
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        if self.slot.handles.fetch_sub(1, AcqRel) == 1 {
            let orphan = self.shared.state.lock().release(&self.shared, &self.slot);
            drop(orphan);
        }
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("name", &self.slot.label())
            .field("outcome", &self.outcome())
            .finish()
    }
}
