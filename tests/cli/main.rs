//! The `vk-precompile` command, run as a user runs it.

mod corpus;
mod errors;
mod modern;
mod replay;
#[cfg(target_os = "linux")]
mod supervision;
mod tools;
mod warming;

use testkit as support;
use testkit::harness;
use testkit::samples;
use vk_precompile::generate;
