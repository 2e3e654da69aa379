//! The entries of a set of files, indexed only as far as callers have needed.

use std::collections::hash_map;
use std::io;
use std::path::Path;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

use super::ArchiveError;
use super::container::{Header, Name, Tag};
use super::file::ArchiveFile;
use super::scan::Scanner;

const USUAL_ENTRY_BYTES: u64 = 1024;
const LARGE_GAME_ENTRIES: u64 = 100_000;
/// Entries in all files, duplicates too.
const MOST_ENTRIES: usize = 4_000_000;
/// Here the rest is counted, so that input past the limit is refused before it is indexed.
const COUNT_AHEAD_AT: usize = 500_000;

/// Where a payload is.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub header: Header,
    offset: u64,
    file: u32,
}

/// Why one entry's bytes are not to be had.
pub(super) enum Fault {
    Damaged(String),
    /// The entry itself may be sound.
    Unavailable(ArchiveError),
}

pub(super) struct Entries {
    files: Vec<ArchiveFile>,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    /// The first entry of each name, in file order.
    entries: Vec<Entry>,
    places: FxHashMap<Name, u32>,
    /// The last duplicate of each name, in case the first is damaged.
    spares: FxHashMap<Name, Entry>,
    seen: usize,
    file: usize,
    scanner: Scanner,
    intact_len: u64,
    stopped: Option<Stop>,
}

enum Stop {
    TooManyEntries,
    Io(io::Error),
}

impl Entries {
    pub fn new(files: Vec<ArchiveFile>) -> Self {
        // Growing the table would slow the indexing of a large game.
        let bytes: u64 = files.iter().map(|file| file.len).sum();
        let likely = (bytes / USUAL_ENTRY_BYTES).min(LARGE_GAME_ENTRIES) as usize;
        let mut index = Index::default();
        index.places.reserve(likely);
        index.entries.reserve(likely);
        Self {
            files,
            index: Mutex::new(index),
        }
    }

    /// Each distinct entry, in file order.
    pub fn iter(&self) -> impl Iterator<Item = Entry> {
        (0..).map_while(|place| self.nth(place))
    }

    pub fn nth(&self, place: usize) -> Option<Entry> {
        let mut index = self.index.lock();
        while index.entries.len() <= place && index.advance(&self.files) {}
        index.entries.get(place).copied()
    }

    pub fn find(&self, name: Name) -> Option<Entry> {
        self.find_any(&[name])
    }

    pub fn find_any(&self, names: &[Name]) -> Option<Entry> {
        let mut index = self.index.lock();
        loop {
            if let Some(&place) = names.iter().find_map(|name| index.places.get(name)) {
                return Some(index.entries[place as usize]);
            }
            if !index.advance(&self.files) {
                return None;
            }
        }
    }

    /// Every entry with this tag that can be indexed.
    pub fn tagged(&self, tag: Tag) -> Vec<Entry> {
        let index = self.whole_index();
        index
            .entries
            .iter()
            .filter(|entry| entry.header.tag == tag)
            .copied()
            .collect()
    }

    fn whole_index(&self) -> MutexGuard<'_, Index> {
        let mut index = self.index.lock();
        while index.advance(&self.files) {}
        index
    }

    /// Indexes the rest. No other method may be called while the result is held.
    pub fn all(&self) -> Result<MappedMutexGuard<'_, [Entry]>, ArchiveError> {
        let index = self.whole_index();
        match &index.stopped {
            Some(stop) => Err(stop.error(&self.files[index.file].path)),
            None => Ok(MutexGuard::map(index, |index| &mut index.entries[..])),
        }
    }

    /// Where the last file's last whole entry ends.
    pub fn intact_len(&self) -> Result<u64, ArchiveError> {
        drop(self.all()?);
        Ok(self.index.lock().intact_len)
    }

    /// An entry's decoded payload.
    pub fn payload(&self, entry: Entry) -> Result<Vec<u8>, String> {
        let decode = |entry: Entry| {
            entry
                .header
                .decode(self.read(entry)?)
                .map_err(Fault::Damaged)
        };
        self.or_spare(entry, decode)
            .map_err(|fault| self.explain(entry, fault))
    }

    /// An entry as it is stored, if it is sound or no duplicate could be sounder.
    pub fn stored(&self, entry: Entry) -> Result<(Header, Vec<u8>), Fault> {
        // A checksum does not cover the header, so of two that differ either may be the damaged one.
        let spare = self.spare_of(entry);
        let is_disputed = spare.is_some_and(|spare| spare.header != entry.header);
        self.or_spare(entry, |entry| {
            let stored = self.read(entry)?;
            if is_disputed || !entry.header.has_checksum() {
                entry
                    .header
                    .decode(stored.clone())
                    .map_err(Fault::Damaged)?;
            }
            Ok((entry.header, stored))
        })
    }

    pub fn is_sound(&self, name: Name) -> bool {
        self.find(name)
            .is_some_and(|entry| self.payload(entry).is_ok())
    }

    /// A message that names the entry and its file.
    pub fn explain(&self, entry: Entry, fault: Fault) -> String {
        let (name, path) = (entry.header.name(), &self.files[entry.file as usize].path);
        match fault {
            Fault::Damaged(reason) => format!("{name} in {path:?} is damaged: {reason}"),
            Fault::Unavailable(error) => format!("{name} cannot be read: {error}"),
        }
    }

    fn spare_of(&self, entry: Entry) -> Option<Entry> {
        self.whole_index().spares.get(&entry.header.name()).copied()
    }

    fn or_spare<T>(
        &self,
        entry: Entry,
        read: impl Fn(Entry) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        read(entry).or_else(|fault| {
            let spare = self.spare_of(entry);
            spare.and_then(|spare| read(spare).ok()).ok_or(fault)
        })
    }

    fn read(
        &self,
        Entry {
            header,
            offset,
            file,
        }: Entry,
    ) -> Result<Vec<u8>, Fault> {
        let file = &self.files[file as usize];
        header.check_size().map_err(|reason| {
            let name = header.name();
            Fault::Unavailable(ArchiveError::PastLimit(format!(
                "{:?}: {name}: {reason}",
                file.path
            )))
        })?;
        let stored = file.read(offset, header.stored as usize);
        let stored = stored
            .map_err(ArchiveError::at(&file.path))
            .map_err(Fault::Unavailable)?;
        if stored.len() < header.stored as usize {
            return Err(Fault::Damaged(
                "the file has shrunk since it was opened".into(),
            ));
        }
        header.verify(&stored).map_err(Fault::Damaged)?;
        Ok(stored)
    }
}

impl Index {
    /// Takes one step, unless there are no more.
    fn advance(&mut self, files: &[ArchiveFile]) -> bool {
        let Some(file) = files.get(self.file).filter(|_| self.stopped.is_none()) else {
            return false;
        };
        match self.scanner.next(file) {
            Ok(Some(_)) if self.seen == COUNT_AHEAD_AT && self.has_too_many(files) => {
                self.stop(Stop::TooManyEntries, file);
            }
            Ok(Some((header, offset))) => self.add(Entry {
                header,
                offset,
                file: self.file as u32,
            }),
            Ok(None) => {
                self.intact_len = std::mem::take(&mut self.scanner).position();
                self.file += 1;
            }
            Err(error) => self.stop(Stop::Io(error), file),
        }
        true
    }

    /// Called with one entry scanned but not yet added.
    fn has_too_many(&self, files: &[ArchiveFile]) -> bool {
        let (mut total, start) = (self.seen + 1, Scanner::default());
        let scanners = std::iter::once(&self.scanner).chain(std::iter::repeat(&start));
        scanners.zip(&files[self.file..]).any(|(scanner, file)| {
            total += scanner.count(file, MOST_ENTRIES + 1 - total);
            total > MOST_ENTRIES
        })
    }

    fn add(&mut self, entry: Entry) {
        self.seen += 1;
        match self.places.entry(entry.header.name()) {
            hash_map::Entry::Occupied(first) => _ = self.spares.insert(*first.key(), entry),
            hash_map::Entry::Vacant(slot) => {
                slot.insert(self.entries.len() as u32);
                self.entries.push(entry);
            }
        }
    }

    fn stop(&mut self, stop: Stop, file: &ArchiveFile) {
        tracing::warn!("{}; the rest is not read", stop.error(&file.path));
        self.stopped = Some(stop);
    }
}

impl Stop {
    fn error(&self, path: &Path) -> ArchiveError {
        match self {
            Self::Io(error) => {
                ArchiveError::at(path)(io::Error::new(error.kind(), error.to_string()))
            }
            Self::TooManyEntries => ArchiveError::PastLimit(format!(
                "{path:?} and the archives with it go past the limit of {MOST_ENTRIES} entries"
            )),
        }
    }
}
