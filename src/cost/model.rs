//! The fitted model: what each kind of code costs a compiler. `examples/fit_cost` makes the weights.

use spirv::{Op, StorageClass};

use super::formula::{Operator, Term, Terms};

/// Mesa's compilers unroll a loop unasked up to this many trips and this many instructions in all.
const UNASKED_TRIPS: f64 = 32.0;
const UNASKED_SIZE: f64 = 32.0 * 26.0;
/// Past this many trips a request to unroll is taken to be ignored.
const FORCED_TRIPS: f64 = 1024.0;
/// A day. No prediction goes above it.
const MAX_SECONDS: f64 = 86_400.0;

macro_rules! features {
    ($($(#[$doc:meta])* $name:ident = $weight:expr,)*) => {
        /// Something in a program that takes a compiler time.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Feature { $($(#[$doc])* $name),* }
        /// Every feature, in the order of its weight.
        pub const FEATURES: &[Feature] = &[$(Feature::$name),*];
        /// Microseconds for one of each feature.
        pub const WEIGHTS: Weights = [$($weight),*];
    };
}

/// A number for each feature.
pub type Weights = [f64; FEATURES.len()];

features! {
    /// The stage itself.
    Stage = 400.0,
    /// A word of the module, whether or not its code survives.
    Word = 0.5,
    /// A doubling of the workgroup size.
    Workgroup = 0.0,
    /// A component of arithmetic, comparison or conversion.
    Arithmetic = 4.0,
    /// A component of division, or of a library function.
    Function = 8.0,
    /// A component read from or written to a buffer.
    Buffer = 20.0,
    /// The same for workgroup memory.
    Shared = 10.0,
    /// The same for a variable of the invocation's own.
    Local = 2.0,
    /// An image access.
    Image = 50.0,
    /// A barrier, atomic or subgroup operation.
    Synchronization = 20.0,
    /// A branch that the running program decides.
    Branch = 40.0,
    /// A loop.
    Loop = 40.0,
    /// An element of a constant table that a variable is filled with.
    Table = 100.0,
    /// The square of such a table's length.
    TableSquared = 0.1,
}

impl Feature {
    /// For an instruction that computes a value from others. `None` if it only moves them about.
    pub(super) fn of(op: Op) -> Option<Self> {
        let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
        Some(match op {
            Op::Nop | Op::Undef | Op::Phi | Op::FunctionParameter | Op::Bitcast => return None,
            Op::SampledImage | Op::Image => return None,
            _ if within(Op::AccessChain, Op::InBoundsPtrAccessChain) => return None,
            _ if within(Op::VectorShuffle, Op::CopyObject) => return None,
            _ if op.is_control_flow() || op.is_debug() => return None,
            Op::ExtInst => Self::Function,
            _ if within(Op::UDiv, Op::FMod) => Self::Function,
            _ if within(Op::ImageSampleImplicitLod, Op::ImageQuerySamples) => Self::Image,
            _ if within(Op::ImageSparseSampleImplicitLod, Op::ImageSparseDrefGather) => Self::Image,
            _ if within(Op::ControlBarrier, Op::AtomicXor) => Self::Synchronization,
            _ if within(Op::GroupNonUniformElect, Op::GroupNonUniformQuadSwap) => {
                Self::Synchronization
            }
            _ => Self::Arithmetic,
        })
    }

    /// For a load or store.
    pub(super) fn of_access(storage: StorageClass) -> Self {
        match storage {
            StorageClass::Workgroup => Self::Shared,
            StorageClass::StorageBuffer
            | StorageClass::Uniform
            | StorageClass::PhysicalStorageBuffer => Self::Buffer,
            _ => Self::Local,
        }
    }
}

/// How many copies of its body a counted loop leaves: its trips if it is unrolled, otherwise one.
pub(super) fn unrolled_copies(trips: Term, size: Term, forced: bool, terms: &mut Terms) -> Term {
    let unrolled = if forced {
        terms.apply(Operator::AtMost, trips, FORCED_TRIPS)
    } else {
        let short = terms.apply(Operator::AtMost, trips, UNASKED_TRIPS);
        let total = terms.apply(Operator::Product, trips, size);
        let small = terms.apply(Operator::AtMost, total, UNASKED_SIZE);
        terms.apply(Operator::Product, short, small)
    };
    let copies = terms.apply(Operator::Product, unrolled, trips);
    let at_least = terms.apply(Operator::Min, trips, 1.0);
    terms.apply(Operator::Max, copies, at_least)
}

/// The compile time of a stage with this much weighted work.
pub fn seconds(work: f64) -> f64 {
    // `max` also turns the NaN of a damaged record into a number.
    (work.max(1.0) * 1e-6).min(MAX_SECONDS)
}
