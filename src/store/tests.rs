use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::tempdir;

use super::history::{Keying, Timing};
use super::*;
use crate::disk::folder::{self, Lock};
use crate::disk::record::{HEADER_BYTES, Header, Record};
use crate::list::Entry;
use crate::list::programs::{Place, ProgramFiles};

const LONG: Duration = Duration::from_secs(60);
const STAMP: u64 = 0x5157;
const TRANSLATION: Translation = Translation {
    source: 7,
    version: u64::MAX,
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
    ];
    check_format("list.keys", 0, &entries);
    check_format("programs.data", 0, &[kept(TRANSLATION)]);
    let place = Place {
        translation: TRANSLATION,
        offset: HEADER_BYTES as u64,
        bytes: 31,
    };
    check_format("programs.index", 0, &[place]);
    let subject = Subject {
        key: 1 << 60,
        family: 3,
        predicted_s: 0.25,
    };
    check_format(
        "device.history",
        STAMP,
        &[Timing {
            subject,
            seconds: 1.5,
            keying: Keying::Current,
        }],
    );
    let incidents = [
        Incident::Interrupted { key: 1 },
        Incident::Crashed { key: 2, run: 3 },
        Incident::Cleared { key: 1 },
        Incident::GiantBound { bound: 2 },
        Incident::GivenUp { key: 4 },
    ];
    check_format("device.incidents", STAMP, &incidents);
    check_format(
        "device.cache",
        STAMP,
        &[DriverCache(b"the driver's own bytes".into())],
    );
    let programs = ProgramFiles::new(&samples()).open();
    assert_eq!(programs.words(TRANSLATION), Some(kept(TRANSLATION).words));
}

#[test]
fn the_journal_matches_its_sample() {
    let incidents = journal::recover(&samples(), STAMP).incidents;
    assert!(matches!(
        incidents[..],
        [
            Incident::Interrupted { key: 1 },
            Incident::Crashed { key: 2, .. }
        ]
    ));
    assert_eq!(journal::recover(&samples(), STAMP + 1).incidents, []);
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
        assert_eq!(store.incidents.verdict(1), Verdict::Clean);
        assert!(store.close(LONG));
        assert_eq!(path.exists(), stays);
    }
}

fn open(folder: &Path) -> Store {
    Store::open(
        Some(folder),
        &[],
        None,
        &Profile {
            stamp: STAMP,
            ..Profile::default()
        },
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
    let subject = Subject {
        key: 1,
        family: 0,
        predicted_s: 0.0,
    };
    for seconds in [1.0, 3.0, 9.0, 27.0, 81.0, 243.0, 729.0] {
        let store = open(folder.path());
        store.learn(
            subject,
            None,
            Sample {
                least_s: seconds,
                most_s: seconds,
            },
        );
        assert!(store.close(LONG));
    }
    let store = open(folder.path());
    assert_eq!(store.history.recall(subject, None).measured_s, Some(729.0));
    assert!(store.close(LONG));
    let log: Log<Timing> = files::device_log(
        folder.path(),
        &Profile {
            stamp: STAMP,
            ..Profile::default()
        },
        "history",
    );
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
        driver_cache::Saved::open(&log).map_or(Vec::new(), |saved| saved.data(0).to_vec())
    };
    assert_eq!(load(&sample), b"the driver's own bytes");
    for at in 0..sample.len() {
        let mut changed = sample.clone();
        changed[at] ^= 1;
        assert!(load(&changed).is_empty() && load(&sample[..at]).is_empty());
    }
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
    store.record_use(5, None, None);
    assert!(!store.close(Duration::from_millis(20)));
    drop(lock);
    assert!(store.close(LONG));
    let store = open(folder.path());
    assert!(store.list.contains(5, None) && store.close(LONG));
}

#[test]
fn changed_samples_never_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    for sample in fs::read_dir(samples()).unwrap() {
        let sample = fs::read(sample.unwrap().path()).unwrap();
        for _ in 0..300 {
            let mut bytes = sample[HEADER_BYTES + rng.usize(..9)..].to_vec();
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
            fuzz::fuzz_stored(&bytes);
        }
    }
}
