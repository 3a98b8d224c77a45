"""A program that serves frames with whichever version of the package its folder holds.

It uses only released calls. It serves the frame that each line of its input names, and answers with
an empty line. Arguments: the job, a file of frames, the model, the back end and the threads.
"""

import ctypes
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np


def idle_cupy() -> Any:
    """A CuPy whose calls return at once, so that only the host's own work takes time."""

    def nothing(*arguments: Any, **keywords: Any) -> None:
        pass

    def memory(size: int, flags: int = 0) -> Any:
        values = np.zeros(size, np.uint8)
        return SimpleNamespace(ptr=values.ctypes.data, values=values)

    def copy(target: int, source: int, size: int, *rest: int) -> None:
        ctypes.memset(target, 0, min(size, 16))  # counts that the host reads

    idle = dict.fromkeys(("setDevice", "memsetAsync", "hostRegister", "hostUnregister"), nothing)
    runtime = SimpleNamespace(
        getDevice=int, getDeviceProperties=lambda _: {"name": b"no GPU", "integrated": True},
        hostAllocMapped=2, memcpyDefault=4, memcpyAsync=copy, **idle,
    )  # fmt: skip
    graph = SimpleNamespace(launch=nothing)
    stream = SimpleNamespace(
        ptr=0, synchronize=nothing, begin_capture=nothing, end_capture=lambda: graph
    )
    cuda = SimpleNamespace(
        Stream=lambda non_blocking: stream, Memory=memory, PinnedMemory=memory,
        PinnedMemoryPointer=lambda held, offset: held.values, runtime=runtime,
    )  # fmt: skip
    module = SimpleNamespace(get_function=lambda name: nothing)
    return SimpleNamespace(cuda=cuda, RawModule=lambda code, options: module, __version__="idle")


def server(job: str, frames: Any, model: str, backend: str, threads: int) -> Callable[[int], Any]:
    if job == "cuda_host":
        sys.modules["cupy"], backend = idle_cupy(), "cuda"
    from sdsm_ros import Completer, load_model

    completer = Completer(load_model(model), backend, threads)
    rgb, sparse, lenses = frames["rgb"], frames["sparse"], frames["lenses"].tolist()
    out = np.empty_like(sparse[0])
    if job == "smooth":
        return lambda at: completer.complete(rgb[at], sparse[at], focal_px=lenses[at][0], out=out)
    from sdsm_ros.products import Producer
    from sdsm_ros.sensors.camera import Camera
    from sdsm_ros.sensors.clouds import Cloud
    from sdsm_ros.sensors.projection import Sweep

    fx, fy, cx, cy = lenses[0]
    produce, camera = Producer(completer), Camera.pinhole(fx, fy, cx, cy, *out.shape[::-1])
    sweeps = [Sweep(Cloud(frames[f"cloud{at}"]), pose) for at, pose in enumerate(frames["mounts"])]
    return lambda at: produce(rgb[at], sweeps[at], camera, out=out)


if __name__ == "__main__":
    np.empty(30 << 20, np.uint8)  # after this, glibc keeps freed memory, as it does in the node
    job, path, model, backend, threads = sys.argv[1:]
    serve = server(job, np.load(path), model, backend, int(threads))
    for line in sys.stdin:
        serve(int(line))
        print(flush=True)
