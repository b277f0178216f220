//! Where the bits of a NaN could go on to decide a number.
//!
//! A computed NaN may be stored with another sign or payload. But an integer instruction, an atomic, a call or an
//! instruction of another format may turn those bits into an ordinary result, so a rewrite must keep them wherever
//! they can reach one.

use crate::ir::{Definition, Graph, InstructionId, ValueId, View};
use crate::isa::{Effect, Form, Modifier, Opcode, Type};
use crate::semantics::Format;

/// The ways in which a value is read: a bit for each [`Format`], and [`AS_BITS`].
type Readings = u8;

const AS_BITS: Readings = 0x80;
const AS_F32: Readings = 1 << Format::F32 as u8;
const AS_BF16: Readings = 1 << Format::Bf16 as u8;

pub struct NanFlow {
    readings: Vec<Readings>,
}

impl NanFlow {
    pub fn new(graph: &Graph) -> Self {
        let chains = &graph.chains;
        let mut worklist: Vec<_> = chains.escaping().map(|value| (value, AS_BITS)).collect();
        for (id, _) in graph.function.instructions().filter(|&(id, _)| !graph.is_removed(id)) {
            worklist.extend(read_sources(graph, id, 0));
        }
        let mut readings = vec![0; chains.value_count()];
        while let Some((value, more)) = worklist.pop() {
            if value == ValueId::NONE || more & !readings[value.index()] == 0 {
                continue;
            }
            readings[value.index()] |= more;
            worklist.extend(graph.inputs(value, |_| false).map(|input| (input, more)));
            if let Definition::Instruction(id) = chains[value].definition {
                worklist.extend(read_sources(graph, id, more));
            }
        }
        Self { readings }
    }

    /// Whether a NaN that an instruction computes reaches only stores, and float instructions of its format. Unknown
    /// of a value newer than the analysis.
    pub fn is_only_stored(&self, graph: &Graph, value: ValueId) -> bool {
        let Definition::Instruction(id) = graph.chains[value].definition else { return false };
        // The one untyped instruction that computes a float widens a bf16.
        let own = format_at(graph[id].form, 0).unwrap_or(AS_F32);
        self.readings.get(value.index()).is_some_and(|readings| readings & !own == 0)
    }
}

fn format_at(form: &Form, position: u8) -> Option<Readings> {
    Format::of(form.roles.get(usize::from(position))?.ty?).map(|format| 1 << format as u8)
}

/// How an instruction reads each source, if its result is read in these ways.
fn read_sources(graph: &Graph, id: InstructionId, result: Readings) -> impl Iterator<Item = (ValueId, Readings)> {
    // A caller may pass the address of a local variable of its own.
    let (view, sees_locals) = (graph.view(id), graph.has_locals() || !graph.function.outline.is_kernel);
    (0..view.sources.len()).map(move |index| (view.sources[index], reading(view, index, result, sees_locals)))
}

/// `sees_locals` is whether a generic address may be in local memory.
fn reading(view: View, index: usize, result: Readings, sees_locals: bool) -> Readings {
    let View { instruction, written, read, .. } = view;
    let (form, position) = (instruction.form, read[index].position);
    let own = format_at(form, position).unwrap_or(AS_BITS);
    // ptxas makes copies or shifts of some float instructions.
    let copied = || if result & !format_at(form, 0).unwrap_or(0) == 0 { own } else { AS_BITS };
    match form.opcode {
        _ if instruction.is_irregular => AS_BITS,
        // Half of an f32 NaN is no NaN, and only a bf16 NaN in the high half makes one.
        Opcode::Mov if written.len() > 1 && written[0].width < 32 => AS_BITS,
        Opcode::Mov if read[index].width < 32 && result & AS_F32 != 0 => {
            result & !AS_F32 | if index % 2 == 1 { AS_BF16 } else { AS_BITS }
        }
        Opcode::Mov => result,
        Opcode::Selp | Opcode::Slct if index < 2 => result,
        Opcode::Shfl if index == 0 => result,
        // The thread itself reads the other spaces back, perhaps as integers.
        Opcode::St if position == 1 && (form.has(Modifier::Global) || form.has(Modifier::Shared)) => 0,
        Opcode::St if position == 1 && !sees_locals && !form.has(Modifier::Local) && !form.has(Modifier::Param) => 0,
        Opcode::St | Opcode::Copysign => AS_BITS,
        // The matrix multiplies.
        Opcode::Other if form.has_float && matches!(form.effect, Effect::Warp | Effect::Async) => 0,
        // An f64 carries its NaN's payload along.
        _ if form.has(Modifier::Xorsign) || form.types.contains(&Type::F64) => AS_BITS,
        Opcode::Neg | Opcode::Abs | Opcode::Min | Opcode::Max => copied(),
        Opcode::Cvt if matches!(*form.types, [Type::F32, Type::F32 | Type::Bf16]) => copied(),
        _ => own,
    }
}
