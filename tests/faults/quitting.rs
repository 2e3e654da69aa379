//! Quitting at the worst moments. The tests' bounds are generous; `measure` gives the real times.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use vk_precompile::{Config, FailureKind, Goal, Pipeline};

use crate::harness::Folder;
use crate::{Gate, LARGE_GAME, giant, numbered, program_key, shut_down_cleanly, start, workers};

const DEADLINE: Duration = Duration::from_millis(200);
const GENEROUS: Duration = Duration::from_secs(10);

fn all_shut_down(pipelines: &[Pipeline]) -> bool {
    let kind = |pipeline: &Pipeline| pipeline.outcome()?.err().map(|failure| failure.kind());
    pipelines
        .iter()
        .all(|pipeline| kind(pipeline) == Some(FailureKind::ShutDown))
}

fn quit_with_giants_in_flight() -> Duration {
    let (gate, giants) = (Arc::<Gate>::default(), [giant(1), giant(2)]);
    let closed = gate.lock.write();
    let config = Config {
        goal: Goal::FinishAll,
        giant_room_mb: 0,
        ..workers(3)
    };
    let (mock, precompiler) = start(gate.model(|_| true), config);
    let mut queued: Vec<_> = giants.map(|giant| precompiler.submit(giant)).into();
    gate.wait_for(2);
    queued.push(precompiler.submit(numbered(0)));
    gate.wait_for(3);
    queued.extend((1..LARGE_GAME).map(|number| precompiler.submit(numbered(number))));

    let took = std::thread::scope(|scope| {
        let dispatch = scope.spawn(|| queued[0].get());
        let began = Instant::now();
        assert_eq!(precompiler.shutdown(DEADLINE).unwrap_err().in_flight, 3);
        let took = began.elapsed();
        assert_eq!(
            dispatch.join().unwrap().unwrap_err().kind(),
            FailureKind::ShutDown
        );
        took
    });
    assert!(all_shut_down(&queued) && all_shut_down(&[precompiler.submit(numbered(LARGE_GAME))]));
    drop(closed);
    shut_down_cleanly(&precompiler, &mock);
    assert_eq!(mock.compiler().report().programs, 3);
    took
}

/// Without `handles`, the precompiler owns each description, and has to free it.
fn quit_with_none_in_flight(handles: bool) -> Duration {
    let folder = Folder::new();
    let config = Config {
        no_warm: true,
        state_dir: Some(folder.path("state")),
        ..workers(3)
    };
    let (mock, precompiler) = start(Arc::<Gate>::default().model(|_| false), config);
    let mut queued = Vec::new();
    for description in (0..LARGE_GAME).map(numbered) {
        match handles {
            true => queued.push(precompiler.submit(description)),
            false => precompiler.prewarm(description),
        }
    }
    let began = Instant::now();
    shut_down_cleanly(&precompiler, &mock);
    let took = began.elapsed();
    assert!(all_shut_down(&queued));
    assert_eq!(mock.compiler().report().programs, 0);
    took
}

#[test]
fn with_giants_in_flight_a_large_game_quits_at_its_deadline_and_is_told_so() {
    assert!((DEADLINE..GENEROUS).contains(&quit_with_giants_in_flight()));
}

#[test]
fn with_nothing_in_flight_a_large_game_quits_at_once() {
    assert!(quit_with_none_in_flight(true) < GENEROUS);
}

#[test]
#[ignore = "a measurement: run it with --release and --nocapture"]
fn measure() {
    let show = |what: &str, quit: &dyn Fn() -> Duration| {
        let mut times = [(); 5].map(|()| quit());
        times.sort();
        println!("{what}: median {:.1?}, worst {:.1?}", times[2], times[4]);
    };
    show(
        "giants in flight, 200 ms allowed",
        &quit_with_giants_in_flight,
    );
    show("none in flight, submitted", &|| {
        quit_with_none_in_flight(true)
    });
    show("none in flight, prewarmed", &|| {
        quit_with_none_in_flight(false)
    });
}

#[test]
fn a_compile_that_ends_within_the_deadline_is_waited_for() {
    let (gate, key) = (Arc::<Gate>::default(), program_key(&numbered(0)));
    let closed = gate.lock.write();
    let (mock, precompiler) = start(gate.model(move |program| program == key), workers(1));
    let pipeline = precompiler.submit(numbered(0));
    gate.wait_for(1);
    std::thread::scope(|scope| {
        scope.spawn(|| shut_down_cleanly(&precompiler, &mock));
        assert_eq!(pipeline.get().unwrap_err().kind(), FailureKind::ShutDown);
        drop(closed);
    });
}

#[test]
fn ctrl_c_stops_a_replay_and_keeps_its_history() {
    let folder = Folder::new();
    let slow = |seed| crate::harness::compute(crate::Shader::compute(seed, 4000));
    folder.archive("game.foz", &(0..600).map(slow).collect::<Vec<_>>());
    let mut command = folder.command("replay game.foz --json --workers 1 --state-dir state");
    // Each compile is then logged as it ends.
    command.env("RX_VK_SLOW_COMPILE_S", "0.000001");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let log = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut compiles = log.filter(|line| line.contains("slow compile"));
    compiles.nth(9).unwrap();

    let began = Instant::now();
    // SAFETY: it takes no pointers, and the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    compiles.for_each(drop);
    let output = child.wait_with_output().unwrap();
    assert!(began.elapsed() < GENEROUS);
    assert_eq!(output.status.code(), Some(130));
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    let built = result["built"].as_u64().unwrap();
    assert!(
        built >= 10 && result["unfinished"] == 600 - built,
        "{result}"
    );

    let files = std::fs::read_dir(folder.path("state"))
        .unwrap()
        .map(Result::unwrap);
    let history = files.filter(|file| file.file_name().to_string_lossy().contains("history"));
    let bytes: u64 = history.map(|file| file.metadata().unwrap().len()).sum();
    // A record is longer than its two checksum and length words and its key.
    assert!(
        bytes > built * 16,
        "{bytes} bytes of history for {built} compiles"
    );
}

#[test]
fn dropping_the_precompiler_leaves_a_built_pipeline_to_its_handles() {
    let config = Config {
        no_warm: true,
        ..workers(2)
    };
    let (mock, precompiler) = start(Arc::<Gate>::default().model(|_| false), config);
    let [built, queued] = [0, 1].map(|number| precompiler.submit(numbered(number)));
    let (raw, clone) = (built.get().unwrap(), built.clone());
    drop((precompiler, built));
    assert!(all_shut_down(&[queued]));
    assert!(mock.is_live(raw) && clone.try_get() == Some(raw));
    drop(clone);
    assert_eq!(mock.misuses_and_leaks(), [""; 0]);
}
