"""Far points for clearing a costmap, where a LiDAR scanned and nothing came back."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Flags, Floats
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.projection import Sweep

_RAY_RADIANS = 0.008  # 8 cm at 10 m
_BEARINGS, _BINS_PER_SECTOR = 720, 10
_BIN = math.tau / _BEARINGS
_BEYOND = 2  # bins past the outermost returns: half a step between 16 beams
_NEAREST_M = 7.0
_MOST_MOUNTS = 16


def _bins(points: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The elevation, from straight down, and the bearing about the z axis."""
    x, y, z = points.T
    up, around = np.arctan2(np.hypot(x, y), -z) / _BIN, np.arctan2(y, x) / _BIN
    return up.astype(np.intp), np.floor(around).astype(np.intp) % _BEARINGS


class _Field:
    """What a LiDAR is known to scan: the sectors and the elevations that it has had returns in."""

    def __init__(self) -> None:
        self._sectors = np.zeros(_BEARINGS // _BINS_PER_SECTOR, bool)
        self._low, self._high = _BEARINGS, -_BEARINGS
        self._is_hit = np.zeros((_BEARINGS // 2 + 1, _BEARINGS), np.uint8)

    def take(self, points: Floats, gap_radians: float) -> None:
        up, around = _bins(points[np.isfinite(points).all(axis=1) & points.any(axis=1)])
        self._sectors[around // _BINS_PER_SECTOR] = True
        self._low, self._high = int(up.min(initial=self._low)), int(up.max(initial=self._high))
        self._is_hit[:] = 0
        self._is_hit[up, around] = 1
        half_spacing = 2 / 3 * gap_radians  # which just closes the gaps between the beams
        side = 2 * min(max(round(half_spacing / _BIN), 1), _BEARINGS // 8) + 1
        cv2.dilate(self._is_hit, np.ones((side, side), np.uint8), self._is_hit)

    def is_silent(self, points: Floats) -> Flags:
        """Whether the last sweep looked through these points, and nothing came back."""
        up, around = _bins(points)
        if self._low > self._high:
            return np.zeros(len(points), bool)
        scanned = up.clip(self._low, self._high)
        is_inside = (abs(up - scanned) <= _BEYOND) & self._sectors[around // _BINS_PER_SECTOR]
        return np.asarray(is_inside & (self._is_hit[scanned, around] == 0))


class Sky:
    """Give it each frame of one rig."""

    def __init__(self) -> None:
        self._fields: dict[bytes, _Field] = {}  # by the LiDAR's mount

    def points(
        self,
        sweeps: Sequence[Sweep],
        camera: Camera,
        is_occupied: Flags,
        gap_px: int,
        range_m: float,
    ) -> Floats:
        """N×4, as in a cloud, and black. No occupied pixel is within `gap_px` of one."""
        stride = max(round(_RAY_RADIANS * camera.focal_px), 1)
        gaps = cv2.distanceTransform((~is_occupied).view(np.uint8), cv2.DIST_C, 3)
        rows, cols = (stride * at for at in np.nonzero(gaps[::stride, ::stride] > gap_px))
        rays = camera.unproject(cols, rows, np.ones(len(rows)))
        rays = rays[np.isfinite(rays[:, 0])]
        if len(self._fields) > _MOST_MOUNTS:  # one of them moves
            self._fields.clear()
        depths = np.zeros(len(rays), np.float32)
        for sweep in sweeps:
            mount = sweep.camera_from_lidar
            field = self._fields.setdefault((mount.round(2) + 0).tobytes(), _Field())
            field.take(sweep.decoded.points, gap_px / camera.focal_px)
            # The camera is not where the LiDAR is, so a ray may leave its field on the way.
            for depth in range_m, min(range_m, _NEAREST_M):
                short = np.flatnonzero(depths < depth)
                depths[
                    short[field.is_silent(rigid.move(rigid.inverse(mount), depth * rays[short]))]
                ] = depth
        return np.pad((depths[:, None] * rays)[depths > 0], ((0, 0), (0, 1)))
