//! The prewarm list: what play used, and when.
//!
//! It is the one thing in the folder that cannot be made again, so it is kept twice. Keys and times
//! are in a small file that a start reads at once, and descriptions in a Fossilize archive.

mod appending;
mod archives;
mod home;
mod keys;
mod merging;
pub(crate) mod programs;
mod reading;
mod saving;
mod seeds;
mod times;
mod versions;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::archive::Archive;
use crate::description::Description;
use crate::disk::folder::StoreError;
use crate::policy::{FirstUse, Forecast, Place};
use home::Home;
pub(crate) use keys::Entry;
pub use merging::merge_lists;
use programs::{Programs, Translation};
pub(crate) use reading::Read;
pub(crate) use saving::{ListFiles, Use};
use seeds::Seeds;
pub(crate) use times::Times;
pub(crate) use versions::Origins;
use versions::{Sightings, Successors};

/// The player's list and the seed lists, as they were at the start.
pub(crate) struct List {
    places: FxHashMap<u64, Place>,
    /// For each place, whether the title may wait for it.
    is_due_soon: Vec<bool>,
    /// Until the policy takes it.
    forecast: Mutex<Forecast>,
    /// Some keys are as version 0.1 wrote them, in a seed or in a list that has yet to be mended.
    has_old_keys: bool,
    origins: Origins,
    /// The sightings are made on first use, which is on a worker.
    versions: Mutex<(Successors, Option<Sightings>)>,
    programs: Arc<Programs>,
    home: Option<Home>,
    seeds: Vec<Archive>,
    /// The player's archive, from when it is read until it is checked.
    own: Mutex<Option<Archive>>,
    pub needs_mending: bool,
    /// The last start that the player's list knows of, if its records are worth summing up.
    pub sums_up_to: Option<u32>,
    pub this_start: u32,
}

impl List {
    pub(crate) fn open(
        files: Option<&ListFiles>,
        seeds: &[PathBuf],
        programs: Arc<Programs>,
        game: u64,
    ) -> Self {
        let mut seeds = Seeds::open(seeds);
        let home = files.map(|files| files.home.clone());
        if let Some(home) = &home
            && let Some(own) = home.guest_folder()
        {
            tracing::info!(
                "the state folder has another game's translations: this one's list goes to {own:?}"
            );
            let owners = keys::KeyFiles::new(home.top()).load().0.into_iter();
            seeds.add(Vec::from_iter(owners.filter(|it| !it.is_of_translations())));
        }
        let (own, needs_mending) = files.map(|files| files.keys.load()).unwrap_or_default();
        let times = Times::of(&own);
        let (last_start, is_worth_saving) = (times.start, times.is_worth_saving());
        let (forecast, places) = Forecast::new(times.usage, &seeds.usage, game);
        // The player's entries come last, so that they overrule a seed's translator versions.
        let entries = || seeds.entries.iter().chain(&own);
        let origins = Origins::new(entries());
        Self {
            places,
            is_due_soon: forecast.due_soon(),
            forecast: Mutex::new(forecast),
            has_old_keys: entries().any(|entry| matches!(entry, Entry::UsedV1(_))),
            versions: Mutex::new((origins.successors.clone(), None)),
            origins,
            programs,
            home,
            seeds: seeds.archives,
            own: Mutex::default(),
            needs_mending,
            sums_up_to: is_worth_saving.then_some(last_start),
            this_start: last_start.saturating_add(1),
        }
    }

    pub fn take_forecast(&self) -> Forecast {
        std::mem::take(&mut self.forecast.lock())
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    pub fn has_old_keys(&self) -> bool {
        self.has_old_keys
    }

    /// Whether [`Self::read`] may have anything to give.
    pub fn has_descriptions(&self) -> bool {
        let folders = self
            .home
            .iter()
            .flat_map(|home| [home.path(), home.top().into()]);
        let mut archives = folders.flat_map(|folder| copies(&folder, "foz"));
        !self.seeds.is_empty() || archives.any(|copy| copy.exists())
    }

    pub fn place_of(&self, key: u64, description: Option<&Description>) -> Option<Place> {
        if self.is_empty() {
            return None;
        }
        let find = |key| self.places.get(&key).copied();
        let by_old_key = || {
            let description = description.filter(|_| self.has_old_keys)?;
            find(self.origins.listing_key_v1(description))
        };
        (description.and_then(|it| find(self.origins.listing_key(it))))
            .or_else(|| find(key))
            .or_else(by_old_key)
    }

    /// `named` is the host's description where that is not the one that was built. Only the host's
    /// is sure to tell where its programs came from. `None` if no later start could know the key.
    pub(crate) fn use_of(
        &self,
        used: FirstUse,
        built: Option<&Description>,
        named: Option<&Description>,
    ) -> Option<Use> {
        let named = named.or(built);
        named.is_none_or(Description::is_recordable).then(|| Use {
            used: FirstUse {
                key: named.map_or(used.key, |named| self.origins.listing_key(named)),
                ..used
            },
            translations: named
                .into_iter()
                .flat_map(|named| self.origins.all_of(named))
                .collect(),
            description: built.cloned(),
        })
    }

    pub(crate) fn successors(&self) -> Successors {
        self.versions.lock().0.clone()
    }

    /// Takes note of one of the host's programs. Returns what that changed, to be saved.
    pub(crate) fn note_program(&self, translation: Translation) -> Vec<Entry> {
        let (successors, sightings) = &mut *self.versions.lock();
        let sightings = sightings.get_or_insert_with(|| {
            let saved = self
                .programs
                .places()
                .into_iter()
                .map(|place| place.translation);
            Sightings::new(saved.chain(self.origins.translations.values().copied()))
        });
        sightings.note(translation, successors)
    }

    /// Whether the two copies of the player's archive differ, or a program could be read from
    /// neither. It reads both to their ends, and belongs after the list's programs are prepared.
    pub(crate) fn is_damaged(&self, go_on: &dyn Fn() -> bool) -> bool {
        let differ = |home: &Home| archives::differ(&copies(&home.path(), "foz"), go_on);
        let own = self.own.lock().take();
        own.is_some_and(|own| own.has_lost_a_program())
            || self
                .home
                .as_ref()
                .is_some_and(|home| differ(home).unwrap_or(false))
    }
}

fn copies(folder: &Path, extension: &str) -> [PathBuf; 2] {
    ["list", "list-copy"].map(|name| folder.join(name).with_extension(extension))
}

/// A copy that a newer version owns is no failure, as long as the other took the change.
fn any_saved(results: [Result<(), StoreError>; 2]) -> Result<(), StoreError> {
    match results {
        [Err(StoreError::Newer), other] | [other, Err(StoreError::Newer)] => other,
        [first, second] => first.and(second),
    }
}
