//! Changes the inputs of a trial so that a value on a tape may become a wanted one.
//!
//! The wanted value is propagated back through each instruction to its operands, until it reaches inputs. So one step can satisfy
//! a test of dozens of values. Nothing is guaranteed: the next run shows whether it worked.

use fastrand::Rng;
use smallvec::SmallVec;

use crate::isa::Opcode;
use crate::semantics::{Concrete, Word, evaluate, mask};
use crate::verify::interpreter::inputs::Trial;
use crate::verify::interpreter::partial::Partial;
use crate::verify::interpreter::program::{Action, Program, Step};
use crate::verify::interpreter::tape::{Source, Tape, Traced};

/// Bounds the work on a value that a long loop computed.
const MOST_STEPS: u64 = 600;

/// An operand, and the bits that it should have.
type Constraint = (Traced, u64);

/// Returns the cost, roughly in instructions.
pub fn solve(rng: &mut Rng, program: &Program, tape: &Tape, trial: &mut Trial, constraint: Constraint) -> u64 {
    let (mut constraints, mut cost) = (vec![constraint], 0);
    for _ in 0..MOST_STEPS {
        let Some((operand, wanted)) = constraints.pop() else { break };
        let width = operand.value.width;
        let source_bits =
            |bits: u64| (if operand.is_negated { !bits } else { bits }).wrapping_sub(operand.offset) & mask(width);
        let (current, wanted) = (source_bits(operand.value.bits), source_bits(wanted));
        match operand.source.filter(|_| current != wanted) {
            None => {}
            Some(Source::Input { key, width }) => {
                // Other constraints may have changed other bits of this input.
                let (changed, pinned) = (current ^ wanted, trial.memory.read(key, width));
                let old = pinned.bits | current & !pinned.present;
                trial.pin_memory(key, Partial::exact(old & !changed | wanted & changed, width));
            }
            Some(Source::Geometry(site)) => _ = trial.pins.insert(site, wanted),
            Some(Source::Result { node, element }) => {
                let node = &tape.nodes[node as usize];
                let inverse = Inverse {
                    step: &program.steps[node.at],
                    operands: &node.operands,
                    element: element.into(),
                    current,
                    wanted,
                };
                constraints.extend(inverse.constraints(rng));
                cost += 12;
            }
        }
    }
    cost
}

/// One execution of an instruction, one of whose results should be another.
struct Inverse<'a> {
    step: &'a Step<'a>,
    operands: &'a [Traced],
    element: usize,
    current: u64,
    wanted: u64,
}

impl Inverse<'_> {
    fn constraints(&self, rng: &mut Rng) -> Vec<Constraint> {
        let (operands, wrong) = (self.operands, self.current ^ self.wanted);
        match (self.step.form.opcode, operands) {
            (_, &[address]) if matches!(self.step.action, Action::Rebase(_)) => {
                vec![(address, address.value.bits.wrapping_add(self.wanted.wrapping_sub(self.current)))]
            }
            (Opcode::Mov, &[whole]) => {
                vec![(whole, whole.value.bits ^ wrong << (self.element as u32 * self.step.widths[0] % 64))]
            }
            (Opcode::Mov, _) => operands
                .iter()
                .zip(0..)
                .map(|(&part, index)| (part, self.wanted >> (index * part.value.width % 64)))
                .collect(),
            (Opcode::And, [_, _]) => self.bitwise(rng, 0xc0),
            (Opcode::Or, [_, _]) => self.bitwise(rng, 0xfc),
            (Opcode::Lop3, [_, _, _, table]) => self.bitwise(rng, table.value.bits),
            // Each operand that is beyond the wanted result must change.
            (Opcode::Max, _) if self.wanted < self.current => {
                operands.iter().map(|&one| (one, one.value.bits.min(self.wanted))).collect()
            }
            (Opcode::Min, _) if self.wanted > self.current => {
                operands.iter().map(|&one| (one, one.value.bits.max(self.wanted))).collect()
            }
            _ => self.by_trying(rng),
        }
    }

    /// For each wrong bit, flips as few operands as the truth table allows.
    fn bitwise(&self, rng: &mut Rng, table: u64) -> Vec<Constraint> {
        let operands = &self.operands[..self.operands.len().min(3)];
        let row_of = |test: &dyn Fn(&Traced) -> bool| {
            (0..operands.len()).filter(|&one| test(&operands[one])).fold(0, |row, one| row | 4 >> one)
        };
        let free = row_of(&|operand| operand.source.is_some());
        let mut flips: [u32; 7] = [1, 2, 4, 3, 5, 6, 7];
        rng.shuffle(&mut flips[..3]);
        let mut constraints: Vec<_> = operands.iter().map(|&operand| (operand, operand.value.bits)).collect();
        for bit in (0..64).filter(|bit| (self.current ^ self.wanted) >> bit & 1 != 0) {
            let row = row_of(&|operand| operand.value.bits >> bit & 1 != 0);
            let flip =
                flips.iter().find(|&&flip| flip & !free == 0 && table >> (row ^ flip) & 1 == self.wanted >> bit & 1);
            for (one, (_, bits)) in constraints.iter_mut().enumerate() {
                *bits ^= u64::from(flip.is_some_and(|flip| flip & 4 >> one != 0)) << bit;
            }
        }
        constraints
    }

    fn by_trying(&self, rng: &mut Rng) -> Vec<Constraint> {
        let mut values: SmallVec<[_; 4]> = self.operands.iter().map(|operand| operand.value.word()).collect();
        let best = self.best_change(rng, &values);
        // `setp.or` and `setp.and` may need both their comparison and their predicate turned.
        if let (Opcode::Setp, &[_, _, predicate]) = (self.step.form.opcode, self.operands)
            && best.is_none()
        {
            values[2].bits ^= 1;
            return self.best_change(rng, &values).into_iter().chain([(predicate, values[2].bits)]).collect();
        }
        Vec::from_iter(best)
    }

    /// The likely value for one operand that brings the result closest, if any brings it closer.
    fn best_change(&self, rng: &mut Rng, values: &[Word]) -> Option<Constraint> {
        let distance = |result: u64| result.abs_diff(self.wanted);
        let mut changes = Vec::new();
        for (index, &operand) in self.operands.iter().enumerate().filter(|(_, operand)| operand.source.is_some()) {
            for bits in self.candidates(rng, index, values) {
                let mut values = SmallVec::<[_; 4]>::from_slice(values);
                values[index] = Word::new(bits, values[index].width);
                let results = evaluate(&mut Concrete::default(), self.step.form, &values, &self.step.widths)?;
                changes.push((distance(results.get(self.element)?.bits), rng.u32(..), (operand, bits)));
            }
        }
        let best = changes.into_iter().min_by_key(|&(distance, tie, _)| (distance, tie))?;
        (best.0 < distance(self.current)).then_some(best.2)
    }

    fn candidates(&self, rng: &mut Rng, index: usize, values: &[Word]) -> SmallVec<[u64; 24]> {
        let (own, wanted) = (values[index].bits, self.wanted);
        let others = values
            .iter()
            .enumerate()
            .filter(|&(other, value)| other != index && value.width > 1)
            .map(|(_, value)| value.bits);
        let mut candidates = SmallVec::new();
        if values[index].width == 1 {
            candidates.push(own ^ 1);
        } else if self.step.widths[0] == 1 {
            for other in others {
                candidates.extend([
                    other,
                    other.wrapping_add(1),
                    other.wrapping_sub(1),
                    other >> rng.u32(1..24),
                    other << 1,
                ]);
            }
            candidates.push(rng.u64(..3));
        } else {
            let (gap, wrong) = (wanted.wrapping_sub(self.current), wanted ^ self.current);
            candidates.extend([own.wrapping_add(gap), own.wrapping_sub(gap), own ^ wrong, wanted, 1 << rng.u32(..12)]);
            for other in others {
                let steps = (gap as i64)
                    .checked_div(other as i64)
                    .unwrap_or(0)
                    .wrapping_add(rng.i64(-1..=1) * i64::from(rng.bool()));
                let shift = other % 64;
                candidates.extend([
                    own.wrapping_add(steps as u64),
                    wanted.wrapping_mul(other),
                    own ^ wrong << shift,
                    own ^ wrong >> shift,
                ]);
            }
        }
        candidates
    }
}
