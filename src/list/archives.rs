//! The two copies of the list's archive: reading them and mending them.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::versions::Origins;
use crate::archive::{Application, Archive, ArchiveError, Writer};
use crate::description::{Description, Program, Unreadable};
use crate::disk::folder::{self, Lock, StoreError};

/// The last byte of an archive's header, as this version writes it.
const VERSION: u8 = 6;

impl From<ArchiveError> for StoreError {
    fn from(error: ArchiveError) -> Self {
        match error {
            ArchiveError::Version { version, .. } if version > VERSION => Self::Newer,
            other => io::Error::other(other).into(),
        }
    }
}

/// `None` if there is no such file, or it does not start as an archive does.
pub(super) fn open(copy: &Path) -> Result<Option<Archive>, StoreError> {
    match folder::open_to_read(copy) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    match Archive::open([copy]) {
        Err(ArchiveError::NotAnArchive(_) | ArchiveError::NoHeader(_)) => Ok(None),
        Err(ArchiveError::Version { version, .. }) if version < VERSION => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// The usable copies as one archive, which takes from the second what is damaged in the first.
pub(super) fn open_both(copies: &[PathBuf; 2]) -> Option<Archive> {
    let is_usable = |file: &&PathBuf| {
        let warn = |error| tracing::warn!(?file, %error, "cannot read a copy of the list");
        matches!(open(file).map_err(warn), Ok(Some(_)))
    };
    let usable = Vec::from_iter(copies.iter().filter(is_usable));
    Archive::open(&usable).ok().filter(|_| !usable.is_empty())
}

pub(super) fn is_broken(copy: &Path) -> bool {
    copy.exists() && matches!(open(copy), Ok(None))
}

/// Whether the copies have drifted apart, which only damage or a kill between the two does.
pub(super) fn differ(copies: &[PathBuf; 2], go_on: &dyn Fn() -> bool) -> io::Result<bool> {
    match copies.each_ref().map(|copy| open(copy)) {
        [Ok(Some(_)), Ok(Some(_))] => folder::differ(copies.each_ref().map(|it| &**it), go_on),
        [Ok(_), Ok(_)] => Ok(copies.iter().any(|copy| copy.exists())),
        _ => Ok(false),
    }
}

pub(super) fn write(
    writer: &mut Writer<impl Write>,
    description: &Description,
) -> Result<(), StoreError> {
    match writer.write(description) {
        // Such a pipeline also fails to compile, which is logged there.
        Ok(_) | Err(ArchiveError::NotRecordable(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

#[derive(Default)]
pub(super) struct Mended {
    /// The keys of the programs that were kept.
    pub programs: FxHashSet<u64>,
    /// Those of the pipelines that were dropped.
    pub dropped_programs: FxHashSet<u64>,
    /// Each pipeline's listing key, by the one that version 0.1 gave it.
    pub new_keys: FxHashMap<u64, u64>,
}

/// Replaces both copies with all that they can still give, less the dead.
///
/// `is_dead` takes a listing key, and gives `None` if that is not listed.
pub(super) fn mend(
    lock: &Lock,
    copies: &[PathBuf; 2],
    host: &Application,
    origins: &Origins,
    has_old_keys: bool,
    is_dead: impl Fn(u64) -> Option<bool>,
) -> Result<Mended, StoreError> {
    let mut mended = Mended::default();
    if !copies.iter().any(|copy| copy.exists()) {
        return Ok(mended);
    }
    let list = read_both(copies)?;
    // A library that is not listed by itself is written again with each link that stays.
    let linked = list.iter().flat_map(Description::libraries);
    let linked = FxHashSet::from_iter(linked.map(|library| library.key()));
    let stays = |it: &Description| match is_dead(origins.listing_key(it)) {
        Some(is_dead) => !is_dead,
        None => !linked.contains(&it.key()),
    };
    let (list, dropped): (Vec<_>, _) = list.into_iter().partition(stays);
    let programs = dropped.iter().flat_map(Description::programs);
    mended.dropped_programs = programs.map(Program::key).collect();
    let is_current = |description: &Description| {
        origins
            .all_of(description)
            .all(|origin| origins.successors.is_current(origin.version))
    };
    let current = list.iter().filter(|description| is_current(description));
    let replacements: FxHashMap<_, _> = current
        .map(|replacement| (origins.listing_key(replacement), replacement))
        .collect();

    let (first, second) = (lock.partial()?, lock.partial()?);
    let mut writer = Writer::new(BufWriter::new(first.as_file()))?;
    writer.host(host)?;
    for description in &list {
        if has_old_keys {
            let old = origins.listing_key_v1(description);
            mended
                .new_keys
                .insert(old, origins.listing_key(description));
        }
        // If play has recorded the entry again with newer programs, the new one takes its place.
        let replacement = replacements
            .get(&origins.listing_key(description))
            .filter(|_| !is_current(description));
        let description = replacement.unwrap_or(&description);
        write(&mut writer, description)?;
        mended
            .programs
            .extend(description.every_program().map(Program::key));
    }
    writer.into_inner().flush()?;
    io::copy(&mut File::open(first.path())?, &mut second.as_file())?;
    folder::commit(first, &copies[0])?;
    folder::commit(second, &copies[1])?;
    tracing::info!(
        pipelines = list.len(),
        dropped = dropped.len(),
        "rewrote the list from its two copies"
    );
    Ok(mended)
}

fn read_both(copies: &[PathBuf; 2]) -> Result<Vec<Description>, StoreError> {
    let mut usable = Vec::new();
    for copy in copies {
        // A file that cannot be read to its end may be whole, and must not be replaced.
        let pipelines = open(copy)?.map(|archive| archive.counts()).transpose()?;
        usable.extend(pipelines.map(|counts| (Reverse(counts.pipelines()), copy)));
    }
    if usable.is_empty() {
        return Ok(Vec::new());
    }
    // The fuller copy has the order right.
    usable.sort_by_key(|(pipelines, _)| *pipelines);
    let both = Archive::open(usable.iter().map(|(_, copy)| copy))?;
    let (mut list, mut sound_programs) = (Vec::new(), FxHashMap::default());
    let mut is_sound = |program: &Program| {
        *sound_programs
            .entry(program.key())
            .or_insert_with(|| program.words().is_ok())
    };
    for recorded in both.pipelines() {
        match recorded.description {
            Ok(description) if description.every_program().all(&mut is_sound) => {
                list.push(description)
            }
            // Rewriting would drop what only a later version's descriptions can hold.
            Err(Unreadable::Unsupported(_)) => return Err(StoreError::Newer),
            Ok(_) | Err(Unreadable::Damaged(_)) => {}
        }
    }
    Ok(list)
}
