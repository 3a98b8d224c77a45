"""What a result was measured on."""

import os
import platform
import re
import sys
from importlib import metadata
from pathlib import Path

from sdsm_ros import __version__
from sdsm_ros.errors import SdsmError

_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"}


def hold_numba_to_avx2() -> None:
    """Start this program again if need be, since Numba reads its target when it is imported."""
    if not re.search(r"\bavx2\b", Path("/proc/cpuinfo").read_text()):
        raise SdsmError("--avx2 needs an x86 processor that has AVX2")
    if not _AVX2.items() <= os.environ.items():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, **_AVX2})


def describe_machine() -> dict[str, str]:
    board, cpus = Path("/proc/device-tree/model"), Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", cpus.read_text()) if cpus.exists() else []
    return {
        "board": board.read_text().strip("\0\n") if board.exists() else platform.machine(),
        "cpu": f"{os.cpu_count()} × {names[0] if names else platform.machine()}",
        "kernels_for": os.environ.get("NUMBA_CPU_NAME", "this processor"),
        "python": platform.python_version(),
        "sdsm_ros": __version__,
        **{name: metadata.version(name) for name in ("numpy", "numba")},
    }
