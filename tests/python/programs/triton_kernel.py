"""Compiles one kernel for each argument, after running that as Python. Triton needs no GPU for this."""

import sys

import sass
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def field(words):
    nibble = tl.inline_asm_elementwise("bfe.u32 $0, $1, 4, 4;", "=r,r", [tl.load(words)], tl.int32, True, 1)
    tl.store(words + 1, nibble)


options = {}
for statement in sys.argv[1:]:
    exec(statement)
    compiled = triton.compile(ASTSource(field, {"words": "*i32"}), target=GPUTarget("cuda", 90, 32), options=options)
    assert sass.state(compiled.asm["cubin"]) == sass.state(compiled.asm["ptx"].encode())
    print(sass.state(compiled.asm["cubin"]))
