//! `ptx-opt wrap` with the real compilers, judged by what cuobjdump finds in their products.

use crate::support::{KERNEL, Sandbox, truncated};

pub const NVCC: &str = "nvcc -arch=sm_90";
const CLANG: &str = r#"clang-22 -O2 --cuda-gpu-arch=sm_90 --cuda-path="$CUDA_HOME" -I"$CUDA_HOME/include/cccl" \
    -Werror -Wno-unknown-cuda-version"#;
const TWO_ARCHITECTURES: &str =
    "-gencode arch=compute_80,code=sm_80 -gencode 'arch=compute_90,code=[sm_90,compute_90]'";

pub fn project() -> Sandbox {
    let sandbox = Sandbox::with_kernels(&["k.ptx"]);
    sandbox.write("field.cu", include_str!("../data/field.cu"));
    sandbox
}

/// For each kernel's machine code in `artifact`, whether the `bfe` was expanded.
pub fn expanded_in_sass(sandbox: &Sandbox, artifact: &str) -> Vec<bool> {
    let sass = sandbox.run(&format!("cuobjdump -sass {artifact}"), 0).stdout;
    sass.split("Function : ").skip(1).map(|kernel| !kernel.contains("SGXT")).collect()
}

#[track_caller]
pub fn assert_expanded(ptx: &str) {
    assert!(ptx.contains(".entry field") && !ptx.contains("bfe.u32"), "{ptx}");
}

#[test]
fn nvcc_gets_the_rewrites_into_every_cubin_and_the_embedded_ptx() {
    let sandbox = project();
    let build = format!("nvcc -c -MD -lineinfo --threads 2 -Xptxas -warn-spills {TWO_ARCHITECTURES} field.cu");
    let plain = sandbox.run(&build, 0);
    let dependencies = sandbox.read("field.d");
    assert_eq!(expanded_in_sass(&sandbox, "field.o"), [false, false]);

    assert_eq!(sandbox.run(&format!("rm field.d; ptx-opt wrap {build}"), 0), plain);
    assert_eq!(expanded_in_sass(&sandbox, "field.o"), [true, true]);
    assert_expanded(&sandbox.run("cuobjdump -ptx field.o", 0).stdout);
    assert_eq!(sandbox.read("field.d"), dependencies);
    assert_eq!(sandbox.list("."), ["field.cu", "field.d", "field.o", "k.ptx"]);
}

#[test]
fn nvcc_is_covered_in_its_other_modes() {
    let sandbox = project();
    sandbox.write("options", "-fatbin -rdc=true\r\n\"field.cu\"\r\n");
    sandbox.run(&format!("ptx-opt wrap {NVCC} -cubin field.cu && ptx-opt wrap {NVCC} --options-file options"), 0);
    assert_eq!(expanded_in_sass(&sandbox, "field.cubin"), [true]);
    assert_eq!(expanded_in_sass(&sandbox, "field.fatbin"), [true]);
    assert_expanded(&sandbox.run(&format!("ptx-opt wrap {NVCC} -ptx field.cu && cat field.ptx"), 0).stdout);
    assert_expanded(&sandbox.run(&format!("ptx-opt wrap {NVCC} -ptx field.cu -o -"), 0).stdout);
}

#[test]
fn nvcc_reads_a_copy_of_the_users_ptx() {
    let sandbox = project();
    sandbox.run("ptx-opt wrap nvcc -arch=sm_80 -fatbin k.ptx", 0);
    assert_expanded(&sandbox.run("cuobjdump -ptx k.fatbin", 0).stdout);
    assert_eq!(sandbox.read("k.ptx"), KERNEL);
}

#[test]
fn debug_builds_are_left_as_they_are() {
    let sandbox = project();
    for build in [format!("{NVCC} -G -ptx"), format!("{CLANG} -O0 -g --cuda-device-only -S")] {
        let printed = sandbox.run(&format!("ptx-opt wrap {build} field.cu -o -"), 0);
        assert!(printed.stdout.contains("bfe.u32"), "{build}");
    }
    sandbox.run("ptxas -g -arch=sm_80 k.ptx -o k.cubin && mv k.cubin plain.cubin", 0);
    sandbox.run("ptx-opt wrap ptxas -g -arch=sm_80 k.ptx -o k.cubin && cmp k.cubin plain.cubin", 0);
}

#[test]
fn a_failed_build_looks_the_same() {
    let sandbox = project();
    sandbox.write("broken.cu", "__global__ void k() { undeclared(); }");
    sandbox.write("broken.ptx", KERNEL.replace("ret;", "unheard.of;"));
    for (build, status) in [(format!("{NVCC} -ptx broken.cu"), 1), ("ptxas -arch=sm_80 broken.ptx".into(), 255)] {
        assert_eq!(sandbox.run(&format!("ptx-opt wrap {build}"), status), sandbox.run(&build, status));
    }
}

#[test]
fn ptx_that_the_optimizer_refuses_goes_on_with_one_warning() {
    let sandbox = project();
    let nested = format!("{}{}ret;", "{".repeat(1001), "}".repeat(1001));
    sandbox.write("deep.ptx", KERNEL.replace("ret;", &nested));
    let printed = sandbox.run("ptx-opt wrap ptxas -arch=sm_80 deep.ptx -o deep.cubin", 0);
    assert_eq!(printed.says("warning: deep.ptx:14:").says("the original PTX").stderr.lines().count(), 1);
    assert_eq!(expanded_in_sass(&sandbox, "deep.cubin"), [false]);

    sandbox.write("cut.ptx", truncated());
    sandbox.run("ptx-opt wrap ptxas -arch=sm_80 cut.ptx", 255).says("ptxas cut.ptx, line 12");
}

#[test]
fn ptxas_reads_a_copy_wherever_its_input_comes_from() {
    let sandbox = project();
    sandbox.write("options", "k.ptx");
    let assemble = "ptxas -arch=sm_80 -o k.cubin";
    sandbox.run(&format!("ptx-opt k.ptx -o fast.ptx && {assemble} fast.ptx && mv k.cubin fast.cubin"), 0);
    assert_eq!(expanded_in_sass(&sandbox, "fast.cubin"), [true]);
    for input in ["k.ptx", "- < k.ptx", "--options-file=options", "-optf options"] {
        sandbox.run(&format!("rm -f k.cubin; ptx-opt wrap {assemble} {input} && cmp k.cubin fast.cubin"), 0);
    }
    assert_eq!(sandbox.read("k.ptx"), KERNEL);
}

#[test]
fn the_warnings_of_ptxas_name_the_users_file() {
    let sandbox = project();
    sandbox.write("odd.ptx", KERNEL.replace("words)\n", "words)\n.minnctapersm 2\n"));
    sandbox.run("ptx-opt wrap ptxas -arch=sm_80 odd.ptx", 0).says("ptxas odd.ptx, line ");
}

#[test]
fn clang_gets_the_rewrites_into_the_cubin_and_the_embedded_ptx() {
    let sandbox = project();
    sandbox.write("options", "-c -MD --cuda-include-ptx=all");
    let build = format!("{CLANG} @options -- field.cu");
    let plain = sandbox.run(&build, 0);
    let dependencies = sandbox.read("field.d");
    assert_eq!(sandbox.run(&format!("rm field.d; ptx-opt wrap {build}"), 0), plain);
    assert_eq!(expanded_in_sass(&sandbox, "field.o"), [true]);
    assert_expanded(&sandbox.run("cuobjdump -ptx field.o", 0).stdout);
    assert_eq!(sandbox.read("field.d"), dependencies);
}

#[test]
fn clang_is_covered_when_it_only_writes_or_only_assembles_ptx() {
    let sandbox = project();
    sandbox.run(&format!("ptx-opt wrap {CLANG} --cuda-device-only -S field.cu -o field.ptx"), 0);
    assert_expanded(&sandbox.read("field.ptx"));

    sandbox.write("k.s", KERNEL);
    sandbox.run("ptx-opt wrap clang-22 --target=nvptx64-nvidia-cuda -march=sm_80 -O2 -c k.s -o k.cubin", 0);
    assert_eq!(expanded_in_sass(&sandbox, "k.cubin"), [true]);
    assert_eq!(sandbox.read("k.s"), KERNEL);
}

#[test]
fn cmake_takes_it_as_a_launcher() {
    let sandbox = project();
    sandbox.write("other.cu", sandbox.read("field.cu").replace("void field", "void other"));
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)\nproject(field CUDA)\nadd_library(field STATIC field.cu other.cu)\n",
    );
    sandbox.run("cmake -B build -DCMAKE_CUDA_ARCHITECTURES=90 -DCMAKE_CUDA_COMPILER_LAUNCHER='ptx-opt;wrap'", 0);
    sandbox.run("cmake --build build --parallel 2", 0);
    assert_eq!(expanded_in_sass(&sandbox, "build/libfield.a"), [true, true]);
}

#[test]
fn ccache_keeps_the_results_of_different_options_apart() {
    let sandbox = project();
    let build = |options: &str| {
        let line =
            format!("CCACHE_DIR=cache ptx-opt wrap {options} ccache {NVCC} -c field.cu && cuobjdump -ptx field.o");
        sandbox.run(&line, 0).stdout
    };
    assert_expanded(&build(""));
    assert!(build("--ignore all").contains("bfe.u32"));
    assert_expanded(&build(""));
    assert!(sandbox.run("CCACHE_DIR=cache ccache --print-stats", 0).stdout.contains("\ncache_miss\t2\n"));
}

#[test]
fn options_come_from_the_command_line_and_the_environment() {
    let sandbox = project();
    sandbox.run(r#"mkdir "it's \$here" && cp "$(command -v ptx-opt)" "it's \$here""#, 0);
    let build = format!("{NVCC} -ptx field.cu -o -");
    for wrap in ["ptx-opt wrap --select retype", "PTX_OPT_FLAGS='--ignore retype,all' ./it*/ptx-opt wrap"] {
        assert!(sandbox.run(&format!("{wrap} {build}"), 0).stdout.contains("bfe.u32"), "{wrap}");
    }
}

#[test]
fn mistakes_in_wrapping_are_errors() {
    let sandbox = project();
    sandbox.run("ptx-opt wrap gcc -c field.c", 2).says("gcc: wrap takes nvcc, clang or ptxas");
    sandbox.run("ptx-opt wrap sccache nvcc -c field.cu", 2).says("sccache: it runs nvcc's steps itself");
    sandbox.run("ptx-opt wrap ./nvcc -c field.cu", 2).says("./nvcc: No such file");
    sandbox.run("ptx-opt wrap --select no-such-group nvcc -c field.cu", 2).says("no-such-group");
    sandbox
        .run("PTX_OPT_FLAGS=--diff ptx-opt wrap nvcc -c field.cu", 2)
        .says("PTX_OPT_FLAGS: unexpected argument '--diff'");
}

#[test]
fn a_ccache_in_front_caches_nothing() {
    let sandbox = project();
    let build = |flags: &str, front: &str| {
        format!("CCACHE_DIR=cache PTX_OPT_FLAGS={flags} {front} {NVCC} -c field.cu && cuobjdump -ptx field.o")
    };
    assert_expanded(&sandbox.run(&build("", "ccache ptx-opt wrap"), 0).stdout);
    assert!(sandbox.run(&build("--ignore=all", "ccache ptx-opt wrap"), 0).stdout.contains("bfe.u32"));
    sandbox.write("prefix", "#!/bin/sh\nptx-opt wrap \"$@\"\n");
    sandbox.run("chmod +x prefix", 0);
    sandbox.run(&build("", "CCACHE_PREFIX=$PWD/prefix ccache"), 2).says("run `ptx-opt wrap ccache COMPILER`");
}

#[test]
fn both_recipes_for_llama_cpp_cache() {
    let sandbox = project();
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.24)\nproject(field CUDA)\nadd_library(field STATIC field.cu)\n\
         option(GGML_CCACHE \"\" ON)\nif(GGML_CCACHE)\nset_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ccache)\nendif()\n",
    );
    for (options, run) in
        [("", "ptx-opt run"), ("-DGGML_CCACHE=OFF -DCMAKE_CUDA_COMPILER_LAUNCHER='ptx-opt;wrap;ccache'", "")]
    {
        sandbox.run(&format!("rm -rf cache; cmake -B build -DCMAKE_CUDA_ARCHITECTURES=90 {options}"), 0);
        let build = format!("{run} cmake --build build --clean-first");
        let stats =
            sandbox.run(&format!("export CCACHE_DIR=$PWD/cache; {build} && {build} && ccache --print-stats"), 0);
        assert!(
            stats.stdout.contains("\ncache_miss\t1\n") && stats.stdout.contains("\ndirect_cache_hit\t1\n"),
            "{stats:?}"
        );
        assert_expanded(&sandbox.run("cuobjdump -ptx build/libfield.a", 0).stdout);
    }
}

#[test]
fn maxntid_is_not_trusted_where_the_build_overrides_it() {
    let sandbox = project();
    let kernel = r#"extern "C" __attribute__((global, launch_bounds(128))) void upper(unsigned *out) {
        asm("{ .reg .b32 t; mov.u32 t, %%tid.x; shr.u32 %0, t, 7; }" : "=r"(*out));
    }"#;
    sandbox.write("upper.cu", kernel);
    sandbox.run(&format!("{NVCC} -ptx upper.cu"), 0);
    let (flags, listed) = ("--override-directive-values --maxntid 256", "-override-directive-values,-maxntid=256");
    sandbox.write("options", flags);
    let reads_the_thread_index = |build: &str| {
        let sass = sandbox.run(&format!("rm -f out; {build} -o out && cuobjdump -sass out"), 0).stdout;
        assert!(sass.contains("Function : upper"));
        sass.contains("SR_TID.X")
    };
    assert!(!reads_the_thread_index(&format!("ptx-opt wrap {NVCC} -cubin upper.cu")));
    for build in [
        format!("ptx-opt wrap ptxas -arch sm_90 {flags} upper.ptx"),
        "ptx-opt wrap ptxas -arch sm_90 -optf options upper.ptx".into(),
        format!("ptx-opt wrap {NVCC} -cubin -Xptxas {listed} upper.cu"),
        format!("ptx-opt wrap {NVCC} -cubin --ptxas-options=-optf,options upper.ptx"),
        format!("NVCC_APPEND_FLAGS=-Xptxas={listed} ptx-opt run {NVCC} -cubin upper.cu"),
        format!("ptx-opt wrap {CLANG} --cuda-device-only -c -Xcuda-ptxas -optf=options upper.cu"),
        "ptx-opt --ignore-maxntid upper.ptx | ptxas -arch sm_90 -".into(),
        "ptx-opt --tune --ptxas-flag=-optf=options upper.ptx | ptxas -arch sm_90 -".into(),
    ] {
        assert!(reads_the_thread_index(&build), "{build}");
    }
}

#[test]
fn an_interrupted_nvcc_leaves_no_files() {
    let sandbox = project();
    sandbox.write("interrupt", "#!/bin/sh\nkill $(cat id)\nexec sleep 60\n");
    let build = format!("echo $$ > id; exec ptx-opt wrap {NVCC} --ptxas-prefix=./interrupt -c field.cu");
    sandbox.run(&format!("chmod +x interrupt; mkdir tmp; TMPDIR=$PWD/tmp sh -c '{build}'; exit $?"), 128 + 15);
    assert_eq!(sandbox.list("tmp"), [""; 0]);
}
