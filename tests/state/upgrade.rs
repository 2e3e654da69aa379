//! What version 0.1 stored opens whole, although its keys are not today's.
//!
//! That version wrote the files in `version-0.1` on the mock MoltenVK, in two starts. In the first,
//! play used `plain(3)`, `culling(BACK)`, closure 50, sources 0 and 1 of translator 1, and
//! `plain(1)`. `plain(9)` and closure 51 were built but never used, and took 200 ms each. In the
//! second, translator 2 made source 0, and play used its source 2.

use std::fs;
use std::path::Path;
use std::time::Duration;

use ash::vk;
use tempfile::{TempDir, tempdir, tempdir_in};
use testkit::samples;
use vk_precompile::sim::{MockDriver, Model, Persona};
use vk_precompile::{Config, Description, Program};

use crate::hosts::{Game, archived, sorted};
use crate::{LONG, compute, config};

const SAMPLES: &str = "tests/state/version-0.1";

/// One small shader, with this number as that of its generator.
fn words(number: u64) -> Vec<u32> {
    let mut words = samples::power().words().unwrap().to_vec();
    words[2] = number as u32;
    words
}

fn plain(number: u64) -> Description {
    compute(Program::new(words(number)))
}

fn culling(mode: vk::CullModeFlags) -> Description {
    samples::triangle(|state| {
        state.rasterization.as_mut().unwrap().cull_mode = mode;
        let dynamic = &mut state.dynamic.as_mut().unwrap().states;
        dynamic.push(vk::DynamicState::CULL_MODE);
    })
}

/// It fails to build unless its words were saved.
fn saved(source: u64, version: u64) -> Description {
    compute(Program::translated(source, version, || Err("lost".into())))
}

/// The samples, with the stamp of this machine's OS in the device's files.
fn old_folder() -> TempDir {
    let folder = tempdir().unwrap();
    let mock = MockDriver::new(Model::new(Persona::MoltenVk));
    let stamp = mock.device().profile().stamp;
    for file in fs::read_dir(SAMPLES).unwrap().map(Result::unwrap) {
        let mut bytes = fs::read(file.path()).unwrap();
        if file.file_name().to_string_lossy().starts_with("device-") {
            bytes[16..24].copy_from_slice(&stamp.to_le_bytes());
        }
        fs::write(folder.path().join(file.file_name()), bytes).unwrap();
    }
    folder
}

fn start(config: Config) -> Game {
    Game::with(Persona::MoltenVk, config, |_| None)
}

fn program_ids(numbers: &[u64]) -> Vec<u64> {
    let computes = numbers.iter().map(|&it| Program::new(words(it)).key());
    let [vertex, _] = samples::triangle_stages();
    sorted(computes.chain([vertex.program().unwrap().key()]).collect())
}

#[test]
fn the_list_and_the_programs_serve_before_and_after_they_are_rewritten() {
    let folder = old_folder();
    let read = |name| fs::read(folder.path().join(name)).unwrap();
    let mut rewritten = Vec::new();
    for _ in 0..2 {
        let game = start(config(folder.path()));
        game.wait_for_list(5);
        assert_eq!(sorted(game.compiled()), program_ids(&[3, 2000, 1, 2002]));
        let front = culling(vk::CullModeFlags::FRONT);
        for same in [plain(3), front, saved(0, 2), saved(2, 2)] {
            assert_eq!(game.submit(same).outcome().map(|it| it.is_ok()), Some(true));
        }
        assert!(game.is_listed(game.closure(50)) && !game.is_listed(game.closure(51)));
        // Source 1 has yet to be translated anew, so its entry sleeps until the host names it.
        assert!(game.is_listed(saved(1, 2)) && !game.is_listed(saved(7, 2)));
        game.finish();
        rewritten.push(["list.foz", "list.keys"].map(read));
    }
    assert!(rewritten[0] == rewritten[1]);
    assert!(rewritten[0][1] != fs::read(Path::new(SAMPLES).join("list.keys")).unwrap());

    let back = culling(vk::CullModeFlags::BACK);
    let in_order = [
        plain(3),
        back,
        saved(0, 1),
        saved(1, 1),
        plain(1),
        saved(2, 2),
    ];
    let list = folder.path().join("list.foz");
    let names = testkit::raw::sound(&testkit::raw::open(&list));
    assert_eq!(archived(&list), in_order.map(|it| it.key()));
    assert_eq!(names, archived(&list));
}

#[test]
fn history_serves_pipelines_that_are_in_no_list() {
    let folder = old_folder();
    let config = Config {
        slow_first: Duration::from_millis(100),
        ..config(folder.path())
    };
    for list in ["list.foz", "list-copy.foz", "list.keys", "list-copy.keys"] {
        fs::remove_file(folder.path().join(list)).unwrap();
    }
    // The second start has them under their new keys.
    for _ in 0..2 {
        let game = start(config.clone());
        game.prewarm(plain(9));
        game.prewarm(game.closure(51));
        game.prewarm(plain(8));
        assert!(game.wait_for_handoff(LONG));
        // The title passes over the two that were slow.
        assert_eq!(game.progress().total, 1);
        assert_eq!(game.finish().len(), 3);
    }
}

#[test]
fn its_lists_serve_as_seeds() {
    let folder = tempdir().unwrap();
    let seeds = |name: &str| {
        // Each by itself, since an archive brings the keys beside it.
        let seed = tempdir_in(&folder).unwrap().keep().join(name);
        fs::copy(Path::new(SAMPLES).join(name), &seed).unwrap();
        start(Config {
            seed_lists: vec![seed],
            predict: Duration::ZERO,
            ..Config::default()
        })
    };
    let game = seeds("list.foz");
    assert!(game.wait_for_all(LONG));
    game.play(saved(2, 2));
    game.play(plain(3));
    assert_eq!(
        sorted(game.finish()),
        program_ids(&[3, 1000, 1001, 1, 2002])
    );

    let game = seeds("list.keys");
    assert!(game.is_listed(game.closure(50)) && game.is_listed(plain(3)));
    assert!(game.is_listed(culling(vk::CullModeFlags::BACK)) && game.is_listed(saved(1, 3)));
    assert!(!game.is_listed(plain(9)));
    game.finish();
}
