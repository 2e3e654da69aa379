//! Every primitive that the runtime's threads meet at, in one place.

pub use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
pub use std::sync::mpsc;
pub use std::{thread, thread_local};

pub use parking_lot::{Condvar, Mutex, MutexGuard};
