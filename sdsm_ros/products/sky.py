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
_SECTORS = 72
_BEYOND = math.radians(1)  # of the outermost returns: half a step between 16 beams
_NEAREST_M = 7.0
_MOST_MOUNTS = 16


def _bearings(points: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The sector about the z axis, and the elevation."""
    x, y, z = points.T
    sector = np.floor(np.arctan2(y, x) * (_SECTORS / math.tau)).astype(np.intp) % _SECTORS
    return sector, np.arctan2(z, np.hypot(x, y))


class _Field:
    """What a LiDAR is known to scan: the sectors and the elevations that it has had returns in."""

    def __init__(self) -> None:
        self._sectors, self._low, self._high = np.zeros(_SECTORS, bool), math.inf, -math.inf

    def widen(self, points: Floats) -> None:
        sector, elevation = _bearings(points[np.isfinite(points).all(axis=1) & points.any(axis=1)])
        self._sectors[sector] = True
        self._low = float((elevation - _BEYOND).min(initial=self._low))
        self._high = float((elevation + _BEYOND).max(initial=self._high))

    def has(self, points: Floats) -> Flags:
        sector, elevation = _bearings(points)
        return np.asarray(
            self._sectors[sector] & (self._low < elevation) & (elevation < self._high)
        )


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
            field.widen(sweep.decoded.points)  # a sample would miss the head of whoever walks past
            # The camera is not where the LiDAR is, so a ray may leave its field on the way.
            for depth in range_m, min(range_m, _NEAREST_M):
                short = np.flatnonzero(depths < depth)
                depths[short[field.has(rigid.move(rigid.inverse(mount), depth * rays[short]))]] = (
                    depth
                )
        return np.pad((depths[:, None] * rays)[depths > 0], ((0, 0), (0, 1)))
