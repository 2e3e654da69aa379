//! What a precompiler tells of itself.

use std::ffi::{CString, c_char};

use super::arguments::{c_string, output};
use super::config::VkpSwitch;
use super::error::{Error, VkpResult};
use super::precompiler::{VkpPrecompiler, call_on};
use crate::{Counters, Progress};

/// How far some set of pipelines has come.
#[repr(C)]
#[derive(Debug, Default)]
pub struct VkpProgress {
    /// Pipelines that are built or have failed.
    pub done: usize,
    /// Pipelines in the set. It grows as more are submitted.
    pub total: usize,
    /// The share of the estimated compile time that is done, from 0 to 1.
    pub fraction: f32,
    /// Estimated from the cost of what is left and the pace so far.
    pub seconds_left: f32,
}

impl From<Progress> for VkpProgress {
    fn from(progress: Progress) -> Self {
        Self {
            done: progress.done,
            total: progress.total,
            fraction: progress.fraction,
            seconds_left: progress.time_left.as_secs_f32(),
        }
    }
}

/// Counts since the start. Each pipeline that play asks for is counted once, as `ready`, `late` or
/// `missed`, unless it has failed by then.
#[repr(C)]
#[derive(Debug, Default)]
pub struct VkpCounters {
    /// Built before play first asked for it.
    pub ready: u64,
    /// Submitted in advance, but not built when play first asked for it.
    pub late: u64,
    /// Not submitted until the frame that asked for it.
    pub missed: u64,
    /// Pipelines built.
    pub built: u64,
    /// Pipelines that failed, other than unsupported ones.
    pub failed: u64,
    /// Pipelines that need something that the device lacks.
    pub unsupported: u64,
    /// Compiles that were tried again.
    pub retried: u64,
    /// Calls of `vkp_pipeline_try_get` that gave nothing.
    pub skipped_draws: u64,
    /// Pipelines that no list or request had named, and that prediction queued.
    pub predicted: u64,
    /// Of those, the ones built before you submitted them.
    pub predicted_built: u64,
    /// Of those, the ones that play then used.
    pub predicted_used: u64,
}

impl From<Counters> for VkpCounters {
    fn from(counters: Counters) -> Self {
        Self {
            ready: counters.ready,
            late: counters.late,
            missed: counters.missed,
            built: counters.built,
            failed: counters.failed,
            unsupported: counters.unsupported,
            retried: counters.retried,
            skipped_draws: counters.skipped_draws,
            predicted: counters.predicted,
            predicted_built: counters.predicted_built,
            predicted_used: counters.predicted_used,
        }
    }
}

/// The driver and the switches in force. Its pointers live as long as the precompiler.
#[repr(C)]
#[derive(Default)]
pub struct VkpSettings {
    /// The driver's name and version.
    pub driver: *const c_char,
    /// The device's name.
    pub device: *const c_char,
    /// Every switch, after the environment and the driver's defaults, with values for display.
    pub switches: *const VkpSwitch,
    /// How many `switches` there are.
    pub switch_count: usize,
    /// Whether pipelines go through Metal's compiler service.
    pub is_metal: bool,
}

/// What a [`VkpSettings`] points to.
pub(super) struct InForce {
    driver: CString,
    device: CString,
    switches: Vec<VkpSwitch>,
    _texts: Vec<[CString; 2]>,
}

// SAFETY: its pointers are to its own texts, which never change.
unsafe impl Send for InForce {}
// SAFETY: as for `Send`.
unsafe impl Sync for InForce {}

impl InForce {
    fn of(precompiler: &VkpPrecompiler) -> Self {
        let switches = precompiler.inner.config().switches().into_iter();
        let texts: Vec<_> = switches
            .map(|switch| [switch.name, &switch.value].map(c_string))
            .collect();
        let point_to = |[name, value]: &[CString; 2]| VkpSwitch {
            name: name.as_ptr(),
            value: value.as_ptr(),
        };
        Self {
            driver: c_string(&precompiler.profile.driver),
            device: c_string(&precompiler.profile.device),
            switches: texts.iter().map(point_to).collect(),
            _texts: texts,
        }
    }
}

/// # Safety
/// The C contract.
unsafe fn report<T: Default>(
    function: &str,
    precompiler: Option<&VkpPrecompiler>,
    out: *mut T,
    read: impl FnOnce(&VkpPrecompiler) -> Option<T>,
) -> VkpResult {
    // SAFETY: the caller's promise.
    let out = unsafe { output(out, "out", T::default()) };
    call_on(function, precompiler, |on| {
        *out? = read(on).ok_or(Error::NOT_READY)?;
        Ok(())
    })
}

/// Progress of what the hand-off waits for: the loading bar.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_progress(
    precompiler: Option<&VkpPrecompiler>,
    out: *mut VkpProgress,
) -> VkpResult {
    let read = |on: &VkpPrecompiler| Some(on.inner.progress().into());
    // SAFETY: the C contract.
    unsafe { report("vkp_progress", precompiler, out, read) }
}

/// Progress of everything submitted, giants included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_total_progress(
    precompiler: Option<&VkpPrecompiler>,
    out: *mut VkpProgress,
) -> VkpResult {
    let read = |on: &VkpPrecompiler| Some(on.inner.total_progress().into());
    // SAFETY: the C contract.
    unsafe { report("vkp_total_progress", precompiler, out, read) }
}

/// How long after its creation the hand-off came, or `VKP_NOT_READY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_handoff_seconds(
    precompiler: Option<&VkpPrecompiler>,
    out: *mut f64,
) -> VkpResult {
    let read = |on: &VkpPrecompiler| Some(on.inner.handoff_time()?.as_secs_f64());
    // SAFETY: the C contract.
    unsafe { report("vkp_handoff_seconds", precompiler, out, read) }
}

/// How well the precompile has served play so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_counters(
    precompiler: Option<&VkpPrecompiler>,
    out: *mut VkpCounters,
) -> VkpResult {
    let read = |on: &VkpPrecompiler| Some(on.inner.counters().into());
    // SAFETY: the C contract.
    unsafe { report("vkp_counters", precompiler, out, read) }
}

/// The driver and the switches in force, for a bug report or a debug screen.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_settings(
    precompiler: Option<&VkpPrecompiler>,
    out: *mut VkpSettings,
) -> VkpResult {
    let read = |on: &VkpPrecompiler| {
        let in_force = on.in_force.get_or_init(|| InForce::of(on));
        Some(VkpSettings {
            driver: in_force.driver.as_ptr(),
            device: in_force.device.as_ptr(),
            switches: in_force.switches.as_ptr(),
            switch_count: in_force.switches.len(),
            is_metal: on.profile.kind.is_metal(),
        })
    };
    // SAFETY: the C contract.
    unsafe { report("vkp_settings", precompiler, out, read) }
}
