//! Bytes that no rule rewrote come out unchanged, and new lines look like their neighbours.

use crate::support::{assemble, output};

const HEADER: &str = ".version 8.0\n.target sm_80\n.file 1 \"a.cu\"\n.func (.reg .b32 d) f(.reg .b32 a)\n{\n";

/// A function whose temporary is declared already, so that only `body` changes.
fn module(body: &str) -> String {
    format!("{HEADER}\t.reg .b32 t;\n{body}\tret;\n}}\n")
}

#[track_caller]
fn becomes(before: &str, after: &str) {
    assert_eq!(String::from_utf8(output(before)).unwrap(), after);
    assemble(after.as_bytes());
}

#[track_caller]
fn body_becomes(before: &str, after: &str) {
    becomes(&module(before), &module(after));
}

/// A module with a field to expand, and the same after that. `indent` and `gap` stand before and after each mnemonic.
fn expansion(indent: &str, gap: &str) -> [String; 2] {
    let line = |statement: &str| format!("{indent}{}\n", statement.replacen(' ', gap, 1));
    let (own, fresh) = (format!("{indent}.reg .b32 t;\n"), format!("{indent}.reg .b32 %opt_r<1>;\n"));
    [
        [HEADER, &own, &line("bfe.u32 d, a, 3, 5;"), "}\n"].concat(),
        [HEADER, &fresh, &own, &line("shr.u32 %opt_r0, a, 3;"), &line("and.b32 d, %opt_r0, 31;"), "}\n"].concat(),
    ]
}

#[test]
fn new_lines_copy_the_indentation_and_the_gap() {
    for (indent, gap) in [("\t", " \t"), ("  ", " "), ("", "\t\t"), ("\t  ", "    ")] {
        let [before, after] = expansion(indent, gap);
        becomes(&before, &after);
    }
}

#[test]
fn new_lines_copy_the_line_end() {
    for end in ["\r\n", "\r"] {
        let [before, after] = expansion("\t", " ").map(|text| text.replace('\n', end));
        becomes(&before, &after);
    }
}

#[test]
fn a_missing_final_newline_stays_missing() {
    let [before, after] = expansion("\t", " ");
    becomes(before.trim_end(), after.trim_end());
}

#[test]
fn the_library_keeps_a_byte_order_mark_a_final_nul_and_comments_in_any_encoding() {
    for (prefix, suffix) in [(&b"\xef\xbb\xbf"[..], &b"\0"[..]), (b"// caf\xe9\n", b"/* \xff\xfe\x80 */")] {
        let [before, after] = expansion("\t", " ").map(|text| [prefix, text.as_bytes(), suffix].concat());
        assert_eq!(output(before), after);
    }
}

#[test]
fn a_comment_in_any_encoding_survives_within_a_rewritten_statement() {
    let latin1 = |text: String| text.bytes().map(|byte| if byte == b'?' { 0xe9 } else { byte }).collect::<Vec<_>>();
    let before = latin1(module("\tbfe.u32 d, /* ? */ a, 0, 5; // ?\n"));
    assert_eq!(output(before), latin1(module("\t /* ? */ and.b32 d, a, 31; // ?\n")));
}

#[test]
fn a_dead_producer_takes_its_line_along_but_no_comment_label_or_neighbour() {
    let (ceiling, saturate) = ("\tmin.f32 d, t, 1.0;\n", "\tcvt.sat.f32.f32 d, a;\n");
    for (floor, left) in [
        ("\tmax.f32 t, a, 0.0; \t\n", ""),
        ("\tmax.f32 t, a, 0.0;\r\n", ""),
        ("\tmax.f32 t,\n\t\ta, 0.0;\n", ""),
        ("\tmax.f32 t, a, 0.0; // floor\n", "\t // floor\n"),
        ("START: max.f32 t, a, 0.0;\n", "START: \n"),
        ("\tmembar.gl; max.f32 t, a, 0.0; membar.cta;\n", "\tmembar.gl;  membar.cta;\n"),
        ("\tmax.f32 t, // first\n\ta, /* second */ 0.0;\n", "\t // first\n\t /* second */ \n"),
    ] {
        body_becomes(&[floor, ceiling].concat(), &[left, saturate].concat());
    }
}

#[test]
fn code_in_comments_and_strings_is_not_code() {
    let inert =
        "\t// bfe.u32 d, a, 0, 1; } /* \\\n\t/* .reg .f32 x; \" // { */\n\t.pragma \"bfe.u32 d, a, 0, 1; /* }\\\";\n";
    let [before, after] =
        ["bfe.u32 d, a, 0, 5;", "and.b32 d, a, 31;"].map(|code| module(&format!("{inert}\t{code}\n")));
    assert_eq!(String::from_utf8(output(before)).unwrap(), after);
}

#[test]
fn a_replacement_stands_under_the_loc_of_what_it_replaces() {
    body_becomes(
        "\t.loc 1 7 3\n\tmax.f32 t, a, 0.0;\n\t.loc 1 8 3\n\tmin.f32 d, t, 1.0;\n\t.loc 1 9 3\n",
        "\t.loc 1 7 3\n\t.loc 1 8 3\n\tcvt.sat.f32.f32 d, a;\n\t.loc 1 9 3\n",
    );
    body_becomes("\t.loc 1 7 3 bfe.u32 d, a, 0, 5;\n", "\t.loc 1 7 3 and.b32 d, a, 31;\n");
}

#[test]
fn statements_that_share_a_line_go_on_sharing_it() {
    becomes(
        ".version 8.0 .target sm_80 .func (.reg .b32 d) f(.reg .b32 a) { bfe.u32 d, a, 3, 5; ret; }",
        ".version 8.0 .target sm_80 .func (.reg .b32 d) f(.reg .b32 a) { .reg .b32 %opt_r<1>; \
         shr.u32 %opt_r0, a, 3; and.b32 d, %opt_r0, 31; ret; }",
    );
}
