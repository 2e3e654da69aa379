//! From a description to Vulkan's structures, and to a pipeline.

use std::any::Any;
use std::sync::Arc;

use ash::vk::{self, Handle};

use super::commands::Commands;
use super::member::Member;
use super::object::Kind;
use super::objects::{Held, Objects};
use super::{Description, State, Unreadable, rules};

/// Why a description did not become Vulkan's structures.
pub(crate) enum LoweringError {
    Description(Unreadable),
    Driver(vk::Result),
}

impl LoweringError {
    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::Description(Unreadable::Damaged(reason.into()))
    }

    /// For a check that no driver had a part in.
    fn reason(checked: Result<(), Self>) -> Result<(), Unreadable> {
        match checked {
            Err(Self::Description(reason)) => Err(reason),
            Ok(()) | Err(Self::Driver(_)) => Ok(()),
        }
    }
}

impl From<vk::Result> for LoweringError {
    fn from(result: vk::Result) -> Self {
        Self::Driver(result)
    }
}

/// Owns what lowered structures point to and refer to, until it is dropped.
/// Without a device, lowering only checks.
#[derive(Default)]
pub(crate) struct Lowering<'a> {
    target: Option<(&'a ash::Device, &'a Objects)>,
    arrays: Vec<Box<dyn Any>>,
    held: Held,
    modules: Vec<vk::ShaderModule>,
    /// The key and the handle of each described library that the pipeline links.
    libraries: Vec<(u64, vk::Pipeline)>,
}

impl<'a> Lowering<'a> {
    fn on(device: &'a ash::Device, objects: &'a Objects) -> Self {
        let mut lowering = Self::default();
        lowering.target = Some((device, objects));
        lowering
    }

    pub fn device(&self) -> Option<&'a ash::Device> {
        self.target.map(|(device, _)| device)
    }

    pub fn commands(&self) -> Option<&'a Commands> {
        self.target.map(|(_, objects)| &objects.commands)
    }

    /// `built` has a handle for each of the description's libraries.
    pub fn link(
        &mut self,
        description: &Description,
        built: impl IntoIterator<Item = vk::Pipeline>,
    ) {
        let keys = description.libraries().map(|library| library.key());
        self.libraries = keys.zip(built).collect();
    }

    pub fn library(&self, key: u64) -> Result<vk::Pipeline, LoweringError> {
        let found = self.libraries.iter().find(|(known, _)| *known == key);
        let astray = || LoweringError::invalid("a library is named where none can be linked");
        found.map(|&(_, handle)| handle).ok_or_else(astray)
    }

    pub fn keep<T: 'static>(&mut self, mut items: Vec<T>) -> *mut T {
        let pointer = items.as_mut_ptr();
        self.arrays.push(Box::new(items));
        pointer
    }

    /// Null if there are no items.
    pub fn array<T: Member>(&mut self, items: &[T]) -> Result<*const T::Raw, LoweringError> {
        if items.is_empty() {
            return Ok(std::ptr::null());
        }
        let lowered = items
            .iter()
            .map(|item| item.lower(self))
            .collect::<Result<_, _>>()?;
        Ok(self.keep(lowered))
    }

    /// The shared object for a description, made if there is none.
    pub fn object<T: Kind>(&mut self, key: u64, described: &T) -> Result<T::Handle, LoweringError> {
        let Some((device, objects)) = self.target else {
            return described.create(self);
        };
        let id = (T::Handle::TYPE, key);
        let raw = match objects.acquire(id) {
            Some(raw) => raw,
            None => {
                let mut own = Lowering::on(device, objects);
                let raw = described.create(&mut own)?.as_raw();
                // SAFETY: it was just made on this device.
                unsafe { objects.insert(device, id, raw, std::mem::take(&mut own.held)) }
            }
        };
        self.held.push(id);
        Ok(Handle::from_raw(raw))
    }
}

impl Drop for Lowering<'_> {
    fn drop(&mut self) {
        if let Some((device, objects)) = self.target {
            // SAFETY: these are ours, and the create call that used them is over.
            unsafe {
                for &module in &self.modules {
                    device.destroy_shader_module(module, None);
                }
                objects.release(device, &self.held);
            }
        }
    }
}

/// A pipeline, with references to the shared objects that it was made with.
#[derive(Debug)]
pub(crate) struct Built {
    pub pipeline: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    held: Held,
}

impl Built {
    /// # Safety
    /// `device` and `objects` must be those it was made with, and the pipeline no longer in use.
    pub unsafe fn destroy(self, device: &ash::Device, objects: &Objects) {
        // SAFETY: the caller's promise.
        unsafe {
            device.destroy_pipeline(self.pipeline, None);
            objects.release(device, &self.held);
        }
    }
}

impl Description {
    /// Checks that a driver can read the description: counts match arrays, indices are in range,
    /// and no state that it reads is missing. This is not all of Vulkan's valid usage.
    /// Its libraries must fit together, and each has a check of its own.
    ///
    /// # Errors
    /// The first fault. Such a description reaches no driver that it could crash.
    pub fn validate(&self) -> Result<(), Unreadable> {
        self.validate_structure()?;
        LoweringError::reason(rules::inputs_and_outputs(self))
    }

    /// The part of [`validate`](Self::validate) that every driver needs.
    pub(crate) fn validate_structure(&self) -> Result<(), Unreadable> {
        if self.is_validated {
            return Ok(());
        }
        let check = |to: &mut Lowering| {
            rules::pipeline(self)?;
            to.link(self, std::iter::repeat(vk::Pipeline::null()));
            to.array(self.stages())?;
            self.layout().lower(to)?;
            match self.state() {
                State::Graphics(state) => state.lower(to).map(drop),
                State::Compute(state) => state.lower(to).map(drop),
                State::RayTracing(state) => state.lower(to).map(drop),
            }
        };
        LoweringError::reason(check(&mut Lowering::default()))
    }

    /// Itself if its structure is valid, which it then remembers.
    pub(crate) fn validated(mut self) -> Result<Self, Unreadable> {
        self.validate_structure()?;
        self.is_validated = true;
        Ok(self)
    }

    /// Makes the pipeline. `code` has the words of each stage that holds a program, and
    /// `libraries` the pipeline of each of its [`libraries`](Self::libraries).
    /// A description whose structure is not valid gives `ERROR_VALIDATION_FAILED_EXT`.
    ///
    /// # Safety
    /// The device must support the description and its code. `objects` and `cache` must be its own.
    /// The libraries must have been made on it from their descriptions, and outlive the result.
    pub(crate) unsafe fn create(
        &self,
        device: &ash::Device,
        objects: &Objects,
        cache: vk::PipelineCache,
        code: &[Option<Arc<[u32]>>],
        libraries: &[vk::Pipeline],
    ) -> Result<Built, vk::Result> {
        let mut to = Lowering::on(device, objects);
        to.link(self, libraries.iter().copied());
        // SAFETY: the caller's promise.
        unsafe { self.create_with(device, &objects.commands, &mut to, cache, code) }.map_err(
            |refusal| match refusal {
                LoweringError::Description(_) => vk::Result::ERROR_VALIDATION_FAILED_EXT,
                LoweringError::Driver(result) => result,
            },
        )
    }

    /// # Safety
    /// As for [`create`](Self::create).
    unsafe fn create_with(
        &self,
        device: &ash::Device,
        commands: &Commands,
        to: &mut Lowering,
        cache: vk::PipelineCache,
        code: &[Option<Arc<[u32]>>],
    ) -> Result<Built, LoweringError> {
        rules::pipeline(self)?;
        let layout = self.layout().lower(to)?;
        let mut stages = Vec::with_capacity(self.stages().len());
        for (index, stage) in self.stages().iter().enumerate() {
            let mut raw = stage.lower(to)?;
            if stage.program().is_some() {
                let words = code.get(index).and_then(Option::as_deref);
                let words = words.ok_or_else(|| LoweringError::invalid("a stage has no code"))?;
                let info = vk::ShaderModuleCreateInfo::default().code(words);
                // SAFETY: the caller checked the code.
                raw.module = unsafe { device.create_shader_module(&info, None) }?;
                to.modules.push(raw.module);
            }
            stages.push(raw);
        }
        // Vulkan sets the handle of a pipeline that failed to null, so there is nothing to destroy.
        let only =
            |made: Result<Vec<_>, (_, vk::Result)>| made.map(|all| all[0]).map_err(|it| it.1);
        // With no stages, the pointer to them stays null.
        let stage_count = stages.len() as u32;
        let p_stages = stages.first().map_or(std::ptr::null(), |_| stages.as_ptr());
        // SAFETY: `self`, `stages` and `to` keep what the infos point to.
        let pipeline = unsafe {
            match self.state() {
                State::Graphics(state) => {
                    let mut info = state.lower(to)?.layout(layout).base_pipeline_index(-1);
                    (info.stage_count, info.p_stages) = (stage_count, p_stages);
                    only(device.create_graphics_pipelines(cache, &[info], None))
                }
                State::Compute(state) => {
                    let info = state.lower(to)?.layout(layout).base_pipeline_index(-1);
                    only(device.create_compute_pipelines(cache, &[info.stage(stages[0])], None))
                }
                State::RayTracing(state) => {
                    let mut info = state.lower(to)?.layout(layout).base_pipeline_index(-1);
                    (info.stage_count, info.p_stages) = (stage_count, p_stages);
                    commands.create_ray_tracing(device, cache, &info)
                }
            }
        }?;
        if pipeline.is_null() {
            return Err(vk::Result::ERROR_UNKNOWN.into());
        }
        Ok(Built {
            pipeline,
            layout,
            held: std::mem::take(&mut to.held),
        })
    }
}
