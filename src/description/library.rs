//! Pipeline libraries, and the pipelines that link them.

use std::sync::Arc;

use ash::vk::{self, GraphicsPipelineLibraryFlagsEXT as Parts, Handle as _, ShaderStageFlags as S};

use super::chain::find;
use super::copy::Copying;
use super::create::{Lowering, LoweringError};
use super::declare::structures;
use super::key::{Hasher, Identity};
use super::member::Member;
use super::{Description, Graphics, Object, PipelineLayout, Program, Stage, State, Unreadable};

/// How many levels of libraries a pipeline may have below it. Games use one or two.
pub(crate) const DEEPEST_NESTING: u8 = 8;

pub(super) const ALL_PARTS: Parts = Parts::from_raw(0b1111);
/// Pre-rasterization and fragment shaders.
pub(super) const SHADER_PARTS: Parts = Parts::from_raw(0b0110);

/// A library that a pipeline links: a [`Description`] (with `into()`), or a host's handle.
/// Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Library(Source);

#[derive(Clone, Debug, Default)]
enum Source {
    #[default]
    Null,
    Described(Arc<Description>),
    Host(vk::Pipeline, Identity),
}

structures! {
    /// The libraries that a pipeline links.
    struct Libraries = vk::PipelineLibraryCreateInfoKHR<'static> {
        libraries: Vec<Library> [library_count, p_libraries],
    }

    /// The parts of a graphics pipeline that its own state and stages give.
    struct LibraryParts = vk::GraphicsPipelineLibraryCreateInfoEXT<'static> {
        flags: vk::GraphicsPipelineLibraryFlagsEXT,
    }
}

impl Unreadable {
    pub(crate) fn too_deep() -> Self {
        Self::Unsupported(format!(
            "libraries that link each other, or lie more than {DEEPEST_NESTING} levels deep"
        ))
    }
}

impl Library {
    /// A host's own library. Pipelines that link it cannot be recorded.
    ///
    /// Each call makes a new identity, as drivers reuse handle values: clone the result to link the
    /// library into several pipelines.
    ///
    /// # Safety
    /// It must be a library of the precompiler's device, and outlive the pipelines that link it.
    pub unsafe fn host(library: vk::Pipeline) -> Self {
        match library.is_null() {
            true => Self::default(),
            false => Self(Source::Host(library, Identity::unique())),
        }
    }

    /// The description, unless this is a host's handle.
    pub fn get(&self) -> Option<&Arc<Description>> {
        match &self.0 {
            Source::Described(description) => Some(description),
            _ => None,
        }
    }
}

impl From<Arc<Description>> for Library {
    fn from(description: Arc<Description>) -> Self {
        Self(Source::Described(description))
    }
}

impl From<Description> for Library {
    fn from(description: Description) -> Self {
        Arc::new(description).into()
    }
}

impl Member for Library {
    type Raw = vk::Pipeline;

    fn hash(&self, hasher: &mut Hasher) {
        let (key, recordable) = match &self.0 {
            Source::Null => (0, false),
            Source::Described(library) => (library.key(), library.is_recordable()),
            Source::Host(_, identity) => (identity.key, false),
        };
        hasher.identity(Identity { key, recordable });
    }

    fn lower(&self, to: &mut Lowering) -> Result<vk::Pipeline, LoweringError> {
        match &self.0 {
            Source::Null => Err(LoweringError::invalid("a library is null")),
            Source::Described(library) => to.library(library.key()),
            Source::Host(handle, _) => Ok(*handle),
        }
    }

    unsafe fn copy(raw: &vk::Pipeline, from: &Copying) -> Result<Self, Unreadable> {
        // SAFETY: the registry's callers promise to keep their handles alive.
        Ok(from.registry.find(*raw, || unsafe { Self::host(*raw) }))
    }
}

impl Libraries {
    /// These libraries, in order.
    pub fn new(libraries: impl IntoIterator<Item = impl Into<Library>>) -> Self {
        Self {
            libraries: libraries.into_iter().map(Into::into).collect(),
        }
    }
}

/// What a pipeline and all the libraries below it add up to. Each description keeps its own, so
/// that a link never has to search them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Whole {
    /// The bits of the stages and of the parts, narrowed to keep a description small.
    stages: u16,
    parts: u8,
    /// Levels of libraries.
    pub depth: u8,
    /// Rasterization is off, and cannot be turned on while drawing.
    pub discards: bool,
    /// A host's library is among them, which may hold anything.
    pub is_open: bool,
}

impl Whole {
    pub fn of(state: &State, stages: &[Stage]) -> Self {
        match state {
            State::Graphics(state) => Self::of_graphics(state, stages),
            _ => Self::linking(state.libraries(), stages),
        }
    }

    pub fn of_graphics(state: &Graphics, stages: &[Stage]) -> Self {
        let (mut whole, parts) = (Self::linking(state.libraries(), stages), state.parts());
        whole.parts |= parts.as_raw() as u8;
        whole.discards |= parts.contains(Parts::PRE_RASTERIZATION_SHADERS)
            && (state.rasterization.as_ref()).is_some_and(|own| own.rasterizer_discard_enable)
            && !state.is_dynamic(&[vk::DynamicState::RASTERIZER_DISCARD_ENABLE]);
        whole
    }

    fn linking(libraries: &[Library], stages: &[Stage]) -> Self {
        let mut whole = Self::default();
        for stage in stages {
            whole.stages |= stage.stage.as_raw() as u16;
        }
        for library in libraries {
            let below = library.get().map(|library| library.whole);
            whole.is_open |= below.is_none_or(|below| below.is_open);
            let below = below.unwrap_or_default();
            whole.stages |= below.stages;
            whole.parts |= below.parts;
            whole.discards |= below.discards;
            whole.depth = whole.depth.max(below.depth.saturating_add(1));
        }
        whole
    }

    pub fn has_any(self, stages: S) -> bool {
        stages.intersects(S::from_raw(self.stages.into()))
    }

    pub fn parts(self) -> Parts {
        Parts::from_raw(self.parts.into())
    }
}

/// The parts that a create info gives itself, where `named` are those of its [`LibraryParts`].
pub(super) fn own_parts(named: Option<Parts>, is_library: bool, links: bool) -> Parts {
    match named {
        Some(named) => named & ALL_PARTS,
        None if is_library || links => Parts::empty(),
        None => ALL_PARTS,
    }
}

impl Graphics {
    /// Makes this the state of a library of these parts. What belongs to other parts is dropped when
    /// a description is made, so one state can give all the libraries of a pipeline.
    ///
    /// A library for an optimized link also needs `RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT` in `flags`.
    #[must_use]
    pub fn library(mut self, parts: vk::GraphicsPipelineLibraryFlagsEXT) -> Self {
        self.flags |= vk::PipelineCreateFlags::LIBRARY_KHR;
        self.next.retain_mut(|extension| {
            if let super::Extension::Flags2(wide) = extension {
                wide.flags |= vk::PipelineCreateFlags2KHR::LIBRARY;
            }
            !matches!(extension, super::Extension::LibraryParts(_))
        });
        self.next.push(LibraryParts { flags: parts }.into());
        self
    }

    /// The parts that it gives itself, as against through libraries.
    pub(crate) fn parts(&self) -> Parts {
        let named = find!(self.next, LibraryParts).map(|named| named.flags);
        own_parts(named, self.is_library(), !self.libraries().is_empty())
    }

    pub(super) fn is_library(&self) -> bool {
        super::pipeline::flags_in_force(self.flags, &self.next)
            .contains(vk::PipelineCreateFlags2KHR::LIBRARY)
    }

    pub(super) fn libraries(&self) -> &[Library] {
        find!(self.next, Libraries).map_or(&[], |linked| &linked.libraries)
    }

    /// Whether it is a library, links one, or gives only some parts.
    pub(crate) fn involves_libraries(&self) -> bool {
        self.is_library() || !self.libraries().is_empty() || self.parts() != ALL_PARTS
    }
}

impl State {
    pub(super) fn libraries(&self) -> &[Library] {
        match self {
            Self::Graphics(state) => state.libraries(),
            Self::RayTracing(state) => {
                (state.library_info.as_ref()).map_or(&[], |it| &it.libraries)
            }
            Self::Compute(_) => &[],
        }
    }

    fn libraries_mut(&mut self) -> Option<&mut Libraries> {
        match self {
            Self::Graphics(state) => find!(mut state.next, Libraries),
            Self::RayTracing(state) => state.library_info.as_mut(),
            Self::Compute(_) => None,
        }
    }
}

impl Description {
    /// A graphics pipeline made wholly of libraries. The link is fast, unless `flags` has
    /// `LINK_TIME_OPTIMIZATION_EXT`.
    pub fn link(
        libraries: impl IntoIterator<Item = impl Into<Library>>,
        layout: impl Into<Object<PipelineLayout>>,
        flags: vk::PipelineCreateFlags,
    ) -> Self {
        let state = Graphics {
            flags,
            next: vec![Libraries::new(libraries).into()],
            ..Graphics::default()
        };
        Self::graphics([], layout, state)
    }

    /// Whether it is made to be linked into other pipelines, and cannot be bound.
    pub fn is_library(&self) -> bool {
        self.flags().contains(vk::PipelineCreateFlags2KHR::LIBRARY)
    }

    /// Whether the driver compiles its libraries' stages again, so that it costs as much as they do.
    pub fn is_optimized_link(&self) -> bool {
        let optimizes = vk::PipelineCreateFlags2KHR::LINK_TIME_OPTIMIZATION_EXT;
        self.flags().contains(optimizes) && !self.state().libraries().is_empty()
    }

    /// The described libraries that it links directly, in order.
    pub fn libraries(&self) -> impl Iterator<Item = &Arc<Self>> + Clone {
        self.state().libraries().iter().filter_map(Library::get)
    }

    /// The described libraries at every level, each once and after those that it links.
    pub fn all_libraries(&self) -> Vec<&Arc<Self>> {
        let (mut all, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
        let mut pending = Vec::from_iter(self.libraries());
        while let Some(library) = pending.pop() {
            if seen.insert(library.key()) {
                all.push(library);
                pending.extend(library.libraries());
            }
        }
        all.sort_by_key(|library| library.whole.depth);
        all
    }

    /// Its own programs, and then those of all its libraries.
    pub(crate) fn every_program(&self) -> impl Iterator<Item = &Program> {
        let libraries = self.all_libraries().into_iter();
        self.programs()
            .chain(libraries.flat_map(|it| it.programs()))
    }

    /// The same pipeline with other programs, in its libraries too. `None` if one has no substitute.
    pub(crate) fn map_programs(
        &self,
        mut substitute: impl FnMut(&Program) -> Option<Program>,
    ) -> Option<Self> {
        let mut mapped = rustc_hash::FxHashMap::<u64, Arc<Self>>::default();
        let mut map = |one: &Self, mapped: &rustc_hash::FxHashMap<u64, Arc<Self>>| {
            let programs: Vec<_> = one.programs().map(&mut substitute).collect::<Option<_>>()?;
            let libraries = one.libraries().map(|it| mapped.get(&it.key()).cloned());
            let libraries: Vec<_> = libraries.collect::<Option<_>>()?;
            let one = one.with_programs(&programs);
            Some(match libraries.is_empty() {
                true => one,
                false => one.with_libraries(&libraries),
            })
        };
        for library in self.all_libraries() {
            let new = map(library, &mapped)?;
            mapped.insert(library.key(), Arc::new(new));
        }
        map(self, &mapped)
    }

    /// The same pipeline with these in place of the first of its [`libraries`](Self::libraries).
    #[must_use]
    pub fn with_libraries(&self, libraries: &[Arc<Self>]) -> Self {
        let mut state = self.state().clone();
        let named = state
            .libraries_mut()
            .into_iter()
            .flat_map(|it| &mut it.libraries);
        for (old, new) in named.filter(|old| old.get().is_some()).zip(libraries) {
            *old = new.clone().into();
        }
        Self::new(self.stages().into(), self.layout().clone(), state)
    }
}
