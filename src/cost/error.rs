//! Why a module is refused, and the limits behind that.

/// 256 MiB. The largest programs that games are known to ship have a few million words.
pub(super) const MAX_WORDS: usize = 1 << 26;
/// The universal limit of the SPIR-V specification.
pub(super) const MAX_BOUND: u32 = 4_194_303;

/// Why words are not a SPIR-V module that a driver may be given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SpirvError {
    /// There is no header, or it lacks the magic number.
    #[error("not SPIR-V: the header is missing or has the wrong magic number")]
    NotSpirv,
    /// The module has this many words, which is past the limit.
    #[error("SPIR-V of {0} words is past the limit of {MAX_WORDS}")]
    TooLong(usize),
    /// The header has this id bound, which is past the limit.
    #[error("SPIR-V id bound {0} is past the limit of {MAX_BOUND}")]
    BoundTooLarge(u32),
    /// The instruction at this word has length zero, lacks operands or runs past the end.
    #[error("the SPIR-V instruction at word {0} has a wrong length")]
    BadLength(usize),
    /// This id is zero, or not below the header's bound.
    #[error("SPIR-V id {0} is outside the module's bound")]
    IdOutOfBounds(u32),
    /// Nothing defines this id, or a type refers to it too early, as in a cycle of types.
    #[error("SPIR-V id {0} is not defined where it is used (a dangling reference or a type cycle)")]
    Undefined(u32),
    /// Two instructions define this id.
    #[error("SPIR-V id {0} is defined twice")]
    Redefined(u32),
    /// This id is called or named as an entry point, and is no function.
    #[error("SPIR-V id {0} is used as a function but is none")]
    NotAFunction(u32),
    /// The function with this id calls itself, directly or not.
    #[error("SPIR-V function {0} is part of a cycle of calls")]
    CallCycle(u32),
    /// A function begins inside another, or the module ends inside one.
    #[error("a SPIR-V function has no end")]
    UnendedFunction,
    /// The module has no entry point.
    #[error("the SPIR-V has no entry point")]
    NoEntryPoint,
}
