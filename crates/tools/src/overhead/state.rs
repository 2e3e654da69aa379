//! Two starts of a game with a state folder. Each pipeline has a translated program of its own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use testkit::harness;
use tools::{NO_LIMIT, Result};
use vk_precompile::description::Object;
use vk_precompile::generate::Shader;
use vk_precompile::{Config, Description, Device, Precompiler, Program};

use crate::{Figures, millis};

pub fn starts(device: &Device, size: usize) -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let config = Config {
        state_dir: Some(folder.path().into()),
        ..Config::default()
    };
    let (words, layout) = (
        Arc::new(Shader::compute(1, 400).spirv()),
        Object::from(harness::layout()),
    );
    let describe = |source: usize| {
        let words = words.clone();
        let translate = move || Ok(words.to_vec());
        Description::compute(Program::translated(source as u64, 1, translate), &layout)
    };
    let mut figures = Figures::new();
    let mut lap = |what, start: Instant| {
        figures.push((what, millis(start)));
        Instant::now()
    };

    let start = Instant::now();
    let precompiler = Precompiler::new(device.clone(), config.clone())?;
    let pipelines = Vec::from_iter((0..size).map(|source| precompiler.submit(describe(source))));
    precompiler.wait_for_all(NO_LIMIT);
    let start = lap("First start with a state folder, ms", start);
    for pipeline in &pipelines {
        pipeline.get()?;
    }
    let start = lap("Play uses each for the first time, ms", start);
    precompiler.shutdown(NO_LIMIT)?;
    lap("Quit at once, and save them all, ms", start);
    drop((pipelines, precompiler));

    let start = Instant::now();
    let precompiler = Precompiler::new(device.clone(), config)?;
    lap("Next start: open the state, ms", start);
    while precompiler.counters().built == 0 {
        std::thread::sleep(Duration::from_micros(200));
    }
    lap("Until the list's first is built, ms", start);
    precompiler.wait_for_handoff(NO_LIMIT);
    lap("Until the whole list is built, ms", start);
    precompiler.wait_for_all(NO_LIMIT);
    let start = lap("Until prediction is done too, ms", start);
    precompiler.submit(describe(size)).get()?;
    precompiler.shutdown(NO_LIMIT)?;
    lap("Use one more, quit and save it, ms", start);
    Ok(figures)
}
