//! The threads that prepare programs and compile pipelines.

use std::cell::{Cell, RefCell};
use std::io;
use std::rc::Rc;
use std::sync::Arc;

use super::caches::CacheSlot;
use super::code;
use super::compile::Compile;
use super::factory::{BuildError, Created, Factory};
use super::failure::{Failure, FailureKind, contain};
use super::janitor::Chore;
use super::relay::Relay;
use super::shared::Shared;
use super::slot::Slot;
use super::sync::{channel, thread_local};
use super::table::program_label;
use crate::cost::Analysis;
use crate::description::Program;
use crate::platform::{self, Qos};
use crate::policy::{Nested, Task, Time, Urgency, WorkerId};

pub(super) struct Assignment {
    pub task: Task,
    pub materials: Materials,
}

pub(super) enum Materials {
    Program(Program),
    Pipeline(Compile),
}

/// How a task ended.
enum Report {
    Prepared(Result<Analysis, String>),
    Compiled(Result<Option<Created>, BuildError>),
}

pub(super) struct Worker {
    pub id: WorkerId,
    pub cache: Arc<CacheSlot>,
    /// How often a closure or translator has asked for another pipeline on this thread.
    pub detours: Cell<u64>,
    pub factory: Arc<Factory>,
    pub shared: Arc<Shared>,
    /// It has run at a low priority, from which Linux lets no thread rise again.
    was_lowered: Cell<bool>,
    relay: Relay,
}

thread_local! {
    static THIS_WORKER: RefCell<Option<Rc<Worker>>> = const { RefCell::new(None) };
}

/// Starts the next worker, with a stack large enough for any compiler. The policy has yet to hear
/// of it.
pub(super) fn spawn(
    shared: &Arc<Shared>,
    factory: &Arc<Factory>,
    relay: &Relay,
    id: WorkerId,
) -> io::Result<channel::Sender<Assignment>> {
    let (sender, assignments) = channel::unbounded();
    spawn_thread(shared, factory, relay, id, move || {
        Some((assignments, None))
    })?;
    Ok(sender)
}

/// A worker's assignments, and the first of them if it was received already.
type Post = (channel::Receiver<Assignment>, Option<Assignment>);

fn spawn_thread(
    shared: &Arc<Shared>,
    factory: &Arc<Factory>,
    relay: &Relay,
    id: WorkerId,
    take_post: impl FnOnce() -> Option<Post> + Send + 'static,
) -> io::Result<()> {
    let worker = Worker {
        id,
        cache: factory.caches.for_worker(id),
        detours: Cell::new(0),
        factory: factory.clone(),
        shared: shared.clone(),
        was_lowered: Cell::new(false),
        relay: relay.clone(),
    };
    let run = move || {
        #[cfg(all(unix, not(all(test, shuttle))))]
        platform::exit::mark_worker();
        let worker = Rc::new(worker);
        THIS_WORKER.with(|this| this.replace(Some(worker.clone())));
        if let Some(post) = take_post() {
            worker.serve(post);
        }
        THIS_WORKER.with(RefCell::take);
    };
    shared.spawn(format!("vk-compile-{id}"), shared.config.stack_bytes, run)
}

/// Pipelines that hit a cache are built as fast as the host submits them, and waking a worker for
/// each would cost the host more than the rest of a submit. So a worker spins before it sleeps.
fn next(assignments: &channel::Receiver<Assignment>) -> Option<Assignment> {
    #[cfg(not(all(test, shuttle)))]
    {
        const LINGER: std::time::Duration = std::time::Duration::from_micros(30);
        let start = std::time::Instant::now();
        while start.elapsed() < LINGER {
            if let Ok(assignment) = assignments.try_recv() {
                return Some(assignment);
            }
            std::hint::spin_loop();
        }
    }
    assignments.recv().ok()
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

/// Gives the policy a task's result, and carries out what follows.
fn deliver(shared: &Shared, factory: &Factory, task: &Task, report: Report) {
    // The time is read under the lock, so that the policy never sees it go back.
    let (mut state, now) = (shared.state.lock(), shared.now());
    let unwanted = match report {
        Report::Prepared(analysis) => {
            state.prepared(shared, task, analysis.map_err(Into::into), now);
            None
        }
        Report::Compiled(result) => state.compiled(shared, task, result, now),
    };
    state.step(shared, now);
    match unwanted {
        None => {}
        // Destroying can block, and other workers' results may be queued behind this one.
        Some(created) if !shared.is_closed() => {
            state.leave_to_janitor(Chore::Destroy(created.into()))
        }
        Some(created) => {
            drop(state);
            factory.destroy(created);
        }
    }
}

impl Worker {
    fn serve(&self, (assignments, mut first): Post) {
        while let Some(assignment) = first.take().or_else(|| next(&assignments)) {
            let task = &assignment.task;
            let is_for_a_loading_screen = !task.behind && task.urgency == Urgency::Nobody;
            if is_for_a_loading_screen
                && self.was_lowered.get()
                && !platform::PRIORITY_CAN_RISE
                && let Some(successor) = self.start_successor()
            {
                let _ = successor.send((assignments, Some(assignment)));
                return;
            }
            // The task's own code is contained further in. This is for the host's destructors.
            let _ = contain(|| self.work_and_report(assignment));
        }
    }

    /// A thread has the priority of the one that starts it, so the relay does.
    fn start_successor(&self) -> Option<channel::Sender<Post>> {
        let ((give_post, post), (answer, answered)) = (channel::unbounded(), channel::unbounded());
        let (shared, factory) = (self.shared.clone(), self.factory.clone());
        let (relay, id) = (self.relay.clone(), self.id);
        self.relay.send(move |_, _| {
            let started = spawn_thread(&shared, &factory, &relay, id, move || post.recv().ok());
            let _ = answer.send(started);
        });
        answered.recv().ok()?.ok().map(|()| give_post)
    }

    fn work_and_report(&self, assignment: Assignment) {
        let (task, report) = (assignment.task, self.work(assignment));
        if self.was_lowered.get() {
            (self.relay).send(move |shared, factory| deliver(shared, factory, &task, report));
        } else {
            deliver(&self.shared, &self.factory, &task, report);
        }
    }

    fn work(&self, Assignment { task, materials }: Assignment) -> Report {
        let shared = &*self.shared;
        let qos = if task.behind {
            shared.config.compile_qos
        } else {
            Qos::Default
        };
        platform::set_thread_qos(qos);
        self.was_lowered.update(|was| was || qos != Qos::Default);
        let span = shared.trace.as_ref().map(|trace| {
            let name = match &materials {
                Materials::Program(program) => program_label(program),
                Materials::Pipeline(compile) => compile.slot.label(),
            };
            (trace, trace.lock().begin(task, name, shared.now()))
        });
        let report = match &materials {
            Materials::Program(program) => {
                Report::Prepared(contain(|| code::prepare(&shared.saved.store, program)).flatten())
            }
            Materials::Pipeline(compile) => {
                let panicked = |panic| Err(BuildError::permanent(FailureKind::Panicked, panic));
                Report::Compiled(contain(|| self.compile(&task, compile)).unwrap_or_else(panicked))
            }
        };
        let mut materials = materials;
        if let Materials::Pipeline(compile) = &mut materials {
            (compile.libraries.drain(..)).for_each(|library| self.factory.let_go(library));
        }
        // The table still shares them now, so their destructors do not run on this worker.
        let _ = contain(|| drop(materials));
        if let Some((trace, span)) = span {
            let is_done = matches!(report, Report::Prepared(Ok(_)) | Report::Compiled(Ok(_)));
            let result = if is_done { "done" } else { "failed" };
            trace.lock().end(span, shared.now(), result);
        }
        report
    }

    fn help_with(&self, slot: &Slot, deadline: Time) -> Result<(), Failure> {
        let shared = &*self.shared;
        (self.detours).update(|detours| detours + u64::from(slot.outcome.get().is_none()));
        let mut state = shared.state.lock();
        while slot.outcome.get().is_none() && !shared.time_until(deadline).is_zero() {
            match state.policy.need_within(self.id, slot.job, shared.now()) {
                Nested::Run(task) => {
                    let assignment = state.assignment(shared, task);
                    drop(state);
                    if let Some(assignment) = assignment {
                        deliver(shared, &self.factory, &task, self.work(assignment));
                    }
                    state = shared.state.lock();
                }
                Nested::LookAgain => state.step(shared, shared.now()),
                Nested::Wait => {
                    state.watchers += 1;
                    state.wait_for(&shared.changed, shared.time_until(deadline));
                    state.watchers -= 1;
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
