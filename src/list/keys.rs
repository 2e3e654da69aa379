//! The keys of the pipelines that play used and their times, small enough to read before the first compile.

use std::cmp::Reverse;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::copies;
use super::programs::Translation;
use crate::disk::folder::{self, Lock, StoreError};
use crate::disk::log::{Contents, Log};
use crate::disk::record::{Format, Header, Record};
use crate::policy::{FirstUse, ListEntry, SceneUse, Summary};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Entry {
    /// A pipeline with no times: a closure's key, or a description's listing key.
    Used(u64),
    /// Where a listed program came from.
    Translated(Translation),
    /// The host translates with `new` what it once translated with `old`. Equal versions say
    /// that this one is in use again.
    Replaced {
        old: u64,
        new: u64,
    },
    /// As `Used`, with the key that version 0.1 gave. Mending the list replaces it.
    UsedV1(u64),
    /// A numbered start has begun to play this build of the game.
    Started {
        start: u32,
        game: u64,
    },
    FirstUse {
        start: u32,
        used: FirstUse,
    },
    /// What is known of all starts up to this one. It replaces their own records, and the two
    /// kinds below belong to it.
    Summary {
        start: u32,
        summary: Summary,
    },
    Listed(ListEntry),
    InScene(SceneUse),
}

impl Entry {
    pub fn is_of_translations(&self) -> bool {
        matches!(self, Self::Translated(_) | Self::Replaced { .. })
    }
}

impl Record for Entry {
    const FORMAT: Format = Format {
        kind: *b"KEYS",
        version: 2,
    };

    fn upgrade(_: u32, payload: &[u8]) -> Option<Self> {
        match postcard::from_bytes(payload).ok()? {
            Self::Used(key) => Some(Self::UsedV1(key)),
            other => Some(other),
        }
    }
}

pub(crate) struct KeyFiles {
    copies: [Log<Entry>; 2],
}

impl KeyFiles {
    pub fn new(folder: &Path) -> Self {
        Self {
            copies: copies(folder, "keys").map(|path| Log::new(path, 0)),
        }
    }

    /// Every entry of either copy, and whether the copies need mending.
    pub fn load(&self) -> (Vec<Entry>, bool) {
        let first = self.copies[0].load();
        // Comparing the copies takes far less time than decoding the second.
        let paths = self.copies.each_ref().map(Log::path);
        if !first.records.is_empty() && folder::differ(paths, &|| true).is_ok_and(|differ| !differ)
        {
            return of_equal_copies(first);
        }
        unite([first, self.copies[1].load()])
    }

    pub fn append(&mut self, lock: &Lock, entries: &[Entry]) -> Result<(), StoreError> {
        // One copy is safe on disk before the other is touched.
        super::any_saved(
            self.copies
                .each_mut()
                .map(|copy| Ok(copy.append(lock, entries)?.sync_data()?)),
        )
    }

    /// Like [`Self::load`], but a copy that cannot be read is an error.
    pub fn read(&self) -> io::Result<Vec<Entry>> {
        Ok(unite([self.copies[0].read()?, self.copies[1].read()?]).0)
    }

    /// Gives both copies these entries, each once.
    pub fn rewrite(&mut self, lock: &Lock, mut entries: Vec<Entry>) -> Result<(), StoreError> {
        let (mut versions, mut seen) = (FxHashSet::default(), FxHashSet::default());
        // Only the last successor of each version counts.
        entries.reverse();
        entries.retain(
            |entry| !matches!(entry, Entry::Replaced { old, .. } if !versions.insert(*old)),
        );
        entries.reverse();
        entries.retain(|entry| seen.insert(*entry));
        super::any_saved(
            self.copies
                .each_mut()
                .map(|copy| copy.rewrite(lock, &entries)),
        )
    }
}

fn of_equal_copies(copy: Contents<Entry>) -> (Vec<Entry>, bool) {
    let has_old_keys = (copy.records.iter()).any(|entry| matches!(entry, Entry::UsedV1(_)));
    (copy.records, copy.is_upgraded || has_old_keys)
}

fn unite(mut copies: [Contents<Entry>; 2]) -> (Vec<Entry>, bool) {
    let is_ours = copies.iter().all(|copy| copy.header != Some(Header::Newer));
    if copies[0].records == copies[1].records {
        let [mut first, second] = copies;
        first.is_upgraded |= second.is_upgraded;
        return of_equal_copies(first);
    }
    // Of two records of one thing the first counts, so the copy that was rewritten last leads.
    let summed_up = |copy: &Contents<Entry>| match copy.records.first() {
        Some(Entry::Summary { start, .. }) => *start,
        _ => 0,
    };
    copies.sort_by_key(|copy| Reverse((summed_up(copy), copy.records.len())));
    let [fuller, other] = copies.map(|copy| copy.records);
    let known = FxHashSet::from_iter(fuller.iter().copied());
    let missing = other.into_iter().filter(|entry| !known.contains(entry));
    (fuller.into_iter().chain(missing).collect(), is_ours)
}

/// The file that has the keys and times of a list: the list itself, or one beside its archive.
pub(super) fn file_of(list: &Path) -> Option<PathBuf> {
    let beside = list.with_extension("keys");
    (is_keys(list) || beside.is_file()).then_some(beside)
}

pub(super) fn is_keys(list: &Path) -> bool {
    list.extension()
        .is_some_and(|extension| extension == "keys")
}

/// Reads a list of keys that ships with the game.
pub(super) fn read_seed(path: PathBuf) -> Result<Vec<Entry>, StoreError> {
    let contents = Log::new(path, 0).read()?;
    match contents.header {
        Some(Header::Current) => Ok(contents.records),
        Some(Header::Newer) => Err(StoreError::Newer),
        Some(_) => Err(io::Error::other("it is neither a .foz archive nor a list of keys").into()),
        None => Err(io::Error::from(io::ErrorKind::NotFound).into()),
    }
}
