//! The mock driver's Vulkan functions. Each relies on Vulkan's own rules for its pointers.

use std::ffi::{CStr, c_char, c_void};

use ash::vk::{self, Handle};

use super::objects::{Used, used};
use super::{Driver, driver, physical};
use crate::description::chain::find_raw;
use crate::sim::{Persona, PipelineInfo};

type Allocator<'a> = *const vk::AllocationCallbacks<'a>;

pub(super) unsafe extern "system" fn proc_addr<H>(
    _: H,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan's rules give a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_str().ok()?;
    let function = match name {
        "vkGetInstanceProcAddr" => proc_addr::<vk::Instance> as *const (),
        "vkGetDeviceProcAddr" => proc_addr::<vk::Device> as _,
        "vkEnumerateInstanceVersion" => physical::instance_version as _,
        "vkEnumerateDeviceExtensionProperties" => physical::extensions as _,
        "vkGetPhysicalDeviceProperties" => physical::properties as _,
        "vkGetPhysicalDeviceProperties2" => physical::properties2 as _,
        "vkGetPhysicalDeviceFeatures" => physical::features as _,
        "vkGetPhysicalDeviceFeatures2" => physical::features2 as _,
        "vkGetPhysicalDeviceFormatProperties" => physical::format_properties as _,
        "vkCreateDebugUtilsMessengerEXT" => create_messenger as _,
        "vkDestroyDebugUtilsMessengerEXT" => destroy_messenger as _,
        "vkCreateShaderModule" => create_module as _,
        "vkDestroyShaderModule" => destroy_module as _,
        "vkCreatePipelineCache" => create_cache as _,
        "vkDestroyPipelineCache" => destroy_cache as _,
        "vkMergePipelineCaches" => merge_caches as _,
        "vkGetPipelineCacheData" => cache_data as _,
        "vkCreateComputePipelines" => create_pipelines::<vk::ComputePipelineCreateInfo> as _,
        "vkCreateGraphicsPipelines" => create_pipelines::<vk::GraphicsPipelineCreateInfo> as _,
        "vkDestroyPipeline" => destroy::<vk::Pipeline> as _,
        "vkCreatePipelineLayout" => create::<vk::PipelineLayout> as _,
        "vkDestroyPipelineLayout" => destroy::<vk::PipelineLayout> as _,
        "vkCreateDescriptorSetLayout" => create::<vk::DescriptorSetLayout> as _,
        "vkDestroyDescriptorSetLayout" => destroy::<vk::DescriptorSetLayout> as _,
        "vkCreateSampler" => create::<vk::Sampler> as _,
        "vkDestroySampler" => destroy::<vk::Sampler> as _,
        "vkCreateRenderPass" => create::<vk::RenderPass> as _,
        "vkCreateRenderPass2" => create::<vk::RenderPass> as _,
        "vkDestroyRenderPass" => destroy::<vk::RenderPass> as _,
        _ => return None,
    };
    // SAFETY: callers cast it back to the type that goes with its name.
    Some(unsafe { std::mem::transmute::<*const (), unsafe extern "system" fn()>(function) })
}

/// Creates an object, shows it to `note`, and writes its handle.
unsafe fn create_with<H: Handle + Copy>(
    owner: impl Handle,
    one_user: bool,
    out: *mut H,
    note: impl FnOnce(&Driver, H),
) -> vk::Result {
    let Some(driver) = driver(owner.as_raw()) else {
        return vk::Result::ERROR_DEVICE_LOST;
    };
    let handle = driver.ledger.lock().create(one_user);
    note(&driver, handle);
    // SAFETY: Vulkan's rules give a valid `out`.
    unsafe { out.write(handle) };
    vk::Result::SUCCESS
}

fn destroy_with(owner: impl Handle, handle: impl Handle, note: impl FnOnce(&Driver)) {
    if let Some(driver) = driver(owner.as_raw()) {
        driver.ledger.lock().destroy(used(handle));
        note(&driver);
    }
}

unsafe extern "system" fn create<H: Handle + Copy>(
    device: vk::Device,
    _: *const c_void,
    _: Allocator,
    out: *mut H,
) -> vk::Result {
    // SAFETY: Vulkan's rules.
    unsafe { create_with(device, false, out, |_, _| ()) }
}

unsafe extern "system" fn destroy<H: Handle>(device: vk::Device, handle: H, _: Allocator) {
    destroy_with(device, handle, |_| ());
}

unsafe extern "system" fn create_messenger(
    instance: vk::Instance,
    info: *const vk::DebugUtilsMessengerCreateInfoEXT,
    _: Allocator,
    out: *mut vk::DebugUtilsMessengerEXT,
) -> vk::Result {
    // SAFETY: Vulkan's rules.
    unsafe {
        create_with(instance, false, out, |driver, messenger| {
            driver.compiler.add_messenger(messenger, &*info)
        })
    }
}

unsafe extern "system" fn destroy_messenger(
    instance: vk::Instance,
    messenger: vk::DebugUtilsMessengerEXT,
    _: Allocator,
) {
    destroy_with(instance, messenger, |driver| {
        driver.compiler.remove_messenger(messenger)
    });
}

unsafe extern "system" fn create_module(
    device: vk::Device,
    info: *const vk::ShaderModuleCreateInfo,
    _: Allocator,
    out: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: Vulkan's rules.
    unsafe {
        create_with(device, false, out, |driver, module| {
            driver.compiler.add_module(module, &*info)
        })
    }
}

unsafe extern "system" fn destroy_module(
    device: vk::Device,
    module: vk::ShaderModule,
    _: Allocator,
) {
    destroy_with(device, module, |driver| {
        driver.compiler.remove_module(module)
    });
}

unsafe extern "system" fn create_cache(
    device: vk::Device,
    info: *const vk::PipelineCacheCreateInfo,
    _: Allocator,
    out: *mut vk::PipelineCache,
) -> vk::Result {
    // SAFETY: Vulkan's rules.
    unsafe {
        let one_user = (*info)
            .flags
            .contains(vk::PipelineCacheCreateFlags::EXTERNALLY_SYNCHRONIZED);
        create_with(device, one_user, out, |_, _| ())
    }
}

unsafe extern "system" fn destroy_cache(
    device: vk::Device,
    cache: vk::PipelineCache,
    _: Allocator,
) {
    destroy_with(device, cache, |driver| driver.compiler.remove_cache(cache));
}

unsafe extern "system" fn merge_caches(
    device: vk::Device,
    into: vk::PipelineCache,
    count: u32,
    from: *const vk::PipelineCache,
) -> vk::Result {
    let Some(driver) = driver(device.as_raw()) else {
        return vk::Result::ERROR_DEVICE_LOST;
    };
    if driver.compiler.persona() == Persona::MoltenVk {
        driver
            .ledger
            .lock()
            .misuses
            .push("caches were merged, which MoltenVK frees twice".into());
    }
    // SAFETY: Vulkan's rules give `count` handles, and at least one.
    let from = unsafe { std::slice::from_raw_parts(from, count as usize) };
    let caches: Vec<_> = from
        .iter()
        .chain([&into])
        .map(|&cache| used(cache))
        .collect();
    driver.using(&caches, || vk::Result::SUCCESS)
}

/// Gives the header and nothing more.
unsafe extern "system" fn cache_data(
    device: vk::Device,
    cache: vk::PipelineCache,
    size: *mut usize,
    data: *mut c_void,
) -> vk::Result {
    let Some(driver) = driver(device.as_raw()) else {
        return vk::Result::ERROR_DEVICE_LOST;
    };
    driver.using(&[used(cache)], || ());
    let length = size_of::<vk::PipelineCacheHeaderVersionOne>();
    let header = vk::PipelineCacheHeaderVersionOne::default()
        .header_size(length as u32)
        .header_version(vk::PipelineCacheHeaderVersion::ONE);
    // SAFETY: Vulkan's rules give a valid `size`, and that many bytes at `data` unless it is null.
    unsafe {
        if !data.is_null() {
            if *size < length {
                *size = 0;
                return vk::Result::INCOMPLETE;
            }
            data.cast::<vk::PipelineCacheHeaderVersionOne>()
                .write_unaligned(header);
        }
        *size = length;
    }
    vk::Result::SUCCESS
}

/// The objects that a create-info names beside its modules.
trait NamesObjects: PipelineInfo {
    /// # Safety
    /// The create-info is valid.
    unsafe fn objects(&self) -> Vec<Used>;
}

impl NamesObjects for vk::ComputePipelineCreateInfo<'_> {
    unsafe fn objects(&self) -> Vec<Used> {
        vec![used(self.layout)]
    }
}

impl NamesObjects for vk::GraphicsPipelineCreateInfo<'_> {
    unsafe fn objects(&self) -> Vec<Used> {
        let mut objects = vec![used(self.layout), used(self.render_pass)];
        // SAFETY: a valid create-info has a valid chain, with as many libraries as it counts.
        unsafe {
            if let Some(linked) = find_raw::<vk::PipelineLibraryCreateInfoKHR>(self.p_next).as_ref()
            {
                let count = linked.library_count as usize;
                objects.extend((0..count).map(|index| used(*linked.p_libraries.add(index))));
            }
        }
        objects
    }
}

unsafe extern "system" fn create_pipelines<I: NamesObjects>(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const I,
    _: Allocator,
    out: *mut vk::Pipeline,
) -> vk::Result {
    let driver = driver(device.as_raw());
    let mut result = vk::Result::SUCCESS;
    for index in 0..count as usize {
        // SAFETY: Vulkan's rules give `count` valid create-infos.
        let (mut objects, stages) = unsafe {
            (
                (*infos.add(index)).objects(),
                (*infos.add(index)).shader_stages(),
            )
        };
        objects.extend(
            stages
                .iter()
                .map(|stage| used(stage.module))
                .chain([used(cache)]),
        );
        let built = driver
            .as_ref()
            .ok_or(vk::Result::ERROR_DEVICE_LOST)
            .and_then(|driver| {
                // SAFETY: as above.
                driver.using(&objects, || unsafe {
                    driver.compiler.compile(cache, stages)
                })?;
                Ok(driver.ledger.lock().create(false))
            });
        result = built.err().unwrap_or(result);
        // SAFETY: Vulkan's rules give room for `count` handles.
        unsafe { out.add(index).write(built.unwrap_or_default()) };
    }
    result
}
