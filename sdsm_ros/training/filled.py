"""The paper's errors: those of one sweep's filled map, against ground truth."""

from collections.abc import Sequence

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.io.datasets import Frame
from sdsm_ros.model import Model
from sdsm_ros.pipeline import Completer
from sdsm_ros.returns import is_return


class FilledFrames:
    def __init__(self, frames: Sequence[Frame], start: Model, backend: str, threads: int) -> None:
        shapes = {frame.sparse.shape for frame in frames}  # a completer has buffers for one
        self._completers = {shape: Completer(start, backend, threads) for shape in shapes}
        self._frames = [
            (frame, np.flatnonzero(is_return(frame.truth)), frame.truth[is_return(frame.truth)])
            for frame in frames
            if frame.truth is not None
        ]

    def errors(self, model: Model) -> Doubles:
        """RMSE and MAE in metres, a row per frame."""
        rows = []
        for frame, pixels, truth in self._frames:
            completer = self._completers[frame.sparse.shape]
            completer.model = model  # which also forgets the last frame's spacing
            dense = completer.complete(frame.rgb, frame.sparse, focal_px=frame.focal_px)
            error = np.abs(dense.take(pixels) - truth).astype(np.float64)
            rows.append([np.sqrt(np.mean(error**2)), error.mean()])
        return np.array(rows)
