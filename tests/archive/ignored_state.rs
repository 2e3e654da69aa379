//! A value is part of a pipeline's key only while it can affect the pipeline.

use std::collections::BTreeSet;

use ash::vk::{self, DynamicState as D, ShaderStageFlags as S};
use vk_precompile::description::*;

use crate::raw::open;
use crate::{samples, support};

type Change = fn(&mut Graphics);

/// Every state and chained structure is there, and every feature is on.
fn everything() -> Graphics {
    let mut state = Graphics::rendering(&[vk::Format::R8G8B8A8_UNORM])
        .vertex_buffer(12, &[(vk::Format::R32G32B32_SFLOAT, 0)])
        .depth(vk::Format::D32_SFLOAT_S8_UINT, vk::CompareOp::LESS);
    let s = &mut state;
    s.dynamic = None;
    viewport(s).viewports = vec![Default::default()];
    viewport(s).scissors = vec![Default::default()];
    viewport(s).next = vec![DepthClipControl::default().into()];
    s.tessellation.as_mut().unwrap().next = vec![DomainOrigin::default().into()];
    raster(s).depth_bias_enable = true;
    raster(s).next = vec![
        DepthClip::default().into(),
        RasterizationStream::default().into(),
        ProvokingVertex::default().into(),
        DepthBiasRepresentation::default().into(),
        ConservativeRasterization {
            conservative_rasterization_mode: vk::ConservativeRasterizationModeEXT::OVERESTIMATE,
            ..Default::default()
        }
        .into(),
        LineRasterization {
            stippled_line_enable: true,
            ..Default::default()
        }
        .into(),
    ];
    samples(s).sample_shading_enable = true;
    samples(s).next = vec![
        SampleLocations {
            sample_locations_enable: true,
            ..Default::default()
        }
        .into(),
    ];
    depth(s).depth_bounds_test_enable = true;
    depth(s).stencil_test_enable = true;
    blend(s).logic_op_enable = true;
    target(s).blend_enable = vk::TRUE;
    let writes = ColorWrite {
        attachment_count: 1,
        color_write_enables: vec![true],
    };
    blend(s).next = vec![writes.into(), AdvancedBlend::default().into()];
    s.next.push(FragmentShadingRate::default().into());
    s.next.push(DiscardRectangles::default().into());
    state
}

macro_rules! parts {
    ($($name:ident: $type:ty = $field:ident,)*) => {$(
        fn $name(state: &mut Graphics) -> &mut $type {
            state.$field.as_mut().unwrap()
        }
    )*};
}

parts! {
    input: VertexInput = vertex_input,
    assembly: InputAssembly = input_assembly,
    patches: Tessellation = tessellation,
    viewport: Viewports = viewport,
    raster: Rasterization = rasterization,
    samples: Multisample = multisample,
    depth: DepthStencil = depth_stencil,
    blend: ColorBlend = color_blend,
}

fn target(state: &mut Graphics) -> &mut vk::PipelineColorBlendAttachmentState {
    &mut blend(state).attachments[0]
}

macro_rules! chained {
    ($part:expr, $name:ident) => {
        ($part.next.iter_mut())
            .find_map(|extension| match extension {
                Extension::$name(found) => Some(found),
                _ => None,
            })
            .unwrap()
    };
}

fn key(dynamic: &[D], changes: &[Change]) -> u64 {
    let mut state = everything();
    state.dynamic.get_or_insert_default().states = dynamic.to_vec();
    changes.iter().for_each(|change| change(&mut state));
    let kinds = [
        S::VERTEX,
        S::TESSELLATION_CONTROL,
        S::TESSELLATION_EVALUATION,
        S::FRAGMENT,
    ];
    let stages = kinds.map(|kind| Stage::new(kind, Program::new([1])));
    Description::graphics(stages, PipelineLayout::default(), state).key()
}

/// Each value that a dynamic state replaces, and a change to it.
#[rustfmt::skip]
const REPLACED: &[(D, Change)] = &[
    (D::VIEWPORT, |s| viewport(s).viewports[0].width = 9.0),
    (D::SCISSOR, |s| viewport(s).scissors[0].extent.width = 9),
    (D::VIEWPORT_WITH_COUNT, |s| viewport(s).viewports[0].width = 9.0),
    (D::VIEWPORT_WITH_COUNT, |s| viewport(s).viewport_count = 0),
    (D::SCISSOR_WITH_COUNT, |s| viewport(s).scissors[0].extent.width = 9),
    (D::SCISSOR_WITH_COUNT, |s| viewport(s).scissor_count = 0),
    (D::DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT, |s| chained!(viewport(s), DepthClipControl).negative_one_to_one = true),
    (D::VERTEX_INPUT_EXT, |s| input(s).attributes[0].offset = 4),
    (D::VERTEX_INPUT_BINDING_STRIDE, |s| input(s).bindings[0].stride = 16),
    (D::PRIMITIVE_TOPOLOGY, |s| assembly(s).topology = vk::PrimitiveTopology::TRIANGLE_STRIP),
    (D::PRIMITIVE_RESTART_ENABLE, |s| assembly(s).primitive_restart_enable = true),
    (D::PATCH_CONTROL_POINTS_EXT, |s| patches(s).patch_control_points = 4),
    (D::TESSELLATION_DOMAIN_ORIGIN_EXT, |s| chained!(patches(s), DomainOrigin).domain_origin = vk::TessellationDomainOrigin::LOWER_LEFT),
    (D::LINE_WIDTH, |s| raster(s).line_width = 2.0),
    (D::DEPTH_BIAS, |s| raster(s).depth_bias_constant_factor = 1.0),
    (D::DEPTH_BIAS, |s| raster(s).depth_bias_clamp = 1.0),
    (D::DEPTH_BIAS, |s| raster(s).depth_bias_slope_factor = 1.0),
    (D::DEPTH_BIAS, |s| chained!(raster(s), DepthBiasRepresentation).depth_bias_exact = true),
    (D::DEPTH_BIAS_ENABLE, |s| raster(s).depth_bias_enable = false),
    (D::CULL_MODE, |s| raster(s).cull_mode = vk::CullModeFlags::BACK),
    (D::FRONT_FACE, |s| raster(s).front_face = vk::FrontFace::CLOCKWISE),
    (D::RASTERIZER_DISCARD_ENABLE, |s| raster(s).rasterizer_discard_enable = true),
    (D::DEPTH_CLAMP_ENABLE_EXT, |s| raster(s).depth_clamp_enable = true),
    (D::POLYGON_MODE_EXT, |s| raster(s).polygon_mode = vk::PolygonMode::LINE),
    (D::DEPTH_CLIP_ENABLE_EXT, |s| chained!(raster(s), DepthClip).depth_clip_enable = true),
    (D::RASTERIZATION_STREAM_EXT, |s| chained!(raster(s), RasterizationStream).rasterization_stream = 1),
    (D::PROVOKING_VERTEX_MODE_EXT, |s| chained!(raster(s), ProvokingVertex).provoking_vertex_mode = vk::ProvokingVertexModeEXT::LAST_VERTEX),
    (D::CONSERVATIVE_RASTERIZATION_MODE_EXT, |s| chained!(raster(s), ConservativeRasterization).conservative_rasterization_mode = Default::default()),
    (D::EXTRA_PRIMITIVE_OVERESTIMATION_SIZE_EXT, |s| chained!(raster(s), ConservativeRasterization).extra_primitive_overestimation_size = 1.0),
    (D::LINE_RASTERIZATION_MODE_EXT, |s| chained!(raster(s), LineRasterization).line_rasterization_mode = vk::LineRasterizationModeKHR::BRESENHAM),
    (D::LINE_STIPPLE_ENABLE_EXT, |s| chained!(raster(s), LineRasterization).stippled_line_enable = false),
    (D::LINE_STIPPLE_KHR, |s| chained!(raster(s), LineRasterization).line_stipple_factor = 2),
    (D::LINE_STIPPLE_KHR, |s| chained!(raster(s), LineRasterization).line_stipple_pattern = 2),
    (D::RASTERIZATION_SAMPLES_EXT, |s| samples(s).rasterization_samples = vk::SampleCountFlags::TYPE_4),
    (D::SAMPLE_MASK_EXT, |s| samples(s).sample_mask = vec![2]),
    (D::ALPHA_TO_COVERAGE_ENABLE_EXT, |s| samples(s).alpha_to_coverage_enable = true),
    (D::ALPHA_TO_ONE_ENABLE_EXT, |s| samples(s).alpha_to_one_enable = true),
    (D::SAMPLE_LOCATIONS_ENABLE_EXT, |s| chained!(samples(s), SampleLocations).sample_locations_enable = false),
    (D::SAMPLE_LOCATIONS_EXT, |s| chained!(samples(s), SampleLocations).sample_locations_info.sample_location_grid_size.width = 2),
    (D::DEPTH_TEST_ENABLE, |s| depth(s).depth_test_enable = false),
    (D::DEPTH_WRITE_ENABLE, |s| depth(s).depth_write_enable = false),
    (D::DEPTH_COMPARE_OP, |s| depth(s).depth_compare_op = vk::CompareOp::GREATER),
    (D::DEPTH_BOUNDS_TEST_ENABLE, |s| depth(s).depth_bounds_test_enable = false),
    (D::DEPTH_BOUNDS, |s| depth(s).min_depth_bounds = 0.5),
    (D::DEPTH_BOUNDS, |s| depth(s).max_depth_bounds = 0.5),
    (D::STENCIL_TEST_ENABLE, |s| depth(s).stencil_test_enable = false),
    (D::STENCIL_OP, |s| depth(s).front.fail_op = vk::StencilOp::ZERO),
    (D::STENCIL_OP, |s| depth(s).back.pass_op = vk::StencilOp::ZERO),
    (D::STENCIL_OP, |s| depth(s).front.depth_fail_op = vk::StencilOp::ZERO),
    (D::STENCIL_OP, |s| depth(s).back.compare_op = vk::CompareOp::EQUAL),
    (D::STENCIL_COMPARE_MASK, |s| depth(s).front.compare_mask = 1),
    (D::STENCIL_WRITE_MASK, |s| depth(s).back.write_mask = 1),
    (D::STENCIL_REFERENCE, |s| depth(s).front.reference = 1),
    (D::BLEND_CONSTANTS, |s| blend(s).blend_constants[1] = 1.0),
    (D::LOGIC_OP_ENABLE_EXT, |s| blend(s).logic_op_enable = false),
    (D::LOGIC_OP_EXT, |s| blend(s).logic_op = vk::LogicOp::XOR),
    (D::COLOR_BLEND_ENABLE_EXT, |s| target(s).blend_enable = vk::FALSE),
    (D::COLOR_BLEND_EQUATION_EXT, |s| target(s).src_color_blend_factor = vk::BlendFactor::ONE),
    (D::COLOR_BLEND_EQUATION_EXT, |s| target(s).dst_color_blend_factor = vk::BlendFactor::ONE),
    (D::COLOR_BLEND_EQUATION_EXT, |s| target(s).src_alpha_blend_factor = vk::BlendFactor::ONE),
    (D::COLOR_BLEND_EQUATION_EXT, |s| target(s).dst_alpha_blend_factor = vk::BlendFactor::ONE),
    (D::COLOR_BLEND_EQUATION_EXT, |s| target(s).alpha_blend_op = vk::BlendOp::MAX),
    (D::COLOR_BLEND_EQUATION_EXT, COLOR_OP),
    (D::COLOR_BLEND_ADVANCED_EXT, COLOR_OP),
    (D::COLOR_BLEND_ADVANCED_EXT, |s| chained!(blend(s), AdvancedBlend).src_premultiplied = true),
    (D::COLOR_WRITE_MASK_EXT, |s| target(s).color_write_mask = vk::ColorComponentFlags::R),
    (D::COLOR_WRITE_ENABLE_EXT, |s| chained!(blend(s), ColorWrite).color_write_enables[0] = false),
    (D::FRAGMENT_SHADING_RATE_KHR, |s| chained!(s, FragmentShadingRate).fragment_size.width = 2),
    (D::DISCARD_RECTANGLE_EXT, |s| chained!(s, DiscardRectangles).discard_rectangles.push(Default::default())),
    (D::DISCARD_RECTANGLE_MODE_EXT, |s| chained!(s, DiscardRectangles).discard_rectangle_mode = vk::DiscardRectangleModeEXT::EXCLUSIVE),
    (D::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT, |s| s.flags = vk::PipelineCreateFlags::COLOR_ATTACHMENT_FEEDBACK_LOOP_EXT),
    (D::ATTACHMENT_FEEDBACK_LOOP_ENABLE_EXT, |s| s.flags = vk::PipelineCreateFlags::DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_EXT),
];

const COLOR_OP: Change = |s| target(s).color_blend_op = vk::BlendOp::MULTIPLY_EXT;

/// Every dynamic state of Vulkan's registry, and its name.
fn all_states() -> Vec<(D, &'static str)> {
    let rows = include_str!("../../src/vulkan/registry.tsv").lines();
    let rows = rows.filter_map(|row| row.strip_prefix("value\tVkDynamicState\t"));
    let state = |row: &'static str| {
        let cells = Vec::from_iter(row.split('\t'));
        (D::from_raw(cells[0].parse().unwrap()), cells[1])
    };
    rows.map(state).collect()
}

#[test]
fn a_value_counts_exactly_while_its_state_is_static() {
    for (row, &(state, change)) in REPLACED.iter().enumerate() {
        assert_ne!(key(&[], &[change]), key(&[], &[]), "{row}: {state:?}");
        assert_eq!(
            key(&[state], &[change]),
            key(&[state], &[]),
            "{row}: {state:?}"
        );
    }
}

#[test]
fn no_other_dynamic_state_hides_a_value() {
    let alike = [
        [D::VIEWPORT, D::VIEWPORT_WITH_COUNT],
        [D::SCISSOR, D::SCISSOR_WITH_COUNT],
        [D::VERTEX_INPUT_BINDING_STRIDE, D::VERTEX_INPUT_EXT],
        [D::COLOR_BLEND_EQUATION_EXT, D::COLOR_BLEND_ADVANCED_EXT],
    ];
    for (row, &(state, change)) in REPLACED.iter().enumerate() {
        let mut others = Vec::from_iter(all_states().into_iter().map(|(other, _)| other));
        let is_alike = |other| {
            alike
                .iter()
                .any(|it| it.contains(&state) && it.contains(&other))
        };
        others.retain(|&other| other != state && !is_alike(other));
        assert_ne!(
            key(&others, &[change]),
            key(&others, &[]),
            "{row}: {state:?}"
        );
    }
}

#[test]
fn every_dynamic_state_is_covered() {
    let covered = BTreeSet::from_iter(REPLACED.iter().map(|(state, _)| *state));
    for (state, name) in all_states() {
        // Descriptions hold no structure of NVIDIA's and no depth clamp control. The other two
        // replace no member.
        let has_no_value = [
            "_NV",
            "CLAMP_RANGE_EXT",
            "STACK_SIZE_KHR",
            "RECTANGLE_ENABLE_EXT",
        ];
        let has_no_value = has_no_value.iter().any(|end| name.ends_with(end));
        assert_ne!(covered.contains(&state), has_no_value, "{name} {state:?}");
        assert_ne!(key(&[state], &[]), key(&[], &[]), "{name} {state:?}");
    }
}

#[test]
fn the_settings_of_a_feature_that_stays_off_do_not_count() {
    let pairs = [
        (D::DEPTH_BIAS_ENABLE, D::DEPTH_BIAS),
        (D::DEPTH_TEST_ENABLE, D::DEPTH_WRITE_ENABLE),
        (D::DEPTH_TEST_ENABLE, D::DEPTH_COMPARE_OP),
        (D::DEPTH_BOUNDS_TEST_ENABLE, D::DEPTH_BOUNDS),
        (D::STENCIL_TEST_ENABLE, D::STENCIL_OP),
        (D::STENCIL_TEST_ENABLE, D::STENCIL_REFERENCE),
        (D::LOGIC_OP_ENABLE_EXT, D::LOGIC_OP_EXT),
        (D::COLOR_BLEND_ENABLE_EXT, D::COLOR_BLEND_EQUATION_EXT),
        (D::COLOR_BLEND_ENABLE_EXT, D::BLEND_CONSTANTS),
        (D::LINE_STIPPLE_ENABLE_EXT, D::LINE_STIPPLE_KHR),
        (D::SAMPLE_LOCATIONS_ENABLE_EXT, D::SAMPLE_LOCATIONS_EXT),
        (
            D::CONSERVATIVE_RASTERIZATION_MODE_EXT,
            D::EXTRA_PRIMITIVE_OVERESTIMATION_SIZE_EXT,
        ),
    ];
    let change_of = |state| REPLACED.iter().find(|row| row.0 == state).unwrap().1;
    for (switch, setting) in pairs {
        let (off, change) = (change_of(switch), change_of(setting));
        assert_eq!(key(&[], &[off, change]), key(&[], &[off]), "{setting:?}");
        assert_ne!(
            key(&[switch], &[off, change]),
            key(&[switch], &[off]),
            "{setting:?}"
        );
    }
    let off: Change = |s| samples(s).sample_shading_enable = false;
    let change: Change = |s| samples(s).min_sample_shading = 0.5;
    assert_eq!(key(&[], &[off, change]), key(&[], &[off]));
    assert_ne!(key(&[], &[change]), key(&[], &[]));
}

#[test]
fn a_dynamic_topology_keeps_its_class_and_dynamic_states_have_no_order() {
    let both = [D::PRIMITIVE_TOPOLOGY, D::CULL_MODE];
    let lines: Change = |s| assembly(s).topology = vk::PrimitiveTopology::LINE_STRIP;
    assert_ne!(key(&both, &[lines]), key(&both, &[]));
    assert_eq!(key(&[both[1], both[0]], &[]), key(&both, &[]));
}

#[test]
fn the_driver_still_gets_the_hosts_values() {
    let culling = |mode| {
        samples::triangle(|state| {
            raster(state).cull_mode = mode;
            state.dynamic.as_mut().unwrap().states.push(D::CULL_MODE);
        })
    };
    let modes = [vk::CullModeFlags::BACK, vk::CullModeFlags::FRONT];
    let kept = modes.map(culling).each_ref().map(|it| match it.state() {
        State::Graphics(state) => state.rasterization.as_ref().unwrap().cull_mode,
        _ => unreachable!(),
    });
    assert_eq!(kept, modes);
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS"]
fn one_session_of_a_real_game_serves_another() {
    let keys = |name| Vec::from_iter(open(&support::corpus(name)).keys());
    let (first, later) = (keys("games/nexuiz-1.foz"), keys("games/nexuiz-3.foz"));
    let hits = later.iter().filter(|key| first.contains(key)).count();
    assert_eq!((hits, later.len()), (35, 40));
}
