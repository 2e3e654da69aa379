//! Reads the traces that the precompiler and the simulator write.

use std::path::Path;

use serde::Deserialize;

use crate::{Result, read_json};

/// A span or a mark, in the Trace Event Format.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    /// `X` for a span and `i` for a mark.
    pub ph: String,
    /// The pipeline, the program or the mark.
    pub name: String,
    /// The class of a span, such as `giant` or `preparation`.
    pub cat: String,
    /// The worker's row.
    pub tid: usize,
    /// When it began, in microseconds.
    pub ts: f64,
    /// How long it took, in microseconds. It is zero for a mark.
    pub dur: f64,
}

/// Every event of a trace.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<Event>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Trace {
        trace_events: Vec<Event>,
    }
    Ok(read_json::<Trace>(path)?.trace_events)
}

/// The seconds that no schedule can beat: the work spread evenly over the workers, or the longest
/// span if that is more.
pub fn bound_s<'a>(spans: impl Iterator<Item = &'a Event> + Clone, workers: usize) -> f64 {
    let durations = spans.map(|span| span.dur);
    let even_share = durations.clone().sum::<f64>() / workers as f64;
    durations.fold(even_share, f64::max) / 1e6
}
