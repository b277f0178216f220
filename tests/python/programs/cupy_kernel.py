"""Compiles a kernel as `cupy.RawKernel` does, for each argument: a backend and its options.

Without a GPU, the only stand-ins are the loading of the module and the driver's version.
"""

import re
import sys

import sass
from cupy.cuda import compiler

SOURCE = r"""
extern "C" __global__ void field(unsigned *words) {
    asm("bfe.u32 %0, %1, 4, 4;" : "=r"(words[1]) : "r"(words[0]));
}"""


class Module:
    def load(self, code):
        notes = re.findall(rb"\0([^\0]*-arch sm_[^\0]*)\0", code)
        flags = sorted(flag.strip() for note in notes for flag in note.decode().replace("-m 64", "").split("-"))
        print(sass.state(code), *filter(None, flags), sep=", ")

    def _set_mapping(self, names):
        pass


compiler.function.Module = Module
compiler._get_arch_for_options_for_nvrtc = compiler._get_arch_for_options_for_nvrtc.__wrapped__
for argument in sys.argv[1:]:
    backend, *options = argument.split()
    compiler._compile_module_with_cache(SOURCE, tuple(options), arch="90", backend=backend)
