use std::time::Duration;

use ash::vk;
use vk_precompile::sim::{MockDriver, Model, Persona};
use vk_precompile::vulkan::probe::{self, ProbeError};

use crate::support;

#[test]
fn the_probe_measures_everything_with_valid_calls() {
    let device = support::device();
    // A loaded machine may need longer.
    let report = [4, 16, 64].into_iter().find_map(|limit| {
        match probe::run(&device, Duration::from_secs(limit)) {
            Err(ProbeError::TooSlow(_)) => None,
            result => Some(result.unwrap()),
        }
    });
    let report = report.unwrap();
    for rate in report.worker_caches.iter().chain([&report.shared_cache]) {
        assert!(
            rate.compiles >= rate.threads && rate.per_second > 0.0,
            "{report}"
        );
    }
    assert!(
        report
            .worker_caches
            .iter()
            .any(|rate| rate.threads == report.useful_threads)
    );
    assert!(report.repeat.first_s > 0.0 && report.repeat.other_cache_s > 0.0);
    assert!(
        report
            .to_string()
            .contains("own caches against a shared one")
    );
}

#[test]
fn the_probe_gives_up_at_its_limit_and_leaves_nothing_running() {
    let limit = Duration::from_millis(500);
    let mock = MockDriver::new(Model::new(Persona::Plain).faults(move |_| {
        std::thread::sleep(2 * limit);
        None
    }));
    let result = probe::run(&mock.device(), limit);
    assert!(matches!(result, Err(ProbeError::TooSlow(_))));
    assert_eq!(mock.created(vk::ObjectType::PIPELINE), 1);
    assert_eq!(mock.misuses_and_leaks(), [""; 0]);
}
