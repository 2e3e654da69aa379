//! The thread that destroys what was released. MoltenVK destroys a pipeline under a lock that a
//! compile can hold for minutes, so neither the host nor the timekeeper does it.

use std::sync::Arc;
use std::time::Duration;

use super::build::Workshop;
use super::failure::contain;
use super::request::Closure;
use super::shared::Shared;
use super::sync::{mpsc, thread};
use super::table::{JobEntry, Table};
use crate::description::Program;

/// Rubbish comes in bursts, and waking us for each piece would cost its sender more than the rest
/// of a pipeline's scheduling.
const GATHERING: Duration = Duration::from_millis(1);

pub(super) enum Rubbish {
    Job(JobEntry),
    Closure(Arc<Closure>),
    Program(Program),
    /// The last that is sent.
    Everything(Box<Table>),
}

pub(super) fn run(shared: &Shared, workshop: &Workshop, bin: mpsc::Receiver<Rubbish>) {
    while let Ok(first) = bin.recv() {
        for rubbish in std::iter::once(first).chain(bin.try_iter()) {
            match rubbish {
                Rubbish::Job(mut entry) => {
                    if let Some(made) = entry.made.take() {
                        workshop.destroy(*made);
                    }
                    discard(entry);
                }
                Rubbish::Closure(closure) => discard(closure),
                Rubbish::Program(program) => discard(program),
                Rubbish::Everything(table) => return clear_out(shared, workshop, *table),
            }
        }
        thread::sleep(GATHERING);
    }
}

fn clear_out(shared: &Shared, workshop: &Workshop, table: Table) {
    let mut built = Vec::new();
    for mut entry in table.jobs.into_entries() {
        built.extend(entry.made.take());
        discard(entry);
    }
    table.programs.into_entries().for_each(discard);
    // A closure in flight may be building on a pipeline that it asked for.
    shared.wait_for_flights(Duration::MAX);
    built.into_iter().for_each(|made| workshop.destroy(*made));
}

/// Dropping a closure or a translator runs the host's code. Each is contained by itself, since a
/// second panic during the first would end the process.
fn discard<T>(value: T) {
    let _ = contain(|| drop(value));
}
