//! The renderer's wrapper around the create calls that concern pipelines, as it was before the port.

use ash::vk;

/// # Safety
/// Each method has the rules of the Vulkan call that it is named after.
pub trait Factory {
    type Pipeline;

    fn device(&self) -> &ash::Device;
    unsafe fn shader_module(&self, info: &vk::ShaderModuleCreateInfo) -> vk::ShaderModule;
    unsafe fn sampler(&self, info: &vk::SamplerCreateInfo) -> vk::Sampler;
    unsafe fn set_layout(
        &self,
        info: &vk::DescriptorSetLayoutCreateInfo,
    ) -> vk::DescriptorSetLayout;
    unsafe fn layout(&self, info: &vk::PipelineLayoutCreateInfo) -> vk::PipelineLayout;
    unsafe fn render_pass(&self, info: &vk::RenderPassCreateInfo) -> vk::RenderPass;
    unsafe fn pipeline(&self, info: &vk::GraphicsPipelineCreateInfo) -> Self::Pipeline;
    fn handle(&self, pipeline: &Self::Pipeline) -> vk::Pipeline;
    unsafe fn destroy_shader_module(&self, module: vk::ShaderModule);
    unsafe fn destroy_pipeline(&self, pipeline: Self::Pipeline);
}

pub struct Original(pub ash::Device);

#[allow(
    unsafe_op_in_unsafe_fn,
    reason = "each method passes on its caller's promise"
)]
impl Factory for Original {
    type Pipeline = vk::Pipeline;

    fn device(&self) -> &ash::Device {
        &self.0
    }

    unsafe fn shader_module(&self, info: &vk::ShaderModuleCreateInfo) -> vk::ShaderModule {
        self.0.create_shader_module(info, None).unwrap()
    }

    unsafe fn sampler(&self, info: &vk::SamplerCreateInfo) -> vk::Sampler {
        self.0.create_sampler(info, None).unwrap()
    }

    unsafe fn set_layout(
        &self,
        info: &vk::DescriptorSetLayoutCreateInfo,
    ) -> vk::DescriptorSetLayout {
        self.0.create_descriptor_set_layout(info, None).unwrap()
    }

    unsafe fn layout(&self, info: &vk::PipelineLayoutCreateInfo) -> vk::PipelineLayout {
        self.0.create_pipeline_layout(info, None).unwrap()
    }

    unsafe fn render_pass(&self, info: &vk::RenderPassCreateInfo) -> vk::RenderPass {
        self.0.create_render_pass(info, None).unwrap()
    }

    unsafe fn pipeline(&self, info: &vk::GraphicsPipelineCreateInfo) -> vk::Pipeline {
        self.0
            .create_graphics_pipelines(vk::PipelineCache::null(), &[*info], None)
            .unwrap()[0]
    }

    fn handle(&self, pipeline: &vk::Pipeline) -> vk::Pipeline {
        *pipeline
    }

    unsafe fn destroy_shader_module(&self, module: vk::ShaderModule) {
        self.0.destroy_shader_module(module, None);
    }

    unsafe fn destroy_pipeline(&self, pipeline: vk::Pipeline) {
        self.0.destroy_pipeline(pipeline, None);
    }
}
