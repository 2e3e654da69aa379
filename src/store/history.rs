//! What compiles cost on this driver and device when no cache helps.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::description::Description;
use crate::disk::folder::{Lock, StoreError};
use crate::disk::log::Log;
use crate::disk::record::{Format, Record};

/// The most pipelines remembered. Past it, those measured longest ago go.
const MAX_TIMINGS: usize = 500_000;
/// Fewer measurements than this say nothing about the machine as a whole.
const CALIBRATION_SAMPLES: usize = 8;
/// A first measurement this many times under the estimate came from a cache.
const WARM_BELOW_ESTIMATE: f32 = 20.0;
/// A later one this many times under the known cost did too.
const WARM_BELOW_KNOWN: f32 = 2.0;
/// A smaller relative change is noise, and not worth a write.
const NOISE: f32 = 0.2;

/// A pipeline, as history tells them apart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CostedPipeline {
    pub key: u64,
    /// A hash of its programs' keys, shared by its variants; 0 if it names no program.
    pub family: u64,
    /// The estimate from its SPIR-V, for the reference compiler; 0 if nothing is known.
    pub estimated_s: f32,
}

/// How long one compile took. The two ends differ if it may have waited behind another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sample {
    pub least_s: f32,
    pub most_s: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Timing {
    pub pipeline: CostedPipeline,
    pub seconds: f32,
    pub keying: Keying,
}

/// Which version's keys a timing has. Old keys cannot be converted, as a description is needed
/// for that. So each old timing stays until its pipeline is compiled again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Keying {
    Current,
    V1,
    /// Current, and in place of the old timing with this key.
    Replaces(u64),
}

impl Record for Timing {
    const FORMAT: Format = Format {
        kind: *b"HIST",
        version: 2,
    };

    fn upgrade(_: u32, payload: &[u8]) -> Option<Self> {
        let (pipeline, seconds) = postcard::from_bytes(payload).ok()?;
        let keying = Keying::V1;
        Some(Self {
            pipeline,
            seconds,
            keying,
        })
    }
}

/// What history knows of one pipeline.
pub(crate) struct Known {
    pub measured_s: Option<f32>,
    /// The estimate, corrected by the pipeline's variants or else by the machine as a whole.
    pub calibrated_s: f32,
    /// How the next timing is to be saved.
    keying: Keying,
}

/// Fixed for the length of a start, so any thread reads it without a lock.
pub(crate) struct History {
    current: Table,
    v1: Table,
    scale: f32,
    has_replaced: bool,
}

#[derive(Default)]
struct Table {
    seconds: FxHashMap<u64, f32>,
    /// Measured over estimated time, for the costliest variant of each family.
    family_scales: FxHashMap<u64, f32>,
}

impl History {
    pub(super) fn new(timings: &[Timing]) -> Self {
        let (mut current, mut v1) = (Table::default(), Table::default());
        current.seconds.reserve(timings.len());
        current.family_scales.reserve(timings.len());
        let mut replaced = FxHashSet::default();
        let (mut log_sum, mut samples) = (0.0, 0);
        for timing in timings.iter().rev() {
            let Timing {
                pipeline, seconds, ..
            } = *timing;
            let table = match timing.keying {
                Keying::V1 if replaced.contains(&pipeline.key) => continue,
                Keying::V1 => &mut v1,
                Keying::Current => &mut current,
                Keying::Replaces(old) => {
                    replaced.insert(old);
                    &mut current
                }
            };
            let usable = seconds.is_normal() && seconds > 0.0;
            if !usable || table.seconds.contains_key(&pipeline.key) {
                continue;
            }
            table.seconds.insert(pipeline.key, seconds);
            let scale = seconds / pipeline.estimated_s;
            if scale.is_normal() && scale > 0.0 {
                let known: &mut f32 = table.family_scales.entry(pipeline.family).or_default();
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
            current,
            v1,
            scale,
            has_replaced: !replaced.is_empty(),
        }
    }

    pub fn has_old_keys(&self) -> bool {
        !self.v1.seconds.is_empty()
    }

    /// `description` is `None` for a closure.
    pub fn recall(&self, pipeline: CostedPipeline, description: Option<&Description>) -> Known {
        let mut measured_s = self.current.seconds.get(&pipeline.key).copied();
        let mut scale = self.current.family_scales.get(&pipeline.family);
        let mut keying = Keying::Current;
        if measured_s.is_none() && self.has_old_keys() {
            let (key, family) = description.map_or((pipeline.key, pipeline.family), |it| {
                let programs = it.programs().map(|program| program.key_v1());
                (it.key_v1(), programs.fold(0, u64::wrapping_add))
            });
            measured_s = self.v1.seconds.get(&key).copied();
            scale = scale.or(self.v1.family_scales.get(&family));
            keying = measured_s.map_or(keying, |_| Keying::Replaces(key));
        }
        let calibrated_s = pipeline.estimated_s * scale.unwrap_or(&self.scale);
        Known {
            measured_s,
            calibrated_s,
            keying,
        }
    }

    /// What `sample` teaches, if anything.
    pub(super) fn lesson(
        &self,
        pipeline: CostedPipeline,
        description: Option<&Description>,
        sample: Sample,
    ) -> Option<Timing> {
        // A host's handle makes a key that no later start has.
        if description.is_some_and(|it| !it.is_recordable()) {
            return None;
        }
        let Known {
            measured_s: known,
            calibrated_s,
            keying,
        } = self.recall(pipeline, description);
        let expected = known.unwrap_or(calibrated_s);
        // Waiting explains any time over what was expected, as far as there was waiting.
        let seconds = if expected > 0.0 {
            expected.min(sample.most_s).max(sample.least_s)
        } else {
            sample.most_s
        };
        let seconds = match known {
            // A scale under 1 may itself come from warm compiles, so it never lowers the bar.
            None if seconds * WARM_BELOW_ESTIMATE < expected.max(pipeline.estimated_s) => None,
            None => Some(seconds),
            Some(known) if seconds * WARM_BELOW_KNOWN < known => None,
            Some(known) if (seconds - known).abs() <= known * NOISE => None,
            // Then it was the earlier measurement that a cache had helped.
            Some(known) if seconds > known * WARM_BELOW_KNOWN => Some(seconds),
            Some(known) => Some(seconds.midpoint(known)),
        };
        let seconds = seconds.or(known.filter(|_| keying != Keying::Current))?;
        Some(Timing {
            pipeline,
            seconds,
            keying,
        })
    }

    pub(super) fn needs_compacting(&self, records: usize) -> bool {
        let pipelines = self.current.seconds.len() + self.v1.seconds.len();
        self.has_replaced || records > (2 * pipelines).min(MAX_TIMINGS + MAX_TIMINGS / 4)
    }
}

/// Keeps the latest timing of each pipeline.
pub(super) fn compact(log: &mut Log<Timing>, lock: &Lock) -> Result<(), StoreError> {
    let mut timings = log.read()?.records;
    let mut seen = FxHashSet::default();
    let latest = timings.iter_mut().rev().filter_map(|timing| {
        if let Keying::Replaces(old) = timing.keying {
            seen.insert((old, true));
            timing.keying = Keying::Current;
        }
        seen.insert((timing.pipeline.key, timing.keying == Keying::V1))
            .then_some(&*timing)
    });
    let latest: Vec<_> = latest.take(MAX_TIMINGS).collect();
    log.rewrite(lock, latest.into_iter().rev())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pipeline(key: u64, estimated_s: f32) -> CostedPipeline {
        CostedPipeline {
            key,
            family: key,
            estimated_s,
        }
    }

    fn knowing(key: u64, estimated_s: f32, seconds: f32) -> Timing {
        let pipeline = pipeline(key, estimated_s);
        Timing {
            pipeline,
            seconds,
            keying: Keying::Current,
        }
    }

    fn taught(
        history: &History,
        pipeline: CostedPipeline,
        least_s: f32,
        most_s: f32,
    ) -> Option<f32> {
        let lesson = history.lesson(pipeline, None, Sample { least_s, most_s });
        lesson.map(|timing| timing.seconds)
    }

    #[test]
    fn a_warm_cache_does_not_make_a_giant_cheap() {
        let giant = pipeline(1, 5.0);
        assert_eq!(taught(&History::new(&[]), giant, 0.01, 0.01), None);
        let history = History::new(&[knowing(1, 5.0, 300.0)]);
        assert_eq!(taught(&history, giant, 40.0, 40.0), None);
    }

    #[test]
    fn a_cold_compile_corrects_a_warm_measurement() {
        let history = History::new(&[knowing(1, 0.01, 0.002)]);
        assert_eq!(taught(&history, pipeline(1, 0.01), 9.0, 9.0), Some(9.0));
    }

    #[test]
    fn noise_is_not_written_and_drift_is_followed() {
        let history = History::new(&[knowing(1, 1.0, 1.0)]);
        assert_eq!(taught(&history, pipeline(1, 1.0), 1.1, 1.1), None);
        assert_eq!(taught(&history, pipeline(1, 1.0), 1.5, 1.5), Some(1.25));
    }

    #[test]
    fn waiting_behind_a_giant_does_not_make_one() {
        let history = History::new(&[]);
        assert_eq!(taught(&history, pipeline(1, 0.05), 0.1, 600.0), Some(0.1));
        assert_eq!(
            taught(&history, pipeline(2, 0.05), 590.0, 600.0),
            Some(590.0)
        );
    }

    #[test]
    fn unseen_pipelines_are_calibrated_by_their_variants_or_the_machine() {
        let mut timings: Vec<_> = (1..=8).map(|key| knowing(key, 0.5, 2.0)).collect();
        assert!(
            (History::new(&timings)
                .recall(pipeline(99, 1.0), None)
                .calibrated_s
                - 4.0)
                .abs()
                < 1e-3
        );
        timings.push(knowing(9, 1.0, 200.0));
        let variant = CostedPipeline {
            family: 9,
            ..pipeline(100, 1.0)
        };
        assert_eq!(
            History::new(&timings).recall(variant, None).calibrated_s,
            200.0
        );
    }

    #[test]
    fn an_old_timing_moves_to_its_new_key_even_after_a_warm_compile() {
        use crate::description::{PipelineLayout, Program};

        let description = Description::compute(Program::new([1]), PipelineLayout::default());
        let old = Timing {
            keying: Keying::V1,
            ..knowing(description.key_v1(), 1.0, 9.0)
        };
        let (pipeline, warm) = (
            pipeline(description.key(), 1.0),
            Sample {
                least_s: 0.1,
                most_s: 0.1,
            },
        );
        let new = History::new(&[old])
            .lesson(pipeline, Some(&description), warm)
            .unwrap();

        let folder = tempfile::tempdir().unwrap();
        let (lock, mut log) = (
            Lock::take(folder.path()).unwrap(),
            Log::new(folder.path().join("h"), 0),
        );
        log.append(&lock, &[old, new]).unwrap();
        let history = History::new(&[old, new]);
        assert!(!history.has_old_keys() && history.needs_compacting(2));
        compact(&mut log, &lock).unwrap();
        assert_eq!(
            log.read().unwrap().records,
            [knowing(pipeline.key, 1.0, 9.0)]
        );
    }

    #[test]
    fn the_latest_usable_timing_wins() {
        let timings = [1.0, 3.0, f32::NAN, -1.0].map(|seconds| knowing(1, 1.0, seconds));
        assert_eq!(
            History::new(&timings)
                .recall(pipeline(1, 1.0), None)
                .measured_s,
            Some(3.0)
        );
    }
}
