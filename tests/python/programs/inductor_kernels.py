"""For each argument: runs it as Python, has a real worker of Inductor compile a kernel, and prints the FX graph key.

Without a GPU, the only stand-ins are the choice of Triton's driver and the making of launchers.
"""

import os
import sys
from pathlib import Path

import sass
import torch
from torch._inductor import async_compile, codecache
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

SOURCE = """
import os
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers, triton_heuristics
from torch._inductor.runtime.hints import DeviceProperties

assert os.getpid() != {parent}, "the kernel is being compiled in the parent"
triton_helpers.set_driver_to_gpu = lambda: None
DEVICE = DeviceProperties(
    type="cuda", index=0, multi_processor_count=132, cc=90, major=9, regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048, warp_size=32,
)

@triton_heuristics.pointwise(
    size_hints=dict(x=32),
    filename=__file__,
    triton_meta=dict(
        signature=dict(words="*i32", xnumel="i32", XBLOCK="constexpr"), device=DEVICE, constants=dict(),
        configs=[dict()],
    ),
    inductor_meta=dict(kernel_name="field", mutated_arg_names=[], grid_type="Grid1D", autotune_pointwise=False),
)
@triton.jit
def field(words, xnumel, XBLOCK: tl.constexpr):
    nibble = tl.inline_asm_elementwise("bfe.u32 $0, $1, 4, 4;", "=r,r", [tl.load(words)], tl.int32, True, 1)
    tl.store(words + 1, nibble)
"""

CachingAutotuner._make_launchers = CachingAutotuner._dynamic_scale_rblock = lambda self: None
graph = torch.fx.symbolic_trace(lambda x: x + 1)
for statement in sys.argv[1:]:
    exec(statement)
    compiler = async_compile.AsyncCompile()
    compiler.wait_pool_ready()
    with torch._dynamo.utils.get_metrics_context():
        kernel = compiler.triton("field", SOURCE.format(parent=os.getpid())).result()
    key, _ = codecache.compiled_fx_graph_hash(graph, [], {}, [])
    result = kernel.compile_results[0]
    result.reload_cubin_path()
    print(sass.state(Path(result.kernel.cubin_path).read_bytes()), key)
