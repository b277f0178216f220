"""The ptx-opt command."""

import os
import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would hold Ctrl-C back until the run is over.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.argv[1:2] == ["run"]:
        os.environ["PTX_OPT_EXTENSION"] = _native.__file__  # Its hooks then need no other process.
    return _native.run_command(sys.argv[0], sys.argv[1:])
