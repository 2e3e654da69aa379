//! The archive logic against a stand-in for Metal, with real files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Instant, SystemTime};
use std::{fs, thread};

use tempfile::{TempDir, tempdir};

use super::batches::{BATCH_PIPELINES, MAX_AGE};
use super::saved::MAX_OPEN;
use super::saver::MAX_FOLDER_BYTES;
use super::stand_in::{LOST, StandIn};
use super::*;

const LONG: Duration = Duration::from_secs(120);
const BATCH: u64 = BATCH_PIPELINES as u64;
const NONE: [u64; 0] = [];

struct Mac {
    own: PathBuf,
    bundled: Option<PathBuf>,
    stamp: Stamp,
    _root: TempDir,
}

impl Mac {
    fn new() -> Self {
        let root = tempdir().unwrap();
        let stamp = Stamp {
            os: "25A354".into(),
            gpu: "M4".into(),
        };
        Self {
            own: root.path().join("mes données"),
            bundled: None,
            stamp,
            _root: root,
        }
    }

    fn start(&self, metal: StandIn) -> Archives<StandIn> {
        let setup = ArchiveSetup {
            own: Some(&self.own),
            bundled: self.bundled.as_deref(),
            stack_bytes: 1 << 20,
            is_retried: |words| words == LOST,
        };
        Archives::start(metal, &setup, self.stamp.clone())
    }

    /// One whole start in which every pipeline must be made. Returns what was compiled.
    fn play_on(&self, metal: StandIn, pipelines: impl IntoIterator<Item = u64>) -> Vec<u64> {
        let archives = self.start(metal);
        for pipeline in pipelines {
            assert_eq!(archives.create(pipeline, pipeline), Ok(pipeline));
        }
        archives.stop(LONG);
        archives.metal.compiled.lock().clone()
    }

    fn play(&self, pipelines: impl IntoIterator<Item = u64>) -> Vec<u64> {
        self.play_on(StandIn::default(), pipelines)
    }

    fn files(&self, extension: &str) -> Vec<PathBuf> {
        self.contents()
            .into_keys()
            .filter(|path| path.extension().is_some_and(|found| found == extension))
            .collect()
    }

    fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let paths = fs::read_dir(&self.own)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        paths
            .filter_map(|path| Some((path.clone(), fs::read(path).ok()?)))
            .collect()
    }

    fn summary(&self) -> String {
        Folder::read(&self.own, &self.stamp).to_string()
    }
}

/// The log lines that `call` writes on this thread, from level info up.
fn logged(call: impl FnOnce()) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_writer(Arc::new(file.reopen().unwrap()))
        .finish();
    // With one subscriber, tracing asks only the thread that reaches an event first.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    tracing::subscriber::with_default(subscriber, call);
    fs::read_to_string(file.path())
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

fn numbers(range: std::ops::Range<u64>) -> Vec<u64> {
    range.collect()
}

#[test]
fn a_pipeline_is_compiled_once_and_the_next_start_compiles_nothing() {
    let mac = Mac::new();
    assert_eq!(mac.play(0..300), numbers(0..300));
    assert_eq!(mac.files("metallib").len(), 3);
    let before = mac.contents();
    assert_eq!(mac.play(0..300), NONE);
    assert_eq!(mac.contents(), before);
}

#[test]
fn compiles_on_many_threads_are_all_kept() {
    let mac = Mac::new();
    let archives = mac.start(StandIn::default());
    thread::scope(|threads| {
        for first in 0..8 {
            let archives = &archives;
            threads.spawn(move || {
                (first..2000)
                    .step_by(8)
                    .for_each(|n| assert_eq!(archives.create(n, n), Ok(n)))
            });
        }
    });
    archives.stop(LONG);
    assert_eq!(mac.play(0..2000), NONE);
}

#[test]
fn a_pipeline_that_spoils_its_batch_is_found_by_halving_and_remembered() {
    let mac = Mac::new();
    let metal = || StandIn {
        unsavable: vec![41],
        ..StandIn::default()
    };
    let compiles = mac.play_on(metal(), 0..BATCH).len();
    assert!(compiles <= 3 * BATCH_PIPELINES, "{compiles}");
    let before = mac.contents();
    assert_eq!(mac.play_on(metal(), 0..BATCH), [41]);
    assert_eq!(mac.contents(), before);
}

#[test]
fn any_mix_of_refusals_costs_only_the_refused() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.u64(1..300);
        let mut some = || {
            (0..random.usize(..6))
                .map(|_| random.u64(..count))
                .collect::<Vec<_>>()
        };
        let (unaddable, unsavable) = (some(), some());
        let metal = || StandIn {
            unaddable: unaddable.clone(),
            unsavable: unsavable.clone(),
            ..StandIn::default()
        };
        let mac = Mac::new();
        mac.play_on(metal(), 0..count);
        let refused: Vec<_> = (0..count)
            .filter(|n| unaddable.contains(n) || unsavable.contains(n))
            .collect();
        assert_eq!(mac.play_on(metal(), 0..count), refused, "seed {seed}");
        assert!(
            mac.summary()
                .contains(&format!("({} refused)", refused.len())),
            "seed {seed}"
        );
    }
}

#[test]
fn halving_never_compiles_a_giant_again() {
    for (culprit, second_start, third_start) in [(9, vec![9], vec![9]), (3, vec![3, 9], vec![3])] {
        let mac = Mac::new();
        let play = || {
            mac.play_on(
                StandIn {
                    slow: vec![9],
                    unsavable: vec![culprit],
                    ..StandIn::default()
                },
                0..10,
            )
        };
        assert_eq!(play().iter().filter(|&&pipeline| pipeline == 9).count(), 1);
        assert_eq!((play(), play()), (second_start, third_start));
    }
}

#[test]
fn a_metal_that_saves_nothing_blames_no_pipeline() {
    let mac = Mac::new();
    mac.play_on(
        StandIn {
            unsavable: numbers(0..1000),
            ..StandIn::default()
        },
        0..1000,
    );
    assert_eq!(mac.contents().len(), 0);
}

#[test]
fn a_pipeline_that_fails_gives_metals_own_error_and_is_not_held_against_it() {
    let mac = Mac::new();
    let archives = mac.start(StandIn {
        broken: vec![1],
        ..StandIn::default()
    });
    assert_eq!(archives.create(7, 1), Err("too many registers".into()));
    assert_eq!(archives.create(7, 2), Ok(2));
    archives.stop(LONG);
    assert!(mac.summary().starts_with("1 pipelines (0 refused)"));
}

#[test]
fn a_pipeline_that_kills_the_service_does_so_once_a_try_and_spares_its_batch() {
    let mac = Mac::new();
    let archives = mac.start(StandIn {
        killers: vec![2],
        ..StandIn::default()
    });
    let made = [1, 2, 3].map(|pipeline| archives.create(pipeline, pipeline));
    assert_eq!(made, [Ok(1), Err(LOST.into()), Ok(3)]);
    archives.stop(LONG);
    assert_eq!(*archives.metal.compiled.lock(), [1, 2, 3]);
    assert_eq!(mac.play(1..4), [2]);
}

#[test]
fn an_os_update_removes_the_files_once_with_one_line() {
    let mut mac = Mac::new();
    mac.play(0..300);
    fs::write(mac.own.join("theirs.metallib"), "not ours").unwrap();
    mac.stamp.os = "25B78".into();
    assert!(mac.summary().contains("3 batches for another OS build"));

    let lines = logged(|| assert_eq!(mac.play(0..300), numbers(0..300)));
    assert!(
        matches!(&lines[..], [line] if line.contains("removed 3 Metal archives")),
        "{lines:?}"
    );
    assert_eq!(mac.files("metallib").len(), 3 + 1);
    assert_eq!(logged(|| assert_eq!(mac.play(0..300), NONE)), [""; 0]);
}

#[test]
fn two_gpus_share_a_folder() {
    let mut mac = Mac::new();
    for (gpu, compiles) in [("Intel", 5), ("AMD", 5), ("Intel", 0), ("AMD", 0)] {
        mac.stamp.gpu = gpu.into();
        assert_eq!(mac.play(0..5).len(), compiles);
    }
}

#[test]
fn a_damaged_file_costs_its_own_batch_once_and_never_reaches_metal() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes[0] ^= 1,
        Vec::clear,
    ];
    for extension in ["metallib", "index"] {
        for damage in damages {
            let mac = Mac::new();
            mac.play(0..300);
            let file = &mac.files(extension)[1];
            let mut bytes = fs::read(file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();

            assert_eq!(
                logged(|| assert_eq!(mac.play(0..300), numbers(BATCH..2 * BATCH))).len(),
                1
            );
            assert_eq!(mac.play(0..300), NONE);
            assert_eq!(mac.contents().len(), 6);
        }
    }
}

#[test]
fn bundled_archives_serve_beside_the_players_own_and_are_never_changed() {
    let (studio, mut player) = (Mac::new(), Mac::new());
    studio.play(0..200);
    fs::write(&studio.files("metallib")[1], "cut off").unwrap();
    let bundle = studio.contents();

    player.bundled = Some(studio.own.clone());
    assert_eq!(player.play(0..250), numbers(BATCH..250));
    assert_eq!(player.play(0..250), NONE);
    player.stamp.os = "25B78".into();
    assert_eq!(player.play(0..250), numbers(0..250));
    assert_eq!(logged(|| assert_eq!(player.play(0..250), NONE)), [""; 0]);

    player.own = studio.own.join(".");
    assert_eq!(player.play(0..5), numbers(0..5));
    assert_eq!(studio.contents(), bundle);
}

#[test]
fn a_changed_pipeline_under_an_old_key_replaces_the_old_one() {
    let mac = Mac::new();
    mac.play([1]);
    for compiled in [vec![99], vec![]] {
        let archives = mac.start(StandIn::default());
        assert_eq!(archives.create(1, 99), Ok(99));
        archives.stop(LONG);
        assert_eq!(*archives.metal.compiled.lock(), compiled);
    }
    assert_eq!(mac.files("metallib").len(), 1);
}

#[test]
fn a_pipeline_made_twice_is_stored_once() {
    let mac = Mac::new();
    mac.play([1, 2, 1]);
    assert!(mac.summary().starts_with("2 pipelines"));
}

#[test]
fn without_a_folder_or_without_archives_every_pipeline_is_still_made() {
    let mac = Mac::new();
    fs::write(&mac.own, "a file in the folder's place").unwrap();
    assert_eq!(
        logged(|| assert_eq!(mac.play(0..5), numbers(0..5))).len(),
        1
    );

    let (mac, metal) = (
        Mac::new(),
        StandIn {
            opens_nothing: true,
            ..StandIn::default()
        },
    );
    assert_eq!(
        logged(|| assert_eq!(mac.play_on(metal, 0..5), numbers(0..5))).len(),
        1
    );

    let archives = mac.start(StandIn::default());
    fs::remove_dir(&mac.own).unwrap();
    (0..300).for_each(|n| assert_eq!(archives.create(n, n), Ok(n)));
    archives.stop(LONG);
    assert_eq!(*archives.metal.compiled.lock(), numbers(0..300));
}

#[test]
fn a_full_folder_is_read_but_not_added_to() {
    let mac = Mac::new();
    mac.play(0..5);
    let name = folder::BatchName::reserve(&mac.own, 9).unwrap();
    let stamp = mac.stamp.clone();
    name.write_index(&folder::Index {
        stamp,
        keys: vec![],
        refused: vec![77],
        bytes: MAX_FOLDER_BYTES,
        checksum: 0,
    })
    .unwrap();
    assert_eq!((mac.play(0..6), mac.play(0..6)), (vec![5], vec![5]));
}

#[test]
fn an_old_batch_is_saved_without_a_stop() {
    let mac = Mac::new();
    let archives = mac.start(StandIn::default());
    archives.create(1, 1).unwrap();
    archives.metal.seconds.store(MAX_AGE.as_secs(), SeqCst);
    let started = Instant::now();
    while mac.files("index").is_empty() {
        assert!(started.elapsed() < LONG);
        thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(mac.play([1]), NONE);
}

#[test]
fn stopping_does_not_outwait_its_timeout() {
    let mac = Mac::new();
    let archives = mac.start(StandIn::default());
    let stuck = archives.metal.disk.lock();
    archives.create(1, 1).unwrap();
    archives.stop(Duration::from_millis(10));
    assert_eq!(archives.create(2, 2), Ok(2));
    assert!(mac.files("index").is_empty());
    drop(stuck);
    archives.stop(LONG);
    assert_eq!(mac.play([1, 2]), [2]);
}

#[test]
fn a_file_without_an_index_is_removed_once_no_one_can_be_writing_it() {
    let mac = Mac::new();
    mac.play([]);
    let [old, young] = [1, 2].map(|number| {
        folder::BatchName::reserve(&mac.own, number)
            .unwrap()
            .archive()
    });
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);
    fs::File::options()
        .write(true)
        .open(old)
        .unwrap()
        .set_modified(yesterday)
        .unwrap();
    mac.play([]);
    assert_eq!(mac.files("metallib"), [young]);
}

#[test]
fn few_archives_are_open_at_once() {
    let (mac, count) = (Mac::new(), MAX_OPEN as u64 + 10);
    mac.play_on(
        StandIn {
            slow: numbers(0..count),
            ..StandIn::default()
        },
        0..count,
    );
    let archives = mac.start(StandIn::default());
    (0..count)
        .chain(0..count)
        .for_each(|n| assert_eq!(archives.create(n, n), Ok(n)));
    assert_eq!(*archives.metal.compiled.lock(), NONE);
    assert_eq!(
        Arc::strong_count(&archives.metal.open_archives),
        1 + MAX_OPEN
    );
}

/// Version 0.1 wrote the samples, for pipelines 0 to 5 on a Metal that would not archive 3.
#[test]
fn a_folder_of_the_first_format_opens_whole_and_is_added_to() {
    let mac = Mac::new();
    fs::create_dir(&mac.own).unwrap();
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/apple/samples");
    for file in fs::read_dir(samples).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), mac.own.join(file.file_name())).unwrap();
    }
    let before = mac.contents();
    assert!(mac.summary().starts_with("5 pipelines (1 refused)"));
    assert_eq!(mac.play(0..6), [3]);
    assert_eq!(mac.contents(), before);
    assert_eq!((mac.play(0..7), mac.play(0..7)), (vec![3, 6], vec![3]));
}

#[test]
fn a_batch_that_is_not_proved_damaged_is_kept() {
    let mac = Mac::new();
    mac.play(0..5);
    let before = mac.contents();
    let out_of_files = StandIn {
        opens_nothing: true,
        ..StandIn::default()
    };
    assert_eq!(mac.play_on(out_of_files, 0..5), numbers(0..5));
    assert_eq!(mac.contents(), before);

    let index = &mac.files("index")[0];
    let mut newer = before[index].clone();
    newer[12] += 1;
    fs::write(index, &newer).unwrap();
    assert_eq!(mac.play(0..5), numbers(0..5));
    assert_eq!(mac.contents()[index], newer);
    assert_eq!(mac.files("metallib").len(), 2);
}
