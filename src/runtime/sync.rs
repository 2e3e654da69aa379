//! Every primitive that the runtime's threads meet at, in one place, so that shuttle can stand in.

#[cfg(not(all(test, shuttle)))]
pub use {
    parking_lot::{Condvar, Mutex, MutexGuard},
    std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64},
    std::sync::mpsc,
    std::{thread, thread_local},
};

#[cfg(all(test, shuttle))]
pub use {
    super::tests::shuttle_locks::{Condvar, Mutex, MutexGuard},
    shuttle::sync::atomic::{AtomicBool, AtomicU32, AtomicU64},
    shuttle::sync::mpsc,
    shuttle::{thread, thread_local},
};
