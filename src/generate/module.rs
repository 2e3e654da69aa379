//! Assembles a SPIR-V module, and gives each stage its inputs and outputs.

use spirv::StorageClass::{self, Input, Output, Private, Uniform};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op};

use super::WORKGROUP_SIZE;

// Decorations, with their operands.
const STRIDE_4: &[u32] = &[Decoration::ArrayStride as u32, 4];
const LOCATION_0: &[u32] = &[Decoration::Location as u32, 0];
const BINDING_0: &[u32] = &[Decoration::Binding as u32, 0];
const SET_0: &[u32] = &[Decoration::DescriptorSet as u32, 0];

// Ids that every module has.
pub const GLSL: u32 = 1;
const MAIN: u32 = 2;
pub const SCRAMBLE: u32 = 3;

pub fn emit(section: &mut Vec<u32>, opcode: Op, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | opcode as u32);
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
pub struct Module {
    last_id: u32,
    pub uint: u32,
    float: u32,
    pub vec4: u32,
    entry: Vec<u32>,
    decorations: Vec<u32>,
    declarations: Vec<u32>,
    pub code: Vec<u32>,
}

impl Module {
    pub fn new() -> Self {
        let mut module = Self {
            last_id: SCRAMBLE,
            ..Self::default()
        };
        module.uint = module.declare_type(Op::TypeInt, &[32, 0]);
        module.float = module.declare_type(Op::TypeFloat, &[32]);
        module.vec4 = module.declare_type(Op::TypeVector, &[module.float, 4]);
        let void = module.declare_type(Op::TypeVoid, &[]);
        let signature = module.declare_type(Op::TypeFunction, &[void]);
        let label = module.id();
        emit(&mut module.code, Op::Function, &[void, MAIN, 0, signature]);
        emit(&mut module.code, Op::Label, &[label]);
        module
    }

    pub fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    pub fn declare_type(&mut self, opcode: Op, operands: &[u32]) -> u32 {
        let id = self.id();
        emit(&mut self.declarations, opcode, &[&[id], operands].concat());
        id
    }

    fn declare(&mut self, opcode: Op, of: u32, operand: u32) -> u32 {
        let id = self.id();
        emit(&mut self.declarations, opcode, &[of, id, operand]);
        id
    }

    pub fn constant(&mut self, value: u32) -> u32 {
        self.declare(Op::Constant, self.uint, value)
    }

    fn decorate(&mut self, id: u32, decoration: &[u32]) {
        emit(
            &mut self.decorations,
            Op::Decorate,
            &[&[id], decoration].concat(),
        );
    }

    fn variable(&mut self, storage: StorageClass, of: u32, decorations: &[&[u32]]) -> u32 {
        let pointer = self.declare_type(Op::TypePointer, &[storage as u32, of]);
        let variable = self.declare(Op::Variable, pointer, storage as u32);
        for decoration in decorations {
            self.decorate(variable, decoration);
        }
        variable
    }

    fn built_in(&mut self, storage: StorageClass, of: u32, which: BuiltIn) -> u32 {
        self.variable(storage, of, &[&[Decoration::BuiltIn as u32, which as u32]])
    }

    pub fn value(&mut self, opcode: Op, of: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.code
            .extend([(operands.len() as u32 + 3) << 16 | opcode as u32, of, id]);
        self.code.extend_from_slice(operands);
        id
    }

    fn entry_point(&mut self, model: ExecutionModel, interface: &[u32], mode: &[u32]) {
        emit(
            &mut self.entry,
            Op::EntryPoint,
            &[&[model as u32, MAIN], &string("main")[..], interface].concat(),
        );
        if !mode.is_empty() {
            emit(
                &mut self.entry,
                Op::ExecutionMode,
                &[&[MAIN], mode].concat(),
            );
        }
    }

    /// Each `begin_` gives the value to scramble, and the pointer that takes the result.
    pub fn begin_compute(&mut self) -> (u32, u32) {
        let uint = self.uint;
        let uvec3 = self.declare_type(Op::TypeVector, &[uint, 3]);
        let invocation = self.built_in(Input, uvec3, BuiltIn::GlobalInvocationId);
        self.entry_point(
            ExecutionModel::GLCompute,
            &[invocation],
            &[ExecutionMode::LocalSize as u32, WORKGROUP_SIZE, 1, 1],
        );
        let array = self.declare_type(Op::TypeRuntimeArray, &[uint]);
        let block = self.declare_type(Op::TypeStruct, &[array]);
        self.decorate(array, STRIDE_4);
        self.decorate(block, &[Decoration::BufferBlock as u32]);
        emit(
            &mut self.decorations,
            Op::MemberDecorate,
            &[block, 0, Decoration::Offset as u32, 0],
        );
        let buffer = self.variable(Uniform, block, &[SET_0, BINDING_0]);
        let pointer = self.declare_type(Op::TypePointer, &[Uniform as u32, uint]);
        let member = self.constant(0);
        let invocation = self.value(Op::Load, uvec3, &[invocation]);
        let index = self.value(Op::CompositeExtract, uint, &[invocation, 0]);
        let element = self.value(Op::AccessChain, pointer, &[buffer, member, index]);
        (self.value(Op::Load, uint, &[element]), element)
    }

    pub fn begin_vertex(&mut self) -> (u32, u32) {
        let (uint, float) = (self.uint, self.float);
        let vertex = self.built_in(Input, uint, BuiltIn::VertexIndex);
        let instance = self.built_in(Input, uint, BuiltIn::InstanceIndex);
        let position = self.built_in(Output, self.vec4, BuiltIn::Position);
        let output = self.variable(Output, uint, &[LOCATION_0]);
        let interface = [vertex, instance, position, output];
        self.entry_point(ExecutionModel::Vertex, &interface, &[]);
        let vertex = self.value(Op::Load, uint, &[vertex]);
        // The corners are (-1, -1), (3, -1) and (-1, 3).
        let [four, minus_one] = [4, u32::MAX].map(|value| self.constant(value));
        let [x, y] = [4, 2].map(|factor| {
            let factor = self.constant(factor);
            let scaled = self.value(Op::IMul, uint, &[vertex, factor]);
            let masked = self.value(Op::BitwiseAnd, uint, &[scaled, four]);
            let corner = self.value(Op::IAdd, uint, &[masked, minus_one]);
            self.value(Op::ConvertSToF, float, &[corner])
        });
        let [z, w] = [0f32, 1.0].map(|value| self.declare(Op::Constant, float, value.to_bits()));
        let corner = self.value(Op::CompositeConstruct, self.vec4, &[x, y, z, w]);
        emit(&mut self.code, Op::Store, &[position, corner]);
        (self.value(Op::Load, uint, &[instance]), output)
    }

    pub fn begin_fragment(&mut self) -> (u32, u32) {
        let input = self.variable(Input, self.uint, &[LOCATION_0, &[Decoration::Flat as u32]]);
        let color = self.variable(Output, self.vec4, &[LOCATION_0]);
        let origin = ExecutionMode::OriginUpperLeft as u32;
        self.entry_point(ExecutionModel::Fragment, &[input, color], &[origin]);
        (self.value(Op::Load, self.uint, &[input]), color)
    }

    /// Stores `x` and then `y` at slots that their values pick, and reads the first slot back. The
    /// two may be the same, so the array must exist.
    pub fn through_table(&mut self, length: u32, x: u32, y: u32) -> u32 {
        let (uint, length) = (self.uint, self.constant(length));
        let array = self.declare_type(Op::TypeArray, &[uint, length]);
        let table = self.variable(Private, array, &[]);
        let pointer = self.declare_type(Op::TypePointer, &[Private as u32, uint]);
        let [first, _] = [x, y].map(|value| {
            let index = self.value(Op::UMod, uint, &[value, length]);
            let slot = self.value(Op::AccessChain, pointer, &[table, index]);
            emit(&mut self.code, Op::Store, &[slot, value]);
            slot
        });
        self.value(Op::Load, uint, &[first])
    }

    pub fn finish(self, length: usize) -> Vec<u32> {
        const LOGICAL_GLSL: &[u32] = &[0, 1];
        let mut words = vec![spirv::MAGIC_NUMBER, 0x0001_0000, 0, self.last_id + 1, 0];
        emit(&mut words, Op::Capability, &[Capability::Shader as u32]);
        emit(
            &mut words,
            Op::ExtInstImport,
            &[&[GLSL], &string("GLSL.std.450")[..]].concat(),
        );
        emit(&mut words, Op::MemoryModel, LOGICAL_GLSL);
        words.extend(self.entry);
        let rest = [self.decorations, self.declarations, self.code].concat();
        // A comment makes up what whole rounds cannot.
        let comment = length.saturating_sub(words.len() + rest.len() + 2);
        emit(
            &mut words,
            Op::SourceExtension,
            &string(&"....".repeat(comment)),
        );
        words.extend(rest);
        words
    }
}
