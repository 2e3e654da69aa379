//! What the mock device says that it can do: Vulkan 1.3 with every core feature and format,
//! and graphics pipeline libraries unless it plays MoltenVK.

use std::ffi::{c_char, c_void};

use ash::vk::{self, Handle};

use super::driver;
use crate::description::chain::find_raw;
use crate::sim::Persona;

pub(super) unsafe extern "system" fn properties(
    _: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties,
) {
    let mut properties = vk::PhysicalDeviceProperties {
        api_version: vk::API_VERSION_1_3,
        device_type: vk::PhysicalDeviceType::CPU,
        limits: limits(),
        ..Default::default()
    };
    properties = properties.device_name(c"Model").unwrap_or(properties);
    // SAFETY: Vulkan's rules give a valid `out`.
    unsafe { out.write(properties) };
}

pub(super) unsafe extern "system" fn properties2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2,
) {
    // SAFETY: Vulkan's rules give a valid `out` with a valid chain.
    unsafe {
        properties(physical, &raw mut (*out).properties);
        if let Some(subgroup) =
            find_raw::<vk::PhysicalDeviceSubgroupProperties>((*out).p_next).as_mut()
        {
            subgroup.subgroup_size = 32;
            subgroup.supported_stages = vk::ShaderStageFlags::ALL;
            subgroup.supported_operations = vk::SubgroupFeatureFlags::from_raw(0xff);
        }
        if let Some(driver) = driver(physical.as_raw()) {
            driver.compiler.introduce(&mut *out);
        }
    }
}

pub(super) unsafe extern "system" fn features(
    _: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceFeatures,
) {
    // SAFETY: Vulkan's rules give a valid `out`, which holds nothing but booleans.
    unsafe { set_all(out, 0) };
}

pub(super) unsafe extern "system" fn features2(
    physical: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceFeatures2,
) {
    // SAFETY: Vulkan's rules give a valid chain, and these hold only booleans after their header.
    unsafe {
        features(physical, &raw mut (*out).features);
        let chain = (*out).p_next;
        set_all_in::<vk::PhysicalDeviceVulkan11Features>(chain);
        set_all_in::<vk::PhysicalDeviceVulkan12Features>(chain);
        set_all_in::<vk::PhysicalDeviceVulkan13Features>(chain);
        set_all_in::<vk::PhysicalDevicePipelineCreationCacheControlFeatures>(chain);
        set_all_in::<vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT>(chain);
    }
}

pub(super) unsafe extern "system" fn format_properties(
    _: vk::PhysicalDevice,
    _: vk::Format,
    out: *mut vk::FormatProperties,
) {
    let all = vk::FormatFeatureFlags::from_raw(!0);
    let properties = vk::FormatProperties {
        linear_tiling_features: all,
        optimal_tiling_features: all,
        buffer_features: all,
    };
    // SAFETY: Vulkan's rules give a valid `out`.
    unsafe { out.write(properties) };
}

pub(super) unsafe extern "system" fn extensions(
    physical: vk::PhysicalDevice,
    _: *const c_char,
    count: *mut u32,
    out: *mut vk::ExtensionProperties,
) -> vk::Result {
    let names = match driver(physical.as_raw()).map(|driver| driver.compiler.persona()) {
        Some(Persona::Plain) => &[
            vk::KHR_PIPELINE_LIBRARY_NAME,
            vk::EXT_GRAPHICS_PIPELINE_LIBRARY_NAME,
        ][..],
        _ => &[],
    };
    // SAFETY: Vulkan's rules give a valid `count`, and room for that many unless `out` is null.
    unsafe {
        if !out.is_null() {
            for (index, name) in names.iter().take(*count as usize).enumerate() {
                let extension = vk::ExtensionProperties::default().extension_name(name);
                out.add(index).write(extension.unwrap_or_default());
            }
            if (*count as usize) < names.len() {
                return vk::Result::INCOMPLETE;
            }
        }
        count.write(names.len() as u32);
    }
    vk::Result::SUCCESS
}

pub(super) unsafe extern "system" fn instance_version(out: *mut u32) -> vk::Result {
    // SAFETY: Vulkan's rules give a valid `out`.
    unsafe { out.write(vk::API_VERSION_1_3) };
    vk::Result::SUCCESS
}

/// Sets every boolean of the `T` in a chain, if it has one.
unsafe fn set_all_in<T: vk::TaggedStructure>(chain: *const c_void) {
    // SAFETY: the caller has a valid chain, and knows that only booleans follow `T`'s header.
    unsafe { set_all(find_raw::<T>(chain), size_of::<vk::BaseOutStructure>()) }
}

/// Sets every boolean from `offset` on, unless `features` is null.
unsafe fn set_all<T>(features: *mut T, offset: usize) {
    for byte in (offset..size_of::<T>())
        .step_by(4)
        .filter(|_| !features.is_null())
    {
        // SAFETY: inside `T`, which the caller knows to hold booleans there.
        unsafe { features.byte_add(byte).cast::<vk::Bool32>().write(vk::TRUE) };
    }
}

/// The limits that bear on creating a pipeline, all generous.
fn limits() -> vk::PhysicalDeviceLimits {
    const MANY: u32 = 1 << 20;
    let samples = vk::SampleCountFlags::from_raw(0xf);
    vk::PhysicalDeviceLimits {
        max_push_constants_size: 4096,
        max_bound_descriptor_sets: 32,
        max_sampler_allocation_count: MANY,
        max_per_stage_descriptor_samplers: MANY,
        max_per_stage_descriptor_uniform_buffers: MANY,
        max_per_stage_descriptor_storage_buffers: MANY,
        max_per_stage_descriptor_sampled_images: MANY,
        max_per_stage_descriptor_storage_images: MANY,
        max_per_stage_descriptor_input_attachments: MANY,
        max_per_stage_resources: MANY,
        max_descriptor_set_samplers: MANY,
        max_descriptor_set_uniform_buffers: MANY,
        max_descriptor_set_uniform_buffers_dynamic: MANY,
        max_descriptor_set_storage_buffers: MANY,
        max_descriptor_set_storage_buffers_dynamic: MANY,
        max_descriptor_set_sampled_images: MANY,
        max_descriptor_set_storage_images: MANY,
        max_descriptor_set_input_attachments: MANY,
        max_vertex_input_attributes: 32,
        max_vertex_input_bindings: 32,
        max_vertex_input_attribute_offset: MANY,
        max_vertex_input_binding_stride: MANY,
        max_tessellation_patch_size: 32,
        max_compute_shared_memory_size: MANY,
        max_compute_work_group_invocations: 1024,
        max_compute_work_group_size: [1024; 3],
        max_sampler_anisotropy: 16.0,
        max_sampler_lod_bias: 16.0,
        max_viewports: 16,
        max_color_attachments: 8,
        framebuffer_color_sample_counts: samples,
        framebuffer_depth_sample_counts: samples,
        framebuffer_stencil_sample_counts: samples,
        framebuffer_no_attachments_sample_counts: samples,
        ..Default::default()
    }
}
