//! Merging archives into one list.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::entries::{Entry, Fault};
use super::json::Sink;
use super::{Application, Archive, ArchiveError, Kind, Writer};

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
/// Pipelines are renamed to their keys, so equal ones from different recorders become one. All
/// other entries, and pipelines that descriptions cannot hold, are copied as they are. `out` is
/// replaced in one step, and may be one of the inputs.
///
/// # Errors
/// If an input cannot be read or is past a limit, if `out` is a file but no archive, or if it
/// cannot be written. `out` is then untouched.
pub fn merge(
    out: impl AsRef<Path>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<Merged, ArchiveError> {
    let archive = Archive::open(inputs)?;
    archive.counts()?;
    let io = ArchiveError::at(out.as_ref());
    // Through a link, the file is replaced and the link kept.
    let out = fs::canonicalize(&out)
        .or_else(|_| std::path::absolute(&out))
        .map_err(&io)?;
    let partial = partial_file(&out)?;

    let mut writer = Writer::new(BufWriter::with_capacity(256 << 10, partial.as_file()))?;
    let merged = copy_all(&archive, &mut writer)?;
    writer.into_inner().flush().map_err(&io)?;
    partial.as_file().sync_all().map_err(&io)?;
    // Windows cannot replace a file that is open.
    drop(archive);
    partial.persist(&out).map_err(|failure| io(failure.error))?;
    Ok(merged)
}

/// A file beside `out`, with the permissions that `out` has or would get.
fn partial_file(out: &Path) -> Result<NamedTempFile, ArchiveError> {
    let io = ArchiveError::at(out);
    let existing = fs::metadata(out).ok();
    if let Some(existing) = &existing {
        // A mistyped output must not cost the user some other file.
        match Archive::open([out]) {
            _ if existing.is_dir() => return Err(ArchiveError::NotAnArchive(out.into())),
            Ok(_) | Err(ArchiveError::NoHeader(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let partial = tempfile::Builder::new()
        .suffix(".partial")
        .make_in(out.parent().unwrap_or(out), |path| {
            fs::File::create_new(path)
        })
        .map_err(&io)?;
    if let Some(existing) = existing {
        partial
            .as_file()
            .set_permissions(existing.permissions())
            .map_err(&io)?;
    }
    Ok(partial)
}

fn copy_all(archive: &Archive, writer: &mut Writer<impl Write>) -> Result<Merged, ArchiveError> {
    // Fossilize obeys one application entry, so that one must allow every input's pipelines.
    let sink = writer.sink();
    sink.application(Application::covering(&archive.applications()))?;

    let mut merged = Merged::default();
    for entry in archive.entries.iter() {
        match copy(archive, entry, sink) {
            Ok(new) => merged.pipelines += usize::from(new && Kind::of(entry.header.tag).is_some()),
            Err(Fault::Unavailable(error)) => return Err(error),
            Err(damaged) => {
                tracing::warn!("{}; left out", archive.entries.explain(entry, damaged));
                merged.damaged += 1;
            }
        }
    }
    Ok(merged)
}

/// Says whether the entry was new.
fn copy(archive: &Archive, entry: Entry, sink: &mut Sink) -> Result<bool, Fault> {
    if sink.has_seen(entry.header.name()) {
        return Ok(false);
    }
    let foreign = if entry.header.keyed {
        None
    } else {
        archive.recorded(entry)
    };
    match foreign
        .and_then(|recorded| recorded.description.ok())
        .map(|found| sink.pipeline(&found))
    {
        Some(Ok(new)) => Ok(new),
        // Another archive may yet supply the module that this one has damaged.
        None | Some(Err(ArchiveError::NotRecordable(_))) => {
            let (header, stored) = archive.entries.stored(entry)?;
            sink.stored(header, &stored)
                .map(|()| true)
                .map_err(Fault::Unavailable)
        }
        Some(Err(error)) => Err(Fault::Unavailable(error)),
    }
}
