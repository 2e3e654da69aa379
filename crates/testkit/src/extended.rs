//! Samples of what version 0.1 could not hold: libraries, ray tracing, heaps and rarer structures.

use ash::vk::{
    self, GraphicsPipelineLibraryFlagsEXT as Parts, PipelineCreateFlags as Flags,
    ShaderStageFlags as S,
};
use vk_precompile::description::*;

use crate::samples::*;

pub const PARTS: [Parts; 4] = [
    Parts::VERTEX_INPUT_INTERFACE,
    Parts::PRE_RASTERIZATION_SHADERS,
    Parts::FRAGMENT_SHADER,
    Parts::FRAGMENT_OUTPUT_INTERFACE,
];

/// A library of these parts of a triangle's pipeline.
pub fn library(parts: Parts, state: Graphics) -> Description {
    let [vertex, fragment] = triangle_stages();
    let stages = [(PARTS[1], vertex), (PARTS[2], fragment)].into_iter();
    let stages = stages.filter_map(|(part, stage)| parts.contains(part).then_some(stage));
    Description::graphics(
        Vec::from_iter(stages),
        PipelineLayout::default(),
        state.library(parts),
    )
}

pub fn libraries() -> [Description; 4] {
    let mut state = Graphics::rendering(&[COLOR]);
    state.flags = Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT;
    PARTS.map(|part| library(part, state.clone()))
}

pub fn link(libraries: impl IntoIterator<Item = Description>, flags: Flags) -> Description {
    Description::link(libraries, PipelineLayout::default(), flags)
}

fn nested_link() -> Description {
    let [input, vertex, fragment, output] = libraries();
    link(
        [input, link([vertex, fragment], Flags::LIBRARY_KHR), output],
        Flags::empty(),
    )
}

/// Gives its fragment stage and its output itself, in a render pass.
fn partial_link() -> Description {
    let state = Graphics::in_pass(render_pass(), 0, 1);
    let front = library(PARTS[0] | PARTS[1], state.clone());
    let own = LibraryParts {
        flags: PARTS[2] | PARTS[3],
    };
    let next = vec![own.into(), Libraries::new([front]).into()];
    Description::graphics(
        &triangle_stages()[1..],
        PipelineLayout::default(),
        Graphics { next, ..state },
    )
}

fn scene_layout() -> PipelineLayout {
    let scene = Binding::new(
        0,
        vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
        S::RAYGEN_KHR,
    );
    PipelineLayout::new([SetLayout::new([scene])])
}

fn closest_hit() -> Stage {
    Stage::new(S::CLOSEST_HIT_KHR, program!("trace.rchit.spv"))
}

/// A ray generation stage and a hit group, with its state changed.
pub fn rays(change: impl FnOnce(&mut RayTracing)) -> Description {
    let stages = [
        Stage::new(S::RAYGEN_KHR, program!("trace.rgen.spv")),
        closest_hit(),
    ];
    let mut state = RayTracing {
        groups: vec![ShaderGroup::general(0), ShaderGroup::triangles(1)],
        ..RayTracing::default()
    };
    change(&mut state);
    Description::ray_tracing(stages, scene_layout(), state)
}

pub fn linked_rays() -> Description {
    let interface = RayInterface {
        max_pipeline_ray_payload_size: 4,
        max_pipeline_ray_hit_attribute_size: 8,
        ..RayInterface::default()
    };
    let hits = RayTracing {
        flags: Flags::LIBRARY_KHR,
        groups: vec![ShaderGroup::triangles(0)],
        library_interface: Some(interface.clone()),
        ..RayTracing::default()
    };
    let hits = Description::ray_tracing([closest_hit()], scene_layout(), hits);
    rays(|state| {
        state.library_info = Some(Libraries::new([hits]));
        state.library_interface = Some(interface);
    })
}

fn converting(next: Vec<Extension>) -> Description {
    let conversion = YcbcrConversion {
        format: vk::Format::G8_B8R8_2PLANE_420_UNORM,
        ycbcr_model: vk::SamplerYcbcrModelConversion::YCBCR_709,
        ycbcr_range: vk::SamplerYcbcrRange::ITU_NARROW,
        x_chroma_offset: vk::ChromaLocation::COSITED_EVEN,
        y_chroma_offset: vk::ChromaLocation::COSITED_EVEN,
        next,
        ..YcbcrConversion::default()
    };
    let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    let sampler = Sampler {
        address_mode_u: edge,
        address_mode_v: edge,
        address_mode_w: edge,
        next: vec![
            SamplerConversion {
                conversion: conversion.into(),
            }
            .into(),
        ],
        ..Sampler::default()
    };
    with_set(SetLayout::new([Binding {
        immutable_samplers: vec![sampler.into()],
        ..Binding::new(0, vk::DescriptorType::COMBINED_IMAGE_SAMPLER, S::COMPUTE)
    }]))
}

/// The first source serves the program's buffer, and the rest serve bindings that it does not use.
pub fn on_heap(sources: Vec<MappingSource>, next: &[Extension]) -> Description {
    let mapping = |(source, first_binding)| Mapping {
        first_binding,
        binding_count: 1,
        resource_mask: i32::MAX as u32,
        source,
        next: next.into(),
        ..Mapping::default()
    };
    let mappings = sources.into_iter().zip(0..).map(mapping).collect();
    let stage = Stage {
        next: vec![Mappings { mappings }.into()],
        ..Stage::compute(power())
    };
    let state = Compute {
        next: vec![
            Flags2 {
                flags: Flags2::DESCRIPTOR_HEAP,
            }
            .into(),
        ],
        ..Compute::default()
    };
    Description::compute_with(stage, Object::default(), state)
}

#[rustfmt::skip]
fn sources() -> Vec<MappingSource> {
    let embedded_sampler = Some(Box::new(Sampler { max_lod: 0.5, ..Sampler::default() }));
    vec![
        MappingSource::PushIndex(PushIndex { heap_offset: 1024, push_offset: 4, heap_index_stride: 256, ..Default::default() }),
        MappingSource::ConstantOffset(ConstantOffset { heap_offset: 512, embedded_sampler, ..Default::default() }),
        MappingSource::IndirectIndex(IndirectIndex { push_offset: 8, address_offset: 12, ..Default::default() }),
        MappingSource::IndirectIndexArray(IndirectIndexArray { push_offset: 16, address_offset: 20, ..Default::default() }),
        MappingSource::HeapData(HeapData { heap_offset: 256, push_offset: 24 }),
        MappingSource::PushData(32),
        MappingSource::PushAddress(40),
        MappingSource::IndirectAddress(IndirectAddress { push_offset: 48, address_offset: 56 }),
    ]
}

fn with_null_set() -> Description {
    let layout = PipelineLayout {
        flags: vk::PipelineLayoutCreateFlags::INDEPENDENT_SETS_EXT,
        ..PipelineLayout::new([Object::default(), storage_set().into()])
    };
    let state = Graphics::rendering(&[COLOR]).library(PARTS[1]);
    Description::graphics(&triangle_stages()[..1], layout, state)
}

fn with_unused_constant() -> Description {
    let mut stage = Stage::compute(power());
    stage.specialization = Some(Box::new(Specialization {
        map_entries: vec![vk::SpecializationMapEntry {
            constant_id: 7,
            offset: 0,
            size: 16,
        }],
        data: vec![1; 16],
    }));
    Description::compute(stage, PipelineLayout::new([storage_set()]))
}

fn with_barrier3() -> Description {
    let dependency = Dependency2 {
        src_subpass: vk::SUBPASS_EXTERNAL,
        next: vec![Barrier2::default().into(), Barrier3::default().into()],
        ..Dependency2::default()
    };
    let pass = RenderPass2 {
        subpasses: vec![Subpass2::default()],
        dependencies: vec![dependency],
        ..RenderPass2::default()
    };
    triangle(|state| *state = Graphics::in_pass(pass, 0, 0))
}

fn viewing(extension: impl Into<Extension>) -> Description {
    triangle(|state| state.viewport.as_mut().unwrap().next.push(extension.into()))
}

fn covering(extension: impl Into<Extension>) -> Description {
    triangle(|state| {
        state
            .multisample
            .as_mut()
            .unwrap()
            .next
            .push(extension.into())
    })
}

#[rustfmt::skip]
pub fn all() -> Vec<Sample> {
    let (one, rate) = (vk::SampleCountFlags::TYPE_1, vk::ShadingRatePaletteEntryNV::TYPE_1_INVOCATION_PER_1X2_PIXELS);
    let places = (0..2).map(|pixel_y| vk::CoarseSampleLocationNV { pixel_x: 0, pixel_y, sample: 0 }).collect();
    samples! {
        "fast link" needs "graphicsPipelineLibrary" => link(libraries(), Flags::empty()),
        "optimized link" needs "graphicsPipelineLibrary" => link(libraries(), Flags::LINK_TIME_OPTIMIZATION_EXT),
        "nested link" needs "graphicsPipelineLibrary" => nested_link(),
        "partial link" needs "graphicsPipelineLibrary" => partial_link(),
        "null set" needs "graphicsPipelineLibrary" => with_null_set(),
        "unused constant" => with_unused_constant(),
        "rays" needs "rayTracingPipeline" => rays(|_| {}),
        "linked rays" needs "rayTracingPipeline" => linked_rays(),
        "clusters" needs "clusterAccelerationStructure" =>
            rays(|state| state.next.push(Clusters { allow_cluster_acceleration_structure: true }.into())),
        "conversion" needs "samplerYcbcrConversion" => converting(vec![]),
        "degamma" needs "ycbcrDegamma" => converting(vec![Degamma { enable_y_degamma: true, ..Degamma::default() }.into()]),
        "heap" needs "descriptorHeap" => on_heap(sources(), &[]),
        "push constant bank" needs "pushConstantBank" =>
            on_heap(vec![MappingSource::PushAddress(0)], &[PushConstantBank { bank: 1 }.into()]),
        "custom resolve" needs "VK_EXT_custom_resolve" =>
            chaining(CustomResolve { color_attachment_formats: vec![COLOR], ..CustomResolve::default() }),
        "depth clamp" needs "depthClampControl" => viewing(DepthClampControl { depth_clamp_mode: 1,
            depth_clamp_range: Some(DepthClampRange { min_depth_clamp: 0.25, max_depth_clamp: 0.5 }) }),
        "barrier 3" needs "maintenance8" => with_barrier3(),
        "rasterization order" needs "VK_AMD_rasterization_order" =>
            rasterizing(RasterizationOrder { rasterization_order: vk::RasterizationOrderAMD::RELAXED }),
        "compiler control" needs "VK_AMD_pipeline_compiler_control" => chaining(CompilerControl::default()),
        "attachment samples" needs "VK_AMD_mixed_attachment_samples" =>
            chaining(AttachmentSamples { color_attachment_samples: vec![one], depth_stencil_attachment_samples: one }),
        "w scaling" needs "VK_NV_clip_space_w_scaling" => viewing(WScaling { viewport_w_scaling_enable: true,
            viewport_count: 1, viewport_w_scalings: vec![vk::ViewportWScalingNV { xcoeff: 0.5, ycoeff: 2.0 }] }),
        "swizzles" needs "VK_NV_viewport_swizzle" => viewing(ViewportSwizzles {
            viewport_count: 1, viewport_swizzles: vec![Default::default()], ..ViewportSwizzles::default() }),
        "exclusive scissors" needs "exclusiveScissor" =>
            viewing(ExclusiveScissors { exclusive_scissor_count: 1, exclusive_scissors: vec![Default::default()] }),
        "shading rate image" needs "shadingRateImage" => viewing(ShadingRateImage { shading_rate_image_enable: true,
            viewport_count: 1, shading_rate_palettes: vec![Palette { shading_rate_palette_entries: vec![rate] }] }),
        "sample order" needs "shadingRateCoarseSampleOrder" => viewing(CoarseSampleOrders {
            sample_order_type: vk::CoarseSampleOrderTypeNV::CUSTOM,
            custom_sample_orders: vec![SampleOrder { shading_rate: rate, sample_count: 1, sample_locations: places }] }),
        "coverage to colour" needs "VK_NV_fragment_coverage_to_color" => covering(CoverageToColor::default()),
        "coverage modulation" needs "VK_NV_framebuffer_mixed_samples" => covering(CoverageModulation {
            coverage_modulation_table_enable: true, coverage_modulation_table_count: 1,
            coverage_modulation_table: vec![0.5], ..CoverageModulation::default() }),
        "coverage reduction" needs "coverageReductionMode" => covering(CoverageReduction::default()),
        "representative fragment" needs "VK_NV_representative_fragment_test" => chaining(RepresentativeFragment::default()),
        "named shading rate" needs "fragmentShadingRateEnums" => chaining(NamedShadingRate::default()),
        "per-view attributes" needs "VK_NVX_multiview_per_view_attributes" => chaining(PerViewAttributes::default()),
        "cubic weights" needs "selectableCubicWeights" => sampling(vec![CubicWeights::default().into()]),
        "block match" needs "textureBlockMatch2" => sampling(vec![BlockMatchWindow::default().into()]),
        "tile memory" needs "tileMemoryHeap" => in_pass(vec![TileMemorySize { size: 1 << 16 }.into()]),
        "tile shading" needs "VK_QCOM_tile_shading" => in_pass(vec![TileShading::default().into()]),
        "density map layers" needs "fragmentDensityMapLayered" =>
            chaining(DensityMapLayers { max_fragment_density_map_layers: 1 }),
    }
}

pub fn descriptions() -> Vec<Description> {
    all().into_iter().map(|sample| sample.description).collect()
}
