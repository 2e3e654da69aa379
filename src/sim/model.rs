//! How a driver on the model is set up.

use ash::vk;

use super::machine::{Machine, ProgramCost};

/// The driver that the model passes itself off as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Persona {
    /// MoltenVK, with its locks, its failed libraries and its error messages.
    MoltenVk,
    /// A driver that compiles in the process: no locks, no memory of failures, no messages.
    Plain,
}

/// One pipeline that is about to be compiled.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Compile<'a> {
    /// How many compiles began before it.
    pub index: u64,
    /// For each stage, the key that [`Program::new`](crate::description::Program::new) gives its words.
    pub programs: &'a [u64],
    /// The cache that the caller passed.
    pub cache: vk::PipelineCache,
}

/// Something that goes wrong with a compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Its first request kills the service, and every compile that is running with it.
    ServiceDies,
    /// Its first request keeps its connection and its lock until the service dies.
    Hangs,
    /// The program cannot be compiled, now or ever.
    Refused,
    /// The call returns this code at once.
    Returns(vk::Result),
}

type Costs = dyn Fn(u64, &[u32]) -> ProgramCost + Send + Sync;
type Faults = dyn Fn(&Compile) -> Option<Fault> + Send + Sync;

/// The settings of a driver on the model.
pub struct Model {
    pub(super) persona: Persona,
    pub(super) machine: Machine,
    pub(super) speed: f64,
    pub(super) costs: Box<Costs>,
    pub(super) faults: Box<Faults>,
}

impl Model {
    /// A driver on the default machine, in which nothing takes time or goes wrong.
    pub fn new(persona: Persona) -> Self {
        Self {
            persona,
            machine: Machine::default(),
            speed: 1.0,
            costs: Box::new(|_, _| ProgramCost::default()),
            faults: Box::new(|_| None),
        }
    }

    /// Sets the machine.
    pub fn machine(self, machine: Machine) -> Self {
        Self {
            machine: Machine {
                connections: machine.connections.max(1),
                ..machine
            },
            ..self
        }
    }

    /// Sets how many of the model's seconds pass in a real one, from 0.001 to a million.
    pub fn speed(self, speed: f64) -> Self {
        Self {
            speed: if speed.is_nan() {
                1.0
            } else {
                speed.clamp(1e-3, 1e6)
            },
            ..self
        }
    }

    /// Gives each program its cost, from its key and its words.
    pub fn costs(self, costs: impl Fn(u64, &[u32]) -> ProgramCost + Send + Sync + 'static) -> Self {
        Self {
            costs: Box::new(costs),
            ..self
        }
    }

    /// Decides the fate of each compile. It runs on the compiling thread with no lock held, so it
    /// may also block or end the process. It must not panic, since it runs inside a Vulkan call.
    pub fn faults(
        self,
        faults: impl Fn(&Compile) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        Self {
            faults: Box::new(faults),
            ..self
        }
    }
}
