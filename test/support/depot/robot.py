"""What a wheeled robot records on a drive, with the errors that real sensors have."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Motion, Sweep
from sdsm_ros.simulation.casting import cast, look
from sdsm_ros.simulation.painting import Light, paint
from support.depot.place import FURNITURE, SHELL

PERIOD_S = 0.1
TROUBLES = ("dark", "exposure", "jump")
_TICK_S, _SLICES = 0.005, 20  # a sweep is cast in slices, each from its own pose
_RANGE_NOISE_M, _REACH_M = 0.02, 60
_TROUBLE_S = 4.0  # the exposure steps, or the pose jumps, this often


def _placed(x, y, z, yaw=0.0, pitch=0.0):
    turns = (cv2.Rodrigues(np.array(axis, float))[0] for axis in ((0, 0, yaw), (0, pitch, 0)))
    return rigid.rigid(np.matmul(*turns), (x, y, z))


def _spinning(random):
    """16 beams, 2° apart, that face ahead in the middle of the sweep. In degrees."""
    around = 180 - 0.2 * (np.arange(1800) + random.random())
    return np.repeat(around, 16), np.tile(np.arange(-15, 16, 2), 1800)


def _scattered(random):
    """A Mid-360's rate and field, evenly at random, which its real pattern is not."""
    around = np.sort(random.uniform(-180, 180, (_SLICES, 1000))).ravel()
    return around, random.uniform(-7, 52, len(around))


# Each unit's pattern, how far to the left it sits, and its pitch.
LIDARS = {
    "vlp16": [(_spinning, 0, 0)],
    "mid360": [(_scattered, 0, 0.35)],
    "two": [(_spinning, 0.2, 0), (_spinning, -0.2, 0.15)],
}


@dataclass(frozen=True)
class Robot:
    lidar: str = "vlp16"
    camera_m: float = 0.6  # above the floor
    lidar_m: float = 0.8
    width: int = 640
    has_odometry: bool = True
    is_outdoors: bool = False
    trouble: str | None = None

    @property
    def camera(self):
        width, height, focal = self.width, self.width * 3 // 4, 0.65 * self.width
        return Camera.pinhole(focal, focal, (width - 1) / 2, (height - 1) / 2, width, height)


class Moment(NamedTuple):
    seconds: float
    rgb: np.ndarray
    sweeps: list
    odometry: np.ndarray | None  # world_from_camera, as the wheels give it
    # The rest is exact.
    place: np.ndarray  # of the robot's centre
    pose: np.ndarray  # world_from_camera
    depth: np.ndarray
    shapes: np.ndarray
    scans: list  # each LiDAR's place, and its returns in the world


class _Path:
    """The drive's commands, added up by wheels that may err."""

    def __init__(self, drive, seconds, scale=1.0, drift_per_m=0.0):
        self._times = np.arange(0, seconds + 1, _TICK_S)
        at, *commands = np.array(drive.commands).T
        speed, turning = (np.interp(self._times % at[-1], at, each) for each in commands)
        yaw = np.cumsum(turning + drift_per_m * speed) * _TICK_S
        x, y = np.cumsum(scale * speed * [np.cos(yaw), np.sin(yaw)], axis=1) * _TICK_S
        self._states = x, y, yaw, speed

    def at(self, seconds, rocking=0.0):
        x, y, yaw, speed = (np.interp(seconds, self._times, each) for each in self._states)
        return _placed(x, y, 0, yaw, rocking * speed * np.sin(3 * np.pi * seconds))


def record(robot, drive, laps=1):
    """Each frame's `Moment`. The odometry is 2 % long, drifts by 1° a metre, and stays level."""
    end, random = laps * drive.lap_s, np.random.default_rng(0)
    path, wheels = _Path(drive, end), _Path(drive, end, 1.02, np.radians(1))
    eye = _placed(0.25, 0.04, robot.camera_m, pitch=0.06) @ rigid.LINK_FROM_OPTICAL
    fixed = [FURNITURE] if robot.is_outdoors else [FURNITURE, SHELL]
    camera = robot.camera

    def shapes_at(seconds):
        return np.concatenate([*fixed, drive.people(seconds)])

    def body_at(seconds):
        return path.at(seconds, rocking=0.005)

    for seconds in PERIOD_S * (np.arange(round(end / PERIOD_S)) + 0.5):
        shapes, body = shapes_at(seconds), body_at(seconds)
        pose = body @ eye
        seen = look(shapes, camera, pose)
        rgb = paint(shapes, seen, Light()).reshape(camera.height, camera.width, 3)
        rgb = _exposed(rgb, robot.trouble, seconds, random)
        offsets = PERIOD_S * ((np.arange(_SLICES) + 0.5) / _SLICES - 0.5)
        slices = [(each, body_at(seconds + each), shapes_at(seconds + each)) for each in offsets]
        odometry, motion = _odometry(robot, wheels, eye, seconds)
        sweeps, scans = [], []
        for pattern, left, pitch in LIDARS[robot.lidar]:
            mount = _placed(0.05, left, robot.lidar_m, pitch=pitch)
            cloud, returns = _sweep(slices, mount, pattern, random)
            sweeps.append(Sweep(cloud, rigid.inverse(eye) @ mount, motion, None if motion else 0.0))
            scans.append(((body @ mount)[:3, 3], returns))
        depth = seen.reach.reshape(rgb.shape[:2])
        yield Moment(seconds, rgb, sweeps, odometry, body[:3, 3], pose, depth, shapes, scans)


def _exposed(rgb, trouble, seconds, random):
    gain = {"dark": 0.04, "exposure": (1, 1.5, 0.6)[int(seconds / _TROUBLE_S) % 3]}.get(trouble, 1)
    grain = 2.5 * random.standard_normal(rgb.shape, np.float32)
    return (
        (gain * cv2.GaussianBlur(rgb, (0, 0), 0.7).astype("f4") + grain).clip(0, 255).astype("u1")
    )


def _odometry(robot, wheels, eye, seconds):
    if not robot.has_odometry:
        return None, None
    before, now, after = (wheels.at(seconds + step * PERIOD_S / 2) @ eye for step in (-1, 0, 1))
    step = rigid.inverse(before) @ after
    motion = Motion(np.eye(4), step[:3, 3] / PERIOD_S, rigid.rotation_vector(step) / PERIOD_S)
    jumps = int(seconds / _TROUBLE_S) if robot.trouble == "jump" else 0
    return _placed(0.4 * jumps, 0, 0, yaw=0.1 * jumps) @ now, motion


def _sweep(slices, mount, pattern, random):
    """The cloud as its driver gives it, and its points in the world."""
    around, up = np.radians(pattern(random))
    rays = np.c_[np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
    parts = []
    for (offset, body, shapes), own in zip(slices, np.split(rays, _SLICES), strict=True):
        pose = body @ mount
        ranges = cast(shapes, pose[:3, 3], own @ pose[:3, :3].T).reach
        ranges = ranges + random.normal(0, _RANGE_NOISE_M, len(own))
        points = (own[ranges < _REACH_M] * ranges[ranges < _REACH_M, None]).astype("f4")
        parts.append((points, np.full(len(points), offset, "f4"), rigid.move(pose, points)))
    points, times, returns = map(np.concatenate, zip(*parts, strict=True))
    return Cloud(points, times), returns
