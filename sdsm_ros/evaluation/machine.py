"""What a result was measured on."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path

from sdsm_ros import __version__


def describe_machine() -> dict[str, str]:
    board, cpus = Path("/proc/device-tree/model"), Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.+)", cpus.read_text()) if cpus.exists() else []
    return {
        "board": board.read_text().strip("\0\n") if board.exists() else platform.machine(),
        "cpu": f"{os.cpu_count()} × {names[0] if names else platform.machine()}",
        "python": platform.python_version(),
        "sdsm_ros": __version__,
        **{name: metadata.version(name) for name in ("numpy", "numba")},
    }
