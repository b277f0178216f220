"""The options that the environment holds, and the way to the optimizer. `src/cli/build/environment.rs` sets them."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shlex
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from types import ModuleType

from .command import Command

RUN = "PTX_OPT_RUN"
TRITON = "PTX_OPT_TRITON"
# Set where optimized kernels would get into a cache that we cannot key.
NO_TRITON = "PTX_OPT_NO_TRITON"
_PROGRAM = "PTX_OPT_PROGRAM"
_JOURNAL = "PTX_OPT_JOURNAL"
# The path of the extension module, which the command that pip installs sets.
_EXTENSION = "PTX_OPT_EXTENSION"
_EXTENSION_NAME = "ptx_opt._native"

# Takes a module's name, its text and its ptxas command. Returns the new text, or none, and the warnings.
_Step = Callable[[str, bytes, Sequence[str]], tuple[bytes, list[str]]]


class Setting:
    """A cache key, and the options that it stands for."""

    def __init__(self, step_words: str) -> None:
        self._words = shlex.split(step_words)
        self._cache_key = self._words[0].partition("=")[2]
        self.key = f"ptx-opt-{self._cache_key}"

    def optimize(self, name: str, ptx: bytes, ptxas: Sequence[str] = ()) -> bytes:
        """Returns `ptx` itself unless there is a better one. `ptxas` is the command that will assemble it."""
        text = ptx.rstrip(b"\0")
        try:
            optimized, messages = self._step(name, text, ptxas)
        except (ImportError, OSError, ValueError) as error:
            skip(ptx, str(error))
            return ptx
        for message in messages:
            warn(message)
        return optimized + ptx[len(text) :] if optimized else ptx

    @functools.cached_property
    def _step(self) -> _Step:
        """An extension module of the same ptx-opt saves a process."""
        for load in _import_extension, _load_extension_of_run:
            with contextlib.suppress(AttributeError, ImportError, KeyError, ValueError):
                step: _Step = load().JitStep(self._cache_key, self._words[1:]).optimize
                return step
        if _PROGRAM not in os.environ:
            raise ImportError("this Python lacks the ptx-opt, or a rule file, that enable() was called with")
        return Command([os.environ[_PROGRAM], "jit", *self._words]).optimize


def _import_extension() -> ModuleType:
    return import_module(_EXTENSION_NAME)


def _load_extension_of_run() -> ModuleType:
    """`run` may come from another environment, as with pipx. Its module fits any CPython from 3.10 on with a GIL."""
    if sys.implementation.name != "cpython" or sys.hexversion < 0x030A0000 or "t" in sys.abiflags:
        raise ImportError
    loader = ExtensionFileLoader(_EXTENSION_NAME, os.environ[_EXTENSION])
    module = loader.create_module(ModuleSpec(_EXTENSION_NAME, loader, origin=loader.path))
    loader.exec_module(module)
    return module


_setting = functools.cache(Setting)


def of_run() -> Setting | None:
    return _setting(os.environ[RUN]) if os.environ.get(RUN) else None


def of_triton() -> Setting | None:
    """That of `ptx_opt.triton.enable`, or else that of `run`."""
    if NO_TRITON in os.environ:
        return None
    return _setting(os.environ[TRITON]) if os.environ.get(TRITON) else of_run()


def require_version(found: str, oldest: str, newest: str) -> None:
    """`newest` also stands for the versions that start with it."""

    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)]

    if numbers(found) < numbers(oldest) or numbers(found)[: len(numbers(newest))] > numbers(newest):
        raise RuntimeError(f"it is {found}, and ptx-opt knows {oldest} to {newest}")


def skip(ptx: bytes, cause: str) -> None:
    kernels = ptx.count(b".entry ")
    _tell_run(f"kernels {kernels} 0 {kernels}")
    warn(f"{cause}; going on with the original PTX")


def warn(message: str) -> None:
    """`run` shows a message once, however many processes give it."""
    if not _tell_run(f"warning {' '.join(message.splitlines())}"):
        warnings.warn(f"ptx-opt: {message}", stacklevel=1)


def _tell_run(line: str) -> bool:
    """Adds a line to the journal, which `src/cli/build/journal.rs` describes."""
    with contextlib.suppress(KeyError, OSError):
        journal = os.open(os.environ[_JOURNAL], os.O_WRONLY | os.O_APPEND)
        try:
            os.write(journal, f"{line}\n".encode(errors="replace"))
        finally:
            os.close(journal)
        return True
    return False
