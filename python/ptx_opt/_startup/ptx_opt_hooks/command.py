"""Optimizes through `ptx-opt jit`, which stays for the next module. `src/cli/commands/jit.rs` gives the protocol."""

from __future__ import annotations

import contextlib
import os
import subprocess
import weakref
from collections.abc import Sequence


class Command:
    """Keeps as many servers as there were threads that optimized at once."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self._idle: list[_Server] = []
        os.register_at_fork(after_in_child=self._idle.clear)

    def optimize(self, name: str, ptx: bytes, ptxas: Sequence[str]) -> tuple[bytes, list[str]]:
        server = self._take()
        # A server that is interrupted here is out of step, and is not used again.
        error, warnings, optimized = server.ask(b"\0".join(map(os.fsencode, [name, *ptxas])), ptx)
        self._idle.append(server)
        if error:
            raise OSError(error.decode())
        return optimized, list(filter(None, warnings.decode().split("\0")))

    def _take(self) -> _Server:
        with contextlib.suppress(IndexError):
            while True:
                # Ctrl-C ends the servers even if the program goes on.
                if (server := self._idle.pop()).process.poll() is None:
                    return server
        return _Server(self._words)


class _Server:
    def __init__(self, words: Sequence[str]) -> None:
        self.process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        weakref.finalize(self, _stop, self.process)

    def ask(self, *request: bytes) -> list[bytes]:
        assert self.process.stdin
        self.process.stdin.write(b"".join(len(frame).to_bytes(8, "little") + frame for frame in request))
        self.process.stdin.flush()
        return [self._read(int.from_bytes(self._read(8), "little")) for _ in range(3)]

    def _read(self, size: int) -> bytes:
        assert self.process.stdout
        if len(data := self.process.stdout.read(size)) < size:
            raise OSError(f"ptx-opt ended with status {self.process.wait()}")
        return data


def _stop(process: subprocess.Popen[bytes]) -> None:
    """After a fork the child only closes its pipes, since `terminate` signals no process but one's own child."""
    with contextlib.suppress(OSError), process:
        process.terminate()
