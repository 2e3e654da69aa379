//! Vulkan's types by their C names, which cbindgen copies into the header as they are.

pub use ash::vk::{
    ComputePipelineCreateInfo as VkComputePipelineCreateInfo,
    DescriptorSetLayout as VkDescriptorSetLayout,
    DescriptorSetLayoutCreateInfo as VkDescriptorSetLayoutCreateInfo, Device as VkDevice,
    DeviceCreateInfo as VkDeviceCreateInfo,
    GraphicsPipelineCreateInfo as VkGraphicsPipelineCreateInfo, Instance as VkInstance,
    InstanceCreateInfo as VkInstanceCreateInfo, ObjectType as VkObjectType,
    PhysicalDevice as VkPhysicalDevice, Pipeline as VkPipeline, PipelineCache as VkPipelineCache,
    PipelineLayout as VkPipelineLayout, PipelineLayoutCreateInfo as VkPipelineLayoutCreateInfo,
    RayTracingPipelineCreateInfoKHR as VkRayTracingPipelineCreateInfoKHR,
    RenderPass as VkRenderPass, RenderPassCreateInfo as VkRenderPassCreateInfo,
    RenderPassCreateInfo2 as VkRenderPassCreateInfo2, Result as VkResult, Sampler as VkSampler,
    SamplerCreateInfo as VkSamplerCreateInfo, SamplerYcbcrConversion as VkSamplerYcbcrConversion,
    SamplerYcbcrConversionCreateInfo as VkSamplerYcbcrConversionCreateInfo,
    ShaderModule as VkShaderModule, ShaderModuleCreateInfo as VkShaderModuleCreateInfo,
};

/// cbindgen:ignore
#[expect(non_camel_case_types, reason = "Vulkan's name")]
pub type PFN_vkGetInstanceProcAddr = Option<ash::vk::PFN_vkGetInstanceProcAddr>;
