//! Times single compiles of generated programs.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use ash::vk;

use super::ProbeError;
use crate::description::{Binding, Description, Objects, PipelineLayout, Program, SetLayout};
use crate::generate::Shader;
use crate::vulkan::{Cache, Device};

pub(super) struct Bench<'a> {
    pub words: usize,
    device: &'a Device,
    objects: Objects,
    /// Starts at random, so that no disk cache knows a program from an earlier run.
    next_seed: AtomicU64,
    started: Instant,
    limit: Duration,
}

impl<'a> Bench<'a> {
    pub fn new(device: &'a Device, limit: Duration) -> Self {
        Self {
            words: 4000,
            device,
            objects: Objects::default(),
            next_seed: RandomState::new().hash_one(0).into(),
            started: Instant::now(),
            limit,
        }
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

    pub fn fresh_program(&self) -> Arc<[u32]> {
        let seed = self.next_seed.fetch_add(1, Ordering::Relaxed);
        Shader::compute(seed, self.words).spirv().into()
    }

    /// Builds and destroys one pipeline, and returns the seconds that building took.
    pub fn compile(&self, words: &Arc<[u32]>, cache: &Cache) -> Result<f64, ProbeError> {
        let (kind, stage) = (
            vk::DescriptorType::STORAGE_BUFFER,
            vk::ShaderStageFlags::COMPUTE,
        );
        let layout = PipelineLayout::new([SetLayout::new([Binding::new(0, kind, stage)])]);
        let description = Description::compute(Program::new(words.clone()), layout);
        let (device, code) = (self.device.raw(), [Some(words.clone())]);
        let started = Instant::now();
        // SAFETY: every device builds a generated program, a one-user cache has one user, and
        // nothing else ever sees the pipeline.
        self.call(|| unsafe {
            let built = description.create(device, &self.objects, cache.raw(), &code, &[])?;
            let seconds = started.elapsed().as_secs_f64();
            built.destroy(device, &self.objects);
            Ok(seconds)
        })
    }
}
