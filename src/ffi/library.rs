//! The handles by which a link names a library that was submitted.

use std::sync::{Arc, OnceLock};

use ash::vk::Handle;

use super::arguments::required;
use super::boundary::call_for;
use super::error::Error;
use super::names::*;
use super::pipeline::VkpPipeline;
use crate::description::{Description, Registry};

/// Keeps a submitted library in the registry, under a stand-in and under its built handle.
pub(super) struct NamedLibrary {
    registry: Arc<Registry>,
    description: Arc<Description>,
    built: OnceLock<VkPipeline>,
}

impl NamedLibrary {
    pub fn new(registry: &Arc<Registry>, description: Description) -> Box<Self> {
        let named = Box::new(Self {
            registry: registry.clone(),
            description: Arc::new(description),
            built: OnceLock::new(),
        });
        registry.library(named.stand_in(), named.description.clone());
        named
    }

    /// Its own address, which no object of the driver's has while it lives.
    fn stand_in(&self) -> VkPipeline {
        VkPipeline::from_raw(std::ptr::from_ref(self).addr() as u64)
    }

    /// The host has been given the real handle, and may link that too.
    pub fn was_built_as(&self, built: VkPipeline) {
        self.built.get_or_init(|| {
            self.registry.library(built, self.description.clone());
            built
        });
    }
}

impl Drop for NamedLibrary {
    fn drop(&mut self) {
        self.registry.forget(self.stand_in());
        if let Some(&built) = self.built.get() {
            self.registry.forget(built);
        }
    }
}

/// Stands for a submitted library in `pLibraries`, so that a link can be submitted before the
/// library is built. It is valid until `pipeline` is released, and only in create infos that you
/// pass to us: never give it to Vulkan. `VK_NULL_HANDLE` for any other pipeline.
#[unsafe(no_mangle)]
pub extern "C" fn vkp_pipeline_library(pipeline: Option<&VkpPipeline>) -> VkPipeline {
    let stand_in = || match &required(pipeline, "pipeline")?.library {
        Some(library) => Ok(library.stand_in()),
        None => Err(Error::argument("`pipeline` is not a described library")),
    };
    call_for("vkp_pipeline_library", stand_in).unwrap_or_default()
}
