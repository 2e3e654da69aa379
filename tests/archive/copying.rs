//! Copying Vulkan create infos. No driver is involved, so handles are any numbers.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each create info is built on the lines above"
)]

use std::ptr::dangling;

use ash::vk::{self, DynamicState as D, Handle, ShaderStageFlags as S};
use vk_precompile::description::*;

use crate::samples;

fn stage(kind: S, module: u64) -> vk::PipelineShaderStageCreateInfo<'static> {
    vk::PipelineShaderStageCreateInfo::default()
        .stage(kind)
        .module(Handle::from_raw(module))
        .name(c"main")
}

fn compute_info(stage: vk::PipelineShaderStageCreateInfo<'_>) -> vk::ComputePipelineCreateInfo<'_> {
    vk::ComputePipelineCreateInfo::default()
        .stage(stage)
        .layout(Handle::from_raw(1))
}

/// Handle 1 is the samples' compute module, set layout and layout.
fn registry() -> Registry {
    let registry = Registry::new();
    let mut binding = vk::DescriptorSetLayoutBinding::default()
        .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
        .descriptor_count(1)
        .stage_flags(S::COMPUTE);
    binding.p_immutable_samplers = dangling();
    let (bindings, sets, words) = (
        [binding],
        [Handle::from_raw(1)],
        samples::power().words().unwrap(),
    );
    unsafe {
        registry
            .shader_module(
                Handle::from_raw(1),
                &vk::ShaderModuleCreateInfo::default().code(&words),
            )
            .unwrap();
        registry
            .set_layout(
                sets[0],
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
            )
            .unwrap();
        registry
            .pipeline_layout(
                Handle::from_raw(1),
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&sets),
            )
            .unwrap();
    }
    registry
}

#[test]
fn described_handles_give_the_key_of_the_owned_description() {
    let (entries, data) = (
        [vk::SpecializationMapEntry::default().size(4)],
        3_u32.to_ne_bytes(),
    );
    let constants = vk::SpecializationInfo::default()
        .map_entries(&entries)
        .data(&data);
    let words = samples::power().words().unwrap();
    let mut code = vk::ShaderModuleCreateInfo::default().code(&words);
    let mut feedback = vk::PipelineCreationFeedbackCreateInfo::default();
    for info in [
        compute_info(stage(S::COMPUTE, 1).specialization_info(&constants)).push_next(&mut feedback),
        compute_info(
            stage(S::COMPUTE, 0)
                .specialization_info(&constants)
                .push_next(&mut code),
        ),
    ] {
        let copy = unsafe { registry().compute(&info) }.unwrap();
        assert_eq!(
            (copy.key(), copy.is_recordable()),
            (samples::compute(3).key(), true)
        );
    }
}

#[test]
fn padding_between_constants_is_no_part_of_the_key() {
    let key = |padding| {
        let (entries, data) = (
            [vk::SpecializationMapEntry::default().size(1)],
            [1, padding],
        );
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&data);
        unsafe {
            registry().compute(&compute_info(
                stage(S::COMPUTE, 1).specialization_info(&constants),
            ))
        }
        .unwrap()
        .key()
    };
    assert_eq!(key(7), key(8));
}

#[test]
fn a_bare_handle_is_one_object_until_it_is_forgotten() {
    let (registry, module) = (registry(), vk::ShaderModule::from_raw(2));
    let copy = || unsafe { registry.compute(&compute_info(stage(S::COMPUTE, 2))) }.unwrap();
    let first = copy();
    assert!(!first.is_recordable() && first.stages()[0].program().is_none());
    assert_eq!(copy().key(), first.key());
    registry.forget(module);
    assert_ne!(copy().key(), first.key());

    registry.program(module, Program::translated(1, 1, || Ok(vec![1])));
    assert!(copy().is_recordable());
    registry.forget(vk::PipelineLayout::from_raw(1));
    assert!(!copy().is_recordable());
}

#[test]
fn an_unknown_structure_is_named_and_a_looping_chain_ends() {
    let mut control = vk::PipelineCompilerControlCreateInfoAMD::default();
    let error =
        unsafe { registry().compute(&compute_info(stage(S::COMPUTE, 1)).push_next(&mut control)) }
            .unwrap_err();
    assert!(
        matches!(&error, Unreadable::Unsupported(text) if text.contains("1000183000")),
        "{error}"
    );

    let mut flags = vk::PipelineCreateFlags2CreateInfoKHR::default();
    let looping = &raw mut flags;
    let mut info = compute_info(stage(S::COMPUTE, 1));
    info.p_next = looping.cast();
    unsafe { (*looping).p_next = looping.cast() };
    assert!(
        unsafe { registry().compute(&info) }
            .unwrap_err()
            .to_string()
            .contains("twice")
    );
}

/// Every pointer that Vulkan may ignore dangles, so following one crashes the test.
fn dangling_info<'a>(
    stages: &'a [vk::PipelineShaderStageCreateInfo<'a>],
) -> vk::GraphicsPipelineCreateInfo<'a> {
    vk::GraphicsPipelineCreateInfo {
        p_vertex_input_state: dangling(),
        p_input_assembly_state: dangling(),
        p_tessellation_state: dangling(),
        p_viewport_state: dangling(),
        p_multisample_state: dangling(),
        p_depth_stencil_state: dangling(),
        p_color_blend_state: dangling(),
        layout: Handle::from_raw(1),
        ..vk::GraphicsPipelineCreateInfo::default().stages(stages)
    }
}

fn graphics_state(registry: &Registry, info: &vk::GraphicsPipelineCreateInfo) -> Graphics {
    match unsafe { registry.graphics(info) }.unwrap().state() {
        State::Graphics(state) => Graphics::clone(state),
        _ => unreachable!(),
    }
}

#[test]
fn a_discarding_mesh_pipeline_reads_only_its_rasterization() {
    let stages = [stage(S::MESH_EXT, 1)];
    let discard =
        vk::PipelineRasterizationStateCreateInfo::default().rasterizer_discard_enable(true);
    let state = graphics_state(
        &registry(),
        &dangling_info(&stages).rasterization_state(&discard),
    );
    assert!(state.rasterization.unwrap().rasterizer_discard_enable && state.viewport.is_none());
}

#[test]
fn dynamic_arrays_and_absent_attachments_are_not_read() {
    let registry = registry();
    let stages = [stage(S::VERTEX, 1)];
    let states = [
        D::VERTEX_INPUT_EXT,
        D::VIEWPORT,
        D::SCISSOR,
        D::SAMPLE_MASK_EXT,
        D::RASTERIZER_DISCARD_ENABLE,
        D::COLOR_BLEND_ENABLE_EXT,
        D::COLOR_BLEND_EQUATION_EXT,
        D::COLOR_WRITE_MASK_EXT,
        D::COLOR_WRITE_ENABLE_EXT,
    ];
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&states);
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default();
    let rasterization =
        vk::PipelineRasterizationStateCreateInfo::default().rasterizer_discard_enable(true);
    let viewport = vk::PipelineViewportStateCreateInfo {
        p_viewports: dangling(),
        p_scissors: dangling(),
        ..Default::default()
    };
    let viewport = viewport.viewport_count(2).scissor_count(2);
    let multisample = vk::PipelineMultisampleStateCreateInfo {
        p_sample_mask: dangling(),
        ..Default::default()
    };
    let multisample = multisample.rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let info = dangling_info(&stages)
        .dynamic_state(&dynamic)
        .input_assembly_state(&assembly)
        .rasterization_state(&rasterization)
        .viewport_state(&viewport)
        .multisample_state(&multisample);
    assert_eq!(
        graphics_state(&registry, &info)
            .viewport
            .unwrap()
            .viewport_count,
        2
    );

    // A render pass overrides the rendering structure, and has no attachments here.
    let (pass, subpasses) = (
        vk::RenderPass::from_raw(1),
        [vk::SubpassDescription::default()],
    );
    unsafe {
        registry.render_pass(
            pass,
            &vk::RenderPassCreateInfo::default().subpasses(&subpasses),
        )
    }
    .unwrap();
    let mut ignored = vk::PipelineRenderingCreateInfo {
        color_attachment_count: 3,
        p_color_attachment_formats: dangling(),
        ..Default::default()
    };
    assert!(
        graphics_state(&registry, &info.render_pass(pass).push_next(&mut ignored))
            .next
            .is_empty()
    );

    let formats = [vk::Format::R8_UNORM];
    let mut rendering =
        vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats);
    let mut writes = vk::PipelineColorWriteCreateInfoEXT {
        attachment_count: 1,
        p_color_write_enables: dangling(),
        ..Default::default()
    };
    let blend = vk::PipelineColorBlendStateCreateInfo {
        attachment_count: 1,
        p_attachments: dangling(),
        ..Default::default()
    };
    let blend = blend.push_next(&mut writes);
    let state = graphics_state(
        &registry,
        &info.color_blend_state(&blend).push_next(&mut rendering),
    );
    assert_eq!(state.color_blend.unwrap().attachments.len(), 1);
}

#[test]
fn a_library_is_refused_before_its_pointers_are_read() {
    let mut library = vk::GraphicsPipelineLibraryCreateInfoEXT::default();
    let mut info = dangling_info(&[]).push_next(&mut library);
    (info.stage_count, info.p_stages, info.p_rasterization_state) = (2, dangling(), dangling());
    assert!(
        unsafe { registry().graphics(&info) }
            .unwrap_err()
            .to_string()
            .contains("pipeline libraries")
    );
}
