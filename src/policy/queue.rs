//! One lane's waiting jobs, grouped by the program that they share.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{JobId, Millis, ProgramId, WorkerId};

/// The group of jobs that follow no program. No worker ever owns it, so it has no record.
pub(super) const UNGROUPED: ProgramId = ProgramId(u32::MAX);

/// A job's position in its lane: the least goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order(u64);

impl Order {
    pub const FIRST: Self = Self(0);
    pub const LAST: Self = Self(u64::MAX);
    const SHORTEST_FIRST: u64 = 1 << 54;
    const BY_ARRIVAL: u64 = 1 << 55;

    pub fn longest_first(seconds: f32) -> Self {
        // The bits of a non-negative float sort as the float does.
        Self(u64::from(!seconds.max(0.0).to_bits()))
    }

    pub fn shortest_first(seconds: f32) -> Self {
        Self(Self::SHORTEST_FIRST | u64::from(seconds.max(0.0).to_bits()))
    }

    pub fn by_arrival(arrival: u64) -> Self {
        Self(Self::BY_ARRIVAL | arrival)
    }

    /// By when it has to start, so that of equally due jobs the longest goes first.
    pub fn by_due(due: Millis, seconds: f32) -> Self {
        const LONGEST_MICROS: u64 = 1 << 40;
        let micros = ((f64::from(seconds) * 1e6) as u64).min(LONGEST_MICROS);
        Self::by_arrival(u64::from(due) * 1000 + LONGEST_MICROS - micros)
    }

    /// A lower `band` goes first, whatever else the order says.
    pub fn in_band(self, band: u8) -> Self {
        Self(u64::from(band) << 56 | self.0)
    }

    pub fn is_longest_first(self) -> bool {
        self.0 & (Self::SHORTEST_FIRST | Self::BY_ARRIVAL) == 0
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub group: ProgramId,
    pub order: Order,
    pub job: JobId,
    pub seconds: f32,
}

struct Group {
    seconds: f32,
    jobs: u32,
    rank: Order,
    owner: Option<u16>,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Each group is meant for one worker.
    has_owners: bool,
    seconds: f64,
    jobs: BTreeSet<(ProgramId, Order, JobId)>,
    groups: FxHashMap<ProgramId, Group>,
    ranks: BTreeSet<(Option<u16>, Order, ProgramId)>,
}

impl Queue {
    pub fn new(has_owners: bool) -> Self {
        Self {
            has_owners,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn seconds(&self) -> f32 {
        self.seconds as f32
    }

    /// `holder` is asked for a new group's owner: a worker whose cache has the program.
    pub fn insert(&mut self, entry: Entry, holder: impl FnOnce() -> Option<WorkerId>) {
        self.jobs.insert((entry.group, entry.order, entry.job));
        self.seconds += f64::from(entry.seconds);
        if entry.group == UNGROUPED {
            return;
        }
        self.groups.entry(entry.group).or_insert_with(|| Group {
            seconds: 0.0,
            jobs: 0,
            rank: Order::FIRST,
            owner: self
                .has_owners
                .then(holder)
                .flatten()
                .map(|worker| worker as u16),
        });
        self.change(entry.group, |group| {
            group.jobs += 1;
            group.seconds += entry.seconds;
        });
    }

    pub fn remove(&mut self, entry: Entry) {
        if !self.jobs.remove(&(entry.group, entry.order, entry.job)) {
            return;
        }
        self.seconds -= f64::from(entry.seconds);
        if entry.group != UNGROUPED {
            self.change(entry.group, |group| {
                group.jobs -= 1;
                group.seconds -= entry.seconds;
            });
        }
    }

    /// Gives an unowned group to `worker`.
    pub fn claim(&mut self, group: ProgramId, worker: WorkerId) {
        if group != UNGROUPED {
            self.change(group, |group| {
                group.owner = group.owner.or(Some(worker as u16))
            });
        }
    }

    /// The best group that `owner` has; for `None`, the best that nobody has.
    pub fn best_group(&self, owner: Option<WorkerId>) -> Option<(Order, ProgramId)> {
        let owner = owner.map(|worker| worker as u16);
        let mut ranks = self.ranks.range((owner, Order::FIRST, ProgramId(0))..);
        let grouped = ranks
            .next()
            .filter(|best| best.0 == owner)
            .map(|&(_, rank, group)| (rank, group));
        let ungrouped = owner.is_none().then(|| self.head(UNGROUPED)).flatten();
        grouped
            .into_iter()
            .chain(ungrouped.map(|(order, _)| (order, UNGROUPED)))
            .min()
    }

    /// The best group of a lane whose groups have no owners, passing over those that `may_wait`
    /// unless there is nothing else. It is told each one's queued seconds.
    pub fn best_unless(
        &self,
        may_wait: impl Fn(ProgramId, f32) -> bool,
    ) -> Option<(Order, ProgramId)> {
        let mut groups = self.ranks.iter().map(|&(_, rank, group)| (rank, group));
        let ready = groups.find(|&(_, group)| !may_wait(group, self.groups[&group].seconds));
        let ungrouped = self.head(UNGROUPED).map(|(order, _)| (order, UNGROUPED));
        let best = ungrouped.into_iter().chain(ready).min_by_key(|best| best.0);
        best.or_else(|| self.best_group(None))
    }

    /// Whether any job comes no later than `limit`, whoever owns it.
    pub fn has_any_by(&self, limit: Order, workers: usize) -> bool {
        let owners = (0..workers).filter(|_| self.has_owners).map(Some);
        let mut best = owners.chain([None]).filter_map(|it| self.best_group(it));
        !self.is_empty() && best.any(|(order, _)| order <= limit)
    }

    pub fn jobs_in(&self, group: ProgramId) -> u32 {
        self.groups.get(&group).map_or(0, |group| group.jobs)
    }

    pub fn first_in(&self, group: ProgramId) -> Option<JobId> {
        self.head(group).map(|(_, job)| job)
    }

    /// The next job of a lane that has no groups.
    pub fn first(&self) -> Option<JobId> {
        self.jobs.first().map(|&(.., job)| job)
    }

    /// The same, within one band.
    pub fn first_in_band(&self, band: u8) -> Option<JobId> {
        let start = |band| (UNGROUPED, Order::FIRST.in_band(band), JobId(0));
        self.jobs
            .range(start(band)..start(band + 1))
            .next()
            .map(|&(.., job)| job)
    }

    fn head(&self, group: ProgramId) -> Option<(Order, JobId)> {
        let &(found, order, job) = self.jobs.range((group, Order::FIRST, JobId(0))..).next()?;
        (found == group).then_some((order, job))
    }

    fn change(&mut self, id: ProgramId, edit: impl FnOnce(&mut Group)) {
        let head = self.head(id);
        let Some(group) = self.groups.get_mut(&id) else {
            return;
        };
        let before = (group.jobs > 0).then_some((group.owner, group.rank, id));
        edit(group);
        let after = head.map(|(order, _)| {
            // On one worker, a group is as long as its jobs together.
            group.rank = if self.has_owners && order.is_longest_first() {
                Order::longest_first(group.seconds)
            } else {
                order
            };
            (group.owner, group.rank, id)
        });
        if before != after {
            if let Some(before) = before {
                self.ranks.remove(&before);
            }
            self.ranks.extend(after);
        }
        if after.is_none() {
            self.groups.remove(&id);
        }
    }
}
