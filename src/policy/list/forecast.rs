//! When each entry of the lists is expected in this start.

use rustc_hash::FxHashMap;

use super::resume::as_last_start;
use super::usage::{ASSUMED_AT_ONCE, DEMOTED, ListEntry, Millis, SHELVED, Usage, assumed_time};
use crate::policy::JobId;

/// What is due within this of a loading screen's end is needed at once.
pub const AT_ONCE: Millis = 1000;
/// Only what is due within this counts for a loading screen, or goes before the host's other work.
pub const LEAD: Millis = 300_000;
/// A due time from here on only ranks an entry that this start is not expected to need.
pub const UNEXPECTED: Millis = 1 << 30;
/// Of a pipeline that is on no list. It comes after those that are.
pub const UNLISTED: Millis = WARM_ONLY - 1;
/// From here on an entry is probably dead, and is built only to warm the driver's cache.
pub const WARM_ONLY: Millis = 3 << 30;
pub const NEVER: Millis = Millis::MAX;

/// Play meets pipelines in another order each time. Until starts have shown how far it strays, this
/// many more are made ready for each that is needed at once.
const MARGIN: usize = 3;
/// The margin is this many times what play has strayed by, but at most a fifth of a start's uses.
const STRAY_MARGIN: usize = 2;
const LEAST_EXPECTED: usize = 64;

/// An entry's number in a [`Forecast`].
pub type Place = u32;

#[derive(Clone, Copy, Default)]
pub(super) struct Expectation {
    pub due: Millis,
    /// What `due` was when the list lost our trust, if it was expected then.
    pub was_due: Option<Millis>,
    pub job: Option<JobId>,
    /// It is needed wherever play is, so its use does not say where that is.
    pub is_habit: bool,
    pub is_upfront: bool,
    pub is_doubted: bool,
    /// The host has submitted it in this start.
    pub is_claimed: bool,
    pub evictions: u8,
}

/// Entries in an order in which play has used them.
#[derive(Default)]
pub(super) struct Route {
    /// With the time since the entry before.
    pub steps: Vec<(Place, Millis)>,
    /// For each place, its step.
    step_of: Vec<u32>,
}

#[derive(Default)]
pub struct Forecast {
    pub(super) entries: Vec<Expectation>,
    /// The latest uses, the player's very first uses, and the seeds'.
    pub(super) routes: [Route; 3],
    pub(super) scenes: FxHashMap<u64, Vec<(Millis, Place)>>,
    /// Some entry's time is measured rather than assumed.
    pub(super) is_timed: bool,
    /// How many entries the start was expected to need.
    pub(super) expected: usize,
    /// In entries, if earlier starts have shown how far play strays from a forecast.
    margin: Option<usize>,
}

impl Route {
    fn new(timed: impl Iterator<Item = (u64, Place)>, places: usize) -> Self {
        let (mut step_of, mut previous) = (vec![u32::MAX; places], 0);
        let step = |((time, place), step): ((u64, Place), u32)| {
            step_of[place as usize] = step;
            let gap = time.saturating_sub(std::mem::replace(&mut previous, time));
            (place, gap.min(LEAD.into()) as Millis)
        };
        let steps = timed.zip(0..).map(step).collect();
        Self { steps, step_of }
    }

    pub fn step_of(&self, place: Place) -> Option<usize> {
        let step = *self.step_of.get(place as usize)?;
        (step != u32::MAX).then_some(step as usize)
    }
}

impl Forecast {
    /// For this build of the `game`. Also gives each key's place.
    pub fn new(mut own: Usage, seeds: &Usage, game: u64) -> (Self, FxHashMap<u64, Place>) {
        let own_count = own.entries.len();
        // A patch may bring a new seed, none of which the player has played yet.
        let is_patched = own.summary.game != game;
        let seeded = Vec::from_iter((seeds.entries.iter()).map(|entry| {
            let place = own.add(ListEntry {
                last: None,
                streak: 0,
                ..*entry
            });
            if is_patched {
                own.entries[place].doubt = own.entries[place].doubt.min(entry.doubt);
            }
            (entry.first, place as Place)
        }));
        seeds.scenes().for_each(|used| own.add_scene_use(used));

        let all = || own.entries.iter().zip(0..);
        let mut latest = Vec::from_iter(all().filter_map(|(it, place)| Some((it.last?, place))));
        latest.sort();
        let firsts = all().take(own_count).map(|(it, place)| (it.first, place));
        let places = own.entries.len();
        let entries = expectations(&own);
        let (expected, margin) = expected(&own, &entries, is_patched);
        let mut forecast = Self {
            margin,
            expected: expected.len(),
            entries,
            routes: [
                Route::new(latest.iter().copied(), places),
                Route::new(firsts, places),
                Route::new(seeded.into_iter(), places),
            ],
            scenes: FxHashMap::default(),
            is_timed: own.entries.iter().any(|entry| entry.starts > 0),
        };
        for (due, place) in expected {
            forecast.entries[place as usize].due = due;
        }
        for used in own.scenes() {
            if let Some(&place) = own.places.get(&used.key)
                && !own.entries[place as usize].is_outdated
            {
                let scene = forecast.scenes.entry(used.scene).or_default();
                scene.push((used.at, place));
            }
        }
        (forecast, own.places)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// For each place, whether the title may wait for it.
    pub fn due_soon(&self) -> Vec<bool> {
        self.entries.iter().map(|it| it.due <= LEAD).collect()
    }

    /// A place for a listed pipeline whose key was not known in advance.
    pub(super) fn append(&mut self, is_all_due: bool) -> Place {
        let place = self.entries.len();
        let margin = MARGIN * ASSUMED_AT_ONCE;
        let due = match is_all_due {
            true => 0,
            false => assumed_time(place.saturating_sub(margin)),
        };
        self.entries.push(Expectation {
            due: due
                .min(u64::from(UNEXPECTED) + place as u64)
                .min(UNLISTED.into()) as Millis,
            ..Expectation::default()
        });
        let route = &mut self.routes[2];
        route.step_of.resize(place, u32::MAX);
        route.step_of.push(route.steps.len() as u32);
        route.steps.push((place as Place, 0));
        place as Place
    }

    /// What the scene used before, by the time since it was loaded.
    pub(super) fn of_scene(&self, scene: u64) -> Vec<(Millis, Place)> {
        let mut uses = self.scenes.get(&scene).cloned().unwrap_or_default();
        uses.sort_unstable();
        let margin = self.margin.unwrap_or(0).max(first_margin(&uses));
        move_up(&mut uses, margin);
        uses
    }
}

/// Ranks all entries as if none were expected: the recently and often used first.
fn expectations(usage: &Usage) -> Vec<Expectation> {
    let expect = |entry: &ListEntry| {
        let rank = match entry.last {
            Some(last) => {
                usage.summary.played.saturating_sub(last) / u64::from(entry.starts.max(1))
            }
            None => entry.first.abs_diff(usage.summary.played),
        };
        let rank = (rank / 100).min(u64::from(UNEXPECTED) - 2) as Millis;
        Expectation {
            due: match entry.doubt {
                SHELVED.. => NEVER,
                DEMOTED.. => WARM_ONLY + rank,
                _ => UNEXPECTED + rank,
            },
            is_habit: entry.may_be_habit(&usage.summary),
            is_upfront: entry.is_upfront,
            is_doubted: entry.doubt >= DEMOTED,
            ..Expectation::default()
        }
    };
    usage.entries.iter().map(expect).collect()
}

/// The start is expected to need what the last one did, and what a seed has beyond the time that
/// the player has played. Also gives the margin that earlier starts call for.
fn expected(
    usage: &Usage,
    ranked: &[Expectation],
    is_patched: bool,
) -> (Vec<(Millis, Place)>, Option<usize>) {
    let mut all = as_last_start(usage);
    let margin = (usage.summary.stray).map(|it| (STRAY_MARGIN * it as usize).min(all.len() / 5));
    let played = if is_patched { 0 } else { usage.summary.played };
    let unplayed = (usage.entries.iter().zip(0..))
        .filter(|(entry, _)| entry.last.is_none() && entry.doubt < DEMOTED)
        .filter_map(|(entry, place)| Some((entry.first.checked_sub(played)?, place)));
    all.extend(unplayed);
    all.retain(|(due, _)| *due < UNEXPECTED.into());
    all.sort_by_key(|(due, _)| *due);
    let mut all = Vec::from_iter(all.into_iter().map(|(due, place)| (due as Millis, place)));
    fill_up(&mut all, ranked);
    let entries = margin.unwrap_or_else(|| first_margin(&all));
    move_up(&mut all, entries);
    (all, margin)
}

/// A start that used next to nothing says little, so the likeliest of the rest are expected too.
fn fill_up(expected: &mut Vec<(Millis, Place)>, ranked: &[Expectation]) {
    if expected.len() < LEAST_EXPECTED {
        let is_new = |place: &Place| expected.iter().all(|it| it.1 != *place);
        let rest = (ranked.iter().zip(0..)).filter(|(it, place)| !it.is_doubted && is_new(place));
        let mut rest = Vec::from_iter(rest.map(|(entry, place)| (entry.due, place)));
        rest.sort_unstable();
        rest.truncate(LEAST_EXPECTED - expected.len());
        let due = expected.last().map_or(0, |(due, _)| *due);
        expected.extend(rest.into_iter().map(|(_, place)| (due, place)));
    }
}

fn first_margin(expected: &[(Millis, Place)]) -> usize {
    MARGIN * expected.partition_point(|(due, _)| *due <= AT_ONCE)
}

/// Gives each of these sorted entries the time of the one that is `margin` further ahead.
fn move_up(expected: &mut [(Millis, Place)], margin: usize) {
    for index in (0..expected.len()).rev() {
        let ahead = index.checked_sub(margin);
        expected[index].0 = ahead.map_or(0, |ahead| expected[ahead].0);
    }
}
