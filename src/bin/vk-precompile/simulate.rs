//! `simulate`: a game's start on the model of Metal's compiler service.

use std::path::PathBuf;

use serde_json::json;
use vk_precompile::Goal;
use vk_precompile::sim::{Figures, Preset, Repeats, Scenario, Simulation};

use crate::output::{Outcome, Report, table};

#[derive(clap::Args)]
pub struct Simulate {
    /// The game and its machine.
    #[arg(long, value_name = "NAME")]
    scenario: Scenario,
    /// The scheduler.
    #[arg(long, value_name = "NAME")]
    policy: Preset,
    /// Draws the game's costs, its list and its play.
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Make the game this many times as large, on the same machine.
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=Simulation::MAX_SCALE.into()))]
    scale: u8,
    /// What a library costs when Metal has compiled it before.
    #[arg(long, value_name = "COST", default_value = "costly")]
    repeats: Repeats,
    /// The game has no list from an earlier session.
    #[arg(long)]
    no_list: bool,
    /// The host shows a loading screen for each area, and names its scene.
    #[arg(long)]
    scenes: bool,
    /// Nobody plays: finish everything soonest.
    #[arg(long)]
    finish_all: bool,
    /// Write a timeline that Perfetto opens.
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Simulate {
    pub fn run(self) -> Outcome {
        let simulation = Simulation {
            seed: self.seed,
            scale: self.scale,
            repeats: self.repeats,
            list: !self.no_list,
            scenes: self.scenes,
            goal: if self.finish_all {
                Goal::FinishAll
            } else {
                Goal::GameStart
            },
            ..Simulation::new(self.scenario, self.policy)
        };
        let figures = match &self.trace {
            Some(path) => (simulation.run_traced(path))
                .map_err(|error| format!("the trace {path:?} could not be written: {error}"))?,
            None => simulation.run(),
        };
        // A pipeline that a modelled policy loses is a result, not a failure of this command.
        Ok(Report::new(json!(figures), lines(&figures)))
    }
}

fn lines(figures: &Figures) -> Vec<String> {
    let Figures {
        late,
        needed,
        bound_s,
        programs,
        ..
    } = figures;
    let seconds = |seconds: f64| format!("{seconds:.1} s");
    let rows = [
        (
            "title",
            seconds(figures.title_s),
            format!("{late} of the {needed} pipelines that play needs were late"),
        ),
        ("first frame", seconds(figures.first_frame_s), String::new()),
        (
            "all done",
            seconds(figures.total_s),
            format!("no scheduler can beat {bound_s:.1} s"),
        ),
        (
            "blocked dispatch",
            format!("{:.2} s", figures.demand_wait_p99_s),
            "99th percentile".into(),
        ),
        ("blocked in all", seconds(figures.blocked_s), String::new()),
        (
            "later loading screens",
            seconds(figures.loading_s),
            String::new(),
        ),
        ("lost pipelines", figures.lost.to_string(), String::new()),
        (
            "service deaths",
            figures.service_deaths.to_string(),
            String::new(),
        ),
        (
            "library compiles",
            figures.library_compiles.to_string(),
            format!("for {programs} programs"),
        ),
    ];
    let mut lines = vec!["Figures from a model of Metal's compiler service, not from a Mac".into()];
    lines.extend(table(
        rows.map(|(name, value, note)| [name.into(), value, note]),
    ));
    lines
}
