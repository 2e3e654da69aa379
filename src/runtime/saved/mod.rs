//! Where the runtime asks what earlier starts knew, and reports what this one learns.

mod loader;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::compile::Compile;
use super::factory::Factory;
use super::failure::contain;
use super::request::Recipe;
use super::shared::Shared;
use super::slot::{Origin, Slot};
use super::sync::Mutex;
use super::table::{CodeEstimate, Table};
use super::timekeeper::Message;
use crate::archive::Application;
use crate::cost::Compiler;
use crate::policy::{self, Estimate, Incident, JobId, Policy, Task, Time};
use crate::store::{Clocks, CostedPipeline, Meter, Store, Unclaimed};
use crate::vulkan::Profile;
use crate::{Config, Goal, platform};
pub(super) use loader::start;

/// What a pipeline costs when we can see none of its code.
const UNSEEN_SECONDS: f32 = 0.01;
/// Compile time that is worth saving the driver's cache for before shutdown, which may never come.
const WORTH_SAVING: Duration = Duration::from_secs(2);

pub(super) struct SavedState {
    pub store: Store,
    pub saves_cache: bool,
    unclaimed: Option<Mutex<Unclaimed>>,
    meter: Meter,
    /// Microseconds of compiling since the driver's cache was saved.
    unsaved: AtomicU64,
    /// How many of those make the next save due. It doubles, so a long session rewrites it seldom.
    save_due: AtomicU64,
    saved_bytes: AtomicUsize,
    /// Held for a whole save, so that the shutdown waits for one that the janitor has begun.
    saving: Mutex<()>,
}

impl SavedState {
    pub fn open(config: &Config, profile: &Profile, host: Application) -> Self {
        let store = Store::open(config, profile, host);
        Self {
            saves_cache: store.is_saving() && config.saved_cache == Some(true),
            unclaimed: (!store.unclaimed.is_empty()).then(|| Mutex::new(store.unclaimed.clone())),
            store,
            meter: Meter::default(),
            unsaved: 0.into(),
            save_due: (WORTH_SAVING.as_micros() as u64).into(),
            saved_bytes: 0.into(),
            saving: Mutex::default(),
        }
    }

    /// What version 1 of the incidents file held against this pipeline, under its old keys.
    pub fn carry_over(&self, recipe: &Recipe) -> Vec<Incident> {
        let Some(unclaimed) = &self.unclaimed else {
            return Vec::new();
        };
        let key = recipe.key();
        let mut keys = vec![(recipe.key_v1(), key)];
        for program in recipe.programs().flatten() {
            let translation = |key| policy::Subject::translation(key).key;
            keys.push((program.key_v1(), key));
            keys.push((translation(program.key_v1()), translation(program.key())));
        }
        let claim = |(old, new)| Some((old, unclaimed.lock().claim(old, new)?));
        let (old_keys, cases): (Vec<_>, Vec<_>) = keys.into_iter().filter_map(claim).unzip();
        if !old_keys.is_empty() {
            self.store.save_claims(old_keys);
        }
        cases.into_iter().map(Incident::CarriedOver).collect()
    }

    pub fn estimate(&self, table: &Table, id: JobId, compiler: Compiler) -> Estimate {
        let Some(entry) = table.jobs.get(id.0) else {
            return Estimate::default();
        };
        let costed = costed(&entry.slot, table.code_estimate(id, compiler));
        let known = self
            .store
            .history
            .recall(costed, entry.slot.recipe.description());
        Estimate {
            from_code: Some(known.calibrated_s)
                .filter(|&seconds| seconds > 0.0)
                .unwrap_or(UNSEEN_SECONDS),
            measured: known.measured_s,
        }
    }

    pub fn with_saved_cache<T>(&self, place: usize, create: impl FnOnce(&[u8]) -> T) -> T {
        self.store.with_driver_cache(place, |data| {
            self.saved_bytes.fetch_max(data.len(), Relaxed);
            create(data)
        })
    }

    /// Does nothing if nothing was compiled since the last save.
    pub fn save_cache(&self, factory: &Factory) {
        let _saving = self.saving.lock();
        if self.unsaved.swap(0, Relaxed) == 0 {
            return;
        }
        match factory.caches.data(&factory.device) {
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

fn costed(slot: &Slot, code_estimate: CodeEstimate) -> CostedPipeline {
    CostedPipeline {
        key: slot.recipe.key(),
        family: code_estimate.family,
        estimated_s: code_estimate.seconds,
    }
}

/// Whether this driver has built the pipeline at an earlier start.
pub(super) fn has_built(
    shared: &Shared,
    Compile {
        slot,
        code_estimate,
        ..
    }: &Compile,
) -> bool {
    let history = &shared.saved.store.history;
    let known = history.recall(costed(slot, *code_estimate), slot.recipe.description());
    known.measured_s.is_some()
}

/// Runs `create`, and teaches history its time if it says that the time was all its own.
pub(super) fn timed<T>(
    shared: &Shared,
    task: &Task,
    Compile {
        slot,
        code_estimate,
        ..
    }: &Compile,
    create: impl FnOnce() -> (T, bool),
) -> T {
    let (saved, store) = (&shared.saved, &shared.saved.store);
    if !store.is_saving() {
        return create().0;
    }
    let compiles_here = !shared.profile.traits().compiles_elsewhere;
    let clocks = || Clocks {
        awake: shared.now(),
        thread_cpu: compiles_here.then(platform::thread_cpu_time).flatten(),
    };
    let lap = saved.meter.start(clocks(), width(shared, *code_estimate));
    let (result, is_own_time) = create();
    let sample = saved.meter.stop(&lap, clocks());
    // A lost try leaves part of its work in the system's cache.
    if is_own_time && !task.is_retry {
        store.learn(
            costed(slot, *code_estimate),
            slot.recipe.description(),
            sample,
        );
    }
    saved
        .unsaved
        .fetch_add((sample.most_s * 1e6) as u64 + 1, Relaxed);
    result
}

/// How many compiles the driver works on before one like this has to wait.
fn width(shared: &Shared, code_estimate: CodeEstimate) -> usize {
    let (config, traits) = (&shared.config, shared.profile.traits());
    let meets_a_lock = code_estimate.is_specialized || config.worker_caches != Some(true);
    if traits.compiles_under_locks && meets_a_lock {
        return 1;
    }
    (config.connections.or(traits.least_connections)).unwrap_or(usize::MAX)
}

/// Whether the driver's cache should be saved now.
pub(super) fn cache_is_due(shared: &Shared, policy: &Policy) -> bool {
    let saved = &shared.saved;
    let due = saved.save_due.load(Relaxed);
    let is_due = saved.saves_cache && saved.unsaved.load(Relaxed) >= due && policy.is_finished();
    if is_due {
        let unsaved = saved.unsaved.load(Relaxed);
        saved.save_due.store(unsaved.saturating_mul(2), Relaxed);
    }
    is_due
}

/// Play's first use of a pipeline in a scene. A build step that collects its results is not play.
pub(super) fn note_use(shared: &Shared, slot: &Arc<Slot>, is_first_in_start: bool) {
    if is_first_in_start && slot.origin == Origin::HostAfterGuess {
        shared.counters.predicted_used.add_one();
    }
    if shared.config.goal != Goal::GameStart && shared.frame.load(Relaxed) == 0 {
        return;
    }
    let store = &shared.saved.store;
    if store.is_saving() {
        let (key, is_upfront) = (slot.recipe.key(), slot.origin == Origin::HostAtStart);
        let used = shared.play.lock().first_use(key, is_upfront, shared.now());
        let named = slot.recipe.description();
        store.record_use(used, slot.translated.as_deref().or(named), named);
    }
    if is_first_in_start && !store.list.is_empty() {
        shared.tell(Message::FirstUse(slot.clone()));
    }
}

/// Saves what was learned, within most of the time that is left.
pub(super) fn close(shared: &Shared, factory: &Factory, deadline: Time) {
    let saved = &shared.saved;
    // Reading a cache takes its lock.
    let may_block = shared.profile.traits().compiles_under_locks
        && shared.state.lock().policy.in_flight().count() > 0;
    let _ = contain(|| {
        if saved.saves_cache && !may_block {
            saved.save_cache(factory);
        }
        if !saved.store.close(shared.time_until(deadline) * 3 / 4) {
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
