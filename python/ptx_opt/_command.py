"""The ptx-opt command."""

import signal
import sys

from ._native import run_command


def main() -> int:
    # Python's own handler would hold Ctrl-C back until the run is over.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv[0], sys.argv[1:])
