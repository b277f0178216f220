"""Wraps CuPy's use of NVRTC. Its nvcc backend is reached as any nvcc is, and needs only the key."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from . import nvrtc, setting


def attach(compiler: Any) -> None:
    current = setting.of_run()
    if not current or compiler.runtime.is_hip:
        return
    setting.require_version(import_module("cupy._version").__version__, "13", "14")
    plain_preprocess, plain_compile = compiler._preprocess, compiler._NVRTCProgram.compile
    release = compiler._get_nvrtc_version

    # CuPy takes the compiler's version from this, for the key of its cache.
    def keyed_preprocess(source: str, options: Sequence[str], arch: str, backend: str) -> str:
        version = plain_preprocess(source, options, arch, backend)
        return f"{version}\n// {nvrtc.key(current, release()) if backend == 'nvrtc' else current.key}"

    def compile_program(program: Any, options: Sequence[str] = (), log_stream: Any = None) -> tuple[bytes, Any]:
        code, names = plain_compile(program, options, log_stream)
        if program.method == "lto" or not program.src:
            return code, names
        ptx = code if program.method == "ptx" else compiler.nvrtc.getPTX(program.ptr)
        kernel = re.search(rb"\.entry ([\w$]+)", ptx)
        name = kernel[1].decode() if kernel else "CuPy"
        if program.method == "ptx":
            return current.optimize(name, ptx), names
        return nvrtc.optimize_to_cubin(current, name, ptx, options, release()) or code, names

    compiler._preprocess, compiler._NVRTCProgram.compile = keyed_preprocess, compile_program
