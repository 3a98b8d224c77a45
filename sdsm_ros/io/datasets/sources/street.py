"""Drives through the drawn street and hall, with exact depth. The world has x along the way."""

import math
from collections.abc import Iterator

import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Rgb
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset
from sdsm_ros.io.datasets.frame import LoneImage, Reading
from sdsm_ros.io.datasets.layers.thinning import BAND_DEG, FULL_BEAMS
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Sweep
from sdsm_ros.sensors.rigid import from_values, inverse, rigid
from sdsm_ros.sensors.stamps import SECOND_NS
from sdsm_ros.simulation import demo_scenes
from sdsm_ros.simulation.casting import Hits, cast, look
from sdsm_ros.simulation.painting import Light, paint
from sdsm_ros.simulation.shapes import Rows, Shape, rows_of

DEFAULT_FRAMES = 30
START_NS = 1_700_000_000 * SECOND_NS
PERIOD_NS = SECOND_NS // 10
BODY_FROM_CAMERA = rigid([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], [0.3, 0.0, 1.6])
BODY_FROM_LIDAR = rigid(np.eye(3), [0.0, -0.2, 1.85])  # offset, so it sees behind near objects
CAMERA_FROM_LIDAR = inverse(BODY_FROM_CAMERA) @ BODY_FROM_LIDAR
_RANGE_M = 80.0


class Street(Dataset):
    """At 10 Hz. `scale` shrinks the 1216×352 image, and the LiDAR's steps in azimuth with it."""

    body_from_camera, body_from_lidar = BODY_FROM_CAMERA, BODY_FROM_LIDAR
    elevations = np.radians(BAND_DEG * (5.5 - np.arange(FULL_BEAMS)))
    noise_m = 0.01

    def __init__(
        self,
        frames: int = DEFAULT_FRAMES,
        *,
        scale: float = 1,
        speed: float = 10,
        crossing_car: bool = False,
    ) -> None:
        super().__init__("the synthetic street")
        self.truth_kind, self.has_poses, self.is_recording = GROUND_TRUTH, True, True
        self._frames, self._speed, self._crossing_car = frames, speed, crossing_car
        width, height, focal = round(1216 * scale), round(352 * scale), 720 * scale
        self.camera = Camera.pinhole(focal, focal, (width - 1) / 2, 0.42 * height, width, height)
        self._mount = inverse(self.body_from_camera) @ self.body_from_lidar
        self._steps = round(2040 * scale)

    def __len__(self) -> int:
        return self._frames

    def stamp_of(self, index: float) -> int:
        return START_NS + int(index * PERIOD_NS)

    def at(self, stamp_ns: int) -> Doubles:
        """world_from_body."""
        x = self._speed * ((stamp_ns - START_NS) / SECOND_NS)
        y, yaw = 0.6 * math.sin(x / 12), math.atan(0.05 * math.cos(x / 12))
        return from_values([x, y, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])

    def image(self, index: float) -> Rgb:
        return paint(*self._seen(index), Light()).reshape(*self._size, 3)

    def depth(self, index: float) -> Floats:
        """Exact at every pixel, and infinite in the sky."""
        return self._seen(index)[1].reach.reshape(self._size)

    def truth(self, index: int) -> Floats:
        """The exact depth, as far up and out as the LiDAR reaches."""
        depth = self.depth(index)
        camera, lidar_above = self.camera, (self.body_from_lidar - self.body_from_camera)[2, 3]
        sideways = (np.arange(camera.width) - camera.cx) / camera.fx
        upwards = (camera.cy - np.arange(camera.height)) / camera.fy
        reach = depth * np.hypot(sideways, 1).astype(np.float32)
        rise = depth * upwards[:, None] - lidar_above
        seen = (reach < _RANGE_M) & (rise < reach * math.tan(self.elevations[0]))
        return np.where(seen, depth, np.float32(0))

    def sweep(self, index: int) -> Reading:
        stamp, cloud = self.stamp_of(index), self._cloud(index)
        sparse = Sweep(cloud, self._mount).project(self.camera).sparse
        pose = self.at(stamp) @ self.body_from_camera
        return Reading(sparse, self.camera, stamp, pose, self._mount, cloud)

    def _shapes(self, seconds: float) -> list[Shape]:
        car = demo_scenes.crossing_car(seconds) * self._crossing_car
        return demo_scenes.street(self._speed * seconds) + car

    def _rows(self, index: float) -> Rows:
        return rows_of(self._shapes(index * PERIOD_NS / SECOND_NS))

    @property
    def _size(self) -> tuple[int, int]:
        return self.camera.height, self.camera.width

    def _seen(self, index: float) -> tuple[Rows, Hits]:
        rows, pose = self._rows(index), self.at(self.stamp_of(index)) @ self.body_from_camera
        return rows, look(rows, self.camera, pose)

    def _cloud(self, index: int) -> Cloud:
        azimuth = math.pi - 2 * math.pi * np.arange(self._steps) / self._steps
        slopes = np.tan(self.elevations)[:, None]
        ways = np.dstack(np.broadcast_arrays(np.cos(azimuth), np.sin(azimuth), slopes))
        reach = cast(self._rows(index), *self._rays(index, ways)).reach.reshape(len(slopes), -1)
        is_back = reach < _RANGE_M
        noisy = reach[is_back] + np.random.default_rng(index).normal(0, self.noise_m, is_back.sum())
        return Cloud((ways[is_back] * noisy[:, None]).astype(np.float32))

    def _rays(self, index: int, ways: Doubles) -> tuple[Doubles, Doubles]:
        """The LiDAR's place and its beams' directions, in the world."""
        pose = self.at(self.stamp_of(index)) @ self.body_from_lidar
        return pose[:3, 3], ways @ pose[:3, :3].T


class Hall(Street):
    """Seen by a slow robot with 16 beams and a 30 Hz camera. Someone walks across."""

    body_from_camera = rigid(BODY_FROM_CAMERA[:3, :3], [0.25, 0, 0.6])
    body_from_lidar = rigid(np.eye(3), [0.1, 0, 0.75])
    elevations = np.radians(np.arange(15, -16, -2))
    noise_m = 0.02

    def __init__(self, frames: int = DEFAULT_FRAMES) -> None:
        super().__init__(frames, speed=0.8)
        self.description = "the synthetic hall"
        self.camera = Camera.pinhole(460, 460, 319.5, 175.5, 640, 352)

    def images_after(self, index: int) -> Iterator[LoneImage]:
        for third in 1, 2:
            yield LoneImage(self.image(index + third / 3), self.stamp_of(index + third / 3), None)

    def _shapes(self, seconds: float) -> list[Shape]:
        return demo_scenes.hall(seconds, self._speed)
