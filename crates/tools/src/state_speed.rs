//! Times later starts with a state folder, on the environment's driver.
//!
//! ```text
//! state_speed load [PIPELINES]
//! state_speed order ARCHIVE...
//! ```

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use testkit::harness;
use tools::{NO_LIMIT, Result, trace};
use vk_precompile::archive::Archive;
use vk_precompile::description::Object;
use vk_precompile::generate::Shader;
use vk_precompile::{Config, Description, Device, Goal, Precompiler, Program};

const STARTS: usize = 5;

static TRANSLATIONS: AtomicUsize = AtomicUsize::new(0);

fn main() -> Result {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments
        .split_first()
        .map(|(mode, rest)| (mode.as_str(), rest))
    {
        Some(("load", [])) => load(42_000),
        Some(("load", [pipelines])) => load(pipelines.parse()?),
        Some(("order", archives @ [_, ..])) => order(archives),
        _ => Err("usage: state_speed load [PIPELINES] | order ARCHIVE...".into()),
    }
}

/// Plays a game that uses every pipeline, each with a translated program. Then times how soon
/// later starts, which submit nothing, begin to compile from the list.
fn load(pipelines: u64) -> Result {
    let (device, folder) = (Device::headless()?, tempfile::tempdir()?);
    let config = Config {
        state_dir: Some(folder.path().join("state")),
        keep_pipelines: false,
        predict: Duration::ZERO,
        ..Config::default()
    };
    let layout = Object::from(harness::layout());
    let describe = |source| {
        let program = Program::translated(source, 1, move || {
            TRANSLATIONS.fetch_add(1, Relaxed);
            Ok(Shader::compute(source, 400).spirv())
        });
        Description::compute(program, &layout)
    };

    for start in ["first", "second"] {
        let started = Instant::now();
        let precompiler = Precompiler::new(device.clone(), config.clone())?;
        let handles =
            Vec::from_iter((0..pipelines).map(|source| precompiler.submit(describe(source))));
        precompiler.wait_for_all(NO_LIMIT);
        let built = started.elapsed();
        handles.iter().for_each(|pipeline| _ = pipeline.try_get());
        precompiler.shutdown(NO_LIMIT)?;
        let (saved, translations) = (started.elapsed() - built, TRANSLATIONS.swap(0, Relaxed));
        println!(
            "{start} start: built in {built:.2?}, {translations} translations; shut down in {saved:.2?}"
        );
    }
    for file in std::fs::read_dir(folder.path().join("state"))? {
        let file = file?;
        println!(
            "{:>12} bytes {}",
            file.metadata()?.len(),
            file.file_name().display()
        );
    }

    for saved_cache in [false, true] {
        let mut times = Vec::new();
        for _ in 0..STARTS {
            let config = Config {
                saved_cache: Some(saved_cache),
                ..config.clone()
            };
            let started = Instant::now();
            let precompiler = Precompiler::new(device.clone(), config)?;
            let opened = started.elapsed();
            while precompiler.counters().built == 0 {
                std::thread::sleep(Duration::from_micros(200));
            }
            times.push((started.elapsed(), opened));
            precompiler.shutdown(NO_LIMIT)?;
        }
        times.sort();
        let (first, opened) = times[STARTS / 2];
        println!(
            "saved cache {saved_cache}: open in {opened:.1?}, first pipeline built at {first:.1?}"
        );
    }
    Ok(())
}

/// Builds archives with no saved driver cache, first without history and then with it.
fn order(archives: &[String]) -> Result {
    let device = Device::headless()?;
    let mut ratios = [Vec::new(), Vec::new()];
    for _ in 0..STARTS {
        let folder = tempfile::tempdir()?;
        let trace = folder.path().join("trace.json");
        for ratios in &mut ratios {
            let config = Config {
                goal: Goal::FinishAll,
                state_dir: Some(folder.path().join("state")),
                saved_cache: Some(false),
                keep_pipelines: false,
                trace: Some(trace.clone()),
                ..Config::default()
            };
            let started = Instant::now();
            let precompiler = Precompiler::new(device.clone(), config)?;
            let recorded = Archive::open(archives)?.pipelines();
            recorded
                .flat_map(|recorded| recorded.description)
                .for_each(|pipeline| precompiler.prewarm(pipeline));
            precompiler.wait_for_all(NO_LIMIT);
            let total = started.elapsed().as_secs_f64();
            precompiler.shutdown(NO_LIMIT)?;
            let workers = precompiler.config().workers.unwrap_or(1);
            let bound = trace::bound_s(trace::read(&trace)?.iter(), workers);
            ratios.push((total / bound, total));
        }
    }
    for (start, mut ratios) in ["first", "second"].into_iter().zip(ratios) {
        ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (ratio, total) = ratios[STARTS / 2];
        println!(
            "{start} start: {total:.2} s, {:.1}% over the bound",
            (ratio - 1.0) * 100.0
        );
    }
    Ok(())
}
