//! Fossilize archives (`.foz`): reading, writing and merging lists of pipelines.
//!
//! ```no_run
//! use vk_precompile::archive::{Archive, Writer};
//!
//! let mut list = Writer::append("compute-only.foz")?;
//! for recorded in Archive::open(["game.foz", "more-archives/"])?.pipelines() {
//!     match recorded.description {
//!         Ok(description) if description.is_compute() => _ = list.write(&description)?,
//!         Ok(_) => {}
//!         Err(reason) => eprintln!("{:016x}: {reason}", recorded.hash),
//!     }
//! }
//! list.sync()?;
//! # Ok::<(), vk_precompile::archive::ArchiveError>(())
//! ```

mod application;
mod code;
mod container;
mod document;
mod entries;
mod file;
mod index;
mod merge;
mod module;
mod object;
mod reader;
mod resolve;
mod scan;
mod unread;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

pub use application::Application;
pub use merge::{Merged, merge};
pub use reader::{Archive, Counts, Kind, Recorded};
pub use writer::Writer;

pub use crate::description::Unreadable;
use crate::description::json::Unwritable;

/// Why a whole archive cannot be read or written. For one entry, see [`Unreadable`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArchiveError {
    /// A file or folder cannot be opened, read or replaced.
    #[error("{path:?}: {error}")]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        error: io::Error,
    },
    /// The file does not start as an archive does.
    #[error("{0:?} is not a Fossilize archive")]
    NotAnArchive(PathBuf),
    /// The file ends within its header, as one does that was only just created.
    #[error("{0:?} is not a Fossilize archive: it is empty, or ends within the 16-byte header")]
    NoHeader(PathBuf),
    /// The folder has no `.foz` file.
    #[error("{0:?} holds no .foz file")]
    EmptyFolder(PathBuf),
    /// The archive is of a format version other than 5 and 6.
    #[error("{path:?} is a version {version} archive; only versions 5 and 6 can be read")]
    Version {
        /// The file.
        path: PathBuf,
        /// Its version.
        version: u8,
    },
    /// The input is past a limit; the text says which.
    #[error("{0}")]
    PastLimit(String),
    /// Merging would lose something, or give a pipeline another's code; the text says what.
    #[error("cannot merge: {0}")]
    Unmergeable(String),
    /// A [`Writer`]'s output failed. It writes nothing more.
    #[error("cannot write the archive: {0}")]
    Write(io::Error),
    /// A [`Writer`] refused one pipeline. It can go on with others.
    #[error("the pipeline cannot be recorded: {0}")]
    NotRecordable(String),
}

impl ArchiveError {
    fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::Io {
            path: path.into(),
            error,
        }
    }
}

impl From<Unwritable> for ArchiveError {
    fn from(error: Unwritable) -> Self {
        match error {
            Unwritable::Refused(reason) => Self::NotRecordable(reason),
            Unwritable::Output(error) => Self::Write(error),
        }
    }
}
