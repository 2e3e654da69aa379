//! A model of Metal's compiler service. Every figure from it is a model's, not a Mac's.
//!
//! One state machine serves three uses: whole starts in virtual time, a [`MockDriver`] on real
//! threads, and a Vulkan layer built on [`Compiler`].

#[cfg(test)]
mod agreement;
mod bound;
mod compiler;
mod constants;
mod live;
mod machine;
mod mock;
mod model;
mod player;
mod preset;
mod scenario;
mod service;
mod simulation;
mod start;
mod veteran;

pub use compiler::{Compiler, PipelineInfo};
pub use live::Report;
pub use machine::{Machine, ProgramCost, Repeats};
pub use mock::MockDriver;
pub use model::{Compile, Fault, Model, Persona};
pub use preset::Preset;
pub use scenario::Scenario;
pub use service::Tally;
pub use simulation::{Figures, Simulation};
