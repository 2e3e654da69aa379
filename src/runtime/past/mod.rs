//! Where the runtime asks what earlier starts knew, and reports what this one learns.

mod loader;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::build::Workshop;
use super::failure::contain;
use super::request::Request;
use super::shared::Shared;
use super::slot::{Origin, Slot};
use super::table::{JobEntry, Looks, Table};
use super::timekeeper::Message;
use crate::cost::Compiler;
use crate::policy::{Attempt, Estimate, JobId, Need, Policy, Task, Time, Verdict};
use crate::store::{Clocks, Meter, Store, Subject};
use crate::vulkan::{DriverKind, Profile};
use crate::{Config, Goal, platform};
pub(super) use loader::{Loading, start};

/// What a pipeline costs when we can see none of its code.
const UNSEEN_SECONDS: f32 = 0.01;
/// Compile time that is worth saving the driver's cache for before shutdown, which may never come.
const WORTH_SAVING: Duration = Duration::from_secs(2);
/// The width of Metal's service unless it was asked for more.
const NARROWEST_SERVICE: usize = 2;

pub(super) struct Past {
    pub store: Store,
    pub saves_cache: bool,
    meter: Meter,
    /// Microseconds of compiling since the driver's cache was saved.
    unsaved: AtomicU64,
    /// How many of those make the next save due. It doubles, so a long session rewrites it seldom.
    save_due: AtomicU64,
    saved_bytes: AtomicUsize,
}

impl Past {
    pub fn open(config: &Config, profile: &Profile) -> Self {
        let (folder, game) = (config.state_dir.as_deref(), config.game_name.as_deref());
        let store = Store::open(folder, &config.seed_lists, game, profile);
        Self {
            saves_cache: store.is_saving() && config.saved_cache == Some(true),
            store,
            meter: Meter::default(),
            unsaved: 0.into(),
            save_due: (WORTH_SAVING.as_micros() as u64).into(),
            saved_bytes: 0.into(),
        }
    }

    /// Rule 18.
    pub fn raise_if_listed(&self, request: &mut Request) {
        let description = request
            .recipe
            .description()
            .map(|description| &**description);
        if request.need > Need::Listed && self.store.list.contains(request.key, description) {
            request.need = Need::Listed;
        }
    }

    /// Rules 13, 16 and 22.
    pub fn estimate(&self, table: &Table, id: JobId, compiler: Compiler) -> Estimate {
        let Some(entry) = table.jobs.get(id.0) else {
            return Estimate::default();
        };
        let subject = subject(&entry.slot, table.looks(id, compiler));
        let known = self
            .store
            .history
            .recall(subject, entry.slot.description.as_deref());
        let predicted = known.calibrated_s;
        let programs = entry.programs().flatten();
        Estimate {
            predicted: if predicted > 0.0 {
                predicted
            } else {
                UNSEEN_SECONDS
            },
            measured: known.measured_s,
            verdict: self
                .store
                .incidents
                .verdict_with(subject.key, programs.map(|program| program.key())),
        }
    }

    /// Rule 10. The program is blamed for good only if there is no other that could be at fault.
    pub fn give_up_with_program(&self, entry: &JobEntry) {
        self.store
            .give_up(match Vec::from_iter(entry.programs())[..] {
                [Some(only)] => only.key(),
                _ => entry.slot.key,
            });
    }

    pub fn with_saved_cache<T>(&self, place: usize, create: impl FnOnce(&[u8]) -> T) -> T {
        self.store.with_driver_cache(place, |data| {
            self.saved_bytes.fetch_max(data.len(), Relaxed);
            create(data)
        })
    }

    pub fn save_cache(&self, workshop: &Workshop) {
        match workshop.caches.data(&workshop.device) {
            Ok(caches) => {
                let bytes = caches.iter().map(Vec::len).sum();
                // A cache only grows, so one of the same size holds nothing new.
                if self.saved_bytes.swap(bytes, Relaxed) != bytes {
                    self.store.save_driver_caches(caches);
                }
            }
            Err(error) => tracing::warn!(%error, "cannot read the driver's pipeline cache"),
        }
    }
}

fn subject(slot: &Slot, looks: Looks) -> Subject {
    Subject {
        key: slot.key,
        family: looks.family,
        predicted_s: looks.seconds,
    }
}

/// Runs a compile in the crash journal, and teaches history its time if `compile` says that the
/// time was all its own.
pub(super) fn timed<T>(
    shared: &Shared,
    task: &Task,
    slot: &Slot,
    looks: Looks,
    compile: impl FnOnce() -> (T, bool),
) -> T {
    let (past, store) = (&shared.past, &shared.past.store);
    if !store.is_saving() {
        return compile().0;
    }
    let compiles_here = !shared.profile.kind.is_metal() && shared.hooks.speed == 1.0;
    let clocks = || Clocks {
        awake: shared.now(),
        thread_cpu: compiles_here.then(platform::thread_cpu_time).flatten(),
    };
    let lap = past.meter.start(clocks(), width(shared, looks));
    let (result, is_own_time) = store.journaled(slot.key, compile);
    let sample = past.meter.stop(&lap, clocks());
    // A lost try leaves part of its work in the system's cache.
    let is_first_try =
        task.attempt == Attempt::First || store.incidents.verdict(slot.key) == Verdict::Suspect;
    if is_own_time && is_first_try {
        store.learn(subject(slot, looks), slot.description.as_deref(), sample);
    }
    past.unsaved
        .fetch_add((sample.most_s * 1e6) as u64 + 1, Relaxed);
    result
}

/// How many compiles the driver works on before one like this has to wait.
fn width(shared: &Shared, looks: Looks) -> usize {
    let (config, profile) = (&shared.config, &shared.profile);
    let takes_a_lock = looks.is_specialized || config.worker_caches != Some(true);
    match (profile.kind, config.connections.or(profile.connections)) {
        (DriverKind::MoltenVk, _) if takes_a_lock => 1,
        (_, Some(connections)) => connections,
        (DriverKind::Other, None) => usize::MAX,
        (_, None) => NARROWEST_SERVICE,
    }
}

/// Called under the lock, so the work is left to the timekeeper.
pub(super) fn save_cache_when_idle(shared: &Shared, policy: &Policy) {
    let past = &shared.past;
    let due = past.save_due.load(Relaxed);
    if past.saves_cache && past.unsaved.load(Relaxed) >= due && policy.is_finished() {
        past.unsaved.store(0, Relaxed);
        past.save_due.store(due.saturating_mul(2), Relaxed);
        shared.tell(Message::SaveCache);
    }
}

pub(super) fn note_built(shared: &Shared, slot: &Slot) {
    if slot.origin == Origin::Guess && slot.adopted.get().is_none() {
        slot.guessed_ahead.store(true, Relaxed);
        shared.counters.predicted_built.add_one();
    }
}

/// Play's first use of a pipeline. A build step that collects its results is not play.
pub(super) fn note_use(shared: &Shared, slot: &Slot) {
    if slot.guessed_ahead.load(Relaxed) {
        shared.counters.predicted_used.add_one();
    }
    if shared.config.goal == Goal::GameStart || shared.frame.load(Relaxed) > 0 {
        let named = slot
            .adopted
            .get()
            .and_then(|adopted| adopted.description.as_deref());
        shared
            .past
            .store
            .record_use(slot.key, slot.description.as_deref(), named);
    }
}

/// Saves what was learned, within most of the time that is left.
pub(super) fn close(shared: &Shared, workshop: &Workshop, deadline: Time) {
    let past = &shared.past;
    // MoltenVK reads a cache under the lock that a library compile holds.
    let may_block = shared.profile.kind == DriverKind::MoltenVk
        && shared.state.lock().policy.in_flight().count() > 0;
    let _ = contain(|| {
        if past.saves_cache && past.unsaved.load(Relaxed) > 0 && !may_block {
            past.save_cache(workshop);
        }
        if !past.store.close(shared.time_until(deadline) * 3 / 4) {
            tracing::warn!("the shutdown's deadline came before all state was saved");
        }
        let counters = shared.counters.read();
        if counters.predicted > 0 {
            let (predicted, built, used) = (
                counters.predicted,
                counters.predicted_built,
                counters.predicted_used,
            );
            tracing::info!(
                "prediction: {predicted} pipelines predicted, {built} made, {used} of those used"
            );
        }
    });
}
