//! A valid pipeline for each feature that descriptions hold.

use ash::vk::{self, DynamicState as D, ShaderStageFlags as S};
use vk_precompile::archive::Writer;
use vk_precompile::description::*;

pub const COLOR: vk::Format = vk::Format::R8G8B8A8_UNORM;
const DEPTH: vk::Format = vk::Format::D32_SFLOAT_S8_UINT;

pub struct Sample {
    pub name: &'static str,
    /// The feature or extension that a device needs beyond Vulkan 1.3, if any.
    pub needs: Option<&'static str>,
    pub description: Description,
}

/// Writes every sample as an archive, and says how many there are.
pub fn write_archive(path: &std::path::Path) -> usize {
    let mut writer = Writer::append(path).unwrap();
    let samples = all();
    for sample in &samples {
        writer.write(&sample.description).unwrap();
    }
    samples.len()
}

macro_rules! program {
    ($path:literal) => {
        Program::from_bytes(include_bytes!(concat!("../../../shaders/", $path))).unwrap()
    };
}

macro_rules! samples {
    ($($name:literal $(needs $needs:literal)? => $description:expr,)*) => {
        vec![$(Sample { name: $name, needs: None$(.or(Some($needs)))?, description: $description },)*]
    };
}

pub(crate) use {program, samples};

pub fn power() -> Program {
    program!("power.comp.spv")
}

pub fn storage_set() -> SetLayout {
    SetLayout::new([Binding::new(
        0,
        vk::DescriptorType::STORAGE_BUFFER,
        S::COMPUTE,
    )])
}

/// Compute pipelines that differ only in a constant.
pub fn compute(exponent: u32) -> Description {
    Description::compute(
        Stage::compute(power()).constant(0, exponent),
        PipelineLayout::new([storage_set()]),
    )
}

pub fn triangle_stages() -> [Stage; 2] {
    [
        Stage::vertex(program!("triangle.vert.spv")),
        Stage::fragment(program!("solid.frag.spv")),
    ]
}

/// A triangle into one attachment, with its state changed.
pub fn triangle(change: impl FnOnce(&mut Graphics)) -> Description {
    let mut state = Graphics::rendering(&[COLOR]);
    change(&mut state);
    Description::graphics(triangle_stages(), PipelineLayout::default(), state)
}

fn dynamic(states: &[D]) -> Description {
    triangle(|state| {
        let mut states = states.to_vec();
        if !states.contains(&D::VIEWPORT_WITH_COUNT) {
            states.extend([D::VIEWPORT, D::SCISSOR]);
        } else {
            state.viewport = Some(Viewports {
                viewport_count: 0,
                scissor_count: 0,
                ..Viewports::default()
            });
        }
        state.dynamic = Some(Dynamic {
            states,
            ..Dynamic::default()
        });
    })
}

pub(crate) fn rasterizing(extension: impl Into<Extension>) -> Description {
    triangle(|state| {
        state
            .rasterization
            .as_mut()
            .unwrap()
            .next
            .push(extension.into())
    })
}

fn blending(extension: impl Into<Extension>) -> Description {
    triangle(|state| {
        state
            .color_blend
            .as_mut()
            .unwrap()
            .next
            .push(extension.into())
    })
}

pub(crate) fn chaining(extension: impl Into<Extension>) -> Description {
    triangle(|state| state.next.push(extension.into()))
}

pub(crate) fn with_set(set: SetLayout) -> Description {
    let layout = PipelineLayout::new([storage_set(), set]).push_constants(S::COMPUTE, 16);
    Description::compute(power(), layout)
}

pub(crate) fn sampling(next: Vec<Extension>) -> Description {
    let sampler = Sampler {
        max_lod: 0.1,
        next,
        ..Sampler::default()
    };
    with_set(SetLayout::new([Binding {
        immutable_samplers: vec![sampler.into(), Sampler::default().into()],
        descriptor_count: 2,
        ..Binding::new(3, vk::DescriptorType::COMBINED_IMAGE_SAMPLER, S::COMPUTE)
    }]))
}

fn with_stage(next: impl Into<Extension>, state: Compute) -> Description {
    let stage = Stage {
        next: vec![next.into()],
        ..Stage::compute(power())
    };
    Description::compute_with(stage, PipelineLayout::new([storage_set()]), state)
}

/// Two subpasses; the second reads what the first drew.
pub fn render_pass() -> RenderPass {
    let layout = vk::ImageLayout::GENERAL;
    let used = |attachment| vec![vk::AttachmentReference { attachment, layout }];
    let attachment = vk::AttachmentDescription::default()
        .format(COLOR)
        .samples(vk::SampleCountFlags::TYPE_1)
        .load_op(vk::AttachmentLoadOp::CLEAR)
        .final_layout(layout);
    let dependency = vk::SubpassDependency::default()
        .dst_subpass(1)
        .src_stage_mask(vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT)
        .dst_stage_mask(vk::PipelineStageFlags::FRAGMENT_SHADER);
    RenderPass {
        attachments: vec![attachment; 2],
        subpasses: vec![
            Subpass {
                color_attachments: used(0),
                ..Subpass::default()
            },
            Subpass {
                input_attachments: used(0),
                color_attachments: used(1),
                ..Subpass::default()
            },
        ],
        dependencies: vec![dependency],
        ..RenderPass::default()
    }
}

pub(crate) fn in_pass(next: Vec<Extension>) -> Description {
    triangle(|state| {
        *state = Graphics::in_pass(
            RenderPass {
                next,
                ..render_pass()
            },
            1,
            1,
        )
    })
}

/// Multisampled colour and depth, both resolved.
fn in_pass2(subpass_next: Option<Extension>) -> Description {
    let (layout, four) = (vk::ImageLayout::GENERAL, vk::SampleCountFlags::TYPE_4);
    let used = |attachment| Reference2 {
        attachment,
        layout,
        ..Reference2::default()
    };
    let attachment = |format, samples| Attachment2 {
        format,
        samples,
        load_op: vk::AttachmentLoadOp::CLEAR,
        stencil_load_op: vk::AttachmentLoadOp::CLEAR,
        final_layout: layout,
        ..Attachment2::default()
    };
    let stencil = StencilLayouts {
        stencil_final_layout: layout,
        ..StencilLayouts::default()
    };
    let resolve = DepthStencilResolve {
        depth_resolve_mode: vk::ResolveModeFlags::SAMPLE_ZERO,
        stencil_resolve_mode: vk::ResolveModeFlags::SAMPLE_ZERO,
        depth_stencil_resolve_attachment: Some(used(3)),
    };
    let barrier = Barrier2 {
        src_stage_mask: vk::PipelineStageFlags2::COPY,
        dst_stage_mask: vk::PipelineStageFlags2::FRAGMENT_SHADER,
        dst_access_mask: vk::AccessFlags2::SHADER_SAMPLED_READ,
        ..Barrier2::default()
    };
    let pass = RenderPass2 {
        attachments: vec![
            attachment(COLOR, four),
            Attachment2 {
                next: vec![stencil.into()],
                ..attachment(DEPTH, four)
            },
            attachment(COLOR, vk::SampleCountFlags::TYPE_1),
            attachment(DEPTH, vk::SampleCountFlags::TYPE_1),
        ],
        subpasses: vec![Subpass2 {
            color_attachments: vec![used(0)],
            resolve_attachments: vec![used(2)],
            depth_stencil_attachment: Some(Reference2 {
                next: vec![
                    ReferenceStencilLayout {
                        stencil_layout: layout,
                    }
                    .into(),
                ],
                ..used(1)
            }),
            next: [resolve.into()].into_iter().chain(subpass_next).collect(),
            ..Subpass2::default()
        }],
        dependencies: vec![Dependency2 {
            src_subpass: vk::SUBPASS_EXTERNAL,
            next: vec![barrier.into()],
            ..Dependency2::default()
        }],
        ..RenderPass2::default()
    };
    triangle(|state| {
        *state = Graphics::in_pass(pass, 0, 1).depth(DEPTH, vk::CompareOp::GREATER);
        state.multisample = Some(Multisample {
            rasterization_samples: four,
            sample_mask: vec![0b0111],
            ..Multisample::default()
        });
    })
}

fn tessellated() -> Description {
    let mut stages = triangle_stages().to_vec();
    stages.push(Stage::new(
        S::TESSELLATION_CONTROL,
        program!("patch.tesc.spv"),
    ));
    stages.push(Stage::new(
        S::TESSELLATION_EVALUATION,
        program!("patch.tese.spv"),
    ));
    let mut state = Graphics::rendering(&[COLOR]);
    state.input_assembly.as_mut().unwrap().topology = vk::PrimitiveTopology::PATCH_LIST;
    let origin = DomainOrigin {
        domain_origin: vk::TessellationDomainOrigin::LOWER_LEFT,
    };
    state
        .tessellation
        .as_mut()
        .unwrap()
        .next
        .push(origin.into());
    Description::graphics(stages, PipelineLayout::default(), state)
}

pub fn mesh() -> Description {
    let [_, fragment] = triangle_stages();
    let stages = [Stage::mesh(program!("triangle.mesh.spv")), fragment];
    Description::graphics(
        stages,
        PipelineLayout::default(),
        Graphics::rendering(&[COLOR]),
    )
}

#[rustfmt::skip]
pub fn all() -> Vec<Sample> {
    let rect = vk::Rect2D { offset: vk::Offset2D { x: 1, y: 2 }, extent: vk::Extent2D { width: 3, height: 4 } };
    let custom_border = || Extension::from(
        CustomBorderColor { custom_border_color: BorderColor([1, 2, 3, 4]), format: vk::Format::R8G8B8A8_UINT });
    let unused = vk::AttachmentReference { attachment: vk::ATTACHMENT_UNUSED, layout: vk::ImageLayout::GENERAL };
    samples! {
        "compute" => compute(3),
        "dynamic rendering" => triangle(|state| *state = state.clone()
            .vertex_buffer(20, &[(vk::Format::R32G32B32_SFLOAT, 0), (vk::Format::R32G32_SFLOAT, 12)])
            .depth(DEPTH, vk::CompareOp::LESS)),
        "static viewport" => triangle(|state| {
            let viewport = vk::Viewport::default().y(600.1).width(800.0).height(-600.1).max_depth(1.0);
            state.dynamic = None;
            state.viewport = Some(Viewports { viewports: vec![viewport], scissors: vec![rect], ..Viewports::default() });
        }),
        "discard" => Description::graphics(&triangle_stages()[..1], PipelineLayout::default(), Graphics {
            rasterization: Some(Rasterization { rasterizer_discard_enable: true, ..Rasterization::default() }),
            ..Graphics::rendering(&[])
        }),
        "render pass" => in_pass(vec![InputAttachmentAspects { aspect_references: vec![
            vk::InputAttachmentAspectReference::default().subpass(1).aspect_mask(vk::ImageAspectFlags::COLOR)] }.into()]),
        "multiview" => in_pass(vec![
            Multiview { view_masks: vec![3, 3], view_offsets: vec![0], correlation_masks: vec![3] }.into()]),
        "render pass 2" => in_pass2(None),
        "immutable samplers" => sampling(vec![]),
        "binding flags" => with_set(SetLayout {
            next: vec![BindingFlags { binding_flags: vec![vk::DescriptorBindingFlags::empty()] }.into()],
            ..storage_set()
        }),
        "extended dynamic state" => dynamic(&[D::VIEWPORT_WITH_COUNT, D::SCISSOR_WITH_COUNT, D::CULL_MODE,
            D::PRIMITIVE_TOPOLOGY, D::DEPTH_TEST_ENABLE, D::STENCIL_OP, D::VERTEX_INPUT_BINDING_STRIDE]),
        "extended dynamic state 2" => dynamic(&[D::RASTERIZER_DISCARD_ENABLE, D::PRIMITIVE_RESTART_ENABLE]),
        "tessellation" => tessellated(),
        "extended dynamic state 3" needs "extendedDynamicState3ColorBlendEquation" =>
            dynamic(&[D::COLOR_BLEND_ENABLE_EXT, D::COLOR_BLEND_EQUATION_EXT, D::COLOR_WRITE_MASK_EXT]),
        "dynamic vertex input" needs "vertexInputDynamicState" => dynamic(&[D::VERTEX_INPUT_EXT]),
        "mesh" needs "meshShader" => mesh(),
        "flags 2" needs "maintenance5" =>
            chaining(Flags2 { flags: vk::PipelineCreateFlags2KHR::DISABLE_OPTIMIZATION }),
        "bindless" needs "descriptorBindingVariableDescriptorCount" => with_set(SetLayout {
            next: vec![BindingFlags { binding_flags: vec![vk::DescriptorBindingFlags::PARTIALLY_BOUND
                | vk::DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT] }.into()],
            ..SetLayout::new([Binding { descriptor_count: 8, ..Binding::new(0, vk::DescriptorType::SAMPLED_IMAGE, S::ALL) }])
        }),
        "mutable descriptors" needs "mutableDescriptorType" => with_set(SetLayout {
            next: vec![MutableDescriptorTypes { mutable_descriptor_type_lists: vec![DescriptorTypes::default(),
                DescriptorTypes { descriptor_types: vec![vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::SAMPLED_IMAGE] },
            ] }.into()],
            ..SetLayout::new([Binding::new(0, vk::DescriptorType::SAMPLER, S::ALL),
                              Binding::new(1, vk::DescriptorType::MUTABLE_EXT, S::ALL)])
        }),
        "robustness" needs "pipelineRobustness" => with_stage(Robustness::default(), Compute {
            next: vec![Robustness { images: vk::PipelineRobustnessImageBehaviorEXT::DISABLED, ..Robustness::default() }.into()],
            ..Compute::default()
        }),
        "sampler reduction" needs "samplerFilterMinmax" => sampling(
            vec![ReductionMode { reduction_mode: vk::SamplerReductionMode::MAX }.into()]),
        // An immutable sampler may chain a custom colour, but not use it.
        "custom border" needs "customBorderColors" => sampling(vec![custom_border()]),
        "border swizzle" needs "borderColorSwizzle" => sampling(vec![custom_border(),
            BorderColorMapping { components: vk::ComponentMapping::default().g(vk::ComponentSwizzle::ONE), srgb: false }.into()]),
        "divisors" needs "vertexAttributeInstanceRateDivisor" => triangle(|state| {
            *state = state.clone().vertex_buffer(4, &[(COLOR, 0)]);
            let input = state.vertex_input.as_mut().unwrap();
            input.bindings[0].input_rate = vk::VertexInputRate::INSTANCE;
            let divisor = vk::VertexInputBindingDivisorDescriptionKHR { binding: 0, divisor: 3 };
            input.next.push(VertexDivisors { vertex_binding_divisors: vec![divisor] }.into());
        }),
        "depth clip control" needs "depthClipControl" => triangle(|state|
            state.viewport.as_mut().unwrap().next.push(DepthClipControl { negative_one_to_one: true }.into())),
        "depth clip" needs "depthClipEnable" => rasterizing(DepthClip { depth_clip_enable: true, ..DepthClip::default() }),
        "stream" needs "geometryStreams" => rasterizing(RasterizationStream::default()),
        "conservative" needs "VK_EXT_conservative_rasterization" => rasterizing(ConservativeRasterization {
            conservative_rasterization_mode: vk::ConservativeRasterizationModeEXT::OVERESTIMATE,
            ..ConservativeRasterization::default()
        }),
        "stippled lines" needs "stippledBresenhamLines" => rasterizing(LineRasterization {
            line_rasterization_mode: vk::LineRasterizationModeKHR::BRESENHAM,
            stippled_line_enable: true, line_stipple_factor: 2, line_stipple_pattern: 0xf0f0,
        }),
        "provoking vertex" needs "provokingVertexLast" =>
            rasterizing(ProvokingVertex { provoking_vertex_mode: vk::ProvokingVertexModeEXT::LAST_VERTEX }),
        "depth bias" needs "depthBiasControl" => rasterizing(DepthBiasRepresentation::default()),
        "colour write" needs "colorWriteEnable" =>
            blending(ColorWrite { attachment_count: 1, color_write_enables: vec![true] }),
        "advanced blend" needs "VK_EXT_blend_operation_advanced" =>
            blending(AdvancedBlend { src_premultiplied: true, dst_premultiplied: true, ..AdvancedBlend::default() }),
        "shading rate" needs "pipelineFragmentShadingRate" => chaining(FragmentShadingRate {
            fragment_size: vk::Extent2D { width: 2, height: 1 }, ..FragmentShadingRate::default() }),
        "shading rate attachment" needs "attachmentFragmentShadingRate" =>
            in_pass2(Some(ShadingRateAttachment::default().into())),
        "discard rectangles" needs "VK_EXT_discard_rectangles" => chaining(DiscardRectangles {
            discard_rectangle_count: 1, discard_rectangles: vec![rect], ..DiscardRectangles::default() }),
        "local read" needs "dynamicRenderingLocalRead" => triangle(|state| state.next.extend([
            AttachmentLocations { color_attachment_count: 1, color_attachment_locations: vec![0] }.into(),
            InputAttachmentIndices { color_attachment_count: 1, color_attachment_input_indices: vec![0],
                depth_input_attachment_index: Some(1), stencil_input_attachment_index: None }.into()])),
        "sample locations" needs "VK_EXT_sample_locations" => triangle(|state| {
            let samples = vk::SampleCountFlags::TYPE_4;
            let own = SampleLocations { sample_locations_enable: true, sample_locations_info: SampleGrid {
                sample_locations_per_pixel: samples,
                sample_location_grid_size: vk::Extent2D { width: 1, height: 1 },
                sample_locations: vec![vk::SampleLocationEXT { x: 0.25, y: 0.5 }; 4],
            } };
            state.multisample = Some(Multisample { rasterization_samples: samples, next: vec![own.into()], ..Multisample::default() });
        }),
        "density map" needs "fragmentDensityMap" =>
            in_pass(vec![FragmentDensityMap { fragment_density_map_attachment: unused }.into()]),
        "no merging" needs "subpassMergeFeedback" => in_pass2(Some(CreationControl { disallow_merging: true }.into())),
        "render to single sampled" needs "multisampledRenderToSingleSampled" => in_pass2(Some(RenderToSingleSampled {
            rasterization_samples: vk::SampleCountFlags::TYPE_4, ..RenderToSingleSampled::default() }.into())),
    }
}

/// Apart from the rest, since each device has its own sizes.
pub fn subgroup(required_subgroup_size: u32) -> Description {
    with_stage(
        RequiredSubgroupSize {
            required_subgroup_size,
        },
        Compute::default(),
    )
}
