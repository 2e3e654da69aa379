//! What the policy is told and what it answers.

use std::time::Duration;

use super::{Cause, Incident, Place};

/// Time since the start, on a clock that stands still while the machine sleeps.
pub type Time = Duration;

/// A worker's index, from 0 to [`Policy::worker_count`](super::Policy::worker_count).
pub type WorkerId = usize;

/// A pipeline. The number is used again after [`Notice::JobGone`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u32);

/// A program. The number is used again after [`Notice::ProgramGone`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProgramId(pub u32);

/// A batch. The number is used again after [`Policy::close_batch`](super::Policy::close_batch).
pub type BatchId = usize;

/// How soon the host expects to need a pipeline, soonest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// The title cannot be shown without it: the hand-off waits, even for a giant.
    Title,
    /// On the host's own list of what play needs first. The hand-off waits for it unless it is a
    /// giant, and then leaves unlisted pipelines for later.
    Listed,
    /// The host does not know. The hand-off waits for it if the list expects it soon, or if there
    /// is no list.
    #[default]
    Unlisted,
    /// Not needed soon. The hand-off never waits for it.
    Later,
    /// A guess, built last and only within the time allowed for guesses.
    Predicted,
}

/// Who is asking for a pipeline right now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Nobody,
    /// A draw went without it.
    Draw,
    /// A dispatch is blocked on it.
    Dispatch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Ordinary,
    Giant,
    Heavy,
}

/// What preparing a program showed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ProgramFacts {
    pub words: u32,
    pub weight: f32,
    /// Estimated compile time, which picks the program that a pipeline follows to a worker.
    pub seconds: f32,
    /// A specialization constant sets an array's length.
    pub specialized_array: bool,
}

/// A pipeline as it is submitted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Submission {
    /// Names it in the docket.
    pub key: u64,
    /// The key lasts for this start only.
    pub is_fleeting: bool,
    pub need: Need,
    /// It is our own work, from a list or a guess, and not the host's request.
    pub is_unasked: bool,
    /// Its entry in the lists. Our own work that is no guess gets one if it has none.
    pub place: Option<Place>,
    /// It is submitted only because a link needs it, and goes when its last link does.
    pub is_for_link: bool,
}

/// What is expected of one pipeline's compile.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// Seconds, as its SPIR-V suggests.
    pub from_code: f32,
    /// Seconds that it took at an earlier start.
    pub measured: Option<f32>,
}

/// The company that a compile may keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Attempt {
    First,
    /// A further try in any company.
    Again,
    /// No giant beside it, and no other compile that runs alone.
    Alone,
    /// Nothing beside it, so that a failure is its own.
    ByItself,
}

/// When a compile's worker makes a control: a trivial compile, to see whether compiling works at
/// all. It reports each one to [`Policy::controlled`](super::Policy::controlled).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    None,
    /// After an outcome that [may pass](Outcome::may_pass).
    AfterLoss,
    /// Before the compile as well.
    Before,
}

/// The pipeline cache that a compile gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheUse {
    /// The worker's cache, or the shared one, as it is.
    Kept,
    /// The same, but replaced by an empty one first.
    Renewed,
    /// An empty one for this compile only.
    Private,
}

/// The last thing that a compile waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Worker,
    HandOff,
    FirstFrame,
    GiantBound,
    OtherGiants,
    Memory,
    Dispatch,
    Quiet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Prepare(ProgramId),
    Compile(JobId),
}

/// A decision: this worker does this work now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Task {
    pub worker: WorkerId,
    pub work: Work,
    pub class: Class,
    pub urgency: Urgency,
    pub attempt: Attempt,
    pub cache: CacheUse,
    pub control: Control,
    /// An earlier try in this start failed.
    pub is_retry: bool,
    /// Nothing that an earlier start saved may be used for it.
    pub from_scratch: bool,
    /// The host has not submitted it.
    pub is_unasked: bool,
    pub waited_for: Wait,
    /// It runs behind the game, at the lower priority.
    pub behind: bool,
}

/// How a compile ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Built,
    /// The compiler service died under it.
    Lost,
    /// The driver does not say whether another try could work.
    Unclear,
    OutOfMemory,
    /// Another try would end the same way.
    Failed,
    /// The same, unless the cause is in a cache, archive or translation that we saved.
    FailedWithSavedState,
    /// The control that came first failed, so the driver never saw the pipeline.
    Untried,
}

impl Outcome {
    /// Whether the cause may be a fault that passes.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Lost | Self::Unclear | Self::OutOfMemory)
    }
}

/// What becomes of a pipeline after a compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Built,
    Retried(Attempt),
    Failed,
    /// It has no tries left, but the fault may pass, so a new request deserves new ones.
    GivenUp,
    /// It killed the service with nothing beside it, and has no tries left.
    Killer,
    /// The host released it meanwhile.
    Released,
}

/// Why a pipeline failed without a compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Unprepared(ProgramId),
    /// This library of the link failed.
    Library(JobId),
    SetAside(Cause),
}

/// Something that the policy's caller should act on or log.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    HandOff,
    BatchReady,
    /// The game uses other pipelines than the list names.
    ListIsStale,
    /// Our own work is not kept: destroy its pipeline. The job may be compiled again.
    Evicted(JobId),
    /// The first giant is waiting for the first frame.
    GiantsHeld,
    GiantsReleased {
        by_present: bool,
    },
    Refused(JobId, Refusal),
    Slow(JobId, Duration),
    /// Nothing has ended for a while; these are in flight, for this long.
    Stall(Vec<(Work, Duration)>),
    /// This no longer keeps others back.
    Stale(Work),
    /// A worker is stuck: start another, then call [`Policy::add_worker`](super::Policy::add_worker).
    WorkerWanted,
    BoundLowered(usize),
    /// A listed pipeline will not be built unless the host submits it.
    Withheld(JobId),
    /// A control failed, so compiles wait.
    OutageBegan,
    /// A control passed again, after this long.
    OutageEnded(Duration),
    /// To be saved for later starts.
    Incident(Box<Incident>),
    JobGone(JobId),
    ProgramGone(ProgramId),
}

/// A reading of the machine's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryReading {
    pub available: u64,
    pub pressure: Pressure,
}

/// How short memory is: the kernel's word on macOS, and judged from what is left elsewhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pressure {
    /// There is room.
    #[default]
    Normal,
    /// Less than a tenth is left, and less than 1 GiB.
    Warning,
    /// Less than a thirty-second is left, and less than 256 MiB.
    Critical,
}
