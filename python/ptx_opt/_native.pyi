from collections.abc import Sequence
from os import PathLike
from typing import AnyStr, TypedDict, final, type_check_only

from typing_extensions import Unpack

__version__: str

@type_check_only
class Options(TypedDict, total=False):
    select: str | Sequence[str] | None
    ignore: str | Sequence[str] | None
    target: str | None
    allow_approx: bool
    rules: Sequence[str | PathLike[str]]
    ignore_maxntid: bool
    kernels: str | Sequence[str] | None
    skip_kernels: str | Sequence[str] | None
    limit: int | None
    log: str | PathLike[str] | None
    tune: bool
    tune_budget: int | None
    launches: str | PathLike[str] | None
    instrument: bool
    ptxas: str | PathLike[str] | None
    arch: str | None
    ptxas_flag: str | Sequence[str] | None
    ptxas_timeout: float | None

class Error(ValueError):
    line: int | None
    column: int | None
    file: str | None

@final
class Optimizer:
    def __new__(cls, **options: Unpack[Options]) -> Optimizer: ...
    @property
    def fingerprint(self) -> str: ...
    def optimize(self, ptx: AnyStr) -> AnyStr: ...

@final
class JitStep:
    def __new__(cls, key: str, options: Sequence[str]) -> JitStep: ...
    def optimize(self, name: str, ptx: bytes, ptxas: Sequence[str]) -> tuple[bytes, list[str]]: ...

def step_words(**options: Unpack[Options]) -> list[str]: ...
def optimize(ptx: AnyStr, **options: Unpack[Options]) -> AnyStr: ...
def run_command(program: str, args: Sequence[str]) -> int: ...
