//! A rewrite may enable another, and nothing that a thread remembers may hide one.

use ptx_opt::{Optimizer, Options};

use crate::support::{kernel, sm_90, with_rules};

#[test]
fn a_use_that_dies_later_is_not_counted() {
    let frame = "shl.b32 %t2, 1, %a; add.s32 %d, %t2, -1; mul.lo.s32 %e, %t2, HERE;";
    sm_90().stops("bits/low-mask", frame, "0", &["3"]);
}

#[test]
fn a_use_that_dies_later_demands_nothing() {
    let rule = "rule unseen { xor.b32 %d, %x, $c; where demanded & $c == 0 => mov.b32 %d, %x; }";
    let frame = "xor.b32 %t2, %a, 256; and.b32 %d, %t2, 255; mul.lo.s32 %e, %t2, HERE;";
    sm_90().with(with_rules(rule)).stops("mine/unseen", frame, "0", &["3"]);
}

#[test]
fn a_loop_is_bounded_by_its_code_as_rewritten() {
    let frame = "mov.b32 %t2, 0;
        again: min.u32 %d, %t2, 9;
        add.s32 %t3, %a, 4; sub.s32 %t4, %t3, HERE; and.b32 %t2, %e, %t4;
        shr.u32 %e, %e, 1; setp.ne.b32 %v0, %e, 0; @%v0 bra again;";
    sm_90().stops("fold/decided-unsigned", frame, "%a", &["%b"]);
}

#[test]
fn a_sibling_may_be_made_later() {
    let rule =
        "rule wide { cvt.u64.u32 %s, %x; cvt.u64.u32 %t, %y; mul.lo.s64 %d, %s, %t; => mul.wide.u32 %d, %x, %y; }";
    let frame = "mul.lo.s32 %d, %a, %b; cvt.u64.u32 %u0, %a; cvt.u64.u32 %u1, HERE; mul.lo.s64 %w, %u0, %u1;";
    sm_90().with(with_rules(rule)).stops("multiply/low-beside-wide", frame, "%b", &["%c"]);
}

#[test]
fn a_rule_that_fails_on_the_uses_of_one_root_is_tried_on_the_next() {
    let body = "shr.u32 %t2, %a, 28; and.b32 %t3, %t2, 31; mul.lo.s32 %d, %t3, %t3;
        shr.u32 %t4, %b, 28; and.b32 %t5, %t4, 31; mul.lo.s32 %e, %t5, %c;";
    let options = Options { select: vec!["fold/needless-mask".into()], ..Options::default() };
    sm_90().with(options).fires("fold/needless-mask", body).has("and.b32 %t3").lacks("and.b32 %t5");
}

#[test]
fn what_fails_for_one_target_or_optimizer_is_tried_for_the_next() {
    let body = "cvt.u64.u32 %u0, %a; shl.b64 %w, %u0, 3;";
    let [old, new] = [kernel("8.4", "sm_60"), sm_90()].map(|kernel| kernel.module(body));
    let plain = Optimizer::new(&Options::default()).unwrap();
    let rule = "rule whole { shl.b64 %d, %x, $n; where $n > 63 => mov.b64 %d, 0; }";
    let other = Optimizer::new(&Options { ignore: vec!["multiply".into()], ..with_rules(rule) }).unwrap();
    for (optimizer, module, changes) in
        [(&plain, &old, false), (&plain, &new, true), (&other, &new, false), (&plain, &new, true)]
    {
        assert_eq!(optimizer.optimize(module.as_bytes()).unwrap().is_changed(), changes);
    }
}

#[test]
fn a_step_that_becomes_an_unpacking_is_not_taken_for_a_copy() {
    let body = "div.s32 %t2, %a, %b; mul.wide.u32 %w, %t2, %b; rem.s32 %d, %a, %b;";
    sm_90().fires("multiply/low-beside-wide", body).has("mov.b64 {%opt_r");
}

#[test]
fn a_long_chain_of_loop_variables_reaches_its_fixed_point() {
    const LENGTH: usize = 200;
    let zeros: String = (0..=LENGTH).map(|index| format!("mov.b32 %c{index}, 0;\n")).collect();
    let link = |index| format!("xor.b32 %d, %d, %c{index}; mul.lo.s32 %c{index}, %c{}, 3;\n", index + 1);
    let body = format!(
        ".reg .b32 %c<{}>; and.b32 %t2, %a, 7;\n{zeros}again: {}shr.u32 %c{LENGTH}, %t2, 3;
        shr.u32 %e, %e, 1; setp.ne.b32 %v0, %e, 0; @%v0 bra again;",
        LENGTH + 1,
        (0..LENGTH).map(link).collect::<String>(),
    );
    sm_90().fires("fold", &body).lacks("mul.lo");
}

/// The rule drops a `rem`, which demands all bits, once its own high bits are unseen. Finding that takes a round.
#[test]
fn a_function_that_needs_too_many_rounds_is_left_as_it_is() {
    let rule = "rule low { rem.u32 %d, %x, 256; where demanded < 256 => mov.b32 %d, %x; }";
    let kernel = sm_90().with(Options { select: vec!["mine".into()], ..with_rules(rule) });
    let chain = |length| "rem.u32 %d, %d, 256;\n".repeat(length) + "and.b32 %d, %d, 255;";
    kernel.fires("mine/low", &chain(30)).lacks("rem.u32");
    kernel.keeps(&chain(100));
}
