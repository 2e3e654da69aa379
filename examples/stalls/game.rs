//! A small host: a precompiler on the mock or the real driver, and programs to give it.

use std::cell::Cell;
use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use ash::vk;
use vk_precompile::description::{Binding, Object, PipelineLayout, SetLayout, Stage};
use vk_precompile::sim::{Fault, MockDriver, Model, Persona, ProgramCost};
use vk_precompile::vulkan::Device;
use vk_precompile::{Config, Description, Pipeline, Precompiler, Program, Request};

use vk_precompile::generate::Shader;

pub type Switches = &'static [(&'static str, &'static str)];

/// The modelled Mac. The memory gate is off, since it would read this machine and not the model.
const MODEL_MACHINE: Switches = &[
    ("RX_VK_WORKERS", "16"),
    ("RX_VK_CONNECTIONS", "8"),
    ("RX_VK_GIANT_ROOM_MB", "0"),
];
const REAL_MACHINE: Switches = &[
    ("RX_VK_WORKERS", "2"),
    ("RX_VK_COMPILER_SERVICE", "1"),
    ("RX_VK_GIANT_ROOM_MB", "0"),
];

/// The size by which the model tells the heavy programs from other giants.
const HEAVY_WORDS: usize = 110_000;

/// Longer than anything that ends takes, even on a busy machine.
pub const LONG: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Driver {
    Model,
    Real,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Ordinary,
    /// On the model it takes the stall's time for a giant; on a real driver, about a second.
    Giant,
    /// A giant that a real driver compiles quickly.
    QuickGiant,
    /// On the model it holds 18 of the 64 GB.
    Heavy,
    /// A heavy compile that hangs on the model, and takes some seconds on a real driver.
    Endless,
}

pub struct Game {
    pub precompiler: Precompiler,
    pub mock: Option<MockDriver>,
    /// New at each run, so that no driver's disk cache has the programs.
    seed: Cell<u64>,
}

impl Game {
    pub fn start(
        driver: Driver,
        giant_time: Duration,
        switches: Switches,
        trace: Option<PathBuf>,
    ) -> Result<Self, Box<dyn Error>> {
        let mock = (driver == Driver::Model).then(|| MockDriver::new(model(giant_time)));
        let (device, machine) = match &mock {
            Some(mock) => (mock.device(), MODEL_MACHINE),
            None => (Device::headless()?, REAL_MACHINE),
        };
        let mut config = Config {
            trace,
            ..Config::default()
        };
        for (switch, value) in machine.iter().chain(switches) {
            config.set(switch, value)?;
        }
        let seed = Cell::new(SystemTime::UNIX_EPOCH.elapsed()?.as_micros() as u64);
        Ok(Self {
            precompiler: Precompiler::new(device, config)?,
            mock,
            seed,
        })
    }

    pub fn program(&self, kind: Kind) -> Vec<u32> {
        let seed = self.seed.replace(self.seed.get() + 1);
        match kind {
            Kind::Ordinary => Shader::compute(seed, 400),
            Kind::Giant => Shader::giant(seed).with_calls(8),
            Kind::QuickGiant => Shader::giant(seed),
            Kind::Heavy => Shader::compute(seed, HEAVY_WORDS + 1000).with_private_bytes(16 << 10),
            Kind::Endless if self.mock.is_some() => endless(),
            Kind::Endless => Shader::heavy(seed).with_calls(16),
        }
        .spirv()
    }

    pub fn requests(&self, count: usize, kind: Kind) -> Vec<Request> {
        let buffer = Binding::new(
            0,
            vk::DescriptorType::STORAGE_BUFFER,
            vk::ShaderStageFlags::COMPUTE,
        );
        let layout = Object::from(PipelineLayout::new([SetLayout::new([buffer])]));
        let request = |index| {
            let stage = Stage::compute(Program::new(self.program(kind)));
            Request::from(Description::compute(stage, &layout)).named(format!("{kind:?} {index}"))
        };
        (0..count).map(request).collect()
    }

    pub fn submit(&self, count: usize, kind: Kind) -> Vec<Pipeline> {
        let requests = self.requests(count, kind).into_iter();
        requests
            .map(|request| self.precompiler.submit(request))
            .collect()
    }

    /// Waits until giants have every connection, or it is plain that they will not.
    pub fn let_giants_start(&self) {
        let full = |mock: &MockDriver| mock.compiler().in_flight() >= 8;
        poll(Duration::from_millis(1500), || {
            self.mock.as_ref().is_some_and(full)
        });
    }

    pub fn reach_play(&self) {
        self.precompiler.wait_for_handoff(LONG);
        self.precompiler.present();
    }

    /// Lets a trace show what is built behind the game.
    pub fn linger(&self) {
        if self.precompiler.config().trace.is_some() {
            self.precompiler.wait_for_all(LONG);
        }
    }

    /// What is left on the model is killed, not waited for.
    pub fn quit(self) -> Result<(), Box<dyn Error>> {
        if let Some(mock) = &self.mock {
            while self
                .precompiler
                .shutdown(Duration::from_millis(10))
                .is_err()
            {
                mock.compiler().kill_service();
            }
        }
        Ok(self.precompiler.shutdown(LONG)?)
    }
}

/// Whether `done` came to hold within `patience`.
pub fn poll(patience: Duration, done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !done() && start.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(5));
    }
    done()
}

fn endless() -> Shader {
    Shader::heavy(0)
}

fn model(giant_time: Duration) -> Model {
    let endless = Program::new(endless().spirv()).key();
    let costs = move |_, words: &[u32]| match words.len() {
        HEAVY_WORDS.. => ProgramCost::of(giant_time).holding(18 << 30),
        100_000.. => ProgramCost::of(giant_time).holding(2 << 30),
        _ => ProgramCost::mean(),
    };
    Model::new(Persona::MoltenVk)
        .costs(costs)
        .faults(move |compile| (compile.programs == [endless]).then_some(Fault::Hangs))
}
