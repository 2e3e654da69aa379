//! Memory under a real limit, and over a long session. Each test has a process of its own.

use std::collections::VecDeque;
use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use ash::vk;
use vk_precompile::archive::Archive;
use vk_precompile::description::{Graphics, PipelineLayout, Stage};
use vk_precompile::sim::{MockDriver, Model, Persona};
use vk_precompile::{Config, Description, Goal, Precompiler, Program};

use crate::counting::heap_growth;
use crate::harness::{Folder, Ran};
use crate::support::{isolated, wait_until};
use crate::{LARGE_GAME, LONG, NO_ENV, Shader, giant, limit_memory, numbered, program_key};
use crate::{shut_down_cleanly, start, workers};

const GIB: u64 = 1 << 30;

/// The heap's growth once the state's writer has worked its queue off too.
fn settled_growth(work: impl FnOnce()) -> isize {
    let pause = || heap_growth(|| std::thread::sleep(Duration::from_secs(1))).1;
    let later = std::iter::repeat_with(pause).take_while(|&bytes| bytes != 0);
    heap_growth(work).1 + later.take(60).sum::<isize>()
}

/// Plays an hour in which five pipelines a second come and go, and returns how much the heap grew
/// in the last fifty minutes.
fn growth_over_an_hour(config: Config, pipeline: impl Fn(u32) -> Description) -> isize {
    let (mock, precompiler) = start(Model::new(Persona::MoltenVk), config);
    let mut held = VecDeque::new();
    let mut play = |minutes: std::ops::Range<u32>| {
        for number in minutes.start * 300..minutes.end * 300 {
            held.push_back(precompiler.submit(pipeline(number)));
            match number % 4 {
                // Released while it is queued or in flight.
                0 => drop(held.pop_back()),
                1 => _ = held[held.len() - 1].try_get(),
                _ => precompiler.present(),
            }
            if held.len() > 100 {
                held.pop_front().unwrap().get().unwrap();
            }
        }
        held.clear();
        assert!(precompiler.wait_for_all(LONG));
        wait_until("the releases", || mock.live(vk::ObjectType::PIPELINE) == 0);
    };
    settled_growth(|| play(0..10));
    let growth = settled_growth(|| play(10..60));
    shut_down_cleanly(&precompiler, &mock);
    growth
}

/// Less than eight bytes for each of the 15,000 pipelines, and room for tables that grow in steps.
const FLAT: isize = 100 << 10;

#[test]
fn an_hour_of_new_pipelines_leaves_the_heap_flat() {
    isolated(NO_ENV, || {
        // The model remembers each program that it has seen, so these share theirs.
        let programs: Vec<_> = (0..500).map(numbered).collect();
        let growth = growth_over_an_hour(workers(3), |number| {
            let base = &programs[number as usize % programs.len()];
            Description::compute(base.stages()[0].clone().constant(9, number), base.layout())
        });
        assert!(growth < FLAT, "{growth} bytes");
    });
}

#[test]
fn an_hour_of_returning_pipelines_leaves_the_heap_flat_while_state_is_saved() {
    isolated(NO_ENV, || {
        let folder = Folder::new();
        let config = Config {
            state_dir: Some(folder.path("state")),
            ..workers(3)
        };
        let returning: Vec<_> = (0..1000).map(numbered).collect();
        let growth =
            growth_over_an_hour(config, |number| returning[number as usize % 1000].clone());
        assert!(growth < FLAT, "{growth} bytes");
    });
}

/// Each giant's compile holds 500 MiB of a 1 GiB limit. Returns how many could not get theirs.
fn giants_short_of_memory(ordinary: u32, giant_room_mb: u32) -> usize {
    static SHORT: AtomicUsize = AtomicUsize::new(0);
    let (folder, giants) = (Folder::new(), [1, 2, 3, 4, 5, 6].map(giant));
    let keys = giants.each_ref().map(program_key);
    folder.archive(
        "game.foz",
        &Vec::from_iter((0..ordinary).map(numbered).chain(giants)),
    );
    limit_memory(GIB).unwrap();

    let mock = MockDriver::new(Model::new(Persona::MoltenVk).faults(move |compile| {
        if keys.contains(&compile.programs[0]) {
            let mut memory = Vec::<u8>::new();
            let is_short = memory.try_reserve_exact(500 << 20).is_err();
            SHORT.fetch_add(is_short.into(), Relaxed);
            std::hint::black_box(&memory);
            std::thread::sleep(Duration::from_millis(200));
        }
        None
    }));
    let config = Config {
        goal: Goal::FinishAll,
        giant_room_mb,
        stack_bytes: 8 << 20,
        ..workers(6)
    };
    let precompiler = Precompiler::new(mock.device(), config).unwrap();
    for recorded in Archive::open([folder.path("game.foz")])
        .unwrap()
        .pipelines()
    {
        precompiler.prewarm(recorded.description.unwrap());
    }
    assert!(precompiler.wait_for_handoff(10 * LONG));
    precompiler.present();
    assert!(precompiler.wait_for_all(LONG));
    assert_eq!(precompiler.counters().built, u64::from(ordinary) + 6);
    shut_down_cleanly(&precompiler, &mock);
    SHORT.load(Relaxed)
}

/// glibc reserves 64 MiB of address space for each thread's heap, which would leave no room for
/// even one giant.
const FEW_HEAPS: [(&str, &str); 1] = [("MALLOC_ARENA_MAX", "2")];

#[test]
fn giants_queue_under_a_real_limit() {
    let room = Config::default().giant_room_mb;
    isolated(FEW_HEAPS, || {
        assert_eq!(giants_short_of_memory(100, room), 0)
    });
}

#[test]
fn without_the_memory_gate_the_same_giants_run_out() {
    isolated(FEW_HEAPS, || assert!(giants_short_of_memory(100, 0) > 0));
}

#[test]
#[ignore = "needs a minute in a debug build"]
fn giants_queue_under_a_real_limit_in_a_large_game() {
    let room = Config::default().giant_room_mb;
    isolated(FEW_HEAPS, || {
        assert_eq!(giants_short_of_memory(LARGE_GAME, room), 0)
    });
}

fn replay_within_a_gib(pipelines: impl Iterator<Item = Description>) {
    let (folder, pipelines) = (Folder::new(), Vec::from_iter(pipelines));
    folder.archive("game.foz", &pipelines);
    // As on a machine with sixteen cores, whose stacks alone would fill the limit.
    let mut command = folder.command("replay game.foz --json --workers 16 --state-dir state");
    // SAFETY: it makes one system call.
    unsafe { command.pre_exec(|| limit_memory(GIB)) };
    assert_eq!(
        Ran::of(&mut command).tally(),
        [pipelines.len() as u64, 0, 0]
    );
}

#[test]
fn many_workers_replay_under_a_real_limit() {
    replay_within_a_gib((0..300).map(numbered));
}

/// Debian's lavapipe holds some 400 KB for each of these until it is made to free them.
#[test]
fn graphics_pipelines_do_not_pile_up_in_the_driver() {
    let vertex = Program::new(Shader::vertex(0, 500).spirv());
    replay_within_a_gib((0..3000).map(|seed| {
        let fragment = Program::new(Shader::fragment(seed, 600).spirv());
        Description::graphics(
            [Stage::vertex(vertex.clone()), Stage::fragment(fragment)],
            PipelineLayout::default(),
            Graphics::rendering(&[vk::Format::R8G8B8A8_UNORM]),
        )
    }));
}

#[test]
#[ignore = "needs minutes in a debug build"]
fn a_large_game_replays_on_a_real_driver_under_a_real_limit() {
    replay_within_a_gib((0..LARGE_GAME).map(numbered).chain((0..4).map(giant)));
}
