//! A pipeline's record, and the lane that it waits in.

use smallvec::SmallVec;

use super::links::{Linkage, as_seen_by_links};
use super::list::{Millis, NEVER, Place, UNEXPECTED, UNLISTED, WARM_ONLY};
use super::queue::{Entry, Order, UNGROUPED};
use super::{
    Attempt, BatchId, Class, Estimate, Goal, JobId, Need, Notice, Policy, ProgramId, Refusal,
    Submission, Urgency,
};

/// A compile expected to take this long is a giant, whatever its size.
const GIANT_SECONDS: f32 = 30.0;

/// The parts of a lane of giants, in order.
#[derive(Clone, Copy)]
pub(super) enum Band {
    Drawn,
    SlowAndListed,
    Listed,
    /// Behind a list these go before the other slow ones, which leaves ordinary work more connections.
    SlowAndAlone,
    Slow,
    /// Each of these waits for all other giants to end, so they go back to back.
    Alone,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum JobPhase {
    /// It has no cost yet, which it gets once its programs are prepared and its libraries built.
    Unprepared,
    Ready,
    /// It waits out a pause before its next try.
    Paused,
    Running,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Dispatch,
    Draw,
    Again,
    /// Last tries, and the suspects that the title waits for.
    ByItself,
    /// Under the giants' bounds but not their hold: the title's giants, and retries that run alone.
    Bounded,
    Giant,
    /// Giants' last tries and the other suspects, which wait until nothing else can start.
    LastByItself,
    First,
    /// What the list expects play to need.
    Expected,
    Unlisted,
    Later,
    /// The rest of the list.
    Spare,
    Predicted,
}

pub(super) const LANES: usize = Lane::Predicted as usize + 1;

pub(super) struct Job {
    pub key: u64,
    pub is_fleeting: bool,
    /// The costliest comes first once they are prepared.
    pub programs: SmallVec<[ProgramId; 2]>,
    pub phase: JobPhase,
    pub need: Need,
    pub urgency: Urgency,
    pub class: Class,
    pub attempt: Attempt,
    pub losses: u8,
    pub seconds: f32,
    pub arrival: u64,
    pub slow: bool,
    /// It has gone stale or keeps failing, so the title does not wait for it.
    pub is_overdue: bool,
    pub is_unasked: bool,
    /// These two are its [`Standing`](super::Standing).
    pub is_suspect: bool,
    pub is_withheld: bool,
    pub released: bool,
    /// The time played by which the list expects it.
    pub due: Millis,
    /// As our own work, it is not worth building for now.
    pub is_shelved: bool,
    /// How many open batches it is in.
    pub batches: u8,
    pub is_built: bool,
    pub linkage: Linkage,
    place: Place,
    /// Where it waits. The group and the order mean nothing without a lane.
    lane: Option<Lane>,
    group: ProgramId,
    order: Order,
}

impl Job {
    pub fn new(programs: SmallVec<[ProgramId; 2]>, submission: Submission, arrival: u64) -> Self {
        Self {
            key: submission.key,
            is_fleeting: submission.is_fleeting,
            programs,
            phase: JobPhase::Unprepared,
            need: submission.need,
            urgency: Urgency::Nobody,
            class: Class::Ordinary,
            attempt: Attempt::First,
            losses: 0,
            seconds: 0.0,
            arrival,
            slow: false,
            is_overdue: false,
            is_unasked: submission.is_unasked,
            is_suspect: false,
            is_withheld: false,
            released: false,
            // A library is wanted only as much as its links turn out to be.
            due: if submission.is_for_link {
                NEVER
            } else {
                UNLISTED
            },
            is_shelved: submission.is_for_link,
            batches: 0,
            is_built: false,
            linkage: Linkage {
                is_only_for_links: submission.is_for_link,
                ..Linkage::default()
            },
            place: Place::MAX,
            lane: None,
            group: UNGROUPED,
            order: Order::FIRST,
        }
    }

    pub fn place(&self) -> Option<Place> {
        (self.place != Place::MAX).then_some(self.place)
    }

    pub fn set_place(&mut self, place: Place) {
        self.place = place;
    }

    pub fn is_expected(&self) -> bool {
        self.need == Need::Unlisted && self.due < UNEXPECTED
    }

    pub fn is_in_a_batch(&self) -> bool {
        self.batches > 0 && self.need <= Need::Unlisted
    }

    /// The host has said that a loading screen is to wait for it.
    pub fn is_marked(&self) -> bool {
        self.need <= Need::Listed || self.is_in_a_batch()
    }

    pub fn is_hosts_unlisted(&self) -> bool {
        self.need == Need::Unlisted && !self.is_unasked
    }

    pub fn is_giant(&self) -> bool {
        self.class != Class::Ordinary
    }

    /// The company that its next try may keep. Nobody is kept waiting for a suspect's sake.
    pub fn company(&self) -> Attempt {
        if self.is_suspect && self.urgency == Urgency::Nobody {
            Attempt::ByItself
        } else {
            self.attempt
        }
    }

    /// It runs by itself only because of earlier starts, and not as a retry.
    pub fn is_mere_suspect(&self) -> bool {
        self.is_suspect && self.attempt < Attempt::Alone
    }

    pub fn runs_alone(&self) -> bool {
        self.class == Class::Heavy || self.company() >= Attempt::Alone
    }

    /// Nothing saved may be used for it, since that may be what went wrong before.
    pub fn starts_from_scratch(&self) -> bool {
        self.is_suspect || self.attempt != Attempt::First
    }

    /// The hand-off comes without it.
    pub fn is_passed_over(&self) -> bool {
        (self.is_giant() || self.is_overdue || self.is_withheld || self.linkage.is_held_up)
            && self.need != Need::Title
    }

    pub fn is_guess(&self) -> bool {
        self.is_unasked && self.need == Need::Predicted
    }

    pub fn is_dormant(&self) -> bool {
        let is_likely_dead_giant = self.is_giant() && self.due >= WARM_ONLY;
        let is_left = self.is_withheld || self.is_shelved || self.linkage.is_stranded;
        self.is_unasked && (is_left || is_likely_dead_giant)
    }

    fn entry(&self, job: JobId) -> Entry {
        Entry {
            group: self.group,
            order: self.order,
            job,
            seconds: self.seconds,
        }
    }

    /// Nobody has asked for it, and it may never be built.
    pub fn is_optional(&self, builds_ahead: bool) -> bool {
        self.urgency == Urgency::Nobody
            && (self.need == Need::Predicted || !builds_ahead || self.is_dormant())
    }
}

impl Policy {
    pub(super) fn job(&self, id: JobId) -> &Job {
        &self.jobs[id.0 as usize]
    }

    /// The only way that a job changes, so that its lane and the tallies always follow it.
    pub(super) fn update(&mut self, id: JobId, edit: impl FnOnce(&mut Job)) {
        let job = self.job(id);
        let before = job.linkage.is_library.then(|| as_seen_by_links(job));
        self.edit_and_requeue(id, edit);
        if before.is_some_and(|before| before != as_seen_by_links(self.job(id))) {
            self.pass_up(id);
        }
    }

    fn edit_and_requeue(&mut self, id: JobId, edit: impl FnOnce(&mut Job)) {
        let job = &mut self.jobs[id.0 as usize];
        if let Some(lane) = job.lane.take() {
            self.lanes[lane as usize].remove(job.entry(id));
        }
        self.count(id, -1);
        edit(&mut self.jobs[id.0 as usize]);
        self.count(id, 1);

        let job = self.job(id);
        let Some(lane) = self.lane_for(job) else {
            return;
        };
        let (group, order) = (self.group_in(lane, job), self.order_in(lane, job));
        let job = &mut self.jobs[id.0 as usize];
        (job.lane, job.group, job.order) = (Some(lane), group, order);
        self.lanes[lane as usize].insert(job.entry(id), || self.caches.holder(group));
    }

    /// With a shared cache, a program that has one pipeline needs no group.
    fn group_in(&self, lane: Lane, job: &Job) -> ProgramId {
        use Lane::{Expected, First, Later, Spare, Unlisted};
        let has_groups =
            self.rules.affinity && matches!(lane, First | Expected | Unlisted | Later | Spare);
        let is_worth = |&id: &ProgramId| self.rules.worker_caches || self.program(id).users > 1;
        let followed = job.programs.first().copied().filter(|_| has_groups);
        followed.filter(is_worth).unwrap_or(UNGROUPED)
    }

    fn lane_for(&self, job: &Job) -> Option<Lane> {
        if job.phase != JobPhase::Ready || job.released || job.is_dormant() {
            return None;
        }
        if job.is_optional(self.rules.builds_ahead) {
            // A guess is not worth a giant's minutes or a second try.
            let plain = !job.is_giant() && job.company() == Attempt::First;
            return (self.rules.builds_ahead && plain).then_some(Lane::Predicted);
        }
        let holdable = job.is_giant() && job.need != Need::Title;
        let is_awaited = || job.need == Need::Title || (self.is_awaited(job) && !job.is_withheld);
        Some(match (job.urgency, job.company()) {
            (Urgency::Dispatch, _) => Lane::Dispatch,
            (Urgency::Nobody, Attempt::ByItself)
                if holdable || (job.is_suspect && !is_awaited()) =>
            {
                Lane::LastByItself
            }
            (_, Attempt::ByItself) if holdable && self.is_holding_giants() => Lane::LastByItself,
            (_, Attempt::ByItself) => Lane::ByItself,
            _ if holdable => Lane::Giant,
            _ if job.is_giant() || job.runs_alone() => Lane::Bounded,
            (Urgency::Draw, _) => Lane::Draw,
            (_, Attempt::Again) => Lane::Again,
            _ => match job.need {
                Need::Title => Lane::First,
                _ if job.is_withheld => Lane::Later,
                _ if job.is_marked() => Lane::First,
                _ if job.is_expected() => Lane::Expected,
                Need::Listed | Need::Unlisted if job.is_unasked => Lane::Spare,
                Need::Listed | Need::Unlisted => Lane::Unlisted,
                Need::Later | Need::Predicted => Lane::Later,
            },
        })
    }

    /// Where all of a lane is awaited, the longest go first, which shortens the tail. Behind the
    /// game, nothing says which of the start's unlisted pipelines play needs next, so the shortest
    /// go first, which makes the most ready soonest. Otherwise the host's order holds.
    fn order_in(&self, lane: Lane, job: &Job) -> Order {
        let by_arrival = Order::by_arrival(job.arrival);
        let by_cost = |order: fn(f32) -> Order| {
            if self.rules.order_by_cost {
                order(job.seconds)
            } else {
                by_arrival
            }
        };
        let by_due = Order::by_due(job.due, job.seconds);
        let awaited = || self.rules.goal == Goal::FinishAll || self.is_awaited(job);
        match lane {
            Lane::LastByItself if !job.is_giant() => by_arrival,
            Lane::Bounded | Lane::Giant | Lane::LastByItself => {
                let is_listed = job.need == Need::Listed || job.is_expected();
                let in_turn = if job.is_expected() {
                    by_due
                } else {
                    by_arrival
                };
                let (band, order) = match (job.slow, is_listed && self.builds_behind_a_list()) {
                    _ if job.urgency == Urgency::Draw => (Band::Drawn, by_arrival),
                    (true, true) => (Band::SlowAndListed, in_turn),
                    (false, true) => (Band::Listed, in_turn),
                    (true, false) if job.runs_alone() && self.builds_behind_a_list() => {
                        (Band::SlowAndAlone, Order::longest_first(job.seconds))
                    }
                    (true, false) => (Band::Slow, Order::longest_first(job.seconds)),
                    _ if job.runs_alone() => (Band::Alone, by_cost(Order::longest_first)),
                    _ => (Band::Other, by_cost(Order::longest_first)),
                };
                order.in_band(band as u8)
            }
            Lane::Expected | Lane::Spare => by_due,
            Lane::First | Lane::Unlisted | Lane::Later if awaited() => {
                by_cost(Order::longest_first)
            }
            Lane::Unlisted if job.arrival <= self.start_arrivals => by_cost(Order::shortest_first),
            _ => by_arrival,
        }
    }

    /// Queues each job whose programs have become ready. Call it after every other input.
    pub fn admit(&mut self, mut estimate: impl FnMut(JobId) -> Estimate) {
        while let Some(id) = self.unestimated.pop_front() {
            let job = self.jobs.get(id.0 as usize);
            if job.is_some_and(|job| job.phase == JobPhase::Unprepared && self.has_programs(job))
                && self.awaited_library(id).is_none()
            {
                self.admit_one(id, estimate(id));
            }
        }
    }

    fn admit_one(&mut self, id: JobId, estimate: Estimate) {
        if self.refuse_if_set_aside(id) {
            return;
        }
        self.judge(id);
        // `max` also turns a NaN into the floor.
        let seconds = estimate.measured.unwrap_or(estimate.from_code).max(1e-6);
        let seconds = seconds.min(1e6);
        let slow_first = self.rules.slow_first.as_secs_f32();
        let slow = slow_first > 0.0 && estimate.measured.is_some_and(|took| took > slow_first);
        let class = self.classify(id, seconds, slow);
        let programs = &self.job(id).programs;
        let cost = |at: &usize| self.program(programs[*at]).facts.seconds;
        let costliest = (0..programs.len()).max_by(|a, b| cost(a).total_cmp(&cost(b)));
        self.update(id, |job| {
            (job.phase, job.seconds, job.slow, job.class) = (JobPhase::Ready, seconds, slow, class);
            if let Some(costliest) = costliest {
                job.programs.swap(0, costliest);
            }
        });
    }

    fn classify(&self, id: JobId, seconds: f32, slow: bool) -> Class {
        let rules = &self.rules;
        let facts = || {
            self.job(id)
                .programs
                .iter()
                .map(|&id| self.program(id).facts)
        };
        let words = facts().map(|facts| facts.words).max().unwrap_or(0);
        let weight = facts().map(|facts| facts.weight).fold(0.0, f32::max);
        let giant =
            rules.giant_words > 0 && (words >= rules.giant_words || seconds >= GIANT_SECONDS);
        let heavy = (rules.heavy_words > 0 && words >= rules.heavy_words)
            || (rules.heavy_weight > 0.0 && weight >= rules.heavy_weight);
        match (giant || slow, heavy && rules.service) {
            (false, _) => Class::Ordinary,
            (true, false) => Class::Giant,
            (true, true) => Class::Heavy,
        }
    }

    pub(super) fn refuse(&mut self, id: JobId, why: Refusal) {
        self.stop_waiting(id);
        // Before those of its links, which repeat its reason.
        self.notices.push_back(Notice::Refused(id, why));
        self.finish(id);
    }

    pub(super) fn finish(&mut self, id: JobId) {
        self.retries.forget(id);
        self.update(id, |job| job.phase = JobPhase::Done);
    }

    /// Forgets the tries that the job had as our own work.
    pub(super) fn start_afresh(&mut self, id: JobId) {
        self.end_pause(id);
        self.retries.forget(id);
        self.update(id, |job| (job.losses, job.is_overdue) = (0, false));
    }

    /// The host no longer wants this pipeline. A compile in flight runs to its end first.
    /// A library stays for as long as its links do.
    pub fn release(&mut self, id: JobId) {
        let linkage = &mut self.jobs[id.0 as usize].linkage;
        linkage.is_only_for_links = linkage.is_library;
        if linkage.is_library {
            return;
        }
        self.update(id, |job| job.released = true);
        if self.job(id).phase == JobPhase::Running {
            return;
        }
        self.stop_waiting(id);
        self.retries.forget(id);
        self.in_doubt.remove(&id);
        self.delist(id);
        let memberships = self.loading.members.range((id, 0)..=(id, BatchId::MAX));
        for membership in Vec::from_iter(memberships.copied()) {
            self.loading.members.remove(&membership);
        }
        self.notices.push_back(Notice::JobGone(id));
        let libraries = self.libraries_of(id);
        for program in self.jobs.remove(id.0 as usize).programs {
            self.drop_user(program);
        }
        self.unlink(id, &libraries);
    }
}
