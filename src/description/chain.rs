//! `pNext` chains.

use std::ffi::c_void;

use ash::vk::{self, TaggedStructure};

use super::copy::Copying;
use super::create::{Lowering, LoweringError};
use super::key::Hasher;
use super::left_out;
use super::member::Member;
use super::*;

/// No valid chain is this long, since no structure may repeat; a cyclic one is.
const LONGEST_CHAIN: usize = 4096;

macro_rules! extensions {
    ($($name:ident)*) => {
        /// A structure in a `next` chain. Each converts into it with `into()`.
        #[derive(Clone, Debug)]
        #[non_exhaustive]
        pub enum Extension {$(
            #[doc = concat!("See [`", stringify!($name), "`].")]
            $name($name),
        )*}

        $(impl From<$name> for Extension {
            fn from(structure: $name) -> Self {
                Self::$name(structure)
            }
        })*

        impl Extension {
            #[cfg(test)]
            pub(super) const ALL: &[(&str, vk::StructureType)] =
                &[$((stringify!($name), <$name as Member>::Raw::STRUCTURE_TYPE)),*];

            /// The structure's `sType`.
            pub(crate) fn structure_type(&self) -> vk::StructureType {
                match self {
                    $(Self::$name(_) => <$name as Member>::Raw::STRUCTURE_TYPE,)*
                }
            }

            fn hash(&self, hasher: &mut Hasher) {
                match self {
                    $(Self::$name(structure) => structure.hash(hasher),)*
                }
            }

            fn lower(&self, to: &mut Lowering) -> Result<*mut c_void, LoweringError> {
                match self {$(
                    Self::$name(structure) => {
                        let raw = structure.lower(to)?;
                        Ok(to.keep(vec![raw]).cast())
                    }
                )*}
            }

            /// # Safety
            /// `raw` must point to a valid structure of type `kind`.
            unsafe fn copy(
                kind: vk::StructureType,
                raw: *const c_void,
                from: &Copying,
            ) -> Result<Self, Unreadable> {
                $(if kind == <$name as Member>::Raw::STRUCTURE_TYPE {
                    // SAFETY: the caller's promise.
                    return unsafe { $name::copy(&*raw.cast(), from) }.map(Self::$name);
                })*
                Err(left_out::refusal(kind))
            }
        }

        crate::description::json::json_extensions!($($name)*);
    };
}

extensions! {
    Rendering Flags2 Robustness FragmentShadingRate DiscardRectangles AttachmentLocations
    InputAttachmentIndices RequiredSubgroupSize BindingFlags MutableDescriptorTypes
    VertexDivisors DomainOrigin DepthClipControl DepthClip RasterizationStream
    ConservativeRasterization LineRasterization ProvokingVertex DepthBiasRepresentation
    ColorWrite AdvancedBlend ReductionMode CustomBorderColor BorderColorMapping Multiview
    InputAttachmentAspects FragmentDensityMap CreationControl DepthStencilResolve
    ShadingRateAttachment RenderToSingleSampled StencilLayouts ReferenceStencilLayout Barrier2
    SampleLocations Libraries LibraryParts SamplerConversion Mappings CustomResolve
    DepthClampControl Barrier3

    RasterizationOrder CompilerControl AttachmentSamples WScaling ViewportSwizzles
    ExclusiveScissors ShadingRateImage CoarseSampleOrders CoverageToColor CoverageModulation
    CoverageReduction RepresentativeFragment NamedShadingRate PerViewAttributes CubicWeights
    BlockMatchWindow Degamma Clusters PushConstantBank TileMemorySize TileShading DensityMapLayers
}

/// The first structure of a kind in a chain.
macro_rules! find {
    (mut $chain:expr, $name:ident) => {
        $crate::description::chain::find!(among $chain.iter_mut(), $name)
    };
    (among $links:expr, $name:ident) => {
        $links.find_map(|extension| match extension {
            $crate::description::Extension::$name(found) => Some(found),
            _ => None,
        })
    };
    ($chain:expr, $name:ident) => {
        $crate::description::chain::find!(among $chain.iter(), $name)
    };
}
pub(crate) use find;

pub(super) fn hash(chain: &[Extension], hasher: &mut Hasher) {
    (chain.len() as u32).hash(hasher);
    for extension in chain {
        extension.structure_type().hash(hasher);
        extension.hash(hasher);
    }
}

pub(super) fn lower(
    chain: &[Extension],
    to: &mut Lowering,
) -> Result<*const c_void, LoweringError> {
    let mut next = std::ptr::null_mut();
    for (index, extension) in chain.iter().enumerate().rev() {
        // A driver might read the twin that was not checked.
        let kind = extension.structure_type();
        if chain[..index]
            .iter()
            .any(|other| other.structure_type() == kind)
        {
            return Err(LoweringError::invalid(format!(
                "a chain holds {kind:?} twice"
            )));
        }
        let raw = extension.lower(to)?.cast::<vk::BaseOutStructure>();
        // SAFETY: `to` keeps the structure, which starts like every chained one.
        unsafe { (*raw).p_next = next };
        next = raw;
    }
    Ok(next.cast())
}

/// The structures of a chain in Vulkan's form.
///
/// # Safety
/// `first` must be null or the start of a chain that outlives the iterator.
pub(crate) unsafe fn walk<'a>(
    first: *const c_void,
) -> impl Iterator<Item = (vk::StructureType, *mut vk::BaseOutStructure<'a>)> {
    let mut next = first.cast::<vk::BaseOutStructure>().cast_mut();
    std::iter::from_fn(move || {
        // SAFETY: every link of a valid chain starts with this header.
        let (header, link) = (unsafe { next.as_ref() }?, next);
        next = header.p_next;
        Some((header.s_type, link))
    })
    .take(LONGEST_CHAIN)
}

/// The first `T` of a chain in Vulkan's form, or null.
///
/// # Safety
/// `first` must be null or the start of a valid chain.
pub(crate) unsafe fn find_raw<T: TaggedStructure>(first: *const c_void) -> *mut T {
    // SAFETY: the caller's promise.
    let found = unsafe { walk(first) }.find(|(kind, _)| *kind == T::STRUCTURE_TYPE);
    found.map_or(std::ptr::null_mut(), |(_, link)| link.cast())
}

/// # Safety
/// `first` must be null or the start of a valid chain.
pub(super) unsafe fn copy(
    first: *const c_void,
    from: &Copying,
) -> Result<Vec<Extension>, Unreadable> {
    // SAFETY: the caller's promise.
    unsafe {
        walk(first)
            .filter(|(kind, _)| !left_out::NOT_STATE.contains(kind) && from.usage.reads(*kind))
            .map(|(kind, raw)| Extension::copy(kind, raw.cast(), from))
            .collect()
    }
}
