//! A precompiler's life: start, hand-off, frames and shutdown.

use std::ptr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::arguments::{handle, output, required, tagged};
use super::boundary::{call, free};
use super::config::{self, VkpConfig};
use super::error::{Error, VkpResult};
use super::names::*;
use super::reports::InForce;
use crate::description::Registry;
use crate::vulkan::Profile;
use crate::{Device, Precompiler};

/// Builds one device's pipelines in the order that serves the player best.
pub struct VkpPrecompiler {
    pub(super) inner: Precompiler,
    /// Shared with the programs, which may outlive this.
    pub(super) registry: Arc<Registry>,
    pub(super) profile: Profile,
    pub(super) in_force: OnceLock<InForce>,
}

/// Your Vulkan handles. They stay yours, and must live until `vkp_shutdown` returns `VKP_OK`.
#[repr(C)]
pub struct VkpHost<'a> {
    /// Every Vulkan function is loaded through this. The library links to no Vulkan loader.
    pub get_instance_proc_addr: PFN_vkGetInstanceProcAddr,
    /// The instance.
    pub instance: VkInstance,
    /// One of its physical devices.
    pub physical_device: VkPhysicalDevice,
    /// The device that was created from that.
    pub device: VkDevice,
    /// What the instance was created with, or null.
    pub instance_info: Option<&'a VkInstanceCreateInfo<'a>>,
    /// What the device was created with, or null. With it, pipelines are checked against what is
    /// enabled rather than what is supported, and pipeline cache control is used if it is enabled.
    pub device_info: Option<&'a VkDeviceCreateInfo<'a>>,
}

/// # Safety
/// The C contract.
pub(super) unsafe fn load_entry(loader: PFN_vkGetInstanceProcAddr) -> Result<ash::Entry, Error> {
    let get_instance_proc_addr = required(loader, "get_instance_proc_addr")?;
    // SAFETY: the caller's promise.
    unsafe {
        // ash stands in for a missing command with one that aborts.
        if get_instance_proc_addr(VkInstance::null(), c"vkCreateInstance".as_ptr()).is_none() {
            return Err(Error::argument(
                "`get_instance_proc_addr` does not know vkCreateInstance",
            ));
        }
        Ok(ash::Entry::from_static_fn(ash::StaticFn {
            get_instance_proc_addr,
        }))
    }
}

impl VkpHost<'_> {
    /// # Safety
    /// The C contract, and the handles live as long as the header says.
    unsafe fn device(&self) -> Result<Device, Error> {
        let instance = handle(self.instance, "instance")?;
        let physical = handle(self.physical_device, "physical_device")?;
        let device = handle(self.device, "device")?;
        let (instance_info, device_info) = (self.instance_info, self.device_info);
        if instance_info.is_some() {
            tagged(instance_info, "instance_info")?;
        }
        if device_info.is_some() {
            tagged(device_info, "device_info")?;
        }
        // SAFETY: the caller's promise.
        unsafe {
            let entry = load_entry(self.get_instance_proc_addr)?;
            let instance = ash::Instance::load(entry.static_fn(), instance);
            let device = ash::Device::load(instance.fp_v1_0(), device);
            Ok(Device::from_host_with(
                &entry,
                &instance,
                physical,
                &device,
                instance_info,
                device_info,
            ))
        }
    }
}

/// # Safety
/// The C contract.
pub(super) unsafe fn start(
    config: Option<&VkpConfig>,
    out: *mut *mut VkpPrecompiler,
    device: impl FnOnce() -> Result<Device, Error>,
) -> Result<(), Error> {
    // SAFETY: the caller's promise.
    let (out, config) = unsafe { (output(out, "out", ptr::null_mut())?, config::read(config)?) };
    let device = device()?;
    let profile = device.profile().clone();
    let started = Precompiler::new(device, config);
    *out = Box::into_raw(Box::new(VkpPrecompiler {
        inner: started.map_err(|error| Error::new(VkpResult::VkpErrorSystem, error))?,
        registry: Arc::default(),
        profile,
        in_force: OnceLock::new(),
    }));
    Ok(())
}

/// Runs the body of a function whose first argument is a precompiler.
pub(super) fn call_on(
    function: &str,
    precompiler: Option<&VkpPrecompiler>,
    body: impl FnOnce(&VkpPrecompiler) -> Result<(), Error>,
) -> VkpResult {
    call(function, || body(required(precompiler, "precompiler")?))
}

/// Starts a precompiler and its workers. `config` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_create(
    host: Option<&VkpHost<'_>>,
    config: Option<&VkpConfig>,
    out: *mut *mut VkpPrecompiler,
) -> VkpResult {
    // SAFETY: the C contract.
    call("vkp_create", || unsafe {
        start(config, out, || required(host, "host")?.device())
    })
}

/// Says that all the start needs has been submitted, and waits for the hand-off. `VKP_OK` means
/// that the title may be shown. Call it in a loop with a loading bar while it is `VKP_NOT_READY`.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_wait_for_handoff(
    precompiler: Option<&VkpPrecompiler>,
    timeout_ns: u64,
) -> VkpResult {
    call_on("vkp_wait_for_handoff", precompiler, |on| {
        let came = on.inner.wait_for_handoff(Duration::from_nanos(timeout_ns));
        came.then_some(()).ok_or(Error::NOT_READY)
    })
}

/// As `vkp_wait_for_handoff`, but until every pipeline is built or has failed.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_wait_for_all(
    precompiler: Option<&VkpPrecompiler>,
    timeout_ns: u64,
) -> VkpResult {
    call_on("vkp_wait_for_all", precompiler, |on| {
        let finished = on.inner.wait_for_all(Duration::from_nanos(timeout_ns));
        finished.then_some(()).ok_or(Error::NOT_READY)
    })
}

/// Reports a presented frame of the game, which lets giants start. It counts as the hand-off if
/// that has not come, so leave out the frames of a loading screen.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_present(precompiler: Option<&VkpPrecompiler>) -> VkpResult {
    call_on("vkp_present", precompiler, |on| {
        on.inner.present();
        Ok(())
    })
}

/// Drops queued work, wakes every waiter, saves what was learned and destroys every `VkPipeline`,
/// so the GPU must be done with them. It returns within the timeout.
///
/// A compile cannot be cancelled. After `VKP_ERROR_STILL_BUSY` leave the device, your callbacks and
/// this library in place: call this again, or end the process.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_shutdown(precompiler: Option<&VkpPrecompiler>, timeout_ns: u64) -> VkpResult {
    call_on("vkp_shutdown", precompiler, |on| {
        let ended = on.inner.shutdown(Duration::from_nanos(timeout_ns));
        ended.map_err(|busy| Error::new(VkpResult::VkpErrorStillBusy, busy))
    })
}

/// Frees a precompiler that no other thread is using. Null is ignored. Its pipelines and programs
/// may be released before or after.
///
/// Without a `vkp_shutdown` first it makes one, but cannot tell you the result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_destroy(precompiler: *mut VkpPrecompiler) {
    // SAFETY: the C contract.
    if let Some(precompiler) = unsafe { precompiler.as_ref() } {
        // Pipelines may be released after the device is gone, so none can be left to its handles.
        call("vkp_destroy", || {
            precompiler.inner.shut_down_unless_done();
            Ok(())
        });
    }
    // SAFETY: it came from `start`, and the host gives it up.
    unsafe { free("vkp_destroy", precompiler) }
}

/// Tells the crash journal that this thread is taking the process down. It is async-signal-safe,
/// and does nothing while no compile is in flight.
///
/// With a state folder the library sees crashes by itself, and passes them on to the handler that
/// was there before. Call this from your crash handler if you have turned `RX_VK_CRASH_HANDLERS`
/// off, or if yours keeps ours from running or takes long and then calls `_exit`.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_note_crash() {
    // Not through `call`: locks and thread-locals have no place in a signal handler.
    crate::note_crash();
}
