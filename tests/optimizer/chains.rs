//! The public control-flow graph and def-use chains.

use std::collections::BTreeSet;

use ptx_opt::ir::{BlockId, Cfg, DefUse, Definition, Function, InstructionId, User, ValueId};
use ptx_opt::syntax::Module;

struct Analyzed<'a> {
    function: &'a Function<'a>,
    cfg: Cfg,
    chains: DefUse,
}

/// Runs `check` on a function with the argument `in`, the result `out`, the words `a b c` and the predicate `p`.
fn analyze(body: &str, check: impl FnOnce(Analyzed)) {
    let source = format!(
        ".version 8.4 .target sm_90a .func (.reg .b32 out) f(.reg .b32 in) {{
        .reg .b32 a, b, c; .reg .b64 wide; .reg .pred p; {body} }}"
    );
    let module = Module::parse(source.as_bytes()).unwrap();
    let function = &Function::parse(&module, &module.functions[0]).unwrap();
    let cfg = Cfg::new(function);
    check(Analyzed { function, chains: DefUse::new(function, &cfg), cfg });
}

impl Analyzed<'_> {
    fn text(&self, id: InstructionId) -> &str {
        str::from_utf8(self.function.text(id)).unwrap()
    }

    /// The only instruction that holds `text`.
    fn find(&self, text: &str) -> InstructionId {
        let found: Vec<_> = self.function.instructions().filter(|&(id, _)| self.text(id).contains(text)).collect();
        assert_eq!(found.len(), 1, "{text}");
        found[0].0
    }

    fn block(&self, text: &str) -> BlockId {
        self.cfg.block_of(self.find(text))
    }

    fn result(&self, text: &str) -> ValueId {
        self.chains.destinations(self.function, self.find(text))[0]
    }

    /// The instructions whose results may be a value, through any merges and guards, sorted.
    fn definitions(&self, value: ValueId) -> Vec<&str> {
        let (mut pending, mut seen, mut found) = (vec![value], BTreeSet::from([ValueId::NONE]), BTreeSet::new());
        while let Some(value) = pending.pop() {
            if seen.insert(value) {
                pending.push(self.chains[value].overwritten);
                pending.extend(self.chains.merge_inputs(&self.cfg, value));
                found.extend(match self.chains[value].definition {
                    Definition::Instruction(id) => Some(self.text(id)),
                    Definition::Entry => Some("entry"),
                    Definition::Untraced => Some("untraced"),
                    Definition::Merge(_) => None,
                });
            }
        }
        found.into_iter().collect()
    }
}

/// Checks the definitions that reach the last source of the instruction that writes `out`.
#[track_caller]
fn reach(body: &str, expected: &[&str]) {
    analyze(body, |it| {
        let value = *it.chains.sources(it.function, it.find(" out,")).last().unwrap();
        assert_eq!(it.definitions(value), expected, "{body}");
    });
}

#[test]
fn a_definition_replaces_the_one_before_unless_it_is_guarded() {
    reach("mov.b32 out, in;", &["entry"]);
    reach("mov.b32 a, 1; mov.b32 a, 2; mov.b32 out, a; mov.b32 a, 3;", &["mov.b32 a, 2;"]);
    reach("mov.b32 a, 1; @p mov.b32 a, 2; mov.b32 out, a;", &["@p mov.b32 a, 2;", "mov.b32 a, 1;"]);
    reach("@!p mov.b32 a, 2; mov.b32 out, a;", &["@!p mov.b32 a, 2;", "entry"]);
}

#[test]
fn definitions_merge_at_joins_and_around_loops() {
    let both = ["mov.b32 a, 1;", "mov.b32 a, 2;"];
    reach("mov.b32 a, 0; @p bra ELSE; mov.b32 a, 1; bra END; ELSE: mov.b32 a, 2; END: mov.b32 out, a;", &both);
    reach("mov.b32 a, 1; TOP: mov.b32 out, a; mov.b32 a, 2; @p bra TOP;", &both);
    reach("mov.b32 a, 1; OUTER: mov.b32 out, a; INNER: @p bra OUTER; mov.b32 a, 2; bra INNER;", &both);
    reach("TOP: mov.b32 out, in; mov.b32 in, 2; @p bra TOP;", &["entry", "mov.b32 in, 2;"]);
    reach("mov.b32 a, 1; bra END; mov.b32 a, 2; END: mov.b32 out, a;", &both[..1]);
}

#[test]
fn a_jump_table_has_an_edge_to_each_label() {
    let body =
        "mov.b32 a, 1; T: .branchtargets X, Y, X; brx.idx in, T; mov.b32 a, 3; X: mov.b32 a, 2; Y: mov.b32 out, a;";
    reach(body, &["mov.b32 a, 1;", "mov.b32 a, 2;"]);
    analyze(body, |it| assert_eq!(it.cfg.successors(it.block("brx")), [it.block("a, 2"), it.block("out")]));
    analyze(&body.replace("brx", "@p brx"), |it| {
        assert_eq!(it.cfg.successors(it.block("brx")), [it.block("a, 3"), it.block("a, 2"), it.block("out")]);
    });
}

#[test]
fn an_inner_register_is_another_register() {
    reach("mov.b32 a, 1; { mov.b32 a, 2; .reg .b32 a; mov.b32 a, 3; } mov.b32 out, a;", &["mov.b32 a, 2;"]);
    reach("{ .reg .b32 in; mov.b32 in, 1; } mov.b32 out, in;", &["entry"]);
}

#[test]
fn the_carry_flag_is_a_hidden_operand() {
    reach("add.cc.u32 a, in, 1; add.u32 b, in, 2; addc.u32 out, b, 0;", &["add.cc.u32 a, in, 1;"]);
    reach("add.cc.u32 a, in, 1; addc.cc.u32 b, in, 2; addc.u32 out, b, 0;", &["addc.cc.u32 b, in, 2;"]);
    let guarded = ["@p sub.cc.u32 b, in, 2;", "sub.cc.u32 a, in, 1;"];
    reach("sub.cc.u32 a, in, 1; @p sub.cc.u32 b, in, 2; subc.u32 out, b, 0;", &guarded);
}

#[test]
fn each_instruction_writes_and_reads_what_the_manual_says() {
    for (instruction, writes, reads) in [
        ("st.global.b32 [wide], a;", 0, 2),
        ("bar.sync a;", 0, 1),
        ("atom.global.add.u32 a, [wide], b;", 1, 2),
        ("mov.b64 {a, _}, wide;", 1, 1),
        ("shfl.sync.idx.b32 a|p, b, c, 31, -1;", 2, 2),
        ("wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {a, b}, wide, wide, 1, 1, 1, 0, 0;", 2, 4),
    ] {
        analyze(instruction, |it| {
            let count = |values: &[ValueId]| values.iter().filter(|&&value| value != ValueId::NONE).count();
            let (function, id) = (it.function, InstructionId(0));
            let counts = (count(it.chains.destinations(function, id)), count(it.chains.sources(function, id)));
            assert_eq!(counts, (writes, reads), "{instruction}");
        });
    }
}

#[test]
fn users_are_the_chains_reversed() {
    let body = "setp.eq.u32 p, in, 0; mov.b32 a, 1; add.u32 b, a, a; @p mov.b32 a, 2; mov.b32 out, a; mov.b32 c, 3;";
    analyze(body, |it| {
        let users = it.chains.users(it.function, &it.cfg);
        let of_one = users.of(it.result("a, 1")).collect::<Vec<_>>();
        assert!(
            of_one.contains(&User::Instruction(it.find("add"))) && of_one.contains(&User::Value(it.result("a, 2")))
        );
        assert_eq!(it.chains[it.result("a, 1")].use_count, 3);
        assert_eq!(users.of(it.result("setp")).collect::<Vec<_>>(), [User::Instruction(it.find("a, 2"))]);
        assert_eq!(it.chains.guard(it.function, it.find("a, 2")), Some(it.result("setp")));
        assert_eq!(users.of(it.result("c, 3")).next(), None);
        assert!(it.chains.escapes(it.result("out")) && !it.chains.escapes(it.result("c, 3")));
    });
}

#[test]
fn dominators_follow_the_edges() {
    let body = "mov.b32 a, 0; @p bra ELSE; mov.b32 a, 1; bra END; mov.b32 a, 9; ELSE: mov.b32 a, 2;
        END: mov.b32 a, 3; @p bra END; mov.b32 a, 4; ret;";
    analyze(body, |it| {
        let [top, then, otherwise, join, after, dead] = [0, 1, 2, 3, 4, 9].map(|n| it.block(&format!("a, {n}")));
        assert_eq!(it.cfg.successors(top), [then, otherwise]);
        assert_eq!(it.cfg.predecessors(join), [then, otherwise, join]);
        assert!(it.cfg.dominates(top, join) && it.cfg.dominates(join, after) && it.cfg.dominates(join, join));
        assert!(!it.cfg.dominates(then, join) && !it.cfg.dominates(after, join));
        assert!(it.cfg.rank(dead).is_none() && it.cfg.rank(otherwise) < it.cfg.rank(join));
        assert_eq!(it.cfg.order()[0], BlockId::ENTRY);
    });
}
