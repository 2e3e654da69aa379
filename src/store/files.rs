//! The state folder's files, and how a batch of changes reaches them.

use std::fs;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::driver_cache::{self, DriverCache};
use super::history::{self, Timing};
use super::incidents::{self, Incidents, News};
use crate::disk::folder::{Lock, StoreError};
use crate::disk::log::Log;
use crate::disk::record::{Header, Record};
use crate::list::programs::Kept;
use crate::list::{Entry, ListFiles, Use};
use crate::vulkan::Profile;

/// What is waiting to be saved.
#[derive(Default)]
pub(super) struct Changes {
    pub news: Option<News>,
    /// Dead processes' journals, whose contents are among the `news`.
    pub journals: Vec<PathBuf>,
    pub uses: Vec<Use>,
    pub versions: Vec<Entry>,
    pub timings: Vec<Timing>,
    pub programs: Vec<Kept>,
    pub driver_caches: Option<Vec<DriverCache>>,
    pub drop_driver_cache: bool,
    pub mend_list: bool,
    pub sum_up_list_to: Option<u32>,
    pub compact_history: bool,
    /// Once a start: remove what is stale, dead or half made.
    pub tidy: bool,
}

pub(super) struct Files {
    folder: PathBuf,
    pub list: ListFiles,
    pub history: Log<Timing>,
    pub incidents: Log<Incidents>,
    pub driver_cache: Log<DriverCache>,
    /// What has failed to save, so that a full disk is not reported with every batch.
    reported: FxHashSet<&'static str>,
}

/// A file for this device, stamped with its driver. A machine with two GPUs keeps both.
pub(super) fn device_log<R: Record>(folder: &Path, profile: &Profile, extension: &str) -> Log<R> {
    let device = crc32fast::hash(profile.device.as_bytes());
    let path = folder.join(format!("device-{device:08x}.{extension}"));
    Log::new(path, profile.stamp)
}

impl Files {
    pub fn new(folder: &Path, game: Option<&str>, profile: &Profile) -> Self {
        Self {
            folder: folder.to_owned(),
            list: ListFiles::new(folder, game),
            history: device_log(folder, profile, "history"),
            incidents: device_log(folder, profile, "incidents"),
            driver_cache: device_log(folder, profile, "cache"),
            reported: FxHashSet::default(),
        }
    }

    pub fn has_stale(&self) -> bool {
        is_stale(&self.history) || is_stale(&self.incidents) || is_stale(&self.driver_cache)
    }

    /// Saves what it can, the most valuable first. Only the list is tried again later.
    pub fn write(&mut self, changes: Changes) {
        self.list.queue(changes.uses, changes.versions);
        let lock = &match Lock::take(&self.folder) {
            Ok(lock) => lock,
            Err(error) => return self.report("anything", Err(error.into())),
        };
        let saved = self.save_incidents(
            lock,
            changes.drop_driver_cache,
            &changes.news,
            &changes.journals,
        );
        self.report("the crash journal", saved);
        if let Err(error) = self.list.settle(lock, !changes.programs.is_empty()) {
            return self.report("the list", Err(error));
        }
        let saved = self
            .list
            .save(lock, changes.mend_list, changes.sum_up_list_to);
        self.report("the list", saved);
        if !changes.timings.is_empty() {
            let saved = self.history.append(lock, &changes.timings).map(drop);
            self.report("history", saved);
        }
        if changes.compact_history {
            let saved = history::compact(&mut self.history, lock);
            self.report("history", saved);
        }
        if !changes.programs.is_empty() {
            let saved = self.list.programs.append(lock, &changes.programs);
            self.report("programs", saved);
        }
        if let Some(caches) = &changes.driver_caches {
            let saved = driver_cache::save(&mut self.driver_cache, lock, caches);
            self.report("the driver cache", saved);
        }
        if changes.tidy {
            let tidied = self.tidy(lock);
            self.report("a tidier folder", tidied);
        }
    }

    /// Each step takes away the reason for the one before, so a kill between them loses nothing.
    fn save_incidents(
        &mut self,
        lock: &Lock,
        drop_driver_cache: bool,
        news: &Option<News>,
        journals: &[PathBuf],
    ) -> Result<(), StoreError> {
        if drop_driver_cache && self.driver_cache.header()? == Some(Header::Current) {
            remove(self.driver_cache.path())?;
        }
        if let Some(news) = news {
            incidents::save(&mut self.incidents, lock, news)?;
        }
        Ok(journals.iter().try_for_each(remove)?)
    }

    fn tidy(&mut self, lock: &Lock) -> Result<(), StoreError> {
        lock.sweep()?;
        remove_if_stale(&self.history)?;
        remove_if_stale(&self.incidents)?;
        remove_if_stale(&self.driver_cache)?;
        let successors = self.list.successors()?;
        self.list
            .programs
            .compact(lock, |program| successors.is_current(program.version))
    }

    fn report(&mut self, what: &'static str, result: Result<(), StoreError>) {
        match result {
            // The start has named a newer version's files already.
            Ok(()) | Err(StoreError::Newer) => {}
            Err(_) if !self.reported.insert(what) => {}
            Err(error) => tracing::warn!(folder = ?self.folder, %error, "cannot save {what}"),
        }
    }
}

fn is_stale<R: Record>(log: &Log<R>) -> bool {
    matches!(log.header(), Ok(Some(Header::Stale)))
}

fn remove_if_stale<R: Record>(log: &Log<R>) -> std::io::Result<()> {
    if is_stale(log) {
        remove(log.path())
    } else {
        Ok(())
    }
}

/// Another game in the same folder may have been quicker.
fn remove(path: impl AsRef<Path>) -> std::io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
