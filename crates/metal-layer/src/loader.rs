//! The structures of the Vulkan loader's layer interface, which ash does not declare.

use std::ffi::c_void;

use ash::vk::{self, Handle};

/// `VkNegotiateLayerInterface`.
#[repr(C)]
pub struct Negotiation {
    s_type: i32,
    p_next: *mut c_void,
    pub version: u32,
    pub get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    pub get_physical_device_proc_addr: vk::PFN_vkVoidFunction,
}

/// The start of `VkLayerInstanceLink` and of `VkLayerDeviceLink`.
#[repr(C)]
pub struct Link {
    next: *mut Link,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// Only in a device's link.
    pub get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
}

/// The start of `VkLayerInstanceCreateInfo` and of `VkLayerDeviceCreateInfo`.
#[repr(C)]
struct LinkInfo {
    s_type: vk::StructureType,
    p_next: *mut LinkInfo,
    function: i32,
    link: *mut Link,
}

const LAYER_LINK_INFO: i32 = 0;

/// Takes this layer's link from a create-info's chain, and leaves the next layer's in its place.
///
/// # Safety
///
/// `chain` is the chain that the loader passed, and the link is used only during that call.
pub unsafe fn take_link<'a>(chain: *const c_void, s_type: vk::StructureType) -> Option<&'a Link> {
    let mut info = chain.cast::<LinkInfo>().cast_mut();
    // SAFETY: only a structure of the loader's type is read past its header.
    unsafe {
        while !info.is_null() {
            if (*info).s_type == s_type && (*info).function == LAYER_LINK_INFO {
                let link = (*info).link.as_ref()?;
                (*info).link = link.next;
                return Some(link);
            }
            info = (*info).p_next;
        }
    }
    None
}

/// The loader's dispatch table, which an instance shares with its physical devices.
///
/// # Safety
///
/// `handle` is a live dispatchable handle.
pub unsafe fn dispatch_key(handle: impl Handle) -> usize {
    // SAFETY: such a handle points at a pointer to its table.
    unsafe { *(handle.as_raw() as *const usize) }
}
