//! The model of Metal's compiler service, as its users meet it.
#![cfg(feature = "sim")]

#[cfg(all(feature = "cli", target_os = "linux"))]
#[path = "../../shaders/generate.rs"]
mod generate;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod layer;
mod starts;
#[cfg(all(feature = "cli", target_os = "linux"))]
#[path = "../support/mod.rs"]
mod support;
