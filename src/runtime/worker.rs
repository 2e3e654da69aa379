//! The threads that prepare programs and compile pipelines.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use ash::vk;

use super::build::{BuildError, Made, Workshop};
use super::caches::CacheSlot;
use super::failure::{Failure, FailureKind, contain};
use super::locked::Locked;
use super::past;
use super::request::Recipe;
use super::shared::Shared;
use super::slot::Slot;
use super::sync::{mpsc, thread_local};
use super::table::{Looks, program_label};
use crate::cost::Analysis;
use crate::description::Program;
use crate::platform::{self, Qos};
use crate::policy::{Nested, Task, Time, WorkerId};

pub(super) struct Order {
    pub task: Task,
    pub materials: Materials,
}

pub(super) enum Materials {
    Program(Program),
    Pipeline {
        slot: Arc<Slot>,
        looks: Looks,
        recipe: Recipe,
        programs: Vec<Option<Program>>,
    },
}

struct Worker {
    id: WorkerId,
    cache: Arc<CacheSlot>,
    /// How often a closure or translator has asked for another pipeline on this thread.
    detours: Cell<u64>,
    workshop: Arc<Workshop>,
    shared: Arc<Shared>,
}

thread_local! {
    static THIS_WORKER: RefCell<Option<Rc<Worker>>> = const { RefCell::new(None) };
}

/// Starts the next worker, with rule 3's large stack. The policy has yet to hear of it.
pub(super) fn spawn(
    shared: &Arc<Shared>,
    workshop: &Arc<Workshop>,
    id: WorkerId,
) -> io::Result<mpsc::Sender<Order>> {
    let (sender, orders) = mpsc::channel();
    let worker = Worker {
        id,
        cache: workshop.caches.for_worker(id),
        detours: Cell::new(0),
        workshop: workshop.clone(),
        shared: shared.clone(),
    };
    shared.spawn(
        format!("vk-compile-{id}"),
        shared.config.stack_bytes,
        move || {
            let worker = Rc::new(worker);
            THIS_WORKER.with(|this| this.replace(Some(worker.clone())));
            while let Some(order) = next_order(&orders) {
                // The task's own code is contained further in. This is for the host's destructors.
                let _ = contain(|| worker.run(order));
            }
            THIS_WORKER.with(RefCell::take);
        },
    )?;
    Ok(sender)
}

/// Pipelines that hit a cache are built as fast as the host submits them, and waking a worker for
/// each would cost the host more than the rest of a submit. So a worker spins before it sleeps.
fn next_order(orders: &mpsc::Receiver<Order>) -> Option<Order> {
    #[cfg(not(all(test, shuttle)))]
    {
        const LINGER: std::time::Duration = std::time::Duration::from_micros(30);
        let start = std::time::Instant::now();
        while start.elapsed() < LINGER {
            if let Ok(order) = orders.try_recv() {
                return Some(order);
            }
            std::hint::spin_loop();
        }
    }
    orders.recv().ok()
}

/// On one of `shared`'s workers, builds or waits for the slot's pipeline without giving up the
/// worker. On any other thread, `None`.
pub(super) fn help_with(
    shared: &Shared,
    slot: &Slot,
    deadline: Time,
) -> Option<Result<(), Failure>> {
    // A host's thread-local destructor may get here after ours.
    let worker = THIS_WORKER.try_with(|this| this.borrow().clone()).ok()??;
    std::ptr::eq(&*worker.shared, shared).then(|| worker.help_with(slot, deadline))
}

impl Worker {
    fn run(&self, Order { task, materials }: Order) {
        let shared = &*self.shared;
        platform::set_thread_qos(if task.behind {
            shared.config.compile_qos
        } else {
            Qos::Default
        });
        let span = shared.trace.as_ref().map(|trace| {
            let name = match &materials {
                Materials::Program(program) => program_label(program),
                Materials::Pipeline { slot, .. } => slot.label(),
            };
            (trace, trace.lock().begin(task, name, shared.now()))
        });
        let end = |succeeded| {
            if let Some((trace, span)) = span {
                trace.lock().end(
                    span,
                    shared.now(),
                    if succeeded { "done" } else { "failed" },
                );
            }
            // The time is read under the lock, so that the policy never sees it go back.
            (shared.state.lock(), shared.now())
        };

        match materials {
            Materials::Program(program) => {
                let analysis = contain(|| self.prepare(&program)).and_then(|analysis| analysis);
                let (mut state, now) = end(analysis.is_ok());
                state.prepared(shared, &task, analysis.map_err(Into::into), now);
                self.move_on(state, now);
            }
            Materials::Pipeline {
                slot,
                looks,
                recipe,
                programs,
            } => {
                let result = contain(|| self.compile(&task, &slot, looks, &recipe, &programs));
                // Now they are not the last shares, whose drop would hold up this worker's next task.
                let _ = contain(|| drop((recipe, programs)));
                let result = result.unwrap_or_else(|panic| {
                    Err(BuildError::permanent(FailureKind::Panicked, panic))
                });
                let (mut state, now) = end(result.is_ok());
                let unwanted = state.compiled(shared, &task, &slot, result, now);
                self.move_on(state, now);
                if let Some(made) = unwanted {
                    self.workshop.destroy(made);
                }
            }
        }
    }

    fn move_on(&self, mut state: Locked<'_>, now: Time) {
        state.step(&self.shared, now);
        if state.closed {
            self.shared.changed.notify_all();
        }
    }

    fn prepare(&self, program: &Program) -> Result<Analysis, String> {
        Analysis::of(&self.shared.past.store.words(program)?).map_err(|error| error.to_string())
    }

    fn compile(
        &self,
        task: &Task,
        slot: &Slot,
        looks: Looks,
        recipe: &Recipe,
        programs: &[Option<Program>],
    ) -> Result<Option<Made>, BuildError> {
        let (config, workshop) = (&self.shared.config, &*self.workshop);
        if slot.outcome.get().is_some() {
            return Err(BuildError::permanent(
                FailureKind::ShutDown,
                "shut down before it started",
            ));
        }
        let code = workshop.gather(recipe, programs)?;
        let cache = self.cache.lend(&self.shared, &workshop.device, task.cache);
        let raw_cache = cache
            .as_ref()
            .map_or(vk::PipelineCache::null(), |cache| cache.raw());
        let made = past::timed(&self.shared, task, slot, looks, || {
            let detours = self.detours.get();
            let made = workshop.create(slot.key, recipe, &code, raw_cache);
            let is_own_time = made.is_ok() && self.detours.get() == detours;
            (made, is_own_time)
        });
        let made = made.inspect_err(|_| self.cache.note_failure(task.cache))?;
        if config.keep_pipelines {
            return Ok(Some(made));
        }
        workshop.destroy(made);
        Ok(None)
    }

    fn help_with(&self, slot: &Slot, deadline: Time) -> Result<(), Failure> {
        let shared = &*self.shared;
        self.detours
            .set(self.detours.get() + u64::from(slot.outcome.get().is_none()));
        let mut state = shared.state.lock();
        while slot.outcome.get().is_none() && !shared.time_until(deadline).is_zero() {
            match state.policy.need_within(self.id, slot.job, shared.now()) {
                Nested::Run(task) => {
                    let order = state.order(task, shared.profile.compiler);
                    drop(state);
                    order.into_iter().for_each(|order| self.run(order));
                    state = shared.state.lock();
                }
                Nested::Wait => {
                    state.helpers_waiting += 1;
                    state.wait_for(&shared.changed, shared.time_until(deadline));
                    state.helpers_waiting -= 1;
                    state.policy.give_up_within(self.id);
                }
                Nested::Cycle => {
                    let message = format!("{} waits for the code that asked for it", slot.label());
                    return Err(Failure::new(FailureKind::Cycle, message));
                }
            }
        }
        Ok(())
    }
}
