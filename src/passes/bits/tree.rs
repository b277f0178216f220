//! The shifts, masks, packs and permutes that lead to a value, and what they cost, copied out of the function.
//! All that is done with them depends on the tree alone, so unrolled code is solved once.

use std::hash::{Hash, Hasher};

use crate::ir::{Definition, InstructionId, OperandKind, ValueId, View};
use crate::isa::{Form, Opcode};
use crate::peephole::{Context, Input};
use crate::semantics::mask;

/// How many instructions one tree may hold.
const BUDGET: u32 = 28;

/// A value of 16 or 32 bits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Word {
    /// Its index in [`Reading::inputs`], unless it is a constant.
    pub input: u8,
    pub width: u8,
    pub zeros: u32,
    pub ones: u32,
    /// Whether extending it to 32 bits is free.
    pub is_clean: bool,
}

impl Word {
    pub fn is_constant(&self) -> bool {
        u64::from(self.zeros | self.ones) == mask(self.width.into())
    }
}

/// The instruction that computes a word. The nodes of its sources follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Step {
    pub form: &'static Form,
    /// Which of its results, all of one width, the word is.
    pub result: u8,
    pub result_count: u8,
    pub cost: u8,
    /// Whether it goes if the root no longer reads it.
    pub dies: bool,
    /// The index of the first node after all that it reads.
    pub end: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Node {
    pub word: Word,
    pub step: Option<Step>,
}

impl Hash for Node {
    /// One word tells nodes apart well enough.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let step = self.step.map_or(0, |step| step.form.id << 1 | u32::from(step.dies));
        state.write_u64(
            u64::from(self.word.zeros ^ self.word.ones << 1) << 32 | u64::from(step << 8 | u32::from(self.word.input)),
        );
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Tree {
    /// The root first.
    pub nodes: Vec<Node>,
    /// The bits of the root that matter.
    pub seen: u32,
}

impl Tree {
    /// Of all its instructions.
    pub fn cost(&self) -> u32 {
        self.nodes.iter().filter_map(|node| node.step).map(|step| u32::from(step.cost)).sum()
    }

    /// Whether any value has 32 bits.
    pub fn has_word(&self) -> bool {
        self.nodes.iter().any(|node| node.word.width == 32 && !node.word.is_constant())
    }
}

/// A tree, and where its words are in the function.
#[derive(Default)]
pub struct Reading {
    pub tree: Tree,
    pub inputs: Vec<Input>,
    budget: u32,
}

impl Reading {
    fn start(&mut self) {
        self.tree.nodes.clear();
        self.inputs.clear();
        (self.tree.seen, self.budget) = (u32::MAX, BUDGET);
    }

    /// Reads the tree of an instruction's one result.
    pub fn read_result(&mut self, context: &Context, root: InstructionId) -> Option<()> {
        self.start();
        let result = context.graph.destinations(root)[0];
        let word = Word { width: context.graph.width(result) as u8, ..Word::default() };
        self.tree.nodes.push(Node { word, step: None });
        self.tree.nodes[0].step = Some(self.add_step(context, root, root, result, true)?);
        Some(())
    }

    /// Reads the tree of an instruction's first source.
    pub fn read_source(&mut self, context: &Context, root: InstructionId) -> Option<()> {
        self.start();
        self.add_word(context, root, context.input(root, 0), true)
    }

    fn add_step(
        &mut self,
        context: &Context,
        root: InstructionId,
        id: InstructionId,
        value: ValueId,
        dies: bool,
    ) -> Option<Step> {
        let view = context.graph.view(id);
        let result = view.results.iter().position(|&written| written == value)?;
        for (&operand, &value) in view.read.iter().zip(view.sources) {
            self.add_word(context, root, Input { operand, value, reader: id }, dies)?;
        }
        Some(Step {
            form: view.instruction.form,
            result: result.try_into().ok()?,
            result_count: view.results.len().try_into().ok()?,
            cost: cost(context, view, result) as u8,
            dies,
            end: self.tree.nodes.len().try_into().ok()?,
        })
    }

    #[inline(always)]
    fn add_word(&mut self, context: &Context, root: InstructionId, input: Input, reader_dies: bool) -> Option<()> {
        let (width, value) = (input.operand.width, input.value);
        let (zeros, ones) = match (input.operand.kind, width) {
            (OperandKind::Constant, 16 | 32) => {
                (!input.operand.bits & mask(width.into()), input.operand.bits & mask(width.into()))
            }
            (OperandKind::Register(_), 16 | 32) => {
                (context.facts.of_value(value).zeros, context.facts.of_value(value).ones)
            }
            _ => return None,
        };
        let mut word = Word { input: 0, width, zeros: zeros as u32, ones: ones as u32, is_clean: true };
        if word.is_constant() {
            self.tree.nodes.push(Node { word, step: None });
            return Some(());
        }
        let known_input = self.inputs.iter().position(|earlier| earlier.value == value);
        word.input = known_input.unwrap_or(self.inputs.len()).try_into().ok()?;
        word.is_clean = width == 32 || is_clean(context, value, 16);
        if known_input.is_none() {
            self.inputs.push(input);
        }
        let place = self.tree.nodes.len();
        self.tree.nodes.push(Node { word, step: None });
        if let Some(id) = context.traceable_producer(value, root).filter(|_| self.budget > 0) {
            self.budget -= 1;
            match self.add_step(context, root, id, value, reader_dies && context.is_used_once(value)) {
                None => self.tree.nodes.truncate(place + 1),
                step => self.tree.nodes[place].step = step,
            }
        }
        Some(())
    }
}

/// About how many machine instructions ptxas spends on one result.
fn cost(context: &Context, View { instruction, results, sources, .. }: View, result: usize) -> u32 {
    let (graph, form) = (&context.graph, instruction.form);
    let feeds = |value: ValueId, opcodes: &[Opcode]| {
        graph.producer(value).is_some_and(|id| opcodes.contains(&graph[id].form.opcode)) && context.is_used_once(value)
    };
    match form.opcode {
        Opcode::Mov => (sources.len() - 1 + result).min(1) as u32,
        Opcode::Cvt if form.types[0].bits() <= form.types[1].bits() && form.types[0].bits() > 8 => 0,
        Opcode::Cvt => {
            let (from, demanded) = (form.types[1], context.demanded(results[0]));
            let is_seen = demanded.is_current && demanded.bits > mask(from.bits());
            u32::from(is_seen && (from.is_signed() || !is_clean(context, sources[0], from.bits())))
        }
        Opcode::Bfe => u32::from(!context.uses.feeds_conversion(graph, results[0])),
        // A mask or a shift merges with these.
        Opcode::Or | Opcode::Xor | Opcode::Add => {
            u32::from(!sources.iter().any(|&value| feeds(value, &[Opcode::And, Opcode::Shl, Opcode::Shr])))
        }
        Opcode::Shr if form.types[0].bits() == 16 => {
            1 + u32::from(form.types[0].is_signed() || !is_clean(context, sources[0], 16))
        }

        _ => 1,
    }
}

/// Whether ptxas knows that the register of a narrow value is zero above `width` bits.
fn is_clean(context: &Context, value: ValueId, width: u32) -> bool {
    let Definition::Instruction(id) = context.graph.chains[context.graph.origin(value)].definition else {
        return false;
    };
    let form = context.graph[id].form;
    match form.opcode {
        Opcode::Ld => form.types.first().is_some_and(|ty| ty.bits() <= width && !ty.is_signed()),
        Opcode::And | Opcode::Shr => width == 16 && !form.types[0].is_signed(),
        _ => false,
    }
}
