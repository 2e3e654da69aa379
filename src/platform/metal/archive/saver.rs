//! Turns batches into files, and halves a batch that Metal refuses.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::Metal;
use super::batches::{BATCH_PIPELINES, Batch, Entry};
use super::folder::{BatchName, Folder, Index, Stamp};

pub(super) const MAX_FOLDER_BYTES: u64 = 4 << 30;

/// An `io::Error` ends all saving for this start.
pub(super) struct Saver<M: Metal> {
    metal: Arc<M>,
    dir: PathBuf,
    stamp: Stamp,
    next_number: u64,
    bytes: u64,
}

impl<M: Metal> Saver<M> {
    pub fn new(metal: Arc<M>, dir: &Path, found: &Folder, stamp: Stamp) -> io::Result<Self> {
        fs::create_dir_all(dir)?;
        let saver = Self {
            metal,
            dir: dir.to_owned(),
            stamp,
            next_number: found.next_number,
            bytes: found.bytes(),
        };
        saver.check_room()?;
        Ok(saver)
    }

    pub fn save_or_give_up(mut self, batch: Batch<M>) -> Option<Self> {
        self.save(batch)
            .and_then(|()| self.check_room())
            .inspect_err(|error| {
                tracing::warn!(
                    "no more Metal archives are written to {:?}: {error}",
                    self.dir
                )
            })
            .ok()?;
        Some(self)
    }

    fn check_room(&self) -> io::Result<()> {
        if self.bytes < MAX_FOLDER_BYTES {
            return Ok(());
        }
        Err(io::Error::other(format!(
            "it holds {} GiB, which is the limit",
            MAX_FOLDER_BYTES >> 30
        )))
    }

    fn save(&mut self, batch: Batch<M>) -> io::Result<()> {
        let Batch {
            mut archive,
            entries,
            slow_key,
            mut refused,
            ..
        } = batch;
        let keys: Vec<u64> = entries
            .iter()
            .map(|(key, _)| *key)
            .chain(slow_key)
            .collect();
        if !keys.is_empty()
            && let Err(reason) = self.write(&mut archive, keys)?
        {
            drop(archive);
            let culprits = match slow_key {
                // If the others can be saved without the slow one, it is to blame. Otherwise it is
                // left out for now, and the next start offers it again.
                Some(slow_key) if entries.is_empty() || self.write_anew(&entries)? => {
                    vec![slow_key]
                }
                _ => self.halve(&entries)?,
            };
            if culprits.len() == BATCH_PIPELINES {
                return Err(io::Error::other(format!(
                    "Metal saves none of them: {reason:?}"
                )));
            }
            tracing::info!(
                "left {} pipelines out of a Metal archive: {reason:?}",
                culprits.len()
            );
            refused.extend(culprits);
        }
        if refused.is_empty() {
            return Ok(());
        }
        let name = self.reserve()?;
        name.write_index(&Index {
            stamp: self.stamp.clone(),
            keys: Vec::new(),
            refused,
            bytes: 0,
            checksum: 0,
        })?;
        fs::remove_file(name.archive())
    }

    /// Saves all that can be saved of `entries`, which failed together, and returns the others.
    fn halve(&mut self, entries: &[Entry<M>]) -> io::Result<Vec<u64>> {
        if let [(key, _)] = entries {
            return Ok(vec![*key]);
        }
        let mut culprits = Vec::new();
        for half in entries.chunks(entries.len().div_ceil(2)) {
            if !self.write_anew(half)? {
                culprits.extend(self.halve(half)?);
            }
        }
        Ok(culprits)
    }

    fn write_anew(&mut self, entries: &[Entry<M>]) -> io::Result<bool> {
        let mut archive = self
            .metal
            .open(None)
            .map_err(|reason| io::Error::other(format!("{reason:?}")))?;
        let added = entries
            .iter()
            .all(|(_, pipeline)| self.metal.add(&mut archive, pipeline).is_ok());
        Ok(added
            && self
                .write(&mut archive, entries.iter().map(|(key, _)| *key).collect())?
                .is_ok())
    }

    /// The inner error is Metal's refusal, and the outer one is the disk's.
    fn write(
        &mut self,
        archive: &mut M::Archive,
        keys: Vec<u64>,
    ) -> io::Result<Result<(), String>> {
        let name = self.reserve()?;
        if let Err(reason) = self.metal.save(archive, &name.archive()) {
            // Metal reports a full disk the same way, and no pipeline is to blame for that.
            let disk = fs::write(name.archive(), vec![0; 1 << 20]);
            name.remove();
            return disk.map(|()| Err(reason));
        }
        let (bytes, checksum) = name.measure()?;
        name.write_index(&Index {
            stamp: self.stamp.clone(),
            keys,
            refused: Vec::new(),
            bytes,
            checksum,
        })?;
        self.bytes += bytes;
        Ok(Ok(()))
    }

    fn reserve(&mut self) -> io::Result<BatchName> {
        let name = BatchName::reserve(&self.dir, self.next_number);
        self.next_number = self.next_number.saturating_add(1);
        name
    }
}
