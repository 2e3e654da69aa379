//! The pipelines and programs behind the policy's numbers.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::factory::Created;
use super::request::Recipe;
use super::slot::Slot;
use crate::cost::{Analysis, Compiler};
use crate::description::{Description, Program, Stage};
use crate::policy::{JobId, ProgramId, Work, growth};

/// What the programs that we can see say of a pipeline's compile.
#[derive(Clone, Copy, Default)]
pub(super) struct CodeEstimate {
    /// Zero if there are none.
    pub seconds: f32,
    /// The same for all pipelines with these programs.
    pub family: u64,
    pub is_specialized: bool,
}

pub(super) struct JobEntry {
    pub slot: Arc<Slot>,
    pub created: Option<Arc<Created>>,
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
        self.unlist(id, key(&entry));
        Some(entry)
    }

    /// From now on, `find` does not give this entry.
    pub fn unlist(&mut self, id: u32, key: u64) {
        if let Entry::Occupied(found) = self.by_key.entry(Key(key))
            && *found.get() == id
        {
            found.remove();
        }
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
    /// Programs that are our own copies and are not prepared yet, each with the host's equal once
    /// that is known. It takes over if the copy is unusable.
    pub unproven_copies: FxHashMap<ProgramId, Option<Program>>,
}

impl Table {
    /// False once the slot has been released, when its number may be used again.
    pub fn holds(&self, slot: &Slot) -> bool {
        (self.jobs.get(slot.job.0)).is_some_and(|entry| std::ptr::eq(&*entry.slot, slot))
    }

    /// The entry of the program's equal that is prepared for all of them.
    pub fn prepared(&self, program: &Program) -> Option<&ProgramEntry> {
        self.programs.get(self.programs.find(program.key())?)
    }

    /// The jobs of the libraries that the recipe links directly, in order.
    pub fn libraries_of(&self, recipe: &Recipe) -> Vec<JobId> {
        let libraries = recipe
            .description()
            .into_iter()
            .flat_map(Description::libraries);
        let jobs = libraries.filter_map(|library| self.jobs.find(library.key()));
        jobs.map(JobId).collect()
    }

    pub fn code_estimate(&self, id: JobId, compiler: Compiler) -> CodeEstimate {
        let mut code_estimate = CodeEstimate::default();
        let Some(job) = self.jobs.get(id.0) else {
            return code_estimate;
        };
        let (recipe, own) = (&job.slot.recipe, job.slot.recipe.description());
        // An optimized link compiles its libraries' stages again.
        let linked = own.filter(|own| own.is_optimized_link());
        let libraries = linked.map(Description::all_libraries).unwrap_or_default();
        let stages = own.into_iter().chain(libraries.into_iter().map(|it| &**it));
        let stages = stages
            .flat_map(Description::stages)
            .map(|it| (it.program(), Some(it)));
        let of_closure = recipe
            .programs()
            .filter(|_| own.is_none())
            .map(|it| (it, None));
        for (program, stage) in stages.chain(of_closure) {
            let entry = program.and_then(|program| self.prepared(program));
            let Some((program, Some(Ok(analysis)))) =
                entry.map(|entry| (&entry.program, &entry.analysis))
            else {
                continue;
            };
            let constants = (stage.filter(|_| analysis.is_specialized())).map(Stage::constants);
            code_estimate.seconds += analysis.seconds_on(compiler, &constants.unwrap_or_default());
            code_estimate.family = code_estimate.family.wrapping_add(program.key());
            code_estimate.is_specialized |= analysis.is_specialized();
        }
        code_estimate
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
