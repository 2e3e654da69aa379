//! The three ways to a device.

use ash::vk;
use vk_precompile::vulkan::{Device, Headless, Setup, SetupError, load_entry};

use crate::support::{self, Driver, Validated};

fn check_headless() -> Validated {
    let device = support::device();
    assert!(device.profile().cache_control);
    assert!(
        device.has("VK_VERSION_1_1") && device.has("multiview") && device.has("independentBlend")
    );
    assert!(!device.has("robustBufferAccess"));
    // SAFETY: the device was created with a queue of this family.
    let queue = unsafe {
        device
            .raw()
            .get_device_queue(device.queue_family().unwrap(), 0)
    };
    assert_ne!(queue, vk::Queue::null());
    device
}

#[test]
fn a_headless_device_is_valid() {
    check_headless();
}

#[test]
#[ignore = "needs VK_PRECOMPILE_RADV_ICD"]
fn a_headless_device_is_valid_on_radv() {
    Driver::Radv.run(|| assert!(check_headless().profile().driver.starts_with("radv")));
}

#[test]
#[ignore = "needs VK_PRECOMPILE_MESH_ICD"]
fn a_headless_device_is_valid_with_mesh_shaders() {
    Driver::Mesh.run(|| assert!(check_headless().has("meshShader")));
}

#[test]
#[ignore = "needs VK_PRECOMPILE_MESH_ICD"]
fn a_headless_device_has_what_the_driver_offers_for_each_kind_of_pipeline() {
    Driver::Mesh.run(|| {
        let device = support::device();
        for feature in [
            "graphicsPipelineLibrary",
            "rayTracingPipeline",
            "samplerYcbcrConversion",
            "descriptorHeap",
        ] {
            assert!(device.has(feature), "{feature}");
        }
    });
}

#[test]
fn recorded_features_are_enabled() {
    let recorded_features = Some(vec!["robustBufferAccess".to_owned()]);
    let device = Validated::new(Headless {
        recorded_features,
        ..Headless::default()
    });
    assert!(device.has("robustBufferAccess"));
}

#[test]
#[should_panic(expected = "has not been destroyed")]
fn a_leaked_object_fails_a_test() {
    let device = support::device();
    // SAFETY: the default info is valid.
    unsafe { device.raw().create_fence(&Default::default(), None) }.unwrap();
}

#[test]
fn no_driver_is_an_error() {
    let nowhere = [
        ("VK_ICD_FILENAMES", "none.json"),
        ("VK_DRIVER_FILES", "none.json"),
    ];
    support::isolated(nowhere, || {
        assert_eq!(Device::headless().unwrap_err(), SetupError::NoDriver)
    });
}

/// Creates a device as a host would, under the validation layer, and destroys it after `test`.
fn as_a_host(version: u32, info: vk::DeviceCreateInfo, test: impl FnOnce(&Device)) {
    unsafe extern "system" fn fail(
        _: vk::DebugUtilsMessageSeverityFlagsEXT,
        _: vk::DebugUtilsMessageTypeFlagsEXT,
        data: *const vk::DebugUtilsMessengerCallbackDataEXT,
        _: *mut std::ffi::c_void,
    ) -> vk::Bool32 {
        // SAFETY: Vulkan passes valid data.
        panic!("{:?}", unsafe { (*data).message_as_c_str() });
    }
    let errors = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
        .pfn_user_callback(Some(fail));
    let application = vk::ApplicationInfo::default().api_version(version);
    let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
    let instance_info = vk::InstanceCreateInfo::default()
        .application_info(&application)
        .enabled_layer_names(&layers);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let entry = load_entry().unwrap();
    // SAFETY: the infos are valid, and each handle is destroyed after its last use.
    unsafe {
        let setup = Setup::create_instance(&entry, &instance_info).unwrap();
        let utils = ash::ext::debug_utils::Instance::new(&entry, setup.instance());
        let messenger = utils.create_debug_utils_messenger(&errors, None).unwrap();
        let physical = setup.instance().enumerate_physical_devices().unwrap()[0];
        let device = setup
            .create_device(physical, &info.queue_create_infos(&queues))
            .unwrap();
        test(&device);
        device.raw().destroy_device(None);
        utils.destroy_debug_utils_messenger(messenger, None);
        setup.instance().destroy_instance(None);
    }
}

#[test]
fn a_hosts_device_gains_cache_control_and_no_other_feature() {
    for version in [
        vk::API_VERSION_1_0,
        vk::API_VERSION_1_2,
        vk::API_VERSION_1_3,
    ] {
        let core = vk::PhysicalDeviceFeatures::default().depth_clamp(true);
        as_a_host(
            version,
            vk::DeviceCreateInfo::default().enabled_features(&core),
            |device| {
                assert!(device.profile().cache_control && device.has("depthClamp"));
                assert!(!device.has("independentBlend"));
                assert_eq!(device.has("VK_VERSION_1_2"), version >= vk::API_VERSION_1_2);
            },
        );
    }
}

#[test]
fn cache_control_joins_the_hosts_own_structure() {
    let mut features = vk::PhysicalDeviceVulkan13Features::default().dynamic_rendering(true);
    let info = vk::DeviceCreateInfo::default().push_next(&mut features);
    as_a_host(vk::API_VERSION_1_3, info, |device| {
        assert!(device.profile().cache_control && device.has("dynamicRendering"));
    });
}

#[test]
fn a_host_that_tells_nothing_is_taken_to_have_all_that_is_supported_but_cache_control() {
    for version in [
        vk::API_VERSION_1_0,
        vk::API_VERSION_1_1,
        vk::API_VERSION_1_3,
    ] {
        as_a_host(version, vk::DeviceCreateInfo::default(), |told| {
            // SAFETY: the handles belong together, and outlive `untold`.
            let untold = unsafe {
                Device::from_host(told.entry(), told.instance(), told.physical(), told.raw())
            };
            assert!(untold.has("independentBlend") && untold.has("multiview"));
            assert!(!untold.profile().cache_control);
            assert_eq!(untold.profile().stamp, told.profile().stamp);
        });
    }
}
