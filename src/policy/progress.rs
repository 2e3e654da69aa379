//! How much is left: of everything, and of what must be built to stay ahead of play.

use std::ops::Add;
use std::time::Duration;

use super::jobs::{Job, JobPhase, Lane};
use super::list::{AT_ONCE, LEAD, Millis};
use super::programs::Tier;
use super::{BatchId, JobId, Policy, Time, Work};

/// Expected work is summed in spans of play, which end this long after the loading screen does.
const SPANS: [Millis; 17] = [
    AT_ONCE, 1500, 2000, 3000, 4000, 6000, 8000, 12_000, 16_000, 24_000, 32_000, 48_000, 64_000,
    96_000, 128_000, 192_000, LEAD,
];
/// Behind a game, compiles may be this much slower than they were measured to be.
const SLOWDOWN: f64 = 1.5;
/// The compiles that it takes to measure the pace.
const PACE_SAMPLES: u64 = 4;

/// How far some set of pipelines has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Pipelines that are built or have failed.
    pub done: usize,
    /// Pipelines in the set. It grows as more are submitted.
    pub total: usize,
    /// The share of the estimated compile time that is done, from 0 to 1.
    pub fraction: f32,
    /// Estimated from the cost of what is left and the pace so far.
    pub time_left: Duration,
}

impl Progress {
    /// Keeps a bar from going back when the pace is measured anew.
    pub(super) fn at_least(mut self, shown: &mut f32) -> Self {
        if self.done < self.total {
            *shown = shown.max(self.fraction);
            self.fraction = *shown;
        }
        self
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    jobs: i64,
    done: i64,
    unestimated: i64,
    seconds: f64,
    seconds_done: f64,
}

impl Tally {
    fn count(&mut self, job: &Job, sign: i64) {
        let seconds = f64::from(job.seconds) * sign as f64;
        self.jobs += sign;
        self.seconds += seconds;
        match job.phase {
            JobPhase::Unprepared => self.unestimated += sign,
            JobPhase::Done => {
                self.done += sign;
                self.seconds_done += seconds;
            }
            JobPhase::Ready | JobPhase::Paused | JobPhase::Running => {}
        }
    }

    pub fn is_done(&self) -> bool {
        self.done == self.jobs
    }

    pub fn done_part(self) -> Self {
        Self {
            jobs: self.done,
            unestimated: 0,
            seconds: self.seconds_done,
            ..self
        }
    }

    /// Leaves out as much of its done part as `earlier` had.
    pub fn without(self, earlier: Self) -> Self {
        let jobs = earlier.done.min(self.done);
        let seconds = earlier.seconds_done.min(self.seconds_done);
        Self {
            jobs: self.jobs - jobs,
            done: self.done - jobs,
            seconds: self.seconds - seconds,
            seconds_done: self.seconds_done - seconds,
            ..self
        }
    }

    fn mean_seconds(&self) -> f64 {
        (self.seconds + 1e-3) / (self.jobs - self.unestimated).max(1) as f64
    }

    fn seconds_left(&self, mean: f64) -> f64 {
        self.seconds - self.seconds_done + mean * self.unestimated as f64
    }
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            jobs: self.jobs + other.jobs,
            done: self.done + other.done,
            unestimated: self.unestimated + other.unestimated,
            seconds: self.seconds + other.seconds,
            seconds_done: self.seconds_done + other.seconds_done,
        }
    }
}

/// Running sums. Only `all` counts the jobs that a loading screen passes over.
#[derive(Default)]
pub(super) struct Tallies {
    all: Tally,
    pub marked: Tally,
    pub unlisted: Tally,
    expected: [Tally; SPANS.len()],
    /// The time played at which the spans begin.
    pub origin: Millis,
    /// What the compiles so far were estimated to take, and took.
    estimated_seconds: f64,
    actual_seconds: f64,
    samples: u64,
}

impl Tallies {
    fn span_of(&self, job: &Job) -> usize {
        SPANS.partition_point(|&end| end < job.due.saturating_sub(self.origin))
    }

    pub fn calibrate(&mut self, estimate: f32, took: Duration) {
        self.estimated_seconds += f64::from(estimate);
        self.actual_seconds += took.as_secs_f64();
        self.samples += 1;
    }

    /// Seconds that one estimated second takes.
    fn pace(&self) -> f64 {
        let prior = if self.samples < PACE_SAMPLES {
            0.1
        } else {
            1e-9
        };
        (self.actual_seconds + prior) / (self.estimated_seconds + prior)
    }

    pub fn seconds_due_at_once(&self) -> f32 {
        self.expected[0].seconds_left(0.0) as f32
    }
}

impl Policy {
    /// Adds the job to each sum that it belongs in, or takes it out.
    pub(super) fn count(&mut self, id: JobId, sign: i64) {
        let (job, tallies) = (&self.jobs[id.0 as usize], &mut self.tallies);
        if job.released || job.is_optional(self.rules.builds_ahead) {
            return;
        }
        tallies.all.count(job, sign);
        if job.is_passed_over() {
            return;
        }
        if job.is_in_a_batch() {
            for &(_, batch) in self.loading.members.range((id, 0)..=(id, BatchId::MAX)) {
                self.loading.batches[batch].members.count(job, sign);
            }
        }
        if job.is_marked() {
            return tallies.marked.count(job, sign);
        }
        if job.is_hosts_unlisted() {
            tallies.unlisted.count(job, sign);
        }
        let span = job.is_expected().then(|| tallies.span_of(job));
        if let Some(span) = span.and_then(|span| tallies.expected.get_mut(span)) {
            span.count(job, sign);
        }
    }

    pub(super) fn count_due_times_from(&mut self, origin: Millis) {
        let expected = self.jobs.iter().filter(|(_, job)| job.is_expected());
        let expected = Vec::from_iter(expected.map(|(id, _)| JobId(id as u32)));
        expected.iter().for_each(|&id| self.count(id, -1));
        self.tallies.origin = origin;
        for id in expected {
            self.count(id, 1);
            // A suspect's lane depends on whether a screen waits for it.
            if self.job(id).is_suspect {
                self.update(id, |_| {});
            }
        }
    }

    /// Whether it is expected, but not at once.
    pub(super) fn can_wait(&self, job: &Job) -> bool {
        job.is_expected() && !job.is_marked() && self.tallies.span_of(job) > 0
    }

    /// The rule of the hand-off. What play needs at once must be built, and of the rest so much
    /// that the work behind the game stays ahead of play. This is that work, with what is done.
    pub(super) fn shortfall(&self) -> Tally {
        let spans = &self.tallies.expected;
        let all = spans.iter().fold(Tally::default(), |sum, &span| sum + span);
        let places = match self.tallies.samples < PACE_SAMPLES {
            true => 0,
            false => (self.places_behind_the_game()).saturating_sub(self.load().giants),
        };
        let built_each_ms = places as f64 / (1000.0 * SLOWDOWN * self.tallies.pace());
        let (mut due, mut begins, mut short) = (Tally::default(), 0, all.done_part());
        for (&span, ends) in spans.iter().zip(SPANS) {
            due = due + span;
            let left = due.seconds_left(all.mean_seconds()).max(1e-9);
            let missing = left - built_each_ms * f64::from(std::mem::replace(&mut begins, ends));
            if !due.is_done() && missing > 0.0 {
                let jobs = ((due.jobs - due.done) as f64 * missing / left).ceil() as i64;
                short.jobs = short.jobs.max(all.done + jobs);
                short.seconds = short.seconds.max(all.seconds_done + missing);
            }
        }
        short
    }

    /// Whether nothing is in flight and nothing more will start unless the host asks.
    pub fn is_finished(&self) -> bool {
        let guesses = || {
            !self.lane(Lane::Predicted).is_empty()
                || self.next_preparation(Tier::Predicted).is_some()
        };
        let all_done = || self.tallies.all.is_done() && !self.is_preparing(Tier::Later);
        self.flights.is_empty() && all_done() && !(self.may_guess() && guesses())
    }

    /// Progress of everything but guesses.
    pub fn total_progress(&self, now: Time) -> Progress {
        let counts = |job: &Job| !job.is_optional(self.rules.builds_ahead);
        self.progress_of(self.tallies.all, counts, now)
    }

    pub(super) fn progress_of(
        &self,
        tally: Tally,
        counts: impl Fn(&Job) -> bool,
        now: Time,
    ) -> Progress {
        let (done, total) = (tally.done as usize, tally.jobs as usize);
        if done == total {
            return Progress {
                done,
                total,
                fraction: 1.0,
                time_left: Duration::ZERO,
            };
        }
        let (seconds_left, pace) = (
            tally.seconds_left(tally.mean_seconds()),
            self.tallies.pace(),
        );
        let mut left = seconds_left * pace;
        let mut longest = 0.0_f64;
        for flight in &self.flights {
            if let Work::Compile(id) = flight.task.work
                && counts(self.job(id))
            {
                let expected = f64::from(self.job(id).seconds) * pace;
                let spent = now
                    .saturating_sub(flight.started)
                    .as_secs_f64()
                    .min(expected);
                left -= spent;
                longest = longest.max(expected - spent);
            }
        }
        let time_left = (left / self.places().min(total - done) as f64).max(longest);
        let seconds = (tally.seconds_done + seconds_left).max(1e-9);
        Progress {
            done,
            total,
            fraction: (tally.seconds_done / seconds).clamp(0.0, 1.0) as f32,
            time_left: Duration::try_from_secs_f64(time_left).unwrap_or_default(),
        }
    }
}
