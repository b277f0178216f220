"""Compiles a kernel with the real Triton, which needs no GPU for that."""

import importlib

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def field(words):
    nibble = tl.inline_asm_elementwise("bfe.u32 $0, $1, 4, 4;", "=r,r", [tl.load(words)], tl.int32, True, 1)
    tl.store(words + 1, nibble)


@pytest.fixture
def hook(ptx_opt, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", None)
    return importlib.import_module("ptx_opt.triton")


@pytest.fixture
def build(run, tmp_path, monkeypatch):
    """Compiles the kernel, and tells whether its machine code has the rewrite and whether it came from the cache."""
    events = []
    monkeypatch.setattr(triton.knobs.compilation, "listener", lambda **event: events.append(event))

    def build():
        compiled = triton.compile(ASTSource(field, {"words": "*i32"}), target=GPUTarget("cuda", 90, 32))
        (tmp_path / "field.cubin").write_bytes(compiled.asm["cubin"])
        sass = run("cuobjdump", "-sass", tmp_path / "field.cubin")
        assert "Function : field" in sass and ("SGXT" in sass) == ("bfe.u32" in compiled.asm["ptx"])
        return "original" if "SGXT" in sass else "optimized", "warm" if events[-1]["cache_hit"] else "cold"

    return build


def test_the_cache_is_keyed_on_the_optimizer_and_its_options(hook, build):
    assert build() == ("original", "cold")
    hook.enable()
    assert build() == ("optimized", "cold")
    hook.enable()
    assert build() == ("optimized", "warm")
    hook.enable(ignore="all")
    assert build() == ("original", "cold")
    hook.disable()
    assert build() == ("original", "warm")


def test_an_earlier_hook_still_runs_and_ptx_that_we_refuse_goes_on(hook, build):
    def nest_too_deep(_backend=None, stages=None, *_):
        if stages:
            make_ptx = stages["ptx"]
            stages["ptx"] = lambda *args: make_ptx(*args).replace("ret;", "{" * 1001 + "}" * 1001 + "ret;")
        return "deep", "deep"

    triton.knobs.runtime.add_stages_inspection_hook = nest_too_deep
    hook.enable()
    with pytest.warns(UserWarning, match=r"ptx-opt: field: \d+:\d+: .*original PTX"):
        assert build() == ("original", "cold")
    hook.disable()
    assert triton.knobs.runtime.add_stages_inspection_hook is nest_too_deep
