//! Decides which Vulkan pipeline is compiled when, so that a game's title comes soon, play never
//! waits behind a giant compile, and no pipeline is lost.
//!
//! Start at [`Precompiler`]. It takes a [`Device`] and a [`Config`], is given each [`Description`]
//! or [`Request`], and answers with a [`Pipeline`]. The README has a whole host, and leads to the
//! manual.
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
pub use config::{Config, Goal, Switch, SwitchError};
pub use description::{Description, Program};
pub use platform::crash::note_crash;
pub use policy::{Cause, Need, Progress};
pub use runtime::{
    Counters, Failure, FailureKind, Pipeline, Precompiler, Request, StartError, StillBusy, Verdict,
};
#[cfg(fuzzing)]
pub use store::fuzz_stored;
pub use vulkan::Device;

/// Compiles the manual's code.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/rust.md")]
struct Manual;
