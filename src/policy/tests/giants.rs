use super::*;

#[test]
fn the_hand_off_waits_only_for_a_giant_that_the_host_asked_for() {
    let mut rig = Rig::new(metal(Goal::GameStart, 4));
    rig.add(giant());
    let asked = rig.add_for(Need::Title, giant());
    assert_eq!(rig.seal(), [asked]);
    assert!(!rig.policy.is_handed_off());
    rig.finish(asked);
    assert_eq!(rig.noticed(&Notice::HandOff), 1);
}

#[test]
fn giants_never_take_every_worker() {
    for workers in 2..6 {
        let mut rig = Rig::new(Rules {
            giant_compiles: 0,
            ..metal(Goal::FinishAll, workers)
        });
        rig.add_many(8, giant());
        assert_eq!(rig.seal().len(), workers - 1);
        let small = rig.add(ordinary(0.1));
        assert_eq!(rig.step(), [small]);
    }
}

#[test]
fn a_single_worker_does_giants_last() {
    let mut rig = Rig::playing(metal(Goal::GameStart, 1));
    let (big, small) = (rig.add(giant()), rig.add(ordinary(0.1)));
    assert_eq!(rig.drain_jobs(), [small, big]);
}

#[test]
fn giants_in_flight_are_bounded() {
    for (giant_compiles, expected) in [(4, 4), (2, 2), (0, 10)] {
        let mut rig = Rig::new(Rules {
            giant_compiles,
            ..metal(Goal::FinishAll, 16)
        });
        rig.add_many(10, giant());
        let started = rig.seal();
        assert_eq!(started.len(), expected);
        assert_eq!(rig.finish(started[0]).len(), usize::from(expected < 10));
    }
}

#[test]
fn a_heavy_compile_runs_alone_but_for_ordinary_ones() {
    let by_weight = ProgramFacts {
        weight: 2_000.0,
        ..giant()
    };
    for facts in [heavy(), by_weight] {
        let mut rig = Rig::new(metal(Goal::FinishAll, 8));
        let first = rig.add(giant());
        assert_eq!(rig.seal(), [first]);
        let alone = rig.add(facts);
        assert_eq!(rig.step(), []);
        assert_eq!(rig.finish(first), [alone]);
        let (next, small) = (rig.add(giant()), rig.add(ordinary(0.1)));
        assert_eq!(rig.step(), [small]);
        assert_eq!(rig.finish(alone), [next]);
    }
}

#[test]
fn giants_are_held_until_the_first_frame() {
    let mut rig = Rig::new(Rules {
        giant_hold_presents: 2,
        ..metal(Goal::GameStart, 4)
    });
    let big = rig.add(giant());
    assert_eq!(rig.seal(), []);
    assert!(rig.policy.is_handed_off());
    rig.policy.present(rig.now);
    assert_eq!(rig.step(), []);
    rig.policy.present(rig.now);
    assert_eq!(rig.step(), [big]);
    assert_eq!(rig.task(big).waited_for, Wait::FirstFrame);
}

#[test]
fn the_hold_ends_by_itself() {
    let mut rig = Rig::new(metal(Goal::GameStart, 4));
    let big = rig.add(giant());
    rig.pass(100);
    rig.seal();
    assert_eq!(rig.pass(59), []);
    assert_eq!(rig.pass(1), [big]);
}

#[test]
fn only_work_behind_the_game_is_lowered() {
    let mut rig = Rig::new(metal(Goal::GameStart, 4));
    let title = rig.add(ordinary(0.1));
    rig.seal();
    assert!(!rig.task(title).behind);
    rig.finish(title);
    let (later, blocking) = (rig.add(ordinary(0.1)), rig.add(ordinary(0.1)));
    rig.policy.ask(blocking, Urgency::Dispatch);
    rig.step();
    assert!(rig.task(later).behind && !rig.task(blocking).behind);
}

#[test]
fn a_further_giant_waits_for_room_and_the_first_does_not() {
    for rules in [metal(Goal::FinishAll, 8), plain(Goal::FinishAll, 8)] {
        let mut rig = Rig::new(rules);
        rig.memory.available = GIB / 2;
        rig.add_many(2, giant());
        assert_eq!(rig.seal().len(), 1);
        assert_eq!(rig.pass(30), []);
        rig.memory.available = 100 * GIB;
        let second = rig.pass(2);
        assert_eq!(rig.task(second[0]).waited_for, Wait::Memory);
    }
}

#[test]
fn room_is_reserved_before_a_reading_can_show_it() {
    let mut rig = Rig::new(plain(Goal::FinishAll, 8));
    rig.memory.available = 9 * GIB;
    rig.add_many(8, giant());
    assert_eq!(rig.seal().len(), 2);
}

#[test]
fn memory_pressure_narrows_the_work_but_never_stops_it() {
    for (pressure, expected) in [
        (Pressure::Normal, 8),
        (Pressure::Warning, 4),
        (Pressure::Critical, 1),
    ] {
        let mut rig = Rig::new(plain(Goal::FinishAll, 8));
        rig.memory.pressure = pressure;
        rig.add_many(20, ordinary(0.1));
        assert_eq!(rig.seal().len(), expected);
        assert_eq!(rig.drain().len(), 20);
    }
}

#[test]
fn a_blocked_dispatch_passes_the_hold_and_stops_other_giants() {
    let mut rig = Rig::new(metal(Goal::GameStart, 8));
    let (other, needed) = (rig.add(giant()), rig.add(giant()));
    rig.seal();
    rig.policy.ask(needed, Urgency::Dispatch);
    assert_eq!(rig.step(), [needed]);
    rig.policy.present(rig.now);
    assert_eq!(rig.step(), []);
    assert_eq!(rig.finish(needed), [other]);
}

#[test]
fn a_compile_that_never_ends_stops_counting() {
    for (stale_s, freed) in [(240, true), (0, false)] {
        let stale_compile = Duration::from_secs(stale_s);
        let mut rig = Rig::new(Rules {
            stale_compile,
            ..metal(Goal::FinishAll, 4)
        });
        rig.add(heavy());
        rig.seal();
        rig.add(giant());
        assert_eq!(rig.pass(239), []);
        assert_eq!(rig.pass(1).len(), usize::from(freed));
    }
}

#[test]
fn a_stuck_worker_is_replaced_and_the_title_comes() {
    let mut rig = Rig::new(metal(Goal::GameStart, 1));
    let (stuck, next) = (rig.add(ordinary(2.0)), rig.add(ordinary(1.0)));
    assert_eq!(rig.seal(), [stuck]);
    assert_eq!(rig.pass(240), [next]);
    rig.finish(next);
    assert!(rig.policy.is_handed_off());
}

#[test]
fn what_was_slow_starts_first_and_goes_on_behind_the_game() {
    for (slow_first_s, goes_first) in [(120, true), (0, false)] {
        let slow_first = Duration::from_secs(slow_first_s);
        let mut rig = Rig::new(Rules {
            slow_first,
            ..plain(Goal::GameStart, 4)
        });
        rig.add_many(10, ordinary(0.1));
        let slow = rig.add(ordinary(0.01));
        rig.estimate(slow).measured = Some(200.0);
        assert_eq!(rig.seal()[0] == slow, goes_first);
        while let Some(task) = rig
            .running
            .iter()
            .find(|task| task.class == Class::Ordinary)
        {
            let Work::Compile(job) = task.work else {
                unreachable!()
            };
            rig.finish(job);
        }
        assert!(rig.policy.is_handed_off() && rig.task(slow).behind);
    }
}

#[test]
fn a_death_under_several_giants_lowers_the_bound_once() {
    for (learn_bound, bound) in [(true, 2), (false, 4)] {
        let mut rig = Rig::new(Rules {
            learn_bound,
            ..metal(Goal::FinishAll, 16)
        });
        rig.add_many(4, giant());
        for job in rig.seal() {
            rig.end(job, Outcome::Lost);
        }
        rig.drain();
        assert_eq!(
            rig.noticed(&Notice::BoundLowered(2)),
            usize::from(learn_bound)
        );
        rig.add_many(8, giant());
        assert_eq!(rig.step().len(), bound);
    }
}

#[test]
fn the_next_start_begins_from_the_lowered_bound() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 16));
    rig.policy.remember_bound(1);
    rig.add_many(4, giant());
    assert_eq!(rig.seal().len(), 1);
}
