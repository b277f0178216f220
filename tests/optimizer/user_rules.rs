//! Users' rules get the engine's protection, and cannot hang it.

use ptx_opt::{Error, ErrorKind, Optimizer, Options};

use crate::support::{sm_90, with_rules};

fn endless(rules: &str, body: &str) -> Error {
    let error = Optimizer::new(&with_rules(rules)).unwrap().optimize(sm_90().module(body).as_bytes()).unwrap_err();
    assert!(error.kind == ErrorKind::Rules && error.message.contains("never ends") && error.position.is_some());
    error
}

#[test]
fn a_users_rule_is_guarded_commuted_and_gated_like_any_other() {
    let options = with_rules("rule difference { sub.s32 %t, %x, %y; add.s32 %d, %t, %y; => mov.b32 %d, %x; }");
    let frame = "sub.u32 %t2, %a, %b; HERE @%p add.u32 %d, %b, %t2;";
    let hazards = ["not.b32 %b, %b;", "@%q mov.b32 %t2, %c;"];
    sm_90().with(options).stops("mine/difference", frame, "not.b32 %a, %a;", &hazards);

    let newer = with_rules("rule fuse { cvt.f32.f16 %t, %x; sub.rn.f32 %d, %t, %y; => sub.rn.f32.f16 %d, %x, %y; }");
    sm_90().with(newer).keeps("cvt.f32.f16 %t2, %h; sub.rn.f32 %d, %t2, %a;");
}

#[test]
fn rules_that_undo_each_other_end_with_their_names() {
    let rules =
        "rule there { not.b32 %d, %x; => xor.b32 %d, %x, -1; } rule back { xor.b32 %d, %x, -1; => not.b32 %d, %x; }";
    assert!(endless(rules, "not.b32 %d, %a;").message.ends_with("mine/back, mine/there"));
}

#[test]
fn a_rule_that_undoes_a_built_in_one_ends_with_both_names() {
    let rule = "rule field { and.b32 %d, %x, 31; => bfe.u32 %d, %x, 0, 5; }";
    assert!(endless(rule, "and.b32 %d, %a, 31;").message.ends_with("bfe/bottom, mine/field"));
}

#[test]
fn a_rule_that_grows_its_own_match_ends() {
    let rule = "rule grow { brev.b32 %d, %x; => brev.b32 %t, %x; brev.b32 %u, %t; brev.b32 %d, %u; }";
    assert!(endless(rule, "brev.b32 %d, %a;").message.ends_with("mine/grow"));
}

#[test]
fn a_false_rule_is_refused_as_it_loads() {
    let error = Optimizer::new(&with_rules("\nrule half { div.s32 %d, %x, 2; => shr.s32 %d, %x, 1; }")).err().unwrap();
    assert!(error.to_string().starts_with("mine.rules:2:1: rule mine/half is false"), "{error}");
}

#[test]
fn an_unknown_name_cannot_be_selected() {
    let error = Optimizer::new(&Options { ignore: vec!["bfe/nothing".into()], ..Options::default() }).err().unwrap();
    assert!(error.kind == ErrorKind::Options && error.message.contains("`bfe/nothing`"), "{error}");
}

#[test]
fn any_number_of_rules_may_share_a_root() {
    let addends: Vec<_> = (1..=100).map(|addend| addend.to_string()).collect();
    let rule =
        format!("rule negate for K in {} {{ add.s32 %d, %x, $K; => sub.s32 %d, %x, ${{-K}}; }}", addends.join(", "));
    let body =
        "add.s32 %t2, %a, 101; add.s32 %t3, %b, 3; add.s32 %d, %t2, 64; add.s32 %t4, %c, 99; add.s32 %e, %t3, 99;";
    let outcome = sm_90().with(with_rules(&rule)).fires("mine/negate", body);
    outcome.has("%a, 101;").has("%b, -3;").has("%t2, -64;").has("%c, -99;").has("%t3, -99;");
}

/// A file with too many instances for each to get its full trial as it loads.
fn among_many(rule: &str) -> Options {
    let addends: Vec<_> = (1..=100).map(|addend| addend.to_string()).collect();
    let many =
        format!("rule many for K in {} {{ sub.s16 %d, %x, $K; => add.s16 %d, %x, ${{-K}}; }}", addends.join(", "));
    with_rules(&format!("{many}\n{rule}"))
}

#[test]
fn a_false_rule_among_many_is_refused_as_it_loads_or_else_before_it_fires() {
    let is_false = |error: Error| error.to_string().starts_with("mine.rules:2:1: rule mine/wrong is false");
    let plain = "rule wrong { div.s32 %d, %x, 2; => shr.s32 %d, %x, 1; }";
    assert!(is_false(Optimizer::new(&among_many(plain)).err().unwrap()));

    // Each is false for one input, which a quick trial may miss.
    let mut late_refusals = 0;
    for bit in 8..24 {
        let rule = format!("rule wrong {{ brev.b32 %t, %x; setp.ne.b32 %d, %t, {}; => mov.pred %d, 1; }}", 1 << bit);
        let body = format!("brev.b32 %t2, %a; setp.ne.b32 %v0, %t2, {}; selp.b32 %d, 1, 2, %v0;", 1 << bit);
        assert!(is_false(Optimizer::new(&with_rules(&format!("\n{rule}"))).err().unwrap()));
        let Ok(optimizer) = Optimizer::new(&among_many(&rule)) else { continue };
        assert!(optimizer.optimize(sm_90().module("").as_bytes()).is_ok());
        assert!(is_false(optimizer.optimize(sm_90().module(&body).as_bytes()).unwrap_err()));
        late_refusals += 1;
    }
    assert!(late_refusals > 0);
}
