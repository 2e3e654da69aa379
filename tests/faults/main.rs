//! The faults that players meet, through the public API. docs/reliability.md lists the promises.
#![cfg(target_os = "linux")]

mod host_code;
mod limits;
mod memory;
mod play;
mod quitting;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::RwLock;
use testkit as support;
use testkit::counting;
use testkit::harness;
use testkit::raw;
use vk_precompile::description::{Object, PipelineLayout, Stage};
use vk_precompile::generate;
use vk_precompile::sim::{MockDriver, Model, Persona};
use vk_precompile::{Config, Description, Precompiler, Program};

use generate::Shader;

#[global_allocator]
static ALLOCATOR: counting::Counting = counting::Counting;

/// Far longer than any wait here should take, on a busy machine too.
const LONG: Duration = Duration::from_secs(60);
/// The pipelines of a large game.
const LARGE_GAME: u32 = 42_000;
const NO_ENV: [(&str, &str); 0] = [];

fn start(model: Model, config: Config) -> (MockDriver, Precompiler) {
    let mock = MockDriver::new(model);
    let precompiler = Precompiler::new(mock.device(), config).unwrap();
    (mock, precompiler)
}

fn workers(count: usize) -> Config {
    Config {
        workers: Some(count),
        ..Config::default()
    }
}

#[track_caller]
fn shut_down_cleanly(precompiler: &Precompiler, mock: &MockDriver) {
    precompiler.shutdown(LONG).unwrap();
    assert_eq!(mock.misuses_and_leaks(), [""; 0]);
}

/// A small pipeline with a program of its own, made quickly.
fn numbered(number: u32) -> Description {
    static WORDS: LazyLock<Vec<u32>> = LazyLock::new(|| Shader::compute(0, 300).spirv());
    static LAYOUT: LazyLock<Object<PipelineLayout>> = LazyLock::new(|| harness::layout().into());
    let mut words = WORDS.clone();
    // The header's word for the tool that made the module.
    words[2] = number;
    Description::compute(Stage::compute(Program::new(words)), &*LAYOUT)
}

fn giant(seed: u64) -> Description {
    harness::compute(Shader::giant(seed))
}

fn program_key(description: &Description) -> u64 {
    description.stages()[0].program().unwrap().key()
}

/// Keeps compiles in the driver for as long as `lock` is held for writing.
#[derive(Default)]
struct Gate {
    lock: RwLock<()>,
    arrived: AtomicUsize,
}

impl Gate {
    fn pass(&self) {
        self.arrived.fetch_add(1, Relaxed);
        drop(self.lock.read());
    }

    fn wait_for(&self, arrivals: usize) {
        support::wait_until("compiles to start", || {
            self.arrived.load(Relaxed) >= arrivals
        });
    }

    /// A MoltenVK whose compiles of the programs that `stops` picks come to this gate.
    fn model(self: &Arc<Self>, stops: impl Fn(u64) -> bool + Send + Sync + 'static) -> Model {
        let gate = self.clone();
        Model::new(Persona::MoltenVk).faults(move |compile| {
            if stops(compile.programs[0]) {
                gate.pass();
            }
            None
        })
    }
}

/// Limits the calling process's address space. Safe to call between `fork` and `exec`.
fn limit_memory(bytes: u64) -> std::io::Result<()> {
    let limit = libc::rlimit {
        rlim_cur: bytes,
        rlim_max: bytes,
    };
    // SAFETY: `limit` is valid for the call.
    match unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}
