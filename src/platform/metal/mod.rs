//! Metal, reached beside the Vulkan driver that runs on it.

#[cfg(target_vendor = "apple")]
mod gpu;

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

/// How many compiles Metal's service takes at once. Known on macOS 13.3 and later.
///
/// Ask after the Vulkan instance is made, since MoltenVK sets the width then.
#[cfg(target_vendor = "apple")]
pub(crate) fn service_width(gpu: GpuId) -> Option<usize> {
    gpu::service_width(&*gpu::find(gpu)?)
}

/// There is no compiler service on this system.
#[cfg(not(target_vendor = "apple"))]
pub(crate) fn service_width(_: GpuId) -> Option<usize> {
    None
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
