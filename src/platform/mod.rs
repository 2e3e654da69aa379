//! What differs between operating systems: thread priority, memory, the clock and Metal.
//!
//! The Apple code is type-checked but has not run on a Mac.

pub(crate) mod crash;
#[cfg(unix)]
pub(crate) mod exit;
mod memory;
#[cfg(any(target_os = "linux", target_os = "android", test))]
mod procfs;
#[cfg(unix)]
mod unix;

#[cfg(target_vendor = "apple")]
mod apple;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod linux;
#[cfg(windows)]
mod windows;
#[cfg(target_vendor = "apple")]
use apple as os;
#[cfg(any(target_os = "linux", target_os = "android"))]
use linux as os;
#[cfg(windows)]
use windows as os;

pub(crate) mod metal;

use std::cell::Cell;
use std::time::Duration;

pub use memory::{Memory, Pressure};
pub use metal::{CacheDirError, MetalSettings, set_metal_cache_dir};
pub(crate) use metal::{GpuId, service_width};

/// How much a thread yields to the game's own threads.
///
/// | | Apple | Linux | Windows |
/// |---|---|---|---|
/// | `Default` | QoS class default | the thread's own nice value | normal |
/// | `Utility` | QoS class utility | nice +10 | below normal |
/// | `Background` | QoS class background | nice +19 | lowest |
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Qos {
    /// For work that someone waits for.
    Default,
    /// For work behind the game.
    Utility,
    /// Lower still. Metal is reported to compile about six times slower at this class.
    Background,
}

thread_local! {
    static QOS: Cell<Option<Qos>> = const { Cell::new(None) };
}

/// Linux lets only a privileged thread rise again, and a new thread starts at its parent's level.
pub(crate) const PRIORITY_CAN_RISE: bool = !cfg!(any(target_os = "linux", target_os = "android"));

/// Sets the calling thread's priority, with no system call when it is unchanged.
///
/// On Linux it may not rise again.
pub fn set_thread_qos(qos: Qos) {
    if QOS.replace(Some(qos)) != Some(qos)
        && let Err(error) = os::set_thread_qos(qos)
    {
        tracing::debug!("this thread's priority was not set to {qos:?}: {error}");
    }
}

/// Reads how much memory is left, within the limits of this process's container or job.
///
/// Returns `None` if the system does not say. About one call a second is enough: macOS answers
/// more frequent ones from a stale copy.
pub fn memory() -> Option<Memory> {
    os::memory()
}

/// Time since an arbitrary start. It never goes back, and stands still while the machine sleeps.
pub(crate) fn awake_time() -> Duration {
    os::awake_time()
}

/// Processor time that the calling thread has used. Windows counts it in steps of about 16 ms.
pub(crate) fn thread_cpu_time() -> Option<Duration> {
    #[cfg(unix)]
    use unix as os;
    os::thread_cpu_time()
}

/// Names the operating system closely enough that an update changes the text.
pub(crate) fn os_build() -> String {
    let build = os::build().unwrap_or_else(|| "unknown".to_owned());
    format!("{} {build}", std::env::consts::OS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_machine_reports_its_memory() {
        let memory = memory().unwrap();
        assert!(memory.available_bytes > 0 && memory.available_bytes <= memory.total_bytes);
    }

    #[test]
    fn the_clock_runs_while_only_the_thread_sleeps() {
        let before = awake_time();
        std::thread::sleep(Duration::from_millis(20));
        assert!(awake_time() - before >= Duration::from_millis(15));
    }

    #[test]
    fn processor_time_counts_work_and_not_waiting() {
        let before = thread_cpu_time().unwrap();
        std::thread::sleep(Duration::from_millis(100));
        let rested = thread_cpu_time().unwrap();
        assert!(rested - before < Duration::from_millis(50));
        assert!((0..100_000_000).any(|_| thread_cpu_time().unwrap() > rested));
    }

    #[test]
    fn the_os_build_has_a_version() {
        assert!(os_build().contains(|c: char| c.is_ascii_digit()));
    }
}
