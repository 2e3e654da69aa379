//! Each kind of bad input gets one clear line and the right status.

use std::fs;

use crate::harness::{Folder, Ran, small};

#[track_caller]
fn assert_refused(ran: &Ran, words: &[&str]) {
    assert_eq!(
        (ran.code, &*ran.stdout, ran.stderr.lines().count()),
        (Some(2), "", 1),
        "{ran:?}"
    );
    assert!(
        words.iter().all(|word| ran.stderr.contains(word)),
        "{ran:?}"
    );
}

const READERS: [&str; 4] = [
    "replay",
    "replay good.foz --json --first",
    "inspect",
    "merge out.foz",
];

fn folder() -> Folder {
    let folder = Folder::new();
    folder.archive("good.foz", [&small(1)]);
    folder
}

#[test]
fn a_missing_file_is_named() {
    let folder = folder();
    for command in READERS {
        assert_refused(
            &folder.run(&format!("{command} gone.foz")),
            &["gone.foz", "os error 2"],
        );
    }
    assert!(!folder.path("out.foz").exists());
}

#[test]
fn a_file_that_is_no_archive_is_named() {
    let folder = folder();
    fs::write(
        folder.path("text.foz"),
        "some text that is longer than a header",
    )
    .unwrap();
    fs::write(folder.path("empty.foz"), "").unwrap();
    for command in READERS {
        for file in ["text.foz", "empty.foz"] {
            assert_refused(
                &folder.run(&format!("{command} {file}")),
                &[file, "not a Fossilize archive"],
            );
        }
    }
}

#[test]
fn no_driver_stops_only_the_commands_that_need_one() {
    let folder = folder();
    let nowhere = [
        ("VK_ICD_FILENAMES", "none.json"),
        ("VK_DRIVER_FILES", "none.json"),
    ];
    for command in ["replay good.foz", "doctor"] {
        assert_refused(&folder.run_with(&nowhere, command), &["no Vulkan driver"]);
    }
    assert_eq!(
        folder.run_with(&nowhere, "inspect good.foz --json").json(0)["compute"],
        1
    );
}

#[test]
fn a_gpu_that_is_not_there_is_refused_with_those_that_are() {
    let folder = folder();
    let doctor = folder.run("doctor --device 0 --json").json(0);
    assert_eq!(doctor["devices"][0], doctor["device"]);
    let first = format!("0 {}", doctor["device"]);
    for command in ["replay good.foz", "doctor"] {
        for gpu in ["63", "abacus"] {
            assert_refused(
                &folder.run(&format!("{command} --device {gpu}")),
                &[gpu, &first],
            );
        }
    }
}

#[test]
fn a_bad_switch_gets_one_warning_and_the_default_holds() {
    let folder = folder();
    let bad = [("RX_VK_GIANT_COMPILES", "many")];
    let (replay, doctor) = (
        folder.run_with(&bad, "replay good.foz --json"),
        folder.run_with(&bad, "doctor --json"),
    );
    assert_eq!(replay.tally(), [1, 0, 0]);
    assert_eq!(
        doctor.json(0)["switches"]["RX_VK_GIANT_COMPILES"]["value"],
        "4"
    );
    for ran in [replay, doctor] {
        let warnings = ran.logged("WARN");
        assert!(
            matches!(warnings[..], [only] if only.contains("RX_VK_GIANT_COMPILES") && only.contains("whole number")),
            "{ran:?}"
        );
    }
}

#[test]
fn bad_arguments_give_status_2() {
    let folder = folder();
    for arguments in [
        "",
        "replay",
        "replay good.foz --workers 0",
        "replay good.foz --workers 100000",
        "replay good.foz --timeout 0",
        "replay good.foz --timeout inf",
        "merge out.foz",
        "simulate --scenario nowhere --policy fifo",
    ] {
        let ran = folder.run(arguments);
        assert_eq!((ran.code, &*ran.stdout), (Some(2), ""), "{arguments}");
    }
}

#[test]
fn an_output_that_cannot_be_used_is_refused_before_any_work() {
    let folder = folder();
    let before = fs::read(folder.path("good.foz")).unwrap();
    assert_refused(
        &folder.run("replay good.foz --state-dir good.foz"),
        &["--state-dir"],
    );
    assert_refused(
        &folder.run("replay good.foz --trace gone/trace.json"),
        &["--trace", "gone"],
    );
    assert_refused(
        &folder.run("replay good.foz --trace good.foz"),
        &["would overwrite"],
    );
    assert_eq!(fs::read(folder.path("good.foz")).unwrap(), before);
}

#[test]
fn closed_pipes_are_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let folder = folder();
    let mut command = folder.command("replay good.foz");
    let status = command
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .status();
    assert_eq!(status.unwrap().code(), Some(0));
}

#[test]
#[cfg(target_os = "linux")]
fn a_result_that_cannot_be_written_is_an_error() {
    let full = fs::File::create("/dev/full").unwrap();
    assert_refused(
        &Ran::of(folder().command("inspect good.foz").stdout(full)),
        &["could not be written"],
    );
}
