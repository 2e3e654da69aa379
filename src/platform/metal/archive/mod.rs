//! Keeps pipelines in Metal binary archives. Every decision is here, over the [`Metal`] trait.
//!
//! A pipeline that no file holds is compiled into an open batch and then made from it, so its GPU
//! code is compiled once. Whatever goes wrong, it is then made without an archive: at once, or by
//! the scheduler's next try if the service died.

mod batches;
pub(super) mod folder;
mod saved;
mod saver;
#[cfg(test)]
mod stand_in;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::ArchiveSetup;
use batches::OpenBatches;
use folder::{Folder, Stamp};
use saved::{Lookup, SavedArchives};
use saver::Saver;

/// The few things that are asked of Metal.
pub(super) trait Metal: Send + Sync + 'static {
    /// Shared between threads only once nothing more is added to it.
    type Archive: Send + Sync;
    type Pipeline: Send;
    type State;
    type Error: Display;

    /// Opens a saved archive, or an empty one.
    fn open(&self, file: Option<&Path>) -> Result<Self::Archive, String>;
    /// Compiles the pipeline's GPU code into the archive.
    fn add(
        &self,
        archive: &mut Self::Archive,
        pipeline: &Self::Pipeline,
    ) -> Result<(), Self::Error>;
    fn save(&self, archive: &mut Self::Archive, file: &Path) -> Result<(), String>;
    /// With an archive, fails rather than compile what the archive lacks.
    fn create(
        &self,
        pipeline: &Self::Pipeline,
        from: Option<&Self::Archive>,
    ) -> Result<Self::State, Self::Error>;

    fn now(&self) -> Duration {
        crate::platform::awake_time()
    }
}

/// The archives of one GPU: the player's own and those bundled with the app.
pub(super) struct Archives<M: Metal> {
    metal: Arc<M>,
    saved: SavedArchives<M>,
    batches: Option<Arc<OpenBatches<M>>>,
    /// Keys that went into a batch in this start, so that none is stored twice.
    offered: Mutex<FxHashSet<u64>>,
    is_retried: fn(&str) -> bool,
}

impl<M: Metal> Archives<M> {
    /// Reads the indexes and clears out unusable files. Archives are opened at their first use.
    pub fn start(metal: M, setup: &ArchiveSetup, stamp: Stamp) -> Self {
        let metal = Arc::new(metal);
        // The host may change its working directory later.
        let [own_dir, bundled_dir] =
            [setup.own, setup.bundled].map(|dir| std::path::absolute(dir?).ok());
        let bundled_dir = bundled_dir.as_deref();
        let own_dir = own_dir
            .as_deref()
            .filter(|own| !bundled_dir.is_some_and(|bundled| is_same_folder(own, bundled)));
        let read =
            |dir: Option<&Path>| dir.map(|dir| Folder::read(dir, &stamp)).unwrap_or_default();
        let (mut own, bundled) = (read(own_dir), read(bundled_dir));
        own.remove_unusable();

        let batches = own_dir.and_then(|dir| {
            Saver::new(metal.clone(), dir, &own, stamp)
                .and_then(|saver| OpenBatches::start(metal.clone(), saver, setup.stack_bytes))
                .inspect_err(|error| {
                    tracing::warn!("no Metal archives are written to {dir:?}: {error}")
                })
                .ok()
        });
        Self {
            metal,
            saved: SavedArchives::new(own, bundled),
            batches,
            offered: Mutex::default(),
            is_retried: setup.is_retried,
        }
    }

    /// Makes the pipeline's state. An error is that of a compile without any archive, or one that
    /// the scheduler answers with another try.
    pub fn create(&self, key: u64, pipeline: M::Pipeline) -> Result<M::State, M::Error> {
        let batches = match self.saved.create(&self.metal, key, &pipeline) {
            Lookup::Made(state) => return Ok(state),
            Lookup::Refused => None,
            Lookup::Missing => self
                .batches
                .as_ref()
                .filter(|_| self.offered.lock().insert(key)),
        };
        let Some((batches, mut batch)) =
            batches.and_then(|batches| Some((batches, batches.borrow_batch()?)))
        else {
            return self.metal.create(&pipeline, None);
        };

        let started = self.metal.now();
        let added = match self.metal.add(&mut batch.archive, &pipeline) {
            // Compiling again at once would kill the service a second time, beside other work.
            Err(error) if (self.is_retried)(&error.to_string()) => {
                batches.return_batch(batch);
                return Err(error);
            }
            added => added,
        };
        let took = self.metal.now().saturating_sub(started);
        let archived = added
            .is_ok()
            .then(|| self.metal.create(&pipeline, Some(&batch.archive)).ok());
        let state = archived
            .flatten()
            .map_or_else(|| self.metal.create(&pipeline, None), Ok);
        match (&state, added) {
            // The archive is not to blame, and the scheduler may try again.
            (Err(_), _) => drop(self.offered.lock().remove(&key)),
            (Ok(_), Ok(())) => batch.push(key, pipeline, took),
            (Ok(_), Err(reason)) => batch.refuse(key, &reason.to_string()),
        }
        batches.return_batch(batch);
        state
    }

    /// Takes no more pipelines, and waits at most `timeout` for the open batches to be written.
    pub fn stop(&self, timeout: Duration) {
        if let Some(batches) = &self.batches {
            batches.stop(timeout);
        }
    }
}

impl<M: Metal> Drop for Archives<M> {
    fn drop(&mut self) {
        self.stop(Duration::ZERO);
    }
}

fn is_same_folder(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
