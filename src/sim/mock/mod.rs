//! A Vulkan driver that builds nothing: it runs the model and checks how its objects are used.

mod calls;
mod objects;
mod physical;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk::{self, Handle};
use parking_lot::{Mutex, RwLock};

use super::compiler::Compiler;
use super::model::Model;
use crate::vulkan::Device;
use objects::{Ledger, Used, used};

/// Each mock by its number, which is its instance, physical device and device handle.
static DRIVERS: RwLock<BTreeMap<u64, Arc<Driver>>> = RwLock::new(BTreeMap::new());

struct Driver {
    compiler: Compiler,
    ledger: Mutex<Ledger>,
}

fn driver(handle: u64) -> Option<Arc<Driver>> {
    DRIVERS.read().get(&handle).cloned()
}

impl Driver {
    fn using<T>(&self, objects: &[Used], call: impl FnOnce() -> T) -> T {
        objects
            .iter()
            .for_each(|&object| self.ledger.lock().begin_use(object));
        let result = call();
        objects
            .iter()
            .for_each(|&object| self.ledger.lock().end_use(object));
        result
    }
}

/// A mock driver with one instance and one device. Any number may run in a process.
///
/// Dropping it kills its service, so hung compiles return, and later calls find the device lost.
///
/// ```
/// use ash::vk;
/// use vk_precompile::sim::{Fault, MockDriver, Model, Persona};
///
/// let first_dies = Model::new(Persona::MoltenVk)
///     .faults(|compile| (compile.index == 0).then_some(Fault::ServiceDies));
/// let mock = MockDriver::new(first_dies);
/// let words = [0x0723_0203, 0x0001_0000, 0, 1, 0];
/// assert!(mock.compile(vk::PipelineCache::null(), &words).is_err());
/// assert!(mock.compile(vk::PipelineCache::null(), &words).is_ok());
/// assert_eq!(mock.live(vk::ObjectType::PIPELINE), 1);
/// ```
pub struct MockDriver {
    number: u64,
    driver: Arc<Driver>,
    entry: ash::Entry,
    instance: ash::Instance,
    raw: ash::Device,
}

impl MockDriver {
    /// Starts a driver.
    pub fn new(model: Model) -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let number = LAST.fetch_add(1, Ordering::Relaxed) + 1;
        let driver = Arc::new(Driver {
            compiler: Compiler::new(model),
            ledger: Mutex::default(),
        });
        DRIVERS.write().insert(number, Arc::clone(&driver));
        let functions = ash::StaticFn {
            get_instance_proc_addr: calls::proc_addr,
        };
        // SAFETY: the mock's functions live for good, and take any handle.
        unsafe {
            let instance = ash::Instance::load(&functions, Handle::from_raw(number));
            let raw = ash::Device::load(instance.fp_v1_0(), Handle::from_raw(number));
            Self {
                number,
                driver,
                entry: ash::Entry::from_static_fn(functions),
                instance,
                raw,
            }
        }
    }

    /// The device as a host would wrap it, with debug utils and every core feature enabled.
    pub fn device(&self) -> Device {
        let physical = vk::PhysicalDevice::from_raw(self.number);
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let extensions = [ash::ext::debug_utils::NAME.as_ptr()];
        let instance_info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&extensions);
        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
        let mut features = vk::PhysicalDeviceFeatures2::default()
            .push_next(&mut v11)
            .push_next(&mut v12)
            .push_next(&mut v13);
        // SAFETY: the handles are this mock's, and they may be used even after it is dropped.
        unsafe {
            self.instance
                .get_physical_device_features2(physical, &mut features);
            let device_info = vk::DeviceCreateInfo::default().push_next(&mut features);
            Device::from_host_with(
                &self.entry,
                &self.instance,
                physical,
                &self.raw,
                Some(&instance_info),
                Some(&device_info),
            )
        }
    }

    /// Builds a compute pipeline from these words, as a host's own create call would.
    ///
    /// # Errors
    ///
    /// Returns the code of a compile that failed.
    pub fn compile(
        &self,
        cache: vk::PipelineCache,
        words: &[u32],
    ) -> Result<vk::Pipeline, vk::Result> {
        // SAFETY: the create-infos are valid, and the mock checks handles rather than trust them.
        unsafe {
            let module = self
                .raw
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(words), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            let built = self.raw.create_compute_pipelines(
                cache,
                &[vk::ComputePipelineCreateInfo::default().stage(stage)],
                None,
            );
            self.raw.destroy_shader_module(module, None);
            built
                .map(|pipelines| pipelines[0])
                .map_err(|(_, code)| code)
        }
    }

    /// The model behind it: its counts, and a way to kill its service.
    pub fn compiler(&self) -> &Compiler {
        &self.driver.compiler
    }

    /// Whether this object exists now.
    pub fn is_live(&self, handle: impl Handle) -> bool {
        self.driver.ledger.lock().is_live(used(handle))
    }

    /// How many objects of a kind exist now.
    pub fn live(&self, kind: vk::ObjectType) -> usize {
        self.driver
            .ledger
            .lock()
            .live()
            .filter(|&live| live == kind)
            .count()
    }

    /// How many objects of a kind were ever created.
    pub fn created(&self, kind: vk::ObjectType) -> usize {
        self.driver.ledger.lock().created(kind)
    }

    /// Each object that was destroyed twice or while in use, used after it was destroyed, or used
    /// by two calls at once when it was made for one.
    pub fn misuses(&self) -> Vec<String> {
        self.driver.ledger.lock().misuses.clone()
    }

    /// The misuses, and each object that still exists. Empty after a clean shutdown, once every
    /// [`Device`] is dropped.
    pub fn misuses_and_leaks(&self) -> Vec<String> {
        let ledger = self.driver.ledger.lock();
        let leaks = ledger.live().map(|kind| format!("a {kind:?} leaked"));
        ledger.misuses.iter().cloned().chain(leaks).collect()
    }
}

impl Drop for MockDriver {
    fn drop(&mut self) {
        DRIVERS.write().remove(&self.number);
        self.driver.compiler.retire();
    }
}
