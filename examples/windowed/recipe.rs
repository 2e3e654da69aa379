//! The game's own create calls, which are the same with the scheduler and without.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use ash::prelude::VkResult;
use ash::vk;
use vk_precompile::Program;

use crate::gpu::Gpu;

/// One pipeline: a compute program, or a vertex and a fragment program.
pub struct Recipe {
    pub name: String,
    pub programs: Vec<Program>,
    /// The fragment program's specialization constants.
    constants: Vec<u32>,
    device: ash::Device,
    layout: vk::PipelineLayout,
    render_pass: vk::RenderPass,
    pub started: OnceLock<Instant>,
    pub took: OnceLock<Duration>,
}

impl Recipe {
    pub fn new(gpu: &Gpu, name: &str, programs: &[Program], constants: &[u32]) -> Self {
        let (layout, render_pass) = gpu.layout_and_pass();
        Self {
            name: name.into(),
            programs: programs.into(),
            constants: constants.into(),
            device: gpu.device.raw().clone(),
            layout,
            render_pass,
            started: OnceLock::new(),
            took: OnceLock::new(),
        }
    }

    pub fn create(&self, cache: vk::PipelineCache) -> VkResult<vk::Pipeline> {
        let started = self.started.get_or_init(Instant::now);
        let mut modules = Vec::new();
        let result = self.programs.iter().try_for_each(|program| {
            let code = program.words().map_err(|_| vk::Result::ERROR_UNKNOWN)?;
            let info = vk::ShaderModuleCreateInfo::default().code(&code);
            // SAFETY: the code is valid SPIR-V.
            modules.push(unsafe { self.device.create_shader_module(&info, None)? });
            Ok(())
        });
        let result = result.and_then(|()| self.link(&modules, cache));
        for module in modules {
            // SAFETY: a pipeline does not need its modules.
            unsafe { self.device.destroy_shader_module(module, None) };
        }
        self.took.get_or_init(|| started.elapsed());
        result
    }

    fn link(
        &self,
        modules: &[vk::ShaderModule],
        cache: vk::PipelineCache,
    ) -> VkResult<vk::Pipeline> {
        let stage = |index: usize, stage| {
            vk::PipelineShaderStageCreateInfo::default()
                .stage(stage)
                .module(modules[index])
                .name(c"main")
        };
        let created = if modules.len() == 1 {
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage(0, vk::ShaderStageFlags::COMPUTE))
                .layout(self.layout);
            // SAFETY: the info is complete, and the layout outlives every compile.
            unsafe { self.device.create_compute_pipelines(cache, &[info], None) }
        } else {
            let entry = |constant_id| vk::SpecializationMapEntry {
                constant_id,
                offset: 4 * constant_id,
                size: 4,
            };
            let entries = Vec::from_iter((0..self.constants.len() as u32).map(entry));
            let constants = vk::SpecializationInfo::default()
                .map_entries(&entries)
                .data(bytemuck::cast_slice(&self.constants));
            let stages = [
                stage(0, vk::ShaderStageFlags::VERTEX),
                stage(1, vk::ShaderStageFlags::FRAGMENT).specialization_info(&constants),
            ];
            let premultiplied = [vk::PipelineColorBlendAttachmentState::default()
                .blend_enable(true)
                .src_color_blend_factor(vk::BlendFactor::ONE)
                .dst_color_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA)
                .dst_alpha_blend_factor(vk::BlendFactor::ONE)
                .color_write_mask(vk::ColorComponentFlags::RGBA)];
            let input = vk::PipelineVertexInputStateCreateInfo::default();
            let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
                .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
            let viewport = vk::PipelineViewportStateCreateInfo::default()
                .viewport_count(1)
                .scissor_count(1);
            let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
            let samples = vk::PipelineMultisampleStateCreateInfo::default()
                .rasterization_samples(vk::SampleCountFlags::TYPE_1);
            let blend =
                vk::PipelineColorBlendStateCreateInfo::default().attachments(&premultiplied);
            let dynamic = vk::PipelineDynamicStateCreateInfo::default()
                .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
            let info = vk::GraphicsPipelineCreateInfo::default()
                .stages(&stages)
                .vertex_input_state(&input)
                .input_assembly_state(&assembly)
                .viewport_state(&viewport)
                .rasterization_state(&raster)
                .multisample_state(&samples)
                .color_blend_state(&blend)
                .dynamic_state(&dynamic)
                .layout(self.layout)
                .render_pass(self.render_pass);
            // SAFETY: the info is complete, and the layout and the pass outlive every compile.
            unsafe { self.device.create_graphics_pipelines(cache, &[info], None) }
        };
        Ok(created.map_err(|(_, error)| error)?[0])
    }
}
