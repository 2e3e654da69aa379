//! The `ffi` module.
