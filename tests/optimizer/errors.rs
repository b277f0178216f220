//! Input that is refused, with its line, column and cause, and input just within the limits.

use ptx_opt::syntax::MAX_NESTING;
use ptx_opt::{ErrorKind, MAX_INPUT_BYTES, Optimizer, Options, PARALLEL_BYTES, validate};

use crate::support::{output, sm_90};

const HEADER: &str = ".version 8.0\n.target sm_80\n";

/// A module with `body` on line 4.
fn module(body: &str) -> String {
    format!("{HEADER}.entry k() {{ .reg .b32 %r<4>; .reg .f32 %f; .reg .b64 %rd; .reg .pred %p;\n{body}\n}}\n")
}

/// Checks that validating and optimizing fail alike.
#[track_caller]
fn is_refused(source: impl AsRef<[u8]>, place: &str, cause: &str) {
    let error = validate(source.as_ref()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Input);
    assert!(error.to_string().starts_with(&format!("{place}: ")) && error.message.contains(cause), "{error}");
    assert_eq!(Optimizer::new(&Options::default()).unwrap().optimize(source.as_ref()).unwrap_err(), error);
}

#[test]
fn a_malformed_statement_is_named_by_line_and_column() {
    for (body, place, cause) in [
        ("add.s32 %r1, %r2 %r3;", "4:18", "expected `,` or `;`, found `%r3`"),
        ("add.s32 %r1, %r2, ;", "4:19", "expected an operand"),
        ("add.s32 %r1, %r2, %r3\nret;", "5:1", "expected `,` or `;`"),
        ("ld.global.b32 %r1, [%rd;", "4:24", "expected"),
        ("mov.b32 %r1, 1/0;", "4:15", "cannot take these constants"),
        ("\tmov.b32 %r1, `1`;", "4:15", "unexpected character"),
        ("#define N 4", "4:1", "no preprocessor directives"),
        (";", "4:1", "found `;`"),
    ] {
        is_refused(module(body), place, cause);
    }
}

#[test]
fn names_and_operands_are_checked() {
    for (body, place, cause) in [
        ("mov.b32 %r4, 0;", "4:9", "`%r4` is not declared"),
        ("{ .reg .b32 inner; } mov.b32 %r1, inner;", "4:35", "`inner` is not declared"),
        ("bra INSIDE; { INSIDE: }", "4:5", "`INSIDE` is not declared"),
        ("TWICE: TWICE:", "4:8", "defined twice"),
        ("@%r1 ret;", "4:2", "not a declared predicate"),
        ("add.s32 %r1, %r2;", "4:1", "needs 3 operands, not 2"),
        ("add.s32 %r1, %r2, %rd;", "4:19", "does not fit .s32"),
        ("add.s32 %f, %r2, %r3;", "4:9", "does not fit .s32"),
        ("add.s32 1, %r2, %r3;", "4:9", "must be a register"),
        ("ld.global.b32 %r1, %rd;", "4:20", "must be an address"),
    ] {
        is_refused(module(body), place, cause);
    }
}

#[test]
fn validating_holds_instructions_against_the_version_and_target() {
    let error = validate(module("add.f32x2 %rd, %rd, %rd;").as_bytes()).unwrap_err().to_string();
    assert!(error.starts_with("4:1: `add.f32x2` needs") && error.ends_with("has PTX 8.0 and sm_80"), "{error}");
}

#[test]
fn a_file_that_is_not_ptx_is_told_what_it_is() {
    let utf16 = |bytes: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    is_refused("", "1:1", "does not start with `.version`");
    is_refused("__global__ void k() {}", "1:1", "does not start with `.version`");
    is_refused(".version 8.0\n", "1:13", "no `.target`");
    is_refused(b"\x7fELF\x02\x01\x01\x33", "1:1", "cubin");
    is_refused(b"\x50\xed\x55\xba\x01\x00", "1:1", "fatbin");
    is_refused(utf16(u16::to_le_bytes, HEADER), "1:1", "UTF-16");
    is_refused(utf16(u16::to_be_bytes, &format!("\u{feff}{HEADER}")), "1:1", "UTF-16");
}

#[test]
fn validating_finds_a_function_that_is_defined_twice() {
    let module = format!("{HEADER}.func f();\n.func f() {{ ret; }}\n");
    assert_eq!(validate(module.as_bytes()), Ok(()));
    let error = validate((module + ".func f() { ret; }").as_bytes()).unwrap_err();
    assert_eq!(error.to_string(), "5:7: `f` is defined twice");
}

#[test]
fn a_truncated_file_is_called_so() {
    is_refused(format!("{HEADER}.entry k() {{\n  ret;"), "4:7", "block opened on line 3; is the file truncated?");
    is_refused(format!("{HEADER}  /* unfinished"), "3:3", "is the file truncated?");
    is_refused(format!("{HEADER}.file 1 \"unfinished"), "3:9", "is the file truncated?");
    is_refused(format!("{HEADER}.global .b32 one"), "3:17", "is the file truncated?");
}

#[test]
fn no_cut_within_a_function_goes_unnoticed() {
    let whole = sm_90().module("{ bfe.u32 %d, %a, (1+2), 5; } /* } */ .pragma \"}\";");
    for end in whole.find("data)").unwrap()..whole.rfind('}').unwrap() {
        let error = validate(&whole.as_bytes()[..end]).expect_err(&whole[..end]);
        assert!(error.position.is_some(), "{error}");
    }
}

#[test]
fn nesting_is_limited_and_overflows_no_stack() {
    let nest =
        |open: &str, inner: &str, close: &str, depth| [&open.repeat(depth), inner, &close.repeat(depth)].concat();
    let shapes = |depth| {
        [
            module(&nest("{", "bfe.u32 %r1, %r2, 3, 5;", "}", depth)),
            module(&format!("bfe.u32 %r1, %r2, {}, 5;", nest("(", "3", ")", depth))),
            module(&format!("bfe.u32 %r1, %r2, {}, 5;", nest("~", "3", "", depth & !1))),
            module("bfe.u32 %r1, %r2, 3, 5;") + &format!(".global .b32 deep[1] = {};", nest("{", "1", "}", depth)),
        ]
    };
    for source in shapes(MAX_NESTING - 2) {
        let small_stack = std::thread::Builder::new().stack_size(512 << 10);
        let output = small_stack.spawn(|| output(source)).unwrap().join().unwrap();
        assert!(!String::from_utf8(output).unwrap().contains("bfe"));
    }
    for source in shapes(MAX_NESTING + 2).into_iter().chain(shapes(1_000_000)) {
        assert_eq!(validate(source.as_bytes()).unwrap_err().message, "nesting is deeper than the limit of 1000");
    }
}

#[test]
fn input_is_limited_to_a_gibibyte() {
    // Zeroed pages that nothing reads cost no memory.
    is_refused(vec![0; MAX_INPUT_BYTES + 1], "1:1", "larger than the limit of 1 GiB");
}

#[test]
fn a_huge_register_range_costs_nothing() {
    let source = module(".reg .b32 %big<2000000000>; bfe.u32 %big1999999999, %big7, 3, 5;");
    assert!(String::from_utf8(output(source)).unwrap().contains("and.b32 %big1999999999,"));
}

#[test]
fn of_many_errors_the_first_is_reported_however_the_threads_run() {
    let function = |index| format!(".func f{index}() {{ {} }}\n", if index < 5000 { "ret;" } else { "bra NOWHERE;" });
    let source = HEADER.to_owned() + &(0..10_000).map(function).collect::<String>();
    assert!(source.len() > PARALLEL_BYTES);
    is_refused(source, "5003:21", "`NOWHERE` is not declared");
}

#[test]
fn a_formal_starts_with_its_space() {
    is_refused(format!("{HEADER}.entry k(.loc .param .u64 a) {{ ret; }}"), "3:10", "expected `.param` or `.reg`");
}

#[test]
fn arithmetic_with_several_operands_in_one_position_is_left_alone() {
    for operand in ["{%r0, %r1, %r2, %r3}", "[%r0, %r1, %r2]", "%r0|%p"] {
        let source =
            module(&format!("add.f32 %r1, %r2, {operand}; ex2.approx.f32 %r0, %r1;")).replace(".reg .f32", ".reg .b32");
        assert_eq!(output(&source), source.as_bytes());
    }
}

#[test]
fn an_edited_instruction_that_the_target_never_had_is_the_input_s_fault() {
    let source = module("selp.b32 %r2, 16, 0, %p; cp.async.cg.shared.global [%r1], [%rd], 16, %r2;");
    is_refused(source.replace("sm_80", "sm_75"), "4:26", "needs");
}

#[test]
fn a_mov_whose_parts_do_not_fill_its_word_is_left_alone() {
    let source =
        module("{ .reg .b16 %h; mov.b32 %r1, {%h, %r2, %r3}; and.b32 %r0, %r1, 255; }").replace(".f32", ".b32");
    assert_eq!(output(&source), source.as_bytes());
}
