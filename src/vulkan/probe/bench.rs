//! Times single compiles of generated programs.

use crate::generate;

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use ash::vk;

use super::ProbeError;
use crate::vulkan::{Cache, Device};

pub(super) struct Bench<'a> {
    pub words: usize,
    device: &'a Device,
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    /// Starts at random, so that no disk cache knows a program from an earlier run.
    next_seed: AtomicU64,
    started: Instant,
    limit: Duration,
}

impl<'a> Bench<'a> {
    pub fn new(device: &'a Device, limit: Duration) -> Result<Self, ProbeError> {
        let mut bench = Self {
            words: 4000,
            device,
            set_layout: vk::DescriptorSetLayout::null(),
            layout: vk::PipelineLayout::null(),
            next_seed: RandomState::new().hash_one(0).into(),
            started: Instant::now(),
            limit,
        };
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(vk::DescriptorType::STORAGE_BUFFER)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the device is alive and the info is valid.
        bench.set_layout =
            bench.call(|| unsafe { device.raw().create_descriptor_set_layout(&info, None) })?;
        let sets = [bench.set_layout];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
        // SAFETY: as above.
        bench.layout =
            bench.call(|| unsafe { device.raw().create_pipeline_layout(&info, None) })?;
        Ok(bench)
    }

    fn call<T>(&self, call: impl FnOnce() -> Result<T, vk::Result>) -> Result<T, ProbeError> {
        if self.started.elapsed() >= self.limit {
            return Err(ProbeError::TooSlow(self.limit));
        }
        self.device
            .diagnose(call)
            .map_err(|error| ProbeError::Driver(error.message))
    }

    pub fn cache(&self, one_user: bool) -> Result<Cache, ProbeError> {
        self.call(|| self.device.create_cache(&[], one_user))
    }

    pub fn fresh_program(&self) -> Vec<u32> {
        generate::Shader::compute(self.next_seed.fetch_add(1, Ordering::Relaxed), self.words)
            .spirv()
    }

    /// Builds and destroys one pipeline, and returns the seconds that building took.
    pub fn compile(&self, program: &[u32], cache: &Cache) -> Result<f64, ProbeError> {
        let device = self.device.raw();
        let started = Instant::now();
        // SAFETY: the program is valid and fits the layout, a one-user cache has one user, and
        // nothing else ever sees the module or the pipeline.
        self.call(|| unsafe {
            let module = device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(program), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage)
                .layout(self.layout);
            let built = device.create_compute_pipelines(cache.raw(), &[info], None);
            let seconds = started.elapsed().as_secs_f64();
            device.destroy_shader_module(module, None);
            for pipeline in built.map_err(|(_, code)| code)? {
                device.destroy_pipeline(pipeline, None);
            }
            Ok(seconds)
        })
    }
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        // SAFETY: every compile borrowed `self`, so none is running. Null handles are allowed.
        unsafe {
            self.device.raw().destroy_pipeline_layout(self.layout, None);
            self.device
                .raw()
                .destroy_descriptor_set_layout(self.set_layout, None);
        }
    }
}
