"""Remakes corpus/ptx from the sources beside it: scripts/with-tools python -m corpus.build"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corpus import compilers, triton_kernels

CORPUS = Path(__file__).resolve().parent

# Source: the targets of each compiler. clang 22 does not know sm_107f.
CUDA_TARGETS = {
    "activations": {"nvcc": ["sm_90", "sm_107f", "sm_120"], "clang": ["sm_80", "sm_100"]},
    "attention": {"nvcc": ["sm_80", "sm_100"], "clang": ["sm_90", "sm_120"]},
    "hashes": {"nvcc": ["sm_80", "sm_120"], "clang": ["sm_90"]},
    "int4_gemm": {"nvcc": ["sm_80", "sm_120"], "clang": ["sm_90"]},
    "mixed_precision": {"nvcc": ["sm_100", "sm_107f"]},
    "norms": {"nvcc": ["sm_80", "sm_107f"], "clang": ["sm_90", "sm_100"]},
    "philox": {"nvcc": ["sm_90", "sm_100"], "clang": ["sm_120"]},
    "quantized_matvec": {"nvcc": ["sm_80", "sm_90", "sm_107f"], "clang": ["sm_90", "sm_120"]},
    "softmax": {"nvcc": ["sm_90", "sm_107f"], "clang": ["sm_80"]},
    "strided": {"nvcc": ["sm_90", "sm_100"], "clang": ["sm_80", "sm_120"]},
}

# Further nvcc builds: source, variant, target and flag.
CUDA_VARIANTS = [
    ("histogram", "debug", "sm_90", "-G"),
    ("int4_gemm", "lineinfo", "sm_90", "-lineinfo"),
    ("mixed_precision", "ftz", "sm_107f", "-ftz=true"),
    ("softmax", "fast_math", "sm_120", "-use_fast_math"),
]

# Kernel: its targets, and its arguments as `compilers.triton` takes them.
TRITON_BUILDS: dict[str, tuple[list[str], dict[str, Any]]] = {
    "attention": (["sm_80", "sm_90", "sm_100"], {"*_ptr": "*fp16", "scale": "fp32", "BLOCK": 64, "HEAD": 64}),
    "dequantize_int4": (["sm_80", "sm_100"], {"packed_ptr": "*u8", "*_ptr": "*bf16", "BLOCK": 1024}),
    "dropout": (["sm_90", "sm_120"], {"x_ptr": "*fp16", "rate": "fp32", "seed": "i64", "BLOCK": 512}),
    "int4_gemm": (["sm_80", "sm_120"], {"packed_ptr": "*i32", "*_ptr": "*fp16", "BLOCK": 64}),
    "quantize_fp8": (["sm_90", "sm_100"], {"x_ptr": "*bf16", "y_ptr": "*fp8e4nv", "scale_ptr": "*fp32", "BLOCK": 1024}),
    "rms_norm": (["sm_80", "sm_90", "sm_107f"], {"*_ptr": "*bf16", "epsilon": "fp32", "BLOCK": 2048}),
    "softmax": (["sm_90", "sm_100"], {"*_ptr": "*fp16", "BLOCK": 2048}),
    "swiglu": (["sm_90", "sm_107f", "sm_120"], {"*_ptr": "*bf16", "BLOCK": 1024}),
}


def builds() -> Iterator[tuple[str, str]]:
    """Each file's path under corpus/ptx, and its text."""
    for name, by_compiler in CUDA_TARGETS.items():
        for compiler, targets in by_compiler.items():
            for arch in targets:
                ptx = compilers.CUDA_COMPILERS[compiler](CORPUS / f"cuda/{name}.cu", arch, [])
                yield f"{compiler}/{name}.{arch}.ptx", ptx
    for name, variant, arch, flag in CUDA_VARIANTS:
        yield f"nvcc/{name}.{variant}.{arch}.ptx", compilers.nvcc(CORPUS / f"cuda/{name}.cu", arch, [flag])
    for name, (targets, arguments) in TRITON_BUILDS.items():
        for arch in targets:
            yield f"triton/{name}.{arch}.ptx", compilers.triton(getattr(triton_kernels, name), arch, arguments, warps=4)


def without_local_paths(ptx: str) -> str:
    """Makes the paths in `.file` directives relative."""
    ptx = re.sub(re.escape(str(compilers.cuda_home())) + r"/(bin/\.\./)?/*", "toolkit/", ptx)
    return ptx.replace(compilers.NEUTRAL_FOLDER, "corpus/cuda")


def main() -> None:
    files = dict(builds())  # The old files stay if a compiler fails.
    shutil.rmtree(CORPUS / "ptx", ignore_errors=True)
    for name, ptx in files.items():
        path = CORPUS / "ptx" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(without_local_paths(ptx))


if __name__ == "__main__":
    main()
