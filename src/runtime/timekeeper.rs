//! The thread that tells the policy the time, the memory and what play asked for. Until the
//! shutdown it calls neither the host nor the driver, so nothing can hold it up.

use std::cell::Cell;
use std::io;
use std::sync::Arc;

use super::factory::Factory;
use super::failure::contain;
use super::logger::Line;
use super::relay::Relay;
use super::shared::Shared;
use super::slot::Slot;
use super::sync::channel;
use super::{saved, worker};
use crate::platform::crash;
use crate::policy::{MemoryReading, Time, Urgency};

pub(super) enum Message {
    /// The alarm is earlier than it was.
    Wake,
    Skipped(Arc<Slot>),
    FirstUse(Arc<Slot>),
    WorkerWanted,
    Close(Time),
}

pub(super) struct Timekeeper {
    pub shared: Arc<Shared>,
    pub factory: Arc<Factory>,
    pub relay: Relay,
    /// Workers that the policy wants and the system has refused so far.
    pub workers_owed: Cell<usize>,
}

impl Timekeeper {
    /// With nothing in flight there is no alarm, so it does not wake at all.
    pub fn run(self, messages: channel::Receiver<Message>) {
        let shared = &*self.shared;
        let mut alarm = None;
        loop {
            let message = match alarm.map(|alarm| shared.time_until(alarm)) {
                None => messages.recv().ok(),
                Some(left) if left.is_zero() => None,
                // With a journal, each tick also wipes the marks of faults that the process survived.
                Some(left) if shared.saved.store.is_saving() => {
                    messages.recv_timeout(left.min(crash::RECOVERY)).ok()
                }
                Some(left) => messages.recv_timeout(left).ok(),
            };
            match message {
                None | Some(Message::Wake) => alarm = self.tick(),
                Some(Message::Skipped(slot)) => self.raise(slot),
                Some(Message::FirstUse(slot)) => {
                    shared.state.lock().note_first_use(shared, &slot);
                    let _ = contain(|| drop(slot));
                }
                Some(Message::WorkerWanted) => {
                    if let Err(error) = self.add_worker() {
                        self.workers_owed.update(|owed| owed + 1);
                        shared.warn(format!(
                            "cannot start a worker in place of a stuck one yet: {error}"
                        ));
                    }
                }
                Some(Message::Close(deadline)) => {
                    // It logs, and the subscriber may panic.
                    let _ = contain(|| self.close(deadline));
                    return shared.log(Line::End);
                }
            }
        }
    }

    fn tick(&self) -> Option<Time> {
        crash::forget_survived_faults();
        // Ticks keep coming while the stuck task is in flight.
        if self.workers_owed.get() > 0 && self.add_worker().is_ok() {
            self.workers_owed.update(|owed| owed - 1);
        }
        let shared = &*self.shared;
        let mut state = shared.state.lock();
        if state.policy.wants_memory(shared.now()) {
            drop(state);
            let reading = (shared.hooks.memory)().map(|memory| MemoryReading {
                available: memory.available_bytes,
                pressure: memory.pressure,
            });
            state = shared.state.lock();
            state.policy.set_memory(reading, shared.now());
        }
        let now = shared.now();
        // No deadline is earlier than this, so the step sends us no message.
        state.alarm = Some(Time::ZERO);
        state.step(shared, now);
        state.alarm = state.policy.next_deadline(now);
        state.alarm
    }

    fn raise(&self, slot: Arc<Slot>) {
        let shared = &*self.shared;
        shared.state.lock().ask(shared, &slot, Urgency::Draw);
        if shared.config.skip_log {
            shared.info(format!("a draw was skipped for want of {:?}", slot.label()));
        }
        // If it was released meanwhile, this may run a translator's destructor.
        let _ = contain(|| drop(slot));
    }

    fn add_worker(&self) -> io::Result<()> {
        let shared = &self.shared;
        let id = shared.state.lock().policy.worker_count();
        let worker = worker::spawn(shared, &self.factory, &self.relay, id)?;
        let mut state = shared.state.lock();
        if !shared.is_closed() {
            state.workers.push(worker);
            state.policy.add_worker();
            state.step(shared, shared.now());
        }
        Ok(())
    }

    fn close(&self, deadline: Time) {
        let shared = &*self.shared;
        // Compiles in flight get most of the time. The rest is for saving.
        let grace = deadline - deadline.saturating_sub(shared.now()) / 4;
        shared.wait_for_flights(&mut shared.state.lock(), grace);
        saved::close(shared, &self.factory, deadline);
        self.factory.archives.stop(shared.time_until(deadline) / 2);
        if let (Some(trace), Some(path)) = (&shared.trace, &shared.config.trace) {
            let trace = std::mem::take(&mut *trace.lock());
            if let Err(error) = trace.save(path, shared.now()) {
                shared.warn(format!("cannot write the trace to {path:?}: {error}"));
            }
        }
        let c = shared.counters.read();
        shared.info(format!(
            "shut down: {} built, {} failed, {} unsupported; play found {} ready, {} late and {} missed, and skipped {} draws",
            c.built,
            c.failed,
            c.unsupported,
            c.ready,
            c.late,
            c.missed,
            c.skipped_draws,
        ));
    }
}
