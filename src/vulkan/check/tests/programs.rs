//! The checks of a stage and its SPIR-V.

use super::*;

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
