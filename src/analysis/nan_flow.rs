//! Where the bits of a NaN could go on to decide a number.
//!
//! A computed NaN may be stored with another sign or payload. But an integer instruction, an atomic or a call may
//! turn those bits into an ordinary result, so a rewrite must keep them wherever they can reach one.

use crate::ir::{Definition, Graph, InstructionId, ValueId, View};
use crate::isa::{Effect, Modifier, Opcode, Type};

pub struct NanFlow {
    is_read_as_bits: Vec<bool>,
}

/// What an instruction does with a NaN among its sources.
#[derive(PartialEq, Eq)]
enum Use {
    /// Takes all NaNs alike, or stores it.
    Ignores,
    /// May pass its bits on to the result.
    Copies,
    Reads,
}

impl NanFlow {
    pub fn new(graph: &Graph) -> Self {
        let chains = &graph.chains;
        let mut worklist: Vec<_> = chains.escaping().collect();
        for (id, _) in graph.function.instructions().filter(|&(id, _)| !graph.is_removed(id)) {
            worklist.extend(sources_with(graph, id, Use::Reads));
        }
        let mut is_read_as_bits = vec![false; chains.value_count()];
        while let Some(value) = worklist.pop() {
            if value == ValueId::NONE || std::mem::replace(&mut is_read_as_bits[value.index()], true) {
                continue;
            }
            worklist.extend(graph.inputs(value, |_| false));
            if let Definition::Instruction(id) = chains[value].definition {
                worklist.extend(sources_with(graph, id, Use::Copies));
            }
        }
        Self { is_read_as_bits }
    }

    /// Whether a NaN there reaches only float instructions and stores. Unknown of a value newer than the analysis.
    pub fn is_only_stored(&self, value: ValueId) -> bool {
        self.is_read_as_bits.get(value.index()) == Some(&false)
    }
}

fn sources_with<'g>(graph: &'g Graph, id: InstructionId, wanted: Use) -> impl Iterator<Item = ValueId> + 'g {
    let view = graph.view(id);
    (0..view.sources.len()).filter(move |&index| use_of(view, index) == wanted).map(move |index| view.sources[index])
}

fn use_of(View { instruction, written, read, .. }: View, index: usize) -> Use {
    let (form, position) = (instruction.form, read[index].position);
    let is_float = form.roles.get(usize::from(position)).and_then(|role| role.ty).is_some_and(Type::is_float);
    match form.opcode {
        _ if instruction.is_irregular => Use::Reads,
        // Half of an f32 NaN is no NaN.
        Opcode::Mov if written.len() > 1 && written[0].width < 32 => Use::Reads,
        Opcode::Mov => Use::Copies,
        Opcode::Selp | Opcode::Slct if index < 2 => Use::Copies,
        Opcode::Shfl if index == 0 => Use::Copies,
        // The thread itself reads those two spaces back, perhaps as integers.
        Opcode::St if position == 1 && !form.has(Modifier::Local) && !form.has(Modifier::Param) => Use::Ignores,
        Opcode::St | Opcode::Copysign => Use::Reads,
        // The matrix multiplies.
        Opcode::Other if form.has_float && matches!(form.effect, Effect::Warp | Effect::Async) => Use::Ignores,
        // An f64 carries its NaN's payload along.
        _ if !is_float || form.has(Modifier::Xorsign) || form.types.contains(&Type::F64) => Use::Reads,
        // ptxas makes copies or shifts of some of these.
        Opcode::Neg | Opcode::Abs | Opcode::Min | Opcode::Max => Use::Copies,
        Opcode::Cvt if matches!(*form.types, [Type::F32, Type::F32 | Type::Bf16]) => Use::Copies,
        _ => Use::Ignores,
    }
}
