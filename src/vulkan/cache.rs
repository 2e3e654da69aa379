//! A pipeline cache that destroys itself.

use ash::vk;

use super::Device;

/// Drop it before the host destroys the device.
pub(crate) struct Cache {
    device: Device,
    raw: vk::PipelineCache,
}

impl Device {
    /// A cache that starts from `initial`, or empty if the driver cannot use that.
    ///
    /// `one_user` promises that no two threads use it at once, which spares the driver its lock.
    pub(crate) fn create_cache(&self, initial: &[u8], one_user: bool) -> Result<Cache, vk::Result> {
        let mut info = vk::PipelineCacheCreateInfo::default();
        if one_user && self.profile().cache_control {
            info.flags = vk::PipelineCacheCreateFlags::EXTERNALLY_SYNCHRONIZED;
        }
        let create = |data| {
            // SAFETY: the device is alive, and the data is empty or has this device's header.
            let raw = unsafe {
                self.raw()
                    .create_pipeline_cache(&info.initial_data(data), None)?
            };
            Ok(Cache {
                device: self.clone(),
                raw,
            })
        };
        if initial.starts_with(&header(&self.support().properties)) {
            match self.diagnose(|| create(initial)) {
                Ok(cache) => return Ok(cache),
                Err(error) => tracing::warn!(
                    "the driver refused the saved pipeline cache, so it starts empty: {:?}",
                    error.message
                ),
            }
        } else if !initial.is_empty() {
            tracing::info!("the saved pipeline cache is another driver's, so it starts empty");
        }
        create(&[])
    }
}

/// What this device's cache data starts with. Not every driver survives anything else.
fn header(device: &vk::PhysicalDeviceProperties) -> Vec<u8> {
    let size = size_of::<vk::PipelineCacheHeaderVersionOne>() as u32;
    let version = vk::PipelineCacheHeaderVersion::ONE.as_raw() as u32;
    let words = [size, version, device.vendor_id, device.device_id].map(u32::to_le_bytes);
    [words.as_flattened(), &device.pipeline_cache_uuid].concat()
}

impl Cache {
    pub fn raw(&self) -> vk::PipelineCache {
        self.raw
    }

    /// The bytes to save.
    pub fn data(&self) -> Result<Vec<u8>, vk::Result> {
        // SAFETY: the cache and its device are alive.
        unsafe { self.device.raw().get_pipeline_cache_data(self.raw) }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        // SAFETY: the device is alive, and a compile that uses the cache borrows it.
        unsafe { self.device.raw().destroy_pipeline_cache(self.raw, None) };
    }
}
