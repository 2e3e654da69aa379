//! Adding to the two copies of the list's archive, in time that follows what is added.

use std::fs;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::archives;
use crate::archive::{Application, Archive, Writer};
use crate::description::Description;
use crate::disk::folder::{self, StoreError};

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
        host: &Application,
        descriptions: &[Description],
    ) -> Result<(), StoreError> {
        let [first_end, second_end] = &mut self.0;
        let (first, second) = (&*copies[0], &*copies[1]);
        // After a failure the writer counts entries that the file lacks, so it is not kept.
        let append = |kept: &mut _, end: Result<End, _>, copies: &[&Path]| {
            *kept = Some(end?.append(copies, host, descriptions)?);
            Ok(())
        };
        let mut end = End::of(first, first_end.take());
        if end.as_ref().is_ok_and(|end| end.is_shared_with(second)) {
            if append(first_end, end, &[first, second]).is_ok() {
                return Ok(());
            }
            // One of them may still take it.
            end = End::of(first, None);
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
    fn is_shared_with(&self, other: &Path) -> bool {
        let len = |stamp: Option<Stamp>| stamp.map_or(0, |stamp| stamp.len);
        [len(self.left_as), len(Stamp::of(other))] == [self.offset; 2]
            && archives::open(other).is_ok_and(|found| found.is_some() == (self.offset > 0))
    }

    fn append(
        mut self,
        copies: &[&Path],
        host: &Application,
        list: &[Description],
    ) -> Result<Self, StoreError> {
        self.writer.host(host)?;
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::description::{PipelineLayout, Program};

    fn pipeline(seed: u64, words: usize) -> Description {
        let mut random = fastrand::Rng::with_seed(seed);
        let words = Vec::from_iter((0..words).map(|_| random.u32(..)));
        Description::compute(Program::new(words), PipelineLayout::default())
    }

    fn in_one_go(list: &[Description]) -> Vec<u8> {
        let mut writer = Writer::new(Vec::new()).unwrap();
        list.iter().for_each(|each| _ = writer.write(each).unwrap());
        writer.into_inner()
    }

    /// Adds the second half of four pipelines after `meanwhile`, and gives each copy's bytes.
    fn two_batches(meanwhile: impl FnOnce(&[PathBuf; 2], &[Description])) -> [Vec<u8>; 2] {
        let folder = tempfile::tempdir().unwrap();
        let (copies, list) = (super::super::copies(folder.path(), "foz"), four());
        let mut ends = Ends::default();
        ends.append(&copies, &Application::unknown(), &list[..2])
            .unwrap();
        meanwhile(&copies, &list);
        ends.append(&copies, &Application::unknown(), &list[1..])
            .unwrap();
        copies.map(|copy| fs::read(copy).unwrap())
    }

    fn four() -> Vec<Description> {
        Vec::from_iter((0..4).map(|seed| pipeline(seed, 200)))
    }

    #[test]
    fn whatever_happens_between_batches_both_copies_end_up_whole() {
        type Meanwhile = fn(&[PathBuf; 2], &[Description]);
        fn cut(copy: &Path) {
            let file = folder::open_to_write(copy).unwrap();
            file.set_len(file.metadata().unwrap().len() - 1).unwrap();
        }
        let cases: [(&str, Meanwhile); 6] = [
            ("nothing", |_, _| {}),
            ("another game adds one", |copies, list| {
                Ends::default()
                    .append(copies, &Application::unknown(), &list[2..3])
                    .unwrap()
            }),
            ("another game dies between the copies", |copies, list| {
                fs::write(&copies[0], in_one_go(&list[..3])).unwrap()
            }),
            ("both are replaced by their equals", |copies, list| {
                for copy in copies {
                    fs::remove_file(copy).unwrap();
                    fs::write(copy, in_one_go(&list[..2])).unwrap();
                }
            }),
            ("the first is cut", |copies, _| cut(&copies[0])),
            ("both are cut", |copies, _| {
                copies.iter().for_each(|copy| cut(copy))
            }),
        ];
        let whole = in_one_go(&four());
        for (what, meanwhile) in cases {
            let copies = two_batches(meanwhile);
            assert!(copies.iter().all(|bytes| *bytes == whole), "{what}");
        }
    }

    #[test]
    fn a_newer_versions_copy_of_the_same_length_is_left_alone() {
        let mut newer = in_one_go(&four()[..2]);
        newer[15] += 1;
        for place in 0..2 {
            let copies = two_batches(|copies, _| {
                fs::write(&copies[place], &newer).unwrap();
                // A file's time may be too coarse to tell two writes of one test apart.
                let file = folder::open_to_write(&copies[place]).unwrap();
                file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            });
            assert!(copies[place] == newer && copies[1 - place] == in_one_go(&four()));
        }
    }

    #[test]
    fn a_batch_of_several_parts_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let copies = super::super::copies(folder.path(), "foz");
        let list = [pipeline(1, PART_BYTES / 4), pipeline(2, 200)];
        Ends::default()
            .append(&copies, &Application::unknown(), &list)
            .unwrap();
        let whole = in_one_go(&list);
        assert!(whole.len() > PART_BYTES);
        assert!(copies.iter().all(|copy| fs::read(copy).unwrap() == whole));
    }
}
