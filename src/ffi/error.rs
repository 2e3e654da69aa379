//! Result codes, and the text that goes with the last one.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use super::arguments::c_string;
use crate::description::Unreadable;
use crate::{Failure, FailureKind};

/// How a call ended. Errors are negative, and `vkp_last_error` has their text.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VkpResult {
    /// It worked.
    VkpOk = 0,
    /// Not an error: what was asked about or waited for has not happened yet.
    VkpNotReady = 1,
    /// A pointer or handle is null, or a value is out of range.
    VkpErrorArgument = -1,
    /// The system refused a thread, a folder or the like.
    VkpErrorSystem = -2,
    /// It needs something that the device lacks, or that this library cannot copy.
    VkpErrorUnsupported = -3,
    /// The create info is not valid Vulkan, and never reached the driver.
    VkpErrorInvalid = -4,
    /// A program could not be translated or read, or is malformed.
    VkpErrorProgram = -5,
    /// The driver or your callback refused the pipeline, or it was lost on every try.
    VkpErrorDriver = -6,
    /// The device is lost.
    VkpErrorDeviceLost = -7,
    /// The pipeline was shown to take the process or the compiler service down: see `vkp_verdicts`.
    VkpErrorSetAside = -8,
    /// A callback asked for a pipeline that waits for it in turn.
    VkpErrorCycle = -9,
    /// The pipeline was built and not kept: see `VkpConfig.discard_pipelines`.
    VkpErrorDiscarded = -10,
    /// The precompiler has shut down.
    VkpErrorShutDown = -11,
    /// A compile is still running, so the device is not yet safe to destroy.
    VkpErrorStillBusy = -12,
    /// A bug in this library, which was stopped at its edge.
    VkpErrorInternal = -13,
}

/// Any result but `VkpOk`.
pub(super) struct Error {
    pub code: VkpResult,
    pub text: String,
}

thread_local! {
    static LAST: RefCell<CString> = RefCell::default();
}

impl Error {
    pub(super) const NOT_READY: Self = Self {
        code: VkpResult::VkpNotReady,
        text: String::new(),
    };

    pub fn new(code: VkpResult, text: impl ToString) -> Self {
        let text = text.to_string();
        Self { code, text }
    }

    pub fn argument(text: impl ToString) -> Self {
        Self::new(VkpResult::VkpErrorArgument, text)
    }

    pub fn null(name: &str) -> Self {
        Self::argument(format_args!("`{name}` is null"))
    }

    /// Keeps the text for `vkp_last_error`. A mistake in a call is logged too: unlike a failed
    /// pipeline it has no line yet, and hosts check few results.
    pub fn report(self, function: &str) -> VkpResult {
        use VkpResult::*;
        if self.code != VkpNotReady {
            let text = format!("{function}: {}", self.text);
            if self.code == VkpErrorArgument {
                tracing::error!("{text}");
            }
            // A thread's destructors may call us after this one has run.
            let _ = LAST.try_with(|last| last.replace(c_string(&text)));
        }
        self.code
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        use VkpResult::*;
        let code = match failure.kind() {
            FailureKind::TimedOut => return Self::NOT_READY,
            FailureKind::Unsupported => VkpErrorUnsupported,
            FailureKind::Invalid => VkpErrorInvalid,
            FailureKind::Program => VkpErrorProgram,
            FailureKind::Driver => VkpErrorDriver,
            FailureKind::DeviceLost => VkpErrorDeviceLost,
            FailureKind::Panicked => VkpErrorInternal,
            FailureKind::SetAside => VkpErrorSetAside,
            FailureKind::Cycle => VkpErrorCycle,
            FailureKind::Discarded => VkpErrorDiscarded,
            FailureKind::ShutDown => VkpErrorShutDown,
        };
        Self::new(code, failure)
    }
}

impl From<Unreadable> for Error {
    fn from(reason: Unreadable) -> Self {
        match reason {
            Unreadable::Unsupported(_) => Self::new(VkpResult::VkpErrorUnsupported, reason),
            Unreadable::Damaged(_) => Self::new(VkpResult::VkpErrorInvalid, reason),
        }
    }
}

/// The text of this thread's last error, with the function's name and the driver's own words.
/// Never null, and valid until this thread's next error. A call that works does not clear it.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_last_error() -> *const c_char {
    LAST.try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}
