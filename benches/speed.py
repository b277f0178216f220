"""Prints how fast ptx-opt runs, as ratios to baselines measured in the same run.

    scripts/with-tools python -m benches.speed [SECTION ...]

Each time is the least of several runs of the whole process, writing included. Memory is the peak resident size.
"""

import importlib
import itertools
import resource
import shutil
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benches import launch_inputs, shapes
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
HEADLINE_RUNS = 10
SMALL_RUNS = 50  # A run of milliseconds needs more tries to meet a quiet moment.
MANY_FILES = 10_000
MANY_BYTES = 120 * MB
GROWTH_SIZES = (20_000, 200_000)  # Instructions.
LOG_SIZES = (10_000, 300 * MB)  # Bytes.
USER_RULES = ROOT / "benches/user.rules"
# This compiler only fills in a header, so it shows the whole cost of passing a module through ptx-opt.
TINYGRAD_MODULES = """
import sys
from tinygrad.runtime.support.compiler_cuda import PTXCompiler
for index in range(200):
    PTXCompiler("sm_90").compile(f"{open(sys.argv[1]).read()}// {index}")
"""

Row = Sequence[object]
Clock = Callable[[], float]


def child_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def least_time(work: Callable[[], object], runs: int, clock: Clock) -> float:
    return min(timeit.repeat(work, timer=clock, repeat=runs, number=1))


@dataclass(frozen=True)
class Bench:
    binary: Path
    large: Path
    scratch: Path
    runs: int
    clock: Clock

    def time(self, *command: Argument, runs: int | None = None, clock: Clock | None = None) -> float:
        return least_time(lambda: run(*command), runs or self.runs, clock or self.clock)

    def in_turns(self, commands: Sequence[Sequence[Argument]], runs: int, clock: Clock | None = None) -> list[float]:
        """Each command's least time. They take turns, so that a slow spell of the machine meets them all."""
        rounds = [[self.time(*command, runs=1, clock=clock) for command in commands] for _ in range(runs)]
        return [min(times) for times in zip(*rounds, strict=True)]

    def peak_bytes(self, *command: Argument) -> int:
        """Asks GNU time, because Linux would count this process's memory toward a direct child's peak."""
        report = self.scratch / "peak"
        run("time", "--format=%M", f"--output={report}", *command)
        return int(report.read_text()) * 1024

    def optimize(self, path: Path, *options: Argument, output: str = "out") -> list[Argument]:
        return [self.binary, path, "-q", *options, "-o", self.scratch / (output if path.is_dir() else f"{output}.ptx")]

    def copies(self, name: str, source: Path, count: int) -> Path:
        folder = self.scratch / name
        folder.mkdir()
        for index in range(count):
            shutil.copyfile(source, folder / f"{index}.ptx")
        return folder

    def largest_file(self) -> Path:
        return max(ptx_files(self.large), key=lambda path: path.stat().st_size)

    def smallest_file(self) -> Path:
        return min(ptx_files(self.large), key=lambda path: path.stat().st_size)

    def inputs(self) -> Iterator[tuple[str, Path, int]]:
        """Three sizes of job, each with its name and how many runs it gets."""
        yield "One small file", small_kernel(), SMALL_RUNS
        yield f"{MANY_FILES:,} small files", self.copies("small", small_kernel(), MANY_FILES), self.runs
        size = self.largest_file().stat().st_size
        count = round(MANY_BYTES / size)
        yield f"{count * size / MB:.0f} MB", self.copies("big", self.largest_file(), count), self.runs


def small_kernel() -> Path:
    return min(ptx_files(ROOT / "corpus/ptx"), key=lambda path: abs(path.stat().st_size - SMALL_KERNEL))


def throughput(bench: Bench) -> None:
    files = ptx_files(bench.large)
    size = sum(path.stat().st_size for path in files) / MB
    parse: list[Argument] = ["ptxas", "-arch=compute_90", "-c", "-o", bench.scratch / "parsed"]
    first_families = ["--select", "retype,bfe,mixed"]
    ours: dict[str, list[Argument]] = {
        "`validate`": [bench.binary, "validate", bench.large, "-q", "-j1"],
        f"`{' '.join(first_families)}`": bench.optimize(bench.large, "-j1", *first_families),
        "All rules": bench.optimize(bench.large, "-j1"),
    }
    each = bench.in_turns([*ours.values(), *([*parse, path] for path in files)], HEADLINE_RUNS)
    baseline = sum(each[len(ours) :])
    times = {"`ptxas -arch=compute_90 -c`, which only parses": baseline, **dict(zip(ours, each, strict=False))}
    rows = ([name, duration(taken), f"{size / taken:.0f}", f"{baseline / taken:.1f}"] for name, taken in times.items())
    print_table(f"One thread on {len(files)} files, {size:.0f} MB", ["Run", "Time", "MB/s", "Speed over ptxas"], rows)


def threads(bench: Bench) -> None:
    path = bench.largest_file()
    size = path.stat().st_size
    commands = [bench.optimize(path, f"-j{jobs}") for jobs in (1, 2)]
    times = bench.in_turns(commands, 2 * HEADLINE_RUNS, time.perf_counter)
    rows = (
        [jobs, duration(taken), f"{times[0] / taken:.2f}", f"{bench.peak_bytes(*command) / size:.1f}"]
        for jobs, (command, taken) in enumerate(zip(commands, times, strict=True), 1)
    )
    print_table(f"One file of {size / MB:.0f} MB", ["Threads", "Time", "Speed-up", "Memory over file size"], rows)


def startup(bench: Bench) -> None:
    path = small_kernel()
    names = ["`--version`", f"A kernel of {path.stat().st_size / 1000:.0f} KB"]
    times = bench.in_turns([[bench.binary, "--version"], bench.optimize(path)], 4 * SMALL_RUNS)
    rows = ([name, duration(taken), f"{taken / times[0]:.2f}"] for name, taken in zip(names, times, strict=True))
    print_table("Start-up", ["Run", "Time", "Over `--version`"], rows)


def options(bench: Bench) -> None:
    def row(name: str, path: Path, runs: int) -> Row:
        commands: list[list[Argument]] = [
            bench.optimize(path),
            [bench.binary, path, "-q", "--diff"],
            bench.optimize(path, "--json", bench.scratch / "report.json"),
            bench.optimize(path, "--html", bench.scratch / "report.html"),
            bench.optimize(path, "--rules", USER_RULES),
        ]
        # Making files, and replacing those not yet on the disk, is quicker than what all later runs do.
        bench.time(*commands[0], runs=2)
        plain, *others = bench.in_turns(commands, runs)
        return [name, duration(plain), *(f"{taken / plain:.2f}" for taken in others)]

    header = ["Input", "Plain run", "`--diff`", "`--json`", "`--html`", "`--rules`"]
    print_table("Options, as time over the plain run", header, itertools.starmap(row, bench.inputs()))


def builds(bench: Bench) -> None:
    def row(name: str, *command: Argument, runs: int = bench.runs) -> Row:
        launches: list[list[Argument]] = [
            [],
            [bench.binary, "run"],
            [bench.binary, "run", "--log", bench.scratch / "log"],
        ]
        plain, *others = bench.in_turns([[*launch, *command] for launch in launches], runs)
        return [name, duration(plain), *(f"{taken / plain:.2f}" for taken in others)]

    def rows() -> Iterator[Row]:
        yield row("Python, with no JIT compiler", sys.executable, "-c", "pass", runs=SMALL_RUNS)
        yield row("tinygrad, 200 small modules", sys.executable, "-c", TINYGRAD_MODULES, small_kernel())
        nvcc: list[Argument] = ["nvcc", "-arch=sm_90", "-cubin", "-o", bench.scratch / "out.cubin"]
        for source in ROOT / "corpus/cuda/attention.cu", bench.smallest_file():
            yield row(f"nvcc, `{source.name}`", *nvcc, source)

    print_table("`run`, as time over the command alone", ["Command", "Alone", "`run`", "`run --log`"], rows())


def tuning(bench: Bench) -> None:
    def row(source: Path, launches: Path, runs: int, *compiler: Argument) -> Row:
        command = [*compiler, "-arch=sm_90", source, "-o", bench.scratch / "out.cubin"]
        tasks: list[list[Argument]] = [["--instrument"], ["--tune"], ["--tune", "--launches", launches]]
        commands = [command, *([bench.binary, "wrap", *task, *command] for task in tasks)]
        plain, *others = bench.in_turns(commands, runs, child_cpu_time)
        name = f"{compiler[0]}, `{source.name}`, {source.stat().st_size / 1000:,.0f} KB"
        return [name, duration(plain), *(f"{taken / plain:.2f}" for taken in others)]

    def rows() -> Iterator[Row]:
        corpus, launches = ROOT / "corpus", bench.scratch / "launches.toml"
        yield row(corpus / "ptx/nvcc/strided.sm_90.ptx", corpus / "launches.toml", bench.runs, "ptxas")
        yield row(corpus / "cuda/strided.cu", corpus / "launches.toml", bench.runs, "nvcc", "-cubin")
        launch_inputs.write_binary_launches(launches)
        yield row(next(bench.large.rglob("binary.sm_90.ptx")), launches, 1, "ptxas")

    header = ["Command", "Alone", "`--instrument`", "`--tune`", "`--tune --launches`"]
    print_table("`wrap`, as CPU time over the command alone", header, rows())


def recording(bench: Bench) -> None:
    def row(size: int) -> Row:
        log = bench.scratch / "run.log"
        launch_inputs.write_log(log, size)
        ours: list[Argument] = [bench.binary, "launches", log, "-o", bench.scratch / "app.toml"]
        # With its output dropped, grep would stop at the first match, so it writes to a file.
        search: list[Argument] = ["sh", "-c", 'grep -F ptx-opt-launch "$0" > "$0.found"', log]
        taken, baseline = bench.in_turns([ours, search], SMALL_RUNS if size < MB else bench.runs)
        peak = f"{bench.peak_bytes(*ours) / MB:.0f} MB"
        return [f"{size / MB:g} MB", duration(taken), f"{taken / baseline:.2f}", peak]

    print_table("`launches`", ["Log", "Time", "Over `grep -F`", "Memory"], map(row, LOG_SIZES))


def proofs(bench: Bench) -> None:
    files = {"One rule of a user's": [USER_RULES], "Every built-in rule": []}
    rows = ([name, duration(bench.time(bench.binary, "prove", *paths, runs=1))] for name, paths in files.items())
    print_table("`prove`", ["Rules", "Time"], rows)


def python(bench: Bench) -> None:
    site = bench.scratch / "site"
    run(sys.executable, "-m", "pip", "install", "--no-build-isolation", "--target", site, ROOT)
    sys.path.insert(0, str(site))
    optimize = importlib.import_module("ptx_opt").optimize

    def row(name: str, path: Path, runs: int) -> Row:
        modules = [file.read_text() for file in (ptx_files(path) if path.is_dir() else [path])]
        clock = time.process_time if bench.clock is child_cpu_time else bench.clock
        taken = least_time(lambda: [optimize(module) for module in modules], runs, clock)
        return [name, duration(taken), f"{taken / bench.time(*bench.optimize(path), runs=runs):.2f}"]

    inputs = itertools.chain([("The first call, on one small file", small_kernel(), 1)], bench.inputs())
    print_table("`ptx_opt.optimize`", ["Input", "Time", "Over the command"], itertools.starmap(row, inputs))


def command_costs(bench: Bench, title: str, inputs: Sequence[tuple[str, Path, int, int]]) -> None:
    """Each input is a name, a file, how many copies of it to take, and how many runs it gets."""

    def row(name: str, source: Path, count: int, runs: int) -> Row:
        before = bench.copies(name, source, count) if count > 1 else source
        run(*bench.optimize(before))
        after = bench.optimize(before)[-1]
        arch = f"-arch={source.suffixes[-2].removeprefix('.')}"

        def cost(*command: Argument, runs: int = runs) -> float:
            return bench.time(*command, runs=runs, clock=child_cpu_time)

        # A build starts these two once for each file.
        assemble: list[Argument] = ["ptxas", arch, source, "-o", bench.scratch / "cubin"]
        baseline = count * cost(*assemble, runs=bench.runs)
        costs = [
            count * cost(bench.binary, "wrap", *assemble, runs=bench.runs),
            cost(bench.binary, "verify", before, after),
            cost(bench.binary, "compare", before, after),
            cost(*bench.optimize(before, "--tune")),
        ]
        return [name, duration(baseline), *(f"{taken / baseline:.2f}" for taken in costs)]

    header = ["Input", "ptxas", "`wrap ptxas`", "`verify`", "`compare`", "`--tune`"]
    print_table(f"{title}, as CPU time over assembling", header, itertools.starmap(row, inputs))


def commands(bench: Bench) -> None:
    large = bench.smallest_file()
    inputs = [
        ("One small file", small_kernel(), 1, bench.runs),
        (f"One file of {large.stat().st_size / MB:.1f} MB", large, 1, 1),
    ]
    command_costs(bench, "Other commands", inputs)


def libraries(bench: Bench) -> None:
    """Over an hour of CPU time."""
    large = bench.smallest_file()
    count = round(MANY_BYTES / large.stat().st_size)
    inputs = [
        (f"{MANY_FILES:,} small files", small_kernel(), MANY_FILES, 1),
        (f"{count * large.stat().st_size / MB:.0f} MB", large, count, 1),
    ]
    command_costs(bench, "Other commands on whole libraries", inputs)


def growth(bench: Bench) -> None:
    def command(shape: shapes.Shape, size: int) -> list[Argument]:
        path = bench.scratch / f"{size}.ptx"
        path.write_text(shapes.module(shape, size))
        rules: list[Argument] = ["--rules", USER_RULES] if shape in shapes.NEED_USER_RULES else []
        # With one output for both sizes, the small run would pay for deleting the large one's.
        return bench.optimize(path, "-j1", *rules, output=f"out-{size}")

    def row(name: str, shape: shapes.Shape) -> Row:
        commands = [command(shape, size) for size in GROWTH_SIZES]
        small_time, taken = bench.in_turns(commands, HEADLINE_RUNS)
        small_peak, peak = (bench.peak_bytes(*command) for command in commands)
        return [name, duration(taken), f"{taken / small_time:.1f}", f"{peak / MB:.0f} MB", f"{peak / small_peak:.1f}"]

    title = "One function of {1:,} instructions, and its growth from {0:,}".format(*GROWTH_SIZES)
    header = ["Shape", "Time", "Growth", "Memory", "Growth"]
    print_table(title, header, itertools.starmap(row, shapes.SHAPES.items()))


USUAL_SECTIONS = (throughput, threads, startup, growth, options, builds, tuning, recording, python, proofs, commands)
SECTIONS = {section.__name__: section for section in (*USUAL_SECTIONS, libraries)}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all but the last)"
    )
    parser.add_argument("--large", type=Path, default=LIBRARIES / "large", help="a folder of large sm_90 modules")
    parser.add_argument("--runs", type=int, default=3, help="runs of each command after `growth` (default: 3)")
    parser.add_argument("--cpu-time", action="store_true", help="steadier on a busy machine; `threads` ignores it")
    add_binary_option(parser)
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(sorted(unknown))}; there are {', '.join(SECTIONS)}")

    binary = args.binary or release_binary()
    clock = child_cpu_time if args.cpu_time else time.perf_counter
    for name in args.sections or [section.__name__ for section in USUAL_SECTIONS]:
        with TemporaryDirectory() as scratch:
            SECTIONS[name](Bench(binary, args.large, Path(scratch), args.runs, clock))


if __name__ == "__main__":
    main()
