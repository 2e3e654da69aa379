//! Each check, on a real device whose support is made smaller for the occasion.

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
fn spirv_needs_its_version_capabilities_and_extensions() {
    let newest = compute(module(6, ExecutionModel::GLCompute, &[], &[]));
    assert_unsupported(
        check_on(&newest, true, |s| s.names.remove("VK_VERSION_1_3")),
        "SPIR-V 1.6 needs Vulkan 1.3",
    );
    let capable = |capability| compute(kernel(&op(Op::Capability, &[capability as u32]), &[]));
    assert_needs(&capable(Capability::Float64), "shaderFloat64");
    assert_needs(
        &capable(Capability::GroupNonUniformVote),
        "VK_SUBGROUP_FEATURE_VOTE_BIT",
    );
    assert_needs(
        &compute(kernel(
            &op(Op::Extension, &string("SPV_NV_ray_tracing")),
            &[],
        )),
        "VK_NV_ray_tracing",
    );

    // Both extensions have a feature of this name.
    let khr_only = |support: &mut Support| {
        support
            .names
            .add(["cooperativeMatrix", "VK_KHR_cooperative_matrix"]);
        support.names.remove("VK_NV_cooperative_matrix");
    };
    assert_eq!(
        check_on(&capable(Capability::CooperativeMatrixKHR), true, khr_only),
        Ok(())
    );
    assert_unsupported(
        check_on(&capable(Capability::CooperativeMatrixNV), true, khr_only),
        "VK_NV_cooperative_matrix",
    );
}

#[test]
fn what_is_newer_than_the_table_is_left_to_a_hosts_driver() {
    for description in [
        compute(kernel(&op(Op::Capability, &[999_999]), &[])),
        compute(kernel(&op(Op::Extension, &string("SPV_KHR_future")), &[])),
        compute(module(9, ExecutionModel::GLCompute, &[], &[])),
        graphics(|state| {
            state
                .dynamic
                .as_mut()
                .unwrap()
                .states
                .push(D::from_raw(1_009_999_000))
        }),
    ] {
        assert_unsupported(check(&description), "is unknown");
        assert_unsupported(check_on(&description, false, |_| ()), "is unknown");
        assert_eq!(as_request(&description, |_| ()), Ok(()));
    }
}

#[test]
fn a_missing_entry_point_or_a_senseless_value_is_damage() {
    for (description, reason) in [
        (
            compute(Stage {
                name: c"other".into(),
                ..kernel(&[], &[])
            }),
            "named \"other\"",
        ),
        (
            compute(module(0, ExecutionModel::Vertex, &[], &[])),
            "no COMPUTE entry point",
        ),
        (compute(Program::new([1, 2, 3])), "SPIR-V"),
        (
            graphics(|state| {
                state.input_assembly.as_mut().unwrap().topology =
                    vk::PrimitiveTopology::from_raw(77)
            }),
            "77 is no",
        ),
        (
            graphics(|state| state.rasterization = None),
            "rasterization state is missing",
        ),
    ] {
        let checked = check(&description);
        assert!(
            matches!(&checked, Err(Unreadable::Damaged(text)) if text.contains(reason)),
            "{checked:?}"
        );
    }
}

/// A workgroup as wide as constant 0, with as many shared words as constant 1.
fn specialized(accesses_shared: bool) -> Stage {
    let shared = StorageClass::Workgroup as u32;
    let mut body = vec![
        op(
            Op::ExecutionModeId,
            &[1, ExecutionMode::LocalSizeId as u32, 3, 5, 5],
        ),
        op(Op::Decorate, &[3, spirv::Decoration::SpecId as u32, 0]),
        op(Op::Decorate, &[4, spirv::Decoration::SpecId as u32, 1]),
        op(Op::TypeInt, &[2, 32, 0]),
        op(Op::SpecConstant, &[2, 3, 1]),
        op(Op::SpecConstant, &[2, 4, 1]),
        op(Op::Constant, &[2, 5, 2]),
        op(Op::TypeArray, &[6, 2, 4]),
        op(Op::TypePointer, &[7, shared, 6]),
        op(Op::Variable, &[7, 8, shared]),
        op(Op::Function, &[2, 1, 0, 2]),
    ];
    body.extend(accesses_shared.then(|| op(Op::Load, &[6, 9, 8])));
    kernel(&[], &body.concat())
}

#[test]
fn a_workgroup_is_measured_with_its_constants() {
    let check = |stage: Stage, strict| {
        check_on(&compute(stage), strict, |support| {
            let limits = &mut support.properties.limits;
            limits.max_compute_work_group_size = [100, 2, 2];
            limits.max_compute_work_group_invocations = 256;
            limits.max_compute_shared_memory_size = 4000;
        })
    };
    assert_eq!(
        check(specialized(true).constant(0, 64).constant(1, 1000), true),
        Ok(())
    );
    assert_unsupported(
        check(specialized(true).constant(0, 65), true),
        "260 invocations in a workgroup",
    );
    assert_unsupported(
        check(specialized(true).constant(0, 101), true),
        "101 invocations along",
    );
    assert_unsupported(
        check(specialized(true).constant(1, 1001), true),
        "4004 bytes of shared memory",
    );
    assert_eq!(check(specialized(false).constant(1, 1001), true), Ok(()));
    let too_large = compute(specialized(true).constant(0, 1 << 20).constant(1, 1 << 20));
    assert_eq!(as_request(&too_large, |_| ()), Ok(()));
}

#[test]
fn a_required_subgroup_size_must_be_one_of_the_devices() {
    let check = |required_subgroup_size, width| {
        let next = vec![
            RequiredSubgroupSize {
                required_subgroup_size,
            }
            .into(),
        ];
        check_on(
            &compute(Stage {
                next,
                ..specialized(true).constant(0, width)
            }),
            true,
            |support| {
                let sizes = support.subgroup_sizes.insert(Default::default());
                (sizes.min_subgroup_size, sizes.max_subgroup_size) = (8, 32);
                sizes.max_compute_workgroup_subgroups = 4;
                sizes.required_subgroup_size_stages = S::COMPUTE;
            },
        )
    };
    assert_eq!(check(8, 8), Ok(()));
    assert_unsupported(check(8, 9), "5 subgroups");
    for size in [0, 4, 24, 64] {
        assert_unsupported(check(size, 1), "the device's are 8 to 32");
    }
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

#[test]
fn what_moltenvk_builds_without_offering_it_is_built_for_a_host() {
    let like_moltenvk = |support: &mut Support| {
        for name in ["geometryShader", "logicOp", "VK_GOOGLE_user_type"] {
            support.names.remove(name);
            support.offered.remove(name);
        }
        let sizes = support.subgroup_sizes.insert(Default::default());
        sizes.required_subgroup_size_stages = S::empty();
    };
    let next = vec![
        RequiredSubgroupSize {
            required_subgroup_size: 32,
        }
        .into(),
    ];
    for description in [
        compute(kernel(
            &op(Op::Capability, &[Capability::Geometry as u32]),
            &[],
        )),
        compute(kernel(
            &op(Op::Extension, &string("SPV_GOOGLE_user_type")),
            &[],
        )),
        compute(Stage {
            next,
            ..kernel(&[], &[])
        }),
        graphics(|s| s.color_blend.as_mut().unwrap().logic_op_enable = true),
    ] {
        assert_unsupported(check_on(&description, true, like_moltenvk), "");
        assert_eq!(check_on(&description, false, like_moltenvk), Ok(()));
        assert_eq!(as_request(&description, like_moltenvk), Ok(()));
    }
}

#[test]
fn only_a_hosts_device_leaves_a_request_to_the_driver() {
    // SAFETY: the handles belong together, and are never destroyed.
    let hosts = unsafe {
        Device::from_host(
            DEVICE.entry(),
            DEVICE.instance(),
            DEVICE.physical(),
            DEVICE.raw(),
        )
    };
    for description in [
        graphics(|s| *s = Graphics::rendering(&[]).depth(F::R8_UNORM, vk::CompareOp::LESS)),
        with_layout(PipelineLayout::default().push_constants(S::COMPUTE, 1 << 20)),
    ] {
        let check = |on: &Device, scrutiny| on.check(&description, &code(&description), scrutiny);
        assert_eq!(check(&hosts, Scrutiny::CrashesOnly), Ok(()));
        assert_unsupported(check(&hosts, Scrutiny::Full), "");
        assert_unsupported(check(&DEVICE, Scrutiny::CrashesOnly), "");
    }
}

#[test]
fn a_request_that_would_crash_the_driver_is_stopped() {
    let with_stage = |stage, model| {
        let vertex = Stage::vertex(module(0, ExecutionModel::Vertex, &[], &[]));
        let other = Stage {
            stage,
            ..module(0, model, &[], &[]).into()
        };
        let stages = if stage == S::MESH_EXT {
            vec![other]
        } else {
            vec![vertex, other]
        };
        Description::graphics(stages, PipelineLayout::default(), Graphics::rendering(&[]))
    };
    let dynamic_input = graphics(|state| {
        state.vertex_input = None;
        state
            .dynamic
            .as_mut()
            .unwrap()
            .states
            .push(D::VERTEX_INPUT_EXT);
    });
    for (description, name) in [
        (
            with_stage(S::MESH_EXT, ExecutionModel::MeshEXT),
            "VK_EXT_mesh_shader",
        ),
        (
            with_stage(S::GEOMETRY, ExecutionModel::Geometry),
            "geometryShader",
        ),
        (dynamic_input, "VK_EXT_vertex_input_dynamic_state"),
        (graphics(|_| ()), "VK_KHR_dynamic_rendering"),
    ] {
        let with = |has: bool| {
            as_request(&description, |support| {
                support.offered = Default::default();
                support.offered.add(["VK_KHR_dynamic_rendering", name]);
                if !has {
                    support.offered.remove(name);
                }
            })
        };
        assert_eq!(with(true), Ok(()), "{name}");
        assert_unsupported(with(false), name);
    }

    let sets = |count| with_layout(PipelineLayout::new(vec![SetLayout::default(); count]));
    let colors = |count| graphics(|s| *s = Graphics::rendering(&vec![F::R8_UNORM; count]));
    let attributes = |count| {
        graphics(|s| *s = Graphics::rendering(&[]).vertex_buffer(4, &vec![(F::R32_UINT, 0); count]))
    };
    let arrays: [(&dyn Fn(usize) -> Description, _); 3] =
        [(&sets, 32), (&colors, 8), (&attributes, 32)];
    for (with, room) in arrays {
        assert_eq!(as_request(&with(room), |_| ()), Ok(()));
        assert_unsupported(as_request(&with(200), |_| ()), "room");
    }
    let no_entry = compute(module(0, ExecutionModel::Vertex, &[], &[]));
    assert!(matches!(
        as_request(&no_entry, |_| ()),
        Err(Unreadable::Damaged(_))
    ));
}

/// A misspelt name would refuse a pipeline on every device.
#[test]
fn every_feature_that_a_check_names_exists() {
    let structures = REGISTRY.feature_structures.iter();
    let features: Vec<_> = structures
        .flat_map(|structure| structure.fields())
        .collect();
    let sources = concat!(
        include_str!("chain.rs"),
        include_str!("crashes.rs"),
        include_str!("graphics.rs"),
        include_str!("layout.rs"),
        include_str!("mod.rs"),
        include_str!("pass.rs"),
        include_str!("program.rs")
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
    named.extend(of_third.map(|(_, row)| graphics::third_extension_feature(row.name)));
    assert!(named.len() > 80);
    for name in named {
        assert!(features.iter().any(|feature| *feature == name), "{name}");
    }
}
