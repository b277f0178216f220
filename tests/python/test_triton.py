"""The real Triton and Inductor, under `ptx_opt.triton.enable` and under `ptx-opt run`."""

import re
import shlex
import sys

import pytest

ENABLE = "import ptx_opt.triton; ptx_opt.triton.enable({})"
DISABLE = "ptx_opt.triton.disable()"
ONE_CHANGED = "ptx-opt: 1 kernel seen, 1 changed, 0 skipped"


@pytest.fixture(params=["oldest", "3.4", "pinned-by-pytorch", "newest"])
def each_triton(request, tools):
    """A Python, and the folders to add to its path."""
    return {
        "oldest": (sys.executable, [tools / "oldest-triton"]),
        "3.4": (sys.executable, [tools / "triton-3.4"]),
        "pinned-by-pytorch": (tools / "pytorch/bin/python", []),
        "newest": (sys.executable, []),
    }[request.param]


@pytest.fixture
def inductor(jit, tools, site):
    def inductor(launch, *statements):
        python = tools / "pytorch/bin/python"
        lines, messages = jit(
            [*launch, python], "inductor_kernels.py", *statements, path=[site], TORCHINDUCTOR_COMPILE_THREADS="2"
        )
        return *zip(*map(str.split, lines), strict=True), messages

    return inductor


def test_no_setting_gets_the_kernels_of_another(jit, site, cargo_command, each_triton):
    python, path = each_triton
    statements = [ENABLE.format(""), ENABLE.format("ignore='all'"), DISABLE, ENABLE.format("")]
    states, _ = jit([python], "triton_kernel.py", *statements, path=[site, *path])
    assert states == ["optimized", "original", "original", "optimized"]
    assert jit([python], "triton_kernel.py", "", path=path)[0] == ["original"]

    states, messages = jit([cargo_command, "run", python], "triton_kernel.py", "", path=path)
    assert states == ["optimized"] and "0 kernels seen" in messages[-1], "enable() has filled the cache"


def test_the_log_has_the_very_command_that_triton_assembles_with(jit, cargo_command, each_triton, tmp_path):
    python, path = each_triton
    spy = (
        "import subprocess; options = {'enable_fp_fusion': False}; run = subprocess.run;"
        "subprocess.run = lambda words, **rest: ('-v' in words and print(*words[:-3]), run(words, **rest))[1]"
    )
    (command, state), messages = jit([cargo_command, "run", "--log=log", python], "triton_kernel.py", spy, path=path)
    assert (state, messages[-1]) == ("optimized", ONE_CHANGED)
    [logged] = (tmp_path / "log/ptxas").glob("field-*.txt")
    assert shlex.split(logged.read_text()) == [word for word in command.split() if word != "-v"]


def test_enable_takes_the_place_of_run_until_disable(jit, site, command):
    statements = ["", ENABLE.format("skip_kernels='field'"), DISABLE]
    states, messages = jit([command, "run", sys.executable], "triton_kernel.py", *statements, path=[site])
    assert states == ["optimized", "original", "optimized"]
    assert messages[-1] == "ptx-opt: 2 kernels seen, 1 changed, 1 skipped"


def test_a_switch_empties_the_caches_in_memory(jit, site):
    statement = f"field.device_caches[0] = 'kernels'; {ENABLE.format('')}; assert not field.device_caches"
    assert jit([sys.executable], "triton_kernel.py", statement, path=[site])[0] == ["optimized"]


def test_ptx_that_we_refuse_goes_on_with_a_warning(jit, site):
    states, messages = jit([sys.executable], "triton_kernel.py", ENABLE.format("target='sm_80'"), path=[site])
    assert states == ["original"]
    assert any(re.search(r"UserWarning: ptx-opt: field:\d+:\d+: .*original PTX", line) for line in messages)


def test_an_unsupported_version_gets_one_warning_for_all_processes(cargo_command, run, tmp_path):
    (tmp_path / "triton.py").write_text("__version__ = '3.2.0'")
    twice = f"for i in 1 2; do {sys.executable} -c 'import triton; print(triton.__version__)'; done"
    lines = run("sh", "-c", '"$0" run sh -c "$1" 2>&1', cargo_command, twice, cwd=tmp_path).splitlines()
    [warning] = [line for line in lines if "warning" in line]
    assert "triton is not supported" in warning and "it is 3.2.0" in warning
    assert lines.count("3.2.0") == 2


def test_inductors_workers_and_its_graph_cache_follow_the_setting(inductor, cargo_command):
    compile_once = "graphs = []; f = torch.compile(lambda x: x + 1, backend=lambda g, _: graphs.append(g) or g)"
    call = "; f(torch.ones(1)); assert len(graphs) == {}, 'Dynamo has kept the code of another setting'"
    statements = [compile_once + call.format(1), ENABLE.format("") + call.format(2), DISABLE + call.format(3)]
    states, (plain_key, enabled_key, disabled_key), _ = inductor([], *statements)
    assert states == ("original", "optimized", "original")
    assert plain_key == disabled_key != enabled_key

    states, [run_key], messages = inductor([cargo_command, "run", "--allow-approx"], "")
    assert (states, messages[-1]) == (("optimized",), ONE_CHANGED)
    assert run_key not in (plain_key, enabled_key)


def test_kernels_are_tuned_with_the_ptxas_of_triton(jit, site):
    enable = ENABLE.format("tune=True, ptxas='absent'")
    states, messages = jit([sys.executable], "triton_kernel.py", enable, path=[site])
    assert states == ["optimized"] and not any("without tuning" in message for message in messages)
