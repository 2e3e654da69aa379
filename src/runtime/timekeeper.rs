//! The thread that tells the policy the time and the memory, and does what a frame must not.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use tracing::Level;

use super::build::Workshop;
use super::failure::contain;
use super::past;
use super::shared::Shared;
use super::slot::Slot;
use super::sync::mpsc;
use super::worker;
use crate::platform::{Memory, Pressure};
use crate::policy::{MemoryReading, Squeeze, Time, Urgency};

pub(super) enum Message {
    /// The alarm is earlier than it was.
    Wake,
    Log(Level, String),
    Skipped(Arc<Slot>),
    DeviceLost(String),
    WorkerWanted,
    SaveCache,
    Close(Time),
}

pub(super) struct Timekeeper {
    pub shared: Arc<Shared>,
    pub workshop: Arc<Workshop>,
    /// Workers that the policy wants and the system has refused so far.
    pub workers_owed: Cell<usize>,
}

impl Timekeeper {
    /// With nothing in flight there is no alarm, so it does not wake at all.
    pub fn run(self, messages: mpsc::Receiver<Message>) {
        let mut alarm = None;
        loop {
            let left = alarm.map(|alarm| self.shared.time_until(alarm));
            let message = match left {
                None => messages.recv().ok(),
                Some(left) if left.is_zero() => None,
                Some(left) => messages.recv_timeout(left).ok(),
            };
            match message {
                None | Some(Message::Wake) => alarm = self.tick(),
                Some(Message::Close(deadline)) => {
                    // It logs, and the subscriber may panic.
                    return drop(contain(|| self.close(deadline, &messages)));
                }
                Some(message) => self.handle(message),
            }
        }
    }

    fn tick(&self) -> Option<Time> {
        // Ticks keep coming while the stuck task is in flight.
        if self.workers_owed.get() > 0 && self.add_worker().is_ok() {
            self.workers_owed.update(|owed| owed - 1);
        }
        let shared = &*self.shared;
        let mut state = shared.state.lock();
        if state.policy.wants_memory(shared.now()) {
            drop(state);
            let memory = (shared.hooks.memory)().map(reading);
            state = shared.state.lock();
            state.policy.set_memory(memory, shared.now());
        }
        let now = shared.now();
        // No deadline is earlier than this, so the step sends us no message.
        state.alarm = Some(Time::ZERO);
        state.step(shared, now);
        state.alarm = state.policy.next_deadline(now);
        state.alarm
    }

    fn handle(&self, message: Message) {
        let shared = &*self.shared;
        // The log's subscriber is the host's code.
        let _ = contain(|| match message {
            Message::Log(Level::WARN, line) => tracing::warn!("{line}"),
            Message::Log(_, line) => tracing::info!("{line}"),
            Message::Skipped(slot) => {
                shared.state.lock().ask(shared, &slot, Urgency::Draw);
                if shared.config.skip_log {
                    tracing::info!("a draw was skipped for want of {:?}", slot.label());
                }
            }
            Message::DeviceLost(label) => {
                let memory = (shared.hooks.memory)().map_or("unknown".into(), |memory| {
                    let (available, total) =
                        (memory.available_bytes >> 20, memory.total_bytes >> 20);
                    format!(
                        "{available} of {total} MiB available, pressure {:?}",
                        memory.pressure
                    )
                });
                tracing::error!(
                    "the device was lost while compiling {label:?}; system memory: {memory}"
                );
            }
            Message::WorkerWanted => {
                if let Err(error) = self.add_worker() {
                    self.workers_owed.update(|owed| owed + 1);
                    tracing::warn!("cannot start a worker in place of a stuck one yet: {error}");
                }
            }
            Message::SaveCache => shared.past.save_cache(&self.workshop),
            Message::Wake | Message::Close(_) => {}
        });
    }

    fn add_worker(&self) -> io::Result<()> {
        let shared = &self.shared;
        let id = shared.state.lock().policy.worker_count();
        let worker = worker::spawn(shared, &self.workshop, id)?;
        let mut state = shared.state.lock();
        if !state.closed {
            state.workers.push(worker);
            state.policy.add_worker();
            state.step(shared, shared.now());
        }
        Ok(())
    }

    fn close(&self, deadline: Time, messages: &mpsc::Receiver<Message>) {
        let shared = &*self.shared;
        // Compiles in flight get most of the time. The rest is for saving.
        let grace = deadline - deadline.saturating_sub(shared.now()) / 4;
        shared.wait_for_flights(grace);
        messages.try_iter().for_each(|message| self.handle(message));
        past::close(shared, &self.workshop, deadline);
        self.workshop.archives.stop(shared.time_until(deadline) / 2);
        if let (Some(trace), Some(path)) = (&shared.trace, &shared.config.trace) {
            let trace = std::mem::take(&mut *trace.lock());
            if let Err(error) = trace.save(path, shared.now()) {
                tracing::warn!("cannot write the trace to {path:?}: {error}");
            }
        }
        let c = shared.counters.read();
        tracing::info!(
            "shut down: {} built, {} failed, {} unsupported; play found {} ready, {} late and {} missed, and skipped {} draws",
            c.built,
            c.failed,
            c.unsupported,
            c.ready,
            c.late,
            c.missed,
            c.skipped_draws,
        );
    }
}

fn reading(memory: Memory) -> MemoryReading {
    let squeeze = match memory.pressure {
        Pressure::Normal => Squeeze::None,
        Pressure::Warning => Squeeze::Warning,
        Pressure::Critical => Squeeze::Critical,
    };
    MemoryReading {
        available: memory.available_bytes,
        squeeze,
    }
}
