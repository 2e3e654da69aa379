//! Which translator versions the host has left behind.
//!
//! The host never says so. It shows when a source that is known under one version comes with
//! another, and the first has not been seen in this start.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use xxhash_rust::xxh3::Xxh3Default;

use super::keys::Entry;
use super::programs::Translation;
use crate::description::{Description, Program};

/// What a list's entries say about translated programs.
#[derive(Default)]
pub(crate) struct Origins {
    /// By program key, since an archive holds only the words.
    pub translations: FxHashMap<u64, Translation>,
    pub successors: Successors,
}

impl Origins {
    pub fn new<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut origins = Self::default();
        for entry in entries {
            match *entry {
                Entry::Translated(origin) => _ = origins.translations.insert(origin.key(), origin),
                Entry::Replaced { old, new } => origins.successors.replace(old, new),
                _ => {}
            }
        }
        origins
    }

    pub fn of(&self, program: &Program) -> Option<Translation> {
        Translation::of(program).or_else(|| self.translations.get(&program.key()).copied())
    }

    pub fn all_of(&self, description: &Description) -> impl Iterator<Item = Translation> {
        description
            .every_program()
            .filter_map(|program| self.of(program))
    }

    /// The description's key, unless it has translated programs. Then their sources stand in for
    /// them, so that the pipeline is still listed after the translator has changed.
    pub fn listing_key(&self, description: &Description) -> u64 {
        match self.all_of(description).next() {
            None => description.key(),
            Some(_) if description.libraries().next().is_some() => self.of_link(description),
            Some(_) => self.by_sources(description, description.state_key(), Program::key),
        }
    }

    /// A link's state holds its libraries' keys, so their programs are given one version for good.
    fn of_link(&self, link: &Description) -> u64 {
        let timeless = |program: &Program| match self.of(program) {
            Some(origin) => Some(Program::translated(origin.source, 0, || Ok(Vec::new()))),
            None => Some(program.clone()),
        };
        link.map_programs(timeless)
            .map_or(link.key(), |it| !it.key())
    }

    /// The listing key that version 0.1 gave it.
    pub fn listing_key_v1(&self, description: &Description) -> u64 {
        match self.all_of(description).next() {
            None => description.key_v1(),
            Some(_) => self.by_sources(description, description.state_key_v1(), Program::key_v1),
        }
    }

    fn by_sources(&self, description: &Description, state: u64, key: fn(&Program) -> u64) -> u64 {
        let mut hasher = Xxh3Default::new();
        hasher.update(&state.to_le_bytes());
        for program in description.programs() {
            let name = self
                .of(program)
                .map_or_else(|| key(program), |origin| origin.source);
            hasher.update(&name.to_le_bytes());
        }
        hasher.digest()
    }
}

#[derive(Clone, Default)]
pub(crate) struct Successors(FxHashMap<u64, u64>);

impl Successors {
    fn replace(&mut self, old: u64, new: u64) {
        if old == new {
            self.0.remove(&old);
        } else {
            self.0.insert(old, new);
        }
    }

    /// The version that now does the work of `version`, which may be itself.
    pub fn current(&self, version: u64) -> u64 {
        let chain = std::iter::successors(Some(version), |version| self.0.get(version).copied());
        // Seed lists and the player's may disagree, which can leave a loop.
        chain.take(self.0.len() + 1).last().unwrap_or(version)
    }

    pub fn is_current(&self, version: u64) -> bool {
        !self.0.contains_key(&version)
    }
}

#[derive(Default)]
pub(crate) struct Sightings {
    /// The versions that each source was stored under.
    stored: FxHashMap<u64, SmallVec<[u64; 2]>>,
    seen: FxHashSet<u64>,
}

impl Sightings {
    pub fn new(stored: impl Iterator<Item = Translation>) -> Self {
        let mut sightings = Self::default();
        for Translation { source, version } in stored {
            sightings.stored.entry(source).or_default().push(version);
        }
        sightings
    }

    /// Takes note of one of the host's programs. Returns what that changed, to be saved.
    pub fn note(&mut self, translation: Translation, successors: &mut Successors) -> Vec<Entry> {
        let new = translation.version;
        self.seen.insert(new);
        let mut changes = Vec::new();
        let stored = self.stored.get(&translation.source).into_iter().flatten();
        for &old in std::iter::once(&new).chain(stored) {
            let is_back = old == new && !successors.is_current(new);
            if is_back || (!self.seen.contains(&old) && successors.is_current(old)) {
                successors.replace(old, new);
                changes.push(Entry::Replaced { old, new });
            }
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(successors: &mut Successors, stored: &[(u64, u64)], seen: &[(u64, u64)]) {
        let translation = |&(source, version)| Translation { source, version };
        let mut sightings = Sightings::new(stored.iter().map(translation));
        for seen in seen {
            sightings.note(translation(seen), successors);
        }
    }

    #[test]
    fn upgrades_and_downgrades_are_followed() {
        let successors = &mut Successors::default();
        start(successors, &[(1, 10)], &[(1, 11)]);
        start(successors, &[(1, 10), (1, 11)], &[(1, 12)]);
        assert_eq!([10, 11, 12].map(|v| successors.current(v)), [12; 3]);
        start(successors, &[(1, 10), (1, 12)], &[(1, 10)]);
        assert_eq!([10, 11, 12].map(|v| successors.current(v)), [10; 3]);
    }

    #[test]
    fn translators_that_work_side_by_side_all_stay_current() {
        let successors = &mut Successors::default();
        start(successors, &[(1, 10), (2, 20)], &[(1, 10)]);
        assert!(successors.is_current(20));
        start(
            successors,
            &[(1, 10), (1, 20)],
            &[(1, 10), (1, 20), (1, 10)],
        );
        assert!(successors.is_current(10) && successors.is_current(20));
    }
}
