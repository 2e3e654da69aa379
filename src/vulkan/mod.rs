//! The `vulkan` module.
