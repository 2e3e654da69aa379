//! The pass over one function: charges each instruction to the loop or branch that holds it.

use spirv::{LoopControl, Op};

use super::error::SpirvError;
use super::formula::{Operator, Term};
use super::ids::{Meaning, Type};
use super::loops::Test;
use super::model::{Feature, within};
use super::regions::Copies;
use super::scan::Scan;
use super::stream::Instruction;

/// Loops and constant branches nested deeper than this count once each.
const MAX_DEPTH: usize = 64;
/// Larger values are moved as memory, not component by component.
const MAX_COMPONENTS: f64 = 16.0;

/// A construct whose merge block has not been reached.
struct Open {
    merge: u32,
    /// The region that holds the construct.
    outer: usize,
    kind: Kind,
}

enum Kind {
    Loop {
        region: usize,
        control: LoopControl,
        test: Option<Test>,
    },
    /// The first label of each side of a branch on a constant, and when that side is kept.
    Choice(Vec<(u32, Term)>),
}

pub(super) struct Body<'s, 'a> {
    scan: &'s mut Scan<'a>,
    region: usize,
    open: Vec<Open>,
    /// The merge block that was announced for the branch that comes next.
    selection: Option<u32>,
}

impl<'s, 'a> Body<'s, 'a> {
    /// Reads from `OpFunction` to `OpFunctionEnd`.
    pub fn read(
        scan: &'s mut Scan<'a>,
        start: Instruction,
        stream: impl Iterator<Item = Result<Instruction<'a>, SpirvError>>,
    ) -> Result<(), SpirvError> {
        let [returns, id, _, signature] = start.first()?;
        scan.ids.refer(&[returns, signature])?;
        scan.ids.define(id, Meaning::Unknown)?;
        let mut body = Self {
            region: scan.regions.function(id),
            scan,
            open: Vec::new(),
            selection: None,
        };
        for instruction in stream {
            let instruction = instruction?;
            body.scan.regions.all[body.region].words += (instruction.operands.len() + 1) as f64;
            match instruction.op {
                Some(Op::FunctionEnd) => return Ok(()),
                Some(Op::Function) => break,
                Some(op) => body.instruction(op, instruction)?,
                None => {
                    body.charge(Feature::Arithmetic, 1.0);
                    body.scan.unknown(instruction);
                }
            }
        }
        Err(SpirvError::UnendedFunction)
    }

    fn charge(&mut self, feature: Feature, components: f64) {
        let components = components.clamp(1.0, MAX_COMPONENTS);
        let region = &mut self.scan.regions.all[self.region];
        region.size += 1.0;
        region.work += components * self.scan.weights[feature as usize];
    }

    fn instruction(&mut self, op: Op, instruction: Instruction) -> Result<(), SpirvError> {
        let operands = instruction.operands;
        self.scan
            .ids
            .refer(&operands[..id_operands(op).min(operands.len())])?;
        match op {
            Op::Variable => self.scan.variable(instruction)?,
            Op::Label => {
                let [label] = instruction.first()?;
                self.scan.ids.define(label, Meaning::Unknown)?;
                self.enter_block(label);
            }
            Op::LoopMerge => {
                let [merge, _, control] = instruction.first()?;
                self.open_loop(merge, LoopControl::from_bits_retain(control));
            }
            Op::SelectionMerge => self.selection = Some(instruction.first::<1>()?[0]),
            Op::BranchConditional => self.branch(instruction.first()?),
            Op::Switch => self.switch(instruction.first()?, &operands[2..]),
            Op::Store => {
                let [pointer, value] = instruction.first()?;
                self.access(pointer);
                self.scan.fill(pointer, value);
            }
            _ => match operands.first().and_then(|&id| self.scan.ids.get(id)) {
                // Within a function, only a result's type comes first.
                Some(Meaning::Type(of)) => {
                    let [_, id] = instruction.first()?;
                    let meaning = self.value(op, of, id, &operands[2..]);
                    self.scan.ids.define(id, meaning)?;
                }
                Some(Meaning::Assumed) => self.scan.unknown(instruction),
                _ => _ = Feature::of(op).map(|feature| self.charge(feature, 1.0)),
            },
        }
        Ok(())
    }

    fn access(&mut self, pointer: u32) {
        if let Some(Meaning::Pointer(storage, scalars)) = self.scan.ids.get(pointer) {
            self.charge(Feature::of_access(storage), scalars);
        }
    }

    /// Charges an instruction that has a result, and says what is known of the result.
    fn value(&mut self, op: Op, of: Type, id: u32, operands: &[u32]) -> Meaning {
        if let Some(folded) = self.scan.fold(op, operands) {
            return Meaning::Known(folded);
        }
        let scan = &mut *self.scan;
        match (op, operands) {
            (Op::FunctionCall, &[function, ..]) => scan.regions.call(self.region, function),
            (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, &[set, ..])
                if matches!(scan.ids.get(set), Some(Meaning::DebugSet)) => {}
            (Op::Load, &[pointer, ..]) => {
                self.access(pointer);
                if self.scan.counters.contains(pointer) && of.storage.is_none() {
                    return Meaning::Counter(pointer);
                }
            }
            (Op::Phi, &[a, _, b, _]) => {
                for (start, next) in [(a, b), (b, a)] {
                    if let (Some(start), None) = (scan.ids.known(start), scan.ids.get(next)) {
                        scan.counters.begin(id, start, Some(next));
                        return Meaning::Counter(id);
                    }
                }
            }
            _ => {
                if let Some(feature) = Feature::of(op) {
                    self.charge(feature, of.scalars);
                }
                if let Some(derived) = self.derived(op, operands) {
                    return derived;
                }
            }
        }
        of.value()
    }

    fn derived(&self, op: Op, operands: &[u32]) -> Option<Meaning> {
        let (operator, &[a, b]) = (Operator::of(op)?, operands) else {
            return None;
        };
        let Meaning::Counter(counter) = self.scan.ids.get(a)? else {
            return None;
        };
        let by = self.scan.counters.steady(self.scan.ids.get(b)?)?;
        Some(Meaning::Derived(counter, operator, by))
    }

    fn open_loop(&mut self, merge: u32, control: LoopControl) {
        self.scan.regions.all[self.region].loops += 1.0;
        if self.open.len() < MAX_DEPTH {
            let outer = self.region;
            self.region = self.scan.regions.nested(outer, Copies::One);
            let kind = Kind::Loop {
                region: self.region,
                control,
                test: None,
            };
            self.open.push(Open { merge, outer, kind });
        }
    }

    fn branch(&mut self, [condition, yes, no]: [u32; 3]) {
        let selection = self.selection.take();
        let condition = self.scan.ids.get(condition).unwrap_or(Meaning::Unknown);
        if let (Meaning::Known(holds), Some(merge)) = (condition, selection) {
            let fails = self.scan.terms.not(holds);
            return self.open_choice(merge, vec![(yes, holds), (no, fails)]);
        }
        if let Some(Open {
            merge,
            kind: Kind::Loop {
                test: test @ None, ..
            },
            ..
        }) = self.open.last_mut()
            && (*merge == yes || *merge == no)
        {
            *test = self.scan.counters.test(condition, *merge == yes);
        } else {
            self.charge(Feature::Branch, 1.0);
        }
    }

    fn switch(&mut self, [selector, default]: [u32; 2], cases: &[u32]) {
        let selection = self.selection.take();
        let constant = self.scan.ids.known(selector).zip(selection);
        // The cases of a 64-bit selector have two words each, so their labels are not where we look.
        let (cases, rest) = cases.as_chunks::<2>();
        match constant {
            Some((selector, merge)) if rest.is_empty() && cases.len() <= MAX_DEPTH => {
                let terms = &mut self.scan.terms;
                let (mut sides, mut any) = (Vec::new(), Term::default());
                for &[value, label] in cases {
                    let taken = terms.apply(Operator::Equal, selector, f64::from(value));
                    any = terms.apply(Operator::Sum, any, taken);
                    sides.push((label, taken));
                }
                sides.push((default, terms.not(any)));
                self.open_choice(merge, sides);
            }
            _ => cases.iter().for_each(|_| self.charge(Feature::Branch, 1.0)),
        }
    }

    fn open_choice(&mut self, merge: u32, sides: Vec<(u32, Term)>) {
        if self.open.len() < MAX_DEPTH {
            let (outer, kind) = (self.region, Kind::Choice(sides));
            self.open.push(Open { merge, outer, kind });
        }
    }

    /// Takes blocks to be in the order of their nesting, as compilers write them. Any other order
    /// only blurs the prediction.
    fn enter_block(&mut self, label: u32) {
        let scan = &mut *self.scan;
        let closed = self.open.iter().position(|open| open.merge == label);
        for open in self.open.drain(closed.unwrap_or(self.open.len())..).rev() {
            self.region = open.outer;
            if let Kind::Loop {
                region,
                control,
                test: Some(test),
            } = open.kind
                && !control.contains(LoopControl::DONT_UNROLL)
                && let Some(trips) = scan.counters.trips(test, &scan.ids, &mut scan.terms)
            {
                let forced = control.contains(LoopControl::UNROLL);
                scan.regions.all[region].copies = Copies::Loop { trips, forced };
            }
        }
        if let Some(Open {
            outer,
            kind: Kind::Choice(sides),
            ..
        }) = self.open.last()
        {
            let leading_here = sides
                .iter()
                .filter(|side| side.0 == label)
                .map(|side| side.1);
            if let Some(kept) = leading_here.reduce(|a, b| scan.terms.apply(Operator::Sum, a, b)) {
                self.region = scan.regions.nested(*outer, Copies::If(kept));
            }
        }
    }
}

/// How many of an instruction's leading operands are certain to be ids.
fn id_operands(op: Op) -> usize {
    let within = |first, last| within(op, first, last);
    match op {
        Op::Branch | Op::SelectionMerge | Op::ReturnValue => 1,
        Op::Store | Op::CopyMemory | Op::LoopMerge | Op::Switch => 2,
        Op::Load | Op::BranchConditional | Op::CompositeExtract | Op::ExtInst | Op::ImageWrite => 3,
        Op::VectorShuffle | Op::CompositeInsert => 4,
        _ if within(Op::ImageSampleImplicitLod, Op::ImageRead) => 4,
        Op::Phi | Op::FunctionCall | Op::CompositeConstruct | Op::CopyObject | Op::SampledImage => {
            usize::MAX
        }
        Op::GenericCastToPtrExplicit => 3,
        _ if within(Op::AccessChain, Op::PtrAccessChain)
            || within(Op::ConvertFToU, Op::AtomicXor) =>
        {
            usize::MAX
        }
        _ => 0,
    }
}
