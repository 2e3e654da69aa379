//! History, and what is remembered of the compiler service.

use std::thread::sleep;
use std::time::Duration;

use tempfile::tempdir;
use vk_precompile::sim::{Fault, Persona};
use vk_precompile::{Config, FailureKind, Goal, Program};

use crate::generate::Shader;
use crate::hosts::{Game, id};
use crate::{LONG, compute, config, pipeline, support};

#[test]
fn the_slowest_goes_first_next_time_and_a_warm_start_does_not_undo_that() {
    let folder = tempdir().unwrap();
    let config = Config {
        goal: Goal::FinishAll,
        workers: Some(1),
        ..config(folder.path())
    };
    let place_of_slowest = |is_warm: bool| {
        let (opened, gate) = std::sync::mpsc::channel::<()>();
        let (gate, first, slowest) = (std::sync::Mutex::new(gate), id(0), id(5));
        let game = Game::with(Persona::Plain, config.clone(), move |program| {
            if program == first {
                _ = gate.lock().unwrap().recv();
            } else if program == slowest && !is_warm {
                sleep(Duration::from_millis(600));
            }
            None
        });
        // The first keeps the worker until all the others are queued.
        (0..9).for_each(|seed| game.prewarm(game.closure(seed)));
        drop(opened);
        game.finish()
            .iter()
            .position(|&program| program == slowest)
            .unwrap()
    };
    assert_ne!(place_of_slowest(false), 1);
    assert_eq!([place_of_slowest(true), place_of_slowest(true)], [1, 1]);
}

#[test]
fn a_pipeline_that_history_found_slow_starts_during_loading_and_goes_on_behind_the_game() {
    let folder = tempdir().unwrap();
    let slow_first = Duration::from_millis(50);
    let config = Config {
        slow_first,
        ..config(folder.path())
    };
    let awaited = || {
        let game = Game::with(Persona::MoltenVk, config.clone(), move |_| {
            sleep(slow_first * 2);
            None
        });
        game.prewarm(pipeline(1));
        assert!(game.wait_for_handoff(LONG));
        support::wait_until("it starts before the first frame", || {
            game.compiled().len() == 1
        });
        assert_eq!(game.finish().len(), 1);
        game.progress().total
    };
    assert_eq!([(); 2].map(|()| awaited()), [1, 0]);
}

#[test]
fn a_killer_of_the_service_is_remembered_until_the_driver_changes() {
    support::isolated::<&str>([], || {
        let log = support::log();
        let folder = tempdir().unwrap();
        let start = |persona, fault| {
            let game = Game::with(persona, config(folder.path()), move |program| {
                Option::filter(fault, |_| program == id(1))
            });
            let killer = game.submit(pipeline(1));
            assert!(game.wait_for_all(LONG));
            let failure = killer
                .outcome()
                .unwrap()
                .err()
                .map(|failure| failure.kind());
            (failure, !game.finish().is_empty())
        };
        let dies = Some(Fault::ServiceDies);
        assert_eq!(
            start(Persona::MoltenVk, dies),
            (Some(FailureKind::Driver), true)
        );
        assert_eq!(
            start(Persona::MoltenVk, dies),
            (Some(FailureKind::SetAside), false)
        );
        assert_eq!(
            [(); 2].map(|()| start(Persona::Plain, None)),
            [(None, true); 2]
        );
        assert_eq!(log.containing("has changed").len(), 1);
    });
}

#[test]
fn a_lowered_giant_bound_holds_at_the_next_start() {
    support::isolated::<&str>([], || {
        let folder = tempdir().unwrap();
        let config = Config {
            workers: Some(8),
            giant_words: 500,
            giant_room_mb: 0,
            ..config(folder.path())
        };
        let giant = |seed| compute(Program::new(Shader::compute(seed, 600).spirv()));
        let together = std::sync::Barrier::new(2);
        let calls = std::sync::atomic::AtomicUsize::new(0);
        let game = Game::with(Persona::MoltenVk, config.clone(), move |_| {
            let is_early = calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) < 2;
            is_early
                .then(|| together.wait())
                .map(|_| Fault::ServiceDies)
        });
        (0..2).for_each(|seed| game.prewarm(giant(seed)));
        game.finish();

        let log = support::log();
        let game = Game::with(Persona::MoltenVk, config, |_| None);
        game.prewarm(giant(3));
        game.finish();
        assert_eq!(
            log.containing("1 in flight, bound 1").len(),
            1,
            "{:?}",
            log.lines()
        );
    });
}

#[test]
fn metal_drivers_save_no_cache_unless_asked_and_other_drivers_do() {
    let has_cache = |persona, saved_cache| {
        let folder = tempdir().unwrap();
        for _ in 0..2 {
            let game = Game::with(
                persona,
                Config {
                    saved_cache,
                    ..config(folder.path())
                },
                |_| None,
            );
            (0..8).for_each(|seed| game.prewarm(pipeline(seed)));
            game.finish();
        }
        let mut files = std::fs::read_dir(folder.path()).unwrap();
        files.any(|file| {
            file.unwrap()
                .path()
                .extension()
                .is_some_and(|kind| kind == "cache")
        })
    };
    assert!(!has_cache(Persona::MoltenVk, None) && has_cache(Persona::MoltenVk, Some(true)));
    assert!(has_cache(Persona::Plain, None) && !has_cache(Persona::Plain, Some(false)));
}
