//! The C interface: a shell over the public Rust API. `include/vk_precompile.h` is generated from
//! these files by `.ci/c header`, so their doc comments are written for C.
//!
//! Every function has the same contract, which the header states once: each pointer is null or
//! valid for its type, and each Vulkan structure is valid for the Vulkan call that it belongs to.
//! "The C contract" in a safety comment means that.
#![expect(clippy::enum_variant_names, reason = "C has one namespace for them")]

mod arguments;
mod boundary;
mod names;

// In the header's order.
mod error;

mod library;
mod log;

mod config;

mod precompiler;

mod describe;

mod submit;

mod pipeline;

mod batch;

mod program;

mod reports;

mod verdicts;

mod setup;

/// cbindgen:ignore
#[cfg(test)]
mod tests;
