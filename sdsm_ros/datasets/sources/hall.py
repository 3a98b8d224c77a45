"""A synthetic hall, seen by a slow robot with 16 beams. Someone walks across."""

from functools import lru_cache

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.datasets.sources.street import BODY_FROM_CAMERA, DEFAULT_FRAMES, PERIOD_NS, Street
from sdsm_ros.datasets.sources.street_scene import PLAIN
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.rigid import rigid
from sdsm_ros.sensors.stamps import SECOND_NS

_BAY_M, _HALF_WIDTH_M, _HEIGHT_M = 12.0, 4.5, 3.5


class Hall(Street):
    body_from_camera = rigid(BODY_FROM_CAMERA[:3, :3], [0.25, 0, 0.6])
    body_from_lidar = rigid(np.eye(3), [0.1, 0, 0.75])
    elevations = np.radians(np.arange(15, -16, -2))
    noise_m = 0.02

    def __init__(self, frames: int = DEFAULT_FRAMES) -> None:
        super().__init__(frames, speed=0.8)
        self.description = "the synthetic hall"
        self.camera = Camera.pinhole(460, 460, 319.5, 175.5, 640, 352)

    def _boxes(self, index: int) -> Doubles:
        seconds = index * PERIOD_NS / SECOND_NS
        bay, y = int(self._speed * seconds // _BAY_M), 2.2 - 1.2 * (seconds % 4)
        x = 4.5 + 4 * self._speed * (seconds // 4)
        walker = [
            (x, y - 0.17, 0, x + 0.2, y - 0.03, 0.85, 45, 55, 95, PLAIN),
            (x, y + 0.03, 0, x + 0.2, y + 0.17, 0.85, 45, 55, 95, PLAIN),
            (x - 0.03, y - 0.22, 0.85, x + 0.23, y + 0.22, 1.5, 215, 120, 40, PLAIN),
            (x, y - 0.09, 1.5, x + 0.2, y + 0.09, 1.74, 190, 150, 125, PLAIN),
        ]
        return np.vstack([walker, *map(_bay, range(bay - 1, bay + 3))])


@lru_cache(maxsize=8)
def _bay(number: int) -> Doubles:
    """Shelves along both walls, a pallet and a post, up to a wall with a door."""
    random, boxes, wide = np.random.default_rng(number % 2**32), [], _HALF_WIDTH_M

    def add(x: float, y: float, z: float, size: tuple[float, ...], *colour: float) -> None:
        low = np.array([number * _BAY_M + x, y - size[1] / 2, z])
        boxes.append((*low, *(low + size), *colour, PLAIN))

    add(0, 0, -0.1, (_BAY_M, 2 * wide, 0.101), 135, 135, 130)
    add(0, 0, _HEIGHT_M, (_BAY_M, 2 * wide, 0.1), 200, 200, 200)
    add(7, -1.6, 0, (1.2, 0.8, 0.15), 165, 130, 85)
    add(8, 1.7, 0, (0.07, 0.07, 1.1), 220, 190, 30)
    for side in (-1, 1):
        add(0, side * wide, 0, (_BAY_M, 0.2, _HEIGHT_M), 190, 195, 185)
        add(_BAY_M - 0.2, side * 2.9, 0, (0.2, 3.4, _HEIGHT_M), 170, 185, 195)
        for x in (2.5, 5.2, 7.9):
            add(x, side * 3.1, 0, (0.08, 0.08, 2.8), 40, 70, 150)
            add(x, side * 3.6, 1.2, (2.7, 1.1, 0.08), 205, 100, 30)
            for z in (0, 1.28):
                size = tuple(random.uniform((0.7, 0.7, 0.5), (1.8, 1, 1)))
                add(
                    x + 0.4,
                    side * 3.6,
                    z,
                    size,
                    *random.uniform(0.8, 1.1) * np.array([185, 145, 95]),
                )
    return np.array(boxes)
