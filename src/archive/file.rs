//! Finding and opening archive files.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::ArchiveError;
use super::container::{FILE_HEADER, VERSIONS_READ};
use crate::disk::folder::read_at;

/// Files beyond these are opened for each read: macOS gives a process 256 descriptors.
const FILES_KEPT_OPEN: usize = 32;

/// One archive. It is read with system calls, since a mapping faults if the file shrinks.
pub(super) struct ArchiveFile {
    pub path: PathBuf,
    /// The length when it was opened. What is appended later is not read.
    pub len: u64,
    /// It was found in a folder, so it is skipped if it cannot be read.
    pub is_optional: bool,
    file: Option<File>,
}

impl ArchiveFile {
    /// Opens files, and the `.foz` files under folders.
    ///
    /// A file found in a folder is skipped if it is unusable, and so is one that has no header yet,
    /// as long as some other file is an archive.
    pub fn open_all(paths: &[PathBuf]) -> Result<Vec<Self>, ArchiveError> {
        let (mut files, mut skipped) = (Vec::new(), Vec::new());
        for path in paths {
            let in_folder = path.is_dir();
            let mut found = Vec::new();
            if in_folder {
                list_folder(path, &mut found, &mut skipped)?;
                found.sort();
            } else {
                found.push(path.clone());
            }
            if found.is_empty() {
                skipped.push(ArchiveError::EmptyFolder(path.clone()));
            }
            for path in found {
                match Self::open(&path, files.len() < FILES_KEPT_OPEN) {
                    Ok(file) => files.push(Self {
                        is_optional: in_folder,
                        ..file
                    }),
                    Err(error @ ArchiveError::NoHeader(_)) => skipped.push(error),
                    Err(error) if in_folder => skipped.push(error),
                    Err(error) => return Err(error),
                }
            }
        }
        for error in skipped {
            if files.is_empty() {
                return Err(error);
            }
            tracing::warn!("{error}; skipped");
        }
        Ok(files)
    }

    pub fn open(path: &Path, keep_open: bool) -> Result<Self, ArchiveError> {
        let io = ArchiveError::at(path);
        // Opening a named pipe would block.
        if !fs::metadata(path).map_err(&io)?.is_file() {
            return Err(ArchiveError::NotAnArchive(path.into()));
        }
        let file = File::open(path).map_err(&io)?;
        let mut header = Vec::new();
        (&file)
            .take(FILE_HEADER.len() as u64)
            .read_to_end(&mut header)
            .map_err(&io)?;
        let magic = &FILE_HEADER[..FILE_HEADER.len() - 1];
        match header.strip_prefix(magic) {
            Some(&[version]) if VERSIONS_READ.contains(&version.into()) => Ok(Self {
                path: std::path::absolute(path)
                    .ok()
                    .filter(|_| !keep_open)
                    .unwrap_or_else(|| path.into()),
                len: file.metadata().map_err(&io)?.len(),
                is_optional: false,
                file: keep_open.then_some(file),
            }),
            Some(&[version]) => Err(ArchiveError::Version {
                path: path.into(),
                version,
            }),
            _ if magic.starts_with(&header) => Err(ArchiveError::NoHeader(path.into())),
            _ => Err(ArchiveError::NotAnArchive(path.into())),
        }
    }

    /// Up to `wanted` bytes: fewer at the end of the file, or if it has shrunk.
    pub fn read(&self, offset: u64, wanted: usize) -> io::Result<Vec<u8>> {
        let reopened;
        let file = match &self.file {
            Some(file) => file,
            None => {
                reopened = File::open(&self.path)?;
                &reopened
            }
        };
        let mut bytes = vec![0; self.len.saturating_sub(offset).min(wanted as u64) as usize];
        let filled = read_at(file, &mut bytes, offset)?;
        bytes.truncate(filled);
        Ok(bytes)
    }
}

/// Links to folders are not followed, so the walk cannot loop.
fn list_folder(
    folder: &Path,
    found: &mut Vec<PathBuf>,
    skipped: &mut Vec<ArchiveError>,
) -> Result<(), ArchiveError> {
    let io = ArchiveError::at(folder);
    for entry in fs::read_dir(folder).map_err(&io)? {
        let entry = entry.map_err(&io)?;
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if let Err(error) = list_folder(&path, found, skipped) {
                skipped.push(error);
            }
        } else if path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("foz"))
        {
            found.push(path);
        }
    }
    Ok(())
}
