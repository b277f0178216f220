"""Fetches pinned public kernel libraries and compiles them to PTX.

    scripts/with-tools python -m benches.libraries

Writes kernels/COMPILER-LIBRARY/NAME.sm_XX.ptx for measuring gain, and large/ for measuring speed.
launches.toml launches some of the kernels. Files that exist are kept, so an interrupted run resumes.
"""

import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import Any

from benches.harness import LIBRARIES, argument_parser
from benches.libraries import sources, tinygrad_programs
from corpus import compilers

# The targets that each compiler knows. tinygrad writes a `.version` too old for sm_100.
TARGETS = {
    "nvcc": ["sm_80", "sm_90", "sm_100", "sm_107f", "sm_120"],
    "triton": ["sm_80", "sm_90", "sm_100", "sm_107f", "sm_120"],
    "clang": ["sm_80", "sm_90", "sm_100", "sm_120"],
    "tinygrad": ["sm_80", "sm_90", "sm_120"],
}
LARGE_TARGET = "sm_90"

# A path under the output folder, and the call that returns its PTX.
Job = tuple[str, Callable[[], str]]


def spread(compiler: str, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Gives each source two targets, in rotation: variety counts for more than five builds of the same code."""
    targets = TARGETS[compiler]
    for index, name in enumerate(names):
        for step in (0, 2):
            yield name, targets[(index + step) % len(targets)]


def cuda_jobs(library: str, entry: dict[str, Any], crate: Path, wheels: Path) -> Iterator[Job]:
    def job(kind: str, compiler: str, name: str, arch: str) -> Job:
        flags = [*entry["flags"]["all"], *entry["flags"][compiler], f"-I{wheels}/nvidia/cu13/include"]
        build = partial(compilers.CUDA_COMPILERS[compiler], crate / entry["folder"] / f"{name}.cu", arch, flags)
        return f"{kind}/{compiler}-{library}/{name}.{arch}.ptx", build

    for compiler in compilers.CUDA_COMPILERS:
        yield from (job("kernels", compiler, name, arch) for name, arch in spread(compiler, entry[compiler]))
    yield from (job("large", "nvcc", name, LARGE_TARGET) for name in entry["large"])


def compile_triton(wheels: Path, entry: dict[str, Any], kernel: str, arch: str) -> str:
    own = entry["kernels"][kernel]
    arguments = own | {pattern: value for pattern, value in entry["defaults"].items() if pattern not in own}
    function = sources.import_kernel(wheels, f"{entry['package']}.{kernel}")
    return compilers.triton(function, arch, arguments, entry["warps"])


def triton_jobs(library: str, entry: dict[str, Any], wheels: Path) -> Iterator[Job]:
    for kernel, arch in spread("triton", list(entry["kernels"])):
        name = kernel.rpartition(".")[2].lstrip("_")
        yield f"kernels/triton-{library}/{name}.{arch}.ptx", partial(compile_triton, wheels, entry, kernel, arch)


def tinygrad_jobs(wheels: Path) -> Iterator[Job]:
    for name, arch in spread("tinygrad", list(tinygrad_programs.PROGRAMS)):
        yield f"kernels/tinygrad-tinygrad/{name}.{arch}.ptx", partial(tinygrad_programs.render, wheels, name, arch)


def fetch_and_plan(folder: Path) -> Iterator[Job]:
    selection = tomllib.loads(Path(__file__).with_name("selection.toml").read_text())
    wheels = folder / "wheels"
    sources.fetch_wheels(selection["wheels"], wheels)
    versions = {entry["crate"]: entry["version"] for entry in selection["cuda"].values()}
    crates = sources.fetch_crates(versions, folder / "crates")
    for library, entry in selection["cuda"].items():
        yield from cuda_jobs(library, entry, crates[entry["crate"]], wheels)
    for library, entry in selection["triton"].items():
        yield from triton_jobs(library, entry, wheels)
    yield from tinygrad_jobs(wheels)


def write(path: Path, build: Callable[[], str]) -> None:
    """Renames the file into place, so that one that exists is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    unfinished.write_text(build())
    unfinished.replace(path)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument("-o", "--output", type=Path, default=LIBRARIES, help="default: target/libraries")
    parser.add_argument("-j", "--jobs", type=int, help="default: one for each core")
    parser.add_argument("--launched", action="store_true", help="only the files that launches.toml names")
    args = parser.parse_args()
    folder = args.output.resolve()
    compilers.cuda_home()  # Fails before the download if the tools are missing.

    jobs = [(path, build) for path, build in fetch_and_plan(folder / "sources") if not (folder / path).exists()]
    if args.launched:
        launches = tomllib.loads(Path(__file__).with_name("launches.toml").read_text())["launch"]
        launched = {f"kernels/{launch['file']}" for launch in launches}
        jobs = [(path, build) for path, build in jobs if path in launched]
    failures = 0
    with ProcessPoolExecutor(args.jobs) as pool:
        pending = {pool.submit(write, folder / path, build): path for path, build in jobs}
        for count, done in enumerate(as_completed(pending), 1):
            error = done.exception()
            failures += error is not None
            print(f"[{count}/{len(jobs)}] {pending[done]}", f"failed: {error}" if error else "", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
