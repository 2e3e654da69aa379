//! What a start makes of the last one's death, with child processes that really die.

use std::ffi::c_int;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use tempfile::tempdir;
use vk_precompile::sim::Persona;
use vk_precompile::{FailureKind, Program, Request};

use crate::hosts::{Game, child, id, ids, sorted};
use crate::{LONG, compute, config, pipeline, support};

pub const CULPRIT: u64 = 3;

/// Builds eight pipelines, and runs `trouble` inside the driver's compile of the culprit.
pub fn game(folder: &Path, trouble: impl Fn() + Send + Sync + 'static) -> Game {
    let culprit = id(CULPRIT);
    let game = Game::with(Persona::Plain, config(folder), move |program| {
        (program == culprit).then(&trouble).and(None)
    });
    for seed in 0..8 {
        game.prewarm(Request::from(pipeline(seed)).named(format!("effect {seed}")));
    }
    game
}

pub fn end_of(folder: &Path, role: &str) -> ExitStatus {
    child::spawn(folder, role)
        .wait_with_output()
        .unwrap()
        .status
}

pub fn is_set_aside(folder: &Path) -> bool {
    let mut built = sorted(game(folder, || {}).finish());
    // The others are controls.
    built.retain(|program| ids(0..8).contains(program));
    let others = ids((0..8).filter(|&seed| seed != CULPRIT));
    assert!(built == others || built == ids(0..8));
    built == others
}

pub fn fault() {
    // SAFETY: none. Page zero is never mapped, so this is the crash under test.
    unsafe {
        libc::memset(
            std::hint::black_box(8 as *mut _),
            1,
            std::hint::black_box(1),
        )
    };
}

pub fn kill() {
    // SAFETY: it has no preconditions.
    unsafe { libc::raise(libc::SIGKILL) };
}

fn overflow_stack(depth: usize) -> usize {
    let frame = std::hint::black_box([depth as u8; 1 << 16]);
    if depth == usize::MAX {
        0
    } else {
        overflow_stack(depth + 1) + usize::from(frame[0])
    }
}

pub fn handle(signal: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: the handlers below are async-signal-safe.
    unsafe { libc::signal(signal, handler as libc::sighandler_t) };
}

#[test]
fn by_the_third_start_the_game_comes_up_and_names_the_pipeline() {
    if let Some((folder, how)) = child::role() {
        let log = support::log();
        let game = game(&folder, move || match &*how {
            "fault" => fault(),
            "abort" => std::process::abort(),
            "overflow" => _ = overflow_stack(0),
            _ => std::process::exit(3),
        });
        assert!(game.wait_for_handoff(LONG));
        let failure = game.submit(pipeline(CULPRIT)).get().unwrap_err();
        assert_eq!(failure.kind(), FailureKind::SetAside);
        assert_eq!(game.finish().len(), 7);
        return assert_eq!(log.containing("\"effect 3\" failed: \"set aside").len(), 1);
    }
    for how in ["fault", "abort", "overflow", "exit"] {
        let folder = tempdir().unwrap();
        for _ in 0..2 {
            let end = end_of(folder.path(), how);
            assert!(
                end.signal().is_some() || end.code() == Some(3),
                "{how}: {end}"
            );
        }
        child::run(folder.path(), how);
        child::run(folder.path(), how);
    }
}

#[test]
fn no_number_of_forced_quits_sets_a_healthy_pipeline_aside() {
    if let Some((folder, _)) = child::role() {
        game(&folder, || {
            println!("\ncompiling");
            std::thread::sleep(LONG);
        })
        .finish();
        return;
    }
    let folder = tempdir().unwrap();
    for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGABRT].repeat(3) {
        let mut game = child::spawn(folder.path(), "");
        let mut lines = BufReader::new(game.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap() == "compiling"));
        // SAFETY: it is our own child, which has not been waited for.
        unsafe { libc::kill(game.id() as i32, signal) };
        assert_eq!(game.wait().unwrap().signal(), Some(signal));
    }
    assert!(!is_set_aside(folder.path()));
}

#[test]
fn a_crash_on_another_thread_sets_nothing_aside() {
    if let Some((folder, _)) = child::role() {
        game(&folder, || std::thread::spawn(fault).join().unwrap()).finish();
        return;
    }
    let folder = tempdir().unwrap();
    for _ in 0..3 {
        assert_eq!(end_of(folder.path(), "").signal(), Some(libc::SIGSEGV));
    }
    assert!(!is_set_aside(folder.path()));
}

#[test]
fn what_was_in_flight_runs_by_itself_once() {
    if let Some((folder, _)) = child::role() {
        game(&folder, kill).finish();
        return;
    }
    let folder = tempdir().unwrap();
    assert_eq!(end_of(folder.path(), "").signal(), Some(libc::SIGKILL));
    let has_company = |patience| {
        let (began, has_begun) = std::sync::mpsc::channel();
        let (end, may_end) = std::sync::mpsc::channel::<()>();
        let may_end = std::sync::Mutex::new(may_end);
        let game = game(folder.path(), move || {
            began.send(()).unwrap();
            _ = may_end.lock().unwrap().recv();
        });
        has_begun.recv().unwrap();
        let other = game.submit(pipeline(20));
        let deadline = std::time::Instant::now() + patience;
        support::wait_until("the other is built", || {
            other.outcome().is_some() || std::time::Instant::now() > deadline
        });
        let has_company = other.outcome().is_some();
        drop(end);
        game.finish();
        has_company
    };
    assert!(!has_company(Duration::from_millis(300)));
    assert!(has_company(LONG / 2));
}

#[test]
fn an_orderly_quit_and_a_running_game_leave_no_suspects() {
    let folder = tempdir().unwrap();
    let (began, has_begun) = std::sync::mpsc::channel();
    let (end, may_end) = std::sync::mpsc::channel::<()>();
    let may_end = std::sync::Mutex::new(may_end);
    let running = game(folder.path(), move || {
        began.send(()).unwrap();
        _ = may_end.lock().unwrap().recv();
    });
    has_begun.recv().unwrap();
    let count = |part: &str| {
        let files = std::fs::read_dir(folder.path()).unwrap();
        files
            .filter(|file| {
                file.as_ref()
                    .unwrap()
                    .file_name()
                    .to_string_lossy()
                    .contains(part)
            })
            .count()
    };
    Game::start(folder.path()).finish();
    assert_eq!((count("journal"), count("incidents")), (1, 0));
    running.shutdown(Duration::from_millis(10)).unwrap_err();
    support::wait_until("the journal is removed", || count("journal") == 0);
    drop(end);
    running.shutdown(LONG).unwrap();
}

#[test]
fn the_hosts_crash_handlers_run_whether_they_came_first_or_last() {
    extern "C" fn report(_: c_int) {
        // SAFETY: it is async-signal-safe.
        unsafe { libc::_exit(42) };
    }
    extern "C" fn note_and_report(signal: c_int) {
        vk_precompile::note_crash();
        report(signal);
    }
    if let Some((folder, when)) = child::role() {
        handle(libc::SIGSEGV, report);
        let crash = move || {
            if when == "last" {
                handle(libc::SIGSEGV, note_and_report);
            }
            fault();
        };
        game(&folder, crash).finish();
        return;
    }
    for when in ["first", "last"] {
        let folder = tempdir().unwrap();
        assert_eq!(
            [(); 2].map(|()| end_of(folder.path(), when).code()),
            [Some(42); 2]
        );
        assert!(is_set_aside(folder.path()));
    }
}

#[test]
fn a_signal_that_the_host_survives_is_no_crash_and_its_handler_is_put_back() {
    static CAUGHT: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn recover(_: c_int) {
        CAUGHT.fetch_add(1, SeqCst);
    }
    support::isolated::<&str>([], || {
        let folder = tempdir().unwrap();
        handle(libc::SIGFPE, recover);
        for _ in 0..3 {
            // SAFETY: the signal has a handler.
            let built = game(folder.path(), || _ = unsafe { libc::raise(libc::SIGFPE) }).finish();
            assert_eq!(built.len(), 8);
        }
        assert_eq!(CAUGHT.load(SeqCst), 3);
        // SAFETY: the default action is always valid.
        let last = unsafe { libc::signal(libc::SIGFPE, libc::SIG_DFL) };
        assert_eq!(last, recover as extern "C" fn(c_int) as libc::sighandler_t);
    });
}

#[test]
fn a_fault_that_the_host_recovers_from_is_no_crash_even_if_a_kill_follows() {
    extern "C" fn recover(_: c_int) {}
    /// Like a handler that jumps away, it never comes back to ours.
    extern "C" fn carry_on(_: c_int) {
        std::thread::sleep(Duration::from_millis(1500));
        kill();
    }
    if let Some((folder, how)) = child::role() {
        handle(
            libc::SIGFPE,
            if how == "returns" { recover } else { carry_on },
        );
        let fault_and_kill = || {
            // SAFETY: the signal has a handler.
            unsafe { libc::raise(libc::SIGFPE) };
            kill();
        };
        game(&folder, fault_and_kill).finish();
        return;
    }
    for how in ["returns", "jumps"] {
        let folder = tempdir().unwrap();
        for _ in 0..3 {
            assert_eq!(end_of(folder.path(), how).signal(), Some(libc::SIGKILL));
        }
        assert!(!is_set_aside(folder.path()), "{how}");
    }
}

#[test]
fn a_translator_that_crashes_is_set_aside_too() {
    let Some((folder, _)) = child::role() else {
        let folder = tempdir().unwrap();
        assert_eq!(
            [(); 2].map(|()| end_of(folder.path(), "").signal()),
            [Some(libc::SIGABRT); 2]
        );
        return child::run(folder.path(), "");
    };
    let game = Game::start(&folder);
    let pipeline = game.submit(compute(Program::translated(1, 1, || std::process::abort())));
    assert!(
        pipeline
            .get()
            .unwrap_err()
            .to_string()
            .contains("set aside")
    );
}
