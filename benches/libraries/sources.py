"""Fetches the libraries' sources by package name, and imports the Triton ones without torch."""

import importlib
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import MagicMock


def fetch_crates(versions: Mapping[str, str], folder: Path) -> dict[str, Path]:
    """Has cargo unpack the crates, without building them, and returns the folder of each."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / "Cargo.toml"
    manifest.write_text(
        '[workspace]\n[package]\nname = "sources"\nedition = "2024"\n[lib]\npath = "unused.rs"\n[dependencies]\n'
        + "".join(f'{name} = "={version}"\n' for name, version in versions.items())
    )
    metadata = subprocess.check_output(["cargo", "metadata", "--format-version=1", f"--manifest-path={manifest}"])
    return {package["name"]: Path(package["manifest_path"]).parent for package in json.loads(metadata)["packages"]}


def fetch_wheels(requirements: Sequence[str], folder: Path) -> None:
    installed = folder / "installed.txt"
    wanted = "\n".join(requirements)
    if not installed.exists() or installed.read_text() != wanted:
        options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--upgrade", f"--target={folder}"]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *requirements], check=True)
        installed.write_text(wanted)


def import_kernel(wheels: Path, path: str) -> Any:
    """Imports `PACKAGE.MODULE.KERNEL`. Only the launch code needs torch, so that gets stand-ins."""
    *packages, module, kernel = path.split(".")
    torch = MagicMock(__version__="2.12.0", autograd=SimpleNamespace(Function=object))
    for name in ["torch", "torch.distributed", "torch.distributed.tensor"]:
        sys.modules.setdefault(name, torch)
    for name in ["liger_kernel.backends", "liger_kernel.functional"]:
        sys.modules.setdefault(name, MagicMock())
    for depth in range(1, len(packages) + 1):  # Skip each __init__.py, which would import the whole library.
        package = ModuleType(".".join(packages[:depth]))
        package.__path__ = [str(wheels.joinpath(*packages[:depth]))]
        sys.modules.setdefault(package.__name__, package)
    return getattr(importlib.import_module(".".join([*packages, module])), kernel)
