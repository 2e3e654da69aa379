//! `replay` on an archive with every feature that descriptions hold, on old and new drivers.

use vk_precompile::vulkan::Device;

use crate::harness::{Folder, VALIDATION, name};
use crate::samples;
use crate::support::Driver;

/// Exactly the samples whose need the device lacks are unsupported. Returns their names.
fn unsupported_samples() -> Vec<&'static str> {
    let folder = Folder::new();
    let count = samples::write_archive(&folder.path("modern.foz")) as u64;
    let ran = folder.run_with(&[VALIDATION], "replay modern.foz --json");
    assert_eq!(ran.logged("WARN"), [""; 0]);

    let device = Device::headless().unwrap();
    let mut unsupported = Vec::new();
    for sample in samples::all() {
        let refusals = ran.logged(&name(&sample.description));
        let is_lacking = sample.needs.is_some_and(|need| !device.has(need));
        assert_eq!(
            refusals.len(),
            usize::from(is_lacking),
            "{}: {refusals:?}",
            sample.name
        );
        unsupported.extend(is_lacking.then_some(sample.name));
    }
    let refused = unsupported.len() as u64;
    assert_eq!(ran.tally(), [count - refused, 0, refused]);
    assert!(refused < count / 2, "{unsupported:?}");
    unsupported
}

#[test]
fn a_device_builds_what_it_has_the_features_for() {
    unsupported_samples();
}

#[test]
#[ignore = "needs VK_PRECOMPILE_RADV_ICD"]
fn radv_builds_what_it_has_the_features_for() {
    Driver::Radv.run(|| drop(unsupported_samples()));
}

#[test]
#[ignore = "needs VK_PRECOMPILE_MESH_ICD"]
fn a_new_lavapipe_builds_mesh_pipelines_too() {
    Driver::Mesh.run(|| {
        assert!(
            !unsupported_samples()
                .iter()
                .any(|name| name.contains("mesh"))
        )
    });
}
