"""Drives of a slow robot through drawn places, with exact depth, for training_trials.py."""

from typing import NamedTuple

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Rgb
from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Sweep
from sdsm_ros.simulation import demo_scenes, places
from sdsm_ros.simulation.casting import cast, look
from sdsm_ros.simulation.painting import Light, paint
from sdsm_ros.simulation.shapes import Rows, rows_of

PERIOD_S, SPEED, RANGE_M = 0.1, 0.8, 70
CAMERA = Camera.pinhole(280, 280, 199.5, 127.5, 400, 256)
BODY_FROM_CAMERA = rigid.rigid(np.eye(3), (0.25, 0.05, 0.65)) @ rigid.LINK_FROM_OPTICAL
BODY_FROM_LIDAR = rigid.rigid(np.eye(3), (0.1, 0, 0.85))
_TURN = np.linspace(-np.pi, np.pi, 1200, endpoint=False)


class Rig(NamedTuple):
    lidar: str  # "16 beams", "32 beams" or "scattered"
    range_noise_m: float = 0.02
    exposure: float = 1.0
    grain: float = 2.5  # the image's noise, in levels


class Drive(Dataset):
    """It has no truth but `exact`. The robot weaves and pitches, and its odometry drifts."""

    def __init__(self, place: str, rig: Rig, seed: int, frames: int) -> None:
        super().__init__(place)
        self.has_poses = self.is_recording = True
        self._place, self._rig, self._seed, self._frames = place, rig, seed, frames
        if place != "hall":
            self._scenery = _with_a_free_lane(place, np.random.default_rng(seed), frames)

    def __len__(self) -> int:
        return self._frames

    def stamp_of(self, index: int) -> int:
        return round((1000 + index * PERIOD_S) * 1e9)

    def exact(self, index: int) -> Floats:
        hits = look(self._rows(index), CAMERA, self._pose(index) @ BODY_FROM_CAMERA)
        return hits.reach.reshape(CAMERA.height, CAMERA.width)

    def image(self, index: int) -> Rgb:
        rows, random = self._rows(index), np.random.default_rng([self._seed, index, 0])
        light = Light() if self._place == "hall" else self._scenery.light
        rgb = paint(rows, look(rows, CAMERA, self._pose(index) @ BODY_FROM_CAMERA), light)
        sharp = rgb.reshape(CAMERA.height, CAMERA.width, 3) * np.float32(self._rig.exposure)
        noisy = cv2.GaussianBlur(sharp, (0, 0), 0.7) + random.normal(
            0, self._rig.grain, sharp.shape
        )
        return np.asarray(noisy.clip(0, 255), np.uint8)

    def sweep(self, index: int) -> Reading:
        random = np.random.default_rng([self._seed, index, 1])
        rays, lidar = _rays(self._rig.lidar, random), self._pose(index) @ BODY_FROM_LIDAR
        ranges = cast(self._rows(index), lidar[:3, 3], rays @ lidar[:3, :3].T).reach
        ranges = ranges + random.normal(0, self._rig.range_noise_m, len(rays))
        is_back = ranges < RANGE_M
        cloud = Cloud((rays[is_back] * ranges[is_back, None]).astype(np.float32))
        mount = rigid.inverse(BODY_FROM_CAMERA) @ BODY_FROM_LIDAR
        sparse = Sweep(cloud, mount).project(CAMERA).sparse
        pose = self._pose(index, is_odometry=True) @ BODY_FROM_CAMERA
        return Reading(sparse, CAMERA, self.stamp_of(index), pose, mount, cloud)

    def _seconds(self, index: int) -> float:
        """Each seed starts in another bay of the hall."""
        return index * PERIOD_S + 15 * self._seed * (self._place == "hall")

    def _pose(self, index: int, is_odometry: bool = False) -> Doubles:
        t, driven = self._seconds(index), SPEED * index * PERIOD_S
        x, y, yaw = SPEED * t, 0.15 * np.sin(1.2 * t), 0.2 * np.cos(1.2 * t)
        pitch = 0.005 * np.sin(11 * t)
        if is_odometry:
            x, yaw, pitch = x + 0.02 * driven, yaw + 0.01 * driven, 0
        return rigid.rigid(cv2.Rodrigues(np.array([0, pitch, yaw]))[0], (x, y, 0))

    def _rows(self, index: int) -> Rows:
        if self._place == "hall":
            return rows_of(demo_scenes.hall(self._seconds(index), SPEED))
        return rows_of(self._scenery.shapes, self._seconds(index))


def _with_a_free_lane(place: str, random: np.random.Generator, frames: int) -> places.Scenery:
    """The first such place in which the robot runs into nothing."""
    length = SPEED * PERIOD_S * frames + 1
    lane = [(0, y, z) for y in np.linspace(-0.4, 0.4, 9) for z in np.linspace(0.3, 1, 8)]
    while True:
        scenery = getattr(places, place)(random)
        if cast(rows_of(scenery.shapes), lane, [(1, 0, 0)] * len(lane)).reach.min() > length:
            return scenery


def _rays(lidar: str, random: np.random.Generator) -> Doubles:
    if lidar == "scattered":  # as a Livox's, which never repeats
        rises = np.radians(np.linspace(-25, 30, 64))[:, None] + random.uniform(0, 0.015, (64, 300))
        turn = np.sort(random.uniform(-np.pi, np.pi, rises.shape))
    else:
        beams = np.radians(np.linspace(-15, 15, int(lidar.split()[0])))
        rises, turn = np.broadcast_arrays(beams[:, None], _TURN + random.uniform(0, 0.005))
    level = np.cos(rises)
    return np.dstack([level * np.cos(turn), level * np.sin(turn), np.sin(rises)]).reshape(-1, 3)
