"""The calls to CuPy: memory, launches and graphs on one stream."""

import logging
import os
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from sdsm_ros.arrays import Array
from sdsm_ros.backends.cuda.locking import PageLock
from sdsm_ros.backends.cuda.source import (
    BLOCK_Y,
    OPTIONS,
    TILE_X,
    kernel_names,
    kernel_source,
)
from sdsm_ros.backends.cupy_advice import why_cupy_is_missing
from sdsm_ros.errors import BackendError, SdsmError

_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)
_MOST_BLOCKS = 256  # of a kernel that strides over a list


@contextmanager
def reporting_faults() -> Iterator[None]:
    """Turn CuPy's errors, which share no base class, into BackendError."""
    try:
        yield
    except SdsmError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:400]
        raise BackendError(f"{type(error).__name__}: {cause}") from error


def despite_the_cache(action: Callable[[], _Result]) -> _Result:
    """CuPy raises if its cache folder is full or read-only. That need only cost a compilation."""
    try:
        return action()
    except OSError:
        os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
        return action()


def import_cupy() -> ModuleType:
    cache = Path(os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache")))
    nearest = next(folder for folder in (cache, *cache.parents) if os.path.exists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)) and nearest != cache:
        # CuPy 14 makes that folder as it is imported, and cannot be imported if that fails.
        os.environ.update(CUPY_CACHE_DIR=os.sep, CUPY_CACHE_IN_MEMORY="1")
    try:
        import cupy
    except ModuleNotFoundError as error:
        if error.name == "cupy":
            raise BackendError(why_cupy_is_missing()) from error
        raise
    module: ModuleType = cupy
    return module


@dataclass(frozen=True)
class Buffer:
    """An address that kernels can use. `owner` keeps the memory alive."""

    address: int
    size: int
    owner: object = field(default=None, compare=False)

    def after(self, size: int) -> "Buffer":
        return Buffer(self.address + size, self.size - size, self.owner)

    def first(self, size: int) -> "Buffer":
        return Buffer(self.address, size, self.owner)


NULL = Buffer(0, 0)
Argument = Buffer | int | float  # of a kernel
_ARGUMENT: dict[type, Callable[[Any], Any]] = {
    Buffer: lambda buffer: np.uint64(buffer.address),
    int: np.int32,
    bool: np.int32,
    float: np.float32,
}


def host_buffer(array: Array) -> Buffer:
    return Buffer(array.ctypes.data, array.nbytes, array)


def tiles(size: tuple[int, int], tile_x: int, tile_y: int) -> tuple[int, int]:
    return -(-size[0] // tile_x), -(-size[1] // tile_y)


def _drain(stream: Any, in_use: list[object]) -> None:
    if in_use:
        with suppress(Exception):  # a stream that has failed runs nothing more
            stream.synchronize()


class Device:
    """Work is queued, and runs later. All that it touches is kept alive until a synchronisation."""

    def __init__(self, cupy: ModuleType) -> None:
        self._cupy, self._runtime = cupy, cupy.cuda.runtime
        self._number = self._runtime.getDevice()
        properties = self._runtime.getDeviceProperties(self._number)
        self.name: str = properties["name"].decode()
        self.is_integrated = bool(properties["integrated"])
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._in_use: list[object] = []
        self._tables: dict[str, tuple[Array, Buffer]] = {}
        self._graphs: dict[str, tuple[Hashable, Callable[[], None] | None]] = {}
        self._can_record = True
        self.page_lock, self.key_lock = PageLock(self._runtime), PageLock(self._runtime)
        weakref.finalize(self, _drain, self._stream, self._in_use).atexit = False
        source = kernel_source()
        module = cupy.RawModule(code=source, options=OPTIONS)
        self._kernels = despite_the_cache(
            lambda: {name: module.get_function(name) for name in kernel_names(source)}
        )

    @contextmanager
    def current(self) -> Iterator[None]:
        """Each thread has its own current GPU, and a new thread's is the first."""
        with reporting_faults():
            callers = self._runtime.getDevice()
            self._runtime.setDevice(self._number)
            try:
                yield
            finally:
                self._runtime.setDevice(callers)

    def allocate(self, size: int) -> Buffer:
        memory = self._cupy.cuda.Memory(size)  # not pooled, so that a change of size frees it
        return Buffer(memory.ptr, size, memory)

    def pinned(self, shape: tuple[int, ...], dtype: type) -> Array:
        """Host memory that the GPU can copy at full speed, or address directly."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        memory = self._cupy.cuda.PinnedMemory(size, self._runtime.hostAllocMapped)
        pointer = self._cupy.cuda.PinnedMemoryPointer(memory, 0)
        return np.frombuffer(pointer, np.uint8, size).view(dtype).reshape(shape)

    def copy(self, source: Buffer, target: Buffer) -> None:
        size, kind = min(source.size, target.size), self._runtime.memcpyDefault
        if size and source.address != target.address:
            self._in_use += source, target
            self._runtime.memcpyAsync(target.address, source.address, size, kind, self._stream.ptr)

    def send(self, array: Array, buffer: Buffer = NULL) -> Buffer:
        """A copy on the GPU, in `buffer` if it fits."""
        buffer = buffer if buffer.size >= array.nbytes else self.allocate(array.nbytes)
        self.copy(host_buffer(np.ascontiguousarray(array)), buffer)
        return buffer

    def table(self, name: str, values: Array) -> Buffer:
        """The table on the GPU, sent only when it has changed."""
        sent, buffer = self._tables.get(name, (np.empty(0), NULL))
        if sent is not values and not np.array_equal(sent, values):
            if buffer is not NULL:
                self.forget_graphs()  # which rely on the old table
            buffer = self.send(values, buffer)
        self._tables[name] = values, buffer
        return buffer

    def clear(self, buffer: Buffer, byte: int = 0) -> None:
        self._in_use.append(buffer)
        self._runtime.memsetAsync(buffer.address, byte, buffer.size, self._stream.ptr)

    def read(self, buffer: Buffer, shape: tuple[int, ...], dtype: type) -> Array:
        array: Array = np.empty(shape, dtype)
        self.copy(buffer, host_buffer(array))
        self.synchronize()
        return array

    def launch(
        self,
        name: str,
        grid: tuple[int, ...],
        block: tuple[int, ...],
        *values: Argument,
        shared: int = 0,
    ) -> None:
        arguments = tuple(_ARGUMENT[type(value)](value) for value in values)
        self._in_use.append(values)
        self._kernels[name](grid, block, arguments, shared_mem=shared, stream=self._stream)

    def per_pixel(self, name: str, size: tuple[int, int], *values: Argument) -> None:
        """Launch a thread for each pixel of an image of this width and height."""
        self.launch(name, tiles(size, TILE_X, BLOCK_Y), (TILE_X, BLOCK_Y), *values)

    def per_item(self, name: str, count: int, *values: Argument) -> None:
        """Launch a kernel that strides over a list. It need not hold `count` items."""
        threads = TILE_X * BLOCK_Y
        self.launch(name, (min(-(-count // threads), _MOST_BLOCKS),), (threads,), *values)

    def replay(self, part: str, key: Hashable, launches: Callable[[], None]) -> None:
        """The first run under a key sends its tables. The second is recorded as a graph."""
        last_key, graph = self._graphs.pop(part, (None, None))
        if key != last_key:
            graph = None
        elif graph is None and self._can_record:
            try:
                graph = self._record(launches)
            except Exception as error:
                self._can_record = False
                _log.warning(
                    "no CUDA graph can be recorded, so kernels start one by one: %s", error
                )
        (graph or launches)()
        self._graphs[part] = key, graph

    def forget_graphs(self) -> None:
        self._graphs.clear()

    def _record(self, launches: Callable[[], None]) -> Callable[[], None]:
        """Capture launches in a graph, without running them, and return what runs it."""
        before = len(self._in_use)
        self._stream.begin_capture()
        try:
            launches()
        finally:
            graph = self._stream.end_capture()
        stream, in_use, used = self._stream, self._in_use, self._in_use[before:]

        def replay() -> None:
            in_use.append((graph, used))
            graph.launch(stream)

        return replay

    def synchronize(self) -> None:
        self._stream.synchronize()
        self._in_use.clear()

    def settle(self) -> None:
        """Wait for what an interrupted frame has left, before its pinned memory is rewritten."""
        if self._in_use:
            self.synchronize()

    def borrow(self, array: object, dtype: type) -> Buffer:
        """A caller's array on the GPU, in place if it is a contiguous CuPy array of that type."""
        array = self._cupy.ascontiguousarray(self._cupy.asarray(array), dtype)
        return Buffer(array.data.ptr, array.nbytes, array)

    def new_array(self, shape: tuple[int, ...]) -> Any:
        return self._cupy.empty(shape, np.float32)

    def wait_for_caller(self) -> None:
        """Order our work after what the caller's stream has queued."""
        self._stream.wait_event(self._cupy.cuda.get_current_stream().record())
