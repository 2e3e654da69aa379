//! The five policies, each a configuration of the real one.

use std::time::Duration;

use super::scenario::Game;
use crate::config::Config;
use crate::policy::{Goal, Rules};
use crate::vulkan::DriverKind;

/// A way to schedule a start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Preset {
    /// One shared cache, a thread for each CPU, submission order; the title when all is done.
    Fifo,
    /// The same with a null cache, so one lock for each program.
    NoCache,
    /// One shared cache, priority tiers and promotion on demand; the title when the list is done.
    Tiers,
    /// The fixes that game ports on Apple hardware have reported.
    Field,
    /// What this crate does on MoltenVK.
    Default,
}

impl Preset {
    pub(super) fn rules(self, game: &Game, goal: Goal) -> Rules {
        let config = Config {
            goal,
            workers: Some(game.cpus),
            ..Config::default()
        };
        let default = config.rules(DriverKind::MoltenVk, Some(game.machine.connections));
        let field = Rules {
            order_by_cost: false,
            affinity: false,
            needed_first: false,
            overlap: false,
            keep_room: false,
            learn_bound: false,
            back_off: false,
            // Its caches are never trimmed, which costs memory that the model does not count.
            cache_programs: 0,
            ..default.clone()
        };
        let fifo = Rules {
            service: false,
            connections: game.cpus,
            worker_caches: false,
            caches_hold_libraries: false,
            giant_words: 0,
            stale_compile: Duration::ZERO,
            raise_when_asked: false,
            overlap: true,
            ..field.clone()
        };
        match self {
            Self::Fifo | Self::NoCache => fifo,
            Self::Tiers => Rules {
                needed_first: true,
                raise_when_asked: true,
                keep_room: true,
                ..fifo
            },
            Self::Field => field,
            Self::Default => default,
        }
    }
}
