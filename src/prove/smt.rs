//! Writes claims in SMT-LIB. Every term is a bit vector, and floats are decoded and encoded around each operation.

use crate::semantics::symbolic::{Claim, Node, Op, Term, Terms};
use crate::semantics::{BinaryOp, Comparison, FloatOp, Format, Rounding, mask};

/// Going straight to a SAT problem is several times as quick on these claims as z3's default.
const TACTIC: &str = "(then simplify fpa2bv simplify propagate-values solve-eqs bit-blast aig sat)";

/// A script that asks for a counterexample, and for its values of `variables`.
pub(super) fn script(claim: &Claim, variables: &[Term]) -> String {
    let terms = &claim.terms;
    // No term reads what SMT-LIB leaves unspecified, so z3 need not keep it open.
    let mut lines = vec!["(set-option :rewriter.hi_fp_unspecified true)".into()];
    for term in terms.reachable(claim.roots()) {
        let (name, width) = (name(term), terms[term].width);
        lines.push(match expression(terms, &terms[term]) {
            Some(value) => format!("(define-const {name} (_ BitVec {width}) {value})"),
            None => format!("(declare-const {name} (_ BitVec {width}))"),
        });
    }
    lines.extend(claim.assumptions.iter().map(|&assumption| format!("(assert (= {} #b1))", name(assumption))));
    lines.push(format!("(assert (= {} #b0))", name(claim.goal)));
    lines.push(format!("(check-sat-using {TACTIC})"));
    lines.extend(variables.iter().map(|&variable| format!("(eval (bv2nat {}) :completion true)", name(variable))));
    lines.join("\n")
}

fn name(term: Term) -> String {
    format!("t{}", term.index())
}

fn number(bits: u64, width: u32) -> String {
    format!("(_ bv{} {width})", bits & mask(width))
}

fn extend(value: &str, extra: u32, signed: bool) -> String {
    format!("((_ {}_extend {extra}) {value})", if signed { "sign" } else { "zero" })
}

fn extract(value: &str, offset: u32, width: u32) -> String {
    format!("((_ extract {} {offset}) {value})", offset + width - 1)
}

/// A node's value, or `None` if nothing is known of it.
fn expression(terms: &Terms, node: &Node) -> Option<String> {
    let width = node.width;
    let operands: Vec<_> = node.operands.iter().map(|&operand| name(operand)).collect();
    let width_of = |index: usize| terms[node.operands[index]].width;
    Some(match node.op {
        Op::Variable(_) | Op::Approximate(..) | Op::Magic(_) => return None,
        Op::Constant(bits) => number(bits, width),
        Op::Binary(op) => binary(op, &operands[0], &operands[1], width, width_of(1)),
        Op::Compare(comparison) => {
            let relation = match comparison {
                Comparison::Equal => "=",
                Comparison::LessUnsigned => "bvult",
                Comparison::LessSigned => "bvslt",
            };
            format!("(ite ({relation} {}) #b1 #b0)", operands.join(" "))
        }
        Op::Select | Op::AnyIf => format!("(ite (= {} #b1) {} {})", operands[0], operands[1], operands[2]),
        Op::Extract(offset) => extract(&operands[0], offset, width),
        Op::Join => format!("(concat {})", operands.into_iter().rev().collect::<Vec<_>>().join(" ")),
        Op::SignExtend => extend(&operands[0], width - width_of(0), true),
        Op::AnyNan(format) => {
            let (value, choice) = (&operands[0], &operands[1]);
            format!("(ite (and {} {}) {choice} {value})", is_nan(value, format), is_nan(choice, format))
        }
        Op::Arithmetic(op, format, rounding) => {
            let operands: Vec<_> = operands.iter().map(|operand| decode(operand, format)).collect();
            encode(&format!("({} {} {})", float_function(op), mode(rounding), operands.join(" ")), format)
        }
        Op::Convert { from, to: Format::E4m3, rounding } => to_e4m3(&decode(&operands[0], from), rounding),
        Op::Convert { from, to, rounding } => encode(&round(&decode(&operands[0], from), to, rounding), to),
        Op::IntegerToFloat { signed, to, rounding } => {
            encode(&round(&extend(&operands[0], 1, signed), to, rounding), to)
        }
        Op::FloatToInteger { from, signed } => to_integer(&decode(&operands[0], from), width, signed),
    })
}

fn binary(op: BinaryOp, a: &str, b: &str, width: u32, right_width: u32) -> String {
    use BinaryOp::*;
    let plain = |function| format!("({function} {a} {b})");
    let pick = |relation| format!("(ite ({relation} {a} {b}) {a} {b})");
    let divide = |function| format!("(ite (= {b} {}) {} {})", number(0, width), number(!0, width), plain(function));
    let high =
        |signed| extract(&format!("(bvmul {} {})", extend(a, width, signed), extend(b, width, signed)), width, width);
    let shift = |function| {
        let (value, count) = (
            extend(a, right_width.saturating_sub(width), op == ShiftRightSigned),
            extend(b, width.saturating_sub(right_width), false),
        );
        extract(&format!("({function} {value} {count})"), 0, width)
    };
    match op {
        Add => plain("bvadd"),
        Sub => plain("bvsub"),
        Mul => plain("bvmul"),
        MulHighUnsigned => high(false),
        MulHighSigned => high(true),
        DivUnsigned => divide("bvudiv"),
        DivSigned => divide("bvsdiv"),
        RemUnsigned => divide("bvurem"),
        RemSigned => divide("bvsrem"),
        MinUnsigned => pick("bvult"),
        MinSigned => pick("bvslt"),
        MaxUnsigned => pick("bvugt"),
        MaxSigned => pick("bvsgt"),
        And => plain("bvand"),
        Or => plain("bvor"),
        Xor => plain("bvxor"),
        ShiftLeft => shift("bvshl"),
        ShiftRightUnsigned => shift("bvlshr"),
        ShiftRightSigned => shift("bvashr"),
    }
}

fn float_function(op: FloatOp) -> &'static str {
    match op {
        FloatOp::Add => "fp.add",
        FloatOp::Sub => "fp.sub",
        FloatOp::Mul => "fp.mul",
        FloatOp::Div => "fp.div",
        FloatOp::Fma => "fp.fma",
        FloatOp::Sqrt => "fp.sqrt",
        FloatOp::RoundToIntegral => "fp.roundToIntegral",
    }
}

fn mode(rounding: Rounding) -> &'static str {
    match rounding {
        Rounding::NearestEven => "RNE",
        Rounding::NearestAway => "RNA",
        Rounding::TowardZero => "RTZ",
        Rounding::Down => "RTN",
        Rounding::Up => "RTP",
    }
}

fn is_nan(bits: &str, format: Format) -> String {
    let width = format.width() - 1;
    format!("(bvugt {} {})", extract(bits, 0, width), number(format.infinity(), width))
}

fn to_float(format: Format) -> String {
    format!("(_ to_fp {} {})", format.exponent_bits(), format.fraction_bits() + 1)
}

/// Rounds a float or a signed bit vector to a format.
fn round(value: &str, to: Format, rounding: Rounding) -> String {
    format!("({} {} {value})", to_float(to), mode(rounding))
}

fn double(value: f64) -> String {
    decode(&number(value.to_bits(), 64), Format::F64)
}

/// SMT-LIB has no format without infinities. But the bits of an e4m3 value, with a zero put after the sign, are those
/// of a float with one more exponent bit that is smaller by this factor.
const E4M3_SCALE: f64 = 256.0;

fn decode(bits: &str, format: Format) -> String {
    if format != Format::E4m3 {
        return format!("({} {bits})", to_float(format));
    }
    let small = format!("((_ to_fp 5 4) (concat {} #b0 {}))", extract(bits, 7, 1), extract(bits, 0, 7));
    let value = format!("(fp.mul RNE {} {})", round(&small, Format::F64, Rounding::NearestEven), double(E4M3_SCALE));
    format!("(ite {} {} {value})", is_nan(bits, format), double(f64::NAN))
}

fn to_e4m3(value: &str, rounding: Rounding) -> String {
    let small = format!("(fp.mul RNE {} {})", round(value, Format::F64, rounding), double(E4M3_SCALE.recip()));
    let bits = format!("(fp.to_ieee_bv ((_ to_fp 5 4) {} {small}))", mode(rounding));
    format!("(ite (fp.isNaN {value}) #x7f (concat {} {}))", extract(&bits, 8, 1), extract(&bits, 0, 7))
}

fn encode(value: &str, format: Format) -> String {
    format!("(let ((x {value})) (ite (fp.isNaN x) {} (fp.to_ieee_bv x)))", number(format.nan(), format.width()))
}

fn to_integer(value: &str, width: u32, signed: bool) -> String {
    let digits = width - u32::from(signed);
    let bound = 2f64.powi(digits as i32);
    let (least, lowest, function) = if signed { (!mask(digits), -bound, "sbv") } else { (0, 0.0, "ubv") };
    let cases = [
        ("(fp.isNaN x)".into(), 0),
        (format!("(fp.geq x {})", double(bound)), mask(digits)),
        (format!("(fp.leq x {})", double(lowest)), least),
    ];
    let result = cases.iter().fold(format!("((_ fp.to_{function} {width}) RTZ x)"), |otherwise, (test, bits)| {
        format!("(ite {test} {} {otherwise})", number(*bits, width))
    });
    format!("(let ((x {})) {result})", round(value, Format::F64, Rounding::NearestEven))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prove::solver::{Answer, solve};
    use crate::semantics::{Bits, Sampler};
    use std::time::{Duration, Instant};

    const FORMATS: [Format; 7] =
        [Format::E4m3, Format::E5m2, Format::F16, Format::Bf16, Format::Tf32, Format::F32, Format::F64];
    const ROUNDINGS: [Rounding; 4] = [Rounding::NearestEven, Rounding::TowardZero, Rounding::Down, Rounding::Up];

    /// Has z3 compute each operation on sampled operands of the given widths, and compares with [`Terms::values`].
    fn check(operations: impl IntoIterator<Item = (Op, Vec<u32>, u32)>) {
        let mut sampler = Sampler::new(7);
        for (op, operand_widths, width) in operations {
            let (mut terms, mut agreements) = (Terms::default(), Vec::new());
            for _ in 0..40 {
                let sample =
                    |&width: &u32| op.operand_format().map_or(sampler.bits(width), |format| sampler.float(format));
                let values: Vec<_> = operand_widths.iter().map(sample).collect();
                if let Op::Convert { from, to: Format::E4m3, .. } = op
                    && from.decode(values[0]).abs() > 448.0
                {
                    continue;
                }
                let operands: Vec<_> =
                    values.iter().zip(&operand_widths).map(|(&bits, &width)| terms.constant(bits, width)).collect();
                let (written, folded) = (terms.intern(op, &operands, width), terms.make(op, &operands, width));
                agreements.push(terms.equal(written, folded));
            }
            let claim = Claim { goal: terms.all(agreements), terms, assumptions: Vec::new() };
            let answer =
                solve(&claim, Instant::now() + Duration::from_secs(60)).expect("z3 runs: use scripts/with-tools");
            assert!(matches!(answer, Answer::Holds), "{op:?} {operand_widths:?}: {answer:?}");
        }
    }

    #[test]
    fn z3_reads_integer_operations_as_we_do() {
        use BinaryOp::*;
        let arithmetic =
            [Add, Sub, Mul, MulHighUnsigned, MulHighSigned, DivUnsigned, DivSigned, RemUnsigned, RemSigned];
        let others = [MinUnsigned, MinSigned, MaxUnsigned, MaxSigned, And, Or, Xor];
        check(arithmetic.into_iter().chain(others).map(|op| (Op::Binary(op), vec![16, 16], 16)));
        for width in [16, 64] {
            check([ShiftLeft, ShiftRightUnsigned, ShiftRightSigned].map(|op| (Op::Binary(op), vec![width, 32], width)));
        }
        check(
            [Comparison::Equal, Comparison::LessUnsigned, Comparison::LessSigned]
                .map(|by| (Op::Compare(by), vec![3, 3], 1)),
        );
        check([(Op::Select, vec![1, 8, 8], 8), (Op::Extract(3), vec![16], 7), (Op::Join, vec![1, 8, 4], 13)]);
        check([(Op::SignExtend, vec![8], 32), (Op::AnyNan(Format::F16), vec![16, 16], 16)]);
    }

    #[test]
    fn z3_reads_float_operations_as_we_do() {
        use FloatOp::*;
        let mut roundings = ROUNDINGS.into_iter().cycle();
        for format in [Format::F16, Format::Bf16, Format::F32, Format::F64] {
            let width = format.width();
            for (op, count) in [(Add, 2), (Mul, 2), (Div, 2), (Fma, 3), (RoundToIntegral, 1)] {
                check([(Op::Arithmetic(op, format, roundings.next().unwrap()), vec![width; count], width)]);
            }
            for (signed, bits) in [(true, 8), (false, 64)] {
                let rounding = roundings.next().unwrap();
                check([(Op::IntegerToFloat { signed, to: format, rounding }, vec![bits], width)]);
                check([(Op::FloatToInteger { from: format, signed }, vec![width], bits)]);
            }
        }
        check([(Op::Arithmetic(Sqrt, Format::F32, Rounding::Up), vec![32], 32)]);
        for (other, rounding) in FORMATS.into_iter().zip(roundings) {
            let pairs = [(other, Format::F32), (Format::F32, other)];
            check(pairs.map(|(from, to)| (Op::Convert { from, to, rounding }, vec![from.width()], to.width())));
        }
    }
}
