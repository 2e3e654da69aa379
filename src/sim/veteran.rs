//! A hundred hours in the open world, and patches to it.

use std::time::Duration;

use fastrand::Rng;

use super::constants::*;
use super::machine::normal;
use super::scenario::{Game, Use};

/// The pipelines of each place, the most prominent first.
struct World {
    common: Vec<usize>,
    areas: Vec<Vec<usize>>,
}

impl Game {
    /// Replaces the list and the play with a veteran's.
    pub fn make_veteran(&mut self, starts: usize, rng: &mut Rng) {
        let world = World::new(self, rng);
        let mut area = 0;
        self.earlier.clear();
        for start in 0..=starts {
            let reached = (1 + start * AREAS_REACHED / VETERAN_STARTS).min(AREAS_REACHED);
            let route = route(area, reached, rng);
            area = route[VISITS - 1];
            self.earlier.push(world.play(self, &route, rng));
        }
        self.play = self.earlier.pop().unwrap_or_default();
        self.has_history = true;
    }

    /// Changes a share of the programs, after this many of the earlier starts. Those starts used
    /// pipelines that the game no longer has, which cost what their successors do.
    pub fn patch(&mut self, share: f64, after_starts: usize, rng: &mut Rng) {
        let mut former_programs = Vec::from_iter(0..self.programs.len());
        for (program, former) in former_programs.iter_mut().enumerate() {
            if rng.f64() < share {
                *former = self.programs.len();
                self.programs.push(self.programs[program]);
            }
        }
        let mut former_pipelines = Vec::from_iter(0..self.live);
        for (pipeline, former) in former_pipelines.iter_mut().enumerate() {
            let programs = self.pipelines[pipeline].iter();
            let programs = programs.map(|&program| former_programs[program]).collect();
            if programs != self.pipelines[pipeline] {
                *former = self.pipelines.len();
                self.pipelines.push(programs);
            }
        }
        let was_last = after_starts == self.earlier.len();
        for used in self.earlier[..after_starts].iter_mut().flatten() {
            used.pipeline = former_pipelines[used.pipeline];
        }
        if was_last {
            self.is_new = (0..self.live)
                .map(|pipeline| former_pipelines[pipeline] != pipeline)
                .collect();
        }
    }
}

/// Play resumes where it stopped, and moves on to the next area but for one jump.
fn route(resumed: usize, reached: usize, rng: &mut Rng) -> [usize; VISITS] {
    let (jump, mut area) = (rng.usize(1..VISITS), resumed);
    std::array::from_fn(|visit| {
        if visit == jump {
            area = rng.usize(..reached);
        } else if visit > 0 {
            area = (area + 1) % reached;
        }
        area
    })
}

impl World {
    fn new(game: &Game, rng: &mut Rng) -> Self {
        let (giants, mut rest): (Vec<_>, Vec<_>) =
            (0..game.live).partition(|&pipeline| game.is_giant(pipeline));
        rng.shuffle(&mut rest);
        let common = rest.split_off(rest.len() - (game.live as f64 * COMMON_SHARE) as usize);
        rest.extend(giants);
        rng.shuffle(&mut rest);
        let areas = rest.chunks(rest.len().div_ceil(AREAS));
        Self {
            common,
            areas: areas.map(<[usize]>::to_vec).collect(),
        }
    }

    fn play(&self, game: &Game, route: &[usize; VISITS], rng: &mut Rng) -> Vec<Use> {
        let mut arrivals = route.map(|_| PLAY_S * rng.f64());
        arrivals[0] = 0.0;
        arrivals.sort_by(f64::total_cmp);
        let mut needs = first_uses(&self.common, PLAY_S, 0.0..PLAY_S, rng);
        for (visit, &area) in route.iter().enumerate() {
            let stay = arrivals[visit]..*arrivals.get(visit + 1).unwrap_or(&PLAY_S);
            needs.extend(first_uses(&self.areas[area], VISIT_S, stay, rng));
        }
        needs.sort_by(|a, b| a.0.total_cmp(&b.0));

        let (mut uses, mut is_used) = (Vec::new(), vec![false; game.live]);
        for (at, pipeline) in needs {
            let is_in_first_frame = uses.len() < FIRST_FRAME_NEEDS;
            if is_in_first_frame && game.is_giant(pipeline)
                || std::mem::replace(&mut is_used[pipeline], true)
            {
                continue;
            }
            uses.push(Use {
                pipeline,
                after: (!is_in_first_frame).then(|| Duration::from_secs_f64(at)),
                blocks: rng.f64() < DISPATCH_SHARE || is_in_first_frame,
                area: route[arrivals.partition_point(|&arrival| arrival <= at) - 1],
            });
        }
        uses
    }
}

/// Each stay meets a place's pipelines in another order, and passes some by.
fn first_uses(
    place: &[usize],
    all_within_s: f64,
    stay: std::ops::Range<f64>,
    rng: &mut Rng,
) -> Vec<(f64, usize)> {
    let meet = |(rank, &pipeline): (usize, &usize)| {
        let depth = rank as f64 / place.len() as f64 + LIST_DISORDER * normal(rng);
        let at = stay.start + all_within_s * depth * depth;
        (rng.f64() < LISTED_SHARE && at < stay.end).then_some((at, pipeline))
    };
    place.iter().enumerate().filter_map(meet).collect()
}
