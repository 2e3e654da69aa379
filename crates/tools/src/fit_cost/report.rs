//! Scores predictions on pipelines that their weights were not fitted to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use vk_precompile::cost::Compiler;
use vk_precompile::cost::fit::{FEATURES, WEIGHTS, Weights};

use crate::fit::{Sample, fit};

const FOLDS: usize = 5;

pub fn print(samples: &[Sample], drivers: &[String], compilers: &[Compiler]) {
    let families = family_folds(samples);
    let by_shader = held_out(samples, compilers, |sample| sample.hash as usize % FOLDS);
    let by_family = held_out(samples, compilers, |sample| {
        families[sample.family.as_str()]
    });
    println!("Rank correlation, and in brackets the share of the costliest 5% that is found.\n");
    println!(
        "| Set | Driver | Size alone | Shaders held out | Families held out | Shipped weights | Median error | Analysis |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for set in samples
        .iter()
        .map(|sample| &sample.set)
        .collect::<BTreeSet<_>>()
    {
        let members: Vec<_> = (0..samples.len())
            .filter(|&at| samples[at].set == *set)
            .collect();
        let column =
            |value: &dyn Fn(usize) -> f64| members.iter().map(|&at| value(at)).collect::<Vec<_>>();
        for (driver, &compiler) in compilers.iter().enumerate() {
            let measured = column(&|at| samples[at].microseconds[driver]);
            let shipped = column(&|at| samples[at].predicted(&WEIGHTS, compiler));
            print!("| {set}, {} | {} |", members.len(), drivers[driver]);
            for predicted in [
                &column(&|at| samples[at].words),
                &column(&|at| samples[at].predicted(&by_shader[at], compiler)),
                &column(&|at| samples[at].predicted(&by_family[at], compiler)),
                &shipped,
            ] {
                let found = 100.0 * costliest_found(predicted, &measured);
                print!(
                    " {:.2} ({found:.0}%) |",
                    rank_correlation(predicted, &measured)
                );
            }
            let analysis: f64 = column(&|at| samples[at].analysis_microseconds[driver])
                .iter()
                .sum();
            let analysis = 100.0 * analysis / measured.iter().sum::<f64>();
            println!(
                " {:.2}x | {analysis:.2}% |",
                median_error(&shipped, &measured)
            );
        }
    }
    println!(
        "\nWeights fitted to all, in microseconds of {}:",
        drivers[0]
    );
    let all: Vec<_> = samples.iter().collect();
    for (feature, weight) in FEATURES.iter().zip(fit(&all, compilers)) {
        println!("    {feature:?} = {weight:.2e},");
    }
}

/// Deals the families out from the largest down, so that the largest are in different folds.
fn family_folds(samples: &[Sample]) -> BTreeMap<&str, usize> {
    let mut sizes = BTreeMap::new();
    for sample in samples {
        *sizes.entry(sample.family.as_str()).or_insert(0) += 1;
    }
    let mut families: Vec<_> = sizes.keys().copied().collect();
    families.sort_by_key(|family| Reverse(sizes[family]));
    families.into_iter().zip((0..FOLDS).cycle()).collect()
}

/// For each sample, weights that were fitted without its fold.
fn held_out(
    samples: &[Sample],
    compilers: &[Compiler],
    fold_of: impl Fn(&Sample) -> usize,
) -> Vec<Weights> {
    let fits: [_; FOLDS] = std::array::from_fn(|fold| {
        let others: Vec<_> = samples
            .iter()
            .filter(|sample| fold_of(sample) != fold)
            .collect();
        fit(&others, compilers)
    });
    samples.iter().map(|sample| fits[fold_of(sample)]).collect()
}

/// Spearman's coefficient. Equal values share their mean rank.
fn rank_correlation(a: &[f64], b: &[f64]) -> f64 {
    let centered_ranks = |values: &[f64]| -> Vec<f64> {
        let rank = |value| {
            values
                .iter()
                .map(|other| f64::total_cmp(value, other) as i8 as f64)
                .sum()
        };
        values.iter().map(rank).collect()
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (a, b) = (centered_ranks(a), centered_ranks(b));
    dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()
}

/// How many of the costliest 5% are among the 5% predicted to be so.
fn costliest_found(predicted: &[f64], measured: &[f64]) -> f64 {
    let count = measured.len().div_ceil(20);
    let top = |values: &[f64]| {
        let mut order: Vec<_> = (0..values.len()).collect();
        order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        order.into_iter().take(count).collect::<BTreeSet<_>>()
    };
    top(predicted).intersection(&top(measured)).count() as f64 / count as f64
}

/// The median factor by which a prediction is off, in either direction, with no scaling.
fn median_error(predicted: &[f64], measured: &[f64]) -> f64 {
    let mut factors: Vec<_> = predicted
        .iter()
        .zip(measured)
        .map(|(p, m)| (p / m).max(m / p))
        .collect();
    factors.sort_by(f64::total_cmp);
    factors[factors.len() / 2]
}
