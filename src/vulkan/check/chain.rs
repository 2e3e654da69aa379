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
            Extension::SamplerConversion(used) => {
                need(true, "samplerYcbcrConversion")?;
                used.conversion
                    .get()
                    .map_or(Ok(()), |it| self.conversion(it))
            }
            Extension::Mappings(all) => {
                need(true, "descriptorHeap")?;
                all.mappings.iter().try_for_each(|mapping| {
                    self.chain(&mapping.next)?;
                    let sampler = mapping.source.embedded_sampler();
                    sampler.map_or(Ok(()), |sampler| self.sampler(sampler))
                })
            }
            Extension::CustomResolve(it) => {
                need(it.custom_resolve, "customResolve")?;
                let depth = [it.depth_attachment_format, it.stencil_attachment_format];
                self.attachments(&it.color_attachment_formats, depth)
            }
            Extension::DepthClampControl(_) => need(true, "depthClampControl"),
            Extension::Barrier3(_) => need(true, "maintenance8"),
            Extension::ExclusiveScissors(it) => {
                need(it.exclusive_scissor_count > 0, "exclusiveScissor")
            }
            Extension::ShadingRateImage(it) => {
                need(it.shading_rate_image_enable, "shadingRateImage")
            }
            Extension::CoarseSampleOrders(it) => need(
                it.sample_order_type != vk::CoarseSampleOrderTypeNV::DEFAULT,
                "shadingRateCoarseSampleOrder",
            ),
            Extension::CoverageReduction(_) => need(true, "coverageReductionMode"),
            Extension::RepresentativeFragment(it) => need(
                it.representative_fragment_test_enable,
                "representativeFragmentTest",
            ),
            Extension::NamedShadingRate(_) => need(true, "fragmentShadingRateEnums"),
            Extension::CubicWeights(_) => need(true, "selectableCubicWeights"),
            Extension::BlockMatchWindow(_) => need(true, "textureBlockMatch2"),
            Extension::Degamma(it) => need(
                it.enable_y_degamma || it.enable_cb_cr_degamma,
                "ycbcrDegamma",
            ),
            Extension::Clusters(it) => need(
                it.allow_cluster_acceleration_structure,
                "clusterAccelerationStructure",
            ),
            Extension::PushConstantBank(_) => need(true, "pushConstantBank"),
            Extension::TileMemorySize(_) => need(true, "tileMemoryHeap"),
            Extension::TileShading(it) => need(it.flags != 0, "tileShading"),
            Extension::DensityMapLayers(_) => need(true, "fragmentDensityMapLayered"),
            _ => Ok(()),
        }
    }

    fn rendering(&self, rendering: &Rendering) -> Checked {
        self.view_mask(rendering.view_mask)?;
        let depth = [
            rendering.depth_attachment_format,
            rendering.stencil_attachment_format,
        ];
        self.attachments(&rendering.color_attachment_formats, depth)
    }

    fn attachments(&self, colors: &[vk::Format], depth_and_stencil: [vk::Format; 2]) -> Checked {
        self.color_count(colors.len())?;
        colors
            .iter()
            .try_for_each(|&format| self.color_format(format))?;
        (depth_and_stencil.into_iter()).try_for_each(|format| self.depth_format(format))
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
