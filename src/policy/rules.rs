//! The settings that the policy obeys.

use std::time::Duration;

/// The most workers that a configuration may ask for.
pub const MAX_WORKERS: usize = 256;

/// What the compiles are ordered for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// A player is waiting: reach the hand-off soonest, and build the rest behind the game.
    GameStart,
    /// Nobody is playing, as in a build step or an installer: finish everything soonest.
    FinishAll,
}

/// How long a loading screen waits for the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListWait {
    /// Until the rest can be built ahead of play, but no longer than this.
    AtMost(Duration),
    /// Until all of it is built.
    All,
}

/// Each rule's switch or threshold. A zero threshold turns its rule off.
#[derive(Clone, Debug)]
pub struct Rules {
    pub goal: Goal,
    /// Tasks at once, not counting the worker that is kept for a blocked dispatch.
    pub workers: usize,
    /// Requests that the compiler service takes at once; `workers` where there is none.
    pub connections: usize,
    /// Compiles go through a service that can die: giants are bounded and held, and a lost compile
    /// is tried again.
    pub service: bool,
    /// The driver compiles on threads of its own, so a crash there may be a compile's doing.
    pub compiles_elsewhere: bool,
    /// Each worker has a pipeline cache of its own.
    pub worker_caches: bool,
    /// Caches hold Metal libraries, which take memory, stay failed and race when specialized.
    pub caches_hold_libraries: bool,
    /// Programs that a cache may hold, for each worker that uses it, before it is renewed.
    pub cache_programs: usize,
    /// Our own work stops once this many programs are built, unless play is expected to need it, so
    /// that it does not push needed ones out of a capped disk cache.
    pub optional_programs: Option<usize>,
    pub list_wait: ListWait,
    /// The most of our own work that is kept once it is built. `None` if no pipeline is kept anyway.
    pub unclaimed: Option<usize>,
    /// The most giants in flight.
    pub giant_compiles: usize,
    /// The size of program that makes a giant.
    pub giant_words: u32,
    /// Giants wait for this many frames, but no longer than `giant_hold` after the hand-off.
    pub giant_hold_presents: u32,
    pub giant_hold: Duration,
    /// The bytes of available memory that each further giant needs.
    pub giant_room: u64,
    /// Past either of these, a giant is heavy and runs alone.
    pub heavy_weight: f32,
    pub heavy_words: u32,
    /// Tries alone that a lost compile gets. The last is by itself.
    pub alone_tries: u8,
    /// How long a task may keep others back.
    pub stale_compile: Duration,
    /// What an earlier start found slower than this starts early.
    pub slow_first: Duration,
    /// A compile that takes this long is reported, and so is a stall of this length.
    pub slow_compile: Duration,
    pub stall: Duration,
    /// Whether anything is built before it is asked for.
    pub builds_ahead: bool,
    /// Compile time allowed for guesses.
    pub guess_time: Duration,

    // The rest are always on, but in the model's baselines.
    /// A pipeline moves up when a draw or a dispatch asks for it.
    pub raise_when_asked: bool,
    /// Lanes are ordered by estimated cost, rather than by arrival.
    pub order_by_cost: bool,
    /// Pipelines that share a program go to the cache that has it.
    pub affinity: bool,
    /// With a list, the hand-off waits for the list alone.
    pub needed_first: bool,
    /// Compiling starts while programs are still being prepared.
    pub overlap: bool,
    /// Behind the game, a worker and a connection stay free for a blocked dispatch.
    pub keep_room: bool,
    /// The giants' bound and their room are learned from deaths and memory readings.
    pub learn_bound: bool,
    /// Retries pause, check for an outage, and wait one out.
    pub back_off: bool,
}
