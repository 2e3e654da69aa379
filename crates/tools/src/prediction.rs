//! Measures prediction on pipelines that are held out of the list.
//!
//! `prediction [--metal-model] SHARE [ARCHIVE...]`
//!
//! A random `SHARE` of the pipelines is the seed list, and the rest is what play asks for later.
//! The host prepares every program. With no archive, the pipelines are a generated game's.

use std::collections::{BTreeMap, BTreeSet};

use ash::vk;
use fastrand::Rng;
use tools::{NO_LIMIT, Result};
use vk_precompile::archive::{Archive, Writer};
use vk_precompile::description::{Graphics, PipelineLayout, Stage};
use vk_precompile::generate::Shader;
use vk_precompile::sim::{MockDriver, Model, Persona, ProgramCost};
use vk_precompile::{Config, Description, Device, Goal, Precompiler, Program};

const SPLITS: u64 = 3;

#[derive(Default)]
struct Score {
    misses: usize,
    removed: usize,
    /// Misses in a state that the list has, which are all that prediction can reach.
    reachable: usize,
    predicted: u64,
    built: u64,
}

fn main() -> Result {
    let mut arguments = std::env::args().skip(1).peekable();
    let on_model = arguments.next_if_eq("--metal-model").is_some();
    let share = arguments
        .next()
        .ok_or("usage: prediction [--metal-model] SHARE [ARCHIVE...]")?;
    let share = share.parse::<f64>()?.clamp(0.0, 1.0);
    let archives: Vec<_> = arguments.collect();
    let mut pipelines = if archives.is_empty() {
        variants()
    } else {
        recorded(&archives)?
    };

    let mut score = Score::default();
    for seed in 0..SPLITS {
        Rng::with_seed(seed).shuffle(&mut pipelines);
        let (listed, held_out) = pipelines.split_at((pipelines.len() as f64 * share) as usize);
        let mut play = |device, config| play(device, config, listed, held_out, &mut score);
        if on_model {
            on_metal_model(play)?;
        } else {
            play(Device::headless()?, Config::default())?;
        }
    }
    let percent = |part: f64, whole: f64| 100.0 * part / whole.max(1.0);
    let mean = |sum: f64| sum / SPLITS as f64;
    let (removed, built) = (score.removed as f64, score.built as f64);
    println!(
        "{} pipelines, mean of {SPLITS} splits: {:.0} misses, {:.0} predicted, {:.0} made",
        pipelines.len(),
        mean(score.misses as f64),
        mean(score.predicted as f64),
        mean(built),
    );
    println!(
        "misses removed: {:.1}% ({:.1}% are in a listed state); made and not used: {:.1}%",
        percent(removed, score.misses as f64),
        percent(score.reachable as f64, score.misses as f64),
        percent(built - removed, built),
    );
    Ok(())
}

fn play(
    device: Device,
    config: Config,
    listed: &[Description],
    held_out: &[Description],
    score: &mut Score,
) -> Result {
    let folder = tempfile::tempdir()?;
    let list = folder.path().join("list.foz");
    let mut writer = Writer::append(&list)?;
    for description in listed {
        writer.write(description)?;
    }
    let config = Config {
        goal: Goal::FinishAll,
        seed_lists: vec![list],
        keep_pipelines: false,
        ..config
    };
    let precompiler = Precompiler::new(device, config)?;
    // In the order of their keys, which says nothing of what belongs together.
    let stages = listed.iter().chain(held_out).flat_map(Description::stages);
    let programs: BTreeMap<_, _> = stages
        .filter_map(Stage::program)
        .map(|program| (program.key(), program))
        .collect();
    programs
        .into_values()
        .for_each(|program| precompiler.prepare(program.clone()));
    precompiler.wait_for_all(NO_LIMIT);

    let counters = precompiler.counters();
    score.predicted += counters.predicted;
    score.built += counters.predicted_built;
    for description in held_out {
        precompiler.submit(description.clone()).try_get();
    }
    let states = BTreeSet::from_iter(listed.iter().map(Description::state_key));
    score.reachable += held_out
        .iter()
        .filter(|miss| states.contains(&miss.state_key()))
        .count();
    score.misses += held_out.len();
    score.removed += precompiler.counters().predicted_used as usize;
    Ok(precompiler.shutdown(NO_LIMIT)?)
}

/// Runs `play` on the model of Metal's compiler service, with its clock and the cap sped up alike.
fn on_metal_model(play: impl FnOnce(Device, Config) -> Result) -> Result {
    const SPEED: f64 = 10.0;
    let model = Model::new(Persona::MoltenVk).speed(SPEED);
    let mock = MockDriver::new(model.costs(|key, _| ProgramCost::drawn(key)));
    let config = Config {
        workers: Some(8),
        predict: Config::default().predict.div_f64(SPEED),
        ..Config::default()
    };
    play(mock.device(), config)
}

/// Each distinct pipeline once.
fn recorded(archives: &[String]) -> Result<Vec<Description>> {
    let mut keys = BTreeSet::new();
    let pipelines = Archive::open(archives)?.pipelines();
    let readable = pipelines.filter_map(|recorded| recorded.description.ok());
    Ok(readable
        .filter(|description| keys.insert(description.key()))
        .collect())
}

/// 13,492 pipelines of 800 materials on 200 vertex programs, as in the model's `variants`.
///
/// That scenario has no states, so they are made up here: a material is of one of 16 kinds, and
/// each kind ranks the 512 states in its own order and draws them by Zipf's law.
fn variants() -> Vec<Description> {
    const STATES: usize = 512;
    let mut rng = Rng::with_seed(1);
    let program = |shader: Shader| Program::new(shader.spirv());
    let vertex = Vec::from_iter((0..200).map(|seed| program(Shader::vertex(seed, 400))));
    let fragment = Vec::from_iter((0..800).map(|seed| program(Shader::fragment(seed, 400))));
    let mut kinds = vec![Vec::from_iter(0..STATES); 16];
    kinds.iter_mut().for_each(|ranking| rng.shuffle(ranking));

    let mut drawn = BTreeSet::new();
    while drawn.len() < 13_492 {
        let material = match drawn.len() {
            first @ ..800 => first,
            _ => (800.0 * rng.f64().powi(2)) as usize,
        };
        let rank = (STATES as f64 + 1.0).powf(rng.f64()) as usize - 1;
        drawn.insert((material, kinds[material % kinds.len()][rank]));
    }
    let describe = |(material, index): (usize, usize)| {
        let stages = [
            Stage::vertex(&vertex[material % 200]),
            Stage::fragment(&fragment[material]),
        ];
        Description::graphics(stages, PipelineLayout::default(), state(index))
    };
    drawn.into_iter().map(describe).collect()
}

fn state(index: usize) -> Graphics {
    let formats = [
        vk::Format::B8G8R8A8_UNORM,
        vk::Format::B8G8R8A8_SRGB,
        vk::Format::R8G8B8A8_UNORM,
        vk::Format::R16G16B16A16_SFLOAT,
    ];
    let compare = vk::CompareOp::from_raw((index >> 2 & 7) as i32);
    let mut state =
        Graphics::rendering(&[formats[index & 3]]).depth(vk::Format::D32_SFLOAT, compare);
    for blend in state
        .color_blend
        .iter_mut()
        .flat_map(|blend| &mut blend.attachments)
    {
        blend.color_write_mask = vk::ColorComponentFlags::from_raw((index >> 5) as u32);
    }
    state
}
