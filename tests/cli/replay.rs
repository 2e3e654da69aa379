//! `replay` on archives made for each test.

use std::fs;

use ash::vk;
use serde_json::Value;
use vk_precompile::description::{Description, PipelineLayout, Program, Stage};

use crate::generate::Shader;
use crate::harness::*;

/// The first of `pipelines` that each event of the trace names, by when it began.
fn order_in_trace(folder: &Folder, pipelines: &[Description]) -> Vec<usize> {
    let trace: Value =
        serde_json::from_slice(&fs::read(folder.path("trace.json")).unwrap()).unwrap();
    let events = trace
        .get("traceEvents")
        .unwrap_or(&trace)
        .as_array()
        .unwrap();
    let mut order: Vec<_> = (events.iter())
        .filter_map(|event| {
            let named = |pipeline| {
                event["name"]
                    .as_str()
                    .is_some_and(|text| text.contains(&name(pipeline)))
            };
            Some((event["ts"].as_f64()?, pipelines.iter().position(named)?))
        })
        .collect();
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    order.into_iter().map(|(_, index)| index).collect()
}

#[test]
fn everything_is_built_validly_and_nothing_is_kept() {
    let folder = Folder::new();
    folder.archive("a.foz", [&small(1), &graphics(1)]);
    folder.archive("b.foz", [&small(1), &small(2)]);
    for switches in [
        vec![],
        vec![
            ("RX_VK_COMPILER_SERVICE", "1"),
            ("RX_VK_WORKER_CACHES", "1"),
        ],
    ] {
        let ran = folder.run_with(
            &[switches, vec![VALIDATION]].concat(),
            "replay a.foz b.foz --json",
        );
        assert_eq!(ran.tally(), [3, 0, 0]);
        assert_eq!(ran.logged("WARN"), [""; 0]);
        assert!(
            !ran.stderr.contains(['\r', '\x1b']),
            "a bar was drawn into a pipe"
        );
    }
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 2);
    assert!(
        folder
            .run("replay a.foz")
            .stdout
            .contains("2 built, 0 failed, 0 unsupported")
    );
}

/// Without this, a layer that did not load would pass every test of validity.
#[test]
fn the_validation_layers_errors_reach_the_log() {
    let folder = Folder::new();
    let twice = layout()
        .push_constants(vk::ShaderStageFlags::COMPUTE, 4)
        .push_constants(vk::ShaderStageFlags::COMPUTE, 4);
    folder.archive(
        "a.foz",
        [&Description::compute(
            Program::new(Shader::compute(1, 500).spirv()),
            twice,
        )],
    );
    let ran = folder.run_with(&[VALIDATION], "replay a.foz");
    assert!(
        ran.logged(VALIDATION_ERROR)[0].contains("pPushConstantRanges"),
        "{ran:?}"
    );
}

#[test]
fn each_pipeline_that_is_not_built_is_named_with_its_reason() {
    let program = |seed| Program::new(Shader::compute(seed, 500).spirv());
    let too_much = PipelineLayout::push_constants(layout(), vk::ShaderStageFlags::COMPUTE, 1 << 20);
    let unsupported = Description::compute(program(1), too_much);
    let nameless = Description::compute(
        Stage {
            name: c"other".into(),
            ..program(2).into()
        },
        layout(),
    );
    let damaged = small(3);

    let folder = Folder::new();
    folder.archive("a.foz", [&small(4), &unsupported]);
    assert_eq!(folder.run("replay a.foz --json").tally(), [1, 0, 1]);
    folder.archive("a.foz", [&nameless, &damaged]);
    let mut bytes = fs::read(folder.path("a.foz")).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(folder.path("a.foz"), bytes).unwrap();

    let ran = folder.run_with(&[VALIDATION], "replay a.foz --json");
    assert_eq!(ran.tally(), [1, 2, 1]);
    for (pipeline, reason) in [
        (unsupported, "maxPushConstantsSize"),
        (nameless, "entry point"),
        (damaged, "damaged"),
    ] {
        assert!(
            matches!(ran.logged(&name(&pipeline))[..], [line] if line.contains(reason)),
            "{reason}: {ran:?}"
        );
    }
    assert_eq!(ran.logged(VALIDATION_ERROR), [""; 0]);
}

#[test]
fn the_summary_says_why_nothing_could_be_built() {
    let too_much = |seed| {
        let layout = layout().push_constants(vk::ShaderStageFlags::COMPUTE, 1 << 20);
        Description::compute(Program::new(Shader::compute(seed, 500).spirv()), layout)
    };
    let folder = Folder::new();
    folder.archive("a.foz", &[1, 2].map(too_much));
    let summary = folder.run("replay a.foz").stdout;
    for words in [
        "every pipeline is unsupported",
        "for 2 of them",
        "maxPushConstantsSize",
    ] {
        assert!(summary.contains(words), "{summary}");
    }
    folder.archive("a.foz", [&small(1)]);
    assert_eq!(folder.run("replay a.foz").stdout.lines().count(), 1);
}

#[test]
#[ignore = "needs VK_PRECOMPILE_RADV_ICD"]
fn a_gpu_is_picked_by_the_index_or_the_name_that_doctor_shows() {
    let folder = Folder::new();
    folder.archive("a.foz", [&small(1)]);
    let mut both = crate::support::Driver::Radv.env();
    let drivers = std::path::Path::new(&both[0].1).parent().unwrap();
    both[0].1 = drivers.to_owned().into();
    let doctor = folder.run_with(&both, "doctor --json").json(0);
    let names = doctor["devices"].as_array().unwrap();
    assert!(names.len() > 1, "lavapipe is not beside RADV: {names:?}");
    for (index, name) in names.iter().enumerate() {
        let name = name.as_str().unwrap();
        let word = name.split(' ').next().unwrap().to_uppercase();
        for choice in [index.to_string(), word] {
            let ran = folder.run_with(&both, &format!("replay a.foz --device {choice}"));
            assert_eq!(ran.logged(&format!("on {name:?}")).len(), 1, "{ran:?}");
        }
    }
}

#[test]
fn an_empty_archive_is_no_error() {
    let folder = Folder::new();
    folder.archive("a.foz", []);
    assert_eq!(folder.run("replay a.foz --json").tally(), [0; 3]);
    assert_eq!(
        folder.run("replay a.foz --first a.foz --json").tally(),
        [0; 3]
    );
}

#[test]
fn a_list_is_built_first_and_in_its_order() {
    let (folder, pipelines) = (Folder::new(), Vec::from_iter((0..12).map(small)));
    folder.archive("all.foz", &pipelines);
    folder.archive("list.foz", [9, 4, 11].map(|index| &pipelines[index]));
    let ran = folder.run("replay all.foz --first list.foz --workers 1 --trace trace.json --json");
    assert_eq!(ran.tally(), [12, 0, 0]);
    assert_eq!(order_in_trace(&folder, &pipelines)[..3], [9, 4, 11]);
    assert_eq!(ran.logged("hand-off").len(), 1);
}

#[test]
fn the_handoff_waits_for_a_list_whose_objects_are_in_another_archive() {
    let (folder, pipelines) = (Folder::new(), Vec::from_iter((0..4).map(small)));
    folder.archive("all.foz", &pipelines);
    // The last entry is the last pipeline, without its module and its layout.
    let all = fs::read(folder.path("all.foz")).unwrap();
    let last = all
        .windows(8)
        .rposition(|mark| mark == b"766b7032")
        .unwrap();
    fs::write(folder.path("list.foz"), [&all[..16], &all[last..]].concat()).unwrap();
    let ran = folder.run("replay all.foz --first list.foz --workers 1 --trace trace.json --json");
    assert_eq!(ran.tally(), [4, 0, 0]);
    assert_eq!(order_in_trace(&folder, &pipelines)[0], 3);
}

#[test]
fn a_start_builds_its_giant_after_the_first_frame() {
    let folder = Folder::new();
    folder.archive("a.foz", [&compute(Shader::compute(1, 3000)), &small(2)]);
    // Were no frame presented, the hold would outlast the test.
    let switches = [
        ("RX_VK_COMPILER_SERVICE", "1"),
        ("RX_VK_GIANT_WORDS", "2000"),
        ("RX_VK_GIANT_HOLD_PRESENTS", "2"),
    ];
    let ran = folder.run_with(&switches, "replay a.foz --start --json");
    assert_eq!(ran.tally(), [2, 0, 0]);
    let at = |text| {
        ran.stderr
            .find(text)
            .unwrap_or_else(|| panic!("{text}: {ran:?}"))
    };
    assert!(
        at("hand-off") < at("frame was presented")
            && at("frame was presented") < at("starts: 1 in flight")
    );
    assert_eq!(
        folder.run_with(&switches, "replay a.foz").logged("held"),
        [""; 0]
    );
}

#[test]
fn a_flag_wins_over_its_switch() {
    let folder = Folder::new();
    folder.archive("a.foz", [&small(1)]);
    let workers = |arguments| folder.run_with(&[("RX_VK_WORKERS", "5")], arguments).stderr;
    assert!(workers("replay a.foz").contains("5 workers"));
    assert!(workers("replay a.foz --workers 3").contains("3 workers"));
}

#[test]
fn with_warming_off_each_pipeline_is_asked_for() {
    let folder = Folder::new();
    folder.archive("a.foz", [&small(1), &small(2)]);
    assert_eq!(
        folder
            .run_with(&[("RX_VK_NO_WARM", "1")], "replay a.foz --json")
            .tally(),
        [2, 0, 0]
    );
}

#[test]
#[cfg(unix)]
fn ctrl_c_stops_it_and_keeps_what_was_learned() {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    let folder = Folder::new();
    let slow = Program::new(Shader::compute(1, 20_000).with_calls(2).spirv());
    let rest = (0..500)
        .map(|index| Description::compute(Stage::compute(&slow).constant(0, index), layout()));
    folder.archive("list.foz", [&small(1)]);
    folder.archive("all.foz", &Vec::from_iter(rest));

    let mut command = folder.command("replay all.foz --first list.foz --state-dir state --json");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    log.find(|line| line.as_ref().unwrap().contains("hand-off"))
        .unwrap()
        .unwrap();
    // SAFETY: the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);

    let json = Ran::from(child.wait_with_output().unwrap()).json(130);
    let [built, unfinished] = ["built", "unfinished"].map(|member| json[member].as_u64().unwrap());
    assert!(
        built >= 1 && unfinished > 0 && built + unfinished == 501,
        "{json}"
    );
    let mut kept = fs::read_dir(folder.path("state"))
        .unwrap()
        .map(|file| file.unwrap().path());
    assert!(kept.any(|file| file.extension().is_some_and(|end| end == "history")));
}
