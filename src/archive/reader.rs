//! Reading pipelines.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::container::{Name, Naming, Tag};
use super::entries::{Entries, Entry, Fault};
use super::file::ArchiveFile;
use super::module::Modules;
use super::resolve::Shared;
use super::{Application, ArchiveError, Unreadable};
use crate::description::{Description, Program};

/// One or more `.foz` files, read as one. Cheap to clone.
///
/// Opening reads only each file's header. Entries are indexed as they are needed, and a program's
/// words stay in the file until it is compiled.
#[derive(Clone)]
pub struct Archive {
    pub(super) entries: Arc<Entries>,
    pub(super) modules: Arc<Modules>,
    pub(super) shared: Arc<Shared>,
}

/// A pipeline's entry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The entry's name in the archive. In a list that this crate wrote, the description's key.
    pub hash: u64,
    /// What sort of pipeline it is.
    pub kind: Kind,
    /// The pipeline, unless no driver could read it. Damage to a shader module may show only
    /// when its [words](Program::words) are read.
    pub description: Result<Description, Unreadable>,
}

/// The sorts of pipeline in an archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// With a vertex or a mesh stage, or a library of parts of one.
    Graphics,
    /// With a compute stage.
    Compute,
    /// With ray tracing stages, or a library of them.
    RayTracing,
}

/// How many distinct entries an archive has, readable or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Graphics and mesh pipelines, and their libraries.
    pub graphics: usize,
    /// Compute pipelines.
    pub compute: usize,
    /// Ray tracing pipelines, and their libraries.
    pub ray_tracing: usize,
    /// Shader modules.
    pub modules: usize,
}

impl Counts {
    /// Pipelines of every kind.
    pub fn pipelines(&self) -> usize {
        self.graphics + self.compute + self.ray_tracing
    }
}

impl Kind {
    fn of(tag: Tag) -> Option<Self> {
        match tag {
            Tag::GRAPHICS => Some(Self::Graphics),
            Tag::COMPUTE => Some(Self::Compute),
            Tag::RAY_TRACING => Some(Self::RayTracing),
            _ => None,
        }
    }
}

impl Archive {
    /// Opens files, and the `.foz` files anywhere under folders. Each may name objects in another.
    ///
    /// # Errors
    /// If a path is missing, or is a file that is no archive.
    pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self, ArchiveError> {
        let paths: Vec<_> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        Ok(Self::of(ArchiveFile::open_all(&paths)?))
    }

    pub(super) fn of(files: Vec<ArchiveFile>) -> Self {
        let entries = Arc::new(Entries::new(files));
        Self {
            modules: Modules::new(entries.clone(), true),
            entries,
            shared: Arc::default(),
        }
    }

    /// The same archive, but its translated programs count as plain SPIR-V, and so never stand in
    /// for a host's translations.
    pub(crate) fn of_another_game(self) -> Self {
        Self {
            modules: Modules::new(self.entries.clone(), false),
            shared: Arc::default(),
            ..self
        }
    }

    /// Whether the words of one of its programs were asked for, and could not be read.
    pub(crate) fn has_lost_a_program(&self) -> bool {
        self.modules.has_failed.load(Relaxed)
    }

    /// Each distinct pipeline in file order, read as the iterator advances. What `nth` passes
    /// over is not read, so threads can share the work through clones.
    ///
    /// It ends early, with a warning, where [`counts`](Self::counts) gives an error.
    pub fn pipelines(&self) -> impl Iterator<Item = Recorded> + Clone + Send + use<> {
        Pipelines {
            archive: self.clone(),
            place: 0,
        }
    }

    /// The pipeline whose entry has this hash.
    pub fn pipeline(&self, hash: u64) -> Option<Recorded> {
        let named = |tag| Name { tag, hash };
        self.recorded(
            self.entries
                .find_any(&[Tag::GRAPHICS, Tag::COMPUTE, Tag::RAY_TRACING].map(named))?,
        )
    }

    /// The [key](Description::key) of each pipeline, in file order.
    ///
    /// Pipelines that this version wrote or merged are not read for it. Others are, and are left out
    /// if they are unreadable.
    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.entries
            .iter()
            .filter(|entry| entry.header.tag.is_pipeline())
            .filter_map(|entry| match entry.header.naming {
                Naming::Key => Some(entry.header.hash),
                _ => Some(self.recorded(entry)?.description.ok()?.key()),
            })
    }

    /// The program in the shader module with this hash. Another recorder's module is read to find
    /// its [key](Program::key), and gives `None` if it is damaged.
    pub fn program(&self, hash: u64) -> Option<Program> {
        let entry = self.entries.find(Name::module(hash))?;
        self.modules.program(entry, Naming::Foreign).ok()
    }

    /// Each distinct shader module, in file order, as [`program`](Self::program) gives it.
    pub fn programs(&self) -> impl Iterator<Item = Program> {
        let entries = self.entries.iter();
        entries
            .filter(|entry| entry.header.tag == Tag::MODULE)
            .filter_map(|entry| self.modules.program(entry, Naming::Foreign).ok())
    }

    /// Indexes all entries and counts them.
    ///
    /// # Errors
    /// If a file cannot be read to its end, or there are more entries than the limit.
    pub fn counts(&self) -> Result<Counts, ArchiveError> {
        self.entries.index_all()?;
        Ok(Counts {
            graphics: self.entries.count(Tag::GRAPHICS),
            compute: self.entries.count(Tag::COMPUTE),
            ray_tracing: self.entries.count(Tag::RAY_TRACING),
            modules: self.entries.count(Tag::MODULE),
        })
    }

    /// What the recording application had enabled. Of several, it is the one that Fossilize obeys,
    /// with the highest version and all the features of the others. Indexes all entries.
    pub fn application(&self) -> Option<Application> {
        let all = self.applications();
        Application::covering(&all).or_else(|| all.into_iter().next())
    }

    /// The readable application entries, lowest hash first.
    pub(super) fn applications(&self) -> Vec<Application> {
        let mut entries = self.entries.tagged(Tag::APPLICATION);
        entries.sort_by_key(|entry| entry.header.hash);
        let read = |entry| {
            self.application_in(entry)
                .inspect_err(|reason| tracing::warn!("{reason}"))
                .ok()?
        };
        entries.into_iter().filter_map(read).collect()
    }

    pub(super) fn recorded(&self, entry: Entry) -> Option<Recorded> {
        let kind = Kind::of(entry.header.tag)?;
        let description = self.description(entry, 0);
        if let Some(library) = description.as_ref().ok().filter(|it| it.is_library()) {
            _ = self.share_library(entry, Ok(library.clone()));
        }
        Some(Recorded {
            hash: entry.header.hash,
            kind,
            description,
        })
    }

    fn application_in(&self, entry: Entry) -> Result<Option<Application>, String> {
        let read = |copy| {
            Application::read(entry.header.hash, &self.entries.payload(copy)?)
                .map_err(Fault::Damaged)
        };
        let read = self.entries.first_sound(entry, read);
        read.map_err(|fault| self.entries.explain(entry, fault))
    }
}

#[derive(Clone)]
struct Pipelines {
    archive: Archive,
    /// Among entries of every kind.
    place: usize,
}

impl Iterator for Pipelines {
    type Item = Recorded;

    fn next(&mut self) -> Option<Recorded> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Recorded> {
        let entries = std::iter::from_fn(|| {
            let entry = self.archive.entries.nth(self.place)?;
            self.place += 1;
            Some(entry)
        });
        let mut pipelines = entries.filter(|entry| entry.header.tag.is_pipeline());
        let entry = pipelines.nth(skipped)?;
        self.archive.recorded(entry)
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").finish_non_exhaustive()
    }
}
