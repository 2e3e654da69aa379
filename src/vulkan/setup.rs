//! Creates a host's instance and device with what compiling needs added.

use std::ffi::{CStr, c_char};

use ash::{ext, khr, vk};

use super::Device;
use super::device::Shared;
use super::support::{Names, Physical, extension_names, listed, requested_version};
use crate::archive::Application;
use crate::description::chain::walk;

/// Turning MoltenVK's wider compiling on has crashed the AMD GPUs of Intel Macs.
pub(super) const APPLE_SILICON: bool = cfg!(all(target_os = "macos", target_arch = "aarch64"));

/// Why there is no instance or device. Each prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The loader library is missing; with the system's reason.
    #[error("no Vulkan loader was found ({0}); install the Vulkan loader and a driver")]
    NoLoader(String),
    /// The loader found no driver, or no driver found a device.
    #[error(
        "no Vulkan driver with a usable device was found; install one, or check VK_ICD_FILENAMES"
    )]
    NoDriver,
    /// No usable GPU has the index or the name that was asked for.
    #[error("no usable GPU matches {asked:?}; there are {found}")]
    NoSuchGpu {
        /// The index or the name.
        asked: String,
        /// Each GPU's index and name.
        found: String,
    },
    /// `vkCreateInstance` failed.
    #[error("the Vulkan instance could not be created: VK_{0:?}")]
    Instance(vk::Result),
    /// `vkCreateDevice` failed.
    #[error("the Vulkan device could not be created: VK_{0:?}")]
    Device(vk::Result),
}

/// Stands in for `create_instance` and `create_device`. Both handles are the host's to destroy.
///
/// To what the host asks for, it adds each of these that is offered:
///
/// | Addition | Why |
/// |---|---|
/// | portability enumeration and subset | MoltenVK is not listed without them |
/// | `VK_EXT_debug_utils` | the driver's words tell a lost compiler service from a bad program |
/// | `pipelineCreationCacheControl` | a worker's own cache then needs no lock |
/// | MoltenVK's concurrent compilation, on Apple silicon | it widens the compiler service |
///
/// ```no_run
/// # use ash::vk;
/// # use vk_precompile::vulkan::{Setup, load_entry};
/// # let (instance_info, device_info) = Default::default();
/// let entry = load_entry()?;
/// let setup = unsafe { Setup::create_instance(&entry, &instance_info)? };
/// let physical = unsafe { setup.instance().enumerate_physical_devices()? }[0];
/// let device = unsafe { setup.create_device(physical, &device_info)? };
/// let for_the_renderer: &ash::Device = device.raw();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Setup {
    entry: ash::Entry,
    instance: ash::Instance,
    version: u32,
    application: Application,
    /// The instance's extensions.
    pub(super) extensions: Vec<String>,
}

impl Setup {
    /// Creates the instance.
    ///
    /// # Safety
    /// As for [`ash::Entry::create_instance`].
    pub unsafe fn create_instance(
        entry: &ash::Entry,
        info: &vk::InstanceCreateInfo<'_>,
    ) -> Result<Self, SetupError> {
        // SAFETY: the caller's promise.
        unsafe { Self::create_instance_with(entry, info, &[], APPLE_SILICON) }
    }

    /// Also enables those of `wanted` that are offered.
    pub(super) unsafe fn create_instance_with(
        entry: &ash::Entry,
        info: &vk::InstanceCreateInfo<'_>,
        wanted: &[&'static CStr],
        apple_silicon: bool,
    ) -> Result<Self, SetupError> {
        // SAFETY: the caller promises a valid info.
        let (offered, asked, version) = unsafe {
            let asked = listed(
                info.pp_enabled_extension_names,
                info.enabled_extension_count,
            );
            (
                entry.enumerate_instance_extension_properties(None),
                asked,
                requested_version(info),
            )
        };
        let offered = offered.map_err(SetupError::Instance)?;
        let mut extensions = Extensions {
            offered: &offered,
            enabled: asked,
        };
        let mut info = *info;

        for &name in wanted.iter().chain(&[ext::debug_utils::NAME]) {
            extensions.enable(name);
        }
        extensions.enable(khr::get_physical_device_properties2::NAME);
        if extensions.enable(khr::portability_enumeration::NAME) {
            info.flags |= vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }

        // ash's `values` would count bytes, not values.
        let concurrent = [vk::LayerSettingEXT {
            value_count: 1,
            p_values: std::ptr::from_ref(&vk::TRUE).cast(),
            ..vk::LayerSettingEXT::default()
                .layer_name(c"MoltenVK")
                .setting_name(c"MVK_CONFIG_SHOULD_MAXIMIZE_CONCURRENT_COMPILATION")
                .ty(vk::LayerSettingTypeEXT::BOOL32)
        }];
        let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(&concurrent);
        // The player's environment and a host's own settings have the last word.
        if apple_silicon
            && std::env::var_os("MVK_CONFIG_SHOULD_MAXIMIZE_CONCURRENT_COMPILATION").is_none()
            // SAFETY: the caller promises a valid chain.
            && !unsafe { walk(info.p_next) }.any(|(s_type, _)| s_type == settings.s_type)
            && extensions.enable(ext::layer_settings::NAME)
        {
            info = info.push_next(&mut settings);
        }

        let pointers = extensions.pointers();
        // SAFETY: the caller's info, with offered extensions and their structures added.
        let created =
            unsafe { entry.create_instance(&info.enabled_extension_names(&pointers), None) };
        let instance = created.map_err(|code| match code {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => SetupError::NoDriver,
            code => SetupError::Instance(code),
        })?;
        let extensions = extensions
            .enabled
            .iter()
            .map(|name| name.to_string_lossy().into())
            .collect();
        Ok(Self {
            entry: entry.clone(),
            instance,
            version,
            // SAFETY: the caller promises a valid info.
            application: unsafe { Application::of_instance(&info) },
            extensions,
        })
    }

    /// The instance that was created.
    pub fn instance(&self) -> &ash::Instance {
        &self.instance
    }

    /// Creates the device.
    ///
    /// # Safety
    /// As for [`ash::Instance::create_device`] and [`Device::from_host`]. If `info` chains a
    /// structure that holds `pipelineCreationCacheControl`, that flag is turned on in place, so the
    /// structure must be writable, as those given to ash's `push_next` are.
    pub unsafe fn create_device(
        &self,
        physical: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo<'_>,
    ) -> Result<Device, SetupError> {
        // SAFETY: the caller's promise.
        unsafe { self.create_shared(physical, info) }.map(Shared::share)
    }

    pub(super) unsafe fn physical(&self, handle: vk::PhysicalDevice) -> Physical {
        // SAFETY: the caller promises a device of this instance.
        unsafe { Physical::new(&self.entry, &self.instance, handle, self.version) }
    }

    pub(super) unsafe fn create_shared(
        &self,
        physical: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo<'_>,
    ) -> Result<Shared, SetupError> {
        // SAFETY: the caller promises a device of this instance and a valid info.
        let (gpu, asked) = unsafe {
            let asked = listed(
                info.pp_enabled_extension_names,
                info.enabled_extension_count,
            );
            (self.physical(physical), asked)
        };
        let mut extensions = Extensions {
            offered: &gpu.extensions,
            enabled: asked,
        };
        let mut info = *info;

        let mut subset = vk::PhysicalDevicePortabilitySubsetFeaturesKHR::default();
        // SAFETY: the caller promises a valid chain.
        let has_subset = unsafe { walk(info.p_next) }.any(|(s_type, _)| s_type == subset.s_type);
        if extensions.enable(khr::portability_subset::NAME) && !has_subset {
            // Without this structure its features count as off, though they are core Vulkan.
            subset = gpu.feature();
            info = info.push_next(&mut subset);
        }

        let mut control: vk::PhysicalDevicePipelineCreationCacheControlFeatures =
            Default::default();
        if gpu.offered.has("VK_VERSION_1_3")
            || extensions.enable(ext::pipeline_creation_cache_control::NAME)
        {
            control = gpu.feature();
        }
        if control.pipeline_creation_cache_control != vk::FALSE {
            // SAFETY: the caller promises a valid chain, and that the flag is writable.
            match unsafe { cache_control_flag(&info) } {
                Some(flag) => *flag = vk::TRUE,
                None => info = info.push_next(&mut control),
            }
        }

        let pointers = extensions.pointers();
        let info = info.enabled_extension_names(&pointers);
        // SAFETY: the caller's info, with offered extensions and supported features added.
        unsafe {
            let device = self
                .instance
                .create_device(physical, &info, None)
                .map_err(SetupError::Device)?;
            Ok(Shared::new(
                &self.entry,
                &self.instance,
                self.version,
                self.application.clone(),
                physical,
                &device,
                Some(&info),
            ))
        }
    }

    /// The versions and instance extensions that a device's extensions may depend on.
    pub(super) fn instance_names(&self, gpu: &Physical) -> Names {
        let mut names = Names::of_version(gpu.version);
        names.add(self.extensions.iter().cloned());
        names
    }
}

/// The flag in the host's chain, if it has one. Vulkan forbids chaining a second structure with it.
unsafe fn cache_control_flag<'a>(info: &vk::DeviceCreateInfo<'_>) -> Option<&'a mut vk::Bool32> {
    type OwnStructure<'a> = vk::PhysicalDevicePipelineCreationCacheControlFeatures<'a>;
    type InCore<'a> = vk::PhysicalDeviceVulkan13Features<'a>;
    // SAFETY: the chain is valid and writable, and each link is what its `sType` says.
    unsafe {
        walk(info.p_next).find_map(|(s_type, link)| match s_type {
            vk::StructureType::PHYSICAL_DEVICE_PIPELINE_CREATION_CACHE_CONTROL_FEATURES => {
                Some(&mut (*link.cast::<OwnStructure>()).pipeline_creation_cache_control)
            }
            vk::StructureType::PHYSICAL_DEVICE_VULKAN_1_3_FEATURES => {
                Some(&mut (*link.cast::<InCore>()).pipeline_creation_cache_control)
            }
            _ => None,
        })
    }
}

struct Extensions<'a> {
    offered: &'a [vk::ExtensionProperties],
    enabled: Vec<&'a CStr>,
}

impl Extensions<'_> {
    /// Adds `name` if it is offered, and says whether it is now enabled.
    fn enable(&mut self, name: &'static CStr) -> bool {
        if !self.enabled.contains(&name) && extension_names(self.offered).any(|n| n == name) {
            self.enabled.push(name);
        }
        self.enabled.contains(&name)
    }

    fn pointers(&self) -> Vec<*const c_char> {
        self.enabled.iter().map(|name| name.as_ptr()).collect()
    }
}
