//! Every primitive that the runtime's threads meet at, in one place, so that shuttle can stand in.

#[cfg(not(all(test, shuttle)))]
pub use {
    crossbeam_channel as channel,
    parking_lot::{Condvar, Mutex, MutexGuard},
    std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64},
    std::{thread, thread_local},
};

#[cfg(all(test, shuttle))]
pub use {
    super::tests::shuttle_locks::{Condvar, Mutex, MutexGuard, channel},
    shuttle::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64},
    shuttle::{thread, thread_local},
};
