"""A stand-in for CuPy on which the GPU's work takes no time and is not done: only the host's is."""

from types import SimpleNamespace

import numpy as np


def _nothing(*arguments, **keywords):
    return None


def _memory(size, flags=0):
    values = np.zeros(size, np.uint8)
    return SimpleNamespace(ptr=values.ctypes.data, values=values)


def idle_cupy():
    graph = SimpleNamespace(launch=_nothing)
    stream = SimpleNamespace(
        ptr=0, synchronize=_nothing, begin_capture=_nothing, end_capture=lambda: graph
    )
    runtime = SimpleNamespace(
        getDevice=lambda: 0,
        setDevice=_nothing,
        getDeviceProperties=lambda _: {"name": b"emulated GPU that idles", "integrated": True},
        hostAllocMapped=2,
        memcpyDefault=4,
        memcpyAsync=_nothing,
        memsetAsync=_nothing,
    )
    cuda = SimpleNamespace(
        Stream=lambda non_blocking: stream,
        Memory=_memory,
        PinnedMemory=_memory,
        PinnedMemoryPointer=lambda memory, offset: memory.values,
        runtime=runtime,
    )
    module = SimpleNamespace(get_function=lambda name: _nothing)
    return SimpleNamespace(cuda=cuda, RawModule=lambda code, options: module, __version__="idle")
