//! Each check, on a real device whose support is made smaller for the occasion.

mod hosts;
mod kinds;
mod programs;

use std::sync::LazyLock;

use ash::vk::{DescriptorType as T, DynamicState as D, Format as F, ShaderStageFlags as S};
use spirv::{Capability, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::*;
use crate::description::*;

static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::headless().unwrap());

fn code(description: &Description) -> Vec<Option<Arc<[u32]>>> {
    let stages = description.stages().iter();
    stages
        .map(|stage| stage.program().map(|p| p.words().unwrap()))
        .collect()
}

/// Without `strict`, it is checked as unasked work on a host's MoltenVK is.
fn check_on(description: &Description, strict: bool, change: impl FnOnce(&mut Support)) -> Checked {
    let mut support = DEVICE.support().clone();
    change(&mut support);
    description.validate()?;
    Checker {
        strict,
        on_moltenvk: !strict,
        ..Checker::new(&DEVICE, &support)
    }
    .pipeline(description, &code(description))
}

/// As a host's own request, on a device that has nothing enabled.
fn as_request(description: &Description, change: impl FnOnce(&mut Support)) -> Checked {
    let mut support = DEVICE.support().clone();
    support.names = Default::default();
    change(&mut support);
    description.validate()?;
    Checker::new(&DEVICE, &support).crashes(description, &code(description))
}

fn check(description: &Description) -> Checked {
    check_on(description, true, |_| ())
}

#[track_caller]
fn assert_unsupported(checked: Checked, reason: &str) {
    assert!(
        matches!(&checked, Err(Unreadable::Unsupported(text)) if text.contains(reason)),
        "{reason}: {checked:?}"
    );
}

/// It passes with the name, and is refused for the want of it.
#[track_caller]
fn assert_needs(description: &Description, name: &'static str) {
    assert_eq!(
        check_on(description, true, |support| support.names.add([name])),
        Ok(()),
        "{name}"
    );
    assert_unsupported(
        check_on(description, true, |support| support.names.remove(name)),
        name,
    );
}

fn op(op: Op, operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | op as u32], operands].concat()
}

fn string(text: &str) -> Vec<u32> {
    let mut words = vec![0; text.len() / 4 + 1];
    bytemuck::cast_slice_mut(&mut words)[..text.len()].copy_from_slice(text.as_bytes());
    words
}

/// As much of a module as the checks read. The entry point is `%1`.
fn module(minor: u32, model: ExecutionModel, before: &[u32], after: &[u32]) -> Program {
    let header = [spirv::MAGIC_NUMBER, 1 << 16 | minor << 8, 0, 100, 0];
    let entry = op(
        Op::EntryPoint,
        &[vec![model as u32, 1], string("main")].concat(),
    );
    Program::new([&header, before, &entry, after].concat())
}

fn kernel(before: &[u32], after: &[u32]) -> Stage {
    module(0, ExecutionModel::GLCompute, before, after).into()
}

fn compute(stage: impl Into<Stage>) -> Description {
    Description::compute(stage, PipelineLayout::default())
}

fn with_layout(layout: PipelineLayout) -> Description {
    Description::compute(kernel(&[], &[]), layout)
}

fn graphics(change: impl FnOnce(&mut Graphics)) -> Description {
    let mut state =
        Graphics::rendering(&[F::R8G8B8A8_UNORM]).depth(F::D16_UNORM, vk::CompareOp::LESS);
    change(&mut state);
    let vertex = Stage::vertex(module(0, ExecutionModel::Vertex, &[], &[]));
    Description::graphics([vertex], PipelineLayout::default(), state)
}

#[test]
fn a_layout_is_held_to_the_limits() {
    let limits = DEVICE.support().properties.limits;
    let pushing = |size| with_layout(PipelineLayout::default().push_constants(S::COMPUTE, size));
    assert_eq!(check(&pushing(limits.max_push_constants_size)), Ok(()));
    assert_unsupported(
        check(&pushing(limits.max_push_constants_size + 4)),
        "maxPushConstantsSize",
    );

    let sets = |count| {
        with_layout(PipelineLayout::new(
            (0..count).map(|_| SetLayout::default()),
        ))
    };
    assert_eq!(check(&sets(limits.max_bound_descriptor_sets)), Ok(()));
    assert_unsupported(
        check(&sets(limits.max_bound_descriptor_sets + 1)),
        "maxBoundDescriptorSets",
    );

    let endless = Binding {
        descriptor_count: u32::MAX,
        ..Binding::new(0, T::SAMPLER, S::ALL)
    };
    let endless = with_layout(PipelineLayout::new([SetLayout::new([
        endless.clone(),
        endless,
    ])]));
    assert_unsupported(check(&endless), "samplers");
    assert_eq!(check_on(&endless, false, |_| ()), Ok(()));
}

#[test]
fn bindings_and_their_samplers_need_their_features() {
    let mut set = SetLayout::new([Binding::new(0, T::SAMPLER, S::ALL)]);
    set.bindings[0].immutable_samplers = vec![
        Sampler {
            anisotropy_enable: true,
            ..Sampler::default()
        }
        .into(),
    ];
    assert_needs(
        &with_layout(PipelineLayout::new([set.clone()])),
        "samplerAnisotropy",
    );
    set.bindings[0].immutable_samplers.clear();
    set.next.push(
        BindingFlags {
            binding_flags: vec![vk::DescriptorBindingFlags::UPDATE_AFTER_BIND],
        }
        .into(),
    );
    assert_needs(
        &with_layout(PipelineLayout::new([set])),
        "descriptorBindingSampledImageUpdateAfterBind",
    );
}

#[test]
fn graphics_state_needs_its_features_unless_it_is_dynamic() {
    let unfilled = |state: &mut Graphics| {
        state.rasterization.as_mut().unwrap().polygon_mode = vk::PolygonMode::LINE
    };
    assert_needs(&graphics(unfilled), "fillModeNonSolid");
    let unfilled_later = graphics(|state| {
        unfilled(state);
        state
            .dynamic
            .as_mut()
            .unwrap()
            .states
            .push(D::POLYGON_MODE_EXT);
    });
    let with = |names: &'static [&str]| {
        check_on(&unfilled_later, true, |support| {
            support.names.remove("fillModeNonSolid");
            support.names.remove("extendedDynamicState3PolygonMode");
            support.names.add(names.iter().copied());
        })
    };
    assert_eq!(
        with(&[
            "VK_EXT_extended_dynamic_state3",
            "extendedDynamicState3PolygonMode"
        ]),
        Ok(())
    );
    assert_unsupported(
        with(&["VK_EXT_extended_dynamic_state3"]),
        "extendedDynamicState3PolygonMode",
    );

    assert_needs(&graphics(|_| ()), "dynamicRendering");
    assert_needs(
        &graphics(|s| s.rasterization.as_mut().unwrap().depth_clamp_enable = true),
        "depthClamp",
    );
    assert_needs(
        &graphics(|s| s.multisample.as_mut().unwrap().sample_shading_enable = true),
        "sampleRateShading",
    );
    assert_needs(
        &graphics(|s| s.depth_stencil.as_mut().unwrap().depth_bounds_test_enable = true),
        "depthBounds",
    );
    assert_needs(
        &graphics(|s| s.color_blend.as_mut().unwrap().logic_op_enable = true),
        "logicOp",
    );
    assert_needs(
        &graphics(|s| s.viewport.as_mut().unwrap().viewport_count = 2),
        "multiViewport",
    );
    assert_needs(
        &graphics(|s| s.flags = vk::PipelineCreateFlags::DEFER_COMPILE_NV),
        "VK_NV_ray_tracing",
    );
    assert_needs(
        &graphics(|s| s.next.push(DiscardRectangles::default().into())),
        "VK_EXT_discard_rectangles",
    );
    let two_sources = graphics(|state| {
        let blend = &mut state.color_blend.as_mut().unwrap().attachments[0];
        *blend = blend
            .blend_enable(true)
            .src_color_blend_factor(vk::BlendFactor::SRC1_ALPHA);
    });
    assert_needs(&two_sources, "dualSrcBlend");
}

#[test]
fn a_mesh_stage_needs_mesh_shaders() {
    let mesh = Stage::mesh(module(4, ExecutionModel::MeshEXT, &[], &[]));
    assert_needs(
        &Description::graphics([mesh], PipelineLayout::default(), Graphics::rendering(&[])),
        "meshShader",
    );
}

#[test]
fn a_format_must_suit_its_use() {
    let compressed = F::BC1_RGB_UNORM_BLOCK;
    let with = |state: Graphics| check(&graphics(|own| *own = state));
    assert_unsupported(
        with(Graphics::rendering(&[compressed])),
        "as a colour attachment",
    );
    assert_unsupported(
        with(Graphics::rendering(&[]).depth(F::R8_UNORM, vk::CompareOp::LESS)),
        "as a depth",
    );
    assert_unsupported(
        with(Graphics::rendering(&[]).vertex_buffer(8, &[(compressed, 0)])),
        "as a vertex",
    );

    let in_pass = |format| {
        let color_attachments = vec![Reference2 {
            layout: vk::ImageLayout::GENERAL,
            ..Reference2::default()
        }];
        let pass = RenderPass2 {
            attachments: vec![Attachment2 {
                format,
                ..Attachment2::default()
            }],
            subpasses: vec![Subpass2 {
                color_attachments,
                ..Subpass2::default()
            }],
            ..RenderPass2::default()
        };
        with(Graphics::in_pass(pass, 0, 1))
    };
    assert_eq!(in_pass(F::R8_UNORM), Ok(()));
    assert_unsupported(in_pass(compressed), "as a colour attachment");
}

/// A misspelt name would refuse a pipeline on every device.
#[test]
fn every_feature_that_a_check_names_exists() {
    let structures = REGISTRY.feature_structures.iter();
    let features: Vec<_> = structures
        .flat_map(|structure| structure.fields())
        .collect();
    let sources = concat!(
        include_str!("../chain.rs"),
        include_str!("../crashes.rs"),
        include_str!("../graphics.rs"),
        include_str!("../layout.rs"),
        include_str!("../mod.rs"),
        include_str!("../pass.rs"),
        include_str!("../program.rs")
    );
    let is_camel_case = |text: &&str| {
        text.starts_with(char::is_lowercase)
            && text.contains(char::is_uppercase)
            && text.chars().all(char::is_alphanumeric)
    };
    let named = sources.split('"').filter(is_camel_case);
    let mut named: Vec<_> = named
        .filter(|name| !name.starts_with("max") && !name.ends_with("State3"))
        .map(String::from)
        .collect();
    let states = REGISTRY
        .values
        .iter()
        .filter(|(key, _)| key.0 == "VkDynamicState");
    let of_third = states.filter(|(_, row)| row.needs == "VK_EXT_extended_dynamic_state3");
    named.extend(of_third.map(|(_, row)| graphics::dynamic_state3_feature(row.name)));
    assert!(named.len() > 80);
    for name in named {
        assert!(features.iter().any(|feature| *feature == name), "{name}");
    }
}
