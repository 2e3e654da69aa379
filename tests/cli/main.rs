//! The `vk-precompile` command, run as a user runs it.

mod corpus;
mod errors;
mod modern;
mod replay;
mod tools;

use testkit as support;
use testkit::harness;
use testkit::samples;
use vk_precompile::generate;
