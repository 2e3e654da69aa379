//! What the memory gate learns, and how it treats a stale giant.

use super::*;

/// One giant has run for 20 s and holds `held` of the machine's `total` GiB. Another waits.
fn one_in_flight(rules: Rules, total: u64, held: u64) -> (Rig, JobId) {
    let mut rig = Rig::new(rules);
    rig.memory.available = total * GIB;
    rig.policy.set_memory(Some(rig.memory), rig.now);
    rig.add(giant());
    assert_eq!(rig.seal().len(), 1);
    rig.memory.available = (total - held) * GIB;
    rig.pass(20);
    let next = rig.add(giant());
    (rig, next)
}

#[test]
fn the_room_for_a_further_giant_grows_with_what_giants_have_held() {
    for (learn_bound, total, starts) in [(true, 8, false), (false, 8, true), (true, 64, true)] {
        let (mut rig, next) = one_in_flight(
            Rules {
                learn_bound,
                ..metal(Goal::FinishAll, 8)
            },
            total,
            3,
        );
        assert_eq!(
            rig.step() == [next],
            starts,
            "learning {learn_bound}, {total} GiB"
        );
    }
}

#[test]
fn a_stale_giant_that_holds_the_memory_keeps_the_gate_shut_for_eight_periods() {
    let (mut rig, next) = one_in_flight(metal(Goal::FinishAll, 8), 8, 7);
    assert_eq!(rig.pass(8 * 240 - 21), []);
    assert_eq!(rig.pass(2), [next]);
}

#[test]
fn a_stale_giant_that_holds_none_keeps_nothing_back_though_memory_is_short() {
    let (mut rig, next) = one_in_flight(metal(Goal::FinishAll, 8), 2, 0);
    assert_eq!(rig.pass(219), []);
    assert_eq!(rig.pass(2), [next]);
}
