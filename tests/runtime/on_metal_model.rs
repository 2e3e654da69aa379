use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ash::vk;
use vk_precompile::sim::{Fault, MockDriver, Model, Persona};
use vk_precompile::{Config, FailureKind, Precompiler, Program, Request};

use crate::generate::Shader;
use crate::support::{self, wait_until};
use crate::{LONG, compute, program, workers};

fn start(model: Model, config: Config) -> (MockDriver, Precompiler) {
    let mock = MockDriver::new(model);
    let precompiler = Precompiler::new(mock.device(), config).unwrap();
    (mock, precompiler)
}

fn giant(seed: u32) -> Program {
    Program::new(Shader::giant(seed.into()).spirv())
}

#[test]
fn moltenvk_gets_service_rules_and_a_cache_for_each_worker_by_default() {
    let users = Arc::new(Mutex::new(HashMap::<_, HashSet<_>>::new()));
    let seen = users.clone();
    let model = Model::new(Persona::MoltenVk).faults(move |compile| {
        seen.lock()
            .unwrap()
            .entry(compile.cache)
            .or_default()
            .insert(std::thread::current().id());
        std::thread::sleep(Duration::from_millis(5));
        None
    });
    let (mock, precompiler) = start(model, workers(4));
    let config = precompiler.config();
    assert_eq!(
        [
            config.compiler_service,
            config.worker_caches,
            config.saved_cache
        ],
        [Some(true), Some(true), Some(false)]
    );

    let held = precompiler.submit(compute(giant(1)));
    (0..40).for_each(|seed| precompiler.prewarm(compute(program(seed))));
    assert!(precompiler.wait_for_handoff(LONG));
    assert!(!precompiler.wait_for_all(Duration::from_millis(50)));
    assert_eq!(held.outcome(), None);
    precompiler.present();
    assert!(precompiler.wait_for_all(LONG));
    assert_eq!(held.outcome(), Some(Ok(())));

    precompiler.shutdown(LONG).unwrap();
    let users = users.lock().unwrap();
    assert!(users.len() > 1 && users.values().all(|threads| threads.len() == 1));
    assert_eq!(mock.misuses_and_leaks(), [""; 0]);
}

#[test]
fn other_drivers_get_no_service_rules_by_default() {
    let (_mock, precompiler) = start(Model::new(Persona::Plain), workers(2));
    let config = precompiler.config();
    assert_eq!(
        [
            config.compiler_service,
            config.worker_caches,
            config.saved_cache
        ],
        [Some(false), Some(false), Some(true)]
    );
}

#[test]
fn a_lost_compile_is_retried_in_a_fresh_cache_and_a_refused_one_is_not() {
    let (lost, refused) = (program(1), program(2));
    let (lost_key, refused_key) = (lost.key(), refused.key());
    let tries = Arc::new(Mutex::new(HashMap::<u64, Vec<vk::PipelineCache>>::new()));
    let seen = tries.clone();
    let model = Model::new(Persona::MoltenVk).faults(move |compile| {
        let mut seen = seen.lock().unwrap();
        let caches = seen.entry(compile.programs[0]).or_default();
        caches.push(compile.cache);
        if compile.programs[0] == refused_key {
            Some(Fault::Refused)
        } else {
            (caches.len() == 1).then_some(Fault::ServiceDies)
        }
    });
    let (_mock, precompiler) = start(model, workers(1));
    let [lost, refused] = [lost, refused].map(|program| precompiler.submit(compute(program)));
    assert!(precompiler.wait_for_all(LONG));

    lost.get().unwrap();
    assert_eq!(refused.get().unwrap_err().kind(), FailureKind::Driver);
    let tries = tries.lock().unwrap();
    assert!(matches!(tries[&lost_key][..], [first, second] if first != second));
    assert_eq!(
        (tries[&refused_key].len(), precompiler.counters().retried),
        (1, 1)
    );
}

#[test]
fn the_last_handle_destroys_the_pipeline_and_a_prewarmed_one_waits_for_its_handle() {
    let (mock, precompiler) = start(Model::new(Persona::Plain), workers(2));
    precompiler.prewarm(compute(program(1)));
    assert!(precompiler.wait_for_all(LONG));
    let first = precompiler.submit(compute(program(1)));
    let second = first.clone();
    let raw = first.try_get();
    drop(first);
    assert_eq!(
        (second.try_get(), mock.live(vk::ObjectType::PIPELINE)),
        (raw, 1)
    );
    drop(second);
    wait_until("the release", || mock.live(vk::ObjectType::PIPELINE) == 0);
    assert_eq!(precompiler.counters().built, 1);
}

#[test]
fn asking_counts_as_ready_late_or_missed() {
    let slow = giant(2).key();
    let gate = Arc::new(Mutex::new(()));
    let (closed, passed) = (gate.lock().unwrap(), gate.clone());
    let model = Model::new(Persona::Plain).faults(move |compile| {
        if compile.index > 0 || compile.programs[0] == slow {
            drop(passed.lock());
        }
        None
    });
    let (_mock, precompiler) = start(model, workers(2));
    let ready = precompiler.submit(compute(program(1)));
    assert!(precompiler.wait_for_handoff(LONG));
    let late = precompiler.submit(compute(giant(2)));
    precompiler.present();
    let missed = precompiler.submit(compute(program(3)));
    for _ in 0..2 {
        assert_eq!(
            [&ready, &late, &missed].map(|pipeline| pipeline.try_get().is_some()),
            [true, false, false]
        );
    }
    assert_eq!(
        missed
            .get_within(Duration::from_millis(5))
            .unwrap_err()
            .kind(),
        FailureKind::TimedOut
    );
    drop(closed);
    let counters = precompiler.counters();
    assert_eq!(
        [
            counters.ready,
            counters.late,
            counters.missed,
            counters.skipped_draws
        ],
        [1, 1, 1, 4]
    );
}

#[test]
fn a_closure_may_recurse_deeper_than_a_default_stack_allows() {
    fn descend(frames: u32) -> u8 {
        let frame = std::hint::black_box([1_u8; 1 << 16]);
        if frames == 0 {
            frame[0]
        } else {
            descend(frames - 1) & frame[1]
        }
    }
    let (_mock, precompiler) = start(Model::new(Persona::Plain), workers(1));
    let create = |_| {
        assert_eq!(descend(128), 1);
        Err(vk::Result::ERROR_UNKNOWN)
    };
    // SAFETY: it returns no pipeline.
    let deep = precompiler.submit(unsafe { Request::closure(1, [], create) });
    assert_eq!(deep.get().unwrap_err().kind(), FailureKind::Driver);
}

#[test]
fn trouble_is_named_in_one_log_line_each() {
    let log = support::log();
    let (slow, lost) = (program(1), program(2));
    let (slow_key, lost_key) = (slow.key(), lost.key());
    let stalls = support::log();
    let model = Model::new(Persona::Plain).faults(move |compile| {
        if compile.programs[0] == slow_key {
            wait_until("the stall's line", || {
                stalls
                    .containing("tortoise")
                    .iter()
                    .any(|line| line.contains("stall:"))
            });
            wait_until("the draw's line", || {
                !stalls.containing("want of \"tortoise").is_empty()
            });
        }
        (compile.programs[0] == lost_key).then_some(Fault::Returns(vk::Result::ERROR_DEVICE_LOST))
    });
    let brief = Duration::from_millis(20);
    let config = Config {
        slow_compile: brief,
        stall: brief,
        skip_log: true,
        private_memory_log: true,
        ..workers(1)
    };
    let (_mock, precompiler) = start(model, config);
    let slow = precompiler.submit(Request::from(compute(slow)).named("tortoise"));
    assert_eq!((slow.try_get(), slow.try_get()), (None, None));
    slow.get().unwrap();
    let lost = precompiler.submit(Request::from(compute(lost)).named("last\nstraw"));
    assert_eq!(lost.get().unwrap_err().kind(), FailureKind::DeviceLost);
    precompiler.prepare(Program::new(Shader::heavy(1).spirv()).named("hoarder"));
    assert!(precompiler.wait_for_all(LONG));
    precompiler.shutdown(LONG).unwrap();

    for text in [
        "slow compile: \"tortoise\"",
        "a draw was skipped for want of \"tortoise\"",
        "first use of \"tortoise\"",
        "\"hoarder\" has",
        "the device was lost while compiling \"last\\nstraw\"; system memory:",
    ] {
        assert_eq!(log.containing(text).len(), 1, "{text}");
    }
}
