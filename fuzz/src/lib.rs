//! What the fuzz targets share.

pub mod entries;

use std::path::Path;

use vk_precompile::Description;
use vk_precompile::sim::{MockDriver, Model, Persona};

/// Writes a target's first inputs to the folder in `FUZZ_SEEDS`, if that is set.
pub fn write_seeds(make: impl FnOnce() -> Vec<Vec<u8>>) {
    if let Some(folder) = std::env::var_os("FUZZ_SEEDS") {
        for (index, seed) in make().iter().enumerate() {
            std::fs::write(Path::new(&folder).join(format!("seed-{index}")), seed).unwrap();
        }
    }
}

/// Checks and creates the pipeline on the mock driver, which must see no misuse and no leak.
pub fn build(description: &Description) {
    thread_local! {
        static DRIVER: (vk_precompile::Device, MockDriver) = {
            let mock = MockDriver::new(Model::new(Persona::Plain));
            (mock.device(), mock)
        };
    }
    DRIVER.with(|(device, mock)| {
        device.build_for_fuzzing(description);
        assert_eq!(mock.misuses_and_leaks(), [""; 0]);
    });
}
