//! What a pipeline layout, its set layouts and their samplers need.

use ash::vk::{self, DescriptorBindingFlags as B, DescriptorType as T};

use super::{Checked, Checker, Unreadable, within};
use crate::description::chain::find;
use crate::description::{Binding, PipelineLayout, Sampler, SetLayout, YcbcrConversion};

impl Checker<'_> {
    pub(super) fn pipeline_layout(&self, layout: &PipelineLayout) -> Checked {
        self.flags("VkPipelineLayoutCreateFlagBits", layout.flags.as_raw())?;
        self.chain(&layout.next)?;
        let has_gaps = layout.set_layouts.iter().any(|set| set.is_null());
        self.need_if(has_gaps, "a null set layout", "graphicsPipelineLibrary")?;
        let most = self.limits.max_bound_descriptor_sets;
        within(
            "descriptor sets",
            layout.set_layouts.len(),
            "maxBoundDescriptorSets",
            most,
        )?;
        for range in &layout.push_constant_ranges {
            let end = u64::from(range.offset) + u64::from(range.size);
            let most = self.limits.max_push_constants_size;
            within("bytes of push constants", end, "maxPushConstantsSize", most)?;
        }
        let sets = || layout.set_layouts.iter().filter_map(|set| set.get());
        sets().try_for_each(|set| self.set_layout(set))?;
        // MoltenVK promises far fewer descriptors than it takes, and hosts rely on that.
        if !self.on_moltenvk {
            let late = vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL;
            let early_sets = sets().filter(|set| !set.flags.contains(late));
            self.descriptor_counts(early_sets, ordinary_limits(self.limits))?;
            if let Some(limits) = &self.support.descriptor_indexing {
                let (late, early) = (
                    update_after_bind_limits(limits),
                    ordinary_limits(self.limits),
                );
                self.descriptor_counts(
                    sets(),
                    std::array::from_fn(|kind| late[kind].max(early[kind])),
                )?;
            }
        }
        Ok(())
    }

    fn descriptor_counts<'a>(
        &self,
        sets: impl Iterator<Item = &'a SetLayout> + Clone,
        limits: [u32; 5],
    ) -> Checked {
        COUNTED
            .into_iter()
            .zip(limits)
            .try_for_each(|((what, types), most)| {
                let bindings = sets.clone().flat_map(|set| &set.bindings);
                let counted = bindings.filter(|binding| types.contains(&binding.descriptor_type));
                let count: u64 = counted
                    .map(|binding| u64::from(binding.descriptor_count))
                    .sum();
                within(what, count, "the limit", most)
            })
    }

    fn set_layout(&self, set: &SetLayout) -> Checked {
        type Flags = vk::DescriptorSetLayoutCreateFlags;
        self.flags("VkDescriptorSetLayoutCreateFlagBits", set.flags.as_raw())?;
        self.chain(&set.next)?;
        if let Some(push) = self
            .support
            .push_descriptors
            .filter(|_| set.flags.contains(Flags::PUSH_DESCRIPTOR_KHR))
        {
            let count: u64 = set
                .bindings
                .iter()
                .map(|binding| u64::from(binding.descriptor_count))
                .sum();
            within(
                "push descriptors",
                count,
                "maxPushDescriptors",
                push.max_push_descriptors,
            )?;
        }
        for binding in &set.bindings {
            let kind = binding.descriptor_type;
            self.value("VkDescriptorType", kind.as_raw())?;
            self.need_if(
                kind == T::INLINE_UNIFORM_BLOCK,
                "an inline uniform block",
                "inlineUniformBlock",
            )?;
            self.need_if(
                kind == T::MUTABLE_EXT,
                "a mutable descriptor",
                "mutableDescriptorType",
            )?;
            let mut samplers = binding
                .immutable_samplers
                .iter()
                .filter_map(|sampler| sampler.get());
            samplers.try_for_each(|sampler| self.sampler(sampler))?;
        }
        let flags = find!(set.next, BindingFlags).map_or(&[][..], |all| &all.binding_flags);
        (set.bindings.iter().zip(flags))
            .try_for_each(|(binding, &flags)| self.binding_flags(binding, flags))
    }

    fn binding_flags(&self, binding: &Binding, flags: B) -> Checked {
        let after_bind = match binding.descriptor_type {
            T::SAMPLER | T::COMBINED_IMAGE_SAMPLER | T::SAMPLED_IMAGE => {
                "descriptorBindingSampledImageUpdateAfterBind"
            }
            T::STORAGE_IMAGE => "descriptorBindingStorageImageUpdateAfterBind",
            T::UNIFORM_BUFFER => "descriptorBindingUniformBufferUpdateAfterBind",
            T::STORAGE_BUFFER => "descriptorBindingStorageBufferUpdateAfterBind",
            T::UNIFORM_TEXEL_BUFFER => "descriptorBindingUniformTexelBufferUpdateAfterBind",
            T::STORAGE_TEXEL_BUFFER => "descriptorBindingStorageTexelBufferUpdateAfterBind",
            T::INLINE_UNIFORM_BLOCK => "descriptorBindingInlineUniformBlockUpdateAfterBind",
            T::ACCELERATION_STRUCTURE_KHR => {
                "descriptorBindingAccelerationStructureUpdateAfterBind"
            }
            _ => "VK_VERSION_1_0",
        };
        let needs = [
            (B::UPDATE_AFTER_BIND, after_bind),
            (
                B::UPDATE_UNUSED_WHILE_PENDING,
                "descriptorBindingUpdateUnusedWhilePending",
            ),
            (B::PARTIALLY_BOUND, "descriptorBindingPartiallyBound"),
            (
                B::VARIABLE_DESCRIPTOR_COUNT,
                "descriptorBindingVariableDescriptorCount",
            ),
        ];
        let mut used = needs.into_iter().filter(|(flag, _)| flags.contains(*flag));
        used.try_for_each(|(flag, needs)| {
            self.need(format_args!("the binding flag {flag:?}"), needs)
        })
    }

    pub(super) fn conversion(&self, conversion: &YcbcrConversion) -> Checked {
        type Features = vk::FormatFeatureFlags;
        self.chain(&conversion.next)?;
        self.value(
            "VkSamplerYcbcrModelConversion",
            conversion.ycbcr_model.as_raw(),
        )?;
        self.value("VkSamplerYcbcrRange", conversion.ycbcr_range.as_raw())?;
        self.value("VkFilter", conversion.chroma_filter.as_raw())?;
        self.value("VkChromaLocation", conversion.x_chroma_offset.as_raw())?;
        self.value("VkChromaLocation", conversion.y_chroma_offset.as_raw())?;
        for swizzle in conversion.components.0 {
            self.value("VkComponentSwizzle", swizzle.as_raw())?;
        }
        if conversion.format == vk::Format::UNDEFINED {
            return Err(Unreadable::Damaged("a conversion has no format".into()));
        }
        self.format(
            conversion.format,
            "the source of a conversion",
            |properties| {
                (properties.optimal_tiling_features | properties.linear_tiling_features).intersects(
                    Features::MIDPOINT_CHROMA_SAMPLES | Features::COSITED_CHROMA_SAMPLES,
                )
            },
        )
    }

    pub(super) fn sampler(&self, sampler: &Sampler) -> Checked {
        self.flags("VkSamplerCreateFlagBits", sampler.flags.as_raw())?;
        self.chain(&sampler.next)?;
        self.value("VkFilter", sampler.mag_filter.as_raw())?;
        self.value("VkFilter", sampler.min_filter.as_raw())?;
        for mode in [
            sampler.address_mode_u,
            sampler.address_mode_v,
            sampler.address_mode_w,
        ] {
            self.value("VkSamplerAddressMode", mode.as_raw())?;
            if mode == vk::SamplerAddressMode::CLAMP_TO_BORDER {
                self.value("VkBorderColor", sampler.border_color.as_raw())?;
            }
        }
        self.need_if(
            sampler.anisotropy_enable,
            "anisotropic filtering",
            "samplerAnisotropy",
        )
    }
}

/// The kinds of descriptor that a layout has a limit on.
const COUNTED: [(&str, &[T]); 5] = [
    ("samplers", &[T::SAMPLER, T::COMBINED_IMAGE_SAMPLER]),
    (
        "sampled images",
        &[
            T::SAMPLED_IMAGE,
            T::COMBINED_IMAGE_SAMPLER,
            T::UNIFORM_TEXEL_BUFFER,
        ],
    ),
    (
        "storage images",
        &[T::STORAGE_IMAGE, T::STORAGE_TEXEL_BUFFER],
    ),
    ("uniform buffers", &[T::UNIFORM_BUFFER]),
    ("storage buffers", &[T::STORAGE_BUFFER]),
];

fn ordinary_limits(limits: &vk::PhysicalDeviceLimits) -> [u32; 5] {
    [
        limits.max_descriptor_set_samplers,
        limits.max_descriptor_set_sampled_images,
        limits.max_descriptor_set_storage_images,
        limits.max_descriptor_set_uniform_buffers,
        limits.max_descriptor_set_storage_buffers,
    ]
}

fn update_after_bind_limits(limits: &vk::PhysicalDeviceDescriptorIndexingProperties) -> [u32; 5] {
    [
        limits.max_descriptor_set_update_after_bind_samplers,
        limits.max_descriptor_set_update_after_bind_sampled_images,
        limits.max_descriptor_set_update_after_bind_storage_images,
        limits.max_descriptor_set_update_after_bind_uniform_buffers,
        limits.max_descriptor_set_update_after_bind_storage_buffers,
    ]
}
