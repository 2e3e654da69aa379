//! The fitted model: what each kind of code costs a compiler. The `fit_cost` tool makes the weights.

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
    Stage = 395.0,
    /// A word after inlining, whether or not its code survives.
    Word = 0.679,
    /// A loop after inlining.
    Loop = 208.0,
    /// Loops times words of code: each loop sends the optimizer over the program again.
    Pass = 0.0515,
    /// Loops times instructions after unrolling: the same, for the later passes.
    UnrolledPass = 0.0379,
    /// Elements of constant tables that fill variables, times words of code. Only Mesa pays this:
    /// it makes a store of each element, and carries them all through the code.
    Table = 0.0351,
    /// A component of arithmetic, comparison or conversion. From here on, after unrolling.
    Arithmetic = 1.4,
    /// A component of division, or of a library function.
    Function = 17.2,
    /// A component of a product with a matrix.
    Matrix = 17.1,
    /// An integer dot product.
    Dot = 63.1,
    /// A component loaded from or stored to a buffer, an atomic or a barrier.
    Buffer = 2.02,
    /// A component loaded from or stored to other memory.
    Variable = 0.00599,
    /// An image access.
    Image = 0.0000119,
    /// A component of a subgroup operation.
    Subgroup = 559.0,
    /// A branch that the running program decides.
    Branch = 42.2,
}

/// Whether an opcode is one of a run of related ones.
pub(super) fn within(op: Op, first: Op, last: Op) -> bool {
    (first as u32..=last as u32).contains(&(op as u32))
}

impl Feature {
    /// For an instruction that computes a value from others. `None` if it only moves them about.
    pub(super) fn of(op: Op) -> Option<Self> {
        let within = |first, last| within(op, first, last);
        Some(match op {
            Op::Nop | Op::Undef | Op::Phi | Op::FunctionParameter | Op::Bitcast => return None,
            Op::SampledImage | Op::Image => return None,
            _ if within(Op::AccessChain, Op::InBoundsPtrAccessChain) => return None,
            _ if within(Op::VectorShuffle, Op::CopyObject) => return None,
            _ if op.is_control_flow() || op.is_debug() => return None,
            Op::ExtInst => Self::Function,
            _ if within(Op::VectorTimesMatrix, Op::MatrixTimesMatrix) => Self::Matrix,
            _ if within(Op::UDiv, Op::FMod) => Self::Function,
            _ if within(Op::SDot, Op::SUDotAccSat) => Self::Dot,
            _ if within(Op::ImageSampleImplicitLod, Op::ImageQuerySamples) => Self::Image,
            _ if within(Op::ImageSparseSampleImplicitLod, Op::ImageSparseDrefGather) => Self::Image,
            _ if within(Op::ControlBarrier, Op::AtomicXor) => Self::Buffer,
            _ if within(Op::GroupNonUniformElect, Op::GroupNonUniformQuadSwap) => Self::Subgroup,
            _ => Self::Arithmetic,
        })
    }

    /// For a load or store.
    pub(super) fn of_access(storage: StorageClass) -> Self {
        use StorageClass::{PhysicalStorageBuffer, StorageBuffer, Uniform};
        match storage {
            StorageBuffer | Uniform | PhysicalStorageBuffer => Self::Buffer,
            _ => Self::Variable,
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
pub(super) fn seconds(work: f64) -> f64 {
    (work.max(1.0) * 1e-6).min(MAX_SECONDS)
}
