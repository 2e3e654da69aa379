//! Generates valid SPIR-V of a chosen size, to put a known load on a compiler.
//!
//! Every program scrambles one run-time integer through a chain of seeded rounds. Each round needs
//! the one before, so a compiler can fold none away, and [`Shader::result`] says what comes out.
//! All are SPIR-V 1.0 with the entry point `main`, and need no device feature.

mod module;

use spirv::Op;

use module::{GLSL, Module, SCRAMBLE, emit};

/// Invocations in a workgroup of a compute program.
pub const WORKGROUP_SIZE: u32 = 16;

const WORDS_PER_ROUND: usize = 29;
const WORDS_PER_CALL: usize = 10;
/// No stage needs more than this for its header, interface and table.
const WORDS_OF_FRAME: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Compute,
    Vertex,
    Fragment,
}

/// A recipe for one program. Different seeds give different programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shader {
    stage: Stage,
    seed: u64,
    words: usize,
    private_bytes: u32,
    calls: usize,
}

impl Shader {
    /// Replaces each `u32` of the storage buffer at set 0, binding 0 with its [`Self::result`], one
    /// for each invocation.
    pub fn compute(seed: u64, words: usize) -> Self {
        Self {
            stage: Stage::Compute,
            seed,
            words,
            private_bytes: 0,
            calls: 1,
        }
    }

    /// A compute program just past the default size of a giant. Mesa compiles it in about 0.1 s:
    /// see [`Self::with_calls`] for longer.
    pub fn giant(seed: u64) -> Self {
        Self::compute(seed, 101_000)
    }

    /// A giant whose private memory takes it past the default weight of a heavy compile.
    /// NVIDIA's driver refuses an array of 16 KiB.
    pub fn heavy(seed: u64) -> Self {
        Self::giant(seed).with_private_bytes(12 << 10)
    }

    /// Covers the viewport with vertices 0 to 2, and has no inputs or descriptors. It hands the
    /// result for the instance index to any generated fragment program.
    pub fn vertex(seed: u64, words: usize) -> Self {
        Self {
            stage: Stage::Vertex,
            ..Self::compute(seed, words)
        }
    }

    /// Writes its result for what a generated vertex program hands it. In an `R8G8B8A8_UNORM`
    /// attachment the pixel's bytes are that result, little-endian.
    pub fn fragment(seed: u64, words: usize) -> Self {
        Self {
            stage: Stage::Fragment,
            ..Self::compute(seed, words)
        }
    }

    /// Adds a private array of this size that is indexed at run time.
    pub fn with_private_bytes(self, private_bytes: u32) -> Self {
        Self {
            private_bytes,
            ..self
        }
    }

    /// Scrambles this many times over. Drivers inline each call, so the compile takes at least that
    /// many times as long, at the same size.
    pub fn with_calls(self, calls: usize) -> Self {
        Self { calls, ..self }
    }

    /// What the program makes of `input`.
    pub fn result(&self, input: u32) -> u32 {
        self.salts()
            .fold(input, |value, salt| self.scramble(value, salt))
    }

    /// Each call adds its own even number to the factors. If calls shared them, RADV would keep
    /// thousands in registers, and take minutes and gigabytes to spill them.
    fn salts(&self) -> impl Iterator<Item = u32> {
        (0..self.calls as u32).map(|call| call * 2)
    }

    fn scramble(&self, input: u32, salt: u32) -> u32 {
        let (mut x, mut y) = (input, !input);
        for (factor, shift) in self.rounds() {
            let factor = factor.wrapping_add(salt);
            (x, y) = (x.wrapping_mul(factor).wrapping_add(y) ^ (x >> shift), x);
        }
        match self.table_length() {
            0 => x,
            length if x % length == y % length => y,
            _ => x,
        }
    }

    /// The program. It has exactly the chosen number of words, if that leaves room for a few rounds
    /// (400 words do, for one call).
    pub fn spirv(&self) -> Vec<u32> {
        let mut module = Module::new();
        let (mut value, output) = match self.stage {
            Stage::Compute => module.begin_compute(),
            Stage::Vertex => module.begin_vertex(),
            Stage::Fragment => module.begin_fragment(),
        };
        for salt in self.salts() {
            let salt = module.constant(salt);
            value = module.value(Op::FunctionCall, module.uint, &[SCRAMBLE, value, salt]);
        }
        if self.stage == Stage::Fragment {
            let unpack = spirv::GlslStd450Op::UnpackUnorm4x8 as u32;
            value = module.value(Op::ExtInst, module.vec4, &[GLSL, unpack, value]);
        }
        emit(&mut module.code, Op::Store, &[output, value]);
        emit(&mut module.code, Op::Return, &[]);
        emit(&mut module.code, Op::FunctionEnd, &[]);
        self.emit_scramble(&mut module);
        module.finish(self.words)
    }

    fn emit_scramble(&self, module: &mut Module) {
        let uint = module.uint;
        let signature = module.declare_type(Op::TypeFunction, &[uint; 3]);
        emit(
            &mut module.code,
            Op::Function,
            &[uint, SCRAMBLE, 0, signature],
        );
        let [input, salt] = [(); 2].map(|()| module.value(Op::FunctionParameter, uint, &[]));
        let label = module.id();
        emit(&mut module.code, Op::Label, &[label]);
        let (mut x, mut y) = (input, module.value(Op::Not, uint, &[input]));
        let shifts = [13, 14, 15, 16].map(|shift| module.constant(shift));
        for (factor, shift) in self.rounds() {
            let factor = module.constant(factor);
            let factor = module.value(Op::IAdd, uint, &[factor, salt]);
            let product = module.value(Op::IMul, uint, &[x, factor]);
            let sum = module.value(Op::IAdd, uint, &[product, y]);
            let high = module.value(
                Op::ShiftRightLogical,
                uint,
                &[x, shifts[shift as usize - 13]],
            );
            (x, y) = (module.value(Op::BitwiseXor, uint, &[sum, high]), x);
        }
        if self.table_length() > 0 {
            x = module.through_table(self.table_length(), x, y);
        }
        emit(&mut module.code, Op::ReturnValue, &[x]);
        emit(&mut module.code, Op::FunctionEnd, &[]);
    }

    fn table_length(&self) -> u32 {
        self.private_bytes.div_ceil(4)
    }

    /// An odd factor and a shift for each round, from SplitMix64.
    fn rounds(&self) -> impl Iterator<Item = (u32, u32)> {
        let mix = |z: u64| {
            let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
            z ^ (z >> 31)
        };
        let start = mix(self.seed).wrapping_add(self.stage as u64);
        let frame = WORDS_OF_FRAME + self.calls * WORDS_PER_CALL;
        let count = (self.words.saturating_sub(frame) / WORDS_PER_ROUND).max(3);
        (1..=count as u64).map(move |round| {
            let bits = mix(start.wrapping_add(round.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
            (bits as u32 | 1, 13 + (bits >> 62) as u32)
        })
    }
}
