//! A folder of batches. Each is Metal's own file and an index, and exists once its index does.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::disk::folder::{self, StoreError};
use crate::disk::log::Log;
use crate::disk::record::{Format, Header, Record};

/// Only files named so are ever read or removed, so the folder may hold other things.
const PREFIX: &str = "vk-precompile-";
const INDEX: &str = "index";
const ARCHIVE: &str = "metallib";
/// A real index has a few KiB.
const MAX_INDEX_BYTES: u64 = 1 << 20;
/// A younger file without an index may be one that another process is still writing.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// What an archive's GPU code was compiled for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub os: String,
    pub gpu: String,
}

#[derive(Serialize, Deserialize)]
pub struct Index {
    pub stamp: Stamp,
    /// The pipelines in the archive. With none, there is no archive file.
    pub keys: Vec<u64>,
    /// Pipelines that Metal builds but will not archive.
    pub refused: Vec<u64>,
    pub bytes: u64,
    pub checksum: u32,
}

impl Record for Index {
    /// Version 1 was JSON, with no header.
    const FORMAT: Format = Format {
        kind: *b"MTLA",
        version: 2,
    };
}

/// The path that the two files of a batch share, but for the extension.
pub struct BatchName(PathBuf);

impl BatchName {
    /// A name that sorts by `number`, and that no other writer takes.
    pub fn reserve(dir: &Path, number: u64) -> io::Result<Self> {
        let file = tempfile::Builder::new()
            .prefix(&format!("{PREFIX}{number:010}-"))
            .suffix(&format!(".{ARCHIVE}"))
            .make_in(dir, |path| fs::File::create_new(path))?;
        Ok(Self(file.keep()?.1))
    }

    fn number(&self) -> Option<u64> {
        self.0
            .file_name()?
            .to_str()?
            .strip_prefix(PREFIX)?
            .split_once('-')?
            .0
            .parse()
            .ok()
    }

    pub fn archive(&self) -> PathBuf {
        self.0.with_extension(ARCHIVE)
    }

    fn index(&self) -> PathBuf {
        self.0.with_extension(INDEX)
    }

    /// The archive file's length and checksum.
    pub fn measure(&self) -> io::Result<(u64, u32)> {
        let bytes = fs::read(self.archive())?;
        Ok((bytes.len() as u64, crc32fast::hash(&bytes)))
    }

    /// `None` if the index is damaged.
    fn read_index(&self) -> Result<Option<Index>, StoreError> {
        let mut contents = Log::new(self.index(), 0).read()?;
        match contents.header {
            Some(Header::Current) => Ok(contents.records.pop()),
            Some(Header::Newer) => Err(StoreError::Newer),
            _ => {
                let mut json = Vec::new();
                let file = folder::open_to_read(&self.index())?;
                file.take(MAX_INDEX_BYTES).read_to_end(&mut json)?;
                Ok(serde_json::from_slice(&json).ok())
            }
        }
    }

    /// No lock is needed, since the name is this writer's alone.
    pub fn write_index(&self, index: &Index) -> io::Result<()> {
        let (dir, name) = (self.0.parent(), self.0.file_stem());
        let prefix = name.unwrap_or_default().to_string_lossy();
        let partial = folder::partial_in(dir.unwrap_or(&self.0), &prefix)?;
        Log::new(self.index(), 0).replace(partial, [index])
    }

    /// Returns whether the batch existed and now does not.
    pub fn remove(&self) -> bool {
        let removed = fs::remove_file(self.index()).is_ok();
        // A file that stays is found again as abandoned.
        let _ = fs::remove_file(self.archive());
        removed
    }
}

/// What a folder holds for one OS and GPU.
#[derive(Default)]
pub struct Folder {
    /// Newest first.
    pub usable: Vec<(BatchName, Index)>,
    pub next_number: u64,
    outdated: Vec<BatchName>,
    damaged: Vec<BatchName>,
    abandoned: Vec<PathBuf>,
    /// Left alone, since a Mac with two GPUs may start on either.
    for_other_gpus: usize,
}

impl Folder {
    /// Changes nothing. A folder that cannot be read holds nothing.
    pub fn read(dir: &Path, stamp: &Stamp) -> Self {
        let mut names: Vec<_> = folder::files_named(dir, PREFIX)
            .map(BatchName)
            .filter_map(|name| Some((name.number()?, name)))
            .collect();
        names.sort_by(|(_, a), (_, b)| b.0.cmp(&a.0));

        let mut folder = Self::default();
        for (number, name) in names {
            folder.next_number = folder.next_number.max(number.saturating_add(1));
            if name.0 == name.index() {
                folder.sort_in(name, stamp);
            } else if !name.index().exists()
                && age(&name.0).is_some_and(|age| age > ABANDONED_AFTER)
            {
                folder.abandoned.push(name.0);
            }
        }
        folder
    }

    fn sort_in(&mut self, name: BatchName, stamp: &Stamp) {
        let is_whole = |index: &Index| {
            index.keys.is_empty()
                || fs::metadata(name.archive()).is_ok_and(|file| file.len() == index.bytes)
        };
        match name.read_index() {
            Ok(Some(index)) if index.stamp.os != stamp.os => self.outdated.push(name),
            Ok(Some(index)) if index.stamp.gpu != stamp.gpu => self.for_other_gpus += 1,
            Ok(Some(index)) if is_whole(&index) => self.usable.push((name, index)),
            Ok(_) => self.damaged.push(name),
            // A later start or a newer version may read it, so it stays.
            Err(error) => tracing::debug!("skipped the Metal archive {:?}: {error}", name.0),
        }
    }

    /// Removes what no start can use, and batches whose every pipeline is in a newer one.
    pub fn remove_unusable(&mut self) {
        let remove_all =
            |names: &mut Vec<BatchName>| names.drain(..).filter(BatchName::remove).count();
        let (outdated, damaged) = (
            remove_all(&mut self.outdated),
            remove_all(&mut self.damaged),
        );
        if outdated > 0 {
            tracing::info!(
                "removed {outdated} Metal archives from before an OS update; they are made again"
            );
        }
        if damaged > 0 {
            tracing::warn!("removed {damaged} damaged Metal archives; they are made again");
        }
        for path in self.abandoned.drain(..) {
            // If this fails, the next start tries again.
            let _ = fs::remove_file(path);
        }

        let mut newer = FxHashSet::default();
        self.usable.retain(|(name, index)| {
            let known = newer.len();
            newer.extend(index.keys.iter().chain(&index.refused).copied());
            newer.len() > known || !name.remove()
        });
    }

    pub fn bytes(&self) -> u64 {
        self.usable
            .iter()
            .fold(0, |sum, (_, index)| sum.saturating_add(index.bytes))
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |list: fn(&Index) -> usize| {
            self.usable
                .iter()
                .map(|(_, index)| list(index))
                .sum::<usize>()
        };
        write!(
            f,
            "{} pipelines ({} refused) in {} batches, {} MiB; {} batches for another OS build, {} for another GPU, {} damaged",
            count(|index| index.keys.len()),
            count(|index| index.refused.len()),
            self.usable.len(),
            self.bytes() >> 20,
            self.outdated.len(),
            self.for_other_gpus,
            self.damaged.len(),
        )
    }
}

fn age(path: &Path) -> Option<Duration> {
    fs::metadata(path).ok()?.modified().ok()?.elapsed().ok()
}
