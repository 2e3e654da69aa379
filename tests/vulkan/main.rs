//! Devices on real drivers.

mod setup;
mod validation;

use testkit as support;
