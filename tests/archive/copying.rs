//! Copying Vulkan create infos. No driver is involved, so handles are any numbers.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each create info is built on the lines above"
)]

use std::ptr::dangling;

use ash::vk::{self, DynamicState as D, Handle, ShaderStageFlags as S};
use vk_precompile::description::*;

use crate::extended::{self, PARTS};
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
    let mut shading = vk::SubpassShadingPipelineCreateInfoHUAWEI::default();
    let error =
        unsafe { registry().compute(&compute_info(stage(S::COMPUTE, 1)).push_next(&mut shading)) }
            .unwrap_err();
    assert!(
        matches!(&error, Unreadable::Unsupported(text) if text.contains("1000369000")),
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
fn a_library_reads_only_the_pointers_of_its_parts() {
    let (stages, formats) = ([stage(S::FRAGMENT, 1)], [samples::COLOR]);
    let (input, assembly) = (Default::default(), Default::default());
    let (multisample, tests) = (Default::default(), Default::default());
    let blend = Default::default();
    for part in [0, 2, 3] {
        let mut parts = vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(PARTS[part]);
        let mut rendering =
            vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats);
        let mut rectangles = vk::PipelineDiscardRectangleStateCreateInfoEXT {
            discard_rectangle_count: 1,
            p_discard_rectangles: dangling(),
            ..Default::default()
        };
        let mut info = dangling_info(&[]).flags(vk::PipelineCreateFlags::LIBRARY_KHR);
        (info.stage_count, info.p_stages, info.p_rasterization_state) = (2, dangling(), dangling());
        if part != 3 {
            rendering.p_color_attachment_formats = dangling();
        }
        let undescribed = 0xbad;
        info = match part {
            0 => info
                .vertex_input_state(&input)
                .input_assembly_state(&assembly)
                .render_pass(Handle::from_raw(undescribed))
                .layout(Handle::from_raw(undescribed)),
            2 => info
                .stages(&stages)
                .multisample_state(&multisample)
                .depth_stencil_state(&tests),
            _ => info
                .multisample_state(&multisample)
                .color_blend_state(&blend)
                .layout(Handle::from_raw(undescribed)),
        };
        info = info
            .push_next(&mut parts)
            .push_next(&mut rendering)
            .push_next(&mut rectangles);
        let library = unsafe { registry().graphics(&info) }.unwrap();
        assert!(library.is_library() && library.is_recordable(), "{part}");
        assert_eq!(library.stages().len(), usize::from(part == 2));
        let state = graphics_state(&registry(), &info);
        assert_eq!(state.depth_stencil.is_some(), part == 2);
    }
}

#[test]
fn a_link_names_described_libraries_and_the_hosts_own() {
    let (registry, handles) = (registry(), [1, 2, 3, 4].map(vk::Pipeline::from_raw));
    for (handle, library) in handles.into_iter().zip(extended::libraries()) {
        registry.library(handle, library);
    }
    let mut linked = vk::PipelineLibraryCreateInfoKHR::default().libraries(&handles);
    let mut info = dangling_info(&[]).push_next(&mut linked);
    (info.stage_count, info.p_stages, info.p_rasterization_state) = (2, dangling(), dangling());
    let link = unsafe { registry.graphics(&info) }.unwrap();
    let expected = Description::link(extended::libraries(), link.layout(), Default::default());
    assert!(link.key() == expected.key() && link.is_recordable());

    registry.forget(handles[1]);
    let bare = unsafe { registry.graphics(&info) }.unwrap();
    assert!(bare.key() != link.key() && !bare.is_recordable());
    assert_eq!(bare.libraries().count(), 3);
}

#[test]
fn a_ray_tracing_pipeline_is_copied_unless_it_replays_a_captured_handle() {
    let stages = [stage(S::RAYGEN_KHR, 1)];
    let groups = [vk::RayTracingShaderGroupCreateInfoKHR::default()
        .closest_hit_shader(vk::SHADER_UNUSED_KHR)
        .any_hit_shader(vk::SHADER_UNUSED_KHR)
        .intersection_shader(vk::SHADER_UNUSED_KHR)
        .shader_group_capture_replay_handle(dangling())];
    let info = vk::RayTracingPipelineCreateInfoKHR::default()
        .stages(&stages)
        .groups(&groups)
        .max_pipeline_ray_recursion_depth(1)
        .layout(dangling_info(&[]).layout);
    let copy = unsafe { registry().ray_tracing(&info) }.unwrap();
    let state = RayTracing {
        groups: vec![ShaderGroup::general(0)],
        ..RayTracing::default()
    };
    assert_eq!(
        copy.key(),
        Description::ray_tracing(copy.stages(), copy.layout(), state).key()
    );

    let flags = vk::PipelineCreateFlags::RAY_TRACING_SHADER_GROUP_HANDLE_CAPTURE_REPLAY_KHR;
    let refusal = unsafe { registry().ray_tracing(&info.flags(flags)) }.unwrap_err();
    assert!(refusal.to_string().contains("captured"), "{refusal}");
}
