"""A drawn street with exact depth, seen from a moving car. The world has x along the street."""

import math

import numpy as np

from sdsm_ros.arrays import Doubles, Flags, Floats, Rgb
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.layers.thinning import BAND_DEG, FULL_BEAMS
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.poses import sweep_motion
from sdsm_ros.sensors.projection import project_cloud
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
    """At 10 Hz. `scale` shrinks the 1216×352 image, and the LiDAR's steps in azimuth with it.

    With `rolling`, the LiDAR turns while the car drives: its cloud has a time per point, and is
    stamped at the start of the turn, half a period before the image.
    """

    body_from_camera, body_from_lidar = BODY_FROM_CAMERA, BODY_FROM_LIDAR
    elevations = np.radians(BAND_DEG * (5.5 - np.arange(FULL_BEAMS)))
    noise_m = 0.01

    def __init__(
        self,
        frames: int = DEFAULT_FRAMES,
        *,
        scale: float = 1.0,
        speed: float = 10.0,
        crossing_car: bool = False,
        rolling: bool = False,
    ) -> None:
        super().__init__("the synthetic street")
        self.truth_kind, self.has_poses, self.is_recording = GROUND_TRUTH, True, True
        self._frames, self._speed, self._rolling = frames, speed, rolling
        self._crossing_car = crossing_car
        width, height, focal = round(1216 * scale), round(352 * scale), 720 * scale
        self.camera = Camera.pinhole(focal, focal, (width - 1) / 2, 0.42 * height, width, height)
        self._mount = inverse(self.body_from_camera) @ self.body_from_lidar
        self._steps = round(2040 * scale)

    def __len__(self) -> int:
        return self._frames

    def stamp_of(self, index: int) -> int:
        return START_NS + index * PERIOD_NS

    def lidar_stamp_of(self, index: int) -> int:
        return self.stamp_of(index) - (PERIOD_NS // 2 if self._rolling else 0)

    def at(self, stamp_ns: int) -> Doubles:
        """world_from_body."""
        x, y, yaw = map(float, self._path(np.array((stamp_ns - START_NS) / SECOND_NS)))
        return from_values([x, y, 0, 0, 0, math.sin(yaw / 2), math.cos(yaw / 2)])

    def image(self, index: int) -> Rgb:
        return paint(*self._seen(index), Light()).reshape(*self._size, 3)

    def depth(self, index: int) -> Floats:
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

    def car_mask(self, index: int) -> Flags:
        """The pixels of the crossing car."""
        rows, hits = self._seen(index)
        car = len(demo_scenes.crossing_car(0)) * self._crossing_car
        return (hits.shape >= len(rows) - car).reshape(self._size)

    def sweep(self, index: int) -> Reading:
        stamp, cloud, motion = self.stamp_of(index), self._cloud(index), None
        if self._rolling:
            stamps = self.lidar_stamp_of(index), stamp, stamp
            motion = sweep_motion(self.at, self.body_from_camera, *stamps)
        sparse = project_cloud(cloud, self.camera, self._mount, motion).sparse
        pose = self.at(stamp) @ self.body_from_camera
        return Reading(sparse, self.camera, stamp, pose, self._mount, cloud, motion)

    def _path(self, seconds: Doubles) -> tuple[Doubles, ...]:
        x = self._speed * seconds
        return x, 0.6 * np.sin(x / 12), np.arctan(0.05 * np.cos(x / 12))

    def _shapes(self, seconds: float) -> list[Shape]:
        car = demo_scenes.crossing_car(seconds) * self._crossing_car
        return demo_scenes.street(self._speed * seconds) + car

    def _rows(self, index: int) -> Rows:
        return rows_of(self._shapes(index * PERIOD_NS / SECOND_NS))

    @property
    def _size(self) -> tuple[int, int]:
        return self.camera.height, self.camera.width

    def _seen(self, index: int) -> tuple[Rows, Hits]:
        rows, pose = self._rows(index), self.at(self.stamp_of(index)) @ self.body_from_camera
        return rows, look(rows, self.camera, pose)

    def _cloud(self, index: int) -> Cloud:
        turn = np.arange(self._steps) / self._steps
        azimuth = math.pi - 2 * math.pi * turn
        times = turn * (PERIOD_NS / SECOND_NS if self._rolling else 0)
        x, y, yaw = self._path((self.lidar_stamp_of(index) - START_NS) / SECOND_NS + times)
        ahead, left, up = self.body_from_lidar[:3, 3]
        x = x + ahead * np.cos(yaw) - left * np.sin(yaw)
        y = y + ahead * np.sin(yaw) + left * np.cos(yaw)
        origins = np.c_[x, y, np.full_like(x, up)]
        slopes = np.tan(self.elevations)
        ways = np.broadcast_arrays(np.cos(azimuth + yaw), np.sin(azimuth + yaw), slopes[:, None])
        hits = cast(self._rows(index), np.tile(origins, (len(slopes), 1)), np.dstack(ways))
        reach = hits.reach.reshape(len(slopes), -1)
        beam, step = np.nonzero(reach < _RANGE_M)
        noisy = reach[beam, step] + np.random.default_rng(index).normal(0, self.noise_m, beam.size)
        points = np.empty((beam.size, 3), np.float32)
        for axis, along in enumerate((np.cos(azimuth)[step], np.sin(azimuth)[step], slopes[beam])):
            points[:, axis] = along * noisy
        return Cloud(points, times[step].astype(np.float32) if self._rolling else None)
