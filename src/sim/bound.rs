//! A time that no scheduler can beat.

use std::time::Duration;

use rustc_hash::FxHashSet;

use super::machine::{Machine, ProgramCost};

/// Sums the requests that any schedule must make: each library once, and each pipeline's
/// specializations and state compile.
#[derive(Default)]
pub(super) struct Bound {
    machine: Machine,
    programs: FxHashSet<u64>,
    work_s: f64,
    byte_seconds: f64,
    /// Requests that need over half the memory, no two of which can overlap.
    exclusive_s: f64,
    specialization_s: f64,
    longest_s: f64,
}

impl Bound {
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            ..Self::default()
        }
    }

    pub fn add_pipeline<'a>(
        &mut self,
        programs: impl Iterator<Item = (u64, &'a ProgramCost)> + Clone,
    ) {
        let (state, bytes) = ProgramCost::state_of(programs.clone().map(|(_, cost)| cost));
        self.add_request(state, bytes);
        for (program, cost) in programs {
            if self.programs.insert(program) {
                self.add_request(cost.library, cost.memory_bytes);
            }
            self.add_request(cost.specialization, 0);
            if self.machine.locks {
                self.specialization_s += cost.specialization.as_secs_f64();
            }
            // Other calls may compile a pipeline's libraries side by side, so only one counts.
            self.longest_s = self
                .longest_s
                .max(cost.library.saturating_add(state).as_secs_f64());
        }
    }

    fn add_request(&mut self, time: Duration, bytes: u64) {
        let seconds = time.as_secs_f64();
        self.work_s += seconds;
        self.byte_seconds += seconds * bytes as f64;
        if bytes > self.machine.memory_bytes / 2 {
            self.exclusive_s += seconds;
        }
    }

    pub fn programs(&self) -> usize {
        self.programs.len()
    }

    /// The connections' time, all together.
    pub fn work_s(&self) -> f64 {
        self.work_s
    }

    pub fn seconds(&self) -> f64 {
        let by_connections = self.work_s / self.machine.connections as f64;
        let by_memory = self.byte_seconds / self.machine.memory_bytes as f64;
        [
            by_memory,
            self.exclusive_s,
            self.specialization_s,
            self.longest_s,
        ]
        .into_iter()
        .fold(by_connections, f64::max)
    }
}
