//! Follows the address of each local variable to its loads and stores. Any other use lets it escape.

use std::collections::BTreeMap;

use crate::analysis::Known;
use crate::ir::{DirectiveKind, Editor, Graph, InstructionId, Operand, OperandKind, SymbolId, User, ValueId};
use crate::isa::{Modifier, Opcode, Type};
use crate::peephole::{Context, Input};
use crate::semantics::Word;
use crate::syntax::{Place, Space, Span};

/// Offsets are below this, so that no arithmetic on them wraps round, even at 16 bits.
const OFFSET_LIMIT: u64 = 1 << 15;
/// How many instructions back an index is sought.
const INDEX_DEPTH: usize = 4;

pub struct Array {
    /// In the order of the code.
    pub accesses: Vec<Access>,
    /// The instructions that compute their addresses.
    pub addressing: Vec<InstructionId>,
    /// Its place among the directives, if nothing but those instructions needs it.
    pub declaration: Option<usize>,
}

pub struct Access {
    pub id: InstructionId,
    pub is_store: bool,
    /// That of each lane.
    pub ty: Type,
    pub lanes: u64,
    /// In bytes from the start of the variable, for an index of 0.
    pub offset: u64,
    pub index: Option<Index>,
}

#[derive(Clone, Copy)]
pub struct Index {
    input: Input,
    /// In bytes.
    pub scale: u64,
    known: Known,
}

impl Access {
    pub fn lane_size(&self) -> u64 {
        (self.ty.bits() / 8).into()
    }

    pub fn size(&self) -> u64 {
        self.lanes * self.lane_size()
    }

    /// The offset for a value of the index.
    pub fn offset_at(&self, index: u64) -> u64 {
        self.offset.wrapping_add(index * self.index.map_or(0, |index| index.scale))
    }

    /// The least and the greatest value of the index.
    pub fn bounds(&self) -> (u64, u64) {
        self.index.map_or((0, 0), |index| index.known.unsigned)
    }

    /// The values that the index may have, in order.
    pub fn indices(&self) -> impl Iterator<Item = u64> {
        let (zeros, ones) = self.index.map_or((0, 0), |index| (index.known.zeros, index.known.ones));
        (self.bounds().0..=self.bounds().1).filter(move |index| index & zeros == 0 && index & ones == ones)
    }

    /// What is loaded or stored, by lane.
    pub fn data<'g>(&self, graph: &'g Graph) -> &'g [Operand] {
        if self.is_store { &graph.function.sources(self.id)[1..] } else { graph.function.destinations(self.id) }
    }
}

impl Index {
    /// A new 32-bit register that holds the index at the access.
    pub fn save(&self, editor: &mut Editor) -> Operand {
        let Input { operand, reader, .. } = self.input;
        let mnemonic = match operand.width {
            16 => "cvt.u32.u16",
            32 => "mov.b32",
            _ => "cvt.u32.u64",
        };
        editor.before(reader).compute(mnemonic, &[operand])
    }
}

#[derive(Clone, Copy)]
struct Address {
    offset: u64,
    /// The one register that was added.
    addend: Option<Input>,
    is_generic: bool,
}

/// Each variable that the body declares, that does not escape, and that has a variable index.
pub fn arrays(context: &mut Context) -> Vec<Array> {
    let function = &context.graph.function;
    let mut mentions = BTreeMap::<SymbolId, Vec<(InstructionId, usize)>>::new();
    for (id, _) in function.instructions() {
        for (place, operand) in function.sources(id).iter().enumerate() {
            if let OperandKind::Symbol(symbol) = operand.kind
                && function.symbols[symbol.index()].space == Space::Local
            {
                mentions.entry(symbol).or_default().push((id, place));
            }
        }
    }
    let is_local = |kind| matches!(kind, DirectiveKind::Declaration { space: Space::Local, .. });
    let declarations = function.directives.iter().enumerate().filter(|(_, it)| is_local(it.kind));
    let declarations: Vec<(usize, Span)> = declarations.map(|(place, it)| (place, it.span)).collect();
    let array = |(symbol, mentions): (SymbolId, _)| {
        let name = context.graph.function.symbols[symbol.index()].name;
        let last = declarations.partition_point(|(_, span)| span.start < name.start).checked_sub(1)?;
        let (place, span) = Some(declarations[last]).filter(|(_, span)| name.end <= span.end)?;
        let is_alone = !span.text(context.graph.function.source).iter().any(|byte| b",<".contains(byte));
        let declaration = (is_alone && !context.graph.function.may_be_described).then_some(place);

        let mut addressing = Vec::new();
        let mut found = follow(context, mentions, &mut addressing)?;
        found.iter().any(|(_, address)| address.addend.is_some()).then_some(())?;
        found.sort_unstable_by_key(|&(id, _)| id);
        let accesses = found.into_iter().map(|(id, address)| access(context, id, address)).collect::<Option<_>>()?;
        Some(Array { accesses, addressing, declaration })
    };
    mentions.into_iter().filter_map(array).collect()
}

/// Each load and store with its address. `None` if the address has any other use.
fn follow(
    context: &Context,
    mentions: Vec<(InstructionId, usize)>,
    addressing: &mut Vec<InstructionId>,
) -> Option<Vec<(InstructionId, Address)>> {
    let (graph, mut found) = (&context.graph, Vec::new());
    let start = Address { offset: 0, addend: None, is_generic: false };
    let mut pending: Vec<_> = mentions.into_iter().map(|(id, place)| (id, place, start)).collect();
    while let Some((id, place, mut address)) = pending.pop() {
        let (view, form) = (graph.view(id), graph[id].form);
        let operand = view.read[place];
        address.offset = address.offset.wrapping_add(operand.bits);
        if view.instruction.is_irregular {
            return None;
        }
        if matches!(form.opcode, Opcode::Ld | Opcode::St) {
            let has_space = form.has(Modifier::Local) != address.is_generic || operand.register().is_none();
            let is_plain =
                form.modifiers.without(Modifier::Local).without(Modifier::V2).without(Modifier::V4).is_empty();
            (place == 0 && operand.place == Place::Address && has_space && is_plain).then_some(())?;
            found.push((id, address));
            continue;
        }
        let (&[result], &[written]) = (view.results, view.written) else { return None };
        if graph.producer(result).is_none() || graph.chains.escapes(result) || written.width < 32 || form.has_float {
            return None;
        }
        match (form.opcode, view.read.len()) {
            (Opcode::Mov, 1) => {}
            (Opcode::Cvta, 1) if form.has(Modifier::Local) && form.has(Modifier::To) == address.is_generic => {
                address.is_generic = !address.is_generic;
            }
            (Opcode::Add, 2) if form.modifiers.is_empty() && form.types[0].lanes() == 1 => match view.read[1 - place] {
                Operand { kind: OperandKind::Constant, bits, width, .. } => {
                    address.offset = address.offset.wrapping_add_signed(Word::new(bits, width.into()).signed());
                }
                Operand { kind: OperandKind::Register(_), .. } if address.addend.is_none() => {
                    address.addend = Some(context.input(id, 1 - place));
                }
                _ => return None,
            },
            _ => return None,
        }
        addressing.push(id);
        for user in graph.users(result) {
            let User::Instruction(user) = user else { return None };
            let mut places = graph.sources(user).iter().enumerate().filter(|(_, value)| **value == result);
            let (Some((place, _)), None) = (places.next(), places.next()) else { return None };
            pending.push((user, place, address));
        }
    }
    Some(found)
}

/// `None` unless the access is certain to be near the start of the variable.
fn access(context: &mut Context, id: InstructionId, address: Address) -> Option<Access> {
    let index = match address.addend {
        Some(addend) => Some(context.seek(id).then(|| index(context, addend))??),
        None => None,
    };
    let (graph, form) = (&context.graph, context.graph[id].form);
    let &[ty] = &*form.types else { return None };
    let lanes = if form.has(Modifier::V4) { 4 } else { 1 + u64::from(form.has(Modifier::V2)) };
    let access = Access { id, is_store: form.opcode == Opcode::St, ty, lanes, offset: address.offset, index };
    let is_data = |operand: &Operand| match operand.kind {
        OperandKind::Register(_) => (16..=64).contains(&operand.width),
        kind => kind == OperandKind::Constant,
    };
    let is_plain = access.data(graph).len() as u64 == lanes
        && access.data(graph).iter().all(is_data)
        && !graph.is_volatile(id)
        && graph.cfg.rank(graph.cfg.block_of(id)).is_some();
    let (least, greatest) = access.bounds();
    let is_near = access.offset_at(least) < OFFSET_LIMIT && access.offset_at(greatest) < OFFSET_LIMIT;
    (is_plain && is_near).then_some(access)
}

/// Looks through the scaling and widening of an addend, since a test of bounds is on the number before those.
fn index(context: &Context, addend: Input) -> Option<Index> {
    let graph = &context.graph;
    let unscaled = |&(input, scale): &(Input, u64)| {
        let id = graph.producer(input.value)?;
        let (view, form) = (graph.view(id), graph[id].form);
        let modifiers = form.modifiers.without(Modifier::Lo).without(Modifier::Wide);
        let factor = match (form.opcode, view.read) {
            _ if form.has_float || !modifiers.is_empty() || view.results.len() != 1 => return None,
            (Opcode::Mov, [_]) => 1,
            (Opcode::Cvt, [_]) if form.types.iter().all(|ty| ty.bits() >= 16) => 1,
            (Opcode::Mul, &[_, Operand { kind: OperandKind::Constant, bits, .. }]) => bits,
            (Opcode::Shl, &[_, Operand { kind: OperandKind::Constant, bits: bits @ ..16, .. }]) => 1 << bits,
            _ => return None,
        };
        let is_register = view.sources[0] != ValueId::NONE && (16..=64).contains(&view.read[0].width);
        let scale = scale.checked_mul(factor).filter(|scale| is_register && (1..OFFSET_LIMIT).contains(scale))?;
        Some((context.input(id, 0), scale))
    };
    let ways = std::iter::successors(Some((addend, 1)), unscaled).take(INDEX_DEPTH + 1);
    let indices = ways.map(|(input, scale)| Index { input, scale, known: context.known(&input) });
    indices.filter(|index| index.known.unsigned.1 < OFFSET_LIMIT / index.scale).last()
}
