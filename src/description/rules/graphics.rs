//! The rules for a graphics pipeline, a library of its parts, and a link.

use ash::vk::{
    self, DynamicState as D, GraphicsPipelineLibraryFlagsEXT as Parts, ShaderStageFlags as S,
};

use super::{Checked, exact_length, in_range, layout, require, unsupported};
use crate::description::chain::find;
use crate::description::create::LoweringError;
use crate::description::library::SHADER_PARTS;
use crate::description::usage::{FRAGMENT, GEOMETRY, INPUT, OUTPUT, Usage};
use crate::description::{Description, Extension, Graphics, Pass, Stage, State};

pub(super) fn pipeline(description: &Description, state: &Graphics) -> Checked {
    let (stages, parts) = (description.stages(), state.parts());
    if parts.intersects(SHADER_PARTS) {
        layout(description)?;
        graphics_stages(stages, parts)?;
    }
    linked_parts(description, parts)?;
    let usage = Usage::of(state, stages);
    required_states(state, usage)?;
    graphics_arrays(state, usage)
}

/// Each part is given at most once, and a pipeline that can be bound has all that it needs.
fn linked_parts(description: &Description, own: Parts) -> Checked {
    let mut given = own;
    for library in description.libraries() {
        let parts = library.whole.parts();
        require(
            !given.intersects(parts),
            "a part of the pipeline is given twice",
        )?;
        given |= parts;
    }
    let whole = description.whole;
    if description.is_library() || whole.is_open {
        return Ok(());
    }
    let needed = [
        (GEOMETRY, true),
        (INPUT, whole.has_any(S::VERTEX)),
        (FRAGMENT, !whole.discards),
        (OUTPUT, !whole.discards),
    ];
    match needed
        .iter()
        .find(|&&(part, is_needed)| is_needed && !given.contains(part))
    {
        Some((part, _)) => Err(LoweringError::invalid(format!(
            "the pipeline is no library, and lacks the part {part:?}"
        ))),
        None => Ok(()),
    }
}

fn graphics_stages(stages: &[Stage], parts: Parts) -> Checked {
    let mut seen = S::empty();
    for &Stage { stage, .. } in stages {
        if !(S::ALL_GRAPHICS | S::TASK_EXT | S::MESH_EXT).contains(stage) {
            return Err(unsupported(&format!(
                "the stage {stage:?} in a graphics pipeline"
            )));
        }
        require(
            stage.as_raw().is_power_of_two() && !seen.contains(stage),
            "each stage must be of one kind, and of another than the rest",
        )?;
        seen |= stage;
    }
    let tessellation = S::TESSELLATION_CONTROL | S::TESSELLATION_EVALUATION;
    require(
        seen.contains(tessellation) || !seen.intersects(tessellation),
        "tessellation needs both of its stages",
    )?;
    let meshes =
        (S::TASK_EXT | S::MESH_EXT | S::FRAGMENT).contains(seen) && seen.contains(S::MESH_EXT);
    let vertices = S::ALL_GRAPHICS.contains(seen) && seen.contains(S::VERTEX);
    require(
        meshes || vertices || !parts.contains(GEOMETRY),
        "a graphics pipeline needs either a vertex or a mesh stage",
    )
}

/// A state that Vulkan reads may be absent only if all of it is dynamic.
fn required_states(state: &Graphics, usage: Usage) -> Checked {
    // A host's render pass may have no such attachment.
    let known = state.targets().is_some();
    // Drivers bear a fragment shader's library without these, and games leave them out.
    let has_output = !usage.lacking.contains(OUTPUT);
    let states: [(&str, bool, &[D]); 8] = [
        (
            "vertex input",
            usage.vertex_input && state.vertex_input.is_none(),
            &[D::VERTEX_INPUT_EXT],
        ),
        (
            "input assembly",
            usage.input_assembly && state.input_assembly.is_none(),
            &[D::PRIMITIVE_TOPOLOGY, D::PRIMITIVE_RESTART_ENABLE],
        ),
        (
            "tessellation",
            usage.tessellation && state.tessellation.is_none(),
            &[D::PATCH_CONTROL_POINTS_EXT],
        ),
        (
            "viewport",
            usage.viewport && state.viewport.is_none(),
            &[D::VIEWPORT_WITH_COUNT, D::SCISSOR_WITH_COUNT],
        ),
        (
            "rasterization",
            usage.rasterization && state.rasterization.is_none(),
            ALL_RASTERIZATION,
        ),
        (
            "multisample",
            has_output && usage.multisample && state.multisample.is_none(),
            &[
                D::RASTERIZATION_SAMPLES_EXT,
                D::SAMPLE_MASK_EXT,
                D::ALPHA_TO_COVERAGE_ENABLE_EXT,
            ],
        ),
        (
            "depth and stencil",
            known
                && (has_output || !usage.rendering)
                && usage.depth_stencil
                && state.depth_stencil.is_none(),
            ALL_DEPTH_STENCIL,
        ),
        (
            "colour blend",
            known && usage.color_blend && state.color_blend.is_none(),
            ALL_BLEND,
        ),
    ];
    match states
        .iter()
        .find(|(_, absent, parts)| *absent && !state.is_dynamic(parts))
    {
        Some((name, ..)) => Err(LoweringError::invalid(format!(
            "the {name} state is missing"
        ))),
        None => Ok(()),
    }
}

const ALL_RASTERIZATION: &[D] = &[
    D::DEPTH_CLAMP_ENABLE_EXT,
    D::RASTERIZER_DISCARD_ENABLE,
    D::POLYGON_MODE_EXT,
    D::CULL_MODE,
    D::FRONT_FACE,
    D::DEPTH_BIAS_ENABLE,
    D::DEPTH_BIAS,
    D::LINE_WIDTH,
];
const ALL_DEPTH_STENCIL: &[D] = &[
    D::DEPTH_TEST_ENABLE,
    D::DEPTH_WRITE_ENABLE,
    D::DEPTH_COMPARE_OP,
    D::DEPTH_BOUNDS_TEST_ENABLE,
    D::STENCIL_TEST_ENABLE,
    D::STENCIL_OP,
    D::DEPTH_BOUNDS,
];
const ALL_BLEND: &[D] = &[
    D::LOGIC_OP_ENABLE_EXT,
    D::LOGIC_OP_EXT,
    D::COLOR_BLEND_ENABLE_EXT,
    D::COLOR_BLEND_EQUATION_EXT,
    D::COLOR_WRITE_MASK_EXT,
    D::BLEND_CONSTANTS,
];

fn graphics_arrays(state: &Graphics, usage: Usage) -> Checked {
    match state.render_pass.get() {
        Some(Pass::One(pass)) => in_range("subpass", state.subpass, pass.subpasses.len())?,
        Some(Pass::Two(pass)) => in_range("subpass", state.subpass, pass.subpasses.len())?,
        None => {}
    }
    if let Some(viewport) = &state.viewport {
        if usage.viewports {
            exact_length(
                "viewports",
                &viewport.viewports,
                viewport.viewport_count as usize,
            )?;
        }
        if usage.scissors {
            exact_length(
                "scissors",
                &viewport.scissors,
                viewport.scissor_count as usize,
            )?;
        }
    }
    let viewport = state.viewport.iter().flat_map(|it| &it.next);
    let multisample = state.multisample.iter().flat_map(|it| &it.next);
    (state.next.iter().chain(viewport).chain(multisample))
        .try_for_each(|extension| chained_arrays(extension, usage))?;
    if let Some(rate) = find!(state.next, FragmentShadingRate) {
        let vk::Extent2D { width, height } = rate.fragment_size;
        require(
            width.min(height) > 0 || state.is_dynamic(&[D::FRAGMENT_SHADING_RATE_KHR]),
            "the shading rate has no fragment size",
        )?;
    }
    if let Some(multisample) = state
        .multisample
        .as_ref()
        .filter(|_| usage.sample_locations)
        && let Some(own) = find!(multisample.next, SampleLocations)
        && own.sample_locations_enable
    {
        let grid = &own.sample_locations_info;
        let vk::Extent2D { width, height } = grid.sample_location_grid_size;
        let count = width
            .saturating_mul(height)
            .saturating_mul(grid.sample_locations_per_pixel.as_raw());
        exact_length(
            "sample_locations",
            &grid.sample_locations,
            count.max(1) as usize,
        )?;
    }
    let Some(blend) = &state.color_blend else {
        return Ok(());
    };
    match find!(blend.next, ColorWrite).filter(|_| usage.color_writes) {
        Some(writes) => exact_length(
            "color_write_enables",
            &writes.color_write_enables,
            blend.attachments.len(),
        ),
        None => Ok(()),
    }
}

/// An array that may be empty when it is dynamic must be whole when it is not.
fn chained_arrays(extension: &Extension, usage: Usage) -> Checked {
    macro_rules! whole {
        ($it:ident.$array:ident, $count:ident) => {
            exact_length(stringify!($array), &$it.$array, $it.$count as usize)
        };
    }
    match extension {
        Extension::DiscardRectangles(it) if usage.discard_rectangles => {
            whole!(it.discard_rectangles, discard_rectangle_count)
        }
        Extension::WScaling(it) if usage.w_scalings && it.viewport_w_scaling_enable => {
            whole!(it.viewport_w_scalings, viewport_count)
        }
        Extension::ViewportSwizzles(it) if usage.swizzles => {
            whole!(it.viewport_swizzles, viewport_count)
        }
        Extension::ExclusiveScissors(it) if usage.exclusive_scissors => {
            whole!(it.exclusive_scissors, exclusive_scissor_count)
        }
        Extension::ShadingRateImage(it) if usage.palettes && it.shading_rate_image_enable => {
            whole!(it.shading_rate_palettes, viewport_count)
        }
        Extension::CoverageModulation(it)
            if usage.coverage_table && it.coverage_modulation_table_enable =>
        {
            whole!(
                it.coverage_modulation_table,
                coverage_modulation_table_count
            )
        }
        Extension::DepthClampControl(it) if usage.depth_clamp_range && it.has_own_range() => {
            require(
                it.depth_clamp_range.is_some(),
                "the depth clamp has no range",
            )
        }
        _ => Ok(()),
    }
}

/// What MoltenVK does without, so that games for Macs may well lack it.
pub(in crate::description) fn inputs_and_outputs(description: &Description) -> Checked {
    let State::Graphics(state) = description.state() else {
        return Ok(());
    };
    if let Some(input) = &state.vertex_input {
        let divisors =
            find!(input.next, VertexDivisors).map_or(&[][..], |d| &d.vertex_binding_divisors);
        let mut named = (input.attributes.iter().map(|attribute| attribute.binding))
            .chain(divisors.iter().map(|divisor| divisor.binding));
        require(
            named.all(|named| input.bindings.iter().any(|buffer| buffer.binding == named)),
            "a vertex attribute or divisor names a binding that does not exist",
        )?;
    }
    // Shipped games give more entries than attachments, which drivers bear.
    let slots = state.targets().map_or(0, |targets| targets.color_slots);
    let is_read = || Usage::of(state, description.stages()).blend_attachments;
    match &state.color_blend {
        Some(blend) if blend.attachments.len() < slots && is_read() => {
            exact_length("the blend state", &blend.attachments, slots)
        }
        _ => Ok(()),
    }
}
