//! The bounds on our own work: how much of it is kept, and how much may fill a capped disk cache.

use super::{UNEXPECTED, UNLISTED, WARM_ONLY};
use crate::policy::jobs::JobPhase;
use crate::policy::{Attempt, JobId, Notice, Policy, Time};

impl Policy {
    /// Our own work was built. Past the budget, what is least likely to be needed soon is destroyed.
    pub(in crate::policy) fn keep_unclaimed(&mut self, id: JobId, now: Time) {
        // A library goes with the last of its links.
        let is_library = self.job(id).linkage.is_library;
        let Some(budget) = self.rules.unclaimed.filter(|_| !is_library) else {
            return;
        };
        let due = self.job(id).due;
        if due >= WARM_ONLY {
            return self.evict(id);
        }
        let (now, kept) = (self.play_time(now), &mut self.list.unclaimed);
        kept.insert((due, id));
        if kept.len() > budget {
            // What was due long ago and never came is as unlikely as what is due far ahead.
            let ends = kept.first().into_iter().chain(kept.last());
            if let Some(&(due, id)) = ends.max_by_key(|(due, _)| due.abs_diff(now)) {
                kept.remove(&(due, id));
                self.evict(id);
            }
        }
    }

    pub(in crate::policy) fn claim(&mut self, id: JobId) {
        self.list.unclaimed.remove(&(self.job(id).due, id));
    }

    /// It is built again, from the driver's cache, if the host submits it or play comes near.
    fn evict(&mut self, id: JobId) {
        if let Some(place) = self.job(id).place() {
            let entry = &mut self.list.forecast.entries[place as usize];
            entry.due = super::NEVER;
            entry.evictions = entry.evictions.saturating_add(1);
        }
        self.update(id, |job| {
            job.phase = match job.linkage.is_link {
                true => JobPhase::Unprepared,
                false => JobPhase::Ready,
            };
            (job.attempt, job.is_built) = (Attempt::First, false);
            (job.due, job.is_shelved) = (UNLISTED, true);
        });
        self.notices.push_back(Notice::Evicted(id));
        for library in self.libraries_of(id) {
            let is_idle = |&link: &JobId| {
                let link = self.job(link);
                matches!(link.phase, JobPhase::Unprepared | JobPhase::Ready)
                    && link.is_unasked
                    && link.is_shelved
            };
            let job = self.job(library);
            let links = self.links_of(library);
            if job.is_built && job.is_unasked && links.iter().all(is_idle) {
                for link in links {
                    self.update(link, |link| link.phase = JobPhase::Unprepared);
                }
                self.evict(library);
            }
        }
        self.review_link(id);
    }

    /// Such a cache drops its oldest programs, which are those that we expected soonest.
    pub(in crate::policy) fn is_disk_cache_full(&self) -> bool {
        (self.rules.optional_programs).is_some_and(|most| self.programs_built >= most)
    }

    pub(in crate::policy) fn shelve_unexpected(&mut self) {
        self.reschedule_all(|entry| (entry.due >= UNEXPECTED).then_some(entry.due));
    }
}
