//! The thread for slow chores. MoltenVK destroys a pipeline under a lock that a compile can hold
//! for minutes, a large cache takes long to read, and the host's destructors may do anything.

use std::sync::Arc;
use std::time::Duration;

use super::factory::{Created, Factory};
use super::failure::contain;
use super::request::Create;
use super::shared::Shared;
use super::sync::{channel, thread};
use super::table::{JobEntry, Table};
use crate::description::Program;

/// Chores come in bursts, and waking us for each would cost its sender more than the rest of a
/// pipeline's scheduling.
const GATHERING: Duration = Duration::from_millis(1);

pub(super) enum Chore {
    Destroy(Arc<Created>),
    DropJob(JobEntry),
    DropClosure(Arc<Create>),
    DropProgram(Program),
    SaveCache,
    /// The last that is sent.
    ClearOut(Box<Table>),
}

pub(super) fn run(shared: &Shared, factory: &Factory, chores: channel::Receiver<Chore>) {
    let after_a_burst = || {
        thread::sleep(GATHERING);
        chores.recv()
    };
    while let Ok(chore) = chores.try_recv().or_else(|_| after_a_burst()) {
        match chore {
            Chore::Destroy(created) => factory.let_go(created),
            Chore::DropJob(mut entry) => {
                if let Some(created) = entry.created.take() {
                    factory.let_go(created);
                }
                drop_job(entry);
            }
            Chore::DropClosure(create) => discard(create),
            Chore::DropProgram(program) => discard(program),
            // It logs, and the subscriber may panic.
            Chore::SaveCache => _ = contain(|| shared.saved.save_cache(factory)),
            Chore::ClearOut(table) => return clear_out(shared, factory, *table),
        }
    }
}

fn clear_out(shared: &Shared, factory: &Factory, table: Table) {
    let mut built = Vec::new();
    for mut entry in table.jobs.into_entries() {
        built.extend(entry.created.take());
        drop_job(entry);
    }
    table.programs.into_entries().for_each(discard);
    table.unproven_copies.into_values().for_each(discard);
    // A closure in flight may be building on a pipeline that it asked for.
    shared.wait_for_flights(&mut shared.state.lock(), Duration::MAX);
    (built.into_iter()).for_each(|created| factory.let_go(created));
}

fn drop_job(entry: JobEntry) {
    discard(entry.slot.recipe.take_closure());
    discard(entry);
}

/// Dropping a closure or a translator runs the host's code. Each is contained by itself, since a
/// second panic during the first would end the process.
fn discard<T>(value: T) {
    let _ = contain(|| drop(value));
}
