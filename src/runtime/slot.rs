//! The part of a pipeline that the host reads without a lock.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use ash::vk::{self, Handle};

use super::failure::{Failure, FailureKind};
use super::request::{Request, host_key};
use super::sync::{AtomicBool, AtomicU32, AtomicU64};
use crate::description::{Description, Program};
use crate::policy::JobId;

pub(super) const BEFORE_PLAY: u32 = u32::MAX;

pub(super) struct Slot {
    /// Zero until it is built, and again after shutdown.
    pub pipeline: AtomicU64,
    pub layout: AtomicU64,
    /// Play has asked for it.
    pub asked: AtomicBool,
    /// A draw has gone without it.
    pub skipped: AtomicBool,
    /// The host's handles.
    pub handles: AtomicU32,
    pub job: JobId,
    /// The frame in which it was submitted, or [`BEFORE_PLAY`].
    pub frame: u32,
    pub key: u64,
    pub name: Option<Box<str>>,
    pub description: Option<Arc<Description>>,
    pub outcome: OnceLock<Option<Box<Failure>>>,
    pub origin: Origin,
    /// It was predicted, and built before the host submitted it.
    pub guessed_ahead: AtomicBool,
    pub adopted: OnceLock<Box<Adopted>>,
}

/// Who submitted a pipeline first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Host,
    List,
    Guess,
}

/// What the host's request adds to a pipeline that a list or a guess had submitted already.
pub(super) struct Adopted {
    name: Option<Box<str>>,
    /// Kept only if it knows more than an archive does: its programs' names or sources.
    pub description: Option<Arc<Description>>,
}

impl Slot {
    pub fn adopt(&self, request: &mut Request) {
        if self.origin == Origin::Host {
            return;
        }
        let knows_more = |program: &Program| program.is_translated() || program.name().is_some();
        let is_telling = request.recipe.programs().flatten().any(knows_more);
        self.adopted.get_or_init(|| {
            Box::new(Adopted {
                name: request.name.take(),
                description: request.recipe.description().filter(|_| is_telling).cloned(),
            })
        });
    }

    /// Set `pipeline` first: a reader that sees the outcome must see that too.
    pub fn settle(&self, failure: Option<Failure>) {
        self.outcome.get_or_init(|| failure.map(Box::new));
    }

    pub fn publish(&self, pipeline: vk::Pipeline, layout: vk::PipelineLayout) {
        self.layout.store(layout.as_raw(), Release);
        self.pipeline.store(pipeline.as_raw(), Release);
    }

    /// `None` while it is pending.
    pub fn result(&self, kept: bool) -> Option<Result<vk::Pipeline, Failure>> {
        Some(match (self.outcome.get()?, self.pipeline.load(Acquire)) {
            (Some(failure), _) => Err(Failure::clone(failure)),
            (None, 0) if kept => Err(Failure::shut_down()),
            (None, 0) => Err(Failure::new(
                FailureKind::Discarded,
                "pipelines are not being kept",
            )),
            (None, raw) => Ok(vk::Pipeline::from_raw(raw)),
        })
    }

    /// The host's name, or else a program's, or else the key.
    pub fn label(&self) -> String {
        let adopted = self.adopted.get();
        let name = adopted.map_or(&self.name, |adopted| &adopted.name);
        let description = adopted.and_then(|adopted| adopted.description.as_ref());
        match (name, description.or(self.description.as_ref())) {
            (Some(name), _) => name.to_string(),
            (None, None) => format!("closure {:#x}", host_key(self.key)),
            (None, Some(description)) => {
                let mut stages = description.stages().iter().rev();
                let program = stages.find_map(|stage| stage.program()?.name());
                format!("{} {:016x}", program.unwrap_or("pipeline"), self.key)
            }
        }
    }
}
