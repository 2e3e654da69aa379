//! Which parts of a graphics pipeline Vulkan reads. The rest may be garbage, and is dropped.

use ash::vk::{self, DynamicState as D, ShaderStageFlags as S};

use super::chain::find;
use super::{Extension, Graphics, Pass, Stage};

/// Each field says whether Vulkan reads that part.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub rendering: bool,
    pub vertex_input: bool,
    pub input_assembly: bool,
    pub tessellation: bool,
    pub rasterizes: bool,
    pub viewports: bool,
    pub scissors: bool,
    pub sample_mask: bool,
    pub sample_locations: bool,
    pub depth_stencil: bool,
    pub color_blend: bool,
    pub blend_attachments: bool,
    pub color_writes: bool,
    pub discard_rectangles: bool,
}

/// The attachments that a pipeline draws into.
pub(super) struct Targets {
    pub color_slots: usize,
    pub color: bool,
    pub depth_stencil: bool,
}

impl Usage {
    /// Reads only the dynamic states, the rasterization state and the attachments.
    pub(super) fn of(state: &Graphics, stages: &[Stage]) -> Self {
        let has = |kinds| stages.iter().any(|stage| stage.stage.intersects(kinds));
        let fixed = |part| !state.is_dynamic(&[part]);
        let discards = state
            .rasterization
            .as_ref()
            .is_some_and(|r| r.rasterizer_discard_enable);
        let rasterizes = !(discards && fixed(D::RASTERIZER_DISCARD_ENABLE));
        let vertices = !has(S::MESH_EXT | S::TASK_EXT);
        let targets = state.targets();
        Self {
            rendering: state.render_pass.is_null(),
            vertex_input: vertices && fixed(D::VERTEX_INPUT_EXT),
            input_assembly: vertices,
            tessellation: has(S::TESSELLATION_CONTROL | S::TESSELLATION_EVALUATION),
            rasterizes,
            viewports: fixed(D::VIEWPORT) && fixed(D::VIEWPORT_WITH_COUNT),
            scissors: fixed(D::SCISSOR) && fixed(D::SCISSOR_WITH_COUNT),
            sample_mask: fixed(D::SAMPLE_MASK_EXT),
            sample_locations: fixed(D::SAMPLE_LOCATIONS_EXT),
            depth_stencil: rasterizes && targets.as_ref().is_none_or(|t| t.depth_stencil),
            color_blend: rasterizes && targets.as_ref().is_none_or(|t| t.color),
            blend_attachments: fixed(D::COLOR_BLEND_ENABLE_EXT)
                || fixed(D::COLOR_BLEND_EQUATION_EXT)
                || fixed(D::COLOR_WRITE_MASK_EXT),
            color_writes: fixed(D::COLOR_WRITE_ENABLE_EXT),
            discard_rectangles: fixed(D::DISCARD_RECTANGLE_EXT),
        }
    }
}

impl Graphics {
    pub(super) fn is_dynamic(&self, all: &[D]) -> bool {
        all.iter()
            .all(|state| self.dynamic_states().contains(state))
    }

    /// `None` for a host's render pass, or a subpass that does not exist.
    pub(super) fn targets(&self) -> Option<Targets> {
        macro_rules! of_subpass {
            ($pass:expr) => {{
                let subpass = $pass.subpasses.get(self.subpass as usize)?;
                let mut colors = subpass.color_attachments.iter();
                let mut depth = subpass.depth_stencil_attachment.iter();
                Some(Targets {
                    color_slots: colors.len(),
                    color: colors.any(|used| used.attachment != vk::ATTACHMENT_UNUSED),
                    depth_stencil: depth.any(|used| used.attachment != vk::ATTACHMENT_UNUSED),
                })
            }};
        }
        if !self.render_pass.is_null() {
            return match self.render_pass.get()? {
                Pass::One(pass) => of_subpass!(pass),
                Pass::Two(pass) => of_subpass!(pass),
            };
        }
        let rendering = find!(self.next, Rendering);
        let colors = rendering.map_or(&[][..], |r| &r.color_attachment_formats);
        let defined = |format: &vk::Format| *format != vk::Format::UNDEFINED;
        Some(Targets {
            color_slots: colors.len(),
            color: colors.iter().any(defined),
            depth_stencil: rendering.is_some_and(|r| {
                defined(&r.depth_attachment_format) || defined(&r.stencil_attachment_format)
            }),
        })
    }

    /// Drops the parts that Vulkan does not read, as copying a create info does.
    pub(super) fn drop_ignored(&mut self, stages: &[Stage]) {
        let usage = Usage::of(self, stages);
        let fixed_constants = !self.is_dynamic(&[D::BLEND_CONSTANTS]);
        let fixed_rate = !self.is_dynamic(&[D::FRAGMENT_SHADING_RATE_KHR]);
        keep_if(usage.vertex_input, &mut self.vertex_input);
        keep_if(usage.input_assembly, &mut self.input_assembly);
        keep_if(usage.tessellation, &mut self.tessellation);
        keep_if(usage.rasterizes, &mut self.viewport);
        keep_if(usage.rasterizes, &mut self.multisample);
        keep_if(usage.depth_stencil, &mut self.depth_stencil);
        keep_if(usage.color_blend, &mut self.color_blend);
        keep_if(!self.dynamic_states().is_empty(), &mut self.dynamic);
        if let Some(viewport) = &mut self.viewport {
            keep_if(usage.viewports, &mut viewport.viewports);
            keep_if(usage.scissors, &mut viewport.scissors);
        }
        if let Some(multisample) = &mut self.multisample {
            keep_if(usage.sample_mask, &mut multisample.sample_mask);
            for extension in &mut multisample.next {
                if let Extension::SampleLocations(locations) = extension {
                    keep_if(usage.sample_locations, &mut locations.sample_locations_info);
                }
            }
        }
        if let Some(blend) = &mut self.color_blend {
            keep_if(fixed_constants, &mut blend.blend_constants);
            for attachment in &mut blend.attachments {
                keep_if(usage.blend_attachments, attachment);
            }
            for extension in &mut blend.next {
                if let Extension::ColorWrite(writes) = extension {
                    keep_if(usage.color_writes, &mut writes.color_write_enables);
                }
            }
        }
        self.next.retain_mut(|extension| {
            match extension {
                Extension::Rendering(_) => return usage.rendering,
                Extension::FragmentShadingRate(rate) => keep_if(fixed_rate, rate),
                Extension::DiscardRectangles(discard) => {
                    keep_if(usage.discard_rectangles, &mut discard.discard_rectangles);
                }
                _ => {}
            }
            true
        });
    }
}

fn keep_if<T: Default>(read: bool, part: &mut T) {
    if !read {
        *part = T::default();
    }
}
