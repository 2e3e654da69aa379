//! A list over the years: levels, scenes, patches, a long list, and several players' lists.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use ash::vk::ObjectType;
use tempfile::tempdir;
use vk_precompile::sim::Persona;
use vk_precompile::{Config, ListWait, Pipeline, merge_lists};

use crate::hosts::{Game, archived, id, ids, keys, play, prewarmed, sorted};
use crate::support::{self, wait_until};
use crate::{LONG, config, pipeline};

/// Every level uses these too.
const COMMON: Range<u64> = 0..40;

fn level(number: u64) -> Range<u64> {
    1000 * number..1000 * number + 30
}

fn start(config: Config) -> Game {
    Game::with(Persona::Plain, config, |_| None)
}

/// How many of the pipelines are built already, before the host has waited for any.
fn ready(game: &Game, seeds: impl IntoIterator<Item = u64>) -> usize {
    let is_built = |&seed: &u64| game.submit(pipeline(seed)).outcome() == Some(Ok(()));
    seeds.into_iter().filter(is_built).count()
}

/// A game that submits all of its version before the title, and then uses it.
fn play_version(folder: &Path, version: u64) -> Vec<u64> {
    let game = Game::start(folder);
    let all = Vec::from_iter(level(version).map(|seed| game.submit(pipeline(seed))));
    assert!(game.wait_for_handoff(LONG));
    assert!(all.iter().all(|pipeline| pipeline.try_get().is_some()));
    game.finish()
}

#[test]
fn ten_patches_leave_a_short_list_and_a_title_that_has_the_live_pipelines() {
    let folder = tempdir().unwrap();
    (1..=11).for_each(|version| _ = play_version(folder.path(), version));
    let listed = archived(&folder.path().join("list.foz"));
    assert_eq!(listed, keys((7..=11).flat_map(level)));
    (0..13).for_each(|_| _ = play_version(folder.path(), 11));
    assert_eq!(archived(&folder.path().join("list.foz")), keys(level(11)));
    assert_eq!(sorted(play_version(folder.path(), 11)), ids(level(11)));
}

#[test]
fn a_stale_list_is_named_once() {
    support::isolated::<&str>([], || {
        let log = support::log();
        let folder = tempdir().unwrap();
        for (version, lines) in [(1, 0), (1, 0), (2, 1), (2, 1)] {
            play_version(folder.path(), version);
            assert_eq!(log.containing("the list is stale").len(), lines);
        }
    });
}

#[test]
fn a_level_that_was_left_long_ago_is_still_built() {
    let folder = tempdir().unwrap();
    play(folder.path(), COMMON.chain(level(1)));
    (0..40).for_each(|start| play(folder.path(), COMMON.chain(level(2 + start % 2))));
    let all = COMMON.chain((1..=3).flat_map(level));
    assert_eq!(prewarmed(folder.path()), ids(all));
}

#[test]
fn the_title_waits_for_the_last_start_and_not_for_the_whole_list() {
    let folder = tempdir().unwrap();
    (1..=6).for_each(|number| play(folder.path(), COMMON.chain(level(number))));
    let total_with = |list_wait| {
        let game = start(Config {
            list_wait,
            ..config(folder.path())
        });
        assert!(game.wait_for_handoff(LONG));
        let total = game.progress().total;
        assert_eq!(ready(&game, COMMON.chain(level(6))), 70);
        game.finish();
        total
    };
    assert_eq!(total_with(Config::default().list_wait), 70);
    assert_eq!(total_with(ListWait::All), 220);
}

#[test]
fn time_in_a_blocked_dispatch_is_not_play() {
    let folder = tempdir().unwrap();
    let slowly = |_| {
        std::thread::sleep(Duration::from_millis(100));
        None
    };
    let game = Game::with(Persona::Plain, config(folder.path()), slowly);
    game.present();
    (0..25).for_each(|seed| game.play(pipeline(seed)));
    game.finish();
    // Had play taken those 2.5 s, the title would leave most of them for later.
    let game = Game::with(Persona::Plain, config(folder.path()), slowly);
    assert!(game.wait_for_handoff(LONG));
    assert_eq!(ready(&game, 0..25), 25);
}

#[test]
fn a_scene_brings_all_that_it_used_although_another_used_it_first() {
    let folder = tempdir().unwrap();
    let game = Game::start(folder.path());
    game.present();
    let common = Vec::from_iter(COMMON.map(|seed| game.submit(pipeline(seed))));
    for number in 1..=2 {
        let batch = game.open_batch(Some(&format!("level {number}")));
        let own = Vec::from_iter(level(number).map(|seed| batch.submit(pipeline(seed))));
        assert!(batch.wait(LONG) && batch.progress().total == 30);
        assert!(own.iter().all(|pipeline| pipeline.try_get().is_some()));
        common
            .iter()
            .for_each(|pipeline| _ = pipeline.get().unwrap());
    }
    let counters = game.counters();
    assert_eq!(counters.ready + counters.late + counters.missed, 100);
    game.finish();
    // The next start is expected to be like one that is somewhere else.
    play(folder.path(), (0..10).chain(level(3)));

    let game = Game::with(Persona::Plain, config(folder.path()), |_| {
        std::thread::sleep(Duration::from_millis(5));
        None
    });
    game.present();
    let batch = game.open_batch(Some("level 2"));
    assert!(batch.wait(LONG));
    assert_eq!(ready(&game, COMMON.chain(level(2))), 70);
    game.shutdown(LONG).unwrap();
    assert!(batch.wait(Duration::ZERO) && game.open_batch(None).wait(LONG));
}

#[test]
fn past_the_budget_the_list_only_warms_the_cache() {
    let folder = tempdir().unwrap();
    (1..=3).for_each(|number| play(folder.path(), COMMON.chain(level(number))));
    let game = start(Config {
        keep_unclaimed: 70,
        ..config(folder.path())
    });
    assert!(game.wait_for_all(LONG));
    assert_eq!(game.compiled().len(), 130);
    wait_until("the rest are destroyed", || {
        game.mock.live(ObjectType::PIPELINE) == 70
    });
    assert_eq!(ready(&game, COMMON.chain(level(3))), 70);
    let destroyed: Pipeline = game.submit(pipeline(1000));
    destroyed.get_within(LONG).unwrap();
    let compiles = game.finish().into_iter().filter(|&it| it == id(1000));
    assert_eq!(compiles.count(), 2);
}

#[test]
fn a_merged_seed_has_every_players_times_scenes_and_closures() {
    let (players, out) = ([(); 3].map(|()| tempdir().unwrap()), tempdir().unwrap());
    play(players[0].path(), level(1));
    let game = Game::start(players[1].path());
    assert!(game.open_batch(Some("cave")).wait(LONG));
    level(2).for_each(|seed| game.play(pipeline(seed)));
    game.finish();
    let game = Game::start(players[2].path());
    game.play(game.closure(77));
    game.finish();

    let seed = out.path().join("game.foz");
    let first = players[0].path().join("list.foz");
    assert_eq!(merge_lists(&seed, [first]).unwrap().pipelines, 30);
    let others = [players[1].path(), players[2].path()];
    assert_eq!(merge_lists(&seed, others).unwrap().pipelines, 60);

    let game = start(Config {
        state_dir: None,
        seed_lists: vec![seed],
        ..config(out.path())
    });
    let (listed, unlisted) = (game.submit(game.closure(77)), game.closure(78));
    game.prewarm(unlisted);
    assert!(game.wait_for_handoff(LONG));
    assert_eq!(
        (game.progress().total, listed.outcome()),
        (61, Some(Ok(())))
    );
}

#[test]
fn a_file_beside_the_output_that_is_not_ours_is_left_alone() {
    let (player, out) = (tempdir().unwrap(), tempdir().unwrap());
    play(player.path(), 0..3);
    let (seed, beside) = (out.path().join("game.foz"), out.path().join("game.keys"));
    std::fs::write(&beside, "W: forward").unwrap();
    let error = merge_lists(&seed, [player.path()]).unwrap_err();
    assert!(error.to_string().contains("game.keys") && !seed.exists());
    assert_eq!(std::fs::read(beside).unwrap(), b"W: forward");
}

#[cfg(target_os = "linux")]
#[test]
fn a_batch_runs_at_full_priority_on_workers_that_were_lowered() {
    use std::sync::{Arc, Mutex};

    // SAFETY: neither call takes a pointer. This one changes only the calling thread's user, and
    // so takes away root's right to raise a priority. Without that right it fails, harmlessly.
    let nice = || unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) };
    // SAFETY: as above.
    unsafe { libc::syscall(libc::SYS_setresuid, 65534, 65534, 65534) };
    let levels = Arc::new(Mutex::new(Vec::new()));
    let seen = levels.clone();
    let config = Config {
        workers: Some(2),
        ..Config::default()
    };
    let game = Game::with(Persona::Plain, config, move |_| {
        seen.lock().unwrap().push(nice());
        None
    });
    game.present();
    for number in 1..4 {
        level(10 + number).for_each(|seed| game.prewarm(pipeline(seed)));
        assert!(game.wait_for_all(LONG));
        let behind = std::mem::take(&mut *levels.lock().unwrap());
        assert_eq!(behind, [(nice() + 10).min(19); 30]);

        let batch = game.open_batch(None);
        let _kept = Vec::from_iter(level(number).map(|seed| batch.submit(pipeline(seed))));
        assert!(batch.wait(LONG));
        assert_eq!(std::mem::take(&mut *levels.lock().unwrap()), [nice(); 30]);
    }
    game.finish();
}

#[test]
fn waiting_for_all_includes_what_the_last_start_did_not_use() {
    let folder = tempdir().unwrap();
    let game = Game::start(folder.path());
    (0..200).for_each(|seed| game.play(pipeline(seed)));
    (500..510).for_each(|seed| game.play(game.closure(seed)));
    game.finish();
    let game = Game::start(folder.path());
    (500..600).for_each(|seed| game.play(game.closure(seed)));
    game.finish();
    let game = start(Config {
        list_wait: ListWait::All,
        ..config(folder.path())
    });
    assert!(game.wait_for_handoff(LONG));
    assert_eq!(game.progress().total, 200);
}

#[test]
fn a_veteran_gets_the_seed_that_a_patch_brings() {
    let (veteran, studio) = (tempdir().unwrap(), tempdir().unwrap());
    play(studio.path(), 5000..5080);
    let game = Game::start(veteran.path());
    game.present();
    (0..80).for_each(|seed| game.play(pipeline(seed)));
    std::thread::sleep(Duration::from_millis(20));
    game.play(pipeline(80));
    game.finish();
    let game = start(Config {
        content_version: Some("2".into()),
        seed_lists: vec![studio.path().join("list.foz")],
        ..config(veteran.path())
    });
    assert!(game.wait_for_handoff(LONG));
    assert_eq!(ready(&game, 5000..5080), 80);
}

#[test]
fn a_seed_with_no_times_and_one_survivor_does_not_decide_the_title() {
    let folder = tempdir().unwrap();
    play(folder.path(), 0..200);
    let seed = folder.path().join("seed.foz");
    std::fs::copy(folder.path().join("list.foz"), &seed).unwrap();
    let game = start(Config {
        seed_lists: vec![seed],
        ..Config::default()
    });
    let live = Vec::from_iter((199..300).map(|seed| game.submit(pipeline(seed))));
    assert!(game.wait_for_handoff(LONG));
    assert!(live.iter().all(|pipeline| pipeline.outcome().is_some()));
}

#[test]
fn two_scenes_load_side_by_side() {
    let folder = tempdir().unwrap();
    for number in 1..=4 {
        let game = Game::start(folder.path());
        drop(game.open_batch(Some(&number.to_string())));
        (COMMON.chain(level(number))).for_each(|seed| game.play(pipeline(seed)));
        game.finish();
    }
    let game = Game::with(Persona::Plain, config(folder.path()), |_| {
        std::thread::sleep(Duration::from_millis(5));
        None
    });
    game.present();
    let batches = ["1", "2"].map(|scene| game.open_batch(Some(scene)));
    assert!(batches.iter().all(|batch| batch.wait(LONG)));
    assert_eq!(ready(&game, level(1).chain(level(2))), 60);
}
