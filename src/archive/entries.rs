//! The entries of a set of files, indexed only as far as callers have needed.

use std::sync::OnceLock;

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashSet;

use super::container::{Header, Name, Tag};
use super::file::ArchiveFile;
pub(super) use super::index::Entry;
use super::index::{Findings, Index};
use super::{ArchiveError, code};
use crate::description::hash_words;
use crate::description::json::format_hash;

/// Why one entry's bytes are not to be had.
pub(super) enum Fault {
    Damaged(String),
    /// The entry itself may be sound.
    Unavailable(ArchiveError),
}

pub(super) struct Entries {
    pub files: Vec<ArchiveFile>,
    index: Mutex<Index>,
    collisions: OnceLock<Vec<u64>>,
    namesakes: OnceLock<Vec<Entry>>,
}

impl Entries {
    pub fn new(files: Vec<ArchiveFile>) -> Self {
        Self {
            index: Mutex::new(Index::new(&files)),
            files,
            collisions: OnceLock::new(),
            namesakes: OnceLock::new(),
        }
    }

    /// Each distinct entry, in file order.
    pub fn iter(&self) -> impl Iterator<Item = Entry> {
        (0..).map_while(|place| self.nth(place))
    }

    pub fn nth(&self, place: usize) -> Option<Entry> {
        self.search(|index| index.firsts.get(place).copied())
            .or_else(|| {
                let firsts = self.index.lock().firsts.len();
                self.namesakes().get(place - firsts).copied()
            })
    }

    pub fn find(&self, name: Name) -> Option<Entry> {
        self.find_any(&[name])
    }

    pub fn find_any(&self, names: &[Name]) -> Option<Entry> {
        self.search(|index| names.iter().find_map(|&name| index.first(name)))
    }

    /// The entry of that name in `file`, or else the first in any other.
    pub fn find_near(&self, name: Name, file: u32) -> Option<Entry> {
        self.search(|index| {
            let own = index.named(name).find(|entry| entry.file == file);
            own.or_else(|| {
                index
                    .first(name)
                    .filter(|_| index.findings.len() > file as usize)
            })
        })
    }

    /// Indexes further until `look` finds something, or the files end.
    fn search(&self, look: impl Fn(&Index) -> Option<Entry>) -> Option<Entry> {
        let mut index = self.index.lock();
        loop {
            match look(&index) {
                None if index.advance(&self.files) => {}
                found => return found,
            }
        }
    }

    fn whole_index(&self) -> MutexGuard<'_, Index> {
        let mut index = self.index.lock();
        while index.advance(&self.files) {}
        index
    }

    /// Indexes the rest, and says what each file holds.
    pub fn index_all(&self) -> Result<Vec<Findings>, ArchiveError> {
        let index = self.whole_index();
        index
            .error(&self.files)
            .map_or(Ok(index.findings.clone()), Err)
    }

    /// The first entry of each name with this tag.
    pub fn tagged(&self, tag: Tag) -> Vec<Entry> {
        let index = self.whole_index();
        let firsts = index.firsts.iter().copied();
        firsts.filter(|entry| entry.header.tag == tag).collect()
    }

    pub fn count(&self, tag: Tag) -> usize {
        let (namesakes, index) = (self.namesakes(), self.whole_index());
        let all = index.firsts.iter().chain(namesakes);
        all.filter(|entry| entry.header.tag == tag).count()
    }

    /// Every entry with this name, in file order.
    pub fn copies(&self, name: Name) -> Vec<Entry> {
        self.whole_index().named(name).collect()
    }

    /// The hashes that name several shader modules with different words. There is seldom any.
    pub fn collisions(&self) -> &[u64] {
        self.collisions.get_or_init(|| {
            let mut names = Vec::from_iter(self.whole_index().duplicates.keys().copied());
            names.retain(|&name| name.tag == Tag::MODULE && self.words_differ(name));
            names.sort_by_key(|name| name.hash);
            names.iter().map(|name| name.hash).collect()
        })
    }

    fn words_differ(&self, module: Name) -> bool {
        let mut copies = self.copies(module);
        copies.dedup_by(|next, last| next.header == last.header && next.header.has_checksum());
        let hash = |&copy: &Entry| {
            let words = code::decode(module.hash, &self.payload(copy).ok()?).ok()?;
            Some(hash_words(&words))
        };
        copies.len() > 1 && FxHashSet::from_iter(copies.iter().filter_map(hash)).len() > 1
    }

    /// The module in a collision that this entry names, if it names one.
    pub fn collision_in(&self, entry: Entry) -> Option<Name> {
        let hash = self.collisions().iter().find(|&&hash| {
            let payload = self.payload(entry).unwrap_or_default();
            String::from_utf8_lossy(&payload).contains(&format_hash(hash))
        });
        hash.copied().map(Name::module)
    }

    /// Pipelines that are no duplicates although they have an earlier one's name, since a
    /// pipeline's hash collides when that of its module does.
    fn namesakes(&self) -> &[Entry] {
        self.namesakes.get_or_init(|| {
            if self.collisions().is_empty() {
                return Vec::new();
            }
            let index = self.whole_index();
            let mut later = Vec::from_iter(index.duplicates.values().flatten().copied());
            drop(index);
            later.retain(|&it| it.header.tag.is_pipeline() && self.collision_in(it).is_some());
            later.sort_by_key(|entry| (entry.file, entry.offset));
            later
        })
    }

    /// Reads an entry, or else the first of its duplicates that can be read.
    pub fn first_sound<T>(
        &self,
        entry: Entry,
        read: impl Fn(Entry) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        read(entry).or_else(|fault| {
            let mut others = self.copies(entry.header.name());
            others.retain(|other| (other.file, other.offset) != (entry.file, entry.offset));
            others.sort_by_key(|other| other.file != entry.file);
            others
                .into_iter()
                .find_map(|other| read(other).ok())
                .ok_or(fault)
        })
    }

    pub fn is_sound(&self, name: Name) -> bool {
        let is_sound = |entry| self.first_sound(entry, |copy| self.payload(copy)).is_ok();
        self.find(name).is_some_and(is_sound)
    }

    /// The decoded payload of this very entry.
    pub fn payload(&self, entry: Entry) -> Result<Vec<u8>, Fault> {
        entry
            .header
            .decode(self.read(entry)?)
            .map_err(Fault::Damaged)
    }

    /// An entry as it is stored, if it is sound or no duplicate could be sounder.
    pub fn stored(&self, entry: Entry) -> Result<(Header, Vec<u8>), Fault> {
        // A checksum does not cover the header, so of two that differ either may be the damaged one.
        let differs = |copy: Entry| copy.header != entry.header;
        let is_in_doubt = self.whole_index().named(entry.header.name()).any(differs);
        self.first_sound(entry, |copy| {
            let stored = self.read(copy)?;
            if is_in_doubt || !copy.header.has_checksum() {
                copy.header.decode(stored.clone()).map_err(Fault::Damaged)?;
            }
            Ok((copy.header, stored))
        })
    }

    /// A message that names the entry and its file.
    pub fn explain(&self, entry: Entry, fault: Fault) -> String {
        let (name, path) = (entry.header.name(), &self.files[entry.file as usize].path);
        match fault {
            Fault::Damaged(reason) => format!("{name} in {path:?} is damaged: {reason}"),
            Fault::Unavailable(error) => format!("{name} cannot be read: {error}"),
        }
    }

    fn read(&self, entry: Entry) -> Result<Vec<u8>, Fault> {
        let (header, file) = (entry.header, &self.files[entry.file as usize]);
        header.check_size().map_err(|reason| {
            let text = format!("{:?}: {}: {reason}", file.path, header.name());
            Fault::Unavailable(ArchiveError::PastLimit(text))
        })?;
        let stored = file.read(entry.offset, header.stored as usize);
        let stored = stored
            .map_err(ArchiveError::at(&file.path))
            .map_err(Fault::Unavailable)?;
        if stored.len() < header.stored as usize {
            let reason = "the file has shrunk since it was opened";
            return Err(Fault::Damaged(reason.into()));
        }
        header.verify(&stored).map_err(Fault::Damaged)?;
        Ok(stored)
    }
}
