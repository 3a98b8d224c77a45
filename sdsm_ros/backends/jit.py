"""Compiling functions with Numba, cached in the user's own folder."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

# Everything but "no NaN": NaN is an ordinary input. Reciprocals may be refined estimates.
FAST_MATH = {"contract", "arcp", "afn", "nsz"}


@cache
def _cache_folder(sources: Path) -> str:
    # Numba notices a change to a function's own file only, and these files inline each other.
    digest = hashlib.sha256(Path(__file__).with_name("tables.py").read_bytes())
    for path in sorted(sources.glob("*.py")):
        digest.update(path.read_bytes())
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get("NUMBA_CACHE_DIR") or os.path.join(home, "sdsm_ros")
    return os.path.join(root, digest.hexdigest()[:16])


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # Without Numba's runtime, a kernel cannot allocate and pays for no reference counts.
    options |= {"_nrt": False, "no_cfunc_wrapper": True}
    return numba.njit(nogil=True, error_model="numpy", fastmath=FAST_MATH, **options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls. It releases the GIL and allocates nothing."""
    config: Any = numba.config
    previous = config.CACHE_DIR
    config.CACHE_DIR = _cache_folder(Path(function.__code__.co_filename).parent)
    try:
        return _compile(function, cache=True)
    except RuntimeError:  # no folder is writable, so each start compiles
        return _compile(function)
    finally:
        config.CACHE_DIR = previous


def inlined(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)
