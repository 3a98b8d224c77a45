"""Compiling functions with Numba."""

from collections.abc import Callable
from typing import Any

import numba

from sdsm_ros.backends.kernel_cache import KernelCache

# LLVM's fast-math flags, without those that assume no NaN or infinity: both are ordinary inputs.
FAST_MATH = {"contract", "arcp", "afn", "nsz"}


def _compile(function: Callable[..., object], **options: Any) -> Any:
    # Without Numba's runtime, a kernel cannot allocate and pays for no reference counts.
    options |= {"_nrt": False, "no_cfunc_wrapper": True}
    return numba.njit(nogil=True, error_model="numpy", fastmath=FAST_MATH, **options)(function)


def kernel(function: Callable[..., object]) -> Any:
    """A function that Python calls. It releases the GIL and allocates nothing."""
    compiled = _compile(function)
    compiled._cache = KernelCache(function)
    return compiled


def inlined(function: Callable[..., object]) -> Any:
    """A function that only kernels call."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)
