//! What Linux and Apple's systems share.

use std::time::Duration;

pub(super) fn read_clock(clock: libc::clockid_t) -> Option<Duration> {
    // SAFETY: the struct holds only integers. Not every libc 0.2 gives it a `Default`.
    let mut now: libc::timespec = unsafe { std::mem::zeroed() };
    // SAFETY: `now` is writable.
    let status = unsafe { libc::clock_gettime(clock, &mut now) };
    (status == 0).then(|| Duration::new(now.tv_sec as u64, now.tv_nsec as u32))
}

pub(super) fn thread_cpu_time() -> Option<Duration> {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}
