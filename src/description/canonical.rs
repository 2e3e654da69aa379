//! The form of a graphics state that its key is made from.
//!
//! A value that cannot affect the pipeline is reset here, so that pipelines which differ only in
//! such values are one. The driver still gets the values that the host gave, since its own caches
//! may go by them.

use ash::vk::{self, DynamicState as D, GraphicsPipelineLibraryFlagsEXT as Parts};

use super::library::ALL_PARTS;
use super::usage::{DYNAMIC_DEPTH_CLAMP_RANGE, FRAGMENT, GEOMETRY, INPUT, OUTPUT};
use super::{
    ColorBlend, DepthStencil, Extension, Graphics, Multisample, Rasterization, State, Viewports,
};

/// Resets each of the places if the condition holds.
macro_rules! reset {
    ($condition:expr => $($place:expr),+) => {
        if $condition {
            $($place = Default::default();)+
        }
    };
}

/// The states that are set while drawing.
struct Dynamic<'a>(&'a [D]);

impl Dynamic<'_> {
    fn has(&self, state: D) -> bool {
        self.0.contains(&state)
    }

    /// Whether a switch is off, and cannot be turned on while drawing.
    fn stays_off(&self, is_on: bool, switch: D) -> bool {
        !is_on && !self.has(switch)
    }
}

impl Graphics {
    pub(super) fn canonical(&self) -> State {
        let dynamic = Dynamic(self.dynamic_states());
        let mut state = Box::new(self.clone());
        if let Some(own) = &mut state.dynamic {
            let parts = self.parts();
            own.states.retain(|&state| parts.intersects(owners(state)));
            own.states.sort_unstable();
        }
        state.dynamic.take_if(|own| own.states.is_empty());
        reset!(state.render_pass.is_null() => state.subpass);
        for buffer in state
            .vertex_input
            .iter_mut()
            .flat_map(|it| &mut it.bindings)
        {
            reset!(dynamic.has(D::VERTEX_INPUT_BINDING_STRIDE) => buffer.stride);
        }
        if let Some(it) = &mut state.input_assembly {
            reset!(dynamic.has(D::PRIMITIVE_RESTART_ENABLE) => it.primitive_restart_enable);
            if dynamic.has(D::PRIMITIVE_TOPOLOGY) {
                it.topology = class_of(it.topology);
            }
        }
        if let Some(it) = &mut state.tessellation {
            reset!(dynamic.has(D::PATCH_CONTROL_POINTS_EXT) => it.patch_control_points);
            dynamic.chain(&mut it.next);
        }
        state
            .viewport
            .iter_mut()
            .for_each(|it| dynamic.viewports(it));
        state
            .rasterization
            .iter_mut()
            .for_each(|it| dynamic.rasterization(it));
        state
            .multisample
            .iter_mut()
            .for_each(|it| dynamic.multisample(it));
        state
            .depth_stencil
            .iter_mut()
            .for_each(|it| dynamic.depth_stencil(it));
        state
            .color_blend
            .iter_mut()
            .for_each(|it| dynamic.color_blend(it));
        dynamic.chain(&mut state.next);

        let mut state = State::Graphics(state);
        if dynamic.has(D::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT) {
            let loops = vk::PipelineCreateFlags::COLOR_ATTACHMENT_FEEDBACK_LOOP_EXT
                | vk::PipelineCreateFlags::DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_EXT;
            state.clear_flags(loops.as_raw());
        }
        state
    }
}

impl Dynamic<'_> {
    fn viewports(&self, it: &mut Viewports) {
        reset!(self.has(D::VIEWPORT_WITH_COUNT) => it.viewport_count);
        reset!(self.has(D::SCISSOR_WITH_COUNT) => it.scissor_count);
        self.chain(&mut it.next);
    }

    fn rasterization(&self, it: &mut Rasterization) {
        reset!(self.has(D::DEPTH_BIAS) || self.stays_off(it.depth_bias_enable, D::DEPTH_BIAS_ENABLE)
            => it.depth_bias_constant_factor, it.depth_bias_clamp, it.depth_bias_slope_factor);
        reset!(self.has(D::DEPTH_BIAS_ENABLE) => it.depth_bias_enable);
        reset!(self.has(D::DEPTH_CLAMP_ENABLE_EXT) => it.depth_clamp_enable);
        reset!(self.has(D::RASTERIZER_DISCARD_ENABLE) => it.rasterizer_discard_enable);
        reset!(self.has(D::POLYGON_MODE_EXT) => it.polygon_mode);
        reset!(self.has(D::CULL_MODE) => it.cull_mode);
        reset!(self.has(D::FRONT_FACE) => it.front_face);
        reset!(self.has(D::LINE_WIDTH) => it.line_width);
        self.chain(&mut it.next);
    }

    fn multisample(&self, it: &mut Multisample) {
        reset!(!it.sample_shading_enable => it.min_sample_shading);
        reset!(self.has(D::RASTERIZATION_SAMPLES_EXT) => it.rasterization_samples);
        reset!(self.has(D::ALPHA_TO_COVERAGE_ENABLE_EXT) => it.alpha_to_coverage_enable);
        reset!(self.has(D::ALPHA_TO_ONE_ENABLE_EXT) => it.alpha_to_one_enable);
        self.chain(&mut it.next);
    }

    fn depth_stencil(&self, it: &mut DepthStencil) {
        let no_depth = self.stays_off(it.depth_test_enable, D::DEPTH_TEST_ENABLE);
        let no_bounds = self.stays_off(it.depth_bounds_test_enable, D::DEPTH_BOUNDS_TEST_ENABLE);
        let no_stencil = self.stays_off(it.stencil_test_enable, D::STENCIL_TEST_ENABLE);
        reset!(self.has(D::DEPTH_TEST_ENABLE) => it.depth_test_enable);
        reset!(self.has(D::DEPTH_BOUNDS_TEST_ENABLE) => it.depth_bounds_test_enable);
        reset!(self.has(D::STENCIL_TEST_ENABLE) => it.stencil_test_enable);
        reset!(no_depth || self.has(D::DEPTH_WRITE_ENABLE) => it.depth_write_enable);
        reset!(no_depth || self.has(D::DEPTH_COMPARE_OP) => it.depth_compare_op);
        reset!(no_bounds || self.has(D::DEPTH_BOUNDS) => it.min_depth_bounds, it.max_depth_bounds);
        for face in [&mut it.front, &mut it.back] {
            reset!(no_stencil => *face);
            reset!(self.has(D::STENCIL_OP)
                => face.fail_op, face.pass_op, face.depth_fail_op, face.compare_op);
            reset!(self.has(D::STENCIL_COMPARE_MASK) => face.compare_mask);
            reset!(self.has(D::STENCIL_WRITE_MASK) => face.write_mask);
            reset!(self.has(D::STENCIL_REFERENCE) => face.reference);
        }
    }

    fn color_blend(&self, it: &mut ColorBlend) {
        let no_logic = self.stays_off(it.logic_op_enable, D::LOGIC_OP_ENABLE_EXT);
        reset!(no_logic || self.has(D::LOGIC_OP_EXT) => it.logic_op);
        reset!(self.has(D::LOGIC_OP_ENABLE_EXT) => it.logic_op_enable);
        let mut may_blend = self.has(D::COLOR_BLEND_ENABLE_EXT);
        for each in &mut it.attachments {
            let is_off = self.stays_off(each.blend_enable != vk::FALSE, D::COLOR_BLEND_ENABLE_EXT);
            may_blend |= !is_off;
            reset!(is_off || self.has(D::COLOR_BLEND_EQUATION_EXT) =>
                each.src_color_blend_factor, each.dst_color_blend_factor, each.color_blend_op,
                each.src_alpha_blend_factor, each.dst_alpha_blend_factor, each.alpha_blend_op);
            reset!(self.has(D::COLOR_BLEND_ADVANCED_EXT) => each.color_blend_op);
            reset!(self.has(D::COLOR_BLEND_ENABLE_EXT) => each.blend_enable);
            reset!(self.has(D::COLOR_WRITE_MASK_EXT) => each.color_write_mask);
        }
        reset!(!may_blend => it.blend_constants);
        self.chain(&mut it.next);
    }

    /// A structure that holds only dynamic values counts as absent.
    fn chain(&self, chain: &mut Vec<Extension>) {
        chain.retain_mut(|extension| {
            let all_of_it = self.reset_within(extension);
            all_of_it.is_empty() || !all_of_it.iter().all(|&state| self.has(state))
        });
    }

    /// Returns the dynamic states that together replace the whole structure, if any do.
    fn reset_within(&self, extension: &mut Extension) -> &'static [D] {
        match extension {
            Extension::DomainOrigin(_) => &[D::TESSELLATION_DOMAIN_ORIGIN_EXT],
            Extension::DepthClipControl(_) => &[D::DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT],
            Extension::DepthClip(_) => &[D::DEPTH_CLIP_ENABLE_EXT],
            Extension::RasterizationStream(_) => &[D::RASTERIZATION_STREAM_EXT],
            Extension::ProvokingVertex(_) => &[D::PROVOKING_VERTEX_MODE_EXT],
            Extension::DepthBiasRepresentation(_) => &[D::DEPTH_BIAS],
            Extension::ColorWrite(_) => &[D::COLOR_WRITE_ENABLE_EXT],
            Extension::AdvancedBlend(_) => &[D::COLOR_BLEND_ADVANCED_EXT],
            Extension::FragmentShadingRate(_) => &[D::FRAGMENT_SHADING_RATE_KHR],
            Extension::NamedShadingRate(_) => &[D::FRAGMENT_SHADING_RATE_KHR],
            Extension::DepthClampControl(_) => &[DYNAMIC_DEPTH_CLAMP_RANGE],
            Extension::ViewportSwizzles(_) => &[D::VIEWPORT_SWIZZLE_NV],
            Extension::CoarseSampleOrders(_) => &[D::VIEWPORT_COARSE_SAMPLE_ORDER_NV],
            Extension::CoverageReduction(_) => &[D::COVERAGE_REDUCTION_MODE_NV],
            Extension::RepresentativeFragment(_) => &[D::REPRESENTATIVE_FRAGMENT_TEST_ENABLE_NV],
            Extension::DiscardRectangles(it) => {
                reset!(self.has(D::DISCARD_RECTANGLE_MODE_EXT) => it.discard_rectangle_mode);
                &[]
            }
            Extension::ConservativeRasterization(it) => {
                const MODE: D = D::CONSERVATIVE_RASTERIZATION_MODE_EXT;
                const SIZE: D = D::EXTRA_PRIMITIVE_OVERESTIMATION_SIZE_EXT;
                let overestimates = it.conservative_rasterization_mode
                    == vk::ConservativeRasterizationModeEXT::OVERESTIMATE;
                reset!(self.has(SIZE) || self.stays_off(overestimates, MODE)
                    => it.extra_primitive_overestimation_size);
                reset!(self.has(MODE) => it.conservative_rasterization_mode);
                &[MODE, SIZE]
            }
            Extension::LineRasterization(it) => {
                const MODE: D = D::LINE_RASTERIZATION_MODE_EXT;
                const SWITCH: D = D::LINE_STIPPLE_ENABLE_EXT;
                const STIPPLE: D = D::LINE_STIPPLE_KHR;
                reset!(self.has(STIPPLE) || self.stays_off(it.stippled_line_enable, SWITCH)
                    => it.line_stipple_factor, it.line_stipple_pattern);
                reset!(self.has(SWITCH) => it.stippled_line_enable);
                reset!(self.has(MODE) => it.line_rasterization_mode);
                &[MODE, SWITCH, STIPPLE]
            }
            Extension::SampleLocations(it) => {
                const SWITCH: D = D::SAMPLE_LOCATIONS_ENABLE_EXT;
                reset!(self.stays_off(it.sample_locations_enable, SWITCH) => it.sample_locations_info);
                reset!(self.has(SWITCH) => it.sample_locations_enable);
                &[SWITCH, D::SAMPLE_LOCATIONS_EXT]
            }
            _ => &[],
        }
    }
}

/// The library parts in which a dynamic state has an effect. When in doubt, that is all of them.
#[rustfmt::skip]
fn owners(state: D) -> Parts {
    match state {
        D::VERTEX_INPUT_EXT | D::VERTEX_INPUT_BINDING_STRIDE | D::PRIMITIVE_RESTART_ENABLE => INPUT,
        D::VIEWPORT | D::SCISSOR | D::VIEWPORT_WITH_COUNT | D::SCISSOR_WITH_COUNT | D::LINE_WIDTH
        | D::DEPTH_BIAS | D::DEPTH_BIAS_ENABLE | D::CULL_MODE | D::FRONT_FACE
        | D::PATCH_CONTROL_POINTS_EXT | D::POLYGON_MODE_EXT | D::LINE_STIPPLE_KHR => GEOMETRY,
        D::DEPTH_TEST_ENABLE | D::DEPTH_WRITE_ENABLE | D::DEPTH_COMPARE_OP | D::DEPTH_BOUNDS
        | D::DEPTH_BOUNDS_TEST_ENABLE | D::STENCIL_TEST_ENABLE | D::STENCIL_OP
        | D::STENCIL_COMPARE_MASK | D::STENCIL_WRITE_MASK | D::STENCIL_REFERENCE => FRAGMENT,
        D::BLEND_CONSTANTS | D::LOGIC_OP_EXT | D::LOGIC_OP_ENABLE_EXT | D::COLOR_WRITE_ENABLE_EXT
        | D::COLOR_BLEND_ENABLE_EXT | D::COLOR_BLEND_EQUATION_EXT | D::COLOR_WRITE_MASK_EXT => OUTPUT,
        _ => ALL_PARTS,
    }
}

/// A dynamic topology still fixes whether the pipeline draws points, lines, triangles or patches.
fn class_of(topology: vk::PrimitiveTopology) -> vk::PrimitiveTopology {
    use vk::PrimitiveTopology as T;
    match topology {
        T::LINE_STRIP | T::LINE_LIST_WITH_ADJACENCY | T::LINE_STRIP_WITH_ADJACENCY => T::LINE_LIST,
        T::TRIANGLE_STRIP
        | T::TRIANGLE_FAN
        | T::TRIANGLE_LIST_WITH_ADJACENCY
        | T::TRIANGLE_STRIP_WITH_ADJACENCY => T::TRIANGLE_LIST,
        other => other,
    }
}
