//! A model of Metal's compiler service. Every figure from it is a model's, not a Mac's.

mod bound;
mod constants;
mod machine;
mod scenario;
mod service;

pub use machine::{Machine, ProgramCost, Repeats};
pub use scenario::Scenario;
pub use service::Tally;
