//! `replay` on a driver that crashes and hangs, which the model's layer plays.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use vk_precompile::description::{Description, Program, Stage};

use crate::generate::Shader;
use crate::harness::{Folder, Ran, compute, layout, name, small};
use crate::support::{metal_layer, wait_until};

fn crasher() -> Program {
    Program::new(Shader::compute(99, 500).spirv())
}

fn crashing(variant: u32) -> Description {
    Description::compute(Stage::compute(crasher()).constant(0, variant), layout())
}

/// A giant, which takes a day here.
fn hanging(seed: u64) -> Description {
    compute(Shader::compute(seed, 110_000))
}

fn replay(folder: &Folder, arguments: &str) -> Command {
    let mut command = folder.command(&format!("replay --json --workers 4 {arguments}"));
    command.envs(metal_layer()).envs([
        ("METAL_MODEL_CRASHER", &*format!("{:x}", crasher().key())),
        ("METAL_MODEL_GIANT_S", "86400"),
        ("METAL_MODEL_GIANT_MB", "1"),
        ("METAL_MODEL_HOLLOW", "1"),
        ("METAL_MODEL_COSTS", "mean"),
        ("METAL_MODEL_SPEED", "10"),
        // Giants then run together, whatever memory the machine has.
        ("RX_VK_GIANT_WORDS", "0"),
    ]);
    command
}

#[track_caller]
fn assert_named(ran: &Ran, culprits: &[Description], reason: &str) {
    for culprit in culprits {
        let lines = ran.logged(&name(culprit));
        assert!(lines.iter().any(|line| line.contains(reason)), "{ran:?}");
    }
}

#[test]
fn each_crash_is_named_and_the_rest_is_built() {
    let (innocent, culprits) = (
        Vec::from_iter((0..20).map(small)),
        [0, 1, 2, 3, 4].map(crashing),
    );
    for flags in [
        "",
        "--first list.foz",
        "--state-dir state --trace trace.json",
    ] {
        let folder = Folder::new();
        folder.archive(
            "a.foz",
            innocent[..10]
                .iter()
                .chain(&culprits)
                .chain(&innocent[10..]),
        );
        folder.archive("list.foz", [&innocent[3], &culprits[1], &innocent[15]]);
        let ran = Ran::of(&mut replay(&folder, &format!("a.foz {flags}")));
        assert_eq!(ran.tally(), [20, 5, 0], "{flags}: {ran:?}");
        assert_named(&ran, &culprits, "SIGABRT");
    }
}

#[test]
fn each_hang_is_named_and_the_rest_is_built() {
    let (folder, culprits) = (Folder::new(), [1, 2].map(hanging));
    folder.archive(
        "a.foz",
        culprits.iter().chain(&[small(1), crashing(0), small(2)]),
    );
    let ran = Ran::of(&mut replay(&folder, "a.foz --timeout 1.5"));
    assert_eq!(ran.tally(), [2, 3, 0], "{ran:?}");
    assert_named(&ran, &culprits, "--timeout of 1.5s");
}

#[test]
fn the_saved_cache_gets_what_dead_children_built() {
    let (folder, innocent) = (Folder::new(), Vec::from_iter((0..4).map(small)));
    folder.archive("a.foz", innocent.iter().chain([&hanging(1)]));
    let mut command = replay(
        &folder,
        "a.foz --timeout 2 --state-dir state --trace trace.json",
    );
    let ran = Ran::of(command.env("RX_VK_PCACHE_LOAD", "1"));
    assert_eq!(ran.tally(), [4, 1, 0]);
    let by_the_last_child = fs::read_to_string(folder.path("trace.json")).unwrap();
    assert!(
        innocent
            .iter()
            .all(|it| by_the_last_child.contains(&name(it)))
    );
}

#[test]
fn on_metal_it_says_whose_cache_it_warmed() {
    let folder = Folder::new();
    folder.archive("a.foz", [&small(1)]);
    let ran = folder.run_with(&metal_layer(), "replay a.foz");
    assert!(
        ran.stdout.contains("a shader cache for each app"),
        "{ran:?}"
    );
    assert_eq!(
        Ran::of(&mut replay(&folder, "a.foz")).json(0)["cache_is_per_app"],
        true
    );
    assert_eq!(
        folder.run("replay a.foz --json").json(0)["cache_is_per_app"],
        false
    );
}

/// A replay that has printed a line of progress and is stuck in a compile, and its child's id.
fn stuck(command: &mut Command) -> (Child, i32) {
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut supervisor = command.spawn().unwrap();
    let mut log = BufReader::new(supervisor.stderr.as_mut().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("% done: 1 of 2 pipelines")));
    let children = format!("/proc/{0}/task/{0}/children", supervisor.id());
    let child = fs::read_to_string(children).unwrap().trim().parse();
    (supervisor, child.unwrap())
}

fn half_of_it_hangs() -> Folder {
    let folder = Folder::new();
    folder.archive("a.foz", [&small(1), &hanging(1)]);
    folder
}

fn signal(process: i32, signal: i32) {
    // SAFETY: it takes no pointers, and the process is one that this test started.
    assert_eq!(unsafe { libc::kill(process, signal) }, 0);
}

/// The fields of a `stat` file from the state on.
fn stat(folder: impl AsRef<std::path::Path>) -> Vec<String> {
    let text = fs::read_to_string(folder.as_ref().join("stat")).unwrap_or_default();
    let (_, fields) = text.rsplit_once(") ").unwrap_or_default();
    fields.split_whitespace().map(String::from).collect()
}

fn is_gone(process: i32) -> bool {
    (stat(format!("/proc/{process}")).first()).is_none_or(|state| state == "Z")
}

#[test]
fn an_interruption_ends_even_a_child_that_cannot_answer() {
    let folder = half_of_it_hangs();
    let (supervisor, child) = stuck(&mut replay(&folder, "a.foz"));
    signal(child, libc::SIGSTOP);
    signal(supervisor.id() as i32, libc::SIGTERM);
    let json = Ran::from(supervisor.wait_with_output().unwrap()).json(130);
    assert!(json["built"] == 1 && json["unfinished"] == 1, "{json}");
    assert!(is_gone(child));
}

#[test]
fn the_child_ends_when_the_command_is_killed() {
    let folder = half_of_it_hangs();
    let (mut supervisor, child) = stuck(&mut replay(&folder, "a.foz"));
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();
    wait_until("the child is gone", || is_gone(child));
}

#[test]
fn compiles_run_at_a_lower_priority_only_on_request() {
    let nice = |folder| stat(folder)[16].parse::<i32>().unwrap();
    let (folder, own) = (half_of_it_hangs(), nice("/proc/self".into()));
    for (qos, step) in [("", 0), ("utility", 10)] {
        let (mut supervisor, child) = stuck(replay(&folder, "a.foz").env("RX_VK_COMPILE_QOS", qos));
        let threads = fs::read_dir(format!("/proc/{child}/task")).unwrap();
        let workers = threads
            .map(|thread| thread.unwrap().path())
            .filter(|thread| {
                fs::read_to_string(thread.join("comm"))
                    .is_ok_and(|name| name.starts_with("vk-compile"))
            });
        let lowest = workers.map(nice).max();
        supervisor.kill().unwrap();
        supervisor.wait().unwrap();
        assert_eq!(lowest, Some((own + step).min(19)), "{qos:?}");
    }
}

#[test]
fn under_a_limit_no_address_space_is_held_in_reserve() {
    let folder = half_of_it_hangs();
    let mut command = replay(&folder, "a.foz");
    let limit = libc::rlimit {
        rlim_cur: 8 << 30,
        rlim_max: 8 << 30,
    };
    // SAFETY: the closure makes one system call, with a valid pointer.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_AS, &limit) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        })
    };
    let (mut supervisor, child) = stuck(&mut command);
    let maps = fs::read_to_string(format!("/proc/{child}/maps")).unwrap();
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();
    for line in maps.lines() {
        let (range, access) = line.split_once(' ').unwrap();
        let (start, end) = range.split_once('-').unwrap();
        let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
        let most = if access.starts_with("---") {
            16 << 20
        } else {
            256 << 20
        };
        assert!(end - start < most, "{line}");
    }
}
