"""The voxels that thin a cloud. Each keeps its first pixel.

A real pixel stands for its voxel, since a mean could lie between two surfaces. Nothing else is
left out, so the cloud assumes nothing about the ground or the camera's mounting.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Floats
from sdsm_ros.backends.constants import PINHOLE
from sdsm_ros.backends.interface import Rays, Voxels
from sdsm_ros.products.options import AUTO_VOXEL
from sdsm_ros.sensors.camera import Camera

MOST_AUTO_POINTS = 65_536  # a megabyte; past it, all edges double


def voxels_for(camera: Camera, voxel_size: float) -> Voxels:
    if voxel_size == AUTO_VOXEL:
        return Voxels(rays_of(camera), 1 / 32, (4.0, 8.0, 16.0, 32.0, 64.0))
    return Voxels(rays_of(camera), float(voxel_size), (math.inf,) * 5)


@lru_cache(maxsize=2)
def rays_of(camera: Camera) -> Rays:
    height, width = camera.height, camera.width
    origin = camera.unproject([camera.cx], [camera.cy], [0])[0]

    def rays(cols: NDArray[np.number], rows: NDArray[np.number]) -> Floats:
        return camera.unproject(cols, rows, np.ones(len(cols), np.float32)) - origin

    if camera.lens[6] != PINHOLE:
        rows, cols = np.indices((height, width), np.float32).reshape(2, -1)
        per_pixel, per_row = rays(cols, rows), np.zeros((height, 3), np.float32)
    else:
        per_pixel = rays(np.arange(width), np.zeros(width))
        per_row = rays(np.zeros(height), np.arange(height)) - per_pixel[0]
    return Rays(np.ascontiguousarray(per_pixel.T).reshape(3, -1, width), per_row, origin)
