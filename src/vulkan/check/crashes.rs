//! The few things that crash a driver rather than make it fail. All else is the driver's to judge.

use ash::vk::{DynamicState as D, GraphicsPipelineLibraryFlagsEXT as Parts, ShaderStageFlags as S};

use super::program::entry_point;
use super::{Checked, Checker, Code, Unreadable, in_words, within};
use crate::description::chain::find;
use crate::description::{Description, Flags2, Graphics, Pass, State};
use crate::vulkan::DriverKind;

// Drivers keep these in arrays of a fixed size, which may be larger than the limit that they state.
// The sizes are those of Mesa's shared code.
const SETS: u32 = 32;
const COLOR_ATTACHMENTS: u32 = 8;
const VERTEX_SLOTS: u32 = 32;
const VIEWPORTS: u32 = 16;
pub(super) const SAMPLES: u32 = 16;

const LIBRARIES: &str = "VK_EXT_graphics_pipeline_library";

impl Checker<'_> {
    pub(super) fn crashes(&self, description: &Description, code: &Code) -> Checked {
        for (index, stage) in description.stages().iter().enumerate() {
            self.stage_exists(stage.stage)?;
            if let Some(Some(words)) = code.get(index) {
                entry_point(stage, words)?;
            }
        }
        if let Some(layout) = description.layout().get() {
            let (sets, most) = (
                layout.set_layouts.len(),
                self.limits.max_bound_descriptor_sets,
            );
            fits("descriptor sets", sets, most.max(SETS))?;
            if layout.set_layouts.iter().any(|set| set.is_null()) {
                self.offered("a null set layout", LIBRARIES)?;
            }
        }
        if description.flags().contains(Flags2::DESCRIPTOR_HEAP) {
            self.offered("a descriptor heap", "VK_EXT_descriptor_heap")?;
        }
        let state = match description.state() {
            State::Graphics(state) => state,
            State::RayTracing(_) => {
                return self.offered("ray tracing", "VK_KHR_ray_tracing_pipeline");
            }
            State::Compute(_) => return Ok(()),
        };
        if let Some(multisample) = &state.multisample
            && !state
                .dynamic_states()
                .contains(&D::RASTERIZATION_SAMPLES_EXT)
        {
            let most = self.any_attachments_samples().as_raw().max(SAMPLES);
            fits(
                "samples to a pixel",
                multisample.rasterization_samples.as_raw(),
                most,
            )?;
        }
        self.absent_parts(state)?;
        let most = self.limits.max_color_attachments.max(COLOR_ATTACHMENTS);
        fits("colour attachments", color_slots(state), most)?;
        // MoltenVK drops the vertex inputs and viewports that it has no use for.
        if self.device.profile().kind == DriverKind::MoltenVk {
            return Ok(());
        }
        if let Some(input) = &state.vertex_input {
            let buffers = input.bindings.iter().map(|buffer| buffer.binding);
            let most = self.limits.max_vertex_input_bindings.max(VERTEX_SLOTS);
            fits("vertex buffers", slots(buffers), most)?;
            let attributes = input.attributes.iter().map(|each| each.location);
            let most = self.limits.max_vertex_input_attributes.max(VERTEX_SLOTS);
            fits("vertex attributes", slots(attributes), most)?;
        }
        let viewports =
            (state.viewport.as_ref()).map_or(0, |all| all.viewports.len().max(all.scissors.len()));
        let most = self.limits.max_viewports.max(VIEWPORTS);
        fits("viewports", viewports, most)
    }

    /// A driver seldom cares whether a feature is enabled, so it is enough that it has the code.
    fn offered(&self, what: &str, needs: &str) -> Checked {
        if self.support.offered.meet(needs) || self.support.names.meet(needs) {
            return Ok(());
        }
        let reason = format!("{what} needs {}", in_words(needs));
        Err(Unreadable::Unsupported(reason))
    }

    fn stage_exists(&self, stage: S) -> Checked {
        match stage {
            S::MESH_EXT | S::TASK_EXT => {
                self.offered("a mesh stage", "VK_EXT_mesh_shader,VK_NV_mesh_shader")
            }
            S::TESSELLATION_CONTROL => self.offered("tessellation", "tessellationShader"),
            // MoltenVK leaves this stage out, and builds the rest.
            S::GEOMETRY if self.device.profile().kind != DriverKind::MoltenVk => {
                self.offered("a geometry stage", "geometryShader")
            }
            _ => Ok(()),
        }
    }

    /// Newer versions of Vulkan let a pipeline omit these parts. An older driver would follow null.
    fn absent_parts(&self, state: &Graphics) -> Checked {
        if state.involves_libraries() {
            self.offered("a library or a link", LIBRARIES)?;
        }
        if state.renders_dynamically() {
            let needs = "VK_VERSION_1_3,VK_KHR_dynamic_rendering";
            self.offered("drawing with no render pass", needs)?;
        }
        if let Some(Pass::Two(_)) = state.render_pass.get() {
            self.second_form_of_pass()?;
        }
        if state.vertex_input.is_none() && state.dynamic_states().contains(&D::VERTEX_INPUT_EXT) {
            self.offered("dynamic vertex input", "VK_EXT_vertex_input_dynamic_state")?;
        }
        if state.rasterization.is_none() && state.parts().contains(Parts::PRE_RASTERIZATION_SHADERS)
        {
            let needs = "VK_EXT_extended_dynamic_state3";
            self.offered("leaving out the rasterization state", needs)?;
        }
        Ok(())
    }
}

fn fits(what: &str, amount: impl TryInto<u64>, room: u32) -> Checked {
    within(what, amount, "a driver's room for them", room)
}

/// The length of an array that has these indices.
fn slots(indices: impl Iterator<Item = u32>) -> u64 {
    indices.max().map_or(0, |last| u64::from(last) + 1)
}

/// The most colour attachments that any part of the state names.
fn color_slots(state: &Graphics) -> usize {
    let in_pass = match state.render_pass.get() {
        Some(Pass::One(pass)) => (pass.subpasses.iter().map(|s| s.color_attachments.len())).max(),
        Some(Pass::Two(pass)) => (pass.subpasses.iter().map(|s| s.color_attachments.len())).max(),
        None => find!(state.next, Rendering).map(|it| it.color_attachment_formats.len()),
    };
    let blended = (state.color_blend.as_ref()).map(|blend| blend.attachments.len());
    in_pass.max(blended).unwrap_or(0)
}
