//! The games that the model plays: their programs, pipelines, recorded list and session of play.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use smallvec::{SmallVec, smallvec};

use super::bound::Bound;
use super::constants::*;
use super::machine::{Machine, ProgramCost, cost_factor, geometric, log_normal, normal};
use crate::policy::{FirstUse, ProgramFacts, Usage};

/// A game's start on some machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Scenario {
    /// 42,000 pipelines from 38,809 programs, 24 of them giants, with 64 GB.
    OpenWorld,
    /// 13,492 pipelines that share 1,000 programs, with 64 GB.
    Variants,
    /// The open world with 8 CPUs, 4 connections and 8 GB free.
    SmallLaptop,
    /// The open world in 40 areas, after 100 hours of play and with cold caches.
    Veteran,
    /// The veteran's first start after a patch has changed a third of the programs.
    PatchedThird,
    /// The same after a patch has changed them all.
    Patched,
    /// The start after that one, with cold caches again.
    AfterPatch,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct GameProgram {
    /// Hidden from the policy.
    pub cost: ProgramCost,
    /// What reading its SPIR-V tells the policy.
    pub facts: ProgramFacts,
    pub translation: Duration,
}

/// Play's first use of a pipeline.
#[derive(Clone, Copy, Debug)]
pub(super) struct Use {
    pub pipeline: usize,
    /// Time played since the first frame. The first frame's own needs have none.
    pub after: Option<Duration>,
    pub blocks: bool,
    /// Where play is by then.
    pub area: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Game {
    pub machine: Machine,
    pub cpus: usize,
    pub programs: Vec<GameProgram>,
    /// Each pipeline's programs, in the order that the host submits.
    pub pipelines: Vec<SmallVec<[usize; 2]>>,
    /// How many of those the game has. A patch has replaced the rest.
    pub live: usize,
    /// The play of earlier starts, oldest first, which makes the list.
    pub earlier: Vec<Vec<Use>>,
    /// Those starts were on this machine, and timed every pipeline that is not new since.
    pub has_history: bool,
    pub is_new: Vec<bool>,
    pub play: Vec<Use>,
}

impl Scenario {
    pub(super) fn game(self, seed: u64, scale: usize) -> Game {
        let rng = &mut Rng::with_seed(seed);
        match self {
            Self::OpenWorld => open_world(scale, rng),
            Self::Variants => variants(scale, rng),
            Self::SmallLaptop => {
                let mut game = open_world(scale, rng);
                game.cpus = 8;
                game.machine.connections = 4;
                game.machine.memory_bytes = 8 * GIB;
                // The largest giant still fits beside the ordinary compiles.
                for program in &mut game.programs {
                    program.cost.memory_bytes = program.cost.memory_bytes.min(8 * GIB - GIB / 2);
                }
                game
            }
            Self::Veteran | Self::PatchedThird | Self::Patched | Self::AfterPatch => {
                let mut game = open_world(scale, rng);
                let starts = VETERAN_STARTS + usize::from(self == Self::AfterPatch);
                game.make_veteran(starts, rng);
                match self {
                    Self::Veteran => {}
                    Self::PatchedThird => game.patch(1.0 / 3.0, VETERAN_STARTS, rng),
                    _ => game.patch(1.0, VETERAN_STARTS, rng),
                }
                game
            }
        }
    }
}

impl Game {
    pub fn new(
        programs: Vec<GameProgram>,
        mut pipelines: Vec<SmallVec<[usize; 2]>>,
        rng: &mut Rng,
    ) -> Self {
        rng.shuffle(&mut pipelines);
        let mut game = Self::unplayed(programs, pipelines);
        game.plan_play(rng);
        game
    }

    pub fn unplayed(programs: Vec<GameProgram>, pipelines: Vec<SmallVec<[usize; 2]>>) -> Self {
        Self {
            machine: Machine::default(),
            cpus: 16,
            programs,
            live: pipelines.len(),
            pipelines,
            earlier: Vec::new(),
            has_history: false,
            is_new: Vec::new(),
            play: Vec::new(),
        }
    }

    /// Each pipeline that earlier starts used, in the order of their very first uses.
    pub fn list(&self) -> Vec<usize> {
        let mut is_listed = vec![false; self.pipelines.len()];
        let used = self.earlier.iter().flatten().map(|used| used.pipeline);
        used.filter(|&pipeline| !std::mem::replace(&mut is_listed[pipeline], true))
            .collect()
    }

    /// What the earlier starts left in the list.
    pub fn usage(&self, names_scenes: bool) -> Usage {
        let mut usage = Usage::default();
        for play in &self.earlier {
            let mut scene = (usize::MAX, 0);
            let first_use = |used: &Use| {
                let at = used.after.unwrap_or_default().as_millis() as u32;
                if used.area != scene.0 {
                    scene = (used.area, at);
                }
                FirstUse {
                    key: used.pipeline as u64,
                    at,
                    is_upfront: true,
                    scene: names_scenes.then_some((scene.0 as u64, at - scene.1)),
                }
            };
            // The host names no version, and the patch leaves the executable alone.
            usage.add_start(0, &Vec::from_iter(play.iter().map(first_use)));
        }
        usage
    }

    /// What an earlier start on this machine found that it takes.
    pub fn measured(&self, pipeline: usize) -> Option<Duration> {
        let is_timed = self.has_history && self.is_new.get(pipeline) != Some(&true);
        is_timed.then(|| self.compile_time(pipeline))
    }

    /// From nothing, with nothing else going on.
    pub fn compile_time(&self, pipeline: usize) -> Duration {
        let costs = self.programs_of(pipeline).map(|program| &program.cost);
        let (state, _) = ProgramCost::state_of(costs.clone());
        state + costs.map(|cost| cost.library + cost.specialization).sum()
    }

    pub fn programs_of(&self, pipeline: usize) -> impl Iterator<Item = &GameProgram> + Clone {
        self.pipelines[pipeline]
            .iter()
            .map(|&program| &self.programs[program])
    }

    pub fn is_giant(&self, pipeline: usize) -> bool {
        self.programs_of(pipeline)
            .any(|program| program.facts.words >= GIANT_WORDS)
    }

    /// The bound on building these pipelines.
    pub fn bound(&self, pipelines: impl Iterator<Item = usize>) -> Bound {
        let mut bound = Bound::new(self.machine);
        for pipeline in pipelines {
            let programs = self.pipelines[pipeline].iter();
            bound.add_pipeline(
                programs.map(|&program| (program as u64, &self.programs[program].cost)),
            );
        }
        bound
    }

    fn plan_play(&mut self, rng: &mut Rng) {
        let (mut giants, mut unplayed): (Vec<_>, Vec<_>) =
            (0..self.pipelines.len()).partition(|&pipeline| self.is_giant(pipeline));
        let played_of = |all: &mut Vec<usize>, rng: &mut Rng| {
            rng.shuffle(all);
            all.split_off(all.len() - (all.len() as f64 * PLAYED_SHARE).round() as usize)
        };
        let mut played = played_of(&mut unplayed, rng);
        played.extend(played_of(&mut giants, rng));
        rng.shuffle(&mut played[FIRST_FRAME_NEEDS..]);

        let mut list = Vec::new();
        for (index, &pipeline) in played.iter().enumerate() {
            let place = index as f64 / played.len() as f64;
            let after = (index >= FIRST_FRAME_NEEDS)
                .then(|| Duration::from_secs_f64(PLAY_S * place * place));
            let blocks = rng.f64() < DISPATCH_SHARE || after.is_none();
            self.play.push(Use {
                pipeline,
                after,
                blocks,
                area: 0,
            });
            // Where the other session went another way, it used a pipeline that this one does not.
            let listed = if rng.f64() < LISTED_SHARE {
                Some(pipeline)
            } else {
                unplayed.pop()
            };
            list.extend(listed.map(|listed| (place + LIST_DISORDER * normal(rng), listed)));
        }
        list.sort_by(|a, b| a.0.total_cmp(&b.0));
        let used = |(place, pipeline): (f64, usize)| Use {
            pipeline,
            after: Some(Duration::from_secs_f64(PLAY_S * place.max(0.0).powi(2))),
            blocks: false,
            area: 0,
        };
        self.earlier = vec![list.into_iter().map(used).collect()];
    }
}

fn open_world(scale: usize, rng: &mut Rng) -> Game {
    let ordinary = (38_809 - 24) * scale;
    let mut programs = ordinary_programs(ordinary, rng);
    let slowest = rng.usize(..24);
    for index in 0..24 * scale {
        let (gib, weight) = match index % 24 {
            0..16 => (COMPUTE_GIANT_GIB, 0.0..1000.0),
            16..20 => (MESH_GIANT_GIB, 1000.0..4000.0),
            _ => (HEAVY_GIB, 1000.0..4000.0),
        };
        let rank = if index == slowest { 1.0 } else { rng.f64() };
        programs.push(giant(rank, gib, weight, rng));
    }
    let mut pipelines: Vec<_> = (0..programs.len())
        .map(|program| smallvec![program])
        .collect();
    pipelines.resize_with(42_000 * scale, || smallvec![rng.usize(..ordinary)]);
    Game::new(programs, pipelines, rng)
}

/// 800 fragment programs, each on one of 200 vertex programs. Some have far more states than others.
fn variants(scale: usize, rng: &mut Rng) -> Game {
    let (vertices, materials) = (200 * scale, 800 * scale);
    let programs = ordinary_programs(vertices + materials, rng);
    let pair = |material: usize| smallvec![material % vertices, vertices + material];
    let mut pipelines: Vec<_> = (0..materials).map(pair).collect();
    let popular = || pair((materials as f64 * rng.f64().powi(2)) as usize);
    pipelines.resize_with(13_492 * scale, popular);
    let mut game = Game::new(programs, pipelines, rng);

    // A few costly programs with many states would otherwise move the mean state compile far.
    let state_of =
        |pipeline| ProgramCost::state_of(game.programs_of(pipeline).map(|program| &program.cost)).0;
    let mean =
        (0..game.pipelines.len()).map(state_of).sum::<Duration>() / game.pipelines.len() as u32;
    for program in &mut game.programs {
        program.cost.state = program.cost.state.mul_f64(STATE_S / mean.as_secs_f64());
    }
    game
}

pub(super) fn ordinary_programs(count: usize, rng: &mut Rng) -> Vec<GameProgram> {
    let draws: Vec<f64> = (0..count).map(|_| normal(rng)).collect();
    let mean = draws.iter().map(|&draw| cost_factor(draw)).sum::<f64>() / count as f64;
    let program = |draw: f64| {
        let cost = ProgramCost::times_mean(cost_factor(draw) / mean);
        // The draw as it shows in the size and the estimate, which follow the cost only loosely.
        let apparent = ESTIMATE_CORRELATION * draw + estimate_noise(rng);
        let words = (MEDIAN_WORDS * apparent.exp()).clamp(100.0, f64::from(GIANT_WORDS - 1));
        let seconds = ESTIMATE_MEAN_S * log_normal(COST_SIGMA * ESTIMATE_CORRELATION, apparent);
        GameProgram::new(
            if rng.f64() < SPECIALIZED_SHARE {
                cost.specialized()
            } else {
                cost
            },
            ProgramFacts {
                words: words as u32,
                seconds: seconds as f32,
                ..ProgramFacts::default()
            },
        )
    };
    draws.into_iter().map(program).collect()
}

/// A giant whose time lies `rank` of the way through the giants' range.
fn giant(rank: f64, gib: Range<f64>, weight: Range<f64>, rng: &mut Rng) -> GameProgram {
    // A uniform rank has a deviation of 0.29.
    let apparent_rank =
        (0.5 + ESTIMATE_CORRELATION * (rank - 0.5) + 0.29 * estimate_noise(rng)).clamp(0.0, 1.0);
    let facts = ProgramFacts {
        words: geometric(f64::from(GIANT_WORDS)..399_000.0, apparent_rank) as u32,
        weight: (weight.start + rng.f64() * (weight.end - weight.start)) as f32,
        seconds: (geometric(GIANT_S, apparent_rank) * ESTIMATE_MEAN_S / (LIBRARY_S + STATE_S))
            as f32,
        ..ProgramFacts::default()
    };
    GameProgram::new(ProgramCost::giant(rank, geometric(gib, rng.f64())), facts)
}

fn estimate_noise(rng: &mut Rng) -> f64 {
    (1.0 - ESTIMATE_CORRELATION.powi(2)).sqrt() * normal(rng)
}

impl GameProgram {
    pub fn new(cost: ProgramCost, facts: ProgramFacts) -> Self {
        let translation =
            Duration::from_secs_f64(TRANSLATION_S * f64::from(facts.words) / MEDIAN_WORDS);
        Self {
            cost,
            facts,
            translation,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranks(values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut order: Vec<_> = values.enumerate().collect();
        order.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut ranks = vec![0.0; order.len()];
        for (rank, (index, _)) in order.into_iter().enumerate() {
            ranks[index] = rank as f64;
        }
        ranks
    }

    #[test]
    fn costs_are_heavy_tailed_and_estimates_are_loose() {
        let programs = ordinary_programs(20_000, &mut Rng::with_seed(1));
        let costs = || {
            programs
                .iter()
                .map(|program| program.cost.library.as_secs_f64())
        };
        let by_cost = ranks(costs());
        let costliest: f64 = costs()
            .zip(&by_cost)
            .filter(|(_, rank)| **rank >= 18_000.0)
            .map(|(cost, _)| cost)
            .sum();
        let share = costliest / costs().sum::<f64>();
        assert!((share - 0.6).abs() < 0.03, "a tenth takes {share}");

        let by_estimate = ranks(
            programs
                .iter()
                .map(|program| f64::from(program.facts.seconds)),
        );
        let squares: f64 = by_cost
            .iter()
            .zip(by_estimate)
            .map(|(a, b)| (a - b).powi(2))
            .sum();
        let correlation = 1.0 - 6.0 * squares / 20_000f64.powi(3);
        assert!(
            (correlation - 0.73).abs() < 0.02,
            "rank correlation {correlation}"
        );
    }

    #[test]
    fn scenarios_have_the_fields_sizes() {
        let sizes = |scenario: Scenario, scale| {
            let game = scenario.game(1, scale);
            let all = 0..game.pipelines.len();
            assert!(
                game.programs
                    .iter()
                    .all(|program| program.cost.memory_bytes < game.machine.memory_bytes)
            );
            (
                all.len(),
                game.bound(all.clone()).programs(),
                all.filter(|&index| game.is_giant(index)).count(),
            )
        };
        assert_eq!(sizes(Scenario::OpenWorld, 1), (42_000, 38_809, 24));
        assert_eq!(sizes(Scenario::SmallLaptop, 1), (42_000, 38_809, 24));
        assert_eq!(sizes(Scenario::Variants, 1), (13_492, 1000, 0));
        assert_eq!(sizes(Scenario::OpenWorld, 2), (84_000, 77_618, 48));
        assert_eq!(sizes(Scenario::Variants, 2), (26_984, 2000, 0));
    }

    #[test]
    fn the_list_predicts_play_in_part() {
        let game = Scenario::OpenWorld.game(1, 1);
        let list: rustc_hash::FxHashSet<_> = game.list().into_iter().collect();
        let listed = game
            .play
            .iter()
            .filter(|need| list.contains(&need.pipeline))
            .count();
        assert_eq!((game.play.len(), list.len()), (4200, 4200));
        assert!((3930..4050).contains(&listed), "{listed} listed");
    }
}
