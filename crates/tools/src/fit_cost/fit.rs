//! Fits one set of weights to the timings of several drivers.

use vk_precompile::cost::Compiler;
use vk_precompile::cost::fit::{FEATURES, Feature, Weights};

const ROUNDS: usize = 400;

/// One pipeline, timed on every driver.
pub struct Sample {
    pub hash: u64,
    /// Figures are reported for each set.
    pub set: String,
    /// Pipelines of a family are near copies of one another.
    pub family: String,
    pub words: f64,
    pub amounts: Weights,
    /// These two for each driver.
    pub microseconds: Vec<f64>,
    pub analysis_microseconds: Vec<f64>,
}

impl Sample {
    /// What each feature adds to the prediction.
    fn parts(&self, weights: &Weights, compiler: Compiler) -> Weights {
        let mut parts: Weights = std::array::from_fn(|at| self.amounts[at] * weights[at]);
        if compiler != Compiler::Mesa {
            parts[Feature::Table as usize] = 0.0;
        }
        parts
    }

    pub fn predicted(&self, weights: &Weights, compiler: Compiler) -> f64 {
        self.parts(weights, compiler).iter().sum()
    }
}

/// A positive parameter's next step: the mean log error of the samples, each counted by the share
/// of its prediction that the parameter makes.
#[derive(Clone, Copy, Default)]
struct Step {
    error: f64,
    share: f64,
}

impl Step {
    fn add(&mut self, share: f64, error: f64) {
        self.error += share * error;
        self.share += share;
    }

    fn factor(self) -> f64 {
        (self.error / self.share.max(f64::MIN_POSITIVE)).exp()
    }
}

/// Least squares on the logarithm of time, with no weight below zero.
///
/// The weights are in microseconds of the first driver. Each other one has a scale and a fixed
/// cost of its own, which change no order. Mesa's drivers share their front end, so together they
/// count as one.
pub fn fit(samples: &[&Sample], compilers: &[Compiler]) -> Weights {
    let total_time: f64 = samples.iter().map(|sample| sample.microseconds[0]).sum();
    let mut weights: Weights = std::array::from_fn(|at| {
        let total: f64 = samples.iter().map(|sample| sample.amounts[at]).sum();
        if total > 0.0 {
            total_time / total / FEATURES.len() as f64
        } else {
            0.0
        }
    });
    let mut lines = vec![(1.0, 100.0); compilers.len()];
    lines[0].1 = 0.0;
    for _ in 0..ROUNDS {
        let mut steps = [Step::default(); FEATURES.len()];
        for (driver, (&compiler, (scale, fixed))) in compilers.iter().zip(&mut lines).enumerate() {
            let alike = compilers.iter().filter(|&&other| other == compiler).count() as f64;
            let (mut scale_step, mut fixed_step) = (Step::default(), Step::default());
            for sample in samples {
                let parts = sample.parts(&weights, compiler).map(|part| part * *scale);
                let predicted = parts.iter().sum::<f64>() + *fixed;
                let error = (sample.microseconds[driver] / predicted).ln();
                for (step, part) in steps.iter_mut().zip(parts) {
                    step.add(part / predicted / alike, error);
                }
                scale_step.add(1.0 - *fixed / predicted, error);
                fixed_step.add(*fixed / predicted, error);
            }
            *scale *= scale_step.factor();
            *fixed *= fixed_step.factor();
        }
        for (weight, step) in weights.iter_mut().zip(steps) {
            *weight *= step.factor();
        }
    }
    weights.map(|weight| weight * lines[0].0)
}
