//! A loading screen after the title.

use std::sync::Arc;
use std::time::Duration;

use super::locked::Locked;
use super::shared::Shared;
use super::slot::Origin;
use super::{Pipeline, Request};
use crate::policy::{BatchId, Progress};

/// Pipelines that a loading screen waits for, from [`Precompiler::open_batch`].
///
/// They are built first, on every worker and at full priority, until the batch is ready. As the
/// title does, a batch waits for a giant only if that is marked [`Need::Title`], and never for
/// [`Need::Later`] or a guess. Dropping it leaves what is pending to be built behind the game.
///
/// [`Precompiler::open_batch`]: crate::Precompiler::open_batch
/// [`Need::Title`]: crate::Need::Title
/// [`Need::Later`]: crate::Need::Later
#[must_use = "dropping a batch closes it"]
pub struct Batch {
    id: BatchId,
    shared: Arc<Shared>,
}

impl Batch {
    pub(super) fn open(shared: &Arc<Shared>, scene: Option<&str>) -> Self {
        let scene = scene.map(|name| xxhash_rust::xxh3::xxh3_64(name.as_bytes()));
        let (mut state, now) = (shared.state.lock(), shared.now());
        if let Some(scene) = scene {
            shared.play.lock().enter(scene, now);
            // Each pipeline's next use is then its first in this scene.
            (state.table.jobs.iter()).for_each(|entry| entry.slot.leave_scene());
        }
        let id = state.policy.open_batch(scene, now);
        state.step(shared, now);
        Self {
            id,
            shared: shared.clone(),
        }
    }

    /// [`Precompiler::submit`](crate::Precompiler::submit) and [`Self::add`] in one.
    pub fn submit(&self, request: impl Into<Request>) -> Pipeline {
        let pipeline = Pipeline {
            slot: self.shared.submit(request.into(), Origin::Host, false),
            shared: self.shared.clone(),
        };
        self.add(&pipeline);
        pipeline
    }

    /// Waits for a pipeline that was submitted earlier, too. One that is released leaves the batch,
    /// and one of another precompiler is ignored.
    pub fn add(&self, pipeline: &Pipeline) {
        let shared = &*self.shared;
        let mut state = shared.state.lock();
        if state.table.holds(&pipeline.slot) {
            state.policy.add_to_batch(self.id, pipeline.slot.job);
            state.step(shared, shared.now());
        }
    }

    /// Waits up to `timeout`, and returns whether play may go on. Call it in a loop with a bar.
    pub fn wait(&self, timeout: Duration) -> bool {
        let shared = &*self.shared;
        let deadline = shared.deadline(timeout);
        shared.wait_until(&mut self.seal(), deadline, |state| {
            shared.is_closed() || state.policy.is_batch_ready(self.id)
        })
    }

    /// Progress of what [`Self::wait`] waits for.
    pub fn progress(&self) -> Progress {
        self.seal()
            .policy
            .batch_progress(self.id, self.shared.now())
    }

    fn seal(&self) -> Locked<'_> {
        let mut state = self.shared.state.lock();
        state.policy.seal_batch(self.id);
        state.step(&self.shared, self.shared.now());
        state
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let shared = &*self.shared;
        let (mut state, now) = (shared.state.lock(), shared.now());
        state.policy.close_batch(self.id);
        state.step(shared, now);
    }
}

impl std::fmt::Debug for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Batch").finish_non_exhaustive()
    }
}
