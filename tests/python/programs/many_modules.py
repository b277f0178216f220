"""Optimizes modules from threads, from a forked child, after a signal has ended the server, and after a failure."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ptx_opt_hooks import setting

PTX = (Path(__file__).parents[2] / "data/field.ptx").read_bytes()


def check(number):
    mark = b"// %d\n" % number
    optimized = setting.of_run().optimize("field", PTX + mark)
    assert b"bfe" not in optimized and optimized.endswith(mark)


def servers():
    return [int(child) for path in Path("/proc/self/task").glob("*/children") for child in path.read_text().split()]


for number in range(10):
    check(number)
[server] = servers()

if (child := os.fork()) == 0:
    check(10)
    raise SystemExit
check(11)
assert os.waitpid(child, 0)[1] == 0 and servers() == [server]

os.kill(server, signal.SIGKILL)
while Path(f"/proc/{server}/stat").read_text().split()[2] != "Z":
    time.sleep(0.01)
check(12)
assert setting.of_run().optimize("cut", PTX[:-20]) == PTX[:-20]

with ThreadPoolExecutor(4) as pool:
    list(pool.map(check, range(100)))
