//! The model of Metal's compiler service, as its users meet it.

#[cfg(target_os = "linux")]
mod layer;
mod starts;

#[cfg(target_os = "linux")]
use testkit as support;
#[cfg(target_os = "linux")]
use vk_precompile::generate;
