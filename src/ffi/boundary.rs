//! Where errors become codes and panics stop.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::error::{Error, VkpResult};

thread_local! {
    static CALLED_FROM_C: Cell<bool> = const { Cell::new(false) };
}

/// Runs the body of an exported function that returns a code.
pub(super) fn call(function: &str, body: impl FnOnce() -> Result<(), Error>) -> VkpResult {
    call_for(function, body).err().unwrap_or(VkpResult::VkpOk)
}

/// Runs the body of an exported function that returns something else.
pub(super) fn call_for<T>(
    function: &str,
    body: impl FnOnce() -> Result<T, Error>,
) -> Result<T, VkpResult> {
    static HOOK: Once = Once::new();
    // Setting a hook while this thread unwinds would itself panic.
    if !std::thread::panicking() {
        HOOK.call_once(log_our_panics);
    }
    let outer = CALLED_FROM_C.replace(true);
    let result = contain(body).map_err(|error| error.report(function));
    CALLED_FROM_C.set(outer);
    result
}

/// The whole of an exported function that frees a handle. Like C's `free`, it ignores null.
///
/// # Safety
/// `handle` is null, or came from `Box::into_raw` and is given up.
pub(super) unsafe fn free<T>(function: &str, handle: *mut T) {
    call(function, || {
        if !handle.is_null() {
            // SAFETY: the caller's promise.
            drop(unsafe { Box::from_raw(handle) });
        }
        Ok(())
    });
}

/// Only stops a panic. It touches no thread-local, which in a shared library costs a call and, the
/// first time, an allocation.
#[inline]
pub(super) fn contain<T>(body: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|payload| Err(Error::new(VkpResult::VkpErrorInternal, explain(&*payload))))
}

#[cold]
fn explain(payload: &dyn Any) -> String {
    let literal = payload.downcast_ref::<&str>().copied();
    let text = literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    format!("internal error {:?}", text.unwrap_or_default())
}

/// The default hook prints. Other Rust code in the host may share it with us, and keeps it.
fn log_our_panics() {
    let earlier = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let thread = std::thread::current();
        if CALLED_FROM_C.get() || thread.name().is_some_and(|name| name.starts_with("vk-")) {
            let place = info.location().map(ToString::to_string).unwrap_or_default();
            tracing::error!("{} at {place}", explain(info.payload()));
        } else {
            earlier(info);
        }
    }));
}
