//! Reads the input as each kind of record in the state folder.
#![no_main]

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use testkit::samples;
use vk_precompile::sim::{MockDriver, Model, Persona};
use vk_precompile::{Config, Precompiler, Program};
use vk_precompile_fuzz::write_seeds;

fuzz_target!(init: write_seeds(seeds), |input: &[u8]| vk_precompile::fuzz_stored(input));

/// Each file that a start saves, with its header, without it, and without its first frame's too.
fn seeds() -> Vec<Vec<u8>> {
    let (folder, mock) = (
        tempfile::tempdir().unwrap(),
        MockDriver::new(Model::new(Persona::Plain)),
    );
    let config = Config {
        state_dir: Some(folder.path().into()),
        ..Config::default()
    };
    let precompiler = Precompiler::new(mock.device(), config).unwrap();
    let translated = Program::translated(1, 1, || Ok(samples::power().words()?.to_vec()));
    for exponent in 0..3 {
        let description =
            samples::compute(exponent).with_programs(std::slice::from_ref(&translated));
        precompiler.submit(description).get().unwrap();
    }
    precompiler.shutdown(Duration::from_secs(60)).unwrap();

    let mut seeds = Vec::new();
    for file in std::fs::read_dir(&folder).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        seeds.extend(
            [0, 24, 32]
                .iter()
                .filter_map(|&skip| Some(bytes.get(skip..)?.to_vec())),
        );
    }
    // Prediction reads the interface of each saved program.
    for stage in samples::triangle_stages() {
        seeds.push(bytemuck::pod_collect_to_vec(
            &stage.program().unwrap().words().unwrap(),
        ));
    }
    seeds
}
