//! Compares floating-point results with the host's arithmetic and with LLVM's software floats.

use ptx_opt::isa::Form;
use ptx_opt::semantics::{Concrete, Format, Sampler, Word, evaluate};
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

const TRIALS: usize = 20_000;
const ROUNDINGS: [(&str, Round); 4] = [
    ("rn", Round::NearestTiesToEven),
    ("rz", Round::TowardZero),
    ("rm", Round::TowardNegative),
    ("rp", Round::TowardPositive),
];

/// Checks an instruction on sampled floats of one format.
fn check<const N: usize>(mnemonic: &str, format: Format, expected: impl Fn([u64; N]) -> u64) {
    let mut sampler = Sampler::new(4);
    for _ in 0..TRIALS {
        let sources = [(); N].map(|()| sampler.float(format));
        let mut result = run(mnemonic, &sources);
        // An f64 passes its NaN's payload on, which `manual` checks.
        let to = Format::of(Form::lookup(mnemonic.as_bytes(), N + 1).types[0]);
        if let Some(to) =
            to.filter(|to| mnemonic.contains("f64") && to.decode(result).is_nan() && expected(sources) == to.nan())
        {
            result = to.nan();
        }
        assert_eq!(result, expected(sources), "{mnemonic} {sources:x?}");
    }
}

pub fn run(mnemonic: &str, sources: &[u64]) -> u64 {
    let form = Form::lookup(mnemonic.as_bytes(), sources.len() + 1);
    let widths: Vec<_> = form.roles.iter().map(|role| role.ty.unwrap().bits()).collect();
    assert!(!widths.is_empty(), "{mnemonic} is unknown");
    let sources: Vec<_> = sources.iter().zip(&widths[1..]).map(|(&bits, &width)| Word::new(bits, width)).collect();
    evaluate(&mut Concrete::default(), form, &sources, &widths[..1]).unwrap()[0].bits
}

fn soft<F: Float>(bits: u64) -> F {
    F::from_bits(bits.into())
}

fn canonical<F: Float>(value: F) -> u64 {
    if value.is_nan() { (1 << (F::BITS - 1)) - 1 } else { value.to_bits() as u64 }
}

macro_rules! host_arithmetic {
    ($test:ident, $float:ident, $format:expr) => {
        #[test]
        fn $test() {
            let name = |opcode: &str| format!("{opcode}.{}", stringify!($float));
            let get = |bits: u64| $float::from_bits(bits as _);
            let put = |value: $float| if value.is_nan() { $format.nan() } else { value.to_bits() as _ };
            check(&name("add.rn"), $format, |[a, b]| put(get(a) + get(b)));
            check(&name("sub.rn"), $format, |[a, b]| put(get(a) - get(b)));
            check(&name("mul.rn"), $format, |[a, b]| put(get(a) * get(b)));
            check(&name("div.rn"), $format, |[a, b]| put(get(a) / get(b)));
            check(&name("fma.rn"), $format, |[a, b, c]| put(get(a).mul_add(get(b), get(c))));
            check(&name("sqrt.rn"), $format, |[a]| put(get(a).sqrt()));
            check(&name("rcp.rn"), $format, |[a]| put(get(a).recip()));
            check(&name("neg"), $format, |[a]| put(-get(a)));
            check(&name("copysign"), $format, |[a, b]| get(b).copysign(get(a)).to_bits() as _);
            check(&name("setp.lt"), $format, |[a, b]| (get(a) < get(b)).into());
            check(&name("setp.ge"), $format, |[a, b]| (get(a) >= get(b)).into());
            check(&name("setp.eq"), $format, |[a, b]| (get(a) == get(b)).into());
            check(&name("setp.neu"), $format, |[a, b]| (get(a) != get(b)).into());
            check(&name("testp.subnormal"), $format, |[a]| get(a).is_subnormal().into());
            check(&name("testp.finite"), $format, |[a]| get(a).is_finite().into());
            // A directed root is the one whose square lies on the right side, with the other at most a step away.
            check(&name("sqrt.rz"), $format, |[a]| {
                let (down, up) = (run(&name("sqrt.rm"), &[a]), run(&name("sqrt.rp"), &[a]));
                if (1e-20..1e20).contains(&get(a)) {
                    let excess = |root| get(root).mul_add(get(root), -get(a));
                    assert!(excess(down) <= 0.0 && excess(up) >= 0.0, "{a:x}");
                    assert_eq!(up - down, u64::from(excess(down) != 0.0), "{a:x}");
                }
                down
            });
        }
    };
}

host_arithmetic!(single_precision_matches_the_host, f32, Format::F32);
host_arithmetic!(double_precision_matches_the_host, f64, Format::F64);

fn check_arithmetic<F: Float>(ty: &str, format: Format, (rounding, round): (&str, Round)) {
    let name = |opcode: &str| format!("{opcode}.{rounding}.{ty}");
    check(&name("add"), format, |[a, b]| canonical(soft::<F>(a).add_r(soft(b), round).value));
    check(&name("sub"), format, |[a, b]| canonical(soft::<F>(a).sub_r(soft(b), round).value));
    check(&name("mul"), format, |[a, b]| canonical(soft::<F>(a).mul_r(soft(b), round).value));
    check(&name("fma"), format, |[a, b, c]| canonical(soft::<F>(a).mul_add_r(soft(b), soft(c), round).value));
    if format == Format::F32 {
        check(&name("div"), format, |[a, b]| canonical(soft::<F>(a).div_r(soft(b), round).value));
    }
}

#[test]
fn arithmetic_matches_software_floats() {
    check_arithmetic::<Half>("f16", Format::F16, ROUNDINGS[0]);
    check_arithmetic::<BFloat>("bf16", Format::Bf16, ROUNDINGS[0]);
    for rounding in ROUNDINGS {
        check_arithmetic::<Single>("f32", Format::F32, rounding);
    }
}

fn converted<From: Float + FloatConvert<To>, To: Float>(bits: u64, round: Round) -> To {
    soft::<From>(bits).convert_r(round, &mut false).value
}

#[test]
fn conversions_match_software_floats() {
    let exact = Round::TowardZero;
    check("cvt.f32.f16", Format::F16, |[a]| canonical(converted::<Half, Single>(a, exact)));
    check("cvt.f64.f32", Format::F32, |[a]| canonical(converted::<Single, Double>(a, exact)));
    for (name, round) in ROUNDINGS {
        check(&format!("cvt.{name}.f16.f32"), Format::F32, |[a]| canonical(converted::<Single, Half>(a, round)));
        check(&format!("cvt.{name}.f16.f64"), Format::F64, |[a]| canonical(converted::<Double, Half>(a, round)));
        check(&format!("cvt.{name}.f32.f64"), Format::F64, |[a]| canonical(converted::<Double, Single>(a, round)));
        check(&format!("cvt.{name}.f32.u64"), Format::F64, |[a]| canonical(Single::from_u128_r(a.into(), round).value));
        check(&format!("cvt.{name}.f16.s32"), Format::F32, |[a]| {
            canonical(Half::from_i128_r((a as i32).into(), round).value)
        });
        check(&format!("cvt.{name}i.s32.f32"), Format::F32, |[a]| {
            (soft::<Single>(a).to_i128_r(32, round, &mut false).value as u32).into()
        });
    }
    for (name, round) in &ROUNDINGS[..2] {
        check(&format!("cvt.{name}.bf16.f32"), Format::F32, |[a]| canonical(converted::<Single, BFloat>(a, *round)));
    }
}

fn check_eight_bits<F: Float + FloatConvert<Half>>(ty: &str, format: Format)
where
    Single: FloatConvert<F>,
{
    let narrow = |bits| {
        let result: F = converted::<Single, F>(bits, Round::NearestTiesToEven);
        let overflows = !result.is_finite() && !soft::<Single>(bits).is_nan();
        if overflows { canonical(F::largest()) | bits >> 31 << 7 } else { canonical(result) }
    };
    check(&format!("cvt.rn.satfinite.{ty}.f32"), Format::F32, |[a, b]| narrow(a) << 8 | narrow(b));
    check(&format!("cvt.rn.f16x2.{ty}"), format, |[a]| canonical(converted::<F, Half>(a, Round::TowardZero)));
}

#[test]
fn eight_bit_floats_match_software_floats() {
    check_eight_bits::<Float8E4M3FN>("e4m3x2", Format::E4m3);
    check_eight_bits::<Float8E5M2>("e5m2x2", Format::E5m2);
}
