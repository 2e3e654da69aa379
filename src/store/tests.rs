use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::tempdir;

use super::history::{Keying, Timing};
use super::incidents::Version1;
use super::*;
use crate::disk::folder::{self, Lock};
use crate::disk::record::{HEADER_BYTES, Header, Record};
use crate::list::Entry;
use crate::list::programs::{Place, ProgramFiles};
use crate::policy::{self, Cause, Death, Involved, Signal};
use crate::policy::{ListEntry, SceneUse, Summary};

const LONG: Duration = Duration::from_secs(60);
const STAMP: u64 = 0x5157;
const TRANSLATION: Translation = Translation {
    source: 7,
    version: u64::MAX,
};

const FIRST_USE: FirstUse = FirstUse {
    key: 5,
    at: 1500,
    is_upfront: true,
    scene: Some((9, 300)),
};

fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/state/samples")
}

/// The committed sample holds these records, writing them gives its bytes, and a file that is cut
/// or changed anywhere gives only a leading part of them.
fn check_format<R: Record + PartialEq + Debug>(sample: &str, stamp: u64, records: &[R]) {
    let folder = tempdir().unwrap();
    let (path, sample) = (folder.path().join(sample), samples().join(sample));
    let mut log = Log::new(path.clone(), stamp);
    log.append(&Lock::take(folder.path()).unwrap(), records)
        .unwrap();
    let bytes = fs::read(&path).unwrap();
    assert_eq!(
        Log::<R>::new(sample.clone(), stamp).read().unwrap().records,
        records
    );
    assert_eq!(bytes, fs::read(sample).unwrap());

    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        for damaged in [&bytes[..at], &changed] {
            fs::write(&path, damaged).unwrap();
            let read = log.read().unwrap().records;
            assert!(read.len() < records.len() && records.starts_with(&read));
        }
    }
}

fn kept(translation: Translation) -> Kept {
    let words = [0x0723_0203, 0, u32::MAX, translation.source as u32].into();
    Kept { translation, words }
}

#[test]
fn every_kind_of_record_matches_its_sample() {
    let entries = [
        Entry::Translated(TRANSLATION),
        Entry::Used(1 << 60),
        Entry::Replaced { old: 1, new: 2 },
        Entry::Summary {
            start: 3,
            summary: Summary {
                game: 4,
                last_began: 5000,
                played: 6000,
                starts: 3,
                resumes: 2,
                stray: Some(40),
            },
        },
        Entry::Listed(ListEntry {
            key: 5,
            first: 100,
            last: Some(5100),
            starts: 3,
            streak: 2,
            is_upfront: true,
            doubt: 1,
            is_outdated: false,
        }),
        Entry::InScene(SceneUse {
            scene: 9,
            key: 5,
            at: 200,
        }),
        Entry::Started { start: 4, game: 8 },
        Entry::FirstUse {
            start: 4,
            used: FIRST_USE,
        },
    ];
    check_format("list.keys", 0, &entries);
    check_format("programs.data", 0, &[kept(TRANSLATION)]);
    let place = Place {
        translation: TRANSLATION,
        offset: HEADER_BYTES as u64,
        bytes: 31,
    };
    check_format("programs.index", 0, &[place]);
    let pipeline = CostedPipeline {
        key: 1 << 60,
        family: 3,
        estimated_s: 0.25,
    };
    check_format(
        "device.history",
        STAMP,
        &[Timing {
            pipeline,
            seconds: 1.5,
            keying: Keying::Current,
        }],
    );
    check_format("device.incidents", STAMP, &[after_two_crashes()]);
    check_format(
        "device.cache",
        STAMP,
        &[DriverCache(b"the driver's own bytes".into())],
    );
    let programs = ProgramFiles::new(&samples()).open();
    assert_eq!(programs.words(TRANSLATION), Some(kept(TRANSLATION).words));
}

const LAUNCH: Launch = Launch { game: 5, week: 6 };

fn crash(run: u64) -> Death {
    let programs = vec![Involved {
        key: u64::MAX,
        is_sound: false,
    }];
    let crashed = Witness {
        subject: policy::Subject {
            key: 2,
            is_fleeting: false,
            programs,
        },
        signal: Signal::OwnThread,
        is_controlled: true,
        ..Witness::default()
    };
    Death {
        run,
        launch: LAUNCH,
        in_flight: vec![Witness::default(), crashed],
    }
}

fn after_two_crashes() -> Incidents {
    let (launch, deaths) = (LAUNCH, vec![crash(1), crash(2)]);
    let mut incidents = Incidents::default();
    incidents.add(&News {
        version_1: vec![
            Version1::GivenUp { key: 4 },
            Version1::GiantBound { bound: 2 },
        ],
        incidents: vec![Incident::Started { launch, deaths }],
        claimed: Vec::new(),
    });
    incidents
}

#[test]
fn the_journal_matches_its_sample() {
    let folder = tempdir().unwrap();
    let journal = Journal::create(folder.path(), STAMP, LAUNCH, false).unwrap();
    let in_flight = crash(0).in_flight;
    let _entries = Vec::from_iter(in_flight.iter().map(|each| journal.enter(each.clone())));
    crate::note_crash();
    let written = folder::files_named(folder.path(), "journal")
        .next()
        .unwrap();
    let copy = tempdir().unwrap();
    fs::copy(&written, copy.path().join("journal-x")).unwrap();

    for folder in [copy.path(), &samples()] {
        let mut deaths = journal::recover(folder, STAMP).deaths;
        // Other tests' tasks decide which slots are free.
        deaths[0].in_flight.sort_by_key(|each| each.subject.key);
        assert_eq!(deaths, [crash(deaths[0].run)]);
        assert_eq!(journal::recover(folder, STAMP + 1).deaths, []);
    }
}

#[test]
fn version_1s_incidents_and_journal_wait_for_their_pipelines_and_then_go() {
    let folder = tempdir().unwrap();
    let old = samples().join("version-1");
    let log: Log<Incidents> = files::device_log(folder.path(), &profile(), "incidents");
    fs::copy(old.join("device.incidents"), log.path()).unwrap();
    fs::copy(old.join("journal-sample"), folder.path().join("journal-x")).unwrap();
    for start in 1..=9 {
        let mut store = open(folder.path());
        assert_eq!(store.docket.giant_bound(), Some(2));
        let found = [1, 2, 4].map(|key| {
            let case = store.unclaimed.claim(key, 10 + key)?;
            Some((case.subject.key, case.deaths, case.withheld))
        });
        let expected = [
            (start <= 8).then_some((11, 1, None)),
            (start <= 8).then_some((12, 1, Some(Cause::Crashed))),
            (start <= 2).then_some((14, 0, Some(Cause::KilledService))),
        ];
        assert_eq!(found, expected, "start {start}");
        store.save_claims(Vec::from_iter((start == 2).then_some(4)));
        assert!(store.close(LONG));
    }
}

#[test]
fn a_damaged_journal_is_removed_and_a_newer_one_is_not() {
    let sample = fs::read(samples().join("journal-sample")).unwrap();
    let mut newer = sample.clone();
    newer[12] += 1;
    let cut = sample[..HEADER_BYTES + 5].to_vec();
    for (bytes, stays) in [
        (vec![], false),
        (cut, false),
        (vec![0; 99], false),
        (newer, true),
    ] {
        let folder = tempdir().unwrap();
        let path = folder.path().join("journal-x");
        fs::write(&path, bytes).unwrap();
        let store = open(folder.path());
        assert_eq!(store.docket.cases(), []);
        assert!(store.close(LONG));
        assert_eq!(path.exists(), stays);
    }
}

fn profile() -> Profile {
    Profile {
        stamp: STAMP,
        ..Profile::default()
    }
}

fn open(folder: &Path) -> Store {
    let state_dir = Some(folder.into());
    Store::open(
        &Config {
            state_dir,
            ..Config::default()
        },
        &profile(),
        crate::archive::Application::unknown(),
    )
}

#[test]
fn the_walk_over_programs_finds_exactly_what_was_saved() {
    let folder = tempdir().unwrap();
    let lock = Lock::take(folder.path()).unwrap();
    let all = Vec::from_iter((0..100).map(|source| {
        kept(Translation {
            source,
            version: source % 2,
        })
    }));
    let mut files = ProgramFiles::new(folder.path());
    let walk = |files: &ProgramFiles| {
        let programs = files.open();
        let read = |Place { translation, .. }| Kept {
            translation,
            words: programs.words(translation).unwrap(),
        };
        Vec::from_iter(programs.places().into_iter().map(read))
    };
    all.chunks(30)
        .for_each(|batch| files.append(&lock, batch).unwrap());
    assert_eq!(walk(&files), all);

    // A reader from before the rewrite keeps its own file, and an old index gives no wrong words.
    let (before, old_index) = (
        files.open(),
        fs::read(folder.path().join("programs.index")).unwrap(),
    );
    files
        .compact(&lock, |translation| translation.version == 1)
        .unwrap();
    assert!(walk(&files).iter().eq(all.iter().skip(1).step_by(2)));
    assert_eq!(before.words(all[0].translation), Some(all[0].words.clone()));
    fs::write(folder.path().join("programs.index"), old_index).unwrap();
    assert!(
        all.iter()
            .all(|kept| files.open().words(kept.translation).is_none())
    );
}

#[test]
fn history_stays_bounded_and_keeps_the_latest() {
    let folder = tempdir().unwrap();
    let pipeline = CostedPipeline {
        key: 1,
        family: 0,
        estimated_s: 0.0,
    };
    for seconds in [1.0, 3.0, 9.0, 27.0, 81.0, 243.0, 729.0] {
        let store = open(folder.path());
        store.learn(
            pipeline,
            None,
            Sample {
                least_s: seconds,
                most_s: seconds,
            },
        );
        assert!(store.close(LONG));
    }
    let store = open(folder.path());
    assert_eq!(store.history.recall(pipeline, None).measured_s, Some(729.0));
    assert!(store.close(LONG));
    let log: Log<Timing> = files::device_log(folder.path(), &profile(), "history");
    let contents = log.read().unwrap();
    assert!(contents.header == Some(Header::Current) && contents.records.len() <= 2);
}

#[test]
fn the_driver_never_sees_a_changed_or_stale_cache() {
    let folder = tempdir().unwrap();
    let sample = fs::read(samples().join("device.cache")).unwrap();
    let log = Log::new(folder.path().join("cache"), STAMP);
    let load = |bytes: &[u8]| {
        fs::write(log.path(), bytes).unwrap();
        let saved = driver_cache::Saved::read(&log, 0);
        (saved.and_then(|saved| saved.data().map(<[u8]>::to_vec))).unwrap_or_default()
    };
    assert_eq!(load(&sample), b"the driver's own bytes");
    for at in 0..sample.len() {
        let mut changed = sample.clone();
        changed[at] ^= 1;
        assert!(load(&changed).is_empty() && load(&sample[..at]).is_empty());
    }
}

#[test]
fn cutting_the_cache_file_while_the_driver_reads_it_harms_nothing() {
    let folder = tempdir().unwrap();
    let store = open(folder.path());
    store.save_driver_caches(vec![vec![7; 1 << 20]]);
    assert!(store.close(LONG));
    open(folder.path()).with_driver_cache(0, |data| {
        let log: Log<DriverCache> = files::device_log(folder.path(), &profile(), "cache");
        fs::write(log.path(), []).unwrap();
        assert!(data == [7; 1 << 20]);
    });
}

#[test]
fn a_cache_that_a_start_died_loading_is_dropped() {
    let folder = tempdir().unwrap();
    let store = open(folder.path());
    store.save_driver_caches(vec![vec![1], vec![2, 3]]);
    assert!(store.close(LONG));

    let store = open(folder.path());
    let left_behind = store.with_driver_cache(1, |data| {
        assert_eq!(data, [2, 3]);
        fs::read(
            folder::files_named(folder.path(), "journal")
                .next()
                .unwrap(),
        )
        .unwrap()
    });
    assert!(store.close(LONG));
    fs::write(folder.path().join("journal-dead"), left_behind).unwrap();
    for _ in 0..2 {
        let store = open(folder.path());
        assert!(store.with_driver_cache(1, <[u8]>::is_empty));
        assert!(store.close(LONG));
    }
}

#[test]
fn closing_keeps_its_deadline_while_another_game_holds_the_lock() {
    let folder = tempdir().unwrap();
    let lock = Lock::take(folder.path()).unwrap();
    let store = open(folder.path());
    store.record_use(FIRST_USE, None, None);
    assert!(!store.close(Duration::from_millis(20)));
    drop(lock);
    assert!(store.close(LONG));
    let store = open(folder.path());
    assert!(store.list.place_of(5, None).is_some() && store.close(LONG));
}

#[test]
fn changed_samples_never_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let folders = [samples(), samples().join("version-1")];
    let paths = folders
        .iter()
        .flat_map(|folder| folder::files_named(folder, ""));
    for sample in paths.filter(|path| path.is_file()) {
        let sample = fs::read(sample).unwrap();
        for _ in 0..300 {
            let mut bytes = sample[HEADER_BYTES + rng.usize(..9)..].to_vec();
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
            fuzz::fuzz_stored(&bytes);
        }
    }
}
