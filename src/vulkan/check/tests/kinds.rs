//! Libraries, ray tracing, heaps and sample counts.

use super::*;

fn rays(max_pipeline_ray_recursion_depth: u32) -> Description {
    let stage = Stage::new(
        S::RAYGEN_KHR,
        module(0, ExecutionModel::RayGenerationKHR, &[], &[]),
    );
    let state = RayTracing {
        groups: vec![ShaderGroup::general(0)],
        max_pipeline_ray_recursion_depth,
        ..RayTracing::default()
    };
    Description::ray_tracing([stage], PipelineLayout::default(), state)
}

#[test]
fn a_kind_of_pipeline_that_the_driver_lacks_never_reaches_it() {
    let output = vk::GraphicsPipelineLibraryFlagsEXT::FRAGMENT_OUTPUT_INTERFACE;
    let heap = Compute {
        next: vec![
            Flags2 {
                flags: Flags2::DESCRIPTOR_HEAP,
            }
            .into(),
        ],
        ..Compute::default()
    };
    let libraries = "VK_EXT_graphics_pipeline_library";
    for (description, extension) in [
        (
            graphics(|state| *state = state.clone().library(output)),
            libraries,
        ),
        (
            with_layout(PipelineLayout::new([Object::default()])),
            libraries,
        ),
        (rays(1), "VK_KHR_ray_tracing_pipeline"),
        (
            Description::compute_with(kernel(&[], &[]), Object::default(), heap),
            "VK_EXT_descriptor_heap",
        ),
    ] {
        assert_eq!(
            as_request(&description, |it| it.offered.add([extension])),
            Ok(())
        );
        assert_unsupported(
            as_request(&description, |it| it.offered.remove(extension)),
            extension,
        );
    }
}

#[test]
fn recursion_is_held_to_the_limit() {
    let two_levels = |support: &mut Support| {
        support.names.add(["rayTracingPipeline"]);
        support
            .ray_tracing
            .insert(Default::default())
            .max_ray_recursion_depth = 2;
    };
    assert_eq!(check_on(&rays(2), true, two_levels), Ok(()));
    assert_unsupported(check_on(&rays(3), true, two_levels), "maxRayRecursionDepth");
}

#[test]
fn sample_counts_are_held_to_the_limits() {
    let sampled = |count| {
        let samples = vk::SampleCountFlags::from_raw(count);
        graphics(|state| state.multisample.as_mut().unwrap().rasterization_samples = samples)
    };
    let one_or_four = |support: &mut Support| {
        let (limits, counts) = (
            &mut support.properties.limits,
            vk::SampleCountFlags::from_raw(5),
        );
        limits.framebuffer_color_sample_counts = counts;
        limits.framebuffer_depth_sample_counts = counts;
        limits.framebuffer_stencil_sample_counts = counts;
    };
    assert_eq!(check_on(&sampled(4), false, one_or_four), Ok(()));
    assert_unsupported(check_on(&sampled(8), false, one_or_four), "8 samples");
    // A replay and a host's request go as far as drivers have room.
    assert_eq!(check_on(&sampled(16), true, one_or_four), Ok(()));
    assert_eq!(as_request(&sampled(16), one_or_four), Ok(()));
    assert_unsupported(check_on(&sampled(32), true, one_or_four), "32 samples");
    assert_unsupported(as_request(&sampled(64), one_or_four), "64 samples");
}
