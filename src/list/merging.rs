//! Merging lists: their archives, and the keys and times beside them.

use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::keys::{self, Entry};
use super::times::Times;
use crate::archive::{self, Archive, ArchiveError, Merged};
use crate::disk::folder;
use crate::disk::log::Log;

/// Merges lists into one, such as those of several players into a seed.
///
/// The archives go to `out`, as [`archive::merge`] writes them. What the `.keys` files among and
/// beside the inputs know, which is times, scenes and the keys of closures, goes to a `.keys` file
/// beside `out`. Both keep what they held.
///
/// # Errors
/// As [`archive::merge`], or if a `.keys` file cannot be read or written.
pub fn merge_lists(
    out: impl AsRef<Path>,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<Merged, ArchiveError> {
    let out = out.as_ref();
    if keys::is_keys(out) {
        let reason = format!("the output {out:?} must name the archive, and not its keys");
        return Err(ArchiveError::Unmergeable(reason));
    }
    let (mut archives, mut key_files) = (Vec::new(), Vec::new());
    for input in inputs {
        let input = input.as_ref();
        let opened = (!keys::is_keys(input)).then(|| Archive::open([input]));
        // The state folder of a game that has only closures holds no archive.
        let of_closures = input.join("list.keys");
        match opened {
            None => key_files.push(input.to_owned()),
            Some(Err(ArchiveError::EmptyFolder(_))) if of_closures.is_file() => {
                key_files.push(of_closures);
            }
            Some(opened) => {
                let paths = opened.iter().flat_map(Archive::paths);
                key_files.extend(paths.filter_map(keys::file_of));
                archives.push(input.to_owned());
            }
        }
    }
    let records = (!key_files.is_empty()).then(|| join(keys::file_of(out), key_files));
    let records = records.transpose()?;
    let merged = archive::merge(out, archives)?;
    if let Some(records) = records {
        save(&out.with_extension("keys"), &records)?;
    }
    Ok(merged)
}

fn join(held: Option<PathBuf>, inputs: Vec<PathBuf>) -> Result<Vec<Entry>, ArchiveError> {
    let read = |path: PathBuf| {
        keys::read_seed(path.clone()).map_err(|error| ArchiveError::Io {
            path,
            error: io::Error::other(error),
        })
    };
    let mut all = held.map(read).transpose()?.unwrap_or_default();
    let is_old = |entry: &Entry| matches!(entry, Entry::UsedV1(_));
    // An old key means something only as long as it is marked as one.
    let times_of = |entries: &[Entry]| {
        Times::of(&Vec::from_iter(
            entries.iter().copied().filter(|it| !is_old(it)),
        ))
    };
    let mut times = times_of(&all);
    for input in inputs {
        let entries = read(input)?;
        times.usage.join(&times_of(&entries).usage);
        all.extend(entries);
    }
    all.retain(|entry| entry.is_of_translations() || is_old(entry));
    let mut records = times.records(&all);
    records.extend(all.into_iter().filter(is_old));
    let mut seen = FxHashSet::default();
    records.retain(|entry| seen.insert(*entry));
    Ok(records)
}

fn save(path: &Path, records: &[Entry]) -> Result<(), ArchiveError> {
    let write = || {
        let path = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let partial = folder::partial_in(path.parent().unwrap_or(&path), ".merge-")?;
        Log::new(path, 0).replace(partial, records)
    };
    write().map_err(|error| ArchiveError::Io {
        path: path.into(),
        error,
    })
}
