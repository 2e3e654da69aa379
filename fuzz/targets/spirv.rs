//! Analyses a module, and checks it against the mock device as a compute and a graphics stage.
#![no_main]

use libfuzzer_sys::fuzz_target;
use testkit::samples;
use vk_precompile::Program;
use vk_precompile::cost::Analysis;
use vk_precompile::description::Stage;
use vk_precompile::generate::Shader;
use vk_precompile_fuzz::{build, write_seeds};

fuzz_target!(init: write_seeds(seeds), |input: &[u8]| {
    let words: Vec<u32> = bytemuck::pod_collect_to_vec(input);
    let Ok(analysis) = Analysis::of(&words) else { return };
    for bits in [0, 1, 1000, u32::MAX.into(), u64::MAX] {
        let seconds = analysis.seconds(&[(0, bits), (1, bits), (2, 7)]);
        assert!(seconds.is_finite() && seconds > 0.0, "{seconds} s");
    }
    assert!(analysis.weight().is_finite());

    let program = Program::new(words);
    build(&samples::compute(2).with_programs(std::slice::from_ref(&program)));
    let [_, fragment] = samples::triangle_stages();
    let fragment = Stage::program(&fragment).unwrap().clone();
    build(&samples::triangle(|_| {}).with_programs(&[program, fragment]));
});

fn seeds() -> Vec<Vec<u8>> {
    let generated = [
        Shader::compute(1, 300),
        Shader::compute(2, 600).with_calls(3).with_private_bytes(64),
        Shader::vertex(3, 300),
        Shader::fragment(4, 300),
    ];
    let samples = samples::all();
    let stages = samples
        .iter()
        .flat_map(|sample| sample.description.stages());
    let compiled = stages.map(|stage| stage.program().unwrap().words().unwrap().to_vec());
    let modules = generated.iter().map(Shader::spirv).chain(compiled);
    let mut seeds: Vec<_> = modules
        .map(|words| bytemuck::pod_collect_to_vec(&words))
        .collect();
    seeds.sort();
    seeds.dedup();
    seeds
}
