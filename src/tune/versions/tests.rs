//! Each guess beside the hazards that must keep it from firing. `verify` runs the copy and the fallback of each output.

use super::kernel::Kernel;
use super::splice::Copier;
use crate::cuda::rounding::Cause;
use crate::cuda::{Baseline, Ptxas};
use crate::edit::{Optimized, RuleId};
use crate::passes::specialize::{Fact, GUARDED_COPY, Source, Version, Word, guesses};
use crate::syntax::Module;
use crate::verify::{Settings, Verdict, verify};
use crate::{Optimizer, Options};

const NARROW: [&str; 2] = ["fits 30", "fits 20"];

/// `%i` is the thread's index, `%at` its 16 bytes of `%p`, and `%x` is stored at the end.
fn kernel(directives: &str, body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64
.extern .func __assertfail(.param .b64 message);
.visible .entry k(.param .u64 p, .param .u64 q, .param .u64 size, .param .u32 n){directives}\n{{
.reg .b32 %i, %x, %n, %step, %r<9>;\n.reg .b64 %p, %q, %size, %at, %d<9>;\n.reg .pred %c;
ld.param.u64 %p, [p];\nld.param.u64 %q, [q];\nld.param.u64 %size, [size];\nld.param.u32 %n, [n];
mov.u32 %r0, %ctaid.x;\nmov.u32 %r1, %ntid.x;\nmov.u32 %r2, %tid.x;\nmad.lo.s32 %i, %r0, %r1, %r2;
mov.u32 %r3, %nctaid.x;\nmul.lo.s32 %step, %r1, %r3;\nmov.b32 %x, 0;\nmul.wide.u32 %at, %i, 16;\nadd.s64 %at, %p, %at;
{body}\nst.global.u32 [%q], %x;\nret;\n}}\n"
    )
}

/// The module with a copy for the version that is `chosen` from the kernel's guesses.
fn with_copy(ptx: &str, chosen: impl Fn(Vec<Fact>) -> Version) -> (Version, Optimized<'_>) {
    let optimizer = Optimizer::new(&Options::default()).unwrap();
    let rule = RuleId(optimizer.rules().iter().position(|rule| rule.name() == GUARDED_COPY).unwrap() as u16);
    let (copier, module) = (Copier { pipeline: &optimizer.pipeline, rule }, Module::parse(ptx.as_bytes()).unwrap());
    let general = optimizer.optimize(ptx.as_bytes()).unwrap();
    let kernel = Kernel { module: &module, general: &general, index: 0, words: Vec::new() };
    let facts = guesses(&kernel.written().unwrap(), &kernel.optimized(&copier).unwrap()).into_keys();
    let version = chosen(facts.collect());
    let mut output = general.clone();
    output.functions[0].edits = kernel.edits(&[(&copier, version.clone())]).unwrap();
    (version, output)
}

/// The facts and the code of a copy for the guesses whose words contain one of `wanted`.
fn copy(ptx: &str, wanted: &[&str]) -> (String, String) {
    let is_wanted = |fact: &Fact| wanted.iter().any(|words| fact.to_string().contains(words));
    let (version, output) =
        with_copy(ptx, |facts| Version { facts: facts.into_iter().filter(is_wanted).collect(), ..Version::default() });
    let text = output.to_vec();
    Ptxas::find(None).unwrap().assemble(&text).unwrap();
    let verdict = verify(ptx.as_bytes(), &text, Settings::default()).unwrap().remove(0).verdict;
    // Without a test, the fallback cannot run.
    let is_same = verdict == Verdict::Same || verdict == Verdict::PartlyRun && version.facts.is_empty();
    assert!(is_same, "{verdict:?}\n{}", String::from_utf8_lossy(&text));
    let edits = output.functions[0].edits.iter();
    let code = edits.map(|edit| &edit.text).find(|text| text.contains("a copy for launches")).unwrap();
    (version.to_string(), code.clone())
}

#[test]
fn sizes_are_narrow_but_pointers_and_keys_are_not() {
    let divides = "cvt.u64.u32 %d0, %i;\ndiv.s64 %d1, %d0, %size;\ncvt.u32.u64 %x, %d1;";
    let (facts, code) = copy(&kernel("", divides), &["parameter"]);
    assert!(facts.starts_with("parameter 2 fits 30 bits") && !code.contains("div.s64"), "{facts}{code}");
    let compares_pointers = "setp.lt.u64 %c, %at, %q;\n@%c ld.global.u32 %x, [%at];";
    let hashes =
        "mul.hi.u32 %x, %i, %n;\nxor.b64 %d0, %size, %at;\nmul.lo.s64 %d1, %size, %d0;\nst.global.u64 [%at], %d1;";
    for body in [compares_pointers, hashes] {
        assert_eq!(copy(&kernel("", body), &["parameter"]).0, "");
    }
}

#[test]
fn a_power_of_two_divides_by_shifts_whatever_the_sign_of_the_dividend() {
    for operation in ["div.u", "rem.u", "div.s", "rem.s"] {
        let narrow = format!("ld.global.u32 %r4, [%at];\nshr.u32 %r5, %n, 1;\n{operation}32 %x, %r4, %r5;");
        let wide = format!("ld.global.u64 %d0, [%at];\n{operation}64 %d1, %d0, %size;\nst.global.u64 [%at], %d1;");
        for (body, divisor) in [(narrow, "(parameter 3 >> 1)"), (wide, "parameter 2")] {
            let (facts, code) = copy(&kernel("", &body), &["power"]);
            assert_eq!(facts, format!("{divisor} is a power of two"));
            assert!(!code.contains(operation) && !code.contains("rcp"), "{code}");
        }
    }
    let loaded = "ld.global.u32 %r4, [%p];\ndiv.u32 %x, %i, %r4;";
    assert_eq!(copy(&kernel("", loaded), &["power"]).0, "");
}

#[test]
fn a_grid_that_covers_the_size_makes_one_trip() {
    let grid_loop = |start: &str, test: &str| {
        let body = format!(
            "{start}\nNEXT:\nld.global.u32 %r5, [%at];\nadd.s32 %x, %x, %r5;\nadd.s64 %at, %at, 4;\n{test}\n@%c bra NEXT;"
        );
        copy(&kernel("", &body), &["fits 20", "at most"]).1.contains("bra NEXT")
    };
    let (step, first) = ("add.s32 %r4, %r4, %step;", "mov.b32 %r4, %i;");
    assert!(!grid_loop(first, &format!("{step}\nsetp.lt.s32 %c, %r4, %n;")));
    assert!(!grid_loop(first, &format!("{step}\ncvt.u64.u32 %d0, %r4;\nsetp.gt.u64 %c, %size, %d0;")));
    let next = "add.s32 %r6, %r0, %r3;\nmad.lo.s32 %r4, %r6, %r1, %r2;";
    assert!(!grid_loop(next, &format!("setp.lt.u32 %c, %r4, %n;\n{step}")));
    // The bound is included, the start may be negative, and the test is of the old index.
    assert!(grid_loop(first, &format!("{step}\nsetp.le.s32 %c, %r4, %n;")));
    assert!(grid_loop("sub.s32 %r4, %i, 5;", &format!("{step}\nsetp.lt.s32 %c, %r4, %n;")));
    assert!(grid_loop(first, &format!("setp.lt.u32 %c, %r4, %n;\n{step}")));
}

#[test]
fn a_whole_tile_needs_no_masks() {
    let tile = |directives, offset: &str| {
        let body = format!(
            "shl.b32 %r4, %r0, 8;\nand.b32 %r5, %r2, 127;\nor.b32 %r6, %r4, %r5;\nadd.s32 %r7, %r6, {offset};
setp.lt.s32 %c, %r7, %n;\n@%c ld.global.u32 %x, [%at];"
        );
        copy(&kernel(directives, &body), &["at most"])
    };
    let (facts, code) = tile(" .reqntid 128", "128");
    assert_eq!(facts, "(the block's x << 8) + 256 is at most parameter 3");
    assert!(!code.contains("setp.lt"), "{code}");
    assert_eq!([tile(" .reqntid 128", "-1").0, tile("", "128").0], ["", ""]);
}

#[test]
fn a_decided_test_that_reaches_a_float_is_made_again() {
    let body = "and.b32 %r4, %r2, 127;\nsetp.lt.s32 %c, %r4, %n;\nselp.b32 %r5, 3, 7, %c;\ncvt.rn.f32.u32 %r6, %r5;
ld.global.u32 %r7, [%at];\ndiv.full.f32 %x, %r7, %r6;";
    let (facts, code) = copy(&kernel(" .reqntid 128", body), &["at least"]);
    assert!(facts == "parameter 3 is at least 128" && code.contains("setp.lt"), "{facts}{code}");
}

#[test]
fn a_copy_fails_the_rounding_check_if_ptxas_may_fold_some_trips_of_a_loop() {
    let ptxas = Ptxas::find(None).unwrap().with_line_tables();
    // `%r4` is `first` on the first trip, and `next` on the others. The copy knows that `%n` is 4.
    let verdict = |[first, next]: [&str; 2], work: &str, trips: &str| {
        let body = format!(
            "ld.global.b32 %r6, [%at];\nmov.b32 %r4, {first};\nmov.b32 %r8, 0;\nmov.b32 %x, 0f3DCCCCCD;
NEXT:\nld.global.v2.b32 {{%r6, %r7}}, [%at+8];\n{work}\nmov.b32 %r4, {next};
add.s64 %at, %at, 8;\nadd.s32 %r8, %r8, 1;\nsetp.lt.u32 %c, %r8, {trips};\n@%c bra NEXT;"
        );
        let (ptx, n) = (kernel("", &body), Word { source: Source::Parameter(3, 0), width: 32 });
        let (_, output) = with_copy(&ptx, |_| Version { words: [(n, 4)].into(), ..Version::default() });
        let (_, differences) = Baseline::new(&ptxas, &output).unwrap().check(&output, |_| true).unwrap();
        differences.first().map(|difference| difference.cause)
    };
    let divides = "cvt.rn.f32.u32 %r5, %r4;\ndiv.full.f32 %r5, %r7, %r5;\nadd.rn.f32 %x, %x, %r5;";
    let scales = "cvt.rn.f32.u32 %r5, %r4;\nmul.f32 %r5, %r5, 0f3DCCCCCD;\nadd.f32 %x, %x, %r5;";
    let weighs = "mul.f32 %r5, %r6, %r7;\nmul.f32 %r5, %r5, %r4;\nadd.f32 %x, %x, %r5;";
    for (work, cause) in [(divides, Cause::Folding), (scales, Cause::Fusion)] {
        assert_eq!(verdict(["%n", "%r6"], work, "4"), Some(cause), "an argument on the first trip");
        assert_eq!(verdict(["%r6", "%n"], work, "4"), Some(cause), "an argument on the others");
        assert_eq!(verdict(["3", "%r6"], work, "%n"), Some(cause), "a literal, in a loop that now unrolls");
        assert_eq!(verdict(["%r6", "%r6"], work, "%n"), None);
    }
    assert_eq!(verdict(["0f3F800000", "%r6"], weighs, "%n"), Some(Cause::Fusion));
    assert_eq!(verdict(["%r6", "%r6"], weighs, "%n"), None);
    let carries = "mul.f32 %r5, %r6, %r7;\nadd.f32 %r5, %r5, %r4;\nadd.rn.f32 %x, %x, %r5;\nmul.f32 %r7, %r7, %r7;";
    assert_eq!(verdict(["%r6", "%r7"], carries, "%n"), Some(Cause::Fusion), "two products, and one goes round");
}

#[test]
fn aligned_neighbours_merge_unless_something_may_come_between_them() {
    let vectors = |body: &str| copy(&kernel("", body), &["multiple"]).1.matches(".v2.").count();
    let stores =
        |first, between| format!("st.global.u32 [%at+{first}], %i;\n{between}\nst.global.u32 [%at+{}], %n;", first + 4);
    let loads =
        |between| format!("ld.global.u32 %r4, [%at+4];\n{between}\nld.global.u32 %r5, [%at];\nsub.s32 %x, %r4, %r5;");
    assert_eq!([vectors(&stores(8, "")), vectors(&loads(""))], [1, 1]);
    assert_eq!(vectors(&stores(0, "st.global.u32 [%at+12], 1;\nadd.s32 %i, %i, 1;")), 1);
    assert_eq!(vectors(&stores(4, "")), 0, "not aligned");
    for between in
        ["st.global.u32 [%q], 1;", "st.global.u8 [%at+1], 1;", "bar.sync 0;", "ld.volatile.global.u32 %r6, [%q];"]
    {
        assert_eq!([vectors(&stores(0, between)), vectors(&loads(between))], [0, 0], "{between}");
    }
    assert_eq!(vectors(&stores(0, "ld.global.u32 %x, [%q];")), 0);
    assert_eq!(vectors(&stores(0, "").replacen("st.", "setp.eq.u32 %c, %n, 1;\n@%c st.", 1)), 0);
}

#[test]
fn a_stride_must_be_a_multiple_too() {
    let body = "mul.lo.s32 %r4, %i, %n;\nmul.wide.u32 %d0, %r4, 4;\nadd.s64 %d1, %p, %d0;
st.global.u32 [%d1], %i;\nst.global.u32 [%d1+4], %r0;";
    let (facts, code) = copy(&kernel("", body), &["multiple"]);
    assert!(
        facts == "parameter 0 is a multiple of 16, parameter 3 is a multiple of 4" && code.contains(".v2."),
        "{code}"
    );
    assert!(!copy(&kernel("", body), &["multiple of 16"]).1.contains(".v2."));
}

#[test]
fn a_thread_leaves_on_a_rare_path_only_before_its_first_effect_and_without_barriers() {
    let bypass = "ld.global.u64 %d0, [%at];\nld.global.u64 %d1, [%at+8];\nor.b64 %d2, %d0, %d1;
and.b64 %d3, %d2, 0xffffffff00000000;\nsetp.eq.b64 %c, %d3, 0;\n@%c bra SHORT;
div.u64 %d4, %d0, %d1;\ncvt.u32.u64 %x, %d4;\nbra DONE;
SHORT:\ncvt.u32.u64 %r4, %d0;\ncvt.u32.u64 %r5, %d1;\ndiv.u32 %x, %r4, %r5;\nDONE:";
    let assertion = "ld.global.u32 %x, [%at];\nsetp.lt.u32 %c, %x, %n;\n@%c bra DONE;
{\n.param .b64 message;\nst.param.b64 [message], %size;\ncall.uni __assertfail, (message);\n}\nDONE:";
    for (path, rare) in [(bypass, "div.u64"), (assertion, "call.uni")] {
        let keeps = |body: String| copy(&kernel("", &body), &[&NARROW[..], &["assertion"]].concat()).1.contains(rare);
        assert!(!keeps(path.into()));
        assert!(keeps(format!("red.global.add.u32 [%q], 1;\n{path}")));
        assert!(keeps(format!("{path}\nbar.sync 0;")));
    }
}
