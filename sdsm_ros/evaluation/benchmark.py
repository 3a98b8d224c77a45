"""How fast the completion is. Times run from host arrays to a host array, unless named."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sdsm_ros.backends.cuda.device import import_cupy
from sdsm_ros.evaluation.timing import Contender, Timing, in_turn, interleave, summarise
from sdsm_ros.io.datasets.frame import Frame
from sdsm_ros.pipeline import Completer

Record = dict[str, Any]  # a part of what --json prints
SIZES = ((640, 480), (1280, 720), (1920, 1080), (3840, 2160))


def completing(completer: Completer, frames: Sequence[Frame], **keywords: Any) -> Contender:
    return in_turn(
        frames, lambda f: completer.complete(f.rgb, f.sparse, focal_px=f.focal_px, **keywords)
    )


class Benchmark:
    def __init__(self, completer: Completer, threads: int, frames: Sequence[Frame], rounds: int):
        self._completer, self._threads = completer, threads
        self._frames, self._rounds = frames, rounds
        self._few_rounds = max(rounds // 10, 3)

    def latency(self) -> dict[str, Timing]:
        times = interleave({"whole": completing(self._completer, self._frames)}, self._rounds)
        if self._completer.backend_name == "cuda":
            times |= interleave({"cupy_arrays": self._with_cupy_arrays()}, self._rounds)
        return times

    def stages(self) -> dict[str, Timing]:
        """Each stage is waited for, so on a GPU their sum exceeds the whole call."""
        frames = (self._frames[index % len(self._frames)] for index in range(self._rounds))
        runs = [self._completer.stage_seconds(f.rgb, f.sparse, focal_px=f.focal_px) for f in frames]
        return {stage: summarise([run[stage] for run in runs]) for stage in runs[0]}

    def radii(self) -> dict[str, Timing]:
        """The paper's Table 1: ten iterations of its own step."""
        completer, times = self._another(), dict[str, Timing]()
        for radius in range(1, 5):
            amle = replace(completer.model.amle, radius=radius, sweeps=10, step="paper")
            completer.model = replace(completer.model, amle=amle)
            job = completing(completer, self._frames)
            times |= interleave({str(radius): job}, self._few_rounds)
        return times

    def sizes(self) -> dict[str, Timing]:
        """Tiling keeps the frames' density. The last size has ten times their pixels."""
        height, width = self._frames[0].sparse.shape
        completer, found = self._another(), dict[str, Timing]()
        for size in (*SIZES, (2 * width, 5 * height)):
            job = completing(completer, [_tiled(frame, *size) for frame in self._frames[:3]])
            found |= interleave({"{}x{}".format(*size): job}, self._few_rounds)
        return found

    def _another(self) -> Completer:
        """A completer keeps buffers for one size, so jobs that take turns need one each."""
        return Completer(self._completer.model, self._completer.backend_name, self._threads)

    def _with_cupy_arrays(self) -> Contender:
        """The caller refills the same arrays on the GPU, as a capture pipeline does."""
        cupy, first = import_cupy(), self._frames[0]
        rgb, sparse, out = (cupy.asarray(a) for a in (first.rgb, first.sparse, first.sparse))

        def upload(frame: Frame) -> Frame:
            rgb.set(np.ascontiguousarray(frame.rgb))
            sparse.set(frame.sparse)
            cupy.cuda.get_current_stream().synchronize()
            return frame

        def complete(frame: Frame) -> None:
            self._completer.complete(rgb, sparse, focal_px=frame.focal_px, out=out)

        return in_turn(self._frames, complete, upload)


def _tiled(frame: Frame, width: int, height: int) -> Frame:
    rows, cols = frame.sparse.shape
    pixels = np.ix_(np.arange(height) % rows, np.arange(width) % cols)
    return replace(frame, rgb=frame.rgb[pixels], sparse=frame.sparse[pixels])
