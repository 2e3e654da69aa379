//! `replay` on a driver that ends the process on one pipeline.

use std::os::unix::process::ExitStatusExt;

use crate::harness::{Folder, Ran, name};
use crate::support::metal_layer;
use crate::{numbered, program_key};

#[test]
fn by_the_third_replay_the_crashing_pipeline_is_named_and_every_other_is_built() {
    let (folder, pipelines) = (Folder::new(), Vec::from_iter((0..20).map(numbered)));
    let culprit = &pipelines[7];
    folder.archive("game.foz", &pipelines);

    let mut replay = folder.command("replay game.foz --json --workers 4 --state-dir state");
    replay.envs(metal_layer()).envs([
        ("METAL_MODEL_SPEED", "20"),
        (
            "METAL_MODEL_CRASHER",
            &format!("{:x}", program_key(culprit)),
        ),
    ]);
    for _ in 0..2 {
        let output = replay.output().unwrap();
        assert_eq!(
            output.status.signal(),
            Some(libc::SIGABRT),
            "is the layer built? {output:?}"
        );
    }
    let third = Ran::of(&mut replay);
    assert_eq!(third.tally(), [19, 1, 0]);
    let named = third.logged(&name(culprit));
    assert!(
        named.iter().any(|line| line.contains("set aside")),
        "{}",
        third.stderr
    );
}
