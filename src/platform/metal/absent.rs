//! What the rest of the crate sees on a system without Metal.

use std::time::Duration;

use super::{ArchiveSetup, GpuId, MetalSettings};

pub(crate) fn service_width(_: GpuId) -> Option<usize> {
    None
}

pub(crate) fn findings(_: GpuId, _: &MetalSettings) -> Vec<(&'static str, String)> {
    Vec::new()
}

/// Has no values.
pub(crate) enum ArchiveSession {}

impl ArchiveSession {
    pub fn start(_: GpuId, _: &ArchiveSetup) -> Result<Self, &'static str> {
        Err("this system has no Metal")
    }

    pub fn compile<T>(&self, _: u64, _: impl FnOnce() -> T) -> T {
        match *self {}
    }

    pub fn stop(&self, _: Duration) {
        match *self {}
    }
}
