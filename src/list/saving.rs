//! The writer's side of the list.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::appending::Ends;
use super::archives;
use super::home::Home;
use super::keys::{Entry, KeyFiles};
use super::programs::{ProgramFiles, Programs, Translation};
use super::versions::{Origins, Successors};
use crate::archive::Application;
use crate::description::{Description, Program};
use crate::disk::folder::{Lock, StoreError};

/// Play's first use of a pipeline in this start.
pub(crate) struct Use {
    pub key: u64,
    pub description: Option<Description>,
    pub translations: SmallVec<[Translation; 2]>,
}

pub(crate) struct ListFiles {
    pub(super) home: Home,
    /// Where the files are. It changes if another game becomes the folder's owner.
    path: PathBuf,
    pub(super) keys: KeyFiles,
    archives: [PathBuf; 2],
    pub programs: ProgramFiles,
    /// What is still to be written. It outlasts a failed write, since a disk may find room again.
    entries: Vec<Entry>,
    descriptions: Vec<Description>,
    /// What the key files hold, read when there is first something to add.
    saved: Option<FxHashSet<Entry>>,
    /// The descriptions that this start has queued.
    described: FxHashSet<u64>,
    ends: Ends,
    /// Recorded with the descriptions, so that a replay can stand in for it.
    pub host: Application,
}

impl ListFiles {
    pub fn new(state_folder: &Path, game: Option<&str>) -> Self {
        let home = Home::new(state_folder, game);
        Self::at(home.path(), home)
    }

    fn at(path: PathBuf, home: Home) -> Self {
        Self {
            keys: KeyFiles::new(&path),
            archives: super::copies(&path, "foz"),
            programs: ProgramFiles::new(&path),
            home,
            path,
            entries: Vec::new(),
            descriptions: Vec::new(),
            saved: None,
            described: FxHashSet::default(),
            ends: Ends::default(),
            host: Application::unknown(),
        }
    }

    /// The translations that this game has saved.
    pub fn open_programs(&self) -> Programs {
        let programs = self.programs.open();
        match self.home.path() == self.path {
            true => programs,
            false => Programs::default(),
        }
    }

    /// Finds this game's place in the folder, which must come before each batch is written.
    /// `adds_programs` says that the batch has translations besides those that are queued.
    pub fn settle(&mut self, lock: &Lock, adds_programs: bool) -> Result<(), StoreError> {
        let is_of_translations = |entry: &Entry| !matches!(entry, Entry::Used(_));
        let is_plain = |it: &Description| it.programs().all(Program::is_keyed_by_words);
        if adds_programs
            || self.entries.iter().any(is_of_translations)
            || !self.descriptions.iter().all(is_plain)
        {
            self.home.claim(lock)?;
        }
        let path = self.home.path();
        if path != self.path {
            let before = std::mem::replace(self, Self::at(path, self.home.clone()));
            (self.entries, self.descriptions) = (before.entries, before.descriptions);
            self.host = before.host;
        }
        if adds_programs || !self.entries.is_empty() || !self.descriptions.is_empty() {
            std::fs::create_dir_all(&self.path)?;
        }
        Ok(())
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
                description
                    .programs()
                    .all(|program| !program.is_translated() || program.kept_words().is_some())
            });
        if ready.is_empty() {
            return Ok(());
        }
        let is_broken = self.archives.iter().any(|copy| archives::is_broken(copy));
        let mended = if is_broken { self.mend(lock) } else { Ok(()) };
        self.ends.append(&self.archives, &self.host, &ready)?;
        self.descriptions = waiting;
        mended
    }

    /// Gives both copies all that either can still give, less what has been recorded anew.
    fn mend(&mut self, lock: &Lock) -> Result<(), StoreError> {
        let mut entries = self.keys.read()?;
        let origins = Origins::new(&entries);
        let has_old_keys = entries
            .iter()
            .any(|entry| matches!(entry, Entry::UsedV1(_)));
        let mended = archives::mend(lock, &self.archives, &self.host, &origins, has_old_keys);
        if let Ok(mended) = &mended {
            entries.retain_mut(|entry| match *entry {
                Entry::Translated(origin) => {
                    origins.successors.is_current(origin.version)
                        || mended.programs.contains(&origin.key())
                }
                Entry::UsedV1(old) => {
                    // A key with no description is a closure's, and those have not changed.
                    *entry = Entry::Used(*mended.new_keys.get(&old).unwrap_or(&old));
                    true
                }
                Entry::Used(_) | Entry::Replaced { .. } => true,
            });
        }
        if !entries.is_empty() {
            self.keys.rewrite(lock, entries)?;
        }
        mended.map(drop)
    }
}
