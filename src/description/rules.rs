//! What must hold between a description's parts, lest a driver read out of bounds or through null.

use ash::vk::{self, DynamicState as D, ShaderStageFlags as S};

use super::chain::find;
use super::create::LoweringError;
use super::usage::Usage;
use super::{
    Description, Extension, Graphics, Pass, PipelineLayout, RenderPass, RenderPass2, SetLayout,
    Specialization, Stage, State, Unreadable,
};

/// Eight times what any device binds.
const MOST_SETS: usize = 256;

type Checked = Result<(), LoweringError>;

fn require(holds: bool, fault: &str) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(LoweringError::invalid(fault))
    }
}

/// An optional array must be empty, or as long as its count.
pub(super) fn same_length<T>(name: &str, items: &[T], count: usize) -> Checked {
    if items.is_empty() {
        Ok(())
    } else {
        exact_length(name, items, count)
    }
}

fn exact_length<T>(name: &str, items: &[T], count: usize) -> Checked {
    match items.len() {
        length if length == count => Ok(()),
        length => Err(LoweringError::invalid(format!(
            "{name} has {length} entries, not {count}"
        ))),
    }
}

fn in_range(name: &str, index: u32, count: usize) -> Checked {
    if (index as usize) < count {
        return Ok(());
    }
    Err(LoweringError::invalid(format!(
        "{name} {index} is named, but there are {count}"
    )))
}

/// All ones is `VK_ATTACHMENT_UNUSED` and `VK_SUBPASS_EXTERNAL`.
fn in_range_or_none(name: &str, index: u32, count: usize) -> Checked {
    if index == u32::MAX {
        Ok(())
    } else {
        in_range(name, index, count)
    }
}

pub(super) fn specialization(constants: &Specialization) -> Checked {
    constants.map_entries.iter().try_for_each(|entry| {
        require(
            constants.bytes(entry).is_some_and(|bytes| bytes.len() <= 8),
            "a specialization constant lies outside its data, or is over 8 bytes",
        )
    })
}

pub(super) fn set_layout(layout: &SetLayout) -> Checked {
    if let Some(flags) = find!(layout.next, BindingFlags) {
        same_length("binding_flags", &flags.binding_flags, layout.bindings.len())?;
    }
    let lists = find!(layout.next, MutableDescriptorTypes)
        .map_or(0, |types| types.mutable_descriptor_type_lists.len());
    for (index, binding) in layout.bindings.iter().enumerate() {
        require(
            binding.descriptor_type != vk::DescriptorType::MUTABLE_EXT || index < lists,
            "a mutable binding has no list of types",
        )?;
        require(
            binding
                .immutable_samplers
                .iter()
                .all(|sampler| !sampler.is_null()),
            "an immutable sampler is null",
        )?;
    }
    Ok(())
}

pub(super) fn pipeline_layout(layout: &PipelineLayout) -> Checked {
    if layout.set_layouts.len() > MOST_SETS {
        return Err(unsupported(&format!(
            "more than {MOST_SETS} descriptor sets"
        )));
    }
    if layout.set_layouts.iter().any(|set| set.is_null()) {
        return Err(unsupported(
            "a null set layout, which belongs to pipeline libraries",
        ));
    }
    Ok(())
}

fn unsupported(what: &str) -> LoweringError {
    LoweringError::Description(Unreadable::Unsupported(what.into()))
}

/// The checks that both forms of render pass share.
macro_rules! check_indices {
    ($pass:ident) => {
        require(!$pass.subpasses.is_empty(), "a render pass has no subpass")?;
        let attachments = $pass.attachments.len();
        for subpass in &$pass.subpasses {
            (subpass.input_attachments.iter())
                .chain(&subpass.color_attachments)
                .chain(&subpass.resolve_attachments)
                .chain(&subpass.depth_stencil_attachment)
                .try_for_each(|used| {
                    in_range_or_none("attachment", used.attachment, attachments)
                })?;
            for &preserved in &subpass.preserve_attachments {
                in_range("attachment", preserved, attachments)?;
            }
        }
        for dependency in &$pass.dependencies {
            in_range_or_none("subpass", dependency.src_subpass, $pass.subpasses.len())?;
            in_range_or_none("subpass", dependency.dst_subpass, $pass.subpasses.len())?;
        }
        if let Some(map) = find!($pass.next, FragmentDensityMap) {
            let map = map.fragment_density_map_attachment.attachment;
            in_range_or_none("attachment", map, attachments)?;
        }
    };
}

pub(super) fn render_pass(pass: &RenderPass) -> Checked {
    check_indices!(pass);
    if let Some(views) = find!(pass.next, Multiview) {
        same_length("view_masks", &views.view_masks, pass.subpasses.len())?;
        same_length("view_offsets", &views.view_offsets, pass.dependencies.len())?;
    }
    let aspects = find!(pass.next, InputAttachmentAspects);
    for aspect in aspects
        .iter()
        .flat_map(|aspects| &aspects.aspect_references)
    {
        in_range("subpass", aspect.subpass, pass.subpasses.len())?;
        let inputs = pass.subpasses[aspect.subpass as usize]
            .input_attachments
            .len();
        in_range("input attachment", aspect.input_attachment_index, inputs)?;
    }
    Ok(())
}

pub(super) fn render_pass2(pass: &RenderPass2) -> Checked {
    check_indices!(pass);
    for extension in pass.subpasses.iter().flat_map(|subpass| &subpass.next) {
        let used = match extension {
            Extension::DepthStencilResolve(resolve) => &resolve.depth_stencil_resolve_attachment,
            Extension::ShadingRateAttachment(rate) => &rate.fragment_shading_rate_attachment,
            _ => &None,
        };
        if let Some(used) = used {
            in_range_or_none("attachment", used.attachment, pass.attachments.len())?;
        }
    }
    Ok(())
}

pub(super) fn pipeline(description: &Description) -> Checked {
    if description
        .flags()
        .contains(vk::PipelineCreateFlags2KHR::LIBRARY)
    {
        return Err(unsupported("pipeline libraries"));
    }
    require(
        !description.layout().is_null(),
        "the pipeline has no layout",
    )?;
    match (description.state(), description.stages()) {
        (State::Graphics(state), stages) => {
            graphics_stages(stages)?;
            let usage = Usage::of(state, stages);
            required_states(state, usage)?;
            graphics_arrays(state, usage)
        }
        (State::Compute(_), stages) => require(
            matches!(stages, [only] if only.stage == S::COMPUTE),
            "a compute pipeline needs a compute stage",
        ),
    }
}

fn graphics_stages(stages: &[Stage]) -> Checked {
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
        meshes || vertices,
        "a graphics pipeline needs either a vertex or a mesh stage",
    )
}

/// A state that Vulkan reads may be absent only if all of it is dynamic.
fn required_states(state: &Graphics, usage: Usage) -> Checked {
    // A host's render pass may have no such attachment.
    let known = state.targets().is_some();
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
            usage.rasterizes && state.viewport.is_none(),
            &[D::VIEWPORT_WITH_COUNT, D::SCISSOR_WITH_COUNT],
        ),
        (
            "rasterization",
            state.rasterization.is_none(),
            ALL_RASTERIZATION,
        ),
        (
            "multisample",
            usage.rasterizes && state.multisample.is_none(),
            &[
                D::RASTERIZATION_SAMPLES_EXT,
                D::SAMPLE_MASK_EXT,
                D::ALPHA_TO_COVERAGE_ENABLE_EXT,
            ],
        ),
        (
            "depth and stencil",
            known && usage.depth_stencil && state.depth_stencil.is_none(),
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
    if let Some(discard) = find!(state.next, DiscardRectangles).filter(|_| usage.discard_rectangles)
    {
        let count = discard.discard_rectangle_count as usize;
        exact_length("discard_rectangles", &discard.discard_rectangles, count)?;
    }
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

/// What MoltenVK does without, so that games for Macs may well lack it.
pub(super) fn inputs_and_outputs(description: &Description) -> Checked {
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
