//! The `MTLDevice` behind a Vulkan device, and what it tells. Type-checked only: this has not run
//! on a Mac.

use std::path::Path;

use objc2::rc::{Retained, autoreleasepool};
use objc2::runtime::{NSObjectProtocol, ProtocolObject};
use objc2::sel;
use objc2_metal::{MTLCopyAllDevices, MTLDevice};

use super::archive::folder::{Folder, Stamp};
use super::errors::catch_panic;
use super::{GpuId, MetalSettings, cache_dir};

pub(super) type Gpu = ProtocolObject<dyn MTLDevice>;

/// Metal keeps one object for each GPU, so this is the one that the driver holds.
pub(super) fn find(id: GpuId) -> Option<Retained<Gpu>> {
    let found = catch_panic(|| {
        let all = MTLCopyAllDevices().to_vec();
        // A Vulkan 1.0 instance gives no id, and Apple silicon has one GPU.
        let is_only_gpu = all.len() == 1;
        Ok(all
            .into_iter()
            .find(|gpu| is_only_gpu || id.has_registry_id(gpu.registryID())))
    });
    found.ok().flatten()
}

pub(super) fn stamp(gpu: &Gpu) -> Stamp {
    Stamp {
        os: crate::platform::os_build(),
        gpu: autoreleasepool(|_| gpu.name().to_string()),
    }
}

pub(super) fn has_archives(gpu: &Gpu) -> bool {
    gpu.respondsToSelector(sel!(newBinaryArchiveWithDescriptor:error:))
}

/// How many compiles Metal's service takes at once. Known on macOS 13.3 and later.
///
/// Ask after the Vulkan instance is made, since MoltenVK sets the width then.
pub(crate) fn service_width(id: GpuId) -> Option<usize> {
    let gpu = find(id)?;
    let width = catch_panic(|| {
        Ok(gpu
            .respondsToSelector(sel!(maximumConcurrentCompilationTaskCount))
            .then(|| gpu.maximumConcurrentCompilationTaskCount()))
    });
    width.ok().flatten().filter(|&width| width > 0)
}

/// Names and values of what Metal says. Changes no file.
pub(crate) fn findings(id: GpuId, settings: &MetalSettings) -> Vec<(&'static str, String)> {
    let Some(gpu) = find(id) else {
        return vec![("Metal device", "none matches the Vulkan device".into())];
    };
    let stamp = stamp(&gpu);
    let maximized = gpu
        .respondsToSelector(sel!(shouldMaximizeConcurrentCompilation))
        .then(|| gpu.shouldMaximizeConcurrentCompilation());
    let concurrency = maximized.map_or("not offered", |on| {
        if on { "maximized" } else { "not maximized" }
    });
    let cache = match cache_dir::current() {
        Ok(Some(dir)) => format!("{dir:?}"),
        Ok(None) => "none".into(),
        Err(reason) => format!("the usual one, and not movable: {reason}"),
    };
    let archives = |dir: Option<&Path>| match dir {
        _ if !has_archives(&gpu) => "not offered".into(),
        Some(dir) => format!("{dir:?}: {}", Folder::read(dir, &stamp)),
        None => "no folder is set".into(),
    };
    vec![
        ("Metal device", stamp.gpu.clone()),
        ("concurrent compilation", concurrency.into()),
        ("Metal's cache folder", cache),
        (
            "own Metal archives",
            archives(settings.archive_dir.as_deref()),
        ),
        (
            "bundled Metal archives",
            archives(settings.bundled_archives.as_deref()),
        ),
    ]
}
