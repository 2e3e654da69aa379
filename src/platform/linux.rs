//! Linux and Android.

use std::time::Duration;
use std::{fs, io};

use super::{Memory, Qos, procfs, unix};

thread_local! {
    /// Levels count from here, so that a game started under `nice` stays there.
    static FIRST_NICE: i32 = nice();
}

fn nice() -> i32 {
    // SAFETY: takes no pointers. On Linux, 0 names the calling thread alone.
    unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) }
}

pub(super) fn set_thread_qos(qos: Qos) -> io::Result<()> {
    let step = match qos {
        Qos::Default => 0,
        Qos::Utility => 10,
        Qos::Background => 19,
    };
    let nice = FIRST_NICE.with(|first| first + step);
    // SAFETY: takes no pointers. The kernel clamps the value.
    match unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, nice) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

pub(super) fn memory() -> Option<Memory> {
    // Mount points and the thread's name need not be UTF-8.
    procfs::memory(&|path| {
        String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
    })
}

pub(super) fn awake_time() -> Duration {
    // Unlike CLOCK_BOOTTIME, this one leaves out time spent suspended.
    unix::read_clock(libc::CLOCK_MONOTONIC).unwrap_or_default()
}

pub(super) fn build() -> Option<String> {
    Some(
        fs::read_to_string("/proc/sys/kernel/osrelease")
            .ok()?
            .trim()
            .to_owned(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_calling_thread_is_lowered() {
        let before = nice();
        let levels = std::thread::spawn(|| {
            [Qos::Default, Qos::Utility, Qos::Utility, Qos::Background].map(|qos| {
                crate::platform::set_thread_qos(qos);
                nice()
            })
        });
        assert_eq!(
            levels.join().unwrap(),
            [0, 10, 10, 19].map(|step| (before + step).min(19))
        );
        assert_eq!(nice(), before);
    }
}
