//! Reading the lists' descriptions, those that are due soon first.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::home::Home;
use super::programs::Translation;
use super::{List, archives, copies};
use crate::archive::{Archive, Recorded};
use crate::description::{Description, Program, Unreadable};

/// Of a seed's pipelines whose keys were not known in advance, the title may wait for this many.
const UNTIMED_SOON: usize = 2500;

/// What [`List::read`] gives.
pub(crate) enum Read {
    Pipeline(Description),
    /// All that the title may wait for has been given.
    EndOfSoon,
}

impl List {
    /// Gives the player's descriptions and the seeds', each once, until `take` says no.
    /// Returns whether the player's archives hold something that a rewrite would drop.
    pub(crate) fn read(&self, mut take: impl FnMut(Read) -> bool) -> bool {
        let (own, owners) = self.home.as_ref().map(open_in).unwrap_or_default();
        self.own.lock().clone_from(&own);
        let others = self.seeds.iter().chain(&owners).map(|other| (other, false));
        let lists = own.iter().map(|own| (own, true)).chain(others);
        let mut reading = Reading::default();
        let mut later = Vec::new();
        for (archive, is_own) in lists {
            for (index, unread) in archive.unread().enumerate() {
                // A pipeline with translated programs is listed under another key than its name.
                let is_soon = match self.places.get(&unread.hash()) {
                    Some(&place) => self.is_due_soon[place as usize],
                    None => index < UNTIMED_SOON || is_own || !self.origins.translations.is_empty(),
                };
                if !is_soon {
                    later.push((unread, is_own));
                } else if !reading.give(self, unread.read(), is_own, &mut take) {
                    return false;
                }
            }
        }
        let is_whole = take(Read::EndOfSoon)
            && (later.into_iter())
                .all(|(unread, is_own)| reading.give(self, unread.read(), is_own, &mut take));
        reading.warn_of_skipped();
        is_whole && reading.needs_rewrite
    }

    /// The description with its programs at their current versions. `None` while the host has not
    /// translated one of them yet: the entry stays in the list, and sleeps.
    fn up_to_date(
        &self,
        description: Description,
        renewed: &mut FxHashMap<Translation, Option<Program>>,
    ) -> Option<Description> {
        let current = |origin: Translation| {
            let version = self.versions.lock().0.current(origin.version);
            (version != origin.version).then_some(Translation { version, ..origin })
        };
        if self
            .origins
            .all_of(&description)
            .all(|origin| current(origin).is_none())
        {
            return Some(description);
        }
        let renew = |program: &Program| match self.origins.of(program).and_then(current) {
            Some(new) => renewed
                .entry(new)
                .or_insert_with(|| self.programs.program(new))
                .clone(),
            None => Some(program.clone()),
        };
        description.map_programs(renew)
    }
}

#[derive(Default)]
struct Reading {
    /// The keys so far, and those of them that were in the player's list.
    given: FxHashSet<u64>,
    own: FxHashSet<u64>,
    renewed: FxHashMap<Translation, Option<Program>>,
    needs_rewrite: bool,
    /// Of the seeds and of the player's list: how many were unreadable, and why the first was.
    skipped: [Option<(usize, String)>; 2],
}

impl Reading {
    /// Returns whether to go on.
    fn give(
        &mut self,
        list: &List,
        recorded: Option<Recorded>,
        is_own: bool,
        take: &mut impl FnMut(Read) -> bool,
    ) -> bool {
        let Some(recorded) = recorded else {
            return true;
        };
        let description = match recorded.description {
            Ok(description) => description,
            Err(reason) => {
                self.needs_rewrite |= is_own && matches!(reason, Unreadable::Damaged(_));
                let skipped = &mut self.skipped[usize::from(is_own)];
                skipped.get_or_insert_with(|| (0, reason.to_string())).0 += 1;
                return true;
            }
        };
        // An entry of an earlier version must be renamed, or play would add it again.
        self.needs_rewrite |= is_own && recorded.hash != description.key();
        let Some(description) = list.up_to_date(description, &mut self.renewed) else {
            return true;
        };
        // Unless play used it by itself, the player's list has a library only for its links' sake.
        let is_listed = || {
            list.place_of(description.key(), Some(&description))
                .is_some()
        };
        if is_own && description.is_library() && !is_listed() {
            return true;
        }
        // Play has recorded it again since the translator changed.
        self.needs_rewrite |= is_own && !self.own.insert(description.key());
        !self.given.insert(description.key()) || take(Read::Pipeline(description))
    }

    fn warn_of_skipped(&self) {
        for (skipped, list) in self.skipped.iter().zip(["a seed list", "the list"]) {
            if let Some((pipelines, first)) = skipped {
                tracing::warn!(pipelines, first, "skipped unreadable pipelines in {list}");
            }
        }
    }
}

/// This game's archive and, if it is a guest in the folder, the owner's.
fn open_in(home: &Home) -> (Option<Archive>, Option<Archive>) {
    let open = |folder: &Path| archives::open_both(&copies(folder, "foz"));
    let top = open(home.top());
    match home.guest_folder() {
        Some(own) => (open(&own), top.map(Archive::of_another_game)),
        None => (top, None),
    }
}
