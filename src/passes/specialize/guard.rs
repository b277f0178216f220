//! The test at the start of a copy. It reads only parameters and sizes, so all threads of a block go the same way.

use super::version::{Source, Version, Word};
use crate::ir::{Builder, LabelId, Operand, OperandKind, SymbolId};
use crate::isa::{Form, SpecialRegister};
use crate::syntax::Place;

/// With this many words, the first is tested on its own, so that most other launches leave after it.
const EARLY_EXIT_FROM: usize = 3;

pub(super) fn build(code: &mut Builder, version: &Version, miss: LabelId) {
    // Large arguments differ most often, and zeros least.
    let mut words: Vec<_> = version.words.iter().map(|(&word, &value)| (word, value)).collect();
    words.sort_by_key(|&(word, value)| (value == 0, matches!(word.source, Source::Block(_)), std::cmp::Reverse(value)));
    words.sort_by_key(|&(word, _)| version.telling != Some(word));
    let (first, rest) = words.split_at(usize::from(words.len() >= EARLY_EXIT_FROM));
    for group in [first, rest] {
        let (zeros, others): (Vec<_>, Vec<_>) = group.iter().partition(|&&(_, value)| value == 0);
        let zeros: Vec<_> = zeros.iter().map(|&&(word, _)| read(code, word)).collect();
        let any_bits = zeros.into_iter().reduce(|all, one| code.compute("or.b32", &[all, one]));
        let mut tests: Vec<_> = others.iter().map(|&&(word, value)| (read(code, word), value)).collect();
        tests.extend(any_bits.map(|bits| (bits, 0)));
        leave_unless_equal(code, &tests, miss);
    }
}

/// Branches to `miss` unless each register has its value.
pub(super) fn leave_unless_equal(code: &mut Builder, tests: &[(Operand, u64)], miss: LabelId) {
    let mut differs = None;
    for &(register, value) in tests {
        let (expected, width) = (Operand::constant(value, 64), register.width);
        differs = Some(match differs {
            None => code.compute(&format!("setp.ne.b{width}"), &[register, expected]),
            Some(earlier) => code.compute(&format!("setp.ne.or.b{width}"), &[register, expected, earlier]),
        });
    }
    if let Some(differs) = differs {
        code.when(differs).branch(miss);
    }
}

fn read(code: &mut Builder, Word { source, width }: Word) -> Operand {
    let result = code.editor.new_register(Operand::constant(0, 32));
    let special = |name: &str, axis: usize| {
        let special = SpecialRegister::lookup(format!("{name}.{}", ["x", "y", "z"][axis]).as_bytes());
        Operand { kind: OperandKind::Special(special.expect("each axis has a size")), ..result }
    };
    match source {
        Source::Block(axis) => code.copy(result, special("%ntid", axis)),
        Source::Grid(axis) => code.copy(result, special("%nctaid", axis)),
        Source::Parameter(index, offset) => {
            let name = code.editor.function.outline.parameters[index].declarators[0].name;
            let symbol = code.editor.function.symbols.iter().position(|symbol| symbol.name == name);
            let kind = OperandKind::Symbol(SymbolId::new(symbol.expect("the kernel reads the parameter")));
            let address = Operand { kind, position: 1, place: Place::Address, ..Operand::constant(offset, 64) };
            code.push(Form::lookup(format!("ld.param.u{width}").as_bytes(), 2), &[result], &[address]);
        }
    }
    result
}
