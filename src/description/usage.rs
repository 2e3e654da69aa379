//! Which parts of a graphics pipeline Vulkan reads. The rest may be garbage, and is dropped.

use ash::vk::{
    self, DynamicState as D, GraphicsPipelineLibraryFlagsEXT as Parts, ShaderStageFlags as S,
    StructureType as T,
};

use super::chain::find;
use super::library::{ALL_PARTS, SHADER_PARTS, Whole};
use super::{Extension, Graphics, Pass, Stage};

pub(super) const INPUT: Parts = Parts::VERTEX_INPUT_INTERFACE;
pub(super) const GEOMETRY: Parts = Parts::PRE_RASTERIZATION_SHADERS;
pub(super) const FRAGMENT: Parts = Parts::FRAGMENT_SHADER;
pub(super) const OUTPUT: Parts = Parts::FRAGMENT_OUTPUT_INTERFACE;

pub(super) const DYNAMIC_DEPTH_CLAMP_RANGE: D = D::from_raw(1_000_582_000);

/// Each field says whether Vulkan reads that part.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// The library parts that the create info does not give itself.
    pub lacking: Parts,
    pub layout: bool,
    /// The render pass, or what stands for it with dynamic rendering.
    pub pass: bool,
    pub rendering: bool,
    /// The attachments of dynamic rendering.
    pub formats: bool,
    pub vertex_input: bool,
    pub input_assembly: bool,
    pub tessellation: bool,
    pub rasterization: bool,
    pub viewport: bool,
    pub multisample: bool,
    pub viewports: bool,
    pub scissors: bool,
    pub sample_mask: bool,
    pub sample_locations: bool,
    pub depth_stencil: bool,
    pub color_blend: bool,
    pub blend_attachments: bool,
    pub color_writes: bool,
    pub discard_rectangles: bool,
    pub depth_clamp_range: bool,
    pub w_scalings: bool,
    pub swizzles: bool,
    pub exclusive_scissors: bool,
    pub palettes: bool,
    pub sample_orders: bool,
    pub coverage_table: bool,
}

/// The attachments that a pipeline draws into.
pub(crate) struct Targets {
    pub color_slots: usize,
    pub color: bool,
    pub depth_stencil: bool,
}

impl Usage {
    /// What is read whatever the rest holds, which then decides what else is.
    pub(super) fn least(parts: Parts, has_render_pass: bool) -> Self {
        let pass = parts.intersects(GEOMETRY | FRAGMENT | OUTPUT);
        Self {
            lacking: ALL_PARTS & !parts,
            pass,
            rendering: pass && !has_render_pass,
            formats: parts.contains(OUTPUT) && !has_render_pass,
            rasterization: parts.contains(GEOMETRY),
            ..Self::default()
        }
    }

    /// Reads only what [`least`](Self::least) covers.
    pub(super) fn of(state: &Graphics, stages: &[Stage]) -> Self {
        let (parts, whole) = (state.parts(), Whole::of_graphics(state, stages));
        let least = Self::least(parts, !state.render_pass.is_null());
        let fixed = |part| !state.is_dynamic(&[part]);
        let rasterizes = |part| parts.intersects(part) && !whole.discards;
        let vertices = parts.contains(INPUT) && !whole.has_any(S::MESH_EXT | S::TASK_EXT);
        // Without its formats, a fragment shader's library may meet any attachments.
        let targets = state
            .targets()
            .filter(|_| least.formats || !least.rendering);
        Self {
            layout: whole.is_open || whole.parts().intersects(SHADER_PARTS),
            vertex_input: vertices && fixed(D::VERTEX_INPUT_EXT),
            input_assembly: vertices,
            tessellation: parts.contains(GEOMETRY)
                && whole.has_any(S::TESSELLATION_CONTROL | S::TESSELLATION_EVALUATION),
            viewport: rasterizes(GEOMETRY),
            multisample: rasterizes(FRAGMENT | OUTPUT),
            viewports: fixed(D::VIEWPORT) && fixed(D::VIEWPORT_WITH_COUNT),
            scissors: fixed(D::SCISSOR) && fixed(D::SCISSOR_WITH_COUNT),
            sample_mask: fixed(D::SAMPLE_MASK_EXT),
            sample_locations: fixed(D::SAMPLE_LOCATIONS_EXT),
            depth_stencil: rasterizes(FRAGMENT) && targets.as_ref().is_none_or(|t| t.depth_stencil),
            color_blend: rasterizes(OUTPUT) && targets.as_ref().is_none_or(|t| t.color),
            blend_attachments: fixed(D::COLOR_BLEND_ENABLE_EXT)
                || fixed(D::COLOR_BLEND_EQUATION_EXT)
                || fixed(D::COLOR_WRITE_MASK_EXT),
            color_writes: fixed(D::COLOR_WRITE_ENABLE_EXT),
            discard_rectangles: fixed(D::DISCARD_RECTANGLE_EXT),
            depth_clamp_range: fixed(DYNAMIC_DEPTH_CLAMP_RANGE),
            w_scalings: fixed(D::VIEWPORT_W_SCALING_NV),
            swizzles: fixed(D::VIEWPORT_SWIZZLE_NV),
            exclusive_scissors: fixed(D::EXCLUSIVE_SCISSOR_NV),
            palettes: fixed(D::VIEWPORT_SHADING_RATE_PALETTE_NV),
            sample_orders: fixed(D::VIEWPORT_COARSE_SAMPLE_ORDER_NV),
            coverage_table: fixed(D::COVERAGE_MODULATION_TABLE_NV),
            ..least
        }
    }

    /// Whether a chained structure belongs to a part that the create info gives.
    pub(super) fn reads(self, kind: T) -> bool {
        let owners = match kind {
            T::PIPELINE_DISCARD_RECTANGLE_STATE_CREATE_INFO_EXT => GEOMETRY,
            T::PIPELINE_FRAGMENT_SHADING_RATE_STATE_CREATE_INFO_KHR
            | T::PIPELINE_FRAGMENT_SHADING_RATE_ENUM_STATE_CREATE_INFO_NV
            | T::MULTIVIEW_PER_VIEW_ATTRIBUTES_INFO_NVX => SHADER_PARTS,
            T::RENDERING_INPUT_ATTACHMENT_INDEX_INFO_KHR
            | T::PIPELINE_REPRESENTATIVE_FRAGMENT_TEST_STATE_CREATE_INFO_NV => FRAGMENT,
            T::RENDERING_ATTACHMENT_LOCATION_INFO_KHR | T::ATTACHMENT_SAMPLE_COUNT_INFO_AMD => {
                OUTPUT
            }
            _ => return true,
        };
        !self.lacking.contains(owners)
    }
}

impl Graphics {
    pub(super) fn is_dynamic(&self, all: &[D]) -> bool {
        all.iter()
            .all(|state| self.dynamic_states().contains(state))
    }

    /// Whether it has a part that draws, and no render pass.
    pub(crate) fn renders_dynamically(&self) -> bool {
        Usage::least(self.parts(), !self.render_pass.is_null()).rendering
    }

    /// `None` for a host's render pass, or a subpass that does not exist.
    pub(crate) fn targets(&self) -> Option<Targets> {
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
    pub(super) fn drop_ignored(&mut self, stages: &[Stage]) -> Usage {
        let usage = Usage::of(self, stages);
        let fixed_constants = !self.is_dynamic(&[D::BLEND_CONSTANTS]);
        let fixed_rate = !self.is_dynamic(&[D::FRAGMENT_SHADING_RATE_KHR]);
        let involves_libraries = self.involves_libraries();
        keep_if(usage.pass, &mut self.render_pass);
        keep_if(usage.vertex_input, &mut self.vertex_input);
        keep_if(usage.input_assembly, &mut self.input_assembly);
        keep_if(usage.tessellation, &mut self.tessellation);
        keep_if(usage.viewport, &mut self.viewport);
        keep_if(usage.rasterization, &mut self.rasterization);
        keep_if(usage.multisample, &mut self.multisample);
        keep_if(usage.depth_stencil, &mut self.depth_stencil);
        keep_if(usage.color_blend, &mut self.color_blend);
        keep_if(!self.dynamic_states().is_empty(), &mut self.dynamic);
        if let Some(viewport) = &mut self.viewport {
            keep_if(usage.viewports, &mut viewport.viewports);
            keep_if(usage.scissors, &mut viewport.scissors);
            usage.drop_within(&mut viewport.next);
        }
        if let Some(multisample) = &mut self.multisample {
            keep_if(usage.sample_mask, &mut multisample.sample_mask);
            usage.drop_within(&mut multisample.next);
        }
        if let Some(blend) = &mut self.color_blend {
            keep_if(fixed_constants, &mut blend.blend_constants);
            for attachment in &mut blend.attachments {
                keep_if(usage.blend_attachments, attachment);
            }
            usage.drop_within(&mut blend.next);
        }
        self.next.retain_mut(|extension| match extension {
            Extension::Rendering(_) => usage.rendering,
            // An empty list, or all parts of a pipeline that is whole anyway, says nothing.
            Extension::Libraries(linked) => !linked.libraries.is_empty(),
            Extension::LibraryParts(_) => involves_libraries,
            other => {
                if let Extension::FragmentShadingRate(rate) = other {
                    keep_if(fixed_rate, rate);
                }
                usage.reads(other.structure_type())
            }
        });
        usage.drop_within(&mut self.next);
        usage
    }
}

impl Usage {
    fn drop_within(self, chain: &mut [Extension]) {
        macro_rules! formats {
            ($it:ident) => {{
                keep_if(self.formats, &mut $it.color_attachment_formats);
                keep_if(self.formats, &mut $it.depth_attachment_format);
                keep_if(self.formats, &mut $it.stencil_attachment_format);
            }};
        }
        for extension in chain {
            use Extension as E;
            match extension {
                E::Rendering(it) => formats!(it),
                E::CustomResolve(it) => formats!(it),
                E::AttachmentSamples(it) => keep_if(self.formats, it),
                E::SampleLocations(it) => {
                    keep_if(self.sample_locations, &mut it.sample_locations_info)
                }
                E::ColorWrite(it) => keep_if(self.color_writes, &mut it.color_write_enables),
                E::DiscardRectangles(it) => {
                    keep_if(self.discard_rectangles, &mut it.discard_rectangles)
                }
                E::DepthClampControl(it) => {
                    keep_if(
                        self.depth_clamp_range && it.has_own_range(),
                        &mut it.depth_clamp_range,
                    );
                }
                E::WScaling(it) => {
                    keep_if(
                        self.w_scalings && it.viewport_w_scaling_enable,
                        &mut it.viewport_w_scalings,
                    );
                }
                E::ViewportSwizzles(it) => keep_if(self.swizzles, &mut it.viewport_swizzles),
                E::ExclusiveScissors(it) => {
                    keep_if(self.exclusive_scissors, &mut it.exclusive_scissors)
                }
                E::ShadingRateImage(it) => keep_if(self.palettes, &mut it.shading_rate_palettes),
                E::CoarseSampleOrders(it) => {
                    keep_if(self.sample_orders, &mut it.custom_sample_orders)
                }
                E::CoverageModulation(it) => {
                    let is_read = self.coverage_table && it.coverage_modulation_table_enable;
                    keep_if(is_read, &mut it.coverage_modulation_table);
                }
                _ => {}
            }
        }
    }
}

fn keep_if<T: Default>(read: bool, part: &mut T) {
    if !read {
        *part = T::default();
    }
}
