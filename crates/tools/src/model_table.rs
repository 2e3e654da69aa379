//! Prints the results table of `docs/model.md`: `model_table [FIRST_SEED LAST_SEED [FILTER]]`.

use tools::Result;
use vk_precompile::Goal;
use vk_precompile::sim::{Figures, Preset, Repeats, Scenario, Simulation};

const SCENARIOS: [(&str, Scenario); 7] = [
    ("open-world", Scenario::OpenWorld),
    ("variants", Scenario::Variants),
    ("small-laptop", Scenario::SmallLaptop),
    ("veteran", Scenario::Veteran),
    ("patched-third", Scenario::PatchedThird),
    ("patched", Scenario::Patched),
    ("after-patch", Scenario::AfterPatch),
];
const POLICIES: [(&str, Preset); 5] = [
    ("fifo", Preset::Fifo),
    ("no-cache", Preset::NoCache),
    ("tiers", Preset::Tiers),
    ("field", Preset::Field),
    ("default", Preset::Default),
];

fn main() -> Result {
    let argument = |index, default: &str| std::env::args().nth(index).unwrap_or(default.into());
    let seeds = argument(1, "1").parse::<u64>()?..=argument(2, "10").parse()?;
    let filter = argument(3, "");
    for (name, scenario) in SCENARIOS {
        println!("### {name}\n");
        println!(
            "| Policy | Repeats | `title_s` | `late` | Unlisted | `blocked_s` | `total_s` | Over bound | Over ruled bound | Wait p99, s | Over own | Most extra, s | Libraries a program | `lost` | Deaths |"
        );
        println!("|---|---|{}", "--:|".repeat(13));
        for (label, simulation) in rows(scenario) {
            if format!("{name} {label}").contains(&filter) {
                let runs: Vec<_> = seeds
                    .clone()
                    .map(|seed| Simulation { seed, ..simulation }.run())
                    .collect();
                let loading = runs.iter().map(|run| run.loading_s).sum::<f64>() / runs.len() as f64;
                let label = label.replace("LOADING", &format!("{loading:.0}"));
                println!("| {label} | {} |", cells(&runs).join(" | "));
            }
        }
        println!();
    }
    Ok(())
}

fn rows(scenario: Scenario) -> Vec<(String, Simulation)> {
    match scenario {
        Scenario::OpenWorld | Scenario::Variants | Scenario::SmallLaptop => first_start(scenario),
        _ => later_start(scenario),
    }
}

fn later_start(scenario: Scenario) -> Vec<(String, Simulation)> {
    let with = |policy| Simulation::new(scenario, policy);
    let [mut with_scenes, mut with_no_list] = [with(Preset::Default); 2];
    (with_scenes.scenes, with_no_list.list) = (true, false);
    let rows = [
        ("`tiers`", with(Preset::Tiers)),
        ("`field`", with(Preset::Field)),
        ("`default`", with(Preset::Default)),
        (
            "`default`, scenes (LOADING s of later screens)",
            with_scenes,
        ),
        ("`default`, no list", with_no_list),
    ];
    Vec::from(rows.map(|(name, simulation)| (format!("{name} | costly"), simulation)))
}

fn first_start(scenario: Scenario) -> Vec<(String, Simulation)> {
    let mut rows = Vec::new();
    for (price, repeats) in [("costly", Repeats::Costly), ("cheap", Repeats::Cheap)] {
        let with = |policy| Simulation {
            repeats,
            ..Simulation::new(scenario, policy)
        };
        let default = with(Preset::Default);
        rows.extend(POLICIES.map(|(name, policy)| (format!("`{name}` | {price}"), with(policy))));
        rows.push((
            format!("`default`, no list | {price}"),
            Simulation {
                list: false,
                ..default
            },
        ));
        rows.push((
            format!("`default`, finish all | {price}"),
            Simulation {
                goal: Goal::FinishAll,
                ..default
            },
        ));
    }
    rows
}

/// Each cell is the mean over the seeds, or the worst seed's figure.
fn cells(runs: &[Figures]) -> [String; 13] {
    let mean = |of: fn(&Figures) -> f64| runs.iter().map(of).sum::<f64>() / runs.len() as f64;
    let worst = |of: fn(&Figures) -> f64| runs.iter().map(of).fold(0.0, f64::max);
    [
        format!("{:.1}", mean(|run| run.title_s)),
        format!(
            "{:.2}%",
            mean(|run| 100.0 * run.late as f64 / run.needed.max(1) as f64)
        ),
        format!(
            "{:.2}%",
            mean(|run| 100.0 * run.late_unlisted as f64 / run.needed.max(1) as f64)
        ),
        format!("{:.0}", mean(|run| run.blocked_s)),
        format!("{:.0}", mean(|run| run.total_s)),
        format!("{:.2}", mean(|run| run.total_s / run.bound_s)),
        format!("{:.2}", mean(|run| run.total_s / run.ruled_bound_s)),
        format!("{:.1}", mean(|run| run.demand_wait_p99_s)),
        format!(
            "{:.2}",
            worst(|run| run.demand_wait_p99_s / run.demand_own_s)
        ),
        format!("{:.3}", worst(|run| run.demand_excess_s)),
        format!(
            "{:.2}",
            mean(|run| run.library_compiles as f64 / run.programs as f64)
        ),
        format!("{}", worst(|run| run.lost as f64)),
        format!("{}", worst(|run| run.service_deaths as f64)),
    ]
}
