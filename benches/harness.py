"""What the benchmark drivers share: the binary under test, running commands, and printing tables."""

import argparse
import json
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIBRARIES = ROOT / "target/libraries"
FINDING = 1  # The exit status of a run that worked and found something, such as a diff.

Argument = str | Path


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def add_binary_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--binary", type=Path, help="the ptx-opt to measure (default: a fresh release build)")


def release_binary() -> Path:
    build = ["cargo", "build", "--release", "--bin=ptx-opt", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(build, cwd=ROOT).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def ptx_files(folder: Path) -> list[Path]:
    files = sorted(folder.rglob("*.ptx"))
    if not files:
        raise SystemExit(f"no PTX in {folder}: make it with `scripts/with-tools python -m benches.libraries`")
    return files


def run(*command: Argument) -> None:
    """Runs a command with its output dropped, and stops the benchmark if it fails."""
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace")
    if done.returncode and not (done.returncode == FINDING and "--diff" in command):
        raise SystemExit(f"{shlex.join(map(str, command))} exited with status {done.returncode}:\n{done.stderr}")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, each row as soon as it is measured."""
    print(f"## {title}\n\n| {' | '.join(header)} |\n|---|{'---:|' * (len(header) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
