//! Schedules Vulkan pipeline compiles for a game host.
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
#[cfg(feature = "ffi")]
mod ffi;
pub mod platform;
mod policy;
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
pub use policy::{Need, Progress};
pub use runtime::{
    Counters, Failure, FailureKind, Pipeline, Precompiler, Request, StartError, StillBusy,
};
pub use store::note_crash;
pub use vulkan::Device;
