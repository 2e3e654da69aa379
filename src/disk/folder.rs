//! The state folder: its lock, whole-file replacement and positioned I/O.

use std::fs::{self, File};
use std::io;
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

    /// A file in the making, which [`commit`] puts in place and a drop removes.
    pub fn partial(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new()
            .prefix(PARTIAL_PREFIX)
            .make_in(&self.folder, |path| File::create_new(path))
    }

    /// Removes what a killed process left half made.
    pub fn sweep(&self) -> io::Result<()> {
        files_named(&self.folder, PARTIAL_PREFIX).try_for_each(fs::remove_file)
    }
}

/// Replaces `path` in one step, so that no kill or power loss leaves half a file.
pub(crate) fn commit(partial: NamedTempFile, path: &Path) -> io::Result<()> {
    partial.as_file().sync_data()?;
    partial.persist(path)?;
    Ok(())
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

/// Reads at `offset` in one system call, so threads can share the file.
pub(crate) fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, bytes, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, bytes, offset);
}

/// Writes at `offset` in one system call, which a signal handler may do too.
pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_at(file, bytes, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_write(file, bytes, offset);
}
