"""A stand-in for the part of CuPy that the back end calls. It runs the real .cu source with g++.

It is as late as a GPU may be: a copy or a launch runs only when its stream is synchronised, and
fails if memory that it uses has been freed, or its source on the host rewritten, by then.
"""

import ctypes
import functools
import hashlib
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from sdsm_ros.backends.cuda.source import kernel_names
from support.cuda_emulation.memory import Allocations, DeviceArray, Memory

_HEADER = Path(__file__).with_name("grid.h")
FLAGS = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE"]


def as_cpp(source):
    exports = "".join(f"EXPORT({name})\n" for name in kernel_names(source))
    return f"{_HEADER.read_text()}\n{source}\n{exports}".encode()


@functools.cache
def build(source):
    code = as_cpp(source)
    digest = hashlib.sha256(code + repr((FLAGS, os.uname().machine)).encode()).hexdigest()
    library = _HEADER.with_name("__pycache__") / f"kernels-{digest[:16]}.so"
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        draft = library.with_suffix(f".{os.getpid()}")
        subprocess.run(["g++", *FLAGS, "-x", "c++", "-", "-o", draft], input=code, check=True)
        draft.replace(library)
    return ctypes.CDLL(str(library))


class Stream:
    def __init__(self, cupy):
        self.ptr, self.pending, self.captured, self._cupy = id(self), [], None, cupy

    def enqueue(self, entry, action):
        (self.pending if self.captured is None else self.captured).append((entry, action))

    def synchronize(self):
        assert self.captured is None, "synchronisation while a graph is captured"
        steps, self.pending = self.pending, []
        fault, self._cupy.fault = self._cupy.fault, None
        if fault:
            raise fault
        for entry, action in steps:
            self._cupy.log += [entry] if entry else []
            action()
        assert self._cupy.memory.is_intact(), "a write out of bounds"

    def record(self):
        return self

    def wait_event(self, event):
        self.enqueue(None, event.synchronize)

    def begin_capture(self):
        self.captured = []

    def end_capture(self):
        steps, self.captured = self.captured, None
        return SimpleNamespace(
            launch=lambda stream: stream.pending.extend([("graph", int), *steps])
        )


class EmulatedCupy:
    __version__ = "emulated"

    def __init__(self, integrated=False):
        self.backwards = False
        self.counting = False  # log the kernels, and do not run them
        self.fault = None  # raised by the next synchronisation
        self.log = []  # what ran: "graph", kernel names, and ("up" | "down" | "set", bytes)
        self.allocations = 0
        self.memory = Allocations()
        self._streams = {}
        self._current = self._new_stream()
        self.cuda = SimpleNamespace(
            Stream=lambda non_blocking: self._new_stream(),
            get_current_stream=lambda: self._current,
            Memory=lambda size: self._allocate(size, on_host=False),
            PinnedMemory=lambda size, flags: self._allocate(size, on_host=True),
            PinnedMemoryPointer=lambda memory, offset: memory.view(offset),
            runtime=SimpleNamespace(
                getDevice=lambda: 0,
                getDeviceProperties=lambda _: {"name": b"emulated GPU", "integrated": integrated},
                hostAllocMapped=2,
                memcpyDefault=4,
                memcpyAsync=self._copy,
                memsetAsync=self._set,
            ),
        )

    def launched(self):
        return [entry for entry in self.log if isinstance(entry, str) and entry != "graph"]

    def moved(self, direction):
        return [entry[1] for entry in self.log if entry[0] == direction]

    def RawModule(self, code, options):
        library = build(code)
        return SimpleNamespace(get_function=lambda name: self._kernel(library, name))

    def asarray(self, array):
        if isinstance(array, DeviceArray):
            return array
        made = self.empty(array.shape, array.dtype)
        made.set(array)
        return made

    def ascontiguousarray(self, array, dtype):
        if array.dtype == dtype:
            return array
        made = self.empty(array.shape, dtype)
        made.set(array.get())
        return made

    def copyto(self, target, source):
        target.set(source.get())

    def empty(self, shape, dtype):
        memory = self._allocate(int(np.prod(shape)) * np.dtype(dtype).itemsize, on_host=False)
        return DeviceArray(memory, shape, dtype, self._current)

    def _new_stream(self):
        stream = Stream(self)
        self._streams[stream.ptr] = stream
        return stream

    def _allocate(self, size, on_host):
        capturing = any(stream.captured is not None for stream in self._streams.values())
        assert not capturing, "allocation while a graph is captured"
        self.allocations += 1
        return self.memory.add(Memory(size, on_host))

    def _copy(self, target, source, size, kind, stream):
        assert self._streams[stream].captured is None, "a graph would keep a host address"
        # CUDA gets bare addresses. Only the caller knows which array a pageable one lies in.
        arrays = [getattr(value, "owner", None) for value in sys._getframe(1).f_locals.values()]
        read, written = (self.memory.claim(at, size, arrays) for at in (source, target))
        promised = ctypes.string_at(source, size) if read.on_host else None

        def run():
            read.check("the source of a copy")
            written.check("the target of a copy")
            if promised is not None:
                unchanged = promised == ctypes.string_at(source, size)
                assert unchanged, "the source of a copy was rewritten before the synchronisation"
            ctypes.memmove(target, source, size)

        self._streams[stream].enqueue(("up" if read.on_host else "down", size), run)

    def _set(self, target, value, size, stream):
        written = self.memory.claim(target, size)

        def run():
            written.check("the target of a memset")
            ctypes.memset(target, value, size)

        self._streams[stream].enqueue(("set", size), run)

    def _kernel(self, library, name):
        entry = getattr(library, f"launch_{name}")
        entry.restype = ctypes.c_char_p

        def launch(grid, block, arguments, shared_mem, stream):
            values = [np.array(argument) for argument in arguments]
            used = [self.memory.claim(int(v), 0) for v in values if v.dtype == np.uint64 and v]

            def run():
                for claim in used:
                    claim.check(f"an argument of {name}")
                if self.counting:
                    return
                shape = (ctypes.c_uint * 5)(*(*grid, 1)[:2], *(*block, 1)[:2], shared_mem)
                pointers = (ctypes.c_void_p * len(values))(*(v.ctypes.data for v in values))
                kinds = "".join(value.dtype.kind for value in values).encode()
                if error := entry(shape, pointers, kinds, self.backwards):
                    raise RuntimeError(f"{name}: {error.decode()}")

            stream.enqueue(name, run)

        return launch
