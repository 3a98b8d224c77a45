"""A stand-in for the part of CuPy that the back end calls. It runs the real .cu source with g++."""

import ctypes
import functools
import subprocess
import tempfile
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from sdsm_ros.backends.cuda.source import kernel_names

GUARD = 256
POISON = 0xFF  # a NaN in every float


@functools.cache
def build(source):
    exports = "".join(f"EXPORT({name})\n" for name in kernel_names(source))
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernels.so")
        flags = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fno-strict-aliasing"]
        header = Path(__file__).with_name("grid.h")
        command = ["g++", *flags, "-include", header, "-x", "c++", "-", "-o", library]
        subprocess.run(command, input=f"{source}\n{exports}".encode(), check=True)
        return ctypes.CDLL(str(library))


class Memory:
    """Poisoned, with guard bytes on both sides."""

    def __init__(self, size):
        self.bytes = np.full(size + 2 * GUARD, POISON, np.uint8)
        self.ptr, self.size = self.bytes.ctypes.data + GUARD, size

    def is_intact(self):
        return (self.bytes[:GUARD] == POISON).all() and (self.bytes[-GUARD:] == POISON).all()


class DeviceArray:
    def __init__(self, array):
        self.get, self.set = lambda: array, lambda values: np.copyto(array, values)
        self.data = SimpleNamespace(ptr=array.ctypes.data)
        self.dtype, self.shape, self.ndim = array.dtype, array.shape, array.ndim
        self.nbytes, self.flags = array.nbytes, array.flags


class EmulatedCupy:
    __version__ = "emulated"

    def __init__(self, integrated=False):
        self.backwards = False
        self.fault = None  # raised by the next synchronisation
        self.log = []  # what ran: kernel names, and ("copy", bytes)
        self.allocations = 0
        self._memory = weakref.WeakSet()
        self._recording = None
        stream = SimpleNamespace(
            ptr=1,
            synchronize=self._synchronize,
            begin_capture=self._begin_capture,
            end_capture=self._end_capture,
            record=lambda: None,
            wait_event=lambda event: None,
        )
        self.cuda = SimpleNamespace(
            Stream=lambda non_blocking: stream,
            get_current_stream=lambda: stream,
            Memory=self._allocate,
            PinnedMemory=lambda size, flags: self._allocate(size),
            PinnedMemoryPointer=self._host_view,
            runtime=SimpleNamespace(
                getDevice=lambda: 0,
                getDeviceProperties=lambda _: {"name": b"emulated GPU", "integrated": integrated},
                hostAllocMapped=2,
                memcpyDefault=4,
                memcpyAsync=self._copy,
                memsetAsync=self._set,
            ),
        )

    def RawModule(self, code, options):
        library = build(code)
        return SimpleNamespace(get_function=lambda name: self._kernel(library, name))

    def asarray(self, array):
        return array if isinstance(array, DeviceArray) else DeviceArray(np.array(array))

    def ascontiguousarray(self, array, dtype):
        converted = np.ascontiguousarray(array.get(), dtype)
        return array if converted is array.get() else DeviceArray(converted)

    def copyto(self, target, source):
        target.set(source.get())

    def empty(self, shape, dtype):
        return DeviceArray(np.full(shape, np.nan, dtype))

    def _allocate(self, size):
        assert self._recording is None, "allocation while a graph is captured"
        memory = Memory(size)
        self._memory.add(memory)
        self.allocations += 1
        return memory

    def _host_view(self, memory, offset):
        view = (ctypes.c_char * memory.size).from_address(memory.ptr + offset)
        view.owner = memory
        return view

    def _queue(self, entry, action):
        if self._recording is not None:
            self._recording.append((entry, action))
        else:
            self.log.append(entry)
            action()

    def _copy(self, target, source, size, kind, stream):
        assert self._recording is None, "a graph would keep a host address"
        self._queue(("copy", size), lambda: ctypes.memmove(target, source, size))

    def _set(self, target, value, size, stream):
        self._queue(("set", size), lambda: ctypes.memset(target, value, size))

    def _kernel(self, library, name):
        entry = getattr(library, f"launch_{name}")
        entry.restype = ctypes.c_char_p

        def run(grid, block, arguments, shared_mem):
            shape = (ctypes.c_uint * 5)(*(*grid, 1)[:2], *(*block, 1)[:2], shared_mem)
            values = [np.array(argument) for argument in arguments]
            pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            kinds = "".join(value.dtype.kind for value in values).encode()
            if error := entry(shape, pointers, kinds, self.backwards):
                raise RuntimeError(f"{name}: {error.decode()}")

        return lambda grid, block, arguments, shared_mem, stream: self._queue(
            name, lambda: run(grid, block, arguments, shared_mem)
        )

    def _begin_capture(self):
        self._recording = []

    def _end_capture(self):
        steps, self._recording = self._recording, None
        return SimpleNamespace(launch=lambda stream: [self._queue(*step) for step in steps])

    def _synchronize(self):
        fault, self.fault = self.fault, None
        if fault:
            raise fault
        assert all(memory.is_intact() for memory in self._memory), "a write out of bounds"
