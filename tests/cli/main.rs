//! The `vk-precompile` command, run as a user runs it.
#![cfg(feature = "cli")]

mod corpus;
mod errors;
#[path = "../../shaders/generate.rs"]
mod generate;
mod harness;
mod modern;
mod replay;
#[allow(dead_code, reason = "only the whole archive is used")]
#[path = "../archive/samples.rs"]
mod samples;
#[path = "../support/mod.rs"]
mod support;
mod tools;
