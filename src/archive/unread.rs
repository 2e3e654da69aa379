//! Pipelines that are read only once their names have shown that they are wanted.

use std::path::Path;

use super::entries::Entry;
use super::{Archive, Recorded};

pub(crate) struct Unread<'a> {
    archive: &'a Archive,
    entry: Entry,
}

impl Unread<'_> {
    pub fn hash(&self) -> u64 {
        self.entry.header.hash
    }

    pub fn read(&self) -> Option<Recorded> {
        self.archive.recorded(self.entry)
    }
}

impl Archive {
    /// As [`Self::pipelines`].
    pub(crate) fn unread(&self) -> impl Iterator<Item = Unread<'_>> {
        let pipelines = (self.entries.iter()).filter(|entry| entry.header.tag.is_pipeline());
        pipelines.map(|entry| Unread {
            archive: self,
            entry,
        })
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.entries.files.iter().map(|file| &*file.path)
    }
}
