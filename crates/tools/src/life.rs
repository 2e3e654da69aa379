//! Times starts through a game's life on real threads: `life [steady] [veteran] [patches]`.
//!
//! The driver is the mock, on the model of Metal's compiler service. Every start is cold.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use ash::vk::ObjectType;
use testkit::harness;
use tools::{NO_LIMIT, Result};
use vk_precompile::description::Object;
use vk_precompile::generate::Shader;
use vk_precompile::sim::{MockDriver, Model, Persona, ProgramCost};
use vk_precompile::{Config, Description, ListWait, Precompiler, Program};

const CONNECTIONS: usize = 8;
/// Pipelines that the service makes in a second.
const PACE: f64 = 170.0;

struct Start {
    /// Play uses these in turn, evenly over `play`.
    seeds: Vec<u64>,
    play: Duration,
    /// The host submits them before the title, and otherwise as play comes to them.
    is_upfront: bool,
    list_wait: ListWait,
}

impl Start {
    fn new(seeds: impl IntoIterator<Item = u64>, play_s: u64, is_upfront: bool) -> Self {
        Self {
            seeds: seeds.into_iter().collect(),
            play: Duration::from_secs(play_s),
            is_upfront,
            list_wait: Config::default().list_wait,
        }
    }

    fn run(&self, name: &str, folder: &Path) -> Result {
        let each = ProgramCost::of(Duration::from_secs_f64(CONNECTIONS as f64 / PACE));
        let mock = MockDriver::new(Model::new(Persona::MoltenVk).costs(move |_, _| each));
        let config = Config {
            state_dir: Some(folder.into()),
            workers: Some(2 * CONNECTIONS),
            connections: Some(CONNECTIONS),
            predict: Duration::ZERO,
            list_wait: self.list_wait,
            ..Config::default()
        };
        let layout = Object::from(harness::layout());
        let describe = |&seed: &u64| {
            Description::compute(Program::new(Shader::compute(seed, 400).spirv()), &layout)
        };
        let descriptions = Vec::from_iter(self.seeds.iter().map(describe));

        let launched = Instant::now();
        let precompiler = Precompiler::new(mock.device(), config)?;
        let upfront = descriptions.iter().filter(|_| self.is_upfront);
        let mut kept = Vec::from_iter(upfront.map(|it| precompiler.submit(it.clone())));
        precompiler.wait_for_handoff(NO_LIMIT);
        let (title, began) = (launched.elapsed(), Instant::now());
        precompiler.present();
        for (index, description) in descriptions.into_iter().enumerate() {
            let due = self.play.mul_f64(index as f64 / self.seeds.len() as f64);
            std::thread::sleep(due.saturating_sub(began.elapsed()));
            let pipeline = precompiler.submit(description);
            pipeline.try_get();
            kept.push(pipeline);
        }
        let late = 1.0 - precompiler.counters().ready as f64 / self.seeds.len() as f64;
        std::thread::sleep(Duration::from_millis(500));
        let alive = mock.live(ObjectType::PIPELINE);
        precompiler.shutdown(NO_LIMIT)?;
        let (title, late) = (title.as_secs_f64(), 100.0 * late);
        let list = std::fs::metadata(folder.join("list.foz"))?.len() >> 10;
        println!("| {name} | {title:.2} s | {late:.1}% | {alive} | {list} KiB |");
        Ok(())
    }
}

fn steady(folder: &Path) -> Result {
    let mut start = Start::new(0..1500, 30, false);
    for name in ["no list", "second start", "third start"] {
        start.run(&format!("1,500 over 30 s: {name}"), folder)?;
    }
    start.list_wait = ListWait::All;
    start.run("The same, waiting for the whole list", folder)
}

/// Each start goes on in the area where the last one stopped, and then plays the next.
fn veteran(folder: &Path) -> Result {
    let area = |number: u64| -> Range<u64> { 1000 * number..1000 * number + 200 };
    (1..=8).try_for_each(|number| {
        let start = Start::new((0..40).chain(area(number)).chain(area(number + 1)), 9, true);
        start.run(&format!("Areas {number} and {}", number + 1), folder)
    })
}

fn patches(folder: &Path) -> Result {
    [0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10]
        .iter()
        .try_for_each(|version| {
            let start = Start::new(1000 * version..1000 * version + 200, 0, true);
            start.run(&format!("200 pipelines, version {version}"), folder)
        })
}

/// Plays some starts of one game, whose state is in the folder.
type Case = fn(&Path) -> Result;

fn main() -> Result {
    let chosen = Vec::from_iter(std::env::args().skip(1));
    let cases: [(&str, Case); 3] = [
        ("steady", steady),
        ("veteran", veteran),
        ("patches", patches),
    ];
    println!("| Start | Title | Late | Pipelines alive | `list.foz` |\n|---|--:|--:|--:|--:|");
    for (name, case) in cases {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            case(tempfile::tempdir()?.path())?;
        }
    }
    Ok(())
}
