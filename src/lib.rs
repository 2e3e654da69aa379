//! Decides which Vulkan pipeline is compiled when, so that a game's title screen comes soon and
//! play does not wait behind long compiles.
//!
//! Start at [`Precompiler`]. The README has a whole host, and leads to the manual.
//!
//! # The model
//!
//! The *host* is the program that links this crate. A [`Program`] is one shader, either as SPIR-V
//! or as a translator that makes SPIR-V on a worker thread. A pipeline is a [`Description`], which
//! holds its programs and state, or a [closure](Request::closure) that makes the Vulkan call
//! itself. [`Precompiler::submit`] queues it and returns a [`Pipeline`] handle at once. Equal
//! pipelines are compiled once.
//!
//! Each request has a [`Need`], which says how soon it matters. The *hand-off* is the moment when
//! all that the title needs is built, and [`Precompiler::wait_for_handoff`] waits for it. The rest
//! is built during play, at low priority. A draw calls [`Pipeline::try_get`], and is skipped if the
//! pipeline is not ready. A dispatch calls [`Pipeline::get`], which blocks while that compile goes
//! ahead of everything else. A [`Batch`] is a loading screen after the title.
//!
//! A *giant* is a pipeline whose compile may take minutes and gigabytes. The hand-off does not wait
//! for one unless it is marked [`Need::Title`], and giants start only while workers and memory are
//! left for other work.
//!
//! With a [state folder](Config::state_dir), a start remembers which pipelines play used and when,
//! translated programs, compile times, the driver's cache, and what was in flight at a crash. The
//! next start builds those in turn, and hands off once it can stay ahead of play. What is
//! remembered may reorder or withhold work that the host never asked for. It fails a host's request
//! only on proof, and that [`Verdict`] lapses.
//!
//! # Safety
//!
//! **The device is the host's.** Keep it and its instance alive until [`Precompiler::shutdown`]
//! has returned `Ok`. A driver cannot cancel a compile, so `shutdown` may return [`StillBusy`]
//! instead. Then call it again, or end the process without destroying the device.
//!
//! **A raw `VkPipeline` belongs to its [`Pipeline`] handles.** It and its layout are valid until
//! the last handle is dropped or `shutdown` is called, whichever is first, and the GPU must be done
//! with them by then. If the precompiler is dropped with no `shutdown`, built pipelines live as
//! long as their handles, which must then be dropped before the device is destroyed.
//!
//! **A function is `unsafe` where it takes the host's word** for a Vulkan handle or pointer, which
//! cannot be checked. That covers wrapping a [`Device`], copying create infos with a
//! [`Registry`](description::Registry), naming the host's own objects in a description, and
//! submitting a closure. The other calls are safe, but they are no validation layer. They stop what
//! is known to crash a driver, and other invalid SPIR-V or state reaches the driver as it would
//! without this crate.
//!
//! **The crate does not panic, print or exit.** Errors are values, and the log goes to [`tracing`].
//! A panic in a closure or translator fails only its own pipelines, provided that panics unwind.
//!
//! **It hooks the process in two ways.** With a state folder, it handles the fatal signals to learn
//! which compile crashed, and passes each on to the handler that was there before. See
//! [`Config::crash_handlers`] and [`note_crash`]. On Unix, it also has `exit` wait up to two
//! seconds for compiles in flight, so that the driver is not taken apart under them.
#![cfg_attr(
    not(test),
    warn(
        clippy::unwrap_used,
        clippy::expect_used,
        clippy::panic,
        clippy::print_stdout,
        clippy::print_stderr,
        clippy::exit
    )
)]

pub mod archive;
mod config;
pub mod cost;
pub mod description;
mod disk;
#[cfg(feature = "ffi")]
mod ffi;
#[cfg(feature = "sim")]
pub mod generate;
mod list;
mod metal;
pub mod platform;
mod policy;
mod predict;
mod runtime;
#[cfg(feature = "sim")]
pub mod sim;
mod store;
mod trace;
pub mod vulkan;

/// The Vulkan bindings that this crate's API uses.
pub use ash;
pub use config::{Config, Goal, ListWait, Switch, SwitchError};
pub use description::{Description, Program};
pub use list::merge_lists;
pub use platform::crash::note_crash;
pub use policy::{Cause, Need, Progress};
pub use runtime::{
    Batch, Counters, Failure, FailureKind, Pipeline, Precompiler, Request, StartError, StillBusy,
    Verdict,
};
#[cfg(fuzzing)]
pub use store::fuzz_stored;
pub use vulkan::Device;

/// Compiles the manual's code.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
