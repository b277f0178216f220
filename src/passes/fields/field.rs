//! Finds the few bits of one word that a value depends on, and computes the value for each setting of them.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::{Origin, Origins, Traced};
use crate::ir::{Definition, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Form, Modifier, Opcode, Type};
use crate::peephole::{Context, Input};
use crate::semantics::{Bits, Concrete, Format, Word, evaluate, evaluate_integer, involves_floats, mask};
use crate::syntax::Space;

const MOST_BITS: u32 = 4;
pub const ENTRIES: usize = 1 << MOST_BITS;
/// How many instructions back a word is sought.
const MOST_DEPTH: u32 = 24;
/// How many instructions one table may stand for.
const MOST_STEPS: usize = 96;

/// A value that is `table[source >> offset & mask(bits)]`.
#[derive(Clone, Copy)]
pub struct Field {
    pub source: Input,
    pub offset: u32,
    pub bits: u32,
    pub table: Table,
}

#[derive(Clone, Copy)]
pub enum Table {
    /// A field of fewer bits repeats its entries.
    Constant([u32; ENTRIES]),
    /// Read-only bytes at an aligned address, of which `load` takes one.
    Memory { address: Operand, load: InstructionId },
}

/// How a value comes from one word.
#[derive(Clone, Copy)]
struct Node {
    source: Input,
    /// `None` for the word itself.
    producer: Option<InstructionId>,
    origins: Traced,
    /// The bits of the word on which the mixed bits of `origins` depend.
    mixed: u32,
}

impl Node {
    /// The bits of the word on which these bits of the value depend.
    fn support(&self, seen: u32) -> u32 {
        let of_bit = |origin: Origin| match origin.source() {
            Some((_, bit)) => 1 << bit,
            None if origin == Origin::MIXED => self.mixed,
            None => 0,
        };
        (0..32).filter(|bit| seen >> bit & 1 != 0).fold(0, |all, bit| all | of_bit(self.origins.bits[bit]))
    }
}

/// The offset and length of the shortest field that holds these bits, if a table can have it as its index.
fn window(support: u32) -> Option<(u32, u32)> {
    let offset = support.trailing_zeros();
    let bits = (32 - support.leading_zeros()).checked_sub(offset)?;
    (bits <= MOST_BITS).then_some((offset, bits))
}

/// The analysis, with the facts of one block.
pub struct Fields<'c, 'a, 't> {
    pub context: &'c Context<'a, 't>,
    nodes: FxHashMap<ValueId, Node>,
    /// The instructions that some table stands for.
    pub tabulated: FxHashSet<InstructionId>,
}

impl<'c, 'a, 't> Fields<'c, 'a, 't> {
    pub fn new(context: &'c Context<'a, 't>) -> Self {
        Self { context, nodes: FxHashMap::default(), tabulated: FxHashSet::default() }
    }

    /// The pure instruction that computes a value, if it may be looked into.
    pub fn producer(&self, value: ValueId) -> Option<InstructionId> {
        self.context.graph.producer(value).filter(|&id| self.context.is_open(id))
    }

    /// The input as a table of constants.
    pub fn computed(&mut self, input: Input) -> Option<Field> {
        let node = self.node(input, MOST_DEPTH)?;
        let (offset, bits) = window(node.support(u32::MAX)).filter(|_| matches!(node.source.operand.width, 16 | 32))?;
        let mut steps = Vec::new();
        self.list_steps(input.value, &mut steps)?;
        let others = self.context.known(&node.source).ones & !(mask(bits) << offset);
        let mut entries = [0; ENTRIES];
        for (index, entry) in entries.iter_mut().enumerate().take(1 << bits) {
            let word = Word::new(others | (index as u64) << offset, node.source.operand.width.into());
            *entry = self.run(&steps, (node.source.value, word), input.value)?;
        }
        let table = Table::Constant(std::array::from_fn(|index| entries[index % (1 << bits)]));
        // The reader must be one that leads to this input, as only those are certain to have run.
        let reader = steps.iter().copied().find(|&id| self.context.graph.sources(id).contains(&node.source.value))?;
        let place = self.context.graph.sources(reader).iter().position(|&value| value == node.source.value)?;
        self.tabulated.extend(steps);
        Some(Field { source: self.context.input(reader, place), offset, bits, table })
    }

    /// The low byte of a value that is loaded from a small table.
    pub fn loaded(&mut self, value: ValueId) -> Option<Field> {
        let (context, graph) = (self.context, &self.context.graph);
        let load = table_load(context, value)?;
        let sum = self.producer(graph.sources(load)[0]).filter(|&id| is_plain(graph[id].form, Opcode::Add))?;
        let symbol_in = |place: usize| {
            let copy = self.producer(graph.origin(graph.sources(sum)[place]))?;
            let (&[operand], Opcode::Mov) = (graph.function.sources(copy), graph[copy].form.opcode) else {
                return None;
            };
            let OperandKind::Symbol(symbol) = operand.kind else { return None };
            Some((operand, graph.function.symbols[symbol.index()], context.input(sum, 1 - place)))
        };
        let (operand, symbol, mut index) = symbol_in(0).or_else(|| symbol_in(1))?;
        let start = operand.bits.checked_add(graph.function.sources(load)[0].bits)?;
        let space = if graph[load].form.mnemonic.starts_with("ld.const") { Space::Constant } else { Space::Global };
        let is_within = start.checked_add(ENTRIES as u64)? <= symbol.aligned_size;
        if symbol.space != space || start % ENTRIES as u64 != 0 || !is_within {
            return None;
        }
        if index.operand.width == 64 {
            let widens = |&id: &InstructionId| {
                let form = graph[id].form;
                is_plain(form, Opcode::Cvt) && form.types[1].bits() == u32::from(graph.function.sources(id)[0].width)
            };
            index = context.input(self.producer(index.value).filter(widens)?, 0);
        }
        let field = self.computed(index)?;
        let is_index = |entries: [u32; ENTRIES]| (0..1 << field.bits).all(|index| entries[index] == index as u32);
        let table = Table::Memory { address: Operand { bits: start, ..operand }, load };
        matches!(field.table, Table::Constant(entries) if is_index(entries)).then_some(Field { table, ..field })
    }

    fn constant(&self, input: &Input) -> Option<u64> {
        self.context.facts.constant(&input.operand, input.value)
    }

    fn inputs(&self, id: InstructionId) -> impl Iterator<Item = Input> + use<'c, 'a, 't> {
        let context = self.context;
        (0..context.graph.sources(id).len()).map(move |index| context.input(id, index))
    }

    fn node(&mut self, input: Input, depth: u32) -> Option<Node> {
        if input.value == ValueId::NONE || input.operand.is_negated || input.operand.width > 32 {
            return None;
        }
        if let Some(&node) = self.nodes.get(&input.value) {
            return Some(node);
        }
        let node = depth.checked_sub(1).and_then(|depth| self.derive(input.value, depth)).unwrap_or_else(|| {
            let known = self.context.known(&input);
            let origins = Traced::new(known.width, |bit| match (known.zeros | known.ones) >> bit & 1 {
                0 => Origin::of(0, bit),
                _ => Origin::constant(known.ones, bit),
            });
            Node { source: input, producer: None, origins, mixed: 0 }
        });
        self.nodes.insert(input.value, node);
        Some(node)
    }

    /// `None` unless the value's instruction moves the bits of one word, or mixes those of one field.
    fn derive(&mut self, value: ValueId, depth: u32) -> Option<Node> {
        let graph = &self.context.graph;
        let id = self.producer(value).filter(|&id| is_exact(graph[id].form))?;
        let (form, seen) = (graph[id].form, self.seen_bits(id));
        let (mut source, mut mixed, mut operands) = (None, 0, SmallVec::<[Traced; 4]>::new());
        for input in self.inputs(id) {
            if let Some(bits) = self.constant(&input).filter(|_| input.operand.width <= 32) {
                operands.push(Origins.constant(bits, input.operand.width.into()));
                continue;
            }
            let node = self.node(input, depth)?;
            (source.get_or_insert(node.source).value == node.source.value).then_some(())?;
            mixed |= node.support(seen);
            operands.push(node.origins);
        }
        let place = graph.destinations(id).iter().position(|&result| result == value)?;
        let origins = match evaluate_integer(&mut Origins, form, &operands, &self.widths(id)) {
            Some(results) => results[place],
            None => Traced::new(graph.width(value), |_| Origin::MIXED),
        };
        let node = Node { source: source?, producer: Some(id), origins, mixed };
        (origins.mask_of(Origin::MIXED) == 0 || window(mixed).is_some()).then_some(node)
    }

    /// The bits of its sources on which an instruction may depend. A test of the sign sees only that.
    fn seen_bits(&self, id: InstructionId) -> u32 {
        let (graph, form) = (&self.context.graph, self.context.graph[id].form);
        if form.opcode != Opcode::Setp || form.has_float || !form.types[0].is_signed() || graph.sources(id).len() != 2 {
            return u32::MAX;
        }
        let width = form.types[0].bits().min(32);
        let tests_sign = match self.constant(&self.context.input(id, 1)) {
            Some(0) => form.has(Modifier::Lt) || form.has(Modifier::Ge),
            bound => bound == Some(mask(width)) && (form.has(Modifier::Gt) || form.has(Modifier::Le)),
        };
        if tests_sign { 1 << (width - 1) } else { u32::MAX }
    }

    fn widths(&self, id: InstructionId) -> SmallVec<[u32; 4]> {
        self.context.graph.function.destinations(id).iter().map(|operand| operand.width.into()).collect()
    }

    /// Appends the instructions between the word and a value, each after those that it reads.
    fn list_steps(&self, value: ValueId, steps: &mut Vec<InstructionId>) -> Option<()> {
        let Some(id) = self.nodes[&value].producer.filter(|id| !steps.contains(id)) else { return Some(()) };
        let mut inputs = self.inputs(id).filter(|input| self.constant(input).is_none());
        inputs.try_for_each(|input| self.list_steps(input.value, steps))?;
        steps.push(id);
        (steps.len() <= MOST_STEPS).then_some(())
    }

    /// The value that the steps make of a word, unless PTX leaves any bit open on the way.
    fn run(&self, steps: &[InstructionId], word: (ValueId, Word), wanted: ValueId) -> Option<u32> {
        let (graph, mut concrete) = (&self.context.graph, Concrete::default());
        let mut values = SmallVec::<[(ValueId, Word); 32]>::from_slice(&[word]);
        let find = |values: &[(ValueId, Word)], value| values.iter().rfind(|it| it.0 == value).map(|it| it.1);
        for &id in steps {
            let word = |input: Input| match self.constant(&input) {
                Some(bits) => Some(Word::new(bits, input.operand.width.into())),
                None => find(&values, input.value),
            };
            let (form, sources) = (graph[id].form, self.inputs(id).map(word).collect::<Option<SmallVec<[Word; 4]>>>()?);
            let results = evaluate(&mut concrete, form, &sources, &self.widths(id))?;
            if involves_floats(form) && Format::of(form.types[0]).is_none_or(|format| is_nan(results[0].bits, format)) {
                return None;
            }
            values.extend(graph.destinations(id).iter().copied().zip(results));
        }
        find(&values, wanted).filter(|_| !concrete.unspecified).map(|word| word.bits as u32)
    }
}

pub fn is_nan(bits: u64, format: Format) -> bool {
    bits & (format.sign() - 1) > format.infinity()
}

fn is_plain(form: &Form, opcode: Opcode) -> bool {
    form.opcode == opcode && form.modifiers.is_empty() && !form.has_float
}

/// Whether PTX fixes every bit of a result that is no NaN.
fn is_exact(form: &Form) -> bool {
    use Opcode::*;
    !involves_floats(form)
        || matches!(form.opcode, Neg | Abs | Cvt | Add | Sub | Mul | Fma)
            && matches!(form.types[0], Type::F32 | Type::F16 | Type::Bf16)
}

/// The load of one read-only byte that gives a value.
pub fn table_load(context: &Context, value: ValueId) -> Option<InstructionId> {
    let graph = &context.graph;
    let Definition::Instruction(id) = graph.chains[value].definition else { return None };
    let (form, [ty]) = (graph[id].form, &*graph[id].form.types) else { return None };
    let is_read_only = || matches!(form.mnemonic.rsplit_once('.'), Some(("ld.const" | "ld.global.nc", _)));
    (form.opcode == Opcode::Ld && ty.bits() == 8 && is_read_only() && !graph[id].is_guarded && context.is_open(id))
        .then_some(id)
}
