use std::collections::HashSet;

use super::*;

#[test]
fn every_worker_runs_and_only_a_shared_cache_races_on_specialized_arrays() {
    for (worker_caches, cache) in [(true, CacheUse::Kept), (false, CacheUse::Private)] {
        let mut rig = Rig::new(Rules {
            worker_caches,
            ..metal(Goal::FinishAll, 8)
        });
        rig.add_many(
            20,
            ProgramFacts {
                specialized_array: true,
                ..ordinary(0.1)
            },
        );
        rig.seal();
        assert_eq!(
            rig.running
                .iter()
                .map(|task| task.worker)
                .collect::<HashSet<_>>()
                .len(),
            8
        );
        assert!(rig.running.iter().all(|task| task.cache == cache));
    }
}

#[test]
fn a_cache_is_renewed_before_it_grows_without_bound() {
    let mut rig = Rig::new(Rules {
        cache_programs: 10,
        ..metal(Goal::FinishAll, 1)
    });
    rig.add_many(25, ordinary(0.1));
    (0..20).for_each(|_| _ = rig.submit(&[], Need::Unlisted, 0.01));
    assert_eq!(
        rig.drain()
            .iter()
            .filter(|task| task.cache == CacheUse::Renewed)
            .count(),
        4
    );
}

#[test]
fn a_cache_is_renewed_although_its_programs_were_released() {
    for rules in [metal(Goal::GameStart, 1), plain(Goal::GameStart, 1)] {
        let mut rig = Rig::playing(Rules {
            cache_programs: 10,
            ..rules
        });
        let mut renewals = 0;
        for _ in 0..35 {
            let job = rig.add(ordinary(0.1));
            renewals += usize::from(rig.drain()[0].cache == CacheUse::Renewed);
            rig.policy.release(job);
        }
        assert_eq!(renewals, 3);
    }
}

#[test]
fn the_preparation_keeps_every_program_and_compiles_nothing() {
    let mut rig = Rig::new(metal(Goal::GameStart, 4));
    let programs = [(); 6].map(|()| rig.add_program(None));
    programs
        .iter()
        .for_each(|&program| rig.policy.keep_program(program));
    rig.seal();
    assert_eq!(rig.running.len(), 4);
    assert!(!rig.policy.is_handed_off());
    let work: Vec<_> = rig.drain().iter().map(|task| task.work).collect();
    assert_eq!(work, programs.map(Work::Prepare));

    let job = rig.submit(&programs[..1], Need::Unlisted, 0.1);
    assert_eq!(rig.drain_jobs(), [job]);
    rig.policy.release(job);
    rig.step();
    assert_eq!(rig.noticed(&Notice::ProgramGone(programs[0])), 0);
}

#[test]
fn a_dispatch_goes_before_a_draw_and_a_draw_before_the_rest() {
    let mut rig = Rig::playing(metal(Goal::GameStart, 1));
    let jobs = rig.add_many(4, ordinary(0.1));
    rig.policy.ask(jobs[2], Urgency::Draw);
    rig.policy.ask(jobs[3], Urgency::Dispatch);
    assert_eq!(rig.drain_jobs(), [3, 2, 0, 1].map(|at| jobs[at]));
}

#[test]
fn a_dispatch_hastens_the_preparation_too() {
    let mut rig = Rig::new(metal(Goal::GameStart, 1));
    let programs = [(); 3].map(|()| rig.add_program(None));
    let jobs = programs.map(|program| rig.submit(&[program], Need::Unlisted, 0.1));
    rig.policy.ask(jobs[2], Urgency::Dispatch);
    let tasks = rig.drain();
    assert_eq!(
        [tasks[0].work, tasks[1].work],
        [Work::Prepare(programs[2]), Work::Compile(jobs[2])]
    );
}

#[test]
fn a_slow_compile_and_a_stall_are_each_reported_once() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 2));
    let job = rig.add(ordinary(0.1));
    rig.pass(35);
    rig.finish(job);
    let stall = Notice::Stall(vec![(Work::Compile(job), Duration::from_secs(10))]);
    assert_eq!(
        rig.notices,
        [stall, Notice::Slow(job, Duration::from_secs(35))]
    );
}

#[test]
fn with_no_game_waiting_the_longest_go_first() {
    for rules in [metal(Goal::FinishAll, 1), plain(Goal::FinishAll, 1)] {
        let mut rig = Rig::new(rules);
        let jobs = [0.2, 3.0, 0.1, 1.0].map(|seconds| rig.add(ordinary(seconds)));
        rig.estimate(jobs[2]).measured = Some(9.0);
        assert_eq!(rig.drain_jobs(), [2, 1, 3, 0].map(|at| jobs[at]));
    }
}

#[test]
fn progress_is_weighted_by_cost() {
    let mut rig = Rig::new(plain(Goal::GameStart, 1));
    let jobs = [6.0, 1.0, 1.0].map(|seconds| rig.add(ordinary(seconds)));
    rig.add(giant());
    rig.seal();
    rig.pass(12);
    rig.finish(jobs[0]);
    let progress = rig.policy.title_progress(rig.now);
    assert_eq!(
        (progress.done, progress.total, progress.fraction),
        (1, 3, 0.75)
    );
    // Two from_code seconds are left, and each has taken two.
    assert!((progress.time_left.as_secs_f32() - 4.0).abs() < 0.1);
    assert_eq!(rig.policy.total_progress(rig.now).total, 4);
}

#[test]
fn a_program_is_compiled_about_once() {
    let library_compiles = |affinity| {
        let mut rig = Rig::new(Rules {
            affinity,
            ..metal(Goal::FinishAll, 4)
        });
        let mut program_of = HashMap::new();
        for _ in 0..40 {
            let program = rig.add_program(Some(ordinary(0.1)));
            program_of
                .extend((0..10).map(|_| (rig.submit(&[program], Need::Unlisted, 0.1), program)));
        }
        let library = |task: &Task| match task.work {
            Work::Compile(job) => (task.worker, program_of[&job]),
            Work::Prepare(_) => unreachable!(),
        };
        rig.drain()
            .iter()
            .map(library)
            .collect::<HashSet<_>>()
            .len()
    };
    assert!(library_compiles(true) <= 46);
    assert_eq!(library_compiles(false), 160);
}

/// Two workers on a shared cache, with a pair of pipelines that share a program and `others`.
fn twins_start_together(affinity: bool, others: usize) -> bool {
    let mut rig = Rig::new(Rules {
        affinity,
        ..plain(Goal::FinishAll, 2)
    });
    let program = rig.add_program(Some(ordinary(1.0)));
    let twins = [(); 2].map(|()| rig.submit(&[program], Need::Unlisted, 1.0));
    rig.add_many(others, ordinary(0.5));
    let started = rig.seal();
    assert_eq!((started.len(), started[0]), (2, twins[0]));
    if started != twins {
        assert_eq!(rig.finish(twins[0]), [twins[1]]);
    }
    started == twins
}

#[test]
fn on_a_shared_cache_a_programs_pipelines_take_turns_unless_they_are_the_tail() {
    assert!(!twins_start_together(true, 20));
    assert!(twins_start_together(false, 20));
    assert!(twins_start_together(true, 2));
    assert!(twins_start_together(true, 0));
}

#[test]
fn on_a_shared_cache_the_last_programs_still_get_a_worker_each() {
    let mut rig = Rig::new(plain(Goal::FinishAll, 8));
    let mut program_of = HashMap::new();
    for _ in 0..10 {
        let program = rig.add_program(Some(ordinary(0.1)));
        program_of.extend((0..20).map(|_| (rig.submit(&[program], Need::Unlisted, 0.1), program)));
    }
    let started: HashSet<_> = rig.seal().iter().map(|job| program_of[job]).collect();
    assert_eq!(started.len(), 8);
}

#[test]
fn idle_workers_still_take_work() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 4));
    let program = rig.add_program(Some(ordinary(0.1)));
    (0..100).for_each(|_| _ = rig.submit(&[program], Need::Unlisted, 0.1));
    assert_eq!(rig.seal().len(), 4);
}

#[test]
fn the_hand_off_comes_when_the_list_is_ready() {
    for needed_first in [true, false] {
        let mut rig = Rig::new(Rules {
            needed_first,
            ..metal(Goal::GameStart, 1)
        });
        rig.add_many(5, ordinary(1.0));
        let listed = rig.add_for(Need::Listed, ordinary(0.1));
        rig.add_for(Need::Listed, giant());
        let first = rig.seal()[0];
        rig.finish(first);
        assert_eq!(
            (first == listed, rig.policy.is_handed_off()),
            (needed_first, needed_first)
        );
    }
}

#[test]
fn with_no_list_it_comes_when_only_giants_remain() {
    let mut rig = Rig::new(plain(Goal::GameStart, 2));
    rig.add(giant());
    rig.add_for(Need::Later, ordinary(0.1));
    let small = rig.add(ordinary(0.1));
    rig.seal();
    assert!(!rig.policy.is_handed_off());
    rig.finish(small);
    assert!(rig.policy.is_handed_off());
}

#[test]
fn a_pipeline_starts_as_soon_as_its_own_programs_are_prepared() {
    for overlap in [true, false] {
        let mut rig = Rig::new(Rules {
            overlap,
            ..metal(Goal::GameStart, 2)
        });
        let programs = [(); 8].map(|()| rig.add_program(None));
        let jobs: Vec<_> = programs
            .chunks(2)
            .map(|pair| rig.submit(pair, Need::Unlisted, 0.1))
            .collect();
        rig.seal();
        assert_eq!(rig.prepare(programs[0], Some(ordinary(0.1))), []);
        assert_eq!(
            rig.prepare(programs[1], Some(ordinary(0.1))) == jobs[..1],
            overlap
        );
    }
}

#[test]
fn a_worker_and_a_connection_stay_free_behind_the_game() {
    for (rules, limit) in [
        (
            Rules {
                connections: 4,
                ..metal(Goal::GameStart, 8)
            },
            3,
        ),
        (plain(Goal::GameStart, 8), 7),
        (
            Rules {
                keep_room: false,
                ..plain(Goal::GameStart, 8)
            },
            8,
        ),
    ] {
        let mut rig = Rig::playing(rules);
        let jobs = rig.add_many(20, ordinary(0.1));
        assert_eq!(rig.step().len(), limit);
        rig.policy.ask(jobs[19], Urgency::Dispatch);
        assert_eq!(rig.step() == [jobs[19]], limit < 8);
    }
}

#[test]
fn predicted_pipelines_come_after_the_hand_off_and_stop_at_their_cap() {
    let mut rig = Rig::new(plain(Goal::GameStart, 1));
    let guesses = [(); 3].map(|()| rig.add_for(Need::Predicted, ordinary(0.1)));
    assert_eq!(rig.step(), []);
    assert_eq!(rig.seal(), [guesses[0]]);
    rig.pass(20);
    assert_eq!(rig.finish(guesses[0]), [guesses[1]]);
    rig.pass(20);
    assert_eq!(rig.finish(guesses[1]), []);
    assert!(rig.policy.is_finished());
    rig.policy.resubmit(guesses[2], asked(Need::Unlisted));
    assert_eq!(rig.step(), [guesses[2]]);
}

#[test]
fn predicted_pipelines_do_not_overfill_metals_disk_cache() {
    let mut rig = Rig::playing(Rules {
        optional_programs: Some(3),
        ..metal(Goal::GameStart, 1)
    });
    rig.add_many(2, ordinary(0.1));
    (0..5).for_each(|_| _ = rig.add_for(Need::Predicted, ordinary(0.1)));
    assert_eq!(rig.drain().len(), 3);
}

#[test]
fn nothing_starts_after_closing() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 1));
    let jobs = rig.add_many(3, ordinary(0.1));
    rig.seal();
    rig.policy.close(rig.now);
    assert_eq!(rig.finish(jobs[0]), []);
    assert_eq!(
        (
            rig.policy.in_flight().count(),
            rig.policy.next_deadline(rig.now)
        ),
        (0, None)
    );
}

#[test]
fn an_idle_policy_has_no_deadline() {
    let mut rig = Rig::playing(metal(Goal::GameStart, 4));
    rig.add(giant());
    rig.drain();
    assert_eq!(rig.policy.next_deadline(rig.now), None);
}
