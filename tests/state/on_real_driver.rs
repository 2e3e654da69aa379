//! Lists, guesses and the saved cache on real drivers.

use std::time::Duration;

use tempfile::tempdir;
use vk_precompile::archive::{Archive, Writer};
use vk_precompile::description::Stage;
use vk_precompile::{Config, Goal, Precompiler};

use crate::support::{self, Driver};
use crate::{LONG, config, pipeline};

#[test]
fn a_recorded_list_is_valid_vulkan_with_shared_and_with_worker_caches() {
    let (device, folder) = (support::device(), tempdir().unwrap());
    for (start, worker_caches) in [true, false, true].into_iter().enumerate() {
        let config = Config {
            worker_caches: Some(worker_caches),
            ..config(folder.path())
        };
        let precompiler = Precompiler::new(device.share(), config).unwrap();
        assert!(precompiler.wait_for_handoff(LONG));
        assert_eq!(precompiler.counters().built, start as u64);
        precompiler.submit(pipeline(start as u64)).get().unwrap();
        precompiler.shutdown(LONG).unwrap();
    }
}

#[test]
#[ignore = "needs the corpus"]
fn guesses_from_recorded_games_pass_validation() {
    let (device, folder) = (support::device(), tempdir().unwrap());
    let build = |seed_lists, programs: &[_]| {
        let predict = Duration::from_secs(if programs.is_empty() { 0 } else { 3600 });
        let config = Config {
            goal: Goal::FinishAll,
            seed_lists,
            predict,
            ..Config::default()
        };
        let precompiler = Precompiler::new(device.share(), config).unwrap();
        programs
            .iter()
            .cloned()
            .for_each(|program| precompiler.prepare(program));
        assert!(precompiler.wait_for_all(LONG * 5));
        precompiler.shutdown(LONG).unwrap();
        precompiler.counters()
    };
    let archive = Archive::open([support::corpus("fossils")]).unwrap();
    let pipelines = Vec::from_iter(
        archive
            .pipelines()
            .map(|recorded| recorded.description.unwrap()),
    );
    let stages = pipelines.iter().flat_map(|pipeline| pipeline.stages());
    let programs = Vec::from_iter(stages.filter_map(Stage::program).cloned());

    // Some recordings are not valid themselves, and a guess is only as valid as its source.
    let valid = pipelines.iter().filter(|pipeline| {
        let one = folder.path().join(format!("{:x}.foz", pipeline.key()));
        Writer::append(&one).unwrap().write(pipeline).unwrap();
        build(vec![one], &[]).built == 1 && device.take_errors().is_empty()
    });
    let list = folder.path().join("list.foz");
    let mut writer = Writer::append(&list).unwrap();
    let (listed, held_out): (Vec<_>, Vec<_>) = valid.enumerate().partition(|(at, _)| at % 4 != 0);
    listed
        .iter()
        .for_each(|(_, pipeline)| _ = writer.write(pipeline).unwrap());
    assert!(held_out.len() > 20);

    let counters = build(vec![list], &programs);
    assert!(counters.predicted_built > 200, "{counters:?}");
    assert_eq!(
        (counters.predicted_built, counters.failed),
        (counters.predicted, 0)
    );
}

#[test]
#[ignore = "needs RADV"]
fn the_next_start_gets_the_drivers_cache_back() {
    use ash::vk;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    use vk_precompile::{Device, Request};

    /// How many bytes the driver says that the cache holds.
    fn size(device: &Device, cache: vk::PipelineCache) -> usize {
        // SAFETY: both are alive.
        unsafe { device.raw().get_pipeline_cache_data(cache) }
            .unwrap()
            .len()
    }
    Driver::Radv.run(|| {
        let device = Device::headless().unwrap();
        for worker_caches in [false, true] {
            let folder = tempdir().unwrap();
            let sizes = [(); 2].map(|()| {
                let config = Config {
                    worker_caches: Some(worker_caches),
                    ..config(folder.path())
                };
                let precompiler = Precompiler::new(device.clone(), config).unwrap();
                let (found, device) = (Arc::new(AtomicUsize::new(0)), device.clone());
                let seen = found.clone();
                let look = move |cache| {
                    // The failure earns a second try, which is made without the saved cache.
                    seen.fetch_max(size(&device, cache), SeqCst);
                    Err(vk::Result::ERROR_FEATURE_NOT_PRESENT)
                };
                // SAFETY: it makes no pipeline.
                precompiler.prewarm(unsafe { Request::closure(1, [], look) });
                assert!(precompiler.wait_for_all(LONG));
                (0..8).for_each(|seed| precompiler.prewarm(pipeline(seed)));
                assert!(precompiler.wait_for_all(LONG));
                precompiler.shutdown(LONG).unwrap();
                found.load(SeqCst)
            });
            assert!(sizes[0] < 100 && sizes[1] > 8 * 200, "{sizes:?}");
        }
    });
}
