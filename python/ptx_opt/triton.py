"""Makes Triton compile its kernels through ptx-opt."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from triton import knobs

from ._native import Error, Optimizer

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ._native import Options

__all__ = ["disable", "enable"]

_Stage = Callable[[Any, dict[str, Any]], str]


def enable(**options: Unpack[Options]) -> None:
    """Optimizes the PTX of each kernel that Triton compiles from now on. The options are those of `Optimizer`."""
    if not hasattr(knobs.runtime, "add_stages_inspection_hook"):
        raise RuntimeError("this Triton is too old: it lacks knobs.runtime.add_stages_inspection_hook")
    optimizer = Optimizer(**options)
    disable()
    knobs.runtime.add_stages_inspection_hook = _Hook(optimizer, knobs.runtime.add_stages_inspection_hook)


def disable() -> None:
    """Undoes `enable`."""
    hook = knobs.runtime.add_stages_inspection_hook
    if isinstance(hook, _Hook):
        knobs.runtime.add_stages_inspection_hook = hook.previous


@dataclass(frozen=True)
class _Hook:
    optimizer: Optimizer
    previous: Callable[..., Any] | None  # Triton has room for one hook, so ours calls the one that it replaced.

    def __call__(self, *pipeline: Any) -> tuple[str, str]:
        """Triton calls this bare for a cache key and its hash, and with a pipeline to let us change the stages."""
        previous_keys = self.previous(*pipeline) if self.previous else ("", "")
        key = f"ptx-opt-{self.optimizer.fingerprint}"
        if not pipeline:
            return previous_keys[0] + key, f"{previous_keys[1]}{key}"
        _backend, stages, *_ = pipeline
        if "ptx" in stages:
            stages["ptx"] = self._optimizing(stages["ptx"])
        return key, key

    def _optimizing(self, make_ptx: _Stage) -> _Stage:
        def stage(source: Any, metadata: dict[str, Any]) -> str:
            ptx = make_ptx(source, metadata)
            try:
                return self.optimizer.optimize(ptx)
            except Error as error:
                warnings.warn(f"ptx-opt: {metadata['name']}: {error}; going on with the original PTX", stacklevel=2)
                return ptx

        return stage
