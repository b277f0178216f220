"""Keys the caches of `torch.compile`, which serve kernels without asking Triton, and reaches its workers."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from . import setting

STARTUP_FOLDER = str(Path(__file__).parents[1])


def attach(codecache: Any) -> None:
    try:
        details = codecache.FxGraphHashDetails
    except AttributeError:
        os.environ[setting.NO_TRITON] = "1"
        raise
    plain_init = details.__init__

    # These attributes make up the keys of the FX graph and AOTAutograd caches. The public `cache_key_tag` is among
    # them, but the program may overwrite that.
    def keyed_init(self: Any, *args: Any, **keywords: Any) -> None:
        plain_init(self, *args, **keywords)
        if current := setting.of_triton():
            self.ptx_opt_key = current.key

    details.__init__ = keyed_init
    reach_workers()


def reach_workers() -> None:
    """Workers are fresh interpreters with our `sys.path`, on which our `sitecustomize` must be the first."""
    # Programs look for their own folder at the front, so that stays there if it can.
    place = 0 if PathFinder.find_spec("sitecustomize", sys.path[:1]) else 1
    if STARTUP_FOLDER not in sys.path[: place + 1]:
        sys.path.insert(place, STARTUP_FOLDER)


def forget_kernels() -> None:
    """Drops all that was made with an earlier setting. Inductor starts new workers when it next needs them."""
    if async_compile := sys.modules.get("torch._inductor.async_compile"):
        async_compile.shutdown_compile_workers()
    if triton_utils := sys.modules.get("torch.utils._triton"):
        triton_utils.triton_hash_with_backend.cache_clear()
    if dynamo := sys.modules.get("torch._dynamo"):
        dynamo.reset()
