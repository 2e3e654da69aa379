//! The preparation: programs, and the pipelines that wait for them.

use super::jobs::{Job, JobPhase};
use super::{JobId, Millis, Need, Notice, Policy, ProgramFacts, ProgramId, Refusal, Urgency};

/// How soon a program is needed: as soon as the soonest pipeline that uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tier {
    Dispatch,
    Draw,
    First,
    Expected,
    Unlisted,
    Later,
    Spare,
    Predicted,
    /// No pipeline that is to be built uses it.
    Unwanted,
}

/// A queued program's tier, due time and arrival.
pub(super) type Preparation = (Tier, Millis, u64, ProgramId);

impl Tier {
    /// With the due time, in the tiers that go by one.
    fn of(job: &Job) -> (Self, Millis) {
        match (job.urgency, job.need) {
            (Urgency::Dispatch, _) => (Self::Dispatch, 0),
            (Urgency::Draw, _) => (Self::Draw, 0),
            _ if job.is_dormant() => (Self::Unwanted, 0),
            _ if job.is_marked() => (Self::First, 0),
            _ if job.is_expected() => (Self::Expected, job.due),
            (_, Need::Later) => (Self::Later, 0),
            (_, Need::Predicted) => (Self::Predicted, 0),
            _ if job.is_unasked => (Self::Spare, job.due),
            _ => (Self::Unlisted, 0),
        }
    }

    pub fn urgency(self) -> Urgency {
        match self {
            Self::Dispatch => Urgency::Dispatch,
            Self::Draw => Urgency::Draw,
            _ => Urgency::Nobody,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ProgramPhase {
    Queued,
    Preparing,
    Prepared,
    Broken,
    /// Translating it took the process down at earlier starts.
    SetAside,
}

pub(super) struct Program {
    pub key: u64,
    pub phase: ProgramPhase,
    pub tier: Tier,
    due: Millis,
    pub facts: ProgramFacts,
    /// Some pipeline with it was built in this start.
    pub is_sound: bool,
    /// Seconds that the last pipeline to follow it took, not counting its library.
    pub took: Option<f32>,
    arrival: u64,
    pub users: u32,
    kept: bool,
}

impl Program {
    fn preparation(&self, id: ProgramId) -> Preparation {
        (self.tier, self.due, self.arrival, id)
    }
}

impl Policy {
    pub(super) fn program(&self, id: ProgramId) -> &Program {
        &self.programs[id.0 as usize]
    }

    pub(super) fn program_mut(&mut self, id: ProgramId) -> &mut Program {
        &mut self.programs[id.0 as usize]
    }

    /// A new program, to be named next in [`Self::submit`] or [`Self::keep_program`]. With
    /// `facts`, it needs no preparation.
    pub fn add_program(&mut self, key: u64, facts: Option<ProgramFacts>) -> ProgramId {
        let arrival = self.next_arrival();
        let id = ProgramId(self.programs.insert(Program {
            key,
            phase: ProgramPhase::Prepared,
            tier: Tier::Unwanted,
            due: 0,
            facts: facts.unwrap_or_default(),
            is_sound: false,
            took: None,
            arrival,
            users: 0,
            kept: false,
        }) as u32);
        match facts {
            Some(_) => {}
            None if self.translation_is_set_aside(key) => {
                self.program_mut(id).phase = ProgramPhase::SetAside
            }
            None => self.queue_preparation(id),
        }
        id
    }

    pub(super) fn queue_preparation(&mut self, id: ProgramId) {
        let program = &mut self.programs[id.0 as usize];
        program.phase = ProgramPhase::Queued;
        self.preparations.insert(program.preparation(id));
    }

    /// Prepares the program whether or not a pipeline uses it, and never forgets it.
    pub fn keep_program(&mut self, id: ProgramId) {
        self.program_mut(id).kept = true;
        self.raise_program(id, (Tier::Unlisted, 0));
    }

    pub(super) fn add_user(&mut self, id: ProgramId) {
        self.program_mut(id).users += 1;
    }

    pub(super) fn drop_user(&mut self, id: ProgramId) {
        self.program_mut(id).users -= 1;
        self.forget_if_unused(id);
    }

    pub(super) fn forget_if_unused(&mut self, id: ProgramId) {
        let program = self.program(id);
        if program.users == 0 && !program.kept && program.phase != ProgramPhase::Preparing {
            let program = self.programs.remove(id.0 as usize);
            self.preparations.remove(&program.preparation(id));
            self.caches.forget(id);
            self.notices.push_back(Notice::ProgramGone(id));
        }
    }

    fn raise_program(&mut self, id: ProgramId, to: (Tier, Millis)) {
        let program = self.program(id);
        if to < (program.tier, program.due) {
            self.move_program(id, to);
        }
    }

    fn move_program(&mut self, id: ProgramId, to: (Tier, Millis)) {
        let program = &mut self.programs[id.0 as usize];
        let is_queued = self.preparations.remove(&program.preparation(id));
        (program.tier, program.due) = to;
        (self.preparations).extend(is_queued.then(|| program.preparation(id)));
    }

    /// Lowers the programs that the list raised, to what their pipelines need now.
    pub(super) fn reconsider_preparations(&mut self) {
        let is_the_lists = |it: &&Preparation| matches!(it.0, Tier::Expected | Tier::Spare);
        for (.., id) in Vec::from_iter(self.preparations.iter().filter(is_the_lists).copied()) {
            let waiters = self.waits.range((id, JobId(0))..=(id, JobId(u32::MAX)));
            let tiers = waiters.map(|&(_, job)| Tier::of(self.job(job)));
            let kept = self.program(id).kept.then_some((Tier::Unlisted, 0));
            self.move_program(id, tiers.chain(kept).min().unwrap_or((Tier::Unwanted, 0)));
        }
    }

    /// Passes on how soon the job is needed, to its programs and its libraries.
    pub(super) fn raise_programs_of(&mut self, id: JobId) {
        self.pass_down(id);
        let job = self.job(id);
        if job.phase == JobPhase::Unprepared
            && (self.rules.builds_ahead || job.urgency != Urgency::Nobody)
        {
            let tier = Tier::of(job);
            for program in job.programs.clone() {
                self.raise_program(program, tier);
            }
        }
    }

    /// The program to prepare next, if it is needed as soon as `tier` or sooner.
    pub(super) fn next_preparation(&self, tier: Tier) -> Option<ProgramId> {
        self.next_preparation_by(tier, Millis::MAX)
    }

    pub(super) fn next_preparation_by(&self, tier: Tier, due: Millis) -> Option<ProgramId> {
        let &(soonest, its_due, _, id) = self.preparations.first()?;
        ((soonest, its_due) <= (tier, due)).then_some(id)
    }

    pub(super) fn begin_preparing(&mut self, id: ProgramId) {
        let program = &mut self.programs[id.0 as usize];
        program.phase = ProgramPhase::Preparing;
        self.preparations.remove(&program.preparation(id));
    }

    pub(super) fn end_preparing(&mut self, id: ProgramId, facts: Option<ProgramFacts>) {
        let program = self.program_mut(id);
        program.phase = if facts.is_some() {
            ProgramPhase::Prepared
        } else {
            ProgramPhase::Broken
        };
        program.facts = facts.unwrap_or_default();
        let waiters = (id, JobId(0))..=(id, JobId(u32::MAX));
        while let Some(&(_, job)) = self.waits.range(waiters.clone()).next() {
            self.waits.remove(&(id, job));
            if facts.is_some() {
                self.unestimated.push_back(job);
            } else {
                self.refuse(job, Refusal::Unprepared(id));
            }
        }
        self.forget_if_unused(id);
    }

    pub(super) fn has_programs(&self, job: &Job) -> bool {
        job.programs
            .iter()
            .all(|&id| self.program(id).phase == ProgramPhase::Prepared)
    }

    pub(super) fn stop_waiting(&mut self, id: JobId) {
        let job = &self.jobs[id.0 as usize];
        if job.phase == JobPhase::Unprepared {
            for &program in &job.programs {
                self.waits.remove(&(program, id));
            }
        }
    }
}
