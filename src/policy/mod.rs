//! Every scheduling rule.

mod rules;

pub use rules::{Goal, MAX_WORKERS, Rules};
