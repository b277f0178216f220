//! Functions of small bit fields. `support` holds each output against its input with `verify`.

use crate::support::{Kernel, kernel, sm_90};

const RULE: &str = "bits/table";

/// `result = entry(%a >> offset & mask(bits))` as a tree of selects of `width` bits.
fn tree(result: &str, width: u32, offset: u32, bits: u32, entry: impl Fn(u32) -> u32) -> String {
    let mut code = format!("{{ .reg .b{width} %n<32>; .reg .b32 %bit; .reg .pred %set;\n");
    let name = |node: u32| match node {
        1 => result.into(),
        _ if node >> bits == 0 => format!("%n{node}"),
        _ => entry(node - (1 << bits)).to_string(),
    };
    for bit in 0..bits {
        code += &format!("and.b32 %bit, %a, {}; setp.ne.b32 %set, %bit, 0;\n", 1u32 << (offset + bit));
        for node in 1 << (bits - 1 - bit)..1 << (bits - bit) {
            code += &format!("selp.b{width} {}, {}, {}, %set;\n", name(node), name(2 * node + 1), name(2 * node));
        }
    }
    code + "}\n"
}

fn scrambled(index: u32) -> u32 {
    (index + 3).wrapping_mul(0x9e37_79b9) >> 2
}

/// Four words from four fields, of which `%t2` and `%t3` are stored here.
fn trees(offsets: [u32; 4], bits: u32) -> String {
    let trees = ["%d", "%e", "%t2", "%t3"].iter().zip(offsets).map(|(to, at)| tree(to, 32, at, bits, scrambled));
    trees.collect::<String>() + "st.global.v2.b32 [%at+96], {%t2, %t3};"
}

/// Packs into `%d` the low bytes that `entry` makes of `%t2`, which holds each field in turn.
fn pack(offsets: [u32; 4], bits: u32, entry: &str) -> String {
    let field = |(at, byte): (u32, u32)| {
        format!(
            "shr.u32 %t2, %a, {at}; and.b32 %t2, %t2, {};\n{}\n",
            (1 << bits) - 1,
            entry.replace("OUT", &format!("%t{byte}"))
        )
    };
    offsets.into_iter().zip(4..).map(field).collect::<String>()
        + "prmt.b32 %t8, %t4, %t5, 0x3340; prmt.b32 %t9, %t6, %t7, 0x3340; prmt.b32 %d, %t8, %t9, 0x5410;"
}

#[test]
fn trees_of_selects_become_lookups_wherever_their_fields_lie() {
    for offsets in [[0, 4, 8, 12], [28, 16, 24, 20], [5, 1, 13, 9], [12, 16, 20, 8]] {
        sm_90().fires(RULE, &trees(offsets, 4)).lacks("selp");
    }
    sm_90().fires(RULE, &trees([17, 21, 25, 29], 3)).lacks("selp");
    sm_90().fires(RULE, &tree("%g", 16, 7, 4, |index| scrambled(index) & 0xff)).lacks("selp");
}

#[test]
fn a_lone_tree_of_words_is_as_short_as_its_lookups() {
    sm_90().spares(RULE, &tree("%d", 32, 0, 4, scrambled));
}

#[test]
fn a_tree_must_depend_on_one_field_alone() {
    let frame = tree("%g", 16, 0, 4, |index| 3 * index + 1).replace("%a, 8;", "HERE;");
    sm_90().fires(RULE, &frame.replace("HERE", "%a, 8")).lacks("selp");
    for hazard in ["%b, 8", "%a, 16", "%a, 24"] {
        sm_90().optimize(&frame.replace("HERE", hazard)).has("selp");
    }
}

#[test]
fn the_word_may_be_overwritten_between_its_trees() {
    let body = trees([0, 4, 8, 12], 4).replace("selp.b32 %t3,", "not.b32 %a, %b; selp.b32 %t3,");
    sm_90().fires(RULE, &(body + "st.global.b32 [%at+104], %a;")).lacks("selp");
}

#[test]
fn entries_that_ptxas_may_fuse_by_stay_selects() {
    let frame = tree("%g", 16, 0, 4, |index| 0x3c00 + index) + "mulHERE.f16 %g, %g, %h; add.f16 %g, %g, %h;";
    sm_90().stops(RULE, &frame, ".rn", &[""]);
}

#[test]
fn a_nan_is_not_computed_into_a_table() {
    for (first, is_exact) in [(0x3c00, true), (0x7c00, false)] {
        let signed = |(offset, to): (u32, &str)| {
            tree("%k0", 16, offset, 3, |index| first + index)
                + &format!("and.b32 %t2, %a, {}; setp.ne.b32 %v0, %t2, 0;", 8 << offset)
                + &format!("neg.f16 %k1, %k0; selp.b16 {to}, %k1, %k0, %v0;")
        };
        let body = [(0, "%g"), (4, "%h")].map(signed).concat() + "st.global.b16 [%at+96], %h;";
        let outcome = sm_90().optimize(&body);
        assert_eq!(outcome.text.contains("neg.f16"), !is_exact, "{}", outcome.text);
    }
}

#[test]
fn packed_bytes_become_lookups() {
    for (offsets, bits) in [([0, 2, 4, 6], 2), ([28, 24, 20, 16], 3), ([0, 4, 8, 12], 4), ([3, 19, 7, 23], 2)] {
        sm_90().fires(RULE, &pack(offsets, bits, "xor.b32 %t3, %t2, 1; mad.lo.s32 OUT, %t2, %t3, -9;")).lacks("mad");
    }
    sm_90().spares(RULE, &pack([0, 5, 10, 15], 5, "xor.b32 %t3, %t2, 1; mad.lo.s32 OUT, %t2, %t3, -9;"));
}

fn with_table(declaration: &'static str, load: &str) -> (Kernel, String) {
    let entry = format!("cvt.u64.u32 %u1, %t2; add.s64 %u2, %u0, %u1; {load}");
    (sm_90().after(declaration), format!("mov.u64 %u0, table; {}", pack([0, 4, 8, 12], 4, &entry)))
}

#[test]
fn a_table_in_memory_is_loaded_once_if_it_is_whole_aligned_and_read_only() {
    for (declaration, load, may_load) in [
        (".const .align 16 .b8 table[16];", "ld.const.u8 OUT, [%u2];", true),
        (".global .align 16 .b32 table[8];", "ld.global.nc.s8 OUT, [%u2+16];", true),
        (".const .align 8 .b8 table[16];", "ld.const.u8 OUT, [%u2];", false),
        (".const .align 16 .b8 table[12];", "ld.const.u8 OUT, [%u2];", false),
        (".const .align 16 .b8 table[32];", "ld.const.u8 OUT, [%u2+8];", false),
        (".const .align 16 .b8 table[32];", "ld.const.u8 OUT, [%u2+-16];", false),
        (".global .align 16 .b8 table[16];", "ld.global.u8 OUT, [%u2];", false),
        (".const .align 16 .b8 table[16];", "mov.b32 OUT, 0; @%p ld.const.u8 OUT, [%u2];", false),
    ] {
        let (kernel, body) = with_table(declaration, load);
        if may_load {
            kernel.fires(RULE, &body).lacks("8 %t")
        } else {
            kernel.spares(RULE, &body)
        };
    }
}

/// Converts the nibbles at two offsets to a pair in `%d`, and the two after them to one in `%e`.
fn halves(format: &str, offsets: [u32; 2], integer: &str) -> String {
    let lane = |at: u32, to: &str| format!("{} cvt.rn.f32.s32 {to}, %t2;\n", integer.replace("AT", &at.to_string()));
    let pair = |step: u32, to: &str| {
        lane(offsets[0] + step, "%t3")
            + &lane(offsets[1] + step, "%t4")
            + &format!("cvt.rn.{format}.f32 {to}, %t4, %t3;\n")
    };
    pair(0, "%d") + &pair(8, "%e")
}

#[test]
fn small_integers_become_halves_by_a_subtraction() {
    let integers = ["bfe.s32 %t2, %a, AT, 4;", "shr.u32 %t2, %a, AT; and.b32 %t2, %t2, 15; add.s32 %t2, %t2, -8;"];
    for (target, format, subtraction) in
        [("sm_90", "bf16x2", "sub.rn.bf16x2"), ("sm_80", "bf16x2", "fma.rn.bf16x2"), ("sm_80", "f16x2", "sub.rn.f16x2")]
    {
        for (offsets, integer) in [[0, 4], [4, 20]].into_iter().zip(integers) {
            kernel("8.4", target).fires(RULE, &halves(format, offsets, integer)).has(subtraction).lacks("cvt.rn");
        }
    }
}

#[test]
fn halves_that_no_subtraction_gives_are_looked_up() {
    let squares = "shr.u32 %t2, %a, AT; and.b32 %t2, %t2, 7; mad.lo.s32 %t2, %t2, %t2, -5;";
    sm_90().fires(RULE, &halves("f16x2", [0, 4], squares)).lacks("sub.rn").lacks("cvt.rn");
}

#[test]
fn a_table_is_not_loaded_where_a_scope_hides_its_name() {
    let (kernel, body) = with_table(".const .align 16 .b8 table[16];", "ld.const.u8 OUT, [%u2];");
    let frame = body.replace("prmt.b32 %d", "{ HERE prmt.b32 %d") + " }";
    kernel.stops(RULE, &frame, ".reg .b64 other;", &[".const .align 16 .b8 table[16];", ".reg .b64 table;"]);
}

#[test]
fn signs_of_fields_a_byte_apart_are_extended_together() {
    let extension = |bits: u32| format!("shl.b32 %t3, %t2, {0}; shr.s32 OUT, %t3, {0};", 32 - bits);
    for (first, bits) in [(0, 4), (4, 4), (5, 3), (2, 2)] {
        let offsets = [0, 8, 16, 24].map(|offset| first + offset);
        sm_90().fires(RULE, &pack(offsets, bits, &extension(bits))).has("mul.lo").lacks("prmt");
    }
    sm_90().optimize(&pack([0, 16, 8, 24], 4, &extension(4))).lacks("mul.lo");
    sm_90().optimize(&pack([0, 8, 16, 24], 4, &(extension(4) + "add.s32 OUT, OUT, 1;"))).lacks("mul.lo");
}
