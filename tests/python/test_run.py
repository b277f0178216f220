"""`ptx-opt run` with Python programs. test_triton.py has Triton, and tests/cli/run.rs the rest."""

import os
import sys

import pytest


@pytest.fixture(params=["cargo", "pip"])
def launch(request, cargo_command, command, site):
    """The words that start Python under `run`, and the folders to add to its path."""
    program, path = (cargo_command, []) if request.param == "cargo" else (command, [site])
    return [program, "run", sys.executable], path


def test_cupy_gets_optimized_cubins_that_are_assembled_like_its_own(jit, launch):
    words, path = launch
    builds = ["nvrtc", "nvrtc --fmad=false -maxrregcount 40 -lineinfo -Xptxas -dlcm=cg -Ofc=min", "nvcc"]
    plain, _ = jit([sys.executable], "cupy_kernel.py", *builds)
    assert [line.split(",")[0] for line in plain] == ["original"] * 3 and "fmad false" in plain[1]
    expected = [line.replace("original", "optimized") for line in plain]
    assert jit(words, "cupy_kernel.py", *builds, path=path) == (
        expected,
        ["ptx-opt: 3 kernels seen, 3 changed, 0 skipped"],
    )
    assert jit([sys.executable], "cupy_kernel.py", *builds)[0] == plain


def test_cupy_can_leave_the_assembling_to_the_driver(jit, cargo_command):
    states, _ = jit([cargo_command, "run", sys.executable], "cupy_kernel.py", "nvrtc", CUPY_COMPILE_WITH_PTX="1")
    assert states == ["optimized"]


def test_cubins_that_lacked_a_ptxas_are_not_served_once_there_is_one(jit, cargo_command):
    words = [cargo_command, "run", sys.executable]
    no_programs = "import runpy, shutil, sys; shutil.which = lambda *_: None; del sys.argv[0]"
    start = f"{no_programs}; sys.path[0] = sys.argv[0].rpartition('/')[0]; runpy.run_path(sys.argv[0])"
    [state], (warning, closing) = jit([*words, "-c", start], "cupy_kernel.py", "nvrtc")
    assert state.startswith("original") and "pip install 'nvidia-cuda-nvcc==13.5.*'" in warning
    assert closing == "ptx-opt: 1 kernel seen, 0 changed, 1 skipped"
    assert jit(words, "cupy_kernel.py", "nvrtc")[0][0].startswith("optimized")


def test_each_compiler_of_tinygrad_is_reached_and_keyed(jit, launch):
    words, path = launch
    nvrtc = {"NVRTC_PATH": f"{os.environ['CUDA_HOME']}/lib/libnvrtc.so.13"}
    nvrtc["LD_LIBRARY_PATH"] = f"{os.environ['CUDA_HOME']}/lib"
    states, messages = jit(words, "tinygrad_kernel.py", path=path, **nvrtc)
    assert (states, messages) == (["optimized"] * 4, ["ptx-opt: 4 kernels seen, 4 changed, 0 skipped"])
    assert jit([sys.executable], "tinygrad_kernel.py", **nvrtc)[0] == ["original"] * 4


def test_one_process_serves_many_modules(jit, cargo_command):
    _, (warning, closing) = jit([cargo_command, "run", sys.executable, "-W", "error"], "many_modules.py")
    assert "warning: cut:" in warning and closing == "ptx-opt: 114 kernels seen, 113 changed, 1 skipped"


def test_another_program_imports_one_small_module_more_and_keeps_its_sitecustomize(cargo_command, run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("owner = 'the user'")
    program = "import sys, sitecustomize; print(sitecustomize.owner, *sys.modules, sep=',')"
    plain, under_run = (
        set(run(*words, sys.executable, "-c", program, env={"PYTHONPATH": str(tmp_path)}).strip().split(","))
        for words in ([], [cargo_command, "run"])
    )
    assert "the user" in plain and under_run == plain | {"ptx_opt_hooks"}


def test_the_command_of_another_environment_lends_its_extension_module(jit, site):
    # Started like this, the command leaves no program for the hooks to run, and no package for them to import.
    start = f"import sys; sys.path.append({str(site)!r}); from ptx_opt._command import main; sys.exit(main())"
    [state], messages = jit([sys.executable, "-c", start, "run", sys.executable], "cupy_kernel.py", "nvrtc")
    assert state.startswith("optimized") and messages == ["ptx-opt: 1 kernel seen, 1 changed, 0 skipped"]
