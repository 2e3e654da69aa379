//! Which compiles are in flight, kept where the next start can read it if this one dies.
//!
//! Each process has a file of its own and holds a lock on it, so an unlocked file is a dead
//! process's. Writes go to the page cache, which outlives a kill; nothing is synced.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::crash;
use super::incidents::Incident;
use crate::disk::folder;
use crate::disk::record::{Format, HEADER_BYTES, Header};

const PREFIX: &str = "journal-";
const FORMAT: Format = Format {
    kind: *b"JRNL",
    version: 1,
};
/// A key, its CRC-32, and a byte that the crash hook sets.
const SLOT_BYTES: usize = 16;
const CRASHED_AT: usize = 12;

pub(super) struct Journal {
    file: NamedTempFile,
    _hook: crash::Hook,
}

/// A compile in flight on this thread, until dropped.
pub(super) struct InFlight<'a> {
    file: &'a File,
    watch: crash::Watch<'a>,
}

impl Journal {
    pub fn create(folder: &Path, stamp: u64) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(PREFIX)
            .rand_bytes(12)
            .make_in(folder, |path| File::create_new(path))?;
        file.as_file().try_lock()?;
        file.write_all(&FORMAT.header(stamp))?;
        Ok(Self {
            file,
            _hook: crash::Hook::install(),
        })
    }

    pub fn enter(&self, key: u64) -> Option<InFlight<'_>> {
        let file = self.file.as_file();
        let watch = crash::Watch::start(file, |slot| offset_of(slot) + CRASHED_AT as u64)?;
        folder::write_at(file, &encode(key), offset_of(watch.slot())).ok()?;
        Some(InFlight { file, watch })
    }

    /// Marks an orderly end. Compiles that are still in flight are then no suspects.
    pub fn close(&self) {
        // If it stays, the next start finds it and removes it.
        let _ = fs::remove_file(self.file.path());
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        // If this fails, the pipeline runs by itself once for no reason.
        let _ = folder::write_at(self.file, &[0; SLOT_BYTES], offset_of(self.watch.slot()));
    }
}

fn offset_of(slot: usize) -> u64 {
    (HEADER_BYTES + slot * SLOT_BYTES) as u64
}

fn encode(key: u64) -> [u8; SLOT_BYTES] {
    let mut slot = [0; SLOT_BYTES];
    slot[..8].copy_from_slice(&key.to_le_bytes());
    slot[8..CRASHED_AT].copy_from_slice(&crc32fast::hash(&key.to_le_bytes()).to_le_bytes());
    slot
}

fn decode(slot: &[u8; SLOT_BYTES], run: u64) -> Option<Incident> {
    let key = u64::from_le_bytes(*slot.first_chunk()?);
    (slot[..CRASHED_AT] == encode(key)[..CRASHED_AT]).then_some(match slot[CRASHED_AT] {
        crash::MARK => Incident::Crashed { key, run },
        _ => Incident::Interrupted { key },
    })
}

pub(super) fn incidents_in(slots: &[u8], run: u64) -> impl Iterator<Item = Incident> {
    slots
        .as_chunks()
        .0
        .iter()
        .filter_map(move |slot| decode(slot, run))
}

/// What dead processes left behind.
#[derive(Default)]
pub(super) struct Remains {
    pub incidents: Vec<Incident>,
    /// To remove once the incidents are saved.
    pub files: Vec<PathBuf>,
}

pub(super) fn recover(folder: &Path, stamp: u64) -> Remains {
    let mut remains = Remains::default();
    for path in folder::files_named(folder, PREFIX) {
        let Ok(bytes) = read_if_dead(&path) else {
            continue;
        };
        match FORMAT.check(&bytes, stamp) {
            Header::Newer => continue,
            Header::Stale | Header::Damaged => {}
            Header::Current => {
                let name = path.file_name().unwrap_or_default();
                let run = xxhash_rust::xxh3::xxh3_64(name.as_encoded_bytes());
                let incidents = incidents_in(&bytes[HEADER_BYTES..], run);
                remains.incidents.extend(incidents);
            }
        }
        remains.files.push(path);
    }
    remains
}

fn read_if_dead(path: &Path) -> io::Result<Vec<u8>> {
    let file = folder::open_to_read(path)?;
    file.try_lock_shared()?;
    let mut bytes = Vec::new();
    file.take(offset_of(crash::SLOTS)).read_to_end(&mut bytes)?;
    Ok(bytes)
}
