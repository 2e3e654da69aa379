//! Listing and clearing what is held against pipelines.

use std::ffi::{c_char, c_void};

use super::arguments::{c_string, required};
use super::error::VkpResult;
use super::precompiler::{VkpPrecompiler, call_on};
use crate::Cause;

/// Why a pipeline is held back.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VkpCause {
    /// Compiling it, or translating its program, crashed the process.
    VkpCauseCrashed = 0,
    /// It killed Metal's compiler service on every try.
    VkpCauseKilledService = 1,
    /// Its compile did not return.
    VkpCauseHung = 2,
    /// It was in flight at repeated deaths of the process, such as kills for memory.
    VkpCauseInterrupted = 3,
}

/// A pipeline, or the translation of a program, that is held back after trouble. It is never built
/// unasked, and the hand-off waits for it only under `VKP_NEED_TITLE`. Building it clears the
/// verdict.
#[repr(C)]
pub struct VkpVerdict {
    /// Its name in the log while it is submitted, and otherwise its key in hexadecimal.
    pub name: *const c_char,
    /// What it did.
    pub cause: VkpCause,
    /// For how many more starts, this one included, a request for it fails with
    /// `VKP_ERROR_SET_ASIDE`. At zero, a request is tried.
    pub set_aside_for: u32,
}

/// Is given one verdict, which lives until it returns.
pub type VkpVerdictFn =
    Option<unsafe extern "C" fn(user_data: *mut c_void, verdict: *const VkpVerdict)>;

/// Calls `each` on this thread for every pipeline that is held back after crashes, hangs or deaths
/// of the compiler service.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_verdicts(
    precompiler: Option<&VkpPrecompiler>,
    each: VkpVerdictFn,
    user_data: *mut c_void,
) -> VkpResult {
    call_on("vkp_verdicts", precompiler, |on| {
        let each = required(each, "each")?;
        for verdict in on.inner.verdicts() {
            let name = c_string(&verdict.name);
            let verdict = VkpVerdict {
                name: name.as_ptr(),
                cause: match verdict.cause {
                    Cause::Crashed => VkpCause::VkpCauseCrashed,
                    Cause::KilledService => VkpCause::VkpCauseKilledService,
                    Cause::Hung => VkpCause::VkpCauseHung,
                    Cause::Interrupted => VkpCause::VkpCauseInterrupted,
                },
                set_aside_for: verdict.set_aside_for,
            };
            // SAFETY: the C contract.
            unsafe { each(user_data, &verdict) };
        }
        Ok(())
    })
}

/// Drops every verdict, for this start and later ones. Submit a pipeline that was set aside again
/// to have it tried.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_clear_verdicts(precompiler: Option<&VkpPrecompiler>) -> VkpResult {
    call_on("vkp_clear_verdicts", precompiler, |on| {
        on.inner.clear_verdicts();
        Ok(())
    })
}
