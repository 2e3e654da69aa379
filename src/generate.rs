//! Generates valid SPIR-V of a chosen size, to put a known load on a compiler.
//!
//! Every program scrambles one run-time integer through a chain of seeded rounds. Each round needs
//! the one before, so a compiler can fold none away, and [`Shader::result`] says what comes out.
//! All are SPIR-V 1.0 with the entry point `main`, and need no device feature.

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
            value = module.value(FUNCTION_CALL, module.uint, &[SCRAMBLE, value, salt]);
        }
        if self.stage == Stage::Fragment {
            value = module.value(EXT_INST, module.vec4, &[GLSL, UNPACK_UNORM_4X8, value]);
        }
        emit(&mut module.code, STORE, &[output, value]);
        emit(&mut module.code, RETURN, &[]);
        emit(&mut module.code, FUNCTION_END, &[]);
        self.emit_scramble(&mut module);
        module.finish(self.words)
    }

    fn emit_scramble(&self, module: &mut Module) {
        let uint = module.uint;
        let signature = module.declare_type(TYPE_FUNCTION, &[uint; 3]);
        emit(&mut module.code, FUNCTION, &[uint, SCRAMBLE, 0, signature]);
        let [input, salt] = [(); 2].map(|()| module.value(FUNCTION_PARAMETER, uint, &[]));
        let label = module.id();
        emit(&mut module.code, LABEL, &[label]);
        let (mut x, mut y) = (input, module.value(NOT, uint, &[input]));
        let shifts = [13, 14, 15, 16].map(|shift| module.constant(shift));
        for (factor, shift) in self.rounds() {
            let factor = module.constant(factor);
            let factor = module.value(I_ADD, uint, &[factor, salt]);
            let product = module.value(I_MUL, uint, &[x, factor]);
            let sum = module.value(I_ADD, uint, &[product, y]);
            let high = module.value(SHIFT_RIGHT, uint, &[x, shifts[shift as usize - 13]]);
            (x, y) = (module.value(XOR, uint, &[sum, high]), x);
        }
        if self.table_length() > 0 {
            x = module.through_table(self.table_length(), x, y);
        }
        emit(&mut module.code, RETURN_VALUE, &[x]);
        emit(&mut module.code, FUNCTION_END, &[]);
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

// Opcodes.
const SOURCE_EXTENSION: u32 = 4;
const EXT_INST_IMPORT: u32 = 11;
const EXT_INST: u32 = 12;
const MEMORY_MODEL: u32 = 14;
const ENTRY_POINT: u32 = 15;
const EXECUTION_MODE: u32 = 16;
const CAPABILITY: u32 = 17;
const TYPE_VOID: u32 = 19;
const TYPE_INT: u32 = 21;
const TYPE_FLOAT: u32 = 22;
const TYPE_VECTOR: u32 = 23;
const TYPE_ARRAY: u32 = 28;
const TYPE_RUNTIME_ARRAY: u32 = 29;
const TYPE_STRUCT: u32 = 30;
const TYPE_POINTER: u32 = 32;
const TYPE_FUNCTION: u32 = 33;
const CONSTANT: u32 = 43;
const FUNCTION: u32 = 54;
const FUNCTION_PARAMETER: u32 = 55;
const FUNCTION_END: u32 = 56;
const FUNCTION_CALL: u32 = 57;
const VARIABLE: u32 = 59;
const LOAD: u32 = 61;
const STORE: u32 = 62;
const ACCESS_CHAIN: u32 = 65;
const DECORATE: u32 = 71;
const MEMBER_DECORATE: u32 = 72;
const COMPOSITE_CONSTRUCT: u32 = 80;
const COMPOSITE_EXTRACT: u32 = 81;
const CONVERT_S_TO_F: u32 = 111;
const I_ADD: u32 = 128;
const I_MUL: u32 = 132;
const U_MOD: u32 = 137;
const SHIFT_RIGHT: u32 = 194;
const XOR: u32 = 198;
const AND: u32 = 199;
const NOT: u32 = 200;
const LABEL: u32 = 248;
const RETURN: u32 = 253;
const RETURN_VALUE: u32 = 254;
const UNPACK_UNORM_4X8: u32 = 64;

// Storage classes.
const INPUT: u32 = 1;
const UNIFORM: u32 = 2;
const OUTPUT: u32 = 3;
const PRIVATE: u32 = 6;

// Decorations, with their operands.
const BUFFER_BLOCK: &[u32] = &[3];
const STRIDE_4: &[u32] = &[6, 4];
const POSITION: &[u32] = &[11, 0];
const GLOBAL_INVOCATION_ID: &[u32] = &[11, 28];
const VERTEX_INDEX: &[u32] = &[11, 42];
const INSTANCE_INDEX: &[u32] = &[11, 43];
const FLAT: &[u32] = &[14];
const LOCATION_0: &[u32] = &[30, 0];
const BINDING_0: &[u32] = &[33, 0];
const SET_0: &[u32] = &[34, 0];
const OFFSET: u32 = 35;

// Ids that every module has.
const GLSL: u32 = 1;
const MAIN: u32 = 2;
const SCRAMBLE: u32 = 3;

fn emit(section: &mut Vec<u32>, opcode: u32, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | opcode);
    section.extend_from_slice(operands);
}

fn string(text: &str) -> Vec<u32> {
    let mut words = vec![0; text.len() / 4 + 1];
    for (at, byte) in text.bytes().enumerate() {
        words[at / 4] |= u32::from(byte) << (at % 4 * 8);
    }
    words
}

/// A module under construction, in the sections that SPIR-V requires.
#[derive(Default)]
struct Module {
    last_id: u32,
    uint: u32,
    float: u32,
    vec4: u32,
    entry: Vec<u32>,
    decorations: Vec<u32>,
    declarations: Vec<u32>,
    code: Vec<u32>,
}

impl Module {
    fn new() -> Self {
        let mut module = Self {
            last_id: SCRAMBLE,
            ..Self::default()
        };
        module.uint = module.declare_type(TYPE_INT, &[32, 0]);
        module.float = module.declare_type(TYPE_FLOAT, &[32]);
        module.vec4 = module.declare_type(TYPE_VECTOR, &[module.float, 4]);
        let void = module.declare_type(TYPE_VOID, &[]);
        let signature = module.declare_type(TYPE_FUNCTION, &[void]);
        let label = module.id();
        emit(&mut module.code, FUNCTION, &[void, MAIN, 0, signature]);
        emit(&mut module.code, LABEL, &[label]);
        module
    }

    fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn declare_type(&mut self, opcode: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        emit(&mut self.declarations, opcode, &[&[id], operands].concat());
        id
    }

    fn declare(&mut self, opcode: u32, of: u32, operand: u32) -> u32 {
        let id = self.id();
        emit(&mut self.declarations, opcode, &[of, id, operand]);
        id
    }

    fn constant(&mut self, value: u32) -> u32 {
        self.declare(CONSTANT, self.uint, value)
    }

    fn decorate(&mut self, id: u32, decoration: &[u32]) {
        emit(
            &mut self.decorations,
            DECORATE,
            &[&[id], decoration].concat(),
        );
    }

    fn variable(&mut self, storage: u32, of: u32, decorations: &[&[u32]]) -> u32 {
        let pointer = self.declare_type(TYPE_POINTER, &[storage, of]);
        let variable = self.declare(VARIABLE, pointer, storage);
        for decoration in decorations {
            self.decorate(variable, decoration);
        }
        variable
    }

    fn value(&mut self, opcode: u32, of: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.code
            .extend([(operands.len() as u32 + 3) << 16 | opcode, of, id]);
        self.code.extend_from_slice(operands);
        id
    }

    fn entry_point(&mut self, model: u32, interface: &[u32], mode: &[u32]) {
        emit(
            &mut self.entry,
            ENTRY_POINT,
            &[&[model, MAIN], &string("main")[..], interface].concat(),
        );
        if !mode.is_empty() {
            emit(&mut self.entry, EXECUTION_MODE, &[&[MAIN], mode].concat());
        }
    }

    /// Each `begin_` gives the value to scramble, and the pointer that takes the result.
    fn begin_compute(&mut self) -> (u32, u32) {
        const GL_COMPUTE: u32 = 5;
        const LOCAL_SIZE: u32 = 17;
        let uint = self.uint;
        let uvec3 = self.declare_type(TYPE_VECTOR, &[uint, 3]);
        let invocation = self.variable(INPUT, uvec3, &[GLOBAL_INVOCATION_ID]);
        self.entry_point(
            GL_COMPUTE,
            &[invocation],
            &[LOCAL_SIZE, WORKGROUP_SIZE, 1, 1],
        );
        let array = self.declare_type(TYPE_RUNTIME_ARRAY, &[uint]);
        let block = self.declare_type(TYPE_STRUCT, &[array]);
        self.decorate(array, STRIDE_4);
        self.decorate(block, BUFFER_BLOCK);
        emit(
            &mut self.decorations,
            MEMBER_DECORATE,
            &[block, 0, OFFSET, 0],
        );
        let buffer = self.variable(UNIFORM, block, &[SET_0, BINDING_0]);
        let pointer = self.declare_type(TYPE_POINTER, &[UNIFORM, uint]);
        let member = self.constant(0);
        let invocation = self.value(LOAD, uvec3, &[invocation]);
        let index = self.value(COMPOSITE_EXTRACT, uint, &[invocation, 0]);
        let element = self.value(ACCESS_CHAIN, pointer, &[buffer, member, index]);
        (self.value(LOAD, uint, &[element]), element)
    }

    fn begin_vertex(&mut self) -> (u32, u32) {
        const VERTEX: u32 = 0;
        let (uint, float) = (self.uint, self.float);
        let vertex = self.variable(INPUT, uint, &[VERTEX_INDEX]);
        let instance = self.variable(INPUT, uint, &[INSTANCE_INDEX]);
        let position = self.variable(OUTPUT, self.vec4, &[POSITION]);
        let output = self.variable(OUTPUT, uint, &[LOCATION_0]);
        self.entry_point(VERTEX, &[vertex, instance, position, output], &[]);
        let vertex = self.value(LOAD, uint, &[vertex]);
        // The corners are (-1, -1), (3, -1) and (-1, 3).
        let [four, minus_one] = [4, u32::MAX].map(|value| self.constant(value));
        let [x, y] = [4, 2].map(|factor| {
            let factor = self.constant(factor);
            let scaled = self.value(I_MUL, uint, &[vertex, factor]);
            let masked = self.value(AND, uint, &[scaled, four]);
            let corner = self.value(I_ADD, uint, &[masked, minus_one]);
            self.value(CONVERT_S_TO_F, float, &[corner])
        });
        let [z, w] = [0f32, 1.0].map(|value| self.declare(CONSTANT, float, value.to_bits()));
        let corner = self.value(COMPOSITE_CONSTRUCT, self.vec4, &[x, y, z, w]);
        emit(&mut self.code, STORE, &[position, corner]);
        (self.value(LOAD, uint, &[instance]), output)
    }

    fn begin_fragment(&mut self) -> (u32, u32) {
        const FRAGMENT: u32 = 4;
        const ORIGIN_UPPER_LEFT: u32 = 7;
        let input = self.variable(INPUT, self.uint, &[LOCATION_0, FLAT]);
        let color = self.variable(OUTPUT, self.vec4, &[LOCATION_0]);
        self.entry_point(FRAGMENT, &[input, color], &[ORIGIN_UPPER_LEFT]);
        (self.value(LOAD, self.uint, &[input]), color)
    }

    /// Stores `x` and then `y` at slots that their values pick, and reads the first slot back. The
    /// two may be the same, so the array must exist.
    fn through_table(&mut self, length: u32, x: u32, y: u32) -> u32 {
        let (uint, length) = (self.uint, self.constant(length));
        let array = self.declare_type(TYPE_ARRAY, &[uint, length]);
        let table = self.variable(PRIVATE, array, &[]);
        let pointer = self.declare_type(TYPE_POINTER, &[PRIVATE, uint]);
        let [first, _] = [x, y].map(|value| {
            let index = self.value(U_MOD, uint, &[value, length]);
            let slot = self.value(ACCESS_CHAIN, pointer, &[table, index]);
            emit(&mut self.code, STORE, &[slot, value]);
            slot
        });
        self.value(LOAD, uint, &[first])
    }

    fn finish(self, length: usize) -> Vec<u32> {
        const SHADER: u32 = 1;
        const LOGICAL_GLSL: &[u32] = &[0, 1];
        let mut words = vec![0x0723_0203, 0x0001_0000, 0, self.last_id + 1, 0];
        emit(&mut words, CAPABILITY, &[SHADER]);
        emit(
            &mut words,
            EXT_INST_IMPORT,
            &[&[GLSL], &string("GLSL.std.450")[..]].concat(),
        );
        emit(&mut words, MEMORY_MODEL, LOGICAL_GLSL);
        words.extend(self.entry);
        let rest = [self.decorations, self.declarations, self.code].concat();
        // A comment makes up what whole rounds cannot.
        let comment = length.saturating_sub(words.len() + rest.len() + 2);
        emit(
            &mut words,
            SOURCE_EXTENSION,
            &string(&"....".repeat(comment)),
        );
        words.extend(rest);
        words
    }
}
