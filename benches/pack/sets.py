"""Turns a folder of PTX and its launches into cubins, before and after ptx-opt, for each GPU.

nvcc and Triton write newer PTX than the driver compiles. All of a set travels as cubins, so that one ptxas makes
all its code, and only the kernels that are launched are assembled.
"""

import re
import shutil
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import Any

from benches.harness import Argument, ptx_files, run


def launched_kernels(path: Path, ptx: str, launches: Sequence[dict[str, Any]]) -> list[str]:
    """At least the kernels that `bench` will look for in a module."""
    patterns = [one["kernel"] for one in launches if f"/{path}".endswith("/" + one.get("file", path.name).lstrip("./"))]
    names = set(re.findall(r"^[^/\n]*\.entry\s+([\w$%]+)", ptx, re.MULTILINE))
    return sorted(name for name in names if any(name == pattern or re.search(pattern, name) for pattern in patterns))


def architecture(ptx: str, sm: int) -> str | None:
    """What to assemble a module for, unless that GPU cannot run it."""
    number, suffix = re.findall(r"^[^/\n]*\.target\s+sm_(\d+)([af]?)", ptx, re.MULTILINE)[0]
    reach = {"a": int(number), "f": int(number) // 10 * 10 + 9, "": sm}[suffix]
    return f"sm_{sm}{suffix}" if int(number) <= sm <= reach else None


def pack_set(binary: Path, folder: Path, launch_file: Path, output: Path, sms: Sequence[int]) -> None:
    """Writes OUTPUT/launches.toml and OUTPUT/SM/{before,after}/FOLDER/.../NAME.cubin."""
    launches = tomllib.loads(launch_file.read_text(encoding="utf-8-sig"))["launch"]
    output.mkdir(parents=True)
    shutil.copy(launch_file, output / "launches.toml")

    def commands(optimized: Path) -> Iterator[list[Argument]]:
        for source in ptx_files(folder):
            ptx, relative = source.read_text(errors="replace"), source.relative_to(folder.parent)
            if not (kernels := launched_kernels(source, ptx, launches)):
                continue
            run(binary, source, "-o", optimized / relative)
            for sm in sms:
                for version, module in [("before", source), ("after", optimized / relative)]:
                    if arch := architecture(ptx, sm):
                        cubin = (output / str(sm) / version / relative).with_suffix(".cubin")
                        cubin.parent.mkdir(parents=True, exist_ok=True)
                        yield ["ptxas", "-arch", arch, "--entry", ",".join(kernels), module, "-o", cubin]

    with tempfile.TemporaryDirectory() as optimized, ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(lambda command: run(*command), commands(Path(optimized))))
