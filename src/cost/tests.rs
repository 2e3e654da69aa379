use spirv::{Op, StorageClass};

use super::error::MAX_BOUND;
use super::fit::{Feature, amounts};
use super::{Analysis, Compiler, SpirvError};

use crate::generate::Shader;

// Ids that `Module::new` defines.
const MAIN: u32 = 1;
const VOID: u32 = 2;
const SIGNATURE: u32 = 3;
const UINT: u32 = 4;
const BOOL: u32 = 5;
const INPUT: u32 = 6;

struct Module(Vec<u32>);

impl Module {
    fn new() -> Self {
        Self(vec![spirv::MAGIC_NUMBER, 0x1_0000, 0, 1_000_000, 0])
            .op(Op::EntryPoint, &[5, MAIN, 0])
            .op(Op::TypeVoid, &[VOID])
            .op(Op::TypeFunction, &[SIGNATURE, VOID])
            .op(Op::TypeInt, &[UINT, 32, 0])
            .op(Op::TypeBool, &[BOOL])
            .op(Op::Undef, &[UINT, INPUT])
    }

    fn raw(mut self, opcode: u32, operands: &[u32]) -> Self {
        self.0.push((operands.len() as u32 + 1) << 16 | opcode);
        self.0.extend(operands);
        self
    }

    fn op(self, op: Op, operands: &[u32]) -> Self {
        self.raw(op as u32, operands)
    }

    fn function(self, id: u32, body: impl FnOnce(Self) -> Self) -> Self {
        body(self.op(Op::Function, &[VOID, id, 0, SIGNATURE])).op(Op::FunctionEnd, &[])
    }

    fn main(self, body: impl FnOnce(Self) -> Self) -> Vec<u32> {
        self.function(MAIN, body).0
    }

    fn call(self, result: u32, function: u32) -> Self {
        self.op(Op::FunctionCall, &[VOID, result, function])
    }

    /// An instruction that nothing else in these modules is counted with.
    fn marker(self) -> Self {
        self.op(Op::ImageWrite, &[INPUT; 3])
    }
}

fn markers(words: &[u32], constants: &[(u32, u64)]) -> f64 {
    amounts(words, constants).unwrap()[Feature::Image as usize]
}

fn power() -> Vec<u32> {
    bytemuck::pod_collect_to_vec(include_bytes!("../../shaders/power.comp.spv"))
}

/// `for (i = start; i <test> limit; i = i <step> by) marker();` with constant 0 as the limit.
fn counted(start: u32, test: Op, limit: u32, step: Op, by: u32, control: u32) -> Vec<u32> {
    Module::new()
        .op(Op::Decorate, &[11, spirv::Decoration::SpecId as u32, 0])
        .op(Op::Constant, &[UINT, 10, start])
        .op(Op::SpecConstant, &[UINT, 11, limit])
        .op(Op::Constant, &[UINT, 12, by])
        .main(|m| {
            m.op(Op::Label, &[20])
                .op(Op::Label, &[21])
                .op(Op::Phi, &[UINT, 30, 10, 20, 32, 22])
                .op(test, &[BOOL, 31, 30, 11])
                .op(Op::LoopMerge, &[23, 22, control])
                .op(Op::BranchConditional, &[31, 22, 23])
                .op(Op::Label, &[22])
                .marker()
                .op(step, &[UINT, 32, 30, 12])
                .op(Op::Branch, &[21])
                .op(Op::Label, &[23])
        })
}

#[test]
fn counted_loops_are_unrolled() {
    let minus = |n: u32| n.wrapping_neg();
    for (start, test, limit, step, by, trips) in [
        (0, Op::ULessThan, 8, Op::IAdd, 1, 8),
        (0, Op::ULessThan, 9, Op::IAdd, 4, 3),
        (minus(2), Op::SLessThanEqual, 2, Op::IAdd, 1, 5),
        (7, Op::SGreaterThanEqual, 0, Op::ISub, 1, 8),
        (6, Op::SGreaterThan, 0, Op::IAdd, minus(2), 3),
        (16, Op::UGreaterThan, 0, Op::ShiftRightLogical, 1, 5),
        (1, Op::ULessThan, 16, Op::IMul, 2, 4),
        (8, Op::ULessThan, 4, Op::IAdd, 1, 0),
        (0, Op::ULessThan, 4, Op::IAdd, 0, 1),
    ] {
        let words = counted(start, test, limit, step, by, 0);
        assert_eq!(
            markers(&words, &[]),
            f64::from(trips),
            "{start} {test:?} {limit} {step:?} {by}"
        );
    }
}

#[test]
fn loop_controls_and_specialized_limits_decide_unrolling() {
    let up_to = |control: spirv::LoopControl, limit| {
        let words = counted(0, Op::ULessThan, 2, Op::IAdd, 1, control.bits());
        markers(&words, &[(7, 99), (0, limit)])
    };
    assert_eq!(up_to(spirv::LoopControl::NONE, 16), 16.0);
    assert_eq!(up_to(spirv::LoopControl::NONE, 200), 1.0);
    assert_eq!(up_to(spirv::LoopControl::UNROLL, 200), 200.0);
    assert_eq!(up_to(spirv::LoopControl::DONT_UNROLL, 16), 1.0);
}

#[test]
fn specialization_removes_branches_and_cases() {
    let words = Module::new()
        .op(Op::Decorate, &[10, spirv::Decoration::SpecId as u32, 3])
        .op(Op::SpecConstant, &[UINT, 10, 0])
        .op(Op::Constant, &[UINT, 11, 1])
        .op(
            Op::SpecConstantOp,
            &[BOOL, 12, Op::UGreaterThan as u32, 10, 11],
        )
        .main(|m| {
            let m = m
                .op(Op::SelectionMerge, &[22, 0])
                .op(Op::BranchConditional, &[12, 21, 22]);
            let m = m.op(Op::Label, &[21]).marker().op(Op::Label, &[22]);
            let m = m
                .op(Op::SelectionMerge, &[25, 0])
                .op(Op::Switch, &[10, 23, 1, 24]);
            let m = m.op(Op::Label, &[23]).marker().marker();
            m.op(Op::Label, &[24]).marker().op(Op::Label, &[25])
        });
    assert_eq!(
        [0, 1, 2].map(|value| markers(&words, &[(3, value)])),
        [2.0, 1.0, 3.0]
    );
}

#[test]
fn unoptimized_glsl_follows_its_constants() {
    let analysis = Analysis::of(&power()).unwrap();
    assert!(analysis.is_specialized() && analysis.has_specialized_array_length());
    // Two factors, two counters and the product.
    assert_eq!(analysis.private_bytes(), 20);
    let loads = |exponent| amounts(&power(), &[(0, exponent)]).unwrap()[Feature::Buffer as usize];
    assert_eq!(loads(12) - loads(2), 10.0);
    assert_eq!(analysis.seconds(&[]), analysis.seconds(&[(0, 2)]));
    assert!(analysis.seconds(&[(0, 12)]) > analysis.seconds(&[]));
    assert!(analysis.seconds(&[(1, 1)]) > analysis.seconds(&[]));
}

#[test]
fn size_and_private_memory_make_the_weight() {
    let giant = Analysis::of(&Shader::giant(1).spirv()).unwrap();
    let heavy = Analysis::of(&Shader::heavy(1).spirv()).unwrap();
    assert_eq!(
        (giant.words(), giant.private_bytes(), giant.weight()),
        (101_000, 0, 0.0)
    );
    assert_eq!((heavy.private_bytes(), heavy.weight()), (12 << 10, 1212.0));
    assert!(!heavy.is_specialized() && !heavy.has_specialized_array_length());
}

#[test]
fn an_analysis_is_small() {
    let plain = Analysis::of(&Shader::giant(1).spirv()).unwrap();
    assert!(size_of::<Analysis>() <= 32 && plain.work.is_none());
}

/// Each of `depth` functions calls the next `calls` times.
fn call_tree(depth: u32, calls: u32) -> Vec<u32> {
    let function = |level| 100 + level * (calls + 1);
    let module = (0..depth).fold(Module::new(), |module, level| {
        let id = function(level);
        module.function(id, |m| {
            (1..=calls).fold(m, |m, n| m.call(id + n, function(level + 1)))
        })
    });
    module
        .function(function(depth), Module::marker)
        .main(|m| m.call(10, 100))
}

#[test]
fn calls_are_inlined_without_expanding_them() {
    assert_eq!(markers(&call_tree(10, 2), &[]), 1024.0);
    let doubling = Analysis::of(&call_tree(2000, 2)).unwrap();
    assert_eq!(doubling.seconds(&[]), 86_400.0);
    assert!(Analysis::of(&call_tree(100_000, 1)).is_ok());
    let [once, often] =
        [1, 8].map(|calls| Analysis::of(&Shader::giant(1).with_calls(calls).spirv()).unwrap());
    assert!(often.seconds(&[]) > 6.0 * once.seconds(&[]));
}

#[test]
fn code_that_nothing_calls_costs_only_its_words() {
    let words = Module::new().function(10, Module::marker).main(|m| m);
    assert_eq!(markers(&words, &[]), 0.0);
}

#[test]
fn workgroups_follow_their_entry_point_and_constants() {
    use spirv::{BuiltIn, Decoration, ExecutionMode};
    let shared = StorageClass::Workgroup as u32;
    let module = Module::new()
        .op(
            Op::ExecutionMode,
            &[7, ExecutionMode::LocalSize as u32, 4, 5, 6],
        )
        .op(
            Op::ExecutionModeId,
            &[MAIN, ExecutionMode::LocalSizeId as u32, 10, 11, INPUT],
        )
        .op(Op::Decorate, &[10, Decoration::SpecId as u32, 0])
        .op(Op::SpecConstant, &[UINT, 10, 8])
        .op(Op::Constant, &[UINT, 11, 2])
        .op(Op::TypeArray, &[12, UINT, 10])
        .op(Op::TypePointer, &[13, shared, 12])
        .op(Op::Variable, &[13, 14, shared]);
    let given = |words: &[u32], entry| super::workgroup(words, entry, &[(0, 64)]).unwrap();
    assert_eq!(given(&module.0, 7).extents, [4, 5, 6]);
    assert_eq!(given(&module.0, MAIN).extents, [64, 2, 1]);
    assert_eq!(given(&module.0, MAIN).shared, [(14, 256)]);
    let overridden = module
        .op(
            Op::Decorate,
            &[
                15,
                Decoration::BuiltIn as u32,
                BuiltIn::WorkgroupSize as u32,
            ],
        )
        .op(Op::SpecConstantComposite, &[UINT, 15, 11, 11, 10]);
    assert_eq!(given(&overridden.0, 7).extents, [2, 2, 64]);
}

#[test]
fn only_mesa_pays_for_constant_tables() {
    let function = StorageClass::Function as u32;
    let words = Module::new()
        .op(Op::Constant, &[UINT, 10, 1000])
        .op(Op::TypeArray, &[11, UINT, 10])
        .op(Op::TypePointer, &[12, function, 11])
        .op(
            Op::ConstantComposite,
            &[&[11, 13], &[10; 1000][..]].concat(),
        )
        .main(|m| m.op(Op::Variable, &[12, 14, function, 13]));
    let [table, plain] = [words, power()].map(|words| Analysis::of(&words).unwrap());
    assert!(table.seconds(&[]) > table.seconds_on(Compiler::Other, &[]));
    assert_eq!(plain.seconds(&[]), plain.seconds_on(Compiler::Other, &[]));
}

#[test]
fn nested_arrays_saturate() {
    let module = Module::new()
        .op(Op::Constant, &[UINT, 10, u32::MAX])
        .op(Op::TypeArray, &[11, UINT, 10]);
    let words = (12..99)
        .fold(module, |m, id| m.op(Op::TypeArray, &[id, id - 1, 10]))
        .op(Op::TypePointer, &[99, StorageClass::Private as u32, 98])
        .op(Op::Variable, &[99, 100, StorageClass::Private as u32])
        .main(|m| m);
    assert_eq!(Analysis::of(&words).unwrap().private_bytes(), u32::MAX);
}

#[test]
fn malformed_modules_are_refused_with_the_cause() {
    use SpirvError::*;
    let (new, good) = (Module::new, Module::new().main(|m| m));
    let changed = |at: usize, word| [&good[..at], &[word], &good[at + 1..]].concat();
    let start = new().0.len();
    let cases = [
        (vec![], NotSpirv),
        (changed(0, spirv::MAGIC_NUMBER.swap_bytes()), NotSpirv),
        (changed(3, u32::MAX), BoundTooLarge(u32::MAX)),
        (changed(3, INPUT), IdOutOfBounds(INPUT)),
        (changed(5, 0), BadLength(5)),
        (changed(5, 0xffff_0000), BadLength(5)),
        (new().op(Op::TypeVector, &[10, UINT]).0, BadLength(start)),
        (good[..5].to_vec(), NoEntryPoint),
        (good[..good.len() - 1].to_vec(), UnendedFunction),
        (new().0, NotAFunction(MAIN)),
        (new().main(|m| m.call(10, INPUT)), NotAFunction(INPUT)),
        (
            new().main(|m| m.op(Op::IAdd, &[UINT, 10, INPUT, 11])),
            Undefined(11),
        ),
        (
            new().main(|m| m.op(Op::Branch, &[MAX_BOUND])),
            IdOutOfBounds(MAX_BOUND),
        ),
        (new().main(|m| m.op(Op::Label, &[INPUT])), Redefined(INPUT)),
        (
            new().op(Op::TypeStruct, &[10, 10]).main(|m| m),
            Undefined(10),
        ),
        (
            new()
                .op(Op::TypeStruct, &[10, 11])
                .op(Op::TypeStruct, &[11, 10])
                .0,
            Undefined(11),
        ),
        (
            new()
                .op(Op::TypeForwardPointer, &[10, 0])
                .op(Op::TypeStruct, &[10, 10])
                .0,
            Redefined(10),
        ),
        (
            new()
                .function(10, |m| m.call(11, MAIN))
                .main(|m| m.call(12, 10)),
            CallCycle(10),
        ),
        (
            new().function(10, |m| m.call(11, 10)).main(|m| m),
            CallCycle(10),
        ),
    ];
    for (words, error) in cases {
        assert_eq!(Analysis::of(&words), Err(error));
    }
}

#[test]
fn linked_lists_and_newer_opcodes_are_accepted() {
    let physical = StorageClass::PhysicalStorageBuffer as u32;
    let words = Module::new()
        .op(Op::TypeForwardPointer, &[10, physical])
        .op(Op::TypeStruct, &[11, 10])
        .op(Op::TypePointer, &[10, physical, 11])
        .raw(0xfff0, &[12, 32])
        .op(Op::TypeStruct, &[13, 12])
        .main(|m| {
            m.raw(0xfff1, &[12, 20])
                .op(Op::IAdd, &[12, 21, 20, 20])
                .op(Op::ReturnValue, &[21])
        });
    assert!(Analysis::of(&words).is_ok());
}

#[test]
fn damaged_modules_never_panic_or_predict_nonsense() {
    let mut random = fastrand::Rng::with_seed(1);
    let sources = [
        power(),
        Shader::vertex(1, 400).with_private_bytes(64).spirv(),
    ];
    let mut accepted = 0;
    for round in 0..4000 {
        let mut words = sources[round % 2].clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..words.len());
            words[at] = match random.u8(..3) {
                0 => random.u32(..),
                1 => random.u32(..64),
                _ => words[at] & !0xffff | random.u32(..400),
            };
        }
        if let Ok(analysis) = Analysis::of(&words) {
            let seconds = analysis.seconds(&[(0, random.u64(..))]);
            assert!(seconds > 0.0 && seconds.is_finite() && analysis.weight().is_finite());
            accepted += 1;
        }
    }
    assert!(accepted > 100);
}
