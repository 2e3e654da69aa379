//! Owned pipeline descriptions, which can be compiled later, recorded and replayed.
//!
//! The structures mirror Vulkan's, with vectors for counted arrays and `next` for `pNext`. A host
//! that has Vulkan create infos already copies them with a [`Registry`].
//!
//! ```
//! use ash::vk;
//! use vk_precompile::description::*;
//!
//! # let [blur, vertex, fragment] = [1, 2, 3].map(|word| Program::new([word]));
//! let buffer = Binding::new(0, vk::DescriptorType::STORAGE_BUFFER, vk::ShaderStageFlags::ALL);
//! let layout = Object::from(PipelineLayout::new([SetLayout::new([buffer])]));
//!
//! let blur = Description::compute(Stage::compute(blur).constant(0, 64), &layout);
//! let sky = Description::graphics(
//!     [Stage::vertex(vertex), Stage::fragment(fragment)],
//!     &layout,
//!     Graphics::rendering(&[vk::Format::B8G8R8A8_SRGB])
//!         .vertex_buffer(12, &[(vk::Format::R32G32B32_SFLOAT, 0)])
//!         .depth(vk::Format::D32_SFLOAT, vk::CompareOp::LESS),
//! );
//! assert_eq!((blur.validate(), sky.validate()), (Ok(()), Ok(())));
//! ```

mod canonical;
pub(crate) mod chain;
mod commands;
mod copy;
mod create;
mod declare;
mod extensions;
mod graphics;
mod heap;
pub(crate) mod json;
mod key;
mod layout;
mod left_out;
mod library;
mod member;
mod object;
mod objects;
mod pass;
mod pipeline;
mod program;
mod ray_tracing;
mod registry;
mod rules;
mod stage;
#[cfg(test)]
mod tests;
mod usage;
mod vendors;

pub use chain::Extension;
pub(crate) use create::Built;
pub use extensions::*;
pub use graphics::*;
pub use heap::*;
pub(crate) use key::{hash_words, hash_words_v1};
pub use layout::*;
pub(crate) use library::DEEPEST_NESTING;
pub use library::{Libraries, Library, LibraryParts};
pub use object::Object;
pub(crate) use objects::Objects;
pub use pass::*;
pub use pipeline::{Description, State};
pub(crate) use program::ModuleStore;
pub use program::Program;
pub use ray_tracing::*;
pub use registry::Registry;
pub use stage::{Module, Specialization, Stage};
pub use vendors::*;

/// Why a create info or an archive's entry gave no usable description.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unreadable {
    /// It may be valid, but uses something that descriptions cannot hold.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// It is malformed, or needs something that is malformed or missing.
    #[error("{0}")]
    Damaged(String),
}
