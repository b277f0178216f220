//! Merges accesses to neighbouring elements of global memory, where the address is known to be aligned for a vector.
//!
//! Loads move up to the first of them, and stores down to the last. None passes an access that may touch its bytes.

use crate::edit::RuleId;
use crate::ir::{Graph, InstructionId, Operand, OperandKind, ValueId};
use crate::isa::{Effect, Form, Modifier, Opcode};
use crate::peephole::Context;
use crate::semantics::mask;
use crate::syntax::Place;

pub(super) const WIDEST: u64 = 16;
/// How many accesses wait for their neighbours.
const MOST_PENDING: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Access {
    id: InstructionId,
    form: &'static Form,
    pub base: ValueId,
    offset: i64,
    size: u64,
    /// Of the register with the element.
    width: u8,
}

impl Access {
    fn of(graph: &Graph, id: InstructionId) -> Option<Self> {
        let (view, form) = (graph.view(id), graph[id].form);
        let (stem, size) = (form.mnemonic.rsplit_once('.')?.0, u64::from(form.types.first()?.bits() / 8));
        let (address, element) = match (stem, view.written, view.read) {
            // Taking bytes out of a word costs more than loading them.
            ("ld.global" | "ld.global.nc", [element], [address]) if size > 1 => (address, element),
            ("st.global", [], [address, element]) => (address, element),
            _ => return None,
        };
        let is_plain = !graph[id].is_guarded && !graph[id].is_irregular && !graph.is_volatile(id);
        let is_held = matches!(element.kind, OperandKind::Register(_) | OperandKind::Constant);
        if !is_plain || !is_held || !matches!(element.width, 16 | 32 | 64) || address.register().is_none() {
            return None;
        }
        let (mut base, mut offset) = (graph.origin(view.sources[0]), address.bits as i64);
        while let Some(sum) =
            graph.producer(base).filter(|&id| matches!(&*graph[id].form.mnemonic, "add.s64" | "add.u64"))
            && let [left, Operand { kind: OperandKind::Constant, bits, .. }] = *graph.function.sources(sum)
            && left.register().is_some()
        {
            (base, offset) = (graph.origin(graph.sources(sum)[0]), offset.wrapping_add(bits as i64));
        }
        i32::try_from(offset).is_ok().then_some(Self { id, form, base, offset, size, width: element.width })
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        self.base == other.base
            && (self.offset + self.size as i64 <= other.offset || other.offset + other.size as i64 <= self.offset)
    }

    fn is_followed_by(&self, next: &Self) -> bool {
        (self.base, self.form, self.width, self.offset + self.size as i64)
            == (next.base, next.form, next.width, next.offset)
    }
}

/// The runs of two or more accesses to adjacent elements that may happen in any order. Each is sorted by address.
pub(super) fn neighbours(graph: &Graph) -> Vec<Vec<Access>> {
    let mut runs = Vec::new();
    let mut close = |pending: &mut Vec<Access>| {
        pending.sort_by_key(|one| (one.base, &one.form.mnemonic, one.offset));
        runs.extend(pending.chunk_by(Access::is_followed_by).filter(|run| run.len() > 1).map(<[_]>::to_vec));
        pending.clear();
    };
    for &block in graph.cfg.order() {
        let (mut loads, mut stores) = (Vec::new(), Vec::<Access>::new());
        for id in graph.cfg.instructions(block).filter(|&id| graph[id].form.effect != Effect::Pure) {
            let (form, access) = (graph[id].form, Access::of(graph, id));
            let is_load = form.opcode == Opcode::Ld && form.effect == Effect::Load;
            // The kernel writes nothing that these read.
            let is_read_only = is_load && [Modifier::Nc, Modifier::Param].into_iter().any(|one| form.has(one));
            let passes_stores = access.is_some_and(|access| stores.iter().all(|store| store.is_apart_from(&access)));
            if !is_read_only && !passes_stores || stores.len() == MOST_PENDING {
                close(&mut stores);
            }
            if !is_load || access.is_none() && !is_read_only || loads.len() == MOST_PENDING {
                close(&mut loads);
            }
            if is_load { &mut loads } else { &mut stores }.extend(access);
        }
        close(&mut loads);
        close(&mut stores);
    }
    runs
}

pub(super) fn merge(context: &mut Context, rule: RuleId) {
    let mut vectors = Vec::new();
    for run in neighbours(&context.graph) {
        let mut rest = &run[..];
        while let Some(first) = rest.first().filter(|first| context.seek(first.id)) {
            let (base, is_open) = (context.facts.of_value(first.base), |one: &Access| context.is_open(one.id));
            let fits = |&lanes: &usize| {
                let (size, low_bits) = (lanes as u64 * first.size, mask((lanes as u64 * first.size).ilog2()));
                size <= WIDEST
                    && rest.get(..lanes).is_some_and(|vector| vector.iter().all(is_open))
                    && (base.zeros | base.ones) & low_bits == low_bits
                    && base.ones.wrapping_add(first.offset as u64) & low_bits == 0
            };
            let lanes = [4, 2].into_iter().find(fits);
            vectors.extend(lanes.map(|lanes| rest[..lanes].to_vec()));
            rest = &rest[lanes.unwrap_or(1)..];
        }
    }
    for vector in vectors {
        if context.graph.begin(vector[0].id, rule) {
            replace(context, &vector);
        }
    }
}

fn replace(context: &mut Context, vector: &[Access]) {
    let (editor, is_load) = (&mut context.graph, vector[0].form.opcode == Opcode::Ld);
    let order = |access: &&Access| if is_load { access.id.0 } else { !access.id.0 };
    let stays = vector.iter().min_by_key(order).expect("a vector has elements");
    let (stem, ty) = stays.form.mnemonic.rsplit_once('.').expect("an access has a type");
    let form = Form::lookup(format!("{stem}.v{}.{ty}", vector.len()).as_bytes(), 2);
    let mut address = editor.function.sources(stays.id)[0];
    address.bits = address.bits.wrapping_add((vector[0].offset - stays.offset) as u64);
    let lane =
        Operand { position: u8::from(!is_load), place: Place::Vector, ..Operand::constant(0, stays.width.into()) };
    let lanes: Vec<_> = vector.iter().map(|_| editor.new_register(lane)).collect();
    if is_load {
        editor.before(stays.id).push(form, &lanes, &[address]);
    }
    for (access, &lane) in vector.iter().zip(&lanes) {
        let view = editor.view(access.id);
        let (to, from) = if is_load { (view.written[0], lane) } else { (lane, view.read[1]) };
        editor.before(access.id).copy(to, from);
    }
    if !is_load {
        editor.before(stays.id).push(form, &[], &[&[address][..], &lanes].concat());
    }
    vector.iter().for_each(|access| editor.delete(access.id));
}
