//! The `archive` module.
