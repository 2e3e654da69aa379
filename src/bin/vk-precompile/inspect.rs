//! `inspect`: what archives hold and what it is predicted to cost.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::json;
use vk_precompile::Config;
use vk_precompile::archive::{Archive, Recorded, Unreadable};
use vk_precompile::cost::Analysis;

use crate::output::{Outcome, Report, pipeline_name, table};

/// How many of the costliest pipelines are named.
const COSTLIEST: usize = 10;
/// How many items a thread takes at once.
const BATCH: usize = 64;

#[derive(clap::Args)]
pub struct Inspect {
    /// Fossilize archives, or folders of them.
    #[arg(value_name = "ARCHIVE", required = true)]
    archives: Vec<PathBuf>,
}

/// Each program is analysed once, by the first thread that meets it.
#[derive(Default)]
struct Analyses(Mutex<FxHashMap<u64, Arc<OnceLock<Analysed>>>>);

type Analysed = Result<Analysis, String>;

/// One pipeline's predicted cost, and the most that any of its programs has.
#[derive(Default, Serialize)]
struct Cost {
    pipeline: String,
    predicted_s: f64,
    words: u32,
    private_bytes: u32,
    #[serde(skip)]
    is_library: bool,
    #[serde(skip)]
    is_link: bool,
}

impl Inspect {
    pub fn run(self) -> Outcome {
        let archive = Archive::open(&self.archives)?;
        let counts = archive.counts()?;
        let analyses = Analyses::default();

        let (mut costs, mut unsupported, mut damaged) = (Vec::new(), 0, 0);
        let cost =
            |recorded| cost(&recorded, &analyses).map_err(|why| (pipeline_name(&recorded), why));
        for cost in map_in_parallel(archive.pipelines(), cost) {
            match cost {
                Ok(cost) => costs.push(cost),
                Err((name, reason)) => {
                    tracing::warn!("{name}: {reason}");
                    match reason {
                        Unreadable::Unsupported(_) => unsupported += 1,
                        _ => damaged += 1,
                    }
                }
            }
        }
        costs.sort_by(|a, b| b.predicted_s.total_cmp(&a.predicted_s));
        let predicted_s = costs.iter().fold(0.0, |sum, cost| sum + cost.predicted_s);
        let giant_words = Config::default().with_environment().giant_words;
        let giants = costs
            .iter()
            .filter(|cost| giant_words > 0 && cost.words >= giant_words)
            .count();
        let libraries = costs.iter().filter(|cost| cost.is_library).count();
        let links = costs.iter().filter(|cost| cost.is_link).count();
        costs.truncate(COSTLIEST);

        let mut json = json!({"predicted_s": predicted_s, "costliest": costs});
        let mut rows = Vec::new();
        for (member, title, count) in [
            ("graphics", "graphics pipelines", counts.graphics),
            ("compute", "compute pipelines", counts.compute),
            ("ray_tracing", "ray tracing pipelines", counts.ray_tracing),
            ("libraries", "libraries among those", libraries),
            ("links", "links among those", links),
            ("modules", "shader modules", counts.modules),
            ("giants", "giants by size", giants),
            ("unsupported", "unsupported", unsupported),
            ("damaged", "damaged", damaged),
        ] {
            json[member] = count.into();
            rows.push([title.into(), count.to_string()]);
        }
        rows.push([
            "predicted cost".into(),
            format!("{predicted_s:.2} s on one core"),
        ]);

        let mut lines = vec!["Contents".into()];
        lines.extend(table(rows));
        if !costs.is_empty() {
            lines.extend([String::new(), "Costliest".into()]);
            lines.extend(table(costs.into_iter().map(|cost| {
                [
                    cost.pipeline,
                    format!("{:.3} s", cost.predicted_s),
                    format!("{} words", cost.words),
                    format!("{} private bytes", cost.private_bytes),
                ]
            })));
        }
        Ok(Report::new(json, lines))
    }
}

/// The same as `items.map(work)`, on every CPU.
fn map_in_parallel<I: Iterator + Clone + Send, T: Send>(
    items: I,
    work: impl Fn(I::Item) -> T + Sync,
) -> Vec<T> {
    let (rest, batches) = (Mutex::new((0, items)), Mutex::new(BTreeMap::new()));
    let work_on_batch = || {
        let (number, batch) = {
            let (number, rest) = &mut *rest.lock();
            let batch = rest.clone().take(BATCH - 1);
            *number += 1;
            (*number, batch.chain(rest.nth(BATCH - 1)))
        };
        let results = Vec::from_iter(batch.map(&work));
        !results.is_empty() && batches.lock().insert(number, results).is_none()
    };
    std::thread::scope(|scope| {
        for _ in 1..std::thread::available_parallelism().map_or(1, usize::from) {
            // Without a thread it only takes longer.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || while work_on_batch() {});
        }
        while work_on_batch() {}
    });
    batches.into_inner().into_values().flatten().collect()
}

fn cost(recorded: &Recorded, analyses: &Analyses) -> Result<Cost, Unreadable> {
    let mut cost = Cost {
        pipeline: pipeline_name(recorded),
        ..Cost::default()
    };
    let description = recorded.description.as_ref().map_err(Clone::clone)?;
    cost.is_library = description.is_library();
    cost.is_link = description.libraries().next().is_some();
    let compiled_again = match description.is_optimized_link() {
        true => description.all_libraries(),
        false => Vec::new(),
    };
    let linked = compiled_again.iter().flat_map(|library| library.stages());
    for stage in description.stages().iter().chain(linked) {
        let Some(program) = stage.program() else {
            continue;
        };
        let known = analyses.0.lock().entry(program.key()).or_default().clone();
        let analysis = known
            .get_or_init(|| Analysis::of(&program.words()?).map_err(|error| error.to_string()));
        let analysis = analysis
            .as_ref()
            .map_err(|reason| Unreadable::Damaged(reason.clone()))?;
        cost.predicted_s += f64::from(analysis.seconds(&stage.constants()));
        cost.words = cost.words.max(analysis.words());
        cost.private_bytes = cost.private_bytes.max(analysis.private_bytes());
    }
    Ok(cost)
}

#[test]
fn mapping_in_parallel_keeps_every_item_and_the_order() {
    for count in [0, 1, BATCH - 1, BATCH, BATCH + 1, 10 * BATCH] {
        let doubled = map_in_parallel(0..count, |number| 2 * number);
        assert_eq!(doubled, Vec::from_iter((0..2 * count).step_by(2)));
    }
}
