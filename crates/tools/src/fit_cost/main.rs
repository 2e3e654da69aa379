//! Times pipelines on real drivers, fits the weights of `cost` to them, and scores the prediction.
//! See `docs/cost.md`.

mod fit;
mod report;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tools::{NO_DISK_CACHES, Result, archives_in, read_json};
use vk_precompile::archive::Archive;
use vk_precompile::cost::{self, Analysis, Compiler};
use vk_precompile::{Config, Description, Device, Goal, Precompiler, Program};

use fit::Sample;

const USAGE: &str = "usage: fit_cost measure SET... > TIMINGS.json
       fit_cost fit TIMINGS.json... SET...
A set is an archive or a folder of them. Of a driver's runs, the least time counts.
The weights are in the time of the first driver.";

#[derive(Serialize, Deserialize)]
struct Timings {
    driver: String,
    compiler: Compiler,
    /// CPU microseconds of the compile and of the analysis, by the pipeline's hash.
    microseconds: HashMap<u64, (f64, f64)>,
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (command, paths) = arguments.split_first().ok_or(USAGE)?;
    let (timings, sets): (Vec<_>, Vec<_>) = paths.iter().partition(|path| path.ends_with(".json"));
    match (command.as_str(), timings.len(), sets.len()) {
        ("measure", 0, 1..) => Ok(serde_json::to_writer(std::io::stdout(), &measure(&sets)?)?),
        ("fit", 1.., 1..) => {
            let timings = least_of_each(timings.into_iter().map(read_json).collect::<Result<_>>()?);
            let (drivers, compilers): (Vec<_>, Vec<_>) = timings
                .iter()
                .map(|each| (each.driver.clone(), each.compiler))
                .unzip();
            report::print(&samples(&sets, &timings)?, &drivers, &compilers);
            Ok(())
        }
        _ => Err(USAGE.into()),
    }
}

/// Joins each driver's runs. Noise only adds time.
fn least_of_each(runs: Vec<Timings>) -> Vec<Timings> {
    let mut drivers: Vec<Timings> = Vec::new();
    for run in runs {
        let Some(known) = drivers.iter_mut().find(|known| known.driver == run.driver) else {
            drivers.push(run);
            continue;
        };
        for (hash, times) in run.microseconds {
            let least = known.microseconds.entry(hash).or_insert(times);
            *least = (least.0.min(times.0), least.1.min(times.1));
        }
    }
    drivers
}

/// CPU time rather than wall time, so that other work on the machine counts for little.
#[cfg(unix)]
fn microseconds_of(work: impl FnOnce()) -> f64 {
    let now = || {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: `time` is writable.
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
    };
    let start = now();
    work();
    now() - start
}

/// Windows counts CPU time in ticks longer than most compiles.
#[cfg(not(unix))]
fn microseconds_of(work: impl FnOnce()) -> f64 {
    let start = std::time::Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e6
}

/// Builds one pipeline at a time, and leaves out those that a driver's memory of an earlier one
/// would speed up.
fn measure(sets: &[&String]) -> Result<Timings> {
    for (name, value) in NO_DISK_CACHES {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var(name, value) };
    }
    let device = Device::headless()?;
    let (driver, compiler) = (device.profile().driver.clone(), device.profile().compiler);
    let config = Config {
        goal: Goal::FinishAll,
        workers: Some(1),
        ..Config::default()
    };
    let precompiler = Precompiler::new(device, config)?;
    let (mut microseconds, mut seen) = (HashMap::new(), HashSet::new());
    for (place, recorded) in Archive::open(sets)?.pipelines().enumerate() {
        let Ok(description) = recorded.description else {
            continue;
        };
        let Ok(code) = code(&description) else {
            continue;
        };
        let programs: Vec<_> = code
            .iter()
            .map(|words| Program::new(words.clone()))
            .collect();
        let repeats = programs
            .iter()
            .filter(|program| !seen.insert(program.key()))
            .count();
        let analysis = microseconds_of(|| {
            code.iter()
                .for_each(|words| _ = std::hint::black_box(Analysis::of(words)))
        });
        let (description, mut built) = (description.with_programs(&programs), None);
        let total = microseconds_of(|| {
            built = Some(precompiler.submit(description)).filter(|pipeline| pipeline.get().is_ok());
            // The process's clock lacks the last few milliseconds of a thread that is still running.
            std::thread::sleep(std::time::Duration::from_millis(1));
        });
        // The first compile also pays for starting the compiler.
        if built.is_some() && repeats == 0 && place > 0 {
            microseconds.insert(recorded.hash, (total, analysis));
        }
    }
    Ok(Timings {
        driver,
        compiler,
        microseconds,
    })
}

fn code(description: &Description) -> Result<Vec<std::sync::Arc<[u32]>>> {
    let programs = description
        .stages()
        .iter()
        .filter_map(|stage| stage.program());
    programs.map(|program| Ok(program.words()?)).collect()
}

/// The pipelines that every driver has a time for.
///
/// A family is an archive, unless a `.tsv` beside it has a name after each hash: then it is the
/// first word of the name.
fn samples(sets: &[&String], timings: &[Timings]) -> Result<Vec<Sample>> {
    let stem = |path: &Path| {
        path.file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let mut samples: Vec<Sample> = Vec::new();
    for set in sets.iter().map(Path::new) {
        for file in archives_in(set)? {
            let names = fs::read_to_string(file.with_extension("tsv")).unwrap_or_default();
            for recorded in Archive::open([&file])?.pipelines() {
                let hash = recorded.hash;
                let times: Option<Vec<_>> = timings
                    .iter()
                    .map(|each| each.microseconds.get(&hash).copied())
                    .collect();
                let Some(times) =
                    times.filter(|_| samples.iter().all(|sample| sample.hash != hash))
                else {
                    continue;
                };
                let name = names
                    .lines()
                    .find_map(|line| line.strip_prefix(&format!("{hash:016x}\t")));
                let family = name.and_then(|name| name.split(['_', '\t']).next());
                let mut sample = Sample {
                    hash,
                    set: stem(set),
                    family: family.map_or_else(|| stem(&file), Into::into),
                    words: 0.0,
                    amounts: Default::default(),
                    microseconds: times.iter().map(|time| time.0).collect(),
                    analysis_microseconds: times.iter().map(|time| time.1).collect(),
                };
                let description = recorded.description?;
                for (stage, words) in description.stages().iter().zip(code(&description)?) {
                    sample.words += words.len() as f64;
                    let amounts = cost::fit::amounts(&words, &stage.constants())?;
                    sample.amounts = std::array::from_fn(|at| sample.amounts[at] + amounts[at]);
                }
                samples.push(sample);
            }
        }
    }
    if samples.is_empty() {
        return Err("no pipeline of these sets is in all the timings".into());
    }
    Ok(samples)
}
