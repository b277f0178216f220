//! What ptx-opt assumes beyond the manual, in the order of docs/correctness.md.

use std::iter;

use ptx_opt::semantics::{Format, Rounding, Sampler, mask};

use crate::case::{Case, Column, Trial, Verdict, show_row};
use crate::forms::{Instruction, Operands, Source, edge_or_random, in_lanes};
use crate::ptx::register;
use crate::sweeps::{equal, flush, sweep, test_subnormal};

pub fn cases() -> Vec<Case> {
    let groups = [
        approximations,
        ranges,
        flushing,
        bit_fields,
        negative_zero,
        signed_division,
        nans,
        nans_of_one_operand,
        carries,
        contraction,
        conversions_to_bytes,
        division_by_powers_of_two,
        partial_warps,
    ];
    groups.into_iter().flat_map(|group| group()).collect()
}

/// The model of an instruction, on operands that aim at one assumption.
fn aimed(assumption: &str, instruction: Instruction, operands: Operands) -> Case {
    let mut instruction = instruction;
    instruction.operands = Some(operands);
    let case = instruction.into_case();
    Case { name: format!("{assumption}: {}", case.name), ..case }
}

fn names(registers: &[&str]) -> Vec<String> {
    registers.iter().map(ToString::to_string).collect()
}

/// A function of its operands, whose `.ftz` form differs only in flushing.
fn approximations() -> Vec<Case> {
    let mut cases = Vec::new();
    for op in ["sqrt", "rsqrt", "rcp", "lg2", "ex2", "sin", "cos", "tanh"] {
        let twice = format!("{op}.approx.f32 %r_a, %r_x;\n{op}.approx.f32 %r_b, %r_same;");
        cases.push(equal(format!("{op}.approx.f32 is a function"), &twice));
        let flushed = [
            flush("%r_flushed", "%r_x"),
            format!("{op}.approx.f32 %r_a, %r_flushed;"),
            flush("%r_a", "%r_a"),
            format!("{op}.approx.ftz.f32 %r_b, %r_same;"),
        ];
        cases.extend((op != "tanh").then(|| equal(format!("{op}.approx.ftz.f32 only flushes"), &flushed.join("\n"))));
    }
    for op in ["div.approx", "div.full"] {
        let twice = format!("{op}.f32 %r_a, %r_x, %r_other;\n{op}.f32 %r_b, %r_same, %r_other;");
        cases.push(equal(format!("{op}.f32 is a function"), &twice));
    }
    cases
}

fn ranges() -> Vec<Case> {
    let never_subnormal = |op: &str, range: &str, is_outside: &str| {
        let test = test_subnormal("%r_y");
        let claim = format!(
            "{op}.approx.f32 %r_y, %r_x;\n{test}\n{is_outside}
            not.pred %p_holds, %p_subnormal;
            or.pred %p_holds, %p_holds, %p_outside;"
        );
        sweep(format!("{op}.approx.f32 gives no subnormal{range}"), &claim)
    };
    let mut cases: Vec<_> =
        ["sqrt", "rsqrt", "lg2"].map(|op| never_subnormal(op, "", "setp.ne.u32 %p_outside, 0, 0;")).into();
    cases.push(never_subnormal("ex2", " above -125", "setp.lt.f32 %p_outside, %r_x, 0fC2FA0000;"));
    let is_huge = "abs.f32 %r_size, %r_x;\nsetp.gt.f32 %p_outside, %r_size, 0f7E000000;";
    cases.push(never_subnormal("rcp", " below 2^125", is_huge));
    for ex2 in ["ex2.approx.f32", "ex2.approx.ftz.f32"] {
        let is_positive = "setp.nan.f32 %p_nan, %r_x, %r_x;\nsetp.le.or.u32 %p_holds, %r_y, 0x7f800000, %p_nan;";
        cases.push(sweep(format!("{ex2} is never negative or a NaN"), &format!("{ex2} %r_y, %r_x;\n{is_positive}")));
        let is_one = "and.b32 %r_exponent, %r_x, 0x7f800000;
            setp.ne.u32 %p_normal, %r_exponent, 0;
            setp.eq.or.b32 %p_holds, %r_y, 0x3f800000, %p_normal;";
        cases.push(sweep(format!("{ex2} of a zero or a subnormal is 1"), &format!("{ex2} %r_y, %r_x;\n{is_one}")));
    }
    cases
}

/// A few steps from a power of two, with either sign.
fn near(sampler: &mut Sampler, format: Format, exponent: i32) -> u64 {
    let bits = format.encode(f64::from(exponent).exp2(), Rounding::NearestEven) + sampler.index(9) as u64;
    bits.saturating_sub(4) | if sampler.index(2) == 0 { format.sign() } else { 0 }
}

fn flushing() -> Vec<Case> {
    let tiny_halves: Operands = |sampler, _, source| {
        let exponents = [-140, -126, -24, -20, -15, -14, -8, 0, 110];
        let lane = |format| {
            let exponent = exponents[sampler.index(exponents.len())];
            near(sampler, format, exponent)
        };
        in_lanes(source.ty, lane).unwrap()
    };
    // The product or quotient of the first two lies next to the least normal f32, and a third adds nothing.
    let borderline: Operands =
        |sampler, index, source| in_lanes(source.ty, |format| near(sampler, format, [-126, 0, -1074][index])).unwrap();
    let mut cases = Vec::new();
    for op in ["add", "sub", "mul"] {
        let instruction = Instruction::named(&format!("{op}.rz.ftz.f16x2.f32x2.f32x2"), 3);
        cases.push(aimed("only f32 subnormals are flushed", instruction, tiny_halves));
    }
    for rounding in ["rn", "rz", "rm", "rp"] {
        let code = format!(
            "cvt.{rounding}.ftz.f16.f32 %h_a, %r_x;
            cvt.{rounding}.f16.f32 %h_b, %r_same;
            setp.eq.b16 %p_holds, %h_a, %h_b;"
        );
        cases.push(sweep(format!("cvt.{rounding}.ftz.f16.f32 flushes nothing"), &code));
        for (op, types, count) in [("mul", "f32", 3), ("div", "f32", 3), ("fma", "f32", 4), ("cvt", "f32.f64", 2)] {
            let instruction = Instruction::named(&format!("{op}.{rounding}.ftz.{types}"), count);
            cases.push(aimed("a result is flushed by its value at full precision", instruction, borderline));
        }
    }
    cases
}

fn bit_fields() -> Vec<Case> {
    let past_a_byte: Operands = |sampler, index, source| match source.ty.bits() {
        64 => edge_or_random(sampler, index, source),
        _ => (sampler.index(3) << 8 | sampler.index(70)) as u64,
    };
    let aim =
        |(mnemonic, count)| aimed("counts are not cut to a byte", Instruction::named(mnemonic, count), past_a_byte);
    [("bfe.u64", 4), ("bfe.s64", 4), ("bfi.b64", 5)].map(aim).into()
}

/// Reports what `code` leaves in `%r_y` when `%r_x` holds `bits`.
fn observed(name: &str, code: &str, bits: u64) -> Case {
    Case::new(name, (names(&["%r_x"]), names(&["%r_y"])), format!("{code}\n"), move |scale| {
        Trial::new(vec![vec![bits; scale.rows]], |_, outputs| Verdict::Observed(show_row(outputs, 0)))
    })
}

fn negative_zero() -> Vec<Case> {
    let saturating = [
        "cvt.sat.f32.f32 %r_y, %r_x",
        "cvt.ftz.sat.f32.f32 %r_y, %r_x",
        "add.rn.sat.f32 %r_y, %r_x, %r_same",
        "mul.rn.sat.f32 %r_y, %r_x, %r_other",
        "add.rn.sat.f16x2 %r_y, %r_x, %r_same",
    ];
    let never_negative = |statement: &str| {
        let signs = if statement.contains("x2") { 0x8000_8000_u32 } else { 0x8000_0000 };
        let claim = format!("{statement};\nand.b32 %r_signs, %r_y, {signs};\nsetp.eq.b32 %p_holds, %r_signs, 0;");
        sweep(format!("{} never gives -0", statement.split(' ').next().unwrap()), &claim)
    };
    let rectifying = [
        observed("cvt.rn.relu.f16x2.f32 of -0", "cvt.rn.relu.f16x2.f32 %r_y, %r_x, %r_x;", 0x8000_0000),
        observed(
            "fma.rn.relu.f16x2 of -0",
            "mov.b32 %r_ones, 0x3c003c00;\nfma.rn.relu.f16x2 %r_y, %r_x, %r_ones, %r_x;",
            0x8000_8000,
        ),
    ];
    saturating.into_iter().map(never_negative).chain(rectifying).collect()
}

fn signed_division() -> Vec<Case> {
    let claim = "mov.b32 {%h_a, %h_b}, %r_x;
        div.s16 %h_quotient, %h_a, %h_b;
        abs.s16 %h_size, %h_quotient;
        abs.s16 %h_c, %h_a;
        abs.s16 %h_d, %h_b;
        div.u16 %h_floor, %h_c, %h_d;
        setp.eq.b16 %p_open, %h_b, 0;
        setp.eq.or.b32 %p_open, %r_x, 0xffff8000, %p_open;
        setp.eq.or.b16 %p_holds, %h_size, %h_floor, %p_open;";
    let small: Operands = |sampler, index, _| (sampler.index([2001, 41][index]) as u64).wrapping_sub([1000, 20][index]);
    let aim = |mnemonic| aimed("it rounds toward zero", Instruction::named(mnemonic, 3), small);
    iter::once(sweep("div.s16 rounds toward zero", claim))
        .chain(["div.s32", "rem.s32", "div.s64", "rem.s64"].map(aim))
        .collect()
}

fn nans() -> Vec<Case> {
    fn nan(sampler: &mut Sampler, format: Format) -> u64 {
        format.infinity() | sampler.bits(format.width()) | 1 << sampler.index(format.fraction_bits() as usize)
    }
    let many: Operands = |sampler, _, source: Source| {
        in_lanes(source.ty, |format| if sampler.index(2) == 0 { nan(sampler, format) } else { sampler.float(format) })
            .unwrap()
    };
    let only_the_first: Operands = |sampler, index, source| {
        in_lanes(source.ty, |format| if index == 0 { nan(sampler, format) } else { near(sampler, format, 1) }).unwrap()
    };
    let exact = |assumption, operands, (mnemonic, count)| {
        let mut instruction = Instruction::named(mnemonic, count);
        instruction.has_exact_nans = true;
        aimed(assumption, instruction, operands)
    };
    let narrow = [
        ("add.rn.f32", 3),
        ("mul.rn.f32", 3),
        ("fma.rn.f32", 4),
        ("div.rn.f32", 3),
        ("max.f32", 3),
        ("min.NaN.f32", 3),
        ("add.rn.f16x2", 3),
        ("fma.rn.bf16x2", 4),
        ("cvt.f32.f16", 2),
    ];
    let wide = [("add.rn.f64", 3), ("mul.rn.f64", 3), ("fma.rn.f64", 4), ("cvt.rn.f32.f64", 2)];
    let canonical = narrow.map(|form| exact("a computed NaN is the canonical one", many, form));
    canonical.into_iter().chain(wide.map(|form| exact("an f64 NaN keeps its payload", only_the_first, form))).collect()
}

fn nans_of_one_operand() -> Vec<Case> {
    let canonical = |(mnemonic, format): (&str, Format)| {
        let (width, result) = (format.width(), register(format.width(), "y"));
        let claim = format!(
            "{mnemonic} {result}, %r_x;
            and.b{width} {result}_size, {result}, {nan};
            setp.le.u{width} %p_number, {result}_size, {infinity};
            setp.eq.or.b{width} %p_holds, {result}, {nan}, %p_number;",
            nan = format.nan(),
            infinity = format.infinity(),
        );
        sweep(format!("{mnemonic} gives no NaN but the canonical one"), &claim)
    };
    let to_f32 = ["sqrt.rn.f32", "rcp.rn.f32", "lg2.approx.f32", "cvt.rni.f32.f32"].map(|one| (one, Format::F32));
    let to_half = [("cvt.rn.f16.f32", Format::F16), ("cvt.rn.bf16.f32", Format::Bf16)];
    let there_and_back = "cvt.f64.f32 %d_wide, %r_x;
        cvt.u64.u32 %d_zero, %r_zero;
        xor.b64 %d_wide, %d_wide, %d_zero;
        cvt.rn.f32.f64 %r_a, %d_wide;
        setp.nan.f32 %p_nan, %r_x, %r_x;
        or.b32 %r_quiet, %r_x, 0x400000;
        selp.b32 %r_b, %r_quiet, %r_x, %p_nan;";
    let payload = equal("an f32 NaN keeps its payload through an f64", there_and_back);
    to_f32.into_iter().chain(to_half).map(canonical).chain([payload]).collect()
}

fn carries() -> Vec<Case> {
    let code = "sub.cc.u32 %r_difference, %r_x, %r_other;
        addc.u32 %r_a, 0, 0;
        setp.ge.u32 %p_fits, %r_same, %r_other;
        selp.b32 %r_b, 1, 0, %p_fits;";
    vec![equal("sub.cc sets the carry if it does not borrow", code)]
}

/// A product and a sum give the same bits among any unrelated code.
fn contraction() -> Vec<Case> {
    let pair = |sum: &str, x: &str, between: &str| {
        format!("mul.f32 %r_product, {x}, %r_other;\n{between}\nadd.f32 {sum}, %r_product, 0f3F800000;")
    };
    let unrelated = [
        ("integer code", "mul.hi.u32 %r_zero, %r_zero, %r_other;"),
        ("float code", "add.rn.f32 %r_float, %r_x, %r_x;\nand.b32 %r_zero, %r_zero, %r_float;"),
        ("a copy of the product", "mov.b32 %r_copy, %r_product;\nmov.b32 %r_product, %r_copy;"),
    ];
    let case = |(name, between)| {
        let code = format!("{}\n{}", pair("%r_a", "%r_x", ""), pair("%r_b", "%r_same", between));
        equal(format!("{name} between a mul and an add changes nothing"), &code)
    };
    unrelated.map(case).into()
}

/// A conversion to 8 bits is that to 32 bits, clamped.
fn conversions_to_bytes() -> Vec<Case> {
    let mut cases = Vec::new();
    for (to, low, high) in [("s8", -128, 127), ("u8", 0, 255)] {
        let clamp = format!("max.s32 %r_b, %r_b, {low};\nmin.s32 %r_b, %r_b, {high};");
        let mut add = |mnemonic: String, reference: &str| {
            cases.push(equal(format!("{mnemonic} clamps"), &format!("{mnemonic} %r_a, %r_x;\n{reference}\n{clamp}")));
        };
        for (rounding, sat) in ["rni", "rzi", "rmi", "rpi"].into_iter().flat_map(|one| [(one, ""), (one, ".sat")]) {
            add(format!("cvt.{rounding}{sat}.{to}.f32"), &format!("cvt.{rounding}.s32.f32 %r_b, %r_same;"));
        }
        add(format!("cvt.sat.{to}.s32"), "mov.b32 %r_b, %r_same;");
        add(format!("cvt.sat.{to}.u32"), "min.u32 %r_b, %r_same, 0x7fffffff;");
    }
    cases
}

fn division_by_powers_of_two() -> Vec<Case> {
    let case = |exponent: i32| {
        let [divisor, factor] = [exponent, -exponent].map(|exponent| (exponent + Format::F32.bias()) << 23);
        let code =
            format!("div.rn.ftz.f32 %r_a, %r_x, 0f{divisor:08X};\nmul.rn.ftz.f32 %r_b, %r_same, 0f{factor:08X};");
        equal(format!("div.rn.ftz.f32 by 2^{exponent} is a multiplication"), &code)
    };
    [-126, -3, 1, 2, 12, 24, 126].map(case).into()
}

/// A butterfly and `redux` with a full mask. PTX leaves the butterfly open where a warp has fewer lanes.
fn partial_warps() -> Vec<Case> {
    let mut cases = Vec::new();
    for threads in [16, 48] {
        for op in ["add.s32", "max.s32", "min.u32", "and.b32"] {
            let step =
                |distance| format!("shfl.sync.bfly.b32 %r_y, %r_x, {distance}, 31, -1;\n{op} %r_x, %r_x, %r_y;\n");
            let body = format!("redux.sync.{op} %r_reduced, %r_x, -1;\n{}", [16, 8, 4, 2, 1].map(step).concat());
            let name = format!("a butterfly of {op} against redux, in blocks of {threads}");
            let case = Case::new(name, (names(&["%r_x"]), names(&["%r_x", "%r_reduced"])), body, move |scale| {
                let mut sampler = Sampler::new(1);
                // Dense values keep an `and` from being zero anyway.
                let values = (0..scale.rows).map(|_| !(1 << sampler.index(32)) & mask(32)).collect();
                Trial::new(vec![values], move |_, outputs| judge_warps(threads, outputs))
            });
            cases.push(Case { threads_per_block: threads as u32, ..case });
        }
    }
    cases
}

fn judge_warps(threads: usize, outputs: &[Column]) -> Verdict {
    let rows = 0..outputs[0].len() / threads * threads;
    let (full, partial): (Vec<_>, Vec<_>) = rows.partition(|row| row % threads < threads / 32 * 32);
    let differs = |row: &usize| outputs[0][*row] != outputs[1][*row];
    match Verdict::of_rows(full.into_iter().filter(differs), |row| {
        format!("a full warp gives {}", show_row(outputs, row))
    }) {
        Verdict::Agrees => {
            let count = partial.iter().copied().filter(differs).count();
            Verdict::Observed(format!("they differ in {count} of the {} lanes of partial warps", partial.len()))
        }
        verdict => verdict,
    }
}
