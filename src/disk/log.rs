//! A file of records that grows at its end and is now and then rewritten whole.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::folder::{self, Lock, StoreError};
use super::record::{self, HEADER_BYTES, Header, Record};

/// No file that is read whole gets near this, so a larger one is refused unread.
const MAX_BYTES: u64 = 1 << 30;

pub(crate) struct Log<R> {
    path: PathBuf,
    stamp: u64,
    /// The file's length after our last write. While it holds, the tail needs no check.
    known_end: Option<u64>,
    record: PhantomData<fn() -> R>,
}

pub(crate) struct Contents<R> {
    /// `None` when there is no file yet.
    pub header: Option<Header>,
    pub records: Vec<R>,
    /// An earlier version of the format wrote the file.
    pub is_upgraded: bool,
    /// Where the last whole record ends.
    end: u64,
}

impl<R> Default for Contents<R> {
    fn default() -> Self {
        Self {
            header: None,
            records: Vec::new(),
            is_upgraded: false,
            end: 0,
        }
    }
}

impl<R: Record> Log<R> {
    pub fn new(path: PathBuf, stamp: u64) -> Self {
        Self {
            path,
            stamp,
            known_end: None,
            record: PhantomData,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Every record up to the first that is not whole.
    pub fn read(&self) -> io::Result<Contents<R>> {
        let mut contents = Contents::default();
        let mut file = match folder::open_to_read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(contents),
            other => other?,
        };
        contents.header = Some(self.header_of(&file)?);
        if contents.header != Some(Header::Current) {
            return Ok(contents);
        }
        if file.metadata()?.len() > MAX_BYTES {
            return Err(io::Error::other("it is larger than the limit of 1 GiB"));
        }
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        let earlier = record::version_in(&bytes).filter(|&version| version < R::FORMAT.version);
        let mut rest = bytes.get(HEADER_BYTES..).unwrap_or_default();
        contents.records = match earlier {
            None => std::iter::from_fn(|| record::decode(&mut rest)).collect(),
            Some(version) => {
                let next = || record::decode_with(&mut rest, |old| Some(R::upgrade(version, old)));
                std::iter::from_fn(next).flatten().collect()
            }
        };
        contents.is_upgraded = earlier.is_some();
        contents.end = (bytes.len() - rest.len()) as u64;
        Ok(contents)
    }

    /// Like [`Self::read`], for a start: a file that is of no use is named, and counts as empty.
    pub fn load(&self) -> Contents<R> {
        let contents = self.read();
        self.name_if_unusable(contents.as_ref().map(|contents| contents.header));
        contents.unwrap_or_default()
    }

    /// Whether a start can use the file. One that is of no use is named.
    pub fn is_current(&self) -> bool {
        let header = self.header();
        self.name_if_unusable(header.as_ref().copied());
        matches!(header, Ok(Some(Header::Current)))
    }

    fn name_if_unusable(&self, header: Result<Option<Header>, &io::Error>) {
        let file = &self.path;
        match header {
            Err(error) => tracing::warn!(?file, %error, "cannot read saved state"),
            Ok(Some(Header::Newer)) => tracing::warn!(?file, "{}", StoreError::Newer),
            Ok(Some(Header::Damaged)) => tracing::warn!(?file, "ignoring damaged saved state"),
            // One change of driver makes several files stale, and the store says so once.
            Ok(Some(Header::Current | Header::Stale) | None) => {}
        }
    }

    /// Adds records after the last whole one. Returns the file, for a caller that wants to sync it.
    pub fn append(&mut self, lock: &Lock, records: &[R]) -> Result<File, StoreError> {
        let mut bytes = Vec::new();
        for record in records {
            record::encode(record, &mut bytes)?;
        }
        let mut file = self.open_at_end(lock)?;
        let mut end = file.stream_position()?;
        if self.known_end.take() != Some(end) {
            let contents = self.read()?;
            if contents.is_upgraded {
                self.rewrite(lock, contents.records.iter().chain(records))?;
                return self.open_at_end(lock);
            }
            end = contents.end;
            file.set_len(end)?;
            file.seek(SeekFrom::Start(end))?;
        }
        file.write_all(&bytes)?;
        self.known_end = Some(end + bytes.len() as u64);
        Ok(file)
    }

    /// Opens the file for writing at its end, first starting it afresh unless it is current.
    pub fn open_at_end(&mut self, lock: &Lock) -> Result<File, StoreError> {
        if self.header()? != Some(Header::Current) {
            self.rewrite(lock, [])?;
        }
        let mut file = folder::open_to_write(&self.path)?;
        file.seek(SeekFrom::End(0))?;
        Ok(file)
    }

    /// Replaces the file in one step.
    pub fn rewrite<'a>(
        &mut self,
        lock: &Lock,
        records: impl IntoIterator<Item = &'a R>,
    ) -> Result<(), StoreError>
    where
        R: 'a,
    {
        if self.header()? == Some(Header::Newer) {
            return Err(StoreError::Newer);
        }
        Ok(self.replace(lock.partial()?, records)?)
    }

    /// Writes `records` to `partial`, and puts that in the file's place whatever is there.
    pub fn replace<'a>(
        &mut self,
        partial: NamedTempFile,
        records: impl IntoIterator<Item = &'a R>,
    ) -> io::Result<()>
    where
        R: 'a,
    {
        let mut out = BufWriter::new(partial.as_file());
        out.write_all(&R::FORMAT.header(self.stamp))?;
        let mut frame = Vec::new();
        for record in records {
            frame.clear();
            record::encode(record, &mut frame)?;
            out.write_all(&frame)?;
        }
        let end = out.stream_position()?;
        drop(out);
        folder::commit(partial, &self.path)?;
        self.known_end = Some(end);
        Ok(())
    }

    pub fn header(&self) -> io::Result<Option<Header>> {
        match folder::open_to_read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            file => self.header_of(&file?).map(Some),
        }
    }

    fn header_of(&self, file: &File) -> io::Result<Header> {
        let mut bytes = [0; HEADER_BYTES];
        let length = folder::read_at(file, &mut bytes, 0)?;
        Ok(R::FORMAT.check(&bytes[..length], self.stamp))
    }
}

#[cfg(test)]
mod tests {
    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::disk::record::Format;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Number<const VERSION: u32>(u8);

    impl<const VERSION: u32> Record for Number<VERSION> {
        const FORMAT: Format = Format {
            kind: *b"TEST",
            version: VERSION,
        };

        fn upgrade(_: u32, payload: &[u8]) -> Option<Self> {
            (payload[0] != 2).then_some(Self(10 * payload[0]))
        }
    }

    #[test]
    fn an_upgrade_that_drops_a_record_keeps_those_after_it() {
        let folder = tempfile::tempdir().unwrap();
        let (lock, path) = (
            Lock::take(folder.path()).unwrap(),
            folder.path().join("log"),
        );
        let old = [1, 2, 3].map(Number::<1>);
        Log::new(path.clone(), 0).append(&lock, &old).unwrap();
        let mut log = Log::new(path, 0);
        log.append(&lock, &[Number::<2>(4)]).unwrap();
        assert_eq!(log.read().unwrap().records, [10, 30, 4].map(Number));
    }
}
