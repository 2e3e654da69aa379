//! Finds a pipeline in the archives of earlier starts, and opens each file when it is first needed.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Metal;
use super::folder::{BatchName, Folder};

/// A game has hundreds of batches, and a process on macOS starts with room for 256 open files.
pub(super) const MAX_OPEN: usize = 64;

pub(super) enum Lookup<State> {
    Made(State),
    Refused,
    Missing,
}

struct SavedBatch<M: Metal> {
    name: BatchName,
    /// Length and checksum, by the index.
    measure: (u64, u32),
    is_own: bool,
    /// `None` once the file has proved unusable.
    archive: Mutex<Option<Weak<M::Archive>>>,
}

pub(super) struct SavedArchives<M: Metal> {
    /// The player's own come first: they hold what the bundled ones missed.
    by_key: [FxHashMap<u64, Arc<SavedBatch<M>>>; 2],
    refused: FxHashSet<u64>,
    open: Mutex<VecDeque<Arc<M::Archive>>>,
}

impl<M: Metal> SavedArchives<M> {
    pub fn new(own: Folder, bundled: Folder) -> Self {
        let mut refused = FxHashSet::default();
        let by_key = [(own, true), (bundled, false)].map(|(folder, is_own)| {
            let mut by_key = FxHashMap::default();
            for (name, index) in folder.usable.into_iter().rev() {
                let measure = (index.bytes, index.checksum);
                let batch = Arc::new(SavedBatch {
                    name,
                    measure,
                    is_own,
                    archive: Mutex::new(Some(Weak::new())),
                });
                by_key.extend(index.keys.iter().map(|&key| (key, batch.clone())));
                refused.extend(index.refused);
            }
            by_key
        });
        Self {
            by_key,
            refused,
            open: Mutex::default(),
        }
    }

    /// A key only says where to look. Metal matches by content, so a stale key is a plain miss.
    pub fn create(&self, metal: &M, key: u64, pipeline: &M::Pipeline) -> Lookup<M::State> {
        let made = self.by_key.iter().find_map(|by_key| {
            let archive = self.open(metal, by_key.get(&key)?)?;
            metal
                .create(pipeline, Some(&archive))
                .inspect_err(|error| {
                    tracing::debug!("a Metal archive missed {key:016x}: {:?}", error.to_string())
                })
                .ok()
        });
        match made {
            Some(state) => Lookup::Made(state),
            None if self.refused.contains(&key) => Lookup::Refused,
            None => Lookup::Missing,
        }
    }

    fn open(&self, metal: &M, batch: &SavedBatch<M>) -> Option<Arc<M::Archive>> {
        let mut slot = batch.archive.lock();
        if let Some(archive) = slot.as_ref()?.upgrade() {
            return Some(archive);
        }
        let archive = batch.open(metal).map(Arc::new);
        *slot = archive.as_ref().map(Arc::downgrade);

        let mut open = self.open.lock();
        open.push_front(archive.clone()?);
        open.truncate(MAX_OPEN);
        archive
    }
}

impl<M: Metal> SavedBatch<M> {
    /// Metal never sees a file that fails its checksum. Only that proves damage: any other error
    /// may pass, as a lack of file descriptors does.
    fn open(&self, metal: &M) -> Option<M::Archive> {
        let path = self.name.archive();
        let mut fate = "skipped";
        let opened = match self.name.measure() {
            Ok(measure) if measure == self.measure => metal.open(Some(&path)),
            Ok(_) => {
                if self.is_own && self.name.remove() {
                    fate = "removed";
                }
                Err("its checksum is wrong".to_owned())
            }
            Err(error) => Err(error.to_string()),
        };
        opened
            .inspect_err(|reason| tracing::warn!("{fate} the Metal archive {path:?}: {reason:?}"))
            .ok()
    }
}
