//! How much is left, and when that is the hand-off.

use std::time::Duration;

use super::jobs::{Job, JobPhase, Lane};
use super::programs::Tier;
use super::{Goal, Need, Notice, Policy, Time, Work};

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

#[derive(Clone, Copy, Default)]
struct Tally {
    jobs: i64,
    done: i64,
    unestimated: i64,
    seconds: f64,
    seconds_done: f64,
}

const NEEDS: [Need; 5] = [
    Need::Title,
    Need::Listed,
    Need::Unlisted,
    Need::Later,
    Need::Predicted,
];

/// Running sums by need, and by whether the hand-off would pass the job over.
#[derive(Default)]
pub(super) struct Tallies {
    by_need: [[Tally; 2]; NEEDS.len()],
    estimated_seconds: f64,
    actual_seconds: f64,
}

impl Tallies {
    pub fn count(&mut self, job: &Job, builds_ahead: bool, sign: i64) {
        if job.released || job.is_optional(builds_ahead) {
            return;
        }
        let tally = &mut self.by_need[job.need as usize][usize::from(job.is_passed_over())];
        let seconds = f64::from(job.seconds) * sign as f64;
        tally.jobs += sign;
        tally.seconds += seconds;
        match job.phase {
            JobPhase::Unprepared => tally.unestimated += sign,
            JobPhase::Done => {
                tally.done += sign;
                tally.seconds_done += seconds;
            }
            JobPhase::Ready | JobPhase::Paused | JobPhase::Running => {}
        }
    }

    pub fn calibrate(&mut self, estimate: f32, took: Duration) {
        self.estimated_seconds += f64::from(estimate);
        self.actual_seconds += took.as_secs_f64();
    }

    fn sum(&self, counts: impl Fn(Need, bool) -> bool) -> Tally {
        let mut sum = Tally::default();
        for need in NEEDS {
            for passed_over in [false, true].into_iter().filter(|&over| counts(need, over)) {
                let tally = &self.by_need[need as usize][usize::from(passed_over)];
                sum.jobs += tally.jobs;
                sum.done += tally.done;
                sum.unestimated += tally.unestimated;
                sum.seconds += tally.seconds;
                sum.seconds_done += tally.seconds_done;
            }
        }
        sum
    }
}

impl Policy {
    pub fn is_handed_off(&self) -> bool {
        self.handed_off_at.is_some()
    }

    /// Whether a list decides the hand-off, so that ordinary work is left for behind the game.
    pub(super) fn builds_behind_a_list(&self) -> bool {
        self.listed && self.rules.goal == Goal::GameStart
    }

    fn last_title_need(&self) -> Need {
        if self.listed {
            Need::Listed
        } else {
            Need::Unlisted
        }
    }

    /// Whether the hand-off is still to come, and waits for ordinary pipelines of this need.
    pub(super) fn title_awaits(&self, need: Need) -> bool {
        !self.is_handed_off() && need <= self.last_title_need()
    }

    pub(super) fn title_awaits_work(&self, work: Work) -> bool {
        matches!(work, Work::Compile(id) if self.job(id).need == Need::Title)
    }

    /// Whether a player is waiting, and work for the title is queued or may still come.
    pub(super) fn title_has_priority(&self) -> bool {
        let queued = || {
            let unlisted = !self.listed && !self.lane(Lane::Unlisted).is_empty();
            unlisted
                || !self.lane(Lane::First).is_empty()
                || self.is_preparing(self.last_title_tier())
        };
        self.rules.goal == Goal::GameStart && !self.is_handed_off() && (!self.sealed || queued())
    }

    fn last_title_tier(&self) -> Tier {
        if self.listed {
            Tier::First
        } else {
            Tier::Unlisted
        }
    }

    fn title_tally(&self) -> Tally {
        self.tallies
            .sum(|need, passed_over| need <= self.last_title_need() && !passed_over)
    }

    pub(super) fn review_handoff(&mut self, now: Time) {
        let ready = || {
            let title = self.title_tally();
            title.done == title.jobs && !self.is_preparing(self.last_title_tier())
        };
        if !self.is_handed_off() && self.sealed && ready() {
            self.hand_off(now);
        }
    }

    /// The host shows its title now, ready or not.
    pub fn hand_off(&mut self, now: Time) {
        if !self.is_handed_off() {
            self.handed_off_at = Some(now);
            self.start_arrivals = self.arrivals;
            self.notices.push_back(Notice::HandOff);
        }
    }

    /// Whether nothing is in flight and nothing more will start unless the host asks.
    pub fn is_finished(&self) -> bool {
        let guesses = || !self.lane(Lane::Predicted).is_empty() || !self.preparations.is_empty();
        let all_done = || {
            let all = self.tallies.sum(|_, _| true);
            all.done == all.jobs && !self.is_preparing(Tier::Later)
        };
        self.flights.is_empty() && all_done() && !(self.may_guess() && guesses())
    }

    /// Progress of what the hand-off waits for.
    pub fn title_progress(&self, now: Time) -> Progress {
        let awaited =
            |job: &Job| job.need == Need::Title || (!job.is_giant() && self.title_awaits(job.need));
        self.progress_of(self.title_tally(), awaited, now)
    }

    /// Progress of everything but guesses.
    pub fn total_progress(&self, now: Time) -> Progress {
        self.progress_of(
            self.tallies.sum(|_, _| true),
            |job| !job.is_optional(self.rules.builds_ahead),
            now,
        )
    }

    fn progress_of(&self, tally: Tally, counts: impl Fn(&Job) -> bool, now: Time) -> Progress {
        let (done, total) = (tally.done as usize, tally.jobs as usize);
        if done == total {
            return Progress {
                done,
                total,
                fraction: 1.0,
                time_left: Duration::ZERO,
            };
        }
        let mean = (tally.seconds + 1e-3) / (tally.jobs - tally.unestimated).max(1) as f64;
        let seconds = tally.seconds + mean * tally.unestimated as f64;
        let pace = (self.tallies.actual_seconds + 0.1) / (self.tallies.estimated_seconds + 0.1);
        let mut left = (seconds - tally.seconds_done) * pace;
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
        let time_left = (left / self.compile_limit().min(total - done) as f64).max(longest);
        Progress {
            done,
            total,
            fraction: (tally.seconds_done / seconds.max(1e-9)).clamp(0.0, 1.0) as f32,
            time_left: Duration::try_from_secs_f64(time_left).unwrap_or_default(),
        }
    }
}
