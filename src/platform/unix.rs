//! What Linux and Apple's systems share.

use std::time::Duration;

pub(super) fn read_clock(clock: libc::clockid_t) -> Option<Duration> {
    let mut now = libc::timespec::default();
    // SAFETY: `now` is writable.
    let status = unsafe { libc::clock_gettime(clock, &mut now) };
    (status == 0).then(|| Duration::new(now.tv_sec as u64, now.tv_nsec as u32))
}

pub(super) fn thread_cpu_time() -> Option<Duration> {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}
