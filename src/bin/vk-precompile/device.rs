//! Opens the device that an archive needs, and reads the archive meanwhile.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Barrier, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use vk_precompile::archive::{Archive, Recorded};
use vk_precompile::cost::Compiler;
use vk_precompile::vulkan::{Device, Headless, SetupError};

use crate::head::Head;

/// NVIDIA takes some 300 ms and 140 MiB to set ray tracing up, which is worth a short search to avoid.
const SEARCH_TIME: Duration = Duration::from_millis(100);

/// The device and the archive's pipelines. `is_all` says that nothing else will be built on it.
pub fn open(
    archive: &Archive,
    is_all: bool,
) -> Result<(Device, impl Iterator<Item = Recorded>), SetupError> {
    // Whichever thread comes first does the work.
    let head = Mutex::new(None);
    let with_head = |work: &dyn Fn(&mut Head) -> bool| {
        work(head.lock().get_or_insert_with(|| Head::new(archive)))
    };
    let recorded = LazyLock::new(|| archive.application().map(|found| found.features()));
    let (started, is_open) = (Barrier::new(2), AtomicBool::new(false));
    let device = std::thread::scope(|scope| {
        let reader = std::thread::Builder::new().spawn_scoped(scope, || {
            started.wait();
            LazyLock::force(&recorded);
            while with_head(&|head| !is_open.load(Relaxed) && head.read_one()) {}
        });
        // A thread cannot start while glibc loads a library. Without the thread it only takes longer.
        if reader.is_ok() {
            started.wait();
        }
        let device = Headless::default().create_after(|options, profile| {
            options.recorded_features = recorded.clone();
            let is_dear = profile.compiler != Compiler::Mesa && !profile.kind.is_metal();
            options.without_ray_tracing =
                is_all && is_dear && with_head(&|head| head.surely_traces_no_rays(SEARCH_TIME));
        });
        is_open.store(true, Relaxed);
        device
    })?;
    let head = head.into_inner().unwrap_or_else(|| Head::new(archive));
    Ok((device, head.into_all()))
}
