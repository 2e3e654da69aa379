//! What can go wrong, as the host hears of it.

use std::any::Any;
use std::sync::Arc;

/// Why there is no pipeline.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    kind: FailureKind,
    message: Arc<str>,
}

/// The cause of a [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// It needs something that the device lacks, and never reached the driver.
    Unsupported,
    /// Its description is not valid Vulkan, and never reached the driver.
    Invalid,
    /// A program could not be translated or read, or is malformed.
    Program,
    /// The driver refused it, or lost it on every try.
    Driver,
    /// The device is lost.
    DeviceLost,
    /// The host's closure panicked.
    Panicked,
    /// It was shown to take the process or the compiler service down. The
    /// [verdict](crate::Precompiler::verdicts) lapses after some starts, or when the game changes.
    SetAside,
    /// A closure or translator asked for a pipeline that waits for it in turn.
    Cycle,
    /// The wait ended first. The compile goes on.
    TimedOut,
    /// It was built and not kept: see [`Config::keep_pipelines`](crate::Config::keep_pipelines).
    Discarded,
    /// The precompiler has shut down.
    ShutDown,
}

impl Failure {
    pub(super) fn new(kind: FailureKind, message: impl Into<Arc<str>>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    pub(super) fn shut_down() -> Self {
        Self::new(FailureKind::ShutDown, "the precompiler has shut down")
    }

    /// The cause. The text, from `Display`, has the details and the driver's own words.
    pub fn kind(&self) -> FailureKind {
        self.kind
    }
}

/// Runs code that may be the host's, and turns a panic into its message.
pub(super) fn contain<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    let text = |panic: Box<dyn Any + Send>| {
        let literal = panic.downcast_ref::<&str>().copied();
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        format!(
            "panicked: {}",
            literal.or(formatted).unwrap_or("no message")
        )
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).map_err(text)
}

/// The precompiler could not start the threads that it needs.
#[derive(Debug, thiserror::Error)]
#[error("cannot start a thread to compile pipelines on: {0}")]
pub struct StartError(#[from] std::io::Error);

/// The deadline of a shutdown passed first: the device is not yet safe to destroy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the device is not yet safe to destroy: {in_flight} compiles are still in flight")]
#[non_exhaustive]
pub struct StillBusy {
    /// Compiles and translations that have not returned. At zero, only clean-up is left.
    pub in_flight: usize,
}
