//! What outlives a start: the prewarm list, programs, history, incidents and the driver's cache.
//!
//! [`Store::open`] reads the small files on the caller's thread. Everything else is read by the
//! thread that needs it, and written by one writer thread. Nothing here fails a start: what
//! cannot be read counts as empty, and what cannot be written is logged.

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

use crate::Config;
use crate::archive::Application;
use crate::description::{Description, Program};
use crate::disk::log::Log;
use crate::list::programs::{Kept, Programs, Translation};
use crate::list::{List, Read};
use crate::policy::{Activity, Docket, FirstUse, Incident, Launch, Witness};
use crate::vulkan::Profile;
use driver_cache::DriverCache;
use files::{Changes, Files};
#[cfg(fuzzing)]
pub use fuzz::fuzz_stored;
pub(crate) use history::CostedPipeline;
use history::History;
use history::Sample;
pub(crate) use incidents::Unclaimed;
use incidents::{Incidents, News};
use journal::Journal;
pub(crate) use meter::{Clocks, Meter};
use writer::Writer;

/// Saved programs that the host has not named are held in memory for prediction, up to this.
const SAVED_PROGRAM_BYTES_TO_PREDICT: u64 = 32 << 20;

/// What earlier starts knew, and the way to tell later ones. Any thread may call it.
pub(crate) struct Store {
    pub list: List,
    pub history: History,
    /// As it stood once this start had heard of earlier deaths.
    pub docket: Docket,
    pub unclaimed: Unclaimed,
    programs: Arc<Programs>,
    folder: Option<Folder>,
}

struct Folder {
    path: PathBuf,
    stamp: u64,
    launch: Launch,
    has_crash_handlers: bool,
    /// `None` if it is not to be trusted.
    driver_cache: Option<Log<DriverCache>>,
    /// Made by the first worker that compiles, so that the host's thread writes nothing.
    journal: OnceLock<Option<Journal>>,
    writer: Option<Writer>,
}

impl Store {
    /// Without a folder it has only the seed lists, and keeps nothing.
    pub fn open(config: &Config, profile: &Profile, host: Application) -> Self {
        let seeds = &config.seed_lists;
        // The host may change its working folder while we run.
        let Some(path) = config.state_dir.as_deref().map(absolute) else {
            return Self {
                list: List::open(None, seeds, Arc::default(), 0),
                history: History::new(&[]),
                docket: Docket::default(),
                unclaimed: Unclaimed::default(),
                programs: Arc::default(),
                folder: None,
            };
        };
        let mut files = Files::new(&path, config.game_name.as_deref(), profile);
        files.list.host = host;
        if files.has_stale() {
            tracing::info!(
                "the driver, device or OS has changed: dropping its cache, history and incidents"
            );
        }
        let programs = Arc::new(files.list.open_programs());
        let launch = incidents::this_launch(config.content_version.as_deref());
        let list = List::open(Some(&files.list), seeds, programs.clone(), launch.game);
        let timings = files.history.load().records;
        let history = History::new(&timings);
        let remains = journal::recover(&path, profile.stamp);
        let mut incidents = Incidents::of(files.incidents.load().records);
        let was_blank = incidents.is_blank();
        files.list.begin_start(list.this_start, launch.game);
        let deaths = remains.deaths;
        let mut news = News {
            version_1: remains.version_1,
            incidents: vec![Incident::Started { launch, deaths }],
            claimed: Vec::new(),
        };
        incidents.add(&news);
        news.claimed.extend(incidents.unclaimed.cache_load());
        let drops_cache = incidents.docket.distrusts_saved_cache() || !news.claimed.is_empty();
        if drops_cache {
            tracing::warn!("the game died while the saved driver cache was in use: dropping it");
        }
        let has_news = !(was_blank && incidents.is_blank());
        let folder = Folder {
            stamp: profile.stamp,
            launch,
            has_crash_handlers: config.crash_handlers,
            driver_cache: (!drops_cache).then(|| files::device_log(&path, profile, "cache")),
            journal: OnceLock::new(),
            writer: Writer::start(files)
                .inspect_err(|error| tracing::warn!(%error, "no thread to save state with"))
                .ok(),
            path,
        };
        let store = Self {
            list,
            history,
            docket: incidents.docket,
            unclaimed: incidents.unclaimed,
            programs,
            folder: Some(folder),
        };
        store.save_soon(|changes| {
            changes.news = has_news.then_some(news);
            changes.journals = remains.files;
            changes.drop_driver_cache = drops_cache;
            changes.mend_list = store.list.needs_mending;
            changes.sum_up_list_to = store.list.sums_up_to;
            changes.compact_history = store.history.needs_compacting(timings.len());
            changes.tidy = true;
        });
        store
    }

    /// Gives the list's descriptions, those due soon first, until `take` says no. It reads archives,
    /// so it belongs on a thread of its own.
    pub fn read_list(&self, take: impl FnMut(Read) -> bool) {
        if self.list.read(take) {
            self.save_soon(|changes| changes.mend_list = true);
        }
    }

    /// Has the list rewritten if one of its copies is damaged. It reads both, so it comes last.
    pub fn check_list(&self, go_on: &dyn Fn() -> bool) {
        if self.list.is_damaged(go_on) {
            self.save_soon(|changes| changes.mend_list = true);
        }
    }

    /// Lists a pipeline that play has used. It only queues, so the render thread may call it.
    pub fn record_use(
        &self,
        used: FirstUse,
        built: Option<&Description>,
        named: Option<&Description>,
    ) {
        if let Some(used) = self.list.use_of(used, built, named) {
            self.save_soon(|changes| changes.uses.push(used));
        }
    }

    /// Works out the key that version 0.1 gave the program, if that will be looked up. It may read
    /// a file, which must not happen later under the runtime's lock.
    pub fn find_old_key(&self, program: &Program) {
        if self.list.has_old_keys() || self.history.has_old_keys() {
            program.key_v1();
        }
    }

    /// What the program's translator made at an earlier start.
    pub fn saved_translation(&self, program: &Program) -> Option<Arc<[u32]>> {
        let translation = Translation::of(program)?;
        let versions = self.list.note_program(translation);
        if !versions.is_empty() {
            self.save_soon(|changes| changes.versions.extend(versions));
        }
        self.programs.words(translation)
    }

    pub fn save_translation(&self, program: &Program, words: Arc<[u32]>) {
        let kept = Translation::of(program).map(|translation| Kept { translation, words });
        self.save_soon(|changes| changes.programs.extend(kept));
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
    pub fn learn(
        &self,
        pipeline: CostedPipeline,
        description: Option<&Description>,
        sample: Sample,
    ) {
        if let Some(timing) = self.history.lesson(pipeline, description, sample) {
            self.save_soon(|changes| changes.timings.push(timing));
        }
    }

    /// Runs `work` in the crash journal.
    pub fn journaled<T>(&self, witness: Witness, work: impl FnOnce() -> T) -> T {
        let _in_flight = self.folder.as_ref().and_then(|folder| {
            let Folder {
                path,
                stamp,
                launch,
                has_crash_handlers,
                ..
            } = folder;
            // The writer reports a folder that cannot be written.
            let create = || Journal::create(path, *stamp, *launch, *has_crash_handlers).ok();
            folder.journal.get_or_init(create).as_ref()?.enter(witness)
        });
        work()
    }

    /// Saves it at once, since the process may not have long to live.
    pub fn save_incident(&self, incident: Incident) {
        if let Some(writer) = self.writer() {
            writer.at_once(|changes| {
                changes
                    .news
                    .get_or_insert_default()
                    .incidents
                    .push(incident)
            });
        }
    }

    /// Drops version 1's records under these keys, once they have been carried over.
    pub fn save_claims(&self, old_keys: Vec<u64>) {
        self.save_soon(|changes| {
            changes
                .news
                .get_or_insert_default()
                .claimed
                .extend(old_keys)
        });
    }

    /// Calls `create` with the data of the saved cache in `place`, or with none if it cannot be trusted.
    pub fn with_driver_cache<T>(&self, place: usize, create: impl FnOnce(&[u8]) -> T) -> T {
        let log = self
            .folder
            .as_ref()
            .and_then(|folder| folder.driver_cache.as_ref());
        let saved = log.and_then(|log| driver_cache::Saved::read(log, place));
        let Some(data) = saved.as_ref().and_then(driver_cache::Saved::data) else {
            return create(&[]);
        };
        let witness = Witness {
            activity: Activity::CacheLoad,
            uses_saved_cache: true,
            ..Witness::default()
        };
        self.journaled(witness, || create(data))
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

    /// Waits up to `timeout` for what is queued to be saved.
    #[cfg(unix)]
    pub fn flush(&self, timeout: Duration) {
        self.writer().inspect(|writer| writer.flush(timeout));
    }

    fn writer(&self) -> Option<&Writer> {
        self.folder.as_ref()?.writer.as_ref()
    }

    fn save_soon(&self, change: impl FnOnce(&mut Changes)) {
        if let Some(writer) = self.writer() {
            writer.soon(change);
        }
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
