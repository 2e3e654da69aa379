//! What must hold between a description's parts, lest a driver read out of bounds or through null.

mod graphics;
mod ray_tracing;

use ash::vk::{self, ShaderStageFlags as S};

use super::chain::find;
use super::create::LoweringError;
use super::{
    DEEPEST_NESTING, Description, Extension, Flags2, PipelineLayout, RenderPass, RenderPass2,
    SamplerConversion, SetLayout, Specialization, State, Unreadable,
};
pub(super) use graphics::inputs_and_outputs;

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
            constants.bytes(entry).is_some(),
            "a specialization constant lies outside its data",
        )
    })
}

pub(super) fn conversion(used: &SamplerConversion) -> Checked {
    require(!used.conversion.is_null(), "a sampler's conversion is null")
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
    libraries(description)?;
    match (description.state(), description.stages()) {
        (State::Graphics(state), _) => graphics::pipeline(description, state),
        (State::RayTracing(state), _) => ray_tracing::pipeline(description, state),
        (State::Compute(_), stages) => {
            if description.is_library() {
                return Err(unsupported("a compute pipeline as a library"));
            }
            layout(description)?;
            require(
                matches!(stages, [only] if only.stage == S::COMPUTE),
                "a compute pipeline needs a compute stage",
            )
        }
    }
}

/// For a pipeline that has stages of its own.
fn layout(description: &Description) -> Checked {
    let uses_heaps = description.flags().contains(Flags2::DESCRIPTOR_HEAP);
    require(
        uses_heaps || !description.layout().is_null(),
        "the pipeline has no layout",
    )
}

fn libraries(description: &Description) -> Checked {
    if description.whole.depth > DEEPEST_NESTING {
        return Err(LoweringError::Description(Unreadable::too_deep()));
    }
    let kind = |it: &Description| std::mem::discriminant(it.state());
    let uses_heaps = |it: &Description| it.flags().contains(Flags2::DESCRIPTOR_HEAP);
    description.libraries().try_for_each(|library| {
        require(
            library.is_library() && kind(library) == kind(description),
            "it links a pipeline that is no library of its own kind",
        )?;
        require(
            uses_heaps(library) == uses_heaps(description),
            "a pipeline and its libraries must all use descriptor heaps, or none of them",
        )
    })
}
