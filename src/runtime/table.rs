//! The pipelines and programs behind the policy's numbers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::build::Made;
use super::request::{Closure, Recipe, programs_in};
use super::slot::Slot;
use crate::cost::{Analysis, Compiler};
use crate::description::Program;
use crate::policy::{JobId, ProgramId, Work, growth};

/// What the programs that we can see say of a pipeline's compile.
#[derive(Clone, Copy, Default)]
pub(super) struct Looks {
    /// Zero if there are none.
    pub seconds: f32,
    /// The same for all pipelines with these programs.
    pub family: u64,
    pub is_specialized: bool,
}

pub(super) struct JobEntry {
    pub slot: Arc<Slot>,
    /// Until its last try, so that a closure's captures do not outlive their use.
    pub closure: Option<Arc<Closure>>,
    pub made: Option<Box<Made>>,
    /// Prewarmed: kept although the host has no handle yet.
    pub pinned: bool,
}

impl JobEntry {
    /// `None` for a closure that has had its last try.
    pub fn recipe(&self) -> Option<Recipe> {
        let described = self.slot.description.clone().map(Recipe::Described);
        described.or_else(|| self.closure.clone().map(Recipe::Closure))
    }

    /// As [`Recipe::programs`].
    pub fn programs(&self) -> impl Iterator<Item = Option<&Program>> {
        programs_in(self.slot.description.as_deref(), self.closure.as_deref())
    }
}

pub(super) struct ProgramEntry {
    /// The first that was seen with this key, which all its equals take their words from.
    pub program: Program,
    pub analysis: Option<Result<Analysis, Box<str>>>,
}

/// Without its padding, an entry of the map takes 12 bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, packed(4))]
struct Key(u64);

/// Entries by the policy's index, and indices by key.
pub(super) struct Index<T> {
    entries: Vec<Option<T>>,
    by_key: FxHashMap<Key, u32>,
}

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            by_key: FxHashMap::default(),
        }
    }
}

impl<T> Index<T> {
    pub fn find(&self, key: u64) -> Option<u32> {
        self.by_key.get(&Key(key)).copied()
    }

    pub fn get(&self, id: u32) -> Option<&T> {
        self.entries.get(id as usize)?.as_ref()
    }

    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.entries.get_mut(id as usize)?.as_mut()
    }

    pub fn insert(&mut self, id: u32, key: u64, entry: T) {
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve_exact(growth(self.entries.len()));
        }
        if self.entries.len() <= id as usize {
            self.entries.resize_with(id as usize + 1, || None);
        }
        self.entries[id as usize] = Some(entry);
        self.by_key.insert(Key(key), id);
    }

    pub fn remove(&mut self, id: u32, key: impl FnOnce(&T) -> u64) -> Option<T> {
        let entry = self.entries.get_mut(id as usize)?.take()?;
        self.by_key.remove(&Key(key(&entry)));
        Some(entry)
    }

    pub fn into_entries(self) -> impl Iterator<Item = T> {
        self.entries.into_iter().flatten()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().flatten()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.iter_mut().flatten()
    }
}

#[derive(Default)]
pub(super) struct Table {
    pub jobs: Index<JobEntry>,
    pub programs: Index<ProgramEntry>,
}

impl Table {
    /// The slot's entry, unless it has been released and its number used again.
    pub fn entry_of(&mut self, slot: &Slot) -> Option<&mut JobEntry> {
        self.jobs
            .get_mut(slot.job.0)
            .filter(|entry| std::ptr::eq(&*entry.slot, slot))
    }

    pub fn canonical(&self, program: &Program) -> Option<&ProgramEntry> {
        self.programs.get(self.programs.find(program.key())?)
    }

    pub fn looks(&self, id: JobId, compiler: Compiler) -> Looks {
        let mut looks = Looks::default();
        let Some(job) = self.jobs.get(id.0) else {
            return looks;
        };
        for (stage, program) in job.programs().enumerate() {
            let entry = program.and_then(|program| self.canonical(program));
            let Some((program, Some(Ok(analysis)))) =
                entry.map(|entry| (&entry.program, &entry.analysis))
            else {
                continue;
            };
            let description = job
                .slot
                .description
                .as_ref()
                .filter(|_| analysis.is_specialized());
            let constants = description.map(|description| description.stages()[stage].constants());
            looks.seconds += analysis.seconds_on(compiler, &constants.unwrap_or_default());
            looks.family = looks.family.wrapping_add(program.key());
            looks.is_specialized |= analysis.is_specialized();
        }
        looks
    }

    pub fn label(&self, work: Work) -> String {
        let label = match work {
            Work::Compile(id) => self.jobs.get(id.0).map(|entry| entry.slot.label()),
            Work::Prepare(id) => self
                .programs
                .get(id.0)
                .map(|entry| program_label(&entry.program)),
        };
        label.unwrap_or_default()
    }

    pub fn why_unprepared(&self, id: ProgramId) -> &str {
        match self
            .programs
            .get(id.0)
            .and_then(|entry| entry.analysis.as_ref())
        {
            Some(Err(reason)) => reason,
            _ => "",
        }
    }
}

pub(super) fn program_label(program: &Program) -> String {
    program
        .name()
        .map_or_else(|| format!("program {:016x}", program.key()), str::to_owned)
}
