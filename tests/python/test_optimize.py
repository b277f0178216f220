import multiprocessing
import sys
import threading

import pytest


@pytest.fixture(scope="module")
def large_module(kernel):
    """Large enough for its functions to be optimized in parallel."""
    header, entry = kernel.split("\n\n", 1)
    return header + "".join("\n" + entry.replace("field", f"field{index}") for index in range(5000))


def test_str_and_bytes_come_back_as_they_went_in(ptx_opt, kernel):
    text = ptx_opt.optimize("// café\n" + kernel)
    assert text.startswith("// café\n") and "bfe" not in text
    assert ptx_opt.optimize(b"// caf\xe9\n" + kernel.encode()) == text.encode("latin-1")
    with pytest.raises(TypeError, match="str or bytes, not list"):
        ptx_opt.optimize([kernel])


def test_the_nul_that_nvrtc_ends_with_is_kept(ptx_opt, kernel):
    assert ptx_opt.optimize(kernel.encode() + b"\0") == ptx_opt.optimize(kernel).encode() + b"\0"


def test_options_are_those_of_the_command_line(ptx_opt, kernel):
    assert ptx_opt.optimize(kernel, ignore=["all"]) == kernel
    assert ptx_opt.optimize(kernel, select="retype") == kernel
    assert ptx_opt.optimize(kernel, select="retype,bfe", allow_approx=True) == ptx_opt.optimize(kernel)
    assert ".target sm_90\n" in ptx_opt.optimize(kernel, target="sm_90")


def test_errors_in_ptx_have_a_line_and_a_column(ptx_opt, kernel):
    with pytest.raises(ptx_opt.Error, match=r"^12:\d+: ") as raised:
        ptx_opt.optimize(kernel[: kernel.index("4, 4")])
    assert str(raised.value).startswith(f"{raised.value.line}:{raised.value.column}: ")
    assert raised.value.file is None


@pytest.mark.parametrize("option", ["select", "ignore", "target"])
def test_errors_in_options_name_the_value(ptx_opt, kernel, option):
    with pytest.raises(ptx_opt.Error, match="unheard-of") as raised:
        ptx_opt.optimize(kernel, **{option: "unheard-of"})
    assert raised.value.line is None


def test_a_rule_file_is_read_again_when_it_changes(ptx_opt, root, kernel, tmp_path):
    rules = tmp_path / "mine.rules"
    with pytest.raises(FileNotFoundError, match=r"mine\.rules"):
        ptx_opt.optimize(kernel, rules=[rules])
    rules.write_text((root / "tests/data/mine.rules").read_text())
    assert ptx_opt.Optimizer(rules=[rules]).fingerprint != ptx_opt.Optimizer().fingerprint
    rules.write_text("\nnonsense")
    with pytest.raises(ptx_opt.Error) as raised:
        ptx_opt.optimize(kernel, rules=[rules])
    assert (raised.value.file, raised.value.line) == (str(rules), 2)


def test_other_threads_run_meanwhile(ptx_opt, large_module):
    results = []
    worker = threading.Thread(target=lambda: results.append(optimizer.optimize(large_module)))
    optimizer = ptx_opt.Optimizer()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Only a thread that gives the GIL up lets another run.
    try:
        worker.start()
        assert not results
    finally:
        sys.setswitchinterval(interval)
        worker.join()
    assert "bfe" not in results[0]


def test_a_forked_child_can_optimize(ptx_opt, large_module):
    expected = ptx_opt.optimize(large_module)
    fork = multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: sys.exit(ptx_opt.optimize(large_module) != expected), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_the_package_is_typed(site, run, tmp_path):
    program = "import ptx_opt\nreveal_type(ptx_opt.optimize(b'', select=['bfe']))\nreveal_type(ptx_opt.optimize(''))"
    revealed = run("mypy", "--strict", "-c", program, cwd=tmp_path, env={"PYTHONPATH": str(site)}).splitlines()
    assert "bytes" in revealed[0] and "str" in revealed[1]


def test_kernels_are_chosen_and_logged(ptx_opt, kernel, tmp_path):
    assert ptx_opt.optimize(kernel, kernels=["other", "^fie"]) == ptx_opt.optimize(kernel)
    assert ptx_opt.optimize(kernel, skip_kernels="field", kernels=None) == kernel
    assert ptx_opt.optimize(kernel, limit=0) == kernel != ptx_opt.optimize(kernel, limit=1)
    optimized = ptx_opt.optimize(kernel + "\0", log=tmp_path / "log")
    [before], [after] = (list((tmp_path / "log" / side).iterdir()) for side in ["before", "after"])
    assert (before.name, before.read_text(), after.read_text() + "\0") == (after.name, kernel, optimized)


def test_an_unknown_keyword_is_a_type_error(ptx_opt, kernel):
    with pytest.raises(TypeError, match="in_place"):
        ptx_opt.optimize(kernel, in_place=False)


def test_tuning_and_instrumenting_take_their_options(ptx_opt, kernel, tmp_path):
    launches = tmp_path / "launches.toml"
    launches.write_text("[[launch]]\nkernel = 'field'\ngrid = [1]\nblock = [32]\nargs = ['u32[32]']\n")
    tuner = ptx_opt.Optimizer(tune=True, launches=launches, arch="sm_90", ptxas_timeout=99.5)
    assert "bfe" not in tuner.optimize(kernel)
    launches.write_text("[[launch]]\n")
    with pytest.raises(ptx_opt.Error, match=r"launches\.toml:1:"):
        ptx_opt.optimize(kernel, tune=True, launches=launches)
    with pytest.raises(ptx_opt.Error, match="no such program"):
        ptx_opt.optimize(kernel, tune=True, ptxas="absent")
    instrumented = ptx_opt.optimize(kernel, instrument=True)
    assert "vprintf" in instrumented and ptx_opt.optimize(instrumented, instrument=True) == instrumented
