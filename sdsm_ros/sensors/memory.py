"""Sweep memory: the last few sweeps, moved to where the camera is now."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.backends.cpu.buffers import ReturnList, read_only
from sdsm_ros.backends.cpu.listing import DEPTH
from sdsm_ros.model.parameters import MAX_MEMORY_SWEEPS
from sdsm_ros.returns import EarlierReturns
from sdsm_ros.sensors import rigid, vetting
from sdsm_ros.sensors.camera import Camera

_LONGEST_PAUSE_NS = 600_000_000
# Past these shares of a sweep's returns, its pose is wrong and not the scene.
_MOST_CONTRADICTED = 0.2
_MOST_MISSED = 0.25
# The share in front or behind, and the count on top of it, that show motion.
_FAINT_MOTION = (0.08, 0.06, 2)  # over 3×3 zones
_CLEAR_MOTION = (0.3, 0.1, 6)  # within one
_VEHICLE_ZONES = (3, 11)
_UNITS_PER_FOCAL_LENGTH = 360
_CAMERA_HEIGHT_M = 1.7
_NEAR_M = 20.0
_MANY_RETURNS = 12_000
_Returns = tuple[NDArray[Any], NDArray[Any], NDArray[np.float32]]  # columns, rows, depths


@dataclass(frozen=True)
class Recall:
    earlier: EarlierReturns | None
    problem: str | None = None  # why this frame has no memory, if it should have had some


@dataclass(frozen=True)
class _Sweep:
    points: NDArray[np.float32]  # in the optical frame
    pose: NDArray[np.float64]
    stamp_ns: int


class SweepMemory:
    """Give it each frame in order. It keeps the returns that the camera saw."""

    def __init__(self) -> None:
        self._sweeps: deque[_Sweep] = deque(maxlen=MAX_MEMORY_SWEEPS)  # newest first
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
        if pose is None or not (np.isfinite(pose).all() and abs(np.linalg.det(pose) - 1) < 0.1):
            return Recall(None, "the frame has no pose")
        if self._sweeps and stamp_ns <= self._sweeps[0].stamp_ns:
            self.clear()  # time jumped back
        stale = bool(self._sweeps) and stamp_ns - self._sweeps[0].stamp_ns > _LONGEST_PAUSE_NS
        if stale:
            self.clear()
        cols, rows, depths = self._list(sparse)
        past = list(self._sweeps)[:sweeps]
        kept = _worth_keeping(depths)
        points = camera.unproject(cols.take(kept), rows.take(kept), depths.take(kept))
        self._sweeps.appendleft(_Sweep(points, pose, stamp_ns))
        if stale:
            return Recall(None, f"the last pose is more than {_LONGEST_PAUSE_NS / 1e9} s old")
        if not past or not len(depths):
            return Recall(None)
        return self._merge(past, camera, rigid.inverse(pose), (cols, rows, depths))

    def _list(self, sparse: NDArray[np.float32]) -> _Returns:
        if len(self._returns.starts) != len(sparse) + 1:
            self._returns = ReturnList(len(sparse))
        found = self._returns
        found.read(read_only(sparse, np.float32))
        rows = np.repeat(np.arange(len(sparse), dtype=np.int32), np.diff(found.starts))
        return found.cols[: found.count], rows, found.fields[DEPTH, : found.count]

    def _merge(
        self,
        past: list[_Sweep],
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

        zones = np.zeros((len(past), *grid(vetting.ZONE_UNITS, vetting.ZONE_UNITS), 3), np.float32)
        vetting.tally(candidates, bits, ground, nearest_before, zones)
        np.maximum(nearest, nearest_before, out=nearest)
        if len(self._owners) != height * width:
            self._owners = np.empty(height * width, np.int32)
        claims = np.zeros(height * width // 64 + 1, np.int64), self._owners
        vetting.admit(candidates, bits, ground, width, nearest, _moving_zones(zones), *claims)
        pixel, ages = np.empty((2, count), np.int32)
        depth, slope = np.empty((2, count), np.float32)
        count = vetting.collect(candidates, *current[:2], width, *claims, pixel, depth, ages, slope)
        return Recall(EarlierReturns(pixel[:count], depth[:count], ages[:count], slope[:count]))


def _worth_keeping(depths: NDArray[np.float32]) -> NDArray[np.intp]:
    """Every far return, and some near ones. Those are most of the work and little of the gain."""
    kept = depths > _NEAR_M
    kept[:: 3 if len(depths) > _MANY_RETURNS else 2] = True
    return np.flatnonzero(kept)


def _moving_zones(verdicts: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Where an object has left or arrived. `verdicts` counts each kind, per sweep and zone."""
    around = cv2.boxFilter(verdicts.sum(axis=0), -1, (3, 3), normalize=False)
    # A crossing vehicle contradicts the past at its ends only, so clear evidence reaches sideways.
    # It must be recent: older sweeps saw even a still scene from too far away.
    clear = _stands_out(verdicts[:2].sum(axis=0), *_CLEAR_MOTION).astype(np.uint8)
    alongside = cv2.dilate(clear, np.ones(_VEHICLE_ZONES, np.uint8)) > 0
    return np.asarray(_stands_out(around, *_FAINT_MOTION) | alongside)


def _stands_out(counts: NDArray[Any], front: float, back: float, least: int) -> NDArray[np.bool_]:
    agreeing, in_front, behind = np.moveaxis(counts, 2, 0)
    total = agreeing + in_front + behind
    return np.asarray((in_front > front * total + least) | (behind > back * total + least))
