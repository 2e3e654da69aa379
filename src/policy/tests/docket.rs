//! What the docket makes of each kind of death, over a series of starts.

use super::*;

const GAME: Launch = Launch { game: 1, week: 9 };

fn subject(key: u64, programs: &[u64]) -> Subject {
    let doubtful = |&key| Involved {
        key,
        is_sound: false,
    };
    Subject {
        key,
        programs: programs.iter().map(doubtful).collect(),
        ..Subject::default()
    }
}

fn killed(subject: &Subject) -> Witness {
    let subject = subject.clone();
    Witness {
        subject,
        is_in_play: true,
        ..Witness::default()
    }
}

fn crashed(subject: &Subject) -> Witness {
    Witness {
        signal: Signal::OwnThread,
        ..killed(subject)
    }
}

fn crashed_after_a_control(subject: &Subject) -> Witness {
    Witness {
        is_controlled: true,
        ..crashed(subject)
    }
}

#[derive(Default)]
struct Folder {
    docket: Docket,
    runs: u64,
}

impl Folder {
    fn start_as(&mut self, launch: Launch) {
        let deaths = Vec::new();
        self.docket.apply(&Incident::Started { launch, deaths });
    }

    fn start_after(&mut self, in_flight: impl Into<Vec<Witness>>) {
        self.runs += 1;
        let (launch, run, in_flight) = (GAME, self.runs, in_flight.into());
        let deaths = vec![Death {
            run,
            launch,
            in_flight,
        }];
        self.docket.apply(&Incident::Started { launch, deaths });
    }

    fn setting_aside(culprit: &Subject) -> Self {
        let mut folder = Self::default();
        folder.start_after([crashed(culprit)]);
        folder.start_after([crashed_after_a_control(culprit)]);
        folder
    }

    fn standing(&self, subject: &Subject) -> Standing {
        self.docket.standing(subject, false)
    }

    fn is_set_aside(&self, subject: &Subject) -> bool {
        self.standing(subject).set_aside.is_some()
    }

    /// Starts until the subject is tried again, and counts the starts that refused it.
    fn serve(&mut self, subject: &Subject) -> usize {
        let mut starts = 0;
        while self.is_set_aside(subject) {
            starts += 1;
            self.start_as(GAME);
        }
        starts
    }
}

#[test]
fn kills_withhold_a_pipeline_but_no_number_of_them_sets_it_aside() {
    let (mut folder, pipeline) = (Folder::default(), subject(1, &[10]));
    for deaths in 1..50 {
        folder.start_after([killed(&pipeline)]);
        let expected = Standing {
            is_suspect: true,
            is_withheld: deaths > 1,
            ..Standing::default()
        };
        assert_eq!(folder.standing(&pipeline), expected);
    }
    folder.docket.apply(&Incident::Returned(pipeline.clone()));
    assert_eq!(folder.standing(&pipeline), Standing::default());
}

#[test]
fn setting_aside_needs_two_crashes_and_a_control_before_the_last() {
    let (mut folder, culprit) = (Folder::default(), subject(1, &[10]));
    folder.start_after([crashed_after_a_control(&culprit)]);
    for _ in 0..9 {
        assert!(folder.standing(&culprit).needs_control && !folder.is_set_aside(&culprit));
        folder.start_after([crashed(&culprit)]);
    }
    folder.start_after([crashed_after_a_control(&culprit)]);
    assert_eq!(folder.standing(&culprit).set_aside, Some(Cause::Crashed));
}

#[test]
fn a_journal_that_two_processes_find_counts_once() {
    let (mut folder, culprit) = (Folder::default(), subject(1, &[10]));
    for _ in 0..2 {
        folder.runs = 0;
        folder.start_after([crashed_after_a_control(&culprit)]);
    }
    assert!(!folder.is_set_aside(&culprit));
}

#[test]
fn a_control_that_crashes_voids_the_earlier_crash_and_is_left_out_next_time() {
    let (mut folder, healthy) = (Folder::default(), subject(1, &[10]));
    let control = Witness {
        activity: Activity::Control,
        ..crashed(&Subject::default())
    };
    folder.start_after([crashed(&healthy)]);
    folder.start_after([control]);
    assert!(!folder.standing(&healthy).needs_control);
    folder.start_after([crashed_after_a_control(&healthy)]);
    assert!(!folder.is_set_aside(&healthy));
}

#[test]
fn deaths_in_the_controls_of_unasked_work_withhold_that_work() {
    let (mut folder, listed) = (Folder::default(), subject(1, &[10]));
    let control = Witness {
        activity: Activity::Control,
        is_unasked: true,
        ..crashed(&listed)
    };
    (0..2).for_each(|_| folder.start_after([control.clone()]));
    assert!(folder.standing(&listed).is_withheld && !folder.is_set_aside(&listed));
}

#[test]
fn a_crash_on_another_thread_counts_only_against_a_metal_suspect_by_itself() {
    let (suspect, other) = (subject(1, &[10]), subject(2, &[20]));
    for (on_metal, by_itself) in [(true, true), (true, false), (false, true)] {
        let mut folder = Folder::default();
        let witness = Witness {
            signal: Signal::OtherThread,
            answers_for_other_threads: on_metal,
            ..crashed_after_a_control(&suspect)
        };
        let company = (!by_itself).then(|| killed(&other));
        for _ in 0..2 {
            folder.start_after(Vec::from_iter(
                company.clone().into_iter().chain([witness.clone()]),
            ));
        }
        assert_eq!(folder.is_set_aside(&suspect), on_metal && by_itself);
    }
}

#[test]
fn a_term_lapses_at_growing_intervals() {
    let culprit = subject(1, &[10]);
    let mut folder = Folder::setting_aside(&culprit);
    for term in [4, 16, 64, 256, 1024, 1024] {
        assert_eq!(folder.serve(&culprit), term);
        let standing = folder.standing(&culprit);
        assert!(standing.is_withheld && standing.needs_control);
        folder.start_after([crashed_after_a_control(&culprit)]);
    }
}

#[test]
fn a_term_lapses_when_the_game_changes_or_weeks_pass() {
    let culprit = subject(1, &[10]);
    for (launch, holds) in [
        (Launch { week: 13, ..GAME }, true),
        (Launch { week: 14, ..GAME }, false),
        (Launch { game: 2, ..GAME }, false),
    ] {
        let mut folder = Folder::setting_aside(&culprit);
        folder.start_as(launch);
        assert_eq!(folder.is_set_aside(&culprit), holds, "{launch:?}");
        assert!(folder.standing(&culprit).is_withheld);
    }
}

#[test]
fn starts_that_crash_of_other_pipelines_shorten_no_term() {
    let culprit = subject(1, &[10]);
    let mut folder = Folder::setting_aside(&culprit);
    (2..20).for_each(|key| folder.start_after([crashed(&subject(key, &[]))]));
    assert_eq!(folder.serve(&culprit), 4);
}

#[test]
fn three_culprits_put_the_blame_on_all_that_they_have_in_common() {
    const VERTEX: u64 = 10;
    const BAD: u64 = 11;
    let mut folder = Folder::setting_aside(&subject(1, &[VERTEX, BAD]));
    let (twin, with_other_vertex) = (subject(50, &[VERTEX, BAD]), subject(51, &[12, BAD]));
    for key in [2, 3] {
        assert!(!folder.is_set_aside(&twin) && folder.standing(&twin).needs_control);
        folder.start_after([crashed_after_a_control(&subject(key, &[VERTEX, BAD]))]);
    }
    assert!(folder.is_set_aside(&twin) && !folder.is_set_aside(&with_other_vertex));

    let mut healthy = subject(52, &[VERTEX, 13]);
    assert!(!folder.is_set_aside(&healthy));
    healthy.programs[0].is_sound = true;
    folder.docket.apply(&Incident::Returned(healthy));
    assert!(folder.is_set_aside(&with_other_vertex));
    assert_eq!(
        folder.standing(&subject(53, &[VERTEX])),
        Standing::default()
    );

    assert_eq!(folder.serve(&twin), 4);
    folder.start_after([crashed_after_a_control(&twin)]);
    assert_eq!(folder.serve(&with_other_vertex), 16);
}

#[test]
fn no_guess_is_made_with_a_culprits_program_even_if_it_is_sound() {
    let mut culprit = subject(1, &[10]);
    culprit.programs[0].is_sound = true;
    let (folder, variant) = (Folder::setting_aside(&culprit), subject(2, &[10]));
    assert_eq!(folder.standing(&variant), Standing::default());
    assert!(folder.docket.standing(&variant, true).is_withheld);
}

#[test]
fn a_key_for_one_start_is_kept_only_for_the_sake_of_its_programs() {
    let fleeting = |programs| Subject {
        is_fleeting: true,
        ..subject(1, programs)
    };
    assert_eq!(Folder::setting_aside(&fleeting(&[])).docket.cases(), []);
    let folder = Folder::setting_aside(&fleeting(&[10]));
    assert!(folder.standing(&subject(2, &[10])).is_suspect);
}

#[test]
fn all_our_starts_without_unasked_for_longer_each_time_that_starts_keep_dying_in_it() {
    let mut folder = Folder::default();
    for (key, rests) in [0, 0, 1, 2, 4].into_iter().enumerate() {
        let listed = Witness {
            is_unasked: true,
            ..crashed(&subject(key as u64, &[]))
        };
        folder.start_after([listed]);
        for _ in 0..rests {
            assert!(folder.docket.withholds_all_unasked());
            folder.start_as(GAME);
        }
        assert!(!folder.docket.withholds_all_unasked());
    }
    // Being killed in play is how many games always end.
    for key in 10..20 {
        folder.start_after([Witness {
            is_unasked: true,
            ..killed(&subject(key, &[]))
        }]);
        assert!(!folder.docket.withholds_all_unasked());
    }
}

#[test]
fn the_saved_cache_is_dropped_after_one_crash_in_it_or_two_deaths_beside_it() {
    let with_cache = |signal| Witness {
        signal,
        uses_saved_cache: true,
        ..killed(&subject(1, &[]))
    };
    for (signal, expected) in [
        (Signal::OwnThread, [true; 2]),
        (Signal::OtherThread, [false, true]),
        (Signal::None, [false; 2]),
    ] {
        let mut folder = Folder::default();
        for is_dropped in expected {
            folder.start_after([with_cache(signal)]);
            assert_eq!(folder.docket.distrusts_saved_cache(), is_dropped);
        }
        folder.start_as(GAME);
        assert!(!folder.docket.distrusts_saved_cache());
    }
}
