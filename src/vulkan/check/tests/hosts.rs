//! What is different on a host's device.

use super::*;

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
