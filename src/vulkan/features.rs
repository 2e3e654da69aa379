//! Chains of feature structures, handled by their layout so that those newer than ash work too.

use std::ffi::c_void;
use std::slice;

use ash::vk;

use super::registry::{FeatureStructure, REGISTRY};
use super::support::Names;
use crate::description::chain::walk;

const HEADER: usize = size_of::<vk::BaseOutStructure>();

/// Every feature structure of a device, with `VkPhysicalDeviceFeatures2` first.
pub(super) struct FeatureChain {
    /// `u64` gives a structure its alignment.
    links: Vec<(&'static FeatureStructure, Vec<u64>)>,
}

impl FeatureChain {
    /// The structures that a device with these versions and extensions takes, all features off.
    pub fn new(names: &Names) -> Self {
        let structures = REGISTRY.feature_structures.iter();
        let links = structures
            .filter(|structure| names.meet(structure.needs) && !names.has(structure.replaced_in))
            .map(|structure| {
                let bytes = HEADER + structure.fields().count() * size_of::<vk::Bool32>();
                (structure, vec![0; bytes.div_ceil(size_of::<u64>())])
            });
        Self {
            links: links.collect(),
        }
    }

    /// Links the structures. The pointer is good until the chain is next used.
    pub fn head(&mut self) -> *mut vk::PhysicalDeviceFeatures2<'_> {
        let mut next: *mut vk::BaseOutStructure = std::ptr::null_mut();
        for (structure, memory) in self.links.iter_mut().rev() {
            let link = memory.as_mut_ptr().cast::<vk::BaseOutStructure>();
            // SAFETY: `memory` is aligned for the header and larger than it.
            unsafe { ((*link).s_type, (*link).p_next) = (structure.s_type, next) };
            next = link;
        }
        next.cast()
    }

    /// Turns off each feature that `keep` declines.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        for (structure, memory) in &mut self.links {
            let flags = &mut bytemuck::cast_slice_mut::<_, vk::Bool32>(memory)[HEADER / 4..];
            for (field, flag) in structure.fields().zip(flags) {
                *flag &= vk::Bool32::from(keep(field));
            }
        }
    }
}

/// The names of the features that are on in a chain.
///
/// # Safety
/// `first` is null or starts a valid chain.
pub(super) unsafe fn named(first: *const c_void) -> Vec<&'static str> {
    let mut on = Vec::new();
    // SAFETY: the caller's promise.
    for (s_type, link) in unsafe { walk(first) } {
        if let Some(structure) = REGISTRY
            .feature_structures
            .iter()
            .find(|s| s.s_type == s_type)
        {
            // SAFETY: its `sType` says that the link has one flag for each field after the header.
            let flags: &[vk::Bool32] = unsafe {
                slice::from_raw_parts(link.byte_add(HEADER).cast(), structure.fields().count())
            };
            let fields = structure.fields().zip(flags);
            on.extend(
                fields
                    .filter(|(_, flag)| **flag != vk::FALSE)
                    .map(|(field, _)| field),
            );
        }
    }
    on
}

/// The names of the Vulkan 1.0 features that are on.
pub(super) fn named_core(features: vk::PhysicalDeviceFeatures) -> Vec<&'static str> {
    let chain = vk::PhysicalDeviceFeatures2::default().features(features);
    // SAFETY: a chain of one structure.
    unsafe { named((&raw const chain).cast()) }
}
