"""Packs the hardware tests and the benchmarks into a folder that needs only a driver for CUDA 13.0.

    scripts/with-tools python -m benches.pack [FOLDER...]

Each FOLDER holds more PTX to bench, and a launches.toml. On the GPU's machine, `run` in the pack does the rest.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benches.harness import LIBRARIES, ROOT, add_binary_option, argument_parser, run
from benches.pack.sets import pack_set

SMS = [80, 86, 89, 90, 100, 120]
MAX_BYTES = 50_000_000
# Marks a folder as a pack, which may be replaced.
TESTS = "bin/hardware-tests"


def build(name: str) -> Path:
    """The path of `ptx-opt` or `hardware`. Building the tests builds the command too."""
    command = ["cargo", "test", "--release", "--no-run", "--test=hardware", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return next(Path(one["executable"]) for one in messages if one.get("executable") and one["target"]["name"] == name)


def standard_set(name: str) -> tuple[Path, Path]:
    """The folder of its PTX, and its launch file."""
    if name == "corpus":
        return ROOT / "corpus/ptx", ROOT / "corpus/launches.toml"
    subprocess.run([sys.executable, "-m", "benches.libraries", "--launched"], cwd=ROOT, check=True)
    return LIBRARIES / "kernels", ROOT / "benches/libraries/launches.toml"


def start_pack(pack: Path, binary: Path, tests: Path) -> None:
    if (pack / TESTS).exists():
        shutil.rmtree(pack)
    elif pack.exists() and any(pack.iterdir()):
        raise SystemExit(f"{pack} is neither empty nor an earlier pack")
    (pack / "bin").mkdir(parents=True)
    shutil.copy(tests, pack / TESTS)
    shutil.copy(binary, pack / "bin/ptx-opt")
    shutil.copy(Path(__file__).with_name("run"), pack)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folders", metavar="FOLDER", type=Path, nargs="*")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "target/pack", help="default: target/pack")
    parser.add_argument("--sm", type=int, action="append", help=f"a GPU to assemble for (default: {SMS})")
    parser.add_argument("--tune", action="store_true", help="also pack the output of --tune, with and without launches")
    parser.add_argument("--without", choices=["corpus", "libraries"], action="append", default=[])
    parser.add_argument("--tests", type=Path, help="the hardware tests (default: a fresh release build)")
    add_binary_option(parser)
    args = parser.parse_args()
    pack, sms = args.output.resolve(), args.sm or SMS

    sets = {name: standard_set(name) for name in ["corpus", "libraries"] if name not in args.without}
    for folder in map(Path.resolve, args.folders):
        if folder.name in sets or folder.is_relative_to(pack) or not (folder / "launches.toml").is_file():
            raise SystemExit(f"{folder} needs a name of its own, a place outside the pack, and a launches.toml")
        sets[folder.name] = folder, folder / "launches.toml"

    start_pack(pack, args.binary or build("ptx-opt"), args.tests or build("hardware"))
    os.environ.update(CUBINS=str(pack / "cubins"), SMS=" ".join(map(str, sms)))
    run(pack / TESTS, "--ignored", "--nocapture", "assemble_what_is_newer_than_the_driver")
    for name, (folder, launches) in sets.items():
        pack_set(pack / "bin/ptx-opt", folder, launches, pack / "sets" / name, sms, args.tune)

    size = sum(path.stat().st_size for path in pack.rglob("*") if path.is_file())
    print(f"{pack}: {size / 1e6:.1f} MB")
    if size >= MAX_BYTES:
        raise SystemExit(f"that is over {MAX_BYTES / 1e6:.0f} MB; name fewer GPUs with --sm")


if __name__ == "__main__":
    main()
