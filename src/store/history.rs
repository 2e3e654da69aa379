//! What compiles cost on this driver and device when no cache helps.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::disk::folder::{Lock, StoreError};
use crate::disk::log::Log;
use crate::disk::record::{Format, Record};

/// The most pipelines remembered. Past it, those measured longest ago go.
const MAX_TIMINGS: usize = 500_000;
/// Fewer measurements than this say nothing about the machine as a whole.
const CALIBRATION_SAMPLES: usize = 8;
/// A first measurement this many times under the prediction came from a cache.
const WARM_BELOW_PREDICTION: f32 = 20.0;
/// A later one this many times under the known cost did too.
const WARM_BELOW_KNOWN: f32 = 2.0;
/// A smaller relative change is noise, and not worth a write.
const NOISE: f32 = 0.2;

/// A pipeline, as history tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub key: u64,
    /// A hash of its programs' keys, shared by its variants; 0 if it names no program.
    pub family: u64,
    /// What its SPIR-V predicts on the reference compiler; 0 if nothing is known.
    pub predicted_s: f32,
}

/// How long one compile took. The two ends differ if it may have waited behind another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sample {
    pub least_s: f32,
    pub most_s: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Timing {
    pub subject: Subject,
    pub seconds: f32,
}

impl Record for Timing {
    const FORMAT: Format = Format {
        kind: *b"HIST",
        version: 1,
    };
}

/// Fixed for the length of a start, so any thread reads it without a lock.
pub(crate) struct History {
    seconds: FxHashMap<u64, f32>,
    /// Measured over predicted time, for the costliest variant of each family.
    family_scales: FxHashMap<u64, f32>,
    scale: f32,
}

impl History {
    pub(super) fn new(timings: &[Timing]) -> Self {
        let mut seconds = FxHashMap::with_capacity_and_hasher(timings.len(), Default::default());
        let mut family_scales = seconds.clone();
        let (mut log_sum, mut samples) = (0.0, 0);
        for timing in timings.iter().rev() {
            let usable = timing.seconds.is_normal() && timing.seconds > 0.0;
            if !usable || seconds.contains_key(&timing.subject.key) {
                continue;
            }
            seconds.insert(timing.subject.key, timing.seconds);
            let scale = timing.seconds / timing.subject.predicted_s;
            if scale.is_normal() && scale > 0.0 {
                let known: &mut f32 = family_scales.entry(timing.subject.family).or_default();
                *known = known.max(scale);
                log_sum += f64::from(scale.ln());
                samples += 1;
            }
        }
        let scale = match samples {
            ..CALIBRATION_SAMPLES => 1.0,
            _ => (log_sum / samples as f64).exp() as f32,
        };
        Self {
            seconds,
            family_scales,
            scale,
        }
    }

    pub fn measured_s(&self, key: u64) -> Option<f32> {
        self.seconds.get(&key).copied()
    }

    /// The prediction, corrected by the pipeline's variants or else by the machine as a whole.
    pub fn calibrated_s(&self, subject: Subject) -> f32 {
        let scale = self.family_scales.get(&subject.family);
        subject.predicted_s * scale.unwrap_or(&self.scale)
    }

    /// What `sample` teaches, if anything.
    pub(super) fn lesson(&self, subject: Subject, sample: Sample) -> Option<Timing> {
        let known = self.measured_s(subject.key);
        let expected = known.unwrap_or_else(|| self.calibrated_s(subject));
        // Waiting explains any time over what was expected, as far as there was waiting.
        let seconds = if expected > 0.0 {
            expected.min(sample.most_s).max(sample.least_s)
        } else {
            sample.most_s
        };
        let seconds = match known {
            // A scale under 1 may itself come from warm compiles, so it never lowers the bar.
            None if seconds * WARM_BELOW_PREDICTION < expected.max(subject.predicted_s) => None,
            None => Some(seconds),
            Some(known) if seconds * WARM_BELOW_KNOWN < known => None,
            Some(known) if (seconds - known).abs() <= known * NOISE => None,
            // Then it was the earlier measurement that a cache had helped.
            Some(known) if seconds > known * WARM_BELOW_KNOWN => Some(seconds),
            Some(known) => Some(seconds.midpoint(known)),
        }?;
        Some(Timing { subject, seconds })
    }

    pub(super) fn needs_compacting(&self, records: usize) -> bool {
        records > (2 * self.seconds.len()).min(MAX_TIMINGS + MAX_TIMINGS / 4)
    }
}

/// Keeps the latest timing of each pipeline.
pub(super) fn compact(log: &mut Log<Timing>, lock: &Lock) -> Result<(), StoreError> {
    let timings = log.read()?.records;
    let mut seen = FxHashSet::default();
    let latest = timings.iter().rev().filter(|t| seen.insert(t.subject.key));
    let latest: Vec<_> = latest.take(MAX_TIMINGS).collect();
    log.rewrite(lock, latest.into_iter().rev())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject(key: u64, predicted_s: f32) -> Subject {
        Subject {
            key,
            family: key,
            predicted_s,
        }
    }

    fn knowing(key: u64, predicted_s: f32, seconds: f32) -> Timing {
        let subject = subject(key, predicted_s);
        Timing { subject, seconds }
    }

    fn taught(history: &History, subject: Subject, least_s: f32, most_s: f32) -> Option<f32> {
        let lesson = history.lesson(subject, Sample { least_s, most_s });
        lesson.map(|timing| timing.seconds)
    }

    #[test]
    fn a_warm_cache_does_not_make_a_giant_cheap() {
        let giant = subject(1, 5.0);
        assert_eq!(taught(&History::new(&[]), giant, 0.01, 0.01), None);
        let history = History::new(&[knowing(1, 5.0, 300.0)]);
        assert_eq!(taught(&history, giant, 40.0, 40.0), None);
    }

    #[test]
    fn a_cold_compile_corrects_a_warm_measurement() {
        let history = History::new(&[knowing(1, 0.01, 0.002)]);
        assert_eq!(taught(&history, subject(1, 0.01), 9.0, 9.0), Some(9.0));
    }

    #[test]
    fn noise_is_not_written_and_drift_is_followed() {
        let history = History::new(&[knowing(1, 1.0, 1.0)]);
        assert_eq!(taught(&history, subject(1, 1.0), 1.1, 1.1), None);
        assert_eq!(taught(&history, subject(1, 1.0), 1.5, 1.5), Some(1.25));
    }

    #[test]
    fn waiting_behind_a_giant_does_not_make_one() {
        let history = History::new(&[]);
        assert_eq!(taught(&history, subject(1, 0.05), 0.1, 600.0), Some(0.1));
        assert_eq!(
            taught(&history, subject(2, 0.05), 590.0, 600.0),
            Some(590.0)
        );
    }

    #[test]
    fn unseen_pipelines_are_calibrated_by_their_variants_or_the_machine() {
        let mut timings: Vec<_> = (1..=8).map(|key| knowing(key, 0.5, 2.0)).collect();
        assert!((History::new(&timings).calibrated_s(subject(99, 1.0)) - 4.0).abs() < 1e-3);
        timings.push(knowing(9, 1.0, 200.0));
        let variant = Subject {
            family: 9,
            ..subject(100, 1.0)
        };
        assert_eq!(History::new(&timings).calibrated_s(variant), 200.0);
    }

    #[test]
    fn the_latest_usable_timing_wins() {
        let timings = [1.0, 3.0, f32::NAN, -1.0].map(|seconds| knowing(1, 1.0, seconds));
        assert_eq!(History::new(&timings).measured_s(1), Some(3.0));
    }
}
