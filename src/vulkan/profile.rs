//! Which driver this is.

use std::hash::{Hash, Hasher};

use ash::vk;
use xxhash_rust::xxh3::Xxh3Default;

use super::support::Physical;
use crate::cost::Compiler;
use crate::platform;

/// ash has no name for it yet.
const KOSMIC_KRISP: vk::DriverId = vk::DriverId::from_raw(28);

/// Mesa's drivers, but for those that only pass calls on to another.
const MESA_COMPILERS: [vk::DriverId; 11] = [
    vk::DriverId::MESA_RADV,
    vk::DriverId::INTEL_OPEN_SOURCE_MESA,
    vk::DriverId::MESA_LLVMPIPE,
    vk::DriverId::MESA_TURNIP,
    vk::DriverId::MESA_V3DV,
    vk::DriverId::MESA_PANVK,
    vk::DriverId::MESA_DOZEN,
    vk::DriverId::MESA_NVK,
    vk::DriverId::IMAGINATION_OPEN_SOURCE_MESA,
    vk::DriverId::MESA_AGXV,
    KOSMIC_KRISP,
];

/// The drivers that are scheduled differently.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DriverKind {
    /// Khronos' Vulkan on Metal.
    MoltenVk,
    /// Mesa's Vulkan on Metal.
    KosmicKrisp,
    /// A driver that compiles inside the process.
    #[default]
    Other,
}

/// How a kind of driver behaves, as far as scheduling and caching care.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traits {
    /// Compiles go to a service in another process, by way of the driver's own threads.
    pub compiles_elsewhere: bool,
    /// The service's width, unless it was asked for more.
    pub least_connections: Option<usize>,
    /// About how many programs the system's disk cache holds before it drops its oldest.
    pub disk_cache_programs: Option<usize>,
    /// A cache's lock is held while a program compiles, and one for the device while it is
    /// specialized.
    pub compiles_under_locks: bool,
    /// A cache keeps each program's library, a failed one too, and merging frees some twice.
    pub caches_hold_libraries: bool,
}

impl DriverKind {
    pub(crate) fn traits(self) -> Traits {
        let metal = Traits {
            compiles_elsewhere: true,
            least_connections: Some(2),
            disk_cache_programs: Some(30_000),
            ..Traits::default()
        };
        match self {
            Self::MoltenVk => Traits {
                compiles_under_locks: true,
                caches_hold_libraries: true,
                ..metal
            },
            Self::KosmicKrisp => metal,
            Self::Other => Traits::default(),
        }
    }

    /// Whether pipelines go through Metal's compiler service.
    pub fn is_metal(self) -> bool {
        self != Self::Other
    }

    pub(super) fn of(driver: vk::DriverId) -> Self {
        match driver {
            vk::DriverId::MOLTENVK => Self::MoltenVk,
            KOSMIC_KRISP => Self::KosmicKrisp,
            _ => Self::Other,
        }
    }
}

/// What the scheduler knows of a device and its driver.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// Decides the defaults of the switches.
    pub kind: DriverKind,
    /// The driver's name and version, such as `MoltenVK 1.4.2`.
    pub driver: String,
    /// The device's name.
    pub device: String,
    /// Which compiler costs are predicted for.
    pub compiler: Compiler,
    /// Whether `pipelineCreationCacheControl` is known to be enabled.
    pub cache_control: bool,
    /// How many compiles Metal's service takes at once, if that is known.
    pub connections: Option<usize>,
    /// Changes with the driver, the device and the build of the OS.
    pub stamp: u64,
}

impl Profile {
    pub(crate) fn traits(&self) -> Traits {
        self.kind.traits()
    }

    /// The parts that the physical device decides.
    pub(super) fn of(physical: &Physical) -> Self {
        let driver = physical.property("VK_VERSION_1_2,VK_KHR_driver_properties");
        let mut inferred = vk::PhysicalDeviceDriverProperties::default();
        // A Vulkan 1.0 instance may have no way to ask. Only MoltenVK offers this extension.
        if physical.offered.has("VK_EXT_metal_objects") {
            inferred.driver_id = vk::DriverId::MOLTENVK;
        }
        Self::from_properties(&physical.properties, &driver.unwrap_or(inferred))
    }

    fn from_properties(
        device: &vk::PhysicalDeviceProperties,
        driver: &vk::PhysicalDeviceDriverProperties,
    ) -> Self {
        let kind = DriverKind::of(driver.driver_id);
        let compiler = if MESA_COMPILERS.contains(&driver.driver_id) {
            Compiler::Mesa
        } else {
            Compiler::Other
        };
        let name = driver
            .driver_name_as_c_str()
            .unwrap_or_default()
            .to_string_lossy();
        let info = driver
            .driver_info_as_c_str()
            .unwrap_or_default()
            .to_string_lossy();
        let version = device.driver_version;
        let driver = if kind == DriverKind::MoltenVk {
            // MoltenVK counts in decimal: 10402 is 1.4.2.
            format!(
                "MoltenVK {}.{}.{}",
                version / 10_000,
                version / 100 % 100,
                version % 100
            )
        } else if name.is_empty() {
            format!("vendor {:#06x} driver {version:#x}", device.vendor_id)
        } else {
            format!("{name} {info}").trim_end().to_owned()
        };
        let name = device
            .device_name_as_c_str()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();

        // KosmicKrisp's UUID and device ID are the same on every GPU and OS, hence the names.
        let mut stamp = Xxh3Default::new();
        (
            device.vendor_id,
            device.device_id,
            version,
            device.pipeline_cache_uuid,
        )
            .hash(&mut stamp);
        (&driver, &name, platform::os_build()).hash(&mut stamp);
        Self {
            kind,
            compiler,
            driver,
            device: name,
            stamp: stamp.finish(),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    fn profile(id: i32, version: u32, gpu: &CStr) -> Profile {
        let device = vk::PhysicalDeviceProperties::default().driver_version(version);
        let driver = vk::PhysicalDeviceDriverProperties::default();
        let driver = driver
            .driver_id(vk::DriverId::from_raw(id))
            .driver_name(c"name")
            .unwrap();
        Profile::from_properties(
            &device.device_name(gpu).unwrap(),
            &driver.driver_info(c"9").unwrap(),
        )
    }

    #[test]
    fn drivers_are_told_apart_by_id() {
        let molten = profile(14, 10402, c"M4");
        assert_eq!(
            (molten.kind, &*molten.driver),
            (DriverKind::MoltenVk, "MoltenVK 1.4.2")
        );
        assert_eq!(profile(28, 1, c"M4").kind, DriverKind::KosmicKrisp);
        let other = profile(3, 1, c"M4");
        assert_eq!((other.kind, &*other.driver), (DriverKind::Other, "name 9"));
    }

    #[test]
    fn the_stamp_follows_the_driver_version_and_the_gpu() {
        let stamp = |version, gpu| profile(28, version, gpu).stamp;
        assert_eq!(stamp(1, c"M4"), stamp(1, c"M4"));
        assert_ne!(stamp(1, c"M4"), stamp(2, c"M4"));
        assert_ne!(stamp(1, c"M4"), stamp(1, c"M1"));
    }
}
