//! The thread that destroys what was released. MoltenVK destroys a pipeline under a lock that a
//! compile can hold for minutes, so neither the host nor the timekeeper does it.

use super::build::Workshop;
use super::failure::contain;
use super::request::Recipe;
use super::sync::mpsc;
use super::table::{JobEntry, Table};
use crate::description::Program;

pub(super) enum Rubbish {
    Job(JobEntry),
    Recipe(Recipe),
    Program(Program),
    Everything(Box<Table>),
}

pub(super) fn run(workshop: &Workshop, bin: mpsc::Receiver<Rubbish>) {
    let destroy = |entry: &mut JobEntry| {
        entry
            .made
            .take()
            .into_iter()
            .for_each(|made| workshop.destroy(made))
    };
    for rubbish in bin {
        // Dropping a closure or a translator runs the host's code.
        let _ = contain(|| match rubbish {
            Rubbish::Job(mut entry) => destroy(&mut entry),
            Rubbish::Recipe(recipe) => drop(recipe),
            Rubbish::Program(program) => drop(program),
            Rubbish::Everything(mut table) => table.jobs.iter_mut().for_each(destroy),
        });
    }
}
