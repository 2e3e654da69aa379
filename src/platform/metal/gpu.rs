//! The `MTLDevice` behind a Vulkan device. Type-checked only: this has not run on a Mac.

use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::{NSObjectProtocol, ProtocolObject};
use objc2::sel;
use objc2_metal::{MTLCopyAllDevices, MTLDevice};

use super::GpuId;

pub(super) type Gpu = ProtocolObject<dyn MTLDevice>;

/// Metal keeps one object for each GPU, so this is the one that the driver holds.
pub(super) fn find(id: GpuId) -> Option<Retained<Gpu>> {
    autoreleasepool(|_| {
        MTLCopyAllDevices()
            .iter()
            .find(|gpu| id.has_registry_id(gpu.registryID()))
    })
}

pub(super) fn service_width(gpu: &Gpu) -> Option<usize> {
    gpu.respondsToSelector(sel!(maximumConcurrentCompilationTaskCount))
        .then(|| gpu.maximumConcurrentCompilationTaskCount())
        .filter(|&width| width > 0)
}
