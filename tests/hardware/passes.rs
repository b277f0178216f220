//! The passes in Rust that emit arithmetic of their own, on all 2^32 values of an operand.

use ptx_opt::cuda::driver::LaunchConfig;

use crate::ptx::declarations;
use crate::twins::{OPTIMIZER, Twin, header};

const BLOCKS: u32 = 1024;
const THREADS: u32 = 256;

/// Those for a GPU of this compute capability.
pub fn twins(sm: u32) -> Vec<Twin> {
    [divisions(sm), float_groups(sm), tables(sm)].into_iter().flatten().collect()
}

/// `code` makes `results` from `%r_x`, which takes every value, and from `%r_other`, a hash of it.
/// Each thread stores a checksum of its results.
fn sweep(sm: u32, name: &str, rule: &str, code: &str, results: &[String]) -> Twin {
    let share = (1_u64 << 32) / u64::from(BLOCKS * THREADS);
    let checksum = |result| format!("mad.lo.u32 %r_sum, %r_sum, 0x01000193, {result};\n");
    let body = format!(
        "mov.u32 %r_block, %ctaid.x;
        mov.u32 %r_thread, %tid.x;
        mad.lo.u32 %r_row, %r_block, {THREADS}, %r_thread;
        ld.param.u64 %d_at, [sums];
        mad.wide.u32 %d_at, %r_row, 4, %d_at;
        ld.global.b32 %r_x, [%d_at];
        mov.b32 %r_left, {share};
        mov.b32 %r_sum, 0;
        NEXT:
        mul.lo.u32 %r_other, %r_x, 0x9e3779b1;
        {code}
        {}
        add.u32 %r_x, %r_x, 1;
        sub.u32 %r_left, %r_left, 1;
        setp.ne.u32 %p_more, %r_left, 0;
        @%p_more bra NEXT;
        st.global.b32 [%d_at], %r_sum;\n",
        results.iter().map(checksum).collect::<String>()
    );
    let header = header(sm) + ".visible .entry sweep(.param .u64 sums)";
    let source = format!("{header} {{\n{}{body}ret;\n}}\n", declarations(&body));
    let optimized = OPTIMIZER.optimize(source.as_bytes()).unwrap();
    let has_fired = optimized.edits().flat_map(|edit| &edit.fired).any(|&id| OPTIMIZER.rule(id).name() == rule);
    assert!(has_fired, "{rule} does not fire on {name}");
    Twin {
        name: format!("{rule}: {name}"),
        kernel: "sweep".into(),
        versions: [source.as_bytes().to_vec(), optimized.to_vec()],
        config: LaunchConfig { grid: [BLOCKS, 1, 1], block: [THREADS, 1, 1], shared: 0 },
        buffers: vec![(0..BLOCKS * THREADS).map(|row| row * share as u32).collect()],
    }
}

fn numbered(name: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{name}{index}")).collect()
}

/// Every divisor, with the dividends where a quotient is likeliest to be wrong: the greatest multiple, and one less.
fn divisions(sm: u32) -> Vec<Twin> {
    let case = |(name, rule, ty, greatest): (&str, &str, &str, u32)| {
        let code = format!(
            "setp.eq.b32 %p_zero, %r_x, 0;
            selp.b32 %r_y, 1, %r_x, %p_zero;
            shr.u32 %r_limit, %r_left, 31;
            xor.b32 %r_limit, %r_limit, {greatest};
            cvt.u64.u32 %d_limit, %r_limit;
            abs.s32 %r_size, %r_y;
            cvt.u64.u32 %d_y, {size};
            rem.u64 %d_rest, %d_limit, %d_y;
            cvt.u32.u64 %r_rest, %d_rest;
            sub.u32 %r_n0, %r_limit, %r_rest;
            sub.u32 %r_n1, %r_n0, 1;
            neg.s32 %r_n2, %r_n0;
            or.b32 %r_n3, %r_other, 1;\n",
            size = if ty == "s32" { "%r_size" } else { "%r_y" },
        );
        let mask = if ty == "s32" { u32::MAX } else { greatest };
        let divide = |index| {
            format!(
                "and.b32 %r_n{index}, %r_n{index}, {mask};
                div.{ty} %r_q{index}, %r_n{index}, %r_y;
                rem.{ty} %r_r{index}, %r_n{index}, %r_y;\n"
            )
        };
        let results = [numbered("%r_q", 4), numbered("%r_r", 4)].concat();
        sweep(sm, name, rule, &(code + &(0..4).map(divide).collect::<String>()), &results)
    };
    let cases = [
        ("unsigned", "divide/test-divisor", "u32", u32::MAX),
        ("signed", "divide/test-divisor", "s32", u32::MAX >> 1),
        ("dividends below 2^20", "divide/reciprocal", "u32", (1 << 20) - 1),
    ];
    cases.map(case).into()
}

/// One argument takes every value, and its neighbours are ordinary, so that it alone decides the test.
fn float_groups(sm: u32) -> Vec<Twin> {
    let arguments = |count| {
        let ordinary = |index| format!("lop3.b32 %r_a{index}, %r_other, 0x007fffff, {}, 0xea;\n", (120 + index) << 23);
        format!("mov.b32 %r_a0, %r_x;\n{}", (1..count).map(ordinary).collect::<String>())
    };
    let ex2 = |index| format!("ex2.approx.f32 %r_y{index}, %r_a{index};\n");
    let log = |index| {
        format!(
            "setp.lt.f32 %p_tiny, %r_a{index}, 0f00800000;
            mul.f32 %r_k, %r_a{index}, 0f4B000000;
            selp.f32 %r_s, %r_k, %r_a{index}, %p_tiny;
            selp.f32 %r_bias, 0fC1B80000, 0f00000000, %p_tiny;
            cvt.rn.f32.s32 %r_n, %r_s;
            fma.rn.f32 %r_log, %r_n, 0f34000000, %r_bias;
            setp.lt.u32 %p_finite, %r_s, 0x7f800000;
            @!%p_finite fma.rn.f32 %r_log, %r_s, 0f7F800000, 0f7F800000;
            setp.eq.f32 %p_zero, %r_s, 0f00000000;
            selp.f32 %r_y{index}, 0fFF800000, %r_log, %p_zero;\n"
        )
    };
    let group = |rule, count, member: &dyn Fn(usize) -> String| {
        let code = arguments(count) + &(0..count).map(member).collect::<String>();
        sweep(sm, "every first argument", rule, &code, &numbered("%r_y", count))
    };
    vec![group("ftz/ex2-group", 12, &ex2), group("float/log-group", 3, &log)]
}

/// The eight nibbles of every word, as pairs of halves.
fn tables(sm: u32) -> Vec<Twin> {
    let case = |(pair, offset): (&str, i32)| {
        let nibble = |index: usize| {
            format!(
                "shr.u32 %r_field{index}, %r_x, {};
                and.b32 %r_field{index}, %r_field{index}, 15;
                add.s32 %r_field{index}, %r_field{index}, {offset};
                cvt.rn.f32.s32 %r_f{index}, %r_field{index};\n",
                4 * index
            )
        };
        let pack = |index| format!("cvt.rn.{pair}.f32 %r_y{index}, %r_f{}, %r_f{index};\n", index + 4);
        let code: String = (0..8).map(nibble).chain((0..4).map(pack)).collect();
        sweep(sm, &format!("nibbles plus {offset} to {pair}"), "bits/table", &code, &numbered("%r_y", 4))
    };
    // Conversions to a pair of halves start with sm_80.
    [("f16x2", -8), ("bf16x2", -8), ("bf16x2", 0)].into_iter().filter(|_| sm >= 80).map(case).collect()
}
