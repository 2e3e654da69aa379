//! A device whose compiles take no time, so that all the time measured is ours.

use std::ffi::{CStr, c_void};

use ash::vk::{self, Handle};
use vk_precompile::{Device, Program, Request};

type Unread = *const c_void;

extern "system" fn create_pipeline(
    _: vk::Device,
    _: vk::PipelineCache,
    _count: u32,
    _infos: Unread,
    _allocator: Unread,
    out: &mut vk::Pipeline,
) -> vk::Result {
    *out = Handle::from_raw(1);
    vk::Result::SUCCESS
}

extern "system" fn create_module(
    _: vk::Device,
    _info: Unread,
    _allocator: Unread,
    out: &mut vk::ShaderModule,
) -> vk::Result {
    *out = Handle::from_raw(1);
    vk::Result::SUCCESS
}

extern "system" fn destroy(_: vk::Device, _handle: u64, _allocator: Unread) {}

/// The same device, but its shader modules and pipelines are fakes. `device` must outlive it.
pub fn device(device: &Device) -> Device {
    let (instance, handle) = (device.instance(), device.raw().handle());
    // SAFETY: each name gets the device's own function or one with the same ABI, and `main` keeps
    // the device alive.
    unsafe {
        let load = |name: &CStr| match name.to_bytes() {
            b"vkCreateComputePipelines" | b"vkCreateGraphicsPipelines" => create_pipeline as _,
            b"vkCreateShaderModule" => create_module as _,
            b"vkDestroyPipeline" | b"vkDestroyShaderModule" => destroy as _,
            _ => instance
                .get_device_proc_addr(handle, name.as_ptr())
                .map_or(std::ptr::null(), |function| function as Unread),
        };
        Device::from_host(
            device.entry(),
            instance,
            device.physical(),
            &ash::Device::load_with(load, handle),
        )
    }
}

/// A request that does `work` and gives a fake pipeline. Submit it only on a fake [`device`].
pub fn request(
    key: usize,
    program: Option<Program>,
    work: impl Fn() + Send + Sync + 'static,
) -> Request {
    let create = move |_| {
        work();
        Ok(vk::Pipeline::from_raw(1))
    };
    // SAFETY: a fake device never looks at a pipeline.
    unsafe { Request::closure(key as u64, program, create) }
}
