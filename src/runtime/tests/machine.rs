//! A machine that sleeps, runs short of memory or refuses threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use super::{LONG, closure, compute, config, hooks, shut_down_cleanly, words};
use crate::platform::{Memory, Pressure};
use crate::runtime::Hooks;
use crate::sim::{Fault, MockDriver, Model, Persona};
use crate::{Config, FailureKind, Goal, Pipeline, Precompiler, Program};

/// Time for something to happen that must not.
const A_WHILE: Duration = Duration::from_millis(200);

struct Rig {
    precompiler: Precompiler,
    mock: Arc<MockDriver>,
    /// Slow compiles go on while it is locked.
    gate: Arc<RwLock<()>>,
    slow_started: Arc<AtomicU64>,
}

impl Rig {
    fn new(config: Config, hooks: Hooks) -> Self {
        let mock = Arc::new(MockDriver::new(Model::new(Persona::MoltenVk)));
        Self {
            precompiler: Precompiler::with_hooks(mock.device(), config, hooks).unwrap(),
            mock,
            gate: Arc::default(),
            slow_started: Arc::default(),
        }
    }

    fn slow(&self, seed: u64, is_giant: bool) -> Pipeline {
        let (gate, started) = (self.gate.clone(), self.slow_started.clone());
        self.precompiler
            .submit(closure(&self.mock, words(seed, is_giant), move || {
                started.fetch_add(1, Relaxed);
                drop(gate.read());
            }))
    }

    fn quick(&self, seed: u64) -> Pipeline {
        self.precompiler
            .submit(compute(Program::new(words(seed, false))))
    }

    #[track_caller]
    fn wait_for_slow(&self, count: u64) {
        eventually(|| self.slow_started.load(Relaxed) >= count);
    }

    fn finish(&self) {
        assert!(self.precompiler.wait_for_all(LONG));
        shut_down_cleanly(&self.precompiler, &self.mock);
    }
}

#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < LONG);
        sleep(Duration::from_millis(1));
    }
}

fn with_memory(available_gib: u64, total_gib: u64, pressure: Pressure) -> Hooks {
    let memory = Memory {
        available_bytes: available_gib << 30,
        total_bytes: total_gib << 30,
        pressure,
    };
    Hooks {
        memory: Box::new(move || Some(memory)),
        ..hooks()
    }
}

/// One worker is in a compile while `A_WHILE` of real time passes, and `awake` of the clock's.
/// Returns whether the compile went stale, and what the next start knows of its time.
fn compile_across(awake: Duration) -> (bool, Option<f32>) {
    let folder = tempfile::tempdir().unwrap();
    let config = Config {
        state_dir: Some(folder.path().into()),
        stale_compile: A_WHILE / 10,
        ..config(1)
    };
    let clock = Arc::new(RwLock::new(Duration::ZERO));
    let read = clock.clone();
    let clock_hook = Hooks {
        clock: Box::new(move || *read.read()),
        ..hooks()
    };
    let rig = Rig::new(config.clone(), clock_hook);
    let closed = rig.gate.write();
    let slow = rig.slow(1, false);
    rig.wait_for_slow(1);
    let next = rig.quick(2);
    *clock.write() += awake;
    sleep(A_WHILE);
    if awake > config.stale_compile {
        eventually(|| next.outcome().is_some());
    }
    let went_stale = next.outcome().is_some();
    drop(closed);
    rig.finish();

    let later = Rig::new(config, hooks());
    let history = &later.precompiler.shared.saved.store.history;
    let pipeline = crate::store::CostedPipeline {
        key: slow.slot.recipe.key(),
        family: 0,
        estimated_s: 0.0,
    };
    (went_stale, history.recall(pipeline, None).measured_s)
}

#[test]
fn sleep_in_a_compile_makes_it_neither_stale_nor_slow_in_history() {
    let (went_stale, learned) = compile_across(Duration::from_millis(1));
    assert!(
        !went_stale && learned.is_none_or(|seconds| seconds < 0.01),
        "{learned:?}"
    );
    // The same hour, spent awake.
    assert_eq!(
        compile_across(Duration::from_secs(3600)),
        (true, Some(3600.0))
    );
}

#[test]
fn a_stuck_worker_is_replaced_once_threads_can_be_started_again() {
    let (refusing, refused) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(AtomicBool::new(false)),
    );
    let (is_refusing, has_refused) = (refusing.clone(), refused.clone());
    let may_spawn = move || {
        if is_refusing.load(Relaxed) {
            has_refused.store(true, Relaxed);
            return Err(std::io::ErrorKind::WouldBlock.into());
        }
        Ok(())
    };
    let hooks = Hooks {
        may_spawn: Box::new(may_spawn),
        speed: 2000.0,
        ..hooks()
    };
    let rig = Rig::new(config(1), hooks);
    refusing.store(true, Relaxed);
    let closed = rig.gate.write();
    let _stuck = rig.slow(1, false);
    rig.wait_for_slow(1);
    eventually(|| refused.load(Relaxed));
    refusing.store(false, Relaxed);
    rig.quick(2).get_within(LONG).unwrap();
    drop(closed);
    rig.finish();
}

#[test]
fn a_worker_of_low_priority_leaves_the_lock_to_another_thread() {
    // Only the lock's holder reads the clock, when there is no trace and no state folder.
    let holders = Arc::new(RwLock::new(Vec::new()));
    let seen = holders.clone();
    let clock = move || {
        seen.write()
            .extend(std::thread::current().name().map(String::from));
        Duration::ZERO
    };
    let rig = Rig::new(
        config(2),
        Hooks {
            clock: Box::new(clock),
            ..hooks()
        },
    );
    let has_held = |name: &str| holders.read().iter().any(|holder| holder.starts_with(name));
    let _awaited = rig.quick(0);
    assert!(rig.precompiler.wait_for_handoff(LONG) && has_held("vk-compile"));
    holders.write().clear();
    let _behind = Vec::from_iter((1..9).map(|seed| rig.quick(seed)));
    assert!(rig.precompiler.wait_for_all(LONG));
    assert!(has_held("vk-relay") && !has_held("vk-compile"));
    rig.finish();
}

#[test]
fn what_was_given_up_on_in_a_long_outage_is_built_when_it_is_submitted_again() {
    let is_out = Arc::new(AtomicBool::new(true));
    let read = is_out.clone();
    let model = Model::new(Persona::MoltenVk);
    let mock =
        MockDriver::new(model.faults(move |_| read.load(Relaxed).then_some(Fault::ServiceDies)));
    let config = Config {
        stale_compile: Duration::ZERO,
        ..config(2)
    };
    let hooks = Hooks {
        speed: 2000.0,
        ..hooks()
    };
    let precompiler = Precompiler::with_hooks(mock.device(), config, hooks).unwrap();
    let submit = || precompiler.submit(compute(Program::new(words(1, false))));
    let first = submit();
    assert_eq!(
        first.get_within(LONG).unwrap_err().kind(),
        FailureKind::Driver
    );
    is_out.store(false, Relaxed);
    submit().get_within(LONG).unwrap();
    assert!(first.get().is_err() && precompiler.verdicts().is_empty());
    shut_down_cleanly(&precompiler, &mock);
}

#[test]
fn the_drivers_cache_is_saved_at_shutdown_although_the_janitor_was_about_to() {
    struct Blocks(Arc<RwLock<()>>);
    impl Drop for Blocks {
        fn drop(&mut self) {
            drop(self.0.read());
        }
    }
    let (folder, gate) = (tempfile::tempdir().unwrap(), Arc::<RwLock<()>>::default());
    let mock = Arc::new(MockDriver::new(Model::new(Persona::Plain)));
    let config = Config {
        state_dir: Some(folder.path().into()),
        ..config(1)
    };
    let hooks = Hooks {
        speed: 100.0,
        ..hooks()
    };
    let precompiler = Precompiler::with_hooks(mock.device(), config, hooks).unwrap();
    let (closed, blocks) = (gate.write(), Blocks(gate.clone()));
    // It takes long enough to be worth saving, and dropping it holds the janitor up.
    precompiler.prewarm(closure(&mock, words(1, false), move || {
        let _ = &blocks;
        sleep(A_WHILE);
    }));
    assert!(precompiler.wait_for_all(LONG));
    precompiler.shutdown(A_WHILE).unwrap_err();
    let is_cache = |path: std::path::PathBuf| path.extension() == Some("cache".as_ref());
    eventually(|| crate::disk::folder::files_named(folder.path(), "device").any(is_cache));
    drop(closed);
    shut_down_cleanly(&precompiler, &mock);
}

#[test]
fn giants_reserve_their_memory_before_a_reading_shows_it() {
    let config = Config {
        goal: Goal::FinishAll,
        ..config(8)
    };
    // The clock stands still, so that no giant grows old enough to show in a reading.
    let hooks = Hooks {
        clock: Box::new(|| Duration::ZERO),
        ..with_memory(9, 64, Pressure::Normal)
    };
    let rig = Rig::new(config, hooks);
    let closed = rig.gate.write();
    let _giants: Vec<_> = (0..4).map(|seed| rig.slow(seed, true)).collect();
    rig.wait_for_slow(2);
    sleep(A_WHILE);
    assert_eq!(rig.slow_started.load(Relaxed), 2);
    drop(closed);
    rig.finish();
}

#[test]
fn pressure_that_never_eases_does_not_stop_the_work() {
    let rig = Rig::new(config(4), with_memory(0, 8, Pressure::Critical));
    let all: Vec<_> = (0..12).map(|seed| rig.slow(seed, seed % 3 == 0)).collect();
    rig.precompiler.present();
    rig.finish();
    assert!(
        all.iter()
            .all(|pipeline| pipeline.outcome() == Some(Ok(())))
    );
}

#[test]
fn stacks_never_reserve_most_of_a_small_memory_limit() {
    let config = Config {
        workers: Some(64),
        ..Config::default()
    };
    let workers = |total_gib| {
        let rig = Rig::new(config.clone(), with_memory(1, total_gib, Pressure::Normal));
        rig.precompiler.config().workers
    };
    assert_eq!([workers(1), workers(64)], [Some(2), Some(64)]);
}
