//! Recording the list, prewarming from it, and translated programs.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::tempdir;
use vk_precompile::archive::Writer;
use vk_precompile::description::{Object, PipelineLayout};
use vk_precompile::sim::Persona;
use vk_precompile::{Config, Description, Goal, Program, Request};

use crate::hosts::{Game, archived, id, ids, keys, play, prewarmed, sorted};
use crate::{LONG, compute, config, pipeline, support, words};

#[test]
fn the_list_is_what_play_used_in_first_use_order_across_starts() {
    let folder = tempdir().unwrap();
    let game = Game::start(folder.path());
    game.prewarm(pipeline(99));
    [3, 1, 3, 2]
        .into_iter()
        .for_each(|seed| game.play(pipeline(seed)));
    game.finish();
    play(folder.path(), [2, 0, 1]);
    assert_eq!(
        archived(&folder.path().join("list.foz")),
        keys([3, 1, 2, 0])
    );
    assert_eq!(prewarmed(folder.path()), ids(0..4));

    let size = |name| fs::metadata(folder.path().join(name)).unwrap().len();
    let sizes = |_| {
        play(folder.path(), 0..4);
        ["list.foz", "list.keys"].map(size)
    };
    let sizes = Vec::from_iter((0..20).map(sizes));
    assert!(
        sizes
            .iter()
            .all(|it| it[0] == sizes[0][0] && it[1] < 2 * sizes[0][1])
    );
}

#[test]
fn a_key_that_lasts_for_one_start_is_not_recorded() {
    let folder = tempdir().unwrap();
    let game = Game::with(Persona::MoltenVk, config(folder.path()), |_| {
        std::thread::sleep(Duration::from_millis(50));
        None
    });
    let device = game.mock.device();
    // SAFETY: the layout is this device's, and outlives the pipeline.
    unsafe {
        let layout = device
            .raw()
            .create_pipeline_layout(&Default::default(), None)
            .unwrap();
        let bare = Object::<PipelineLayout>::host(layout);
        game.play(Description::compute(Program::new(words(1)), bare));
        game.shutdown(LONG).unwrap();
        device.raw().destroy_pipeline_layout(layout, None);
    }
    let files = fs::read_dir(folder.path()).unwrap();
    let names = Vec::from_iter(files.map(|file| file.unwrap().file_name()));
    assert_eq!(names, ["lock"]);
}

#[test]
fn what_only_moltenvk_bears_is_built_and_listed_there() {
    let loose = testkit::samples::triangle(|state| {
        state.color_blend.as_mut().unwrap().attachments.clear();
        let unbound = ash::vk::VertexInputAttributeDescription::default();
        let attributes = &mut state.vertex_input.as_mut().unwrap().attributes;
        attributes.push(unbound.format(ash::vk::Format::R32_SFLOAT));
    });
    let folder = tempdir().unwrap();
    for (persona, is_built) in [(Persona::Plain, false), (Persona::MoltenVk, true)] {
        let game = Game::with(persona, config(folder.path()), |_| None);
        assert_eq!(game.submit(loose.clone()).get().is_ok(), is_built);
        game.finish();
    }
    assert_eq!(archived(&folder.path().join("list.foz")), [loose.key()]);
}

#[test]
fn a_build_step_records_no_list() {
    let folder = tempdir().unwrap();
    let config = Config {
        goal: Goal::FinishAll,
        ..config(folder.path())
    };
    let game = Game::with(Persona::Plain, config, |_| None);
    game.play(pipeline(1));
    game.shutdown(LONG).unwrap();
    assert_eq!(prewarmed(folder.path()), ids([]));
}

/// Starts a game in which no compile but those of `listed` ever ends before the hand-off.
fn hands_off_with(config: Config, listed: Vec<u64>, submit: impl Fn(&Game)) {
    let gate = Arc::new(Mutex::new(()));
    let (closed, passing, passes) = (gate.lock().unwrap(), gate.clone(), listed.clone());
    let game = Game::with(Persona::Plain, config, move |program| {
        if !passes.contains(&program) {
            drop(passing.lock());
        }
        None
    });
    submit(&game);
    let handed_off = game.wait_for_handoff(LONG);
    let built = game.counters().built;
    drop(closed);
    assert!(handed_off);
    assert_eq!(built, listed.len() as u64);
    game.finish();
}

#[test]
fn the_handoff_waits_for_what_play_needs_at_once_and_nothing_else() {
    let folder = tempdir().unwrap();
    play(folder.path(), 0..100);
    hands_off_with(config(folder.path()), ids(0..100), |game| {
        game.prewarm(pipeline(500))
    });
}

#[test]
fn closures_are_listed_by_the_hosts_keys_and_ship_as_a_seed() {
    let (folder, other) = (tempdir().unwrap(), tempdir().unwrap());
    let game = Game::start(folder.path());
    [1, 2]
        .into_iter()
        .for_each(|seed| game.play(game.closure(seed)));
    game.finish();
    let submit = |game: &Game| (1..6).for_each(|seed| game.prewarm(game.closure(seed)));
    hands_off_with(config(folder.path()), ids([1, 2]), submit);
    let seed_lists = vec![folder.path().join("list.keys")];
    hands_off_with(
        Config {
            seed_lists,
            ..config(other.path())
        },
        ids([1, 2]),
        submit,
    );
}

#[test]
fn seed_lists_are_merged_with_the_players_and_a_missing_one_is_named() {
    let log = support::log();
    let folder = tempdir().unwrap();
    let (state, seed) = (
        folder.path().join("stäte dir"),
        folder.path().join("seed.foz"),
    );
    let mut writer = Writer::append(&seed).unwrap();
    (2..6).for_each(|seed| _ = writer.write(&pipeline(seed)).unwrap());
    play(&state, 0..4);
    let seed_lists = vec![folder.path().join("absent-seed.foz"), seed];
    let game = Game::with(
        Persona::Plain,
        Config {
            seed_lists,
            ..config(&state)
        },
        |_| None,
    );
    assert_eq!(sorted(game.finish()), ids(0..6));
    assert_eq!(log.containing("absent-seed.foz").len(), 1);
}

#[test]
fn a_damaged_seed_does_not_shadow_the_hosts_own_program() {
    let (encoding, decoded_size, payload) = (36, 44, 80);
    for place in [encoding, decoded_size, payload] {
        play_with_a_seed_damaged_at(place);
    }
}

/// `place` counts from the ninth byte of the module's entry.
fn play_with_a_seed_damaged_at(place: usize) {
    let folder = tempdir().unwrap();
    let seed = folder.path().join("seed.foz");
    Writer::append(&seed).unwrap().write(&pipeline(1)).unwrap();
    let mut bytes = fs::read(&seed).unwrap();
    let module = format!("{:024x}{:016x}", 4, id(1));
    let at = bytes
        .windows(32)
        .position(|name| name == &module.as_bytes()[8..])
        .unwrap();
    bytes[at + place] ^= 3;
    fs::write(&seed, bytes).unwrap();
    let config = Config {
        seed_lists: vec![seed],
        ..Config::default()
    };
    let game = Game::with(Persona::Plain, config, |_| None);
    assert!(game.wait_for_all(LONG));
    assert_eq!(game.compiled(), ids([]));
    game.play(pipeline(1));
}

#[test]
fn the_list_survives_a_change_of_driver() {
    let folder = tempdir().unwrap();
    play(folder.path(), 0..3);
    let game = Game::with(Persona::MoltenVk, config(folder.path()), |_| None);
    assert_eq!(sorted(game.finish()), ids(0..3));
}

#[test]
fn a_second_start_translates_nothing() {
    let folder = tempdir().unwrap();
    let translations = || {
        let game = Game::start(folder.path());
        game.prepare(game.translated(9, 1));
        game.prewarm(compute(game.translated(8, 1)));
        game.play_translated(0..3, 1);
        assert_eq!(
            sorted(game.finish())
                .iter()
                .filter(|&&program| program == id(1008))
                .count(),
            1
        );
        game.translations()
    };
    assert_eq!([translations(), translations()], [5, 0]);
}

#[test]
fn the_list_follows_a_new_translator_and_loses_no_entry() {
    let folder = tempdir().unwrap();
    let (state, list) = (folder.path(), folder.path().join("list.foz"));
    let game = Game::start(state);
    game.play_translated(0..4, 1);
    game.finish();

    // Source 0 is played again, 1 is only prepared, and the others are not met in this start.
    let game = Game::start(state);
    game.prepare(game.translated(1, 2));
    game.play_translated(0..1, 2);
    game.finish();
    assert_eq!(prewarmed(state), ids([2000, 2001]));
    assert_eq!(
        archived(&list).len(),
        4,
        "the entry that was played again replaces its elder"
    );

    // A sleeping entry is listed as soon as the host names its source.
    hands_off_with(config(state), ids([2000, 2001, 2002]), |game| {
        game.prewarm(compute(game.translated(2, 2)));
        game.prewarm(compute(game.translated(7, 2)));
    });
    let game = Game::start(state);
    game.prepare(game.translated(3, 2));
    game.finish();
    assert_eq!(prewarmed(state), ids(2000..2004));
}

#[test]
fn files_stay_bounded_over_many_translator_versions() {
    let folder = tempdir().unwrap();
    let bytes_after = |version| {
        for _ in 0..2 {
            let game = Game::start(folder.path());
            game.play_translated(0..5, version);
            game.finish();
        }
        let files = ["list.foz", "programs.data", "programs.index"];
        files
            .map(|name| fs::metadata(folder.path().join(name)).unwrap().len())
            .iter()
            .sum::<u64>()
    };
    let sizes = Vec::from_iter((1..6).map(bytes_after));
    assert!(
        sizes.iter().all(|&size| size < sizes[0] * 5 / 4),
        "{sizes:?}"
    );
    assert_eq!(prewarmed(folder.path()), ids(5000..5005));
}

#[test]
fn a_listed_pipeline_takes_the_hosts_name() {
    let folder = tempdir().unwrap();
    play(folder.path(), [1]);
    let game = Game::start(folder.path());
    assert!(game.wait_for_all(LONG));
    let sky = game.submit(Request::from(pipeline(1)).named("sky"));
    assert!(format!("{sky:?}").contains("sky"));
    assert_eq!(game.finish(), [id(1)]);
}

#[test]
fn guesses_come_after_the_handoff_and_are_counted() {
    let log = support::log();
    let folder = tempdir().unwrap();
    play(folder.path(), [1]);
    let config = Config {
        predict: Duration::from_secs(30),
        ..config(folder.path())
    };
    let game = Game::with(Persona::Plain, config.clone(), |_| None);
    (0..7).for_each(|source| game.prepare(game.translated(source, 1)));
    support::wait_until("the list is built", || game.counters().built == 1);
    assert_eq!(game.counters().predicted, 0);
    assert!(game.wait_for_all(LONG));
    assert!(
        game.submit(compute(game.translated(3, 1)))
            .try_get()
            .is_some()
    );
    game.finish();
    assert_eq!(
        log.containing("7 pipelines predicted, 7 made, 1 of those used")
            .len(),
        1
    );

    // The host need not name them again: saved programs are guessed at too.
    let game = Game::with(Persona::Plain, config, |_| None);
    assert_eq!(
        sorted(game.finish()),
        ids([1].into_iter().chain(1000..1007))
    );
}

#[test]
fn predicting_nothing_from_a_list_is_a_warning() {
    let log = support::log();
    let folder = tempdir().unwrap();
    play(folder.path(), 0..13);
    let config = Config {
        predict: Duration::from_secs(30),
        ..config(folder.path())
    };
    Game::with(Persona::Plain, config, |_| None).finish();
    let lines = log.containing("predicted no pipeline from a list of 13");
    assert!(
        matches!(&lines[..], [line] if line.starts_with("WARN")),
        "{lines:?}"
    );
}

/// Linux counts each thread's write calls.
#[cfg(target_os = "linux")]
#[test]
fn the_hosts_thread_writes_nothing_and_an_idle_writer_sleeps() {
    support::isolated::<&str>([], || {
        let field = |file: &std::path::Path, name: &str| {
            let text = fs::read_to_string(file).unwrap();
            text.lines()
                .find(|line| line.starts_with(name))
                .unwrap()
                .to_owned()
        };
        let writes = || field("/proc/thread-self/io".as_ref(), "syscw");
        let folder = tempdir().unwrap();
        let before = writes();
        let game = Game::start(folder.path());
        game.play_translated(0..3, 1);
        support::wait_until("the list is saved", || {
            folder.path().join("programs.data").exists()
        });

        let tasks = fs::read_dir("/proc/self/task")
            .unwrap()
            .map(|task| task.unwrap().path());
        let mut writers = tasks.filter(|task| field(&task.join("comm"), "") == "vk-state-writer");
        let status = writers.next().unwrap().join("status");
        support::wait_until("the writer stays asleep for longer than it lingers", || {
            let switches = field(&status, "voluntary_ctxt_switches");
            std::thread::sleep(Duration::from_millis(700));
            field(&status, "voluntary_ctxt_switches") == switches
        });
        game.finish();
        assert_eq!(writes(), before);
    });
}
