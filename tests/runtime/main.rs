//! The host's API, on a real driver under validation and on the mock.

mod on_metal_model;
mod on_real_driver;

use std::time::Duration;

use ash::vk;
use testkit as support;
use vk_precompile::description::{Binding, Object, PipelineLayout, SetLayout, Stage};
use vk_precompile::generate;
use vk_precompile::{Config, Description, Program};

const LONG: Duration = Duration::from_secs(60);

fn program(seed: u32) -> Program {
    Program::new(generate::Shader::compute(seed.into(), 400).spirv())
}

fn compute(program: Program) -> Description {
    let buffer = Binding::new(
        0,
        vk::DescriptorType::STORAGE_BUFFER,
        vk::ShaderStageFlags::COMPUTE,
    );
    let layout = Object::from(PipelineLayout::new([SetLayout::new([buffer])]));
    Description::compute(Stage::compute(program), &layout)
}

fn workers(count: usize) -> Config {
    Config {
        workers: Some(count),
        ..Config::default()
    }
}
