//! What each pipeline cache holds, and when it must be replaced.

use rustc_hash::FxHashSet;

use super::queue::UNGROUPED;
use super::{CacheUse, JobId, Policy, ProgramId, WorkerId};

/// Further pipelines of known programs fill a cache too, this many as much as one program.
const STATES_PER_PROGRAM: usize = 32;

#[derive(Default)]
struct Cache {
    programs: FxHashSet<ProgramId>,
    /// In states. It counts released programs too, since a cache drops nothing.
    size: usize,
    spoiled: bool,
}

/// One for each worker. A shared cache is the first of them.
#[derive(Default)]
pub(super) struct Caches(Vec<Cache>);

impl Caches {
    pub fn add(&mut self) {
        self.0.push(Cache::default());
    }

    /// The number is about to name another program.
    pub fn forget(&mut self, program: ProgramId) {
        for cache in &mut self.0 {
            cache.programs.remove(&program);
        }
    }

    pub fn holds(&self, worker: WorkerId, program: ProgramId) -> bool {
        let cache = &self.0[worker];
        !cache.spoiled && cache.programs.contains(&program)
    }

    pub fn holder(&self, program: ProgramId) -> Option<WorkerId> {
        if program == UNGROUPED {
            return None;
        }
        (0..self.0.len()).find(|&worker| self.holds(worker, program))
    }
}

impl Policy {
    fn cache_of(&self, worker: WorkerId) -> usize {
        if self.rules.worker_caches { worker } else { 0 }
    }

    /// Picks the cache for a compile that starts now, and notes what will be in it.
    pub(super) fn take_cache(&mut self, worker: WorkerId, id: JobId) -> CacheUse {
        let (rules, job) = (&self.rules, &self.jobs[id.0 as usize]);
        // MoltenVK keeps a specialized array length's libraries in a map that has no lock.
        let races = rules.caches_hold_libraries
            && !rules.worker_caches
            && job
                .programs
                .iter()
                .any(|&id| self.program(id).facts.specialized_array);
        if job.starts_from_scratch() || races {
            return CacheUse::Private;
        }
        let users = if rules.worker_caches {
            1
        } else {
            rules.workers
        };
        let limit = rules.cache_programs * STATES_PER_PROGRAM * users;
        let at = self.cache_of(worker);
        let cache = &mut self.caches.0[at];
        let brings_news = job
            .programs
            .first()
            .is_none_or(|id| !cache.programs.contains(id));
        // A cache that is still hitting may grow to twice the limit, so that a program's pipelines
        // are not split between two caches.
        let full = limit > 0 && cache.size >= if brings_news { limit } else { 2 * limit };
        let renew = cache.spoiled || full;
        if renew {
            *cache = Cache::default();
        }
        let news = job
            .programs
            .iter()
            .filter(|&&id| cache.programs.insert(id))
            .count();
        // A closure that names no program still brings one.
        let news = news + usize::from(job.programs.is_empty());
        cache.size += (news * STATES_PER_PROGRAM).max(1);
        if renew {
            CacheUse::Renewed
        } else {
            CacheUse::Kept
        }
    }

    /// A failed library stays failed in its cache, and would fail other pipelines too.
    pub(super) fn spoil_cache(&mut self, worker: WorkerId) {
        let at = self.cache_of(worker);
        self.caches.0[at].spoiled |= self.rules.caches_hold_libraries;
    }
}
