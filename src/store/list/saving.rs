//! The writer's side of the list.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::appending::Ends;
use super::archives;
use super::keys::{Entry, KeyFiles};
use super::versions::{Origins, Successors};
use crate::description::Description;
use crate::disk::folder::{Lock, StoreError};
use crate::store::programs::Translation;
use crate::store::programs_of;

/// Play's first use of a pipeline in this start.
pub(in crate::store) struct Use {
    pub key: u64,
    pub description: Option<Description>,
    pub translations: SmallVec<[Translation; 2]>,
}

pub(in crate::store) struct ListFiles {
    pub(super) keys: KeyFiles,
    pub(super) archives: [PathBuf; 2],
    /// What is still to be written. It outlasts a failed write, since a disk may find room again.
    entries: Vec<Entry>,
    descriptions: Vec<Description>,
    /// What the key files hold, read when there is first something to add.
    saved: Option<FxHashSet<Entry>>,
    /// The descriptions that this start has queued.
    described: FxHashSet<u64>,
    ends: Ends,
}

impl ListFiles {
    pub fn new(folder: &Path) -> Self {
        Self {
            keys: KeyFiles::new(folder),
            archives: super::copies(folder, "foz"),
            entries: Vec::new(),
            descriptions: Vec::new(),
            saved: None,
            described: FxHashSet::default(),
            ends: Ends::default(),
        }
    }

    /// Keeps what is new among `uses`, for [`Self::save`].
    pub fn queue(&mut self, uses: Vec<Use>, versions: Vec<Entry>) {
        self.entries.extend(versions);
        for used in uses {
            let entries = self.saved.get_or_insert_with(|| {
                let entries = self.keys.read().unwrap_or_default();
                entries.into_iter().collect()
            });
            let description = used
                .description
                .filter(|description| self.described.insert(description.key()));
            self.descriptions.extend(description);
            let translations = used.translations.into_iter().map(Entry::Translated);
            let new = translations.chain([Entry::Used(used.key)]);
            self.entries
                .extend(new.filter(|entry| entries.insert(*entry)));
        }
    }

    pub fn save(&mut self, lock: &Lock, mend: bool) -> Result<(), StoreError> {
        // Keys go first: an archived program whose origin was lost could never be renewed.
        let keys = self.save_keys(lock);
        let mended = if mend { self.mend(lock) } else { Ok(()) };
        keys.and(self.save_descriptions(lock)).and(mended)
    }

    pub fn successors(&self) -> std::io::Result<Successors> {
        Ok(Origins::new(&self.keys.read()?).successors)
    }

    fn save_keys(&mut self, lock: &Lock) -> Result<(), StoreError> {
        if !self.entries.is_empty() {
            self.keys.append(lock, &self.entries)?;
            self.entries = Vec::new();
        }
        Ok(())
    }

    fn save_descriptions(&mut self, lock: &Lock) -> Result<(), StoreError> {
        // Only a worker may run the host's translator, so the others wait for a later batch.
        let (ready, waiting): (Vec<_>, _) =
            self.descriptions.iter().cloned().partition(|description| {
                programs_of(description)
                    .all(|program| !program.is_translated() || program.kept_words().is_some())
            });
        if ready.is_empty() {
            return Ok(());
        }
        let is_broken = self.archives.iter().any(|copy| archives::is_broken(copy));
        let mended = if is_broken { self.mend(lock) } else { Ok(()) };
        self.ends.append(&self.archives, &ready)?;
        self.descriptions = waiting;
        mended
    }

    /// Gives both copies all that either can still give, less what has been recorded anew.
    fn mend(&mut self, lock: &Lock) -> Result<(), StoreError> {
        let mut entries = self.keys.read()?;
        let origins = Origins::new(&entries);
        let mended = archives::mend(lock, &self.archives, &origins);
        if let Ok(programs) = &mended {
            entries.retain(|entry| match entry {
                Entry::Translated(origin) => {
                    origins.successors.is_current(origin.version)
                        || programs.contains(&origin.key())
                }
                _ => true,
            });
        }
        if !entries.is_empty() {
            self.keys.rewrite(lock, entries)?;
        }
        mended.map(drop)
    }
}
