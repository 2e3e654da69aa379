//! The probe, memory readings and the Apple entry points, on the system at hand.

mod probe;

use testkit as support;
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

#[test]
#[cfg(target_os = "linux")]
fn a_real_limit_on_address_space_narrows_the_memory_reading() {
    support::isolated([("MALLOC_ARENA_MAX", "1")], || {
        let bytes = 512 << 20;
        let limit = libc::rlimit {
            rlim_cur: bytes,
            rlim_max: bytes,
        };
        // SAFETY: `limit` is a valid struct, and this process runs no other test.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
        let before = vk_precompile::platform::memory().unwrap();
        assert_eq!(before.total_bytes, 512 << 20);
        let _taken = std::hint::black_box(Vec::<u8>::with_capacity(100 << 20));
        let after = vk_precompile::platform::memory().unwrap();
        assert!(before.available_bytes - after.available_bytes >= 100 << 20);
    });
}
