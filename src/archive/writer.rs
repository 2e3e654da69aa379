//! Writing pipelines.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use ash::vk;
use flate2::{Compress, Compression};
use rustc_hash::{FxHashMap, FxHashSet};

use super::application::features_needed;
use super::container::{FILE_HEADER, Header, Name, Naming, Tag};
use super::object::Stored;
use super::{Application, Archive, ArchiveError, code, document};
use crate::description::json::{Define, Json, Sink, Unwritable, format_hash, write_array};
use crate::description::{Description, Object, Program, State};

/// Has dynamic rendering and SPIR-V 1.6. Fossilize gives up on a device older than a list says.
const API_VERSION: u32 = vk::API_VERSION_1_3;

/// Writes pipelines as a `.foz` archive, each once, in the order given.
///
/// Entries are named by their keys, and each follows all that it needs. So a list that is cut off
/// anywhere keeps every pipeline before the cut, and equal input gives equal bytes.
pub struct Writer<W> {
    /// What the output held already.
    earlier: Option<Archive>,
    seen: FxHashSet<Name>,
    /// The hashes of modules and libraries that were copied under another recorder's name, by key.
    pub(super) aliases: FxHashMap<u64, u64>,
    application: Application,
    /// The host's own features are recorded, so none are guessed from its pipelines.
    has_hosts_features: bool,
    deflate: Compress,
    failed: bool,
    out: W,
}

impl Archive {
    /// The archive in a file, if there is one yet, and where its last whole entry ends.
    pub(crate) fn to_append_to(path: &Path) -> Result<(Option<Self>, u64), ArchiveError> {
        match Self::open([path]) {
            Ok(archive) => {
                let files = archive.entries.index_all()?;
                Ok((
                    Some(archive),
                    files.last().map_or(0, |file| file.intact_len),
                ))
            }
            Err(ArchiveError::NoHeader(_)) => Ok((None, 0)),
            Err(ArchiveError::Io { error, .. }) if error.kind() == io::ErrorKind::NotFound => {
                Ok((None, 0))
            }
            Err(error) => Err(error),
        }
    }
}

impl Writer<File> {
    /// Adds to an archive, or creates it. A cut-off last entry is removed first.
    ///
    /// The caller makes sure that there is one writer at a time. Readers need no such care.
    ///
    /// # Errors
    /// If the file cannot be opened, or is no archive of a known version. It is then untouched.
    pub fn append(path: impl AsRef<Path>) -> Result<Self, ArchiveError> {
        let path = path.as_ref();
        let io = ArchiveError::at(path);
        let (earlier, intact) = Archive::to_append_to(path)?;
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .map_err(&io)?;
        file.set_len(intact).map_err(&io)?;
        io::Seek::seek(&mut file, io::SeekFrom::End(0)).map_err(&io)?;
        Self::after(file, earlier)
    }

    /// Waits until what was written is on the disk.
    ///
    /// # Errors
    /// The system's.
    pub fn sync(&mut self) -> Result<(), ArchiveError> {
        self.out.sync_data().map_err(ArchiveError::Write)
    }
}

impl<W: Write> Writer<W> {
    /// Starts a new archive.
    ///
    /// # Errors
    /// If the header cannot be written.
    pub fn new(mut out: W) -> Result<Self, ArchiveError> {
        out.write_all(&FILE_HEADER).map_err(ArchiveError::Write)?;
        Ok(Self::with_output(out))
    }

    /// Continues `earlier`: writes no header, and nothing that `earlier` holds undamaged.
    fn resume(out: W, earlier: Archive) -> Self {
        let mut writer = Self::with_output(out);
        if let Some(obeyed) = earlier.applications().into_iter().next() {
            writer.application = obeyed;
        }
        writer.earlier = Some(earlier);
        writer
    }

    pub(crate) fn after(out: W, earlier: Option<Archive>) -> Result<Self, ArchiveError> {
        match earlier {
            Some(archive) => Ok(Self::resume(out, archive)),
            None => Self::new(out),
        }
    }

    fn with_output(out: W) -> Self {
        Self {
            earlier: None,
            seen: FxHashSet::default(),
            aliases: FxHashMap::default(),
            application: Application::blank(),
            has_hosts_features: false,
            // The fast level uses fixed codes. A table for each small entry costs more than it saves.
            deflate: Compress::new(Compression::fast(), true),
            failed: false,
            out,
        }
    }

    /// Writes a pipeline and whatever it needs that is not there yet, its libraries too. Says whether
    /// it was new. A translated program that has no words yet is translated now.
    ///
    /// # Errors
    /// [`ArchiveError::NotRecordable`] if it holds a host's handle, is not valid, or has a program
    /// without words; [`ArchiveError::Write`] if the output fails.
    pub fn write(&mut self, description: &Description) -> Result<bool, ArchiveError> {
        let libraries = description.all_libraries();
        for each in libraries.into_iter().map(|it| &**it).chain([description]) {
            each.validate_structure()
                .map_err(|reason| ArchiveError::NotRecordable(reason.to_string()))?;
            if !self.has_hosts_features {
                self.features(&features_needed(each))?;
            }
        }
        Ok(self.pipeline(description)?)
    }

    /// Records device features that change generated code, by their Vulkan names, such as
    /// `robustBufferAccess`, so that a replay fills the driver's cache with the code that the game
    /// needs. Names that archives do not record are ignored.
    ///
    /// # Errors
    /// If the output fails.
    pub fn features(&mut self, features: &[&str]) -> Result<(), ArchiveError> {
        let raised = self.application.raised(API_VERSION, features);
        Ok(self.application(raised)?)
    }

    /// Records what is known of the host, in place of what an earlier build of it had.
    pub(crate) fn host(&mut self, host: &Application) -> Result<(), ArchiveError> {
        self.has_hosts_features = host.knows_features();
        Ok(self.application(self.application.following(host, API_VERSION))?)
    }

    /// The output, not flushed.
    pub fn into_inner(self) -> W {
        self.out
    }

    pub(crate) fn output(&mut self) -> &mut W {
        &mut self.out
    }

    /// Whether the earlier archive has an entry for it, sound or not. It reads no payload.
    pub(crate) fn held_already(&self, description: &Description) -> bool {
        let has = |archive: &Archive| archive.entries.find(name_of(description)).is_some();
        self.earlier.as_ref().is_some_and(has)
    }
}

pub(super) fn name_of(description: &Description) -> Name {
    Name {
        tag: match description.state() {
            State::Graphics(_) => Tag::GRAPHICS,
            State::Compute(_) => Tag::COMPUTE,
            State::RayTracing(_) => Tag::RAY_TRACING,
        },
        hash: description.key(),
    }
}

impl<W: Write> Writer<W> {
    pub(super) fn application(&mut self, raised: Option<Application>) -> Result<(), Unwritable> {
        if let Some(raised) = raised {
            self.entry(
                Name {
                    tag: Tag::APPLICATION,
                    hash: raised.hash,
                },
                Naming::Foreign,
                || Ok(raised.payload()),
            )?;
            self.application = raised;
        }
        Ok(())
    }

    pub(super) fn pipeline(&mut self, description: &Description) -> Result<bool, Unwritable> {
        let name = name_of(description);
        if self.has_seen(name) {
            return Ok(false);
        }
        let layout = description.layout().write(self)?;
        let mut body = match description.state() {
            State::Graphics(state) => state.write(self)?,
            State::Compute(state) => state.write(self)?,
            State::RayTracing(state) => state.write(self)?,
        };
        match description.stages() {
            [stage] if description.is_compute() => body["stage"] = stage.write(self)?,
            stages => body["stages"] = write_array(stages, self)?,
        }
        body["layout"] = layout;
        body["basePipelineHandle"] = format_hash(0).into();
        body["basePipelineIndex"] = (-1).into();
        self.entry(name, Naming::Key, || {
            Ok(document::wrap(
                document::pipelines_member(name.tag),
                name.hash,
                body,
            ))
        })
    }

    /// Whether this writer has dealt with the entry, and so with all that it needs.
    pub(super) fn has_seen(&self, name: Name) -> bool {
        self.seen.contains(&name)
    }

    pub(super) fn pipelines_seen(&self) -> usize {
        self.seen
            .iter()
            .filter(|name| name.tag.is_pipeline())
            .count()
    }

    /// Writes an entry unless the output has it. Readers fall back on it if an earlier one is damaged.
    fn entry(
        &mut self,
        name: Name,
        naming: Naming,
        payload: impl FnOnce() -> Result<Vec<u8>, String>,
    ) -> Result<bool, Unwritable> {
        let is_sound = |archive: &Archive| archive.entries.is_sound(name);
        if self.has_seen(name) || self.earlier.as_ref().is_some_and(is_sound) {
            self.seen.insert(name);
            return Ok(false);
        }
        let (header, stored) = payload()
            .and_then(|payload| Header::encode(name, naming, payload, &mut self.deflate))
            .map_err(|reason| Unwritable::Refused(format!("{name}: {reason}")))?;
        self.stored(header, &stored).map(|()| true)
    }

    pub(super) fn stored(&mut self, header: Header, stored: &[u8]) -> Result<(), Unwritable> {
        // Fossilize would lose whatever followed a torn entry.
        if self.failed {
            return Err(Unwritable::Output(io::Error::other(
                "an earlier write failed",
            )));
        }
        let mut bytes = header.to_bytes();
        bytes.extend_from_slice(stored);
        self.out.write_all(&bytes).map_err(|error| {
            self.failed = true;
            Unwritable::Output(error)
        })?;
        self.seen.insert(header.name());
        Ok(())
    }
}

impl<W: Write> Sink for Writer<W> {}

impl<W: Write> Define<Program> for Writer<W> {
    fn define(&mut self, program: &Program) -> Result<u64, Unwritable> {
        let key = program.key();
        if let Some(&alias) = self.aliases.get(&key) {
            return Ok(alias);
        }
        let naming = match program.is_keyed_by_words() {
            true => Naming::Key,
            false => Naming::Translation,
        };
        let payload = || code::encode(key, &program.words()?);
        self.entry(Name::module(key), naming, payload).map(|_| key)
    }
}

impl<W: Write> Define<Description> for Writer<W> {
    fn define(&mut self, library: &Description) -> Result<u64, Unwritable> {
        match self.aliases.get(&library.key()) {
            Some(&alias) => Ok(alias),
            None => self.pipeline(library).map(|_| library.key()),
        }
    }
}

impl<W: Write, T: Stored> Define<Object<T>> for Writer<W> {
    fn define(&mut self, object: &Object<T>) -> Result<u64, Unwritable> {
        let (tag, hash) = (T::TAG, object.identity().key);
        let name = Name { tag, hash };
        if !self.has_seen(name) {
            let described = object.get().ok_or_else(Unwritable::host_handle)?;
            let (member, body) = described.write_body(self)?;
            self.entry(name, Naming::Foreign, || {
                Ok(document::wrap(member, hash, body))
            })?;
        }
        Ok(hash)
    }
}
