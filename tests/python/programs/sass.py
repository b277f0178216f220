"""Tells whether code was optimized. Each test kernel has a `bfe`, for which ptxas emits SGXT unless we expand it."""

import subprocess
import tempfile


def state(code):
    """Of a cubin or of PTX."""
    if not code.startswith(b"\x7fELF"):
        assert b".entry" in code
        return "original" if b"bfe.u32" in code else "optimized"
    with tempfile.NamedTemporaryFile() as cubin:
        cubin.write(code + b"\0")  # CuPy cuts off the last byte, taking it for a terminator.
        cubin.flush()
        sass = subprocess.check_output(["nvdisasm", cubin.name], text=True)
    assert "EXIT" in sass
    return "original" if "SGXT" in sass else "optimized"
