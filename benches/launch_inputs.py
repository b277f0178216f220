"""Launch files, and logs such as instrumented programs print, for the speed benchmark."""

import functools
import itertools
import random
from pathlib import Path

KERNELS = 200
LAUNCH_SHARE = 0.1  # Of a log's lines.
POINTER = (1 << 32) + 256  # An address, as it is recorded: only its alignment shows.


def checksum(header: str, words: list[int]) -> int:
    """That of `src/launch/recording/line.rs`."""

    def mix(value: int, number: int) -> int:
        product = (value ^ number) * 0x9E3779B97F4A7C15 % 2**64
        return product ^ product >> 32

    return functools.reduce(mix, [*header.encode(), *words], 1)


def write_log(path: Path, size: int) -> None:
    """About `size` bytes from a server whose sequence lengths vary, with its other output among the launches."""
    rng = random.Random(0)

    def line() -> str:
        if rng.random() > LAUNCH_SHARE:
            return (
                f"INFO engine.py:{rng.randrange(999)} request {rng.getrandbits(64):x} ran at {rng.random():.3f} GB/s\n"
            )
        header, tokens = f"kernel_{rng.randrange(KERNELS)} (i8,i8,i4,i4,f4)", rng.randrange(1, 4096)
        words = [tokens, 1, 1, 256, 1, 1, 0, POINTER, POINTER, tokens * 2560, 2560, 0x3F800000, 1]
        return f"ptx-opt-launch-1 {header} {' '.join(f'{word:x}' for word in [*words, checksum(header, words)])}\n"

    with path.open("w") as log:
        while size > 0:
            size -= log.write(line())


def write_binary_launches(path: Path) -> None:
    """For eight kernels of candle's `binary`, with one side broadcast."""
    launches = (
        f'[[launch]]\nkernel = "b{operation}_{ty}"\ngrid = [1875]\nblock = [1024]\n'
        f'args = [1920000, 2, "u64[]=750,2560,2560,1,0,1", "{ty}[1920000]", "{ty}[2560]", "{ty}[1920000]"]\n'
        for operation, ty in itertools.product(["add", "sub", "mul", "div"], ["f32", "bf16"])
    )
    path.write_text("".join(launches))
