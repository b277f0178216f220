"""NVRTC assembles its own PTX. To take its place, ptxas needs the same release and the same flags."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import setting

Release = tuple[int, int]

# For each option of NVRTC that ptxas gets to see, what it becomes. `{}` is its value.
_PTXAS_FLAGS = {
    ("--gpu-architecture", "-arch"): "--gpu-name={}",
    ("--fmad", "-fmad"): "--fmad={}",
    ("--maxrregcount", "-maxrregcount"): "--maxrregcount={}",
    ("--Ofast-compile", "-Ofc"): "--Ofast-compile={}",
    ("--device-stack-protector", "-device-stack-protector"): "--device-stack-protector={}",
    ("--ptxas-options", "-Xptxas"): "{}",
    ("--generate-line-info", "-lineinfo"): "-lineinfo",
    ("--device-debug", "-G"): "-g",
    ("--device-c", "-dc", "--relocatable-device-code=true", "-rdc=true"): "-c",
    ("--split-compile", "-split-compile"): "--split-compile={}",
}


def key(current: setting.Setting, release: Release) -> str:
    """Cubins that were left as they are, for want of ptxas, must not be served once there is one."""
    return current.key if find_ptxas(release) else f"{current.key}-no-ptxas"


def optimize_to_cubin(
    current: setting.Setting, name: str, ptx: bytes, options: Sequence[str], release: Release
) -> bytes | None:
    """Returns nothing if NVRTC's own cubin should stay."""
    ptxas = find_ptxas(release)
    if not ptxas:
        version = "{}.{}".format(*release)
        package = "nvidia-cuda-nvcc-cu12" if release[0] == 12 else "nvidia-cuda-nvcc"
        setting.skip(ptx, f"NVRTC {version} needs ptxas {version} on PATH, or `pip install '{package}=={version}.*'`")
        return None
    command = [ptxas, *_ptxas_flags(options)]
    optimized = current.optimize(name, ptx, command)
    if optimized is ptx:
        return None
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "module.ptx"), Path(folder, "module.cubin")
        source.write_bytes(optimized.rstrip(b"\0"))
        if subprocess.run([*command, source, "-o", cubin], capture_output=True).returncode == 0:
            return cubin.read_bytes()
    setting.warn(f"{name}: ptxas rejected the optimized PTX; going on with the original PTX")
    return None


def _ptxas_flags(options: Sequence[str]) -> Iterator[str]:
    remaining = iter(options)
    for option in remaining:
        name, _, value = option.partition("=")
        for spellings, flag in _PTXAS_FLAGS.items():
            if name in spellings or option in spellings:
                yield flag.format(value or next(remaining, "")) if "{}" in flag else flag


@functools.cache
def find_ptxas(release: Release) -> str | None:
    """Looks beside the loaded NVRTC, as toolkits and wheels lay it out, and then in the usual places."""
    libraries = re.findall(r"(/.*)/libnvrtc[^/\n]*$", Path("/proc/self/maps").read_text(errors="replace"), re.M)
    homes = [f"{folder}/{up}" for folder in dict.fromkeys(libraries) for up in ["..", "../../..", "../../cuda_nvcc"]]
    homes += filter(None, map(os.environ.get, ["CUDA_HOME", "CUDA_PATH"]))
    for ptxas in filter(None, map(shutil.which, [*(f"{home}/bin/ptxas" for home in homes), "ptxas"])):
        version = subprocess.run([ptxas, "--version"], capture_output=True, text=True).stdout
        if "release {}.{},".format(*release) in version:
            return os.path.realpath(ptxas)
    return None
