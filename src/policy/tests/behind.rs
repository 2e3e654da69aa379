//! The order and the width of work behind the game.

use super::*;

/// Four workers on `connections`, at the moment that a start with a list shows its first frame.
fn after_a_listed_start<T>(connections: usize, submit: impl FnOnce(&mut Rig) -> T) -> (Rig, T) {
    let mut rig = Rig::new(Rules {
        connections,
        ..metal(Goal::GameStart, 4)
    });
    rig.policy.has_marks = true;
    let submitted = submit(&mut rig);
    rig.policy.seal();
    rig.policy.present(rig.now);
    (rig, submitted)
}

#[test]
fn the_starts_unlisted_go_shortest_first_and_later_ones_as_submitted() {
    let (mut rig, [long, short]) = after_a_listed_start(2, |rig| {
        [2.0, 1.0].map(|seconds| rig.add(ordinary(seconds)))
    });
    let [sooner, later] = [0.5, 0.1].map(|seconds| rig.add(ordinary(seconds)));
    assert_eq!(rig.drain_jobs(), [short, long, sooner, later]);
}

#[test]
fn listed_giants_go_first_and_heavy_ones_back_to_back_while_ordinary_work_lasts() {
    for (ordinary_work, order) in [(20, [3, 0, 2, 1]), (0, [3, 1, 0, 2])] {
        let (mut rig, giants) = after_a_listed_start(4, |rig| {
            rig.add_many(ordinary_work, ordinary(1.0));
            [
                rig.add(sized(500_000, 20.0)),
                rig.add(sized(150_000, 15.0)),
                rig.add(sized(500_000, 10.0)),
                rig.add_for(Need::Listed, giant()),
            ]
        });
        let mut built = rig.drain_jobs();
        built.retain(|job| giants.contains(job));
        assert_eq!(built, order.map(|index| giants[index]));
    }
}

#[test]
fn a_stale_compile_still_has_its_connection_but_one_other_always_runs() {
    let (mut rig, _) = after_a_listed_start(3, |rig| rig.add_many(8, ordinary(1.0)));
    assert_eq!(rig.step().len(), 2);
    assert_eq!(rig.pass(241).len(), 1);
}

#[test]
fn a_group_is_not_split_when_its_worker_would_finish_it_sooner() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 2));
    let shared = rig.add_program(Some(ordinary(1.0)));
    let [first, second, third] = [(); 3].map(|()| rig.submit(&[shared], Need::Unlisted, 1.0));
    let other = rig.add(ordinary(1.0));
    assert_eq!(rig.seal(), [first, other]);
    assert_eq!(rig.finish(first), [second]);
    assert_eq!(rig.finish(other), []);
    assert_eq!(rig.finish(second), [third]);
}
