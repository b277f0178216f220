//! Results worked out from the PTX manual, for what ptxas does not fold and IEEE 754 does not define.

use crate::ieee::run;
use ptx_opt::isa::Form;
use ptx_opt::semantics::{Concrete, Sampler, Word, evaluate, warp};

const ONE: u64 = 0x3f80_0000;
const NAN: u64 = 0x7fff_ffff;
const MINUS: u64 = 0x8000_0000;

#[test]
fn instructions_give_the_documented_results() {
    let cases: &[(&str, &[u64], u64)] = &[
        ("min.f32", &[NAN, ONE], ONE),
        ("min.f32", &[0, MINUS], MINUS),
        ("max.NaN.f32", &[ONE, 0xffc0_0001], NAN),
        ("max.ftz.f32", &[1, MINUS | ONE], 0),
        ("min.xorsign.abs.f32", &[MINUS | 0x4000_0000, ONE], MINUS | ONE),
        ("max.abs.f32", &[0, MINUS | ONE, 5], ONE),
        ("max.bf16x2", &[0x3f80_bf80, 0x4000_c000], 0x4000_bf80),
        ("cvt.sat.f32.f32", &[NAN], 0),
        ("cvt.sat.f32.f32", &[MINUS], 0),
        ("cvt.rn.relu.f16x2.f32", &[NAN, MINUS | ONE], 0x7fff_0000),
        ("cvt.rn.satfinite.f16.f32", &[0xff80_0000], 0xfbff),
        ("cvt.rna.tf32.f32", &[ONE | 0x1000], ONE | 0x2000),
        ("cvt.f32.bf16", &[0xffc1], 0xffc1_0000),
        ("cvt.rzi.s32.f32", &[NAN], 0),
        ("cvt.rzi.u64.f32", &[NAN], 1 << 63),
        ("cvt.pack.sat.s8.s32.b32", &[200, 0xffff_ff00, 0x1122_3344], 0x3344_7f80),
        ("sub.rn.f32.f16", &[0x4000, ONE], ONE),
        ("fma.rn.f32.bf16", &[0x4000, 0x4000, ONE], 0x40a0_0000),
        ("add.rn.f32x2.f16x2.f32x2", &[0x4000_3c00, ONE], 0x4000_0000_4000_0000),
        ("add.rz.ftz.f16x2.f32x2.f32x2", &[0x3580_0000 << 32 | ONE, MINUS | 1], 0x0010_3c00),
        ("add.rz.bf16x2.f32x2.f32x2", &[ONE, MINUS | 1], 0x3f7f),
        ("ex2.approx.ftz.bf16", &[0xc302], 0),
        ("bfe.u32", &[0xabcd, 260, 8], 0xbc),
        ("bfe.u64", &[0xabcd, 260, 8], 0),
        ("dp4a.s32.u32", &[0x01ff_0203, 0xff01_0101, 10], 269),
        ("dp2a.hi.u32.s32", &[0x0002_0003, 0x04ff_0000, 0], 5),
        ("vsub4.s32.s32.s32.sat", &[0x807f_0005, 0x01ff_0106, 0], 0x807f_ffff),
        ("vadd4.u32.u32.u32.add", &[0xff01_0203, 0x0100_0000, 1], 263),
        ("prmt.b32.b4e", &[0x3322_1100, 0x7766_5544, 1], 0x6677_0011),
        ("max.relu.s16x2", &[0xfffe_0003, 0xffff_0002], 3),
    ];
    for &(mnemonic, sources, expected) in cases {
        assert_eq!(run(mnemonic, sources), expected, "{mnemonic} {sources:x?}");
    }
}

/// As ptxas folds or expands these, and as `vosen/ptx_tests` finds on GPUs.
#[test]
fn the_edges_of_flushing_and_f64_nans_are_those_of_the_hardware() {
    const DOUBLE_ONE: u64 = 0x3ff0 << 48;
    let cases: &[(&str, &[u64], u64)] = &[
        ("mul.rn.f32", &[0x00ff_ffff, 0x3f00_0000], 0x0080_0000),
        ("mul.rn.ftz.f32", &[0x00ff_ffff, 0x3f00_0000], 0),
        ("mul.rn.ftz.f32", &[0x0080_0001, 0x3f7f_fffe], 0x0080_0000),
        ("fma.rn.ftz.f32", &[MINUS | 0x00ff_ffff, 0x3f00_0000, 0], MINUS),
        ("fma.rn.ftz.f32", &[0, ONE, 0x0080_0000], 0x0080_0000),
        ("div.rn.ftz.f32", &[0x00ff_ffff, 0x4000_0000], 0),
        ("cvt.rn.ftz.f32.f64", &[0x380f_ffff_efff_ffff], 0),
        ("cvt.rn.ftz.f32.f64", &[0x380f_ffff_f000_0000], 0x0080_0000),
        ("cvt.rp.ftz.f16.f32", &[1], 1),
        ("cvt.rp.ftz.bf16.f32", &[1], 0),
        ("max.f64", &[0x7ff8_0000_0000_07a2; 2], 0x7ff8_0000_0000_07a2),
        ("max.f64", &[0x7ff8_0000_0000_07a2, DOUBLE_ONE], DOUBLE_ONE),
        ("add.rn.f64", &[0xfff0_0000_0000_0001, DOUBLE_ONE], 0xfff8_0000_0000_0001),
        ("cvt.f64.f32", &[0xffc0_0123], 0xfff8_0024_6000_0000),
        ("cvt.rn.f32.f64", &[0xfff0_0000_0000_07a3], 0xffc0_0000),
    ];
    for &(mnemonic, sources, expected) in cases {
        assert_eq!(run(mnemonic, sources), expected, "{mnemonic} {sources:x?}");
    }
}

#[test]
fn after_a_subtraction_the_carry_says_that_there_was_no_borrow() {
    let (word, flag) = (|bits| Word::new(bits, 32), |bits| Word::new(bits, 1));
    assert_eq!(results("sub.cc.u32", 3, &[word(5), word(5)], &[32, 1]).0, [0, 1]);
    assert_eq!(results("sub.cc.u32", 3, &[word(5), word(6)], &[32, 1]).0, [0xffff_ffff, 0]);
    assert_eq!(results("subc.cc.u32", 3, &[word(5), word(5), flag(0)], &[32, 1]).0, [0xffff_ffff, 0]);
    assert_eq!(results("subc.u32", 3, &[word(5), word(3), flag(1)], &[32]).0, [2]);
}

#[test]
fn permutes_truth_tables_and_masks_follow_their_definitions_bit_by_bit() {
    let from_bits = |bit: &dyn Fn(u64) -> u64| (0..32).map(|index| (bit(index) & 1) << index).sum::<u64>();
    let mut sampler = Sampler::new(6);
    for table in 0..4096 {
        let [a, b, c] = [(); 3].map(|()| sampler.bits(32));
        let permuted = from_bits(&|index| {
            let nibble = c >> (index / 8 * 4);
            (b << 32 | a) >> (nibble % 8 * 8 + if nibble & 8 == 0 { index % 8 } else { 7 })
        });
        assert_eq!(run("prmt.b32", &[a, b, c]), permuted, "{a:x} {b:x} {c:x}");
        let looked_up = from_bits(&|index| table >> ((a >> index & 1) * 4 + (b >> index & 1) * 2 + (c >> index & 1)));
        assert_eq!(run("lop3.b32", &[a, b, c, table % 256]), looked_up, "{table:x}");
        assert_eq!(run("bmsk.clamp.b32", &[a, b]), from_bits(&|index| (a..a + b).contains(&index).into()));
        assert_eq!(run("bmsk.wrap.b32", &[a, b]), run("bmsk.clamp.b32", &[a % 32, b % 32]));
    }
}

fn results(mnemonic: &str, operands: usize, sources: &[Word], widths: &[u32]) -> (Vec<u64>, Concrete) {
    let mut domain = Concrete::default();
    let results = evaluate(&mut domain, Form::lookup(mnemonic.as_bytes(), operands), sources, widths).unwrap();
    (results.iter().map(|result| result.bits).collect(), domain)
}

#[test]
fn operands_may_be_vectors_pairs_or_wide_registers() {
    let (word, half) = (|bits| Word::new(bits, 32), |bits| Word::new(bits, 16));
    assert_eq!(results("mov.b32", 2, &[half(1), half(2)], &[32]).0, [0x2_0001]);
    assert_eq!(results("mov.b32", 2, &[word(0x0403_0201)], &[8; 4]).0, [1, 2, 3, 4]);
    assert_eq!(results("cvt.s8.u16", 2, &[word(0x1_0180)], &[32]).0, [0xffff_ff80]);
    assert_eq!(results("cvt.u16.s8", 2, &[half(0x80)], &[32]).0, [0xff80]);
    assert_eq!(results("setp.lt.or.s32", 4, &[word(1), word(2), Word::new(0, 1)], &[1, 1]).0, [1, 0]);
    assert_eq!(results("setp.gt.f16x2", 3, &[word(0x3c00_0000), word(0)], &[1, 1]).0, [0, 1]);
}

#[test]
fn open_results_are_flagged() {
    let word = |bits| Word::new(bits, 32);
    assert!(results("rem.u32", 3, &[word(1), word(0)], &[32]).1.unspecified);
    assert!(results("div.s32", 3, &[word(MINUS), word(u64::MAX)], &[32]).1.unspecified);
    assert!(!results("div.u32", 3, &[word(MINUS), word(u64::MAX)], &[32]).1.unspecified);
    assert!(results("ex2.approx.f32", 2, &[word(ONE)], &[32]).1.approximated);
}

#[test]
fn shuffles_stay_within_their_segment() {
    let source = |mode: &str, lane, b, c| {
        warp::shuffle_source(Form::lookup(format!("shfl.sync.{mode}.b32").as_bytes(), 5), lane, b, c)
    };
    assert_eq!(source("bfly", 5, 16, 31), Some(21));
    assert_eq!(source("idx", 13, 2, 0x181f), Some(10));
    assert_eq!(source("down", 6, 1, 0x181f), Some(7));
    assert_eq!(source("down", 7, 1, 0x181f), None);
    assert_eq!(source("up", 9, 1, 0x1800), Some(8));
    assert_eq!(source("up", 8, 1, 0x1800), None);
}

#[test]
fn reductions_combine_all_lanes() {
    let reduce = |words: &str, values: [u64; 3]| {
        let form = Form::lookup(format!("redux.sync.{words}").as_bytes(), 3);
        warp::reduce(form, values.map(|value| value as u32)).map(u64::from)
    };
    assert_eq!(reduce("add.u32", [1, 2, u64::MAX]), Some(2));
    assert_eq!(reduce("min.s32", [1, MINUS, 3]), Some(MINUS));
    assert_eq!(reduce("max.f32", [NAN, MINUS | ONE, MINUS]), Some(MINUS));
    assert_eq!(reduce("max.abs.f32", [MINUS | ONE, 0, NAN]), Some(ONE));
    assert_eq!(reduce("min.NaN.f32", [ONE, 0, NAN]), Some(NAN));
}
