//! A Vulkan layer for tests. The driver below it reports itself as MoltenVK, and compiles at the
//! pace of the model of Metal's compiler service, with MoltenVK's locks and error messages.
//!
//! `docs/model.md` shows how to load it. Every function relies on Vulkan's rules for its pointers.

mod loader;
mod settings;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use ash::vk::{self, Handle};
use loader::{Negotiation, dispatch_key, take_link};
use parking_lot::RwLock;
use settings::Settings;
use vk_precompile::sim::{Compiler, PipelineInfo};

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

struct Layer {
    settings: Settings,
    compiler: Compiler,
}

struct NextInstance {
    get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    core: ash::Instance,
    debug_utils: ash::ext::debug_utils::InstanceFn,
    properties2: vk::PFN_vkGetPhysicalDeviceProperties2,
}

struct NextDevice {
    get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    core: ash::DeviceFnV1_0,
}

/// One service for the process, as on a Mac. `None` if a setting is wrong.
static LAYER: LazyLock<Option<Layer>> = LazyLock::new(|| {
    let (settings, model) = settings::read()
        .inspect_err(|error| eprintln!("metal_layer: {error}"))
        .ok()?;
    // SAFETY: the C library also runs the handler when this library is unloaded.
    unsafe { atexit(write_report) };
    Some(Layer {
        settings,
        compiler: Compiler::new(model),
    })
});
static INSTANCES: RwLock<BTreeMap<usize, Arc<NextInstance>>> = RwLock::new(BTreeMap::new());
static DEVICES: RwLock<BTreeMap<usize, Arc<NextDevice>>> = RwLock::new(BTreeMap::new());

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> i32;
}

fn layer() -> &'static Layer {
    LAYER
        .as_ref()
        .expect("no instance is made with wrong settings")
}

unsafe fn next<T>(table: &RwLock<BTreeMap<usize, Arc<T>>>, handle: impl Handle) -> Arc<T> {
    // SAFETY: the caller has a live handle.
    Arc::clone(&table.read()[&unsafe { dispatch_key(handle) }])
}

extern "C" fn write_report() {
    let report = layer().compiler.report();
    if let Some(path) = &layer().settings.report
        && let Err(error) = std::fs::write(path, format!("{}\n", serde_json::json!(report)))
    {
        eprintln!("metal_layer: cannot write {path:?}: {error}");
    }
}

/// The loader's way in.
///
/// # Safety
///
/// Only the Vulkan loader calls it.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(
    negotiation: &mut Negotiation,
) -> vk::Result {
    negotiation.version = negotiation.version.min(2);
    negotiation.get_instance_proc_addr = Some(get_instance_proc_addr);
    negotiation.get_device_proc_addr = Some(get_device_proc_addr);
    negotiation.get_physical_device_proc_addr = None;
    vk::Result::SUCCESS
}

fn own_function(name: &CStr) -> vk::PFN_vkVoidFunction {
    let function = match name.to_str().ok()? {
        "vkGetInstanceProcAddr" => get_instance_proc_addr as *const (),
        "vkGetDeviceProcAddr" => get_device_proc_addr as _,
        "vkCreateInstance" => create_instance as _,
        "vkCreateDevice" => create_device as _,
        "vkGetPhysicalDeviceProperties2" | "vkGetPhysicalDeviceProperties2KHR" => properties2 as _,
        "vkCreateDebugUtilsMessengerEXT" => create_messenger as _,
        "vkDestroyDebugUtilsMessengerEXT" => destroy_messenger as _,
        "vkCreateShaderModule" => create_module as _,
        "vkDestroyShaderModule" => destroy_module as _,
        "vkDestroyPipelineCache" => destroy_cache as _,
        "vkCreateComputePipelines" => create_compute_pipelines as _,
        "vkCreateGraphicsPipelines" => create_graphics_pipelines as _,
        "vkDestroyPipeline" if layer().settings.fakes_pipelines => destroy_fake_pipeline as _,
        _ => return None,
    };
    // SAFETY: callers cast it back to the type that goes with its name.
    Some(unsafe { std::mem::transmute::<*const (), unsafe extern "system" fn()>(function) })
}

unsafe extern "system" fn get_instance_proc_addr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe {
        let own = || own_function(CStr::from_ptr(name));
        if instance.is_null() {
            return own();
        }
        (next(&INSTANCES, instance).get_proc_addr)(instance, name)
            .map(|below| own().unwrap_or(below))
    }
}

unsafe extern "system" fn get_device_proc_addr(
    device: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe {
        let below = (next(&DEVICES, device).get_proc_addr)(device, name)?;
        own_function(CStr::from_ptr(name)).or(Some(below))
    }
}

unsafe extern "system" fn create_instance(
    info: &vk::InstanceCreateInfo,
    allocator: Allocator,
    out: &mut vk::Instance,
) -> vk::Result {
    // SAFETY: Vulkan requires valid arguments, and the loader puts a valid link in the chain.
    unsafe {
        let link = take_link(info.p_next, vk::StructureType::LOADER_INSTANCE_CREATE_INFO);
        let (Some(link), Some(_)) = (link, &*LAYER) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let get_proc_addr = link.get_instance_proc_addr;
        let load = |instance, name: &CStr| {
            get_proc_addr(instance, name.as_ptr())
                .map_or(std::ptr::null(), |function| function as _)
        };
        let result = (ash::EntryFnV1_0::load(|name| load(vk::Instance::null(), name))
            .create_instance)(info, allocator, out);
        if result == vk::Result::SUCCESS {
            let load = |name: &CStr| load(*out, name);
            let core = ash::Instance::load_with(load, *out);
            let properties2 = if load(c"vkGetPhysicalDeviceProperties2").is_null() {
                ash::khr::get_physical_device_properties2::InstanceFn::load(load)
                    .get_physical_device_properties2_khr
            } else {
                core.fp_v1_1().get_physical_device_properties2
            };
            let debug_utils = ash::ext::debug_utils::InstanceFn::load(load);
            INSTANCES.write().insert(
                dispatch_key(*out),
                Arc::new(NextInstance {
                    get_proc_addr,
                    core,
                    debug_utils,
                    properties2,
                }),
            );
        }
        result
    }
}

unsafe extern "system" fn create_device(
    physical: vk::PhysicalDevice,
    info: &vk::DeviceCreateInfo,
    allocator: Allocator,
    out: &mut vk::Device,
) -> vk::Result {
    // SAFETY: Vulkan requires valid arguments, and the loader puts a valid link in the chain.
    unsafe {
        let link = take_link(info.p_next, vk::StructureType::LOADER_DEVICE_CREATE_INFO);
        let Some(get_proc_addr) = link.and_then(|link| link.get_device_proc_addr) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let result = (next(&INSTANCES, physical).core.fp_v1_0().create_device)(
            physical, info, allocator, out,
        );
        if result == vk::Result::SUCCESS {
            let core = ash::DeviceFnV1_0::load(|name| {
                get_proc_addr(*out, name.as_ptr())
                    .map_or(std::ptr::null(), |function| function as _)
            });
            DEVICES.write().insert(
                dispatch_key(*out),
                Arc::new(NextDevice {
                    get_proc_addr,
                    core,
                }),
            );
        }
        result
    }
}

unsafe extern "system" fn properties2(
    physical: vk::PhysicalDevice,
    out: &mut vk::PhysicalDeviceProperties2,
) {
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe {
        (next(&INSTANCES, physical).properties2)(physical, out);
        layer().compiler.introduce(out);
    }
}

unsafe extern "system" fn create_messenger(
    instance: vk::Instance,
    info: &vk::DebugUtilsMessengerCreateInfoEXT,
    allocator: Allocator,
    out: &mut vk::DebugUtilsMessengerEXT,
) -> vk::Result {
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe {
        let result = (next(&INSTANCES, instance)
            .debug_utils
            .create_debug_utils_messenger_ext)(instance, info, allocator, out);
        if result == vk::Result::SUCCESS {
            layer().compiler.add_messenger(*out, info);
        }
        result
    }
}

unsafe extern "system" fn destroy_messenger(
    instance: vk::Instance,
    messenger: vk::DebugUtilsMessengerEXT,
    allocator: Allocator,
) {
    layer().compiler.remove_messenger(messenger);
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe {
        (next(&INSTANCES, instance)
            .debug_utils
            .destroy_debug_utils_messenger_ext)(instance, messenger, allocator)
    };
}

unsafe extern "system" fn create_module(
    device: vk::Device,
    info: &vk::ShaderModuleCreateInfo,
    allocator: Allocator,
    out: &mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe {
        let result =
            (next(&DEVICES, device).core.create_shader_module)(device, info, allocator, out);
        if result == vk::Result::SUCCESS {
            layer().compiler.add_module(*out, info);
        }
        result
    }
}

unsafe extern "system" fn destroy_module(
    device: vk::Device,
    module: vk::ShaderModule,
    allocator: Allocator,
) {
    layer().compiler.remove_module(module);
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe { (next(&DEVICES, device).core.destroy_shader_module)(device, module, allocator) };
}

unsafe extern "system" fn destroy_cache(
    device: vk::Device,
    cache: vk::PipelineCache,
    allocator: Allocator,
) {
    layer().compiler.remove_cache(cache);
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe { (next(&DEVICES, device).core.destroy_pipeline_cache)(device, cache, allocator) };
}

unsafe extern "system" fn create_compute_pipelines(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo,
    allocator: Allocator,
    out: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe {
        let below = next(&DEVICES, device).core.create_compute_pipelines;
        create_pipelines(cache, count, infos, out, |info, out| {
            below(device, cache, 1, info, allocator, out)
        })
    }
}

unsafe extern "system" fn create_graphics_pipelines(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::GraphicsPipelineCreateInfo,
    allocator: Allocator,
    out: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: Vulkan requires the caller to pass live handles and valid pointers.
    unsafe {
        let below = next(&DEVICES, device).core.create_graphics_pipelines;
        create_pipelines(cache, count, infos, out, |info, out| {
            below(device, cache, 1, info, allocator, out)
        })
    }
}

/// Builds a batch in turn, as MoltenVK does.
unsafe fn create_pipelines<I: PipelineInfo>(
    cache: vk::PipelineCache,
    count: u32,
    infos: *const I,
    out: *mut vk::Pipeline,
    below: impl Fn(&I, &mut vk::Pipeline) -> vk::Result,
) -> vk::Result {
    static LAST_FAKE: AtomicU64 = AtomicU64::new(0);
    let mut result = vk::Result::SUCCESS;
    for index in 0..count as usize {
        let mut pipeline = vk::Pipeline::null();
        // SAFETY: Vulkan's rules give `count` valid create-infos, and room for as many handles.
        unsafe {
            let info = &*infos.add(index);
            let built = layer()
                .compiler
                .compile(cache, info.shader_stages())
                .and_then(|()| {
                    if layer().settings.fakes_pipelines {
                        pipeline = Handle::from_raw(LAST_FAKE.fetch_add(1, Ordering::Relaxed) + 1);
                        Ok(())
                    } else {
                        below(info, &mut pipeline).result()
                    }
                });
            result = built.err().unwrap_or(result);
            out.add(index).write(pipeline);
        }
    }
    result
}

extern "system" fn destroy_fake_pipeline(_: vk::Device, _: vk::Pipeline, _: Allocator) {}
