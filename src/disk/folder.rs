//! Files: a folder's lock, replacing a file in one step, and positioned I/O.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

const PARTIAL_PREFIX: &str = "partial-";

/// Why a stored file could not be read or written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("a newer version wrote it, so it is left as it is")]
    Newer,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The right to change the folder's files. Readers need none: they stop at a torn tail.
pub(crate) struct Lock {
    folder: PathBuf,
    _held: File,
}

impl Lock {
    /// Makes the folder if need be, and waits until no other process is writing there.
    pub fn take(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let held = open_to_write(&folder.join("lock"))?;
        held.lock()?;
        Ok(Self {
            folder: folder.to_owned(),
            _held: held,
        })
    }

    /// A file in the making that [`Self::sweep`] will find if the process is killed.
    pub fn partial(&self) -> io::Result<NamedTempFile> {
        partial_in(&self.folder, PARTIAL_PREFIX)
    }

    /// Removes what a killed process left half made.
    pub fn sweep(&self) -> io::Result<()> {
        files_named(&self.folder, PARTIAL_PREFIX).try_for_each(fs::remove_file)
    }
}

/// A file in the making, which [`commit`] puts in place and a drop removes.
pub(crate) fn partial_in(folder: &Path, prefix: &str) -> io::Result<NamedTempFile> {
    // Made by `File`, so that it has an ordinary file's permissions and attributes.
    tempfile::Builder::new()
        .prefix(prefix)
        .suffix(".partial")
        .make_in(folder, |path| File::create_new(path))
}

/// Replaces `path` in one step, so that no kill or power loss leaves half a file. Whoever has the
/// old file open goes on reading the old contents.
pub(crate) fn commit(partial: NamedTempFile, path: &Path) -> io::Result<()> {
    partial.as_file().sync_data()?;
    // On Windows, tempfile's `persist` fails if the old file is open, and `rename` does not.
    fs::rename(partial.into_temp_path(), path)
}

pub(crate) fn files_named(folder: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
}

/// Opens a plain file. Anything else is refused, since opening a pipe would never return.
pub(crate) fn open_to_read(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    File::open(path)
}

pub(crate) fn open_to_write(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    options.open(path)
}

/// Whether two files' bytes differ. False if `go_on` says to stop first.
pub(crate) fn differ(paths: [&Path; 2], go_on: &dyn Fn() -> bool) -> io::Result<bool> {
    let reader = |path| open_to_read(path).map(|file| BufReader::with_capacity(1 << 18, file));
    let (mut first, mut second) = (reader(paths[0])?, reader(paths[1])?);
    while go_on() {
        let (ours, theirs) = (first.fill_buf()?, second.fill_buf()?);
        let common = ours.len().min(theirs.len());
        if common == 0 || ours[..common] != theirs[..common] {
            return Ok(ours != theirs);
        }
        first.consume(common);
        second.consume(common);
    }
    Ok(false)
}

/// Fills `bytes` from `offset` as far as the file goes, and returns how many it read. Threads can
/// share the file.
pub(crate) fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    let mut filled = 0;
    while filled < bytes.len() {
        let (rest, at) = (&mut bytes[filled..], offset + filled as u64);
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(file, rest, at);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(file, rest, at);
        match read {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// Writes at `offset` in one system call, which a signal handler may do too.
pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_at(file, bytes, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_write(file, bytes, offset);
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn an_open_file_is_replaced_under_its_reader_and_a_failure_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let replace = |path: &Path| {
            let mut partial = partial_in(folder.path(), "").unwrap();
            partial.write_all(b"newer").unwrap();
            commit(partial, path)
        };
        let path = folder.path().join("list");
        fs::write(&path, "old").unwrap();
        let (reader, _writer) = (open_to_read(&path).unwrap(), open_to_write(&path).unwrap());
        replace(&path).unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"newer");
        let mut bytes = [0; 4];
        assert_eq!(read_at(&reader, &mut bytes, 1).unwrap(), 2);
        assert_eq!(&bytes, b"ld\0\0");

        replace(&folder.path().join("missing/list")).unwrap_err();
        assert_eq!(files_named(folder.path(), "").collect::<Vec<_>>(), [path]);
    }
}
