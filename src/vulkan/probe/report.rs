//! What the probe found.

use std::fmt;

use serde::Serialize;

/// The probe's figures. `Display` gives them as lines for a person.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The size of each generated compute program, chosen to suit the driver's speed.
    pub program_words: usize,
    /// The width that Metal states for its service.
    pub connections: Option<usize>,
    /// A cache for each thread, at rising thread counts.
    pub worker_caches: Vec<Rate>,
    /// One cache between all threads: one for each CPU, or `useful_threads` if that is more.
    pub shared_cache: Rate,
    /// The fewest threads that reached nine tenths of the best rate in `worker_caches`.
    pub useful_threads: usize,
    /// What the same program costs again.
    pub repeat: Repeat,
}

/// The throughput of new programs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Rate {
    /// Compiles in flight.
    pub threads: usize,
    /// How many compiles the rate rests on.
    pub compiles: usize,
    /// Compiles a second.
    pub per_second: f64,
}

/// Median seconds for three compiles of one program in a row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Repeat {
    /// When it is new.
    pub first_s: f64,
    /// Again in the same pipeline cache.
    pub same_cache_s: f64,
    /// Again in another cache. On MoltenVK the excess over `same_cache_s` is a repeated library.
    pub other_cache_s: f64,
}

pub(super) fn useful_threads(rates: &[Rate]) -> usize {
    let best = rates.iter().map(|rate| rate.per_second).fold(0.0, f64::max);
    rates
        .iter()
        .find(|rate| rate.per_second >= 0.9 * best)
        .map_or(1, |rate| rate.threads)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "new compute programs of {} words", self.program_words)?;
        writeln!(f, "threads  caches  compiles  a second")?;
        let own = self.worker_caches.iter().map(|rate| (rate, "own"));
        for (rate, caches) in own.chain([(&self.shared_cache, "shared")]) {
            writeln!(
                f,
                "{:>7}  {caches:<6}  {:>8}  {:>8.2}",
                rate.threads, rate.compiles, rate.per_second
            )?;
        }
        let shared = self.shared_cache;
        if let Some(own) = self
            .worker_caches
            .iter()
            .find(|rate| rate.threads == shared.threads)
        {
            writeln!(
                f,
                "own caches against a shared one: {:.2}x",
                own.per_second / shared.per_second
            )?;
        }
        write!(f, "useful compiles at once: {}", self.useful_threads)?;
        if let Some(width) = self.connections {
            write!(f, " (Metal states {width})")?;
        }
        let Repeat {
            first_s,
            same_cache_s,
            other_cache_s,
        } = self.repeat;
        let [first, same, other] =
            [first_s, same_cache_s, other_cache_s].map(|seconds| seconds * 1e3);
        write!(
            f,
            "\none program: {first:.2} ms new, {same:.2} ms in the same cache, {other:.2} ms in another"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_past_the_knee_are_not_useful() {
        let rates = [(1, 5.7), (4, 22.0), (8, 43.0), (16, 45.4), (32, 44.0)];
        let rates = rates.map(|(threads, per_second)| Rate {
            threads,
            compiles: 100,
            per_second,
        });
        assert_eq!(useful_threads(&rates), 8);
    }
}
