//! Pipeline layouts, and the set layouts and samplers that they name.

use ash::vk;

use super::declare::structures;
use super::{Extension, Object, rules};

/// Where red, green, blue and alpha come from in a [`YcbcrConversion`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Components(pub [vk::ComponentSwizzle; 4]);

structures! {
    /// A sampler, for use as an immutable one.
    struct Sampler = vk::SamplerCreateInfo<'static> {
        flags: vk::SamplerCreateFlags,
        mag_filter: vk::Filter,
        min_filter: vk::Filter,
        mipmap_mode: vk::SamplerMipmapMode,
        address_mode_u: vk::SamplerAddressMode,
        address_mode_v: vk::SamplerAddressMode,
        address_mode_w: vk::SamplerAddressMode,
        mip_lod_bias: f32,
        anisotropy_enable: bool,
        max_anisotropy: f32,
        compare_enable: bool,
        compare_op: vk::CompareOp,
        min_lod: f32,
        max_lod: f32,
        border_color: vk::BorderColor,
        unnormalized_coordinates: bool,
        next: Vec<Extension>,
    }

    /// The conversion that a sampler applies.
    struct SamplerConversion = vk::SamplerYcbcrConversionInfo<'static> where rules::conversion {
        conversion: Object<YcbcrConversion> as "",
    }

    /// A conversion from YCbCr, for a [`SamplerConversion`].
    struct YcbcrConversion = vk::SamplerYcbcrConversionCreateInfo<'static> {
        format: vk::Format,
        ycbcr_model: vk::SamplerYcbcrModelConversion,
        ycbcr_range: vk::SamplerYcbcrRange,
        components: Components,
        x_chroma_offset: vk::ChromaLocation,
        y_chroma_offset: vk::ChromaLocation,
        chroma_filter: vk::Filter,
        force_explicit_reconstruction: bool,
        next: Vec<Extension>,
    }

    /// One binding of a [`SetLayout`].
    struct Binding = vk::DescriptorSetLayoutBinding<'static> {
        binding: u32,
        descriptor_type: vk::DescriptorType,
        descriptor_count: u32 = 1,
        stage_flags: vk::ShaderStageFlags,
        /// None, or one for each descriptor.
        immutable_samplers: Vec<Object<Sampler>> [p_immutable_samplers; sampler_count],
    }

    /// A descriptor set layout.
    struct SetLayout = vk::DescriptorSetLayoutCreateInfo<'static> where rules::set_layout {
        flags: vk::DescriptorSetLayoutCreateFlags,
        bindings: Vec<Binding> [binding_count, p_bindings],
        next: Vec<Extension>,
    }

    /// A pipeline layout. The default has no sets and no push constants.
    struct PipelineLayout = vk::PipelineLayoutCreateInfo<'static> where rules::pipeline_layout {
        flags: vk::PipelineLayoutCreateFlags,
        /// A null one is a set that only another library of the pipeline uses.
        set_layouts: Vec<Object<SetLayout>> [set_layout_count, p_set_layouts],
        push_constant_ranges: Vec<vk::PushConstantRange>
            [push_constant_range_count, p_push_constant_ranges],
        next: Vec<Extension>,
    }
}

/// Vulkan ignores the samplers of any other type of binding.
fn sampler_count(binding: &vk::DescriptorSetLayoutBinding) -> u32 {
    match binding.descriptor_type {
        vk::DescriptorType::SAMPLER | vk::DescriptorType::COMBINED_IMAGE_SAMPLER => {
            binding.descriptor_count
        }
        _ => 0,
    }
}

impl Binding {
    /// A binding of one descriptor.
    pub fn new(
        binding: u32,
        descriptor_type: vk::DescriptorType,
        stage_flags: vk::ShaderStageFlags,
    ) -> Self {
        Self {
            binding,
            descriptor_type,
            stage_flags,
            ..Self::default()
        }
    }
}

impl SetLayout {
    /// A set layout with these bindings.
    pub fn new(bindings: impl Into<Vec<Binding>>) -> Self {
        Self {
            bindings: bindings.into(),
            ..Self::default()
        }
    }
}

impl PipelineLayout {
    /// A layout with these sets, in order.
    pub fn new(sets: impl IntoIterator<Item = impl Into<Object<SetLayout>>>) -> Self {
        Self {
            set_layouts: sets.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Adds a range of `size` bytes of push constants, after the ranges that it has.
    #[must_use]
    pub fn push_constants(mut self, stage_flags: vk::ShaderStageFlags, size: u32) -> Self {
        let ends = self
            .push_constant_ranges
            .iter()
            .map(|r| r.offset.saturating_add(r.size));
        let offset = ends.max().unwrap_or(0);
        self.push_constant_ranges.push(vk::PushConstantRange {
            stage_flags,
            offset,
            size,
        });
        self
    }
}
