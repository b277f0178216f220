//! Evaluates terms on many inputs at once, so that each operation is a tight loop.

use std::collections::BTreeMap;

use super::{Op, Term, Terms};
use crate::semantics::{BinaryOp, Comparison, Word};

/// Values for variables. Those that it lacks are zero.
pub type Assignment = BTreeMap<Term, u64>;

type Column = [u64; Batch::LANES];

/// The values of some terms, and of all that they depend on, in each of [`Self::LANES`] assignments.
pub struct Batch<'a> {
    terms: &'a Terms,
    order: Vec<Term>,
    /// By the index of the term.
    columns: Vec<Column>,
}

impl<'a> Batch<'a> {
    pub const LANES: usize = 64;

    pub fn new(terms: &'a Terms, roots: impl IntoIterator<Item = Term>) -> Self {
        let order = terms.reachable(roots);
        let mut columns = vec![[0; Self::LANES]; order.last().map_or(0, |last| last.index() + 1)];
        for &term in &order {
            if let Op::Constant(bits) = terms[term].op {
                columns[term.index()].fill(bits);
            }
        }
        Self { terms, order, columns }
    }

    /// Every term that has values here.
    pub fn terms(&self) -> &[Term] {
        &self.order
    }

    pub fn variables(&self) -> Vec<Term> {
        self.terms.variables(self.order.iter().copied())
    }

    pub fn values(&self, term: Term) -> &Column {
        &self.columns[term.index()]
    }

    /// The values of the variables in one lane.
    pub fn assignment(&self, lane: usize) -> Assignment {
        self.variables().into_iter().map(|variable| (variable, self.values(variable)[lane])).collect()
    }

    /// The values of a variable, to be set within its width.
    pub fn inputs(&mut self, variable: Term) -> &mut Column {
        &mut self.columns[variable.index()]
    }

    pub fn evaluate(&mut self) {
        use BinaryOp::*;
        for &term in &self.order {
            let node = &self.terms[term];
            let (earlier, rest) = self.columns.split_at_mut(term.index());
            let operand =
                |index: usize| (&earlier[node.operands[index].index()], self.terms[node.operands[index]].width);
            let results = &mut rest[0];
            // Naming an operation here compiles a loop for it alone.
            macro_rules! specialize {
                ($($count:literal: $($op:expr),*;)*) => {
                    match (node.operands.len(), node.op) {
                        (0, _) => {}
                        $($(($count, op) if op == $op => map::<$count>($op, operand, results, node.width),)*)*
                        (1, Op::Extract(offset)) => map::<1>(Op::Extract(offset), operand, results, node.width),
                        (1, op) => map::<1>(op, operand, results, node.width),
                        (2, op) => map::<2>(op, operand, results, node.width),
                        (count, Op::Join) => join((0..count).map(operand), results),
                        (_, op) => map::<3>(op, operand, results, node.width),
                    }
                };
            }
            specialize! {
                2: Op::Join, Op::Binary(And), Op::Binary(Or), Op::Binary(Xor), Op::Binary(Add), Op::Binary(Sub),
                    Op::Compare(Comparison::Equal), Op::Compare(Comparison::LessUnsigned);
                3: Op::Select;
            }
        }
    }
}

impl Terms {
    /// The values of terms under an assignment.
    pub fn values(&self, roots: &[Term], assignment: &Assignment) -> Vec<u64> {
        let mut batch = Batch::new(self, roots.iter().copied());
        for variable in batch.variables() {
            batch.inputs(variable)[0] = assignment.get(&variable).copied().unwrap_or(0);
        }
        batch.evaluate();
        roots.iter().map(|&root| batch.values(root)[0]).collect()
    }
}

#[inline(always)]
fn map<'a, const N: usize>(op: Op, operand: impl Fn(usize) -> (&'a Column, u32), results: &mut Column, width: u32) {
    let operands: [_; N] = std::array::from_fn(operand);
    for (lane, result) in results.iter_mut().enumerate() {
        let words = operands.map(|(column, width)| Word { bits: column[lane], width });
        *result = op.apply(&words, width).bits;
    }
}

fn join<'a>(parts: impl Iterator<Item = (&'a Column, u32)>, results: &mut Column) {
    results.fill(0);
    let mut offset = 0;
    for (part, width) in parts {
        results.iter_mut().zip(part).for_each(|(result, bits)| *result |= bits << offset);
        offset += width;
    }
}
