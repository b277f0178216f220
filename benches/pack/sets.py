"""Turns a folder of PTX and its launches into cubins, before and after ptx-opt, for each GPU.

nvcc and Triton write newer PTX than the driver compiles. All of a set travels as cubins, so that one ptxas makes
all its code, and only the kernels that are launched are assembled.
"""

import re
import shutil
import tempfile
import tomllib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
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


def pack_set(binary: Path, folder: Path, launch_file: Path, output: Path, sms: Sequence[int], tunes: bool) -> None:
    """Writes OUTPUT/launches.toml and OUTPUT/SM/VERSION/FOLDER/.../NAME.cubin."""
    launches = tomllib.loads(launch_file.read_text(encoding="utf-8-sig"))["launch"]
    output.mkdir(parents=True)
    shutil.copy(launch_file, output / "launches.toml")

    def pack_module(source: Path, sm: int) -> None:
        ptx, relative = source.read_text(errors="replace"), source.relative_to(folder.parent)
        if not (kernels := launched_kernels(source, ptx, launches)) or not (arch := architecture(ptx, sm)):
            return
        # Tuning the kernels that are never launched would take most of the time.
        tune: list[Argument] = ["--tune", "--arch", arch, "--kernels", f"^({'|'.join(map(re.escape, kernels))})$"]
        tuned = {"tuned": tune, "specialized": [*tune, "--launches", launch_file]} if tunes else {}
        for version, options in {"before": None, "default": [], **tuned}.items():
            cubin = (output / str(sm) / version / relative).with_suffix(".cubin")
            cubin.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(suffix=".ptx") as optimized:
                if options is not None:
                    run(binary, source, "-o", optimized.name, *options)
                module = source if options is None else optimized.name
                run("ptxas", "-arch", arch, "--entry", ",".join(kernels), module, "-o", cubin)

    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(lambda job: pack_module(*job), product(ptx_files(folder), sms)))
