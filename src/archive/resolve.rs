//! Reading one entry, and the objects and libraries that it names.

use std::any::Any;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::container::{Name, Naming, Tag};
use super::entries::{Entry, Fault};
use super::object::Stored;
use super::{Archive, Unreadable, document};
use crate::description::json::{Json, Node, Resolve, Source, read_member};
use crate::description::{DEEPEST_NESTING, Description, Library, Object, Program, State};

/// Flags of a recording that mean nothing in a replay: allow derivatives, and capture statistics,
/// internal representations and data.
const RECORDING_FLAGS: u32 = 0x2 | 0x40 | 0x80 | 0x8000_0000;

/// What has been read once, for all the entries that name it.
#[derive(Default)]
pub(super) struct Shared {
    /// By name and file. Each holds a `Result<Object<T>, Unreadable>` for its tag's `T`.
    objects: Mutex<FxHashMap<(Name, u32), Box<dyn Any + Send>>>,
    libraries: Mutex<Libraries>,
}

#[derive(Default)]
struct Libraries {
    /// By name and file.
    read: FxHashMap<(Name, u32), Result<Library, Unreadable>>,
    /// By key.
    entries: FxHashMap<u64, Entry>,
}

impl Archive {
    /// `depth` says how many links lie above it in this read.
    pub(super) fn description(&self, entry: Entry, depth: u8) -> Result<Description, Unreadable> {
        self.read(entry, depth, |member, body, within| {
            (member == document::pipelines_member(entry.header.tag))
                .then(|| within.description(body))
        })
    }

    pub(super) fn share_library(
        &self,
        entry: Entry,
        read: Result<Description, Unreadable>,
    ) -> Result<Library, Unreadable> {
        let mut libraries = self.shared.libraries.lock();
        if let Ok(library) = &read {
            libraries.entries.entry(library.key()).or_insert(entry);
        }
        let known = libraries.read.entry((entry.header.name(), entry.file));
        known.or_insert_with(|| read.map(Library::from)).clone()
    }

    /// Where a library that has been read came from.
    pub(super) fn library_entry(&self, key: u64) -> Option<Entry> {
        self.shared.libraries.lock().entries.get(&key).copied()
    }

    /// Reads an entry's body from the first member of its document that `read` knows.
    fn read<T>(
        &self,
        entry: Entry,
        depth: u8,
        read: impl Fn(&str, &Node, &Within) -> Option<Result<T, Unreadable>>,
    ) -> Result<T, Unreadable> {
        let read_copy = |entry: Entry| {
            let payload = self.entries.payload(entry)?;
            let document: Node = document::parse(&payload).map_err(Fault::Damaged)?;
            document::check_version(document["version"].integer()).map_err(Fault::Damaged)?;
            let within = Within {
                archive: self,
                entry,
                depth,
            };
            let found = document.members().find_map(|(member, bodies)| {
                let body = document::body_of(entry.header.hash, bodies.members())?;
                read(member, body, &within)
            });
            match found {
                None => Err(Fault::Damaged(document::NO_BODY.into())),
                Some(Err(Unreadable::Damaged(reason))) => Err(Fault::Damaged(reason)),
                Some(read) => Ok(read),
            }
        };
        let read = self.entries.first_sound(entry, read_copy);
        read.map_err(|fault| Unreadable::Damaged(self.entries.explain(entry, fault)))?
    }
}

/// The archive as one entry sees it. Two files may give one name to different things, so a name
/// means what the entry's own file says, if it says anything.
struct Within<'a> {
    archive: &'a Archive,
    entry: Entry,
    depth: u8,
}

impl Within<'_> {
    fn description(&self, body: &Node) -> Result<Description, Unreadable> {
        let (mut state, stages): (_, Vec<_>) = match self.entry.header.tag {
            Tag::COMPUTE => (
                State::Compute(Json::read(body, self)?),
                vec![read_member(body, "stage", self)?],
            ),
            Tag::RAY_TRACING => (
                State::RayTracing(Json::read(body, self)?),
                read_member(body, "stages", self)?,
            ),
            _ => (
                State::Graphics(Json::read(body, self)?),
                read_member(body, "stages", self)?,
            ),
        };
        if self.entry.header.naming == Naming::Foreign {
            state.clear_flags(RECORDING_FLAGS);
        }
        let description =
            Description::new(stages.into(), read_member(body, "layout", self)?, state);
        description.validated()
    }

    fn find(&self, name: Name) -> Result<Entry, Unreadable> {
        let found = self.archive.entries.find_near(name, self.entry.file);
        found.ok_or_else(|| Unreadable::Damaged(document::missing(name)))
    }
}

impl Source for Within<'_> {}

impl Resolve<Program> for Within<'_> {
    fn resolve(&self, hash: u64) -> Result<Program, Unreadable> {
        let (archive, name) = (self.archive, Name::module(hash));
        let module = self.find(name)?;
        if module.file != self.entry.file && archive.entries.collisions().contains(&hash) {
            let reason = format!("other archives hold different shaders as {name}");
            return Err(Unreadable::Damaged(reason));
        }
        let program = archive.modules.program(module, self.entry.header.naming);
        program.map_err(Unreadable::Damaged)
    }
}

impl Resolve<Library> for Within<'_> {
    fn resolve(&self, hash: u64) -> Result<Library, Unreadable> {
        let (archive, tag) = (self.archive, self.entry.header.tag);
        if !tag.is_pipeline() {
            return Err(Unreadable::Damaged(
                "only a pipeline can link a library".into(),
            ));
        }
        let name = Name { tag, hash };
        let entry = self.find(name)?;
        if let Some(known) = archive
            .shared
            .libraries
            .lock()
            .read
            .get(&(name, entry.file))
        {
            return known.clone();
        }
        // This also ends a cycle.
        if self.depth >= DEEPEST_NESTING {
            return Err(Unreadable::too_deep());
        }
        match archive.description(entry, self.depth + 1) {
            // It may only be too deep from here, so this is not remembered.
            Err(unsupported @ Unreadable::Unsupported(_)) => Err(unsupported),
            read => archive.share_library(entry, read),
        }
    }
}

/// An object names only kinds below its own, so references cannot form a cycle.
impl<T: Stored> Resolve<Object<T>> for Within<'_> {
    fn resolve(&self, hash: u64) -> Result<Object<T>, Unreadable> {
        let (archive, name) = (self.archive, Name { tag: T::TAG, hash });
        let entry = self.find(name)?;
        let place = (name, entry.file);
        if let Some(known) =
            (archive.shared.objects.lock().get(&place)).and_then(|it| it.downcast_ref())
        {
            return Result::clone(known);
        }
        let object = archive.read(entry, self.depth, |member, body, within| {
            T::read_body(member, body, within)
        });
        let object = object.map(T::into);
        archive
            .shared
            .objects
            .lock()
            .insert(place, Box::new(object.clone()));
        object
    }
}
