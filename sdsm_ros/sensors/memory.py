"""Sweep memory: the last few sweeps, moved to where the camera is now."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.returns import EarlierReturns
from sdsm_ros.sensors.camera import Camera


@dataclass(frozen=True)
class Recall:
    earlier: EarlierReturns | None
    problem: str | None = None  # why this frame has no memory, if it should have had some


class SweepMemory:
    def __init__(self) -> None:
        self._sweeps: deque[object] = deque()

    def clear(self) -> None:
        self._sweeps.clear()

    def recall(
        self,
        sparse: NDArray[np.float32],
        camera: Camera | None,
        pose: NDArray[np.float64] | None,
        stamp_ns: int | None,
        sweeps: int,
    ) -> Recall:
        return Recall(None)
