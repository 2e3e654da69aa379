//! Adding to the two copies of the list's archive, in time that follows what is added.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::archives;
use crate::archive::{Archive, Writer};
use crate::description::Description;
use crate::store::folder::{self, StoreError};

/// A long batch reaches the disk in parts, so that a kill or a deadline leaves most of it there.
const PART_BYTES: usize = 8 << 20;

/// What is known of each copy's end, kept from batch to batch.
#[derive(Default)]
pub(super) struct Ends([Option<End>; 2]);

struct End {
    /// Knows what the copy holds. Its output is what has yet to reach the file.
    writer: Writer<Vec<u8>>,
    /// Where the last whole entry ends.
    offset: u64,
    /// The file as we left it. Another process may have changed it since.
    left_as: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    len: u64,
    modified: SystemTime,
}

impl Ends {
    pub fn append(
        &mut self,
        copies: &[PathBuf; 2],
        descriptions: &[Description],
    ) -> Result<(), StoreError> {
        let [first_end, second_end] = &mut self.0;
        let (first, second) = (&*copies[0], &*copies[1]);
        // After a failure the writer is ahead of the file, so only a success puts it back.
        let append = |kept: &mut _, end: Result<End, _>, copies: &[&Path]| {
            *kept = Some(end?.append(copies, descriptions)?);
            Ok(())
        };
        let end = End::of(first, first_end.take());
        if end.as_ref().is_ok_and(|end| end.is_also_that_of(second)) {
            return append(first_end, end, &[first, second]);
        }
        let first_saved = append(first_end, end, &[first]);
        let end = End::of(second, second_end.take());
        super::any_saved([first_saved, append(second_end, end, &[second])])
    }
}

impl End {
    fn of(copy: &Path, kept: Option<Self>) -> Result<Self, StoreError> {
        let left_as = Stamp::of(copy);
        if let Some(kept) = kept.filter(|kept| kept.left_as == left_as) {
            return Ok(kept);
        }
        let (earlier, offset) = Archive::to_append_to(copy)?;
        Ok(Self {
            writer: Writer::after(Vec::new(), earlier)?,
            offset,
            left_as,
        })
    }

    /// Whether the same bytes can go to both. Damage within a copy is mended at the next start.
    fn is_also_that_of(&self, other: &Path) -> bool {
        let len = |stamp: Option<Stamp>| stamp.map_or(0, |stamp| stamp.len);
        [len(self.left_as), len(Stamp::of(other))] == [self.offset; 2]
            && archives::open(other).is_ok_and(|found| found.is_some() == (self.offset > 0))
    }

    fn append(mut self, copies: &[&Path], list: &[Description]) -> Result<Self, StoreError> {
        for description in list {
            if !self.writer.held_already(description) {
                archives::write(&mut self.writer, description)?;
            }
            if self.writer.output().len() >= PART_BYTES {
                self.flush(copies)?;
            }
        }
        self.flush(copies)?;
        self.left_as = Stamp::of(copies[0]);
        Ok(self)
    }

    fn flush(&mut self, copies: &[&Path]) -> std::io::Result<()> {
        let bytes = std::mem::take(self.writer.output());
        for copy in copies.iter().filter(|_| !bytes.is_empty()) {
            let mut file = folder::open_to_write(copy)?;
            file.set_len(self.offset)?;
            file.seek(SeekFrom::End(0))?;
            file.write_all(&bytes)?;
            // One copy is safe on disk before the other is touched.
            file.sync_data()?;
        }
        self.offset += bytes.len() as u64;
        Ok(())
    }
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self {
            len: file.len(),
            modified: file.modified().ok()?,
        })
    }
}
