//! The whole port. The renderer's map, keys, eviction and drawing are untouched.

use ash::vk;
use vk_precompile::description::Registry;
use vk_precompile::{Pipeline, Precompiler};

use crate::factory::{Factory, Original};

pub struct Ported<'a> {
    pub original: Original,
    pub registry: Registry,
    pub precompiler: &'a Precompiler,
}

#[allow(
    unsafe_op_in_unsafe_fn,
    reason = "each method passes on its caller's promise"
)]
impl Factory for Ported<'_> {
    type Pipeline = Pipeline;

    fn device(&self) -> &ash::Device {
        self.original.device()
    }

    unsafe fn shader_module(&self, info: &vk::ShaderModuleCreateInfo) -> vk::ShaderModule {
        let module = self.original.shader_module(info);
        self.registry.shader_module(module, info).unwrap();
        module
    }

    unsafe fn sampler(&self, info: &vk::SamplerCreateInfo) -> vk::Sampler {
        let sampler = self.original.sampler(info);
        self.registry.sampler(sampler, info).unwrap();
        sampler
    }

    unsafe fn set_layout(
        &self,
        info: &vk::DescriptorSetLayoutCreateInfo,
    ) -> vk::DescriptorSetLayout {
        let set_layout = self.original.set_layout(info);
        self.registry.set_layout(set_layout, info).unwrap();
        set_layout
    }

    unsafe fn layout(&self, info: &vk::PipelineLayoutCreateInfo) -> vk::PipelineLayout {
        let layout = self.original.layout(info);
        self.registry.pipeline_layout(layout, info).unwrap();
        layout
    }

    unsafe fn render_pass(&self, info: &vk::RenderPassCreateInfo) -> vk::RenderPass {
        let pass = self.original.render_pass(info);
        self.registry.render_pass(pass, info).unwrap();
        pass
    }

    unsafe fn pipeline(&self, info: &vk::GraphicsPipelineCreateInfo) -> Pipeline {
        self.precompiler
            .submit(self.registry.graphics(info).unwrap())
    }

    /// This renderer may not leave a draw out.
    fn handle(&self, pipeline: &Pipeline) -> vk::Pipeline {
        pipeline.get().unwrap()
    }

    unsafe fn destroy_shader_module(&self, module: vk::ShaderModule) {
        self.registry.forget(module);
        self.original.destroy_shader_module(module);
    }

    unsafe fn destroy_pipeline(&self, pipeline: Pipeline) {
        drop(pipeline);
    }
}
