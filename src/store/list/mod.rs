//! The prewarm list: what play used, in first-use order.
//!
//! It is the one thing in the folder that cannot be made again, so it is kept twice. Keys are in
//! a small file that a start reads at once, and descriptions in a Fossilize archive.

mod appending;
mod archives;
mod keys;
mod saving;
mod versions;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::programs::{Programs, Translation};
use super::programs_of;
use crate::archive::Archive;
use crate::description::{Description, Program};
use crate::disk::folder::StoreError;
pub(super) use keys::Entry;
pub(super) use saving::{ListFiles, Use};
pub(super) use versions::Origins;
use versions::{Sightings, Successors};

/// How long a start may spend on the keys in seed archives. What lies beyond is listed a moment
/// later, when its description is read.
const SEED_KEYS_TIME: Duration = Duration::from_millis(40);

/// The player's list and the seed lists, as they were at the start.
pub(crate) struct List {
    keys: FxHashSet<u64>,
    origins: Origins,
    /// The sightings are made on first use, which is on a worker.
    versions: Mutex<(Successors, Option<Sightings>)>,
    programs: Arc<Programs>,
    own: Option<[PathBuf; 2]>,
    seeds: Vec<Archive>,
    needs_mending: bool,
}

impl List {
    pub(super) fn open(
        files: Option<&ListFiles>,
        seeds: &[PathBuf],
        programs: Arc<Programs>,
    ) -> Self {
        let (mut entries, mut archives) = (Vec::new(), Vec::new());
        for seed in seeds {
            let read = if seed
                .extension()
                .is_some_and(|extension| extension == "keys")
            {
                let read = keys::read_seed(seed.clone()).map_err(|error| error.to_string());
                read.map(|read| entries.extend(read))
            } else {
                let read = Archive::open([seed]).map_err(|error| error.to_string());
                read.map(|archive| archives.push(archive))
            };
            if let Err(error) = read {
                tracing::warn!(?seed, error, "cannot read a seed list");
            }
        }
        // The player's entries come last, so that its word on translator versions holds.
        let (own, needs_mending) = files.map(|files| files.keys.load()).unwrap_or_default();
        entries.extend(own);
        let used = entries.iter().filter_map(|entry| match *entry {
            Entry::Used(key) => Some(key),
            _ => None,
        });
        let origins = Origins::new(&entries);
        let started = Instant::now();
        let seed_keys = archives.iter().flat_map(Archive::keys).enumerate();
        let seed_keys = seed_keys
            .take_while(|(at, _)| *at == 0 || started.elapsed() < SEED_KEYS_TIME)
            .map(|(_, key)| key);
        Self {
            keys: used.chain(seed_keys).collect(),
            versions: Mutex::new((origins.successors.clone(), None)),
            origins,
            programs,
            own: files.map(|files| files.archives.clone()),
            seeds: archives,
            needs_mending,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// Whether [`Self::read`] may have anything to give.
    pub fn has_descriptions(&self) -> bool {
        !self.seeds.is_empty() || self.own.iter().flatten().any(|copy| copy.exists())
    }

    pub fn contains(&self, key: u64, description: Option<&Description>) -> bool {
        let by_source = |description| self.keys.contains(&self.origins.listing_key(description));
        !self.is_empty() && (self.keys.contains(&key) || description.is_some_and(by_source))
    }

    pub(super) fn needs_mending(&self) -> bool {
        self.needs_mending
    }

    /// `named` is the host's description where that is not the one that was built. Only the host's
    /// is sure to tell where its programs came from.
    pub(super) fn use_of(
        &self,
        key: u64,
        built: Option<&Description>,
        named: Option<&Description>,
    ) -> Use {
        let named = named.or(built);
        Use {
            key: named.map_or(key, |named| self.origins.listing_key(named)),
            translations: named
                .into_iter()
                .flat_map(|named| self.origins.all_of(named))
                .collect(),
            description: built.filter(|built| built.is_recordable()).cloned(),
        }
    }

    pub(super) fn successors(&self) -> Successors {
        self.versions.lock().0.clone()
    }

    /// Takes note of one of the host's programs. Returns what that changed, to be saved.
    pub(super) fn note_program(&self, translation: Translation) -> Vec<Entry> {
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

    /// Gives the player's descriptions and then the seeds', each once, until `take` says no.
    /// Returns whether the player's archives hold something that a rewrite would drop.
    pub(super) fn read(&self, mut take: impl FnMut(Description) -> bool) -> bool {
        let refused =
            |file: &Path, error| tracing::warn!(?file, %error, "cannot read a copy of the list");
        let own = self
            .own
            .as_ref()
            .and_then(|copies| archives::open_both(copies, refused));
        let lists = own
            .iter()
            .map(|own| (own, true))
            .chain(self.seeds.iter().map(|seed| (seed, false)));
        let (mut given, mut renewed) = (FxHashSet::default(), FxHashMap::default());
        let mut has_dead_weight = false;
        for (archive, is_own) in lists {
            let mut sieve = archives::Sieve::default();
            for description in archive
                .pipelines()
                .filter_map(|recorded| sieve.sift(recorded))
            {
                let Some(description) = self.up_to_date(description, &mut renewed) else {
                    continue;
                };
                if !given.insert(description.key()) {
                    // Play has recorded it again since the translator changed.
                    has_dead_weight |= is_own;
                } else if !take(description) {
                    return false;
                }
            }
            sieve.report(if is_own { "the list" } else { "a seed list" });
            has_dead_weight |= is_own && sieve.damaged > 0;
        }
        has_dead_weight
    }

    /// Compares the two copies of the player's archive, which reads both to their ends.
    pub(super) fn copies_differ(&self, go_on: &dyn Fn() -> bool) -> bool {
        let differ = |copies| archives::differ(copies, go_on).unwrap_or(false);
        self.own.as_ref().is_some_and(differ)
    }

    /// The description with its programs at their current versions. `None` while the host has not
    /// translated one of them yet: the entry stays in the list, and sleeps.
    fn up_to_date(
        &self,
        description: Description,
        renewed: &mut FxHashMap<Translation, Option<Program>>,
    ) -> Option<Description> {
        let current = |origin: Translation| {
            let version = self.versions.lock().0.current(origin.version);
            (version != origin.version).then_some(Translation { version, ..origin })
        };
        if self
            .origins
            .all_of(&description)
            .all(|origin| current(origin).is_none())
        {
            return Some(description);
        }
        let renew = |program: &Program| match self.origins.of(program).and_then(current) {
            Some(new) => renewed
                .entry(new)
                .or_insert_with(|| self.programs.program(new))
                .clone(),
            None => Some(program.clone()),
        };
        let programs: Vec<_> = programs_of(&description)
            .map(renew)
            .collect::<Option<_>>()?;
        Some(description.with_programs(&programs))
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
