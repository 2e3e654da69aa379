//! A vectored exception handler that notes a crash and leaves the handling to others.
//!
//! It sees exceptions that are caught later too. So its marks are tentative.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

use windows_sys::Win32::Foundation::{
    EXCEPTION_ACCESS_VIOLATION, EXCEPTION_ILLEGAL_INSTRUCTION, EXCEPTION_INT_DIVIDE_BY_ZERO,
    EXCEPTION_STACK_OVERFLOW, STATUS_HEAP_CORRUPTION,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_SEARCH, EXCEPTION_POINTERS,
    RemoveVectoredExceptionHandler,
};
use windows_sys::Win32::System::Threading::GetCurrentThreadId;

const FATAL: [i32; 5] = [
    EXCEPTION_ACCESS_VIOLATION,
    EXCEPTION_ILLEGAL_INSTRUCTION,
    EXCEPTION_INT_DIVIDE_BY_ZERO,
    EXCEPTION_STACK_OVERFLOW,
    STATUS_HEAP_CORRUPTION,
];

static HANDLER: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

pub(super) fn thread_id() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { GetCurrentThreadId() as usize }
}

pub(super) fn install() {
    // SAFETY: the handler has the signature asked for. 0 puts it after the host's own.
    let handler = unsafe { AddVectoredExceptionHandler(0, Some(on_exception)) };
    HANDLER.store(handler, SeqCst);
}

pub(super) fn uninstall() {
    let handler = HANDLER.swap(ptr::null_mut(), SeqCst);
    if !handler.is_null() {
        // SAFETY: `install` got this handle, and it is removed once.
        unsafe { RemoveVectoredExceptionHandler(handler) };
    }
}

unsafe extern "system" fn on_exception(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes valid pointers.
    let code = unsafe { (*(*exception).ExceptionRecord).ExceptionCode };
    if FATAL.contains(&code) {
        super::note_fault();
    }
    EXCEPTION_CONTINUE_SEARCH
}

/// Rust's threads already keep room for a handler after a stack overflow.
pub(super) fn prepare_thread() {}
