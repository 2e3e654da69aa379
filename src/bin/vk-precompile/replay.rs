//! `replay`: builds archives' pipelines on the real driver, as a host would.

use std::error::Error;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;
use vk_precompile::archive::{Archive, Recorded, Unreadable};
use vk_precompile::{Config, FailureKind, Goal, Need, Pipeline, Precompiler, Request};

use crate::device::Entry;
use crate::output::{Outcome, Report, Status, pipeline_name};
use crate::watch::{TICK, Watch};

/// How long a shutdown may take to save what was learned, after the last compile and after Ctrl-C.
const TIME_TO_FINISH: Duration = Duration::from_secs(60);
const TIME_TO_STOP: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Replay {
    /// Fossilize archives, or folders of them.
    #[arg(value_name = "ARCHIVE", required = true)]
    archives: Vec<PathBuf>,
    /// Compiles at once [default: one for each CPU].
    #[arg(long, value_name = "N", value_parser = worker_count)]
    workers: Option<usize>,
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

fn worker_count(text: &str) -> Result<usize, String> {
    let mut config = Config::default();
    match config.set("RX_VK_WORKERS", text) {
        Err(vk_precompile::SwitchError::BadValue { accepts, .. }) => {
            Err(format!("it accepts {accepts}"))
        }
        _ => config.workers.ok_or_else(|| "it needs a number".into()),
    }
}

/// What became of the entries. `pipelines` is the sum of the next three.
#[derive(Clone, Default, Serialize)]
struct Tally {
    pipelines: usize,
    built: usize,
    failed: usize,
    unsupported: usize,
    /// Left undone by Ctrl-C.
    unfinished: usize,
    retried: u64,
    handoff_s: Option<f64>,
    total_s: f64,
}

impl Replay {
    /// Lets a flag win over its switch, which would otherwise override the configuration.
    ///
    /// # Safety
    /// No other thread may be running.
    pub unsafe fn overrule_environment(&self) {
        let flags = [
            ("RX_VK_WORKERS", self.workers.is_some()),
            ("RX_VK_TRACE", self.trace.is_some()),
        ];
        for (switch, _) in flags.into_iter().filter(|(_, given)| *given) {
            // SAFETY: the caller's promise.
            unsafe { std::env::remove_var(switch) };
        }
    }

    pub fn run(self) -> Outcome {
        let began = Instant::now();
        let list = Archive::open(&self.first)?;
        let listed = list.counts()?.pipelines();
        let archive = Archive::open(self.first.iter().chain(&self.archives))?;
        let config = self.config()?;
        let pipelines = with_needs(&list, listed, &archive);
        let (device, pipelines) =
            crate::device::open(archive.clone(), pipelines, self.state_dir.is_none())?;
        let entries = archive.counts()?.pipelines();

        let before_start = began.elapsed();
        let precompiler = Precompiler::new(device.clone(), config)?;
        let mut run = Run {
            watch: Watch::start(&precompiler, &device, entries)?,
            precompiler: &precompiler,
            submitted: Vec::with_capacity(entries),
            tally: Tally::default(),
        };
        let finished = run.submit_all(pipelines.into_iter(), listed) && run.wait();
        let total = began.elapsed();
        let mut tally = run.count();
        tally.retried = precompiler.counters().retried;
        tally.handoff_s = precompiler
            .handoff_time()
            .map(|time| (before_start + time).as_secs_f64());
        tally.total_s = total.as_secs_f64();

        let stopped = precompiler.shutdown(if finished {
            TIME_TO_FINISH
        } else {
            TIME_TO_STOP
        });
        let status = match (finished, tally.failed) {
            (false, _) => Status::Interrupted,
            (true, 0) => Status::Success,
            (true, _) => Status::PipelineFailed,
        };
        let report = Report::new(json!(tally), vec![tally.summary(self.goal())]);
        Ok(Report {
            status,
            driver_is_busy: stopped.is_err(),
            ..report
        })
    }

    fn goal(&self) -> Goal {
        if self.start || self.first.is_some() {
            Goal::GameStart
        } else {
            Goal::FinishAll
        }
    }

    /// A game goes on without a folder or a trace that it cannot write. A command was asked for them.
    fn config(&self) -> Result<Config, Box<dyn Error>> {
        if let Some(dir) = &self.state_dir {
            fs::create_dir_all(dir).map_err(|error| format!("--state-dir {dir:?}: {error}"))?;
        }
        if let Some(file) = &self.trace {
            if Archive::open([file]).is_ok() {
                return Err(format!("--trace {file:?} would overwrite an archive").into());
            }
            let opened = File::options().append(true).create(true).open(file);
            opened.map_err(|error| format!("--trace {file:?}: {error}"))?;
        }
        let mut config = Config {
            seed_lists: Vec::from_iter(self.first.clone()),
            goal: self.goal(),
            keep_pipelines: false,
            workers: self.workers,
            state_dir: self.state_dir.clone(),
            trace: self.trace.clone(),
            ..Config::default()
        };
        if self.first.is_some() {
            // A list invites guesses, but only the archives' pipelines were asked for.
            config.predict = Duration::ZERO;
        }
        Ok(config)
    }
}

/// The pipelines of `all`, which starts with the `listed` ones of `list`.
///
/// The list is a seed, so the precompiler puts its pipelines first, as it does in a game. It only
/// has to be told of those that name objects in the other archives, which it does not see.
fn with_needs(
    list: &Archive,
    listed: usize,
    all: &Archive,
) -> impl Iterator<Item = Entry> + Send + use<> {
    let (rest, all) = (all.pipelines().skip(listed), all.clone());
    let list = list
        .pipelines()
        .map(move |recorded| match recorded.description {
            Err(Unreadable::Damaged(_)) => (
                all.pipeline(recorded.hash).unwrap_or(recorded),
                Need::Listed,
            ),
            _ => (recorded, Need::Unlisted),
        });
    list.chain(rest.map(|recorded| (recorded, Need::Unlisted)))
}

struct Run<'a> {
    precompiler: &'a Precompiler,
    watch: Watch<'a>,
    submitted: Vec<Pipeline>,
    tally: Tally,
}

impl Run<'_> {
    /// The first `listed` entries are the list. Returns false if interrupted.
    fn submit_all(&mut self, pipelines: impl Iterator<Item = Entry>, listed: usize) -> bool {
        let mut listed_keys = rustc_hash::FxHashSet::default();
        for (index, (recorded, need)) in pipelines.enumerate() {
            let key = recorded
                .description
                .as_ref()
                .ok()
                .map(|description| description.key());
            if index < listed {
                listed_keys.extend(key);
                self.submit(recorded, need);
            } else if !key.is_some_and(|key| listed_keys.remove(&key)) {
                // A list that another tool wrote has its own hash for the same pipeline.
                self.submit(recorded, need);
            }
            if index + 1 == listed {
                // The hand-off need not wait for the rest to be read.
                self.precompiler.wait_for_handoff(Duration::ZERO);
            }
            if !self.watch.tick(index + 1) {
                self.tally.unfinished += self.watch.unread();
                return false;
            }
        }
        true
    }

    fn submit(&mut self, recorded: Recorded, need: Need) {
        let name = pipeline_name(&recorded);
        match recorded.description {
            Ok(description) => {
                let request = Request::from(description).named(name).need(need);
                self.submitted.push(self.precompiler.submit(request));
            }
            Err(Unreadable::Unsupported(reason)) => {
                tracing::info!("{name:?} is unsupported: {reason:?}");
                self.tally.unsupported += 1;
            }
            Err(reason) => {
                tracing::warn!("{name:?} failed: {:?}", reason.to_string());
                self.tally.failed += 1;
            }
        }
    }

    /// Returns false if interrupted.
    fn wait(&mut self) -> bool {
        let Self {
            precompiler,
            watch,
            submitted,
            ..
        } = self;
        let pending = || {
            submitted
                .iter()
                .filter(|pipeline| pipeline.outcome().is_none())
        };
        // `RX_VK_NO_WARM` builds only what a draw asks for, so ask.
        let draw_all = || {
            if precompiler.config().no_warm {
                pending().for_each(|pipeline| _ = pipeline.try_get());
            }
        };
        watch.until(|| precompiler.wait_for_handoff(TICK)) && {
            watch.present();
            draw_all();
            watch.until(|| precompiler.wait_for_all(TICK) && pending().next().is_none())
        }
    }

    /// Counts each entry, also those that are the same pipeline as another.
    fn count(&self) -> Tally {
        let mut tally = self.tally.clone();
        for pipeline in &self.submitted {
            *match pipeline
                .outcome()
                .map(|outcome| outcome.map_err(|failure| failure.kind()))
            {
                None => &mut tally.unfinished,
                Some(Ok(())) => &mut tally.built,
                Some(Err(FailureKind::Unsupported)) => &mut tally.unsupported,
                Some(Err(_)) => &mut tally.failed,
            } += 1;
        }
        tally.pipelines = tally.built + tally.failed + tally.unsupported;
        tally
    }
}

impl Tally {
    fn summary(&self, goal: Goal) -> String {
        let Self {
            pipelines,
            built,
            failed,
            unsupported,
            unfinished,
            retried,
            total_s,
            ..
        } = self;
        let mut line = format!(
            "{pipelines} pipelines in {total_s:.2} s: {built} built, {failed} failed, {unsupported} unsupported"
        );
        if *retried > 0 {
            line += &format!("; {retried} compiles retried");
        }
        if let (Goal::GameStart, Some(handoff_s)) = (goal, self.handoff_s) {
            line += &format!("; hand-off after {handoff_s:.2} s");
        }
        if *unfinished > 0 {
            line += &format!("; interrupted with {unfinished} to go");
        }
        line
    }
}
