//! The lists that ship with a game.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::keys::{self, Entry};
use super::times::Times;
use crate::archive::Archive;
use crate::policy::Usage;

/// How long a start may spend on the keys in archives that have no file of keys. What lies beyond
/// is listed a moment later, when its description is read.
const KEYS_TIME: Duration = Duration::from_millis(40);

#[derive(Default)]
pub(super) struct Seeds {
    pub archives: Vec<Archive>,
    pub usage: Usage,
    /// What their files of keys hold beside times.
    pub entries: Vec<Entry>,
}

impl Seeds {
    pub fn open(paths: &[PathBuf]) -> Self {
        let (mut seeds, mut key_files, mut untimed) = (Self::default(), Vec::new(), Vec::new());
        for seed in paths {
            let key_file = keys::file_of(seed);
            let has_times = key_file.is_some_and(|file| {
                key_files.contains(&file) || {
                    key_files.push(file.clone());
                    let read = keys::read_seed(file.clone()).map_err(|error| warn(&file, &error));
                    read.map(|entries| seeds.add(entries)).is_ok()
                }
            });
            if !keys::is_keys(seed)
                && let Ok(archive) = Archive::open([seed]).map_err(|error| warn(seed, &error))
            {
                untimed.extend((!has_times).then(|| archive.clone()));
                seeds.archives.push(archive);
            }
        }
        let started = Instant::now();
        let keys = untimed.iter().flat_map(Archive::keys).enumerate();
        let mut usage = Usage::default();
        keys.take_while(|(at, _)| *at == 0 || started.elapsed() < KEYS_TIME)
            .for_each(|(_, key)| usage.add_untimed(key));
        seeds.usage.join(&usage);
        seeds
    }

    pub fn add(&mut self, entries: Vec<Entry>) {
        self.usage.join(&Times::of(&entries).usage);
        let is_kept = |it: &Entry| it.is_of_translations() || matches!(it, Entry::UsedV1(_));
        self.entries.extend(entries.into_iter().filter(is_kept));
    }
}

fn warn(seed: &Path, error: &dyn std::error::Error) {
    tracing::warn!(?seed, error = error.to_string(), "cannot read a seed list");
}
