//! The statements that random functions are made of.
//!
//! `(a|b)` is either word. `$p`, `$h`, `$r` and `$d` read a predicate or a register of 16, 32 or 64 bits, and with `=`
//! in place of `$` write one. With `#` an integer may stand in, and with `~` a float. `^` is a shift count, `#c` a
//! small constant, `#x` a `prmt` selector and `+@` an offset. Throughout one line, `N` is one width, `n` its letter, and
//! `T` one sign.

/// Give a register its first value, often with some bits known.
pub const SOURCES: [&[&str]; 4] = [
    &["setp.(lt|ge|eq|ne).TN =p, $n, #n;"],
    &["ld.global.(b16|b16|u8|s8) =h, [%in+@];", "mov.b16 =h, #h;"],
    &[
        "ld.global.b32 =r, [%in+@];",
        "ld.global.(b32|u8|s8|u16|s16) =r, [%in+@];",
        "mov.u32 =r, (%tid.x|%tid.x|%tid.y|%ntid.x|%ntid.y|%ctaid.x|%ctaid.y|%nctaid.x|%laneid);",
    ],
    &["ld.global.(b64|b64|u32|s32|u16) =d, [%in+@];", "cvt.T64.T32 =d, $r;"],
];

/// Rules look through these to their source.
pub const DERIVATIONS: &[&str] = &[
    "cvt.T64.T32 =d, $r;",
    "cvt.T64.T32 =d, $r;",
    "mul.wide.T32 =d, $r, #c;",
    "mov.b64 =d, {$r, 0};",
    "cvt.u16.u32 =h, $r;",
    "(shl.b|shr.u|shr.s)32 =r, $r, (8|16|24);",
    "(and.b|add.s)32 =r, $r, #r;",
];

pub const INTEGER: &[&str] = &[
    "(add|add|sub|mul.lo|mul.hi|min|max).TN =n, $n, #n;",
    "(add|sub).TN =n, #n, $n;",
    "(div|rem).TN =n, $n, #n;",
    "mad.(lo|lo|hi).TN =n, $n, #n, #n;",
    "(and|and|or|xor).bN =n, $n, #n;",
    "(and|or|xor).b32 =r, $r, #r;",
    "(not.b|neg.s|abs.s|cnot.b)N =n, $n;",
    "(shl.b|shr.u|shr.s)N =n, $n, ^;",
    "(shl.b|shr.u|shr.s)32 =r, $r, (8|16|24|31);",
    "mov.bN =n, #n;",
    "mov.u32 =r, $r+#c;",
    "mul.wide.T32 =d, $r, #r;",
    "mul.wide.T16 =r, $h, #h;",
    "mad.wide.T32 =d, $r, #r, $d;",
    "cvt.T64.T32 =d, $r;",
    "cvt.T32.T64 =r, $d;",
    "cvt.T(32|32|16|8).(u|s)(8|16|32) =r, $r;",
    "cvt.T32.T(8|16) =r, $h;",
    "cvt.T16.(u|s)N =h, $n;",
    "cvt.TN.(u|s)(8|16) =n, $h;",
    "cvt.sat.T(8|16).s32 =r, $r;",
    "mov.b32 =r, {#h, #h};",
    "mov.b64 =d, {#r, #r};",
    "mov.b32 {=h, =h}, $r;",
    "mov.b64 {=r, =r}, $d;",
    "mov.b64 {_, =r}, $d;",
    "prmt.b32 =r, $r, #r, #x;",
    "bfe.T32 =r, $r, ^, ^;",
    "bfe.T64 =d, $d, ^, ^;",
    "bfi.b32 =r, $r, #r, ^, ^;",
    "shf.(l|r).(wrap|clamp).b32 =r, $r, $r, ^;",
    "lop3.b32 =r, $r, #r, $r, (0xca|0x96|0xe8|0x80|0xfe|0x1b);",
    "(popc|clz|brev).b32 =r, $r;",
    "dp4a.T32.T32 =r, $r, #r, #r;",
    "selp.bN =n, #n, #n, $p;",
    "setp.(eq|ne|lt|le|gt|ge).TN =p, $n, #n;",
    "setp.(eq|ne|lt|ge).(and|or|xor).TN =p|=p, $n, #n, (!|)$p;",
    "(and|or|xor).pred =p, $p, $p;",
    "(not|mov).pred =p, $p;",
    "(add|sub).cc.u32 =r, $r, #r;\n(addc|subc)(.cc|).u32 =r, $r, #r;",
    "(add.cc|addc).u32 =r, $r, #r;",
    "ld.global.(u8|s8|u16|s16) =n, [%in+@];",
    "mul.wide.T32 %a, $r, 4;\nadd.s64 %a, %in, %a;\nld.global.b32 =r, [%a+@];",
    "add.s64 %a, %out, $d;\nst.global.bN [%a+@], $n;",
    "st.shared.b32 [tile+(0|4)], $r;\nld.shared.(b32|u8|s16) =r, [tile+(0|4)];",
];

pub const FLOAT: &[&str] = &[
    "(add|sub|mul)(|.rn|.rn|.rz)(|||.ftz)(||||.sat).f32 =r, $r, ~r;",
    "(add|sub|mul)(|.rn|.rm).f64 =d, $d, ~d;",
    "mul.f32 =r, $r, ~r;",
    "add.f32 =r, $r, ~r;",
    "fma.rn(||.ftz).f32 =r, $r, ~r, ~r;",
    "div.(rn|full|approx).f32 =r, ~r, ~r;",
    "(min|max)(||.ftz)(||.NaN).f32 =r, $r, ~r;",
    "(min|max).f64 =d, $d, ~d;",
    "(neg|abs)(||.ftz).f32 =r, $r;",
    "copysign.f32 =r, $r, ~r;",
    "(ex2|lg2|rsqrt|sqrt|rcp).approx(||.ftz).f32 =r, $r;",
    "(add|sub|mul)(|.rn).(f16|bf16) =h, $h, $h;",
    "(add|mul|min|max).(f16x2|bf16x2) =r, $r, $r;",
    "(add|mul)(|.rn|.rz).f32x2 =d, $d, $d;",
    "cvt.f32.(f16|bf16) =r, $h;",
    "cvt.(rn|rn|rz).(f16|bf16).f32 =h, $r;",
    "cvt.(rn|rz).(f16x2|bf16x2).f32 =r, $r, $r;",
    "cvt.f64.f32 =d, $r;",
    "cvt.rn.f32.f64 =r, $d;",
    "cvt.(sat|rni|rzi).f32.f32 =r, $r;",
    "cvt.(rni|rzi).T32.f32 =r, $r;",
    "cvt.rn.f32.TN =r, $n;",
    "cvt.rn.satfinite.e4m3x2.f32 =h, ~r, ~r;",
    "setp.(lt|ge|eq|neu|gtu|nan).f32 =p, $r, ~r;",
    "setp.(lt|ge|neu).f64 =p, $d, ~d;",
    "selp.f32 =r, ~r, ~r, $p;",
];

/// What compilers seldom write: typed, byte and vector registers, rare instructions, and values that change by themselves.
pub const ODDITIES: &[&str] = &[
    "mov.b32 %float, $r;\n(shr.b|and.b)32 =r, %float, (8|16|255);",
    "(shl|or).b32 %float, $r, 16;\n(neg|abs|cvt.sat.f32).f32 =r, %float;",
    "mov.b32 %float, $r;\nmov.b32 {=h, =h}, %float;",
    "cvt.rn.f16.f32 %half, $r;\ncvt.f32.f16 =r, %half;",
    "(and|shr).b32 %signed, $r, #c;\ncvt.T64.T32 =d, %signed;",
    "cvt.T8.u32 %byte, $r;\ncvt.(u|s)N.T8 =n, %byte;",
    "ld.global.T8 %byte, [%in+@];\ncvt.(u|s)N.(u|s)8 =n, %byte;",
    "mov.b32 {%byte, _, _, _}, $r;\ncvt.T32.T8 =r, %byte;",
    "(and.b|shr.u|add.s)32 %pair.(x|y), $r, #c;",
    "(and.b|shr.u|shl.b|rem.u)32 =r, %pair.(x|y|r|g), #c;",
    "cvt.T64.T32 =d, %pair.(x|y);",
    "ld.global.v2.b32 %pair, [%in+@];",
    "st.global.v2.b32 [%out+@], %pair;",
    "mov.b64 =d, %pair;",
    "mov.b64 {=h, =h, =h, =h}, $d;",
    "mov.b64 =d, {$h, $h, $h, $h};",
    "ld.global.v2.(u8|s8|s16|b32) {=r, =r}, [%in+@];",
    "st.global.v2.(b8|b16|b32) [%out+@], {$r, $r};",
    "ld.volatile.global.(u8|s8|u16) =n, [%in+@];",
    "st.local.bN [stack], $n;\nld.local.(u8|s8|u16) =n, [stack];",
    "mov.u32 =r, (%clock|%warpid|%smid);",
    "call helper;",
    "shfl.sync.(bfly|down).b32 =r, $r, (1|2|16), 31, -1;",
    "(mul24.lo|mul24.hi|szext.wrap|szext.clamp).T32 =r, $r, ^;",
    "bmsk.(wrap|clamp).b32 =r, ^, ^;",
    "bfind(|.shiftamt).T32 =r, $r;",
    "sad.TN =n, $n, #n, #n;",
    "slct.bN.s32 =n, #n, #n, $r;",
    "set.(lt|eq|ge).(u32|s32|f32).TN =r, $n, #n;",
    "prmt.b32(|.f4e|.rc8) =r, $r, #r, $r;",
    "(add.sat|sub.sat|min.relu|max.relu).s32 =r, $r, #r;",
    "(add|min|max).T16x2 =r, $r, $r;",
    "cvt.pack.sat.T8.s32.b32 =r, $r, $r, #r;",
    "vsub4.T32.T32.T32(|.sat) =r, $r, $r, $r;",
    "mad.(lo|hi).cc.u32 =r, $r, #r, #r;\nmadc.hi.u32 =r, $r, #r, #r;",
];

pub const EFFECTS: &[&str] = &[
    "st.global.bN [%out+@], $n;",
    "st.global.(b8|b16) [%out+@], $n;",
    "st.global.b32 [%out+@], $r;",
    "atom.global.add.u32 =r, [%out+@], $r;",
    "selp.b32 %t, 1, 0, $p;\nst.global.b32 [%out+@], %t;",
];

/// Rules shorten these by what the analyses know, so a wrong fact shows in the store.
pub const PROBES: &[&str] = &[
    "setp.(lt|le|gt|ge|eq).TN %probe, $n, #n;\nselp.b32 %t, 1, 0, %probe;\nst.global.b32 [%out+@], %t;",
    "setp.(lt|le|gt|ge|eq).(u|s)N %probe, $n, #n;\n@%probe st.global.b32 [%out+@], 1;",
    "(min.T|max.T|and.b|div.T|rem.T)32 %t, $r, #r;\nst.global.b32 [%out+@], %t;",
    "(min.T|and.b|div.T|rem.T|mul.lo.T)64 %a, $d, #d;\nst.global.b64 [%out+@], %a;",
    "cvt.s64.s32 %a, $r;\n(shl.b|shr.s)64 %a, %a, ^;\nst.global.b64 [%out+@], %a;",
];

/// Words of a mnemonic that turn a rule's example into a near miss.
pub const NEAR_MISSES: &[[&str; 2]] = &[
    [".s", ".u"],
    [".rn", ".rz"],
    [".rn", ""],
    [".f32", ".ftz.f32"],
    [".f16", ".bf16"],
    [".lt", ".le"],
    [".gt", ".ge"],
    [".eq", ".ne"],
    ["min", "max"],
    ["add", "sub"],
    ["and", "or"],
    ["or", "xor"],
];
