"""Installs the wheel and the crate outside the checkout, so that the tests use what a user would."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def kernel(root):
    """A module with one bfe to expand."""
    return (root / "tests/data/field.ptx").read_text()


@pytest.fixture(scope="session")
def run(root):
    """Runs a program that must succeed, and returns its stdout. All Rust builds share one quick target folder."""
    cargo = {
        "CARGO_TARGET_DIR": str(root / "target/install"),
        "CARGO_PROFILE_DEV_OPT_LEVEL": "0",
        "CARGO_INCREMENTAL": "0",
    }

    def run(*command, env=None, **options):
        env = os.environ | cargo | (env or {})
        return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True, **options).stdout

    return run


@pytest.fixture(scope="session")
def wheel(root, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip_wheel = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--disable-pip-version-check"]
    run(*pip_wheel, "--wheel-dir", folder, root, env={"MATURIN_PEP517_ARGS": "--profile dev --locked"})
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def site(wheel, run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    run(sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--no-index", "--target", folder, wheel)
    return folder


@pytest.fixture(scope="session")
def ptx_opt(site):
    sys.path.insert(0, str(site))
    import ptx_opt

    return ptx_opt


@pytest.fixture
def command(site, monkeypatch):
    """The wheel's ptx-opt command."""
    monkeypatch.setenv("PYTHONPATH", str(site))
    return site / "bin/ptx-opt"


@pytest.fixture(scope="session")
def crate(root, run, tmp_path_factory):
    """The unpacked result of `cargo package`."""
    folder = tmp_path_factory.mktemp("crate")
    run("cargo", "package", "--locked", "--allow-dirty", "--no-verify", "--target-dir", folder, cwd=root)
    with tarfile.open(next(folder.glob("package/*.crate"))) as archive:
        archive.extractall(folder, filter="data")
    return next(folder.glob("ptx-opt-*"))


@pytest.fixture(scope="session")
def cargo_command(crate, run, tmp_path_factory):
    """The ptx-opt command as cargo installs it, with no Python package."""
    folder = tmp_path_factory.mktemp("cargo")
    run("cargo", "install", "--locked", "--debug", "--root", folder, "--path", crate, cwd=folder)
    return folder / "bin/ptx-opt"


@pytest.fixture(scope="session")
def tools():
    assert "PTX_OPT_TOOLS" in os.environ, "run the tests through scripts/with-tools"
    return Path(os.environ["PTX_OPT_TOOLS"])


@pytest.fixture
def jit(root, tmp_path):
    """Runs a file of `programs/` after the words of `launch`. Returns the lines of its stdout and of its stderr.

    All runs of a test share their caches.
    """
    caches = ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR", "XDG_CACHE_HOME"]

    def jit(launch, program, *args, path=(), **variables):
        env = os.environ | {name: str(tmp_path / name) for name in caches} | variables
        env["PYTHONPATH"] = os.pathsep.join(map(str, path))
        command = [*launch, root / "tests/python/programs" / program, *args]
        result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines(), result.stderr.splitlines()

    return jit
