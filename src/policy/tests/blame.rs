//! How a pipeline's standing changes what starts when.

use super::*;

const LISTED: Submission = Submission {
    key: 1,
    is_fleeting: false,
    need: Need::Listed,
    is_unasked: true,
    place: None,
    is_for_link: false,
};
const HOSTS: Submission = Submission {
    is_unasked: false,
    ..LISTED
};

impl Rig {
    /// Makes the pipeline with this key one that was in flight at deaths, and crashed in some.
    pub(super) fn suspect(&mut self, key: u64, deaths: u8, crashes: u8) {
        self.policy.record(Incident::CarriedOver(Case {
            subject: Subject {
                key,
                ..Subject::default()
            },
            deaths,
            crashes,
            withheld: (deaths > 1).then_some(Cause::Interrupted),
            set_aside: None,
        }));
    }

    pub(super) fn set_aside(&mut self, key: u64) {
        let subject = Subject {
            key,
            ..Subject::default()
        };
        (self.policy).record(Incident::KilledService(subject, Launch::default()));
    }

    fn add_as(&mut self, submission: Submission) -> JobId {
        let program = self.add_program(Some(ordinary(0.1)));
        self.submit_as(&[program], submission, 0.1)
    }
}

#[test]
fn a_suspect_runs_by_itself_and_a_culprit_not_at_all() {
    let mut rig = Rig::new(plain(Goal::FinishAll, 4));
    let earlier = rig.add(ordinary(0.1));
    rig.step();
    rig.suspect(1, 1, 0);
    rig.set_aside(2);
    let [suspect, culprit, other] = [1, 2, 3].map(|key| rig.add_as(Submission { key, ..HOSTS }));
    assert_eq!(rig.step(), []);
    assert_eq!(rig.finish(earlier), [suspect]);
    assert_eq!(rig.finish(suspect), [other]);
    let refusal = Refusal::SetAside(Cause::KilledService);
    assert_eq!(rig.noticed(&Notice::Refused(culprit, refusal)), 1);
    assert_eq!(rig.policy.docket().cases().len(), 1);
}

#[test]
fn a_suspect_gets_nothing_saved_and_after_a_crash_a_control_first() {
    for (crashes, control) in [(0, Control::None), (1, Control::Before)] {
        let mut rig = Rig::new(plain(Goal::FinishAll, 4));
        rig.suspect(1, 1, crashes);
        let job = rig.add_as(HOSTS);
        rig.step();
        let task = rig.task(job);
        assert_eq!(
            (task.control, task.cache, task.from_scratch),
            (control, CacheUse::Private, true)
        );
    }
}

#[test]
fn a_suspect_keeps_neither_the_title_nor_a_draw_waiting() {
    let mut rig = Rig::new(plain(Goal::GameStart, 2));
    rig.suspect(1, 1, 0);
    let suspect = rig.add_as(Submission {
        need: Need::Later,
        ..HOSTS
    });
    let title = rig.add(ordinary(0.1));
    assert_eq!(rig.seal(), [title]);
    assert_eq!(rig.finish(title), [suspect]);
    let [background, drawn] = [(); 2].map(|()| rig.add(ordinary(0.1)));
    rig.policy.ask(drawn, Urgency::Draw);
    assert_eq!(rig.step(), [drawn]);
    assert_eq!(rig.finish(drawn), []);
    assert_eq!(rig.finish(suspect), [background]);
}

#[test]
fn a_suspect_that_is_asked_for_does_not_wait_for_a_giant_to_end() {
    for urgency in [Urgency::Draw, Urgency::Dispatch] {
        let mut rig = Rig::playing(metal(Goal::GameStart, 4));
        rig.add(giant());
        rig.step();
        rig.suspect(1, 1, 0);
        let suspect = rig.add_as(HOSTS);
        assert_eq!(rig.step(), []);
        rig.policy.ask(suspect, urgency);
        assert_eq!(rig.step(), [suspect]);
    }
}

#[test]
fn a_withheld_pipeline_is_built_once_the_host_submits_it_and_the_title_never_waits() {
    let mut rig = Rig::new(plain(Goal::GameStart, 2));
    rig.suspect(1, 2, 0);
    let job = rig.add_as(LISTED);
    assert_eq!(rig.step(), []);
    assert!(rig.policy.is_finished());
    rig.policy.resubmit(job, HOSTS);
    assert_eq!(rig.seal(), [job]);
    assert!(rig.policy.is_handed_off());
    rig.finish(job);
    assert_eq!(rig.policy.docket().cases(), []);
}

#[test]
fn a_compile_that_hangs_is_withheld_unless_it_returns() {
    for quits in [true, false] {
        let mut rig = Rig::new(plain(Goal::GameStart, 2));
        let job = rig.add_as(LISTED);
        if quits {
            rig.pass(11);
            rig.policy.close(rig.now);
        } else {
            rig.pass(241);
        }
        assert_eq!(rig.policy.docket().cases()[0].withheld, Some(Cause::Hung));
        rig.end(job, Outcome::Built);
        assert_eq!(rig.policy.docket().cases(), []);
    }
}

#[test]
fn a_giant_that_takes_its_time_has_not_hung() {
    let mut rig = Rig::playing(metal(Goal::GameStart, 4));
    rig.add(giant());
    rig.pass(1000);
    rig.policy.close(rig.now);
    assert_eq!(rig.policy.docket().cases(), []);
}

#[test]
fn a_host_that_submits_our_work_in_flight_gets_a_try_of_its_own() {
    let mut rig = Rig::new(plain(Goal::GameStart, 2));
    let job = rig.add_as(LISTED);
    rig.step();
    rig.policy.resubmit(job, HOSTS);
    assert_eq!(rig.end(job, Outcome::Failed), Fate::Retried(Attempt::Again));
    rig.step();
    assert!(!rig.task(job).is_unasked);
    assert_eq!(rig.end(job, Outcome::Failed), Fate::Failed);
}

#[test]
fn a_failure_with_saved_state_in_play_gets_one_try_without_it() {
    let mut rig = Rig::new(plain(Goal::GameStart, 2));
    let job = rig.add_as(HOSTS);
    for fate in [Fate::Retried(Attempt::Again), Fate::Failed] {
        rig.step();
        assert_eq!(rig.task(job).from_scratch, fate == Fate::Failed);
        assert_eq!(rig.end(job, Outcome::FailedWithSavedState), fate);
    }
}

#[test]
fn the_hosts_word_that_a_pipeline_can_wait_overrules_the_list_in_either_order() {
    let later = Submission {
        need: Need::Later,
        ..HOSTS
    };
    for [first, second] in [[LISTED, later], [later, LISTED]] {
        let mut rig = Rig::new(plain(Goal::GameStart, 2));
        let job = rig.add_as(first);
        rig.policy.resubmit(job, second);
        rig.seal();
        assert!(rig.policy.is_handed_off());
    }
}

#[test]
fn after_an_exit_has_begun_only_a_blocked_dispatch_starts() {
    let mut rig = Rig::playing(plain(Goal::GameStart, 4));
    let [_, drawn, dispatched] = [(); 3].map(|()| rig.add(ordinary(0.1)));
    rig.policy.wind_down(rig.now);
    rig.policy.ask(drawn, Urgency::Draw);
    rig.policy.ask(dispatched, Urgency::Dispatch);
    assert_eq!(rig.step(), [dispatched]);
}

#[test]
fn a_suspect_holds_back_no_giant_that_a_draw_went_without() {
    let mut rig = Rig::playing(metal(Goal::GameStart, 4));
    rig.suspect(1, 1, 0);
    let suspect = rig.add_as(HOSTS);
    assert_eq!(rig.step(), [suspect]);
    let drawn = rig.add(giant());
    assert_eq!(rig.step(), []);
    rig.policy.ask(drawn, Urgency::Draw);
    assert_eq!(rig.step(), [drawn]);
}

#[test]
fn a_suspect_that_the_title_needs_waits_for_no_giant() {
    let mut rig = Rig::new(plain(Goal::GameStart, 4));
    let slow = rig.add(giant());
    rig.estimate(slow).measured = Some(200.0);
    assert_eq!(rig.step(), [slow]);
    rig.suspect(1, 1, 0);
    let suspect = rig.add_as(LISTED);
    assert_eq!(rig.step(), [suspect]);
}

#[test]
fn a_suspects_controls_pause_in_an_outage_although_a_dispatch_waits() {
    let mut rig = Rig::playing(metal(Goal::GameStart, 4));
    rig.suspect(1, 1, 1);
    let suspect = rig.add_as(HOSTS);
    rig.policy.ask(suspect, Urgency::Dispatch);
    rig.step();
    failures::end_with(&mut rig, suspect, Outcome::Lost, Outcome::Lost);
    assert_eq!(rig.step(), []);
    assert_eq!(rig.pass(1), [suspect]);
}

#[test]
fn queued_listed_work_is_withheld_once_a_pipeline_with_its_program_hangs() {
    let mut rig = Rig::new(plain(Goal::GameStart, 1));
    let program = rig.add_program(Some(ordinary(0.1)));
    let jobs = [1, 2, 3].map(|key| rig.submit_as(&[program], Submission { key, ..LISTED }, 0.1));
    assert_eq!(rig.seal(), [jobs[0]]);
    assert_eq!(rig.pass(241), []);
    assert!(rig.policy.is_handed_off());
}

#[test]
fn listed_work_that_keeps_the_service_down_is_withheld_after_its_counted_tries() {
    let mut rig = Rig::new(metal(Goal::GameStart, 2));
    let job = rig.add_as(LISTED);
    for tries in 1..=4 {
        assert_eq!(rig.pass(3), [job]);
        let task = rig.task(job);
        rig.policy.controlled(task.worker, Outcome::Built, rig.now);
        rig.policy.controlled(task.worker, Outcome::Lost, rig.now);
        assert_eq!(rig.end(job, Outcome::Lost) == Fate::Killer, tries == 4);
    }
    let case = &rig.policy.docket().cases()[0];
    assert_eq!(
        (case.withheld, case.set_aside),
        (Some(Cause::KilledService), None)
    );
}
