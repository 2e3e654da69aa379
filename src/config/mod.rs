//! What a host can set, and the `RX_VK_*` switches that override it.

mod switches;
mod values;

use std::path::PathBuf;
use std::time::Duration;

use crate::platform::Qos;
pub use crate::policy::{Goal, ListWait};
use crate::policy::{MAX_WORKERS, Rules};
use crate::vulkan::{DriverKind, Profile};
pub use switches::{Switch, SwitchError};

/// How a [`Precompiler`](crate::Precompiler) behaves. The defaults suit a game's start.
///
/// A field that names a switch is overridden by that environment variable. `None` leaves the
/// choice to the driver's profile.
#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// Whether a game is waiting, or everything should finish soonest.
    pub goal: Goal,
    /// The folder for lists, programs and history. Without one, nothing outlives this start.
    pub state_dir: Option<PathBuf>,
    /// `RX_VK_GAME_NAME`: whose translations these are, since games that share a state folder must
    /// not share them. `None` goes by the executable. Set it, in each, if an installer translates
    /// for the game or if patches rename the executable, and whenever one executable runs several
    /// games.
    pub game_name: Option<String>,
    /// Prewarm lists that ship with the game, in first-use order.
    pub seed_lists: Vec<PathBuf>,
    /// `RX_VK_CONTENT_VERSION`: names the game's shaders and data. When it or the executable
    /// changes, what the list loses ages faster, and verdicts are tried again.
    pub content_version: Option<String>,
    /// `RX_VK_LIST_WAIT_S`: how long the title or a scene waits for the list. Where nobody plays,
    /// which is with [`Goal::FinishAll`] or without `keep_pipelines`, it waits for all.
    pub list_wait: ListWait,
    /// `RX_VK_KEEP_UNCLAIMED`: how many listed or guessed pipelines are kept until the host submits
    /// them. The rest only warm the driver's cache.
    pub keep_unclaimed: u32,
    /// `false` destroys each pipeline as soon as it is built, which only warms the caches.
    pub keep_pipelines: bool,
    /// Stack bytes of each thread that may enter the driver's compiler.
    pub stack_bytes: usize,
    /// Read-only Metal binary archives that ship with the app.
    pub bundled_metal_archives: Option<PathBuf>,
    /// `RX_VK_WORKERS`: compiles at once. `None` is one for each CPU.
    pub workers: Option<usize>,
    /// `RX_VK_CONNECTIONS`: compiles that the compiler service takes at once. `None` asks Metal,
    /// and where that gives no answer is one for each worker.
    pub connections: Option<usize>,
    /// `RX_VK_WORKER_CACHES`: a pipeline cache for each worker. `None` is on for MoltenVK.
    pub worker_caches: Option<bool>,
    /// `RX_VK_PCACHE_LOAD`: read and write the saved driver cache. `None` is off on Metal.
    pub saved_cache: Option<bool>,
    /// `RX_VK_COMPILER_SERVICE`: the service rules. `None` is on for Metal drivers.
    pub compiler_service: Option<bool>,
    /// `RX_VK_SLOW_COMPILE_S`: log a compile slower than this. Zero logs none.
    pub slow_compile: Duration,
    /// `RX_VK_PRECOMPILE_STALL_S`: log what is in flight when nothing ends for this long.
    pub stall: Duration,
    /// `RX_VK_GIANT_COMPILES`: giants in flight. Zero is no bound.
    pub giant_compiles: u32,
    /// `RX_VK_GIANT_WORDS`: SPIR-V words that make a giant. Zero makes none.
    pub giant_words: u32,
    /// `RX_VK_GIANT_HOLD_PRESENTS`: presents before giants start. Zero is no hold.
    pub giant_hold_presents: u32,
    /// `RX_VK_GIANT_HOLD_S`: the longest hold after the hand-off.
    pub giant_hold: Duration,
    /// `RX_VK_GIANT_ROOM_MB`: available MiB that each further giant needs. Zero is no gate.
    pub giant_room_mb: u32,
    /// `RX_VK_HEAVY_WEIGHT`: KiB of private memory times thousands of words that make a giant
    /// heavy. Zero makes none by weight.
    pub heavy_weight: u32,
    /// `RX_VK_HEAVY_WORDS`: words that make a giant heavy. Zero makes none by size.
    pub heavy_words: u32,
    /// `RX_VK_ALONE_TRIES`: tries alone after the service lost a compile.
    pub alone_tries: u32,
    /// `RX_VK_STALE_COMPILE_S`: how long one compile keeps others back. Zero is for ever.
    pub stale_compile: Duration,
    /// `RX_VK_SLOW_FIRST_S`: what an earlier start found slower than this goes first.
    pub slow_first: Duration,
    /// `RX_VK_COMPILE_QOS`: the priority of work behind the game.
    pub compile_qos: Qos,
    /// `RX_VK_SKIP_LOG`: name each pipeline that a draw went without.
    pub skip_log: bool,
    /// `RX_VK_LMEM_LOG`: name programs with much private memory, and each pipeline's first use.
    pub private_memory_log: bool,
    /// `RX_VK_LMEM_LOG_MIN`: the bytes of private memory from which a program is named.
    pub private_memory_log_min: u32,
    /// `RX_VK_METAL_CACHE_DIR`: Metal's shader cache folder.
    pub metal_cache_dir: Option<PathBuf>,
    /// `RX_VK_METAL_ARCHIVE_DIR`: keep pipelines in Metal binary archives there.
    pub metal_archive_dir: Option<PathBuf>,
    /// `RX_VK_NO_WARM`: precompile nothing, and build each pipeline when it is asked for.
    pub no_warm: bool,
    /// `RX_VK_PREDICT_S`: compile time spent on predicted pipelines.
    pub predict: Duration,
    /// `RX_VK_CRASH_HANDLERS`: hook the fatal signals, to learn which compile crashed. Without
    /// them a crash looks like a forced quit, unless you call [`note_crash`](crate::note_crash).
    pub crash_handlers: bool,
    /// `RX_VK_TRACE`: write a timeline that Perfetto opens.
    pub trace: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            goal: Goal::GameStart,
            state_dir: None,
            game_name: None,
            seed_lists: Vec::new(),
            content_version: None,
            list_wait: ListWait::AtMost(Duration::from_secs(60)),
            keep_unclaimed: 4096,
            keep_pipelines: true,
            // SPIRV-Cross recurses on the caller's stack, and untouched pages cost nothing.
            stack_bytes: 64 << 20,
            bundled_metal_archives: None,
            workers: None,
            connections: None,
            worker_caches: None,
            saved_cache: None,
            compiler_service: None,
            slow_compile: Duration::from_secs(10),
            stall: Duration::from_secs(10),
            giant_compiles: 4,
            giant_words: 100_000,
            giant_hold_presents: 1,
            giant_hold: Duration::from_secs(60),
            giant_room_mb: 4096,
            heavy_weight: 1000,
            heavy_words: 400_000,
            alone_tries: 2,
            stale_compile: Duration::from_secs(240),
            slow_first: Duration::from_secs(120),
            compile_qos: Qos::Utility,
            skip_log: false,
            private_memory_log: false,
            private_memory_log_min: 1024,
            metal_cache_dir: None,
            metal_archive_dir: None,
            no_warm: false,
            predict: Duration::from_secs(30),
            crash_handlers: true,
            trace: None,
        }
    }
}

impl Config {
    /// Fills in each `None` with what suits this driver and machine.
    #[must_use]
    pub fn resolved(mut self, profile: &Profile) -> Self {
        let cpus = || std::thread::available_parallelism().map_or(1, usize::from);
        self.workers = Some(self.workers.unwrap_or_else(cpus).clamp(1, MAX_WORKERS));
        self.connections = self.connections.or(profile.connections);
        self.resolved_for(profile.kind)
    }

    fn resolved_for(mut self, driver: DriverKind) -> Self {
        let traits = driver.traits();
        (self.worker_caches).get_or_insert(traits.compiles_under_locks);
        self.saved_cache.get_or_insert(!traits.compiles_elsewhere);
        (self.compiler_service).get_or_insert(traits.compiles_elsewhere);
        self
    }

    /// The policy's view of this configuration. `connections` is the service's width, if known.
    pub(crate) fn rules(&self, driver: DriverKind, connections: Option<usize>) -> Rules {
        let (config, traits) = (self.clone().resolved_for(driver), driver.traits());
        let service = config.compiler_service == Some(true);
        let workers = self.workers.unwrap_or(1).clamp(1, MAX_WORKERS);
        let saves_cache = config.saved_cache == Some(true) && self.state_dir.is_some();
        Rules {
            goal: self.goal,
            workers,
            connections: self
                .connections
                .or(connections)
                .filter(|_| service)
                .unwrap_or(workers)
                .max(1),
            service,
            worker_caches: config.worker_caches == Some(true),
            caches_hold_libraries: traits.caches_hold_libraries,
            compiles_elsewhere: traits.compiles_elsewhere,
            cache_programs: if saves_cache { 0 } else { CACHE_PROGRAMS },
            // Play needs room there too.
            optional_programs: traits.disk_cache_programs.map(|all| all / 4 * 3),
            list_wait: match self.goal == Goal::GameStart && self.keep_pipelines {
                true => self.list_wait,
                false => ListWait::All,
            },
            unclaimed: self.keep_pipelines.then_some(self.keep_unclaimed as usize),
            giant_compiles: self.giant_compiles as usize,
            giant_words: self.giant_words,
            giant_hold_presents: self.giant_hold_presents,
            giant_hold: self.giant_hold,
            giant_room: u64::from(self.giant_room_mb) << 20,
            heavy_weight: self.heavy_weight as f32,
            heavy_words: self.heavy_words,
            alone_tries: self.alone_tries.min(100) as u8,
            stale_compile: self.stale_compile,
            slow_first: self.slow_first,
            slow_compile: self.slow_compile,
            stall: self.stall,
            builds_ahead: !self.no_warm,
            guess_time: self.predict,
            order_by_cost: true,
            affinity: true,
            needed_first: true,
            overlap: true,
            keep_room: true,
            learn_bound: true,
            raise_when_asked: true,
            back_off: true,
        }
    }
}

/// A MoltenVK cache keeps the Metal source of each program, some 90 KB for a large one.
const CACHE_PROGRAMS: usize = 512;
