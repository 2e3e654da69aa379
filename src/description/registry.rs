//! From a host's Vulkan create infos to descriptions.

use std::any::Any;

use ash::vk::{self, Handle};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::copy::Copying;
use super::library::{SHADER_PARTS, own_parts};
use super::member::Member;
use super::usage::Usage;
use super::{
    Compute, Description, Graphics, Library, Module, Object, Pass, PipelineLayout, Program,
    RayTracing, RenderPass, RenderPass2, Sampler, SetLayout, Specialization, Stage, Unreadable,
    YcbcrConversion, chain, left_out,
};

/// More than any device has. Bounds a count that Vulkan ignores.
const MOST_COLOR_ATTACHMENTS: u32 = 32;

/// Copies Vulkan create infos into descriptions. It knows the host objects of one device.
///
/// Describe each shader module, layout, render pass, immutable sampler and library once, after
/// creating it and before anything that names it. Pipelines of described objects can be recorded, and the host
/// may destroy those objects at any time. A handle that was not described is used as it is: the
/// host keeps it alive, and its pipelines are not recorded.
///
/// Drivers reuse handle values, so [`forget`](Self::forget) a handle before destroying its object.
#[derive(Default)]
pub struct Registry(RwLock<FxHashMap<(vk::ObjectType, u64), Box<dyn Any + Send + Sync>>>);

macro_rules! describers {
    ($($(#[$doc:meta])* $name:ident($handle:ident, $info:ident) -> $own:ident as $object:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// # Errors
        /// If a chained structure is unknown. The handle then counts as not described.
        ///
        /// # Safety
        /// `info` must be valid for the Vulkan call, and objects in it that were not described
        /// must outlive the pipelines that use this one.
        pub unsafe fn $name(&self, handle: vk::$handle, info: &vk::$info<'_>) -> Result<(), Unreadable> {
            self.forget(handle);
            // SAFETY: the caller's promise.
            let described: $own = unsafe { self.copy(info, Usage::default()) }?;
            self.insert(handle, Object::<$object>::from(described));
            Ok(())
        }
    )*};
}

impl Registry {
    /// A registry that knows no object.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says which program a module stands for. The handle may be any non-null value of the host's
    /// choice, so a translated program needs no real module.
    pub fn program(&self, handle: vk::ShaderModule, program: Program) {
        self.insert(handle, Module::from(program));
    }

    /// Says which library a pipeline handle stands for. Pipelines that link it get a library of the
    /// precompiler's own, so the handle may be any non-null value of the host's choice.
    pub fn library(&self, handle: vk::Pipeline, library: impl Into<Library>) {
        self.insert(handle, library.into());
    }

    /// Describes a shader module by copying its code.
    ///
    /// # Errors
    /// If the code is not whole words, or a chained structure is unknown.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateShaderModule`.
    pub unsafe fn shader_module(
        &self,
        handle: vk::ShaderModule,
        info: &vk::ShaderModuleCreateInfo<'_>,
    ) -> Result<(), Unreadable> {
        self.forget(handle);
        let from = Copying {
            registry: self,
            usage: Usage::default(),
        };
        // SAFETY: the caller's promise.
        let (chained, program) = unsafe { (chain::copy(info.p_next, &from)?, copy_code(info)?) };
        if let Some(extension) = chained.first() {
            return Err(left_out::refusal(extension.structure_type()));
        }
        self.program(handle, program);
        Ok(())
    }

    describers! {
        /// Describes a sampler.
        ///
        /// Pipelines get an identically defined copy of an immutable sampler. That is valid, but
        /// the validation layer of SDK 1.3.239 compares handles and reports it when drawing.
        sampler(Sampler, SamplerCreateInfo) -> Sampler as Sampler;
        /// Describes a sampler's conversion from YCbCr.
        ycbcr_conversion(SamplerYcbcrConversion, SamplerYcbcrConversionCreateInfo)
            -> YcbcrConversion as YcbcrConversion;
        /// Describes a descriptor set layout.
        set_layout(DescriptorSetLayout, DescriptorSetLayoutCreateInfo) -> SetLayout as SetLayout;
        /// Describes a pipeline layout.
        pipeline_layout(PipelineLayout, PipelineLayoutCreateInfo) -> PipelineLayout as PipelineLayout;
        /// Describes a render pass made by `vkCreateRenderPass`.
        render_pass(RenderPass, RenderPassCreateInfo) -> RenderPass as Pass;
        /// Describes a render pass made by `vkCreateRenderPass2`.
        render_pass2(RenderPass, RenderPassCreateInfo2) -> RenderPass2 as Pass;
    }

    /// Forgets a handle, described or not. Descriptions already made are unchanged.
    pub fn forget<H: Handle>(&self, handle: H) {
        self.forget_raw(H::TYPE, handle.as_raw());
    }

    /// [`forget`](Self::forget), for a handle whose type is known only at run time.
    pub(crate) fn forget_raw(&self, kind: vk::ObjectType, handle: u64) {
        // Dropped outside the lock: a translator's captures may call back.
        let _forgotten = self.0.write().remove(&(kind, handle));
    }

    /// Copies a compute pipeline. Derivation and creation feedback are dropped.
    ///
    /// # Errors
    /// If a chained structure is unknown, or no driver could read the pipeline.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateComputePipelines`. Objects in it that were not described
    /// must outlive the pipeline.
    pub unsafe fn compute(
        &self,
        info: &vk::ComputePipelineCreateInfo<'_>,
    ) -> Result<Description, Unreadable> {
        let usage = Usage::default();
        // SAFETY: the caller's promise.
        let description = unsafe {
            let layout: Object<PipelineLayout> = self.copy(&info.layout, usage)?;
            let state: Compute = self.copy(info, usage)?;
            Description::compute_with(self.stage(&info.stage)?, layout, state)
        };
        description.validated()
    }

    /// Copies a graphics or mesh pipeline, a library or a link, without following pointers that
    /// Vulkan ignores. Derivation and creation feedback are dropped.
    ///
    /// # Errors
    /// If a chained structure is unknown, or no driver could read the pipeline.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateGraphicsPipelines`. Objects in it that were not described
    /// must outlive the pipeline. If its render pass was not described, its depth-stencil and
    /// colour blend pointers must be null or valid even when the subpass has no such attachment.
    /// So must the states of its own parts, if it links a library that was not described.
    pub unsafe fn graphics(
        &self,
        info: &vk::GraphicsPipelineCreateInfo<'_>,
    ) -> Result<Description, Unreadable> {
        // SAFETY: the caller's promise; each copy follows only pointers that `usage` allows.
        let description = unsafe {
            let parts = parts_of(info);
            let stages = match parts.intersects(SHADER_PARTS) {
                true => self.stages(info.p_stages, info.stage_count)?,
                false => Vec::new(),
            };
            let least = Usage::least(parts, !info.render_pass.is_null());
            let usage = Usage::of(&self.copy(info, least)?, &stages);
            let mut state: Graphics = self.copy(info, usage)?;
            if let Some(blend) = state
                .color_blend
                .as_mut()
                .filter(|_| !usage.blend_attachments)
            {
                // Drivers still use the count when the entries are all dynamic.
                let count = (*info.p_color_blend_state)
                    .attachment_count
                    .min(MOST_COLOR_ATTACHMENTS);
                blend.attachments.resize(count as usize, Default::default());
            }
            let layout: Object<PipelineLayout> = match usage.layout {
                true => self.copy(&info.layout, usage)?,
                false => Object::default(),
            };
            Description::graphics(stages, layout, state)
        };
        description.validated()
    }

    /// Copies a ray tracing pipeline or library. Derivation and creation feedback are dropped.
    ///
    /// # Errors
    /// If a chained structure is unknown, a group replays a captured handle, or no driver could read
    /// the pipeline.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateRayTracingPipelinesKHR`. Objects in it that were not
    /// described must outlive the pipeline.
    pub unsafe fn ray_tracing(
        &self,
        info: &vk::RayTracingPipelineCreateInfoKHR<'_>,
    ) -> Result<Description, Unreadable> {
        let usage = Usage::default();
        // SAFETY: the caller's promise.
        let (stages, layout, state): (_, Object<PipelineLayout>, RayTracing) = unsafe {
            (
                self.stages(info.p_stages, info.stage_count)?,
                self.copy(&info.layout, usage)?,
                self.copy(info, usage)?,
            )
        };
        // SAFETY: each of these groups was just copied.
        let mut groups = (0..state.groups.len()).map(|index| unsafe { &*info.p_groups.add(index) });
        let description = Description::ray_tracing(stages, layout, state);
        let replay = vk::PipelineCreateFlags2KHR::RAY_TRACING_SHADER_GROUP_HANDLE_CAPTURE_REPLAY;
        if description.flags().contains(replay)
            && groups.any(|group| !group.p_shader_group_capture_replay_handle.is_null())
        {
            let reason = "a captured shader group handle, which serves one pipeline in one capture";
            return Err(Unreadable::Unsupported(reason.into()));
        }
        description.validated()
    }

    /// # Safety
    /// `first` must be null, or point to `count` valid stages.
    unsafe fn stages(
        &self,
        first: *const vk::PipelineShaderStageCreateInfo<'_>,
        count: u32,
    ) -> Result<Vec<Stage>, Unreadable> {
        let count = if first.is_null() { 0 } else { count as usize };
        // SAFETY: the caller's promise.
        (0..count)
            .map(|index| unsafe { self.stage(&*first.add(index)) })
            .collect()
    }

    /// # Safety
    /// `info` must be a valid stage.
    unsafe fn stage(
        &self,
        info: &vk::PipelineShaderStageCreateInfo<'_>,
    ) -> Result<Stage, Unreadable> {
        // SAFETY: the caller's promise; the sType says what the chained structure is.
        unsafe {
            let mut stage: Stage = self.copy(info, Usage::default())?;
            let chained = chain::find_raw::<vk::ShaderModuleCreateInfo>(info.p_next).as_ref();
            if let Some(module) = chained.filter(|_| info.module.is_null()) {
                stage.module = copy_code(module)?.into();
            }
            if let Some(constants) = &mut stage.specialization {
                clear_padding(constants);
            }
            Ok(stage)
        }
    }

    /// # Safety
    /// `R` must be `T::Raw` but for its lifetime, and valid as [`Member::copy`] asks.
    unsafe fn copy<T: Member, R>(&self, raw: &R, usage: Usage) -> Result<T, Unreadable> {
        // SAFETY: the caller's promise; the copy keeps no borrow.
        unsafe {
            T::copy(
                &*std::ptr::from_ref(raw).cast(),
                &Copying {
                    registry: self,
                    usage,
                },
            )
        }
    }

    fn insert<H: Handle>(&self, handle: H, known: impl Any + Send + Sync) {
        let _replaced = self
            .0
            .write()
            .insert((H::TYPE, handle.as_raw()), Box::new(known));
    }

    /// What a handle stands for. One that is new gets an identity until it is forgotten.
    pub(super) fn find<H: Handle, T>(&self, handle: H, bare: impl FnOnce() -> T) -> T
    where
        T: Any + Clone + Default + Send + Sync,
    {
        let id = (H::TYPE, handle.as_raw());
        if id.1 == 0 {
            return T::default();
        }
        let known = self
            .0
            .read()
            .get(&id)
            .and_then(|known| known.downcast_ref().cloned());
        known.unwrap_or_else(|| {
            let mut table = self.0.write();
            let known = table.entry(id).or_insert_with(|| Box::new(bare()));
            known.downcast_ref().cloned().unwrap_or_default()
        })
    }
}

/// The parts that a create info gives itself. They decide which of its pointers may be followed.
///
/// # Safety
/// `info` must have a valid chain.
unsafe fn parts_of(
    info: &vk::GraphicsPipelineCreateInfo<'_>,
) -> vk::GraphicsPipelineLibraryFlagsEXT {
    // SAFETY: the caller's promise; the sType says what each structure is.
    let (named, wide, linked) = unsafe {
        (
            chain::find_raw::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next).as_ref(),
            chain::find_raw::<vk::PipelineCreateFlags2CreateInfoKHR>(info.p_next).as_ref(),
            chain::find_raw::<vk::PipelineLibraryCreateInfoKHR>(info.p_next).as_ref(),
        )
    };
    let is_library = match wide {
        Some(wide) => wide.flags.contains(vk::PipelineCreateFlags2KHR::LIBRARY),
        None => info.flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR),
    };
    let links = linked.is_some_and(|linked| linked.library_count > 0);
    own_parts(named.map(|named| named.flags), is_library, links)
}

/// # Safety
/// `info` must point to its code.
unsafe fn copy_code(info: &vk::ShaderModuleCreateInfo<'_>) -> Result<Program, Unreadable> {
    if info.p_code.is_null() || !info.code_size.is_multiple_of(4) {
        return Err(Unreadable::Damaged(
            "a shader's code is null or not whole words".into(),
        ));
    }
    // SAFETY: the caller's promise. Hosts embed code as bytes, so it may not be aligned.
    let bytes = unsafe { std::slice::from_raw_parts(info.p_code.cast::<u8>(), info.code_size) };
    let words = bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u32::from_ne_bytes(*word));
    Ok(Program::new(words.collect::<std::sync::Arc<[u32]>>()))
}

/// A C structure's padding is garbage, which must not reach the key or a list.
fn clear_padding(constants: &mut Specialization) {
    let mut data = vec![0; constants.data.len()];
    for entry in &constants.map_entries {
        if let Some(bytes) = constants.bytes(entry) {
            data[entry.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
    }
    constants.data = data;
}
