//! A game's start, with no window: translate, precompile, hand off, then draw and dispatch while
//! the giants build behind the game. Every pixel and buffer is read back and checked.
//!
//! `RX_VK_COMPILER_SERVICE=1 RX_VK_WORKER_CACHES=1` shows on any driver what happens on a Mac.

mod renderer;

use std::time::Duration;

use renderer::{Numbers, Renderer};
use tracing::info;
use vk_precompile::description::{Graphics, PipelineLayout, Stage};
use vk_precompile::generate::Shader;
use vk_precompile::{Config, Description, Device, Pipeline, Precompiler, Program, Request};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TRANSLATOR_VERSION: u64 = 1;
const FRAME: Duration = Duration::from_millis(16);

/// A pipeline that is drawn with, and the shaders that say what its pixel should be.
struct Material {
    pipeline: Pipeline,
    vertex: Shader,
    fragment: Shader,
}

/// A pipeline that is dispatched.
struct Effect {
    pipeline: Pipeline,
    shader: Shader,
}

fn main() -> Result<()> {
    tracing_subscriber::fmt()
        .with_target(false)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_writer(std::io::stderr)
        .init();
    // A real host wraps its own device: see `vulkan::Setup` and `Device::from_host_with`.
    let device = Device::headless()?;
    let mut renderer = Renderer::new(&device)?;
    // The default is a worker for each CPU. Eight show the bound on giants on a small machine too.
    let config = Config {
        workers: Some(8),
        ..Config::default()
    };
    let precompiler = Precompiler::new(device, config)?;

    // Submit all that the game may need. Nothing here waits for a translation or a compile.
    let materials: Vec<_> = (0..100).map(|id| material(&precompiler, id)).collect();
    let blur = effect(&precompiler, "blur", 1000, Shader::compute(1000, 3000));
    let fluid = effect(&precompiler, "fluid", 1001, Shader::heavy(1001));
    let weather: Vec<_> = (1002..1008)
        .map(|id| {
            effect(
                &precompiler,
                &format!("weather {id}"),
                id,
                Shader::giant(id),
            )
        })
        .collect();
    let cloth = effect(&precompiler, "cloth", 1008, Shader::giant(1008));

    while !precompiler.wait_for_handoff(Duration::from_millis(250)) {
        let bar = precompiler.progress();
        info!(
            "loading: {} of {}, {:.1?} left",
            bar.done, bar.total, bar.time_left
        );
    }

    // A dispatch cannot be left out, so it blocks, and its giant goes ahead of every hold.
    info!("title: a dispatch needs \"cloth\"");
    dispatch(&mut renderer, &cloth)?;
    info!("title: the dispatch ran");

    // Nobody foresaw this one. Its draws are left out until it is ready.
    let surprise = material(&precompiler, 100);
    for frame in 0.. {
        let finished = precompiler.wait_for_all(Duration::ZERO);
        draw(&mut renderer, &surprise, frame as u32)?;
        draw(
            &mut renderer,
            &materials[frame % materials.len()],
            frame as u32,
        )?;
        dispatch(&mut renderer, &blur)?;
        precompiler.present();
        if finished && frame >= 30 {
            info!("{} frames were right to the bit", frame + 1);
            break;
        }
        std::thread::sleep(FRAME);
    }

    for giant in weather.iter().chain([&fluid]) {
        giant.pipeline.get()?;
    }
    info!("{:?}", precompiler.counters());
    // This destroys every pipeline. Only after it succeeds may the device be destroyed.
    Ok(precompiler.shutdown(Duration::from_secs(10))?)
}

/// Stands in for a host's translator, which a worker runs when it first needs the program.
fn translated(id: u64, shader: Shader) -> Program {
    Program::translated(id, TRANSLATOR_VERSION, move || Ok(shader.spirv()))
}

fn material(precompiler: &Precompiler, id: u64) -> Material {
    // Materials share a few vertex programs, each of which is translated once.
    let vertex_id = 2000 + id % 10;
    let (vertex, fragment) = (Shader::vertex(vertex_id, 1000), Shader::fragment(id, 4000));
    let description = Description::graphics(
        [
            Stage::vertex(translated(vertex_id, vertex)),
            Stage::fragment(translated(id, fragment)),
        ],
        PipelineLayout::default(),
        Graphics::in_pass(renderer::render_pass(), 0, 1),
    );
    let pipeline = precompiler.submit(description);
    Material {
        pipeline,
        vertex,
        fragment,
    }
}

fn effect(precompiler: &Precompiler, name: &str, id: u64, shader: Shader) -> Effect {
    let description = Description::compute(translated(id, shader), renderer::compute_layout());
    let pipeline = precompiler.submit(Request::from(description).named(name));
    Effect { pipeline, shader }
}

fn draw(renderer: &mut Renderer, material: &Material, instance: u32) -> Result<()> {
    let Some(pipeline) = material.pipeline.try_get() else {
        return Ok(material.pipeline.outcome().unwrap_or(Ok(()))?);
    };
    // SAFETY: the material keeps the pipeline alive, and it was made for the renderer's pass.
    let pixel = unsafe { renderer.draw(pipeline, instance)? };
    check(
        pixel,
        material.fragment.result(material.vertex.result(instance)),
    )
}

fn dispatch(renderer: &mut Renderer, effect: &Effect) -> Result<()> {
    let input: Numbers = std::array::from_fn(|index| index as u32);
    // SAFETY: the effect keeps the pipeline alive, and it was made with the renderer's layout.
    let output = unsafe { renderer.dispatch(effect.pipeline.get()?, input)? };
    check(output, input.map(|number| effect.shader.result(number)))
}

fn check<T: PartialEq + std::fmt::Debug>(found: T, expected: T) -> Result<()> {
    if found != expected {
        return Err(format!("read back {found:x?}, expected {expected:x?}").into());
    }
    Ok(())
}
