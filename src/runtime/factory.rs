//! The calls into the driver and the host that make and destroy one pipeline.

use std::sync::Arc;

use ash::vk;

use super::caches::Caches;
use super::failure::{Failure, FailureKind, contain};
use super::request::Recipe;
use crate::Config;
use crate::description::{Built, Objects, Unreadable};
use crate::metal::MetalArchives;
use crate::policy::Outcome;
use crate::vulkan::{Device, DriverError, ErrorKind, Listener, Scrutiny};

/// All that touches the device. Only our threads and orphans hold it, so after a shutdown the
/// device is safe to destroy once the threads have ended.
pub(super) struct Factory {
    pub caches: Caches,
    pub archives: MetalArchives,
    objects: Objects,
    _listener: Listener,
    pub device: Device,
}

pub(super) enum Created {
    /// With its libraries, which must outlive it.
    Described(Built, Box<[Arc<Created>]>),
    ByClosure(vk::Pipeline),
}

impl Created {
    pub fn pipeline(&self) -> vk::Pipeline {
        match self {
            Self::Described(built, _) => built.pipeline,
            Self::ByClosure(pipeline) => *pipeline,
        }
    }

    pub fn layout(&self) -> vk::PipelineLayout {
        match self {
            Self::Described(built, _) => built.layout,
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

    /// Notes that something saved was in play, if it was, and if it could be the cause.
    pub fn blaming_saved_state(mut self, was_in_play: bool) -> Self {
        use FailureKind::{DeviceLost, Panicked};
        let has_another_cause = matches!(self.failure.kind(), DeviceLost | Panicked);
        if was_in_play && self.outcome == Outcome::Failed && !has_another_cause {
            self.outcome = Outcome::FailedWithSavedState;
        }
        self
    }
}

/// A pipeline whose handles have outlived the precompiler. Dropping it destroys the pipeline.
pub(super) struct Orphan(Option<Arc<Created>>, Arc<Factory>);

impl Orphan {
    pub fn new(created: Arc<Created>, factory: Arc<Factory>) -> Self {
        Self(Some(created), factory)
    }
}

impl Drop for Orphan {
    fn drop(&mut self) {
        if let Some(created) = self.0.take() {
            self.1.let_go(created);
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

impl Factory {
    pub fn new(device: Device, config: &Config) -> Self {
        Self {
            caches: Caches::new(config),
            archives: MetalArchives::start(&device, config),
            // SAFETY: a device's handles are alive while it is.
            objects: unsafe { Objects::new(device.instance(), device.raw()) },
            _listener: device.listen(),
            device,
        }
    }

    /// Checks that the device can build it.
    pub fn check(
        &self,
        recipe: &Recipe,
        code: &Code,
        scrutiny: Scrutiny,
    ) -> Result<(), BuildError> {
        let check = recipe.description().map_or(Ok(()), |description| {
            self.device.check(description, code, scrutiny)
        });
        check.map_err(|refusal| match refusal {
            Unreadable::Unsupported(reason) => {
                BuildError::permanent(FailureKind::Unsupported, reason)
            }
            Unreadable::Damaged(reason) => BuildError::permanent(FailureKind::Invalid, reason),
        })
    }

    /// Builds a link's libraries in place, and then the link.
    /// `libraries` has the pipeline of each of the description's libraries.
    pub fn create(
        &self,
        recipe: &Recipe,
        code: &Code,
        libraries: &[Arc<Created>],
        cache: vk::PipelineCache,
        use_archives: bool,
    ) -> Result<Created, BuildError> {
        let handles = Vec::from_iter(libraries.iter().map(|library| library.pipeline()));
        let create = || match recipe {
            // SAFETY: the cache, the objects and the libraries are this device's, the libraries are
            // kept with the result, and the code was checked.
            Recipe::Described(description) => unsafe {
                description
                    .create(self.device.raw(), &self.objects, cache, code, &handles)
                    .map(|built| Created::Described(built, libraries.into()))
            },
            Recipe::Closure(closure) => {
                // Only a shutdown takes it from a compile that has started.
                let create = closure.create.lock().clone();
                create.ok_or(vk::Result::ERROR_UNKNOWN)?(cache).map(Created::ByClosure)
            }
        };
        // Archives keep the keys of version 0.1, so that those of that version still hit. Metal
        // checks the pipeline itself, so a collision costs only a miss.
        let key = || recipe.key_v1();
        match contain(|| {
            self.archives
                .compile(key, use_archives, || self.device.diagnose(create))
        }) {
            Ok(Ok(Created::ByClosure(pipeline))) if pipeline == vk::Pipeline::null() => Err(
                BuildError::permanent(FailureKind::Driver, "the closure gave a null pipeline"),
            ),
            Ok(created) => Ok(created?),
            Err(panic) => Err(BuildError::permanent(FailureKind::Panicked, panic)),
        }
    }

    /// Destroys it, unless a link or the table still has a share in it.
    pub fn let_go(&self, shared: Arc<Created>) {
        Arc::into_inner(shared)
            .into_iter()
            .for_each(|last| self.destroy(last));
    }

    pub fn destroy(&self, created: Created) {
        let device = self.device.raw();
        // SAFETY: it was made on this device and is ours alone. The host has dropped its handles or
        // shut us down, by which it says that the GPU is done with it.
        unsafe {
            match created {
                Created::Described(built, libraries) => {
                    built.destroy(device, &self.objects);
                    libraries.into_iter().for_each(|it| self.let_go(it));
                }
                Created::ByClosure(pipeline) => device.destroy_pipeline(pipeline, None),
            }
        }
    }
}
