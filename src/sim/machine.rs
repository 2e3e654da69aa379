//! The machine that the model runs on, and what a program costs there.

use std::ops::Range;
use std::time::Duration;

use super::constants::*;

/// What a library costs when another cache has compiled it before. On a Mac this is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Repeats {
    /// As much as the first time.
    #[default]
    Costly,
    /// 2% of the first time.
    Cheap,
}

/// The compiler service and its surroundings. The default is the field's 64 GB Mac.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Requests that the service runs at once.
    pub connections: usize,
    /// The service dies when its running requests need more than this.
    pub memory_bytes: u64,
    /// What a repeated library costs.
    pub repeats: Repeats,
    /// Whether library compiles and specializations run under MoltenVK's locks.
    pub locks: bool,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            connections: CONNECTIONS,
            memory_bytes: 64 * GIB,
            repeats: Repeats::Costly,
            locks: true,
        }
    }
}

/// What a program truly costs, in the model's time. The default costs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProgramCost {
    /// Its library compile, once for each cache.
    pub library: Duration,
    /// Its specialization, once for each pipeline. Zero if it has no function constants.
    pub specialization: Duration,
    /// The state compile of a pipeline. One with several programs takes their mean.
    pub state: Duration,
    /// What the service holds during its library or state compile.
    pub memory_bytes: u64,
}

impl ProgramCost {
    /// The size, in SPIR-V words, from which the model gives a program a giant's cost.
    pub const GIANT_WORDS: u32 = GIANT_WORDS;

    /// A program whose first pipeline takes `time`, split as the mean program's is.
    pub fn of(time: Duration) -> Self {
        let library = time.mul_f64(LIBRARY_S / (LIBRARY_S + STATE_S));
        Self {
            library,
            specialization: Duration::ZERO,
            state: time - library,
            memory_bytes: ORDINARY_BYTES,
        }
    }

    /// The mean ordinary program: 97 ms of library and 79 ms of state compile.
    pub fn mean() -> Self {
        Self::times_mean(1.0)
    }

    /// An ordinary program drawn from the model's heavy-tailed costs. A seed always draws the same.
    pub fn drawn(seed: u64) -> Self {
        Self::times_mean(cost_factor(normal(&mut fastrand::Rng::with_seed(seed))))
    }

    /// A compute giant drawn from the model's ranges. A seed always draws the same.
    pub fn drawn_giant(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        Self::giant(rng.f64(), geometric(COMPUTE_GIANT_GIB, rng.f64()))
    }

    /// A giant whose time lies `rank` of the way through the giants' range.
    pub(super) fn giant(rank: f64, gib: f64) -> Self {
        Self::of(Duration::from_secs_f64(geometric(GIANT_S, rank)))
            .holding((gib * GIB as f64) as u64)
    }

    /// The same program with function constants.
    pub fn specialized(self) -> Self {
        Self {
            specialization: Duration::from_secs_f64(SPECIALIZATION_S),
            ..self
        }
    }

    /// The same program, holding this much of the service's memory.
    pub fn holding(self, memory_bytes: u64) -> Self {
        Self {
            memory_bytes,
            ..self
        }
    }

    pub(super) fn times_mean(factor: f64) -> Self {
        Self::of(Duration::from_secs_f64(factor * (LIBRARY_S + STATE_S)))
    }

    /// The time and memory of the state compile of a pipeline with these programs.
    pub(super) fn state_of<'a>(costs: impl Iterator<Item = &'a Self>) -> (Duration, u64) {
        let (count, time, bytes) =
            costs.fold((0, Duration::ZERO, 0), |(count, time, bytes), cost| {
                (
                    count + 1,
                    time.saturating_add(cost.state),
                    cost.memory_bytes.max(bytes),
                )
            });
        (time / count.max(1), bytes)
    }
}

/// A program's cost against the mean, from a standard normal draw.
pub(super) fn cost_factor(draw: f64) -> f64 {
    log_normal(COST_SIGMA, draw).min(COST_CAP)
}

/// The value that lies `at` of the way through a range, on a logarithmic scale.
pub(super) fn geometric(range: Range<f64>, at: f64) -> f64 {
    range.start * (range.end / range.start).powf(at)
}

/// A log-normal value with a mean of 1.
pub(super) fn log_normal(sigma: f64, draw: f64) -> f64 {
    (sigma * draw - sigma * sigma / 2.0).exp()
}

/// A standard normal draw (Box-Muller).
pub(super) fn normal(rng: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}
