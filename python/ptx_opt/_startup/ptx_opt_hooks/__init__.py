"""Hooks that pass the PTX of JIT compilers through ptx-opt.

`ptx-opt run` carries a copy of this package, so it needs only the standard library of Python 3.9. Every process under
`run` imports this file, so it imports next to nothing until a JIT compiler is imported.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# For each watched module, our module whose `attach` hooks it.
_HOOKS = {
    "triton": "triton",
    "torch._inductor.codecache": "inductor",
    "cupy.cuda.compiler": "cupy",
    "tinygrad.runtime.support.compiler_cuda": "tinygrad",
}


def install() -> None:
    """Hooks the compilers that are imported already, and the others when they are."""
    if _Watcher not in sys.meta_path:
        sys.meta_path.insert(0, _Watcher)
        for name in _HOOKS.keys() & sys.modules.keys():
            _attach(sys.modules[name])


class _Watcher:
    """An import finder that leaves the finding to the others, and has a watched module hooked once it has run."""

    @classmethod
    def find_spec(
        cls, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _HOOKS:
            return None
        # Finders that come first have declined, or have delegated to us.
        finders = sys.meta_path[sys.meta_path.index(cls) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in finders if hasattr(finder, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec is not None and spec.loader is not None:
            _attach_after_loading(name, spec.loader)
        return spec


def _attach_after_loading(name: str, loader: object) -> None:
    load = loader.exec_module  # type: ignore[attr-defined]

    def load_and_attach(module: "ModuleType") -> None:
        load(module)
        if module.__name__ == name:  # One loader may serve many modules.
            _attach(module)

    loader.exec_module = load_and_attach  # type: ignore[attr-defined]


def _attach(module: "ModuleType") -> None:
    if vars(module).get("_is_hooked_by_ptx_opt"):
        return
    vars(module)["_is_hooked_by_ptx_opt"] = True
    from importlib import import_module

    try:
        from .setting import warn
    except ImportError:
        return  # The process has outlived `run`, whose files are gone.
    try:
        import_module(f".{_HOOKS[module.__name__]}", __name__).attach(module)
    except Exception as error:
        warn(f"this version of {module.__name__.partition('.')[0]} is not supported, so it is left as it is: {error}")
