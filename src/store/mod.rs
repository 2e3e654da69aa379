//! What outlives a start: the prewarm list, programs, history, incidents and the driver's cache.
//!
//! [`Store::open`] reads the small files on the caller's thread. Everything else is read by the
//! thread that needs it, and written by one writer thread. Nothing here fails a start: what
//! cannot be read counts as empty, and what cannot be written is logged.

mod crash;
mod driver_cache;
mod files;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod history;
mod incidents;
mod journal;
mod meter;
#[cfg(test)]
mod tests;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::description::{Description, Program};
use crate::disk::log::Log;
use crate::list::List;
use crate::list::programs::{Kept, Programs, Translation};
use crate::policy::Verdict;
use crate::vulkan::Profile;
pub use crash::note_crash;
use driver_cache::DriverCache;
use files::{Changes, Files};
#[cfg(fuzzing)]
pub use fuzz::fuzz_stored;
use history::History;
use history::Sample;
pub(crate) use history::Subject;
use incidents::{Incident, Incidents};
use journal::Journal;
pub(crate) use meter::{Clocks, Meter};
use writer::Writer;

/// Stands in the journal for loading the saved cache, which some drivers crash in.
const DRIVER_CACHE_KEY: u64 = u64::from_le_bytes(*b"VKPCACHE");

/// Saved programs that the host has not named are held in memory for prediction, up to this.
const SAVED_PROGRAM_BYTES_TO_PREDICT: u64 = 32 << 20;

/// What earlier starts knew, and the way to tell later ones. Any thread may call it.
pub(crate) struct Store {
    pub list: List,
    pub history: History,
    pub incidents: Incidents,
    programs: Arc<Programs>,
    folder: Option<Folder>,
}

struct Folder {
    path: PathBuf,
    stamp: u64,
    driver_cache: Log<DriverCache>,
    /// Made by the first worker that compiles, so that the host's thread writes nothing.
    journal: OnceLock<Option<Journal>>,
    writer: Option<Writer>,
}

impl Store {
    /// Without a folder it has only the seed lists, and keeps nothing.
    pub fn open(
        folder: Option<&Path>,
        seeds: &[PathBuf],
        game: Option<&str>,
        profile: &Profile,
    ) -> Self {
        // The host may change its working folder while we run.
        let Some(path) = folder.map(absolute) else {
            return Self {
                list: List::open(None, seeds, Arc::default()),
                history: History::new(&[]),
                incidents: Incidents::default(),
                programs: Arc::default(),
                folder: None,
            };
        };
        let files = Files::new(&path, game, profile);
        if files.has_stale() {
            tracing::info!(
                "the driver, device or OS has changed: dropping its cache, history and incidents"
            );
        }
        let programs = Arc::new(files.list.open_programs());
        let list = List::open(Some(&files.list), seeds, programs.clone());
        let timings = files.history.load().records;
        let history = History::new(&timings);
        let remains = journal::recover(&path, profile.stamp);
        let saved = files.incidents.load().records;
        let incidents = Incidents::new(saved.iter().chain(&remains.incidents));
        let folder = Folder {
            stamp: profile.stamp,
            driver_cache: files::device_log(&path, profile, "cache"),
            journal: OnceLock::new(),
            writer: Writer::start(files)
                .inspect_err(|error| tracing::warn!(%error, "no thread to save state with"))
                .ok(),
            path,
        };
        let store = Self {
            list,
            history,
            incidents,
            programs,
            folder: Some(folder),
        };
        store.save_soon(|changes| {
            (changes.incidents, changes.journals) = (remains.incidents, remains.files);
            changes.mend_list = store.list.needs_mending();
            changes.compact_history = store.history.needs_compacting(timings.len());
            changes.tidy = true;
        });
        store
    }

    /// Gives the list's descriptions in first-use order, until `take` says no. It reads archives,
    /// so it belongs on a thread of its own.
    pub fn read_list(&self, take: impl FnMut(Description) -> bool) {
        if self.list.read(take) {
            self.save_soon(|changes| changes.mend_list = true);
        }
    }

    /// Has the list rewritten if one of its copies is damaged. It reads both, so it comes last.
    pub fn check_list(&self, go_on: &dyn Fn() -> bool) {
        if self.list.copies_differ(go_on) {
            self.save_soon(|changes| changes.mend_list = true);
        }
    }

    /// Lists a pipeline that play has used. It only queues, so the render thread may call it.
    pub fn record_use(&self, key: u64, built: Option<&Description>, named: Option<&Description>) {
        if self.is_saving()
            && let Some(used) = self.list.use_of(key, built, named)
        {
            self.save_soon(|changes| changes.uses.push(used));
        }
    }

    /// The program's words: those that were saved, or else the translator's, which it then saves.
    pub fn words(&self, program: &Program) -> Result<Arc<[u32]>, String> {
        let untranslated = Translation::of(program).filter(|_| program.kept_words().is_none());
        let Some(translation) = untranslated else {
            if self.list.has_old_keys() || self.history.has_old_keys() {
                // It is remembered, so that no file is read for it later under the runtime's lock.
                program.key_v1();
            }
            return program.words();
        };
        let versions = self.list.note_program(translation);
        if !versions.is_empty() {
            self.save_soon(|changes| changes.versions.extend(versions));
        }
        if let Some(words) = self.programs.words(translation) {
            program.keep(words);
            return program.words();
        }
        // Apart from the program's own key, which names its compiles.
        let key = !program.key();
        if self.incidents.verdict(key) == Verdict::SetAside {
            return Err("set aside: translating it took the process down at earlier starts".into());
        }
        let words = self.journaled(key, || program.words())?;
        let kept = Kept {
            translation,
            words: words.clone(),
        };
        self.save_soon(|changes| changes.programs.push(kept));
        Ok(words)
    }

    /// Pipelines that `recorded` suggests, likeliest first, for its own programs, for `prepared`
    /// and for the latest saved ones. It reads every program, and ends early if `go_on` says so.
    pub fn predict(
        &self,
        recorded: &[Description],
        prepared: Vec<Program>,
        go_on: &dyn Fn() -> bool,
    ) -> Vec<Description> {
        let successors = self.list.successors();
        let mut places = self.programs.places();
        places.retain(|place| successors.is_current(place.translation.version));
        let mut bytes = 0;
        let latest = places.iter().rev().take_while(|place| {
            bytes += u64::from(place.bytes);
            bytes <= SAVED_PROGRAM_BYTES_TO_PREDICT
        });
        let saved = latest.filter_map(|place| self.programs.program(place.translation));
        crate::predict::guess(recorded, prepared.into_iter().chain(saved), go_on)
    }

    /// Teaches history what a compile took, unless a cache or a queue explains the figure.
    pub fn learn(&self, subject: Subject, description: Option<&Description>, sample: Sample) {
        if let Some(timing) = self.history.lesson(subject, description, sample) {
            self.save_soon(|changes| changes.timings.push(timing));
        }
    }

    /// Runs `work` with `key` in the crash journal. If it returns, the key is a suspect no longer.
    pub fn journaled<T>(&self, key: u64, work: impl FnOnce() -> T) -> T {
        let in_flight = self.folder.as_ref().and_then(|folder| {
            // The writer reports a folder that cannot be written.
            let create = || Journal::create(&folder.path, folder.stamp).ok();
            folder.journal.get_or_init(create).as_ref()?.enter(key)
        });
        let result = work();
        drop(in_flight);
        if self.incidents.verdict(key) != Verdict::Clean {
            self.save_incident(Incident::Cleared { key });
        }
        result
    }

    /// Remembers a pipeline or program that kills the compiler service.
    pub fn give_up(&self, key: u64) {
        self.save_incident(Incident::GivenUp { key });
    }

    pub fn lower_giant_bound(&self, bound: u32) {
        self.save_incident(Incident::GiantBound { bound });
    }

    /// Calls `create` with the data of the saved cache in `place`, or with none if it cannot be trusted.
    pub fn with_driver_cache<T>(&self, place: usize, create: impl FnOnce(&[u8]) -> T) -> T {
        let Some(folder) = &self.folder else {
            return create(&[]);
        };
        let key = DRIVER_CACHE_KEY.wrapping_add(place as u64);
        let saved = if self.incidents.verdict(key) == Verdict::Clean {
            driver_cache::Saved::open(&folder.driver_cache)
        } else {
            tracing::warn!("the last start died while loading the driver cache: dropping it");
            self.save_driver_caches(Vec::new());
            None
        };
        let data = saved.as_ref().map_or(&[][..], |saved| saved.data(place));
        self.journaled(key, || create(data))
    }

    /// Replaces the saved caches. There are several only where the driver cannot merge them.
    pub fn save_driver_caches(&self, caches: Vec<Vec<u8>>) {
        let caches = caches.into_iter().map(DriverCache).collect();
        self.save_soon(|changes| changes.driver_caches = Some(caches));
    }

    pub fn is_saving(&self) -> bool {
        self.writer().is_some()
    }

    /// Marks an orderly end, so that compiles still in flight are no suspects, and saves what is
    /// queued. False if `timeout` passed first; the writer then goes on by itself.
    pub fn close(&self, timeout: Duration) -> bool {
        // Not left to the writer, which may not get there before the process ends.
        if let Some(Some(journal)) = self.folder.as_ref().and_then(|folder| folder.journal.get()) {
            journal.close();
        }
        self.writer().is_none_or(|writer| writer.close(timeout))
    }

    fn writer(&self) -> Option<&Writer> {
        self.folder.as_ref()?.writer.as_ref()
    }

    fn save_soon(&self, change: impl FnOnce(&mut Changes)) {
        if let Some(writer) = self.writer() {
            writer.soon(change);
        }
    }

    /// The process may not have long to live.
    fn save_incident(&self, incident: Incident) {
        if let Some(writer) = self.writer() {
            writer.at_once(|changes| changes.incidents.push(incident));
        }
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
