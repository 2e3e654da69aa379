//! Between a list's records and what they say of play.

use std::collections::BTreeMap;

use super::keys::Entry;
use crate::policy::{FirstUse, Usage};

/// A list's records, summed up.
pub(crate) struct Times {
    pub usage: Usage,
    /// The last start that is in it.
    pub start: u32,
    /// How many starts and first uses were still in records of their own.
    loose: (usize, usize),
}

impl Times {
    pub fn of(entries: &[Entry]) -> Self {
        Self::until(entries, u32::MAX)
    }

    /// Leaves out the starts after `last`.
    pub fn until(entries: &[Entry], last: u32) -> Self {
        let summary = entries.iter().find_map(|entry| match *entry {
            Entry::Summary { start, summary } => Some((start, summary)),
            _ => None,
        });
        let (summed_up, summary) = summary.unwrap_or_default();
        let mut usage = Usage::new(summary, entries.len());
        let mut starts = BTreeMap::<u32, (Option<u64>, Vec<FirstUse>)>::new();
        for entry in entries {
            match *entry {
                Entry::Listed(entry) => _ = usage.add(entry),
                Entry::InScene(used) => usage.add_scene_use(used),
                Entry::Used(key) | Entry::UsedV1(key) => usage.add_untimed(key),
                // Another process summed that start up while it ran.
                Entry::FirstUse { start, used } if start <= summed_up => {
                    usage.add_untimed(used.key)
                }
                Entry::FirstUse { start, used } => starts.entry(start).or_default().1.push(used),
                Entry::Started { start, game } if start > summed_up => {
                    starts.entry(start).or_default().0 = Some(game);
                }
                _ => {}
            }
        }
        let mut times = Self {
            usage,
            start: summed_up,
            loose: (0, 0),
        };
        for (&start, (game, uses)) in starts.range(..=last) {
            let game = game.unwrap_or(times.usage.summary.game);
            times.usage.add_start(game, uses);
            times.start = start;
            times.loose = (times.loose.0 + 1, times.loose.1 + uses.len());
        }
        times
    }

    /// Whether the records should be replaced by their sum, so that the next start opens sooner.
    pub fn is_worth_saving(&self) -> bool {
        let (starts, uses) = self.loose;
        starts >= 4 || uses > self.usage.entries().len() / 8 || self.has_much_to_drop()
    }

    /// Dropping rewrites the archive, so the dead are left to gather. They are not built meanwhile.
    pub fn has_much_to_drop(&self) -> bool {
        let entries = self.usage.entries();
        entries.iter().filter(|entry| entry.is_dead()).count() > entries.len() / 16
    }

    /// The records of this sum, and those of `entries` that it does not cover.
    pub fn records(&self, entries: &[Entry]) -> Vec<Entry> {
        let (start, summary) = (self.start, self.usage.summary);
        let is_uncovered = |entry: &&Entry| match **entry {
            Entry::Started { start, .. } | Entry::FirstUse { start, .. } => start > self.start,
            _ => entry.is_of_translations(),
        };
        let mut scenes = Vec::from_iter(self.usage.scenes());
        scenes.sort_unstable_by_key(|used| (used.scene, used.key));
        std::iter::once(Entry::Summary { start, summary })
            .chain(self.usage.entries().iter().copied().map(Entry::Listed))
            .chain(scenes.into_iter().map(Entry::InScene))
            .chain(entries.iter().filter(is_uncovered).copied())
            .collect()
    }
}
