"""Build the kernels as the installed CuPy's RawModule would, for GPUs that need not be here.

    python scripts/cupy_build.py 87 110

It needs CuPy, NVRTC and the CUDA headers, but no driver, and none of the package's dependencies
other than NumPy and PyYAML.
"""

# ruff: noqa: E402
import io
import os
import re
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.modules["cv2"] = ModuleType("cv2")  # the package imports it, and building does not use it

from sdsm_ros.backends.cuda.device import despite_the_cache, import_cupy
from sdsm_ros.backends.cuda.source import OPTIONS, kernel_names, kernel_source

# A cache folder that cannot be made, and then one that cannot be written, must not stop a build.
os.environ["CUPY_CACHE_DIR"] = str(Path(__file__, "no folder"))
cupy = import_cupy()
os.environ.pop("CUPY_CACHE_IN_MEMORY")
tempfile.NamedTemporaryFile = mock.Mock(side_effect=OSError("No space left on device"))
compile_with_cache, compiler = cupy._core.core.compile_with_cache, cupy.cuda.compiler


class Unloaded(cupy.cuda.function.Module):
    """Loading is the one step that needs a driver."""

    def load(self, binary: bytes) -> None:
        self.binary = binary


def build(architecture: str) -> list[str]:
    """What is wrong with the build."""
    source, log = kernel_source(), io.StringIO()
    compiler._get_arch = lambda: architecture  # otherwise asked of the driver
    options = (*OPTIONS, "--ptxas-options=-v")
    module = despite_the_cache(
        lambda: compile_with_cache(source, options, prepend_cupy_headers=False, log_stream=log)
    )
    report, names = log.getvalue(), kernel_names(source)
    built = re.findall(rf"entry function '(\w+)' for 'sm_{architecture}'", report)
    problems = [f"{name} was not built" for name in names if name not in built]
    problems += re.findall(r".*\.cu\(\d+\): warning.*", report)
    problems += re.findall(r".* [1-9]\d* bytes spill.*", report)
    if not module.binary.startswith(b"\x7fELF"):
        problems.append("the result is no machine code")
    registers = max(map(int, re.findall(r"Used (\d+) registers", report)), default=0)
    print(
        f"CuPy {cupy.__version__}, NVRTC {'.'.join(map(str, cupy.cuda.nvrtc.getVersion()))}, "
        f"sm_{architecture}: {len(set(built))} kernels, at most {registers} registers a thread"
    )
    return problems


if __name__ == "__main__":
    compiler.function = SimpleNamespace(Module=Unloaded)
    compiler._get_arch_for_options_for_nvrtc = compiler._get_arch_for_options_for_nvrtc.__wrapped__
    problems = [
        problem for architecture in sys.argv[1:] or ["87"] for problem in build(architecture)
    ]
    sys.exit("\n".join(problems) or 0)
