//! Metal, reached beside the Vulkan driver that runs on it.
//!
//! `archive` has the format of binary archives and every decision about them, and is tested on any
//! system. `hook` and `claims` route MoltenVK's compiles to it, and `real` makes its calls to Metal.

#[cfg(not(target_vendor = "apple"))]
mod absent;
#[cfg(any(target_vendor = "apple", test))]
mod archive;
mod cache_dir;
#[cfg(any(target_vendor = "apple", test))]
mod claims;
#[cfg(target_vendor = "apple")]
mod errors;
#[cfg(target_vendor = "apple")]
mod gpu;
#[cfg(target_vendor = "apple")]
mod hook;
#[cfg(all(target_vendor = "apple", feature = "apple-private-api"))]
mod private;
#[cfg(target_vendor = "apple")]
mod real;

use std::path::{Path, PathBuf};

#[cfg(not(target_vendor = "apple"))]
pub(crate) use absent::{ArchiveSession, findings, service_width};
pub use cache_dir::{CacheDirError, set_metal_cache_dir};
#[cfg(target_vendor = "apple")]
pub(crate) use {gpu::findings, gpu::service_width, hook::ArchiveSession};

/// The part of a `Config` that concerns Metal. A `&Config` converts into it.
#[derive(Clone, Debug)]
#[cfg_attr(
    not(target_vendor = "apple"),
    expect(
        dead_code,
        reason = "the archive folders are read only where there is Metal"
    )
)]
pub struct MetalSettings {
    pub(crate) cache_dir: Option<PathBuf>,
    pub(crate) archive_dir: Option<PathBuf>,
    pub(crate) bundled_archives: Option<PathBuf>,
    pub(crate) compile_qos: super::Qos,
}

/// Names a GPU as `VkPhysicalDeviceIDProperties` does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct GpuId {
    pub uuid: [u8; 16],
    pub luid: [u8; 8],
}

impl GpuId {
    /// MoltenVK gives Metal's registry id as the LUID, high byte first. KosmicKrisp starts the
    /// UUID with it. Neither needs an extension that the host may have left off.
    #[cfg(any(target_vendor = "apple", test))]
    fn has_registry_id(&self, id: u64) -> bool {
        self.luid == id.to_be_bytes() || self.uuid.starts_with(&id.to_ne_bytes())
    }
}

/// Where binary archives are kept.
#[cfg_attr(
    not(any(target_vendor = "apple", test)),
    expect(dead_code, reason = "read only where there is Metal")
)]
pub(crate) struct ArchiveSetup<'a> {
    pub own: Option<&'a Path>,
    /// Never written to.
    pub bundled: Option<&'a Path>,
    /// For the threads that compile into archives.
    pub stack_bytes: usize,
    /// Whether Metal's words say that the service died, and the scheduler then tries again.
    pub is_retried: fn(&str) -> bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_drivers_ids_name_the_metal_device() {
        let id = 0x1_0000_04d2_u64;
        let moltenvk = GpuId {
            uuid: [7; 16],
            luid: [0, 0, 0, 1, 0, 0, 4, 0xd2],
        };
        let mut kosmickrisp = GpuId::default();
        kosmickrisp.uuid[..8].copy_from_slice(&id.to_ne_bytes());
        for gpu in [moltenvk, kosmickrisp] {
            assert!(gpu.has_registry_id(id) && !gpu.has_registry_id(id + 1));
        }
    }
}
