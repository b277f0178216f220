//! Holds each transfer function against the concrete semantics: exhaustively at small widths, and on seeded edge
//! values at the real ones.

use super::bounds::{binary_bounds, unary_bound};
use super::demand::{Seen, seen_of_source};
use super::{Abstract, FloatFact, FloatFacts, Known, Origin, Origins, Traced};
use crate::ir::{Operand, OperandKind};
use crate::isa::Form;
use crate::semantics::BinaryOp::{self, *};
use crate::semantics::{Bits, Comparison, Concrete, Format, Rounding, Sampler, Word, evaluate, mask};
use crate::syntax::Place;

const OPS: [BinaryOp; 19] = [
    Add,
    Sub,
    Mul,
    MulHighUnsigned,
    MulHighSigned,
    DivUnsigned,
    DivSigned,
    RemUnsigned,
    RemSigned,
    MinUnsigned,
    MinSigned,
    MaxUnsigned,
    MaxSigned,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRightUnsigned,
    ShiftRightSigned,
];
const COMPARISONS: [Comparison; 3] = [Comparison::Equal, Comparison::LessUnsigned, Comparison::LessSigned];

fn contains(set: &Known, word: Word) -> bool {
    set.width == word.width && set.join(&Known::exactly(word.bits, word.width)) == *set
}

/// A description, with words that it covers.
type Sample = (Known, Vec<Word>);

fn hull(words: Vec<Word>) -> Sample {
    let each = words.iter().map(|word| Known::exactly(word.bits, word.width));
    (each.reduce(|all, one| all.join(&one)).unwrap(), words)
}

/// The tightest description of every set of words, each with all the words that it covers.
fn every_description(width: u32) -> Vec<Sample> {
    let words = || (0..1 << width).map(|bits| Word::new(bits, width));
    let hulls = (1..1u32 << (1 << width)).map(|set| hull(words().filter(|word| set >> word.bits & 1 != 0).collect()).0);
    let mut distinct: Vec<Known> = Vec::new();
    hulls.for_each(|known| distinct.extend((!distinct.contains(&known)).then_some(known)));
    distinct.into_iter().map(|known| (known, words().filter(|&word| contains(&known, word)).collect())).collect()
}

fn random_description(sampler: &mut Sampler, width: u32) -> Sample {
    let count = 1 + sampler.index(3);
    hull((0..count).map(|_| Word::new(sampler.bits(width), width)).collect())
}

fn check_primitives((a, lefts): &Sample, (b, rights): &Sample) {
    let pairs = || lefts.iter().flat_map(|&left| rights.iter().map(move |&right| (left, right)));
    for op in OPS {
        let result = Abstract.binary(op, *a, *b);
        for (left, right) in pairs() {
            let mut concrete = Concrete::default();
            let word = concrete.binary(op, left, right);
            let holds = if concrete.unspecified { result.is_any() } else { contains(&result, word) };
            assert!(holds, "{op:?} {left:?} {right:?} of {a:?} {b:?} is not in {result:?}");
        }
    }
    for comparison in COMPARISONS {
        let result = Abstract.compare(comparison, *a, *b);
        assert!(
            pairs().all(|(left, right)| contains(&result, Concrete::default().compare(comparison, left, right))),
            "{comparison:?} {a:?} {b:?}"
        );
    }
    for &word in lefts.iter().filter(|&&word| contains(b, word)) {
        assert!(a.meet(b).is_some_and(|both| contains(&both, word)), "{a:?} meet {b:?}");
    }
}

fn check_resizing((known, words): &Sample, widths: &[u32]) {
    for (&width, is_signed) in widths.iter().flat_map(|width| [(width, false), (width, true)]) {
        let result = Abstract.resize(*known, width, is_signed);
        assert!(
            words.iter().all(|&word| contains(&result, Concrete::default().resize(word, width, is_signed))),
            "{known:?} to {width}"
        );
    }
}

#[test]
fn ranges_and_known_bits_are_sound_for_every_set_of_up_to_three_bits() {
    for width in 1..=3 {
        let all = every_description(width);
        for a in &all {
            check_resizing(a, &[1, 2, 3, 4, 64]);
            all.iter().for_each(|b| check_primitives(a, b));
        }
    }
}

#[test]
fn ranges_and_known_bits_are_sound_at_full_widths() {
    let mut sampler = Sampler::new(1);
    for width in [8, 16, 32, 64].repeat(5000) {
        let (a, b) = (random_description(&mut sampler, width), random_description(&mut sampler, width));
        check_primitives(&a, &b);
        check_resizing(&a, &[8, 16, 32, 64]);
    }
}

fn form(mnemonic: &str, sources: usize) -> &'static Form {
    let form = Form::lookup(mnemonic.as_bytes(), sources + 1);
    assert!(!form.roles.is_empty(), "{mnemonic}");
    form
}

fn width_of(form: &Form, position: usize) -> u32 {
    form.roles[position].ty.unwrap().bits()
}

fn run(form: &Form, sources: &[Word]) -> Word {
    evaluate(&mut Concrete::default(), form, sources, &[width_of(form, 0)]).unwrap()[0]
}

#[test]
fn a_branch_condition_never_rules_out_a_value_that_meets_it() {
    let compares = [
        "eq.b", "ne.b", "lt.s", "le.s", "gt.s", "ge.s", "lt.u", "le.u", "gt.u", "ge.u", "lo.u", "ls.u", "hi.u", "hs.u",
    ];
    let binary = compares
        .map(|compare| format!("setp.{compare}"))
        .into_iter()
        .chain(["and.b", "or.b", "shr.u", "add.s"].map(String::from));
    let binary = binary
        .flat_map(|stem| [16, 64].map(|width| form(&format!("{stem}{width}"), 2)))
        .chain([form("and.pred", 2), form("or.pred", 2)]);
    let unary = ["mov.b32", "not.b32", "not.pred", "cvt.s64.s32", "cvt.u64.u32", "cvt.u16.u32"]
        .map(|mnemonic| form(mnemonic, 1));
    let mut sampler = Sampler::new(2);
    for form in binary.chain(unary) {
        for _ in 0..3000 {
            let sets: Vec<_> = (1..form.roles.len())
                .map(|position| random_description(&mut sampler, width_of(form, position)))
                .collect();
            let words: Vec<_> = sets.iter().map(|(_, words)| words[0]).collect();
            let (mut results, width) = (vec![run(form, &words)], width_of(form, 0));
            results.extend((sampler.index(2) == 0).then(|| Word::new(sampler.bits(width), width)));
            let bounds = match sets[..] {
                [(a, _), (b, _)] => binary_bounds(form, hull(results).0, a, b),
                _ => [unary_bound(form, hull(results).0, sets[0].0), None],
            };
            for (bound, word) in bounds.iter().zip(words) {
                assert!(bound.is_none_or(|bound| contains(&bound, word)), "{}: {word:?} {bound:?}", form.mnemonic);
            }
        }
    }
}

/// The operands of a form on these words, of which all but the one at `variable` are constants.
fn operands(words: &[Word], variable: usize) -> Vec<Operand> {
    let operand = |(index, word): (usize, &Word)| {
        let kind = if index == variable { OperandKind::Sink } else { OperandKind::Constant };
        Operand {
            kind,
            bits: word.bits,
            width: word.width as u8,
            position: index as u8 + 1,
            place: Place::Alone,
            is_negated: false,
        }
    };
    words.iter().enumerate().map(operand).collect()
}

fn random_sources(sampler: &mut Sampler, form: &Form) -> Vec<Word> {
    let word =
        |width| Word::new(if sampler.index(4) == 0 { sampler.index(40) as u64 } else { sampler.bits(width) }, width);
    (1..form.roles.len()).map(|position| width_of(form, position)).map(word).collect()
}

#[test]
fn bits_that_are_not_demanded_never_reach_those_that_are() {
    let unary =
        ["not.b16", "neg.s16", "abs.s16", "cvt.s32.s16", "cvt.u32.s8", "cvt.s16.u32", "cvt.u64.u16", "cvt.sat.u16.s32"];
    let binary = [
        "and.b16",
        "or.b16",
        "xor.b16",
        "add.s16",
        "sub.s16",
        "add.sat.s32",
        "mul.lo.s16",
        "mul.hi.u16",
        "mul.wide.s16",
        "shl.b16",
        "shr.u16",
        "shr.s16",
        "shr.s64",
        "add.s16x2",
    ];
    let ternary = ["prmt.b32", "mad.lo.s32", "mad.wide.s16", "selp.b32"];
    let forms = [&unary[..], &binary, &ternary]
        .into_iter()
        .zip(1..)
        .flat_map(|(names, count)| names.iter().map(move |name| form(name, count)));
    let mut sampler = Sampler::new(3);
    for form in forms {
        for _ in 0..4000 {
            let (mut words, width) = (random_sources(&mut sampler, form), width_of(form, 0));
            let (index, demanded, before) =
                (sampler.index(words.len()), sampler.bits(width) & mask(width), run(form, &words));
            let seen = seen_of_source(
                form,
                &operands(&[before], 0),
                &operands(&words, index),
                index,
                Seen { bits: demanded, floats: u8::MAX },
            );
            words[index] = Word::new(words[index].bits ^ sampler.bits(64) & !seen.bits, words[index].width);
            assert_eq!(
                (before.bits ^ run(form, &words).bits) & demanded,
                0,
                "{} {words:?} {demanded:#x}",
                form.mnemonic
            );
        }
    }
}

fn float_forms() -> impl Iterator<Item = &'static Form> {
    let unary = [
        "neg",
        "abs",
        "abs.ftz",
        "ex2.approx",
        "rcp.approx.ftz",
        "sqrt.rn",
        "lg2.approx.ftz",
        "cvt.rn.f16",
        "cvt.rp.f16",
        "cvt.rn.bf16",
        "cvt.rzi.s32",
        "cvt.sat.f32",
    ];
    let binary = [
        "add.rn",
        "add.rz",
        "add.rm",
        "add.rn.ftz",
        "add.rn.sat",
        "sub.rn",
        "mul.rn",
        "mul.rn.ftz",
        "div.rn",
        "min",
        "max",
        "max.NaN",
        "max.ftz",
        "min.xorsign.abs",
        "setp.lt",
        "setp.eq.ftz",
        "copysign",
    ];
    let f32_forms = [unary.to_vec(), binary.to_vec(), vec!["fma.rn", "fma.rm.ftz"]].into_iter().zip(1..);
    let conversions = ["cvt.f32.f16", "cvt.f32.bf16", "cvt.rn.f32.s32", "cvt.rn.f32.u16"].map(|name| form(name, 1));
    f32_forms
        .flat_map(|(names, count)| names.into_iter().map(move |name| form(&format!("{name}.f32"), count)))
        .chain(conversions)
}

#[test]
fn float_classes_hold_of_every_result() {
    let holds = |fact, value: f32| match fact {
        FloatFact::NeverNan => !value.is_nan(),
        _ if value.is_nan() => true,
        FloatFact::NeverSubnormal => !value.is_subnormal(),
        FloatFact::NeverNegative => value.is_sign_positive(),
        FloatFact::ExactF16 => {
            Format::F16.decode(Format::F16.encode(value.into(), Rounding::TowardZero)) == f64::from(value)
        }
        FloatFact::ExactBf16 => value.to_bits() & 0xffff == 0,
        _ => value.abs() >= 2f32.powi(-70),
    };
    let mut sampler = Sampler::new(4);
    for form in float_forms().filter(|form| width_of(form, 0) == 32) {
        for _ in 0..20_000 {
            let words = random_sources(&mut sampler, form);
            let facts = FloatFacts::of_result(
                form,
                |index| FloatFacts::of_constant(words[index].bits as u32),
                words.get(1) == words.first(),
            );
            let result = f32::from_bits(run(form, &words).bits as u32);
            use FloatFact::*;
            for fact in [NeverNan, NeverSubnormal, NeverNegative, ExactF16, ExactBf16, NeverTiny] {
                assert!(!facts.has(fact) || holds(fact, result), "{} {words:x?} is not {fact:?}", form.mnemonic);
            }
        }
    }
}

#[test]
fn a_use_that_is_blind_to_a_difference_gives_the_same_result() {
    // Pairs of floats, in the order of `IgnoredFloatClass`.
    let alike: [&[(u64, u64)]; 3] =
        [&[(1, 0), (0x7f_ffff, 0), (0x8040_0000, 0x8000_0000)], &[(0, 0x8000_0000)], &[(0x7fc0_0000, 0xff80_0001)]];
    let mut sampler = Sampler::new(5);
    for form in float_forms().filter(|form| width_of(form, 1) == 32) {
        for _ in 0..2000 {
            let mut words = random_sources(&mut sampler, form);
            let index = sampler.index(words.len());
            let seen =
                seen_of_source(form, &operands(&[run(form, &words)], 0), &operands(&words, index), index, Seen::ALL);
            for &(one, other) in
                (0..3).filter(|blindness| seen.floats >> blindness & 1 == 0).flat_map(|blindness| alike[blindness])
            {
                let [first, second] = [one, other].map(|bits| {
                    words[index].bits = bits;
                    run(form, &words)
                });
                assert_eq!(first, second, "{} {words:x?} {one:#x}", form.mnemonic);
            }
        }
    }
}

#[test]
fn a_traced_bit_is_the_bit_that_it_names() {
    let mut sampler = Sampler::new(6);
    for width in [8, 16, 32].repeat(3000) {
        let words = [(); 2].map(|()| Word::new(sampler.bits(width), width));
        // Each bit is either a known constant or traced to its word.
        let traced = [0, 1].map(|source| {
            let known = sampler.bits(width);
            Traced::new(width, |bit| {
                if known >> bit & 1 != 0 { Origin::constant(words[source].bits, bit) } else { Origin::of(source, bit) }
            })
        });
        let agrees = |traced: Traced, word: Word| {
            let value = |origin: Origin| {
                origin.source().map_or(origin, |(source, bit)| Origin::constant(words[source].bits, bit))
            };
            (0..word.width).all(|bit| {
                [Origin::MIXED, Origin::constant(word.bits, bit)].contains(&value(traced.bits[bit as usize]))
            })
        };
        let count = Word::new(sampler.index(40) as u64, width);
        for op in OPS {
            assert!(
                agrees(Origins.binary(op, traced[0], traced[1]), Concrete::default().binary(op, words[0], words[1])),
                "{op:?}"
            );
            let constant = Origins.constant(count.bits, width);
            assert!(
                agrees(Origins.binary(op, traced[0], constant), Concrete::default().binary(op, words[0], count)),
                "{op:?} {count:?}"
            );
        }
        for (to, is_signed) in [(8, false), (16, true), (24, false), (32, true)] {
            assert!(agrees(
                Origins.resize(traced[0], to, is_signed),
                Concrete::default().resize(words[0], to, is_signed)
            ));
        }
    }
}
