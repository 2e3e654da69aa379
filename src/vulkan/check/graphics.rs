//! What a graphics pipeline's fixed and dynamic state needs.

use ash::vk::{self, DynamicState as D};

use super::{Checked, Checker, REGISTRY, within};
use crate::description::{
    ColorBlend, DepthStencil, Graphics, InputAssembly, Multisample, Rasterization, VertexInput,
};

impl Checker<'_> {
    pub(super) fn graphics(&self, state: &Graphics) -> Checked {
        let dynamic = state.dynamic_states();
        dynamic
            .iter()
            .try_for_each(|&state| self.dynamic_state(state))?;
        // What is set while drawing may hold anything here.
        let fixed = &|state| !dynamic.contains(&state);

        self.need_if(
            state.involves_libraries(),
            "a library or a link",
            "graphicsPipelineLibrary",
        )?;
        self.need_if(
            state.renders_dynamically(),
            "drawing with no render pass",
            "dynamicRendering",
        )?;
        state
            .render_pass
            .get()
            .map_or(Ok(()), |pass| self.pass(pass))?;
        if let Some(input) = &state.vertex_input {
            self.vertex_input(input, fixed)?;
        }
        if let Some(assembly) = &state.input_assembly {
            self.input_assembly(assembly, fixed)?;
        }
        if let Some(tessellation) = &state.tessellation {
            self.chain(&tessellation.next)?;
            if fixed(D::PATCH_CONTROL_POINTS_EXT) {
                let most = self.limits.max_tessellation_patch_size;
                within(
                    "points to a patch",
                    tessellation.patch_control_points,
                    "maxTessellationPatchSize",
                    most,
                )?;
            }
        }
        if let Some(viewport) = &state.viewport {
            self.chain(&viewport.next)?;
            let count = viewport.viewport_count.max(viewport.scissor_count);
            self.need_if(count > 1, "a second viewport", "multiViewport")?;
            within(
                "viewports",
                count,
                "maxViewports",
                self.limits.max_viewports,
            )?;
        }
        if let Some(rasterization) = &state.rasterization {
            self.rasterization(rasterization, fixed)?;
        }
        if let Some(multisample) = &state.multisample {
            self.multisample(multisample, fixed)?;
            if fixed(D::RASTERIZATION_SAMPLES_EXT) {
                self.samples(multisample.rasterization_samples, self.sample_counts(state))?;
            }
        }
        if let Some(tests) = &state.depth_stencil {
            self.depth_stencil(tests, fixed)?;
        }
        state
            .color_blend
            .as_ref()
            .map_or(Ok(()), |blend| self.color_blend(blend, fixed))
    }

    fn dynamic_state(&self, state: D) -> Checked {
        if REGISTRY
            .everywhere("VkDynamicState")
            .has(state.as_raw() as u64)
        {
            return Ok(());
        }
        self.value("VkDynamicState", state.as_raw())?;
        let Some(row) = REGISTRY
            .values
            .get(&("VkDynamicState", state.as_raw() as u64))
        else {
            return Ok(());
        };
        let needs = match state {
            D::LOGIC_OP_EXT => "extendedDynamicState2LogicOp",
            D::PATCH_CONTROL_POINTS_EXT => "extendedDynamicState2PatchControlPoints",
            D::VERTEX_INPUT_EXT => "vertexInputDynamicState",
            D::COLOR_WRITE_ENABLE_EXT => "colorWriteEnable",
            _ if row.needs == "VK_EXT_depth_clamp_control" => "depthClampControl",
            _ if row.needs == "VK_EXT_extended_dynamic_state3" => &dynamic_state3_feature(row.name),
            _ => return Ok(()),
        };
        self.need(row.name, needs)
    }

    fn vertex_input(&self, input: &VertexInput, fixed: &dyn Fn(D) -> bool) -> Checked {
        self.chain(&input.next)?;
        let limits = self.limits;
        for buffer in &input.bindings {
            let count = u64::from(buffer.binding) + 1;
            within(
                "vertex buffers",
                count,
                "maxVertexInputBindings",
                limits.max_vertex_input_bindings,
            )?;
            if self.strict && fixed(D::VERTEX_INPUT_BINDING_STRIDE) {
                let most = limits.max_vertex_input_binding_stride;
                within(
                    "bytes to a vertex",
                    buffer.stride,
                    "maxVertexInputBindingStride",
                    most,
                )?;
            }
        }
        input.attributes.iter().try_for_each(|attribute| {
            let count = u64::from(attribute.location) + 1;
            within(
                "vertex attributes",
                count,
                "maxVertexInputAttributes",
                limits.max_vertex_input_attributes,
            )?;
            self.format(attribute.format, "a vertex attribute", |properties| {
                properties
                    .buffer_features
                    .contains(vk::FormatFeatureFlags::VERTEX_BUFFER)
            })
        })
    }

    fn input_assembly(&self, assembly: &InputAssembly, fixed: &dyn Fn(D) -> bool) -> Checked {
        self.value("VkPrimitiveTopology", assembly.topology.as_raw())?;
        let fans = assembly.topology == vk::PrimitiveTopology::TRIANGLE_FAN
            && fixed(D::PRIMITIVE_TOPOLOGY);
        let is_subset = self.strict && self.support.names.has("VK_KHR_portability_subset");
        self.need_if(fans && is_subset, "a triangle fan", "triangleFans")
    }

    fn rasterization(&self, state: &Rasterization, fixed: &dyn Fn(D) -> bool) -> Checked {
        self.chain(&state.next)?;
        if fixed(D::POLYGON_MODE_EXT) {
            self.value("VkPolygonMode", state.polygon_mode.as_raw())?;
            let unfilled = matches!(
                state.polygon_mode,
                vk::PolygonMode::LINE | vk::PolygonMode::POINT
            );
            self.need_if(
                unfilled,
                "drawing polygons as lines or points",
                "fillModeNonSolid",
            )?;
        }
        let clamps = state.depth_clamp_enable && fixed(D::DEPTH_CLAMP_ENABLE_EXT);
        self.need_if(clamps, "clamping depth", "depthClamp")?;
        let clamps_bias = state.depth_bias_enable && state.depth_bias_clamp != 0.0;
        self.need_if(
            clamps_bias && fixed(D::DEPTH_BIAS),
            "clamping the depth bias",
            "depthBiasClamp",
        )?;
        // Hosts leave any width in pipelines that draw no lines.
        let wide = self.strict && state.line_width > 1.0 && fixed(D::LINE_WIDTH);
        self.need_if(wide, "a wide line", "wideLines")
    }

    fn multisample(&self, state: &Multisample, fixed: &dyn Fn(D) -> bool) -> Checked {
        self.chain(&state.next)?;
        self.need_if(
            state.sample_shading_enable,
            "shading each sample",
            "sampleRateShading",
        )?;
        let alpha_to_one = state.alpha_to_one_enable && fixed(D::ALPHA_TO_ONE_ENABLE_EXT);
        self.need_if(alpha_to_one, "alpha to one", "alphaToOne")
    }

    /// The counts that the device can rasterize with, given the pipeline's attachments.
    fn sample_counts(&self, state: &Graphics) -> vk::SampleCountFlags {
        let limits = self.limits;
        let depth =
            limits.framebuffer_depth_sample_counts | limits.framebuffer_stencil_sample_counts;
        let mixes = "VK_AMD_mixed_attachment_samples,VK_NV_framebuffer_mixed_samples";
        match state.targets().filter(|_| !self.support.names.meet(mixes)) {
            Some(targets) if targets.color => limits.framebuffer_color_sample_counts,
            Some(targets) if targets.depth_stencil => depth,
            _ => self.any_attachments_samples() | limits.framebuffer_no_attachments_sample_counts,
        }
    }

    fn depth_stencil(&self, state: &DepthStencil, fixed: &dyn Fn(D) -> bool) -> Checked {
        self.chain(&state.next)?;
        self.flags(
            "VkPipelineDepthStencilStateCreateFlagBits",
            state.flags.as_raw(),
        )?;
        if state.depth_test_enable && fixed(D::DEPTH_COMPARE_OP) {
            self.value("VkCompareOp", state.depth_compare_op.as_raw())?;
        }
        let bounds = state.depth_bounds_test_enable && fixed(D::DEPTH_BOUNDS_TEST_ENABLE);
        self.need_if(bounds, "the depth bounds test", "depthBounds")
    }

    fn color_blend(&self, state: &ColorBlend, fixed: &dyn Fn(D) -> bool) -> Checked {
        self.chain(&state.next)?;
        self.flags(
            "VkPipelineColorBlendStateCreateFlagBits",
            state.flags.as_raw(),
        )?;
        self.color_count(state.attachments.len())?;
        let logic = state.logic_op_enable && fixed(D::LOGIC_OP_ENABLE_EXT);
        self.need_if(logic && !self.on_moltenvk, "a logic operation", "logicOp")?;

        let blended = state
            .attachments
            .iter()
            .filter(|attachment| attachment.blend_enable != vk::FALSE);
        for blend in blended.filter(|_| fixed(D::COLOR_BLEND_EQUATION_EXT)) {
            self.value("VkBlendOp", blend.color_blend_op.as_raw())?;
            self.value("VkBlendOp", blend.alpha_blend_op.as_raw())?;
            for factor in [
                blend.src_color_blend_factor,
                blend.dst_color_blend_factor,
                blend.src_alpha_blend_factor,
                blend.dst_alpha_blend_factor,
            ] {
                self.value("VkBlendFactor", factor.as_raw())?;
                let second_source = factor >= vk::BlendFactor::SRC1_COLOR;
                self.need_if(second_source, "blending from two sources", "dualSrcBlend")?;
            }
        }
        Ok(())
    }
}

/// `VK_DYNAMIC_STATE_POLYGON_MODE_EXT` needs `extendedDynamicState3PolygonMode`, and so on.
pub(super) fn dynamic_state3_feature(state: &str) -> String {
    let mut words = state.trim_start_matches("VK_DYNAMIC_STATE_").split('_');
    words.next_back();
    let mut feature = String::from("extendedDynamicState3");
    for word in words {
        let mut letters = word.chars();
        feature.extend(
            letters
                .next()
                .into_iter()
                .chain(letters.map(|c| c.to_ascii_lowercase())),
        );
    }
    feature
}
