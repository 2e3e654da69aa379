//! Devices on real drivers.

mod setup;
#[path = "../support/mod.rs"]
mod support;
