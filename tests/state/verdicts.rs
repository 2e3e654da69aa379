//! Who takes the blame for a crash, and for how long. The child processes really die.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::time::SystemTime;

use tempfile::tempdir;
use vk_precompile::description::Stage;
use vk_precompile::sim::{MockDriver, Model, Persona};
use vk_precompile::{Cause, Config, Description, FailureKind, Precompiler, Program};

use crate::crashes::{CULPRIT, end_of, fault, game, is_set_aside, kill};
use crate::hosts::{Game, child, id, ids, play, prewarmed};
use crate::{LONG, config, pipeline, words};

/// Starts the child until it comes up, and counts the starts that died.
fn deaths_before_it_comes_up(folder: &Path, role: &str) -> usize {
    let comes_up = |_: &usize| {
        let end = end_of(folder, role);
        assert!(end.success() || end.signal().is_some(), "{role}: {end}");
        end.success()
    };
    (0..20).find(comes_up).expect("it never comes up")
}

fn on_another_thread() {
    std::thread::spawn(fault).join().unwrap();
}

/// The pipeline of `seed`, with a constant that makes it another.
fn variant(seed: u64, constant: u32) -> Description {
    let stage = Stage::compute(Program::new(words(seed))).constant(99, constant);
    Description::compute(stage, pipeline(seed).layout().clone())
}

#[test]
fn a_crash_of_every_compile_sets_nothing_aside() {
    if let Some((folder, _)) = child::role() {
        let game = Game::with(Persona::Plain, config(&folder), |_| {
            fault();
            None
        });
        return game.play(pipeline(CULPRIT));
    }
    let folder = tempdir().unwrap();
    play(folder.path(), 0..8);
    for _ in 0..8 {
        assert_eq!(end_of(folder.path(), "").signal(), Some(libc::SIGSEGV));
    }
    play(folder.path(), 0..8);
}

#[test]
fn a_listed_pipeline_that_the_game_no_longer_has_stops_killing_it() {
    if let Some((folder, how)) = child::role() {
        let (culprit, config) = (id(CULPRIT), config(&folder));
        let game = Game::with(Persona::Plain, config, move |program| {
            match &*how {
                _ if program != culprit => {}
                "own thread" => fault(),
                "other thread" => on_another_thread(),
                _ => kill(),
            }
            None
        });
        (0..CULPRIT).for_each(|seed| game.play(pipeline(seed)));
        return drop(game.finish());
    }
    for (how, most) in [("own thread", 1), ("other thread", 2), ("kill", 2)] {
        let folder = tempdir().unwrap();
        play(folder.path(), 0..=CULPRIT);
        assert_eq!(deaths_before_it_comes_up(folder.path(), how), most, "{how}");
        (0..6).for_each(|_| child::run(folder.path(), how));
        // A later patch brings it back, and the driver has been cured.
        play(folder.path(), [CULPRIT]);
        assert_eq!(prewarmed(folder.path()), ids(0..=CULPRIT));
    }
}

#[test]
fn a_list_full_of_such_pipelines_is_left_alone_as_a_whole() {
    if let Some((folder, _)) = child::role() {
        let game = Game::with(Persona::Plain, config(&folder), |_| {
            fault();
            None
        });
        return drop(game.finish());
    }
    let folder = tempdir().unwrap();
    play(folder.path(), 0..30);
    assert_eq!(deaths_before_it_comes_up(folder.path(), ""), 3);
}

#[test]
fn on_metal_a_suspect_answers_for_the_drivers_own_thread() {
    if let Some((folder, _)) = child::role() {
        let culprit = id(CULPRIT);
        let game = Game::with(Persona::MoltenVk, config(&folder), move |program| {
            (program == culprit).then(on_another_thread).and(None)
        });
        let held = Vec::from_iter((0..8).map(|seed| game.submit(pipeline(seed))));
        assert!(game.wait_for_all(LONG));
        for (seed, pipeline) in (0..).zip(held) {
            let failure = pipeline.outcome().unwrap().err().map(|it| it.kind());
            assert_eq!(failure, (seed == CULPRIT).then_some(FailureKind::SetAside));
        }
        return;
    }
    assert_eq!(deaths_before_it_comes_up(tempdir().unwrap().path(), ""), 3);
}

#[test]
fn a_program_takes_the_blame_of_its_pipelines_and_is_never_guessed_with() {
    if let Some((folder, _)) = child::role() {
        let predict = Config::default().predict;
        let (culprit, config) = (
            id(CULPRIT),
            Config {
                predict,
                ..config(&folder)
            },
        );
        let game = Game::with(Persona::Plain, config, move |program| {
            (program == culprit).then(fault).and(None)
        });
        (0..25).for_each(|constant| game.prewarm(variant(CULPRIT, constant)));
        (100..110).for_each(|constant| game.play(variant(0, constant)));
        return drop(game.finish());
    }
    let folder = tempdir().unwrap();
    assert!(deaths_before_it_comes_up(folder.path(), "") <= 4);
    (0..2).for_each(|_| child::run(folder.path(), ""));
}

#[test]
fn a_saved_cache_that_makes_compiles_crash_is_dropped_and_no_pipeline_is_blamed() {
    let has_cache = |folder: &Path| {
        let mut files = fs::read_dir(folder).unwrap();
        files.any(|file| file.unwrap().path().extension() == Some("cache".as_ref()))
    };
    if let Some((folder, _)) = child::role() {
        return drop(game(&folder, fault).finish());
    }
    let folder = tempdir().unwrap();
    game(folder.path(), || {}).finish();
    assert!(has_cache(folder.path()));
    assert_eq!(end_of(folder.path(), "").signal(), Some(libc::SIGSEGV));
    let idle = Config {
        no_warm: true,
        ..config(folder.path())
    };
    Game::with(Persona::Plain, idle, |_| None).finish();
    assert!(!has_cache(folder.path()) && !is_set_aside(folder.path()));
}

#[test]
fn a_verdict_is_listed_and_ends_with_time_a_patch_or_the_hosts_word() {
    if let Some((folder, role)) = child::role() {
        return match &*role {
            "patched" => assert!(!is_set_aside(&folder)),
            _ => drop(game(&folder, fault).finish()),
        };
    }
    let convicted = || {
        let folder = tempdir().unwrap();
        (0..2).for_each(|_| assert!(!end_of(folder.path(), "").success()));
        folder
    };
    let folder = convicted();
    let set_aside = [(); 6].map(|()| is_set_aside(folder.path()));
    assert_eq!(set_aside, [true, true, true, true, false, false]);

    let folder = convicted();
    let patched = folder.path().join("patched");
    fs::copy(std::env::current_exe().unwrap(), &patched).unwrap();
    let file = fs::File::open(&patched).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    child::pass(child::spawn_as(&patched, folder.path(), "patched"));

    let folder = convicted();
    let game = game(folder.path(), || {});
    let refused = game.submit(pipeline(CULPRIT));
    assert_eq!(refused.get().unwrap_err().kind(), FailureKind::SetAside);
    assert!(game.wait_for_all(LONG));
    let [verdict] = &game.verdicts()[..] else {
        panic!("{:?}", game.verdicts())
    };
    let listed = (&*verdict.name, verdict.cause, verdict.set_aside_for);
    assert_eq!(listed, ("effect 3", Cause::Crashed, 4));
    game.clear_verdicts();
    assert_eq!(game.verdicts(), []);
    game.play(pipeline(CULPRIT));
    game.finish();
    assert!(!is_set_aside(folder.path()));
}

#[test]
fn the_signal_handlers_can_be_turned_off_while_the_folder_is_kept() {
    crate::support::isolated::<&str>([], || {
        for crash_handlers in [false, true] {
            let (folder, mock) = (
                tempdir().unwrap(),
                MockDriver::new(Model::new(Persona::Plain)),
            );
            let config = Config {
                crash_handlers,
                ..config(folder.path())
            };
            let precompiler = Precompiler::new(mock.device(), config).unwrap();
            precompiler.submit(pipeline(0)).get().unwrap();
            // SAFETY: the default action is always valid.
            let handler = unsafe { libc::signal(libc::SIGABRT, libc::SIG_DFL) };
            assert_eq!(handler != libc::SIG_DFL, crash_handlers);
            precompiler.shutdown(LONG).unwrap();
            assert_eq!(prewarmed(folder.path()), ids([0]));
        }
    });
}
