//! The handles that pipelines are built with.

use std::any::Any;
use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;

use ash::vk;

use super::enabling::changes_code;
use super::failure::DriverError;
use super::headless::{OnCompile, Owned};
use super::messages::{self, Listener};
use super::registry::REGISTRY;
use super::support::{NEWEST_VERSION, Names, Physical, Support, requested_version};
use super::{DriverKind, Profile};
use crate::archive::Application;
use crate::platform::{self, GpuId};

/// A Vulkan device, and what is known of it. Clones share it.
///
/// A host's handles stay the host's to destroy, and dropping this never touches them. Those of
/// [`Device::headless`] are destroyed with the last clone.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

pub(super) struct Shared {
    /// First, so that it is dropped while `entry` keeps the loader in memory.
    pub owned: Option<Owned>,
    queue_family: Option<u32>,
    entry: ash::Entry,
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    pub raw: ash::Device,
    profile: Profile,
    gpu_id: GpuId,
    creates_render_pass2: bool,
    support: Support,
    /// Its features are in `support`, if the host showed them.
    application: Application,
    knows_features: bool,
    pub on_compile: Option<OnCompile>,
}

// SAFETY: the only raw pointers in it are the null `pNext` of structures that are merely read.
unsafe impl Send for Shared {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shared {}

impl Shared {
    /// # Safety
    /// As for [`Device::from_host_with`]. The instance was created for `instance_version`.
    pub unsafe fn new(
        entry: &ash::Entry,
        instance: &ash::Instance,
        instance_version: u32,
        application: Application,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        info: Option<&vk::DeviceCreateInfo<'_>>,
    ) -> Self {
        // SAFETY: the caller's promise.
        let gpu = unsafe { Physical::new(entry, instance, physical, instance_version) };
        // SAFETY: the caller's promise.
        let names = info.map_or_else(|| gpu.supported(), |info| unsafe { gpu.enabled(info) });
        let ids: vk::PhysicalDeviceIDProperties =
            gpu.property("VK_VERSION_1_1").unwrap_or_default();
        let gpu_id = GpuId {
            uuid: ids.device_uuid,
            luid: ids.device_luid,
        };
        let mut profile = Profile::of(&gpu);
        profile.cache_control = info.is_some() && names.has("pipelineCreationCacheControl");
        if profile.kind.is_metal() {
            profile.connections = platform::service_width(gpu_id);
        }
        // SAFETY: the caller's promise.
        let with_pass2 = unsafe { with_render_pass2(instance, device, &names) };
        let queues = info.filter(|info| info.queue_create_info_count > 0);
        Self {
            owned: None,
            // SAFETY: a valid info has as many queue infos as it counts.
            queue_family: queues
                .map(|info| unsafe { *info.p_queue_create_infos }.queue_family_index),
            entry: entry.clone(),
            instance: instance.clone(),
            physical,
            creates_render_pass2: with_pass2.is_some(),
            raw: with_pass2.unwrap_or_else(|| device.clone()),
            profile,
            gpu_id,
            support: Support::new(&gpu, names),
            application,
            knows_features: info.is_some(),
            on_compile: None,
        }
    }

    pub fn share(self) -> Device {
        Device(Arc::new(self))
    }
}

impl Device {
    /// Wraps a host's device without knowing what it enabled.
    ///
    /// Pipelines are checked against what the physical device supports, and cache control is not
    /// used. The list gets neither the host's names nor its features, so a replay of it may warm
    /// the wrong cache entries. [`Device::from_host_with`] and [`Setup`](super::Setup) do better.
    ///
    /// # Safety
    /// `device` was created from `physical`, which belongs to `instance`, which came from `entry`.
    /// They stay alive until every precompiler on the device has shut down and reported it safe to
    /// destroy.
    pub unsafe fn from_host(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::from_host_with(entry, instance, physical, device, None, None) }
    }

    /// Wraps a host's device, given the create infos of its instance and of itself.
    ///
    /// Pipelines are then checked against the version, extensions and features that are enabled,
    /// and the list records the host's names and features. The infos are not kept.
    ///
    /// # Safety
    /// As for [`Device::from_host`]. Each info is valid, and is the one its handle was made from.
    pub unsafe fn from_host_with(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: &ash::Device,
        instance_info: Option<&vk::InstanceCreateInfo<'_>>,
        device_info: Option<&vk::DeviceCreateInfo<'_>>,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let version = match instance_info {
                Some(info) => requested_version(info),
                None if is_limited_to_1_0(instance, device) => vk::API_VERSION_1_0,
                None => NEWEST_VERSION,
            };
            let application = instance_info
                .map_or_else(Application::unknown, |info| Application::of_instance(info));
            Shared::new(
                entry,
                instance,
                version,
                application,
                physical,
                device,
                device_info,
            )
            .share()
        }
    }

    /// The device's functions and handle.
    pub fn raw(&self) -> &ash::Device {
        &self.0.raw
    }

    /// The loader that the instance came from.
    pub fn entry(&self) -> &ash::Entry {
        &self.0.entry
    }

    /// The instance that the device belongs to.
    pub fn instance(&self) -> &ash::Instance {
        &self.0.instance
    }

    /// The physical device that it was created from.
    pub fn physical(&self) -> vk::PhysicalDevice {
        self.0.physical
    }

    /// The family of the first queue that it was created with, if that is known. On a headless
    /// device it draws and dispatches.
    pub fn queue_family(&self) -> Option<u32> {
        self.0.queue_family
    }

    /// Which driver this is.
    pub fn profile(&self) -> &Profile {
        &self.0.profile
    }

    /// Whether pipelines may use a version, an extension or a feature, spelled as in the Vulkan
    /// specification: `VK_VERSION_1_3`, `VK_EXT_mesh_shader`, `shaderFloat16`.
    pub fn has(&self, name: &str) -> bool {
        self.support().names.has(name)
    }

    /// The names of the instance's GPUs, in the order that [`Headless::gpu`](super::Headless::gpu)
    /// counts them.
    pub fn gpus(&self) -> Vec<String> {
        let gpus = super::gpus::all(self.instance()).into_iter();
        gpus.map(|gpu| gpu.name).collect()
    }

    /// The host's names and the features that change code, each if its create info was given.
    pub(crate) fn application(&self) -> Application {
        let application = self.0.application.clone();
        if !self.0.knows_features {
            return application;
        }
        let features = REGISTRY
            .feature_structures
            .iter()
            .flat_map(|it| it.fields());
        application.with_features(features.filter(|name| self.has(name)), changes_code)
    }

    /// Asks [`Headless::on_compile`](super::Headless::on_compile), if there is one.
    pub(crate) fn begin_compile(&self, key: u64) -> Result<Option<Box<dyn Any>>, String> {
        self.0.on_compile.as_ref().map(|ask| ask(key)).transpose()
    }

    /// Finds the same GPU in Metal.
    pub(crate) fn gpu_id(&self) -> GpuId {
        self.0.gpu_id
    }

    pub(super) fn is_headless(&self) -> bool {
        self.0.owned.is_some()
    }

    pub(super) fn creates_render_pass2(&self) -> bool {
        self.0.creates_render_pass2
    }

    pub(super) fn support(&self) -> &Support {
        &self.0.support
    }

    /// Lets [`Device::diagnose`] hear the driver until the listener is dropped.
    ///
    /// A headless device always listens. On a host's instance only MoltenVK is listened to: only its
    /// text decides whether to retry, and it guards its list of messengers with a lock.
    pub(crate) fn listen(&self) -> Listener {
        if self.is_headless() || self.profile().kind != DriverKind::MoltenVk {
            return Listener::default();
        }
        // SAFETY: the host's handles are alive.
        if unsafe { messages::is_validated(self.entry(), self.instance(), self.physical()) } {
            // The layer prints nothing by itself once the instance has any messenger.
            tracing::info!(
                "a validation layer is on, so MoltenVK's errors are left to it, and a failed compile is retried whatever its cause"
            );
            return Listener::default();
        }
        // SAFETY: the host keeps its instance until shutdown, which drops the listener.
        unsafe { Listener::new(self.entry(), self.instance()) }
    }

    /// Runs `call`, and explains its failure with what the driver said on this thread meanwhile.
    pub(crate) fn diagnose<T>(
        &self,
        call: impl FnOnce() -> Result<T, vk::Result>,
    ) -> Result<T, DriverError> {
        let (result, said) = messages::collect(call);
        result.map_err(|code| DriverError::new(self.profile().kind, code, &said))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Device")
            .field(self.profile())
            .finish()
    }
}

/// Whether a device has a command. One of a version or an extension that is not enabled is hidden.
unsafe fn has_device_command(instance: &ash::Instance, device: &ash::Device, name: &CStr) -> bool {
    // SAFETY: the caller's handles are alive.
    unsafe { instance.get_device_proc_addr(device.handle(), name.as_ptr()) }.is_some()
}

/// An instance cannot be asked for its version, but its devices show it.
unsafe fn is_limited_to_1_0(instance: &ash::Instance, device: &ash::Device) -> bool {
    // SAFETY: the caller's handles are alive.
    let has = |name| unsafe { has_device_command(instance, device, name) };
    has(c"vkResetCommandPool") && !has(c"vkTrimCommandPool")
}

/// The device with a `create_render_pass2` that works, if it can have one. Before Vulkan 1.2 the
/// command has an extension's name, and ash's stand-in for a missing command aborts.
unsafe fn with_render_pass2(
    instance: &ash::Instance,
    device: &ash::Device,
    names: &Names,
) -> Option<ash::Device> {
    // SAFETY: the caller's handles are alive.
    let has = |name| unsafe { has_device_command(instance, device, name) };
    if names.has("VK_VERSION_1_2") && has(c"vkCreateRenderPass2") {
        return Some(device.clone());
    }
    has(c"vkCreateRenderPass2KHR").then(|| {
        let extension = ash::khr::create_renderpass2::Device::new(instance, device);
        let create_render_pass2 = extension.fp().create_render_pass2_khr;
        let v1_2 = ash::DeviceFnV1_2 {
            create_render_pass2,
            ..device.fp_v1_2().clone()
        };
        let (v1_0, v1_1, v1_3) = (
            device.fp_v1_0().clone(),
            device.fp_v1_1().clone(),
            device.fp_v1_3().clone(),
        );
        ash::Device::from_parts_1_3(device.handle(), v1_0, v1_1, v1_2, v1_3)
    })
}
