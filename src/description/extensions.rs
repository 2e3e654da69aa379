//! The structures that `next` chains may hold.

use ash::vk;

use super::Reference2;
use super::declare::{newer_structures, structures};
use super::member::Member;

/// The bits of a custom border colour, floats or integers.
#[derive(Clone, Copy, Debug, Default)]
pub struct BorderColor(pub [u32; 4]);

structures! {
    /// The attachments of a graphics pipeline without a render pass.
    struct Rendering = vk::PipelineRenderingCreateInfo<'static> {
        view_mask: u32,
        color_attachment_formats: Vec<vk::Format>
            [color_attachment_count, p_color_attachment_formats if formats],
        depth_attachment_format: vk::Format,
        stencil_attachment_format: vk::Format,
    }

    /// A pipeline's 64-bit flags, which replace its own.
    struct Flags2 = vk::PipelineCreateFlags2CreateInfoKHR<'static> {
        flags: vk::PipelineCreateFlags2KHR,
    }

    /// The robustness of a pipeline or a stage.
    struct Robustness = vk::PipelineRobustnessCreateInfoEXT<'static> {
        storage_buffers: vk::PipelineRobustnessBufferBehaviorEXT,
        uniform_buffers: vk::PipelineRobustnessBufferBehaviorEXT,
        vertex_inputs: vk::PipelineRobustnessBufferBehaviorEXT,
        images: vk::PipelineRobustnessImageBehaviorEXT,
    }

    /// A graphics pipeline's shading rate.
    struct FragmentShadingRate = vk::PipelineFragmentShadingRateStateCreateInfoKHR<'static> {
        fragment_size: vk::Extent2D,
        combiner_ops: [vk::FragmentShadingRateCombinerOpKHR; 2],
    }

    /// A graphics pipeline's discard rectangles.
    struct DiscardRectangles = vk::PipelineDiscardRectangleStateCreateInfoEXT<'static> {
        flags: vk::PipelineDiscardRectangleStateCreateFlagsEXT,
        discard_rectangle_mode: vk::DiscardRectangleModeEXT,
        discard_rectangle_count: u32,
        discard_rectangles: Vec<vk::Rect2D>
            [p_discard_rectangles if discard_rectangles; |raw| raw.discard_rectangle_count],
    }

    /// Where a graphics pipeline's colour outputs go, with dynamic rendering.
    struct AttachmentLocations = vk::RenderingAttachmentLocationInfoKHR<'static> {
        color_attachment_count: u32,
        color_attachment_locations: Vec<u32>
            [p_color_attachment_locations; |raw| raw.color_attachment_count],
    }

    /// Which attachments a graphics pipeline reads as inputs, with dynamic rendering.
    struct InputAttachmentIndices = vk::RenderingInputAttachmentIndexInfoKHR<'static> {
        color_attachment_count: u32,
        color_attachment_input_indices: Vec<u32>
            [p_color_attachment_input_indices; |raw| raw.color_attachment_count],
        depth_input_attachment_index: Option<u32> [p_depth_input_attachment_index],
        stencil_input_attachment_index: Option<u32> [p_stencil_input_attachment_index],
    }

    /// A stage's subgroup size.
    struct RequiredSubgroupSize = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo<'static> {
        required_subgroup_size: u32,
    }

    /// A set layout's flags for each binding.
    struct BindingFlags = vk::DescriptorSetLayoutBindingFlagsCreateInfo<'static> {
        binding_flags: Vec<vk::DescriptorBindingFlags> [binding_count, p_binding_flags],
    }

    /// The types that each mutable binding of a set layout may take.
    struct MutableDescriptorTypes = vk::MutableDescriptorTypeCreateInfoEXT<'static> {
        mutable_descriptor_type_lists: Vec<DescriptorTypes>
            [mutable_descriptor_type_list_count, p_mutable_descriptor_type_lists],
    }

    /// The instance divisors of a vertex input state.
    struct VertexDivisors = vk::PipelineVertexInputDivisorStateCreateInfoKHR<'static> {
        vertex_binding_divisors: Vec<vk::VertexInputBindingDivisorDescriptionKHR>
            [vertex_binding_divisor_count, p_vertex_binding_divisors]
            counted "vertexBindingDivisorCount",
    }

    /// A tessellation state's origin.
    struct DomainOrigin = vk::PipelineTessellationDomainOriginStateCreateInfo<'static> {
        domain_origin: vk::TessellationDomainOrigin,
    }

    /// A viewport state's depth range.
    struct DepthClipControl = vk::PipelineViewportDepthClipControlCreateInfoEXT<'static> {
        negative_one_to_one: bool,
    }

    /// A rasterization state's depth clipping.
    struct DepthClip = vk::PipelineRasterizationDepthClipStateCreateInfoEXT<'static> {
        flags: vk::PipelineRasterizationDepthClipStateCreateFlagsEXT,
        depth_clip_enable: bool,
    }

    /// The transform feedback stream that is rasterized.
    struct RasterizationStream = vk::PipelineRasterizationStateStreamCreateInfoEXT<'static> {
        flags: vk::PipelineRasterizationStateStreamCreateFlagsEXT,
        rasterization_stream: u32,
    }

    /// A rasterization state's conservative mode.
    struct ConservativeRasterization = vk::PipelineRasterizationConservativeStateCreateInfoEXT<'static> {
        flags: vk::PipelineRasterizationConservativeStateCreateFlagsEXT,
        conservative_rasterization_mode: vk::ConservativeRasterizationModeEXT,
        extra_primitive_overestimation_size: f32,
    }

    /// A rasterization state's line mode and stipple.
    struct LineRasterization = vk::PipelineRasterizationLineStateCreateInfoKHR<'static> {
        line_rasterization_mode: vk::LineRasterizationModeKHR,
        stippled_line_enable: bool,
        line_stipple_factor: u32,
        line_stipple_pattern: u16,
    }

    /// A rasterization state's provoking vertex.
    struct ProvokingVertex = vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT<'static> {
        provoking_vertex_mode: vk::ProvokingVertexModeEXT,
    }

    /// How a rasterization state's depth bias is scaled.
    struct DepthBiasRepresentation = vk::DepthBiasRepresentationInfoEXT<'static> {
        depth_bias_representation: vk::DepthBiasRepresentationEXT,
        depth_bias_exact: bool,
    }

    /// A multisample state's own sample locations.
    struct SampleLocations = vk::PipelineSampleLocationsStateCreateInfoEXT<'static> {
        sample_locations_enable: bool,
        sample_locations_info: SampleGrid [sample_locations_info if sample_locations],
    }

    /// The locations of [`SampleLocations`].
    struct SampleGrid = vk::SampleLocationsInfoEXT<'static> {
        sample_locations_per_pixel: vk::SampleCountFlags,
        sample_location_grid_size: vk::Extent2D,
        sample_locations: Vec<vk::SampleLocationEXT> [sample_locations_count, p_sample_locations],
    }

    /// Which attachments of a blend state are written.
    struct ColorWrite = vk::PipelineColorWriteCreateInfoEXT<'static> {
        attachment_count: u32,
        color_write_enables: Vec<bool>
            [p_color_write_enables if color_writes; |raw| raw.attachment_count],
    }

    /// A blend state's advanced operations.
    struct AdvancedBlend = vk::PipelineColorBlendAdvancedStateCreateInfoEXT<'static> {
        src_premultiplied: bool,
        dst_premultiplied: bool,
        blend_overlap: vk::BlendOverlapEXT,
    }

    /// A sampler's reduction.
    struct ReductionMode = vk::SamplerReductionModeCreateInfo<'static> {
        reduction_mode: vk::SamplerReductionMode,
    }

    /// A sampler's own border colour.
    struct CustomBorderColor = vk::SamplerCustomBorderColorCreateInfoEXT<'static> {
        custom_border_color: BorderColor,
        format: vk::Format,
    }

    /// The swizzle of a sampler's border colour.
    struct BorderColorMapping = vk::SamplerBorderColorComponentMappingCreateInfoEXT<'static> {
        components: vk::ComponentMapping,
        srgb: bool,
    }

    /// The views of a [`RenderPass`](super::RenderPass).
    struct Multiview = vk::RenderPassMultiviewCreateInfo<'static> {
        view_masks: Vec<u32> [subpass_count, p_view_masks],
        view_offsets: Vec<i32> [dependency_count, p_view_offsets],
        correlation_masks: Vec<u32> [correlation_mask_count, p_correlation_masks],
    }

    /// The aspects of a [`RenderPass`](super::RenderPass)'s input attachments.
    struct InputAttachmentAspects = vk::RenderPassInputAttachmentAspectCreateInfo<'static> {
        aspect_references: Vec<vk::InputAttachmentAspectReference>
            [aspect_reference_count, p_aspect_references],
    }

    /// A render pass's density map.
    struct FragmentDensityMap = vk::RenderPassFragmentDensityMapCreateInfoEXT<'static> {
        fragment_density_map_attachment: vk::AttachmentReference,
    }

    /// Whether subpasses may be merged.
    struct CreationControl = vk::RenderPassCreationControlEXT<'static> {
        disallow_merging: bool,
    }

    /// A subpass's depth and stencil resolve.
    struct DepthStencilResolve = vk::SubpassDescriptionDepthStencilResolve<'static> {
        depth_resolve_mode: vk::ResolveModeFlags,
        stencil_resolve_mode: vk::ResolveModeFlags,
        depth_stencil_resolve_attachment: Option<Reference2> [p_depth_stencil_resolve_attachment],
    }

    /// A subpass's shading rate attachment.
    struct ShadingRateAttachment = vk::FragmentShadingRateAttachmentInfoKHR<'static> {
        fragment_shading_rate_attachment: Option<Reference2> [p_fragment_shading_rate_attachment],
        shading_rate_attachment_texel_size: vk::Extent2D,
    }

    /// A subpass's multisampling into single-sampled attachments.
    struct RenderToSingleSampled = vk::MultisampledRenderToSingleSampledInfoEXT<'static> {
        multisampled_render_to_single_sampled_enable: bool,
        rasterization_samples: vk::SampleCountFlags,
    }

    /// An attachment's separate stencil layouts.
    struct StencilLayouts = vk::AttachmentDescriptionStencilLayout<'static> {
        stencil_initial_layout: vk::ImageLayout,
        stencil_final_layout: vk::ImageLayout,
    }

    /// An attachment reference's separate stencil layout.
    struct ReferenceStencilLayout = vk::AttachmentReferenceStencilLayout<'static> {
        stencil_layout: vk::ImageLayout,
    }

    /// A dependency's 64-bit masks.
    struct Barrier2 = vk::MemoryBarrier2<'static> {
        src_stage_mask: vk::PipelineStageFlags2,
        src_access_mask: vk::AccessFlags2,
        dst_stage_mask: vk::PipelineStageFlags2,
        dst_access_mask: vk::AccessFlags2,
    }

    /// One list of [`MutableDescriptorTypes`].
    struct DescriptorTypes = vk::MutableDescriptorTypeListEXT<'static> {
        descriptor_types: Vec<vk::DescriptorType> [descriptor_type_count, p_descriptor_types],
    }
}

newer_structures! {
    /// The attachments that a graphics pipeline resolves into, with dynamic rendering.
    struct CustomResolve = VkCustomResolveCreateInfoEXT(1_000_628_002) {
        custom_resolve: bool,
        color_attachment_formats: Vec<vk::Format>
            [color_attachment_count, color_attachment_formats if formats],
        depth_attachment_format: vk::Format,
        stencil_attachment_format: vk::Format,
    }

    /// The range that a viewport state clamps depth to.
    struct DepthClampControl = VkPipelineViewportDepthClampControlCreateInfoEXT(1_000_582_001)
        [reading range_in_use]
    {
        /// 0 for the viewport's range, and 1 for the one given here.
        depth_clamp_mode: u32,
        depth_clamp_range: Option<DepthClampRange> [depth_clamp_range if depth_clamp_range],
    }

    /// The range of a [`DepthClampControl`].
    struct DepthClampRange = VkDepthClampRangeEXT {
        min_depth_clamp: f32,
        max_depth_clamp: f32,
    }

    /// A dependency's access bits beyond those of [`Barrier2`].
    struct Barrier3 = VkMemoryBarrierAccessFlags3KHR(1_000_574_002) {
        src_access_mask3: u64,
        dst_access_mask3: u64,
    }
}

impl DepthClampControl {
    const OWN_RANGE: u32 = 1;

    pub(super) fn has_own_range(&self) -> bool {
        self.depth_clamp_mode == Self::OWN_RANGE
    }
}

fn range_in_use(mut raw: <DepthClampControl as Member>::Raw) -> <DepthClampControl as Member>::Raw {
    if raw.depth_clamp_mode != DepthClampControl::OWN_RANGE {
        raw.depth_clamp_range = std::ptr::null();
    }
    raw
}
