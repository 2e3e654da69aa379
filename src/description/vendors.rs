//! The chained structures of one vendor's extensions.

use ash::vk;

use super::declare::{newer_structures, structures};

structures! {
    /// Whether a rasterization state keeps the order of primitives (AMD).
    struct RasterizationOrder = vk::PipelineRasterizationStateRasterizationOrderAMD<'static> {
        rasterization_order: vk::RasterizationOrderAMD,
    }

    /// A pipeline's compiler options (AMD).
    struct CompilerControl = vk::PipelineCompilerControlCreateInfoAMD<'static> {
        compiler_control_flags: vk::PipelineCompilerControlFlagsAMD,
    }

    /// Each attachment's samples, with dynamic rendering (AMD and NVIDIA).
    struct AttachmentSamples = vk::AttachmentSampleCountInfoAMD<'static> {
        color_attachment_samples: Vec<vk::SampleCountFlags>
            [color_attachment_count, p_color_attachment_samples if formats],
        depth_stencil_attachment_samples: vk::SampleCountFlags,
    }

    /// A viewport state's scaling of W (NVIDIA).
    struct WScaling = vk::PipelineViewportWScalingStateCreateInfoNV<'static> {
        viewport_w_scaling_enable: bool,
        viewport_count: u32,
        viewport_w_scalings: Vec<vk::ViewportWScalingNV> [p_viewport_w_scalings if w_scalings;
            |raw| count_if(raw.viewport_w_scaling_enable, raw.viewport_count)],
    }

    /// A viewport state's swizzles (NVIDIA).
    struct ViewportSwizzles = vk::PipelineViewportSwizzleStateCreateInfoNV<'static> {
        flags: vk::PipelineViewportSwizzleStateCreateFlagsNV,
        viewport_count: u32,
        viewport_swizzles: Vec<vk::ViewportSwizzleNV>
            [p_viewport_swizzles if swizzles; |raw| raw.viewport_count],
    }

    /// A viewport state's exclusive scissors (NVIDIA).
    struct ExclusiveScissors = vk::PipelineViewportExclusiveScissorStateCreateInfoNV<'static> {
        exclusive_scissor_count: u32,
        exclusive_scissors: Vec<vk::Rect2D>
            [p_exclusive_scissors if exclusive_scissors; |raw| raw.exclusive_scissor_count],
    }

    /// A viewport state's use of a shading rate image (NVIDIA).
    struct ShadingRateImage = vk::PipelineViewportShadingRateImageStateCreateInfoNV<'static> {
        shading_rate_image_enable: bool,
        viewport_count: u32,
        shading_rate_palettes: Vec<Palette>
            [p_shading_rate_palettes if palettes; |raw| raw.viewport_count],
    }

    /// One viewport's rates in a [`ShadingRateImage`].
    struct Palette = vk::ShadingRatePaletteNV<'static> {
        shading_rate_palette_entries: Vec<vk::ShadingRatePaletteEntryNV>
            [shading_rate_palette_entry_count, p_shading_rate_palette_entries],
    }

    /// A viewport state's order of samples in coarse fragments (NVIDIA).
    struct CoarseSampleOrders = vk::PipelineViewportCoarseSampleOrderStateCreateInfoNV<'static> {
        sample_order_type: vk::CoarseSampleOrderTypeNV,
        custom_sample_orders: Vec<SampleOrder>
            [custom_sample_order_count, p_custom_sample_orders if sample_orders],
    }

    /// One order of [`CoarseSampleOrders`].
    struct SampleOrder = vk::CoarseSampleOrderCustomNV<'static> {
        shading_rate: vk::ShadingRatePaletteEntryNV,
        sample_count: u32,
        sample_locations: Vec<vk::CoarseSampleLocationNV> [sample_location_count, p_sample_locations],
    }

    /// The attachment that a multisample state writes its coverage to (NVIDIA).
    struct CoverageToColor = vk::PipelineCoverageToColorStateCreateInfoNV<'static> {
        flags: vk::PipelineCoverageToColorStateCreateFlagsNV,
        coverage_to_color_enable: bool,
        coverage_to_color_location: u32,
    }

    /// How a multisample state's coverage scales its colour (NVIDIA).
    struct CoverageModulation = vk::PipelineCoverageModulationStateCreateInfoNV<'static> {
        flags: vk::PipelineCoverageModulationStateCreateFlagsNV,
        coverage_modulation_mode: vk::CoverageModulationModeNV,
        coverage_modulation_table_enable: bool,
        coverage_modulation_table_count: u32,
        coverage_modulation_table: Vec<f32> [p_coverage_modulation_table if coverage_table;
            |raw| count_if(raw.coverage_modulation_table_enable, raw.coverage_modulation_table_count)],
    }

    /// How a multisample state's coverage is reduced to fewer colour samples (NVIDIA).
    struct CoverageReduction = vk::PipelineCoverageReductionStateCreateInfoNV<'static> {
        flags: vk::PipelineCoverageReductionStateCreateFlagsNV,
        coverage_reduction_mode: vk::CoverageReductionModeNV,
    }

    /// Whether a graphics pipeline may shade one fragment for a whole primitive (NVIDIA).
    struct RepresentativeFragment = vk::PipelineRepresentativeFragmentTestStateCreateInfoNV<'static> {
        representative_fragment_test_enable: bool,
    }

    /// A graphics pipeline's shading rate, by name (NVIDIA).
    struct NamedShadingRate = vk::PipelineFragmentShadingRateEnumStateCreateInfoNV<'static> {
        shading_rate_type: vk::FragmentShadingRateTypeNV,
        shading_rate: vk::FragmentShadingRateNV,
        combiner_ops: [vk::FragmentShadingRateCombinerOpKHR; 2],
    }

    /// Whether a graphics pipeline writes all views at once, with dynamic rendering (NVIDIA).
    struct PerViewAttributes = vk::MultiviewPerViewAttributesInfoNVX<'static> {
        per_view_attributes: bool,
        per_view_attributes_position_x_only: bool,
    }

    /// A sampler's cubic filter (Qualcomm).
    struct CubicWeights = vk::SamplerCubicWeightsCreateInfoQCOM<'static> {
        cubic_weights: vk::CubicFilterWeightsQCOM,
    }

    /// A sampler's window for block matching (Qualcomm).
    struct BlockMatchWindow = vk::SamplerBlockMatchWindowCreateInfoQCOM<'static> {
        window_extent: vk::Extent2D,
        window_compare_mode: vk::BlockMatchWindowCompareModeQCOM,
    }

    /// Whether a [`YcbcrConversion`](super::YcbcrConversion) undoes sRGB first (Qualcomm).
    struct Degamma = vk::SamplerYcbcrConversionYcbcrDegammaCreateInfoQCOM<'static> {
        enable_y_degamma: bool,
        enable_cb_cr_degamma: bool,
    }
}

newer_structures! {
    /// Whether a ray tracing pipeline may meet cluster acceleration structures (NVIDIA).
    struct Clusters = VkRayTracingPipelineClusterAccelerationStructureCreateInfoNV(1_000_569_007) {
        allow_cluster_acceleration_structure: bool,
    }

    /// The bank of push data that a [`Mapping`](super::Mapping) reads (NVIDIA).
    struct PushConstantBank = VkPushConstantBankInfoNV(1_000_580_000) {
        bank: u32,
    }

    /// The tile memory that is bound during a render pass (Qualcomm).
    struct TileMemorySize = VkTileMemorySizeInfoQCOM(1_000_547_004) {
        size: u64,
    }

    /// A render pass's tile shading (Qualcomm).
    struct TileShading = VkRenderPassTileShadingCreateInfoQCOM(1_000_309_002) {
        flags: u32,
        tile_apron_size: vk::Extent2D,
    }

    /// How many layers a graphics pipeline's density map may have (Valve).
    struct DensityMapLayers = VkPipelineFragmentDensityMapLayeredCreateInfoVALVE(1_000_611_002) {
        max_fragment_density_map_layers: u32,
    }
}

fn count_if(is_enabled: vk::Bool32, count: u32) -> u32 {
    if is_enabled == vk::FALSE { 0 } else { count }
}
