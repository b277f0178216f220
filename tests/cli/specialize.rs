//! Guarded copies under `--tune`. `verify` runs each output on the launches and on others.

use crate::support::Sandbox;
use crate::tune::module;

const COPY: &str = "// ptx-opt: a copy for launches in which";

/// Stores `%x` for each thread. `%i` is its index, `%n` and `%m` are arguments, and `%sizes` points to a table.
fn kernel(declarations: &str, body: &str) -> String {
    module(&[format!(
        ".visible .entry k(.param .u64 out, .param .u64 sizes, .param .u32 n, .param .u32 m)\n{{
.reg .b32 %i, %x, %n, %m, %t<4>;\n.reg .b64 %out, %sizes, %at;\n.reg .pred %p;\n{declarations}
ld.param.u64 %out, [out];\nld.param.u64 %sizes, [sizes];\nld.param.u32 %n, [n];\nld.param.u32 %m, [m];
mov.u32 %t0, %ctaid.x;\nmov.u32 %t1, %ntid.x;\nmov.u32 %t2, %tid.x;\nmad.lo.s32 %i, %t0, %t1, %t2;
{body}\nmul.wide.u32 %at, %i, 4;\nadd.s64 %at, %out, %at;\nst.global.u32 [%at], %x;\nret;\n}}\n"
    )])
}

const DIVIDE: &str = "div.u32 %t0, %i, %n;\nrem.u32 %x, %t0, %m;";
/// Divides `%i` by each of the `%n` sizes in turn, and adds up the remainders.
const OVER_TABLE: &str = "mov.b32 %x, 0;\nmov.b32 %t0, 0;\nmov.b32 %t1, %i;
NEXT:\nmul.wide.u32 %at, %t0, 4;\nadd.s64 %at, %sizes, %at;\nld.global.u32 %t2, [%at];
rem.u32 %t3, %t1, %t2;\nadd.s32 %x, %x, %t3;\ndiv.u32 %t1, %t1, %t2;\nHERE
add.s32 %t0, %t0, 1;\nsetp.lt.u32 %p, %t0, %n;\n@%p bra NEXT;";

fn launch(sizes: &str, n: &str, m: &str) -> String {
    format!("[[launch]]\nkernel = '^k$'\ngrid = ['~4']\nblock = [64]\nargs = ['u32[256]', 'u32[]={sizes}', {n}, {m}]\n")
}

/// Without `launches` there is no launch file. Returns the output, and what each of its copies assumes.
fn tuned(ptx: &str, launches: &[String], options: &str) -> (String, Vec<String>) {
    let sandbox = Sandbox::with_kernels(&[]);
    sandbox.write("k.ptx", ptx);
    sandbox.write("app.toml", launches.concat());
    // These pass some tests and miss a later one.
    sandbox.write("all.toml", [launches.concat(), launch("7,5,2", "3", "7"), launch("7,5,3", "3", "5")].concat());
    let file = if launches.is_empty() { "" } else { " --launches app.toml" };
    sandbox.run(&format!("ptx-opt k.ptx -o out.ptx --tune{file}{options}"), 0);
    sandbox.run("ptx-opt verify k.ptx out.ptx --launches all.toml", 0);
    let output = sandbox.read("out.ptx");
    let copies = output.lines().filter_map(|line| Some(line.trim().strip_prefix(COPY)?.trim().to_owned())).collect();
    (output, copies)
}

#[test]
fn a_copy_tests_the_arguments_that_pay_and_shares_the_variables() {
    let body = format!("{DIVIDE}\nst.shared.u32 [tile], 1;\nbar.sync 0;");
    let (output, copies) = tuned(&kernel(".shared .align 4 .b8 tile[64];", &body), &[launch("1", "100", "24")], "");
    assert_eq!(copies, ["parameter 2 is 100, parameter 3 is 24"]);
    assert_eq!((output.matches("tile[64]").count(), output.matches("bar.sync").count()), (1, 2));
}

#[test]
fn there_is_no_copy_without_a_gain_or_without_the_rule() {
    let launches = [launch("1", "100", "24")];
    assert_eq!(tuned(&kernel("", "add.s32 %x, %n, %m;"), &launches, "").1, [""; 0]);
    assert_eq!(tuned(&kernel("", DIVIDE), &launches, " --ignore specialize").1, [""; 0]);
}

#[test]
fn launches_share_a_copy_and_a_value_that_varies_is_not_assumed() {
    let ptx = kernel("", "div.u32 %t0, %i, %n;\nrem.u32 %t1, %i, %n;\nmul.lo.s32 %t2, %t0, %m;\nadd.s32 %x, %t1, %t2;");
    assert_eq!(tuned(&ptx, &[launch("1", "100", "5"), launch("1", "100", "9")], "").1, ["parameter 2 is 100"]);
    assert_eq!(tuned(&kernel("", DIVIDE), &[launch("1", "100", "'~24'")], "").1, ["parameter 2 is 100"]);
}

#[test]
fn a_loop_over_a_table_is_unrolled_and_each_word_is_tested() {
    let (output, copies) = tuned(&kernel("", &OVER_TABLE.replace("HERE", "")), &[launch("7,5,3", "3", "7")], "");
    assert!(matches!(&copies[..], [copy] if copy.ends_with("parameter 1 points to the recorded sizes")), "{output}");
    assert_eq!((output.matches("ld.global").count(), output.matches("bra NEXT").count()), (4, 1), "{output}");
}

#[test]
fn no_word_of_a_table_folds_after_a_store_or_beside_a_barrier() {
    let launches = [launch("7,5,3", "3", "7")];
    let (output, _) = tuned(&kernel("", &OVER_TABLE.replace("HERE", "st.global.u32 [%out], 1;")), &launches, "");
    assert!(output.matches("ld.global").count() <= 3, "only the first trip's load can fold: {output}");
    let (_, copies) = tuned(&kernel("", &OVER_TABLE.replace("HERE", "bar.sync 0;")), &launches, "");
    assert!(copies.iter().all(|copy| !copy.contains("recorded sizes")));
}

#[test]
fn an_integer_that_becomes_a_float_still_comes_from_its_parameter() {
    let scaled = "cvt.rn.f32.u32 %t1, %i;\ncvt.rn.f32.u32 %t2, %n;\ndiv.full.f32 %t3, %t1, %t2;\nxor.b32 %x, %x, %t3;";
    let (output, copies) = tuned(&kernel("", &format!("{DIVIDE}\n{scaled}")), &[launch("1", "100", "24")], "");
    assert_eq!(copies.len(), 1);
    let conversion = output.lines().find(|line| line.contains("cvt.rn.f32.u32 %t2")).unwrap();
    let source = conversion.trim_end_matches(';').rsplit(' ').next().unwrap();
    assert!(output.contains(&format!("ld.param.u32 {source}, [n];")), "{output}");
}

/// ptxas folds a callee on a constant only if all calls pass it, and with a copy there are two.
#[test]
fn a_callee_is_folded_in_both_versions_or_in_neither() {
    let root = ".func (.reg .b32 y) root(.reg .b32 x) {\nrsqrt.approx.ftz.f32 y, x;\nret;\n}\n.visible .entry";
    for (argument, is_copied) in [("%n", true), ("0x40400000", false)] {
        let body = format!("{DIVIDE}\ncall (%t1), root, ({argument});\nxor.b32 %x, %x, %t1;");
        let (output, copies) =
            tuned(&kernel("", &body).replace(".visible .entry", root), &[launch("1", "100", "24")], "");
        assert_eq!(copies.len(), usize::from(is_copied), "{output}");
        let sandbox = Sandbox::with_kernels(&[]);
        sandbox.write("out.ptx", &output);
        sandbox.run("ptxas -arch=sm_90 out.ptx -o out.cubin && nvdisasm -c out.cubin >out.sass", 0);
        let count = |word| sandbox.read("out.sass").matches(word).count();
        assert_eq!([count("CALL"), count("MUFU.RSQ")], if is_copied { [2, 1] } else { [1, 0] });
    }
}

#[test]
fn a_kernel_that_has_a_copy_gets_no_other() {
    let launches = [launch("1", "100", "24")];
    let (once, _) = tuned(&kernel("", DIVIDE), &launches, "");
    assert_eq!(tuned(&once, &[launch("1", "64", "16")], "").1.len(), 1);
}

#[test]
fn there_is_no_copy_that_would_need_a_second_variable() {
    let (tile, body) = (".shared .align 4 .b8 tile[64];", format!("{DIVIDE}\nst.shared.u32 [tile], 1;"));
    let in_a_scope = kernel(&format!("{{ {tile}"), &body).replace("ret;", "ret; }");
    for ptx in [in_a_scope, kernel(&format!("{{ }} {tile}"), &body)] {
        assert_eq!(tuned(&ptx, &[launch("1", "100", "24")], "").0.matches("tile[64]").count(), 1);
    }
}

/// Stores sixteen words in a row for each thread.
fn row_of_words() -> String {
    let store = |at| format!("add.s32 %x, %i, {at};\nst.global.b32 [%at+{at}], %x;\n");
    let stores: String = (0..64).step_by(4).map(store).collect();
    kernel("", &format!("mul.wide.u32 %at, %i, 64;\nadd.s64 %at, %out, %at;\n{stores}ret;"))
}

#[test]
fn without_a_launch_file_a_copy_is_for_the_guesses_that_pay() {
    let (output, copies) = tuned(&row_of_words(), &[], "");
    assert_eq!(copies, ["parameter 0 is a multiple of 16"]);
    assert_eq!(output.matches("st.global.v4.b32").count(), 4);
    assert_eq!(tuned(&kernel("", "add.s32 %x, %n, %m;"), &[], "").1, [""; 0]);
    assert_eq!(tuned(&row_of_words(), &[], " --ignore specialize").1, [""; 0]);
}

#[test]
fn with_a_launch_file_nothing_is_guessed_that_the_file_does_not_bear_out() {
    let copies = |launch: String| tuned(&row_of_words(), &[launch], "").1;
    let aligned = launch("1", "1", "1").replace("u32[256]", "u32[4096]");
    assert!(copies(aligned.clone())[0].contains("parameter 0 is a multiple of 16"));
    assert!(copies(aligned.replace("[4096]", "[4096]@4")).iter().all(|copy| !copy.contains("multiple")));
    assert_eq!(copies(aligned.replace("^k$", "^other$")), [""; 0]);
}

#[test]
fn a_size_that_varies_is_assumed_to_stay_in_range() {
    let body = "cvt.u64.u32 %at, %i;\ncvt.s64.s32 %a, %n;\ncvt.s64.s32 %b, %m;\nmul.lo.s64 %a, %a, %b;
div.s64 %b, %at, %a;\ncvt.u32.u64 %x, %b;";
    let (_, copies) = tuned(&kernel(".reg .b64 %a, %b;", body), &[launch("1", "'~10'", "'~3'")], "");
    assert!(matches!(&copies[..], [copy] if copy.contains("fits") && !copy.contains(" is 10")), "{copies:?}");
}

#[test]
fn a_local_array_stays_declared_though_a_side_keeps_it_in_registers() {
    // Only the copy knows that `%m` bounds the index.
    for mask in ["1", "%m"] {
        let body = format!(
            "div.u32 %t0, %i, %n;\nrem.u32 %t1, %i, %n;\nst.local.v2.u32 [pair], {{%t0, %t1}};\nand.b32 %t2, %i, {mask};
mul.wide.u32 %at, %t2, 4;\nmov.u64 %sizes, pair;\nadd.s64 %at, %sizes, %at;\nld.local.u32 %x, [%at];"
        );
        let (output, copies) = tuned(&kernel(".local .align 8 .b8 pair[32];", &body), &[launch("1", "100", "1")], "");
        assert!(!copies.is_empty() && output.contains("selp"), "{output}");
        assert_eq!(output.matches("pair[32]").count(), 1, "{output}");
    }
}
