//! What a host submits.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use parking_lot::Mutex;

use crate::description::{Description, Program};
use crate::policy::Need;

/// Keeps a host's own keys, often small numbers, apart from the hashes of descriptions.
const CLOSURE_KEYS: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) type Create = dyn Fn(vk::PipelineCache) -> VkResult<vk::Pipeline> + Send + Sync;

pub(super) struct Closure {
    pub hosts_key: u64,
    programs: Box<[Program]>,
    /// Until its last try, so that what it has captured does not outlive its use.
    pub create: Mutex<Option<Arc<Create>>>,
}

/// How a pipeline is made.
#[derive(Clone)]
pub(super) enum Recipe {
    Described(Arc<Description>),
    Closure(Arc<Closure>),
}

impl Recipe {
    pub fn key(&self) -> u64 {
        match self {
            Self::Described(description) => description.key(),
            Self::Closure(closure) => closure.hosts_key ^ CLOSURE_KEYS,
        }
    }

    /// The key that version 0.1 gave it.
    pub fn key_v1(&self) -> u64 {
        self.description().map_or(self.key(), Description::key_v1)
    }

    /// One for each stage. `None` is a shader module of the host's, whose code we never see.
    pub fn programs(&self) -> impl Iterator<Item = Option<&Program>> {
        let (stages, programs): (&[_], &[_]) = match self {
            Self::Described(description) => (description.stages(), &[]),
            Self::Closure(closure) => (&[], &closure.programs),
        };
        let of_stages = stages.iter().map(|stage| stage.program());
        of_stages.chain(programs.iter().map(Some))
    }

    pub fn description(&self) -> Option<&Description> {
        match self {
            Self::Described(description) => Some(description),
            Self::Closure(_) => None,
        }
    }

    pub fn take_closure(&self) -> Option<Arc<Create>> {
        match self {
            Self::Described(_) => None,
            Self::Closure(closure) => closure.create.lock().take(),
        }
    }
}

/// A pipeline to build: a [`Description`], which converts into one, or a closure.
#[must_use = "a request does nothing until it is submitted"]
pub struct Request {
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
            hosts_key: key,
            create: Mutex::new(Some(Arc::new(create))),
        };
        Self::new(Recipe::Closure(Arc::new(closure)))
    }

    pub(super) fn new(recipe: Recipe) -> Self {
        Self {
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
        Self::new(Recipe::Described(Arc::new(description)))
    }
}
