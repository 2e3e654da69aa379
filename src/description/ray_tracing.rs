//! A ray tracing pipeline's state.

use ash::vk;

use super::declare::structures;
use super::{Dynamic, Extension, Libraries};

structures! {
    /// The state of a ray tracing pipeline. The default has no groups, and does not recurse.
    struct RayTracing = vk::RayTracingPipelineCreateInfoKHR<'static> {
        flags: vk::PipelineCreateFlags,
        groups: Vec<ShaderGroup> [group_count, p_groups],
        max_pipeline_ray_recursion_depth: u32 = 1,
        library_info: Option<Libraries> [p_library_info],
        /// A library needs one, and so does a pipeline that links any.
        library_interface: Option<RayInterface> [p_library_interface],
        dynamic: Option<Dynamic> as "dynamicState" [p_dynamic_state],
        next: Vec<Extension>,
    }

    /// Shaders that run together, by their places among the pipeline's own stages.
    struct ShaderGroup = vk::RayTracingShaderGroupCreateInfoKHR<'static> {
        ty: vk::RayTracingShaderGroupTypeKHR as "type",
        general_shader: u32 = vk::SHADER_UNUSED_KHR,
        closest_hit_shader: u32 = vk::SHADER_UNUSED_KHR,
        any_hit_shader: u32 = vk::SHADER_UNUSED_KHR,
        intersection_shader: u32 = vk::SHADER_UNUSED_KHR,
        next: Vec<Extension>,
    }

    /// The sizes that a ray tracing pipeline and its libraries agree on.
    struct RayInterface = vk::RayTracingPipelineInterfaceCreateInfoKHR<'static> {
        max_pipeline_ray_payload_size: u32,
        max_pipeline_ray_hit_attribute_size: u32,
        next: Vec<Extension>,
    }
}

impl ShaderGroup {
    /// The group of one ray generation, miss or callable stage.
    pub fn general(stage: u32) -> Self {
        Self {
            general_shader: stage,
            ..Self::default()
        }
    }

    /// The group that runs a closest hit stage for triangles.
    pub fn triangles(closest_hit: u32) -> Self {
        Self {
            ty: vk::RayTracingShaderGroupTypeKHR::TRIANGLES_HIT_GROUP,
            closest_hit_shader: closest_hit,
            ..Self::default()
        }
    }
}

impl RayTracing {
    pub(super) fn drop_ignored(&mut self) {
        self.library_info.take_if(|info| info.libraries.is_empty());
        self.dynamic.take_if(|dynamic| dynamic.states.is_empty());
    }
}
