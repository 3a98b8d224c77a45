"""Frames on the CPU, where each kernel runs once per worker thread."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import nullcontext

import numpy as np

from sdsm_ros.arrays import Array, Rgb, read_only
from sdsm_ros.backends.cpu.buffers import PIXELS_PER_THREAD, HostFrame, Workspace
from sdsm_ros.backends.cpu.key_depth import HostKeyDepth
from sdsm_ros.backends.cpu.lattice import LatticeStages
from sdsm_ros.backends.cpu.outputs import HostOutputs
from sdsm_ros.backends.cpu.quadrants import QuadrantStages
from sdsm_ros.backends.cpu.scene.store import HostStore
from sdsm_ros.backends.cpu.window.stages import WindowStages
from sdsm_ros.backends.interface import Grid, Limits
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Model

_STAGES = {"window": WindowStages, "quadrant": QuadrantStages}
_NUMPY_ONLY = "the cpu back end takes NumPy arrays; CuPy arrays need backend cuda"
_MAX_AUTOMATIC_THREADS = 4  # more gain little on a frame, and a vehicle has other work


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class CpuBackend:
    name = "cpu"

    def __init__(self, threads: int = 0) -> None:
        self.threads = threads or min(usable_cores(), _MAX_AUTOMATIC_THREADS)
        self.device = f"{self.threads} CPU thread{'s' * (self.threads > 1)}"
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process: a fork has no threads
        self._space: Workspace | None = None

    def working(self) -> nullcontext[None]:
        return nullcontext()

    def upload(
        self, rgb: Rgb, sparse: Array | None, out: Array | None = None, direct: bool = True
    ) -> HostFrame:
        if not all(isinstance(a, np.ndarray | None) for a in (rgb, sparse, out)):
            raise SdsmError(_NUMPY_ONLY)
        space, shape = self._space, rgb.shape[:2]
        if space is None or (space.height, space.width) != shape:
            workers = min(shape[0] * shape[1] // PIXELS_PER_THREAD or 1, self.threads)
            space = self._space = Workspace(shape[0], shape[1], workers)
        out = np.empty(shape, np.float32) if out is None else out
        depth = space.plane("sparse") if sparse is None else sparse
        return HostFrame(
            space, read_only(rgb, np.uint8), read_only(depth, np.float32),
            out if direct else space.plane("dense"), space.returns, out,
        )  # fmt: skip

    def upload_image(self, frame: HostFrame) -> None:
        """It is read where it lies."""

    def run_stages(
        self, frame: HostFrame, model: Model, options: StageOptions, names: tuple[str, ...]
    ) -> None:
        kind = LatticeStages if options.step else _STAGES[model.seed.kind]
        stages = kind(self.run, frame, model, options)
        for name in names:
            getattr(stages, name)()

    def spacings(self, frame: HostFrame) -> tuple[int, ...]:
        return frame.space.spacings

    def outputs(self, frame: HostFrame, limits: Limits) -> HostOutputs:
        return HostOutputs(frame, limits)

    def store(self, grid: Grid) -> HostStore:
        return HostStore(grid)

    def key_depth(self, shape: tuple[int, int], sources: Array | None) -> HostKeyDepth:
        return HostKeyDepth(shape, sources)

    def download(self, frame: HostFrame, confidence: Array | None = None) -> Array:
        if not isinstance(confidence, np.ndarray | None):
            raise SdsmError(_NUMPY_ONLY)
        if confidence is not None:
            confidence[:] = frame.space.plane("confidence")
        return frame.out

    def synchronize(self) -> None:
        """Every stage has finished when it returns."""

    def run(self, kernel: Callable[..., None], workers: int, *arguments: object) -> None:
        if (pool := self._pools.get(os.getpid())) is None:
            pool = ThreadPoolExecutor(max(self.threads - 1, 1), "sdsm")
            self._pools = {os.getpid(): pool}
        others = [pool.submit(kernel, w, workers, *arguments) for w in range(1, workers)]
        try:
            kernel(0, workers, *arguments)
            for other in others:
                other.result()
        except BaseException:
            wait(others)  # they must not write into the next frame's buffers
            raise
