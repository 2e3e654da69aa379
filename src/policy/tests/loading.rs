//! When a loading screen ends, and its bar.

use super::list::{SECONDS, list_of};
use super::usage::used;
use super::*;

/// 2,000 pipelines that play needed one after another, this many a second, at several starts.
fn steady(each_second: u32) -> Usage {
    let uses = Vec::from_iter((0..2000).map(|key| used(key.into(), 1000 * key / each_second)));
    list_of(&[&uses, &uses])
}

impl Rig {
    /// Each compile takes what it is estimated to. Returns how many ended.
    fn run_until(&mut self, mut has_ended: impl FnMut(&mut Self) -> bool) -> usize {
        let mut built = 0;
        self.step();
        while !has_ended(self) {
            self.now += Duration::from_secs_f32(SECONDS);
            for task in self.running.clone() {
                let Work::Compile(job) = task.work else {
                    unreachable!()
                };
                self.finish(job);
                built += 1;
            }
        }
        built
    }
}

/// On five workers, which build 50 a second, and 40 behind the game.
fn built_by_title(usage: &Usage, list_wait: ListWait) -> usize {
    let rules = Rules {
        list_wait,
        ..plain(Goal::GameStart, 5)
    };
    let (mut rig, _) = Rig::with_list(rules, usage);
    rig.policy.seal();
    let mut bars = Vec::new();
    let built = rig.run_until(|rig| {
        bars.push((rig.now, rig.policy.title_progress(rig.now)));
        rig.policy.is_handed_off()
    });
    assert!(bars.is_sorted_by_key(|(_, bar)| bar.fraction));
    let (last, (at, halfway)) = (bars[bars.len() - 1].1, bars[bars.len() / 2]);
    assert!(last.fraction == 1.0 && last.done == last.total);
    if built > 100 {
        let left = (rig.now - at).as_secs_f32();
        assert!((halfway.fraction - 0.5).abs() < 0.1, "{halfway:?}");
        assert!((halfway.time_left.as_secs_f32() / left - 1.0).abs() < 0.2);
    }
    built
}

const MINUTE: ListWait = ListWait::AtMost(Duration::from_secs(60));

#[test]
fn the_title_waits_until_the_rest_can_be_built_ahead_of_play() {
    assert!(built_by_title(&steady(10), MINUTE) <= 15);
    // Of what play needs in 20 s, 800 can be built meanwhile. The margin takes some of those.
    assert!((1200..1700).contains(&built_by_title(&steady(100), MINUTE)));
}

#[test]
fn the_switch_caps_the_wait_or_asks_for_all() {
    let capped = built_by_title(&steady(100), ListWait::AtMost(Duration::from_secs(10)));
    assert!((495..=505).contains(&capped));
    assert_eq!(built_by_title(&steady(10), ListWait::All), 2000);
}

#[test]
fn a_list_with_no_times_is_given_a_pace_whatever_its_length() {
    let untimed = |length| {
        let mut usage = Usage::default();
        (0..length).for_each(|key| usage.add_untimed(key));
        built_by_title(&usage, MINUTE)
    };
    assert_eq!(untimed(50), 50);
    assert!((400..600).contains(&untimed(2000)) && untimed(8000) == untimed(2000));
}

#[test]
fn what_the_host_marks_is_waited_for_past_the_cap() {
    let rules = Rules {
        list_wait: ListWait::AtMost(Duration::ZERO),
        ..plain(Goal::GameStart, 2)
    };
    let (mut rig, _) = Rig::with_list(rules, &steady(100));
    let marked = rig.add_for(Need::Listed, ordinary(SECONDS));
    rig.seal();
    rig.pass(100);
    assert!(!rig.policy.is_handed_off());
    rig.finish(marked);
    assert!(rig.policy.is_handed_off());
}

#[test]
fn a_batch_gets_every_worker_at_full_priority_and_a_bar_of_its_own() {
    let mut rig = Rig::playing(metal(Goal::GameStart, 4));
    rig.add_many(20, ordinary(1.0));
    let behind = rig.step();
    let batch = rig.policy.open_batch(None, rig.now);
    let members = rig.add_many(8, ordinary(1.0));
    let passed_over = [rig.add(giant()), rig.add_for(Need::Later, ordinary(1.0))];
    for &job in members.iter().chain(&passed_over) {
        rig.policy.add_to_batch(batch, job);
    }
    rig.policy.seal_batch(batch);
    behind.into_iter().for_each(|job| _ = rig.finish(job));
    let is_member = |task: &Task| members.iter().any(|&job| task.work == Work::Compile(job));
    assert!(rig.running.len() == 4 && rig.running.iter().all(|it| is_member(it) && !it.behind));

    for (done, &job) in members.iter().enumerate() {
        let bar = rig.policy.batch_progress(batch, rig.now);
        assert_eq!(
            (bar.done, bar.total, bar.fraction),
            (done, 8, done as f32 / 8.0)
        );
        assert!(!rig.policy.is_batch_ready(batch));
        assert_eq!(rig.policy.title_progress(rig.now).fraction, 1.0);
        rig.finish(job);
    }
    assert!(rig.policy.is_batch_ready(batch));
    assert!(rig.drain()[4..].iter().all(|task| task.behind));
}

#[test]
fn a_scene_brings_what_it_used_before_and_stops_the_clock_of_play() {
    let in_scene = |scene: u64| {
        let at_once = move |key| FirstUse {
            scene: Some((scene, 0)),
            ..used(key, 0)
        };
        Vec::from_iter((0..20).chain(scene..scene + 100).map(at_once))
    };
    let usage = list_of(&[&in_scene(1000), &in_scene(2000), &in_scene(3000)]);
    let (mut rig, jobs) = Rig::with_list(plain(Goal::GameStart, 2), &usage);
    rig.policy.seal();
    rig.run_until(|rig| rig.policy.is_handed_off());
    rig.now += Duration::from_secs(1);

    let batch = rig.policy.open_batch(Some(1000), rig.now);
    rig.policy.seal_batch(batch);
    rig.step();
    let bar = rig.policy.batch_progress(batch, rig.now);
    assert_eq!((bar.done, bar.total), (0, 100));
    let built = rig.run_until(|rig| rig.policy.is_batch_ready(batch));
    assert!(built <= 104 && rig.policy.play_time(rig.now) == 1000);
    let rest = rig.drain_jobs();
    assert!((1000..1100).all(|key| !rest.contains(&jobs[&key])));
}
