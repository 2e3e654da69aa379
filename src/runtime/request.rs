//! What a host submits.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;

use crate::description::{Description, Program};
use crate::policy::Need;

/// Keeps a host's own keys, often small numbers, apart from the hashes of descriptions.
const CLOSURE_KEYS: u64 = 0x9e37_79b9_7f4a_7c15;

type Create = dyn Fn(vk::PipelineCache) -> VkResult<vk::Pipeline> + Send + Sync;

pub(super) struct Closure {
    pub programs: Box<[Program]>,
    pub create: Box<Create>,
}

#[derive(Clone)]
pub(super) enum Recipe {
    Described(Arc<Description>),
    Closure(Arc<Closure>),
}

impl Recipe {
    /// One for each stage. `None` is a shader module of the host's, whose code we never see.
    pub fn programs(&self) -> impl Iterator<Item = Option<&Program>> {
        programs_in(
            self.description().map(Arc::as_ref),
            self.closure().map(Arc::as_ref),
        )
    }

    pub fn closure(&self) -> Option<&Arc<Closure>> {
        match self {
            Self::Described(_) => None,
            Self::Closure(closure) => Some(closure),
        }
    }

    pub fn description(&self) -> Option<&Arc<Description>> {
        match self {
            Self::Described(description) => Some(description),
            Self::Closure(_) => None,
        }
    }
}

pub(super) fn programs_in<'a>(
    description: Option<&'a Description>,
    closure: Option<&'a Closure>,
) -> impl Iterator<Item = Option<&'a Program>> {
    let stages = description.map_or(&[][..], Description::stages);
    let programs = closure.map_or(&[][..], |closure| &closure.programs);
    let of_stages = stages.iter().map(|stage| stage.program());
    of_stages.chain(programs.iter().map(Some))
}

/// A pipeline to build: a [`Description`], which converts into one, or a closure.
#[must_use = "a request does nothing until it is submitted"]
pub struct Request {
    pub(super) key: u64,
    pub(super) recipe: Recipe,
    pub(super) name: Option<Box<str>>,
    pub(super) need: Need,
}

impl Request {
    /// A pipeline that the host's own code creates, with the cache that it is given.
    ///
    /// - `key` names the pipeline. Equal keys are compiled once. Keep it the same from start to
    ///   start, since lists and history go by it.
    /// - `programs` are prepared first, and predict the cost. With none, the pipeline counts as
    ///   ordinary until history knows better.
    /// - `create` runs on a worker, and again if the compiler service loses it. It must not keep
    ///   the cache.
    ///
    /// # Safety
    /// `create` returns a new pipeline of the precompiler's device, which the precompiler then owns
    /// and destroys with no allocation callbacks.
    pub unsafe fn closure(
        key: u64,
        programs: impl IntoIterator<Item = Program>,
        create: impl Fn(vk::PipelineCache) -> VkResult<vk::Pipeline> + Send + Sync + 'static,
    ) -> Self {
        let closure = Closure {
            programs: programs.into_iter().collect(),
            create: Box::new(create),
        };
        Self::new(key ^ CLOSURE_KEYS, Recipe::Closure(Arc::new(closure)))
    }

    fn new(key: u64, recipe: Recipe) -> Self {
        Self {
            key,
            recipe,
            name: None,
            need: Need::default(),
        }
    }

    /// What the log and the trace call it.
    pub fn named(mut self, name: impl Into<Box<str>>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// How soon it is needed.
    pub fn need(mut self, need: Need) -> Self {
        self.need = need;
        self
    }
}

impl From<Description> for Request {
    fn from(description: Description) -> Self {
        Self::new(description.key(), Recipe::Described(Arc::new(description)))
    }
}

/// A closure's key as the host gave it.
pub(super) fn host_key(key: u64) -> u64 {
    key ^ CLOSURE_KEYS
}
