//! The `description` module.
