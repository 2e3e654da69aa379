//! Settings of glibc's allocator, which the driver uses too. Elsewhere these do nothing.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use glibc::{before_compiles, before_threads};

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn before_threads() {}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn before_compiles() {}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    fn set(parameter: i32, value: i32) {
        // SAFETY: it takes no pointers, and locks the heap. A refusal leaves the default.
        unsafe { libc::mallopt(parameter, value) };
    }

    pub fn before_threads() {
        // A driver's set-up asks for large zeroed tables. Mapped apart, only what it touches counts.
        set(libc::M_MMAP_THRESHOLD, 256 << 10);
        // Setting that stops this from growing by itself, and the heap would shrink at every chance.
        set(libc::M_TRIM_THRESHOLD, 8 << 20);
        let mut limit = libc::rlimit {
            rlim_cur: libc::RLIM_INFINITY,
            rlim_max: libc::RLIM_INFINITY,
        };
        // SAFETY: `limit` is writable.
        unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
        if limit.rlim_cur != libc::RLIM_INFINITY {
            // A heap for each thread would take 64 MiB of what a large compile may need.
            set(libc::M_ARENA_MAX, 1);
        }
    }

    pub fn before_compiles() {
        // Each compile wants the last one's buffers again, and mapping them anew is slow.
        set(libc::M_MMAP_THRESHOLD, 4 << 20);
        // SAFETY: it only gives back free pages, here those that the set-up left and no worker would use.
        unsafe { libc::malloc_trim(0) };
    }
}
