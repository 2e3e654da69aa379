//! The calls into the driver and the host that make and destroy one pipeline.

use std::sync::Arc;

use ash::vk;

use super::caches::Caches;
use super::failure::{Failure, FailureKind, contain};
use super::request::Recipe;
use crate::Config;
use crate::description::{Built, Objects, Program, Unreadable};
use crate::metal::MetalArchives;
use crate::policy::Outcome;
use crate::vulkan::{Device, DriverError, ErrorKind, Listener, Scrutiny};

/// All that touches the device. Only our threads hold it, so the device is safe to destroy once
/// they have ended.
pub(super) struct Workshop {
    pub caches: Caches,
    pub archives: MetalArchives,
    objects: Objects,
    _listener: Listener,
    pub device: Device,
}

pub(super) enum Made {
    Described(Built),
    ByClosure(vk::Pipeline),
}

impl Made {
    pub fn pipeline(&self) -> vk::Pipeline {
        match self {
            Self::Described(built) => built.pipeline,
            Self::ByClosure(pipeline) => *pipeline,
        }
    }

    pub fn layout(&self) -> vk::PipelineLayout {
        match self {
            Self::Described(built) => built.layout,
            Self::ByClosure(_) => vk::PipelineLayout::null(),
        }
    }
}

pub(super) struct BuildError {
    pub outcome: Outcome,
    pub failure: Failure,
}

impl BuildError {
    pub fn permanent(kind: FailureKind, message: impl Into<Arc<str>>) -> Self {
        Self {
            outcome: Outcome::Failed,
            failure: Failure::new(kind, message),
        }
    }
}

impl From<DriverError> for BuildError {
    fn from(error: DriverError) -> Self {
        let (outcome, kind) = match error.kind {
            ErrorKind::ServiceLost => (Outcome::Lost, FailureKind::Driver),
            ErrorKind::Unclear => (Outcome::Unclear, FailureKind::Driver),
            ErrorKind::OutOfMemory => (Outcome::OutOfMemory, FailureKind::Driver),
            ErrorKind::Permanent => (Outcome::Failed, FailureKind::Driver),
            ErrorKind::DeviceLost => (Outcome::Failed, FailureKind::DeviceLost),
        };
        Self {
            outcome,
            failure: Failure::new(kind, error.message),
        }
    }
}

/// Each stage's SPIR-V.
pub(super) type Code = Vec<Option<Arc<[u32]>>>;

impl Workshop {
    pub fn new(device: Device, config: &Config) -> Self {
        Self {
            caches: Caches::new(config),
            archives: MetalArchives::start(&device, config),
            objects: Objects::default(),
            _listener: device.listen(),
            device,
        }
    }

    /// Fetches the code from the `prepared` programs, and checks that the device can build it.
    pub fn gather(
        &self,
        recipe: &Recipe,
        prepared: &[Option<Program>],
    ) -> Result<Code, BuildError> {
        let mut code = Code::with_capacity(prepared.len());
        for (own, prepared) in recipe.programs().zip(prepared) {
            let words = prepared.as_ref().map(Program::words).transpose();
            let words =
                words.map_err(|reason| BuildError::permanent(FailureKind::Program, reason))?;
            if let (Some(own), Some(words)) = (own, &words)
                && own.is_translated()
            {
                // An equal program may have been prepared in its place.
                own.keep(words.clone());
            }
            code.push(words);
        }
        let check = recipe.description().map_or(Ok(()), |description| {
            self.device.check(description, &code, Scrutiny::Full)
        });
        check.map_err(|refusal| match refusal {
            Unreadable::Unsupported(reason) => {
                BuildError::permanent(FailureKind::Unsupported, reason)
            }
            Unreadable::Damaged(reason) => BuildError::permanent(FailureKind::Invalid, reason),
        })?;
        Ok(code)
    }

    pub fn create(
        &self,
        key: u64,
        recipe: &Recipe,
        code: &Code,
        cache: vk::PipelineCache,
    ) -> Result<Made, BuildError> {
        let create = || match recipe {
            // SAFETY: the cache and the objects are this device's, and `gather` checked the code.
            Recipe::Described(description) => unsafe {
                description
                    .create(self.device.raw(), &self.objects, cache, code)
                    .map(Made::Described)
            },
            Recipe::Closure(closure) => (closure.create)(cache).map(Made::ByClosure),
        };
        match contain(|| {
            self.archives
                .compile(key, true, || self.device.diagnose(create))
        }) {
            Ok(Ok(Made::ByClosure(pipeline))) if pipeline == vk::Pipeline::null() => Err(
                BuildError::permanent(FailureKind::Driver, "the closure gave a null pipeline"),
            ),
            Ok(made) => Ok(made?),
            Err(panic) => Err(BuildError::permanent(FailureKind::Panicked, panic)),
        }
    }

    pub fn destroy(&self, made: Made) {
        let device = self.device.raw();
        // SAFETY: it was made on this device and is ours alone. The host has dropped its handles or
        // shut us down, by which it says that the GPU is done with it.
        unsafe {
            match made {
                Made::Described(built) => built.destroy(device, &self.objects),
                Made::ByClosure(pipeline) => device.destroy_pipeline(pipeline, None),
            }
        }
    }
}
