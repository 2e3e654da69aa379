//! What a ray tracing pipeline's state needs.

use super::{Checked, Checker, within};
use crate::description::RayTracing;

impl Checker<'_> {
    pub(super) fn ray_tracing(&self, state: &RayTracing) -> Checked {
        self.need("ray tracing", "rayTracingPipeline")?;
        let mut dynamic = state.dynamic.iter().flat_map(|it| &it.states);
        dynamic.try_for_each(|each| self.value("VkDynamicState", each.as_raw()))?;
        (state.groups.iter()).try_for_each(|group| self.chain(&group.next))?;
        let limits = self.support.ray_tracing.unwrap_or_default();
        if let Some(interface) = &state.library_interface {
            self.need("a ray tracing library", "VK_KHR_pipeline_library")?;
            self.chain(&interface.next)?;
            within(
                "bytes of hit attributes",
                interface.max_pipeline_ray_hit_attribute_size,
                "maxRayHitAttributeSize",
                limits.max_ray_hit_attribute_size,
            )?;
        }
        within(
            "levels of recursion",
            state.max_pipeline_ray_recursion_depth,
            "maxRayRecursionDepth",
            limits.max_ray_recursion_depth,
        )
    }
}
