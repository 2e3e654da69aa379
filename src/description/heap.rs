//! Descriptor heaps: where a stage's sets and bindings are, in a pipeline that has no layout.

use ash::vk;

use super::copy::Copying;
use super::create::{Lowering, LoweringError};
use super::declare::newer_structures;
use super::json::{self, Json, Map, Node, Sink, Source, Written, member_name};
use super::key::Hasher;
use super::member::Member;
use super::{Extension, Flags2, Sampler, Unreadable};

impl Flags2 {
    /// `VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT`. A pipeline that has it takes a null layout.
    pub const DESCRIPTOR_HEAP: vk::PipelineCreateFlags2KHR =
        vk::PipelineCreateFlags2KHR::from_raw(1 << 36);
}

newer_structures! {
    /// Where a stage's bindings are found.
    struct Mappings = VkShaderDescriptorSetAndBindingMappingInfoEXT(1_000_135_006) {
        mappings: Vec<Mapping> [mapping_count, mappings],
    }

    /// A range of bindings in [`Mappings`].
    struct Mapping = VkDescriptorSetAndBindingMappingEXT(1_000_135_005) {
        descriptor_set: u32,
        first_binding: u32,
        binding_count: u32,
        /// Bits of `VkSpirvResourceTypeFlagsEXT`.
        resource_mask: u32,
        source: MappingSource as "",
        next: Vec<Extension>,
    }

    /// Descriptors at a fixed place in the heap.
    struct ConstantOffset = VkDescriptorMappingSourceConstantOffsetEXT {
        heap_offset: u32,
        heap_array_stride: u32,
        embedded_sampler: Option<Box<Sampler>>,
        sampler_heap_offset: u32,
        sampler_heap_array_stride: u32,
    }

    /// Descriptors whose index is in push data.
    struct PushIndex = VkDescriptorMappingSourcePushIndexEXT {
        heap_offset: u32,
        push_offset: u32,
        heap_index_stride: u32,
        heap_array_stride: u32,
        embedded_sampler: Option<Box<Sampler>>,
        use_combined_image_sampler_index: bool,
        sampler_heap_offset: u32,
        sampler_push_offset: u32,
        sampler_heap_index_stride: u32,
        sampler_heap_array_stride: u32,
    }

    /// Descriptors whose index is behind an address in push data.
    struct IndirectIndex = VkDescriptorMappingSourceIndirectIndexEXT {
        heap_offset: u32,
        push_offset: u32,
        address_offset: u32,
        heap_index_stride: u32,
        heap_array_stride: u32,
        embedded_sampler: Option<Box<Sampler>>,
        use_combined_image_sampler_index: bool,
        sampler_heap_offset: u32,
        sampler_push_offset: u32,
        sampler_address_offset: u32,
        sampler_heap_index_stride: u32,
        sampler_heap_array_stride: u32,
    }

    /// As [`IndirectIndex`], with an index for each descriptor.
    struct IndirectIndexArray = VkDescriptorMappingSourceIndirectIndexArrayEXT {
        heap_offset: u32,
        push_offset: u32,
        address_offset: u32,
        heap_index_stride: u32,
        embedded_sampler: Option<Box<Sampler>>,
        use_combined_image_sampler_index: bool,
        sampler_heap_offset: u32,
        sampler_push_offset: u32,
        sampler_address_offset: u32,
        sampler_heap_index_stride: u32,
    }

    /// A buffer whose data is in the heap itself.
    struct HeapData = VkDescriptorMappingSourceHeapDataEXT {
        heap_offset: u32,
        push_offset: u32,
    }

    /// A buffer whose address is behind an address in push data.
    struct IndirectAddress = VkDescriptorMappingSourceIndirectAddressEXT {
        push_offset: u32,
        address_offset: u32,
    }

    /// Descriptors whose index is in the shader record.
    struct ShaderRecordIndex = VkDescriptorMappingSourceShaderRecordIndexEXT {
        heap_offset: u32,
        shader_record_offset: u32,
        heap_index_stride: u32,
        heap_array_stride: u32,
        embedded_sampler: Option<Box<Sampler>>,
        use_combined_image_sampler_index: bool,
        sampler_heap_offset: u32,
        sampler_shader_record_offset: u32,
        sampler_heap_index_stride: u32,
        sampler_heap_array_stride: u32,
    }
}

/// A mapping's `source` and `sourceData`. They start on a pointer's boundary, so that they lie the
/// same in a structure of their own.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct RawSource {
    source: u32,
    data: SourceData,
}

macro_rules! sources {
    ($($number:literal => $variant:ident($type:ty) in $arm:ident,)*) => {
        /// Where the resources of a [`Mapping`] come from.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub enum MappingSource {$(
            #[doc = concat!("Vulkan's `", stringify!($arm), "`.")]
            $variant($type),
        )*}

        #[repr(C)]
        #[derive(Clone, Copy)]
        union SourceData {
            $($arm: <$type as Member>::Raw,)*
        }

        impl Member for MappingSource {
            type Raw = RawSource;

            fn hash(&self, hasher: &mut Hasher) {
                match self {$(
                    Self::$variant(data) => {
                        u32::hash(&$number, hasher);
                        data.hash(hasher);
                    }
                )*}
            }

            fn lower(&self, to: &mut Lowering) -> Result<RawSource, LoweringError> {
                // A driver may hash all of the union, so it starts as zeros.
                let mut raw = VkDescriptorSetAndBindingMappingEXT::default().source;
                match self {
                    $(Self::$variant(data) => (raw.source, raw.data.$arm) = ($number, data.lower(to)?),)*
                }
                Ok(raw)
            }

            unsafe fn copy(raw: &RawSource, from: &Copying) -> Result<Self, Unreadable> {
                match raw.source {
                    // SAFETY: the caller's promise; `source` says which arm is in use.
                    $($number => unsafe { Member::copy(&raw.data.$arm, from) }.map(Self::$variant),)*
                    other => Err(unknown(other)),
                }
            }
        }

        impl Json for MappingSource {
            fn read(json: &Node, source: &dyn Source) -> Result<Self, Unreadable> {
                let data = &json["sourceData"];
                match json::read_member(json, "source", source)? {
                    $($number => json::read_member(data, member_name!($arm), source).map(Self::$variant),)*
                    other => Err(unknown(other)),
                }
            }

            fn write(&self, sink: &mut dyn Sink) -> Written {
                let (number, arm, data) = match self {
                    $(Self::$variant(data) => ($number, member_name!($arm), data.write(sink)?),)*
                };
                let data = Map::from_iter([(arm.into(), data)]);
                Ok(serde_json::json!({ "source": number, "sourceData": data }))
            }
        }
    };
}

sources! {
    0 => ConstantOffset(ConstantOffset) in constant_offset,
    1 => PushIndex(PushIndex) in push_index,
    2 => IndirectIndex(IndirectIndex) in indirect_index,
    3 => IndirectIndexArray(IndirectIndexArray) in indirect_index_array,
    4 => HeapData(HeapData) in heap_data,
    5 => PushData(u32) in push_data_offset,
    6 => PushAddress(u32) in push_address_offset,
    7 => IndirectAddress(IndirectAddress) in indirect_address,
    8 => ShaderRecordIndex(ShaderRecordIndex) in shader_record_index,
    9 => ShaderRecordData(u32) in shader_record_data_offset,
    10 => ShaderRecordAddress(u32) in shader_record_address_offset,
}

impl Default for MappingSource {
    fn default() -> Self {
        Self::ConstantOffset(ConstantOffset::default())
    }
}

impl MappingSource {
    pub(crate) fn embedded_sampler(&self) -> Option<&Sampler> {
        match self {
            Self::ConstantOffset(data) => data.embedded_sampler.as_deref(),
            Self::PushIndex(data) => data.embedded_sampler.as_deref(),
            Self::IndirectIndex(data) => data.embedded_sampler.as_deref(),
            Self::IndirectIndexArray(data) => data.embedded_sampler.as_deref(),
            Self::ShaderRecordIndex(data) => data.embedded_sampler.as_deref(),
            _ => None,
        }
    }
}

fn unknown(source: u32) -> Unreadable {
    Unreadable::Unsupported(format!("the descriptor mapping source {source}"))
}
