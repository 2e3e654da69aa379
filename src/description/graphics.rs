//! A pipeline's state: all but its stages and its layout.

use ash::vk;

use super::declare::structures;
use super::{Extension, Object, Pass, Rendering};

structures! {
    /// The state of a compute pipeline.
    struct Compute = vk::ComputePipelineCreateInfo<'static> {
        flags: vk::PipelineCreateFlags,
        next: Vec<Extension>,
    }

    /// The state of a graphics or mesh pipeline. Start from [`Graphics::rendering`] or
    /// [`Graphics::in_pass`]: the default has no states at all.
    ///
    /// States that Vulkan ignores, such as vertex input with a mesh stage, are dropped when a
    /// description is made.
    struct Graphics = vk::GraphicsPipelineCreateInfo<'static> {
        flags: vk::PipelineCreateFlags,
        vertex_input: Option<VertexInput> as "vertexInputState" [p_vertex_input_state if vertex_input],
        input_assembly: Option<InputAssembly> as "inputAssemblyState"
            [p_input_assembly_state if input_assembly],
        tessellation: Option<Tessellation> as "tessellationState"
            [p_tessellation_state if tessellation],
        viewport: Option<Viewports> as "viewportState" [p_viewport_state if viewport],
        rasterization: Option<Rasterization> as "rasterizationState"
            [p_rasterization_state if rasterization],
        multisample: Option<Multisample> as "multisampleState" [p_multisample_state if multisample],
        depth_stencil: Option<DepthStencil> as "depthStencilState"
            [p_depth_stencil_state if depth_stencil],
        color_blend: Option<ColorBlend> as "colorBlendState" [p_color_blend_state if color_blend],
        dynamic: Option<Dynamic> as "dynamicState" [p_dynamic_state],
        /// Null (the default) for dynamic rendering, with a [`Rendering`] in `next`.
        render_pass: Object<Pass> [render_pass if pass],
        subpass: u32,
        next: Vec<Extension>,
    }

    /// Vertex buffers and attributes.
    struct VertexInput = vk::PipelineVertexInputStateCreateInfo<'static> {
        flags: vk::PipelineVertexInputStateCreateFlags,
        bindings: Vec<vk::VertexInputBindingDescription>
            [vertex_binding_description_count, p_vertex_binding_descriptions],
        attributes: Vec<vk::VertexInputAttributeDescription>
            [vertex_attribute_description_count, p_vertex_attribute_descriptions],
        next: Vec<Extension>,
    }

    /// Input assembly. The default is a triangle list.
    struct InputAssembly = vk::PipelineInputAssemblyStateCreateInfo<'static> {
        flags: vk::PipelineInputAssemblyStateCreateFlags,
        topology: vk::PrimitiveTopology = vk::PrimitiveTopology::TRIANGLE_LIST,
        primitive_restart_enable: bool,
        next: Vec<Extension>,
    }

    /// Tessellation. The default has three points to a patch.
    struct Tessellation = vk::PipelineTessellationStateCreateInfo<'static> {
        flags: vk::PipelineTessellationStateCreateFlags,
        patch_control_points: u32 = 3,
        next: Vec<Extension>,
    }

    /// Viewports and scissors. The default has one of each, to be set dynamically.
    struct Viewports = vk::PipelineViewportStateCreateInfo<'static> {
        flags: vk::PipelineViewportStateCreateFlags,
        viewport_count: u32 = 1,
        scissor_count: u32 = 1,
        /// Empty if dynamic.
        viewports: Vec<vk::Viewport> [p_viewports if viewports; |raw| raw.viewport_count],
        /// Empty if dynamic.
        scissors: Vec<vk::Rect2D> [p_scissors if scissors; |raw| raw.scissor_count],
        next: Vec<Extension>,
    }

    /// Rasterization. The default fills and culls nothing.
    struct Rasterization = vk::PipelineRasterizationStateCreateInfo<'static> {
        flags: vk::PipelineRasterizationStateCreateFlags,
        depth_clamp_enable: bool,
        rasterizer_discard_enable: bool,
        polygon_mode: vk::PolygonMode,
        cull_mode: vk::CullModeFlags,
        front_face: vk::FrontFace,
        depth_bias_enable: bool,
        depth_bias_constant_factor: f32,
        depth_bias_clamp: f32,
        depth_bias_slope_factor: f32,
        line_width: f32 = 1.0,
        next: Vec<Extension>,
    }

    /// Multisampling. The default takes one sample.
    struct Multisample = vk::PipelineMultisampleStateCreateInfo<'static> {
        flags: vk::PipelineMultisampleStateCreateFlags,
        rasterization_samples: vk::SampleCountFlags = vk::SampleCountFlags::TYPE_1,
        sample_shading_enable: bool,
        min_sample_shading: f32,
        /// None, or a word for each 32 samples.
        sample_mask: Vec<u32>
            [p_sample_mask if sample_mask; |raw| raw.rasterization_samples.as_raw().div_ceil(32)],
        alpha_to_coverage_enable: bool,
        alpha_to_one_enable: bool,
        next: Vec<Extension>,
    }

    /// Depth and stencil tests. The default has both off.
    struct DepthStencil = vk::PipelineDepthStencilStateCreateInfo<'static> {
        flags: vk::PipelineDepthStencilStateCreateFlags,
        depth_test_enable: bool,
        depth_write_enable: bool,
        depth_compare_op: vk::CompareOp,
        depth_bounds_test_enable: bool,
        stencil_test_enable: bool,
        front: vk::StencilOpState,
        back: vk::StencilOpState,
        min_depth_bounds: f32,
        max_depth_bounds: f32,
        next: Vec<Extension>,
    }

    /// Blending, with an entry for each colour attachment.
    struct ColorBlend = vk::PipelineColorBlendStateCreateInfo<'static> {
        flags: vk::PipelineColorBlendStateCreateFlags,
        logic_op_enable: bool,
        logic_op: vk::LogicOp,
        attachments: Vec<vk::PipelineColorBlendAttachmentState>
            [attachment_count, p_attachments if blend_attachments],
        blend_constants: [f32; 4],
        next: Vec<Extension>,
    }

    /// The states that are set while drawing.
    struct Dynamic = vk::PipelineDynamicStateCreateInfo<'static> {
        flags: vk::PipelineDynamicStateCreateFlags,
        states: Vec<vk::DynamicState> as "dynamicState" [dynamic_state_count, p_dynamic_states],
    }
}

impl Graphics {
    /// Opaque triangles into attachments of these formats, with dynamic rendering.
    ///
    /// There is no vertex input, culling or depth test, and viewport and scissor are dynamic.
    pub fn rendering(colors: &[vk::Format]) -> Self {
        let rendering = Rendering {
            color_attachment_formats: colors.into(),
            ..Rendering::default()
        };
        Self {
            next: vec![rendering.into()],
            ..Self::opaque(colors.len())
        }
    }

    /// As [`rendering`](Self::rendering), in a subpass that has `colors` colour attachments.
    pub fn in_pass(render_pass: impl Into<Object<Pass>>, subpass: u32, colors: usize) -> Self {
        Self {
            render_pass: render_pass.into(),
            subpass,
            ..Self::opaque(colors)
        }
    }

    /// Tests and writes depth. With dynamic rendering, the attachment has this format.
    #[must_use]
    pub fn depth(mut self, format: vk::Format, compare: vk::CompareOp) -> Self {
        for extension in &mut self.next {
            if let Extension::Rendering(rendering) = extension {
                rendering.depth_attachment_format = format;
            }
        }
        let state = self.depth_stencil.get_or_insert_default();
        state.depth_test_enable = true;
        state.depth_write_enable = true;
        state.depth_compare_op = compare;
        self
    }

    /// Adds a per-vertex buffer. Its attributes, as format and offset, take the next locations.
    #[must_use]
    pub fn vertex_buffer(mut self, stride: u32, attributes: &[(vk::Format, u32)]) -> Self {
        let input = self.vertex_input.get_or_insert_default();
        let binding = input.bindings.len() as u32;
        let input_rate = vk::VertexInputRate::VERTEX;
        input.bindings.push(vk::VertexInputBindingDescription {
            binding,
            stride,
            input_rate,
        });
        for &(format, offset) in attributes {
            let location = input.attributes.len() as u32;
            input.attributes.push(vk::VertexInputAttributeDescription {
                location,
                binding,
                format,
                offset,
            });
        }
        self
    }

    /// The states that are set while drawing.
    pub(crate) fn dynamic_states(&self) -> &[vk::DynamicState] {
        self.dynamic.as_ref().map_or(&[], |dynamic| &dynamic.states)
    }

    fn opaque(colors: usize) -> Self {
        let replace = vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA);
        let states = vec![vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
        Self {
            vertex_input: Some(VertexInput::default()),
            input_assembly: Some(InputAssembly::default()),
            tessellation: Some(Tessellation::default()),
            viewport: Some(Viewports::default()),
            rasterization: Some(Rasterization::default()),
            multisample: Some(Multisample::default()),
            depth_stencil: Some(DepthStencil::default()),
            color_blend: Some(ColorBlend {
                attachments: vec![replace; colors],
                ..ColorBlend::default()
            }),
            dynamic: Some(Dynamic {
                states,
                ..Dynamic::default()
            }),
            ..Self::default()
        }
    }
}
