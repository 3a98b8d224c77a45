"""The emulated GPU's memory, and whether what a queued step uses is still there when it runs."""

import ctypes
import weakref
from types import SimpleNamespace

import numpy as np

GUARD = 256
POISON = 0xFF  # a NaN in every float


class Memory:
    """Poisoned, with guard bytes on both sides."""

    def __init__(self, size, on_host):
        self.bytes = np.full(size + 2 * GUARD, POISON, np.uint8)
        self.ptr, self.size, self.on_host = self.bytes.ctypes.data + GUARD, size, on_host

    def is_intact(self):
        return (self.bytes[:GUARD] == POISON).all() and (self.bytes[-GUARD:] == POISON).all()

    def view(self, offset=0):
        view = (ctypes.c_char * (self.size - offset)).from_address(self.ptr + offset)
        view.owner = self
        return view


class DeviceArray:
    """As in CuPy, `set` is queued on the current stream, and `get` waits for that stream only."""

    def __init__(self, memory, shape, dtype, stream):
        self._array = array = np.frombuffer(memory.view(), dtype).reshape(shape)
        self._stream, self.data = stream, SimpleNamespace(ptr=memory.ptr)
        self.dtype, self.shape, self.ndim = array.dtype, array.shape, array.ndim
        self.nbytes, self.flags = array.nbytes, array.flags

    def set(self, values):
        array, values = self._array, np.array(values)
        self._stream.enqueue(None, lambda: np.copyto(array, values))

    def get(self):
        self._stream.synchronize()
        return self._array.copy()


class Claim:
    """Memory that a queued step will use. The claim does not keep it alive."""

    def __init__(self, owner, on_host):
        self._owner, self.on_host = weakref.ref(owner), on_host

    def check(self, what):
        assert self._owner() is not None, f"{what} was freed before the synchronisation"


class Allocations:
    def __init__(self):
        self._live = weakref.WeakSet()

    def add(self, memory):
        self._live.add(memory)
        return memory

    def held(self):
        return list(self._live)

    def device_bytes(self):
        return sum(memory.size for memory in self._live if not memory.on_host)

    def is_intact(self):
        return all(memory.is_intact() for memory in self._live)

    def claim(self, address, size, pageable=()):
        for memory in self._live:
            if memory.ptr <= address <= memory.ptr + memory.size - size:
                return Claim(memory, memory.on_host)
        for array in pageable:
            whole = isinstance(array, np.ndarray) and array.flags.c_contiguous
            if whole and array.ctypes.data <= address <= array.ctypes.data + array.nbytes - size:
                return Claim(array.base if isinstance(array.base, np.ndarray) else array, True)
        raise AssertionError(f"{size} bytes at {address:#x} lie in no allocation")
