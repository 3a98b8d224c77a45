"""Compiled kernels, kept in the user's own folder. Whatever is wrong with it costs only time.

Numba's own cache notices a change to a function's own file only, and hands damaged files to LLVM,
which aborts the process.
"""

import hashlib
import logging
import os
import pickle
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from sdsm_ros.backends.fingerprint import fingerprint

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or os.path.join(home, "sdsm_ros"))


class KernelCache(NullCache):
    """One file for each signature: a checksum, and then the code.

    A file that is cut short, or that another process is still writing, fails its checksum.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own cache first imports the whole compiler, and SciPy. These kernels need neither.
        path = self._path(signature, context.codegen())
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, code):
            return None
        return CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        path, code = self._path(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_checksum(path, code) + code)
        except OSError as error:
            with suppress(OSError):
                path.unlink()
            _warn_once(path.parent, error.strerror)

    def _path(self, signature: Any, codegen: Any) -> Path:
        versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
        switches = [getattr(config, name) for name in ("OPT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT")]
        key = repr(
            (fingerprint(self._kernel), signature, codegen.magic_tuple(), versions, switches)
        )
        digest = hashlib.sha256(key.encode()).hexdigest()[:24]
        return cache_folder() / f"{self._kernel.__name__}-{digest}.kernel"


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


@cache
def _warn_once(folder: Path, cause: str | None) -> None:
    logging.getLogger(__name__).warning(
        f"compiled kernels cannot be kept in {folder} ({cause}), so each start compiles them "
        "again: make room there, or set NUMBA_CACHE_DIR"
    )
