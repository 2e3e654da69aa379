//! The list's part in a start: when each entry is due, following play, and noticing a stale list.

mod forecast;
mod resume;
mod unclaimed;
mod usage;

use std::collections::BTreeSet;

use forecast::Route;
pub(super) use forecast::{AT_ONCE, LEAD, NEVER, UNEXPECTED, UNLISTED, WARM_ONLY};
pub use forecast::{Forecast, Place};
pub use usage::{FirstUse, ListEntry, Millis, SceneUse, Summary, Usage};
use usage::{LEAST_EVIDENCE, misses_list};

use super::jobs::Job;
use super::{JobId, ListWait, Need, Notice, Policy, Submission, Time};

/// When play uses an entry, this many that came after it are raised, and half as many before it.
const FOLLOWERS: usize = 128;
/// Play may be this many times as quick as it was.
const HASTE: Millis = 2;
/// The most time that one follower is taken to come after another.
const FOLLOWER_GAP: Millis = 2000;
/// An entry that was due further ahead than this shows that play is somewhere else than expected.
const SURPRISE: Millis = 60_000;
/// The first uses that may come before any of a level's.
const MENUS: usize = 64;

/// How much of the lists' descriptions has been submitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ListRead {
    Nothing,
    /// All that the title may wait for.
    Soon,
    #[default]
    All,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Trust {
    #[default]
    Trusted,
    /// The host's start is not on it. It has no times to say whether that is usual, so it goes last.
    Doubted,
    /// It is of another version of the game, so it is not built.
    Stale,
}

#[derive(Default)]
pub(super) struct List {
    forecast: Forecast,
    pub read: ListRead,
    trust: Trust,
    was_reported: bool,
    /// The host's pipelines and play's first uses, and how many of each are listed.
    submitted: usize,
    claimed: usize,
    uses: usize,
    hits: usize,
    /// Our own work that is built and kept.
    unclaimed: BTreeSet<(Millis, JobId)>,
}

impl List {
    /// Whether it decides what the title waits for.
    pub fn is_in_force(&self) -> bool {
        self.trust == Trust::Trusted && (!self.forecast.is_empty() || self.read != ListRead::All)
    }
}

impl Policy {
    /// Starts from what the lists expect. Call it before anything is submitted.
    pub fn expect(&mut self, mut forecast: Forecast) {
        if self.rules.list_wait == ListWait::All {
            let alive = forecast.entries.iter_mut().filter(|it| !it.is_doubted);
            alive.for_each(|entry| entry.due = 0);
        }
        self.list.forecast = forecast;
    }

    /// A loading screen does not end while a part of the lists that it may need is unread.
    pub fn set_list_read(&mut self, read: ListRead) {
        self.list.read = read;
    }

    /// Whether the game is thought to still have this listed pipeline.
    pub fn believes_in(&self, id: JobId) -> bool {
        let place = self.job(id).place();
        let entry = place.map(|place| &self.list.forecast.entries[place as usize]);
        self.list.trust != Trust::Stale && entry.is_none_or(|entry| !entry.is_doubted)
    }

    /// Ties a job to its entry, and counts the host's submissions.
    pub(super) fn enlist(&mut self, id: JobId, submission: &Submission, is_new_to_host: bool) {
        let is_all_due = self.rules.list_wait == ListWait::All;
        let known = self.job(id).place().or(submission.place);
        let list = &mut self.list;
        let place = known.or_else(|| {
            let is_listed = submission.is_unasked
                && submission.need != Need::Predicted
                && !submission.is_for_link;
            is_listed.then(|| list.forecast.append(is_all_due))
        });
        let is_evidence = is_new_to_host && !submission.is_fleeting && !submission.is_for_link;
        list.submitted += usize::from(is_evidence);
        let is_own = self.jobs[id.0 as usize].is_unasked;
        let Some((place, entry)) =
            place.and_then(|at| Some((at, list.forecast.entries.get_mut(at as usize)?)))
        else {
            return;
        };
        if !is_own && !std::mem::replace(&mut entry.is_claimed, true) {
            list.claimed += 1;
        }
        entry.job = Some(id);
        let due = entry.due;
        if self.job(id).place().is_none() {
            self.update(id, |job| {
                job.set_place(place);
                if job.need == Need::Predicted {
                    job.need = Need::Unlisted;
                }
            });
            self.set_due(id, due);
        }
    }

    pub(super) fn delist(&mut self, id: JobId) {
        let job = &self.jobs[id.0 as usize];
        self.list.unclaimed.remove(&(job.due, id));
        if let Some(place) = job.place() {
            let entry = &mut self.list.forecast.entries[place as usize];
            entry.job.take_if(|job| *job == id);
        }
    }

    fn set_due(&mut self, id: JobId, due: Millis) {
        if self.list.unclaimed.remove(&(self.job(id).due, id)) {
            self.list.unclaimed.insert((due, id));
        }
        let is_shelved = due == NEVER
            || self.list.trust == Trust::Stale
            || (due >= UNEXPECTED && self.is_disk_cache_full());
        self.update(id, |job| (job.due, job.is_shelved) = (due, is_shelved));
        self.raise_programs_of(id);
        if self.job(id).linkage.is_library {
            (self.links_of(id).into_iter()).for_each(|link| self.pass_down(link));
        }
    }

    fn reschedule(&mut self, place: Place, due: Millis) {
        let entry = &mut self.list.forecast.entries[place as usize];
        entry.due = due;
        if let Some(id) = entry.job {
            self.set_due(id, due);
        }
    }

    /// Gives every entry a new due time, or applies its old one anew.
    fn reschedule_all(&mut self, due: impl Fn(&forecast::Expectation) -> Option<Millis>) {
        for place in 0..self.list.forecast.entries.len() {
            if let Some(due) = due(&self.list.forecast.entries[place]) {
                self.reschedule(place as Place, due);
            }
        }
        self.reconsider_libraries();
        self.reconsider_preparations();
    }

    /// The host has submitted its start, which shows whether the game still has what it had.
    pub(super) fn review_list(&mut self) {
        let List {
            forecast,
            submitted,
            claimed,
            ..
        } = &self.list;
        let entries = forecast.entries.iter();
        let upfront = entries.filter(|it| it.is_upfront && !it.is_doubted).count();
        let comparable = upfront.min(*submitted);
        if self.rules.list_wait == ListWait::All || forecast.is_empty() {
        } else if comparable >= LEAST_EVIDENCE && claimed * 10 < comparable {
            self.set_trust(Trust::Stale);
        } else if !forecast.is_timed
            && *submitted >= LEAST_EVIDENCE
            && claimed * 10 < forecast.entries.len().min(*submitted)
        {
            self.set_trust(Trust::Doubted);
        } else if *claimed >= LEAST_EVIDENCE {
            self.replace_missing();
        }
    }

    /// Where the host has left out what it used to submit, its other pipelines take those places.
    /// After a patch they are the successors, and otherwise they are another level's.
    fn replace_missing(&mut self) {
        let entries = self.list.forecast.entries.iter().zip(0..);
        let mut missing = Vec::from_iter(
            entries
                .filter(|(it, _)| it.is_upfront && !it.is_claimed && it.due < UNEXPECTED)
                .map(|(entry, place)| (entry.due, place)),
        );
        if missing.is_empty() {
            return;
        }
        missing.sort_unstable();
        let is_heir = |job: &Job| {
            job.is_hosts_unlisted() && !job.is_expected() && !job.linkage.is_only_for_links
        };
        let heirs = self.jobs.iter().filter(|(_, job)| is_heir(job));
        let mut heirs =
            Vec::from_iter(heirs.map(|(id, job)| (job.place().is_some(), job.arrival, id)));
        heirs.sort_unstable();
        for ((due, place), (.., heir)) in missing.into_iter().zip(heirs) {
            self.reschedule(place, UNLISTED);
            let heir = JobId(heir as u32);
            match self.job(heir).place() {
                Some(place) => self.reschedule(place, due),
                None => self.set_due(heir, due),
            }
        }
        self.reconsider_libraries();
        self.reconsider_preparations();
    }

    fn set_trust(&mut self, trust: Trust) {
        self.list.trust = trust;
        if trust != Trust::Trusted && !std::mem::replace(&mut self.list.was_reported, true) {
            self.notices.push_back(Notice::ListIsStale);
        }
        for entry in &mut self.list.forecast.entries {
            if trust == Trust::Trusted {
                entry.due = entry.was_due.take().unwrap_or(entry.due);
            } else if entry.due < UNEXPECTED {
                (entry.was_due, entry.due) = (Some(entry.due), entry.due + UNEXPECTED);
            }
        }
        self.reschedule_all(|entry| Some(entry.due));
    }

    /// Play has used a pipeline for the first time.
    pub fn note_first_use(&mut self, id: JobId, now: Time) {
        let job = self.job(id);
        if self.list.forecast.is_empty() || job.is_fleeting {
            return;
        }
        let (place, list) = (job.place(), &mut self.list);
        list.uses += 1;
        list.hits += usize::from(place.is_some());
        let misses = |hits| misses_list(list.uses, hits, list.forecast.entries.len());
        // A patch may have changed no more than the menus.
        let is_past_menus = list.uses >= (list.forecast.expected / 2).min(MENUS);
        if self.rules.list_wait == ListWait::All || list.read == ListRead::Nothing {
        } else if list.trust != Trust::Stale && is_past_menus && misses(list.hits.max(list.claimed))
        {
            self.set_trust(Trust::Stale);
        } else if list.trust != Trust::Trusted && list.uses >= LEAST_EVIDENCE && !misses(list.hits)
        {
            self.set_trust(Trust::Trusted);
        }
        if let Some(place) = place.filter(|_| self.list.trust != Trust::Stale) {
            self.follow(place, self.play_time(now));
        }
    }

    /// Raises the entries that play used around this one before.
    fn follow(&mut self, leader: Place, now: Millis) {
        let forecast = &self.list.forecast;
        let used = forecast.entries[leader as usize];
        if used.is_habit && used.due <= now.saturating_add(SURPRISE) {
            return;
        }
        let mut raised = Vec::new();
        for route in &forecast.routes {
            for (place, after) in followers(route, leader) {
                let (entry, due) = (&forecast.entries[place as usize], now.saturating_add(after));
                // Only the use of a doubted entry speaks for other doubted ones.
                let is_wanted = (used.is_doubted || !entry.is_doubted) && entry.evictions < 2;
                if is_wanted && due.saturating_add(AT_ONCE) < entry.due {
                    raised.push((place, due.min(UNEXPECTED - 1)));
                }
            }
        }
        for (place, due) in raised {
            if due < self.list.forecast.entries[place as usize].due {
                self.reschedule(place, due);
            }
        }
    }

    /// Expects what the scene used before in place of all else but habits. False if it is new.
    pub(super) fn expect_scene(&mut self, scene: u64, now: Millis) -> bool {
        let uses = self.list.forecast.of_scene(scene);
        if uses.is_empty() || self.list.trust == Trust::Stale {
            return false;
        }
        let is_all_due = self.rules.list_wait == ListWait::All;
        let later = now.saturating_add(2 * LEAD);
        let is_displaced = |it: &forecast::Expectation| it.due < later && !it.is_habit;
        if !is_all_due && !self.awaits_a_scene() {
            self.reschedule_all(|it| is_displaced(it).then_some(later));
        }
        for (at, place) in uses {
            let due = now.saturating_add(if is_all_due { 0 } else { at });
            if due < self.list.forecast.entries[place as usize].due {
                self.reschedule(place, due.min(UNEXPECTED - 1));
            }
        }
        true
    }
}

/// The entries around `leader` on the route, each with how soon after it play may need them.
fn followers(route: &Route, leader: Place) -> impl Iterator<Item = (Place, Millis)> {
    let (before, after) = match route.step_of(leader) {
        Some(step) => (&route.steps[..step], &route.steps[step + 1..]),
        None => Default::default(),
    };
    let add_up = |time: &mut Millis, &(place, gap): &(Place, Millis)| {
        *time += gap.min(FOLLOWER_GAP) / HASTE + 1;
        Some((place, *time))
    };
    let after = after.iter().take(FOLLOWERS).scan(0, add_up);
    after.chain(before.iter().rev().take(FOLLOWERS / 2).scan(0, add_up))
}
