//! The configuration as a C structure.

use std::ffi::c_char;
use std::path::PathBuf;

use super::arguments::{array, os_text, required, text};
use super::boundary::call;
use super::error::{Error, VkpResult};
use crate::platform::{CacheDirError, set_metal_cache_dir};
use crate::{Config, Goal};

/// A switch and its value, spelled as in the environment.
#[repr(C)]
pub struct VkpSwitch {
    /// Such as `"RX_VK_WORKERS"`.
    pub name: *const c_char,
    /// Such as `"4"`.
    pub value: *const c_char,
}

/// How a precompiler behaves. All zeros suits a game's start. Nothing in it is kept after a call.
#[repr(C)]
#[derive(Default)]
pub struct VkpConfig {
    /// The folder for lists, programs and history. If null, nothing outlives this start.
    pub state_dir: *const c_char,
    /// Paths of the prewarm lists that ship with the game.
    pub seed_lists: *const *const c_char,
    /// How many `seed_lists` there are.
    pub seed_list_count: usize,
    /// Values for `RX_VK_*` switches. The environment overrides them.
    pub switches: *const VkpSwitch,
    /// How many `switches` there are.
    pub switch_count: usize,
    /// The folder of read-only Metal binary archives that ship with the app, or null.
    pub bundled_metal_archives: *const c_char,
    /// Stack bytes of each thread that may enter the driver's compiler. Zero is the default.
    pub stack_bytes: usize,
    /// Nobody is playing, as in an installer: finish everything soonest.
    pub finish_all: bool,
    /// Destroy each pipeline as soon as it is built, which only warms the caches.
    pub discard_pipelines: bool,
}

/// # Safety
/// The C contract.
pub(super) unsafe fn read(given: Option<&VkpConfig>) -> Result<Config, Error> {
    let mut config = Config::default();
    let Some(given) = given else {
        return Ok(config);
    };
    // SAFETY: the caller's promise.
    unsafe {
        let path = |text| Ok::<_, Error>(os_text(text)?.map(PathBuf::from));
        config.state_dir = path(given.state_dir)?;
        config.bundled_metal_archives = path(given.bundled_metal_archives)?;
        for &list in array(given.seed_lists, given.seed_list_count, "seed_lists")? {
            let list = required(path(list)?, "seed_lists[i]")?;
            config.seed_lists.push(list);
        }
        for switch in array(given.switches, given.switch_count, "switches")? {
            let name = required(text(switch.name), "switches[i].name")?;
            let value = required(os_text(switch.value)?, "switches[i].value")?;
            config.set(&name, value).map_err(Error::argument)?;
        }
    }
    if given.stack_bytes != 0 {
        config.stack_bytes = given.stack_bytes;
    }
    if given.finish_all {
        config.goal = Goal::FinishAll;
    }
    config.keep_pipelines = !given.discard_pipelines;
    Ok(config)
}

/// Gives Metal's shader cache the folder in the switch `RX_VK_METAL_CACHE_DIR`. `config` may be
/// null. Call it at the top of `main`, before any window or Vulkan instance.
///
/// It does nothing when no folder is set, and on systems without Metal. After an error Metal uses
/// its usual folder. It needs a library built with `apple-private-api`, and has not run on a Mac.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vkp_set_metal_cache_dir(config: Option<&VkpConfig>) -> VkpResult {
    call("vkp_set_metal_cache_dir", || {
        // SAFETY: the C contract.
        set_metal_cache_dir(&unsafe { read(config) }?).map_err(|error| match error {
            CacheDirError::PrivateApiOff | CacheDirError::Missing => {
                Error::new(VkpResult::VkpErrorUnsupported, error)
            }
            _ => Error::new(VkpResult::VkpErrorSystem, error),
        })
    })
}
