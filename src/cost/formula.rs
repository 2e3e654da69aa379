//! Arithmetic over specialization constants: folded where it can be, and kept for later where not.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Op;

/// Past this many nodes, further ones take the defaults of their constants.
const MAX_NODES: usize = 8192;
/// Room for this many is made with the first.
const USUAL_NODES: usize = 56;
/// A formula is evaluated under the scheduler's lock, so a longer one is dropped for its default.
const MAX_STEPS: usize = 512;
/// Sums and products stop here, so that no module can make them infinite.
const CEILING: f64 = 1e18;

/// An operation on two numbers. Those from `Add` on treat them as 32-bit integers, as shaders do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operator {
    Sum,
    Product,
    Min,
    Max,
    AtMost,
    /// Steps of size `b` that cover the distance `a`, in either direction.
    Steps,
    /// Doublings or halvings that lead from `a` to `b`.
    Doublings,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Equal,
    Unequal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Operator {
    /// Signed and unsigned forms are one: they differ only past 2³¹, where no loop is unrolled.
    pub fn of(op: Op) -> Option<Self> {
        Some(match op {
            Op::IAdd => Self::Add,
            Op::ISub => Self::Subtract,
            Op::IMul => Self::Multiply,
            Op::UDiv | Op::SDiv => Self::Divide,
            Op::UMod | Op::SMod | Op::SRem => Self::Remainder,
            Op::ShiftLeftLogical => Self::ShiftLeft,
            Op::ShiftRightLogical | Op::ShiftRightArithmetic => Self::ShiftRight,
            Op::BitwiseAnd | Op::LogicalAnd => Self::And,
            Op::BitwiseOr | Op::LogicalOr => Self::Or,
            Op::BitwiseXor => Self::Xor,
            Op::IEqual | Op::LogicalEqual => Self::Equal,
            Op::INotEqual | Op::LogicalNotEqual => Self::Unequal,
            Op::ULessThan | Op::SLessThan => Self::Less,
            Op::ULessThanEqual | Op::SLessThanEqual => Self::LessOrEqual,
            Op::UGreaterThan | Op::SGreaterThan => Self::Greater,
            Op::UGreaterThanEqual | Op::SGreaterThanEqual => Self::GreaterOrEqual,
            _ => return None,
        })
    }

    fn apply(self, a: f64, b: f64) -> f64 {
        let (x, y) = (a as i64 as i32, b as i64 as i32);
        let bits = match self {
            Self::Sum => return (a + b).min(CEILING),
            Self::Product => return (a * b).min(CEILING),
            Self::Min => return a.min(b),
            Self::Max => return a.max(b),
            Self::AtMost => return f64::from(a <= b),
            Self::Steps => match y.unsigned_abs() {
                0 => -1,
                step => x.unsigned_abs().div_ceil(step) as i32,
            },
            Self::Doublings => x.leading_zeros().abs_diff(y.leading_zeros()) as i32,
            Self::Add => x.wrapping_add(y),
            Self::Subtract => x.wrapping_sub(y),
            Self::Multiply => x.wrapping_mul(y),
            Self::Divide => x.checked_div(y).unwrap_or(0),
            Self::Remainder => x.checked_rem(y).unwrap_or(0),
            Self::ShiftLeft => x.wrapping_shl(y as u32),
            Self::ShiftRight => (x as u32).wrapping_shr(y as u32) as i32,
            Self::And => x & y,
            Self::Or => x | y,
            Self::Xor => x ^ y,
            Self::Equal => i32::from(x == y),
            Self::Unequal => i32::from(x != y),
            Self::Less => i32::from(x < y),
            Self::LessOrEqual => i32::from(x <= y),
            Self::Greater => i32::from(x > y),
            Self::GreaterOrEqual => i32::from(x >= y),
        };
        f64::from(bits as u32)
    }
}

/// A number that is never negative, and may depend on specialization constants.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Term {
    /// Its value when every constant has its default.
    pub default: f64,
    node: Option<u16>,
}

impl Term {
    pub fn is_fixed(self) -> bool {
        self.node.is_none()
    }

    fn is(self, value: f64) -> bool {
        self.is_fixed() && self.default == value
    }
}

impl From<f64> for Term {
    fn from(default: f64) -> Self {
        let node = None;
        Self { default, node }
    }
}

/// One step of a formula. Operands are positions of earlier steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Node {
    /// The bits of an `f64`.
    Number(u64),
    Constant {
        id: u32,
        default: u32,
    },
    Apply(Operator, u16, u16),
}

/// Makes terms, and shares the nodes of equal ones.
#[derive(Default)]
pub(super) struct Terms {
    nodes: Vec<Node>,
    positions: FxHashMap<Node, u16>,
}

impl Terms {
    pub fn constant(&mut self, id: u32, default: u32) -> Term {
        let node = self.intern(Node::Constant { id, default });
        let default = f64::from(default);
        Term { default, node }
    }

    pub fn apply(&mut self, operator: Operator, a: impl Into<Term>, b: impl Into<Term>) -> Term {
        let (a, b) = (a.into(), b.into());
        let default = operator.apply(a.default, b.default);
        match operator {
            _ if a.is_fixed() && b.is_fixed() => default.into(),
            Operator::Product if a.is(0.0) || b.is(0.0) => 0.0.into(),
            Operator::Sum if a.is(0.0) => b,
            Operator::Product if a.is(1.0) => b,
            Operator::Sum | Operator::Add | Operator::Subtract if b.is(0.0) => a,
            Operator::Product | Operator::Multiply | Operator::Divide if b.is(1.0) => a,
            _ => {
                let operands = self.position(a).zip(self.position(b));
                let node = operands.and_then(|(a, b)| self.intern(Node::Apply(operator, a, b)));
                Term { default, node }
            }
        }
    }

    /// Adds `count` times `each` to `total`.
    pub fn add(&mut self, total: &mut Term, count: impl Into<Term>, each: impl Into<Term>) {
        let more = self.apply(Operator::Product, count, each);
        *total = self.apply(Operator::Sum, *total, more);
    }

    pub fn not(&mut self, condition: Term) -> Term {
        self.apply(Operator::Equal, condition, 0.0)
    }

    /// The steps that `term` needs, unless it is fixed or needs too many.
    pub fn formula(&self, term: Term) -> Option<Formula> {
        let nodes = &self.nodes[..=usize::from(term.node?)];
        let mut needed = vec![false; nodes.len()];
        needed[nodes.len() - 1] = true;
        for (position, node) in nodes.iter().enumerate().rev() {
            if let (true, &Node::Apply(_, a, b)) = (needed[position], node) {
                needed[usize::from(a)] = true;
                needed[usize::from(b)] = true;
            }
        }
        let mut moved_to = Vec::with_capacity(nodes.len());
        let mut steps = Vec::new();
        for (&node, needed) in nodes.iter().zip(needed) {
            moved_to.push(steps.len() as u16);
            let moved = |position: u16| moved_to[usize::from(position)];
            steps.extend(needed.then(|| match node {
                Node::Apply(operator, a, b) => Node::Apply(operator, moved(a), moved(b)),
                input => input,
            }));
        }
        (steps.len() <= MAX_STEPS).then(|| Formula(steps.into()))
    }

    fn position(&mut self, term: Term) -> Option<u16> {
        let number = Node::Number(term.default.to_bits());
        term.node.or_else(|| self.intern(number))
    }

    fn intern(&mut self, node: Node) -> Option<u16> {
        if self.nodes.is_empty() {
            self.nodes.reserve(USUAL_NODES);
            self.positions.reserve(USUAL_NODES);
        }
        (self.nodes.len() < MAX_NODES).then(|| {
            *self.positions.entry(node).or_insert_with(|| {
                self.nodes.push(node);
                self.nodes.len() as u16 - 1
            })
        })
    }
}

pub(super) fn value_of(id: u32, constants: &[(u32, u64)]) -> Option<u32> {
    Some(constants.iter().find(|given| given.0 == id)?.1 as u32)
}

/// The steps that compute one term. Its value is that of the last step.
#[derive(Debug, PartialEq)]
pub(super) struct Formula(Box<[Node]>);

impl Formula {
    pub fn evaluate(&self, constants: &[(u32, u64)]) -> f64 {
        let mut values = SmallVec::<[f64; MAX_STEPS]>::new();
        for &step in &self.0 {
            let earlier = |position: u16| values[usize::from(position)];
            let value = match step {
                Node::Number(bits) => f64::from_bits(bits),
                Node::Constant { id, default } => {
                    f64::from(value_of(id, constants).unwrap_or(default))
                }
                Node::Apply(operator, a, b) => operator.apply(earlier(a), earlier(b)),
            };
            values.push(value);
        }
        values.last().map_or(0.0, |value| *value)
    }
}
