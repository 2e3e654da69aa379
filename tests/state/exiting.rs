//! A game that calls `exit` with compiles in flight.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use tempfile::tempdir;
use vk_precompile::Config;
use vk_precompile::sim::Persona;

use crate::crashes::{CULPRIT, end_of, fault, is_set_aside};
use crate::hosts::{Game, child, id, ids, prewarmed};
use crate::support::wait_until;
use crate::{config, pipeline};

const STATUS: i32 = 7;

static IS_COMPILING: AtomicBool = AtomicBool::new(false);
static DRIVER_IS_GONE: AtomicBool = AtomicBool::new(false);

extern "C" fn take_the_driver_apart() {
    DRIVER_IS_GONE.store(true, SeqCst);
    std::thread::sleep(Duration::from_millis(200));
}

/// Exits during a compile that takes this long, and that faults if the driver goes first.
fn exit_during_a_compile(config: Config, compile: Duration) -> ! {
    // SAFETY: the handler is a plain function of this program.
    unsafe { libc::atexit(take_the_driver_apart) };
    let culprit = id(CULPRIT);
    let game = Game::with(Persona::Plain, config, move |program| {
        let began = std::time::Instant::now();
        while program == culprit && began.elapsed() < compile {
            IS_COMPILING.store(true, SeqCst);
            DRIVER_IS_GONE.load(SeqCst).then(fault);
            std::thread::sleep(Duration::from_millis(1));
        }
        None
    });
    game.present();
    game.play(pipeline(0));
    (1..8).for_each(|seed| game.prewarm(pipeline(seed)));
    wait_until("the compile has begun", || IS_COMPILING.load(SeqCst));
    std::process::exit(STATUS)
}

#[test]
fn an_exit_waits_for_a_short_compile_and_saves_the_list() {
    if let Some((folder, _)) = child::role() {
        let config = Config {
            crash_handlers: false,
            ..config(&folder)
        };
        exit_during_a_compile(config, Duration::from_millis(200));
    }
    let folder = tempdir().unwrap();
    assert_eq!(end_of(folder.path(), "").code(), Some(STATUS));
    assert_eq!(prewarmed(folder.path()), ids([0]));
}

#[test]
fn a_compile_that_outlasts_the_exit_neither_crashes_it_nor_is_blamed() {
    if let Some((folder, role)) = child::role() {
        let state_dir = (role == "folder").then(|| folder.clone());
        exit_during_a_compile(
            Config {
                state_dir,
                ..config(&folder)
            },
            Duration::MAX,
        );
    }
    let folder = tempdir().unwrap();
    for role in ["no folder", "folder", "folder"] {
        assert_eq!(end_of(folder.path(), role).code(), Some(STATUS), "{role}");
    }
    assert!(!is_set_aside(folder.path()));
}
