//! A pipeline's record, and the lane that it waits in.

use smallvec::SmallVec;

use super::queue::{Entry, Order, UNGROUPED};
use super::{
    Attempt, Class, Estimate, Goal, JobId, Need, Notice, Policy, ProgramId, Refusal, Urgency,
    Verdict,
};

/// A compile expected to take this long is a giant, whatever its size.
const GIANT_SECONDS: f32 = 30.0;

/// The band of giants that run alone and have no claim to go early. Other such giants follow it.
pub(super) const LONE_BAND: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It has no cost yet, which it gets once its programs are prepared.
    Unprepared,
    Ready,
    Running,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Dispatch,
    Draw,
    Again,
    Solo,
    /// Subject to the giants' bounds but not to their hold: lone retries and the title's giants.
    Guarded,
    Giant,
    SoloGiant,
    First,
    Unlisted,
    Later,
    Predicted,
}

pub(super) const LANES: usize = Lane::Predicted as usize + 1;

pub(super) struct Job {
    /// The costliest comes first once they are prepared.
    pub programs: SmallVec<[ProgramId; 2]>,
    pub state: State,
    pub need: Need,
    pub urgency: Urgency,
    pub class: Class,
    pub attempt: Attempt,
    pub losses: u8,
    pub seconds: f32,
    pub arrival: u64,
    pub slow: bool,
    pub stale: bool,
    pub released: bool,
    place: Option<(Lane, ProgramId, Order)>,
}

impl Job {
    pub fn new(programs: SmallVec<[ProgramId; 2]>, need: Need, arrival: u64) -> Self {
        Self {
            programs,
            state: State::Unprepared,
            need,
            urgency: Urgency::Nobody,
            class: Class::Ordinary,
            attempt: Attempt::First,
            losses: 0,
            seconds: 0.0,
            arrival,
            slow: false,
            stale: false,
            released: false,
            place: None,
        }
    }

    pub fn is_giant(&self) -> bool {
        self.class != Class::Ordinary
    }

    pub fn runs_alone(&self) -> bool {
        self.class == Class::Heavy || self.attempt >= Attempt::Alone
    }

    /// Nobody has asked for it, and it may never be built.
    pub fn is_optional(&self, warm: bool) -> bool {
        self.urgency == Urgency::Nobody && (self.need == Need::Predicted || !warm)
    }
}

impl Policy {
    pub(super) fn job(&self, id: JobId) -> &Job {
        &self.jobs[id.0 as usize]
    }

    /// The only way that a job changes, so that its lane and the tallies always follow it.
    pub(super) fn update(&mut self, id: JobId, edit: impl FnOnce(&mut Job)) {
        let job = &mut self.jobs[id.0 as usize];
        if let Some((lane, group, order)) = job.place.take() {
            self.lanes[lane as usize].remove(Entry {
                group,
                order,
                job: id,
                seconds: job.seconds,
            });
        }
        self.tallies.count(job, self.rules.warm, -1);
        edit(job);
        self.tallies.count(job, self.rules.warm, 1);

        let job = self.job(id);
        let Some(lane) = self.lane_for(job) else {
            return;
        };
        let group = self.group_in(lane, job);
        let order = self.order_in(lane, job);
        let entry = Entry {
            group,
            order,
            job: id,
            seconds: job.seconds,
        };
        self.lanes[lane as usize].insert(entry, || self.caches.holder(group));
        self.jobs[id.0 as usize].place = Some((lane, group, order));
    }

    /// Rule 17. With a shared cache, a program that has one pipeline needs no group.
    fn group_in(&self, lane: Lane, job: &Job) -> ProgramId {
        let has_groups =
            self.rules.affinity && matches!(lane, Lane::First | Lane::Unlisted | Lane::Later);
        let is_worth = |&id: &ProgramId| self.rules.worker_caches || self.program(id).users > 1;
        let followed = job.programs.first().copied().filter(|_| has_groups);
        followed.filter(is_worth).unwrap_or(UNGROUPED)
    }

    fn lane_for(&self, job: &Job) -> Option<Lane> {
        if job.state != State::Ready || job.released {
            return None;
        }
        if job.is_optional(self.rules.warm) {
            // A guess is not worth a giant's minutes or a second try.
            let plain = !job.is_giant() && job.attempt == Attempt::First;
            return (self.rules.warm && plain).then_some(Lane::Predicted);
        }
        let holdable = job.is_giant() && job.need != Need::Title;
        Some(match (job.urgency, job.attempt) {
            (Urgency::Dispatch, _) => Lane::Dispatch,
            (Urgency::Nobody, Attempt::Solo) if holdable => Lane::SoloGiant,
            (_, Attempt::Solo) if holdable && self.is_holding_giants() => Lane::SoloGiant,
            (_, Attempt::Solo) => Lane::Solo,
            _ if holdable => Lane::Giant,
            _ if job.is_giant() || job.runs_alone() => Lane::Guarded,
            (Urgency::Draw, _) => Lane::Draw,
            (_, Attempt::Again) => Lane::Again,
            _ => match job.need {
                Need::Title | Need::Listed => Lane::First,
                Need::Unlisted => Lane::Unlisted,
                Need::Later | Need::Predicted => Lane::Later,
            },
        })
    }

    /// Rules 13 and 16. Where all of a lane is awaited, the longest go first, which shortens the
    /// tail. Behind the game, nothing says which of the start's unlisted pipelines play needs next,
    /// so the shortest go first, which makes the most ready soonest. Otherwise the host's order holds.
    fn order_in(&self, lane: Lane, job: &Job) -> Order {
        let by_arrival = Order::by_arrival(job.arrival);
        let by_cost = |order: fn(f32) -> Order| {
            if self.rules.order_by_cost {
                order(job.seconds)
            } else {
                by_arrival
            }
        };
        let awaited = self.rules.goal == Goal::FinishAll || self.title_awaits(job.need);
        match lane {
            Lane::Guarded | Lane::Giant | Lane::SoloGiant => match job {
                Job {
                    urgency: Urgency::Draw,
                    ..
                } => by_arrival,
                Job { slow: true, .. } => Order::longest_first(job.seconds).in_band(1),
                Job {
                    need: Need::Listed, ..
                } if self.builds_behind_a_list() => by_arrival.in_band(2),
                // Each that runs alone waits for all other giants to end, so they go back to back.
                _ if job.runs_alone() => by_cost(Order::longest_first).in_band(LONE_BAND),
                _ => by_cost(Order::longest_first).in_band(LONE_BAND + 1),
            },
            Lane::First | Lane::Unlisted | Lane::Later if awaited => by_cost(Order::longest_first),
            Lane::Unlisted if job.arrival <= self.start_arrivals => by_cost(Order::shortest_first),
            _ => by_arrival,
        }
    }

    /// Queues each job whose programs have become ready. Call it after every other input.
    pub fn admit(&mut self, mut estimate: impl FnMut(JobId) -> Estimate) {
        while let Some(id) = self.unestimated.pop_front() {
            let job = self.jobs.get(id.0 as usize);
            if job.is_some_and(|job| job.state == State::Unprepared && self.has_programs(job)) {
                self.admit_one(id, estimate(id));
            }
        }
    }

    fn admit_one(&mut self, id: JobId, estimate: Estimate) {
        if estimate.verdict == Verdict::SetAside {
            return self.refuse(id, Refusal::SetAside);
        }
        // `max` also turns a NaN into the floor.
        let seconds = estimate.measured.unwrap_or(estimate.predicted).max(1e-6);
        let seconds = seconds.min(1e6);
        let slow_first = self.rules.slow_first.as_secs_f32();
        let slow = slow_first > 0.0 && estimate.measured.is_some_and(|took| took > slow_first);
        let class = self.classify(id, seconds, slow);
        let programs = &self.job(id).programs;
        let cost = |at: &usize| self.program(programs[*at]).facts.seconds;
        let costliest = (0..programs.len()).max_by(|a, b| cost(a).total_cmp(&cost(b)));
        self.update(id, |job| {
            (job.state, job.seconds, job.slow, job.class) = (State::Ready, seconds, slow, class);
            if let Some(costliest) = costliest {
                job.programs.swap(0, costliest);
            }
            if estimate.verdict == Verdict::Suspect {
                job.attempt = Attempt::Solo;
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
        self.update(id, |job| job.state = State::Done);
        self.notices.push_back(Notice::Refused(id, why));
    }

    /// The host no longer wants this pipeline. A compile in flight runs to its end first.
    pub fn release(&mut self, id: JobId) {
        self.update(id, |job| job.released = true);
        if self.job(id).state == State::Running {
            return;
        }
        self.stop_waiting(id);
        self.notices.push_back(Notice::JobGone(id));
        for program in self.jobs.remove(id.0 as usize).programs {
            self.drop_user(program);
        }
    }
}
