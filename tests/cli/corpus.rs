//! `replay` on recorded archives and real compute shaders, on each driver, under validation.

use std::fs;
use std::path::Path;

use crate::harness::{Folder, Ran, VALIDATION, VALIDATION_ERROR};
use crate::support::{Driver, corpus};

/// The archives whose recorded SPIR-V is itself invalid, and words of the layer's complaints.
/// `fossilize-replay --enable-validation` draws the same ones.
const RECORDED_FAULTS: [(&str, &[&str]); 7] = [
    ("computeraytracing", &["OpArrayLength"]),
    (
        "deferredmultisampling",
        &["OriginLowerLeft", "After specialization was applied"],
    ),
    ("deferredshadows", BUILT_IN_BLOCKS_DIFFER),
    ("distancefieldfonts", WRITTEN_FOR_OPENGL),
    ("gears", WRITTEN_FOR_OPENGL),
    ("tessellation", BUILT_IN_BLOCKS_DIFFER),
    ("vulkanscene", WRITTEN_FOR_OPENGL),
];
const WRITTEN_FOR_OPENGL: &[&str] = &["OriginLowerLeft", "VertexId"];
const BUILT_IN_BLOCKS_DIFFER: &[&str] = &["builtin block differ", "Mismatch in BuiltIn blocks"];

fn replay(driver: Driver, archive: &Path) -> Ran {
    let folder = Folder::new();
    Ran::of(
        folder
            .command("replay --json")
            .arg(archive)
            .envs(driver.env())
            .envs([VALIDATION]),
    )
}

/// Each archive gives what Fossilize builds of it, which is in this column of the corpus's table.
fn check_fossils(driver: Driver, column: &str) {
    let table = fs::read_to_string(corpus("fossils/expected.tsv")).unwrap();
    let mut rows = table.lines().map(|row| row.split('\t').collect::<Vec<_>>());
    let column = rows
        .next()
        .unwrap()
        .iter()
        .position(|title| *title == column)
        .unwrap();
    let mut built = 0;
    for row in rows {
        let (file, expected) = (row[0], row[column].parse().unwrap());
        let ran = replay(driver, &corpus("fossils").join(file));
        assert_eq!(ran.tally(), [expected, 0, 0], "{file}: {}", ran.stderr);
        let (errors, warnings): (Vec<_>, Vec<_>) = ran
            .logged("WARN")
            .into_iter()
            .partition(|line| line.contains(VALIDATION_ERROR));
        assert_eq!(
            warnings.len(),
            usize::from(file.starts_with("texture3d")),
            "{file}: {warnings:?}"
        );
        let recorded = RECORDED_FAULTS
            .iter()
            .filter(|(name, _)| file.split('.').next() == Some(name));
        let faults: Vec<_> = recorded.flat_map(|(_, faults)| *faults).collect();
        for error in &errors {
            assert!(
                faults.iter().any(|fault| error.contains(*fault)),
                "{file}: {error}"
            );
        }
        // So the layer was loaded, and the list excuses no more than it must.
        assert_eq!(errors.is_empty(), faults.is_empty(), "{file}");
        built += expected;
    }
    assert_eq!(built, 211);
}

fn check_ggml(driver: Driver) {
    let ran = replay(driver, &corpus("ggml/ggml-80.foz"));
    assert_eq!(ran.tally(), [80, 0, 0]);
    assert_eq!(ran.logged(VALIDATION_ERROR), [""; 0]);
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS"]
fn recorded_archives_build_on_lavapipe() {
    check_fossils(Driver::Default, "built_lavapipe");
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS and VK_PRECOMPILE_RADV_ICD"]
fn recorded_archives_build_on_radv() {
    check_fossils(Driver::Radv, "built_radv_navi21");
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS"]
fn ggml_builds_on_lavapipe() {
    check_ggml(Driver::Default);
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS and VK_PRECOMPILE_RADV_ICD"]
fn ggml_builds_on_radv() {
    check_ggml(Driver::Radv);
}

#[test]
#[ignore = "needs VK_PRECOMPILE_CORPUS"]
fn a_list_and_a_recording_agree_on_a_pipeline_that_they_name_differently() {
    let (folder, recording) = (
        Folder::new(),
        corpus("fossils/bloom.f93c6e96adcd7946.1.foz"),
    );
    assert_eq!(
        Ran::of(folder.command("merge list.foz --json").arg(&recording)).json(0)["pipelines"],
        6
    );
    assert_eq!(
        Ran::of(
            folder
                .command("replay --json --first list.foz")
                .arg(recording)
        )
        .tally(),
        [6, 0, 0]
    );
}
