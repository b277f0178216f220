//! Lemmas are terms, so they are checked by evaluating them: on all inputs at small widths, and on samples at others.

use std::time::{Duration, Instant};

use super::*;
use crate::prove::solver::{Answer, exhaust};
use crate::semantics::symbolic::{Claim, Trial};
use crate::semantics::{Approximation, Bits, Floats, Format, MagicPart, Rounding};

const ROUNDINGS: [Rounding; 4] = [Rounding::NearestEven, Rounding::TowardZero, Rounding::Down, Rounding::Up];
const OPERATIONS: [(FloatOp, usize); 6] = [
    (FloatOp::Add, 2),
    (FloatOp::Mul, 2),
    (FloatOp::Div, 2),
    (FloatOp::Fma, 3),
    (FloatOp::Sqrt, 1),
    (FloatOp::RoundToIntegral, 1),
];

/// The claim that all lemmas about some terms are true.
fn lemmas_about(build: impl FnOnce(&mut Terms) -> Vec<Term>) -> Claim {
    let mut terms = Terms::default();
    let roots = build(&mut terms);
    let facts: Vec<_> = about(&mut terms, &roots).into_iter().map(|lemma| lemma.fact).collect();
    assert!(!facts.is_empty());
    Claim { goal: terms.all(facts), terms, assumptions: Vec::new() }
}

fn assert_always(claim: &Claim, what: impl std::fmt::Debug) {
    let answer = exhaust(claim, Instant::now() + Duration::from_secs(86_400));
    assert!(matches!(answer, Answer::Holds), "{what:?}: {answer:x?}");
}

fn assert_on_samples(claim: &Claim, what: impl std::fmt::Debug) {
    let trial = claim.try_out(200);
    assert!(matches!(trial, Trial::Passed(1..)), "{what:?}: {trial:x?}");
}

#[test]
fn integer_lemmas_hold() {
    use BinaryOp::*;
    for op in [Mul, MulHighUnsigned, MulHighSigned, DivUnsigned, DivSigned, RemUnsigned, RemSigned] {
        let claim = |widths: &[u32]| {
            lemmas_about(|terms| {
                let mut apply = |&width: &u32| {
                    let [a, b] = [(); 2].map(|()| terms.variable(width));
                    terms.total(op, a, b)
                };
                widths.iter().map(&mut apply).collect()
            })
        };
        for widths in [&[8][..], &[4, 4], &[3, 5]] {
            assert_always(&claim(widths), (op, widths));
        }
        assert_on_samples(&claim(&[32, 64, 64]), op);
    }
}

#[test]
fn lemmas_about_several_products_hold() {
    let claim = lemmas_about(|terms| {
        let [factor, count, others @ ..] = [(); 5].map(|()| terms.variable(3));
        let products = others.map(|other| terms.binary(BinaryOp::Mul, factor, other));
        vec![terms.binary(BinaryOp::ShiftLeft, products[0], count), products[1], products[2]]
    });
    assert_always(&claim, "products");
}

fn operation(terms: &mut Terms, (op, count): (FloatOp, usize), format: Format, rounding: Rounding) -> Term {
    let operands: Vec<_> = (0..count).map(|_| terms.variable(format.width())).collect();
    terms.arithmetic(op, format, rounding, &operands)
}

#[test]
fn float_lemmas_hold() {
    for (op, rounding) in OPERATIONS.into_iter().flat_map(|op| ROUNDINGS.map(|rounding| (op, rounding))) {
        if op.1 < 3 {
            assert_always(&lemmas_about(|terms| vec![operation(terms, op, Format::E5m2, rounding)]), (op, rounding));
        }
        for format in [Format::E5m2, Format::Bf16, Format::F32, Format::F64] {
            let pair = lemmas_about(|terms| [(); 2].map(|()| operation(terms, op, format, rounding)).into());
            assert_on_samples(&pair, (op, format, rounding));
        }
    }
}

/// The lemmas about an operation on narrow floats that is done in a wide format and rounded back.
fn round_trip((op, count): (FloatOp, usize), narrow: Format, wide: Format, rounding: Rounding) -> Claim {
    lemmas_about(|terms| {
        let widened = |_| {
            let operand = terms.variable(narrow.width());
            terms.convert(operand, narrow, wide, rounding)
        };
        let operands: Vec<_> = (0..count).map(widened).collect();
        let result = terms.arithmetic(op, wide, rounding, &operands);
        vec![terms.convert(result, wide, narrow, rounding)]
    })
}

#[test]
fn double_rounding_lemmas_hold() {
    use Format::*;
    for (op, rounding) in OPERATIONS.into_iter().flat_map(|op| ROUNDINGS.map(|rounding| (op, rounding))) {
        if op.1 < 3 {
            assert_always(&round_trip(op, E5m2, F16, rounding), (op, rounding));
        }
        for (narrow, wide) in [(F16, F32), (Bf16, F32), (F32, F64)] {
            assert_on_samples(&round_trip(op, narrow, wide, rounding), (op, narrow, rounding));
        }
    }
}

#[test]
fn the_stand_ins_for_approximate_functions_meet_their_lemmas() {
    use Approximation::*;
    for function in [Rcp, Sqrt, Rsqrt, Lg2, Ex2] {
        let claim = lemmas_about(|terms| {
            let operands = [(); 2].map(|()| terms.variable(32));
            operands.map(|operand| terms.approximate(function, Format::F32, &[operand])).into()
        });
        assert_on_samples(&claim, function);
    }
}

#[test]
fn magic_lemmas_hold() {
    // A divisor wider than the division has no say in the lemmas, so a few more bits cover it.
    let claim = |width: u32, divisor_width| {
        lemmas_about(|terms| {
            let [dividend, divisor, bits] =
                [width, divisor_width, width.ilog2() + 1].map(|width| terms.variable(width));
            let arguments = [divisor, terms.constant(width.into(), 64), bits].map(|term| terms.fit(term, 64, false));
            let shift = terms.magic(MagicPart::Shift, &arguments);
            vec![shift, terms.total(BinaryOp::DivSigned, dividend, dividend)]
        })
    };
    assert_always(&claim(7, 8), 7);
    for width in [16, 32, 64] {
        assert_on_samples(&claim(width, width), width);
    }
}

#[test]
#[ignore = "tries three billion operations; run it with --release"]
fn rounding_halves_twice_is_harmless_for_every_pair() {
    use crate::semantics::{Concrete, Word};
    use rayon::prelude::*;
    let nearest = Rounding::NearestEven;
    for format in [Format::F16, Format::Bf16] {
        // The order and the signs of the operands change only the sign of the result.
        (0..=format.infinity()).into_par_iter().for_each(|a| {
            let d = &mut Concrete::default();
            for b in 0..=a {
                let narrow = [a, b].map(|bits| Word::new(bits, 16));
                let wide = narrow.map(|value| d.convert(value, format, Format::F32, nearest));
                for op in [FloatOp::Add, FloatOp::Sub, FloatOp::Mul] {
                    let first = d.arithmetic(op, Format::F32, nearest, &wide);
                    let twice = d.convert(first, Format::F32, format, nearest);
                    assert_eq!(twice, d.arithmetic(op, format, nearest, &narrow), "{op:?} {format:?} {a:x} {b:x}");
                }
            }
        });
    }
}
