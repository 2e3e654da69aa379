//! The probe and Apple's entry points, on the driver at hand.

#[cfg(feature = "cli")]
mod probe;
#[path = "../support/mod.rs"]
mod support;

use vk_precompile::{Config, vulkan};

#[test]
fn only_a_metal_driver_has_findings() {
    let device = support::device();
    let findings = vulkan::apple::findings(&device, &Config::default());
    let found = |name| findings.iter().any(|finding| finding.name == name);
    let is_metal = device.profile().kind.is_metal();
    assert_eq!(found("memory"), is_metal);
    assert_eq!(found("concurrent compilation"), is_metal, "{findings:?}");
}

#[test]
#[cfg(not(target_vendor = "apple"))]
fn the_cache_folder_is_not_touched_without_metal() {
    let root = tempfile::tempdir().unwrap();
    let config = Config {
        metal_cache_dir: Some(root.path().join("metal")),
        ..Config::default()
    };
    assert_eq!(
        vk_precompile::platform::set_metal_cache_dir(&config),
        Ok(())
    );
    assert_eq!(root.path().read_dir().unwrap().count(), 0);
}
