//! Measures how a driver compiles in parallel, to check the model of Metal's compiler service.

mod bench;
mod report;

use std::time::{Duration, Instant};
use std::{io, thread};

use super::Device;
use bench::Bench;
pub use report::{Rate, Repeat, Report};

/// The time to give [`run`] for steady figures in under a minute.
pub const DEFAULT_LIMIT: Duration = Duration::from_secs(55);

/// Programs are sized so that one compile takes this long, as far as `WORDS` allows.
const COMPILE_S: std::ops::Range<f64> = 0.02..0.3;
const WORDS: std::ops::RangeInclusive<usize> = 500..=64_000;
const REPEAT_SAMPLES: usize = 9;
const MOST_THREADS: usize = 64;
/// MoltenVK converts a program by recursion on the caller's stack.
const STACK_BYTES: usize = 64 << 20;

/// Why the probe has no result.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProbeError {
    /// The driver refused a call.
    #[error("the driver failed: {0:?}")]
    Driver(String),
    /// A thread could not be started.
    #[error("no thread could be started: {0}")]
    Thread(#[from] io::Error),
    /// The driver was too slow.
    #[error("the driver did not get through the probe's compiles within {0:?}")]
    TooSlow(Duration),
}

/// Compiles programs that no cache has seen, for up to about half of `limit`. The figures are
/// wall-clock times, so the machine should be otherwise idle.
///
/// No compile starts after `limit`. Those under way cannot be cancelled and are waited for, so the
/// device is free when this returns.
///
/// # Errors
/// If the driver fails a compile or is too slow, or a thread cannot be started.
pub fn run(device: &Device, limit: Duration) -> Result<Report, ProbeError> {
    thread::scope(|scope| join(compile_thread().spawn_scoped(scope, || measure(device, limit))?))
}

fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    let ended = thread.join();
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn compile_thread() -> thread::Builder {
    thread::Builder::new()
        .name("vk-precompile probe".into())
        .stack_size(STACK_BYTES)
}

fn measure(device: &Device, limit: Duration) -> Result<Report, ProbeError> {
    let started = Instant::now();
    let mut bench = Bench::new(device, limit);
    choose_size(&mut bench)?;
    let repeat = measure_repeat(&bench, limit / 10)?;

    let cpus = thread::available_parallelism().map_or(1, usize::from);
    let connections = device.profile().connections;
    let counts = thread_counts(cpus, connections);
    let window = (limit / 20).min(limit / 3 / (counts.len() as u32 + 1));
    let mut worker_caches = Vec::new();
    let mut counts = counts.into_iter();
    let mut useful_threads = 1;
    loop {
        // A service in another process may be wider than this machine has CPUs.
        let still_rising = worker_caches
            .last()
            .is_some_and(|last: &Rate| last.threads == useful_threads);
        let further =
            (still_rising && useful_threads < MOST_THREADS && started.elapsed() < limit / 2)
                .then_some(2 * useful_threads);
        let Some(threads) = counts.next().or(further) else {
            break;
        };
        worker_caches.push(measure_rate(&bench, threads, false, window)?);
        useful_threads = report::useful_threads(&worker_caches);
    }
    Ok(Report {
        program_words: bench.words,
        connections,
        useful_threads,
        worker_caches,
        shared_cache: measure_rate(&bench, cpus.max(useful_threads), true, window)?,
        repeat,
    })
}

fn choose_size(bench: &mut Bench) -> Result<(), ProbeError> {
    let cache = bench.cache(true)?;
    // The first compile also starts the compiler.
    bench.compile(&bench.fresh_program(), &cache)?;
    let seconds = bench.compile(&bench.fresh_program(), &cache)?;
    let scale = seconds.clamp(COMPILE_S.start, COMPILE_S.end) / seconds;
    bench.words = ((bench.words as f64 * scale) as usize).clamp(*WORDS.start(), *WORDS.end());
    Ok(())
}

fn measure_repeat(bench: &Bench, window: Duration) -> Result<Repeat, ProbeError> {
    let (own, other) = (bench.cache(true)?, bench.cache(true)?);
    let started = Instant::now();
    let mut samples = Vec::new();
    while samples.is_empty() || (samples.len() < REPEAT_SAMPLES && started.elapsed() < window) {
        let program = bench.fresh_program();
        samples.push([
            bench.compile(&program, &own)?,
            bench.compile(&program, &own)?,
            bench.compile(&program, &other)?,
        ]);
    }
    let [first_s, same_cache_s, other_cache_s] = [0, 1, 2].map(|column| {
        samples.sort_by(|a, b| a[column].total_cmp(&b[column]));
        samples[samples.len() / 2][column]
    });
    Ok(Repeat {
        first_s,
        same_cache_s,
        other_cache_s,
    })
}

/// Powers of two up to twice the CPUs, and the counts at which gains are expected to end.
fn thread_counts(cpus: usize, connections: Option<usize>) -> Vec<usize> {
    let most = (2 * cpus).max(4);
    let powers = (0..)
        .map(|power| 1 << power)
        .take_while(|&count| count <= most);
    let mut counts: Vec<usize> = powers.chain([cpus]).chain(connections).collect();
    counts.sort_unstable();
    counts.dedup();
    counts
}

fn measure_rate(
    bench: &Bench,
    threads: usize,
    shared: bool,
    window: Duration,
) -> Result<Rate, ProbeError> {
    let caches = (0..if shared { 1 } else { threads }).map(|_| bench.cache(!shared));
    let caches = caches.collect::<Result<Vec<_>, _>>()?;
    let started = Instant::now();
    let work = |cache| -> Result<usize, ProbeError> {
        let mut compiles = 0;
        while compiles == 0 || started.elapsed() < window {
            bench.compile(&bench.fresh_program(), cache)?;
            compiles += 1;
        }
        Ok(compiles)
    };
    let compiles = thread::scope(|scope| {
        let spawn = |cache| compile_thread().spawn_scoped(scope, move || work(cache));
        let workers = caches
            .iter()
            .cycle()
            .take(threads)
            .map(spawn)
            .collect::<Result<Vec<_>, _>>()?;
        workers.into_iter().map(join).sum::<Result<usize, _>>()
    })?;
    Ok(Rate {
        threads,
        compiles,
        per_second: compiles as f64 / started.elapsed().as_secs_f64(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cpu_count_and_the_services_width_are_both_tried() {
        assert_eq!(thread_counts(1, None), [1, 2, 4]);
        assert_eq!(thread_counts(10, Some(14)), [1, 2, 4, 8, 10, 14, 16]);
    }
}
