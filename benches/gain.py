"""Prints how much shorter ptx-opt makes the machine code of a folder of kernels.

    scripts/with-tools python -m benches.gain [FOLDER] [--groups [GROUP ...]]

Every figure is a static count from `ptx-opt compare`. A ratio is instructions after over before: the geometric mean
over each file's kernels, then over files. A file's compiler is its folder's name up to the first hyphen.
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
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

from benches.harness import LIBRARIES, add_binary_option, argument_parser, print_table, ptx_files, release_binary, run

Count = Callable[[dict[str, int]], int]

COUNTS: dict[str, Count] = {
    "Ratio": lambda figures: figures["instructions"],
    "In loops": lambda figures: figures["in_loops"],
    "Without cold code": lambda figures: figures["instructions"] - figures["cold"],
}


@dataclass(frozen=True)
class File:
    compiler: str
    arch: str  # Without its suffix, so that sm_90a counts as sm_90.
    kernels: list[dict[str, Any]]  # Each has the figures `before` and `after`, and a `verdict`.

    def ratio(self, count: Count) -> float | None:
        """Leaves out the kernels that have nothing to count, such as those without a loop."""
        pairs = [(count(kernel["before"]), count(kernel["after"])) for kernel in self.kernels]
        ratios = [after / before for before, after in pairs if before and after]
        return geometric_mean(ratios) if ratios else None


def compare(binary: Path, before: Path, after: Path) -> list[File]:
    report = after.with_suffix(".json")
    run(binary, "compare", before, after, "--json", report)
    return [
        File(
            compiler=(before / file["path"]).parent.name.partition("-")[0],
            arch=file["arch"].rstrip("af"),
            kernels=[function["sass"] for function in file["functions"] if function.get("sass")],
        )
        for file in json.loads(report.read_text())["files"]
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


def print_gain(title: str, parts: dict[str, list[File]]) -> None:
    def row(name: str, files: list[File]) -> list[object]:
        found = verdicts(files)
        shares = [f"{found.count(verdict) / len(found):.1%}" for verdict in ("better", "worse")]
        return [name, len(files), len(found), *(mean_ratio(files, count) for count in COUNTS.values()), *shares]

    header = [title.capitalize(), "Files", "Kernels", *COUNTS, "Better", "Worse"]
    print_table(f"By {title}", header, (row(name, files) for name, files in parts.items()))


def rule_groups(binary: Path) -> list[str]:
    listing = subprocess.check_output([binary, "rules"], text=True)
    return sorted(set(re.findall(r"^([\w-]+)/", listing, re.MULTILINE)))


def effect_of(binary: Path, group: str, kernels: Path, optimized: Path) -> list[File]:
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
        return compare(binary, without, full) if any(without.rglob("*.ptx")) else []


def print_groups(effects: Iterable[tuple[str, list[File]]], files: list[File]) -> None:
    columns = by_arch(files) | {"all": files}

    def cells(changed: list[File]) -> Iterator[str]:
        parts = by_arch(changed) | {"all": changed}
        for name, everything in columns.items():
            part = parts.get(name, [])
            ratio = mean_ratio(part, COUNTS["Ratio"], unchanged=len(everything) - len(part))
            yield f"{ratio} ({verdicts(part).count('better')}/{verdicts(part).count('worse')})"

    title = "By rule group: ratio with it over without it (kernels better/worse)"
    print_table(title, ["Group", *columns], ([group, *cells(changed)] for group, changed in effects))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=LIBRARIES / "kernels", help="default: the libraries")
    parser.add_argument("--groups", nargs="*", metavar="GROUP", help="also leave out each group or rule (default: all)")
    add_binary_option(parser)
    args = parser.parse_args()
    kernels = args.folder.resolve()
    ptx_files(kernels)  # Fails before the build if there are none.
    binary = args.binary or release_binary()

    with TemporaryDirectory() as scratch:
        optimized = Path(scratch, "optimized")
        run(binary, kernels, "-o", optimized)
        files = [file for file in compare(binary, kernels, optimized) if file.kernels]
        print_gain("compiler", by_compiler(files) | {"all": files})
        print_gain("architecture", by_arch(files))
        if args.groups is not None:
            groups = args.groups or rule_groups(binary)
            print_groups(((group, effect_of(binary, group, kernels, optimized)) for group in groups), files)


if __name__ == "__main__":
    main()
