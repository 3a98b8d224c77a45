"""The synthetic street, with what only tests ask of it."""

from dataclasses import replace

import numpy as np

from sdsm_ros.io.datasets.sources import street
from sdsm_ros.io.datasets.sources.street import PERIOD_NS
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.poses import sweep_motion
from sdsm_ros.sensors.projection import Sweep
from sdsm_ros.simulation import demo_scenes


class Street(street.Street):
    """With `rolling`, the LiDAR turns while the car drives: its cloud has a time per point, and is
    stamped at the start of the turn, half a period before the image."""

    def __init__(self, *arguments, rolling=False, **options):
        super().__init__(*arguments, **options)
        self._rolling = rolling

    def lidar_stamp_of(self, index):
        return self.stamp_of(index) - (PERIOD_NS // 2 if self._rolling else 0)

    def car_mask(self, index):
        """The pixels of the crossing car."""
        rows, hits = self._seen(index)
        car = len(demo_scenes.crossing_car(0)) * self._crossing_car
        return (hits.shape >= len(rows) - car).reshape(self._size)

    def sweep(self, index):
        reading = super().sweep(index)
        if not self._rolling:
            return reading
        points, stamp = reading.cloud.points, reading.stamp_ns
        steps = np.rint((0.5 - np.arctan2(points[:, 1], points[:, 0]) / (2 * np.pi)) * self._steps)
        cloud = Cloud(points, (steps / self._steps * PERIOD_NS / 1e9).astype(np.float32))
        stamps = self.lidar_stamp_of(index), stamp, stamp
        motion = sweep_motion(self.at, self.body_from_camera, *stamps)
        sparse = Sweep(cloud, self._mount, motion).project(self.camera).sparse
        return replace(reading, sparse=sparse, cloud=cloud, motion=motion)

    def _rays(self, index, ways):
        if not self._rolling:
            return super()._rays(index, ways)
        stamps = self.lidar_stamp_of(index) + np.arange(self._steps) * PERIOD_NS // self._steps
        poses = np.array([self.at(stamp) for stamp in stamps.tolist()]) @ self.body_from_lidar
        origins = np.tile(poses[:, :3, 3], (len(ways), 1))
        return origins, np.einsum("sij,bsj->bsi", poses[:, :3, :3], ways)
