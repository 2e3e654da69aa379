//! A whole pipeline's description, and its keys.

use std::sync::{Arc, Weak};

use ash::vk;
use parking_lot::Mutex;

use super::chain::find;
use super::key::{Hasher, Identity};
use super::library::{SHADER_PARTS, Whole};
use super::member::{Member, hash_all};
use super::{Compute, Extension, Graphics, Object, PipelineLayout, Program, RayTracing, Stage};

/// Flags that say how to make one create call, not what to make: derive from a base pipeline,
/// fail rather than compile, and return early.
const CALL_FLAGS: u32 = 0x4 | 0x100 | 0x200;

/// Games have far fewer states than pipelines, so descriptions share a state that was seen lately.
/// A slot for each hash bucket bounds the table and never rehashes on a render thread.
static RECENT_STATES: [Mutex<Option<Recent>>; 4096] = [const { Mutex::new(None) }; _];

/// The keys outlive the state, so that its canonical form need not be made again.
struct Recent {
    exact: u64,
    key: u64,
    state: Weak<SharedState>,
}

/// An owned graphics, mesh, compute or ray tracing pipeline, or a library for one. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Description {
    stages: Arc<[Stage]>,
    layout: Object<PipelineLayout>,
    state: Arc<SharedState>,
    key: u64,
    pub(super) whole: Whole,
    is_recordable: bool,
    /// Its structure is known to be valid, so that need not be checked again.
    pub(super) is_validated: bool,
}

/// All of a pipeline but its stages and its layout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum State {
    /// A graphics or mesh pipeline's.
    Graphics(Box<Graphics>),
    /// A compute pipeline's.
    Compute(Compute),
    /// A ray tracing pipeline's.
    RayTracing(Box<RayTracing>),
}

#[derive(Debug)]
struct SharedState {
    /// Of its canonical form.
    identity: Identity,
    /// Of every value, whether it matters or not. This was its identity in version 0.1.
    exact: Identity,
    state: State,
}

impl Description {
    /// A compute pipeline, from a [`Program`] or a [`Stage`].
    pub fn compute(stage: impl Into<Stage>, layout: impl Into<Object<PipelineLayout>>) -> Self {
        Self::compute_with(stage, layout, Compute::default())
    }

    /// A compute pipeline with flags or chained structures.
    pub fn compute_with(
        stage: impl Into<Stage>,
        layout: impl Into<Object<PipelineLayout>>,
        state: Compute,
    ) -> Self {
        Self::new(
            Arc::new([stage.into()]),
            layout.into(),
            State::Compute(state),
        )
    }

    /// A graphics or mesh pipeline, or a [library](Graphics::library) of parts of one.
    pub fn graphics(
        stages: impl Into<Arc<[Stage]>>,
        layout: impl Into<Object<PipelineLayout>>,
        state: Graphics,
    ) -> Self {
        Self::new(
            stages.into(),
            layout.into(),
            State::Graphics(Box::new(state)),
        )
    }

    /// A ray tracing pipeline, or a library for one.
    pub fn ray_tracing(
        stages: impl Into<Arc<[Stage]>>,
        layout: impl Into<Object<PipelineLayout>>,
        state: RayTracing,
    ) -> Self {
        Self::new(
            stages.into(),
            layout.into(),
            State::RayTracing(Box::new(state)),
        )
    }

    pub(crate) fn new(
        mut stages: Arc<[Stage]>,
        mut layout: Object<PipelineLayout>,
        mut state: State,
    ) -> Self {
        match &mut state {
            State::Graphics(state) => {
                if !state.parts().intersects(SHADER_PARTS) {
                    stages = Arc::default();
                }
                if !state.drop_ignored(&stages).layout {
                    layout = Object::default();
                }
            }
            State::RayTracing(state) => state.drop_ignored(),
            State::Compute(_) => {}
        }
        state.clear_flags(CALL_FLAGS);
        Self::keyed(stages, layout, state.share())
    }

    fn keyed(
        stages: Arc<[Stage]>,
        layout: Object<PipelineLayout>,
        state: Arc<SharedState>,
    ) -> Self {
        let mut description = Self {
            key: 0,
            whole: Whole::of(&state.state, &stages),
            is_recordable: false,
            is_validated: false,
            stages,
            layout,
            state,
        };
        let mut hasher = description.hash_state(description.state.identity);
        for stage in description.stages() {
            hasher.identity(stage.module.identity());
        }
        let Identity { key, recordable } = hasher.finish();
        (description.key, description.is_recordable) = (key, recordable);
        description
    }

    fn hash_state(&self, state: Identity) -> Hasher {
        let mut hasher = Hasher::default();
        hasher.identity(state);
        self.layout.hash(&mut hasher);
        hash_all(self.stages(), &mut hasher);
        hasher
    }

    /// The pipeline's identity: a hash of its content, with the keys of its programs and libraries.
    /// It is the same on every machine, and after the pipeline is written to a list and read back.
    pub fn key(&self) -> u64 {
        self.key
    }

    /// The key that version 0.1 gave it, to find what that version stored. It may read files.
    pub(crate) fn key_v1(&self) -> u64 {
        let mut hasher = self.hash_state(self.state.exact);
        for Stage { module, .. } in self.stages() {
            let program = module.program().map(Program::key_v1);
            program.unwrap_or(module.identity().key).hash(&mut hasher);
        }
        hasher.finish().key
    }

    /// The [`state_key`](Self::state_key) that version 0.1 gave it.
    pub(crate) fn state_key_v1(&self) -> u64 {
        self.hash_state(self.state.exact).finish().key
    }

    /// A key of all but its own programs, which [`with_programs`](Self::with_programs) keeps.
    pub fn state_key(&self) -> u64 {
        self.hash_state(self.state.identity).finish().key
    }

    /// The same pipeline with these programs in its first stages.
    #[must_use]
    pub fn with_programs(&self, programs: &[Program]) -> Self {
        let mut stages = self.stages.clone();
        for (stage, program) in Arc::make_mut(&mut stages).iter_mut().zip(programs) {
            stage.module = program.into();
        }
        Self {
            is_validated: self.is_validated,
            ..Self::keyed(stages, self.layout.clone(), self.state.clone())
        }
    }

    /// Its own shader stages, without those of its libraries.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// The program of each stage that has one.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &Program> {
        self.stages.iter().filter_map(Stage::program)
    }

    /// The pipeline layout.
    pub fn layout(&self) -> &Object<PipelineLayout> {
        &self.layout
    }

    /// All but the stages and the layout.
    pub fn state(&self) -> &State {
        &self.state.state
    }

    /// The create flags in force: those of a chained [`Flags2`](super::Flags2), or else its own.
    pub(crate) fn flags(&self) -> vk::PipelineCreateFlags2KHR {
        let (flags, next) = self.state().header();
        flags_in_force(flags, next)
    }

    /// The structures chained to the pipeline itself.
    pub(crate) fn next(&self) -> &[Extension] {
        self.state().header().1
    }

    /// Whether this is a compute pipeline.
    pub fn is_compute(&self) -> bool {
        matches!(self.state(), State::Compute(_))
    }

    /// Whether it can be written to a list, which it cannot if it or one of its libraries holds a
    /// host's handle.
    pub fn is_recordable(&self) -> bool {
        self.is_recordable
    }
}

pub(super) fn flags_in_force(
    own: vk::PipelineCreateFlags,
    next: &[Extension],
) -> vk::PipelineCreateFlags2KHR {
    let own = vk::PipelineCreateFlags2KHR::from_raw(own.as_raw().into());
    find!(next, Flags2).map_or(own, |wide| wide.flags)
}

impl State {
    fn header(&self) -> (vk::PipelineCreateFlags, &[Extension]) {
        match self {
            Self::Graphics(state) => (state.flags, &state.next),
            Self::Compute(state) => (state.flags, &state.next),
            Self::RayTracing(state) => (state.flags, &state.next),
        }
    }

    /// Clears flag bits, in both places that they may stand.
    pub(crate) fn clear_flags(&mut self, bits: u32) {
        let (flags, next) = match self {
            Self::Graphics(state) => (&mut state.flags, &mut state.next),
            Self::Compute(state) => (&mut state.flags, &mut state.next),
            Self::RayTracing(state) => (&mut state.flags, &mut state.next),
        };
        *flags &= !vk::PipelineCreateFlags::from_raw(bits);
        for extension in next {
            if let Extension::Flags2(wide) = extension {
                wide.flags &= !vk::PipelineCreateFlags2KHR::from_raw(bits.into());
                *flags = vk::PipelineCreateFlags::empty();
            }
        }
    }

    fn hash(&self) -> Identity {
        match self {
            Self::Graphics(state) => Identity::of(state),
            Self::Compute(state) => Identity::of(state),
            Self::RayTracing(state) => Identity::of(state),
        }
    }

    fn canonical_key(&self, exact: Identity) -> u64 {
        match self {
            Self::Graphics(state) => state.canonical().hash().key,
            Self::Compute(_) | Self::RayTracing(_) => exact.key,
        }
    }

    fn share(self) -> Arc<SharedState> {
        let exact = self.hash();
        let with_key = |key, state| {
            let identity = Identity { key, ..exact };
            Arc::new(SharedState {
                identity,
                exact,
                state,
            })
        };
        // Equal libraries may get their programs from different places, so a link keeps its own.
        if !self.libraries().is_empty() {
            return with_key(self.canonical_key(exact), self);
        }
        let mut slot = RECENT_STATES[exact.key as usize % RECENT_STATES.len()].lock();
        let recent = slot.as_ref().filter(|recent| recent.exact == exact.key);
        if let Some(shared) = recent.and_then(|recent| recent.state.upgrade()) {
            return shared;
        }
        let key = recent.map_or_else(|| self.canonical_key(exact), |recent| recent.key);
        let shared = with_key(key, self);
        *slot = Some(Recent {
            exact: exact.key,
            key,
            state: Arc::downgrade(&shared),
        });
        shared
    }
}
