"""Prints how many fewer machine instructions a folder of kernels executes after ptx-opt.

    scripts/with-tools python -m benches.gain [FOLDER --launches FILE] [--tune | --guess] [--groups [GROUP ...]]

Every figure is an estimate from `ptx-opt compare`, and none is a time. A ratio is after over before. The first table
gives the geometric mean and the median over launches. The others cover all kernels, with a guess for those that no
launch names: the geometric mean over each file's kernels, then over files. A file's compiler is its folder's name up to
the first hyphen.
"""

import filecmp
import json
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import Any

from benches.harness import (
    LIBRARIES,
    ROOT,
    add_binary_option,
    argument_parser,
    print_table,
    ptx_files,
    release_binary,
    run,
)

Count = Callable[[dict[str, float]], float]

LIBRARY_LAUNCHES = ROOT / "benches/libraries/launches.toml"
NOISE = 0.01  # A launch counts as better or worse beyond this.

COUNTS: dict[str, Count] = {
    "Executed": lambda figures: figures["executed"],
    "Static": lambda figures: figures["instructions"],
}


@dataclass(frozen=True)
class File:
    compiler: str
    arch: str  # Without its suffix, so that sm_90a counts as sm_90.
    kernels: list[dict[str, Any]]  # Each has the figures `before` and `after`, and a `verdict`.
    launches: list[float]  # The ratio of each.

    def ratio(self, count: Count) -> float | None:
        ratios = [count(kernel["after"]) / count(kernel["before"]) for kernel in self.kernels]
        return geometric_mean(ratios) if ratios else None


def compare(binary: Path, before: Path, after: Path, launches: Path) -> list[File]:
    path = after.with_suffix(".json")
    run(binary, "compare", before, after, "--launches", launches, "--json", path)
    report = json.loads(path.read_text())
    ratios = defaultdict(list)
    for launch in report["launches"]:
        if not (executed := launch["executed"]):
            raise SystemExit(f"the launch {launch['name']} does not end in the interpreter")
        ratios[launch["file"]].append(executed["after"] / executed["before"])
    return [
        File(
            compiler=(before / file["path"]).parent.name.partition("-")[0],
            arch=file["arch"].rstrip("af"),
            kernels=[function["sass"] for function in file["functions"] if function.get("sass")],
            launches=ratios[file["path"]],
        )
        for file in report["files"]
    ]


def by_compiler(files: Iterable[File]) -> dict[str, list[File]]:
    return partition(sorted(files, key=lambda file: file.compiler), lambda file: file.compiler)


def by_arch(files: Iterable[File]) -> dict[str, list[File]]:
    return partition(sorted(files, key=lambda file: int(file.arch.removeprefix("sm_"))), lambda file: file.arch)


def partition(files: Iterable[File], key: Callable[[File], str]) -> dict[str, list[File]]:
    parts = defaultdict(list)
    for file in files:
        parts[key(file)].append(file)
    return parts


def mean_ratio(files: Sequence[File], count: Count, unchanged: int = 0) -> str:
    ratios = [ratio for file in files if (ratio := file.ratio(count))] + [1.0] * unchanged
    return f"{geometric_mean(ratios):.3f}" if ratios else "n/a"


def verdicts(files: Sequence[File]) -> list[str]:
    return [kernel["verdict"] for file in files for kernel in file.kernels]


def print_launches(parts: dict[str, list[File]]) -> None:
    def row(name: str, ratios: list[float]) -> list[object]:
        better, worse = sum(ratio < 1 - NOISE for ratio in ratios), sum(ratio > 1 + NOISE for ratio in ratios)
        means = [f"{summary(ratios):.3f}" for summary in (geometric_mean, median, min, max)]
        return [name, len(ratios), *means, better, worse]

    launches = {name: [ratio for file in files for ratio in file.launches] for name, files in parts.items()}
    header = ["Compiler", "Launches", "Executed", "Median", "Best", "Worst", "Better", "Worse"]
    print_table("Executed instructions on launches", header, (row(*item) for item in launches.items() if item[1]))


def print_gain(title: str, parts: dict[str, list[File]]) -> None:
    def row(name: str, files: list[File]) -> list[object]:
        found = verdicts(files)
        shares = [f"{found.count(verdict) / len(found):.1%}" for verdict in ("better", "worse")]
        return [name, len(files), len(found), *(mean_ratio(files, count) for count in COUNTS.values()), *shares]

    header = [title.capitalize(), "Files", "Kernels", *COUNTS, "Better", "Worse"]
    print_table(f"All kernels, by {title}", header, (row(name, files) for name, files in parts.items()))


def rule_groups(binary: Path) -> list[str]:
    listing = subprocess.check_output([binary, "rules"], text=True)
    return sorted(set(re.findall(r"^([\w-]+)/", listing, re.MULTILINE)))


def effect_of(binary: Path, group: str, kernels: Path, optimized: Path, launches: Path) -> list[File]:
    """Compares the output without the group against the full output, in the files where they differ."""
    with TemporaryDirectory() as scratch:
        without, full = Path(scratch, "without"), Path(scratch, "full")
        run(binary, kernels, "--ignore", group, "-o", without)
        shutil.copytree(optimized, full)
        for path in ptx_files(without):
            twin = full / path.relative_to(without)
            if filecmp.cmp(path, twin, shallow=False):
                path.unlink()
                twin.unlink()
        return compare(binary, without, full, launches) if any(without.rglob("*.ptx")) else []


def print_groups(effects: Iterable[tuple[str, list[File]]], files: list[File]) -> None:
    columns = by_arch(files) | {"all": files}

    def cells(changed: list[File]) -> Iterator[str]:
        parts = by_arch(changed) | {"all": changed}
        for name, everything in columns.items():
            part = parts.get(name, [])
            ratio = mean_ratio(part, COUNTS["Executed"], unchanged=len(everything) - len(part))
            yield f"{ratio} ({verdicts(part).count('better')}/{verdicts(part).count('worse')})"

    title = "By rule group: executed with it over without it (kernels better/worse)"
    print_table(title, ["Group", *columns], ([group, *cells(changed)] for group, changed in effects))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=LIBRARIES / "kernels", help="default: the libraries")
    parser.add_argument("--launches", type=Path, default=LIBRARY_LAUNCHES, help="default: those of the libraries")
    variants = parser.add_mutually_exclusive_group()
    variants.add_argument("--tune", action="store_true", help="optimize with --tune and the launches")
    variants.add_argument("--guess", action="store_true", help="optimize with --tune, which does not get the launches")
    variants.add_argument(
        "--groups", nargs="*", metavar="GROUP", help="also leave out each group or rule (default: all)"
    )
    add_binary_option(parser)
    args = parser.parse_args()
    kernels = args.folder.resolve()
    ptx_files(kernels)  # Fails before the build if there are none.
    binary = args.binary or release_binary()

    with TemporaryDirectory() as scratch:
        optimized = Path(scratch, "optimized")
        tuning = ["--tune", "--launches", args.launches] if args.tune else ["--tune"] if args.guess else []
        run(binary, kernels, "-o", optimized, *tuning)
        files = [file for file in compare(binary, kernels, optimized, args.launches) if file.kernels]
        print_launches(by_compiler(files) | {"all": files})
        print_gain("compiler", by_compiler(files) | {"all": files})
        print_gain("architecture", by_arch(files))
        if args.groups is not None:
            groups = args.groups or rule_groups(binary)
            effects = ((group, effect_of(binary, group, kernels, optimized, args.launches)) for group in groups)
            print_groups(effects, files)


if __name__ == "__main__":
    main()
