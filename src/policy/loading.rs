//! Loading screens: when the title's or a batch's may end, and the clock that they stop.

use std::collections::BTreeSet;
use std::time::Duration;

use slab::Slab;

use super::jobs::{Job, Lane};
use super::list::{LEAD, ListRead, Millis};
use super::programs::Tier;
use super::progress::{Progress, Tally};
use super::{BatchId, Goal, JobId, ListWait, Need, Notice, Policy, Time, Work};

/// The time that play has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlayClock {
    played: Duration,
    running_since: Option<Time>,
}

impl PlayClock {
    pub fn read(&self, now: Time) -> Millis {
        let running =
            (self.running_since).map_or(Duration::ZERO, |since| now.saturating_sub(since));
        // No due time may reach those that only rank. That takes eleven days of play.
        (self.played + running).as_millis().min(1_000_000_000) as Millis
    }

    fn set_running(&mut self, is_running: bool, now: Time) {
        if is_running {
            self.running_since.get_or_insert(now);
        } else if let Some(since) = self.running_since.take() {
            self.played += now.saturating_sub(since);
        }
    }
}

#[derive(Default)]
pub(super) struct Batch {
    pub members: Tally,
    /// Since when it has been waiting for its scene, and what was done of the list by then.
    scene: Option<(Time, Tally)>,
    is_loading: bool,
    /// The host has begun to wait for it.
    pub is_sealed: bool,
    shown: f32,
}

#[derive(Default)]
pub(super) struct Loading {
    pub batches: Slab<Batch>,
    pub members: BTreeSet<(JobId, BatchId)>,
    clock: PlayClock,
    blocked_threads: usize,
    /// The furthest that the title's bar has been, since a bar must not go back.
    shown: f32,
    /// What the title waited for, once it has come.
    at_handoff: Tally,
}

impl Policy {
    pub fn is_handed_off(&self) -> bool {
        self.handed_off_at.is_some()
    }

    /// Whether the player is looking at a bar.
    pub(super) fn is_loading(&self) -> bool {
        !self.is_handed_off() || self.has_loading_batch()
    }

    pub(super) fn has_loading_batch(&self) -> bool {
        (self.loading.batches.iter()).any(|(_, batch)| batch.is_loading)
    }

    /// Whether the title waits for a list or for the host's marks, and not for all ordinary work.
    pub(super) fn has_list(&self) -> bool {
        self.has_marks || self.list.is_in_force()
    }

    /// Whether a list decides the hand-off, so that ordinary work is left for behind the game.
    pub(super) fn builds_behind_a_list(&self) -> bool {
        self.has_list() && self.rules.goal == Goal::GameStart
    }

    /// Whether a loading screen may wait for the job, if it is an ordinary one.
    pub(super) fn is_awaited(&self, job: &Job) -> bool {
        let is_unlisted_awaited = || !self.is_handed_off() && !self.has_list();
        job.is_in_a_batch()
            || ((job.is_marked() || job.is_expected()) && self.is_loading())
            || (job.is_hosts_unlisted() && is_unlisted_awaited())
    }

    /// Whether the work runs at low priority.
    pub(super) fn is_behind_the_game(&self, work: Work) -> bool {
        match work {
            Work::Compile(id) if self.job(id).is_giant() => {
                let job = self.job(id);
                job.need != Need::Title || (self.is_handed_off() && !job.is_in_a_batch())
            }
            _ => !self.is_loading(),
        }
    }

    /// Whether a player is waiting, and work for the title is queued or may still come.
    pub(super) fn title_has_priority(&self) -> bool {
        let queued = || {
            let unlisted = !self.has_list() && !self.lane(Lane::Unlisted).is_empty();
            unlisted
                || !self.lane(Lane::First).is_empty()
                || self.is_preparing(self.last_title_tier())
                || self.has_work_due_by(self.tallies.origin.saturating_add(LEAD))
        };
        let may_come = || !self.sealed || self.awaits_reading(self.read_for_title());
        self.rules.goal == Goal::GameStart && !self.is_handed_off() && (may_come() || queued())
    }

    fn last_title_tier(&self) -> Tier {
        match self.has_list() {
            true => Tier::First,
            false => Tier::Unlisted,
        }
    }

    pub(super) fn awaits_a_scene(&self) -> bool {
        (self.loading.batches.iter()).any(|(_, batch)| batch.scene.is_some())
    }

    fn read_for_title(&self) -> ListRead {
        match self.rules.list_wait == ListWait::All || self.awaits_a_scene() {
            true => ListRead::All,
            false => ListRead::Soon,
        }
    }

    fn awaits_reading(&self, needed: ListRead) -> bool {
        self.list.is_in_force() && self.list.read < needed
    }

    /// When a screen that opened then stops waiting for the list.
    fn list_wait_ends(&self, opened: Time) -> Option<Time> {
        match self.rules.list_wait {
            ListWait::AtMost(most) => opened.checked_add(most),
            ListWait::All => None,
        }
    }

    /// What a screen that opened then waits for of the list.
    fn list_tally(&self, opened: Time, now: Time) -> Tally {
        let tally = self.shortfall();
        match self.list_wait_ends(opened).is_some_and(|ends| ends <= now) {
            true => tally.done_part(),
            false => tally,
        }
    }

    fn has_read_enough(&self, needed: ListRead, opened: Time, now: Time) -> bool {
        !self.awaits_reading(needed) || self.list_wait_ends(opened).is_some_and(|ends| ends <= now)
    }

    fn title_tally(&self, now: Time) -> Tally {
        match self.has_list() {
            _ if self.is_handed_off() => self.loading.at_handoff,
            true => self.tallies.marked + self.list_tally(Time::ZERO, now),
            false => self.tallies.marked + self.tallies.unlisted,
        }
    }

    fn batch_tally(&self, batch: &Batch, now: Time) -> Tally {
        let of_scene = |(opened, before)| self.list_tally(opened, now).without(before);
        batch.members + batch.scene.map(of_scene).unwrap_or_default()
    }

    /// Ends each loading screen that may end, and starts or stops the clock of play.
    pub(super) fn review_loading(&mut self, now: Time) {
        let is_title_ready = || {
            self.title_tally(now).is_done()
                && self.has_read_enough(self.read_for_title(), Time::ZERO, now)
                && !self.is_preparing(self.last_title_tier())
        };
        if !self.is_handed_off() && self.sealed && is_title_ready() {
            self.hand_off(now);
        }
        let batches = self.loading.batches.iter();
        let ready = batches.filter(|(_, batch)| {
            let is_read = |(opened, _)| self.has_read_enough(ListRead::All, opened, now);
            batch.is_loading
                && batch.is_sealed
                && self.batch_tally(batch, now).is_done()
                && batch.scene.is_none_or(is_read)
        });
        for id in Vec::from_iter(ready.map(|(id, _)| id)) {
            let batch = &mut self.loading.batches[id];
            (batch.is_loading, batch.scene) = (false, None);
            self.notices.push_back(Notice::BatchReady);
        }
        let is_playing = !self.is_loading() && self.loading.blocked_threads == 0;
        self.loading.clock.set_running(is_playing, now);
    }

    /// When the wait for the list next runs out.
    pub(super) fn list_wait_due(&self, now: Time) -> Option<Time> {
        let title = (!self.is_handed_off() && self.list.is_in_force()).then_some(Time::ZERO);
        let scenes = (self.loading.batches.iter()).filter_map(|(_, batch)| Some(batch.scene?.0));
        let ends = scenes.chain(title).filter_map(|at| self.list_wait_ends(at));
        ends.filter(|&ends| ends > now).min()
    }

    /// The host shows its title now, ready or not.
    pub fn hand_off(&mut self, now: Time) {
        if !self.is_handed_off() {
            self.loading.at_handoff = self.title_tally(now).done_part();
            self.handed_off_at = Some(now);
            self.start_arrivals = self.arrivals;
            self.notices.push_back(Notice::HandOff);
        }
    }

    /// Progress of what the hand-off waits for.
    pub fn title_progress(&mut self, now: Time) -> Progress {
        let progress = self.screen_progress(self.title_tally(now), self.tallies.marked, None, now);
        match self.sealed {
            true => progress.at_least(&mut self.loading.shown),
            false => progress,
        }
    }

    pub fn batch_progress(&mut self, id: BatchId, now: Time) -> Progress {
        let batch = &self.loading.batches[id];
        let opened = batch.scene.map(|(opened, _)| opened);
        self.screen_progress(self.batch_tally(batch, now), batch.members, opened, now)
            .at_least(&mut self.loading.batches[id].shown)
    }

    /// `all` counts until the wait for the list runs out, and `required` even then.
    fn screen_progress(
        &self,
        all: Tally,
        required: Tally,
        opened: Option<Time>,
        now: Time,
    ) -> Progress {
        let awaited =
            |job: &Job| !job.is_passed_over() && self.is_awaited(job) && !self.can_wait(job);
        let mut progress = self.progress_of(all, awaited, now);
        let opened = opened.or((!self.is_handed_off() && self.has_list()).then_some(Time::ZERO));
        if let Some((opened, ends)) = opened.and_then(|at| Some((at, self.list_wait_ends(at)?))) {
            let required = self.progress_of(required, |job| awaited(job) && job.is_marked(), now);
            let most = ends.saturating_sub(now).max(required.time_left);
            if most < progress.time_left {
                let spent = now.saturating_sub(opened).as_secs_f32();
                let by_time = spent / (spent + most.as_secs_f32()).max(1e-9);
                (progress.fraction, progress.time_left) = (progress.fraction.max(by_time), most);
            }
        }
        progress
    }

    /// A loading screen after the title. With a scene, it also waits for what that used before.
    pub fn open_batch(&mut self, scene: Option<u64>, now: Time) -> BatchId {
        let played = self.play_time(now);
        let is_known = scene.is_some_and(|scene| self.expect_scene(scene, played));
        let batch = self.loading.batches.insert(Batch {
            is_loading: true,
            ..Batch::default()
        });
        if is_known {
            self.count_due_times_from(played);
            self.loading.batches[batch].scene = Some((now, self.shortfall().done_part()));
        }
        batch
    }

    pub fn add_to_batch(&mut self, batch: BatchId, id: JobId) {
        let has_room = self.job(id).batches < u8::MAX;
        if has_room && !self.loading.members.contains(&(id, batch)) {
            let record = &mut self.loading.batches[batch];
            (record.is_loading, record.shown) = (true, 0.0);
            self.count(id, -1);
            self.loading.members.insert((id, batch));
            self.jobs[id.0 as usize].batches += 1;
            self.count(id, 1);
            self.update(id, |_| {});
            self.raise_programs_of(id);
        }
    }

    /// Until then it counts as loading, so that what is submitted for it starts at full priority.
    pub fn seal_batch(&mut self, batch: BatchId) {
        self.loading.batches[batch].is_sealed = true;
    }

    pub fn is_batch_ready(&self, batch: BatchId) -> bool {
        !self.loading.batches[batch].is_loading
    }

    /// What is left of it is built behind the game.
    pub fn close_batch(&mut self, batch: BatchId) {
        let members = self.loading.members.iter().filter(|it| it.1 == batch);
        for (id, _) in Vec::from_iter(members.copied()) {
            self.count(id, -1);
            self.loading.members.remove(&(id, batch));
            self.jobs[id.0 as usize].batches -= 1;
            self.count(id, 1);
            self.update(id, |_| {});
        }
        self.loading.batches.remove(batch);
    }

    /// One of the host's threads has begun or ceased to wait for a pipeline.
    pub fn set_blocked(&mut self, is_blocked: bool, now: Time) {
        let threads = &mut self.loading.blocked_threads;
        *threads = threads.saturating_add_signed(if is_blocked { 1 } else { -1 });
        self.review_loading(now);
    }

    pub fn play_clock(&self) -> PlayClock {
        self.loading.clock
    }

    pub(super) fn play_time(&self, now: Time) -> Millis {
        self.loading.clock.read(now)
    }
}
