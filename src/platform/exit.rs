//! Hears that the process is exiting, before the driver's exit handlers run under its compiles.
//!
//! Windows needs none of this: it ends all other threads before a library's exit handlers run.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::crash;

/// Long enough for any exit to end. If one waits for the stopped thread, a crash beats a hang.
const LONGEST_STOP: Duration = Duration::from_secs(5);

/// The process that listens, which a forked child is not, and what it wants called.
static LISTENER: OnceLock<(u32, fn())> = OnceLock::new();
static EXITING_THREAD: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
    /// The exiting thread's destructors run before every exit handler.
    static ON_MAIN_THREAD: ExitSign = const { ExitSign };
}

struct ExitSign;

impl Drop for ExitSign {
    fn drop(&mut self) {
        on_exit();
    }
}

/// Has `wind_down` called once, when a thread that is not a worker exits the process.
pub(crate) fn listen(wind_down: fn()) {
    LISTENER.get_or_init(|| (std::process::id(), wind_down));
    stay_first();
    if is_main_thread() {
        // It fails only if the thread is already ending.
        let _ = ON_MAIN_THREAD.try_with(|_| ());
    }
}

/// Exit handlers run last to first, and a driver adds its own while it compiles. So ours is added
/// again after compiles, ever more seldom.
pub(crate) fn stay_first() {
    static CALLS: AtomicU64 = AtomicU64::new(1);
    if CALLS.fetch_add(1, SeqCst).is_power_of_two() {
        // SAFETY: the C library runs the entry, or drops it, before it unloads this code.
        unsafe { libc::atexit(on_exit) };
    }
}

pub(crate) fn mark_worker() {
    IS_WORKER.set(true);
}

extern "C" fn on_exit() {
    let listener = LISTENER.get().filter(|(id, _)| *id == std::process::id());
    if IS_WORKER.get() {
        // Some shader compilers end a fatal error with `exit`.
        crash::note_crash();
    } else if let Some((_, wind_down)) = listener
        && EXITING_THREAD.swap(crash::thread_id(), SeqCst) == 0
    {
        let _ = std::panic::catch_unwind(wind_down);
    }
}

pub(super) fn has_begun() -> bool {
    EXITING_THREAD.load(SeqCst) != 0
}

/// Called at a fault. A compile that outlasts the exit faults once the driver's data is gone, so
/// its thread is stopped there, and the exit ends as the game meant it to.
///
/// A thread that is no worker may be the host's, so it is stopped only if the fault `is_fatal`.
pub(super) fn stop_if_exiting(is_fatal: bool) {
    let exiting = EXITING_THREAD.load(SeqCst);
    if exiting != 0 && exiting != crash::thread_id() && (is_fatal || IS_WORKER.get()) {
        std::thread::sleep(LONGEST_STOP);
    }
}

fn is_main_thread() -> bool {
    // SAFETY: these calls have no preconditions.
    unsafe {
        #[cfg(target_vendor = "apple")]
        return libc::pthread_main_np() == 1;
        #[cfg(not(target_vendor = "apple"))]
        return libc::syscall(libc::SYS_gettid) == libc::c_long::from(libc::getpid());
    }
}
