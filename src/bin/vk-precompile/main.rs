//! The `vk-precompile` command: a thin shell over the crate's public API.

mod device;
mod doctor;
mod inspect;
mod merge;
mod output;
mod replay;
mod simulate;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
// Linking it replaces `malloc` for the whole process. A driver's compiler spends a tenth of its time there.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
use libmimalloc_sys as _;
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
}

#[derive(Subcommand)]
enum Command {
    /// Build the pipelines of archives on this machine's driver.
    Replay(replay::Replay),
    /// Show the counts, giants and predicted cost of archives. Needs no driver.
    Inspect(inspect::Inspect),
    /// Join archives into one list without duplicates, in first-use order.
    Merge(merge::Merge),
    /// Show the driver, and the rules and switches in force.
    Doctor(doctor::Doctor),
    /// Run a game's start on a model of Metal's compiler service.
    Simulate(simulate::Simulate),
}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    if let Command::Replay(replay) = &command {
        // SAFETY: no thread has been started yet.
        unsafe { replay.overrule_environment() };
    }
    output::start_log();
    // It logs its own failure, and Metal then uses its usual folder.
    let _ = platform::set_metal_cache_dir(&Config::default());
    let outcome: Outcome = match command {
        Command::Replay(replay) => replay.run(),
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
        // A normal exit would run the driver's destructors under its feet. Windows ends threads first.
        #[cfg(unix)]
        // SAFETY: it ends the process, and stdout has been written.
        unsafe {
            libc::_exit(status as i32)
        };
    }
    ExitCode::from(status as u8)
}
