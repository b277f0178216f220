"""Wraps tinygrad's CUDA compilers. The one that runs nvcc is reached as any nvcc is, and needs only the key."""

from __future__ import annotations

import copy
import ctypes
import re
from typing import Any

from . import nvrtc, setting


def attach(compilers: Any) -> None:
    current = setting.of_run()
    if not current:
        return
    if not hasattr(compilers, "NVRTCCompiler"):
        raise RuntimeError("ptx-opt knows 0.13 and 0.14")
    # NVPTXCompiler inherits from PTXCompiler, and assembles what that returns.
    of_ptx, of_nvrtc, of_nvcc = compilers.PTXCompiler, compilers.NVRTCCompiler, compilers.NVCCCompiler
    plain_ptx_compile, plain_nvrtc_compile = of_ptx.compile, of_nvrtc.compile

    def release() -> nvrtc.Release:
        major, minor = ctypes.c_int(), ctypes.c_int()
        compilers.nvrtc.nvrtcVersion(major, minor)
        return major.value, minor.value

    def add_key(compiler_type: Any) -> None:
        plain_init = compiler_type.__init__

        def keyed_init(self: Any, *args: Any, **keywords: Any) -> None:
            plain_init(self, *args, **keywords)
            key = nvrtc.key(current, release()) if compiler_type is of_nvrtc and not self.ptx else current.key
            if self.cachekey is not None:
                self.cachekey += re.sub(r"\W", "_", f"_{key}")  # It names an SQL table.

        compiler_type.__init__ = keyed_init

    def compile_ptx(self: Any, source: str) -> bytes:
        return current.optimize("tinygrad", plain_ptx_compile(self, source))

    def compile_cuda(self: Any, source: str) -> bytes:
        to_ptx = copy.copy(self)
        to_ptx.ptx = True
        ptx = plain_nvrtc_compile(to_ptx, source)
        if self.ptx:
            return current.optimize("tinygrad", ptx)
        cubin = nvrtc.optimize_to_cubin(current, "tinygrad", ptx, self.compile_options, release())
        return cubin or bytes(plain_nvrtc_compile(self, source))

    for compiler_type in of_ptx, of_nvrtc, of_nvcc:
        add_key(compiler_type)
    of_ptx.compile, of_nvrtc.compile = compile_ptx, compile_cuda
