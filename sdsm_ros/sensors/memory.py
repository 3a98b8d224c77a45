"""Sweep memory: the last few sweeps, moved to where the camera is now."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import read_only
from sdsm_ros.backends.cpu.buffers import ReturnList
from sdsm_ros.backends.cpu.listing import DEPTH
from sdsm_ros.backends.cpu.window import motion, vetting
from sdsm_ros.model.parameters import MAX_MEMORY_SWEEPS
from sdsm_ros.returns import EarlierReturns
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.stamps import LONGEST_PAUSE_NS

# Past these shares of a sweep's returns, its pose is wrong and not the scene.
_MOST_CONTRADICTED = 0.2
_MOST_MISSED = 0.25
_UNITS_PER_FOCAL_LENGTH = 360
_CAMERA_HEIGHT_M = 1.7
_MANY_RETURNS = 12_000
_Returns = tuple[NDArray[Any], NDArray[Any], NDArray[np.float32]]  # columns, rows, depths


@dataclass(frozen=True)
class Recall:
    earlier: EarlierReturns | None
    problem: str | None = None  # why this frame has no memory, if it should have had some


@dataclass(frozen=True)
class _Remembered:
    points: NDArray[np.float32]  # in the optical frame
    pose: NDArray[np.float64]
    stamp_ns: int


class SweepMemory:
    """Give it each frame in order. It keeps the returns that the camera saw."""

    def __init__(self) -> None:
        self._sweeps: deque[_Remembered] = deque(maxlen=MAX_MEMORY_SWEEPS)  # newest first
        self._returns = ReturnList(0)
        self._owners = np.empty(0, np.int32)  # per pixel, the earlier return that claimed it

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
        """Up to `sweeps` earlier sweeps in this frame's image, less what this one contradicts.

        `pose` is world_from_camera at the image's stamp. This sweep is then remembered too.
        """
        if camera is None or stamp_ns is None:
            return Recall(None, "it needs the camera's calibration and stamps")
        camera.check_image(*sparse.shape)
        if pose is None or not rigid.is_rigid(pose):
            return Recall(None, "the frame has no pose")
        if self._sweeps and stamp_ns <= self._sweeps[0].stamp_ns:
            self.clear()  # time jumped back
        stale = bool(self._sweeps) and stamp_ns - self._sweeps[0].stamp_ns > LONGEST_PAUSE_NS
        if stale:
            self.clear()
        current, kept = self._list(sparse)
        past = list(self._sweeps)[:sweeps]
        self._sweeps.appendleft(_Remembered(camera.unproject(*kept), pose, stamp_ns))
        if stale:
            return Recall(None, f"the last pose is more than {LONGEST_PAUSE_NS / 1e9} s old")
        if not past or not self._returns.count:
            return Recall(None)
        return self._merge(past, camera, rigid.inverse(pose), current)

    def _list(self, sparse: NDArray[np.float32]) -> tuple[_Returns, NDArray[np.float32]]:
        """The returns, and the columns, rows and depths of those worth keeping."""
        if len(self._returns.starts) != len(sparse) + 1:
            self._returns = ReturnList(len(sparse))
        found = self._returns
        found.read(read_only(sparse, np.float32))
        cols, depths = found.cols[: found.count], found.fields[DEPTH, : found.count]
        rows, kept = np.empty(found.count, np.int32), np.empty((3, found.count), np.float32)
        near_step = 3 if found.count > _MANY_RETURNS else 2
        count = vetting.pick(found.starts, cols, depths, near_step, rows, kept)
        return (cols, rows, depths), kept[:, :count]

    def _merge(
        self,
        past: list[_Remembered],
        camera: Camera,
        camera_from_world: NDArray[np.float64],
        current: _Returns,
    ) -> Recall:
        height, width = camera.height, camera.width
        bits = max(round(math.log2(camera.focal_px / _UNITS_PER_FOCAL_LENGTH)), 0)
        ground = 1 / (camera.fy * _CAMERA_HEIGHT_M)

        def grid(rows: int, cols: int) -> tuple[int, int]:
            return height // (rows << bits) + 2, width // (cols << bits) + 2

        ranges, beams = np.zeros((2, *grid(1, 2)), np.float32), np.empty((2, *grid(1, 2)), np.int32)
        nearest, nearest_before = np.zeros((2, *grid(2, 2)), np.float32)
        vetting.chart_current(*current, bits, ranges, beams, nearest)

        candidates, count = np.empty(sum(len(s.points) for s in past), vetting.CANDIDATE), 0
        for age, sweep in enumerate(past, 1):
            moved = camera.project(sweep.points, camera_from_world @ sweep.pose)
            added, contradicted, missed = vetting.judge(
                *moved, age, bits, ground, ranges, beams, candidates[count:]
            )
            if contradicted < _MOST_CONTRADICTED and missed < _MOST_MISSED:
                count += added
        if not count:
            return Recall(None, "the current sweep contradicts the poses")
        candidates = candidates[:count]

        zones = grid(vetting.ZONE_UNITS, vetting.ZONE_UNITS)
        verdicts, moving = np.zeros((2, *zones, 3), np.int32), np.zeros(zones, bool)
        vetting.tally(candidates, bits, ground, nearest_before, *verdicts)
        motion.mark_moving(*verdicts, moving)
        np.maximum(nearest, nearest_before, out=nearest)
        if len(self._owners) != height * width:
            self._owners = np.empty(height * width, np.int32)
        claims = np.zeros(height * width // 64 + 1, np.int64), self._owners
        vetting.admit(candidates, bits, ground, width, nearest, moving, *claims)
        pixel, ages = np.empty((2, count), np.int32)
        depth, slope = np.empty((2, count), np.float32)
        count = vetting.collect(candidates, *current[:2], width, *claims, pixel, depth, ages, slope)
        return Recall(EarlierReturns(pixel[:count], depth[:count], ages[:count], slope[:count]))


def warm_up() -> None:
    """Compile or load every kernel now, with a wall that is seen twice."""
    memory, camera = SweepMemory(), Camera.pinhole(2, 2, 1, 1, 3, 3)
    for stamp in (1, 2):
        memory.recall(np.eye(3, dtype=np.float32), camera, np.eye(4), stamp, 1)
