"""Which CuPy fits this machine. Nothing here imports CuPy or starts the GPU."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

NO_DRIVER = "this machine has no NVIDIA driver"
SUPPORTED_CUDA = (11, 12, 13)


def driver_cuda() -> int | None:
    """The newest major version of CUDA that the driver runs, or None without a driver."""
    version = ctypes.c_int()
    with suppress(OSError):
        if ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version)) == 0:
            return version.value // 1000 or None
    return None


def toolkit_cudas() -> Iterator[int]:
    """The major versions whose NVRTC is installed, the chosen toolkit's first."""
    chosen = Path(os.environ.get("CUDA_PATH") or "/usr/local/cuda")
    for major in reversed(SUPPORTED_CUDA):
        if any(chosen.glob(f"lib*/libnvrtc.so.{major}*")):
            yield major
    for major in reversed(SUPPORTED_CUDA):
        with suppress(OSError):
            ctypes.CDLL("libnvrtc.so.11.2" if major == 11 else f"libnvrtc.so.{major}")
            yield major


def fitting_cupy() -> str | None:
    """The package's name, such as cupy-cuda12x. None without a driver that CuPy supports."""
    usable = [major for major in SUPPORTED_CUDA if major <= (driver_cuda() or 0)]
    found = [major for major in toolkit_cudas() if major in usable] if usable else []
    return f"cupy-cuda{(found or usable[-1:])[0]}x" if usable else None


def install_line(numpy_1: bool | None = None) -> str | None:
    """What installs the fitting CuPy. By default it keeps the major version of NumPy."""
    if (package := fitting_cupy()) is None:
        return None
    if np.__version__.startswith("1.") if numpy_1 is None else numpy_1:
        return f'pip install "{package}==13.6.0" "numpy>=1.22,<2"'
    return f'pip install "{package}>=13.6"'


def why_cupy_is_missing() -> str:
    """For an `import cupy` that failed. Without a driver, it does not speak of CuPy."""
    if (driver := driver_cuda()) is None:
        return NO_DRIVER
    if (line := install_line()) is None:
        return f"the NVIDIA driver runs CUDA {driver}, and {SUPPORTED_CUDA[0]} or newer is needed"
    return f"CuPy is not installed ({line})"
