"""Compiled kernels, kept in the user's own folder. Whatever is wrong with it costs only time.

Numba's own cache does not serve. It misses a change to an inlined function or a constant of
another file, and it hands damaged files to LLVM, which aborts the process. Its interface for
another cache is private, so setup.py pins the versions that this was tested with.
"""

import hashlib
import logging
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.codegen import CPUCodegen
from numba.core.compiler import CompileResult
from numba.core.cpu import CPUContext

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_IMPORT = re.compile(r"^ *(?:from ([\w.]+) )?import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or os.path.join(home, "sdsm_ros"))


@cache
def sources_digest(module: str) -> str:
    """A hash of a module's source, and of all that it imports from its package, even indirectly.

    A kernel can take code and constants from nowhere else.
    """
    package = module.partition(".")[0]
    root, files = Path(sys.modules[package].__path__[0]), [Path(sys.modules[module].__file__ or "")]
    for file in files:  # which grows by each one's imports
        files += [each for each in _read_source(file, root)[1] if each not in files]
    return hashlib.sha256(b"".join(_read_source(file, root)[0] for file in files)).hexdigest()


@cache
def _read_source(file: Path, root: Path) -> tuple[bytes, list[Path]]:
    """A file's hash, and the files that it imports from the package in `root`."""
    text, imported = file.read_text("utf-8"), set()
    for origin, names in _IMPORT.findall(text):
        if root.name in (origin or names):
            for name in re.findall(r"[\w.]+", names):  # a module, or a name in `origin`
                stem = root.parent.joinpath(*origin.split("."))
                stems = stem.joinpath(*name.split(".")), stem
                places = [Path(f"{stem}{end}") for stem in stems for end in (".py", "/__init__.py")]
                imported.update([*filter(Path.is_file, places)][:1])
    return hashlib.sha256(text.encode()).digest(), sorted(imported)


class KernelCache(NullCache):
    """One file for each signature: a checksum, and then the code.

    A file that is cut short, or that another process is still writing, fails its checksum.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        # Hashed now, as the files may be replaced before the kernel is first called.
        self._function, self._sources = function, sources_digest(function.__module__)

    def load_overload(self, signature: object, context: CPUContext) -> CompileResult | None:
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

    def save_overload(self, signature: object, compiled: Any) -> None:  # its stubs lack the fields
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

    def _path(self, signature: object, codegen: CPUCodegen) -> Path:
        versions = sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__
        switches = [getattr(config, name) for name in ("OPT", "BOUNDSCHECK", "DEBUGINFO_DEFAULT")]
        name = f"{self._function.__module__}.{self._function.__name__}"
        key = repr((self._sources, signature, codegen.magic_tuple(), versions, switches))
        return cache_folder() / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


@cache
def _warn_once(folder: Path, cause: str | None) -> None:
    logging.getLogger(__name__).warning(
        f"compiled kernels cannot be kept in {folder} ({cause}), so each start compiles them "
        "again: make room there, or set NUMBA_CACHE_DIR"
    )
