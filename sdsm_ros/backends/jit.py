"""Compiling functions with Numba."""

from collections.abc import Callable
from typing import Any

import numba

from sdsm_ros.backends.kernel_cache import KernelCache

# Everything but "no NaN": NaN is an ordinary input. Reciprocals may be refined estimates.
FAST_MATH = {"contract", "arcp", "afn", "nsz"}


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # Without Numba's runtime, a kernel cannot allocate and pays for no reference counts.
    options |= {"_nrt": False, "no_cfunc_wrapper": True}
    return numba.njit(nogil=True, error_model="numpy", fastmath=FAST_MATH, **options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls. It releases the GIL and allocates nothing."""
    compiled = _compile(function)
    compiled._cache = KernelCache(compiled)
    return compiled


def inlined(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)
