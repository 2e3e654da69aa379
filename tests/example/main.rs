//! Runs the headless examples under the validation layer, and reads their logs.

use std::process::Command;

/// All that the example wrote, after a clean run. Cargo builds it again only if it is out of date.
fn log_of(example: &str, switches: &[(&str, &str)]) -> String {
    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--example", example])
        .envs(switches.iter().copied())
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .env("VK_LOADER_DEBUG", "layer")
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{log}");
    assert!(
        log.contains("Inserted device layer \"VK_LAYER_KHRONOS_validation\""),
        "not validated:\n{log}"
    );
    assert!(
        !log.contains("Vulkan reports") && !log.contains("Validation Error"),
        "{log}"
    );
    log
}

fn log_of_game_start(switches: &[(&str, &str)]) -> String {
    let log = log_of("game_start", switches);
    assert!(
        log.contains("frames were right to the bit") && log.contains("110 built, 0 failed"),
        "{log}"
    );
    log
}

#[test]
fn the_minimal_host_gets_its_pipeline() {
    let log = log_of("minimal", &[]);
    assert!(log.contains("for a draw: Some("), "{log}");
}

#[test]
fn the_service_rules_hold_bound_and_pass_giants() {
    let log = log_of_game_start(&[
        ("RX_VK_COMPILER_SERVICE", "1"),
        ("RX_VK_WORKER_CACHES", "1"),
        // Neither a small machine nor a slow one may decide when a giant starts.
        ("RX_VK_GIANT_ROOM_MB", "0"),
        ("RX_VK_GIANT_HOLD_S", "3600"),
    ]);
    let (before, after) = log
        .split_once("giants may start: the first frame")
        .expect(&log);
    let starts = |part: &'_ str| -> Vec<String> {
        part.lines()
            .filter(|line| line.contains(" starts: "))
            .map(Into::into)
            .collect()
    };

    assert!(
        before.contains("giants are held until the first frame"),
        "{log}"
    );
    let (loading, title) = before.split_once("hand-off after").expect(&log);
    assert!(starts(loading).is_empty(), "{log}");
    assert!(
        title.contains("a dispatch is blocked on \"cloth\""),
        "{log}"
    );
    assert!(
        matches!(&starts(title)[..], [only] if only.contains("\"cloth\"")),
        "{log}"
    );

    let in_flight = |line: &String| -> Option<u32> {
        line.split_once(" starts: ")?
            .1
            .split(' ')
            .next()?
            .parse()
            .ok()
    };
    let behind = starts(after);
    assert_eq!(behind.len(), 7, "{log}");
    assert_eq!(behind.iter().filter_map(in_flight).max(), Some(4), "{log}");
    let heavy = behind.iter().find(|line| line.contains("heavy giant"));
    assert_eq!(heavy.and_then(in_flight), Some(1), "{log}");
}

#[test]
fn the_defaults_run_clean() {
    let log = log_of_game_start(&[]);
    assert!(log.contains("hand-off after"), "{log}");
}
