//! The test at the start of a copy. It reads only parameters and sizes, so all threads of a block go the same way.

use std::collections::BTreeMap;

use super::source::Source;
use super::term::Term;
use super::version::{Fact, Version};
use crate::ir::{Builder, LabelId, Operand, OperandKind, SymbolId};
use crate::isa::Form;
use crate::semantics::mask;
use crate::syntax::Place;

/// With this many words, the first is tested on its own, so that most other launches leave after it.
const EARLY_EXIT_FROM: usize = 3;

/// A term that the guard has computed.
#[derive(Clone, Copy)]
pub(super) struct Tested {
    pub whole: Operand,
    pub low: Operand,
    /// The bits that it has found to be zero.
    pub zeros: u64,
}

/// Returns the terms of the facts.
pub(super) fn build<'v>(code: &mut Builder, version: &'v Version, miss: LabelId) -> BTreeMap<&'v Term, Tested> {
    test_words(code, version, miss);
    let (mut tested, mut computed) = (BTreeMap::new(), BTreeMap::new());
    for (term, zeros) in version.zeros() {
        let whole = compute(code, term, &mut computed);
        let low = if whole.width == 64 { code.compute("cvt.u32.u64", &[whole]) } else { whole };
        let implied = term.values(&|part| version.given(part).filter(|_| part != term)).zeros;
        tested.insert(term, Tested { whole, low, zeros: zeros & !implied });
    }
    test_facts(code, version, &tested, miss);
    tested
}

/// Gathers all bits that must be zero in one word. The comparisons are of low words, since that test covers the rest.
fn test_facts(code: &mut Builder, version: &Version, tested: &BTreeMap<&Term, Tested>, miss: LabelId) {
    let (mut strays, mut by_mask) = (Vec::new(), BTreeMap::<u64, Vec<Operand>>::new());
    for &Tested { whole, low, zeros } in tested.values() {
        strays.extend((zeros >> 32 != 0).then(|| high_word(code, whole)));
        if zeros & mask(32) != 0 {
            by_mask.entry(zeros & mask(32)).or_default().push(low);
        }
    }
    for (zeros, words) in by_mask {
        let all = any_bits(code, words).expect("each mask has a word");
        strays.push(code.compute("and.b32", &[all, Operand::constant(zeros, 32)]));
    }
    let mut differs = None;
    for fact in &version.facts {
        match fact {
            Fact::PowerOfTwo(term) => {
                let below = code.compute("add.s32", &[tested[term].low, Operand::constant(u64::MAX, 32)]);
                strays.push(code.compute("and.b32", &[tested[term].low, below]));
            }
            Fact::AtMost { low, slack, high } => {
                let sum = code.compute("add.s32", &[tested[low].low, Operand::constant(*slack, 32)]);
                differs = Some(either(code, "gt", "u32", [sum, tested[high].low], differs));
            }
            _ => {}
        }
    }
    if let Some(strays) = any_bits(code, strays) {
        differs = Some(either(code, "ne", "b32", [strays, Operand::constant(0, 32)], differs));
    }
    if let Some(differs) = differs {
        code.when(differs).branch(miss);
    }
}

fn any_bits(code: &mut Builder, words: Vec<Operand>) -> Option<Operand> {
    words.into_iter().reduce(|all, one| code.compute("or.b32", &[all, one]))
}

/// A comparison, or an `earlier` predicate.
fn either(code: &mut Builder, how: &str, ty: &str, [left, right]: [Operand; 2], earlier: Option<Operand>) -> Operand {
    match earlier {
        None => code.compute(&format!("setp.{how}.{ty}"), &[left, right]),
        Some(earlier) => code.compute(&format!("setp.{how}.or.{ty}"), &[left, right, earlier]),
    }
}

fn high_word(code: &mut Builder, whole: Operand) -> Operand {
    let high = code.editor.new_register(Operand { place: Place::Vector, ..Operand::constant(0, 32) });
    code.push(Form::mov(64), &[Operand { kind: OperandKind::Sink, ..high }, high], &[whole.at(1)]);
    high
}

fn compute<'t>(code: &mut Builder, term: &'t Term, computed: &mut BTreeMap<&'t Term, Operand>) -> Operand {
    if let Some(&register) = computed.get(term) {
        return register;
    }
    let register = match term {
        &Term::Launch(source, width) => read(code, source, width),
        &Term::IndexBelow(size) => read_special(code, size, ["%tid", "%ctaid"]),
        &Term::Constant(bits, width) => Operand::constant(bits, width),
        Term::Apply(mnemonic, sources) => {
            let sources: Vec<_> = sources.iter().map(|source| compute(code, source, computed)).collect();
            code.compute(mnemonic, &sources)
        }
    };
    computed.insert(term, register);
    register
}

fn test_words(code: &mut Builder, version: &Version, miss: LabelId) {
    // Large arguments differ most often, and zeros least.
    let mut words: Vec<_> = version.words.iter().map(|(&word, &value)| (word, value)).collect();
    words.sort_by_key(|&(word, value)| (value == 0, matches!(word.source, Source::Block(_)), std::cmp::Reverse(value)));
    words.sort_by_key(|&(word, _)| version.telling != Some(word));
    let (first, rest) = words.split_at(usize::from(words.len() >= EARLY_EXIT_FROM));
    for group in [first, rest] {
        let (zeros, others): (Vec<_>, Vec<_>) = group.iter().partition(|&&(_, value)| value == 0);
        let zeros: Vec<_> = zeros.iter().map(|&&(word, _)| read(code, word.source, word.width)).collect();
        let any_bits = any_bits(code, zeros);
        let mut tests: Vec<_> =
            others.iter().map(|&&(word, value)| (read(code, word.source, word.width), value)).collect();
        tests.extend(any_bits.map(|bits| (bits, 0)));
        leave_unless_equal(code, &tests, miss);
    }
}

/// Branches to `miss` unless each register has its value.
pub(super) fn leave_unless_equal(code: &mut Builder, tests: &[(Operand, u64)], miss: LabelId) {
    let mut differs = None;
    for &(register, value) in tests {
        let sides = [register, Operand::constant(value, 64)];
        differs = Some(either(code, "ne", &format!("b{}", register.width), sides, differs));
    }
    if let Some(differs) = differs {
        code.when(differs).branch(miss);
    }
}

fn read(code: &mut Builder, source: Source, width: u32) -> Operand {
    let Source::Parameter(index, offset) = source else { return read_special(code, source, ["%ntid", "%nctaid"]) };
    let result = code.editor.new_register(Operand::constant(0, width.max(32)));
    let name = code.editor.function.outline.parameters[index].declarators[0].name;
    let symbol = code.editor.function.symbols.iter().position(|symbol| symbol.name == name);
    let kind = OperandKind::Symbol(SymbolId::new(symbol.expect("the kernel reads the parameter")));
    let address = Operand { kind, position: 1, place: Place::Address, ..Operand::constant(offset, 64) };
    code.push(Form::lookup(format!("ld.param.u{width}").as_bytes(), 2), &[result], &[address]);
    result
}

fn read_special(code: &mut Builder, size: Source, names: [&str; 2]) -> Operand {
    let result = code.editor.new_register(Operand::constant(0, 32));
    code.copy(result, Operand { kind: OperandKind::Special(size.special(names).expect("it is an axis")), ..result });
    result
}
