//! Vulkan's side of the real-time model, shared by the mock driver and the layer.

use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk::{self, Handle};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::live::{LiveService, Report};
use super::machine::{Machine, ProgramCost};
use super::model::{Compile, Fault, Model, Persona};
use super::service::{Call, CallError, Home, Stage, Step};
use crate::description::Program;
use crate::description::chain::find_raw;

/// Turns a driver's Vulkan calls into calls on the modelled service, and its failures into
/// MoltenVK's messages.
pub struct Compiler {
    model: Model,
    service: LiveService,
    modules: Mutex<FxHashMap<vk::ShaderModule, (u64, ProgramCost)>>,
    messengers: Mutex<FxHashMap<vk::DebugUtilsMessengerEXT, Messenger>>,
    compiles: AtomicU64,
    inline_modules: AtomicU64,
}

struct Messenger {
    callback: vk::PFN_vkDebugUtilsMessengerCallbackEXT,
    user_data: usize,
}

const SEVERITY: vk::DebugUtilsMessageSeverityFlagsEXT =
    vk::DebugUtilsMessageSeverityFlagsEXT::ERROR;
const KIND: vk::DebugUtilsMessageTypeFlagsEXT = vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION;

impl Compiler {
    /// Starts the model's clock.
    pub fn new(model: Model) -> Self {
        let locks = model.machine.locks && model.persona == Persona::MoltenVk;
        Self {
            service: LiveService::new(
                Machine {
                    locks,
                    ..model.machine
                },
                model.speed,
            ),
            model,
            modules: Mutex::default(),
            messengers: Mutex::default(),
            compiles: AtomicU64::new(0),
            inline_modules: AtomicU64::new(0),
        }
    }

    /// Notes a new shader module.
    ///
    /// # Safety
    ///
    /// `info` is valid for `vkCreateShaderModule`.
    pub unsafe fn add_module(&self, module: vk::ShaderModule, info: &vk::ShaderModuleCreateInfo) {
        // SAFETY: the caller's promise.
        let program = unsafe { self.read_module(info) };
        self.modules.lock().insert(module, program);
    }

    /// Forgets a module and its libraries.
    pub fn remove_module(&self, module: vk::ShaderModule) {
        self.modules.lock().remove(&module);
        self.service.forget(Home::Module(module.as_raw()));
    }

    /// Forgets a cache's libraries.
    pub fn remove_cache(&self, cache: vk::PipelineCache) {
        self.service.forget(Home::Cache(cache.as_raw()));
    }

    /// Sends failures to this messenger, if it asks for errors.
    ///
    /// # Safety
    ///
    /// Its callback may be called with its user data, on any thread, until it is removed.
    pub unsafe fn add_messenger(
        &self,
        messenger: vk::DebugUtilsMessengerEXT,
        info: &vk::DebugUtilsMessengerCreateInfoEXT,
    ) {
        if info.message_severity.contains(SEVERITY) && info.message_type.contains(KIND) {
            let user_data = info.p_user_data.expose_provenance();
            self.messengers.lock().insert(
                messenger,
                Messenger {
                    callback: info.pfn_user_callback,
                    user_data,
                },
            );
        }
    }

    /// Stops sending to a messenger.
    pub fn remove_messenger(&self, messenger: vk::DebugUtilsMessengerEXT) {
        self.messengers.lock().remove(&messenger);
    }

    /// Sleeps for as long as the model takes to compile one pipeline.
    ///
    /// # Safety
    ///
    /// `stages` are valid for `vkCreate*Pipelines`.
    pub unsafe fn compile(
        &self,
        cache: vk::PipelineCache,
        stages: &[vk::PipelineShaderStageCreateInfo],
    ) -> Result<(), vk::Result> {
        // SAFETY: the caller's promise.
        let found = stages
            .iter()
            .filter_map(|stage| unsafe { self.read_stage(cache, stage) });
        let mut call = Call {
            stages: found.collect(),
            fault: None,
        };
        let programs: Vec<u64> = call.stages.iter().map(|stage| stage.program).collect();
        let index = self.compiles.fetch_add(1, Ordering::Relaxed);
        let is_compute = stages
            .iter()
            .any(|stage| stage.stage == vk::ShaderStageFlags::COMPUTE);
        let (pipeline, stage) = if is_compute {
            ("Compute", "Compute")
        } else {
            ("Render", "Vertex")
        };
        let no_function = || {
            format!(
                "{stage} shader function could not be compiled into pipeline. See previous logged error."
            )
        };

        call.fault = (self.model.faults)(&Compile {
            index,
            programs: &programs,
            cache,
        });
        match call.fault {
            None | Some(Fault::ServiceDies | Fault::Hangs) => {}
            Some(Fault::Returns(code)) => return Err(code),
            Some(Fault::Refused) => {
                let cause = "Shader library compile failed (Error code 3):\nprogram_source:1:1: error: refused by the model.";
                return Err(self.fail(&[cause.into(), no_function()]));
            }
        }
        self.service.call(&call).map_err(|error| {
            if self.model.persona == Persona::Plain {
                call.stages
                    .iter()
                    .for_each(|stage| self.service.forget(stage.home));
            }
            let lost = |step: &str| {
                format!(
                    "{step} compile failed (Error code 2):\nCompiler encountered an internal error."
                )
            };
            match error {
                CallError::Lost(Step::Library) => {
                    self.fail(&[lost("Shader library"), no_function()])
                }
                CallError::Lost(Step::Specialization) => {
                    self.fail(&[lost("Function specialization"), no_function()])
                }
                CallError::Lost(Step::State) => self.fail(&[lost(&format!("{pipeline} pipeline"))]),
                CallError::FailedLibrary => self.fail(&[no_function()]),
            }
        })
    }

    /// Writes the persona's name and version over a device's.
    ///
    /// # Safety
    ///
    /// `properties` has a valid chain.
    pub unsafe fn introduce(&self, properties: &mut vk::PhysicalDeviceProperties2) {
        let (id, name): (_, &CStr) = match self.model.persona {
            Persona::MoltenVk => (vk::DriverId::MOLTENVK, c"MoltenVK"),
            Persona::Plain => (vk::DriverId::MESA_LLVMPIPE, c"Model"),
        };
        // MoltenVK's version is decimal.
        properties.properties.driver_version = 10402;
        let Ok(driver) = vk::PhysicalDeviceDriverProperties::default()
            .driver_name(name)
            .and_then(|driver| driver.driver_info(c"1.4.2 (a model)"))
        else {
            return;
        };
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(out) =
                find_raw::<vk::PhysicalDeviceDriverProperties>(properties.p_next).as_mut()
            {
                (out.driver_id, out.driver_name, out.driver_info) =
                    (id, driver.driver_name, driver.driver_info);
            }
            if let Some(out) =
                find_raw::<vk::PhysicalDeviceVulkan12Properties>(properties.p_next).as_mut()
            {
                (out.driver_id, out.driver_name, out.driver_info) =
                    (id, driver.driver_name, driver.driver_info);
            }
        }
    }

    /// Kills the service: running compiles fail, hung ones included.
    pub fn kill_service(&self) {
        self.service.crash();
    }

    pub(super) fn persona(&self) -> Persona {
        self.model.persona
    }

    /// Ends the messengers, which can no longer be removed, and every compile in the service.
    pub(super) fn retire(&self) {
        self.messengers.lock().clear();
        self.service.retire();
    }

    /// Compiles that are running, or waiting for a lock or a connection.
    pub fn in_flight(&self) -> usize {
        self.service.calls_in_flight()
    }

    /// Counts and the bound, so far.
    pub fn report(&self) -> Report {
        self.service.report()
    }

    unsafe fn read_module(&self, info: &vk::ShaderModuleCreateInfo) -> (u64, ProgramCost) {
        // SAFETY: a valid `info` points at `code_size` bytes of words.
        let words = unsafe { std::slice::from_raw_parts(info.p_code, info.code_size / 4) };
        let key = Program::new(words).key();
        (key, (self.model.costs)(key, words))
    }

    unsafe fn read_stage(
        &self,
        cache: vk::PipelineCache,
        stage: &vk::PipelineShaderStageCreateInfo,
    ) -> Option<Stage> {
        // SAFETY: a valid stage has a valid chain, which holds the code if it has no module.
        let inline = unsafe { find_raw::<vk::ShaderModuleCreateInfo>(stage.p_next).as_ref() };
        let module = stage.module.as_raw();
        let (program, cost) = match inline {
            // SAFETY: as above.
            Some(info) if module == 0 => unsafe { self.read_module(info) },
            _ => *self.modules.lock().get(&stage.module)?,
        };
        let home = match (cache.as_raw(), module) {
            // Inline code has a module that no other call shares.
            (0, 0) => Home::Module(!self.inline_modules.fetch_add(1, Ordering::Relaxed)),
            (0, module) => Home::Module(module),
            (cache, _) => Home::Cache(cache),
        };
        Some(Stage {
            program,
            cost,
            home,
        })
    }

    fn fail(&self, messages: &[String]) -> vk::Result {
        if self.model.persona == Persona::Plain {
            return vk::Result::ERROR_UNKNOWN;
        }
        for message in messages {
            let text = CString::new(format!("VK_ERROR_INITIALIZATION_FAILED: {message}"))
                .unwrap_or_default();
            let data = vk::DebugUtilsMessengerCallbackDataEXT::default().message(&text);
            for messenger in self.messengers.lock().values() {
                if let Some(callback) = messenger.callback {
                    let user_data = std::ptr::with_exposed_provenance_mut(messenger.user_data);
                    // SAFETY: `add_messenger`'s promise holds, since removal waits for this lock.
                    unsafe { callback(SEVERITY, KIND, &data, user_data) };
                }
            }
        }
        vk::Result::ERROR_INITIALIZATION_FAILED
    }
}

/// A create-info of one pipeline.
pub trait PipelineInfo {
    /// Its shader stages.
    ///
    /// # Safety
    ///
    /// The create-info is valid.
    unsafe fn shader_stages(&self) -> &[vk::PipelineShaderStageCreateInfo<'_>];
}

impl PipelineInfo for vk::ComputePipelineCreateInfo<'_> {
    unsafe fn shader_stages(&self) -> &[vk::PipelineShaderStageCreateInfo<'_>] {
        std::slice::from_ref(&self.stage)
    }
}

impl PipelineInfo for vk::GraphicsPipelineCreateInfo<'_> {
    unsafe fn shader_stages(&self) -> &[vk::PipelineShaderStageCreateInfo<'_>] {
        match self.stage_count {
            0 => &[],
            // SAFETY: a valid create-info points at that many stages.
            count => unsafe { std::slice::from_raw_parts(self.p_stages, count as usize) },
        }
    }
}
