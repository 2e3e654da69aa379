//! The `vk-precompile` command: a thin shell over the crate's public API.

mod doctor;
mod inspect;
mod merge;
mod output;
mod replay;
mod simulate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use vk_precompile::vulkan::Headless;
use vk_precompile::{Config, platform};

use output::{Outcome, Status};

/// Builds Vulkan pipelines ahead of time, from Fossilize archives.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 nothing failed, 1 some pipeline failed, \
    2 bad arguments or unusable input, 130 interrupted."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object in place of text.
    #[arg(long, global = true)]
    json: bool,
    /// This process is the child of a `replay`.
    #[arg(long, hide = true)]
    supervised: bool,
}

#[derive(clap::Args)]
struct GpuChoice {
    /// The GPU to use: an index that `doctor` shows, or a part of its name [default: the best].
    #[arg(long, value_name = "INDEX|NAME")]
    device: Option<String>,
}

impl GpuChoice {
    fn headless(&self) -> Headless {
        Headless {
            gpu: self.device.clone(),
            ..Headless::default()
        }
    }
}

#[derive(Subcommand)]
enum Command {
    /// Build the pipelines of archives on this machine's driver.
    Replay(replay::Replay),
    /// Show the counts, giants and predicted cost of archives. Needs no driver.
    Inspect(inspect::Inspect),
    /// Join archives into one list without duplicates, in first-use order.
    Merge(merge::Merge),
    /// Show the GPUs, the driver, and the rules and switches in force.
    Doctor(doctor::Doctor),
    /// Run a game's start on a model of Metal's compiler service.
    Simulate(simulate::Simulate),
}

fn main() -> ExitCode {
    let Arguments {
        command,
        json,
        supervised,
    } = Arguments::parse();
    output::start_log();
    if supervised || !matches!(command, Command::Replay(_)) {
        // It logs its own failure, and Metal then uses its usual folder.
        let _ = platform::set_metal_cache_dir(&Config::default());
    }
    let outcome: Outcome = match command {
        Command::Replay(replay) if supervised => return replay::run_as_child(&replay),
        Command::Replay(replay) => replay::run(&replay),
        Command::Inspect(inspect) => inspect.run(),
        Command::Merge(merge) => merge.run(),
        Command::Doctor(doctor) => doctor.run(),
        Command::Simulate(simulate) => simulate.run(),
    };
    let driver_is_busy = outcome.as_ref().is_ok_and(|report| report.driver_is_busy);
    let status = outcome
        .and_then(|report| report.print(json))
        .unwrap_or_else(|error| {
            tracing::error!("{error}");
            Status::Unusable
        });
    if driver_is_busy {
        status.exit_at_once();
    }
    ExitCode::from(status as u8)
}
