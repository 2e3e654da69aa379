//! The smallest host: it submits one pipeline, waits out the loading screen, and gets it.
//!
//! `cargo run --example minimal -- [STATE_FOLDER]`. With a folder, the next start is faster.

use std::time::Duration;

use vk_precompile::ash::vk::{DescriptorType, ShaderStageFlags};
use vk_precompile::description::{Binding, PipelineLayout, SetLayout};
use vk_precompile::{Config, Description, Device, Precompiler, Program};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // A game wraps its own device with `Device::from_host`.
    let device = Device::headless()?;
    let config = Config {
        state_dir: std::env::args_os().nth(1).map(Into::into),
        ..Config::default()
    };
    let precompiler = Precompiler::new(device, config)?;

    // Submitting returns at once, and a worker compiles the pipeline.
    let program = Program::from_bytes(include_bytes!("../shaders/power.comp.spv"))?;
    let buffer = Binding::new(0, DescriptorType::STORAGE_BUFFER, ShaderStageFlags::COMPUTE);
    let layout = PipelineLayout::new([SetLayout::new([buffer])]);
    let power = precompiler.submit(Description::compute(program, layout));

    // The hand-off comes when enough is built for the game to show its title.
    while !precompiler.wait_for_handoff(Duration::from_millis(16)) {
        println!("loading: {:.0}%", 100.0 * precompiler.progress().fraction);
    }

    // A draw is skipped if its pipeline is not ready. A dispatch cannot be skipped, so it waits.
    println!("for a draw: {:?}", power.try_get());
    println!("for a dispatch: {:?}", power.get()?);
    // Call this once for each frame of the game.
    precompiler.present();

    // This destroys every pipeline. Only after it succeeds may the device be destroyed.
    Ok(precompiler.shutdown(Duration::from_secs(2))?)
}
