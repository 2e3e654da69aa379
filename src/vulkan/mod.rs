//! The device that pipelines are built on: what it is, what it can build and what its failures mean.
//!
//! There are three ways to a [`Device`]:
//!
//! | The host | Calls |
//! |---|---|
//! | lets this crate add what compiling needs to its create calls | [`Setup`] |
//! | keeps its own create calls | [`Device::from_host_with`] or [`Device::from_host`] |
//! | has no renderer: a tool or a test | [`Device::headless`] or [`Headless`] |

pub mod apple;
mod cache;
mod check;
mod device;
mod enabling;
mod failure;
mod features;
mod gpus;
mod headless;
mod messages;
#[cfg(feature = "cli")]
pub mod probe;
mod profile;
mod registry;
mod setup;
mod support;
#[cfg(test)]
mod tests;

pub(crate) use cache::Cache;
pub(crate) use check::Scrutiny;
pub use device::Device;
pub(crate) use failure::{DriverError, ErrorKind, says_service_was_lost};
pub use headless::{Headless, load_entry};
pub(crate) use messages::Listener;
pub use profile::{DriverKind, Profile};
pub use setup::{Setup, SetupError};
