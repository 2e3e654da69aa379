//! The model's constants. They were set before the policy was tuned: never move one to help a
//! result. `docs/model.md` says which are reported, inferred or assumed.

use std::ops::Range;

pub(super) const GIB: u64 = 1 << 30;

/// Requests that the service runs at once.
pub(super) const CONNECTIONS: usize = 8;
/// Mean library compile: one lock around it gives the field's 10.35 compiles a second.
pub(super) const LIBRARY_S: f64 = 0.097;
/// Mean state compile: with the library, eight connections give the field's 45.41 a second.
pub(super) const STATE_S: f64 = 0.079;
/// Sigma of the log-normal cost, at which a tenth of the programs take 60% of the time.
pub(super) const COST_SIGMA: f64 = 1.535;
/// The costliest ordinary program against the mean: about 30 s, half of the cheapest giant.
pub(super) const COST_CAP: f64 = 170.0;
/// Correlation of the logarithms of estimate and cost that gives a rank correlation of 0.73.
pub(super) const ESTIMATE_CORRELATION: f64 = 0.746;
/// Estimates are for another compiler, on which the mean program takes this long.
pub(super) const ESTIMATE_MEAN_S: f64 = 0.074;
/// A repeated library against the first, where Metal's own cache makes it cheap.
pub(super) const CHEAP_REPEAT: f64 = 0.02;

/// The share of programs with function constants.
pub(super) const SPECIALIZED_SHARE: f64 = 0.1;
/// One specialization, under the device-wide lock.
pub(super) const SPECIALIZATION_S: f64 = 0.005;
/// The host's translation of a program of median size.
pub(super) const TRANSLATION_S: f64 = 0.003;
pub(super) const MEDIAN_WORDS: f64 = 3000.0;
/// What the service holds for an ordinary request.
pub(super) const ORDINARY_BYTES: u64 = 50 << 20;

/// The size from which the model gives a program a giant's cost.
pub(super) const GIANT_WORDS: u32 = 100_000;
/// Library and state compile of a giant together, log-uniform.
pub(super) const GIANT_S: Range<f64> = 60.0..1000.0;
pub(super) const COMPUTE_GIANT_GIB: Range<f64> = 2.0..12.0;
/// Four of these at once killed the service on a 64 GB machine.
pub(super) const MESH_GIANT_GIB: Range<f64> = 16.0..20.0;
pub(super) const HEAVY_GIB: Range<f64> = 10.0..20.0;

/// The share of a game's pipelines that one session of play needs.
pub(super) const PLAYED_SHARE: f64 = 0.1;
/// The share of play that the list names. A field list of 1,001 left 49 to be built in play.
pub(super) const LISTED_SHARE: f64 = 0.95;
/// The share of needs that block the render thread. The rest are draws, which are skipped.
pub(super) const DISPATCH_SHARE: f64 = 0.25;
/// Pipelines that the first frame blocks on.
pub(super) const FIRST_FRAME_NEEDS: usize = 20;
/// The session's length. First uses thin out: half of them fall in its first quarter.
pub(super) const PLAY_S: f64 = 3600.0;
/// How far an entry strays in the list from its place in play, as a share of the list.
pub(super) const LIST_DISORDER: f64 = 0.1;

/// The areas of a veteran's open world, and those that they have reached.
pub(super) const AREAS: usize = 40;
pub(super) const AREAS_REACHED: usize = 36;
/// The starts that a veteran has behind them, each of `PLAY_S`.
pub(super) const VETERAN_STARTS: usize = 100;
/// The share of the pipelines that belong to no area, such as the player's and the interface's.
pub(super) const COMMON_SHARE: f64 = 0.02;
/// The areas that one start visits, for random parts of its time. One move of a start is a jump.
pub(super) const VISITS: usize = 4;
/// The time in which a visit uses all of its area. First uses thin out as they do in a start.
pub(super) const VISIT_S: f64 = 900.0;
