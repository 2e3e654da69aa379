//! Reading pipelines.

use std::any::Any;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::container::{Name, Tag};
use super::entries::{Entries, Entry, Fault};
use super::file::ArchiveFile;
use super::json::{Json, Node, read_member};
use super::module::Modules;
use super::reference::Stored;
use super::{Application, ArchiveError, Unreadable, document};
use crate::description::{Description, Object, Program, State};

/// Flags of a recording that mean nothing in a replay: allow derivatives, and capture statistics,
/// internal representations and data.
const RECORDING_FLAGS: u32 = 0x2 | 0x40 | 0x80 | 0x8000_0000;

/// One or more `.foz` files, read as one. Cheap to clone.
///
/// Opening reads only each file's header. Entries are indexed as they are needed, and a program's
/// words stay in the file until it is compiled.
#[derive(Clone)]
pub struct Archive {
    pub(super) entries: Arc<Entries>,
    modules: Arc<Modules>,
    /// Each holds a `Result<Object<T>, Unreadable>` for its tag's `T`.
    objects: Arc<Mutex<FxHashMap<Name, Box<dyn Any + Send>>>>,
}

/// A pipeline's entry.
#[derive(Clone, Debug)]
pub struct Recorded {
    /// The entry's name in the archive. In a list that this crate wrote, the description's key.
    pub hash: u64,
    /// What sort of pipeline it is.
    pub kind: Kind,
    /// The pipeline, [validated](Description::validate). Damage to a shader module shows later,
    /// when its [words](Program::words) are read.
    pub description: Result<Description, Unreadable>,
}

/// The sorts of pipeline in an archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// With a vertex or a mesh stage.
    Graphics,
    /// With a compute stage.
    Compute,
    /// Always unsupported.
    RayTracing,
}

/// How many distinct entries an archive has, readable or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Graphics and mesh pipelines.
    pub graphics: usize,
    /// Compute pipelines.
    pub compute: usize,
    /// Ray tracing pipelines.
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
    pub(super) fn of(tag: Tag) -> Option<Self> {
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
        let entries = Arc::new(Entries::new(ArchiveFile::open_all(&paths)?));
        Ok(Self {
            modules: Modules::new(entries.clone()),
            entries,
            objects: Arc::default(),
        })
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

    /// The graphics or compute pipeline whose entry has this hash.
    pub fn pipeline(&self, hash: u64) -> Option<Recorded> {
        let named = |tag| Name { tag, hash };
        self.recorded(
            self.entries
                .find_any(&[Tag::GRAPHICS, Tag::COMPUTE].map(named))?,
        )
    }

    /// The [key](Description::key) of each pipeline, in file order.
    ///
    /// Pipelines that this crate wrote or merged are not read for it. Others are, and are left out
    /// if they are unreadable.
    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.entries
            .iter()
            .filter_map(|entry| match entry.header.keyed {
                true => Some(entry.header.hash),
                false => Some(self.recorded(entry)?.description.ok()?.key()),
            })
    }

    /// The program in the shader module with this hash.
    pub fn program(&self, hash: u64) -> Option<Program> {
        self.modules.program(hash)
    }

    /// Each distinct shader module, in file order.
    pub fn programs(&self) -> impl Iterator<Item = Program> {
        let modules = self
            .entries
            .iter()
            .filter(|entry| entry.header.tag == Tag::MODULE);
        modules.filter_map(|entry| self.program(entry.header.hash))
    }

    /// Indexes all entries and counts them.
    ///
    /// # Errors
    /// If a file cannot be read to its end, or there are more entries than the limit.
    pub fn counts(&self) -> Result<Counts, ArchiveError> {
        let entries = self.entries.all()?;
        let count = |tag| {
            entries
                .iter()
                .filter(|entry| entry.header.tag == tag)
                .count()
        };
        Ok(Counts {
            graphics: count(Tag::GRAPHICS),
            compute: count(Tag::COMPUTE),
            ray_tracing: count(Tag::RAY_TRACING),
            modules: count(Tag::MODULE),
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
        let description = match kind {
            Kind::RayTracing => Err(Unreadable::Unsupported("ray tracing pipelines".into())),
            _ => self.read(entry, |member, body| match (kind, member) {
                (Kind::Graphics, "graphicsPipelines") | (Kind::Compute, "computePipelines") => {
                    Some(self.description(entry, body))
                }
                _ => None,
            }),
        };
        Some(Recorded {
            hash: entry.header.hash,
            kind,
            description,
        })
    }

    fn description(&self, entry: Entry, body: &Node) -> Result<Description, Unreadable> {
        // The state comes first: it shows a library, which may lack the rest.
        let (mut state, stages): (_, Vec<_>) = match entry.header.tag {
            Tag::COMPUTE => (
                State::Compute(Json::read(body, self)?),
                vec![read_member(body, "stage", self)?],
            ),
            _ => (
                State::Graphics(Json::read(body, self)?),
                read_member(body, "stages", self)?,
            ),
        };
        if !entry.header.keyed {
            state.clear_flags(RECORDING_FLAGS);
        }
        let description =
            Description::new(stages.into(), read_member(body, "layout", self)?, state);
        description.validate().map(|()| description)
    }

    /// An object names only kinds below its own, so references cannot form a cycle.
    pub(super) fn object<T: Stored>(&self, hash: u64) -> Result<Object<T>, Unreadable> {
        let name = Name { tag: T::TAG, hash };
        if let Some(known) = self
            .objects
            .lock()
            .get(&name)
            .and_then(|known| known.downcast_ref())
        {
            return Result::clone(known);
        }
        let object = match self.entries.find(name) {
            Some(entry) => self
                .read(entry, |member, body| T::read_body(member, body, self))
                .map(T::into),
            None => Err(Unreadable::Damaged(document::missing(name))),
        };
        self.objects.lock().insert(name, Box::new(object.clone()));
        object
    }

    /// Reads an entry's body from the first member of its document that `read` knows.
    fn read<T>(
        &self,
        entry: Entry,
        read: impl Fn(&str, &Node) -> Option<Result<T, Unreadable>>,
    ) -> Result<T, Unreadable> {
        let payload = self.entries.payload(entry).map_err(Unreadable::Damaged)?;
        let outcome = || {
            let document: Node = document::parse(&payload).map_err(Unreadable::Damaged)?;
            document::check_version(document["version"].integer()).map_err(Unreadable::Damaged)?;
            let found = document.members().find_map(|(member, bodies)| {
                read(
                    member,
                    document::body_of(entry.header.hash, bodies.members())?,
                )
            });
            found.unwrap_or_else(|| Err(Unreadable::Damaged(document::NO_BODY.into())))
        };
        outcome().map_err(|error| match error {
            Unreadable::Damaged(reason) => {
                Unreadable::Damaged(self.entries.explain(entry, Fault::Damaged(reason)))
            }
            unsupported => unsupported,
        })
    }

    fn application_in(&self, entry: Entry) -> Result<Option<Application>, String> {
        Application::read(entry.header.hash, &self.entries.payload(entry)?)
            .map_err(|reason| self.entries.explain(entry, Fault::Damaged(reason)))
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
        let mut pipelines = entries.filter(|entry| Kind::of(entry.header.tag).is_some());
        let entry = pipelines.nth(skipped)?;
        self.archive.recorded(entry)
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").finish_non_exhaustive()
    }
}
