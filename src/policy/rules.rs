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

/// Each rule's switch or threshold. A zero threshold turns its rule off.
#[derive(Clone, Debug)]
pub struct Rules {
    pub goal: Goal,
    /// Tasks at once, not counting the worker that is kept for a blocked dispatch.
    pub workers: usize,
    /// Requests that the compiler service takes at once; `workers` where there is none.
    pub connections: usize,
    /// The service rules: 5, 6, 7, 10 and 21.
    pub service: bool,
    /// Rule 1.
    pub worker_caches: bool,
    /// Caches hold Metal libraries, which take memory, stay failed and race when specialized.
    pub caches_hold_libraries: bool,
    /// Programs that a cache may hold, for each worker that uses it, before it is renewed.
    pub cache_programs: usize,
    /// Predicted pipelines stop once this many programs are built, so that they do not push
    /// needed ones out of a capped disk cache.
    pub optional_programs: Option<usize>,
    /// Rule 6.
    pub giant_compiles: usize,
    pub giant_words: u32,
    /// Rule 7.
    pub giant_hold_presents: u32,
    pub giant_hold: Duration,
    /// Rule 9, in bytes.
    pub giant_room: u64,
    pub heavy_weight: f32,
    pub heavy_words: u32,
    /// Rule 10.
    pub alone_tries: u8,
    /// Rule 12.
    pub stale_compile: Duration,
    /// Rule 13.
    pub slow_first: Duration,
    /// Rule 14.
    pub slow_compile: Duration,
    pub stall: Duration,
    /// Whether anything is built before it is asked for.
    pub warm: bool,
    /// Compile time allowed for predicted pipelines.
    pub predict: Duration,
    /// Rule 11.
    pub promote: bool,
    /// Rule 16.
    pub order_by_cost: bool,
    /// Rule 17.
    pub affinity: bool,
    /// Rule 18.
    pub needed_first: bool,
    /// Rule 19.
    pub overlap: bool,
    /// Rule 20.
    pub keep_room: bool,
    /// Rule 21.
    pub learn_bound: bool,
}
