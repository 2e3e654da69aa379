//! What a device offers: versions, extensions and features by name, and limits.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use ash::{khr, vk};
use rustc_hash::FxHashSet;

use super::features::{self, FeatureChain};
use super::registry;

/// The newest version that the registry table describes.
pub(super) const NEWEST_VERSION: u32 = vk::make_api_version(0, 1, 4, 0);

/// Versions, extensions, features and true properties, spelled as in Khronos' registry.
#[derive(Clone, Default)]
pub(super) struct Names(FxHashSet<Cow<'static, str>>);

impl Names {
    /// `version` and every version before it.
    pub fn of_version(version: u32) -> Self {
        let minors = 0..=vk::api_version_minor(version);
        Self(
            minors
                .map(|minor| format!("VK_VERSION_1_{minor}").into())
                .collect(),
        )
    }

    pub fn add(&mut self, names: impl IntoIterator<Item = impl Into<Cow<'static, str>>>) {
        self.0.extend(names.into_iter().map(Into::into));
    }

    pub fn add_extensions(&mut self, names: impl IntoIterator<Item = impl AsRef<CStr>>) {
        self.add(
            names
                .into_iter()
                .map(|name| name.as_ref().to_string_lossy().into_owned()),
        );
    }

    #[cfg(test)]
    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub fn meet(&self, needs: &str) -> bool {
        registry::are_met(needs, &|name| self.has(name))
    }
}

pub(super) fn extension_names(list: &[vk::ExtensionProperties]) -> impl Iterator<Item = &CStr> {
    list.iter()
        .filter_map(|extension| extension.extension_name_as_c_str().ok())
}

/// The strings of a create info's list.
///
/// # Safety
/// `list` points at `count` C strings that live for `'a`.
pub(super) unsafe fn listed<'a>(list: *const *const c_char, count: u32) -> Vec<&'a CStr> {
    // SAFETY: the caller's promise.
    (0..count as usize)
        .map(|index| unsafe { CStr::from_ptr(*list.add(index)) })
        .collect()
}

/// The version that an instance's creator asked for.
///
/// # Safety
/// `info` is valid.
pub(super) unsafe fn requested_version(info: &vk::InstanceCreateInfo) -> u32 {
    // SAFETY: the caller's promise.
    let application = unsafe { info.p_application_info.as_ref() };
    application
        .map_or(0, |application| application.api_version)
        .max(vk::API_VERSION_1_0)
}

/// Whether an instance has a command. One of an extension exists only if that is enabled.
pub(super) fn has_command(entry: &ash::Entry, instance: &ash::Instance, name: &CStr) -> bool {
    // SAFETY: an `ash::Instance` in this crate's hands is alive.
    unsafe { entry.get_instance_proc_addr(instance.handle(), name.as_ptr()) }.is_some()
}

/// A physical device, asked only in ways that its instance allows.
pub(super) struct Physical {
    pub properties: vk::PhysicalDeviceProperties,
    /// The highest version that instance and device share.
    pub version: u32,
    pub extensions: Vec<vk::ExtensionProperties>,
    /// Its versions and extensions.
    pub offered: Names,
    handle: vk::PhysicalDevice,
    core_features: vk::PhysicalDeviceFeatures,
    chained: Option<(
        vk::PFN_vkGetPhysicalDeviceProperties2,
        vk::PFN_vkGetPhysicalDeviceFeatures2,
    )>,
}

impl Physical {
    /// # Safety
    /// `handle` belongs to `instance`, which was created for `instance_version` and outlives this.
    pub unsafe fn new(
        entry: &ash::Entry,
        instance: &ash::Instance,
        handle: vk::PhysicalDevice,
        instance_version: u32,
    ) -> Self {
        // SAFETY: the caller's promise.
        let (properties, core_features, extensions) = unsafe {
            (
                instance.get_physical_device_properties(handle),
                instance.get_physical_device_features(handle),
                instance
                    .enumerate_device_extension_properties(handle)
                    .unwrap_or_default(),
            )
        };
        let version = properties
            .api_version
            .min(instance_version | 0xfff)
            .max(vk::API_VERSION_1_0);
        let chained = if version >= vk::API_VERSION_1_1 {
            let core = instance.fp_v1_1();
            Some((
                core.get_physical_device_properties2,
                core.get_physical_device_features2,
            ))
        } else if has_command(entry, instance, c"vkGetPhysicalDeviceProperties2KHR") {
            let khr = khr::get_physical_device_properties2::Instance::new(entry, instance);
            let khr = khr.fp();
            Some((
                khr.get_physical_device_properties2_khr,
                khr.get_physical_device_features2_khr,
            ))
        } else {
            None
        };
        let mut offered = Names::of_version(version);
        offered.add_extensions(extension_names(&extensions));
        Self {
            properties,
            version,
            extensions,
            offered,
            handle,
            core_features,
            chained,
        }
    }

    /// One structure of properties, if the device meets its `needs`.
    pub fn property<T>(&self, needs: &str) -> Option<T>
    where
        T: vk::ExtendsPhysicalDeviceProperties2 + Default,
    {
        let (query, _) = self.chained.filter(|_| self.offered.meet(needs))?;
        let mut property = T::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut property);
        // SAFETY: the instance is alive, as `new` was promised, and the device knows the structure.
        unsafe { query(self.handle, &mut chain) };
        Some(property)
    }

    /// One structure of features, which the device must know.
    pub fn feature<T: vk::ExtendsPhysicalDeviceFeatures2 + Default>(&self) -> T {
        let mut feature = T::default();
        if let Some((_, query)) = self.chained {
            let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut feature);
            // SAFETY: the instance is alive, as `new` was promised.
            unsafe { query(self.handle, &mut chain) };
        }
        feature
    }

    /// What the device supports of the features that come with `names`.
    pub fn features(&self, names: &Names) -> FeatureChain {
        let mut chain = FeatureChain::new(names);
        // SAFETY: the instance is alive, and the chain starts with `VkPhysicalDeviceFeatures2`.
        unsafe {
            match self.chained {
                Some((_, query)) => query(self.handle, chain.head()),
                None => (*chain.head()).features = self.core_features,
            }
        }
        chain
    }

    /// Everything that a device could have enabled.
    pub fn supported(&self) -> Names {
        let mut names = self.offered.clone();
        // SAFETY: the chain is valid and lives to the end of the statement.
        names.add(unsafe { features::named(self.features(&self.offered).head().cast()) });
        names
    }

    /// What a device created from `info` has enabled.
    ///
    /// # Safety
    /// `info` is valid.
    pub unsafe fn enabled(&self, info: &vk::DeviceCreateInfo) -> Names {
        let mut names = Names::of_version(self.version);
        // SAFETY: the caller's promise.
        unsafe {
            names.add_extensions(listed(
                info.pp_enabled_extension_names,
                info.enabled_extension_count,
            ));
            names.add(features::named(info.p_next));
            names.add(
                info.p_enabled_features
                    .as_ref()
                    .into_iter()
                    .copied()
                    .flat_map(features::named_core),
            );
        }
        names
    }

    /// The properties that the registry lets a SPIR-V capability depend on.
    fn true_properties(&self) -> Vec<String> {
        let mut names = Vec::new();
        if let Some(subgroup) =
            self.property::<vk::PhysicalDeviceSubgroupProperties>("VK_VERSION_1_1")
        {
            let bits = "BASIC_BIT VOTE_BIT ARITHMETIC_BIT BALLOT_BIT SHUFFLE_BIT \
                SHUFFLE_RELATIVE_BIT CLUSTERED_BIT QUAD_BIT PARTITIONED_BIT_NV";
            let operations = subgroup.supported_operations.as_raw();
            let set = bits
                .split(' ')
                .zip(0..)
                .filter(|(_, bit)| operations >> bit & 1 == 1);
            names.extend(set.map(|(name, _)| format!("VK_SUBGROUP_FEATURE_{name}")));
        }
        let needs = "VK_VERSION_1_2,VK_KHR_shader_float_controls";
        if let Some(p) = self.property::<vk::PhysicalDeviceFloatControlsProperties>(needs) {
            #[rustfmt::skip]
            let modes = [
                ("DenormPreserve", [p.shader_denorm_preserve_float16, p.shader_denorm_preserve_float32, p.shader_denorm_preserve_float64]),
                ("DenormFlushToZero", [p.shader_denorm_flush_to_zero_float16, p.shader_denorm_flush_to_zero_float32, p.shader_denorm_flush_to_zero_float64]),
                ("SignedZeroInfNanPreserve", [p.shader_signed_zero_inf_nan_preserve_float16, p.shader_signed_zero_inf_nan_preserve_float32, p.shader_signed_zero_inf_nan_preserve_float64]),
                ("RoundingModeRTE", [p.shader_rounding_mode_rte_float16, p.shader_rounding_mode_rte_float32, p.shader_rounding_mode_rte_float64]),
                ("RoundingModeRTZ", [p.shader_rounding_mode_rtz_float16, p.shader_rounding_mode_rtz_float32, p.shader_rounding_mode_rtz_float64]),
            ];
            for (mode, flags) in modes {
                let widths = [16, 32, 64]
                    .into_iter()
                    .zip(flags)
                    .filter(|(_, on)| *on != vk::FALSE);
                names.extend(widths.map(|(width, _)| format!("shader{mode}Float{width}")));
            }
        }
        names
    }
}

/// All that a pipeline's needs are checked against.
#[derive(Clone)]
pub(super) struct Support {
    /// What is enabled, or what is supported if that is not known.
    pub names: Names,
    /// The driver's own version, its extensions and its Vulkan 1.0 features, enabled or not.
    pub offered: Names,
    pub properties: vk::PhysicalDeviceProperties,
    pub subgroup_sizes: Option<vk::PhysicalDeviceSubgroupSizeControlProperties<'static>>,
    pub mesh: Option<vk::PhysicalDeviceMeshShaderPropertiesEXT<'static>>,
    pub descriptor_indexing: Option<vk::PhysicalDeviceDescriptorIndexingProperties<'static>>,
    pub multiview: Option<vk::PhysicalDeviceMultiviewProperties<'static>>,
    pub push_descriptors: Option<vk::PhysicalDevicePushDescriptorPropertiesKHR<'static>>,
    pub ray_tracing: Option<vk::PhysicalDeviceRayTracingPipelinePropertiesKHR<'static>>,
}

impl Support {
    pub fn new(physical: &Physical, mut names: Names) -> Self {
        names.add(physical.true_properties());
        let mut offered = Names::of_version(physical.properties.api_version);
        offered.add_extensions(extension_names(&physical.extensions));
        offered.add(features::named_core(physical.core_features));
        Self {
            names,
            offered,
            properties: physical.properties,
            subgroup_sizes: physical.property("VK_VERSION_1_3,VK_EXT_subgroup_size_control"),
            mesh: physical.property("VK_EXT_mesh_shader"),
            descriptor_indexing: physical.property("VK_VERSION_1_2,VK_EXT_descriptor_indexing"),
            multiview: physical.property("VK_VERSION_1_1,VK_KHR_multiview"),
            push_descriptors: physical.property("VK_VERSION_1_4,VK_KHR_push_descriptor"),
            ray_tracing: physical.property("VK_KHR_ray_tracing_pipeline"),
        }
    }
}
