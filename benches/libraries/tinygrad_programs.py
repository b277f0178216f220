"""Tensor programs, and the PTX that tinygrad's own renderer makes of them."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

# Each takes a function that makes an input from a type name and a shape.
PROGRAMS: dict[str, Callable[[Any], Any]] = {
    "argmax": lambda new: new("float32", 96, 1000).argmax(axis=1),
    "avg_pool": lambda new: new("float16", 8, 24, 57, 57).avg_pool2d(3, stride=2, padding=1),
    "conv": lambda new: new("float32", 4, 12, 30, 30).conv2d(new("float32", 24, 12, 3, 3), padding=1).relu(),
    "gelu": lambda new: new("float16", 512, 3072).gelu(),
    "interpolate": lambda new: new("float32", 2, 3, 45, 60).interpolate((100, 150)),
    "layer_norm": lambda new: new("float32", 384, 768).layernorm(),
    "matmul": lambda new: new("float16", 256, 384) @ new("float16", 384, 512),
    "permute_pad": lambda new: new("uint8", 6, 35, 50, 3).permute(0, 3, 1, 2).pad((2, 2, 1, 1)).float() / 255,
}


def render(wheels: Path, program: str, arch: str) -> str:
    """The PTX of the program's longest kernel."""
    os.environ["DEV"] = "NULL"  # Schedules without a device.
    sys.path.append(str(wheels))
    from tinygrad import Tensor
    from tinygrad.codegen import to_program
    from tinygrad.helpers import Target
    from tinygrad.renderer.ptx import PTXRenderer
    from tinygrad.uop.ops import Ops

    result = PROGRAMS[program](lambda dtype, *shape: Tensor.empty(*shape, dtype=dtype))
    renderer = PTXRenderer(Target(device="CUDA", arch=arch))
    kernels = [to_program(call.src[0], renderer) for call in result.schedule_linear().src if call.src[0].op is Ops.SINK]
    return str(max((part.arg for kernel in kernels for part in kernel.src if part.op is Ops.BINARY), key=len).decode())
