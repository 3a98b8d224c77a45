"""A digest of everything that a kernel is built from."""

import hashlib
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def fingerprint(kernel: Any) -> str:
    """Covers each function of the kernel's package that it reaches, with its file and its options,
    and the value of each constant that these name, wherever it was worked out.
    """
    digest = hashlib.sha256()
    for part in _Walk(kernel.__module__.partition(".")[0]).parts(kernel, []):
        digest.update(part if isinstance(part, bytes) else part.encode())
        digest.update(b"\0")
    return digest.hexdigest()


class _Walk:
    def __init__(self, package: str) -> None:
        self._package = package
        self._seen: set[Any] = set()

    def parts(self, value: Any, names: list[str]) -> Iterator[str | bytes]:
        """`names` are those in the code that holds `value`: of a module, only they count."""
        if isinstance(value, ModuleType):
            yield value.__name__
            if self._is_ours(value.__name__) and self._is_new((value, *names)):
                yield from self.parts([vars(value).get(name) for name in names], names)
        elif isinstance(value, np.ndarray):
            yield from (f"{value.dtype}{value.shape}", value.tobytes())
        elif isinstance(value, dict):
            yield from self.parts(list(value.items()), names)
        elif isinstance(value, set | frozenset):
            yield from sorted(map(repr, value))
        elif isinstance(value, tuple | list):
            yield f"{type(value).__name__} of {len(value)}"
            for item in value:
                yield from self.parts(item, names)
        elif isinstance(value, CodeType):
            yield value.co_code
            yield from self.parts((value.co_names, value.co_consts), names)
        elif callable(value) and isinstance(function := inspect.unwrap(value), FunctionType):
            yield from self.parts(getattr(value, "targetoptions", None), names)
            yield f"{function.__module__}.{function.__qualname__}"
            if self._is_ours(function.__module__ or "") and self._is_new(function):
                yield from self._function_parts(function)
        else:
            yield re.sub(r" at 0x\w+", "", repr(value))

    def _function_parts(self, function: FunctionType) -> Iterator[str | bytes]:
        # The file holds the operators that it registers. The bytecode is what this process
        # compiles, even if the file was replaced after it had been imported.
        code = function.__code__
        yield _file_digest(code.co_filename)
        names = sorted(set(_names(code)))
        named = [function.__globals__.get(name) for name in names]
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        yield from self.parts((code, function.__defaults__, named, enclosed), names)

    def _is_ours(self, module: str) -> bool:
        return module.partition(".")[0] == self._package

    def _is_new(self, item: Any) -> bool:
        new = item not in self._seen
        self._seen.add(item)
        return new


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _file_digest(path: str) -> bytes:
    with suppress(OSError):
        return hashlib.sha256(Path(path).read_bytes()).digest()
    return b""
