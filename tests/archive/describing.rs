//! Programs, keys and the checks on descriptions.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ash::vk;
use vk_precompile::description::*;

use crate::samples::{self, compute, triangle};

#[test]
fn a_translator_runs_once_and_only_for_its_words() {
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&runs);
    let program = Program::translated(1, 2, move || {
        match counter.fetch_add(1, Ordering::Relaxed) {
            0 => Err("not yet".into()),
            _ => Ok(vec![4, 5, 6]),
        }
    });
    let description = Description::compute(program.named("sky"), PipelineLayout::default());
    assert_eq!(
        (description.validate(), runs.load(Ordering::Relaxed)),
        (Ok(()), 0)
    );

    assert_eq!(program.words(), Err("not yet".into()));
    assert_eq!(*program.words().unwrap(), [4, 5, 6]);
    let named = description.stages()[0].program().unwrap();
    assert_eq!(
        (named.words(), named.name()),
        (program.words(), Some("sky"))
    );
    assert_eq!(runs.load(Ordering::Relaxed), 2);
    assert_ne!(
        program.key(),
        Program::translated(1, 3, || Ok(vec![4, 5, 6])).key()
    );
}

#[test]
fn bytes_that_are_not_spirv_are_refused() {
    assert!(Program::from_bytes(b"#version 450").is_err());
    assert!(Program::from_bytes(&[3, 2, 0x23, 7, 0]).is_err());
    assert!(Program::from_bytes(b"").is_err());
}

#[test]
fn keys_follow_content() {
    let samples = samples::all();
    let keys: HashSet<_> = samples
        .iter()
        .map(|sample| sample.description.key())
        .collect();
    assert_eq!(keys.len(), samples.len());
    assert_eq!(compute(1).key(), compute(1).key());
    assert_ne!(compute(1).state_key(), compute(2).state_key());

    let swapped = compute(1).with_programs(&[Program::new([9])]);
    assert_ne!(swapped.key(), compute(1).key());
    assert_eq!(swapped.state_key(), compute(1).state_key());
    assert_eq!(
        swapped.with_programs(&[samples::power()]).key(),
        compute(1).key()
    );
}

#[test]
fn what_vulkan_ignores_is_no_part_of_the_key() {
    let noisy = triangle(|state| {
        state.flags = vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED;
        state.tessellation.as_mut().unwrap().patch_control_points = 9;
        state.depth_stencil.as_mut().unwrap().depth_test_enable = true;
        state.viewport.as_mut().unwrap().viewports = vec![vk::Viewport::default(); 5];
    });
    assert_eq!(noisy.key(), triangle(|_| {}).key());
}

#[test]
fn compatible_render_passes_give_one_key() {
    let key = |change: fn(&mut vk::AttachmentDescription)| {
        let mut pass = samples::render_pass();
        change(&mut pass.attachments[1]);
        triangle(|state| *state = Graphics::in_pass(pass, 1, 1)).key()
    };
    assert_eq!(
        key(|_| {}),
        key(|target| target.store_op = vk::AttachmentStoreOp::DONT_CARE)
    );
    assert_ne!(
        key(|_| {}),
        key(|target| target.format = vk::Format::R8_UNORM)
    );
}

#[test]
fn constants_are_given_by_id() {
    let stage = Stage::compute(samples::power())
        .constant(4, 1)
        .constant(2, 0x0102_0304)
        .constant(4, 7);
    assert_eq!(stage.constants(), [(2, 0x0102_0304), (4, 7)]);
}

#[test]
fn what_would_make_a_driver_read_astray_is_refused() {
    let with_set = |change: fn(&mut SetLayout)| {
        let mut set = samples::storage_set();
        change(&mut set);
        Description::compute(samples::power(), PipelineLayout::new([set]))
    };
    let in_pass = |subpass, change: fn(&mut RenderPass)| {
        let mut pass = samples::render_pass();
        change(&mut pass);
        triangle(|state| *state = Graphics::in_pass(pass, subpass, 1))
    };
    let with_stages = |stages: &[Stage]| {
        Description::graphics(stages, PipelineLayout::default(), Graphics::rendering(&[]))
    };
    let [vertex, fragment] = samples::triangle_stages();
    let mut short = Stage::compute(samples::power()).constant(0, 1);
    short.specialization.as_mut().unwrap().data.pop();

    #[rustfmt::skip]
    let cases = [
        ("outside its data", Description::compute(short, PipelineLayout::default())),
        ("no shader", Description::compute(Stage::compute(Module::default()), PipelineLayout::default())),
        ("needs a compute stage", Description::compute(vertex.clone(), PipelineLayout::default())),
        ("vertex or a mesh", with_stages(&[fragment])),
        ("of another than the rest", with_stages(&[vertex.clone(), vertex])),
        ("binding_flags has 2", with_set(|set| set.next.push(BindingFlags { binding_flags: vec![Default::default(); 2] }.into()))),
        ("no list of types", with_set(|set| set.bindings[0].descriptor_type = vk::DescriptorType::MUTABLE_EXT)),
        ("immutable_samplers has 1 entries, not 3", with_set(|set| set.bindings[0] = Binding {
            descriptor_count: 3, immutable_samplers: vec![Sampler::default().into()], ..Binding::default() })),
        ("subpass 2", in_pass(2, |_| {})),
        ("subpass 5", in_pass(0, |pass| pass.dependencies[0].src_subpass = 5)),
        ("attachment 1", in_pass(0, |pass| pass.attachments.truncate(1))),
        ("resolve_attachments", in_pass(0, |pass| pass.subpasses[0].resolve_attachments = vec![Default::default(); 2])),
        ("view_masks", in_pass(0, |pass| pass.next.push(Multiview { view_masks: vec![1], ..Multiview::default() }.into()))),
        ("viewports has 0", triangle(|state| state.dynamic = None)),
        ("rasterization state is missing", triangle(|state| state.rasterization = None)),
        ("colour blend state is missing", triangle(|state| state.color_blend = None)),
        ("blend state has 0", triangle(|state| state.color_blend.as_mut().unwrap().attachments.clear())),
        ("color_write_enables", triangle(|state| state.color_blend.as_mut().unwrap().next.push(ColorWrite::default().into()))),
        ("sample_mask has 1 entries, not 2", triangle(|state| state.multisample = Some(Multisample {
            rasterization_samples: vk::SampleCountFlags::TYPE_64, sample_mask: vec![1], ..Multisample::default() }))),
        ("names a binding", triangle(|state| state.vertex_input.as_mut().unwrap().attributes.push(Default::default()))),
        ("twice", triangle(|state| state.next.push(Rendering::default().into()))),
    ];
    for (reason, description) in cases {
        let outcome = description.validate();
        assert!(
            matches!(&outcome, Err(Unreadable::Damaged(text)) if text.contains(reason)),
            "{reason}: {outcome:?}"
        );
    }
}
