//! An archive's shader modules as programs, and a small cache of those read lately.
//!
//! A program's key is a strong hash of its words. Our own modules are named by their keys. Other
//! recorders' names can collide, so such a module is read once to find its key.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::code;
use super::container::{Name, Naming};
use super::document;
use super::entries::{Entries, Entry, Fault};
use crate::description::{ModuleStore, Program, hash_words, hash_words_v1};

/// A module is read for its cost, then again for each pipeline, often soon after.
const CACHED_BYTES: usize = 4 << 20;

/// An archive's modules. Its programs keep it, and so the files, open.
pub(super) struct Modules {
    entries: Arc<Entries>,
    /// If not, a translated program gets the key of its words, which no host's translation has.
    trusts_translations: bool,
    pub has_failed: AtomicBool,
    known: Mutex<Known>,
    recent: Mutex<Recent>,
}

/// What reading modules has shown.
#[derive(Default)]
struct Known {
    /// By name and file.
    contents: FxHashMap<(u64, u32), Content>,
    /// The modules that their keys do not name.
    renamed: FxHashMap<u64, Entry>,
    keys_v1: FxHashMap<u64, u64>,
}

#[derive(Clone, Copy)]
struct Content {
    hash: u64,
    /// The module's name is the hash that Fossilize gives its words.
    fits_name: bool,
}

#[derive(Default)]
struct Recent {
    words: FxHashMap<u64, Arc<[u32]>>,
    oldest_first: VecDeque<u64>,
    bytes: usize,
}

impl Modules {
    pub fn new(entries: Arc<Entries>, trusts_translations: bool) -> Arc<Self> {
        Arc::new(Self {
            entries,
            trusts_translations,
            has_failed: false.into(),
            known: Mutex::default(),
            recent: Mutex::default(),
        })
    }

    /// The program in a module. `named_by` is the naming of the pipeline that uses it.
    pub fn program(self: &Arc<Self>, entry: Entry, named_by: Naming) -> Result<Program, String> {
        let name = entry.header.hash;
        let is_translation = self.trusts_translations
            && match entry.header.naming {
                Naming::Translation => true,
                Naming::Key => false,
                // Version 0.1 marked no module, and named all but translations as Fossilize does.
                _ => named_by != Naming::Foreign && !self.content(entry)?.fits_name,
            };
        let key = if is_translation || entry.header.naming == Naming::Key {
            name
        } else {
            self.content(entry)?.hash
        };
        Ok(Program::stored(key, is_translation, self.clone()))
    }

    /// The module that the program with this key was read from, if Fossilize's hash names it and
    /// no other.
    pub fn plain_entry(&self, key: u64) -> Option<Entry> {
        let entry = *self.known.lock().renamed.get(&key)?;
        let is_unique = !self.entries.collisions().contains(&entry.header.hash);
        (is_unique && self.content(entry).ok()?.fits_name).then_some(entry)
    }

    fn content(&self, entry: Entry) -> Result<Content, String> {
        let place = (entry.header.hash, entry.file);
        if let Some(&content) = self.known.lock().contents.get(&place) {
            return Ok(content);
        }
        let words = self.read(entry, None)?;
        let content = Content {
            hash: hash_words(&words),
            fits_name: hash_words_v1(&words) == entry.header.hash,
        };
        self.recent.lock().add(content.hash, words);
        let known = &mut *self.known.lock();
        known.contents.insert(place, content);
        known.renamed.entry(content.hash).or_insert(entry);
        if entry.header.naming == Naming::Foreign {
            known.keys_v1.insert(content.hash, entry.header.hash);
        }
        Ok(content)
    }

    /// The words of the first sound copy. With a `key`, no other words will do.
    fn read(&self, entry: Entry, key: Option<u64>) -> Result<Arc<[u32]>, String> {
        let read = |copy| {
            let words = code::decode(entry.header.hash, &self.entries.payload(copy)?);
            let words = words.map_err(Fault::Damaged)?;
            if key.is_some_and(|key| key != hash_words(&words)) {
                return Err(Fault::Damaged("its code is not what it was".into()));
            }
            Ok(words)
        };
        let words = self.entries.first_sound(entry, read);
        self.has_failed.fetch_or(words.is_err(), Relaxed);
        words.map_err(|fault| self.entries.explain(entry, fault))
    }
}

impl ModuleStore for Modules {
    fn words(&self, key: u64, is_translation: bool) -> Result<Arc<[u32]>, String> {
        if let Some(words) = self.recent.lock().words.get(&key) {
            return Ok(words.clone());
        }
        let (name, renamed) = (
            Name::module(key),
            self.known.lock().renamed.get(&key).copied(),
        );
        let entry = renamed.or_else(|| self.entries.find(name));
        let entry = entry.ok_or_else(|| document::missing(name))?;
        // A translation's key says nothing of its words, so there the entry's checksum must do.
        let words = self.read(entry, Some(key).filter(|_| !is_translation))?;
        self.recent.lock().add(key, words.clone());
        Ok(words)
    }

    fn key_v1(&self, key: u64) -> u64 {
        if let Some(&old) = self.known.lock().keys_v1.get(&key) {
            return old;
        }
        let words = self.words(key, false);
        let old = words.map_or(key, |words| hash_words_v1(&words));
        self.known.lock().keys_v1.insert(key, old);
        old
    }
}

impl Recent {
    fn add(&mut self, key: u64, words: Arc<[u32]>) {
        self.bytes += size_of_val(&*words);
        if let Some(twin) = self.words.insert(key, words) {
            self.bytes -= size_of_val(&*twin);
            return;
        }
        // The newest stays whatever its size, since a giant is the dearest to inflate twice.
        while self.bytes > CACHED_BYTES
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.bytes -= self
                .words
                .remove(&oldest)
                .map_or(0, |words| size_of_val(&*words));
        }
        self.oldest_first.push_back(key);
    }
}
