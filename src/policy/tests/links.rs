//! Links and their libraries.

use super::*;

impl Rig {
    fn add_library(&mut self, need: Need, facts: ProgramFacts) -> JobId {
        let program = self.add_program(Some(facts));
        let submission = Submission {
            is_for_link: true,
            ..asked(need)
        };
        self.submit_as(&[program], submission, facts.seconds)
    }

    fn add_link(&mut self, need: Need, libraries: &[JobId]) -> JobId {
        let link = self.submit(&[], need, 0.01);
        self.policy.link(link, libraries);
        link
    }
}

#[test]
fn a_blocked_dispatch_passes_down_through_every_level() {
    let mut rig = Rig::playing(metal(Goal::GameStart, 1));
    rig.add_many(5, ordinary(1.0));
    let [lowest, other] = [giant(), ordinary(1.0)].map(|it| rig.add_library(Need::Later, it));
    let middle = rig.add_link(Need::Later, &[lowest]);
    let top = rig.add_link(Need::Later, &[middle, other]);
    rig.policy.ask(top, Urgency::Dispatch);
    let order = rig.drain_jobs();
    assert!(order[..3].contains(&middle) && order[3] == top, "{order:?}");
}

#[test]
fn a_failure_passes_up_through_every_level() {
    let mut rig = Rig::playing(plain(Goal::GameStart, 2));
    let library = rig.add_library(Need::Unlisted, ordinary(1.0));
    let middle = rig.add_link(Need::Unlisted, &[library]);
    let top = rig.add_link(Need::Unlisted, &[middle]);
    assert_eq!(rig.step(), [library]);
    rig.end(library, Outcome::Failed);
    let late = rig.add_link(Need::Unlisted, &[library]);
    assert_eq!(rig.step(), []);
    for (link, cause) in [(middle, library), (top, middle), (late, library)] {
        assert_eq!(
            rig.noticed(&Notice::Refused(link, Refusal::Library(cause))),
            1
        );
    }
    assert!(rig.policy.is_finished());
}

#[test]
fn the_title_waits_for_the_link_of_a_giant_only_if_told_to() {
    for need in [Need::Listed, Need::Title] {
        let mut rig = Rig::new(metal(Goal::GameStart, 4));
        let library = rig.add_library(Need::Later, giant());
        rig.add_link(need, &[library]);
        assert_eq!(rig.seal().len(), usize::from(need == Need::Title));
        assert_eq!(rig.policy.is_handed_off(), need == Need::Listed);
    }
}

#[test]
fn a_library_goes_after_its_last_link() {
    let mut rig = Rig::playing(plain(Goal::GameStart, 2));
    let library = rig.add(ordinary(1.0));
    let links = [(); 2].map(|()| rig.add_link(Need::Unlisted, &[library]));
    rig.policy.release(library);
    assert_eq!(rig.drain_jobs().len(), 3);
    rig.notices.clear();
    links.into_iter().for_each(|link| rig.policy.release(link));
    rig.step();
    assert_eq!(
        rig.notices[..3],
        [links[0], links[1], library].map(Notice::JobGone)
    );
}

#[test]
fn a_worker_that_waits_for_a_link_builds_its_libraries_in_place() {
    let mut rig = Rig::playing(plain(Goal::GameStart, 1));
    rig.add(ordinary(1.0));
    rig.step();
    let library = rig.add_library(Need::Later, ordinary(1.0));
    let link = rig.add_link(Need::Later, &[library]);
    for job in [library, link] {
        rig.step();
        let Nested::Run(task) = rig.policy.need_within(0, link, rig.now) else {
            panic!("{job:?} does not start");
        };
        assert_eq!(task.work, Work::Compile(job));
        rig.policy.compiled(0, Outcome::Built, rig.now);
    }
}
