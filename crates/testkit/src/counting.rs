//! An allocator that counts what a piece of work leaves on the heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

/// A program that calls [`heap_growth`] makes this its `#[global_allocator]`.
pub struct Counting;

/// Off while timing, since every thread would fight over the count.
static IS_ON: AtomicBool = AtomicBool::new(false);
static GROWTH: AtomicIsize = AtomicIsize::new(0);

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: as above.
        unsafe { System.realloc(pointer, layout, size) }
    }
}

fn count(bytes: isize) {
    if IS_ON.load(Relaxed) {
        GROWTH.fetch_add(bytes, Relaxed);
    }
}

/// The result of `work`, and the bytes by which the whole process's heap grew meanwhile.
pub fn heap_growth<T>(work: impl FnOnce() -> T) -> (T, isize) {
    IS_ON.store(true, Relaxed);
    let result = work();
    IS_ON.store(false, Relaxed);
    (result, GROWTH.swap(0, Relaxed))
}
