use super::*;

/// Ends a compile as its worker would, if each control ends as `control` says.
pub(super) fn end_with(rig: &mut Rig, job: JobId, mut outcome: Outcome, control: Outcome) -> Fate {
    let task = rig.task(job);
    if task.control == Control::Before && !rig.policy.controlled(task.worker, control, rig.now) {
        outcome = Outcome::Untried;
    }
    if task.control != Control::None && outcome.may_pass() {
        rig.policy.controlled(task.worker, control, rig.now);
    }
    rig.end(job, outcome)
}

/// The job that has run longest, once time has passed until there is one.
fn next_compile(rig: &mut Rig) -> JobId {
    rig.step();
    while rig.running.is_empty() {
        rig.now = rig
            .policy
            .next_deadline(rig.now)
            .expect("nothing will start");
        rig.step();
    }
    let Work::Compile(job) = rig.running[0].work else {
        panic!("a preparation")
    };
    job
}

/// Loses the job on each try, and gives the tries and the last fate.
fn lose_every_try(rig: &mut Rig, job: JobId) -> (Vec<Attempt>, Fate) {
    let mut tries = Vec::new();
    loop {
        next_compile(rig);
        let task = rig.task(job);
        assert!(task.cache == CacheUse::Private || tries.is_empty());
        tries.push(task.attempt);
        match end_with(rig, job, Outcome::Lost, Outcome::Built) {
            Fate::Retried(_) => {}
            fate => return (tries, fate),
        }
    }
}

/// Ends every compile, each after 10 ms. For the first `seconds` they fail with `fault`, and
/// controls end with `control`. Gives the last fates, and how many tries there were.
fn through_a_fault(
    rig: &mut Rig,
    seconds: u64,
    fault: Outcome,
    control: Outcome,
) -> (Vec<Fate>, usize) {
    let ends = rig.now + Duration::from_secs(seconds);
    let (mut fates, mut tries) = (Vec::new(), 0);
    while !rig.policy.is_finished() {
        let job = next_compile(rig);
        rig.now += Duration::from_millis(10);
        tries += 1;
        let fate = match rig.now < ends {
            true => end_with(rig, job, fault, control),
            false => end_with(rig, job, Outcome::Built, Outcome::Built),
        };
        fates.extend(Some(fate).filter(|fate| !matches!(fate, Fate::Retried(_))));
    }
    (fates, tries)
}

#[test]
fn an_outage_of_a_minute_loses_nothing_and_few_tries_are_made_in_it() {
    for (fault, alone_tries) in [
        (Outcome::Lost, 2),
        (Outcome::Unclear, 2),
        (Outcome::OutOfMemory, 2),
        (Outcome::Lost, 0),
    ] {
        let mut rig = Rig::playing(Rules {
            alone_tries,
            ..metal(Goal::GameStart, 8)
        });
        let jobs = rig.add_many(500, ordinary(0.1));
        rig.policy.ask(jobs[0], Urgency::Dispatch);
        rig.policy.ask(jobs[1], Urgency::Draw);
        let (fates, tries) = through_a_fault(&mut rig, 60, fault, fault);
        assert_eq!(fates, [Fate::Built; 500]);
        assert!(
            tries < 600 && rig.now < Duration::from_secs(67),
            "{tries} {:?}",
            rig.now
        );
        assert_eq!(rig.noticed(&Notice::OutageBegan), 1);
    }
}

#[test]
fn an_outage_that_never_ends_fails_everything_in_time_and_blames_nothing() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 8));
    rig.add_many(100, ordinary(0.1));
    let (fates, _) = through_a_fault(&mut rig, 1000, Outcome::Lost, Outcome::Lost);
    assert_eq!(fates, [Fate::GivenUp; 100]);
    assert!(rig.now < Duration::from_secs(70) && rig.policy.docket().is_blank());

    // Once the service is back, the next outage is waited out again.
    for seconds in [0, 60] {
        rig.add(ordinary(0.1));
        let (fates, _) = through_a_fault(&mut rig, seconds, Outcome::Lost, Outcome::Lost);
        assert_eq!(fates, [Fate::Built]);
    }
}

#[test]
fn a_lack_of_memory_that_spares_the_control_is_waited_out_too() {
    for (seconds, fate) in [(60, Fate::Built), (1000, Fate::GivenUp)] {
        let mut rig = Rig::new(plain(Goal::GameStart, 4));
        rig.add_many(10, ordinary(0.1));
        rig.seal();
        let (fates, tries) =
            through_a_fault(&mut rig, seconds, Outcome::OutOfMemory, Outcome::Built);
        assert_eq!(fates, [fate; 10]);
        assert!(tries < 150 && rig.policy.docket().is_blank(), "{tries}");
        assert!(rig.policy.handed_off_at < Some(Duration::from_secs(5)));
    }
}

#[test]
fn an_outage_that_nobody_saw_end_does_not_shorten_the_wait_for_the_next() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 4));
    let released = rig.add(ordinary(0.1));
    for _ in 0..2 {
        next_compile(&mut rig);
        end_with(&mut rig, released, Outcome::Lost, Outcome::Lost);
    }
    rig.policy.release(released);
    rig.pass(3600);
    rig.add(ordinary(0.1));
    let (fates, _) = through_a_fault(&mut rig, 60, Outcome::Lost, Outcome::Lost);
    assert_eq!(fates, [Fate::Built]);
}

#[test]
fn no_giant_starts_while_a_blocked_dispatch_pauses() {
    let mut rig = Rig::playing(metal(Goal::GameStart, 4));
    let killer = rig.add(ordinary(0.1));
    rig.policy.ask(killer, Urgency::Dispatch);
    rig.add(giant());
    assert_eq!(lose_every_try(&mut rig, killer).1, Fate::Killer);
}

#[test]
fn an_outage_that_begins_under_a_last_try_is_no_proof() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 4));
    let job = rig.add(ordinary(0.1));
    for _ in 0..3 {
        next_compile(&mut rig);
        end_with(&mut rig, job, Outcome::Lost, Outcome::Built);
    }
    let (fates, _) = through_a_fault(&mut rig, 30, Outcome::Lost, Outcome::Lost);
    assert_eq!(fates, [Fate::Built]);
}

#[test]
fn an_ordinary_compile_is_tried_at_once_then_alone_and_a_giant_alone() {
    use Attempt::*;
    for (facts, alone_tries, expected) in [
        (ordinary(0.1), 2, &[First, Again, Alone, ByItself][..]),
        (ordinary(0.1), 0, &[First, Again]),
        (giant(), 2, &[First, Alone, ByItself]),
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
            Fate::GivenUp
        };
        assert_eq!(lose_every_try(&mut rig, job), (expected.to_vec(), fate));
    }
}

#[test]
fn lost_giants_come_back_one_at_a_time() {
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
fn a_permanent_error_is_not_retried_and_its_cache_is_replaced() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 1));
    let jobs = rig.add_many(2, ordinary(0.1));
    rig.seal();
    assert_eq!(rig.end(jobs[0], Outcome::Failed), Fate::Failed);
    assert_eq!(rig.step(), [jobs[1]]);
    assert_eq!(rig.task(jobs[1]).cache, CacheUse::Renewed);
}

#[test]
fn without_a_service_only_running_out_of_memory_is_retried() {
    for (outcome, fate) in [
        (Outcome::Lost, Fate::GivenUp),
        (Outcome::OutOfMemory, Fate::Retried(Attempt::Again)),
    ] {
        let mut rig = Rig::new(plain(Goal::FinishAll, 2));
        let job = rig.add(ordinary(0.1));
        rig.seal();
        assert_eq!(rig.end(job, outcome), fate);
    }
}

#[test]
fn a_program_that_kills_the_service_every_time_is_given_up_on() {
    let mut rig = Rig::new(metal(Goal::FinishAll, 1));
    let [common, killer, healthy] = [(); 3].map(|()| rig.add_program(Some(ordinary(0.1))));
    for _ in 0..3 {
        let job = rig.submit(&[common, killer], Need::Unlisted, 0.1);
        assert_eq!(lose_every_try(&mut rig, job).1, Fate::Killer);
    }
    let spared = rig.submit(&[common, healthy], Need::Unlisted, 0.1);
    assert_eq!(rig.drain_jobs(), [spared]);
    let doomed = rig.submit(&[common, killer], Need::Unlisted, 0.1);
    assert_eq!(rig.step(), []);
    assert_eq!(
        rig.noticed(&Notice::Refused(
            doomed,
            Refusal::SetAside(Cause::KilledService)
        )),
        1
    );
}

#[test]
fn a_blocked_dispatch_is_retried_rather_than_failed() {
    let mut rig = Rig::playing(Rules {
        alone_tries: 0,
        ..metal(Goal::GameStart, 4)
    });
    let job = rig.add(giant());
    rig.policy.ask(job, Urgency::Dispatch);
    assert_eq!(lose_every_try(&mut rig, job).0.len(), 4);
}

#[test]
fn a_pipeline_whose_program_is_unusable_is_reported() {
    let mut rig = Rig::new(metal(Goal::GameStart, 2));
    let [good, bad] = [(); 2].map(|()| rig.add_program(None));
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
fn a_task_within_a_blocked_dispatch_keeps_its_priority() {
    let mut rig = Rig::playing(Rules {
        builds_ahead: false,
        ..plain(Goal::GameStart, 2)
    });
    let [outer, inner] = [(); 2].map(|()| rig.add(ordinary(0.1)));
    rig.policy.ask(outer, Urgency::Dispatch);
    rig.step();
    let nested = rig
        .policy
        .need_within(rig.task(outer).worker, inner, rig.now);
    assert!(matches!(nested, Nested::Run(Task { behind: false, .. })));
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
