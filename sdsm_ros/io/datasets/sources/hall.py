"""A synthetic hall, seen by a slow robot with 16 beams. Someone walks across."""

import numpy as np

from sdsm_ros.io.datasets.sources.street import BODY_FROM_CAMERA, DEFAULT_FRAMES, Street
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.rigid import rigid
from sdsm_ros.simulation import demo_scenes
from sdsm_ros.simulation.shapes import Shape


class Hall(Street):
    body_from_camera = rigid(BODY_FROM_CAMERA[:3, :3], [0.25, 0, 0.6])
    body_from_lidar = rigid(np.eye(3), [0.1, 0, 0.75])
    elevations = np.radians(np.arange(15, -16, -2))
    noise_m = 0.02

    def __init__(self, frames: int = DEFAULT_FRAMES) -> None:
        super().__init__(frames, speed=0.8)
        self.description = "the synthetic hall"
        self.camera = Camera.pinhole(460, 460, 319.5, 175.5, 640, 352)

    def _shapes(self, seconds: float) -> list[Shape]:
        return demo_scenes.hall(seconds, self._speed)
