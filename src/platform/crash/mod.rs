//! Leaves marks in a file when the process crashes with compiles in flight.
//!
//! A forced quit runs no code of ours, so it leaves none. A fault that the host's own handler may
//! yet recover from leaves a tentative mark, which is wiped if the process lives on.

use std::fs::File;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;

use crate::disk::folder::write_at;
use crate::policy::Signal;

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
#[cfg(unix)]
use unix as os;
#[cfg(windows)]
use windows as os;

#[cfg(unix)]
pub(super) use os::thread_id;

/// The most tasks watched at once, over all precompilers in the process.
pub(crate) const SLOTS: usize = 1024;
/// A task's marks: for a crash on its own thread and on another, and the same again as tentative.
pub(crate) type Marks = [u8; 4];
const TENTATIVE: u64 = 2;
/// A process that is still running this long after a fault has recovered from it.
pub(crate) const RECOVERY: Duration = Duration::from_millis(250);

/// A table rather than a thread-local, whose first use in a shared library may allocate.
static TABLE: [Slot; SLOTS] = [const { Slot::free() }; SLOTS];
/// No slot at or past this was ever taken. It keeps a fault that is not ours cheap.
static USED: AtomicUsize = AtomicUsize::new(0);
static WATCHES: AtomicU64 = AtomicU64::new(0);
/// Threads that are writing marks. No watch ends meanwhile, so its file stays open.
static MARKING: AtomicUsize = AtomicUsize::new(0);
/// A forked child shares our files, but its crashes are not ours.
static PROCESS: AtomicU64 = AtomicU64::new(0);
static HANDLERS: Mutex<usize> = Mutex::new(0);

struct Slot {
    /// Zero while the slot is free.
    thread: AtomicUsize,
    /// Null until the other fields are set.
    file: AtomicPtr<File>,
    offset: AtomicU64,
    /// Tells the innermost task when a closure builds another pipeline on its own thread.
    order: AtomicU64,
    answers_for_other_threads: AtomicBool,
    /// When it last got a tentative mark, in milliseconds. Zero if it has none.
    marked_at: AtomicU64,
}

impl Slot {
    const fn free() -> Self {
        Self {
            thread: AtomicUsize::new(0),
            file: AtomicPtr::new(ptr::null_mut()),
            offset: AtomicU64::new(0),
            order: AtomicU64::new(0),
            answers_for_other_threads: AtomicBool::new(false),
            marked_at: AtomicU64::new(0),
        }
    }

    fn write(&self, at: u64, bytes: &[u8]) {
        MARKING.fetch_add(1, SeqCst);
        // SAFETY: a pointer that is not null is borrowed by a `Watch`, which waits for `MARKING`
        // to be zero before it ends.
        if let Some(file) = unsafe { self.file.load(SeqCst).as_ref() }
            && PROCESS.load(SeqCst) == u64::from(std::process::id())
        {
            // Nothing more can be done about a failure here.
            let _ = write_at(file, bytes, self.offset.load(SeqCst) + at);
        }
        MARKING.fetch_sub(1, SeqCst);
    }

    fn wipe_tentative_marks(&self) {
        if self.marked_at.swap(0, SeqCst) != 0 {
            self.write(TENTATIVE, &[0; 2]);
        }
    }
}

fn watched() -> impl Iterator<Item = &'static Slot> {
    let used = TABLE.iter().take(USED.load(SeqCst));
    used.filter(|slot| slot.thread.load(SeqCst) != 0)
}

#[cfg(unix)]
fn is_watching() -> bool {
    watched().next().is_some()
}

/// Each slot that a crash on this thread concerns, with the place of its mark. A crash within one
/// task says nothing of the others.
fn concerned() -> impl Iterator<Item = (&'static Slot, u64)> {
    let thread = os::thread_id();
    let own = watched().filter(|slot| slot.thread.load(SeqCst) == thread);
    let innermost = own.max_by_key(|slot| slot.order.load(SeqCst));
    let others = watched().filter(move |_| innermost.is_none());
    (innermost.into_iter().map(|slot| (slot, 0))).chain(others.map(|slot| (slot, 1)))
}

/// Tells the crash journal that the calling thread is taking the process down.
///
/// The precompiler sees crashes by itself, and passes them on to the handler that was there
/// before. Call this from your crash handler if you have turned ours off, or if yours keeps ours
/// from running or takes long and then calls `_exit`. It is async-signal-safe, and does nothing
/// while no compile is in flight.
pub fn note_crash() {
    concerned().for_each(|(slot, at)| slot.write(at, &[1]));
}

/// For a fault that may yet be recovered from. Emulators take thousands of those a second on their
/// own threads, so only tasks that it could count against are marked.
fn note_fault() {
    for (slot, at) in concerned() {
        if at == 0 || slot.answers_for_other_threads.load(SeqCst) {
            slot.write(TENTATIVE + at, &[1]);
            slot.marked_at.store(milliseconds().max(1), SeqCst);
        }
    }
}

/// A handler that recovers by jumping away never comes back to ours, so this is called now and then.
pub(crate) fn forget_survived_faults() {
    let survived = milliseconds().saturating_sub(RECOVERY.as_millis() as u64);
    let old = watched().filter(|slot| (1..=survived).contains(&slot.marked_at.load(SeqCst)));
    old.for_each(Slot::wipe_tentative_marks);
}

fn milliseconds() -> u64 {
    super::awake_time().as_millis() as u64
}

/// What a dead process's marks say of a task.
pub(crate) fn signal_in(marks: Marks) -> Signal {
    match marks {
        [1, _, _, _] | [_, _, 1, _] => Signal::OwnThread,
        [_, 1, _, _] | [_, _, _, 1] => Signal::OtherThread,
        _ => Signal::None,
    }
}

/// A task on this thread. While it lives, a crash writes its [`Marks`] into a file.
pub(crate) struct Watch<'a> {
    slot: usize,
    /// The pointer keeps it on its thread.
    file: PhantomData<(&'a File, *const ())>,
}

impl<'a> Watch<'a> {
    /// `offset` places the marks, given the slot. `None` when every slot is taken.
    pub fn start(
        file: &'a File,
        offset: impl FnOnce(usize) -> u64,
        answers_for_other_threads: bool,
    ) -> Option<Self> {
        os::prepare_thread();
        let thread = os::thread_id();
        let claim = |slot: &Slot| slot.thread.compare_exchange(0, thread, SeqCst, SeqCst);
        let index = TABLE.iter().position(|slot| claim(slot).is_ok())?;
        USED.fetch_max(index + 1, SeqCst);
        let slot = &TABLE[index];
        slot.order.store(WATCHES.fetch_add(1, SeqCst), SeqCst);
        slot.offset.store(offset(index), SeqCst);
        (slot.answers_for_other_threads).store(answers_for_other_threads, SeqCst);
        slot.file.store(ptr::from_ref(file).cast_mut(), SeqCst);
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
        let slot = &TABLE[self.slot];
        slot.file.store(ptr::null_mut(), SeqCst);
        while MARKING.load(SeqCst) > 0 {
            std::thread::yield_now();
        }
        slot.marked_at.store(0, SeqCst);
        slot.thread.store(0, SeqCst);
    }
}

/// Says that this process, and no child forked from it, is the one whose crashes leave marks.
pub(crate) fn claim_process() {
    PROCESS.store(std::process::id().into(), SeqCst);
}

/// Keeps our crash handlers installed. The last one dropped puts the earlier handlers back.
pub(crate) struct Handlers(());

impl Handlers {
    pub fn install() -> Self {
        let mut users = HANDLERS.lock();
        if *users == 0 {
            os::install();
        }
        *users += 1;
        Self(())
    }
}

impl Drop for Handlers {
    fn drop(&mut self) {
        let mut users = HANDLERS.lock();
        *users -= 1;
        if *users == 0 {
            os::uninstall();
        }
    }
}
