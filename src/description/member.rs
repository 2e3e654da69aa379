//! What a member of a description can do, and the leaves that descriptions are made of.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

use ash::vk;

use super::Unreadable;
use super::copy::Copying;
use super::create::{Lowering, LoweringError};
use super::key::Hasher;

/// An owned counterpart of a Vulkan type.
pub(crate) trait Member: Sized {
    type Raw: Copy + 'static;

    fn hash(&self, hasher: &mut Hasher);

    /// The Vulkan value. It may point into `self` and into `to`.
    fn lower(&self, to: &mut Lowering) -> Result<Self::Raw, LoweringError>;

    /// # Safety
    /// Each pointer in `raw` that Vulkan would read must be valid.
    unsafe fn copy(raw: &Self::Raw, from: &Copying) -> Result<Self, Unreadable>;
}

/// What stands for a field in a C structure.
pub(crate) trait InC {
    type Field;
}

impl<T: Member> InC for T {
    type Field = T::Raw;
}

impl<T: Member> InC for Vec<T> {
    type Field = *const T::Raw;
}

/// A chain hangs from the structure's header.
impl InC for Vec<super::Extension> {
    type Field = ();
}

/// Implements [`Member`] for a type without pointers, given its conversions and its hash.
macro_rules! leaf {
    ($type:ty, |$value:ident, $hasher:ident| $hash:expr) => {
        leaf!($type => $type, |value| *value, |raw| *raw, |$value, $hasher| $hash);
    };
    ($type:ty => $raw:ty, |$own:ident| $lower:expr, |$theirs:ident| $copy:expr,
     |$value:ident, $hasher:ident| $hash:expr) => {
        impl Member for $type {
            type Raw = $raw;

            #[inline]
            fn hash(&self, $hasher: &mut Hasher) {
                let $value = self;
                $hash
            }

            fn lower(&self, _: &mut Lowering) -> Result<$raw, LoweringError> {
                let $own = self;
                Ok($lower)
            }

            unsafe fn copy($theirs: &$raw, _: &Copying) -> Result<Self, Unreadable> {
                Ok($copy)
            }
        }
    };
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        leaf!($type, |value, hasher| hasher.bytes(&value.to_le_bytes()));
    )*};
}

/// Vulkan's enumerations and flags.
macro_rules! numbered {
    ($($name:ident)*) => {$(
        leaf!(vk::$name, |value, hasher| value.as_raw().hash(hasher));
        crate::description::json::json_number!(vk::$name);
    )*};
}

/// Vulkan's structures without pointers, which descriptions hold as they are.
macro_rules! plain {
    ($($name:ident { $($field:ident $(= $json:literal)?)* })*) => {$(
        leaf!(vk::$name, |value, hasher| { $(value.$field.hash(hasher);)* });
        crate::description::json::json_structure!(vk::$name { $($field $(as $json)?,)* });
    )*};
}

integers!(u8 u16 u32 i32 u64);
leaf!(usize, |value, hasher| (*value as u64).hash(hasher));
// JSON has no NaN, so a list holds zero in its place.
leaf!(f32, |value, hasher| if value.is_nan() {
    0
} else {
    value.to_bits()
}
.hash(hasher));
leaf!(bool => vk::Bool32, |value| u32::from(*value), |raw| *raw != vk::FALSE,
    |value, hasher| u8::from(*value).hash(hasher));
leaf!(vk::Rect2D, |rect, hasher| {
    [rect.offset.x, rect.offset.y].hash(hasher);
    rect.extent.hash(hasher);
});
leaf!(super::BorderColor => vk::ClearColorValue,
    |color| vk::ClearColorValue { uint32: color.0 },
    // SAFETY: each arm of the union is 16 plain bytes.
    |raw| Self(unsafe { raw.uint32 }),
    |color, hasher| color.0.hash(hasher));
leaf!(super::Components => vk::ComponentMapping,
    |own| vk::ComponentMapping { r: own.0[0], g: own.0[1], b: own.0[2], a: own.0[3] },
    |raw| Self([raw.r, raw.g, raw.b, raw.a]),
    |own, hasher| own.0.hash(hasher));

numbered! {
    AccessFlags AccessFlags2 AttachmentDescriptionFlags AttachmentLoadOp AttachmentStoreOp
    BlendFactor BlendOp BlendOverlapEXT BorderColor ColorComponentFlags CompareOp ComponentSwizzle
    ConservativeRasterizationModeEXT CullModeFlags DependencyFlags DepthBiasRepresentationEXT
    DescriptorBindingFlags DescriptorSetLayoutCreateFlags DescriptorType DiscardRectangleModeEXT
    DynamicState Filter Format FragmentShadingRateCombinerOpKHR FrontFace ImageAspectFlags
    ImageLayout LineRasterizationModeKHR LogicOp PipelineBindPoint
    PipelineColorBlendStateCreateFlags PipelineCreateFlags PipelineCreateFlags2KHR
    PipelineDepthStencilStateCreateFlags PipelineDiscardRectangleStateCreateFlagsEXT
    PipelineDynamicStateCreateFlags PipelineInputAssemblyStateCreateFlags PipelineLayoutCreateFlags
    PipelineMultisampleStateCreateFlags PipelineRasterizationConservativeStateCreateFlagsEXT
    PipelineRasterizationDepthClipStateCreateFlagsEXT PipelineRasterizationStateCreateFlags
    PipelineRasterizationStateStreamCreateFlagsEXT PipelineRobustnessBufferBehaviorEXT
    PipelineRobustnessImageBehaviorEXT PipelineShaderStageCreateFlags PipelineStageFlags
    PipelineStageFlags2 PipelineTessellationStateCreateFlags PipelineVertexInputStateCreateFlags
    PipelineViewportStateCreateFlags PolygonMode PrimitiveTopology ProvokingVertexModeEXT
    RenderPassCreateFlags ResolveModeFlags SampleCountFlags SamplerAddressMode SamplerCreateFlags
    SamplerMipmapMode SamplerReductionMode ShaderStageFlags StencilOp StructureType
    SubpassDescriptionFlags TessellationDomainOrigin VertexInputRate

    ChromaLocation GraphicsPipelineLibraryFlagsEXT RayTracingShaderGroupTypeKHR
    SamplerYcbcrModelConversion SamplerYcbcrRange

    BlockMatchWindowCompareModeQCOM CoarseSampleOrderTypeNV CoverageModulationModeNV
    CoverageReductionModeNV CubicFilterWeightsQCOM FragmentShadingRateNV FragmentShadingRateTypeNV
    PipelineCompilerControlFlagsAMD PipelineCoverageModulationStateCreateFlagsNV
    PipelineCoverageReductionStateCreateFlagsNV PipelineCoverageToColorStateCreateFlagsNV
    PipelineViewportSwizzleStateCreateFlagsNV RasterizationOrderAMD ShadingRatePaletteEntryNV
    ViewportCoordinateSwizzleNV
}

plain! {
    AttachmentDescription {
        flags format samples load_op store_op stencil_load_op stencil_store_op
        initial_layout final_layout
    }
    AttachmentReference { attachment layout }
    CoarseSampleLocationNV { pixel_x pixel_y sample }
    ComponentMapping { r g b a }
    Extent2D { width height }
    InputAttachmentAspectReference { subpass input_attachment_index aspect_mask }
    PipelineColorBlendAttachmentState {
        blend_enable src_color_blend_factor dst_color_blend_factor color_blend_op
        src_alpha_blend_factor dst_alpha_blend_factor alpha_blend_op color_write_mask
    }
    PushConstantRange { stage_flags offset size }
    SampleLocationEXT { x y }
    SpecializationMapEntry { constant_id = "constantID" offset size }
    StencilOpState { fail_op pass_op depth_fail_op compare_op compare_mask write_mask reference }
    SubpassDependency {
        src_subpass dst_subpass src_stage_mask dst_stage_mask src_access_mask dst_access_mask
        dependency_flags
    }
    VertexInputAttributeDescription { location binding format offset }
    VertexInputBindingDescription { binding stride input_rate }
    VertexInputBindingDivisorDescriptionKHR { binding divisor }
    Viewport { x y width height min_depth max_depth }
    ViewportSwizzleNV { x y z w }
    ViewportWScalingNV { xcoeff ycoeff }
}

impl<T: Member<Raw = T> + Copy + 'static, const N: usize> Member for [T; N] {
    type Raw = Self;

    fn hash(&self, hasher: &mut Hasher) {
        self.iter().for_each(|item| item.hash(hasher));
    }

    fn lower(&self, _: &mut Lowering) -> Result<Self, LoweringError> {
        Ok(*self)
    }

    unsafe fn copy(raw: &Self, _: &Copying) -> Result<Self, Unreadable> {
        Ok(*raw)
    }
}

impl<T: Member> Member for Box<T> {
    type Raw = T::Raw;

    fn hash(&self, hasher: &mut Hasher) {
        T::hash(self, hasher);
    }

    fn lower(&self, to: &mut Lowering) -> Result<T::Raw, LoweringError> {
        T::lower(self, to)
    }

    unsafe fn copy(raw: &T::Raw, from: &Copying) -> Result<Self, Unreadable> {
        // SAFETY: the caller's promise.
        unsafe { T::copy(raw, from) }.map(Box::new)
    }
}

/// An optional structure, behind a pointer in Vulkan.
impl<T: Member> Member for Option<T> {
    type Raw = *const T::Raw;

    fn hash(&self, hasher: &mut Hasher) {
        hash_all(self.as_slice(), hasher);
    }

    fn lower(&self, to: &mut Lowering) -> Result<Self::Raw, LoweringError> {
        to.array(self.as_slice())
    }

    unsafe fn copy(raw: &Self::Raw, from: &Copying) -> Result<Self, Unreadable> {
        // SAFETY: the caller's promise.
        unsafe { raw.as_ref().map(|raw| T::copy(raw, from)).transpose() }
    }
}

/// An entry point's name. Nearly all are `main`, which takes no memory.
impl Member for Cow<'static, CStr> {
    type Raw = *const c_char;

    fn hash(&self, hasher: &mut Hasher) {
        hasher.bytes(self.to_bytes_with_nul());
    }

    fn lower(&self, _: &mut Lowering) -> Result<Self::Raw, LoweringError> {
        Ok(self.as_ptr())
    }

    unsafe fn copy(raw: &Self::Raw, _: &Copying) -> Result<Self, Unreadable> {
        if raw.is_null() {
            return Err(Unreadable::Damaged(
                "a stage has no entry point name".into(),
            ));
        }
        // SAFETY: the caller's promise.
        Ok(entry_point(unsafe { CStr::from_ptr(*raw) }))
    }
}

pub(crate) fn entry_point(name: &CStr) -> Cow<'static, CStr> {
    if name == c"main" {
        Cow::Borrowed(c"main")
    } else {
        Cow::Owned(name.into())
    }
}

pub(crate) fn hash_all<T: Member>(items: &[T], hasher: &mut Hasher) {
    (items.len() as u32).hash(hasher);
    items.iter().for_each(|item| item.hash(hasher));
}
