"""A slow robot's drive through the exact scenes, with a walker. Frames are 0.1 s apart."""

import functools
from dataclasses import dataclass

import numpy as np

from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Sweep
from support.exact_scenes import Box, Pole, cast

CAMERA = Camera.pinhole(220, 220, 149.5, 99.5, 300, 200)
PERIOD_NS = 100_000_000
_OPTICAL = rigid.rigid([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], (0.2, 0, 0.6))  # in the body
_LIDAR = rigid.rigid(np.eye(3), (0.1, 0, 0.7))


def _walls(length, width):
    sides = [Box((-5, y - 0.1, 0), (length, y + 0.1, 4)) for y in (-width / 2, width / 2)]
    return [*sides, Box((length, -9, 0), (length + 1, 9, 4))]


PLACES = {
    "room": [
        *_walls(9, 8),
        Box((5, -3, 0), (6, -1.5, 1.3)),
        Box((6.5, 1, 0), (7.5, 2.5, 0.8)),
        Box((4, -0.9, 0), (4.8, -0.2, 0.15)),
        Pole(5, 0.8, 0.06, 1.2),
    ],
    "corridor": _walls(95, 2.4),
}


@dataclass(frozen=True)
class Step:
    rgb: np.ndarray
    truth: np.ndarray
    walker: np.ndarray  # H×W
    sweep: Sweep
    stamp_ns: int
    pose: np.ndarray  # world_from_camera
    odometry: np.ndarray  # the same as wheels give it: 3 % too far, and drifting by 1° a metre


def _body(x, yaw):
    cos, sin = np.cos(yaw), np.sin(yaw)
    return rigid.rigid([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]], (x, 0, 0))


def _rays(pattern, random):
    if pattern == "beams":
        up, around = np.meshgrid(np.arange(-15, 16, 2), np.arange(-50, 50, 0.3) + random.random())
    else:
        up, around = random.uniform((-30, -50), (25, 50), (2500, 2)).T
    up, around = np.radians(up).ravel(), np.radians(around).ravel()
    return np.c_[np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]


@functools.cache
def drive(place="room", pattern="scattered", speed=1.0, walker=True, frames=12):
    """All is grey, and the walker is hardly darker than the wall."""
    rows, cols = np.indices((CAMERA.height, CAMERA.width)).reshape(2, -1)
    pixels, steps = CAMERA.unproject(cols, rows, np.ones(len(rows))), []
    for number in range(frames):
        random, seconds = np.random.default_rng(number), number / 10
        x, yaw = speed * seconds, speed * 0.1 * np.sin(2 * seconds)
        shapes = [*PLACES[place], *[Pole(3.5, 1.2 - 1.4 * seconds, 0.4, 1.7)] * walker]
        pose, lidar = (_body(x, yaw) @ mount for mount in (_OPTICAL, _LIDAR))
        rays = pixels @ pose[:3, :3].T
        truth, seen, normals = cast(shapes, pose[:3, 3], rays)
        tiles = np.floor((pose[:3, 3] + truth[:, None] * rays) / 0.7 + 0.01).sum(axis=1) % 3
        is_walker = (seen == len(shapes)) & walker
        grey = np.where(is_walker, 125, 150 - 22 * np.abs(normals).argmax(axis=1) + 9 * tiles)
        grey[truth == 0] = 220
        rgb = (grey[:, None] + random.normal(0, 2, (len(grey), 3))).astype(np.uint8)
        shots = _rays(pattern, random)
        ranges = cast(shapes, lidar[:3, 3], shots @ lidar[:3, :3].T)[0]
        points = (shots * (ranges + random.normal(0, 0.015, len(ranges)))[:, None])[ranges > 0]
        shape = CAMERA.height, CAMERA.width
        steps.append(
            Step(
                rgb.reshape(*shape, 3),
                np.where(truth > 0, truth, np.inf).reshape(shape),
                is_walker.reshape(shape),
                Sweep(Cloud(points.astype(np.float32)), rigid.inverse(_OPTICAL) @ _LIDAR),
                (1 + number) * PERIOD_NS,
                pose,
                _body(1.03 * x, yaw + np.radians(x)) @ _OPTICAL,
            )
        )
    return tuple(steps)
