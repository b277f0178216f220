//! Finds edits that change whether ptxas may contract a `mul` and an `add` into one fused instruction.
//!
//! ptxas decides that from the uses of the product and from what lies between the two, so no run can show it. Instead
//! each version is reduced to the shapes of its contractible products, and the two lists must agree. Where
//! the version after has new branches, it may hold copies of a product, and where it has lost some, it may lack a
//! product that never ran, or whose result is gone. Then each run must execute as many of the other products of each
//! shape in both versions.
//!
//! ptxas also computes an approximate instruction on a literal itself, with other arithmetic than the GPU's.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::ir::{InstructionId, Operand, OperandKind};
use crate::isa::{Modifier, Modifiers, Opcode, Type};
use crate::semantics::{Concrete, Format, Word, evaluate};
use crate::verify::interpreter::program::{Action, Program, Step, width};

const ROUNDINGS: Modifiers = Modifiers::of(&[Modifier::Rn, Modifier::Rz, Modifier::Rm, Modifier::Rp]);
/// How many instructions back a constant is followed through registers that have several writers.
const MOST_DEPTH: usize = 8;

pub struct Products {
    /// What the text alone shows.
    pub difference: Option<String>,
    /// For each shape, the products of each version, if some may be copied or dropped.
    copied: Vec<[Vec<usize>; 2]>,
}

impl Products {
    /// `is_changed` marks the instructions of each version that the other lacks.
    pub fn new(programs: &[Program; 2], is_changed: &[Vec<bool>; 2]) -> Self {
        let [may_drop, may_copy] = [0, 1].map(|side| {
            let mut steps = programs[side].steps.iter().zip(&is_changed[side]);
            steps.any(|(step, &is_changed)| is_changed && step.action == Action::Branch)
        });
        let shapes = products_by_shape(programs);
        let agree = |[before, after]: &[Vec<usize>; 2]| {
            before.len() == after.len()
                || may_copy && (1..after.len()).contains(&before.len())
                || may_drop && after.len() < before.len()
        };
        let difference =
            shapes.iter().find(|(_, places)| !agree(places)).map(|(shape, places)| describe(programs, shape, places));
        let mut copied: Vec<_> = shapes.into_values().filter(|_| may_copy || may_drop).collect();
        if may_drop {
            let is_written: FxHashSet<_> =
                (0..programs[1].steps.len()).filter_map(|at| result_name(&programs[1], at)).collect();
            let is_kept = |&at: &usize| result_name(&programs[0], at).is_none_or(|name| is_written.contains(&name));
            copied.iter_mut().for_each(|[before, _]| before.retain(is_kept));
        }
        Self { difference: difference.or_else(|| folded_approximation(programs)), copied }
    }

    /// `runs` tells for each version how often each instruction ran, in a run that ended.
    pub fn difference_in_run(&self, programs: &[Program; 2], runs: [&[u32]; 2]) -> Option<String> {
        self.copied.iter().find_map(|places| {
            let [old, new] = [0, 1].map(|side| places[side].iter().map(|&at| u64::from(runs[side][at])).sum::<u64>());
            let line = programs[0].line(*places[0].first().filter(|_| old != new)?);
            Some(format!(
                "ptxas may contract differently: {old} products like that of line {line} run before, and {new} after"
            ))
        })
    }
}

fn result_name(program: &Program, at: usize) -> Option<String> {
    Some(program.function.register_name(program.steps[at].destinations.first()?.register()?))
}

/// An approximate instruction whose last operand is a literal only in the version after.
fn folded_approximation(programs: &[Program; 2]) -> Option<String> {
    // Deleting a register's other writers shows ptxas no new constant, so the version before looks past them.
    let [old, new] = [(&programs[0], MOST_DEPTH), (&programs[1], 0)].map(|(program, depth)| {
        LazyCell::new(move || {
            let flow = LazyCell::new(|| Flow::new(program, true));
            let steps = program.steps.iter().enumerate().filter(|(_, step)| step.form.is_approximate());
            Vec::from_iter(steps.filter_map(|(at, step)| {
                Some((at, (step.form.opcode, flow.constant_at(at, step.sources.last()?, depth)?)))
            }))
        })
    });
    let text = |side: usize, at| programs[side].function.text(InstructionId::new(at));
    let was_constant =
        |(at, literal)| old.iter().any(|&(other, value)| value == literal || text(0, other) == text(1, at));
    // An integer division may be written out with a reciprocal of its own, whose last bits it corrects.
    let divides = |step: &Step| matches!(step.form.opcode, Opcode::Div | Opcode::Rem) && !step.form.has_float;
    let start = |side: usize, at| text(side, at).split(|&byte| byte == b',').next();
    let serves_division = |(at, (opcode, _))| {
        let steps = &programs[0].steps;
        opcode == Opcode::Rcp && steps.iter().any(divides) && (0..steps.len()).all(|old| start(0, old) != start(1, at))
    };
    let (at, _) = new.iter().copied().find(|&one| !serves_division(one) && !was_constant(one))?;
    let (mnemonic, line) = (programs[1].mnemonic(at), programs[1].line(at));
    Some(format!("ptxas may compute differently: only after, {mnemonic} in line {line} has a constant operand"))
}

/// For each shape, the products of each version that have it.
fn products_by_shape(programs: &[Program; 2]) -> BTreeMap<Vec<String>, [Vec<usize>; 2]> {
    let text = |side: usize, at| programs[side].function.text(InstructionId::new(at));
    let products = programs.each_ref().map(contractible_products);
    // A product that constant branches keep from every sum has no rounding left to change.
    let moot =
        |side: usize| products[side].iter().filter(|(_, shape)| shape.is_none()).map(move |&(at, _)| text(side, at));
    let moot: FxHashSet<_> = moot(0).chain(moot(1)).collect();
    let mut shapes = BTreeMap::<_, [Vec<usize>; 2]>::new();
    for (side, products) in products.iter().enumerate() {
        for (at, shape) in products.iter().filter(|&&(at, _)| !moot.contains(text(side, at))) {
            shape.iter().for_each(|shape| shapes.entry(shape.clone()).or_default()[side].push(*at));
        }
    }
    shapes
}

/// Names a product that one version has too many of.
fn describe(programs: &[Program; 2], shape: &[String], places: &[Vec<usize>; 2]) -> String {
    let text = |side: usize, at| programs[side].function.text(InstructionId::new(at));
    let side = usize::from(places[1].len() > places[0].len());
    let is_unmatched = |&at: &usize| places[1 - side].iter().all(|&other| text(1 - side, other) != text(side, at));
    let at = places[side].iter().copied().find(is_unmatched).unwrap_or(places[side][0]);
    format!(
        "ptxas may contract differently: only {}, the unrounded product of line {} goes to {}",
        ["before", "after"][side],
        programs[side].line(at),
        shape.join(", ")
    )
}

/// The products that reach a sum, each with its shape once constants have decided what branches they can.
fn contractible_products(program: &Program) -> Vec<(usize, Option<Vec<String>>)> {
    let [written, folded] = [false, true].map(|folds| LazyCell::new(move || Flow::new(program, folds)));
    let products = (0..program.steps.len()).filter(|&at| is_unrounded(&program.steps[at], &[Opcode::Mul]));
    products
        .map(|at| (at, folded.shape(at)))
        .filter(|(at, shape)| shape.is_some() || written.shape(*at).is_some())
        .collect()
}

fn is_unrounded(step: &Step, opcodes: &[Opcode]) -> bool {
    let form = step.form;
    opcodes.contains(&form.opcode)
        && matches!(*form.types, [ty] if ty.is_float())
        && !form.modifiers.intersects(ROUNDINGS)
}

/// Whether ptxas may see a product through this instruction, at once or after some simplification.
fn passes_on(step: &Step) -> bool {
    matches!(step.form.opcode, Opcode::Mov | Opcode::Neg | Opcode::Selp)
}

/// What an instruction always computes, if `constant` knows each of its operands.
fn results(step: &Step, constant: impl Fn(&Operand) -> Option<Word>) -> Option<Vec<Word>> {
    if step.action != Action::Compute || step.guard.is_some() {
        return None;
    }
    let sources: Vec<_> = step.sources.iter().map(constant).collect::<Option<_>>()?;
    Some(evaluate(&mut Concrete::default(), step.form, &sources, &step.widths)?.to_vec())
}

/// Who reads what, found by walking the branches that can be taken.
struct Flow<'a> {
    program: &'a Program<'a>,
    /// By register.
    writers: Vec<SmallVec<[usize; 1]>>,
    readers: Vec<SmallVec<[usize; 2]>>,
    constants: Vec<Option<u64>>,
    /// By instruction.
    is_reachable: Vec<bool>,
    predecessors: Vec<SmallVec<[usize; 2]>>,
}

impl<'a> Flow<'a> {
    fn new(program: &'a Program<'a>, folds: bool) -> Self {
        let count = program.usages.len();
        let mut flow = Self {
            program,
            writers: vec![SmallVec::new(); count],
            readers: vec![SmallVec::new(); count],
            constants: vec![None; count],
            is_reachable: vec![false; program.steps.len()],
            predecessors: program.predecessors(),
        };
        for (at, step) in program.steps.iter().enumerate() {
            step.written().for_each(|register| flow.writers[register].push(at));
            step.read().for_each(|register| flow.readers[register].push(at));
        }
        if folds {
            program.steps.iter().for_each(|step| flow.fold(step));
        }
        for at in flow.walk([0], |at| flow.successors(at), |_| true) {
            flow.is_reachable[at] = true;
        }
        flow
    }

    /// Notes the registers that only ever hold one constant, as ptxas will.
    fn fold(&mut self, step: &Step) {
        let results = results(step, |operand| self.constant(operand));
        for (operand, result) in step.destinations.iter().zip(results.unwrap_or_default()) {
            if let Some(register) = operand.register().filter(|register| self.writers[register.index()].len() == 1) {
                self.constants[register.index()] = Some(result.bits);
            }
        }
    }

    fn constant(&self, operand: &Operand) -> Option<Word> {
        let bits = match operand.kind {
            OperandKind::Constant => operand.bits,
            OperandKind::Register(register) => self.constants[register.index()]? ^ u64::from(operand.is_negated),
            _ => return None,
        };
        Some(Word::new(bits, width(operand)))
    }

    /// The constant that `reader` finds in an operand, also where other writers of the register cannot reach it.
    fn constant_at(&self, reader: usize, operand: &Operand, depth: usize) -> Option<Word> {
        self.constant(operand).or_else(|| {
            let (register, depth) = (operand.register()?.index(), depth.checked_sub(1)?);
            let reach = self.reach_back(reader, register);
            let reaching = Vec::from_iter(self.writers[register].iter().filter(|&writer| reach.contains(writer)));
            let [&writer] = reaching[..] else { return None };
            let step = &self.program.steps[writer];
            let results = results(step, |source| self.constant_at(writer, source, depth))?;
            let place = step.destinations.iter().position(|result| result.register() == operand.register())?;
            Some(Word::new(results.get(place)?.bits ^ u64::from(operand.is_negated), width(operand)))
        })
    }

    /// Whether an instruction runs always or never, if that is plain.
    fn runs(&self, at: usize) -> Option<bool> {
        self.program.steps[at].guard.map_or(Some(true), |guard| Some(self.constant(guard)?.bits != 0))
    }

    fn successors(&self, at: usize) -> impl Iterator<Item = usize> {
        let step = &self.program.steps[at];
        let jumps = matches!(step.action, Action::Branch | Action::Leave);
        self.program.successors(at).filter(move |&next| match self.runs(at) {
            Some(true) if jumps => step.targets.iter().any(|target| target.index() == next),
            Some(false) => next == at + 1,
            _ => true,
        })
    }

    /// The instructions that `next` leads to from `starts`, going past only those that `is_open`.
    fn walk<I: IntoIterator<Item = usize>>(
        &self,
        starts: impl IntoIterator<Item = usize>,
        next: impl Fn(usize) -> I,
        is_open: impl Fn(usize) -> bool,
    ) -> FxHashSet<usize> {
        let (mut visited, mut stack) = (FxHashSet::default(), Vec::from_iter(starts));
        while let Some(at) = stack.pop() {
            if visited.insert(at) && is_open(at) {
                stack.extend(next(at));
            }
        }
        visited
    }

    fn keeps(&self, at: usize, register: usize) -> bool {
        self.runs(at) != Some(true) || self.program.steps[at].written().all(|written| written != register)
    }

    /// The instructions that may read what `writer` puts in a register.
    fn readers_of(&self, writer: usize, register: usize) -> Vec<usize> {
        // Most registers are written once and read further on, which needs no walk.
        let is_plain = self.writers[register].len() == 1 && self.readers[register].iter().all(|&at| at > writer);
        let reach = (!is_plain)
            .then(|| self.walk(self.successors(writer), |at| self.successors(at), |at| self.keeps(at, register)));
        let is_reached = |at: &usize| reach.as_ref().is_none_or(|reach| reach.contains(at));
        self.readers[register].iter().copied().filter(is_reached).filter(|&at| self.is_live(at)).collect()
    }

    fn is_live(&self, at: usize) -> bool {
        self.is_reachable[at] && self.runs(at) != Some(false)
    }

    /// Whether `reader` may find the value of another writer in the register.
    fn is_merged(&self, writer: usize, register: usize, reader: usize) -> bool {
        let others: Vec<_> =
            self.writers[register].iter().filter(|&&other| other != writer && self.is_live(other)).collect();
        !others.is_empty() && {
            let reach = self.reach_back(reader, register);
            others.iter().any(|other| reach.contains(other))
        }
    }

    /// The instructions from which a register's value can get to `reader`.
    fn reach_back(&self, reader: usize, register: usize) -> FxHashSet<usize> {
        let earlier = |at: usize| {
            self.predecessors[at]
                .iter()
                .copied()
                .filter(move |&from| self.is_reachable[from] && self.successors(from).any(|to| to == at))
        };
        self.walk(earlier(reader), earlier, |at| self.keeps(at, register))
    }

    /// All that the product made at `mul` goes to, if an unrounded add is among it.
    fn shape(&self, mul: usize) -> Option<Vec<String>> {
        let format = |at: usize| Format::of(self.program.steps[at].form.types[0]);
        let (mut shape, mut meets_add) = (Vec::new(), false);
        let (mut carriers, mut visited) = (vec![mul], FxHashSet::from_iter([mul]));
        while let Some(carrier) = carriers.pop().filter(|_| self.is_live(mul)) {
            for register in self.program.steps[carrier].written() {
                for reader in self.readers_of(carrier, register) {
                    let step = &self.program.steps[reader];
                    meets_add |= is_unrounded(step, &[Opcode::Add, Opcode::Sub]) && format(reader) == format(mul);
                    // ptxas drops a multiply by 1, and merges one by 2, 4, 8 or an inverse with the product.
                    let scale = self.scale(step);
                    meets_add |= scale.is_some_and(|scale| [2.0, 4.0, 8.0, 0.5, 0.25, 0.125].contains(&scale));
                    shape.extend(self.describe(mul, reader, self.is_merged(carrier, register, reader)));
                    if (passes_on(step) || scale == Some(1.0)) && visited.insert(reader) {
                        carriers.push(reader);
                    }
                }
            }
        }
        // ptxas rounds a product of constants.
        let factors = self.program.steps[mul].sources;
        shape.extend(factors.iter().all(|factor| self.constant(factor).is_some()).then(|| "a constant".to_owned()));
        shape.sort_unstable();
        meets_add.then_some(shape)
    }

    /// The magnitude of the constant by which an instruction multiplies an f32.
    fn scale(&self, step: &Step) -> Option<f64> {
        let factors =
            step.sources.iter().filter(|_| step.form.opcode == Opcode::Mul && *step.form.types == [Type::F32]);
        factors.filter_map(|factor| self.constant(factor)).map(|factor| Format::F32.decode(factor.bits).abs()).next()
    }

    /// A plain copy is no obstacle to ptxas, and has no description.
    fn describe(&self, mul: usize, reader: usize, is_merged: bool) -> Option<String> {
        let step = &self.program.steps[reader];
        let is_decided =
            step.form.opcode == Opcode::Selp && step.sources.last().is_some_and(|last| self.constant(last).is_some());
        // ptxas expands an exact division into branches, and fuses nothing across them.
        let divides = |step: &Step| step.form.opcode == Opcode::Div && step.form.modifiers.intersects(ROUNDINGS);
        let is_beyond_division = is_unrounded(step, &[Opcode::Add, Opcode::Sub])
            && self.program.steps.get(mul..reader).is_some_and(|between| between.iter().any(divides));
        let notes = [
            (is_beyond_division, " after a division"),
            (self.runs(reader).is_none(), " under a guard"),
            (is_merged, " at a join"),
            (is_decided, " on a constant"),
        ];
        let notes: String = notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect();
        let is_copy = step.form.opcode == Opcode::Mov && step.sources.len() == step.destinations.len();
        (!is_copy || !notes.is_empty()).then(|| format!("`{}`{notes}", step.form.mnemonic))
    }
}
