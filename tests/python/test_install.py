"""Installs ptx-opt outside the checkout in each supported way, and uses it."""

import shutil

import pytest


@pytest.fixture
def assert_optimizes(run, kernel, tmp_path):
    def assert_optimizes(command):
        optimized = run(command, "-", input=kernel, cwd=tmp_path)
        assert ".entry field" in optimized and "bfe" not in optimized

    return assert_optimizes


def test_the_wheel(wheel, command, assert_optimizes):
    assert "-abi3-" in wheel.name
    assert_optimizes(command)


def test_the_command_of_the_wheel_wraps_compilers(root, command, run, tmp_path):
    assert "bfe.u32" not in run(command, "wrap", "nvcc", "-ptx", root / "tests/data/field.cu", "-o", "-", cwd=tmp_path)


def test_the_packaged_crate(crate, cargo_command, assert_optimizes):
    assert {"LICENSE-MIT", "LICENSE-APACHE", "CHANGELOG.md"} <= {path.name for path in crate.iterdir()}
    assert_optimizes(cargo_command)


def test_a_git_url(root, run, assert_optimizes, tmp_path):
    # A repository of the working tree as it is, committed or not.
    repository = root / "target/install/ptx-opt.git"
    shutil.rmtree(repository, ignore_errors=True)
    run("git", "init", "--quiet", "--bare", repository)
    git = ["git", "--git-dir", repository, "--work-tree", root, "-c", "user.name=test", "-c", "user.email=test@test"]
    run(*git, "add", "--all", cwd=root)
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--message", "Snapshot", cwd=root)
    run(
        "cargo",
        "install",
        "--locked",
        "--debug",
        "--root",
        tmp_path,
        "--git",
        repository.as_uri(),
        "ptx-opt",
        cwd=tmp_path,
    )
    assert_optimizes(tmp_path / "bin/ptx-opt")


def test_the_examples_need_nothing_of_the_command_line(root, crate, kernel, run, tmp_path):
    (tmp_path / "src/bin").mkdir(parents=True)
    shutil.copy(root / "tests/data/field.cu", tmp_path / "src/kernel.cu")
    shutil.copy(crate / "examples/build_script.rs", tmp_path / "build.rs")
    shutil.copy(crate / "examples/def_use.rs", tmp_path / "src/bin")
    shutil.copy(crate / "Cargo.lock", tmp_path)
    (tmp_path / "src/main.rs").write_text(
        'fn main() { print!("{}", include_str!(concat!(env!("OUT_DIR"), "/kernel.ptx"))); }'
    )
    library = f'ptx-opt = {{ path = "{crate}", default-features = false }}'
    (tmp_path / "Cargo.toml").write_text(
        f'[package]\nname = "user"\nedition = "2024"\n[dependencies]\n{library}\n[build-dependencies]\n{library}\n'
    )
    embedded = run("cargo", "run", "--bin", "user", cwd=tmp_path)
    assert ".entry field" in embedded and "bfe.u32" not in embedded
    assert not {"clap", "pyo3", "similar"} & set(run("cargo", "tree", "--prefix", "none", cwd=tmp_path).split())

    guarded = ".reg .pred %p; setp.eq.u32 %p, %r1, 0; @%p not.b32 %r2, %r1; st."
    (tmp_path / "k.ptx").write_text(kernel.replace("st.", guarded))
    chains = run("cargo", "run", "--bin", "def_use", "k.ptx", cwd=tmp_path).splitlines()
    assert [line.split()[1] for line in chains[2:]] == ["ld.param.u64", "bfe.u32", "@%p"]
