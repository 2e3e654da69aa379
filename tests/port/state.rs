//! The renderer's own pipeline key, and the create info that it stands for.

use ash::vk;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Blend {
    #[default]
    Opaque,
    Alpha,
    Add,
}

/// Shaders go by slot, so a key means another pipeline once its slot is overwritten. The render
/// pass is no part of it, since all of the renderer's are compatible.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key {
    pub vertex: usize,
    pub fragment: usize,
    pub blend: Blend,
    pub alpha_test: bool,
    pub keep_red: bool,
    pub smooth: bool,
    pub packed_vertices: bool,
}

impl Key {
    /// The info points into this call's stack.
    pub fn with_create_info<T>(
        &self,
        modules: [vk::ShaderModule; 2],
        layout: vk::PipelineLayout,
        pass: vk::RenderPass,
        create: impl FnOnce(&vk::GraphicsPipelineCreateInfo) -> T,
    ) -> T {
        let entries = [vk::SpecializationMapEntry::default().size(4)];
        let alpha_test = u32::from(self.alpha_test).to_ne_bytes();
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&alpha_test);
        let stage = vk::PipelineShaderStageCreateInfo::default().name(c"main");
        let stages = [
            stage.stage(vk::ShaderStageFlags::VERTEX).module(modules[0]),
            stage
                .stage(vk::ShaderStageFlags::FRAGMENT)
                .module(modules[1])
                .specialization_info(&constants),
        ];
        let (format, stride) = match self.packed_vertices {
            true => (vk::Format::R8G8_UNORM, 2),
            false => (vk::Format::R32G32_SFLOAT, 8),
        };
        let bindings = [vk::VertexInputBindingDescription::default().stride(stride)];
        let attributes = [vk::VertexInputAttributeDescription::default().format(format)];
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let mut mask = vk::ColorComponentFlags::RGBA;
        if self.keep_red {
            mask ^= vk::ColorComponentFlags::R;
        }
        let attachments = [vk::PipelineColorBlendAttachmentState::default()
            .blend_enable(self.blend != Blend::Opaque)
            .src_color_blend_factor(vk::BlendFactor::SRC_ALPHA)
            .dst_color_blend_factor(match self.blend {
                Blend::Add => vk::BlendFactor::ONE,
                _ => vk::BlendFactor::ONE_MINUS_SRC_ALPHA,
            })
            .color_write_mask(mask)];
        let dynamic = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
        create(
            &vk::GraphicsPipelineCreateInfo::default()
                .stages(&stages)
                .vertex_input_state(&input)
                .input_assembly_state(
                    &vk::PipelineInputAssemblyStateCreateInfo::default()
                        .topology(vk::PrimitiveTopology::TRIANGLE_STRIP),
                )
                .viewport_state(
                    &vk::PipelineViewportStateCreateInfo::default()
                        .viewport_count(1)
                        .scissor_count(1),
                )
                .rasterization_state(
                    &vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
                )
                .multisample_state(
                    &vk::PipelineMultisampleStateCreateInfo::default()
                        .rasterization_samples(vk::SampleCountFlags::TYPE_1),
                )
                .color_blend_state(
                    &vk::PipelineColorBlendStateCreateInfo::default().attachments(&attachments),
                )
                .dynamic_state(
                    &vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&dynamic),
                )
                .layout(layout)
                .render_pass(pass),
        )
    }
}
