"""Prints how fast ptx-opt runs, as ratios to baselines measured in the same run.

    scripts/with-tools python -m benches.speed [SECTION ...]

Each time is the least of several runs of the whole process, writing included. Memory is the peak resident size.
"""

import itertools
import math
import resource
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benches import shapes
from benches.harness import (
    LIBRARIES,
    ROOT,
    Argument,
    add_binary_option,
    argument_parser,
    print_table,
    ptx_files,
    release_binary,
    run,
)

MB = 1_000_000
SMALL_KERNEL = 10_000  # Bytes.
SMALL_RUNS = 50  # A run of milliseconds needs more tries to meet a quiet moment.
MANY_FILES = 10_000
MANY_BYTES = 120 * MB
GROWTH_SIZES = (20_000, 200_000)  # Instructions.
USER_RULES = ROOT / "benches/user.rules"

Row = Sequence[object]
Clock = Callable[[], float]


def child_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


@dataclass(frozen=True)
class Bench:
    binary: Path
    large: Path
    scratch: Path
    runs: int
    clock: Clock

    def time(self, *command: Argument, runs: int | None = None, clock: Clock | None = None) -> float:
        now = clock or self.clock
        least = math.inf
        for _ in range(runs or self.runs):
            start = now()
            run(*command)
            least = min(least, now() - start)
        return least

    def peak_bytes(self, *command: Argument) -> int:
        """Asks GNU time, because Linux would count this process's memory toward a direct child's peak."""
        report = self.scratch / "peak"
        run("time", "--format=%M", f"--output={report}", *command)
        return int(report.read_text()) * 1024

    def optimize(self, path: Path, *options: Argument) -> list[Argument]:
        return [self.binary, path, "-q", *options, "-o", self.scratch / ("out" if path.is_dir() else "out.ptx")]

    def copies(self, name: str, source: Path, count: int) -> Path:
        folder = self.scratch / name
        folder.mkdir()
        for index in range(count):
            shutil.copyfile(source, folder / f"{index}.ptx")
        return folder

    def largest_file(self) -> Path:
        return max(ptx_files(self.large), key=lambda path: path.stat().st_size)


def small_kernel() -> Path:
    return min(ptx_files(ROOT / "corpus/ptx"), key=lambda path: abs(path.stat().st_size - SMALL_KERNEL))


def throughput(bench: Bench) -> None:
    files = ptx_files(bench.large)
    size = sum(path.stat().st_size for path in files) / MB
    parse: list[Argument] = ["ptxas", "-arch=compute_90", "-c", "-o", bench.scratch / "parsed"]
    baseline = sum(bench.time(*parse, path) for path in files)
    first_families = ["--select", "retype,bfe,mixed"]
    times = {
        "`ptxas -arch=compute_90 -c`, which only parses": baseline,
        "`validate`": bench.time(bench.binary, "validate", bench.large, "-q", "-j1"),
        f"`{' '.join(first_families)}`": bench.time(*bench.optimize(bench.large, "-j1", *first_families)),
        "All rules": bench.time(*bench.optimize(bench.large, "-j1")),
    }
    rows = ([name, duration(taken), f"{size / taken:.0f}", f"{baseline / taken:.1f}"] for name, taken in times.items())
    print_table(f"One thread on {len(files)} files, {size:.0f} MB", ["Run", "Time", "MB/s", "Speed over ptxas"], rows)


def threads(bench: Bench) -> None:
    path = bench.largest_file()
    size = path.stat().st_size
    commands = [bench.optimize(path, f"-j{jobs}") for jobs in (1, 2)]
    times = [bench.time(*command, clock=time.perf_counter) for command in commands]
    rows = (
        [jobs, duration(taken), f"{times[0] / taken:.2f}", f"{bench.peak_bytes(*command) / size:.1f}"]
        for jobs, (command, taken) in enumerate(zip(commands, times, strict=True), 1)
    )
    print_table(f"One file of {size / MB:.0f} MB", ["Threads", "Time", "Speed-up", "Memory over file size"], rows)


def startup(bench: Bench) -> None:
    path = small_kernel()
    times = {
        "`--version`": bench.time(bench.binary, "--version", runs=SMALL_RUNS),
        f"A kernel of {path.stat().st_size / 1000:.0f} KB": bench.time(*bench.optimize(path), runs=SMALL_RUNS),
    }
    rows = ([name, duration(taken), f"{taken / times['`--version`']:.2f}"] for name, taken in times.items())
    print_table("Start-up", ["Run", "Time", "Over `--version`"], rows)


def options(bench: Bench) -> None:
    def row(name: str, path: Path, runs: int) -> Row:
        plain = bench.time(*bench.optimize(path), runs=runs)
        commands: list[list[Argument]] = [
            [bench.binary, path, "-q", "--diff"],
            bench.optimize(path, "--json", bench.scratch / "report.json"),
            bench.optimize(path, "--html", bench.scratch / "report.html"),
            bench.optimize(path, "--rules", USER_RULES),
        ]
        return [name, duration(plain), *(f"{bench.time(*command, runs=runs) / plain:.2f}" for command in commands)]

    def rows() -> Iterator[Row]:
        yield row("One small file", small_kernel(), SMALL_RUNS)
        yield row(f"{MANY_FILES:,} small files", bench.copies("small", small_kernel(), MANY_FILES), bench.runs)
        size = bench.largest_file().stat().st_size
        count = round(MANY_BYTES / size)
        yield row(f"{count * size / MB:.0f} MB", bench.copies("big", bench.largest_file(), count), bench.runs)

    header = ["Input", "Plain run", "`--diff`", "`--json`", "`--html`", "`--rules`"]
    print_table("Options, as time over the plain run", header, rows())


def commands(bench: Bench) -> None:
    before, after = small_kernel(), bench.scratch / "after.ptx"
    run(bench.binary, before, "-o", after)
    arch = before.suffixes[-2].removeprefix(".")
    assemble: list[Argument] = [
        "ptxas",
        f"-arch={arch}",
        shutil.copy(before, bench.scratch),
        "-o",
        bench.scratch / "cubin",
    ]
    baseline = bench.time(*assemble)
    times = {
        "`ptxas`": baseline,
        "`wrap ptxas`": bench.time(bench.binary, "wrap", *assemble),
        "`verify`": bench.time(bench.binary, "verify", before, after),
        "`compare`": bench.time(bench.binary, "compare", before, after),
        "`--tune`": bench.time(*bench.optimize(before, "--tune")),
    }
    rows = ([name, duration(taken), f"{taken / baseline:.2f}"] for name, taken in times.items())
    print_table("Other commands on one small file", ["Run", "Time", "Over ptxas"], rows)


def growth(bench: Bench) -> None:
    def measure(shape: shapes.Shape, size: int) -> tuple[float, int]:
        path = bench.scratch / "shape.ptx"
        path.write_text(shapes.module(shape, size))
        command = bench.optimize(path, "-j1")
        return bench.time(*command), bench.peak_bytes(*command)

    def row(name: str, shape: shapes.Shape) -> Row:
        (small_time, small_peak), (taken, peak) = (measure(shape, size) for size in GROWTH_SIZES)
        return [name, duration(taken), f"{taken / small_time:.1f}", f"{peak / MB:.0f} MB", f"{peak / small_peak:.1f}"]

    title = "One function of {1:,} instructions, and its growth from {0:,}".format(*GROWTH_SIZES)
    header = ["Shape", "Time", "Growth", "Memory", "Growth"]
    print_table(title, header, itertools.starmap(row, shapes.SHAPES.items()))


SECTIONS = {section.__name__: section for section in (throughput, threads, startup, options, commands, growth)}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--large", type=Path, default=LIBRARIES / "large", help="a folder of large sm_90 modules")
    parser.add_argument("--runs", type=int, default=3, help="runs of each command (default: 3)")
    parser.add_argument("--cpu-time", action="store_true", help="steadier on a busy machine; `threads` ignores it")
    add_binary_option(parser)
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}; there are {', '.join(SECTIONS)}")

    binary = args.binary or release_binary()
    clock = child_cpu_time if args.cpu_time else time.perf_counter
    for name in args.sections or SECTIONS:
        with TemporaryDirectory() as scratch:
            SECTIONS[name](Bench(binary, args.large, Path(scratch), args.runs, clock))


if __name__ == "__main__":
    main()
