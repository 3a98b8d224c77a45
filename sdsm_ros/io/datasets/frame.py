"""What a data set is made of."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Rgb
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Motion, Sweep


@dataclass(frozen=True)
class Frame:
    """Depths are H×W metres, with 0 for no value."""

    name: str
    rgb: Rgb
    sparse: Floats
    truth: Floats | None = None
    camera: Camera | None = None
    stamp_ns: int | None = None
    pose: Doubles | None = None  # world_from_camera at the stamp
    drive: str = ""
    sweeps: tuple[Sweep, ...] = ()  # that `sparse` was projected from, if any

    @property
    def focal_px(self) -> float | None:
        return self.camera.focal_px if self.camera else None

    def at_own_size(self, output: Floats) -> Floats:
        """An output of any scale at the frame's size, with no two depths mixed."""
        size = self.sparse.shape[::-1]
        return np.asarray(cv2.resize(output, size, interpolation=cv2.INTER_NEAREST_EXACT))


class LoneImage(NamedTuple):
    """One that has no sweep of its own."""

    rgb: Rgb
    stamp_ns: int
    pose: Doubles | None


@dataclass(frozen=True)
class Reading:
    """The LiDAR's side of a frame: its sweep as read, which loads without the image."""

    sparse: Floats
    camera: Camera | None = None
    stamp_ns: int | None = None  # the image's
    pose: Doubles | None = None
    camera_from_lidar: Doubles | None = None
    cloud: Cloud | None = None  # what `sparse` was projected from, if anything
    motion: Motion | None = None
    parts: tuple[Sweep, ...] = ()  # that `cloud` was joined from

    @property
    def sweeps(self) -> list[Sweep]:
        if self.cloud is None or self.camera_from_lidar is None:
            return []
        return [*self.parts] or [Sweep(self.cloud, self.camera_from_lidar, self.motion)]

    @cached_property
    def points(self) -> Floats:
        """The whole sweep, in the camera's optical frame at the image's stamp."""
        if self.cloud is not None and self.camera_from_lidar is not None:
            points, matrix = Sweep(self.cloud, self.camera_from_lidar, self.motion).at_image_time()
            return rigid.move(matrix, points)
        assert self.camera is not None
        points = self.camera.points_of(self.sparse)
        return points[np.isfinite(points[:, 0])]
