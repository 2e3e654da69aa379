//! The pass over a module, and its declarations: types, constants and variables.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{Decoration, Op, StorageClass};

use super::Analysis;
use super::body::Body;
use super::error::SpirvError;
use super::formula::{Operator, Term, Terms, value_of};
use super::ids::{Ids, Meaning, Type};
use super::loops::Counters;
use super::model::{Feature, WEIGHTS, Weights};
use super::regions::Regions;
use super::stream::{Instruction, instructions};
use super::workgroup::Declared;

const POINTER_BYTES: f64 = 8.0;
/// A constant with more scalars than this is a table.
const LARGEST_VECTOR: f64 = 4.0;

pub(super) struct Scan<'a> {
    pub weights: &'a Weights,
    pub ids: Ids,
    pub terms: Terms,
    pub counters: Counters,
    pub regions: Regions,
    pub workgroups: Declared,
    /// Values that take the place of the defaults of specialization constants.
    given: &'a [(u32, u64)],
    /// The type and members of each constant composite.
    composites: FxHashMap<u32, (Type, &'a [u32])>,
    constant_ids: FxHashMap<u32, u32>,
    entry_points: Vec<u32>,
    table_elements: f64,
    private_bytes: f64,
    is_specialized: bool,
    has_specialized_array_length: bool,
}

pub(super) fn scan(words: &[u32], weights: &Weights) -> Result<Analysis, SpirvError> {
    let mut stream = instructions(words)?;
    let mut scan = Scan::new(words, weights, &[])?;
    while let Some(function) = scan.until_function(&mut stream)? {
        Body::read(&mut scan, function, &mut stream)?;
    }
    scan.finish(words.len())
}

fn storage_class(word: u32) -> StorageClass {
    StorageClass::from_u32(word).unwrap_or(StorageClass::Generic)
}

impl<'a> Scan<'a> {
    fn new(
        words: &[u32],
        weights: &'a Weights,
        given: &'a [(u32, u64)],
    ) -> Result<Self, SpirvError> {
        let &bound = words.get(3).ok_or(SpirvError::NotSpirv)?;
        Ok(Self {
            weights,
            given,
            ids: Ids::new(bound, words.len())?,
            terms: Terms::default(),
            counters: Counters::default(),
            regions: Regions::default(),
            composites: FxHashMap::default(),
            constant_ids: FxHashMap::default(),
            entry_points: Vec::new(),
            workgroups: Declared::default(),
            table_elements: 0.0,
            private_bytes: 0.0,
            is_specialized: false,
            has_specialized_array_length: false,
        })
    }

    /// Stops at the first function.
    pub fn declarations(words: &'a [u32], given: &'a [(u32, u64)]) -> Result<Self, SpirvError> {
        let mut stream = instructions(words)?;
        let mut scan = Self::new(words, &WEIGHTS, given)?;
        scan.until_function(&mut stream)?;
        Ok(scan)
    }

    fn until_function(
        &mut self,
        stream: impl Iterator<Item = Result<Instruction<'a>, SpirvError>>,
    ) -> Result<Option<Instruction<'a>>, SpirvError> {
        for instruction in stream {
            let instruction = instruction?;
            match instruction.op {
                Some(Op::Function) => return Ok(Some(instruction)),
                Some(op) => self.declare(op, instruction)?,
                None => self.unknown(instruction),
            }
        }
        Ok(None)
    }

    fn finish(mut self, words: usize) -> Result<Analysis, SpirvError> {
        self.ids.finish()?;
        let code = self.regions.largest(&self.entry_points, &mut self.terms)?;
        let (inlined, loops) = (code.words.default, code.loops.default);
        let bodies: f64 = self.regions.all.iter().map(|region| region.words).sum();
        let weight = |feature| self.weights[feature as usize];
        let fixed = weight(Feature::Stage)
            + weight(Feature::Word) * (words as f64 + (inlined - bodies).max(0.0))
            + weight(Feature::Loop) * loops
            + weight(Feature::Pass) * loops * inlined;
        let mut work = self.terms.apply(Operator::Sum, code.work, fixed);
        self.terms
            .add(&mut work, code.size, weight(Feature::UnrolledPass) * loops);
        Ok(Analysis {
            words: words as u32,
            private_bytes: self.private_bytes as u32,
            is_specialized: self.is_specialized,
            has_specialized_array_length: self.has_specialized_array_length,
            default_work: work.default as f32,
            work: self.terms.formula(work).map(Arc::new),
            table_work: (weight(Feature::Table) * self.table_elements * inlined) as f32,
        })
    }

    pub fn members(&self, composite: u32) -> Option<&'a [u32]> {
        Some(self.composites.get(&composite)?.1)
    }

    fn declare(&mut self, op: Op, instruction: Instruction<'a>) -> Result<(), SpirvError> {
        match op {
            Op::EntryPoint => self.entry_points.push(instruction.first::<3>()?[1]),
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.workgroups.execution_mode(instruction.operands)
            }
            Op::Decorate => self.decorate(instruction)?,
            Op::ExtInstImport => {
                let [id, _] = instruction.first()?;
                let name: &[u8] = bytemuck::cast_slice(&instruction.operands[1..]);
                let is_debug = name.starts_with(b"NonSemantic.");
                self.ids.define(
                    id,
                    if is_debug {
                        Meaning::DebugSet
                    } else {
                        Meaning::Unknown
                    },
                )?;
            }
            Op::String | Op::DecorationGroup => self
                .ids
                .define(instruction.first::<1>()?[0], Meaning::Unknown)?,
            Op::TypeForwardPointer => {
                let pointer = instruction.first::<1>()?;
                self.ids.refer(&pointer)?;
                self.ids.define(pointer[0], Meaning::ForwardPointer)?;
            }
            Op::Variable => self.variable(instruction)?,
            _ if op.is_type() => {
                let declared = self.declare_type(op, instruction)?;
                self.ids
                    .define(instruction.first::<1>()?[0], Meaning::Type(declared))?;
            }
            _ if op.is_constant() => {
                let [of, id] = instruction.first()?;
                let meaning = self.constant(op, self.ids.type_of(of)?, id, instruction)?;
                self.ids.define(id, meaning)?;
            }
            Op::Undef | Op::ExtInst | Op::ExtInstWithForwardRefsKHR | Op::UntypedVariableKHR => {
                self.ids
                    .define(instruction.first::<2>()?[1], Meaning::Unknown)?;
            }
            _ if op.is_annotation() || op.is_debug() => {}
            Op::Capability | Op::Extension | Op::MemoryModel => {}
            _ => self.unknown(instruction),
        }
        Ok(())
    }

    /// An instruction that we cannot read may define an id, and a driver may know it. So whichever
    /// id it could define counts as defined, and it is never the cause of a refusal.
    pub fn unknown(&mut self, instruction: Instruction) {
        for &id in instruction.operands.iter().take(2) {
            self.ids.assume(id);
        }
    }

    fn decorate(&mut self, instruction: Instruction) -> Result<(), SpirvError> {
        let [target, decoration] = instruction.first()?;
        match (
            Decoration::from_u32(decoration),
            instruction.operands.get(2),
        ) {
            (Some(Decoration::SpecId), Some(&id)) => _ = self.constant_ids.insert(target, id),
            (Some(Decoration::BuiltIn), Some(&which)) => self.workgroups.built_in(target, which),
            _ => {}
        }
        Ok(())
    }

    fn declare_type(&mut self, op: Op, instruction: Instruction) -> Result<Type, SpirvError> {
        let mut declared = Type::default();
        match op {
            Op::TypeBool => declared = Type::scalar(4.0),
            Op::TypeInt | Op::TypeFloat => {
                declared = Type::scalar(f64::from(instruction.first::<2>()?[1] / 8))
            }
            Op::TypeVector | Op::TypeMatrix => {
                let [_, member, count] = instruction.first()?;
                self.append(&mut declared, member, f64::from(count).into())?;
            }
            Op::TypeArray => {
                let [_, member, length] = instruction.first()?;
                self.ids.earlier(length)?;
                // A length that we cannot work out comes from a specialization operation.
                let length = self.ids.known(length);
                self.has_specialized_array_length |= !length.is_some_and(Term::is_fixed);
                self.append(&mut declared, member, length.unwrap_or(1.0.into()))?;
            }
            Op::TypeStruct | Op::TypeRuntimeArray | Op::TypeFunction | Op::TypeSampledImage => {
                for &member in instruction.operands.iter().skip(1) {
                    self.append(&mut declared, member, 1.0.into())?;
                }
            }
            Op::TypePointer => {
                let [_, storage, target] = instruction.first()?;
                self.append(&mut declared, target, 1.0.into())?;
                declared.storage = Some(storage_class(storage));
            }
            Op::TypeUntypedPointerKHR => {
                declared.storage = Some(storage_class(instruction.first::<2>()?[1]))
            }
            _ => {}
        }
        Ok(declared)
    }

    fn append(&mut self, to: &mut Type, member: u32, count: Term) -> Result<(), SpirvError> {
        let mut member = self.ids.type_of(member)?;
        if member.storage.is_some() {
            member = Type::scalar(POINTER_BYTES);
        }
        to.bytes += count.default * member.bytes;
        to.scalars += count.default * member.scalars;
        // Nested arrays multiply: keep the sizes finite.
        to.bytes = to.bytes.min(f64::from(u32::MAX));
        to.scalars = to.scalars.min(f64::from(u32::MAX));
        Ok(())
    }

    fn constant(
        &mut self,
        op: Op,
        of: Type,
        id: u32,
        instruction: Instruction<'a>,
    ) -> Result<Meaning, SpirvError> {
        let bits = match op {
            Op::ConstantTrue | Op::SpecConstantTrue => 1,
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => 0,
            Op::Constant | Op::SpecConstant => instruction.first::<3>()?[2],
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let members = &instruction.operands[2..];
                for &member in members {
                    self.ids.earlier(member)?;
                }
                self.composites.insert(id, (of, members));
                return Ok(Meaning::Unknown);
            }
            Op::SpecConstantOp => {
                let op = Op::from_u32(instruction.first::<3>()?[2]);
                let folded = op.and_then(|op| self.fold(op, &instruction.operands[3..]));
                return Ok(folded.map_or(Meaning::Unknown, Meaning::Known));
            }
            _ => return Ok(Meaning::Unknown),
        };
        Ok(Meaning::Known(match self.constant_ids.get(&id) {
            Some(&constant_id) => {
                self.is_specialized = true;
                self.terms.constant(
                    constant_id,
                    value_of(constant_id, self.given).unwrap_or(bits),
                )
            }
            None => f64::from(bits).into(),
        }))
    }

    /// The result of an operation whose operands are all constants.
    pub fn fold(&mut self, op: Op, operands: &[u32]) -> Option<Term> {
        let known = |id| self.ids.known(id);
        match (op, operands) {
            (Op::UConvert | Op::SConvert | Op::CopyObject, &[value]) => known(value),
            (Op::LogicalNot, &[value]) => Some(self.terms.not(known(value)?)),
            (Op::CompositeExtract, &[composite, index]) => {
                known(*self.members(composite)?.get(index as usize)?)
            }
            (Op::Select, &[condition, yes, no]) => {
                let (otherwise, yes, no) =
                    (self.terms.not(known(condition)?), known(yes)?, known(no)?);
                let (condition, mut chosen) = (self.terms.not(otherwise), Term::default());
                self.terms.add(&mut chosen, condition, yes);
                self.terms.add(&mut chosen, otherwise, no);
                Some(chosen)
            }
            (_, &[a, b]) => Some(self.terms.apply(Operator::of(op)?, known(a)?, known(b)?)),
            _ => None,
        }
    }

    pub fn variable(&mut self, instruction: Instruction) -> Result<(), SpirvError> {
        let [pointer, id, storage] = instruction.first()?;
        let pointer = self.ids.type_of(pointer)?;
        match storage_class(storage) {
            StorageClass::Private | StorageClass::Function => self.private_bytes += pointer.bytes,
            StorageClass::Workgroup => self.workgroups.shared.push((id, pointer.bytes as u64)),
            _ => {}
        }
        if let Some(&initial) = instruction.operands.get(3) {
            self.ids.earlier(initial)?;
            self.fill(id, initial);
        }
        self.ids.define(id, pointer.value())
    }

    /// Notes that a variable is given a value, by its initializer or by a store.
    pub fn fill(&mut self, variable: u32, value: u32) {
        self.counters.store(variable, value, &self.ids);
        if let Some((of, _)) = self.composites.get(&value)
            && of.scalars > LARGEST_VECTOR
        {
            self.table_elements += of.scalars;
        }
    }
}
