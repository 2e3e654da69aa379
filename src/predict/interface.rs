//! What a program asks of the pipeline around it, read from its SPIR-V.
//!
//! Prediction never reasons about pipeline state. It only moves a program into a recorded
//! pipeline whose own program asked for at least as much, which is then valid for the same reasons.
//! Each demand is reduced to a hash that does not depend on the module's ids.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};
use xxhash_rust::xxh3::Xxh3Default;

use crate::cost::instructions;

/// Built-in inputs that every pipeline provides.
const FREE_INPUTS: [BuiltIn; 15] = [
    BuiltIn::FragCoord,
    BuiltIn::FrontFacing,
    BuiltIn::HelperInvocation,
    BuiltIn::PointCoord,
    BuiltIn::VertexIndex,
    BuiltIn::InstanceIndex,
    BuiltIn::GlobalInvocationId,
    BuiltIn::LocalInvocationId,
    BuiltIn::LocalInvocationIndex,
    BuiltIn::WorkgroupId,
    BuiltIn::NumWorkgroups,
    BuiltIn::SubgroupSize,
    BuiltIn::SubgroupLocalInvocationId,
    BuiltIn::SubgroupId,
    BuiltIn::NumSubgroups,
];

/// Decorations that neither layouts nor other stages have to agree with.
const LOOSE_DECORATIONS: [Decoration; 12] = [
    Decoration::RelaxedPrecision,
    Decoration::Flat,
    Decoration::NoPerspective,
    Decoration::Centroid,
    Decoration::Sample,
    Decoration::Invariant,
    Decoration::NonWritable,
    Decoration::NonReadable,
    Decoration::Coherent,
    Decoration::Volatile,
    Decoration::Restrict,
    Decoration::Aliased,
];

/// A sorted set of hashed demands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Demands(Vec<u64>);

impl Demands {
    fn add(&mut self, demand: u64) {
        if let Err(at) = self.0.binary_search(&demand) {
            self.0.insert(at, demand);
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&demand| self.add(demand));
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().all(|one| other.0.binary_search(one).is_ok())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Interface {
    pub stage: ExecutionModel,
    /// What must be equal: entry point, execution modes, built-ins and colour outputs.
    pub fixed: u64,
    /// All that it may need of layout, vertex input, specialization data and device.
    pub needs: Demands,
    /// What it certainly needs, and so what any valid pipeline of it provides.
    pub proves: Demands,
    /// What it takes from the stage before, and gives to the stage after.
    pub inputs: Demands,
    pub outputs: Demands,
}

impl Interface {
    /// `None` for a module that is malformed, or has several entry points or decoration groups.
    pub fn of(words: &[u32]) -> Option<Self> {
        Module::read(words)?.interface()
    }

    /// Whether it links to whatever stages `other` linked to.
    pub fn can_replace(&self, other: &Self) -> bool {
        self.fixed == other.fixed
            && self.inputs.is_within(&other.inputs)
            && other.outputs.is_within(&self.outputs)
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Default)]
struct Function {
    calls: Vec<u32>,
    /// Pointers that it certainly goes through, each with the first index if it is a chain.
    accesses: Vec<(u32, Option<u32>)>,
}

#[derive(Default)]
struct Module<'a> {
    version: u32,
    content: u64,
    entry_point: &'a [u32],
    features: Vec<u64>,
    modes: Vec<(Op, &'a [u32])>,
    /// By target and member.
    decorations: FxHashMap<(u32, Option<u32>), Vec<&'a [u32]>>,
    /// Types and constants: the instruction's operands, and a hash of what they mean.
    declared: FxHashMap<u32, (Op, &'a [u32], u64)>,
    /// By id: the pointer type, the storage class, and whether any function may name it.
    variables: FxHashMap<u32, (u32, StorageClass, bool)>,
    functions: FxHashMap<u32, Function>,
}

impl<'a> Module<'a> {
    fn read(words: &'a [u32]) -> Option<Self> {
        let mut module = Self {
            version: *words.get(1)?,
            content: hash(words),
            ..Self::default()
        };
        let mut function = None;
        for instruction in instructions(words).ok()? {
            let instruction = instruction.ok()?;
            let (op, operands) = (instruction.op?, instruction.operands);
            match (op, function) {
                (Op::Function, _) => function = Some(*operands.get(1)?),
                (_, Some(function)) => module.read_code(function, op, operands),
                (_, None) => module.read_declaration(op, operands)?,
            }
        }
        Some(module)
    }

    fn read_declaration(&mut self, op: Op, operands: &'a [u32]) -> Option<()> {
        match (op, operands) {
            (Op::EntryPoint, _) if self.entry_point.is_empty() => self.entry_point = operands,
            (Op::EntryPoint | Op::DecorationGroup | Op::DecorateId, _) => return None,
            (Op::UntypedVariableKHR, _) => return None,
            (Op::Capability | Op::Extension | Op::MemoryModel, _) => {
                self.features.push(hash((op, operands)));
            }
            (Op::ExecutionMode | Op::ExecutionModeId, [_, mode @ ..]) => {
                self.modes.push((op, mode))
            }
            (Op::Decorate, [id, decoration @ ..]) => self.decorate(*id, None, decoration)?,
            (Op::MemberDecorate, [id, member, decoration @ ..]) => {
                self.decorate(*id, Some(*member), decoration)?;
            }
            (Op::Variable, &[pointer, id, class, ..]) => {
                let class = StorageClass::from_u32(class)?;
                self.variables.insert(id, (pointer, class, false));
            }
            (_, [_, id, ..]) if op.is_constant() => self.declare(*id, op, operands),
            (_, [id, ..]) if op.is_type() && op != Op::TypeForwardPointer => {
                self.declare(*id, op, operands);
            }
            _ => {}
        }
        Some(())
    }

    fn decorate(&mut self, id: u32, member: Option<u32>, decoration: &'a [u32]) -> Option<()> {
        if !LOOSE_DECORATIONS.contains(&Decoration::from_u32(*decoration.first()?)?) {
            let all = self.decorations.entry((id, member)).or_default();
            all.insert(all.partition_point(|other| *other < decoration), decoration);
        }
        Some(())
    }

    fn declare(&mut self, id: u32, op: Op, operands: &'a [u32]) {
        let of = |id: &u32| self.meaning(*id);
        let meaning = match (op, operands) {
            (Op::TypeArray, [_, element, length]) => hash((of(element), of(length))),
            (Op::TypeStruct, [_, members @ ..]) => hash(Vec::from_iter(
                (0..)
                    .zip(members)
                    .map(|(at, member)| (of(member), self.marks(id, Some(at)))),
            )),
            (Op::TypePointer, [_, class, _]) => hash(class),
            (
                Op::TypeVector
                | Op::TypeMatrix
                | Op::TypeImage
                | Op::TypeSampledImage
                | Op::TypeRuntimeArray,
                [_, inner, rest @ ..],
            ) => hash((of(inner), rest)),
            (Op::ConstantComposite | Op::SpecConstantComposite, [_, _, parts @ ..]) => {
                hash(Vec::from_iter(parts.iter().map(of)))
            }
            // Not worth evaluating: whatever depends on it matches only within this module.
            (Op::SpecConstantOp, _) => hash((id, self.content)),
            (_, [_, _, value @ ..]) if op.is_constant() => hash(value),
            _ => hash(operands.get(1..)),
        };
        let meaning = hash((op, meaning, self.marks(id, None)));
        self.declared.insert(id, (op, operands, meaning));
    }

    fn read_code(&mut self, function: u32, op: Op, operands: &[u32]) {
        // A literal may be mistaken for an id here, which only errs on the safe side.
        for operand in operands {
            if let Some((_, _, may_be_used)) = self.variables.get_mut(operand) {
                *may_be_used = true;
            }
        }
        let function = self.functions.entry(function).or_default();
        let access = match (op, operands) {
            (Op::FunctionCall, &[_, _, callee, ..]) => return function.calls.push(callee),
            (Op::AccessChain | Op::InBoundsAccessChain, &[_, _, base, first, ..]) => {
                (base, Some(first))
            }
            (Op::Load | Op::ArrayLength | Op::ImageTexelPointer, &[_, _, base, ..])
            | (Op::Store, &[base, ..]) => (base, None),
            _ => return,
        };
        if self.variables.contains_key(&access.0) {
            function.accesses.push(access);
        }
    }

    fn meaning(&self, id: u32) -> u64 {
        self.declared.get(&id).map_or(0, |declared| declared.2)
    }

    fn marks(&self, id: u32, member: Option<u32>) -> &[&'a [u32]] {
        self.decorations
            .get(&(id, member))
            .map_or(&[], Vec::as_slice)
    }

    fn mark(&self, id: u32, member: Option<u32>, which: Decoration) -> Option<u32> {
        let mut marks = self.marks(id, member).iter();
        marks.find(|mark| mark[0] == which as u32)?.get(1).copied()
    }

    fn operands(&self, id: u32) -> Option<(Op, &'a [u32])> {
        self.declared
            .get(&id)
            .map(|&(op, operands, _)| (op, operands))
    }

    /// The accesses of every function that the entry point reaches.
    fn accesses(&self, entry: u32) -> FxHashSet<(u32, Option<u32>)> {
        let (mut seen, mut next) = (FxHashSet::default(), vec![entry]);
        let mut accesses = FxHashSet::default();
        while let Some(id) = next.pop() {
            if let Some(function) = self.functions.get(&id).filter(|_| seen.insert(id)) {
                next.extend(&function.calls);
                accesses.extend(&function.accesses);
            }
        }
        accesses
    }

    fn interface(&self) -> Option<Interface> {
        let [stage, entry, rest @ ..] = self.entry_point else {
            return None;
        };
        let stage = ExecutionModel::from_u32(*stage)?;
        let (name, listed) = rest.split_at(rest.iter().position(|word| word >> 24 == 0)? + 1);
        let listed = FxHashSet::from_iter(listed.iter().copied());
        let accesses = self.accesses(*entry);
        let used: FxHashSet<u32> = accesses.iter().map(|access| access.0).collect();

        let (mut fixed, mut needs) = self.general_demands();
        let mut proves = needs.clone();
        let (mut inputs, mut outputs) = (Demands::default(), Demands::default());
        for (&id, &(pointer, class, may_be_used)) in &self.variables {
            let pointee = *self.operands(pointer)?.1.get(2)?;
            let whole = hash((self.marks(id, None), self.meaning(pointee)));
            let built_in = self.mark(id, None, Decoration::BuiltIn);
            let is_free = |built_in| FREE_INPUTS.iter().any(|free| *free as u32 == built_in);
            match class {
                StorageClass::Private | StorageClass::Workgroup => {}
                StorageClass::Input | StorageClass::Output if !listed.contains(&id) => {}
                StorageClass::Input if built_in.is_some_and(is_free) => {}
                StorageClass::Input | StorageClass::Output if built_in.is_some() => {
                    fixed.add(hash((class, whole, used.contains(&id))));
                }
                StorageClass::Input if stage == ExecutionModel::Vertex => {
                    needs.add(hash((class, whole)));
                    proves.add(hash((class, whole)));
                }
                StorageClass::Input => inputs.add(whole),
                StorageClass::Output if stage == ExecutionModel::Fragment => {
                    fixed.add(hash((class, whole, used.contains(&id))));
                }
                StorageClass::Output => outputs.add(whole),
                StorageClass::PushConstant => {
                    let mut members = self.push_constants(pointee)?;
                    members.sort_unstable();
                    let (first, last) = (members.first()?, members.last()?);
                    if may_be_used {
                        needs.add(hash((class, first.0)));
                        needs.add(hash((class, last)));
                    }
                    for member in members.iter().filter(|_| used.contains(&id)) {
                        proves.add(hash((class, member.0)));
                        proves.add(hash((class, member)));
                    }
                }
                StorageClass::Uniform
                | StorageClass::UniformConstant
                | StorageClass::StorageBuffer => {
                    let descriptor = hash((class, self.marks(id, None), self.descriptor(pointee)?));
                    if may_be_used {
                        needs.add(descriptor);
                    }
                    if used.contains(&id) {
                        proves.add(descriptor);
                    }
                }
                _ => fixed.add(hash((class, whole))),
            }
        }
        // Drawing points needs `PointSize` written, which declaring `gl_PerVertex` does not show.
        for built_in in accesses
            .iter()
            .filter_map(|&access| self.member_built_in(access))
        {
            fixed.add(hash(built_in));
        }
        let fixed = hash((stage, name, self.version, fixed));
        Some(Interface {
            stage,
            fixed,
            needs,
            proves,
            inputs,
            outputs,
        })
    }

    /// What does not come from variables: first what must be equal, then what is needed.
    fn general_demands(&self) -> (Demands, Demands) {
        let (mut fixed, mut needs) = (Demands::default(), Demands::default());
        self.features.iter().for_each(|&feature| needs.add(feature));
        for &(op, mode) in &self.modes {
            fixed.add(match (op, mode) {
                (Op::ExecutionModeId, [mode, ids @ ..]) => {
                    hash((mode, Vec::from_iter(ids.iter().map(|&id| self.meaning(id)))))
                }
                _ => hash(mode),
            });
        }
        for (&id, &(_, operands, meaning)) in &self.declared {
            if let Some(constant) = self.mark(id, None, Decoration::SpecId) {
                needs.add(hash((constant, self.meaning(operands[0]))));
            } else if self.mark(id, None, Decoration::BuiltIn).is_some() {
                fixed.add(meaning);
            }
        }
        (fixed, needs)
    }

    /// A descriptor's kind and count. What a buffer holds is no concern of the layout's.
    fn descriptor(&self, pointee: u32) -> Option<u64> {
        let (count, element) = match self.operands(pointee)? {
            (Op::TypeArray, &[_, element, length]) => (self.meaning(length), element),
            (Op::TypeRuntimeArray, &[_, element]) => (0, element),
            _ => (1, pointee),
        };
        Some(match self.operands(element)? {
            (Op::TypeStruct, _) => hash((count, self.marks(element, None))),
            _ => hash((count, self.meaning(element))),
        })
    }

    /// Each member's offset, with a hash that is equal only for members of equal size.
    fn push_constants(&self, block: u32) -> Option<Vec<(u32, u64)>> {
        let members = (0..).zip(self.operands(block)?.1.get(1..)?);
        let describe = |(at, &member): (u32, &u32)| {
            let size = match self.operands(member)? {
                (Op::TypeInt | Op::TypeFloat, [_, bits, ..]) => hash(bits),
                _ => hash((self.meaning(member), self.marks(block, Some(at)))),
            };
            Some((self.mark(block, Some(at), Decoration::Offset)?, size))
        };
        members.map(describe).collect()
    }

    /// The built-in that an access reaches in a block of them.
    fn member_built_in(&self, (variable, index): (u32, Option<u32>)) -> Option<u32> {
        let pointee = *self.operands(self.variables.get(&variable)?.0)?.1.get(2)?;
        let member = *self.operands(index?)?.1.get(2)?;
        self.mark(pointee, Some(member), Decoration::BuiltIn)
    }
}
