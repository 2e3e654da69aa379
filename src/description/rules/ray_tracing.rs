//! The rules for a ray tracing pipeline and its libraries.

use ash::vk::{self, RayTracingShaderGroupTypeKHR as Type, ShaderStageFlags as S};

use super::{Checked, in_range, layout, require, unsupported};
use crate::description::chain::find;
use crate::description::{Description, RayTracing, ShaderGroup, Stage};

pub(super) fn pipeline(description: &Description, state: &RayTracing) -> Checked {
    layout(description)?;
    let stages = description.stages();
    let hits = S::CLOSEST_HIT_KHR | S::ANY_HIT_KHR | S::INTERSECTION_KHR;
    for &Stage { stage, .. } in stages {
        if !stage.as_raw().is_power_of_two() || !(general() | hits).contains(stage) {
            return Err(unsupported(&format!(
                "the stage {stage:?} in a ray tracing pipeline"
            )));
        }
    }
    state
        .groups
        .iter()
        .try_for_each(|each| group(each, stages))?;

    let (whole, links) = (description.whole, state.library_info.is_some());
    require(
        find!(state.next, Libraries).is_none(),
        "a ray tracing pipeline names its libraries in library_info, not in its chain",
    )?;
    require(
        links || !stages.is_empty(),
        "the pipeline has neither stages nor libraries",
    )?;
    require(
        state.library_interface.is_some() || !(links || description.is_library()),
        "a ray tracing library, or a pipeline that links one, has no library interface",
    )?;
    require(
        description.is_library() || whole.is_open || whole.has_any(S::RAYGEN_KHR),
        "a ray tracing pipeline needs a ray generation stage",
    )
}

fn general() -> S {
    S::RAYGEN_KHR | S::MISS_KHR | S::CALLABLE_KHR
}

fn group(group: &ShaderGroup, stages: &[Stage]) -> Checked {
    let is = |kinds: S, index: u32| {
        in_range("stage", index, stages.len())?;
        require(
            kinds.contains(stages[index as usize].stage),
            "a shader group names a stage of the wrong kind",
        )
    };
    let may_be = |kinds, index| match index {
        vk::SHADER_UNUSED_KHR => Ok(()),
        index => is(kinds, index),
    };
    match group.ty {
        Type::GENERAL => is(general(), group.general_shader)?,
        Type::TRIANGLES_HIT_GROUP => {}
        Type::PROCEDURAL_HIT_GROUP => is(S::INTERSECTION_KHR, group.intersection_shader)?,
        other => return Err(unsupported(&format!("the shader group type {other:?}"))),
    }
    // Some drivers look up every index, whatever the group's type.
    may_be(S::ALL, group.general_shader)?;
    may_be(S::ALL, group.intersection_shader)?;
    may_be(S::CLOSEST_HIT_KHR, group.closest_hit_shader)?;
    may_be(S::ANY_HIT_KHR, group.any_hit_shader)
}
