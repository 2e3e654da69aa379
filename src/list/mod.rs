//! The prewarm list: what play used, in first-use order.
//!
//! It is the one thing in the folder that cannot be made again, so it is kept twice. Keys are in
//! a small file that a start reads at once, and descriptions in a Fossilize archive.

mod appending;
mod archives;
mod home;
mod keys;
pub(crate) mod programs;
mod saving;
mod versions;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::archive::Archive;
use crate::description::{Description, Program, Unreadable};
use crate::disk::folder::StoreError;
use home::Home;
pub(crate) use keys::Entry;
use programs::{Programs, Translation};
pub(crate) use saving::{ListFiles, Use};
pub(crate) use versions::Origins;
use versions::{Sightings, Successors};

/// How long a start may spend on the keys in seed archives. What lies beyond is listed a moment
/// later, when its description is read.
const SEED_KEYS_TIME: Duration = Duration::from_millis(40);

/// The player's list and the seed lists, as they were at the start.
pub(crate) struct List {
    keys: FxHashSet<u64>,
    /// Those that version 0.1 wrote, in a seed or in a list that has yet to be mended.
    keys_v1: FxHashSet<u64>,
    origins: Origins,
    /// The sightings are made on first use, which is on a worker.
    versions: Mutex<(Successors, Option<Sightings>)>,
    programs: Arc<Programs>,
    home: Option<Home>,
    seeds: Vec<Archive>,
    /// The player's archive, from when it is read until it is checked.
    own: Mutex<Option<Archive>>,
    needs_mending: bool,
}

impl List {
    pub(crate) fn open(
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
        let home = files.map(|files| files.home.clone());
        if let Some(home) = &home
            && let Some(own) = home.guest_folder()
        {
            tracing::info!(
                "the state folder has another game's translations: this one's list goes to {own:?}"
            );
            let owners = keys::KeyFiles::new(home.top()).load().0.into_iter();
            entries.extend(owners.filter(|it| matches!(it, Entry::Used(_) | Entry::UsedV1(_))));
        }
        // The player's entries come last, so that they overrule a seed's translator versions.
        let (own, needs_mending) = files.map(|files| files.keys.load()).unwrap_or_default();
        entries.extend(own);
        let (mut used, mut keys_v1) = (Vec::new(), FxHashSet::default());
        for entry in &entries {
            match *entry {
                Entry::Used(key) => used.push(key),
                Entry::UsedV1(key) => _ = keys_v1.insert(key),
                Entry::Translated(_) | Entry::Replaced { .. } => {}
            }
        }
        let origins = Origins::new(&entries);
        let started = Instant::now();
        let seed_keys = archives.iter().flat_map(Archive::keys).enumerate();
        let seed_keys = seed_keys
            .take_while(|(at, _)| *at == 0 || started.elapsed() < SEED_KEYS_TIME)
            .map(|(_, key)| key);
        Self {
            keys: used.into_iter().chain(seed_keys).collect(),
            keys_v1,
            versions: Mutex::new((origins.successors.clone(), None)),
            origins,
            programs,
            home,
            seeds: archives,
            own: Mutex::default(),
            needs_mending,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.keys.is_empty() && !self.has_old_keys()
    }

    pub fn has_old_keys(&self) -> bool {
        !self.keys_v1.is_empty()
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

    pub fn contains(&self, key: u64, description: Option<&Description>) -> bool {
        let by_source = |it| self.keys.contains(&self.origins.listing_key(it));
        let key_v1 = || description.map_or(key, |it| self.origins.listing_key_v1(it));
        !self.is_empty()
            && (self.keys.contains(&key)
                || description.is_some_and(by_source)
                || (self.has_old_keys() && self.keys_v1.contains(&key_v1())))
    }

    pub(crate) fn needs_mending(&self) -> bool {
        self.needs_mending
    }

    /// `named` is the host's description where that is not the one that was built. Only the host's
    /// is sure to tell where its programs came from. `None` if no later start could know the key.
    pub(crate) fn use_of(
        &self,
        key: u64,
        built: Option<&Description>,
        named: Option<&Description>,
    ) -> Option<Use> {
        let named = named.or(built);
        named.is_none_or(Description::is_recordable).then(|| Use {
            key: named.map_or(key, |named| self.origins.listing_key(named)),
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

    /// Gives the player's descriptions and then the seeds', each once, until `take` says no.
    /// Returns whether the player's archives hold something that a rewrite would drop.
    pub(crate) fn read(&self, mut take: impl FnMut(Description) -> bool) -> bool {
        let (own, owners) = self.home.as_ref().map(open_in).unwrap_or_default();
        self.own.lock().clone_from(&own);
        let others = self.seeds.iter().chain(&owners).map(|other| (other, false));
        let lists = own.iter().map(|own| (own, true)).chain(others);
        let (mut given, mut renewed) = (FxHashSet::default(), FxHashMap::default());
        let mut needs_rewrite = false;
        for (archive, is_own) in lists {
            let (mut skipped, mut first_reason) = (0, None);
            for recorded in archive.pipelines() {
                let description = match recorded.description {
                    Ok(description) => description,
                    Err(reason) => {
                        needs_rewrite |= is_own && matches!(reason, Unreadable::Damaged(_));
                        skipped += 1;
                        first_reason.get_or_insert_with(|| reason.to_string());
                        continue;
                    }
                };
                // An entry of an earlier version must be renamed, or play would add it again.
                needs_rewrite |= is_own && recorded.hash != description.key();
                let Some(description) = self.up_to_date(description, &mut renewed) else {
                    continue;
                };
                if !given.insert(description.key()) {
                    // Play has recorded it again since the translator changed.
                    needs_rewrite |= is_own;
                } else if !take(description) {
                    return false;
                }
            }
            if let Some(first) = first_reason {
                let list = if is_own { "the list" } else { "a seed list" };
                tracing::warn!(
                    pipelines = skipped,
                    first,
                    "skipped unreadable pipelines in {list}"
                );
            }
        }
        needs_rewrite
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
        let programs: Vec<_> = description.programs().map(renew).collect::<Option<_>>()?;
        Some(description.with_programs(&programs))
    }
}

/// This game's archive and, if it is a guest in the folder, the owner's.
fn open_in(home: &Home) -> (Option<Archive>, Option<Archive>) {
    let open = |folder: &Path| archives::open_both(&copies(folder, "foz"));
    let top = open(home.top());
    match home.guest_folder() {
        Some(own) => (open(&own), top.map(Archive::of_another_game)),
        None => (top, None),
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
