"""A stand-in for the part of CuPy that the back end calls. It runs NVRTC's code for an Orin.

It is as late as a GPU may be: a copy or a launch runs only when its stream is synchronised, and
fails if memory that it uses has been freed, or its source on the host rewritten, by then.
"""

import ctypes
import functools
import sys
import threading
from types import SimpleNamespace

import numpy as np

from support.cuda_emulation.memory import Allocations, DeviceArray, Memory
from support.cuda_emulation.ptx.running import compiled


class Stream:
    def __init__(self, cupy):
        self.ptr, self.pending, self.captured, self._cupy = id(self), [], None, cupy
        self._device = cupy.device

    def enqueue(self, entry, action):
        assert self._cupy.device == self._device, (
            "the stream's GPU is not this thread's current one"
        )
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
        if self._cupy.capture_fault:
            raise self._cupy.capture_fault
        return SimpleNamespace(
            launch=lambda stream: stream.pending.extend([("graph", int), *steps])
        )


class EmulatedCupy:
    __version__ = "emulated"

    def __init__(self, integrated=False):
        self.backwards = False
        self.counting = False  # log the kernels, and do not run them
        self.fault = None  # raised by the next synchronisation
        self.capture_fault = None  # raised by the end of each capture
        self.counts = []  # each kernel that ran, with what it issued and moved
        self._thread = threading.local()
        self.log = []  # what ran: "graph", kernel names, and ("up" | "down" | "set", bytes)
        self.allocations = 0
        self.locked = {}  # the caller's own memory: address → size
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
                getDevice=lambda: self.device,
                setDevice=functools.partial(setattr, self._thread, "device"),
                getDeviceProperties=lambda _: {"name": b"emulated GPU", "integrated": integrated},
                hostAllocMapped=2,
                hostRegister=self._lock,
                hostUnregister=self.locked.pop,
                memcpyDefault=4,
                memcpyAsync=self._copy,
                memsetAsync=self._set,
            ),
        )

    @property
    def device(self):
        return getattr(self._thread, "device", 0)

    def launched(self):
        return [entry for entry in self.log if isinstance(entry, str) and entry != "graph"]

    def moved(self, direction):
        return [entry[1] for entry in self.log if entry[0] == direction]

    def RawModule(self, code, options):
        source = code, tuple(options)
        return SimpleNamespace(get_function=lambda name: functools.partial(self._run, source, name))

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

    def _lock(self, address, size, flags):
        if any(at < address + size and address < at + n for at, n in self.locked.items()):
            raise RuntimeError("cudaErrorHostMemoryAlreadyRegistered")
        self.locked[address] = size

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

    def _run(self, source, name, grid, block, arguments, shared_mem, stream):
        values = [np.array(argument) for argument in arguments]
        used = [self.memory.claim(int(v), 0) for v in values if v.dtype == np.uint64 and v]

        def run():
            for claim in used:
                claim.check(f"an argument of {name}")
            if not self.counting:
                kernel, held = compiled(*source).kernel(name), self.memory.held()
                live = [(memory.ptr, memory.size) for memory in held]
                counts = kernel.run(grid, block, values, shared_mem, live, {}, self.backwards)
                self.counts.append((kernel, counts))

        stream.enqueue(name, run)
