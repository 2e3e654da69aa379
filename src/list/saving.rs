//! The writer's side of the list.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::appending::Ends;
use super::archives;
use super::home::Home;
use super::keys::{Entry, KeyFiles};
use super::programs::{ProgramFiles, Programs, Translation};
use super::times::Times;
use super::versions::{Origins, Successors};
use crate::archive::Application;
use crate::description::{Description, Program};
use crate::disk::folder::{Lock, StoreError};
use crate::policy::FirstUse;

/// Play's first use of a pipeline in this start, or in a scene.
pub(crate) struct Use {
    pub used: FirstUse,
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
    /// The translations that the key files hold, read when there is first one to add.
    saved: Option<FxHashSet<Entry>>,
    /// This start's number, and its build of the game until that has been queued.
    start: (u32, Option<u64>),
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
            start: (0, None),
            described: FxHashSet::default(),
            ends: Ends::default(),
            host: Application::unknown(),
        }
    }

    pub fn begin_start(&mut self, number: u32, game: u64) {
        self.start = (number, Some(game));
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
        let is_plain = |it: &Description| it.every_program().all(Program::is_keyed_by_words);
        if adds_programs
            || self.entries.iter().any(Entry::is_of_translations)
            || !self.descriptions.iter().all(is_plain)
        {
            self.home.claim(lock)?;
        }
        let path = self.home.path();
        if path != self.path {
            let before = std::mem::replace(self, Self::at(path, self.home.clone()));
            (self.entries, self.descriptions) = (before.entries, before.descriptions);
            (self.start, self.host) = (before.start, before.host);
        }
        if adds_programs || !self.entries.is_empty() || !self.descriptions.is_empty() {
            std::fs::create_dir_all(&self.path)?;
        }
        Ok(())
    }

    /// Keeps what is new among `uses`, for [`Self::save`].
    pub fn queue(&mut self, uses: Vec<Use>, versions: Vec<Entry>) {
        self.entries.extend(versions);
        let start = self.start.0;
        for Use {
            used,
            description,
            translations,
        } in uses
        {
            let started = self
                .start
                .1
                .take()
                .map(|game| Entry::Started { start, game });
            self.entries.extend(started);
            let is_new = |description: &Description| self.described.insert(description.key());
            self.descriptions.extend(description.filter(is_new));
            for translation in translations.into_iter().map(Entry::Translated) {
                let saved = self.saved.get_or_insert_with(|| {
                    let entries = self.keys.read().unwrap_or_default().into_iter();
                    entries.filter(Entry::is_of_translations).collect()
                });
                self.entries
                    .extend(saved.insert(translation).then_some(translation));
            }
            self.entries.push(Entry::FirstUse { start, used });
        }
    }

    /// With `sum_up_to`, the records of that start and of those before it are replaced by their sum.
    pub fn save(
        &mut self,
        lock: &Lock,
        mend: bool,
        sum_up_to: Option<u32>,
    ) -> Result<(), StoreError> {
        // Keys go first: an archived program whose origin was lost could never be renewed.
        let keys = self.save_keys(lock);
        let mended = if mend { self.mend(lock) } else { Ok(()) };
        let saved = keys.and(self.save_descriptions(lock)).and(mended);
        saved.and(sum_up_to.map_or(Ok(()), |last| self.sum_up(lock, last)))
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
                    .every_program()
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
        let listed = Times::of(&entries).usage;
        let is_dead = |key| listed.contains(key).then_some(false);
        let (copies, host) = (&self.archives, &self.host);
        let mended = archives::mend(lock, copies, host, &origins, has_old_keys, is_dead);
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
                _ => true,
            });
        }
        if !entries.is_empty() {
            self.keys.rewrite(lock, entries)?;
        }
        mended.map(drop)
    }

    /// Also drops the entries that the game no longer has.
    fn sum_up(&mut self, lock: &Lock, last_start: u32) -> Result<(), StoreError> {
        let mut entries = self.keys.read()?;
        if entries.iter().any(|it| matches!(it, Entry::UsedV1(_))) {
            return Ok(());
        }
        let mut times = Times::until(&entries, last_start);
        if times.has_much_to_drop() {
            let listed = times.usage.entries().iter();
            let mut dead = FxHashSet::from_iter(listed.filter(|it| it.is_dead()).map(|it| it.key));
            for entry in &entries {
                match entry {
                    Entry::FirstUse { start, used } if *start > last_start => {
                        dead.remove(&used.key)
                    }
                    _ => false,
                };
            }
            // The archive goes first, since a description with no key would count as newly listed.
            let origins = Origins::new(&entries);
            let listed = Times::of(&entries).usage;
            let is_dead = |key| listed.contains(key).then(|| dead.contains(&key));
            let mended =
                archives::mend(lock, &self.archives, &self.host, &origins, false, is_dead)?;
            let is_gone =
                |key| mended.dropped_programs.contains(&key) && !mended.programs.contains(&key);
            entries.retain(|it| !matches!(it, Entry::Translated(origin) if is_gone(origin.key())));
            times.usage.retain(|entry| !dead.contains(&entry.key));
            self.saved = None;
            self.programs
                .compact(lock, |program| !is_gone(program.key()))?;
        }
        self.keys.rewrite(lock, times.records(&entries))
    }
}
