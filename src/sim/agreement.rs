//! The same small start in virtual time, and on real threads behind the real runtime.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ash::vk;
use smallvec::smallvec;

use super::scenario::{Game, GameProgram, Use};
use super::start::{Host, Start};
use super::{MockDriver, Model, Persona, Preset, ProgramCost};
use crate::cost::Analysis;
use crate::description::Program;
use crate::generate;
use crate::policy::ProgramFacts;
use crate::runtime::Hooks;
use crate::{Config, Goal, Need, Precompiler, Request};

/// The mean compile sleeps for a tenth of a second, against which a busy machine's delays are small.
const SPEED: f64 = 0.8;
const GIANT_WORDS: u32 = 2000;
const LISTED: usize = 200;
const LONG: Duration = Duration::from_secs(300);

/// 30 programs in 10 states each, and 6 giants of 1 s. The list names two thirds of the programs.
fn small_game() -> (Game, Vec<Program>) {
    let (mut programs, mut code) = (Vec::new(), Vec::new());
    for index in 0..36 {
        let (words, cost) = match index {
            30.. => (
                2 * GIANT_WORDS as usize,
                ProgramCost::of(Duration::from_secs(1)),
            ),
            _ => (
                200 + 20 * index,
                ProgramCost::times_mean(0.5 + index as f64 / 30.0),
            ),
        };
        let words = generate::Shader::compute(index as u64, words).spirv();
        let analysis = Analysis::of(&words).unwrap();
        let facts = ProgramFacts {
            words: analysis.words(),
            seconds: analysis.seconds(&[]),
            ..ProgramFacts::default()
        };
        let cost = if index % 10 == 0 {
            cost.specialized()
        } else {
            cost
        };
        programs.push(GameProgram {
            cost,
            facts,
            translation: Duration::ZERO,
        });
        code.push(Program::new(words));
    }
    let pipelines = (0..300)
        .map(|state| state / 10)
        .chain(30..36)
        .map(|program| smallvec![program])
        .collect();
    let at_once = |pipeline| Use {
        pipeline,
        after: None,
        blocks: false,
        area: 0,
    };
    let mut game = Game::unplayed(programs, pipelines);
    game.earlier.push((0..LISTED).map(at_once).collect());
    (game, code)
}

fn config() -> Config {
    Config {
        workers: Some(16),
        connections: Some(8),
        giant_words: GIANT_WORDS,
        ..Config::default()
    }
}

/// The hand-off and the end, in the model's seconds.
fn in_virtual_time(game: &Game) -> [f64; 2] {
    let mut rules = Preset::Default.rules(game, Goal::GameStart);
    rules.giant_words = GIANT_WORDS;
    let start = Start::run(
        game,
        rules,
        Host {
            has_list: true,
            plays: true,
            null_cache: false,
            has_times: false,
            names_scenes: false,
        },
    );
    [start.title.unwrap(), start.total].map(|time| time.as_secs_f64())
}

fn in_real_time(game: &Game, code: &[Program]) -> [f64; 2] {
    let costs: HashMap<_, _> = code
        .iter()
        .map(Program::key)
        .zip(game.programs.iter().map(|program| program.cost))
        .collect();
    let model = Model::new(Persona::MoltenVk)
        .speed(SPEED)
        .costs(move |key, _| costs[&key]);
    let mock = std::sync::Arc::new(MockDriver::new(model));
    let hooks = Hooks {
        speed: SPEED,
        memory: Box::new(|| None),
        ..Hooks::default()
    };
    let precompiler = Precompiler::with_hooks(mock.device(), config(), hooks).unwrap();

    let began = Instant::now();
    for (index, programs) in game.pipelines.iter().enumerate() {
        let (mock, program) = (mock.clone(), code[programs[0]].clone());
        let words = program.words().unwrap();
        let create = move |cache: vk::PipelineCache| mock.compile(cache, &words);
        // SAFETY: the closure returns a new pipeline of this device.
        let request = unsafe { Request::closure(index as u64, [program], create) };
        precompiler.prewarm(request.need(if index < LISTED {
            Need::Listed
        } else {
            Need::Unlisted
        }));
    }
    assert!(precompiler.wait_for_handoff(LONG));
    let title = began.elapsed();
    precompiler.present();
    assert!(precompiler.wait_for_all(LONG));
    let total = began.elapsed();

    precompiler.shutdown(LONG).unwrap();
    assert_eq!(mock.compiler().report().tally.pipelines, 306);
    assert_eq!(mock.misuses(), [""; 0]);
    [title, total].map(|time| time.as_secs_f64() * SPEED)
}

#[test]
fn virtual_and_real_time_agree_within_10_percent() {
    let (game, code) = small_game();
    let expected = in_virtual_time(&game);
    // A machine that stalls the threads spoils a try. A model that disagrees spoils them all.
    let agrees = (0..4).any(|_| {
        let real = in_real_time(&game, &code);
        println!("hand-off and end: virtual {expected:.3?}, real {real:.3?}");
        real.iter()
            .zip(expected)
            .all(|(real, expected)| (real / expected - 1.0).abs() < 0.1)
    });
    assert!(agrees);
}
