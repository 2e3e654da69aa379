//! Runs a start in virtual time and sums it up.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::machine::Repeats;
use super::player::Stall;
use super::preset::Preset;
use super::scenario::{Game, Scenario};
use super::start::{Host, Start};
use crate::policy::{Fate, Goal, Rules};
use crate::trace::Trace;

/// One start of a modelled game. The same settings always give the same figures.
///
/// ```
/// use vk_precompile::sim::{Preset, Scenario, Simulation};
///
/// let figures = Simulation::new(Scenario::Variants, Preset::Default).run();
/// assert_eq!(figures.lost, 0);
/// assert!(figures.total_s >= figures.bound_s);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Simulation {
    /// The game and its machine.
    pub scenario: Scenario,
    /// The policy.
    pub policy: Preset,
    /// Draws the game's costs, its list and its play.
    pub seed: u64,
    /// The game is this many times the scenario's size, from 1 to [`Self::MAX_SCALE`].
    pub scale: u8,
    /// What a repeated library costs.
    pub repeats: Repeats,
    /// Whether the game has a list from an earlier session.
    pub list: bool,
    /// Whether the host shows a loading screen for each area, and names its scene.
    pub scenes: bool,
    /// With [`Goal::FinishAll`] nobody plays, and there is no list.
    pub goal: Goal,
}

/// What a simulated start came to. Times are the model's seconds since launch.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// The hand-off.
    pub title_s: f64,
    /// The first frame, which blocks on pipelines of its own.
    pub first_frame_s: f64,
    /// When the last pipeline was built or given up.
    pub total_s: f64,
    /// No scheduler can build everything sooner, given connections, memory and the longest compile.
    pub bound_s: f64,
    /// The same for a scheduler that also bounds the giants and keeps room for a blocked dispatch,
    /// as the default switches do. In a first start it waits for the whole list.
    pub ruled_bound_s: f64,
    /// Pipelines that were never built.
    pub lost: usize,
    /// Times that the service died.
    pub service_deaths: u64,
    /// The 99th percentile of the waits of blocked dispatches. Zero if none was blocked.
    pub demand_wait_p99_s: f64,
    /// What the compile that this dispatch waited for takes on an idle machine.
    pub demand_own_s: f64,
    /// The most that any dispatch waited beyond its own compile's time.
    pub demand_excess_s: f64,
    /// Pipelines that play needs.
    pub needed: usize,
    /// Those that were not ready when play needed them.
    pub late: usize,
    /// Of those, the ones that no list names, which nothing tells from all that play never needs.
    pub late_unlisted: usize,
    /// The time that play stood still for blocked dispatches, the first frame's included.
    pub blocked_s: f64,
    /// The time in loading screens after the title.
    pub loading_s: f64,
    /// Library compiles, repeats included.
    pub library_compiles: u64,
    /// Distinct programs.
    pub programs: usize,
}

impl Simulation {
    /// The largest [`scale`](Self::scale). A larger one counts as this.
    pub const MAX_SCALE: u8 = 20;

    /// A game's start with a list, at seed 1, where repeated libraries are costly.
    pub fn new(scenario: Scenario, policy: Preset) -> Self {
        Self {
            scenario,
            policy,
            seed: 1,
            scale: 1,
            repeats: Repeats::Costly,
            list: true,
            scenes: false,
            goal: Goal::GameStart,
        }
    }

    /// Runs it.
    pub fn run(&self) -> Figures {
        let game = self.game();
        self.figures(&game, &self.start(&game))
    }

    /// Runs it, and writes a timeline that Perfetto opens.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be written.
    pub fn run_traced(&self, trace: &Path) -> io::Result<Figures> {
        let game = self.game();
        let start = self.start(&game);
        timeline(&start).save(trace, start.total)?;
        Ok(self.figures(&game, &start))
    }

    fn game(&self) -> Game {
        let scale = self.scale.clamp(1, Self::MAX_SCALE);
        let mut game = self.scenario.game(self.seed, scale.into());
        game.machine.repeats = self.repeats;
        game
    }

    fn start<'a>(&self, game: &'a Game) -> Start<'a> {
        Start::run(game, self.policy.rules(game, self.goal), self.host())
    }

    fn host(&self) -> Host {
        let plays = self.goal == Goal::GameStart;
        Host {
            has_list: self.list && plays,
            plays,
            null_cache: self.policy == Preset::NoCache,
            has_times: self.policy == Preset::Default,
            names_scenes: self.scenes,
        }
    }

    fn figures(&self, game: &Game, start: &Start) -> Figures {
        let bound = game.bound(0..game.live);
        let ruled = ruled_bound(game, &Preset::Default.rules(game, self.goal), self.host());
        let (tally, player) = (start.service.tally(), &start.player);
        let seconds = |time: Option<Duration>| time.unwrap_or(start.total).as_secs_f64();
        let own = |stall: &Stall| own_time(game, stall.pipeline);
        let list = self.host().has_list.then(|| game.list());
        let list = rustc_hash::FxHashSet::from_iter(list.into_iter().flatten());
        let p99 = percentile_99(&player.stalls);
        let excess = player
            .stalls
            .iter()
            .map(|stall| stall.waited.saturating_sub(own(stall)))
            .max();
        Figures {
            title_s: seconds(start.title),
            first_frame_s: seconds(player.first_frame),
            total_s: start.total.as_secs_f64(),
            bound_s: bound.seconds(),
            ruled_bound_s: ruled.max(bound.seconds()),
            lost: start.built[..game.live]
                .iter()
                .filter(|&&built| built != Some(true))
                .count(),
            service_deaths: tally.service_deaths,
            demand_wait_p99_s: p99.map_or(0.0, |stall| stall.waited.as_secs_f64()),
            demand_own_s: p99.map_or(0.0, |stall| own(stall).as_secs_f64()),
            demand_excess_s: excess.unwrap_or_default().as_secs_f64(),
            needed: if self.host().plays {
                game.play.len()
            } else {
                0
            },
            late: player.late.len(),
            late_unlisted: player.late.iter().filter(|it| !list.contains(it)).count(),
            blocked_s: (player.stalls.iter())
                .fold(0.0, |sum, stall| sum + stall.waited.as_secs_f64()),
            loading_s: player.loading.as_secs_f64(),
            library_compiles: tally.library_compiles,
            programs: bound.programs(),
        }
    }
}

fn timeline(start: &Start) -> Trace {
    let mut trace = Trace::default();
    for span in &start.spans {
        let (kind, result) = match span.fate {
            None => ("program", "done"),
            Some(Fate::Built) => ("pipeline", "done"),
            Some(_) => ("pipeline", "failed"),
        };
        let id = trace.begin(span.task, format!("{kind} {}", span.subject), span.began);
        trace.end(id, span.ended, result);
    }
    for (name, at) in [
        (Trace::HAND_OFF, start.title),
        (Trace::FIRST_FRAME, start.player.first_frame),
    ] {
        if let Some(at) = at {
            trace.mark(name, at);
        }
    }
    trace
}

/// Translating and compiling the pipeline from nothing, with nothing else going on.
fn own_time(game: &Game, pipeline: usize) -> Duration {
    let programs = game.programs_of(pipeline);
    game.compile_time(pipeline) + programs.map(|program| program.translation).sum()
}

/// What play needs is left out of both sums, since a blocked dispatch is exempt from both rules.
fn ruled_bound(game: &Game, rules: &Rules, host: Host) -> f64 {
    let all = 0..game.live;
    let mut played = vec![false; all.len()];
    for need in game.play.iter().filter(|_| host.plays) {
        played[need.pipeline] = true;
    }
    let giants = all.clone().filter(|&pipeline| game.is_giant(pipeline));

    // Until it ends or goes stale, a giant takes one of the places and a heavy one all.
    let places_s = giants.clone().filter(|&giant| !played[giant]).map(|giant| {
        let is_heavy = game
            .programs_of(giant)
            .any(|program| program.facts.weight >= rules.heavy_weight);
        let compile = game
            .programs_of(giant)
            .map(|program| program.cost.library + program.cost.state)
            .sum::<Duration>();
        compile.min(rules.stale_compile).as_secs_f64()
            / if is_heavy {
                1.0
            } else {
                rules.giant_compiles as f64
            }
    });
    if !host.plays {
        return places_s.sum();
    }

    // What the hand-off does not wait for has one connection less.
    let title = match (host.has_list, game.has_history) {
        // Giants that were slow before need not wait for any title.
        (true, true) => Vec::new(),
        (true, false) => game.list(),
        (false, _) => all.clone().collect(),
    };
    let title = || {
        title
            .iter()
            .copied()
            .filter(|&pipeline| pipeline < game.live && !game.is_giant(pipeline))
    };
    let title_s = game.bound(title()).work_s();
    let mut exempt = played.clone();
    title().for_each(|pipeline| exempt[pipeline] = true);
    let exempt_s = game
        .bound(all.clone().filter(|&pipeline| exempt[pipeline]))
        .work_s();
    let behind_s = (game.bound(all).work_s() - exempt_s).max(0.0);
    let connections = game.machine.connections as f64;
    title_s / connections + f64::max(places_s.sum(), behind_s / (connections - 1.0))
}

fn percentile_99(stalls: &[Stall]) -> Option<&Stall> {
    let mut stalls: Vec<_> = stalls.iter().collect();
    stalls.sort_by_key(|stall| stall.waited);
    stalls
        .get((stalls.len() * 99).div_ceil(100).checked_sub(1)?)
        .copied()
}

#[cfg(test)]
mod tests;
