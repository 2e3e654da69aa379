//! A test-only Vulkan layer.
