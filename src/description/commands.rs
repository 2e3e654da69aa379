//! The commands that a device may lack. ash's stand-in for a missing command aborts.

use std::ffi::CStr;
use std::ptr::null;

use ash::prelude::VkResult;
use ash::vk;

const MISSING: vk::Result = vk::Result::ERROR_EXTENSION_NOT_PRESENT;

#[derive(Default)]
pub(crate) struct Commands {
    create_conversion: Option<vk::PFN_vkCreateSamplerYcbcrConversion>,
    destroy_conversion: Option<vk::PFN_vkDestroySamplerYcbcrConversion>,
    create_ray_tracing: Option<vk::PFN_vkCreateRayTracingPipelinesKHR>,
}

impl Commands {
    /// # Safety
    /// `device` must be a live device of `instance`.
    pub(super) unsafe fn load(instance: &ash::Instance, device: &ash::Device) -> Self {
        // SAFETY: the caller's promise.
        let load =
            |name: &&CStr| unsafe { instance.get_device_proc_addr(device.handle(), name.as_ptr()) };
        macro_rules! first_of {
            ($type:ident: $($name:literal),+) => {
                // SAFETY: a command has the type that goes with its name.
                unsafe {
                    std::mem::transmute::<vk::PFN_vkVoidFunction, Option<vk::$type>>(
                        [$($name),+].iter().find_map(load),
                    )
                }
            };
        }
        Self {
            create_conversion: first_of!(PFN_vkCreateSamplerYcbcrConversion:
                c"vkCreateSamplerYcbcrConversionKHR", c"vkCreateSamplerYcbcrConversion"),
            destroy_conversion: first_of!(PFN_vkDestroySamplerYcbcrConversion:
                c"vkDestroySamplerYcbcrConversionKHR", c"vkDestroySamplerYcbcrConversion"),
            create_ray_tracing: first_of!(PFN_vkCreateRayTracingPipelinesKHR:
                c"vkCreateRayTracingPipelinesKHR"),
        }
    }

    /// # Safety
    /// The commands must be those of `device`, and `info` valid.
    pub(super) unsafe fn create_conversion(
        &self,
        device: &ash::Device,
        info: &vk::SamplerYcbcrConversionCreateInfo,
    ) -> VkResult<vk::SamplerYcbcrConversion> {
        let (create, mut made) = (self.create_conversion.ok_or(MISSING)?, Default::default());
        // SAFETY: the caller's promise.
        unsafe { create(device.handle(), info, null(), &raw mut made) }.result_with_success(made)
    }

    /// # Safety
    /// The commands and the conversion must be those of `device`, and the conversion unused.
    pub(super) unsafe fn destroy_conversion(
        &self,
        device: &ash::Device,
        conversion: vk::SamplerYcbcrConversion,
    ) {
        if let Some(destroy) = self.destroy_conversion {
            // SAFETY: the caller's promise.
            unsafe { destroy(device.handle(), conversion, null()) };
        }
    }

    /// # Safety
    /// The commands and the cache must be those of `device`, and `info` valid.
    pub(super) unsafe fn create_ray_tracing(
        &self,
        device: &ash::Device,
        cache: vk::PipelineCache,
        info: &vk::RayTracingPipelineCreateInfoKHR,
    ) -> VkResult<vk::Pipeline> {
        let (create, mut made) = (self.create_ray_tracing.ok_or(MISSING)?, Default::default());
        let at_once = vk::DeferredOperationKHR::null();
        // SAFETY: the caller's promise.
        unsafe {
            create(
                device.handle(),
                at_once,
                cache,
                1,
                info,
                null(),
                &raw mut made,
            )
        }
        .result_with_success(made)
    }
}
