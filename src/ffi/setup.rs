//! Stand-ins for `vkCreateInstance` and `vkCreateDevice`.

use std::ptr;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::arguments::{handle, output, required, tagged};
use super::boundary::{call, free};
use super::config::VkpConfig;
use super::error::{Error, VkpResult};
use super::names::*;
use super::precompiler::{VkpPrecompiler, load_entry, start};
use crate::Device;
use crate::vulkan::{Setup, SetupError};

/// Remembers what `vkp_setup_instance` and `vkp_setup_device` enabled.
pub struct VkpSetup {
    inner: Setup,
    devices: Mutex<FxHashMap<VkDevice, Device>>,
}

/// Gives Vulkan's own result, which a host's fallbacks already look at.
fn call_vulkan(
    function: &str,
    body: impl FnOnce() -> Result<Result<(), SetupError>, Error>,
) -> VkResult {
    let mut result = VkResult::ERROR_INITIALIZATION_FAILED;
    call(function, || {
        let created = body()?;
        result = match created {
            Ok(()) => VkResult::SUCCESS,
            Err(SetupError::Instance(code) | SetupError::Device(code)) => code,
            Err(_) => VkResult::ERROR_INCOMPATIBLE_DRIVER,
        };
        created.map_err(|error| Error::new(VkpResult::VkpErrorDriver, error))
    });
    result
}

/// `vkCreateInstance` with no allocation callbacks, adding each of these that is offered:
/// portability enumeration, `VK_EXT_debug_utils`, and MoltenVK's concurrent compilation on Apple
/// silicon. The instance is yours to destroy. A mistake in the call is
/// `VK_ERROR_INITIALIZATION_FAILED`, and `vkp_last_error` has the text of any error.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_setup_instance(
    get_instance_proc_addr: PFN_vkGetInstanceProcAddr,
    info: Option<&VkInstanceCreateInfo<'_>>,
    out_instance: *mut VkInstance,
    out_setup: *mut *mut VkpSetup,
) -> VkResult {
    // SAFETY: the C contract.
    call_vulkan("vkp_setup_instance", || unsafe {
        let out_instance = output(out_instance, "out_instance", VkInstance::null());
        let out_setup = output(out_setup, "out_setup", ptr::null_mut())?;
        let out_instance = out_instance?;
        let entry = load_entry(get_instance_proc_addr)?;
        let created = Setup::create_instance(&entry, tagged(info, "info")?);
        Ok(created.map(|inner| {
            *out_instance = inner.instance().handle();
            let devices = Mutex::default();
            *out_setup = Box::into_raw(Box::new(VkpSetup { inner, devices }));
        }))
    })
}

/// `vkCreateDevice` in the same way, adding the portability subset and pipeline cache control. If
/// `info` chains a structure with `pipelineCreationCacheControl`, that flag is turned on in place,
/// so the structure must not be `const`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_setup_device(
    setup: Option<&VkpSetup>,
    physical_device: VkPhysicalDevice,
    info: Option<&VkDeviceCreateInfo<'_>>,
    out: *mut VkDevice,
) -> VkResult {
    // SAFETY: the C contract.
    call_vulkan("vkp_setup_device", || unsafe {
        let out = output(out, "out", VkDevice::null())?;
        let setup = required(setup, "setup")?;
        let physical = handle(physical_device, "physical_device")?;
        let created = setup.inner.create_device(physical, tagged(info, "info")?);
        Ok(created.map(|device| {
            *out = device.raw().handle();
            setup.devices.lock().insert(*out, device);
        }))
    })
}

/// As `vkp_create`, for a device that `vkp_setup_device` made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_create_from_setup(
    setup: Option<&VkpSetup>,
    device: VkDevice,
    config: Option<&VkpConfig>,
    out: *mut *mut VkpPrecompiler,
) -> VkpResult {
    let find = || {
        let found = required(setup, "setup")?
            .devices
            .lock()
            .get(&device)
            .cloned();
        found.ok_or_else(|| Error::argument("`device` was not made with this `setup`"))
    };
    // SAFETY: the C contract.
    call("vkp_create_from_setup", || unsafe {
        start(config, out, find)
    })
}

/// Frees a setup at any time. No instance, device or precompiler is touched. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_setup_destroy(setup: *mut VkpSetup) {
    // SAFETY: it came from `vkp_setup_instance`, and the host gives it up.
    unsafe { free("vkp_setup_destroy", setup) }
}
