//! `vk-precompile replay` on the real driver under the layer, with no switch set.

use std::path::PathBuf;
use std::process::{Command, Output};

use ash::vk;
use serde_json::Value;
use tempfile::TempDir;
use testkit::metal_layer;
use vk_precompile::archive::Writer;
use vk_precompile::description::{Binding, Object, PipelineLayout, SetLayout, Stage};
use vk_precompile::generate::Shader;
use vk_precompile::{Description, Program};

fn under_the_layer(settings: &[(&str, &str)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_vk-precompile"));
    command
        .envs(metal_layer())
        .env("METAL_MODEL_SPEED", "20")
        .env("METAL_MODEL_COSTS", "mean")
        .envs(settings.iter().copied());
    command
}

fn json(output: &Output) -> Value {
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

fn program(seed: u64) -> Program {
    Program::new(Shader::compute(seed, 300).spirv())
}

/// Each program in `states` pipelines, which differ in their layouts.
fn archive(folder: &TempDir, programs: u64, states: u32) -> PathBuf {
    let path = folder.path().join("game.foz");
    let mut writer = Writer::append(&path).unwrap();
    let buffer = |binding| {
        Binding::new(
            binding,
            vk::DescriptorType::STORAGE_BUFFER,
            vk::ShaderStageFlags::COMPUTE,
        )
    };
    for state in 1..=states {
        let layout = Object::from(PipelineLayout::new([SetLayout::new([
            buffer(0),
            buffer(state),
        ])]));
        for seed in 0..programs {
            writer
                .write(&Description::compute(
                    Stage::compute(program(seed)),
                    &layout,
                ))
                .unwrap();
        }
    }
    writer.sync().unwrap();
    path
}

/// The command's output, and the layer's report.
fn replay(programs: u64, states: u32, settings: &[(&str, &str)]) -> (Output, Value) {
    let folder = TempDir::new().unwrap();
    let report = folder.path().join("report.json");
    let mut command = under_the_layer(settings);
    command
        .args(["replay", "--json", "--workers", "8"])
        .arg(archive(&folder, programs, states));
    let output = command.env("METAL_MODEL_REPORT", &report).output().unwrap();
    let report = std::fs::read(report).unwrap_or_else(|_| panic!("{output:?}"));
    (output, serde_json::from_slice(&report).unwrap())
}

#[test]
fn the_driver_passes_for_moltenvk() {
    let doctor = json(
        &under_the_layer(&[])
            .args(["doctor", "--json"])
            .output()
            .unwrap(),
    );
    assert!(doctor["driver"].as_str().unwrap().contains("MoltenVK"));
    assert_eq!(
        [&doctor["compiler_service"], &doctor["worker_caches"]],
        [true, true]
    );
}

#[test]
fn the_report_counts_pipelines_and_libraries_and_bounds_the_time() {
    let (output, report) = replay(40, 10, &[("METAL_MODEL_HOLLOW", "1")]);
    assert_eq!(
        [
            &json(&output)["built"],
            &report["pipelines"],
            &report["programs"]
        ],
        [400, 400, 40]
    );
    // Without affinity, each of the 8 workers would compile most of them.
    assert!(
        (40..120).contains(&report["library_compiles"].as_u64().unwrap()),
        "{report}"
    );
    let bound_s = report["bound_s"].as_f64().unwrap();
    assert!((bound_s - (40.0 * 0.097 + 400.0 * 0.079) / 8.0 / 20.0).abs() < 1e-6);
    assert!(report["busy_s"].as_f64().unwrap() >= bound_s);
}

#[test]
fn a_program_that_kills_the_service_is_given_up_and_the_rest_are_built() {
    let killer = format!("{:x}", program(3).key());
    let (output, report) = replay(12, 1, &[("METAL_MODEL_KILLER", &killer)]);
    let result = json(&output);
    assert_eq!(
        [
            &result["built"],
            &result["failed"],
            &report["service_deaths"]
        ],
        [11, 1, 4]
    );
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("Compiler encountered an internal error")
    );
}

#[test]
fn a_refused_program_is_not_retried() {
    let refused = format!("{:x}", program(3).key());
    let (output, _) = replay(4, 1, &[("METAL_MODEL_REFUSED", &refused)]);
    let result = json(&output);
    assert_eq!(
        [&result["built"], &result["failed"], &result["retried"]],
        [3, 1, 0]
    );
    assert!(String::from_utf8_lossy(&output.stderr).contains("program_source:"));
}

#[test]
fn a_wrong_setting_is_named() {
    let output = under_the_layer(&[("METAL_MODEL_REPEATS", "free")])
        .arg("doctor")
        .output()
        .unwrap();
    assert!(!output.status.success());
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains(r#"METAL_MODEL_REPEATS is "free", but takes costly or cheap"#)
    );
}
