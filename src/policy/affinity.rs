//! Which worker takes which group of pipelines that share a program.

use super::flights::{Flight, Load};
use super::jobs::{Job, Lane};
use super::queue::Order;
use super::{JobId, Policy, ProgramId, Time, Work, WorkerId};

type Choice = Option<(WorkerId, JobId)>;

impl Policy {
    /// A job for an idle worker whose cache has its program, or else from a group that nobody owns.
    /// It comes no later than `limit`.
    pub(super) fn take_own(&mut self, lane: Lane, limit: Order, worker: WorkerId) -> Choice {
        if !self.rules.worker_caches {
            return Some((worker, self.next_apart(lane, limit)?));
        }
        let queue = &mut self.lanes[lane as usize];
        // A cache may have come by the program since its group was queued.
        while let Some((_, group)) = queue.best_group(None)
            && let Some(holder) = self.caches.holder(group)
        {
            queue.claim(group, holder);
        }
        let owners = self.idle.iter().rev();
        let owned = owners.filter_map(|&idle| Some((queue.best_group(Some(idle))?, idle)));
        let unowned = queue.best_group(None).map(|best| (best, worker));
        // Where all of the lane is awaited, a worker ends what it has begun before it takes more.
        let rank = |order: Order| Some(order).filter(|order| !order.is_longest_first());
        let ((_, group), worker) = owned
            .chain(unowned)
            .filter(|&((order, _), _)| order <= limit)
            .min_by_key(|&((order, _), _)| rank(order))?;
        queue.claim(group, worker);
        Some((worker, queue.first_in(group)?))
    }

    /// Pipelines of one program often share their code, which a shared cache gives to the later
    /// ones only once the first has ended. So a program gets a further worker only if it would
    /// otherwise outlast the lane.
    fn next_apart(&self, lane: Lane, limit: Order) -> Option<JobId> {
        let queue = self.lane(lane);
        let awaited_seconds = match lane {
            Lane::Expected if self.is_loading() => self.tallies.seconds_due_at_once(),
            _ => queue.seconds(),
        };
        let lane_lasts = awaited_seconds / self.rules.workers as f32;
        let (order, group) = queue.best_unless(|group, queued| {
            let (mut workers, mut longest) = (0.0, 0.0_f32);
            for (_, job) in self.compiles_of(group) {
                (workers, longest) = (workers + 1.0, longest.max(job.seconds));
            }
            workers > 0.0 && longest + queued / workers < lane_lasts
        })?;
        queue.first_in(group).filter(|_| order <= limit)
    }

    /// A job from a busy worker's group, for a connection that would otherwise stand idle.
    pub(super) fn steal(
        &self,
        lane: Lane,
        limit: Order,
        thief: WorkerId,
        load: &Load,
        now: Time,
    ) -> Choice {
        if load.compiles >= self.rules.connections {
            return None;
        }
        let queue = self.lane(lane);
        let owned = (0..self.worker_count).filter_map(|owner| queue.best_group(Some(owner)));
        let owned = owned.filter_map(|(order, group)| (order <= limit).then_some(group));
        let appeal = |group| {
            Some((
                self.caches.holds(thief, group),
                self.time_left(lane, group, thief, now)?.to_bits(),
                group,
            ))
        };
        let (.., group) = owned.filter_map(appeal).max()?;
        Some((thief, queue.first_in(group)?))
    }

    /// How long the group would take without `helper`. `None` if it would be done before the helper
    /// had repeated the library, which takes about as long as one job.
    fn time_left(&self, lane: Lane, group: ProgramId, helper: WorkerId, now: Time) -> Option<f32> {
        let (mut workers, mut spoken_for, mut each) = (
            0,
            0,
            self.program(group)
                .took
                .unwrap_or(self.program(group).facts.seconds),
        );
        for (flight, _) in self.compiles_of(group) {
            workers += 1;
            spoken_for += if flight.warm { 2 } else { 1 };
            each = each.max(now.saturating_sub(flight.started).as_secs_f32() / 2.0);
        }
        let jobs = self.lane(lane).jobs_in(group);
        (jobs >= spoken_for || self.caches.holds(helper, group))
            .then(|| jobs as f32 * each / workers.max(1) as f32)
    }

    fn compiles_of(&self, group: ProgramId) -> impl Iterator<Item = (&Flight, &Job)> {
        let compiles = self
            .flights
            .iter()
            .filter_map(|flight| match flight.task.work {
                Work::Compile(id) if !flight.stale => Some((flight, self.job(id))),
                _ => None,
            });
        compiles.filter(move |(_, job)| job.programs.first() == Some(&group))
    }

    /// An idle worker whose cache has the job's costliest program.
    pub(super) fn warm_worker(&self, id: JobId) -> Option<WorkerId> {
        self.idle
            .iter()
            .copied()
            .find(|&worker| self.is_warm(worker, id))
    }

    pub(super) fn is_warm(&self, worker: WorkerId, id: JobId) -> bool {
        let follows = self.rules.worker_caches && self.rules.affinity;
        follows
            && self
                .job(id)
                .programs
                .first()
                .is_some_and(|&program| self.caches.holds(worker, program))
    }
}
