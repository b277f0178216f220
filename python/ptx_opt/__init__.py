"""A peephole optimizer for NVIDIA PTX."""

from ._native import Error, Optimizer, __version__, optimize

__all__ = ["Error", "Optimizer", "__version__", "optimize"]
