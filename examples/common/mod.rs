//! What the examples share, and a real host would already have.

#[path = "../../shaders/generate.rs"]
pub mod generate;
pub mod renderer;
