//! Splits a module into instructions.

use std::sync::LazyLock;

use spirv::Op;

use super::error::{MAX_WORDS, SpirvError};

const HEADER_WORDS: usize = 5;

/// The opcodes that belong to no extension. A table is faster than the branches of `Op::from_u32`.
static CORE_OPS: LazyLock<[Option<Op>; 416]> =
    LazyLock::new(|| std::array::from_fn(|code| Op::from_u32(code as u32)));

/// One instruction of a module.
#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a> {
    /// `None` for an opcode newer than we are.
    pub op: Option<Op>,
    pub operands: &'a [u32],
    /// Where it starts in the module, in words.
    pub at: usize,
}

impl Instruction<'_> {
    /// The first `N` operands, which the opcode requires.
    pub fn first<const N: usize>(&self) -> Result<[u32; N], SpirvError> {
        let first = self.operands.first_chunk().copied();
        first.ok_or(SpirvError::BadLength(self.at))
    }
}

/// The instructions after the header. An error is the last item.
pub(crate) fn instructions(
    words: &[u32],
) -> Result<impl Iterator<Item = Result<Instruction<'_>, SpirvError>>, SpirvError> {
    if words.len() < HEADER_WORDS || words[0] != spirv::MAGIC_NUMBER {
        return Err(SpirvError::NotSpirv);
    }
    if words.len() > MAX_WORDS {
        return Err(SpirvError::TooLong(words.len()));
    }
    let (mut next, core_ops) = (HEADER_WORDS, &*CORE_OPS);
    Ok(std::iter::from_fn(move || {
        let (at, &head) = (next, words.get(next)?);
        next += (head >> 16) as usize;
        let Some(operands) = words.get(at + 1..next) else {
            next = words.len();
            return Some(Err(SpirvError::BadLength(at)));
        };
        let code = head & 0xffff;
        let op = core_ops.get(code as usize).copied();
        let op = op.unwrap_or_else(|| Op::from_u32(code));
        Some(Ok(Instruction { op, operands, at }))
    }))
}
