"""Builds the wheel and installs it outside the checkout, so that the tests import what a user would."""

import os
import subprocess
import sys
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
