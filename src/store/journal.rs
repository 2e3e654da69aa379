//! Which tasks are in flight, kept where the next start can read it if this one dies.
//!
//! Each process has a file of its own and holds a lock on it, so an unlocked file is a dead
//! process's. Writes go to the page cache, which outlives a kill; nothing is synced.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::incidents::Version1;
use crate::disk::folder;
use crate::disk::record::{self, Format, HEADER_BYTES, Header};
use crate::platform::crash::{self, Marks};
use crate::policy::{Death, Launch, Witness};

const PREFIX: &str = "journal-";
const FORMAT: Format = Format {
    kind: *b"JRNL",
    version: 2,
};
/// After the header, one slot has the launch. Each other has a task's marks and then its witness.
const SLOT_BYTES: usize = 128;
/// As many as fit in a slot. The costliest come first.
const MOST_PROGRAMS: usize = 8;

pub(super) struct Journal {
    file: NamedTempFile,
    _handlers: Option<crash::Handlers>,
}

/// A task in flight on this thread, until dropped.
pub(super) struct InFlight<'a> {
    file: &'a File,
    watch: crash::Watch<'a>,
}

impl Journal {
    pub fn create(folder: &Path, stamp: u64, launch: Launch, handlers: bool) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(PREFIX)
            .rand_bytes(12)
            .make_in(folder, |path| File::create_new(path))?;
        file.as_file().try_lock()?;
        let mut head = FORMAT.header(stamp);
        record::encode(&launch, &mut head)?;
        file.write_all(&head)?;
        crash::claim_process();
        Ok(Self {
            file,
            _handlers: handlers.then(crash::Handlers::install),
        })
    }

    pub fn enter(&self, mut witness: Witness) -> Option<InFlight<'_>> {
        witness.subject.programs.truncate(MOST_PROGRAMS);
        let mut slot = Vec::with_capacity(SLOT_BYTES);
        slot.extend(Marks::default());
        record::encode(&witness, &mut slot).ok()?;
        let file = self.file.as_file();
        let watch = crash::Watch::start(file, offset_of, witness.answers_for_other_threads)?;
        folder::write_at(file, &slot, offset_of(watch.slot())).ok()?;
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
    (HEADER_BYTES + (1 + slot) * SLOT_BYTES) as u64
}

/// `body` is what follows the header. `None` if nothing was in flight.
pub(super) fn death_in(body: &[u8], run: u64) -> Option<Death> {
    let mut slots = body.chunks(SLOT_BYTES);
    let launch = record::decode(&mut slots.next()?)?;
    let witness = |slot: &[u8]| {
        let (marks, mut frame) = slot.split_first_chunk()?;
        Some(Witness {
            signal: crash::signal_in(*marks),
            ..record::decode(&mut frame)?
        })
    };
    let in_flight: Vec<_> = slots.filter_map(witness).collect();
    (!in_flight.is_empty()).then_some(Death {
        run,
        launch,
        in_flight,
    })
}

/// A slot of version 1 has 16 bytes: a key, its CRC-32, and a byte that a crash set to 1.
pub(super) fn version_1_in(body: &[u8], run: u64) -> impl Iterator<Item = Version1> {
    body.as_chunks::<16>().0.iter().filter_map(move |slot| {
        let (key, rest) = slot.split_first_chunk()?;
        let is_whole = rest.starts_with(&crc32fast::hash(key).to_le_bytes());
        let key = u64::from_le_bytes(*key);
        is_whole.then_some(match rest[4] {
            1 => Version1::Crashed { key, run },
            _ => Version1::Interrupted { key },
        })
    })
}

/// What dead processes left behind.
#[derive(Default)]
pub(super) struct Remains {
    /// Oldest first.
    pub deaths: Vec<Death>,
    pub version_1: Vec<Version1>,
    /// To remove once the rest is saved.
    pub files: Vec<PathBuf>,
}

pub(super) fn recover(folder: &Path, stamp: u64) -> Remains {
    let mut remains = Remains::default();
    let mut paths = Vec::from_iter(folder::files_named(folder, PREFIX));
    paths.sort_by_cached_key(|path| fs::metadata(path).and_then(|file| file.modified()).ok());
    for path in paths {
        let Ok(bytes) = read_if_dead(&path) else {
            continue;
        };
        let name = path.file_name().unwrap_or_default();
        let run = xxhash_rust::xxh3::xxh3_64(name.as_encoded_bytes());
        let body = bytes.get(HEADER_BYTES..).unwrap_or_default();
        match (FORMAT.check(&bytes, stamp), record::version_in(&bytes)) {
            (Header::Newer, _) => continue,
            (Header::Stale | Header::Damaged, _) => {}
            (Header::Current, Some(1)) => remains.version_1.extend(version_1_in(body, run)),
            (Header::Current, _) => remains.deaths.extend(death_in(body, run)),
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
