use super::*;

/// Loses the job on each try, and gives the tries and the last fate.
fn lose_every_try(rig: &mut Rig, job: JobId) -> (Vec<Attempt>, Fate) {
    let mut tries = Vec::new();
    loop {
        rig.step();
        let task = rig.task(job);
        assert_eq!(task.cache == CacheUse::Private, !tries.is_empty());
        tries.push(task.attempt);
        match rig.end(job, Outcome::Lost) {
            Fate::Retried(_) => {}
            fate => return (tries, fate),
        }
    }
}

#[test]
fn rule_10_an_ordinary_compile_is_tried_at_once_then_alone_and_a_giant_alone() {
    use Attempt::*;
    for (facts, alone_tries, expected) in [
        (ordinary(0.1), 2, &[First, Again, Alone, Solo][..]),
        (ordinary(0.1), 0, &[First, Again]),
        (giant(), 2, &[First, Alone, Solo]),
        (giant(), 0, &[First]),
    ] {
        let mut rig = Rig::new(Rules {
            alone_tries,
            ..metal(Goal::FinishAll, 4)
        });
        let job = rig.add(facts);
        let fate = if alone_tries > 0 {
            Fate::Killer
        } else {
            Fate::Failed
        };
        assert_eq!(lose_every_try(&mut rig, job), (expected.to_vec(), fate));
    }
}

#[test]
fn rule_10_lost_giants_come_back_one_at_a_time() {
    let mut rig = Rig::new(Rules {
        learn_bound: false,
        ..metal(Goal::FinishAll, 8)
    });
    rig.add_many(3, giant());
    for job in rig.seal() {
        rig.end(job, Outcome::Lost);
    }
    assert_eq!(rig.step().len(), 1);
}

#[test]
fn rule_10_a_permanent_error_is_not_retried_and_its_cache_is_replaced() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 1));
    let jobs = rig.add_many(2, ordinary(0.1));
    rig.seal();
    assert_eq!(rig.end(jobs[0], Outcome::Failed), Fate::Failed);
    assert_eq!(rig.step(), [jobs[1]]);
    assert_eq!(rig.task(jobs[1]).cache, CacheUse::Renewed);
}

#[test]
fn rule_10_without_a_service_only_running_out_of_memory_is_retried() {
    for (outcome, fate) in [
        (Outcome::Lost, Fate::Failed),
        (Outcome::OutOfMemory, Fate::Retried(Attempt::Again)),
    ] {
        let mut rig = Rig::new(plain(Goal::FinishAll, 2));
        let job = rig.add(ordinary(0.1));
        rig.seal();
        assert_eq!(rig.end(job, outcome), fate);
    }
}

#[test]
fn rule_10_a_program_that_kills_the_service_every_time_is_given_up_on() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 1));
    let [common, killer, healthy] = [(); 3].map(|()| rig.policy.add_program(Some(ordinary(0.1))));
    for _ in 0..2 {
        let job = rig.submit(&[common, killer], Need::Unlisted, 0.1);
        assert_eq!(lose_every_try(&mut rig, job).1, Fate::Killer);
    }
    let spared = rig.submit(&[common, healthy], Need::Unlisted, 0.1);
    assert_eq!(rig.drain_jobs(), [spared]);
    let doomed = rig.submit(&[common, killer], Need::Unlisted, 0.1);
    assert_eq!(rig.step(), []);
    assert_eq!(
        rig.noticed(&Notice::Refused(doomed, Refusal::KillerProgram(killer))),
        1
    );
}

#[test]
fn rule_11_a_blocked_dispatch_is_retried_rather_than_failed() {
    let mut rig = Rig::playing(Rules {
        alone_tries: 0,
        ..metal(Goal::GameStart, 4)
    });
    let job = rig.add(giant());
    rig.policy.ask(job, Urgency::Dispatch);
    assert_eq!(lose_every_try(&mut rig, job).0.len(), 4);
}

#[test]
fn rule_15_a_pipeline_whose_program_is_unusable_is_reported() {
    let mut rig = Rig::new(metal(Goal::GameStart, 2));
    let [good, bad] = [(); 2].map(|()| rig.policy.add_program(None));
    let before = rig.submit(&[good, bad], Need::Unlisted, 0.1);
    rig.seal();
    rig.prepare(bad, None);
    let after = rig.submit(&[bad], Need::Unlisted, 0.1);
    assert_eq!(rig.drain_jobs(), []);
    for job in [before, after] {
        assert_eq!(
            rig.noticed(&Notice::Refused(job, Refusal::Unprepared(bad))),
            1
        );
    }
    assert!(rig.policy.is_finished() && rig.policy.is_handed_off());
}

#[test]
fn rule_22_a_suspect_runs_by_itself_and_a_culprit_not_at_all() {
    let mut rig = Rig::new(plain(Goal::FinishAll, 4));
    let earlier = rig.add(ordinary(0.1));
    rig.step();
    let [suspect, culprit, other] = [(); 3].map(|()| rig.add(ordinary(0.1)));
    rig.estimate(suspect).verdict = Verdict::Suspect;
    rig.estimate(culprit).verdict = Verdict::SetAside;
    assert_eq!(rig.step(), []);
    assert_eq!(rig.finish(earlier), [suspect]);
    assert_eq!(rig.finish(suspect), [other]);
    assert_eq!(rig.noticed(&Notice::Refused(culprit, Refusal::SetAside)), 1);
}

#[test]
fn a_task_that_needs_another_pipeline_builds_it_unless_that_is_a_cycle() {
    let mut rig = Rig::new(plain(Goal::FinishAll, 2));
    let [a, b, queued] = [3.0, 2.0, 1.0].map(|seconds| rig.add(ordinary(seconds)));
    rig.seal();
    let (on_a, on_b) = (rig.task(a).worker, rig.task(b).worker);
    let Nested::Run(inner) = rig.policy.need_within(on_a, queued, rig.now) else {
        panic!()
    };
    assert_eq!(
        (inner.worker, inner.work, inner.cache),
        (on_a, Work::Compile(queued), CacheUse::Private)
    );
    assert_eq!(rig.policy.need_within(on_a, a, rig.now), Nested::Cycle);
    assert_eq!(rig.policy.need_within(on_a, b, rig.now), Nested::Wait);
    assert_eq!(rig.policy.need_within(on_b, a, rig.now), Nested::Cycle);
}
