//! Tests of the real runtime that need their own clock, memory readings or thread failures.

use crate::generate;
#[cfg(shuttle)]
mod interleavings;
#[cfg(not(shuttle))]
mod lives;
#[cfg(not(shuttle))]
mod machine;
#[cfg(not(shuttle))]
mod seeded;
#[cfg(shuttle)]
pub(super) mod shuttle_locks;

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::{Hooks, Precompiler, Request};
use crate::description::{Binding, PipelineLayout, SetLayout, Stage};
use crate::sim::MockDriver;
use crate::{Config, Description, Program};

/// Far longer than any wait here should take, on a busy machine too.
const LONG: Duration = Duration::from_secs(60);
const GIANT_WORDS: u32 = 700;

fn words(seed: u64, is_giant: bool) -> Arc<[u32]> {
    let size = if is_giant { GIANT_WORDS + 200 } else { 300 };
    generate::Shader::compute(seed, size as usize)
        .spirv()
        .into()
}

fn compute(program: Program) -> Description {
    let (kind, stage) = (
        vk::DescriptorType::STORAGE_BUFFER,
        vk::ShaderStageFlags::COMPUTE,
    );
    let layout = PipelineLayout::new([SetLayout::new([Binding::new(0, kind, stage)])]);
    Description::compute(Stage::compute(program), layout)
}

/// A host's closure that calls `first` and then compiles `words`.
fn closure(
    mock: &Arc<MockDriver>,
    words: Arc<[u32]>,
    first: impl Fn() + Send + Sync + 'static,
) -> Request {
    let (mock, program) = (mock.clone(), Program::new(words.clone()));
    // SAFETY: the pipeline is a new one of the mock's.
    unsafe {
        Request::closure(program.key(), [program], move |cache| {
            first();
            mock.compile(cache, &words)
        })
    }
}

fn config(workers: usize) -> Config {
    Config {
        workers: Some(workers),
        giant_words: GIANT_WORDS,
        stack_bytes: 1 << 20,
        ..Config::default()
    }
}

/// Hooks that do not depend on this machine's memory.
fn hooks() -> Hooks {
    Hooks {
        memory: Box::new(|| None),
        ..Hooks::default()
    }
}

#[track_caller]
fn shut_down_cleanly(precompiler: &Precompiler, mock: &MockDriver) {
    precompiler.shutdown(LONG).unwrap();
    assert_eq!(mock.misuses_and_leaks(), [""; 0]);
}

/// `VK_PRECOMPILE_FAULT_RUNS` overrides the number of seeds, and `VK_PRECOMPILE_FAULT_SEED` the first.
#[cfg(not(shuttle))]
fn for_each_seed(runs: u64, test: impl Fn(u64, fastrand::Rng) + Sync) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first: u64 = setting("VK_PRECOMPILE_FAULT_SEED", 0);
    let seeds = parking_lot::Mutex::new(first..first + setting("VK_PRECOMPILE_FAULT_RUNS", runs));
    let next = || seeds.lock().next();
    // Games mostly sleep, and running several at once shakes up each one's timing.
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    test(seed, fastrand::Rng::with_seed(seed));
                }
            });
        }
    });
}
