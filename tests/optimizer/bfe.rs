//! Where `bfe` expands, to what, and where it must stay.

use crate::support::{kernel, selecting, sm_90};

#[test]
fn every_edge_of_a_constant_field_keeps_its_value() {
    let edges = [0, 1, 8, 16, 31, 32, 33, 63, 64, 255];
    for (ty, bits, from, to) in
        [("u", 32, "%a", "%t2"), ("s", 32, "%a", "%t2"), ("u", 64, "%x", "%u0"), ("s", 64, "%x", "%u0")]
    {
        let fields = edges.iter().flat_map(|position| edges.iter().map(move |length| (position, length)));
        let statements = fields.enumerate().map(|(index, (position, length))| {
            format!(
                "bfe.{ty}{bits} {to}, {from}, {position}, {length}; st.global.b{bits} [%at+{}], {to};\n",
                96 + 8 * index
            )
        });
        let outcome = sm_90().fires("bfe", &statements.collect::<String>());
        let is_signed_at_bit_0 = |line: &str| ty == "s" && line.contains(&format!("{from}, 0,"));
        let left: Vec<_> =
            outcome.body().lines().filter(|line| line.contains("bfe") && !is_signed_at_bit_0(line)).collect();
        assert_eq!(left, [""; 0]);
    }
}

#[test]
fn a_field_of_whole_bytes_is_one_prmt() {
    for field in
        ["u32 %d, %a, 8, 8", "u32 %d, %a, 16, 8", "u32 %d, %a, 8, 16", "s32 %d, %a, 16, 8", "s32 %d, %a, 8, 16"]
    {
        let outcome = sm_90().fires("bfe", &format!("bfe.{field};")).has("prmt.b32 %d, %a");
        assert_eq!(outcome.body().matches(';').count(), 1);
    }
}

#[test]
fn a_field_stays_where_shifts_would_be_longer() {
    sm_90().keeps("bfe.u32 %d, %a, 3, %b; bfe.s32 %e, %a, %c, %b; bfe.u64 %w, %x, 3, %b;");
    sm_90().keeps("bfe.s32 %d, %a, 0, 5; bfe.s64 %w, %x, 0, 40;");
}

#[test]
fn before_sm_70_only_a_64_bit_field_expands() {
    let fields = "bfe.u32 %d, %a, 3, 5; bfe.u64 %w, %x, 3, 5;";
    kernel("6.0", "sm_61").fires("bfe", fields).has("bfe.u32").lacks("bfe.u64");
    kernel("6.0", "sm_70").fires("bfe", fields).lacks("bfe.");
}

#[test]
fn a_32_bit_field_reads_one_byte_of_a_position_in_a_register() {
    sm_90().fires("bfe", "bfe.u32 %d, %a, %b, 5; bfe.s32 %e, %a, %c, 7;").lacks("bfe.").has("%b, 255;").has("%c, 255;");
    sm_90().fires("bfe", "and.b32 %t2, %b, 28; bfe.u32 %d, %a, %t2, 5;").lacks("255");
}

#[test]
fn a_constant_count_above_255_never_becomes_an_immediate() {
    let body = "mov.b32 %t2, 259; mov.b32 %t3, 261; bfe.u32 %d, %a, %t2, 5; bfe.s32 %e, %a, 3, %t3;";
    sm_90().optimize(body).lacks("%a, 259").lacks("%a, 3, 261");
}

#[test]
fn a_64_bit_field_stays_if_a_count_may_exceed_255() {
    let position = "HERE bfe.u64 %w, %x, %t2, 5;";
    sm_90().stops("bfe", position, "and.b32 %t2, %b, 255;", &["and.b32 %t2, %b, 511;", "mov.b32 %t2, 259;"]);
    sm_90().stops("bfe", "mov.b32 %t2, HERE; bfe.s64 %w, %x, 3, %t2;", "255", &["261"]);
}

#[test]
fn the_destination_may_be_any_of_the_operands() {
    let only = sm_90().with(selecting(&["bfe"]));
    for operands in ["%d, %d, 3, 5", "%d, %a, %d, 5", "%d, %d, %d, 5"] {
        only.fires("bfe", &format!("bfe.u32 {operands};"));
        only.fires("bfe", &format!("@%p bfe.s32 {operands};"));
    }
}
