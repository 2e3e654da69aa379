//! Submitting, scheduling, tracing and preparing.

use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::Instant;

use ash::vk;
use testkit::counting::heap_growth;
use tools::{NO_LIMIT, Result};
use vk_precompile::description::{Graphics, Object, PipelineLayout, Stage};
use vk_precompile::generate::Shader;
use vk_precompile::{Config, Description, Device, Goal, Pipeline, Precompiler, Program};

use crate::{Figures, fake, millis};

const STATES_PER_PROGRAM: usize = 10;

fn programs(count: usize, shader: fn(u64, usize) -> Shader) -> Vec<Program> {
    (0..count as u64)
        .map(|seed| Program::new(shader(seed, 400).spirv()))
        .collect()
}

/// Submits graphics descriptions while every worker waits, as for Metal, and quits with all queued.
pub fn submit(device: &Device, size: usize) -> Result<Figures> {
    let (vertex, fragments) = (
        programs(1, Shader::vertex),
        programs(size / STATES_PER_PROGRAM, Shader::fragment),
    );
    let layout = Object::from(PipelineLayout::default());
    let describe = |at: usize| {
        let stages = [
            Stage::vertex(vertex[0].clone()),
            Stage::fragment(fragments[at / STATES_PER_PROGRAM].clone()),
        ];
        let stride = 4 * (1 + at % STATES_PER_PROGRAM) as u32;
        let state = Graphics::rendering(&[vk::Format::R8G8B8A8_UNORM]).vertex_buffer(stride, &[]);
        Description::graphics(stages, &layout, state)
    };
    let mut descriptions: Vec<_> = (0..size).map(describe).collect();
    let mut pipelines: Vec<Pipeline> = Vec::with_capacity(size);

    let precompiler = Precompiler::new(device.clone(), Config::default())?;
    vertex
        .iter()
        .chain(&fragments)
        .for_each(|program| precompiler.prepare(program.clone()));
    precompiler.wait_for_handoff(NO_LIMIT);
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write();
    for key in 0..precompiler.config().workers.unwrap_or(1) {
        let gate = gate.clone();
        precompiler.prewarm(fake::request(key, None, move || drop(gate.read())));
    }

    let start = Instant::now();
    let ((), bytes) = heap_growth(|| {
        let submit = |description| precompiler.submit(description);
        pipelines.extend(descriptions.drain(..).map(submit));
    });
    let submitted = millis(start);

    let start = Instant::now();
    // This drops the queue before the workers are let go.
    let _ = precompiler.shutdown(Default::default());
    drop(closed);
    precompiler.shutdown(NO_LIMIT)?;
    // The description itself moves from the list of them to the precompiler.
    let bytes = bytes as usize / size - size_of::<Description>();
    Ok(vec![
        ("Submit all, ms", submitted),
        ("Bytes for each, beyond its description", bytes as f64),
        ("Quit with all queued, ms", millis(start)),
    ])
}

pub fn schedule(device: &Device, size: usize) -> Result<Figures> {
    let [built, quit] = build_all(device, size, None)?;
    Ok(vec![
        ("From the first submit to the last result, ms", built),
        ("Quit with all built, ms", quit),
    ])
}

/// Drops every handle at once, as a game does when it leaves a level.
pub fn release(device: &Device, size: usize) -> Result<Figures> {
    let precompiler = Precompiler::new(device.clone(), Config::default())?;
    let pipelines =
        Vec::from_iter((0..size).map(|key| precompiler.submit(fake::request(key, None, || {}))));
    precompiler.wait_for_all(NO_LIMIT);
    let start = Instant::now();
    drop(pipelines);
    Ok(vec![("Release all, ms", millis(start))])
}

pub fn trace(device: &Device, size: usize) -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let [built, quit] = build_all(device, size, Some(folder.path().join("trace.json")))?;
    Ok(vec![
        ("The same with a trace, ms", built),
        ("Quit and write the trace, ms", quit),
    ])
}

fn build_all(device: &Device, size: usize, trace: Option<PathBuf>) -> Result<[f64; 2]> {
    let programs = programs(size / STATES_PER_PROGRAM, Shader::fragment);
    let request =
        |at: usize| fake::request(at, Some(programs[at / STATES_PER_PROGRAM].clone()), || {});
    let requests: Vec<_> = (0..size).map(request).collect();
    let precompiler = Precompiler::new(
        device.clone(),
        Config {
            goal: Goal::FinishAll,
            trace,
            ..Config::default()
        },
    )?;
    programs
        .iter()
        .for_each(|program| precompiler.prepare(program.clone()));
    precompiler.wait_for_all(NO_LIMIT);

    let start = Instant::now();
    requests
        .into_iter()
        .for_each(|request| precompiler.prewarm(request));
    precompiler.wait_for_all(NO_LIMIT);
    let (built, start) = (millis(start), Instant::now());
    precompiler.shutdown(NO_LIMIT)?;
    Ok([built, millis(start)])
}

/// Prepares `size` programs of 400 words, with a translator that only copies.
pub fn prepare(device: &Device, size: usize) -> Result<Figures> {
    let words = Arc::new(Shader::fragment(1, 400).spirv());
    let precompiler = Precompiler::new(device.clone(), Config::default())?;
    let start = Instant::now();
    for source in 0..size as u64 {
        let words = words.clone();
        precompiler.prepare(Program::translated(source, 1, move || Ok(words.to_vec())));
    }
    precompiler.wait_for_handoff(NO_LIMIT);
    Ok(vec![("Prepare as many programs, ms", millis(start))])
}
