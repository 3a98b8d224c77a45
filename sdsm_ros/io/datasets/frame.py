"""What a data set is made of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.returns import EarlierReturns
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Motion, Sweep


@dataclass(frozen=True)
class Frame:
    """Depths are H×W metres, with 0 for no value."""

    name: str
    rgb: NDArray[np.uint8]
    sparse: NDArray[np.float32]
    truth: NDArray[np.float32] | None = None
    camera: Camera | None = None
    stamp_ns: int | None = None
    pose: NDArray[np.float64] | None = None  # world_from_camera at the stamp
    drive: str = ""
    earlier: EarlierReturns | None = None

    @property
    def focal_px(self) -> float | None:
        return self.camera.focal_px if self.camera else None


@dataclass(frozen=True)
class Reading:
    """The LiDAR's side of a frame: its sweep as read, which loads without the image."""

    sparse: NDArray[np.float32]
    camera: Camera | None = None
    stamp_ns: int | None = None  # the image's
    pose: NDArray[np.float64] | None = None
    camera_from_lidar: NDArray[np.float64] | None = None
    cloud: Cloud | None = None  # what `sparse` was projected from, if anything
    motion: Motion | None = None
    parts: tuple[Sweep, ...] = ()  # that `cloud` was joined from

    @property
    def sweeps(self) -> list[Sweep]:
        if self.cloud is None or self.camera_from_lidar is None:
            return []
        return [*self.parts] or [Sweep(self.cloud, self.camera_from_lidar, self.motion)]

    @cached_property
    def points(self) -> NDArray[np.float32]:
        """The whole sweep, in the camera's optical frame at the image's stamp."""
        if self.cloud is not None and self.camera_from_lidar is not None:
            points, matrix = Sweep(self.cloud, self.camera_from_lidar, self.motion).at_image_time()
            return rigid.move(matrix, points)
        assert self.camera is not None
        points = self.camera.points_of(self.sparse)
        return points[np.isfinite(points[:, 0])]
