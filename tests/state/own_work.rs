//! What we saved, and what we build from it, never decides a host's request.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use tempfile::tempdir;
use vk_precompile::description::{Object, PipelineLayout, Stage};
use vk_precompile::sim::{Fault, Persona};
use vk_precompile::{Config, Description, FailureKind, Need, Program, Request};

use crate::hosts::{Game, id, ids, play, prewarmed};
use crate::support::wait_until;
use crate::{LONG, compute, config, pipeline, words};

#[test]
fn a_listed_pipeline_that_failed_gets_a_new_try_when_the_host_submits_it() {
    let folder = tempdir().unwrap();
    play(folder.path(), 0..4);
    let is_cured = Arc::new(AtomicBool::new(false));
    let read = is_cured.clone();
    let game = Game::with(Persona::Plain, config(folder.path()), move |_| {
        (!read.load(SeqCst)).then_some(Fault::Refused)
    });
    assert!(game.wait_for_all(LONG) && game.counters().failed == 4);
    is_cured.store(true, SeqCst);
    (0..4).for_each(|seed| game.play(pipeline(seed)));
    game.finish();
}

#[test]
fn a_seed_list_that_is_overwritten_in_play_costs_the_host_nothing() {
    let folder = tempdir().unwrap();
    play(folder.path(), 0..4);
    let seed_list = folder.path().join("list.foz");
    let seed_lists = vec![seed_list.clone()];
    let game = Game::with(
        Persona::Plain,
        Config {
            seed_lists,
            ..Config::default()
        },
        |_| None,
    );
    assert!(game.wait_for_all(LONG));
    fs::write(seed_list, []).unwrap();
    for seed in 0..4 {
        let stage = Stage::compute(Program::new(words(seed))).constant(99, 1);
        game.play(Description::compute(stage, pipeline(seed).layout().clone()));
    }
    game.finish();
}

#[test]
fn a_translation_that_is_malformed_is_not_saved() {
    let folder = tempdir().unwrap();
    let game = Game::start(folder.path());
    let cut = Program::translated(1, 0, || Ok(words(1)[..100].into()));
    let failure = game.submit(compute(cut)).get().unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Program);
    game.finish();
    assert_eq!(prewarmed(folder.path()), [0; 0]);

    let game = Game::start(folder.path());
    game.play_translated(1..2, 0);
    assert_eq!((game.translations(), game.finish()), (1, ids([1])));
}

#[test]
fn a_saved_translation_that_the_driver_refuses_is_made_again() {
    let folder = tempdir().unwrap();
    let start = || {
        let refused = id(666);
        Game::with(Persona::Plain, config(folder.path()), move |program| {
            (program == refused).then_some(Fault::Refused)
        })
    };
    let game = start();
    let wrong = Program::translated(1, 0, || Ok(words(666)));
    game.submit(compute(wrong)).get().unwrap_err();
    game.finish();
    for waits_for_the_list in [true, false] {
        let game = start();
        assert!(!waits_for_the_list || game.wait_for_all(LONG));
        game.play_translated(1..2, 0);
        assert!(game.finish().contains(&id(1)));
    }
}

/// A start whose compiles of the program of `seed` wait for `gate`.
fn gated(config: Config, seed: u64, gate: &Arc<RwLock<()>>) -> Game {
    let (gate, slow) = (gate.clone(), id(seed));
    Game::with(Persona::Plain, config, move |program| {
        (program == slow).then(|| drop(gate.read())).and(None)
    })
}

#[test]
fn the_title_waits_for_no_listed_pipeline_that_the_host_says_can_wait() {
    let (folder, gate) = (tempdir().unwrap(), Arc::<RwLock<()>>::default());
    play(folder.path(), 0..4);
    let closed = gate.write().unwrap();
    let game = gated(config(folder.path()), 2, &gate);
    let later = game.submit(Request::from(pipeline(2)).need(Need::Later));
    assert!(game.wait_for_handoff(LONG) && later.outcome().is_none());
    drop(closed);
    game.finish();
}

#[test]
fn the_title_waits_once_for_a_listed_pipeline_that_hangs() {
    let (folder, gate) = (tempdir().unwrap(), Arc::<RwLock<()>>::default());
    play(folder.path(), 0..4);
    let closed = gate.write().unwrap();
    let stale_compile = Duration::from_millis(300);
    let first = gated(
        Config {
            stale_compile,
            ..config(folder.path())
        },
        2,
        &gate,
    );
    assert!(first.wait_for_handoff(LONG));
    wait_until("the others", || first.counters().built == 3);
    first.shutdown(Duration::from_secs(2)).unwrap_err();

    let second = gated(config(folder.path()), 2, &gate);
    assert!(second.wait_for_all(LONG) && !second.compiled().contains(&id(2)));
    second.finish();
    let third = gated(config(folder.path()), 2, &gate);
    let hung = third.submit(pipeline(2));
    assert!(third.wait_for_handoff(LONG) && hung.outcome().is_none());
    drop(closed);
    third.finish();
    first.shutdown(LONG).unwrap();
}

#[test]
fn the_title_waits_for_a_pipeline_that_no_list_could_hold() {
    let (folder, gate) = (tempdir().unwrap(), Arc::<RwLock<()>>::default());
    play(folder.path(), 0..1);
    let closed = gate.write().unwrap();
    let game = gated(config(folder.path()), 5, &gate);
    let device = game.mock.device();
    // SAFETY: the layout is this device's, and is destroyed after the shutdown.
    let layout = unsafe {
        device
            .raw()
            .create_pipeline_layout(&Default::default(), None)
    }
    .unwrap();
    // SAFETY: as above.
    let bare = unsafe { Object::<PipelineLayout>::host(layout) };
    let _bare = game.submit(Description::compute(Program::new(words(5)), bare));
    wait_until("the list is built", || game.counters().built == 1);
    assert!(!game.wait_for_handoff(Duration::from_millis(200)));
    drop(closed);
    assert!(game.wait_for_handoff(LONG));
    game.shutdown(LONG).unwrap();
    // SAFETY: as above.
    unsafe { device.raw().destroy_pipeline_layout(layout, None) };
}
