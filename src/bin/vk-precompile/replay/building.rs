//! The child: submits the entries that are not settled yet, and tells what becomes of each.

use std::collections::VecDeque;
use std::error::Error;
use std::fs::{self, File};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use vk_precompile::archive::{Archive, Unreadable};
use vk_precompile::vulkan::Headless;
use vk_precompile::{Config, FailureKind, Goal, Need, Pipeline, Precompiler, Request};

use super::device::{self, Entry};
use super::watch::Watch;
use super::wire::{Fate, News, Plan};
use super::{INTERRUPTED, Replay, TICK, gate, heap};
use crate::output::{Status, pipeline_name};

/// How long a shutdown may take to save what was learned, after the last compile and after Ctrl-C.
const TIME_TO_FINISH: Duration = Duration::from_secs(60);
const TIME_TO_STOP: Duration = Duration::from_secs(1);
/// Pending pipelines that are looked at in a tick. What ends unseen before a death is built again.
const LOOKS_IN_A_TICK: usize = 4096;

pub fn run(replay: &Replay) -> ExitCode {
    if let Err(error) = build(replay) {
        News::Unusable(error.to_string()).send();
    }
    ExitCode::SUCCESS
}

fn build(replay: &Replay) -> Result<(), Box<dyn Error>> {
    heap::before_threads();
    super::catch_interruptions()?;
    let plan = Arc::new(Plan::receive()?);
    let list = Archive::open(&replay.first)?;
    let listed = list.counts()?.pipelines();
    let archive = Archive::open(replay.first.iter().chain(&replay.archives))?;
    let config = config(replay, &plan)?;
    let entries = entries_to_do(&list, listed, &archive, &config, plan.clone());
    let builds_nothing_else = replay.state_dir.is_none();
    let options = headless(replay, plan.clone());
    let (device, entries) = device::open(options, &archive, entries, builds_nothing_else)?;
    heap::before_compiles();
    if device.profile().kind.is_metal() {
        News::IsOnMetal.send();
    }

    let settled = plan.fates.iter().flatten().count();
    let unread = archive.counts()?.pipelines().saturating_sub(settled);
    let started = Instant::now();
    let precompiler = Precompiler::new(device.clone(), config)?;
    let mut run = Run {
        started,
        watch: Watch::start(&precompiler, &device, settled, unread)?,
        precompiler: &precompiler,
        pending: VecDeque::new(),
        ended: Vec::new(),
        told_retried: 0,
        has_told_handoff: false,
    };
    let mut finished = run.submit_all(entries.into_iter(), listed, &plan) && run.wait();
    if finished && replay.state_dir.is_some() && precompiler.config().saved_cache == Some(true) {
        // What dead children built is missing from the cache that is about to be saved.
        let lost = (0..plan.fates.len()).filter(|&entry| plan.fate(entry) == Some(Fate::Built));
        finished = run.submit_all(entries_at(&archive, lost), 0, &Plan::default()) && run.wait();
    }
    run.tell(usize::MAX);
    News::Finished.send();
    drop(run.watch);

    let time = if finished {
        TIME_TO_FINISH
    } else {
        TIME_TO_STOP
    };
    if precompiler.shutdown(time).is_err() {
        Status::Success.exit_at_once();
    }
    Ok(())
}

/// A game goes on without a folder or a trace that it cannot write. A command was asked for them.
fn config(replay: &Replay, plan: &Plan) -> Result<Config, Box<dyn Error>> {
    if let Some(dir) = &replay.state_dir {
        fs::create_dir_all(dir).map_err(|error| format!("--state-dir {dir:?}: {error}"))?;
    }
    if let Some(file) = &replay.trace {
        if Archive::open([file]).is_ok() {
            return Err(format!("--trace {file:?} would overwrite an archive").into());
        }
        let opened = File::options().append(true).create(true).open(file);
        opened.map_err(|error| format!("--trace {file:?}: {error}"))?;
    }
    let mut config = Config {
        // As a seed, the whole list would be built again after each death.
        seed_lists: Vec::from_iter(replay.first.clone().filter(|_| plan.fates.is_empty())),
        goal: replay.goal(),
        keep_pipelines: false,
        // The supervisor judges. The state folder's verdicts would also fail a culprit's relatives.
        crash_handlers: false,
        workers: replay.workers,
        state_dir: replay.state_dir.clone(),
        trace: replay.trace.clone(),
        ..Config::default()
    };
    if replay.first.is_some() {
        // A list invites guesses, but only the archives' pipelines were asked for.
        config.predict = Duration::ZERO;
    }
    Ok(config)
}

fn headless(replay: &Replay, plan: Arc<Plan>) -> Headless {
    // The precompiler lowers only the work behind a game, and here there may be no game.
    let mut asked = Config::default();
    let qos = (std::env::var("RX_VK_COMPILE_QOS").ok())
        .filter(|text| replay.goal() == Goal::FinishAll && !text.trim().is_empty())
        .and_then(|text| asked.set("RX_VK_COMPILE_QOS", &text).ok())
        .map(|()| asked.compile_qos);
    Headless {
        on_compile: Some(Arc::new(move |key| gate::enter(&plan, qos, key))),
        ..replay.gpu.headless()
    }
}

/// All of `list`, and then what is not settled of the rest of `all`, which starts with the list.
///
/// If the list is a seed, the precompiler puts its pipelines first, as it does in a game. It only
/// has to be told of those that name objects in the other archives, which it does not see.
fn entries_to_do(
    list: &Archive,
    listed: usize,
    all: &Archive,
    config: &Config,
    plan: Arc<Plan>,
) -> impl Iterator<Item = Entry> + Send + use<> {
    let rest = entries_at(all, (listed..).filter(move |&it| plan.fate(it).is_none()));
    let (all, is_seed) = (all.clone(), !config.seed_lists.is_empty());
    let list = list.pipelines().enumerate().map(move |(place, recorded)| {
        let (recorded, need) = match recorded.description {
            Err(Unreadable::Damaged(_)) => (
                all.pipeline(recorded.hash).unwrap_or(recorded),
                Need::Listed,
            ),
            _ if is_seed => (recorded, Need::Unlisted),
            _ => (recorded, Need::Listed),
        };
        Entry {
            place,
            recorded,
            need,
        }
    });
    list.chain(rest)
}

/// Reads only the entries at these places, which ascend.
fn entries_at<P: Iterator<Item = usize>>(
    archive: &Archive,
    places: P,
) -> impl Iterator<Item = Entry> + use<P> {
    let (mut pipelines, mut next) = (archive.pipelines(), 0);
    places.map_while(move |place| {
        let recorded = pipelines.nth(place - next)?;
        next = place + 1;
        Some(Entry {
            place,
            recorded,
            need: Need::Unlisted,
        })
    })
}

struct Run<'a> {
    precompiler: &'a Precompiler,
    started: Instant,
    watch: Watch<'a>,
    /// Each with its entry's place.
    pending: VecDeque<(usize, Pipeline)>,
    /// Their handles keep an equal entry from being compiled again.
    ended: Vec<Pipeline>,
    told_retried: u64,
    has_told_handoff: bool,
}

impl Run<'_> {
    /// The entries before the place `listed` are the list. Returns false if interrupted.
    fn submit_all(
        &mut self,
        entries: impl Iterator<Item = Entry>,
        listed: usize,
        plan: &Plan,
    ) -> bool {
        let mut listed_keys = rustc_hash::FxHashSet::default();
        for entry in entries {
            let place = entry.place;
            let key = entry.recorded.description.as_ref().ok().map(|it| it.key());
            if place < listed {
                listed_keys.extend(key);
            }
            if plan.fate(place).is_none() {
                self.watch.note_read();
                // A list that another tool wrote has its own hash for the same pipeline.
                match place >= listed && key.is_some_and(|key| listed_keys.remove(&key)) {
                    true => News::Settled(place, Fate::Listed, None).send(),
                    false => self.submit(entry),
                }
            }
            if place + 1 == listed {
                // The hand-off need not wait for the rest to be read.
                self.precompiler.wait_for_handoff(Duration::ZERO);
            }
            if !self.goes_on() {
                return false;
            }
        }
        true
    }

    fn submit(
        &mut self,
        Entry {
            place,
            recorded,
            need,
        }: Entry,
    ) {
        let name = pipeline_name(&recorded);
        match recorded.description {
            Ok(description) => {
                let request = Request::from(description).named(name).need(need);
                self.pending
                    .push_back((place, self.precompiler.submit(request)));
            }
            Err(Unreadable::Unsupported(reason)) => {
                tracing::info!("{name:?} is unsupported: {reason:?}");
                News::Settled(place, Fate::Unsupported, Some(reason.to_string())).send();
            }
            Err(reason) => {
                tracing::warn!("{name:?} failed: {:?}", reason.to_string());
                News::Settled(place, Fate::Failed, None).send();
            }
        }
    }

    /// Returns false if interrupted.
    fn wait(&mut self) -> bool {
        let precompiler = self.precompiler;
        if !self.until(|_| precompiler.wait_for_handoff(TICK)) {
            return false;
        }
        self.watch.present();
        if precompiler.config().no_warm {
            // `RX_VK_NO_WARM` builds only what a draw asks for, so ask.
            self.unfinished()
                .for_each(|pipeline| _ = pipeline.try_get());
        }
        self.until(|run| precompiler.wait_for_all(TICK) && run.unfinished().next().is_none())
    }

    fn unfinished(&self) -> impl Iterator<Item = &Pipeline> {
        let pending = self.pending.iter().map(|(_, pipeline)| pipeline);
        pending.filter(|pipeline| pipeline.outcome().is_none())
    }

    /// Calls `done`, which waits up to a tick, until it says so. Returns false if interrupted.
    fn until(&mut self, done: impl Fn(&Self) -> bool) -> bool {
        while !done(self) {
            if !self.goes_on() {
                return false;
            }
        }
        true
    }

    fn goes_on(&mut self) -> bool {
        if self.watch.tick() {
            self.tell(LOOKS_IN_A_TICK);
        }
        !INTERRUPTED.load(Relaxed)
    }

    /// Tells the supervisor what is new, after a look at the next pending pipelines in turn.
    fn tell(&mut self, looks: usize) {
        for _ in 0..looks.min(self.pending.len()) {
            let Some((place, pipeline)) = self.pending.pop_front() else {
                break;
            };
            let (fate, reason) = match pipeline.outcome() {
                None => {
                    self.pending.push_back((place, pipeline));
                    continue;
                }
                Some(Ok(())) => (Fate::Built, None),
                Some(Err(failure)) if failure.kind() == FailureKind::Unsupported => {
                    (Fate::Unsupported, Some(failure.to_string()))
                }
                Some(Err(_)) => (Fate::Failed, None),
            };
            News::Settled(place, fate, reason).send();
            self.ended.push(pipeline);
        }
        let retried = self.precompiler.counters().retried;
        if retried > self.told_retried {
            News::Retried(retried - self.told_retried).send();
            self.told_retried = retried;
        }
        if !self.has_told_handoff
            && let Some(after) = self.precompiler.handoff_time()
        {
            News::HandedOff(self.started.elapsed().saturating_sub(after)).send();
            self.has_told_handoff = true;
        }
    }
}
