//! What each frame shows and asks for. It is the same with the scheduler and without.

use ash::vk;
use vk_precompile::{Need, Program};

use crate::canvas::{Canvas, Color, Point};
use crate::gpu::Gpu;
use crate::pipelines::{Id, Pipelines};
use crate::recipe::Recipe;
use crate::timing::FrameTimes;
use crate::{Options, Result};
use vk_precompile::generate::Shader;

pub const WHITE: Color = Color(0xe8edf7, 1.0);
pub const GREY: Color = Color(0x8893ad, 1.0);
pub const TRACK: Color = Color(0x1a2136, 1.0);
pub const GREEN: Color = Color(0x5fdca4, 1.0);
pub const AMBER: Color = Color(0xffc15e, 1.0);
pub const RED: Color = Color(0xff6b6b, 1.0);

/// A name, and the constants of `planet.frag`.
const PLANETS: [(&str, [u32; 3]); 12] = [
    ("ocean", [0x1c5fc4, 0x6cb85a, 0]),
    ("amber", [0xb8622c, 0xf5dfb0, 1]),
    ("magma", [0x3a2226, 0xff7a26, 2]),
    ("frost", [0x5aa9dd, 0xf0f8ff, 0]),
    ("orchid", [0x6f3fc0, 0xf2a8dc, 1]),
    ("venom", [0x1c3532, 0x8cf55a, 2]),
    ("lagoon", [0x14808f, 0xb5f2e2, 1]),
    ("rust", [0xa8432a, 0xe8ab72, 0]),
    ("storm", [0x22285a, 0x62ccff, 2]),
    ("dune", [0x17a0a0, 0xecd08a, 0]),
    ("cobalt", [0x2440c0, 0x9cc4ff, 1]),
    ("ember", [0x3c1c40, 0xff5c9c, 2]),
];
const MOONS: [(&str, [u32; 3]); 4] = [
    ("chalk", [0x8a8f9c, 0xe6e8ee, 0]),
    ("slate", [0x39445c, 0x9db0cf, 1]),
    ("cinder", [0x2c2226, 0xd9683a, 2]),
    ("brine", [0x2b6f78, 0xc8efe8, 0]),
];
const TITLE_PLANET: [u32; 3] = [0x2a52c8, 0xf0b890, 1];
const LISTED_PIPELINES: u64 = 48;
const STAR_WORKGROUPS: u32 = 12;

// The script, in seconds from the title's first frame.
const STARS_AT: f32 = 0.3;
const SCENE_AT: f32 = 2.0;
const PLANET_EVERY: f32 = 0.4;
const GIANT_EVERY: f32 = 1.2;
/// How long each level stays once it is whole.
const LINGER: f32 = 1.0;
/// A stall does not move the script on, or the next frame would have to make up for it.
const LONGEST_STEP: f32 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Loading,
    Title,
    Scene,
    LoadingMoons,
    Moons,
}

impl Phase {
    pub fn is_loading(self) -> bool {
        matches!(self, Self::Loading | Self::LoadingMoons)
    }
}

struct Planet {
    pipeline: Id,
    first_drawn: Option<f32>,
}

pub struct Game {
    pub pipelines: Pipelines,
    pub times: FrameTimes,
    pub phase: Phase,
    pub mode: &'static str,
    seconds: f32,
    stroke: vk::Pipeline,
    planet_programs: [Program; 2],
    star_program: Program,
    title_planet: Id,
    stars: Option<Id>,
    planets: Vec<Planet>,
    giants: Vec<Id>,
    moons: Vec<Id>,
    /// Draws of the second level that went without their pipeline.
    pub moons_skipped: u32,
    /// When the level on show had all that it was waiting for.
    whole_since: Option<f32>,
}

impl Game {
    pub fn new(gpu: &Gpu, options: &Options) -> Result<Self> {
        let vertex = Program::from_bytes(include_bytes!("shaders/shape.vert.spv"))?;
        let stroke = Program::from_bytes(include_bytes!("shaders/stroke.frag.spv"))?;
        let planet = Program::from_bytes(include_bytes!("shaders/planet.frag.spv"))?;
        let mut pipelines = Pipelines::new(&gpu.device, options)?;
        let stroke = Recipe::new(gpu, "stroke", &[vertex.clone(), stroke], &[]);
        let stroke = pipelines.add_own(stroke, Need::Title);
        let stroke = pipelines.build_here(stroke)?;

        let planet_programs = [vertex, planet];
        let title = Recipe::new(gpu, "title", &planet_programs, &TITLE_PLANET);
        let title_planet = pipelines.add(title, Need::Title);
        add_listed(&mut pipelines, gpu, 0..LISTED_PIPELINES);
        let giants = (1..=options.giants).map(|number| {
            let shader = Shader::giant(number.into()).with_calls(options.giant_calls as usize);
            pipelines.add(
                generated(gpu, format!("giant {number}"), shader),
                Need::Later,
            )
        });
        Ok(Self {
            giants: giants.collect(),
            pipelines,
            times: FrameTimes::default(),
            phase: Phase::Loading,
            mode: if options.scheduler {
                "scheduler on"
            } else {
                "scheduler off"
            },
            seconds: 0.0,
            stroke,
            planet_programs,
            star_program: Program::from_bytes(include_bytes!("shaders/stars.comp.spv"))?,
            title_planet,
            stars: None,
            planets: Vec::new(),
            moons: Vec::new(),
            moons_skipped: 0,
            whole_since: None,
        })
    }

    /// The next frame, `elapsed` seconds after the last.
    pub fn frame(&mut self, gpu: &Gpu, elapsed: f32) -> Result<Canvas> {
        let mut canvas = Canvas {
            seconds: self.seconds,
            ..Canvas::default()
        };
        canvas.bind(self.stroke);
        if self.phase == Phase::Scene && self.has_lingered() {
            self.load_moons(gpu);
        }
        if self.phase.is_loading()
            && let Some(done) = self.pipelines.load()?
        {
            canvas.centered([480.0, 220.0], 18.0, WHITE, "compiling pipelines");
            canvas.line([260.0, 272.0], [700.0, 272.0], 6.0, TRACK);
            canvas.line([260.0, 272.0], [260.0 + 440.0 * done, 272.0], 6.0, GREEN);
            canvas.centered([480.0, 302.0], 12.0, GREY, self.mode);
            return Ok(canvas);
        }
        self.draw_stars(gpu, &mut canvas)?;
        if !self.moons.is_empty() {
            self.phase = Phase::Moons;
            self.draw_moons(&mut canvas)?;
        } else if self.seconds < SCENE_AT {
            self.phase = Phase::Title;
            self.draw_title(&mut canvas)?;
        } else {
            self.phase = Phase::Scene;
            self.draw_planets(gpu, &mut canvas)?;
        }
        if self.tally().iter().all(|(done, all)| done == all) {
            self.whole_since.get_or_insert(self.seconds);
        }
        canvas.text([30.0, 24.0], 12.0, WHITE, self.mode);
        self.draw_giants(&mut canvas)?;
        self.times.draw(&mut canvas);
        self.seconds += elapsed.min(LONGEST_STEP);
        Ok(canvas)
    }

    fn has_lingered(&self) -> bool {
        (self.whole_since).is_some_and(|since| self.seconds >= since + LINGER)
    }

    pub fn is_over(&self) -> bool {
        self.phase == Phase::Moons && self.has_lingered()
    }

    /// The second level has a loading screen of its own, so all of it is there in its first frame.
    fn load_moons(&mut self, gpu: &Gpu) {
        (self.phase, self.whole_since) = (Phase::LoadingMoons, None);
        self.pipelines.begin_level("moons");
        for (name, constants) in MOONS {
            let recipe = Recipe::new(gpu, name, &self.planet_programs, &constants);
            self.moons.push(self.pipelines.add(recipe, Need::Listed));
        }
        add_listed(
            &mut self.pipelines,
            gpu,
            LISTED_PIPELINES..2 * LISTED_PIPELINES,
        );
    }

    fn draw_moons(&mut self, canvas: &mut Canvas) -> Result<()> {
        for (index, (name, _)) in MOONS.iter().enumerate() {
            let x = 165.0 + 210.0 * index as f32;
            match self.pipelines.for_draw(self.moons[index])? {
                Some(pipeline) => self.draw_planet(canvas, pipeline, [x, 195.0], 90.0, 0.0),
                None => self.moons_skipped += 1,
            }
            canvas.centered([x, 300.0], 12.0, WHITE, name);
        }
        Ok(())
    }

    fn draw_stars(&mut self, gpu: &Gpu, canvas: &mut Canvas) -> Result<()> {
        if self.seconds >= STARS_AT {
            let stars = *self.stars.get_or_insert_with(|| {
                let programs = std::slice::from_ref(&self.star_program);
                self.pipelines
                    .add(Recipe::new(gpu, "stars", programs, &[]), Need::Unlisted)
            });
            canvas.dispatch = Some((self.pipelines.for_dispatch(stars)?, STAR_WORKGROUPS));
            for _ in 0..STAR_WORKGROUPS * 16 {
                canvas.disc([0.0; 2], 0.0, self.fading_in(STARS_AT));
            }
        }
        Ok(())
    }

    fn draw_title(&mut self, canvas: &mut Canvas) -> Result<()> {
        if let Some(pipeline) = self.pipelines.for_draw(self.title_planet)? {
            self.draw_planet(canvas, pipeline, [210.0, 225.0], 140.0, 0.0);
        }
        canvas.text([390.0, 180.0], 39.0, WHITE, "vk-precompile");
        canvas.text(
            [390.0, 248.0],
            12.0,
            GREY,
            "the title does not wait for the giants",
        );
        Ok(())
    }

    /// The planets come into view one by one, and nothing foretold their pipelines.
    fn draw_planets(&mut self, gpu: &Gpu, canvas: &mut Canvas) -> Result<()> {
        let due = SCENE_AT + PLANET_EVERY * (self.planets.len() + 1) as f32;
        if let Some((name, constants)) = PLANETS.get(self.planets.len())
            && self.seconds >= due
        {
            let recipe = Recipe::new(gpu, name, &self.planet_programs, constants);
            let pipeline = self.pipelines.add(recipe, Need::Later);
            self.planets.push(Planet {
                pipeline,
                first_drawn: None,
            });
        }
        for (index, (name, _)) in PLANETS.iter().enumerate() {
            let [x, y] = [
                105.0 + 150.0 * (index % 6) as f32,
                116.0 + 164.0 * (index / 6) as f32,
            ];
            let (mut status, mut color) = ("not asked".to_owned(), GREY);
            let mut drawn = None;
            if let Some(planet) = self.planets.get_mut(index) {
                (status, color) = ("compiling".into(), AMBER);
                if let Some(pipeline) = self.pipelines.for_draw(planet.pipeline)? {
                    if planet.first_drawn.is_none() {
                        println!("drawn: {name}");
                    }
                    drawn = Some((pipeline, *planet.first_drawn.get_or_insert(self.seconds)));
                    let took = self.pipelines.recipe(planet.pipeline).took.get();
                    let took = took.copied().unwrap_or_default().as_secs_f32();
                    (status, color) = (format!("{:.0} ms", took * 1000.0), GREEN);
                }
            }
            if drawn.is_none_or(|(_, since)| self.fading_in(since).1 < 1.0) {
                canvas.disc([x, y], 48.0, TRACK);
            }
            if let Some((pipeline, since)) = drawn {
                self.draw_planet(canvas, pipeline, [x, y], 57.0, since);
            }
            canvas.centered([x, y + 63.0], 12.0, WHITE, name);
            canvas.centered([x, y + 83.0], 9.0, color, &status);
        }
        Ok(())
    }

    fn draw_planet(
        &self,
        canvas: &mut Canvas,
        pipeline: vk::Pipeline,
        center: Point,
        radius: f32,
        since: f32,
    ) {
        canvas.bind(pipeline);
        canvas.disc(center, radius, self.fading_in(since));
        canvas.bind(self.stroke);
    }

    fn fading_in(&self, since: f32) -> Color {
        Color(WHITE.0, ((self.seconds - since) * 3.0).min(1.0))
    }

    fn draw_giants(&mut self, canvas: &mut Canvas) -> Result<()> {
        canvas.text([690.0, 402.0], 9.0, GREY, "giants for a later level");
        for (index, &giant) in self.giants.iter().enumerate() {
            // Halfway between two planets, so that no frame compiles both.
            if self.seconds >= SCENE_AT + GIANT_EVERY * (index as f32 + 0.5) {
                self.pipelines.build_ahead(giant)?;
            }
            let recipe = self.pipelines.recipe(giant);
            let (status, color) = match (recipe.started.get(), recipe.took.get()) {
                (_, Some(took)) => (format!("built in {:.1} s", took.as_secs_f32()), GREEN),
                (Some(at), _) => (
                    format!("compiling {:.1} s", at.elapsed().as_secs_f32()),
                    AMBER,
                ),
                _ => ("waiting".into(), GREY),
            };
            let y = 432.0 + 24.0 * index as f32;
            canvas.disc([694.0, y + 4.5], 4.0, color);
            canvas.text([708.0, y], 9.0, WHITE, &recipe.name);
            canvas.text([789.0, y], 9.0, color, &status);
        }
        Ok(())
    }

    /// How many planets have been drawn and giants built, each with how many there are.
    pub fn tally(&self) -> [(usize, usize); 2] {
        let drawn = self
            .planets
            .iter()
            .filter(|planet| planet.first_drawn.is_some());
        let built = self
            .giants
            .iter()
            .filter(|&&giant| self.pipelines.is_built(giant));
        [
            (drawn.count(), PLANETS.len()),
            (built.count(), self.giants.len()),
        ]
    }
}

fn generated(gpu: &Gpu, name: String, shader: Shader) -> Recipe {
    Recipe::new(gpu, &name, &[Program::new(shader.spirv())], &[])
}

/// These stand for the rest of what a game loads.
fn add_listed(pipelines: &mut Pipelines, gpu: &Gpu, seeds: std::ops::Range<u64>) {
    for seed in seeds {
        let shader = Shader::compute(seed, 30_000);
        pipelines.add(
            generated(gpu, format!("listed {seed}"), shader),
            Need::Listed,
        );
    }
}
