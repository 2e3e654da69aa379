//! What a list knows of when play used each pipeline, and how its entries age.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::resume::as_last_start;

/// Time played, which leaves out loading screens and blocked dispatches.
pub type Millis = u32;

/// Later times come only from a damaged file, and sums of them could overflow.
const LATEST: u64 = 1 << 60;
/// A longer pause between first uses counts as this, since the next start may not linger there.
const LONGEST_GAP: Millis = 10_000;
/// The part of a start by which its forecast is judged.
const BEGINNING: u64 = 10_000;
/// Fewer pipelines than this say nothing about a list, and more than the next add nothing.
pub(in crate::policy) const LEAST_EVIDENCE: usize = 8;
const AMPLE_EVIDENCE: usize = 200;
/// The entries of a list with no times that play is taken to need in its first second.
pub(super) const ASSUMED_AT_ONCE: usize = 100;
/// An entry that this many starts in a row have used is needed wherever play is.
const HABIT_STARTS: u8 = 3;

/// From these amounts of doubt on, an entry only warms the driver's cache, is not built, and is dropped.
pub(super) const DEMOTED: u8 = 4;
pub(super) const SHELVED: u8 = 12;
const DROPPED: u8 = 32;
/// The doubt that one start adds to an entry that it did not use.
const PASSED_OVER: u8 = 1;
const STILL_OUTDATED: u8 = 2;
const LIST_WAS_STALE: u8 = 8;
/// Play has passed over an entry if it used half of those within each of these distances. A short
/// level lies among used ones only by the second, and a level's edge only by the first.
const NEIGHBOURS: [usize; 2] = [8, 64];

/// Play's first use of a pipeline in a start, or in a scene.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FirstUse {
    pub key: u64,
    /// Since the title.
    pub at: Millis,
    /// The host had submitted it with the rest of its start.
    pub is_upfront: bool,
    /// The scene that the host had named, and the time since that was loaded.
    pub scene: Option<(u64, Millis)>,
}

/// One pipeline of a list. Its times count through all starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ListEntry {
    pub key: u64,
    /// When it was needed for the very first time.
    pub first: u64,
    /// When the latest start to need it first did. `None` if no start of this player's has.
    pub last: Option<u64>,
    /// The starts that used it: in all, and in a row up to the latest. None did if its time is assumed.
    pub starts: u16,
    pub streak: u8,
    pub is_upfront: bool,
    /// Grows with each sign that the game no longer has it.
    pub doubt: u8,
    /// It has not been seen since what looked like a patch.
    pub is_outdated: bool,
}

/// A pipeline that a scene used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SceneUse {
    pub scene: u64,
    pub key: u64,
    pub at: Millis,
}

/// What a list knows of its starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Summary {
    /// Which build of the game, with which content, ran last.
    pub game: u64,
    /// The time played before the last start, and by its last first use.
    pub last_began: u64,
    pub played: u64,
    /// Starts since the list was new or stale.
    pub starts: u8,
    /// Not zero while recent starts have gone on where the one before stopped.
    pub resumes: u8,
    /// How much further down the forecast than expected the first uses of recent starts were.
    pub stray: Option<u32>,
}

/// A list's entries in the order of their very first uses.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub summary: Summary,
    pub(super) entries: Vec<ListEntry>,
    pub(super) places: FxHashMap<u64, u32>,
    /// By scene and key.
    pub(super) scenes: FxHashMap<(u64, u64), Millis>,
}

/// Whether so few of these pipelines were on a list that it must be of another version of the game.
/// Even a new level shares some with the old ones.
pub(in crate::policy) fn misses_list(pipelines: usize, hits: usize, listed: usize) -> bool {
    pipelines >= LEAST_EVIDENCE && hits * 20 < pipelines.min(listed).min(AMPLE_EVIDENCE)
}

/// When the entry at this place of a list with no times is taken to be needed. First uses thin out,
/// so that ten times as many take a hundred times as long.
pub(super) fn assumed_time(place: usize) -> u64 {
    1000 * (place as u64).pow(2) / (ASSUMED_AT_ONCE as u64).pow(2)
}

impl ListEntry {
    pub(super) fn is_habit(&self) -> bool {
        self.streak >= HABIT_STARTS
    }

    /// The same, but with the benefit of the doubt while there have been too few starts to tell.
    pub(super) fn may_be_habit(&self, summary: &Summary) -> bool {
        self.streak >= summary.starts.clamp(1, HABIT_STARTS)
    }

    /// Only starts that said little have used it, so its use does not show that the list is alive.
    fn is_tentative(&self) -> bool {
        self.starts == 0 && self.last.is_some()
    }

    pub fn is_dead(&self) -> bool {
        self.doubt >= DROPPED
    }
}

impl Usage {
    pub fn new(summary: Summary, capacity: usize) -> Self {
        Self {
            summary: Summary {
                last_began: summary.last_began.min(LATEST),
                played: summary.played.min(LATEST),
                ..summary
            },
            entries: Vec::with_capacity(capacity),
            places: FxHashMap::with_capacity_and_hasher(capacity, Default::default()),
            scenes: FxHashMap::default(),
        }
    }

    pub fn entries(&self) -> &[ListEntry] {
        &self.entries
    }

    pub fn contains(&self, key: u64) -> bool {
        self.places.contains_key(&key)
    }

    pub fn scenes(&self) -> impl Iterator<Item = SceneUse> {
        (self.scenes.iter()).map(|(&(scene, key), &at)| SceneUse { scene, key, at })
    }

    /// Adds the entry at the end, unless its key is there. Returns its place.
    pub fn add(&mut self, entry: ListEntry) -> usize {
        *self.places.entry(entry.key).or_insert_with(|| {
            self.entries.push(entry);
            self.entries.len() as u32 - 1
        }) as usize
    }

    pub fn add_untimed(&mut self, key: u64) {
        let after = self.entries.last().map_or(0, |entry| entry.first);
        self.add(ListEntry {
            key,
            first: assumed_time(self.entries.len()).max(after),
            ..ListEntry::default()
        });
    }

    pub fn add_scene_use(&mut self, SceneUse { scene, key, at }: SceneUse) {
        self.scenes.entry((scene, key)).or_insert(at);
    }

    /// Takes in another player's list. A pipeline is first needed as soon as either needed it.
    pub fn join(&mut self, other: &Self) {
        for &theirs in &other.entries {
            let place = self.add(ListEntry {
                last: None,
                streak: 0,
                ..theirs
            });
            let ours = &mut self.entries[place];
            ours.first = ours.first.min(theirs.first);
            ours.starts = ours.starts.max(theirs.starts);
            ours.doubt = ours.doubt.min(theirs.doubt);
            ours.is_outdated &= theirs.is_outdated;
        }
        other.scenes().for_each(|used| self.add_scene_use(used));
        self.entries.sort_by_key(|entry| entry.first);
        self.retain(|_| true);
    }

    pub fn retain(&mut self, keeps: impl FnMut(&ListEntry) -> bool) {
        self.entries.retain(keeps);
        self.places = (self.entries.iter().map(|entry| entry.key))
            .zip(0..)
            .collect();
        (self.scenes).retain(|(_, key), _| self.places.contains_key(key));
    }

    /// Learns from the play of one start, which ran this build of the game.
    pub fn add_start(&mut self, game: u64, uses: &[FirstUse]) {
        let (listed, last_uses) = (self.entries.len(), self.count(|it| it.streak > 0));
        let is_outdated = |used: &&FirstUse| self.get(used.key).is_some_and(|it| it.is_outdated);
        if uses.iter().filter(is_outdated).count() >= LEAST_EVIDENCE {
            self.pardon();
        }
        let uses = self.place(uses);
        let Some(&(_, length)) = uses.last() else {
            return;
        };
        let is_hit =
            |&&(place, _): &&(usize, u64)| place < listed && !self.entries[place].is_tentative();
        let hits = uses.iter().filter(is_hit).count();
        let was_stale = misses_list(uses.len(), hits, listed);
        let says_little = match was_stale {
            true => uses.len() < (last_uses / 4).min(AMPLE_EVIDENCE),
            false => self.is_brief(&uses, length, last_uses),
        };
        if says_little {
            return self.add_to_last_start(&uses);
        }
        let is_patched = game != self.summary.game && self.summary.starts > 0;
        let before = self.summary;
        let stray = match (before.stray, self.stray_of(&uses)) {
            (Some(before), Some(now)) => Some(before.midpoint(now)),
            (before, now) => before.or(now),
        };
        self.age(&uses, uses.len() > hits, was_stale, is_patched);

        let began = before.played + 1;
        self.summary = Summary {
            game,
            last_began: began,
            played: began + length,
            starts: if was_stale { 0 } else { before.starts }.saturating_add(1),
            resumes: match self.has_resumed(&uses) {
                true => HABIT_STARTS,
                false => before.resumes.saturating_sub(u8::from(!was_stale)),
            },
            stray,
        };
        for (place, at) in uses {
            let entry = &mut self.entries[place];
            entry.last = Some(began + at);
            entry.starts = entry.starts.saturating_add(1);
            entry.streak = entry.streak.saturating_add(1);
        }
    }

    /// Each pipeline's place and the time of its first use, in that order. New ones are added.
    fn place(&mut self, uses: &[FirstUse]) -> Vec<(usize, u64)> {
        let mut uses = uses.to_vec();
        uses.sort_by_key(|used| used.at);
        let after = self.entries.last().map_or(0, |entry| entry.first);
        let began = self.summary.played.max(after);
        let mut is_placed = vec![false; self.entries.len() + uses.len()];
        let (mut placed, mut previous, mut at) = (Vec::with_capacity(uses.len()), 0, 0);
        for used in uses {
            if let Some((scene, at)) = used.scene {
                let known = self.scenes.entry((scene, used.key)).or_insert(at);
                *known = known.midpoint(at);
            }
            let next = at + u64::from((used.at - previous).min(LONGEST_GAP));
            let place = self.add(ListEntry {
                key: used.key,
                first: began.saturating_add(next),
                ..ListEntry::default()
            });
            if !std::mem::replace(&mut is_placed[place], true) {
                let entry = &mut self.entries[place];
                (entry.is_upfront, entry.doubt, entry.is_outdated) = (used.is_upfront, 0, false);
                (previous, at) = (used.at, next);
                placed.push((place, at));
            }
        }
        placed
    }

    fn get(&self, key: u64) -> Option<&ListEntry> {
        Some(&self.entries[*self.places.get(&key)? as usize])
    }

    fn count(&self, counts: impl Fn(&ListEntry) -> bool) -> usize {
        self.entries.iter().filter(|entry| counts(entry)).count()
    }

    /// What looked like a patch was none, or left much alone. Its dead must be found one by one.
    fn pardon(&mut self) {
        for entry in self.entries.iter_mut().filter(|entry| entry.is_outdated) {
            (entry.is_outdated, entry.doubt) = (false, PASSED_OVER);
        }
    }

    /// A start that is given up in the menus says nothing of what the next will need.
    fn is_brief(&self, uses: &[(usize, u64)], length: u64, last_uses: usize) -> bool {
        let last_length = (self.summary.played).saturating_sub(self.summary.last_began);
        let elsewhere = uses
            .iter()
            .filter(|(place, _)| self.entries[*place].streak == 0);
        last_length > 60_000
            && length < last_length / 10
            && uses.len() < last_uses / 2
            && elsewhere.count() < LEAST_EVIDENCE
    }

    fn add_to_last_start(&mut self, uses: &[(usize, u64)]) {
        for &(place, at) in uses {
            let entry = &mut self.entries[place];
            if entry.streak == 0 {
                (entry.last, entry.streak) = (Some(self.summary.last_began + at), 1);
            }
        }
    }

    /// By how many entries the forecast was behind this start's beginning, for nine in ten of them.
    fn stray_of(&self, uses: &[(usize, u64)]) -> Option<u32> {
        let forecast = as_last_start(self).into_iter().map(|(_, place)| place);
        let ranks = FxHashMap::from_iter(forecast.zip(0_u32..));
        let early = uses.iter().take_while(|(_, at)| *at <= BEGINNING).zip(0..);
        let behind = |((place, _), rank): (&(usize, u64), u32)| {
            Some(ranks.get(&(*place as u32))?.saturating_sub(rank))
        };
        let mut behind = Vec::from_iter(early.filter_map(behind));
        behind.sort_unstable();
        (behind.len() >= LEAST_EVIDENCE).then(|| behind[behind.len() * 9 / 10])
    }

    /// Whether this start began with what the one before needed only much later.
    fn has_resumed(&self, uses: &[(usize, u64)]) -> bool {
        let Summary {
            last_began, played, ..
        } = self.summary;
        let early = &uses[..uses.len().div_ceil(4)];
        let has_moved_up = |&&(place, at): &&(usize, u64)| {
            let much_later = last_began + 4 * at + played.saturating_sub(last_began) / 10;
            self.entries[place].last > Some(much_later)
        };
        let moved_up = early.iter().filter(has_moved_up).count();
        moved_up >= LEAST_EVIDENCE.max(early.len() / 8)
    }

    /// A level that play has not visited gives no cause for doubt. An entry earns it when play uses
    /// nothing of the list, or uses those around it from a start on that brought new pipelines.
    fn age(&mut self, uses: &[(usize, u64)], has_new: bool, was_stale: bool, is_patched: bool) {
        // How many of the entries before each place were used.
        let mut used_before = vec![0; self.entries.len() + 1];
        uses.iter()
            .for_each(|(place, _)| used_before[place + 1] = 1);
        (1..used_before.len()).for_each(|place| used_before[place] += used_before[place - 1]);
        let count = self.entries.len();
        let used_in = |from: usize, to: usize| used_before[to] - used_before[from];
        for (place, entry) in self.entries.iter_mut().enumerate() {
            if used_in(place, place + 1) == 1 {
                continue;
            }
            let is_among_used = |distance: &usize| {
                let (from, to) = (
                    place.saturating_sub(*distance),
                    count.min(place + 1 + distance),
                );
                let (before, after) = (used_in(from, place), used_in(place + 1, to));
                2 * (before + after) >= to - from && before.min(after) > 0
            };
            let is_passed_over =
                (has_new || entry.doubt > 0) && NEIGHBOURS.iter().all(is_among_used);
            let doubt = match (was_stale, entry.is_outdated) {
                (true, _) => LIST_WAS_STALE * (1 + u8::from(is_patched)),
                (false, true) => STILL_OUTDATED,
                (false, false) => PASSED_OVER * u8::from(is_passed_over),
            };
            entry.doubt = entry.doubt.saturating_add(doubt);
            entry.is_outdated |= was_stale || (is_passed_over && is_patched);
            entry.streak = 0;
        }
    }
}
