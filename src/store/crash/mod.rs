//! Marks the journal when a thread takes the process down in the middle of a compile.
//!
//! A forced quit runs no code of ours, and a crash on another thread finds no slot. So a mark
//! means that the compile itself was at fault.

use std::fs::File;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};

use parking_lot::Mutex;

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

/// The most compiles watched at once, over all precompilers in the process.
pub(super) const SLOTS: usize = 1024;
pub(super) const MARK: u8 = 1;

/// A table rather than a thread-local, whose first use in a shared library may allocate.
static TABLE: [Slot; SLOTS] = [const { Slot::free() }; SLOTS];
/// No slot at or past this was ever taken. It keeps a fault that is not ours cheap.
static USED: AtomicUsize = AtomicUsize::new(0);
static WATCHES: AtomicU64 = AtomicU64::new(0);
static HOOKS: Mutex<usize> = Mutex::new(0);

/// Only the thread named in `thread` touches the other fields.
struct Slot {
    thread: AtomicUsize,
    file: AtomicPtr<File>,
    offset: AtomicU64,
    /// Tells the innermost compile when a closure builds another pipeline on its own thread.
    order: AtomicU64,
}

impl Slot {
    const fn free() -> Self {
        Self {
            thread: AtomicUsize::new(0),
            file: AtomicPtr::new(ptr::null_mut()),
            offset: AtomicU64::new(0),
            order: AtomicU64::new(0),
        }
    }
}

/// Tells the crash journal that the calling thread is taking the process down.
///
/// The precompiler sees crashes by itself, and passes them on to the handler that was there
/// before. Call this only from a crash handler that never lets a later one run, such as one that
/// ends in `_exit`. It is async-signal-safe, and does nothing on a thread that is not compiling.
pub fn note_crash() {
    let thread = os::thread_id();
    let innermost = TABLE
        .iter()
        .take(USED.load(Relaxed))
        .filter(|slot| slot.thread.load(Relaxed) == thread)
        .max_by_key(|slot| slot.order.load(Relaxed));
    let Some(slot) = innermost else { return };
    // SAFETY: a non-null pointer is the borrow of a `Watch` that is alive on this very thread.
    if let Some(file) = unsafe { slot.file.load(Acquire).as_ref() } {
        // Nothing more can be done about a failure here.
        let _ = crate::disk::folder::write_at(file, &[MARK], slot.offset.load(Relaxed));
    }
}

/// While it lives, a crash on this thread writes [`MARK`] into a file.
pub(super) struct Watch<'a> {
    slot: usize,
    /// The pointer keeps it on its thread.
    file: PhantomData<(&'a File, *const ())>,
}

impl<'a> Watch<'a> {
    /// `offset` places the mark, given the slot. `None` when every slot is taken.
    pub fn start(file: &'a File, offset: impl FnOnce(usize) -> u64) -> Option<Self> {
        os::prepare_thread();
        let thread = os::thread_id();
        let claim = |slot: &Slot| slot.thread.compare_exchange(0, thread, Acquire, Relaxed);
        let index = TABLE.iter().position(|slot| claim(slot).is_ok())?;
        USED.fetch_max(index + 1, Relaxed);
        let slot = &TABLE[index];
        slot.order.store(WATCHES.fetch_add(1, Relaxed), Relaxed);
        slot.offset.store(offset(index), Relaxed);
        slot.file.store(ptr::from_ref(file).cast_mut(), Release);
        Some(Self {
            slot: index,
            file: PhantomData,
        })
    }

    pub fn slot(&self) -> usize {
        self.slot
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        TABLE[self.slot].file.store(ptr::null_mut(), Release);
        TABLE[self.slot].thread.store(0, Release);
    }
}

/// Keeps the process's crash handlers hooked. The last one dropped puts them back.
pub(super) struct Hook(());

impl Hook {
    pub fn install() -> Self {
        let mut hooks = HOOKS.lock();
        if *hooks == 0 {
            os::install();
        }
        *hooks += 1;
        Self(())
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        let mut hooks = HOOKS.lock();
        *hooks -= 1;
        if *hooks == 0 {
            os::uninstall();
        }
    }
}
