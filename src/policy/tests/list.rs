//! The list during a start: following play, going stale, and the bounds on our own work.

use super::usage::{stay, used};
use super::*;

/// What each listed pipeline is estimated to take.
pub(super) const SECONDS: f32 = 0.1;

impl Rig {
    /// With every entry submitted as our own work, by key.
    pub(super) fn with_list(rules: Rules, usage: &Usage) -> (Self, HashMap<u64, JobId>) {
        let mut rig = Self::new(rules);
        let (forecast, places) = Forecast::new(usage.clone(), &Usage::default(), 1);
        rig.policy.expect(forecast);
        let mut submit = |key| {
            let submission = Submission {
                key,
                is_unasked: true,
                place: Some(places[&key]),
                ..Submission::default()
            };
            let program = rig.add_program(Some(ordinary(SECONDS)));
            (key, rig.submit_as(&[program], submission, SECONDS))
        };
        let jobs = usage.entries().iter().map(|it| submit(it.key)).collect();
        (rig, jobs)
    }

    pub(super) fn claim(&mut self, job: JobId) {
        self.policy.resubmit(job, asked(Need::Unlisted));
    }

    fn play(&mut self, job: JobId) {
        self.claim(job);
        self.policy.note_first_use(job, self.now);
    }
}

pub(super) fn list_of(starts: &[&[FirstUse]]) -> Usage {
    let mut usage = Usage::default();
    starts.iter().for_each(|uses| usage.add_start(1, uses));
    usage
}

fn upfront(keys: std::ops::Range<u64>) -> Usage {
    let at_once = |key| FirstUse {
        is_upfront: true,
        ..used(key, 0)
    };
    list_of(&[&Vec::from_iter(keys.map(at_once))])
}

/// A list of three levels, of which the last start played only the last.
fn three_levels(rules: Rules) -> (Rig, HashMap<u64, JobId>) {
    let level = |at: u64| [stay(0..20, 0), stay(at..at + 300, 0)].concat();
    let usage = list_of(&[&level(1000), &level(2000), &level(3000)]);
    let (mut rig, jobs) = Rig::with_list(rules, &usage);
    rig.policy.seal();
    rig.policy.present(rig.now);
    (rig, jobs)
}

fn keys_of(jobs: &HashMap<u64, JobId>, some: impl IntoIterator<Item = JobId>) -> Vec<u64> {
    let keys = HashMap::<_, _>::from_iter(jobs.iter().map(|(&key, &job)| (job, key)));
    some.into_iter().map(|job| keys[&job]).collect()
}

fn evicted(rig: &Rig) -> impl Iterator<Item = JobId> {
    rig.notices.iter().filter_map(|notice| match notice {
        Notice::Evicted(job) => Some(*job),
        _ => None,
    })
}

#[test]
fn what_came_after_a_used_pipeline_goes_ahead_of_the_rest_of_the_list() {
    let position_of = |is_followed: bool| {
        let (mut rig, jobs) = three_levels(plain(Goal::GameStart, 2));
        if is_followed {
            rig.play(jobs[&1100]);
        }
        let order = keys_of(&jobs, rig.drain_jobs());
        (1101..1200)
            .map(|key| order.iter().position(|&it| it == key).unwrap())
            .max()
    };
    assert!(position_of(false) > Some(620) && position_of(true) < Some(520));
}

#[test]
fn the_hosts_other_work_goes_before_what_the_list_does_not_expect() {
    let (mut rig, jobs) = three_levels(plain(Goal::GameStart, 2));
    let hosts = rig.add(ordinary(1.0));
    let order = rig.drain_jobs();
    let position = |job| order.iter().position(|&it| it == job).unwrap();
    assert!(position(jobs[&3299]) < position(hosts) && position(hosts) < position(jobs[&2000]));
}

#[test]
fn a_list_that_the_hosts_start_has_left_behind_is_not_built_and_the_title_waits_as_with_none() {
    let (mut rig, _) = Rig::with_list(metal(Goal::GameStart, 4), &upfront(0..50));
    let mut hosts = rig.add_many(50, ordinary(1.0));
    let last = rig.seal()[0];
    let mut built = Vec::new();
    while let Some(Work::Compile(job)) = rig.running.get(1).map(|task| task.work) {
        rig.finish(job);
        built.push(job);
    }
    assert!(!rig.policy.is_handed_off());
    rig.finish(last);
    hosts.retain(|job| !built.contains(job));
    assert_eq!((hosts, built.len()), (vec![last], 49));
    assert!(rig.policy.is_handed_off() && rig.policy.is_finished());
    assert_eq!(rig.noticed(&Notice::ListIsStale), 1);
}

#[test]
fn after_a_partial_patch_the_title_waits_for_the_successors_and_not_for_the_dead() {
    let (mut rig, jobs) = Rig::with_list(plain(Goal::GameStart, 1), &upfront(0..30));
    (0..20).for_each(|key| rig.claim(jobs[&key]));
    let successors = rig.add_many(10, ordinary(SECONDS));
    rig.policy.seal();
    rig.step();
    assert_eq!(rig.policy.title_progress(rig.now).total, 30);
    let order = rig.drain_jobs();
    assert!(successors.iter().all(|job| order[..30].contains(job)));
    assert_eq!(rig.noticed(&Notice::ListIsStale), 0);
}

#[test]
fn a_host_that_submits_nothing_before_the_title_still_gets_its_list() {
    let (mut rig, _) = Rig::with_list(plain(Goal::GameStart, 1), &upfront(0..30));
    rig.seal();
    assert_eq!(rig.policy.title_progress(rig.now).total, 30);
}

#[test]
fn play_that_uses_nothing_listed_stops_the_list_until_it_does() {
    let (mut rig, jobs) = three_levels(plain(Goal::GameStart, 2));
    for job in rig.add_many(64, ordinary(1.0)) {
        assert_eq!(
            rig.policy
                .next_notice()
                .filter(|it| *it == Notice::ListIsStale),
            None
        );
        rig.play(job);
    }
    assert_eq!(rig.drain_jobs().len(), 64);
    assert!(rig.policy.is_finished());
    (1000..1010).for_each(|key| rig.play(jobs[&key]));
    assert_eq!(rig.drain_jobs().len(), jobs.len());
    assert_eq!(rig.noticed(&Notice::ListIsStale), 1);
}

#[test]
fn past_the_budget_what_is_expected_last_is_destroyed_until_play_comes_near() {
    let (mut rig, jobs) = three_levels(Rules {
        unclaimed: Some(400),
        ..plain(Goal::GameStart, 2)
    });
    assert_eq!(rig.drain_jobs().len(), 920);
    let gone = keys_of(&jobs, evicted(&rig));
    assert!(gone.len() == 520 && gone.iter().all(|key| (1000..3000).contains(key)));

    rig.notices.clear();
    rig.play(jobs[&1000]);
    let rebuilt = keys_of(&jobs, rig.drain_jobs());
    assert!((1000..1100).all(|key| rebuilt.contains(&key)));
    let gone = keys_of(&jobs, evicted(&rig));
    assert!(
        gone.iter().all(|key| !(1000..1100).contains(key)),
        "{gone:?}"
    );
}

#[test]
fn with_no_budget_a_pipeline_is_not_built_over_and_over() {
    let (mut rig, jobs) = three_levels(Rules {
        unclaimed: Some(0),
        ..plain(Goal::GameStart, 2)
    });
    let mut built = rig.drain_jobs();
    for key in 1000..1100 {
        rig.play(jobs[&key]);
        built.extend(rig.drain_jobs());
    }
    assert!(built.iter().filter(|&&job| job == jobs[&1099]).count() <= 3);
}

#[test]
fn the_rest_of_the_list_does_not_push_what_is_expected_out_of_a_capped_disk_cache() {
    let (mut rig, jobs) = three_levels(Rules {
        optional_programs: Some(400),
        ..metal(Goal::GameStart, 2)
    });
    assert_eq!(rig.drain_jobs().len(), 400);
    assert!(rig.policy.is_finished());
    rig.play(jobs[&1000]);
    assert!(rig.drain_jobs().contains(&jobs[&1001]));
}

#[test]
fn what_was_slow_before_starts_during_loading_in_a_quarter_of_the_places() {
    let mut rig = Rig::new(metal(Goal::GameStart, 8));
    let unknown = rig.add_for(Need::Listed, giant());
    let slow = rig.add_many(4, giant());
    for &job in &slow {
        rig.estimate(job).measured = Some(500.0);
    }
    rig.add_for(Need::Listed, ordinary(1.0));
    let started = rig.seal();
    assert_eq!(started.iter().filter(|job| slow.contains(job)).count(), 2);
    rig.pass(30);
    assert!(rig.running.len() == 3 && !started.contains(&unknown));
    rig.policy.present(rig.now);
    assert!(rig.step().contains(&unknown));
}
