//! Merging archives into one list.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::container::{FILE_HEADER, Name, Naming};
use super::entries::{Entry, Fault};
use super::file::ArchiveFile;
use super::writer::name_of;
use super::{Application, Archive, ArchiveError, Writer};
use crate::description::Description;
use crate::description::json::{Define, Unwritable};
use crate::disk::folder;

/// What [`merge`] wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Merged {
    /// Distinct pipelines in the output, supported or not.
    pub pipelines: usize,
    /// Entries left out, each with a warning, because every copy's bytes were damaged.
    pub damaged: usize,
}

/// Merges archives and folders of them into one list without duplicates, in the order of the inputs.
///
/// Pipelines are renamed to their keys, so equal ones from different recorders become one.
/// Libraries, pipelines that descriptions cannot hold, and all other entries are copied as they
/// are. `out` is replaced in one step. What it held is kept: after the inputs, unless it is one of them.
///
/// # Errors
/// If an input cannot be read or is past a limit, if `out` is a file but no archive of pipelines,
/// or if it cannot be written. `out` is then untouched.
pub fn merge(
    out: impl AsRef<Path>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<Merged, ArchiveError> {
    let inputs = Vec::from_iter(inputs.into_iter().map(|path| PathBuf::from(path.as_ref())));
    let io = ArchiveError::at(out.as_ref());
    // Through a link, the file is replaced and the link kept.
    let out = fs::canonicalize(&out)
        .or_else(|_| std::path::absolute(&out))
        .map_err(&io)?;
    let archive = open_with_output(&inputs, &out)?;
    let partial = partial_file(&out).map_err(&io)?;

    let mut writer = Writer::new(BufWriter::with_capacity(256 << 10, partial.as_file()))?;
    let merged = copy_all(&archive, &mut writer)?;
    writer.into_inner().flush().map_err(&io)?;
    folder::commit(partial, &out).map_err(&io)?;
    Ok(merged)
}

/// A mistyped or forgotten output must not cost the user a file, so `out` is read as an input.
fn open_with_output(inputs: &[PathBuf], out: &Path) -> Result<Archive, ArchiveError> {
    let mut files = ArchiveFile::open_all(inputs)?;
    let existing = match out.exists().then(|| ArchiveFile::open(out, true)) {
        None | Some(Err(ArchiveError::NoHeader(_))) => None,
        Some(opened) => Some(opened?),
    };
    let existing = existing.filter(|file| file.len > FILE_HEADER.len() as u64);
    let place = existing.map(|existing| {
        let is_out = |file: &ArchiveFile| fs::canonicalize(&file.path).is_ok_and(|it| it == out);
        let place = files.iter().position(is_out).unwrap_or(files.len());
        files.splice(place..files.len().min(place + 1), [existing]);
        place
    });
    let archive = Archive::of(files);
    let findings = archive.entries.index_all()?;
    match place.map(|place| findings[place]) {
        Some(found) if found.has_markers || !found.has_entries => Err(ArchiveError::Unmergeable(
            format!("the output {out:?} is a ledger or holds other data that a list cannot keep"),
        )),
        _ => Ok(archive),
    }
}

/// A file beside `out`, with the permissions that `out` has or would get.
fn partial_file(out: &Path) -> std::io::Result<NamedTempFile> {
    let partial = folder::partial_in(out.parent().unwrap_or(out), ".merge-")?;
    if let Ok(existing) = fs::metadata(out) {
        partial.as_file().set_permissions(existing.permissions())?;
    }
    Ok(partial)
}

fn copy_all(archive: &Archive, writer: &mut Writer<impl Write>) -> Result<Merged, ArchiveError> {
    // Fossilize obeys one application entry, so that one must allow every input's pipelines.
    writer.application(Application::covering(&archive.applications()))?;

    let mut merged = Merged::default();
    for entry in archive.entries.iter() {
        match copy(archive, entry, writer) {
            Ok(()) => {}
            Err(Fault::Unavailable(error)) => return Err(error),
            Err(damaged) => {
                tracing::warn!("{}; left out", archive.entries.explain(entry, damaged));
                merged.damaged += 1;
            }
        }
    }
    // Only one of the modules in a collision keeps its name. The others are named by their keys.
    for &hash in archive.entries.collisions() {
        for module in archive
            .entries
            .copies(Name::module(hash))
            .into_iter()
            .skip(1)
        {
            if let Ok(program) = archive.modules.program(module, Naming::Foreign) {
                writer.define(&program)?;
            }
        }
    }
    merged.pipelines = writer.pipelines_seen();
    Ok(merged)
}

fn copy(archive: &Archive, entry: Entry, writer: &mut Writer<impl Write>) -> Result<(), Fault> {
    if !entry.header.tag.is_pipeline() {
        return copy_as_it_is(archive, entry, writer);
    }
    let collision = archive.entries.collision_in(entry);
    if (entry.header.naming != Naming::Key || collision.is_some())
        && let Some(description) = archive.recorded(entry).and_then(|it| it.description.ok())
    {
        // Links in other archives may name a library by its recorder's hash, so it keeps that.
        if description.is_library() && collision.is_none() {
            writer
                .aliases
                .entry(description.key())
                .or_insert(entry.header.hash);
            return copy_as_it_is(archive, entry, writer);
        }
        copy_libraries(archive, &description, writer)?;
        share_modules(archive, &description, writer)?;
        match writer.pipeline(&description) {
            // Another archive may yet supply the module that this one has damaged.
            Err(Unwritable::Refused(_)) => {}
            written => {
                return written
                    .map(drop)
                    .map_err(|error| Fault::Unavailable(error.into()));
            }
        }
    }
    match collision {
        None => copy_as_it_is(archive, entry, writer),
        Some(module) => Err(Fault::Unavailable(ArchiveError::Unmergeable(format!(
            "the inputs hold different shaders as {module}, and {} cannot be made to name its own",
            entry.header.name()
        )))),
    }
}

/// A link may come before its libraries, whose names in the output it must know.
fn copy_libraries(
    archive: &Archive,
    link: &Description,
    writer: &mut Writer<impl Write>,
) -> Result<(), Fault> {
    for library in link.libraries() {
        let is_copied =
            writer.aliases.contains_key(&library.key()) || writer.has_seen(name_of(library));
        if let Some(entry) = archive.library_entry(library.key()).filter(|_| !is_copied) {
            copy(archive, entry, writer)?;
        }
    }
    Ok(())
}

/// Other archives may name a module by its recorder's hash, so it keeps that. The renamed pipeline
/// uses the same entry, or every module would be stored twice.
fn share_modules(
    archive: &Archive,
    description: &Description,
    writer: &mut Writer<impl Write>,
) -> Result<(), Fault> {
    for program in description.programs() {
        if let Some(module) = archive.modules.plain_entry(program.key()) {
            copy_as_it_is(archive, module, writer)?;
            writer.aliases.insert(program.key(), module.header.hash);
        }
    }
    Ok(())
}

fn copy_as_it_is(
    archive: &Archive,
    entry: Entry,
    writer: &mut Writer<impl Write>,
) -> Result<(), Fault> {
    if writer.has_seen(entry.header.name()) {
        return Ok(());
    }
    let (header, stored) = archive.entries.stored(entry)?;
    let written = writer.stored(header, &stored);
    written.map_err(|error| Fault::Unavailable(error.into()))
}
