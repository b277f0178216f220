"""Wraps two methods of Triton's NVIDIA backend: the one that makes PTX, and the one that keys its caches."""

from __future__ import annotations

import gc
import inspect
import sys
from typing import Any

from . import setting

# A CUDA graph may still launch these kernels, so they must stay loaded.
_retired_caches: list[object] = []


def attach(triton: Any) -> None:
    if "triton.backends" in sys.modules and "nvidia" not in triton.backends.backends:
        return
    setting.require_version(triton.__version__, "3.3", "3.9")
    # Triton 3.3 loads the backend under another name, so importing it would give an unused copy.
    backend = triton.backends.backends["nvidia"].compiler
    plain_hash, plain_make_ptx = backend.hash, backend.make_ptx
    backend_globals = backend.make_cubin.__globals__
    get_ptxas, architecture = backend_globals["get_ptxas"], backend_globals["sm_arch_from_capability"]
    constants = str(backend.make_cubin.__code__.co_consts)
    workarounds = [flag for flag in ["--regAllocOptLevel=2"] if flag in constants]

    def ptxas_command(options: Any, capability: int) -> list[str]:
        """Follows the backend's `make_cubin`."""
        tool = get_ptxas(capability) if inspect.signature(get_ptxas).parameters else get_ptxas()
        is_unoptimized = hasattr(triton, "knobs") and triton.knobs.nvidia.disable_ptxas_opt
        return [
            tool[0] if isinstance(tool, tuple) else tool.path,
            "-g" if is_unoptimized else "-lineinfo",
            *([] if options.enable_fp_fusion else ["--fmad=false"]),
            *workarounds,
            *(getattr(options, "ptx_options", None) or "").split(),
            f"--gpu-name={architecture(capability)}",
        ]

    def keyed_hash(self: Any) -> str:
        current = setting.of_triton()
        return f"{plain_hash(self)}{current.key if current else ''}"

    def make_ptx(self: Any, source: Any, metadata: dict[str, Any], options: Any, capability: int) -> str:
        ptx: str = plain_make_ptx(self, source, metadata, options, capability)
        if current := setting.of_triton():
            return current.optimize(metadata["name"], ptx.encode(), ptxas_command(options, capability)).decode()
        return ptx

    backend.hash, backend.make_ptx = keyed_hash, make_ptx


def forget_kernels() -> None:
    """Empties each function's cache in memory, whose key lacks the backend's hash."""
    function_type = sys.modules["triton"].JITFunction
    for function in gc.get_objects():
        if issubclass(type(function), function_type) and getattr(function, "device_caches", None):
            _retired_caches.append(dict(function.device_caches))
            function.device_caches.clear()
