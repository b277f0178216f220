//! One version of a function, with each instruction sorted by how it is executed.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::memory::Window;
use super::usage::{Usage, usages};
use super::variables::{ModuleScope, Variable};
use crate::error::Position;
use crate::ir::{Function, Instruction, InstructionId, Operand, OperandKind};
use crate::isa::{Effect, Form, Modifier, Opcode, Type};
use crate::syntax::{Declaration, Place, Space, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// What `semantics` defines; failing that, an uninterpreted function of the operands.
    Compute,
    /// An uninterpreted function of the operands and of all that the thread has done so far.
    Query,
    /// A side effect: its operands are compared, and its results are invented.
    Effect,
    /// A volatile or atomic access is a side effect too.
    Load {
        window: Window,
        is_ordered: bool,
    },
    Store {
        window: Window,
        is_ordered: bool,
    },
    AsyncCopy,
    /// `cvta`, which adds this.
    Rebase(u64),
    /// `shfl` or `redux`.
    Exchange,
    Branch,
    Leave,
}

/// What may have changed in memory once a thread has passed an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fence {
    None,
    /// Shared and global memory, in the same way for all threads of the block.
    Barrier,
    /// Shared and global memory: a fence, a wait, an atomic or a volatile access.
    Other,
    /// Local memory too.
    Call,
}

/// What an instruction demands of the threads that run it together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convergence {
    None,
    /// `.uni`: the lanes all go one way.
    Uniform,
    /// The lanes of the warp all run this very instruction.
    Warp,
    /// So do the threads of the block.
    Block,
    /// The result depends on which lanes run it together.
    ActiveLanes,
}

pub struct Step<'a> {
    pub action: Action,
    pub fence: Fence,
    pub convergence: Convergence,
    /// Whether it is `ld.global.nc`, which promises that nothing writes to its address.
    pub is_read_only: bool,
    /// Whether its address comes from a local variable that nothing outside the function can see.
    pub is_private: bool,
    /// Whether it is a call in which the thread may exit.
    pub may_exit: bool,
    pub form: &'static Form,
    /// The same for two instructions that do the same with equal operands.
    pub label: u64,
    pub guard: Option<&'a Operand>,
    pub sources: &'a [Operand],
    pub destinations: &'a [Operand],
    pub widths: SmallVec<[u32; 4]>,
    /// Where a branch may go.
    pub targets: &'a [InstructionId],
}

/// A variable with an address.
pub struct Placed<'a> {
    pub variable: Variable<'a>,
    /// Within its window.
    pub address: u64,
    /// How far it moves in a trial in which nothing is better aligned than it must be.
    pub skew: u64,
}

impl Placed<'_> {
    pub fn address(&self, is_skewed: bool) -> u64 {
        self.address + if is_skewed { self.skew } else { 0 }
    }

    /// The offset of `size` bytes at a generic address, if they lie within the variable.
    pub fn offset_of(&self, address: u64, size: u64, is_skewed: bool) -> Option<u64> {
        let offset = address.checked_sub(self.variable.window.generic(self.address(is_skewed)))?;
        (offset.saturating_add(size) <= self.variable.size).then_some(offset)
    }
}

pub struct Program<'a> {
    pub function: &'a Function<'a>,
    pub steps: Vec<Step<'a>>,
    /// By symbol.
    pub symbols: Vec<Placed<'a>>,
    /// The symbols that hold their initializers.
    pub tables: Vec<usize>,
    /// By register.
    pub usages: Vec<Usage>,
}

impl<'a> Program<'a> {
    pub fn new(function: &'a Function<'a>, scope: &ModuleScope, symbols: Vec<Placed<'a>>) -> Self {
        let steps: Vec<_> = function.instructions().map(|(id, _)| Step::new(function, scope, id)).collect();
        let tables = (0..symbols.len()).filter(|&symbol| symbols[symbol].variable.initializer.is_some()).collect();
        Self { function, symbols, tables, usages: usages(&steps, function.registers.len()), steps }
    }

    /// The symbol of each parameter or result among `declared`, if the body names it.
    pub fn symbols_of(&self, declared: &[Declaration]) -> Vec<Option<usize>> {
        let symbols = &self.function.symbols;
        declared.iter().map(|one| symbols.iter().position(|symbol| symbol.name == one.declarators[0].name)).collect()
    }

    /// For a message.
    pub fn mnemonic(&self, at: usize) -> String {
        match &*self.steps[at].form.mnemonic {
            "" => "an unknown instruction".to_owned(),
            mnemonic => format!("`{mnemonic}`"),
        }
    }

    /// Where control may go from an instruction. The end of the body is left out.
    pub fn successors(&self, at: usize) -> impl Iterator<Item = usize> {
        let step = &self.steps[at];
        let falls_through = step.guard.is_some() || !matches!(step.action, Action::Branch | Action::Leave);
        let targets = step.targets.iter().map(|target| target.index());
        targets.chain(falls_through.then_some(at + 1)).filter(|&next| next < self.steps.len())
    }

    pub fn predecessors(&self) -> Vec<SmallVec<[usize; 2]>> {
        let mut predecessors = vec![SmallVec::new(); self.steps.len()];
        for at in 0..self.steps.len() {
            self.successors(at).for_each(|next| predecessors[next].push(at));
        }
        predecessors
    }

    /// The line of an instruction, or of the body's closing brace.
    pub fn line(&self, at: usize) -> usize {
        let is_inside = at < self.steps.len();
        let offset =
            if is_inside { self.function[InstructionId::new(at)].span.start } else { self.function.outline.body.end };
        Position::of(self.function.source, offset as usize).line
    }

    /// The `.reg` parameters or results among `declared`: each one's register, and a number that both versions share.
    pub fn formals(&self, declared: &[Declaration]) -> Vec<(usize, u64)> {
        let position = |name: Span| declared.iter().position(|formal| formal.declarators[0].name == name);
        let registers = self.function.registers.iter().enumerate();
        let mut formals: Vec<_> = registers
            .filter(|(_, register)| register.name.start < self.function.outline.body.start)
            .filter_map(|(index, register)| {
                let member = u64::from(register.number.unwrap_or(0)) << 3 | u64::from(register.lane.unwrap_or(0));
                Some((index, (position(register.name)? as u64) << 40 | member))
            })
            .collect();
        formals.sort_unstable_by_key(|&(_, number)| number);
        formals
    }
}

impl<'a> Step<'a> {
    fn new(function: &'a Function, scope: &ModuleScope, id: InstructionId) -> Self {
        let (instruction, sources, destinations) = (&function[id], function.sources(id), function.destinations(id));
        let action = action(instruction, sources, destinations);
        let targets = sources.iter().find_map(|operand| match operand.kind {
            OperandKind::Targets(targets) if action == Action::Branch => Some(function.targets(targets)),
            _ => None,
        });
        let is_call = instruction.form.effect == Effect::Call;
        Self {
            action,
            fence: fence(instruction.form, action),
            convergence: convergence(instruction.form, action),
            is_read_only: instruction.form.has(Modifier::Nc) || has_word(instruction.form, &["nc"]),
            is_private: false,
            may_exit: is_call && (scope.has_exiting_function || callee(function, scope, sources).is_none()),
            form: instruction.form,
            label: label(instruction, action, function.text(id)),
            guard: function.guard(id),
            sources,
            destinations,
            widths: destinations.iter().map(width).collect(),
            targets: targets.unwrap_or_default(),
        }
    }

    /// The type that the instruction gives an operand.
    pub fn type_of(&self, operand: &Operand) -> Option<Type> {
        self.form.roles.get(usize::from(operand.position))?.ty
    }

    /// The index among the sources of the first address.
    pub fn address_index(&self) -> Option<usize> {
        self.sources.iter().position(|operand| operand.place == Place::Address)
    }

    pub fn written(&self) -> impl Iterator<Item = usize> {
        self.destinations.iter().filter_map(|operand| Some(operand.register()?.index()))
    }

    pub fn read(&self) -> impl Iterator<Item = usize> {
        self.sources.iter().filter_map(|operand| Some(operand.register()?.index()))
    }
}

/// A `.b128` register holds 64 bits here, since only uninterpreted instructions touch it.
#[inline]
pub fn width(operand: &Operand) -> u32 {
    u32::from(operand.width).min(64)
}

/// The index of the function that a call names, if the module defines it.
pub fn callee(function: &Function, scope: &ModuleScope, sources: &[Operand]) -> Option<usize> {
    let OperandKind::Symbol(symbol) = sources.iter().find(|operand| operand.place == Place::Alone)?.kind else {
        return None;
    };
    let symbol = Some(function.symbols[symbol.index()]).filter(|symbol| symbol.space == Space::Other)?;
    scope.functions.get(symbol.name.text(function.source)).copied()
}

pub fn has_word(form: &Form, wanted: &[&str]) -> bool {
    form.mnemonic.split('.').any(|word| wanted.contains(&word))
}

pub fn is_block_barrier(form: &Form) -> bool {
    matches!(form.opcode, Opcode::Bar | Opcode::Barrier) && !has_word(form, &["warp", "arrive"])
}

fn fence(form: &Form, action: Action) -> Fence {
    match (action, form.effect) {
        (Action::Load { is_ordered: true, .. } | Action::Store { is_ordered: true, .. }, _) => Fence::Other,
        (Action::Effect, Effect::Call | Effect::Unknown) => Fence::Call,
        (Action::Effect, Effect::Warp) => Fence::None,
        (Action::Effect, _) if is_block_barrier(form) => Fence::Barrier,
        (Action::Effect, _) if !has_word(form, &["ldmatrix", "prefetch", "prefetchu", "commit_group"]) => Fence::Other,
        _ => Fence::None,
    }
}

fn convergence(form: &Form, action: Action) -> Convergence {
    let is_aligned = has_word(form, &["aligned"]);
    match form.opcode {
        _ if matches!(form.effect, Effect::Branch | Effect::Exit | Effect::Call) && has_word(form, &["uni"]) => {
            Convergence::Uniform
        }
        _ if action != Action::Effect => Convergence::None,
        Opcode::Bar | Opcode::Barrier if is_block_barrier(form) && (is_aligned || form.opcode == Opcode::Bar) => {
            Convergence::Block
        }
        _ if form.effect == Effect::Warp && !has_word(form, &["sync"]) => Convergence::ActiveLanes,
        _ if form.effect == Effect::Warp || form.opcode == Opcode::Bar || is_aligned => Convergence::Warp,
        _ => Convergence::None,
    }
}

fn action(instruction: &Instruction, sources: &[Operand], destinations: &[Operand]) -> Action {
    let form = instruction.form;
    let window = Window::of_mnemonic(&form.mnemonic);
    let is_ordered = has_word(form, &["volatile", "relaxed", "acquire", "release", "mmio"]);
    let is_plain = !instruction.is_irregular || sources.iter().filter(|operand| operand.position == 0).count() <= 1;
    let is_access = is_plain
        && !has_word(form, &["async", "bulk"])
        && form.types.first().is_some_and(|ty| (8..=64).contains(&ty.bits()))
        && sources.iter().chain(destinations).all(|operand| operand.width <= 64);
    match (form.opcode, form.effect) {
        (_, Effect::Unknown) => Action::Effect,
        (_, Effect::Branch) => Action::Branch,
        (_, Effect::Exit) => Action::Leave,
        (Opcode::Ld | Opcode::Ldu, _) if is_access => Action::Load { window, is_ordered },
        (Opcode::St, _) if is_access => Action::Store { window, is_ordered },
        (Opcode::Cp, _) if form.has(Modifier::Ca) || form.has(Modifier::Cg) => Action::AsyncCopy,
        (Opcode::Cvta, _) if form.has(Modifier::To) => Action::Rebase(window.base().wrapping_neg()),
        (Opcode::Cvta, _) => Action::Rebase(window.base()),
        (Opcode::Shfl | Opcode::Redux, _) if form.has(Modifier::Sync) => Action::Exchange,
        (Opcode::Vadd4 | Opcode::Vsub4, _) if instruction.is_irregular => Action::Query,
        (_, Effect::Pure) => Action::Compute,
        (_, Effect::Load) => Action::Query,
        _ => Action::Effect,
    }
}

fn label(instruction: &Instruction, action: Action, text: &[u8]) -> u64 {
    let form = instruction.form;
    match action {
        // The size of an access shows in its bytes, and how a load extends them is no side effect.
        Action::Load { .. } | Action::Store { .. } => {
            let words: Vec<_> = form.mnemonic.split('.').filter(|word| Type::parse(word).is_none()).collect();
            FxBuildHasher.hash_one(words)
        }
        // The form leaves out an unknown mnemonic and selectors such as `.b0`.
        _ if form.effect == Effect::Unknown || instruction.is_irregular => {
            let tokens = text.split(|&byte| byte.is_ascii_whitespace() || b",;[]{}()".contains(&byte));
            let mut tokens = tokens.filter(|token| !token.is_empty()).skip(usize::from(instruction.is_guarded));
            let mnemonic = tokens.next();
            let selectors: Vec<_> = tokens.flat_map(|token| token.split(|&byte| byte == b'.').skip(1)).collect();
            FxBuildHasher.hash_one((mnemonic, selectors))
        }
        _ => FxBuildHasher.hash_one(&form.mnemonic),
    }
}
