//! A host's validation output, on a driver whose errors a precompiler wants to hear.

use std::ffi::{CStr, c_char};
use std::process::Command;
use std::sync::OnceLock;

use ash::vk;
use vk_precompile::vulkan::{DriverKind, Setup, load_entry};
use vk_precompile::{Config, Precompiler};

static LOADER: OnceLock<ash::Entry> = OnceLock::new();
static PROPERTIES: OnceLock<vk::PFN_vkGetPhysicalDeviceProperties2> = OnceLock::new();

/// The real driver's properties, under MoltenVK's id.
unsafe extern "system" fn properties(
    gpu: vk::PhysicalDevice,
    out: *mut vk::PhysicalDeviceProperties2,
) {
    // SAFETY: the caller passes a valid chain, whose links are what their `sType` says.
    unsafe {
        PROPERTIES.wait()(gpu, out);
        let first = (*out).p_next.cast::<vk::PhysicalDeviceDriverProperties>();
        if !first.is_null()
            && (*first).s_type == vk::StructureType::PHYSICAL_DEVICE_DRIVER_PROPERTIES
        {
            (*first).driver_id = vk::DriverId::MOLTENVK;
        }
    }
}

unsafe extern "system" fn command(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller passes a C string, and the replacement has the command's signature.
    unsafe {
        let real = LOADER.wait().get_instance_proc_addr(instance, name)?;
        if CStr::from_ptr(name) != c"vkGetPhysicalDeviceProperties2" {
            return Some(real);
        }
        type Properties = vk::PFN_vkGetPhysicalDeviceProperties2;
        PROPERTIES
            .get_or_init(|| std::mem::transmute::<unsafe extern "system" fn(), Properties>(real));
        std::mem::transmute::<Properties, vk::PFN_vkVoidFunction>(properties)
    }
}

/// Makes a harmless mistake while a precompiler runs.
fn make_a_mistake() {
    LOADER.get_or_init(|| load_entry().unwrap());
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
    let instance_info = vk::InstanceCreateInfo::default().application_info(&application);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let device_info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
    // SAFETY: the infos are valid but for a flag that drivers ignore, and the handles are kept.
    unsafe {
        let entry = ash::Entry::from_static_fn(ash::StaticFn {
            get_instance_proc_addr: command,
        });
        let setup = Setup::create_instance(&entry, &instance_info).unwrap();
        let physical = setup.instance().enumerate_physical_devices().unwrap()[0];
        let device = setup.create_device(physical, &device_info).unwrap();
        assert_eq!(device.profile().kind, DriverKind::MoltenVk);
        let _precompiler = Precompiler::new(device.clone(), Config::default()).unwrap();
        let flags = vk::FenceCreateFlags::from_raw(1 << 20);
        let _ = device
            .raw()
            .create_fence(&vk::FenceCreateInfo::default().flags(flags), None);
    }
}

#[test]
fn a_precompiler_does_not_silence_the_validation_layer() {
    const IS_CHILD: &str = "VK_PRECOMPILE_TEST_MISTAKE";
    if std::env::var_os(IS_CHILD).is_some() {
        return make_a_mistake();
    }
    // The layer prints to the process's own output.
    let output = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact"])
        .env(IS_CHILD, "1")
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{output:?}");
    assert!(
        printed.contains("VUID-VkFenceCreateInfo-flags"),
        "{printed}"
    );
}
