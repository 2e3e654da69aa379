//! What players report of other precompilers: a game starved, stuck, misled or unable to start.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use vk_precompile::sim::{Fault, Model, Persona};
use vk_precompile::{Config, FailureKind, Need, Program, Request};

use crate::harness::Folder;
use crate::support::{isolated, wait_until};
use crate::{Gate, LONG, NO_ENV, giant, numbered, program_key, shut_down_cleanly, start, workers};

#[test]
fn background_work_leaves_room_for_a_dispatch() {
    let gate = Arc::<Gate>::default();
    let closed = gate.lock.write();
    let urgent = [1000, 1001].map(numbered);
    let keys = urgent.each_ref().map(program_key);
    let (mock, precompiler) = start(gate.model(move |key| !keys.contains(&key)), workers(4));
    precompiler.present();
    (0..50).for_each(|number| precompiler.prewarm(numbered(number)));
    gate.wait_for(3);
    let [dispatch, draw] = urgent.map(|description| precompiler.submit(description));
    dispatch.get_within(LONG).unwrap();
    assert_eq!((draw.try_get(), gate.arrived.load(Relaxed)), (None, 3));
    drop(closed);
    wait_until("the draw's pipeline", || draw.try_get().is_some());
    shut_down_cleanly(&precompiler, &mock);
}

#[test]
fn a_program_that_kills_the_service_has_few_tries_and_none_at_the_next_start() {
    let (folder, killer, tries) = (Folder::new(), numbered(0), Arc::<AtomicUsize>::default());
    for kind in [FailureKind::Driver, FailureKind::SetAside] {
        let (key, counted) = (program_key(&killer), tries.clone());
        let model = Model::new(Persona::MoltenVk).faults(move |compile| {
            let kills = compile.programs[0] == key;
            counted.fetch_add(kills.into(), Relaxed);
            kills.then_some(Fault::ServiceDies)
        });
        let config = Config {
            state_dir: Some(folder.path("state")),
            ..workers(1)
        };
        let (mock, precompiler) = start(model, config);
        let [killer, other] = [killer.clone(), numbered(1)].map(|one| precompiler.submit(one));
        assert!(precompiler.wait_for_handoff(LONG));
        assert_eq!(killer.outcome().unwrap().unwrap_err().kind(), kind);
        assert_eq!((other.outcome(), tries.load(Relaxed)), (Some(Ok(())), 4));
        shut_down_cleanly(&precompiler, &mock);
    }
}

#[test]
fn the_bar_is_not_nearly_full_while_a_giant_is_left() {
    let (gate, giant) = (Arc::<Gate>::default(), giant(1));
    let (closed, key) = (gate.lock.write(), program_key(&giant));
    let (mock, precompiler) = start(gate.model(move |program| program == key), workers(2));
    precompiler.prewarm(Request::from(giant).need(Need::Title));
    gate.wait_for(1);
    (0..99).for_each(|number| precompiler.prewarm(numbered(number)));
    wait_until("the small ones", || precompiler.progress().done == 99);
    let progress = precompiler.progress();
    assert!(
        progress.total == 100 && progress.fraction < 0.9,
        "{progress:?}"
    );
    drop(closed);
    assert!(precompiler.wait_for_handoff(LONG));
    assert_eq!(precompiler.progress().fraction, 1.0);
    shut_down_cleanly(&precompiler, &mock);
}

/// A start that plays four pipelines, on a driver that refuses the program `refused`.
fn play(folder: &Folder, refused: Option<u64>) {
    let refuse = move |key| (Some(key) == refused).then_some(Fault::Refused);
    let model = Model::new(Persona::Plain).faults(move |compile| refuse(compile.programs[0]));
    let config = Config {
        state_dir: Some(folder.path("state")),
        ..workers(2)
    };
    let (mock, precompiler) = start(model, config);
    assert!(precompiler.wait_for_handoff(LONG));
    precompiler.present();
    for number in 0..4 {
        let plain = numbered(number);
        let words = plain.stages()[0].program().unwrap().words().unwrap();
        let translated = Program::translated(number.into(), 1, move || Ok(words.to_vec()));
        let built = precompiler
            .submit(plain.with_programs(&[translated]))
            .get_within(LONG);
        assert_eq!(
            built.is_err(),
            Some(program_key(&plain)) == refused,
            "{built:?}"
        );
    }
    shut_down_cleanly(&precompiler, &mock);
}

#[test]
fn a_listed_pipeline_that_the_driver_now_refuses_does_not_stop_the_start() {
    let folder = Folder::new();
    play(&folder, None);
    play(&folder, Some(program_key(&numbered(2))));
}

#[test]
fn no_damage_to_saved_state_costs_a_pipeline() {
    let (folder, mut rng) = (Folder::new(), fastrand::Rng::with_seed(1));
    play(&folder, None);
    for _ in 0..40 {
        let files = fs::read_dir(folder.path("state")).unwrap();
        let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        paths.sort();
        assert!(paths.len() >= 3, "{paths:?}");
        for path in paths {
            let mut bytes = fs::read(&path).unwrap();
            let at = rng.usize(..=bytes.len());
            match rng.u8(..6) {
                0 => bytes.truncate(at),
                1 => bytes[at..].fill(0),
                2 => rng.fill(&mut bytes[at..]),
                3 => bytes
                    .iter_mut()
                    .skip(at)
                    .take(1)
                    .for_each(|byte| *byte ^= 4),
                _ => {}
            }
            fs::write(path, bytes).unwrap();
        }
        play(&folder, None);
    }
}

/// How often each thread whose name starts so has gone to sleep.
fn sleeps(name: &str) -> Vec<String> {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    let read = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("status")).ok();
    let ours = threads
        .flatten()
        .filter_map(read)
        .filter(|status| status.starts_with(&format!("Name:\t{name}")));
    let count = |status: String| {
        let wanted = |line: &&str| line.starts_with("Name") || line.contains("ctxt_switches");
        status.lines().filter(wanted).collect()
    };
    ours.map(count).collect()
}

#[test]
fn when_all_is_built_no_thread_wakes() {
    isolated(NO_ENV, || {
        let folder = Folder::new();
        play(&folder, None);
        let config = Config {
            state_dir: Some(folder.path("state")),
            stall: Duration::from_millis(100),
            stale_compile: Duration::from_millis(500),
            ..workers(2)
        };
        let (mock, precompiler) = start(Model::new(Persona::Plain), config);
        let pipeline = precompiler.submit(numbered(9));
        precompiler.present();
        pipeline.get().unwrap();
        assert!(precompiler.wait_for_all(LONG));
        // The last save and the last alarm come first. Any timer that repeats within three
        // seconds, or any frame that wakes a thread, keeps this from ever being true.
        wait_until("three quiet seconds", || {
            let before = sleeps("vk-");
            assert!(before.len() >= 4, "{before:?}");
            (0..60).all(|_| {
                precompiler.present();
                pipeline.get().unwrap();
                std::thread::sleep(Duration::from_millis(50));
                sleeps("vk-") == before
            })
        });
        shut_down_cleanly(&precompiler, &mock);
    });
}

#[test]
fn a_pipeline_wakes_only_the_threads_that_wait_for_it() {
    let (gate, slow) = (Arc::<Gate>::default(), numbered(0));
    let (closed, key) = (gate.lock.write(), program_key(&slow));
    let (mock, precompiler) = start(gate.model(move |program| program == key), workers(2));
    let slow = precompiler.submit(slow);
    gate.wait_for(1);
    let waiter = std::thread::Builder::new().name("slow-waiter".into());
    let waiter = waiter.spawn(move || slow.get()).unwrap();
    wait_until("the waiter sleeps through other pipelines", {
        let mut numbers = 1..;
        let precompiler = &precompiler;
        move || {
            let before = sleeps("slow-waiter");
            for number in numbers.by_ref().take(20) {
                precompiler.submit(numbered(number)).get().unwrap();
            }
            before.len() == 1 && sleeps("slow-waiter") == before
        }
    });
    drop(closed);
    waiter.join().unwrap().unwrap();
    shut_down_cleanly(&precompiler, &mock);
}
