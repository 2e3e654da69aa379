//! The part of a pipeline that the host reads without a lock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use ash::vk::{self, Handle};

use super::failure::{Failure, FailureKind};
use super::request::{Recipe, Request};
use super::sync::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};
use crate::description::{Description, Program};
use crate::policy::JobId;

pub(super) const BEFORE_PLAY: u32 = u32::MAX;

/// The first two fields are all that a draw reads, so they are kept side by side.
#[repr(C)]
pub(super) struct Slot {
    /// Zero until it is built, and again after shutdown.
    pub pipeline: AtomicU64,
    /// Whether play has asked for it, with `get` or `try_get`.
    asked: AtomicU8,
    /// A draw has gone without it.
    pub skipped: AtomicBool,
    /// It is kept although the host has no handle yet.
    pub pinned: AtomicBool,
    pub origin: Origin,
    /// The host's handles.
    pub handles: AtomicU32,
    pub job: JobId,
    /// The frame in which it was submitted, or [`BEFORE_PLAY`].
    pub frame: u32,
    pub layout: AtomicU64,
    pub name: Option<Box<str>>,
    pub recipe: Recipe,
    /// Our own copy of the host's description, whose programs need no translating.
    pub translated: Option<Arc<Description>>,
    pub outcome: OnceLock<Option<Box<Failure>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asked {
    Never,
    InAnEarlierScene,
    InThisScene,
}

/// Whose pipeline it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Host,
    /// The host's, which it submitted with the rest of its start.
    HostAtStart,
    /// The host's, which a guess had built before the host submitted it.
    HostAfterGuess,
    List,
    Guess,
}

impl Origin {
    pub fn is_unasked(self) -> bool {
        matches!(self, Self::List | Self::Guess)
    }
}

impl Slot {
    pub fn new(job: JobId, frame: u32, request: &mut Request, origin: Origin) -> Self {
        Self {
            pipeline: 0.into(),
            layout: 0.into(),
            asked: (Asked::Never as u8).into(),
            skipped: false.into(),
            pinned: false.into(),
            handles: 0.into(),
            job,
            frame,
            name: request.name.take(),
            recipe: request.recipe.clone(),
            translated: None,
            outcome: OnceLock::new(),
            origin,
        }
    }

    /// The slot that takes this one's place when the host submits what was our own work. No handle
    /// to this one exists, and it has not failed, or it would have been dropped.
    pub fn adopted_by(&self, request: &mut Request, origin: Origin) -> Self {
        let is_built = self.outcome.get().is_some();
        let origin = match self.origin {
            Origin::Guess if is_built => Origin::HostAfterGuess,
            _ => origin,
        };
        let mut slot = Self::new(self.job, self.frame, request, origin);
        let has = |quality: fn(&Program) -> bool| match request.recipe.description() {
            Some(description) => description.every_program().any(quality),
            None => request.recipe.programs().flatten().any(quality),
        };
        if has(Program::is_translated) {
            if let Recipe::Described(ours) = &self.recipe {
                slot.translated = Some(ours.clone());
            }
        } else if is_built && !has(|program| program.name().is_some()) {
            // The host's description adds nothing, and would keep its programs' words in memory.
            slot.recipe = self.recipe.clone();
        }
        slot.pipeline = self.pipeline.load(Relaxed).into();
        slot.layout = self.layout.load(Relaxed).into();
        slot.outcome = self.outcome.clone();
        slot
    }

    /// The slot that takes this one's place when our own work is destroyed unclaimed.
    pub fn unbuilt(&self) -> Self {
        let mut request = Request {
            recipe: self.recipe.clone(),
            name: self.name.clone(),
            need: Default::default(),
        };
        let slot = Self::new(self.job, self.frame, &mut request, self.origin);
        slot.pinned.store(true, Relaxed);
        slot
    }

    #[inline]
    pub fn was_asked_in_this_scene(&self) -> bool {
        self.asked.load(Relaxed) == Asked::InThisScene as u8
    }

    /// Returns what held until now.
    pub fn ask(&self) -> Asked {
        use Asked::*;
        [Never, InAnEarlierScene, InThisScene][self.asked.swap(InThisScene as u8, Relaxed) as usize]
    }

    pub fn leave_scene(&self) {
        if self.was_asked_in_this_scene() {
            self.asked.store(Asked::InAnEarlierScene as u8, Relaxed);
        }
    }

    /// Set `pipeline` first: a reader that sees the outcome must see that too.
    pub fn settle(&self, failure: Option<Failure>) {
        self.outcome.get_or_init(|| failure.map(Box::new));
    }

    pub fn publish(&self, pipeline: vk::Pipeline, layout: vk::PipelineLayout) {
        self.layout.store(layout.as_raw(), Release);
        self.pipeline.store(pipeline.as_raw(), Release);
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.outcome.get()?.as_deref()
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
        match (&self.name, &self.recipe) {
            (Some(name), _) => name.to_string(),
            (None, Recipe::Closure(closure)) => format!("closure {:#x}", closure.hosts_key),
            (None, Recipe::Described(description)) => {
                let mut stages = description.stages().iter().rev();
                let program = stages.find_map(|stage| stage.program()?.name());
                format!(
                    "{} {:016x}",
                    program.unwrap_or("pipeline"),
                    description.key()
                )
            }
        }
    }
}
