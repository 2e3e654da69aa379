//! An instance's GPUs, and the choice of one.

use ash::vk;

use super::SetupError;

pub(super) struct Gpu {
    pub name: String,
    handle: vk::PhysicalDevice,
    /// The lower, the likelier a game is to take it.
    rank: u8,
    /// The queue family that draws and dispatches, or else one that dispatches.
    family: Option<u32>,
}

pub(super) fn all(instance: &ash::Instance) -> Vec<Gpu> {
    // SAFETY: an `ash::Instance` in this crate's hands is alive.
    let handles = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
    let describe = |handle| {
        // SAFETY: the instance listed it.
        let (properties, families) = unsafe {
            (
                instance.get_physical_device_properties(handle),
                instance.get_physical_device_queue_family_properties(handle),
            )
        };
        let able_to = |work| families.iter().position(|f| f.queue_flags.contains(work));
        let family = able_to(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE)
            .or_else(|| able_to(vk::QueueFlags::COMPUTE));
        let name = properties.device_name_as_c_str().unwrap_or_default();
        Gpu {
            name: name.to_string_lossy().into(),
            handle,
            rank: match properties.device_type {
                vk::PhysicalDeviceType::DISCRETE_GPU => 0,
                vk::PhysicalDeviceType::INTEGRATED_GPU => 1,
                vk::PhysicalDeviceType::CPU => 3,
                _ => 2,
            },
            family: family.map(|family| family as u32),
        }
    };
    handles.into_iter().map(describe).collect()
}

/// The best of the GPUs that match, and its queue family. A number is an index, unless it is too
/// large for one, as the 4090 of a name is.
pub(super) fn choose(
    instance: &ash::Instance,
    asked: Option<&str>,
) -> Result<(vk::PhysicalDevice, u32), SetupError> {
    const MOST_GPUS: usize = 64;
    let gpus = all(instance);
    let part = asked.unwrap_or_default().to_lowercase();
    let matches = |(index, gpu): &(usize, &Gpu)| match part.parse::<usize>() {
        Ok(asked @ ..MOST_GPUS) => *index == asked,
        _ => gpu.name.to_lowercase().contains(&part),
    };
    let best = (gpus.iter().enumerate().filter(matches))
        .filter_map(|(_, gpu)| Some((gpu, gpu.family?)))
        .min_by_key(|(gpu, _)| gpu.rank);
    match (best, asked) {
        (Some((gpu, family)), _) => Ok((gpu.handle, family)),
        (None, Some(asked)) if !gpus.is_empty() => {
            let listed = |(index, gpu): (_, &Gpu)| format!("{index} {:?}", gpu.name);
            Err(SetupError::NoSuchGpu {
                asked: asked.into(),
                found: Vec::from_iter(gpus.iter().enumerate().map(listed)).join(", "),
            })
        }
        (None, _) => Err(SetupError::NoDriver),
    }
}
