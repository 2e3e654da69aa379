//! What the structures of a `next` chain need.

use ash::vk;

use super::{Checked, Checker};
use crate::description::{Extension, LineRasterization, Rendering};

impl Checker<'_> {
    pub(super) fn chain(&self, chain: &[Extension]) -> Checked {
        chain.iter().try_for_each(|extension| {
            self.known_value(
                "VkStructureType",
                extension.structure_type().as_raw() as u64,
            )?;
            self.contents(extension)
        })
    }

    /// The features that a structure needs besides the extension that brings it.
    fn contents(&self, extension: &Extension) -> Checked {
        let need = |used, needs| match used {
            true => self.need(format_args!("{:?}", extension.structure_type()), needs),
            false => Ok(()),
        };
        match extension {
            Extension::Rendering(rendering) => self.rendering(rendering),
            Extension::LineRasterization(lines) => self.lines(lines),
            Extension::Multiview(views) => views
                .view_masks
                .iter()
                .try_for_each(|&mask| self.view_mask(mask)),
            Extension::VertexDivisors(all) => {
                all.vertex_binding_divisors.iter().try_for_each(|each| {
                    need(each.divisor == 0, "vertexAttributeInstanceRateZeroDivisor")?;
                    need(each.divisor != 1, "vertexAttributeInstanceRateDivisor")
                })
            }
            Extension::MutableDescriptorTypes(all) => (all.mutable_descriptor_type_lists.iter())
                .flat_map(|list| &list.descriptor_types)
                .try_for_each(|kind| self.value("VkDescriptorType", kind.as_raw())),
            Extension::Robustness(state) => {
                let buffers = [
                    state.storage_buffers,
                    state.uniform_buffers,
                    state.vertex_inputs,
                ];
                let default =
                    buffers == [Default::default(); 3] && state.images == Default::default();
                need(!default, "pipelineRobustness")
            }
            Extension::FragmentShadingRate(rate) => {
                let coarse = rate.fragment_size.width > 1 || rate.fragment_size.height > 1;
                need(coarse, "pipelineFragmentShadingRate")
            }
            Extension::ShadingRateAttachment(rate) => {
                let mut used = rate.fragment_shading_rate_attachment.iter();
                need(
                    used.any(|used| used.attachment != vk::ATTACHMENT_UNUSED),
                    "attachmentFragmentShadingRate",
                )
            }
            Extension::ProvokingVertex(state) => need(
                state.provoking_vertex_mode == vk::ProvokingVertexModeEXT::LAST_VERTEX,
                "provokingVertexLast",
            ),
            Extension::ColorWrite(writes) => need(
                writes.color_write_enables.contains(&false),
                "colorWriteEnable",
            ),
            Extension::DepthClipControl(state) => {
                need(state.negative_one_to_one, "depthClipControl")
            }
            Extension::DepthClip(_) => need(true, "depthClipEnable"),
            Extension::RequiredSubgroupSize(_) => need(!self.on_moltenvk, "subgroupSizeControl"),
            Extension::RasterizationStream(_) => need(true, "geometryStreams"),
            Extension::CustomBorderColor(_) => need(true, "customBorderColors"),
            Extension::BorderColorMapping(_) => need(true, "borderColorSwizzle"),
            Extension::AttachmentLocations(_) | Extension::InputAttachmentIndices(_) => {
                need(true, "dynamicRenderingLocalRead")
            }
            _ => Ok(()),
        }
    }

    fn rendering(&self, rendering: &Rendering) -> Checked {
        self.view_mask(rendering.view_mask)?;
        self.color_count(rendering.color_attachment_formats.len())?;
        rendering
            .color_attachment_formats
            .iter()
            .try_for_each(|&format| self.color_format(format))?;
        self.depth_format(rendering.depth_attachment_format)?;
        self.depth_format(rendering.stencil_attachment_format)
    }

    fn lines(&self, lines: &LineRasterization) -> Checked {
        type Mode = vk::LineRasterizationModeKHR;
        let (solid, stippled) = match lines.line_rasterization_mode {
            Mode::RECTANGULAR => ("rectangularLines", "stippledRectangularLines"),
            Mode::BRESENHAM => ("bresenhamLines", "stippledBresenhamLines"),
            Mode::RECTANGULAR_SMOOTH => ("smoothLines", "stippledSmoothLines"),
            _ => ("VK_VERSION_1_0", "stippledRectangularLines"),
        };
        self.need("the line mode", solid)?;
        self.need_if(lines.stippled_line_enable, "a stippled line", stippled)
    }
}
