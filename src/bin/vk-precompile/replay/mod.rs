//! `replay`: builds archives' pipelines on the real driver, as a host would.
//!
//! A driver may crash or hang, so only a child process touches it. The [`supervisor`] starts the
//! same command line again as that child, which is [`building`], and keeps a [`ledger`] of what the
//! child tells it through the [`wire`]. After a death the next child takes up what is left.

mod building;
mod device;
mod gate;
mod heap;
mod ledger;
mod supervisor;
mod tally;
mod watch;
mod wire;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use vk_precompile::{Config, Goal};

use crate::GpuChoice;
pub use building::run as run_as_child;
pub use supervisor::run;

/// A frame of the bar and of the game, and the longest that Ctrl-C or a timeout goes unnoticed.
const TICK: Duration = Duration::from_millis(50);

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Replay {
    /// Fossilize archives, or folders of them.
    #[arg(value_name = "ARCHIVE", required = true)]
    archives: Vec<PathBuf>,
    #[command(flatten)]
    gpu: GpuChoice,
    /// Compiles at once [default: one for each CPU].
    #[arg(long, value_name = "N", value_parser = worker_count)]
    workers: Option<usize>,
    /// Fail a pipeline whose compile takes longer than this.
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
    timeout: Duration,
    /// Keep history and the driver's cache here. Without it nothing is kept.
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// Act as a game's start: the hand-off, a first frame at once, and the rest behind it.
    #[arg(long)]
    start: bool,
    /// Build this list first, in its order, and hand off when it is ready. Implies --start.
    #[arg(long, value_name = "LIST.foz")]
    first: Option<PathBuf>,
    /// Write a timeline that Perfetto opens.
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Replay {
    fn goal(&self) -> Goal {
        if self.start || self.first.is_some() {
            Goal::GameStart
        } else {
            Goal::FinishAll
        }
    }
}

fn worker_count(text: &str) -> Result<usize, String> {
    let mut config = Config::default();
    match config.set("RX_VK_WORKERS", text) {
        Err(vk_precompile::SwitchError::BadValue { accepts, .. }) => {
            Err(format!("it accepts {accepts}"))
        }
        _ => config.workers.ok_or_else(|| "it needs a number".into()),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = (text.parse().ok()).and_then(|number| Duration::try_from_secs_f64(number).ok());
    time.filter(|time| !time.is_zero())
        .ok_or("it accepts a number of seconds above zero")
}

/// Both processes do, since a terminal sends Ctrl-C to both.
fn catch_interruptions() -> Result<(), ctrlc::Error> {
    ctrlc::set_handler(|| INTERRUPTED.store(true, Relaxed))
}
