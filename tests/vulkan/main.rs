//! Devices on real drivers.

mod setup;

use testkit as support;
