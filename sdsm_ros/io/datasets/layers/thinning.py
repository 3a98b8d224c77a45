"""A 64-beam scan as a 16- or 32-beam LiDAR would have seen it."""

from dataclasses import replace

import numpy as np

from sdsm_ros.arrays import Flags, Floats
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.dataset import Dataset, Layer
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.sources.kitti_calibration import nominal_mount
from sdsm_ros.returns import is_return
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Sweep

BAND_DEG = 0.4
FULL_BEAMS = 64


class Thinned(Layer):
    def __init__(self, base: Dataset, beams: int) -> None:
        super().__init__(base)
        self._beams = beams

    def sweep(self, index: int) -> Reading:
        return thin(self.base.sweep(index), self._beams)


def thin(sweep: Reading, beams: int) -> Reading:
    """Where the LiDAR's mount is unknown, it is taken to be KITTI's."""
    mount = nominal_mount() if sweep.camera_from_lidar is None else sweep.camera_from_lidar
    camera = sweep.camera or _kitti_camera(*sweep.sparse.shape)
    if sweep.cloud is not None:
        kept, times = on_kept_beams(sweep.cloud.points, beams), sweep.cloud.times
        cloud = Cloud(sweep.cloud.points[kept], None if times is None else times[kept])
        sparse = Sweep(cloud, mount, sweep.motion).project(camera).sparse
        return replace(sweep, sparse=sparse, cloud=cloud, parts=())
    points = rigid.move(rigid.inverse(mount), camera.points_of(sweep.sparse))
    sparse = sweep.sparse.copy()
    sparse[is_return(sweep.sparse)] *= on_kept_beams(points, beams)
    return replace(sweep, sparse=sparse)


def on_kept_beams(points: Floats, beams: int) -> Flags:
    """`points` are in the LiDAR's frame, with z up."""
    elevation = np.degrees(np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1])))
    return np.floor(elevation / BAND_DEG) % (FULL_BEAMS // beams) == 0


def _kitti_camera(height: int, width: int) -> Camera:
    """KITTI's left camera, cropped as its benchmark crops: at the top, and evenly at the sides."""
    if not (1216 <= width <= 1242 and 352 <= height <= 376):
        raise SdsmError(
            f"thinning to fewer beams needs the camera's intrinsics, and this {width}×{height} "
            "frame has none and is not of KITTI's size"
        )
    cx, cy = 609.56 - (1242 - width) / 2, 172.85 - (375 - height)
    return Camera.pinhole(721.54, 721.54, cx, cy, width, height)
