"""Installs ptx-opt's hooks as Python starts, and then runs the `sitecustomize` that this one hides.

Any Python that a build starts reads this file, so its syntax is that of Python 2.7 too.
"""

import os
import sys

if sys.version_info >= (3, 9):  # noqa: UP036
    import ptx_opt_hooks

    ptx_opt_hooks.install()

_folder = os.path.dirname(__file__)  # noqa: PTH120 (importing pathlib would slow each start)
_ours = sys.modules.pop(__name__)
sys.path[:] = [entry for entry in sys.path if entry != _folder]
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _ours)
    sys.path.insert(0, _folder)
