//! What outlives a start, through the host's API.

#[cfg(unix)]
mod crashes;
mod damage;
#[cfg(unix)]
mod exiting;
mod hosts;
mod learning;
mod life;
mod links;
mod lists;
mod on_real_driver;
mod own_work;
mod sharing;
mod upgrade;
#[cfg(unix)]
mod verdicts;

use std::path::Path;
use std::time::Duration;

use ash::vk;
use generate::Shader;
use testkit as support;
use vk_precompile::description::{Binding, PipelineLayout, SetLayout};
use vk_precompile::generate;
use vk_precompile::{Config, Description, Program};

const LONG: Duration = Duration::from_secs(60);

fn words(seed: u64) -> Vec<u32> {
    Shader::compute(seed, 400).spirv()
}

fn compute(program: Program) -> Description {
    let buffer = Binding::new(
        0,
        vk::DescriptorType::STORAGE_BUFFER,
        vk::ShaderStageFlags::COMPUTE,
    );
    Description::compute(program, PipelineLayout::new([SetLayout::new([buffer])]))
}

fn pipeline(seed: u64) -> Description {
    compute(Program::new(words(seed)))
}

fn config(folder: &Path) -> Config {
    Config {
        state_dir: Some(folder.to_owned()),
        workers: Some(2),
        predict: Duration::ZERO,
        ..Config::default()
    }
}
