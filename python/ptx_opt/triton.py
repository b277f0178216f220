"""Makes Triton and `torch.compile` compile their kernels through ptx-opt."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import triton  # noqa: F401 (without it, `enable` would silently do nothing)

from ._native import step_words

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._native import Options

__all__ = ["disable", "enable"]


def enable(**options: Unpack[Options]) -> None:
    """Optimizes each kernel that Triton compiles from now on, here and in the processes started from here.

    The options are those of `Optimizer`.
    """
    _switch(shlex.join(step_words(**options)))


def disable() -> None:
    """Undoes `enable`."""
    _switch("")


def _switch(words: str) -> None:
    # `ptx-opt run` may have loaded its own copy of the hooks. They have a top-level name so that only one is loaded.
    if "ptx_opt_hooks" not in sys.modules:
        sys.path.append(str(Path(__file__).with_name("_startup")))
    from ptx_opt_hooks import inductor, install, setting
    from ptx_opt_hooks import triton as triton_hook

    install()
    if os.environ.get(setting.TRITON, "") == words:
        return
    os.environ[setting.TRITON] = words
    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([inductor.STARTUP_FOLDER, *inherited]))
    inductor.reach_workers()
    triton_hook.forget_kernels()
    inductor.forget_kernels()
