//! Passes `tracing` events to the host's callback.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::fmt::{self, Write};
use std::sync::OnceLock;

use parking_lot::ReentrantMutex;
use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};

use super::arguments::c_string;
use super::boundary::call;
use super::error::{Error, VkpResult};

/// How much a log line matters, most first.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VkpLogLevel {
    /// A lost device, a mistake in a call, or a bug of ours.
    VkpLogError = 0,
    /// A pipeline failed, or something is slow or ignored.
    VkpLogWarning = 1,
    /// The course of a start.
    VkpLogInfo = 2,
    /// Details.
    VkpLogDebug = 3,
}

/// Takes one line with no line break, valid during the call. It runs on your threads and on ours,
/// never twice at once, and must not wait for a pipeline or a precompiler.
pub type VkpLogFn =
    Option<unsafe extern "C" fn(user_data: *mut c_void, level: VkpLogLevel, line: *const c_char)>;

#[derive(Clone, Copy)]
struct Sink {
    log: VkpLogFn,
    user_data: *mut c_void,
}

// SAFETY: the header says that the callback runs on any thread.
unsafe impl Send for Sink {}

/// Re-entrant, since the callback may call a function that logs.
static SINK: ReentrantMutex<Cell<Option<Sink>>> = ReentrantMutex::new(Cell::new(None));

/// Sends the whole process's log to `log`, or to nowhere (the default) if that is null. Once this
/// returns, the earlier callback is not running on another thread and is not called again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_set_log(log: VkpLogFn, user_data: *mut c_void) -> VkpResult {
    static INSTALLED: OnceLock<bool> = OnceLock::new();
    call("vkp_set_log", || {
        if !INSTALLED.get_or_init(|| tracing::subscriber::set_global_default(ToHost).is_ok()) {
            let text = "Rust code in this process has a `tracing` subscriber, which gets the log";
            return Err(Error::new(VkpResult::VkpErrorSystem, text));
        }
        SINK.lock().set(Some(Sink { log, user_data }));
        Ok(())
    })
}

struct ToHost;

impl Subscriber for ToHost {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= Level::DEBUG
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        let line = c_string(&line.replace('\n', "\\n"));
        let level = match *event.metadata().level() {
            Level::ERROR => VkpLogLevel::VkpLogError,
            Level::WARN => VkpLogLevel::VkpLogWarning,
            Level::INFO => VkpLogLevel::VkpLogInfo,
            _ => VkpLogLevel::VkpLogDebug,
        };
        let held = SINK.lock();
        if let Some(sink) = held.get()
            && let Some(log) = sink.log
        {
            // SAFETY: the host keeps the callback usable until it sets another, which waits for
            // the lock.
            unsafe { log(sink.user_data, level, line.as_ptr()) }
        }
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
