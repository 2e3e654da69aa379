//! What a frame pays: getting a ready pipeline, and waiting for one.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ash::vk;
use testkit::harness;
use tools::Result;
use vk_precompile::description::Object;
use vk_precompile::generate::Shader;
use vk_precompile::{Config, Description, Device, Precompiler, Program, Request};

use crate::fake;

/// Nanoseconds of one CPU for each call, with 8 threads going round the same 1,000 pipelines.
pub fn ready_get(device: &Device) -> Result<f64> {
    const THREADS: usize = 8;
    const ROUNDS: usize = 50_000;
    let precompiler = Precompiler::new(device.clone(), Config::default())?;
    let pipelines: Vec<_> = (0..1_000)
        .map(|key| precompiler.submit(fake::request(key, None, || {})))
        .collect();
    pipelines
        .iter()
        .try_for_each(|pipeline| pipeline.get().map(drop))?;
    let read = || {
        (0..ROUNDS).for_each(|_| {
            pipelines
                .iter()
                .for_each(|pipeline| _ = black_box(pipeline.try_get()))
        })
    };
    let start = Instant::now();
    std::thread::scope(|scope| (0..THREADS).for_each(|_| drop(scope.spawn(read))));
    let cpus = std::thread::available_parallelism()?.get().min(THREADS);
    Ok(start.elapsed().as_secs_f64() * 1e9 * cpus as f64
        / (THREADS * ROUNDS * pipelines.len()) as f64)
}

/// The median and the 99th percentile of a blocking get's time less that of its own real compile,
/// while real compiles go on behind the game.
pub fn blocked_dispatch(device: &Device) -> Result<[Duration; 2]> {
    const DISPATCHES: usize = 1_000;
    let layout = Object::from(harness::layout());
    let precompiler = Precompiler::new(device.clone(), Config::default())?;
    precompiler.present();
    let compute = |seed, words| {
        let program =
            Program::translated(seed, 1, move || Ok(Shader::compute(seed, words).spirv()));
        Description::compute(program, &layout)
    };
    let first = precompiler.submit(compute(0, 400));
    first.get()?;
    let raw_layout = first.layout().ok_or("no layout")?;
    let background = 2_000 * precompiler.config().workers.unwrap_or(1) as u64;
    (1..background).for_each(|seed| precompiler.prewarm(compute(seed, 30_000)));

    let (times, own_time) = crossbeam_channel::unbounded();
    let mut overheads = Vec::new();
    for key in 0..DISPATCHES as u64 {
        let program = Program::new(Shader::compute(background + key, 400).spirv());
        let (device, times, code) = (device.clone(), times.clone(), program.words()?);
        let create = move |cache| {
            let start = Instant::now();
            let pipeline = compile(device.raw(), cache, raw_layout, &code);
            let _ = times.send(start.elapsed());
            pipeline
        };
        // SAFETY: it returns a new pipeline of this device.
        let pipeline = precompiler.submit(unsafe { Request::closure(key, [program], create) });
        let start = Instant::now();
        pipeline.get()?;
        overheads.push(start.elapsed().saturating_sub(own_time.recv()?));
        std::thread::sleep(Duration::from_millis(2));
    }
    if precompiler.wait_for_all(Duration::ZERO) {
        return Err("the load ran out before the dispatches did".into());
    }
    overheads.sort();
    Ok([overheads[DISPATCHES / 2], overheads[DISPATCHES * 99 / 100]])
}

fn compile(
    device: &ash::Device,
    cache: vk::PipelineCache,
    layout: vk::PipelineLayout,
    code: &[u32],
) -> ash::prelude::VkResult<vk::Pipeline> {
    // SAFETY: the code is a valid compute program for the layout, and all is of this device.
    unsafe {
        let module =
            device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(code), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module)
            .name(c"main");
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(layout);
        let pipelines = device.create_compute_pipelines(cache, &[info], None);
        device.destroy_shader_module(module, None);
        pipelines
            .map(|pipelines| pipelines[0])
            .map_err(|(_, error)| error)
    }
}
