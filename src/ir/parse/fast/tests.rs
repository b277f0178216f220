use crate::ir::{Function, OperandKind};
use crate::syntax::Module;

const HEADER: &str =
    ".version 8.0\n.target sm_90\n.global .u32 table[4];\n.func (.reg .b32 r) callee(.reg .b32 a, .reg .b32 b);
        .entry k(.param .u64 a) {
        .reg .b32 %r<30>; .reg .b64 %rd<3>; .reg .pred %p<3>; .reg .f32 %f<3>; .reg .v2 .b32 v; .reg .b32 x;\n";
const LINES: &[&str] = &[
    "add.s32 %r1, %r22, -7;",
    "@!%p1 bra $L0;",
    "$L1:\n.loc 1 20 3\nret;",
    "$L2: .branchtargets $L0, $L0;",
    ".loc 1 2 3, function_name $L__s0, inlined_at 1 5 6\n{ exit; }",
    "{ .reg .b64 %r<2>; .reg .f32 %r3; mov.b64 %r1, {%r2, %r3}; }",
    ".param .b64 p0;\n.reg .f32 %t;\nst.param.f32 [p0], %t;",
    "{.reg .f16 low,high, %h<2>; mov.b32 {low,high},%r1; cvt.f32.f16 %f1,low;}",
    ".reg .b16 x;\nadd.u16 x, x, 1;",
    "ld.shared::cta.v2.u32 {%r1, x}, [ %rd1 + -8 ]; // note",
    "shfl.sync.bfly.b32 %r1|%p1, %r2, 16, 0x1f, WARP_SZ;",
    "shfl.sync.bfly.b32 %r1|%p1, %r2, 16, 0x1fU, 4294967296;",
    "fma.rn.f32 %f1, 0f3F800000, 0d3FF0000000000000, %f2;",
    "mad.lo.cc.u32 %r1, 017, v.x, 12;",
    "addc.cc.u32 %r1, %r2, 12;",
    "add.f64 %rd1, %rd2, 0d3FF0000000000000;",
    "mov.pred %p1, 2;",
    "add.s32 %r1, %r2, (7);",
    "call.uni (%r1), callee, (%r2, x);",
    ".param .b32 p0;\ncall \n(p0), \ncallee, \n(\n%r1, \n4\n);",
    "mov.u32 %r1, %tid.x;",
    "ld.param.u64 %rd1, [a];",
    "st.global.u8 [table+4], 257;",
];
const PIECES: &[&str] = &[
    "",
    "",
    "",
    " ",
    "\n",
    "\0",
    ",",
    ";",
    ":",
    "::",
    ".",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "|",
    "+",
    "-",
    "!",
    "@",
    "%",
    "$",
    "_",
    "0",
    "1",
    "U",
    "e",
    "x",
    "*2",
    "/**/",
    "//\n",
    "#line 1\n",
];

/// Each instruction and the scopes as text, unless there is an error.
fn read(body: &str) -> Option<Vec<String>> {
    let text = format!("{HEADER}{body}\n$L0: ret;        }}");
    let module = Module::parse(text.as_bytes()).ok()?;
    let function = Function::parse(&module, &module.functions[0]).ok()?;
    let describe = |(_, instruction): (_, &crate::ir::Instruction)| {
        let operands =
            function.operands[instruction.destinations().start..instruction.reads().end].iter().map(|operand| {
                let kind = match operand.kind {
                    OperandKind::Register(id) => {
                        format!("{:?}", (function[id].binding, function[id].number, function[id].lane))
                    }
                    OperandKind::Symbol(id) => function.symbols[id.index()].name.quote(function.source),
                    OperandKind::Targets(id) => format!("{:?}", function.targets(id)),
                    kind => format!("{kind:?}"),
                };
                (kind, operand.bits, operand.width, operand.position, operand.place, operand.is_negated)
            });
        let counts = (instruction.destination_count, instruction.source_count, instruction.is_irregular);
        format!("{:?}", (instruction.form.id, counts, instruction.span, operands.collect::<Vec<_>>()))
    };
    Some(function.instructions().map(describe).chain([format!("{:?}", function.directives)]).collect())
}

#[test]
fn the_fast_path_agrees_with_the_general_parser() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let mut line = LINES[random.usize(..LINES.len())].to_owned();
        for _ in 0..random.usize(..3) {
            let at = random.usize(..line.len());
            line.replace_range(at..at + random.usize(..2), PIECES[random.usize(..PIECES.len())]);
        }
        // The fast path takes no form feed for a space, and an open block keeps the lexer going.
        let [short, general] = [' ', '\x0c'].map(|space| read(&format!("{space}{{\n{line}\n}}").repeat(3)));
        assert_eq!(short, general, "{line}");
        accepted += usize::from(general.is_some());
    }
    assert!(accepted > 7000, "only {accepted} lines were valid");
}
