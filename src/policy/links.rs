//! Pipelines that wait for other pipelines: a link, and the libraries that it is made of.
//!
//! How soon a link is needed passes down to its libraries. What keeps a library from being built,
//! for now or for good, passes up.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::jobs::{Job, JobPhase};
use super::list::NEVER;
use super::{JobId, Need, Policy, Refusal};

/// Each pair is there both ways round, for as long as the link's job is.
#[derive(Default)]
pub(super) struct Links {
    by_link: BTreeSet<(JobId, JobId)>,
    by_library: BTreeSet<(JobId, JobId)>,
}

/// A job's place among links.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Linkage {
    pub is_link: bool,
    pub is_library: bool,
    /// Nobody wants it but its links.
    pub is_only_for_links: bool,
    /// Of a link: a loading screen passes over one of its libraries, or that may never be built.
    pub is_held_up: bool,
    pub is_stranded: bool,
}

/// What a library's links go by.
pub(super) fn as_seen_by_links(job: &Job) -> impl PartialEq + use<> {
    (
        job.phase == JobPhase::Done,
        job.is_passed_over(),
        job.is_dormant(),
    )
}

fn paired_with(pairs: &BTreeSet<(JobId, JobId)>, id: JobId) -> SmallVec<[JobId; 4]> {
    let pairs = pairs.range((id, JobId(0))..=(id, JobId(u32::MAX)));
    pairs.map(|&(_, other)| other).collect()
}

impl Policy {
    pub(super) fn libraries_of(&self, link: JobId) -> SmallVec<[JobId; 4]> {
        match self.job(link).linkage.is_link {
            true => paired_with(&self.links.by_link, link),
            false => SmallVec::new(),
        }
    }

    pub(super) fn links_of(&self, library: JobId) -> SmallVec<[JobId; 4]> {
        paired_with(&self.links.by_library, library)
    }

    /// Has a job that was just submitted wait for these, which were submitted before it.
    pub fn link(&mut self, link: JobId, libraries: &[JobId]) {
        for &library in libraries {
            self.links.by_link.insert((link, library));
            self.links.by_library.insert((library, link));
            self.claim(library);
            self.update(library, |job| {
                job.linkage.is_only_for_links |= std::mem::take(&mut job.released);
                job.linkage.is_library = true;
            });
            self.jobs[link.0 as usize].linkage.is_link = true;
        }
        self.pass_down(link);
        self.review_link(link);
    }

    /// The link's job is going, and so does each library that nobody else wants.
    pub(super) fn unlink(&mut self, link: JobId, libraries: &[JobId]) {
        for &library in libraries {
            self.links.by_link.remove(&(link, library));
            self.links.by_library.remove(&(library, link));
            self.release_if_unlinked(library);
        }
    }

    /// For a library that was submitted for a link which turned out not to need it.
    pub fn release_if_unlinked(&mut self, library: JobId) {
        let pairs = (library, JobId(0))..=(library, JobId(u32::MAX));
        let is_linked = self.links.by_library.range(pairs).next().is_some();
        if let Some(job) = self.jobs.get_mut(library.0 as usize).filter(|_| !is_linked) {
            job.linkage.is_library = false;
            if job.linkage.is_only_for_links {
                self.release(library);
            }
        }
    }

    pub(super) fn pass_down(&mut self, link: JobId) {
        let job = self.job(link);
        if !job.linkage.is_link || job.phase != JobPhase::Unprepared {
            return;
        }
        let need = match job.is_in_a_batch() {
            true => job.need.min(Need::Listed),
            false => job.need,
        };
        let (due, urgency, is_shelved) = (job.due, job.urgency, job.is_shelved && job.is_unasked);
        for library in self.libraries_of(link) {
            let job = self.job(library);
            let raised = (
                job.need.min(need),
                job.due.min(due),
                job.is_shelved && is_shelved,
            );
            if job.phase != JobPhase::Done && raised != (job.need, job.due, job.is_shelved) {
                self.update(library, |job| (job.need, job.due, job.is_shelved) = raised);
                self.raise_programs_of(library);
            }
            self.ask(library, urgency);
        }
    }

    /// Takes back what links passed down, after the list has changed its mind about them.
    pub(super) fn reconsider_libraries(&mut self) {
        let pairs = Vec::from_iter(self.links.by_link.iter().copied());
        for &(_, library) in &pairs {
            let job = self.job(library);
            if job.linkage.is_only_for_links && job.is_unasked && !job.is_shelved {
                self.update(library, |job| (job.due, job.is_shelved) = (NEVER, true));
            }
        }
        pairs.into_iter().for_each(|(link, _)| self.pass_down(link));
    }

    pub(super) fn pass_up(&mut self, library: JobId) {
        (self.links_of(library).into_iter()).for_each(|link| self.review_link(link));
    }

    pub(super) fn review_link(&mut self, link: JobId) {
        if self.job(link).phase != JobPhase::Unprepared {
            return;
        }
        let (mut is_held_up, mut is_stranded, mut is_waiting) = (false, false, false);
        for library in self.libraries_of(link) {
            let job = self.job(library);
            match (job.phase, job.is_built) {
                (JobPhase::Done, true) => continue,
                (JobPhase::Done, false) => return self.refuse(link, Refusal::Library(library)),
                _ => is_waiting = true,
            }
            is_held_up |= job.is_passed_over();
            is_stranded |= job.is_dormant();
        }
        self.update(link, |job| {
            (job.linkage.is_held_up, job.linkage.is_stranded) = (is_held_up, is_stranded)
        });
        if !is_waiting {
            self.unestimated.push_back(link);
        }
    }

    /// The first library that the link still waits for.
    pub(super) fn awaited_library(&self, link: JobId) -> Option<JobId> {
        (self.libraries_of(link).into_iter()).find(|&library| !self.job(library).is_built)
    }
}
