//! The device over a stand-in for MoltenVK, made from a plain `vkGetInstanceProcAddr`.
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "each command is called as Vulkan specifies"
)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};

use ash::vk::{self, Handle};
use ash::{ext, khr};

use super::features::named;
use super::support::listed;
use super::{Device, DriverKind, ErrorKind, Headless, Setup};
use crate::description::chain::walk;

const FAILED: vk::Result = vk::Result::ERROR_INITIALIZATION_FAILED;
const GPUS: [vk::PhysicalDeviceType; 2] = [
    vk::PhysicalDeviceType::CPU,
    vk::PhysicalDeviceType::INTEGRATED_GPU,
];

thread_local! {
    /// What the driver was asked for, in order.
    static SEEN: RefCell<Vec<String>> = RefCell::default();
    static MESSENGER: RefCell<Option<vk::DebugUtilsMessengerCreateInfoEXT<'static>>> = RefCell::default();
}

fn see(what: impl ToString) {
    SEEN.with_borrow_mut(|seen| seen.push(what.to_string()));
}

fn saw(what: &str) -> bool {
    SEEN.with_borrow(|seen| seen.iter().any(|seen| seen == what))
}

unsafe fn see_all(names: *const *const c_char, count: u32) {
    listed(names, count)
        .iter()
        .for_each(|name| see(name.to_string_lossy()));
}

fn report(severity: vk::DebugUtilsMessageSeverityFlagsEXT, text: &CStr) {
    if let Some(messenger) = MESSENGER.with_borrow(|messenger| *messenger) {
        let data = vk::DebugUtilsMessengerCallbackDataEXT::default().message(text);
        let kind = vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION;
        // SAFETY: the messenger is alive.
        unsafe {
            messenger.pfn_user_callback.unwrap()(severity, kind, &data, messenger.p_user_data)
        };
    }
}

unsafe fn fill<T: Copy>(items: &[T], count: *mut u32, out: *mut T) -> vk::Result {
    *count = items.len() as u32;
    if !out.is_null() {
        out.copy_from(items.as_ptr(), items.len());
    }
    vk::Result::SUCCESS
}

unsafe fn give<T: Handle>(out: *mut T) -> vk::Result {
    *out = T::from_raw(1);
    vk::Result::SUCCESS
}

fn extension(name: &CStr) -> vk::ExtensionProperties {
    vk::ExtensionProperties::default()
        .extension_name(name)
        .unwrap()
}

macro_rules! driver {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        #[allow(non_snake_case)]
        unsafe extern "system" fn command(_: vk::Instance, name: *const c_char) -> vk::PFN_vkVoidFunction {
            $(unsafe extern "system" fn $name($($argument: $type),*) $(-> $result)? $body)*
            let address = match CStr::from_ptr(name).to_str().unwrap() {
                "vkGetDeviceProcAddr" => command as *const (),
                $(stringify!($name) => $name as *const (),)*
                _ => std::ptr::null(),
            };
            std::mem::transmute(address)
        }
    };
}

type Unused = *const c_void;

driver! {
    fn vkEnumerateInstanceVersion(version: *mut u32) -> vk::Result {
        *version = vk::API_VERSION_1_2;
        vk::Result::SUCCESS
    }
    fn vkEnumerateInstanceExtensionProperties(_: Unused, count: *mut u32, out: *mut vk::ExtensionProperties) -> vk::Result {
        let names = [ext::debug_utils::NAME, ext::layer_settings::NAME, khr::portability_enumeration::NAME];
        fill(&names.map(extension), count, out)
    }
    fn vkCreateInstance(info: &vk::InstanceCreateInfo, _: Unused, out: *mut vk::Instance) -> vk::Result {
        see(format!("{:?}", info.flags));
        see_all(info.pp_enabled_extension_names, info.enabled_extension_count);
        for (_, link) in walk(info.p_next) {
            let setting = *(*link.cast::<vk::LayerSettingsCreateInfoEXT>()).p_settings;
            let (layer, name) = (CStr::from_ptr(setting.p_layer_name), CStr::from_ptr(setting.p_setting_name));
            see(format!("{layer:?} {name:?} {}x{}", setting.value_count, *setting.p_values.cast::<u32>()));
        }
        // The mock drivers of other tests count up from 1, and listeners go by the handle.
        *out = vk::Instance::from_raw(u32::MAX.into());
        vk::Result::SUCCESS
    }
    fn vkDestroyInstance(_: Unused, _: Unused) {
        see("destroy instance");
    }
    fn vkCreateDebugUtilsMessengerEXT(_: Unused, info: &vk::DebugUtilsMessengerCreateInfoEXT<'static>, _: Unused, out: *mut vk::DebugUtilsMessengerEXT) -> vk::Result {
        MESSENGER.set(Some(*info));
        see("create messenger");
        give(out)
    }
    fn vkDestroyDebugUtilsMessengerEXT(_: Unused, _: u64, _: Unused) {
        MESSENGER.set(None);
        see("destroy messenger");
    }
    fn vkEnumeratePhysicalDevices(_: Unused, count: *mut u32, out: *mut vk::PhysicalDevice) -> vk::Result {
        fill(&[1, 2].map(vk::PhysicalDevice::from_raw), count, out)
    }
    fn vkGetPhysicalDeviceQueueFamilyProperties(_: Unused, count: *mut u32, out: *mut vk::QueueFamilyProperties) {
        let work = [vk::QueueFlags::COMPUTE, vk::QueueFlags::COMPUTE | vk::QueueFlags::GRAPHICS];
        let _ = fill(&work.map(|work| vk::QueueFamilyProperties::default().queue_flags(work)), count, out);
    }
    fn vkGetPhysicalDeviceProperties(gpu: usize, out: *mut vk::PhysicalDeviceProperties) {
        let properties = vk::PhysicalDeviceProperties::default().device_type(GPUS[gpu - 1]);
        *out = properties.api_version(vk::API_VERSION_1_2).driver_version(10402);
    }
    fn vkGetPhysicalDeviceProperties2(_: Unused, chain: *const c_void) {
        for (s_type, link) in walk(chain) {
            if s_type == vk::StructureType::PHYSICAL_DEVICE_DRIVER_PROPERTIES {
                (*link.cast::<vk::PhysicalDeviceDriverProperties>()).driver_id = vk::DriverId::MOLTENVK;
            }
        }
    }
    fn vkGetPhysicalDeviceFeatures(_: Unused, out: *mut vk::PhysicalDeviceFeatures) {
        *out = Default::default();
    }
    fn vkGetPhysicalDeviceFeatures2(_: Unused, chain: *const c_void) {
        // The first feature of each structure.
        walk(chain).for_each(|(_, link)| *link.add(1).cast() = vk::TRUE);
    }
    fn vkEnumerateDeviceExtensionProperties(_: Unused, _: Unused, count: *mut u32, out: *mut vk::ExtensionProperties) -> vk::Result {
        // The swapchain needs a surface, which this instance lacks.
        let names = [khr::portability_subset::NAME, ext::pipeline_creation_cache_control::NAME, khr::swapchain::NAME, ext::metal_objects::NAME];
        fill(&names.map(extension), count, out)
    }
    fn vkCreateDevice(_: Unused, info: &vk::DeviceCreateInfo, _: Unused, out: *mut vk::Device) -> vk::Result {
        see_all(info.pp_enabled_extension_names, info.enabled_extension_count);
        named(info.p_next).into_iter().for_each(see);
        give(out)
    }
    fn vkDestroyDevice(_: Unused, _: Unused) {
        see("destroy device");
    }
    fn vkCreatePipelineCache(_: Unused, info: &vk::PipelineCacheCreateInfo, _: Unused, out: *mut vk::PipelineCache) -> vk::Result {
        see(format!("cache of {} [{:?}]", info.initial_data_size, info.flags));
        if info.initial_data_size > 32 { FAILED } else { give(out) }
    }
    fn vkDestroyPipelineCache(_: Unused, _: u64, _: Unused) {
        see("destroy cache");
    }
}

fn entry() -> ash::Entry {
    // SAFETY: `command` behaves as `vkGetInstanceProcAddr` does.
    unsafe {
        ash::Entry::from_static_fn(ash::StaticFn {
            get_instance_proc_addr: command,
        })
    }
}

fn headless() -> Device {
    Headless {
        entry: Some(entry()),
        ..Headless::default()
    }
    .create()
    .unwrap()
}

fn hosts_device(apple_silicon: bool) -> Device {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
    let info = vk::InstanceCreateInfo::default().application_info(&application);
    // SAFETY: the stand-in takes these, and has nothing to destroy.
    unsafe {
        let setup = Setup::create_instance_with(&entry(), &info, &[], apple_silicon).unwrap();
        setup
            .create_device(vk::PhysicalDevice::from_raw(2), &Default::default())
            .unwrap()
    }
}

#[test]
fn a_host_gets_what_moltenvk_needs() {
    let device = hosts_device(false);
    for wanted in [
        "ENUMERATE_PORTABILITY_KHR",
        "VK_KHR_portability_enumeration",
        "VK_EXT_debug_utils",
        "VK_KHR_portability_subset",
        "constantAlphaColorBlendFactors",
        "VK_EXT_pipeline_creation_cache_control",
        "pipelineCreationCacheControl",
    ] {
        assert!(saw(wanted), "{wanted}");
    }
    let profile = device.profile();
    assert_eq!(
        (profile.kind, profile.cache_control),
        (DriverKind::MoltenVk, true)
    );
}

#[test]
fn moltenvk_is_known_on_an_instance_that_cannot_ask_for_the_driver() {
    // SAFETY: the stand-in takes these, and has nothing to destroy.
    let device = unsafe {
        let setup = Setup::create_instance(&entry(), &Default::default()).unwrap();
        setup.create_device(vk::PhysicalDevice::from_raw(2), &Default::default())
    };
    assert_eq!(device.unwrap().profile().kind, DriverKind::MoltenVk);
}

#[test]
fn concurrent_compilation_is_asked_for_on_apple_silicon_only() {
    let setting = r#""MoltenVK" "MVK_CONFIG_SHOULD_MAXIMIZE_CONCURRENT_COMPILATION" 1x1"#;
    hosts_device(false);
    assert!(!saw(setting) && !saw("VK_EXT_layer_settings"));
    hosts_device(true);
    assert!(saw(setting) && saw("VK_EXT_layer_settings"));
}

#[test]
fn headless_takes_the_real_gpu_and_only_extensions_that_it_can_use() {
    let device = headless();
    assert_eq!(
        (device.physical().as_raw(), device.queue_family()),
        (2, Some(1))
    );
    assert!(device.has("VK_KHR_portability_subset") && !device.has("VK_KHR_swapchain"));
}

#[test]
fn only_a_headless_device_is_destroyed_and_only_with_its_last_user() {
    drop(hosts_device(false));
    let cache = headless().create_cache(&[], false).unwrap();
    assert!(!saw("destroy device"));
    SEEN.take();
    drop(cache);
    let order = ["cache", "device", "messenger", "instance"].map(|what| format!("destroy {what}"));
    assert_eq!(SEEN.take(), order);
}

fn lose_the_service(device: &Device) -> ErrorKind {
    let failure = device.diagnose(|| {
        report(
            vk::DebugUtilsMessageSeverityFlagsEXT::INFO,
            c"program_source:1:1: warning",
        );
        report(
            vk::DebugUtilsMessageSeverityFlagsEXT::ERROR,
            c"XPC_ERROR_CONNECTION_INTERRUPTED",
        );
        Err::<(), _>(FAILED)
    });
    failure.unwrap_err().kind
}

#[test]
fn a_lost_service_is_known_for_as_long_as_the_driver_is_listened_to() {
    assert_eq!(lose_the_service(&headless()), ErrorKind::ServiceLost);
    let device = hosts_device(false);
    let first = device.listen();
    assert_eq!(lose_the_service(&device), ErrorKind::ServiceLost);
    // The first may be compiling while a second starts, and the other way round when it ends.
    SEEN.take();
    let second = device.listen();
    drop(first);
    assert_eq!(SEEN.take(), [""; 0]);
    assert_eq!(lose_the_service(&device), ErrorKind::ServiceLost);
    drop(second);
    assert_eq!(lose_the_service(&device), ErrorKind::Unclear);
}

#[test]
fn a_saved_cache_that_is_refused_or_foreign_gives_an_empty_one() {
    let device = headless();
    let calls = |saved: &[u8], one_user| {
        SEEN.take();
        let _cache = device.create_cache(saved, one_user).unwrap();
        SEEN.take()
    };
    let mut saved = [0; 40];
    (saved[0], saved[4]) = (32, 1);
    assert_eq!(
        calls(&saved[..32], true),
        ["cache of 32 [EXTERNALLY_SYNCHRONIZED]"]
    );
    assert_eq!(calls(&saved, false), ["cache of 40 []", "cache of 0 []"]);
    saved[20] = 1;
    assert_eq!(calls(&saved[..32], false), ["cache of 0 []"]);
}
