"""Compiles a kernel with each of tinygrad's CUDA compilers, through its cache."""

from pathlib import Path

import sass
from tinygrad.runtime.support import compiler_cuda

DATA = Path(__file__).parents[2] / "data"
CUDA = (DATA / "field.cu").read_text()
PTX = ".version VERSION\n.target TARGET\n.address_size" + (DATA / "field.ptx").read_text().split(".address_size")[1]

for compiler, source in [
    (compiler_cuda.PTXCompiler("sm_90"), PTX),
    (compiler_cuda.NVRTCCompiler("sm_90", ptx=True, cache_key="cuda"), CUDA),
    (compiler_cuda.NVRTCCompiler("sm_90", ptx=False, cache_key="nv"), CUDA),
    (compiler_cuda.NVCCCompiler("sm_90", ptx=False), CUDA),
]:
    print(sass.state(compiler.compile_cached(source)))
