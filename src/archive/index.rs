//! Where each entry of a set of files is. It grows one entry at a time.

use std::collections::hash_map;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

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
/// The longest payload in a ledger is a module identifier. No real entry is as short.
const LONGEST_MARKER: u32 = 32;

/// Where a payload is.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub header: Header,
    pub offset: u64,
    pub file: u32,
}

/// What was found in one file.
#[derive(Clone, Copy, Default)]
pub(super) struct Findings {
    pub has_entries: bool,
    /// Fossilize keeps ledgers in the same format: their entries have the names of real ones, and
    /// hold nothing, a time or an identifier. These markers are not indexed.
    pub has_markers: bool,
    /// Where its last whole entry ends.
    pub intact_len: u64,
}

#[derive(Default)]
pub(super) struct Index {
    /// The first entry of each name, in file order.
    pub firsts: Vec<Entry>,
    places: FxHashMap<Name, u32>,
    /// The later entries of each name: at most two from each file.
    pub duplicates: FxHashMap<Name, SmallVec<[Entry; 1]>>,
    /// One for each file that has been scanned to its end.
    pub findings: Vec<Findings>,
    current: Findings,
    scanner: Scanner,
    seen: usize,
    stopped: Option<Stop>,
}

enum Stop {
    TooManyEntries,
    Io(io::Error),
}

impl Index {
    pub fn new(files: &[ArchiveFile]) -> Self {
        // Growing the table would slow the indexing of a large game.
        let bytes: u64 = files.iter().map(|file| file.len).sum();
        let likely = (bytes / USUAL_ENTRY_BYTES).min(LARGE_GAME_ENTRIES) as usize;
        let mut index = Self::default();
        index.places.reserve(likely);
        index.firsts.reserve(likely);
        index
    }

    pub fn first(&self, name: Name) -> Option<Entry> {
        Some(self.firsts[*self.places.get(&name)? as usize])
    }

    /// The entries with this name so far, in file order.
    pub fn named(&self, name: Name) -> impl Iterator<Item = Entry> {
        let later = std::iter::once(name).filter_map(|name| self.duplicates.get(&name));
        self.first(name).into_iter().chain(later.flatten().copied())
    }

    /// Why the index ends before the files do, if it does.
    pub fn error(&self, files: &[ArchiveFile]) -> Option<ArchiveError> {
        Some(
            self.stopped
                .as_ref()?
                .error(&files[self.findings.len()].path),
        )
    }

    /// Takes one step, unless there are no more.
    pub fn advance(&mut self, files: &[ArchiveFile]) -> bool {
        let place = self.findings.len();
        let Some(file) = files.get(place).filter(|_| self.stopped.is_none()) else {
            return false;
        };
        match self.scanner.next(file) {
            Ok(Some(_)) if self.seen == COUNT_AHEAD_AT && self.has_too_many(&files[place..]) => {
                self.stop(Stop::TooManyEntries, file);
            }
            Ok(Some((header, offset))) => {
                self.seen += 1;
                if is_marker(header, offset, file) {
                    self.current.has_markers = true;
                } else {
                    let file = place as u32;
                    self.add(Entry {
                        header,
                        offset,
                        file,
                    });
                }
            }
            Ok(None) => self.end_file(),
            Err(error) if file.is_optional => {
                tracing::warn!("{:?}: {error}; the rest of it is skipped", file.path);
                self.end_file();
            }
            Err(error) => self.stop(Stop::Io(error), file),
        }
        true
    }

    fn end_file(&mut self) {
        self.current.intact_len = std::mem::take(&mut self.scanner).position();
        self.findings.push(std::mem::take(&mut self.current));
    }

    /// Called with one entry of the first of these files scanned but not yet added.
    fn has_too_many(&self, files: &[ArchiveFile]) -> bool {
        let (mut total, start) = (self.seen + 1, Scanner::default());
        let scanners = std::iter::once(&self.scanner).chain(std::iter::repeat(&start));
        scanners.zip(files).any(|(scanner, file)| {
            total += scanner.count(file, MOST_ENTRIES + 1 - total);
            total > MOST_ENTRIES
        })
    }

    fn add(&mut self, entry: Entry) {
        self.current.has_entries = true;
        match self.places.entry(entry.header.name()) {
            hash_map::Entry::Vacant(slot) => {
                slot.insert(self.firsts.len() as u32);
                self.firsts.push(entry);
            }
            hash_map::Entry::Occupied(first) => {
                let later = self.duplicates.entry(*first.key()).or_default();
                match &mut later[..] {
                    [.., before, last] if before.file == entry.file => *last = entry,
                    _ => later.push(entry),
                }
            }
        }
    }

    fn stop(&mut self, stop: Stop, file: &ArchiveFile) {
        tracing::warn!("{}; the rest is not read", stop.error(&file.path));
        self.stopped = Some(stop);
    }
}

/// Whether a sound entry holds no document, although its tag calls for one.
fn is_marker(header: Header, offset: u64, file: &ArchiveFile) -> bool {
    let payload = || {
        let stored = file.read(offset, header.stored as usize).ok()?;
        header.verify(&stored).ok()?;
        header.decode(stored).ok()
    };
    header.tag.0 <= Tag::RAY_TRACING.0
        && header.decoded <= LONGEST_MARKER
        && header.check_size().is_ok()
        && payload().is_some_and(|payload| !payload.starts_with(b"{\""))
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
