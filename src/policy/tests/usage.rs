//! What a list learns over a game's life.

use std::ops::Range;

use super::*;

/// First uses of these keys from `began` on, which thin out as they do in one place.
pub(super) fn stay(keys: Range<u64>, began: Millis) -> Vec<FirstUse> {
    let first = keys.start;
    keys.map(|key| used(key, began + ((key - first).pow(2) / 4) as Millis))
        .collect()
}

pub(super) fn used(key: u64, at: Millis) -> FirstUse {
    FirstUse {
        key,
        at,
        is_upfront: false,
        scene: None,
    }
}

/// Twenty common pipelines, and then 400 of each level for a minute.
fn levels(levels: &[u64]) -> Vec<FirstUse> {
    let level =
        |(&level, turn): (&u64, Millis)| stay(level * 1000..level * 1000 + 400, turn * 60_000);
    let own = levels.iter().zip(0..).flat_map(level);
    stay(0..20, 0).into_iter().chain(own).collect()
}

fn after(starts: impl IntoIterator<Item = Vec<FirstUse>>) -> Usage {
    let mut usage = Usage::default();
    (starts.into_iter()).for_each(|uses| usage.add_start(1, &uses));
    usage
}

/// The keys that a start builds before its title, on a driver that is fast enough for the rest.
fn before_title(usage: &Usage) -> Vec<u64> {
    let (mut rig, jobs) = Rig::with_list(plain(Goal::GameStart, 4), usage);
    let mut built = Vec::new();
    rig.seal();
    while !rig.policy.is_handed_off() {
        let Work::Compile(job) = rig.running[0].work else {
            unreachable!()
        };
        rig.finish(job);
        built.extend(jobs.iter().find(|it| *it.1 == job).map(|it| *it.0));
    }
    built
}

fn share_in(keys: &[u64], level: u64) -> f64 {
    keys.iter().filter(|&key| key / 1000 == level).count() as f64 / keys.len() as f64
}

fn dead(usage: &Usage) -> Vec<u64> {
    let dead = usage.entries().iter().filter(|entry| entry.is_dead());
    dead.map(|entry| entry.key).collect()
}

#[test]
fn a_player_who_resumes_gets_the_level_where_they_stopped() {
    let usage = after((1..30).step_by(2).map(|at| levels(&[at, at + 1, at + 2])));
    let built = before_title(&usage);
    assert!(share_in(&built, 31) > 0.7, "{built:?}");
    assert!((0..20).all(|common| built.contains(&common)));
}

#[test]
fn a_player_who_begins_anew_gets_the_opening() {
    let built = before_title(&after((0..5).map(|_| levels(&[1, 2, 3]))));
    assert!(share_in(&built, 1) > 0.7, "{built:?}");
}

#[test]
fn a_longer_list_is_no_longer_a_wait() {
    let wait = |starts| before_title(&after((1..=starts).map(|at| levels(&[at])))).len();
    assert!(wait(40) <= wait(1), "{} after {}", wait(40), wait(1));
}

#[test]
fn a_start_that_ends_in_the_menu_changes_nothing() {
    let mut usage = after((0..3).map(|_| levels(&[1, 2, 3])));
    let before = before_title(&usage);
    usage.add_start(1, &stay(0..20, 0));
    assert_eq!(before_title(&usage), before);
}

#[test]
fn a_level_that_is_not_visited_stays() {
    let elsewhere = (0..200).map(|start| levels(&[2 + start % 5]));
    let usage = after([levels(&[1])].into_iter().chain(elsewhere));
    let level = usage.entries().iter().filter(|it| it.key / 1000 == 1);
    assert!(level.map(|entry| entry.doubt).eq([0; 400]));
}

#[test]
fn what_a_patch_replaces_is_dropped_and_sooner_if_the_game_says_so() {
    let starts_until_dropped = |game, patched: fn(u64) -> bool| {
        let mut usage = after([stay(0..300, 0)]);
        let renamed = |it: FirstUse| used(it.key + 1000 * u64::from(patched(it.key)), it.at);
        let uses = Vec::from_iter(stay(0..300, 0).into_iter().map(renamed));
        let gone = Vec::from_iter((0..300).filter(|&key| patched(key)));
        let is_dropped = |_: &_| {
            usage.add_start(game, &uses);
            dead(&usage) == gone
        };
        (1..100).find(is_dropped).unwrap()
    };
    let all: fn(u64) -> bool = |_| true;
    let third: fn(u64) -> bool = |key| key % 3 == 1 && key > 8 && key < 290;
    assert_eq!([1, 2].map(|game| starts_until_dropped(game, all)), [13, 9]);
    assert_eq!(
        [1, 2].map(|game| starts_until_dropped(game, third)),
        [32, 17]
    );
}

#[test]
fn a_doubted_level_that_is_played_again_is_trusted_again() {
    let (first, second) = (stay(0..100, 0), stay(100..200, 0));
    let usage = after([&first, &second, &second, &first].map(Vec::clone));
    assert!(usage.entries().iter().all(|entry| entry.doubt == 0));
}

#[test]
fn joined_lists_go_by_whoever_needed_a_pipeline_first() {
    let mut joined = Usage::default();
    joined.join(&after([vec![used(1, 0), used(2, 5000), used(3, 9000)]]));
    joined.join(&after([vec![used(3, 100), used(4, 7000)]]));
    let firsts = joined.entries().iter().map(|it| (it.key, it.first));
    assert!(firsts.eq([(1, 0), (3, 100), (2, 5000), (4, 7000)]));
}

#[test]
fn one_odd_start_costs_no_level() {
    let odd = stay(9000..9300, 0);
    let later = (0..50).map(|_| levels(&[2]));
    let usage = after([levels(&[1]), levels(&[2]), odd].into_iter().chain(later));
    assert_eq!(dead(&usage), [0; 0]);
    assert!(
        usage
            .entries()
            .iter()
            .all(|it| it.key >= 9000 || it.doubt <= 1)
    );
}

#[test]
fn new_menus_are_no_proof_of_a_patch_but_do_not_hide_one() {
    let (menus, level) = (stay(5000..5030, 0), stay(6000..6400, 2000));
    let mut usage = after([levels(&[1]), menus.clone()]);
    assert!(usage.entries().iter().all(|entry| entry.doubt == 0));
    usage.add_start(1, &[menus, level].concat());
    assert!(
        usage
            .entries()
            .iter()
            .all(|it| it.is_outdated == (it.key < 5000))
    );
}

#[test]
fn short_starts_after_a_long_one_do_not_pile_up() {
    let short = |level: u64| [stay(0..20, 0), stay(level * 1000..level * 1000 + 70, 0)].concat();
    let usage = after([levels(&[1, 2, 3])].into_iter().chain((4..12).map(short)));
    assert!(before_title(&usage).len() <= 100);
}
