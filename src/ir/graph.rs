//! A function together with its control flow and chains, and the questions that analyses ask of all three.

use std::cell::OnceCell;
use std::ops::Index;

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::{
    BlockId, Cfg, DefUse, Definition, Function, Instruction, InstructionId, Operand, OperandKind, RegisterId,
    Statement, User, UserList, Users, ValueId, filled, with_room,
};
use crate::isa::{Effect, Form, Opcode};
use crate::syntax::Space;

/// How many copies [`Graph::origin`] looks through.
const COPY_DEPTH: usize = 8;

/// Analyses of the whole function need a graph with no uncommitted edit, in which ids follow the order of the code.
pub struct Graph<'a> {
    pub function: Function<'a>,
    pub cfg: Cfg,
    pub chains: DefUse,
    /// For `%tid` and then `%ctaid`, a number that each axis is below wherever the code reads it.
    pub index_limits: [[u64; 3]; 2],
    /// By register, another one, and bits that are zero wherever the first is made a plain copy of that.
    pub assumed_zeros: FxHashMap<RegisterId, (RegisterId, u64)>,
    layout: OnceCell<Layout>,
    /// Made when first asked for. Edits add to it, and take nothing away.
    users: OnceCell<Users>,
    /// For each instruction that was inserted since the last commit, its [position](Self::position).
    pub(super) inserted_at: Vec<InstructionId>,
    pub(super) is_removed: Vec<bool>,
    /// The registers of asynchronous and unknown instructions, which may be in use at any time. Empty for none.
    is_volatile: Vec<bool>,
    /// By opcode, whether the function has it, or had since it was last linked.
    pub(super) has_opcode: [bool; Opcode::ALL.len()],
    has_locals: bool,
    pub(super) copied: Vec<ValueId>,
}

/// An instruction with its operands and their values, for loops that would otherwise look each up many times.
#[derive(Clone, Copy)]
pub struct View<'g> {
    pub instruction: &'g Instruction,
    pub written: &'g [Operand],
    pub results: &'g [ValueId],
    pub read: &'g [Operand],
    pub sources: &'g [ValueId],
}

impl<'a> Graph<'a> {
    pub fn new(function: Function<'a>) -> Self {
        let cfg = Cfg::new(&function);
        let chains = DefUse::new(&function, &cfg);
        let (layout, users, inserted_at, is_removed, is_volatile, copied) = Default::default();
        let mut graph = Self {
            has_locals: function.symbols.iter().any(|symbol| symbol.space == Space::Local),
            function,
            cfg,
            chains,
            layout,
            users,
            inserted_at,
            is_removed,
            is_volatile,
            has_opcode: [false; Opcode::ALL.len()],
            index_limits: [[u64::MAX; 3]; 2],
            assumed_zeros: FxHashMap::default(),
            copied,
        };
        graph.classify_instructions();
        graph
    }

    /// Builds the chains again, on a new control-flow graph.
    pub(super) fn relink(&mut self, cfg: Cfg) {
        self.chains = DefUse::new(&self.function, &cfg);
        (self.cfg, self.layout, self.users) = (cfg, OnceCell::new(), OnceCell::new());
        self.classify_instructions();
    }

    fn classify_instructions(&mut self) {
        let function = &self.function;
        let mut moves = with_room(function.instruction_count() / 4, []);
        (self.is_volatile, self.has_opcode) = (Vec::new(), [false; Opcode::ALL.len()]);
        for (id, instruction) in function.instructions() {
            self.has_opcode[instruction.form.opcode as usize] = true;
            if instruction.form.opcode == Opcode::Mov {
                moves.push(id);
            }
            if matches!(instruction.form.effect, Effect::Async | Effect::Unknown) {
                self.is_volatile.resize(function.registers.len(), false);
                let operands = function.destinations(id).iter().chain(function.sources(id));
                operands.filter_map(Operand::register).for_each(|register| self.is_volatile[register.index()] = true);
            }
        }
        self.is_removed = filled(false, function.instruction_count());
        self.copied = filled(ValueId::NONE, self.chains.value_count());
        moves.into_iter().for_each(|id| self.note_copy(id));
    }

    pub(super) fn layout(&self) -> &Layout {
        self.layout.get_or_init(|| Layout::new(&self.function))
    }

    pub(super) fn layout_mut(&mut self) -> &mut Layout {
        self.layout();
        self.layout.get_mut().expect("it was just made")
    }

    /// For a caller that is about to renumber the instructions.
    pub(super) fn take_layout(&mut self) -> Layout {
        self.users.take();
        self.layout.take().unwrap_or_else(|| Layout::new(&self.function))
    }

    #[inline(always)]
    pub fn view(&self, id: InstructionId) -> View<'_> {
        self.view_of(&self[id])
    }

    #[inline(always)]
    pub fn view_of<'g>(&'g self, instruction: &'g Instruction) -> View<'g> {
        let (all, count) =
            (instruction.destinations().start..instruction.sources().end, instruction.destination_count.into());
        let (written, read) = self.function.operands[all.clone()].split_at(count);
        let (results, sources) = self.chains.operand_values[all].split_at(count);
        View { instruction, written, results, read, sources }
    }

    #[inline]
    pub fn destinations(&self, id: InstructionId) -> &[ValueId] {
        self.chains.destinations(&self.function, id)
    }

    #[inline]
    pub fn sources(&self, id: InstructionId) -> &[ValueId] {
        self.chains.sources(&self.function, id)
    }

    #[inline]
    pub fn guard(&self, id: InstructionId) -> Option<ValueId> {
        self.chains.guard(&self.function, id)
    }

    /// The guard's value, and whether it is negated.
    #[inline]
    pub fn guard_condition(&self, id: InstructionId) -> Option<(ValueId, bool)> {
        self.guard(id).zip(self.function.guard(id).map(|operand| operand.is_negated))
    }

    /// The values of the sources and of the guard.
    #[inline]
    pub fn reads(&self, id: InstructionId) -> &[ValueId] {
        &self.chains.operand_values[self[id].reads()]
    }

    #[inline]
    pub fn width(&self, value: ValueId) -> u32 {
        self.chains[value].width.into()
    }

    pub fn has_calls(&self) -> bool {
        self.has_opcode[Opcode::Call as usize]
    }

    /// The instructions with one of these opcodes, in order. It takes no time if the function has none.
    #[inline(always)]
    pub fn with_opcodes<const N: usize>(&self, opcodes: [Opcode; N]) -> impl Iterator<Item = InstructionId> {
        let is_present = opcodes.iter().any(|&opcode| self.has_opcode[opcode as usize]);
        let all = if is_present { &self.function.instructions[..] } else { &[] };
        let is_wanted = move |(instruction, _): &(&Instruction, _)| opcodes.contains(&instruction.form.opcode);
        all.iter().zip((0..).map(InstructionId)).filter(is_wanted).map(|(_, id)| id)
    }

    /// Whether an instruction names a `.local` variable or allocates local memory, or did at the last commit.
    pub fn has_locals(&self) -> bool {
        self.has_locals || self.has_opcode[Opcode::Alloca as usize]
    }

    /// Finds whether edits have removed the last mention of a `.local` variable, as a second run would.
    pub(super) fn recheck_locals(&mut self) {
        let function = &self.function;
        let is_local = |operand: &Operand| match operand.kind {
            OperandKind::Symbol(symbol) => function.symbols[symbol.index()].space == Space::Local,
            _ => false,
        };
        let mut operands = function.instructions().flat_map(|(_, it)| &function.operands[it.operands()]);
        self.has_locals = self.has_locals && operands.any(is_local);
    }

    /// The instructions before this one in its block, nearest first, and the removed ones among them.
    pub fn predecessors_in_block(&self, id: InstructionId) -> impl Iterator<Item = InstructionId> {
        let statements = std::iter::successors(Some(id.into()), |&later| self.layout().previous(later)).skip(1);
        let instruction = |statement| if let Statement::Instruction(id) = statement { Some(id) } else { None };
        statements
            .filter_map(instruction)
            .take_while(move |&earlier| self.cfg.block_of(earlier) == self.cfg.block_of(id))
    }

    /// The instruction itself, or for one inserted since the last commit, the older one that it was inserted at.
    /// Positions follow the order of the code.
    #[inline]
    pub fn position(&self, id: InstructionId) -> InstructionId {
        id.index().checked_sub(self.cfg.instruction_count()).map_or(id, |inserted| self.inserted_at[inserted])
    }

    /// All that use a value, and perhaps some that did before an uncommitted edit.
    #[inline]
    pub fn users(&self, value: ValueId) -> UserList<'_> {
        self.users.get_or_init(|| self.chains.users(&self.function, &self.cfg)).of(value)
    }

    pub(super) fn note_user(&mut self, value: ValueId, user: InstructionId) {
        if let Some(users) = self.users.get_mut() {
            users.add(value, User::Instruction(user));
        }
    }

    #[inline]
    pub fn is_removed(&self, id: InstructionId) -> bool {
        self.is_removed[id.index()]
    }

    /// Whether nothing uses any result of the instruction.
    #[inline]
    pub fn has_unused_results(&self, id: InstructionId) -> bool {
        self.destinations(id).iter().all(|&value| value == ValueId::NONE || self.chains[value].use_count == 0)
    }

    /// Whether the instruction names a register that must not be accessed at any other time than it is now.
    #[inline(always)]
    pub fn is_volatile(&self, id: InstructionId) -> bool {
        !self.is_volatile.is_empty() && self.names_volatile_register(id)
    }

    #[inline(never)]
    fn names_volatile_register(&self, id: InstructionId) -> bool {
        let is_volatile =
            |&value: &ValueId| value != ValueId::NONE && self.is_volatile_register(self.chains[value].register);
        self.sources(id).iter().chain(self.destinations(id)).any(is_volatile)
    }

    #[inline]
    pub fn is_volatile_register(&self, register: RegisterId) -> bool {
        self.is_volatile.get(register.index()) == Some(&true)
    }

    /// The instruction that always computes the value from its sources alone, if there is one.
    #[inline(always)]
    pub fn producer(&self, value: ValueId) -> Option<InstructionId> {
        let Definition::Instruction(id) = self.chains[value].definition else { return None };
        let instruction = &self[id];
        let is_plain = instruction.form.effect == Effect::Pure && !instruction.is_guarded && !instruction.is_irregular;
        (is_plain && !self.is_volatile(id)).then_some(id)
    }

    /// The value that a plain `mov` makes this one from, or `NONE`.
    #[inline]
    pub fn copied(&self, value: ValueId) -> ValueId {
        self.copied[value.index()]
    }

    /// The value that this one is a copy of, or else itself.
    #[inline]
    pub fn origin(&self, mut value: ValueId) -> ValueId {
        for _ in 0..COPY_DEPTH {
            match self.copied(value) {
                ValueId::NONE => break,
                source => value = source,
            }
        }
        value
    }

    /// Brings [`origin`](Self::origin) up to date for an instruction's results.
    #[inline]
    pub(super) fn note_copy(&mut self, id: InstructionId) {
        let (&[result], Opcode::Mov, &[source]) = (self.destinations(id), self[id].form.opcode, self.sources(id))
        else {
            return;
        };
        if self.producer(result).is_some() && !self.function.sources(id)[0].is_negated {
            self.copied[result.index()] = source;
        }
    }

    /// The values that this one may be, and the sources of its instruction if `follows` accepts its form.
    #[inline(always)]
    pub fn inputs(&self, value: ValueId, follows: fn(&Form) -> bool) -> impl Iterator<Item = ValueId> {
        let inputs = match self.chains[value].definition {
            Definition::Instruction(id) if follows(self[id].form) => self.sources(id),
            _ => self.phi_inputs(value),
        };
        inputs.iter().copied().chain([self.chains[value].overwritten])
    }

    /// A phi's value from each predecessor of its block. Other values have none.
    #[inline]
    pub fn phi_inputs(&self, value: ValueId) -> &[ValueId] {
        self.chains.merge_inputs(&self.cfg, value)
    }

    pub fn phi_input(&self, phi: ValueId, from: BlockId) -> ValueId {
        self.phi_inputs(phi)[self.cfg.edge_index(from, self.chains[phi].block)]
    }

    /// A predicate, and the truth that it has whenever control takes an edge.
    pub fn edge_condition(&self, from: BlockId, to: BlockId) -> Option<(ValueId, bool)> {
        let last = self.cfg.instructions(from).next_back()?;
        let (guard, operand) = (self.guard(last)?, self.function.guard(last)?);
        let falls_through = to.0 == from.0 + 1;
        let decides = match self[last].form.effect {
            Effect::Branch => self[last].form.opcode == Opcode::Bra && self.cfg.successors(from).len() == 2,
            effect => effect == Effect::Exit,
        };
        decides.then_some((guard, falls_through == operand.is_negated))
    }
}

impl Index<InstructionId> for Graph<'_> {
    type Output = Instruction;

    #[inline]
    fn index(&self, id: InstructionId) -> &Instruction {
        &self.function[id]
    }
}
