//! Predicts what a program costs to compile, from its SPIR-V alone.
//!
//! One pass follows what a driver's compiler does to the code: calls are inlined, counted loops are
//! unrolled, and branches on constants are removed. Whatever depends on a specialization constant is
//! kept as a small formula, so one analysis serves every pipeline of a program.

mod body;
mod error;
mod formula;
mod ids;
mod loops;
mod model;
mod regions;
mod scan;
mod stream;
#[cfg(test)]
mod tests;
mod workgroup;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use error::SpirvError;
use formula::Formula;
pub(crate) use stream::instructions;
pub(crate) use workgroup::workgroup;

/// The kinds of compiler that put programs in a different order of cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Compiler {
    /// Mesa's, as in RADV, lavapipe and KosmicKrisp. Large constant tables make it slow.
    Mesa,
    /// Any other.
    #[default]
    Other,
}

/// What one program's SPIR-V says about its compile.
#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    words: u32,
    private_bytes: u32,
    is_specialized: bool,
    has_specialized_array_length: bool,
    /// With every specialization constant at its default.
    default_work: f32,
    /// Present only where a specialization constant changes the work.
    work: Option<Arc<Formula>>,
    /// Further work on Mesa.
    table_work: f32,
}

impl Analysis {
    /// Analyses a module, in time and memory proportional to its length.
    ///
    /// # Errors
    ///
    /// Refuses broken framing, ids that are past the bound, undefined or defined twice, and cycles
    /// of calls or types. It is no full validator: a module that passes may still be invalid.
    pub fn of(words: &[u32]) -> Result<Self, SpirvError> {
        scan::scan(words, &model::WEIGHTS)
    }

    /// The module's length in 32-bit words.
    pub fn words(&self) -> u32 {
        self.words
    }

    /// Bytes in `Private` and `Function` variables, with specialization constants at their defaults.
    pub fn private_bytes(&self) -> u32 {
        self.private_bytes
    }

    /// KiB of private memory times thousands of words: the measure of a heavy compile.
    pub fn weight(&self) -> f32 {
        self.private_bytes as f32 / 1024.0 * (self.words as f32 / 1000.0)
    }

    /// Whether the module has specialization constants.
    pub fn is_specialized(&self) -> bool {
        self.is_specialized
    }

    /// Whether a specialization constant decides an array's length. MoltenVK compiles such a
    /// program again for each set of values.
    pub(crate) fn has_specialized_array_length(&self) -> bool {
        self.has_specialized_array_length
    }

    /// Predicted compile time on the reference compiler, RADV, given a stage's specialization
    /// constants as `(id, bits)`. Always finite and above zero.
    pub fn seconds(&self, constants: &[(u32, u64)]) -> f32 {
        self.seconds_on(Compiler::Mesa, constants)
    }

    /// As [`Self::seconds`], for a compiler of this kind that is as fast as the reference.
    pub fn seconds_on(&self, compiler: Compiler, constants: &[(u32, u64)]) -> f32 {
        model::seconds(self.work(compiler, constants)) as f32
    }

    fn work(&self, compiler: Compiler, constants: &[(u32, u64)]) -> f64 {
        let work = match &self.work {
            Some(formula) if !constants.is_empty() => formula.evaluate(constants) as f32,
            _ => self.default_work,
        };
        match compiler {
            Compiler::Mesa => f64::from(work + self.table_work),
            Compiler::Other => f64::from(work),
        }
    }
}

/// The model's inputs, for the `fit_cost` tool. Not a stable interface.
#[doc(hidden)]
pub mod fit {
    pub use super::model::{FEATURES, Feature, WEIGHTS, Weights};
    use super::{Compiler, SpirvError, scan::scan};

    /// How much of each feature a stage has, so that its work is the dot product with the weights.
    pub fn amounts(words: &[u32], constants: &[(u32, u64)]) -> Result<Weights, SpirvError> {
        let mut amounts = [0.0; FEATURES.len()];
        for (feature, amount) in amounts.iter_mut().enumerate() {
            let only = std::array::from_fn(|other| f64::from(other == feature));
            *amount = scan(words, &only)?.work(Compiler::Mesa, constants);
        }
        Ok(amounts)
    }
}
