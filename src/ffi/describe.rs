//! Tells the registry about the host's objects.

use ash::vk::{Handle, TaggedStructure};

use super::arguments::{self, tagged};
use super::error::VkpResult;
use super::names::*;
use super::precompiler::{VkpPrecompiler, call_on};
use crate::description::{Description, Registry, Unreadable};

/// # Safety
/// `copy` may be called with `info`.
unsafe fn describe<H: Handle + Copy, I: TaggedStructure>(
    function: &str,
    precompiler: Option<&VkpPrecompiler>,
    handle: H,
    info: Option<&I>,
    copy: unsafe fn(&Registry, H, &I) -> Result<(), Unreadable>,
) -> VkpResult {
    call_on(function, precompiler, |on| {
        let handle = arguments::handle(handle, "handle")?;
        // The value may have been another object's, whose description must not survive an error.
        let info = tagged(info, "info").inspect_err(|_| on.registry.forget(handle))?;
        // SAFETY: the caller's promise.
        Ok(unsafe { copy(&on.registry, handle, info) }?)
    })
}

fn library(
    registry: &Registry,
    handle: VkPipeline,
    copy: impl FnOnce() -> Result<Description, Unreadable>,
) -> Result<(), Unreadable> {
    registry.forget(handle);
    let library = copy()?;
    if !library.is_library() {
        return Err(Unreadable::Damaged(
            "the pipeline lacks the library flag".into(),
        ));
    }
    registry.library(handle, library);
    Ok(())
}

/// Copies what a shader module was created with. Describe each object once, after creating it and
/// before anything that names it; you may then destroy it at any time.
///
/// A pipeline whose objects are all described is recorded, and prewarmed at the next start. An
/// object that is not described, as after an error here, is used as it is: keep it alive for as
/// long as its pipelines. A release does not stop a compile, so if one had no outcome yet, keep the
/// object until `vkp_shutdown` has returned `VKP_OK`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_describe_shader_module(
    precompiler: Option<&VkpPrecompiler>,
    handle: VkShaderModule,
    info: Option<&VkShaderModuleCreateInfo<'_>>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        describe(
            "vkp_describe_shader_module",
            precompiler,
            handle,
            info,
            Registry::shader_module,
        )
    }
}

/// As `vkp_describe_shader_module`, for an immutable sampler.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_describe_sampler(
    precompiler: Option<&VkpPrecompiler>,
    handle: VkSampler,
    info: Option<&VkSamplerCreateInfo<'_>>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        describe(
            "vkp_describe_sampler",
            precompiler,
            handle,
            info,
            Registry::sampler,
        )
    }
}

/// As `vkp_describe_shader_module`, for a sampler's conversion from YCbCr.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_describe_ycbcr_conversion(
    precompiler: Option<&VkpPrecompiler>,
    handle: VkSamplerYcbcrConversion,
    info: Option<&VkSamplerYcbcrConversionCreateInfo<'_>>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        describe(
            "vkp_describe_ycbcr_conversion",
            precompiler,
            handle,
            info,
            Registry::ycbcr_conversion,
        )
    }
}

/// As `vkp_describe_shader_module`, for a descriptor set layout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_describe_set_layout(
    precompiler: Option<&VkpPrecompiler>,
    handle: VkDescriptorSetLayout,
    info: Option<&VkDescriptorSetLayoutCreateInfo<'_>>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        describe(
            "vkp_describe_set_layout",
            precompiler,
            handle,
            info,
            Registry::set_layout,
        )
    }
}

/// As `vkp_describe_shader_module`, for a pipeline layout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_describe_pipeline_layout(
    precompiler: Option<&VkpPrecompiler>,
    handle: VkPipelineLayout,
    info: Option<&VkPipelineLayoutCreateInfo<'_>>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        describe(
            "vkp_describe_pipeline_layout",
            precompiler,
            handle,
            info,
            Registry::pipeline_layout,
        )
    }
}

/// As `vkp_describe_shader_module`, for a render pass made by `vkCreateRenderPass`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_describe_render_pass(
    precompiler: Option<&VkpPrecompiler>,
    handle: VkRenderPass,
    info: Option<&VkRenderPassCreateInfo<'_>>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        describe(
            "vkp_describe_render_pass",
            precompiler,
            handle,
            info,
            Registry::render_pass,
        )
    }
}

/// As `vkp_describe_shader_module`, for a render pass made by `vkCreateRenderPass2`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_describe_render_pass2(
    precompiler: Option<&VkpPrecompiler>,
    handle: VkRenderPass,
    info: Option<&VkRenderPassCreateInfo2<'_>>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        describe(
            "vkp_describe_render_pass2",
            precompiler,
            handle,
            info,
            Registry::render_pass2,
        )
    }
}

/// As `vkp_describe_shader_module`, for a graphics pipeline library that you created. Pipelines that
/// link it get a copy of ours. For a library that you submitted, see `vkp_pipeline_library`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_describe_graphics_library(
    precompiler: Option<&VkpPrecompiler>,
    handle: VkPipeline,
    info: Option<&VkGraphicsPipelineCreateInfo<'_>>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        describe(
            "vkp_describe_graphics_library",
            precompiler,
            handle,
            info,
            |on, handle, info| library(on, handle, || on.graphics(info)),
        )
    }
}

/// As `vkp_describe_graphics_library`, for a ray tracing library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_describe_ray_tracing_library(
    precompiler: Option<&VkpPrecompiler>,
    handle: VkPipeline,
    info: Option<&VkRayTracingPipelineCreateInfoKHR<'_>>,
) -> VkpResult {
    // SAFETY: the C contract.
    unsafe {
        describe(
            "vkp_describe_ray_tracing_library",
            precompiler,
            handle,
            info,
            |on, handle, info| library(on, handle, || on.ray_tracing(info)),
        )
    }
}

/// Forgets a handle, described or not. Call it before destroying any object that a create info
/// has named, since drivers use handle values again. Submitted pipelines are unchanged.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_forget(
    precompiler: Option<&VkpPrecompiler>,
    object_type: VkObjectType,
    handle: u64,
) -> VkpResult {
    call_on("vkp_forget", precompiler, |on| {
        on.registry.forget_raw(object_type, handle);
        Ok(())
    })
}
