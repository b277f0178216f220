"""Makes PTX with nvcc, clang and Triton. Needs no GPU, only the environment of scripts/with-tools."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

# What debug information records as the source's folder: a name for it that is the same on every machine.
NEUTRAL_FOLDER = "/proc/self/cwd"


def cuda_home() -> Path:
    if "CUDA_HOME" not in os.environ:
        raise SystemExit("CUDA_HOME is not set: run this command through scripts/with-tools")
    return Path(os.environ["CUDA_HOME"])


def nvcc(source: Path, arch: str, flags: Sequence[str]) -> str:
    return _compile([str(cuda_home() / "bin/nvcc"), "-ptx", f"-arch={arch}", *flags], source)


def clang(source: Path, arch: str, flags: Sequence[str]) -> str:
    toolkit = [f"--cuda-path={cuda_home()}", f"-I{cuda_home()}/include/cccl", "-Wno-unknown-cuda-version"]
    return _compile(
        ["clang-22", "-xcuda", "--cuda-device-only", "-S", f"--cuda-gpu-arch={arch}", *toolkit, *flags], source
    )


CUDA_COMPILERS = {"nvcc": nvcc, "clang": clang}


def _compile(command: list[str], source: Path) -> str:
    command = [*command, "-O3", "-std=c++17", source.name, "-o", "-"]
    environment = os.environ | {"PWD": NEUTRAL_FOLDER}
    run = subprocess.run(command, cwd=source.parent, env=environment, capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(f"{command[0]} failed on {source}:\n{run.stderr}")
    return run.stdout


def triton(kernel: Any, arch: str, arguments: Mapping[str, Any], warps: int) -> str:
    """Compiles a kernel as Triton would for a launch with aligned tensors.

    `arguments` maps glob patterns of parameter names to a type ("*bf16", "fp32") or a constant; the first match
    counts. For a `tl.constexpr` parameter, a type stands for the `tl.dtype`. Other parameters are 32-bit sizes and
    strides that 16 divides.
    """
    import triton.language as tl
    from triton import compile, knobs
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource
    from triton.runtime import JITFunction

    while not isinstance(kernel, JITFunction):  # Look through the autotuner.
        kernel = kernel.fn
    signature, constants, hints = {}, {}, {}
    for index, parameter in enumerate(kernel.params):
        name = parameter.name
        given = next((value for pattern, value in arguments.items() if fnmatchcase(name, pattern)), None)
        if parameter.is_constexpr or isinstance(given, int):
            if given is None:
                raise ValueError(f"{kernel.__name__} needs a value for {name}")
            signature[name] = "constexpr"
            constants[name] = tl.dtype(given) if given in tl.dtype.FP_TYPES else given
        else:
            signature[name] = given or "i32"
            if given is None or given.startswith("*"):
                hints[(index,)] = [["tt.divisibility", 16]]

    knobs.compilation.disable_line_info = True  # It would record this machine's paths.
    target = GPUTarget("cuda", int(arch.removeprefix("sm_").rstrip("af")), 32)
    options = {"num_warps": warps, "enable_fp_fusion": True}
    return str(compile(ASTSource(kernel, signature, constants, hints), target=target, options=options).asm["ptx"])
