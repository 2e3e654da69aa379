//! Translated programs, kept by source and translator version.
//!
//! A start reads only the small index. Each program repeats its own name and has a checksum, so
//! an index that is out of step with the data costs a translation, never a wrong program.

use std::borrow::Borrow;
use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::description::Program;
use crate::disk::folder::{self, Lock, StoreError};
use crate::disk::log::Log;
use crate::disk::record::{self, Format, HEADER_BYTES, Header, Record};

/// Past this size, the oldest programs go until half of it is left.
const MAX_DATA_BYTES: u64 = 4 << 30;
const MAX_PROGRAM_BYTES: usize = 256 << 20;

/// Names a translated program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Translation {
    pub source: u64,
    pub version: u64,
}

impl Translation {
    pub fn of(program: &Program) -> Option<Self> {
        let (source, version) = program.translation()?;
        Some(Self { source, version })
    }

    pub fn key(self) -> u64 {
        Program::translation_key(self.source, self.version)
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub translation: Translation,
    pub words: Arc<[u32]>,
}

impl Record for Kept {
    const FORMAT: Format = Format {
        kind: *b"PROG",
        version: 1,
    };
}

/// Where a program's frame lies in the data file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Place {
    pub translation: Translation,
    pub offset: u64,
    pub bytes: u32,
}

impl Record for Place {
    const FORMAT: Format = Format {
        kind: *b"PIDX",
        version: 1,
    };
}

pub(crate) struct ProgramFiles {
    index: Log<Place>,
    data: Log<Kept>,
}

/// The programs that were saved when it was opened. Any thread reads it without a lock.
#[derive(Default)]
pub(crate) struct Programs {
    places: FxHashMap<Translation, Place>,
    data: Option<File>,
}

impl Programs {
    pub fn words(&self, translation: Translation) -> Option<Arc<[u32]>> {
        let place = self.places.get(&translation)?;
        if place.bytes as usize > MAX_PROGRAM_BYTES {
            return None;
        }
        let mut frame = vec![0; place.bytes as usize];
        folder::read_at(self.data.as_ref()?, &mut frame, place.offset).ok()?;
        let kept: Kept = record::decode(&mut &frame[..])?;
        (kept.translation == translation).then_some(kept.words)
    }

    /// A program with the key that the host's own would have, and its words in memory.
    pub fn program(&self, translation: Translation) -> Option<Program> {
        let Translation { source, version } = translation;
        let program = Program::translated(source, version, || Err("no translator".into()));
        program.keep(self.words(translation)?);
        Some(program)
    }

    /// Every program, oldest first.
    pub fn places(&self) -> Vec<Place> {
        let mut places: Vec<_> = self.places.values().copied().collect();
        places.sort_unstable_by_key(|place| place.offset);
        places
    }
}

impl ProgramFiles {
    pub fn new(folder: &Path) -> Self {
        Self {
            index: Log::new(folder.join("programs.index"), 0),
            data: Log::new(folder.join("programs.data"), 0),
        }
    }

    pub fn open(&self) -> Programs {
        if !self.data.is_current() {
            return Programs::default();
        }
        let places = self.index.load().records.into_iter();
        Programs {
            places: places.map(|place| (place.translation, place)).collect(),
            data: folder::open_to_read(self.data.path()).ok(),
        }
    }

    pub fn append(&mut self, lock: &Lock, programs: &[Kept]) -> Result<(), StoreError> {
        // Data that no index can name would only pile up.
        self.index.open_at_end(lock)?;
        let data = self.data.open_at_end(lock)?;
        let places = write(&data, programs)?;
        self.index.append(lock, &places).map(drop)
    }

    /// Rewrites the files once most of them is dead weight, or they pass the limit.
    pub fn compact(
        &mut self,
        lock: &Lock,
        is_wanted: impl Fn(Translation) -> bool,
    ) -> Result<(), StoreError> {
        if [self.data.header()?, self.index.header()?] != [Some(Header::Current); 2] {
            return Ok(());
        }
        let programs = self.open();
        let Some(data) = &programs.data else {
            return Ok(());
        };
        let stored = data.metadata()?.len().saturating_sub(HEADER_BYTES as u64);
        let mut places = programs.places();
        places.retain(|place| is_wanted(place.translation));
        let mut wanted: u64 = places.iter().map(|place| u64::from(place.bytes)).sum();
        if stored <= MAX_DATA_BYTES && stored <= wanted + wanted / 2 {
            return Ok(());
        }
        let mut partial = lock.partial()?;
        partial.write_all(&Kept::FORMAT.header(0))?;
        let latest = places.into_iter().filter(|place| {
            let is_past_limit = wanted > MAX_DATA_BYTES / 2;
            wanted -= u64::from(place.bytes) * u64::from(is_past_limit);
            !is_past_limit
        });
        let kept = latest.filter_map(|Place { translation, .. }| {
            let words = programs.words(translation)?;
            Some(Kept { translation, words })
        });
        let moved = write(partial.as_file(), kept)?;
        folder::commit(partial, self.data.path())?;
        self.index.rewrite(lock, &moved)
    }
}

/// Writes at the file's position, and leaves out programs that are past the limit.
fn write(
    mut data: &File,
    programs: impl IntoIterator<Item = impl Borrow<Kept>>,
) -> std::io::Result<Vec<Place>> {
    let mut offset = data.stream_position()?;
    let mut out = BufWriter::with_capacity(256 << 10, data);
    let (mut places, mut frame) = (Vec::new(), Vec::new());
    for kept in programs {
        frame.clear();
        record::encode(kept.borrow(), &mut frame)?;
        if frame.len() <= MAX_PROGRAM_BYTES {
            out.write_all(&frame)?;
            places.push(Place {
                translation: kept.borrow().translation,
                offset,
                bytes: frame.len() as u32,
            });
            offset += frame.len() as u64;
        }
    }
    out.flush()?;
    Ok(places)
}
