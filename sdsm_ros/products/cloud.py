"""Depth as a coloured cloud, with the first pixel of each voxel.

A real pixel stands for its voxel, since a mean could lie between two surfaces. Nothing else is
left out, so the cloud assumes nothing about the ground or the camera's mounting.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Floats
from sdsm_ros.backends.constants import PINHOLE
from sdsm_ros.products import kernels
from sdsm_ros.products.options import AUTO_VOXEL
from sdsm_ros.sensors.camera import Camera

# Automatic voxels have an edge of 1/32 m, which doubles at each of these depths.
AUTO_EDGE_M = 1 / 32
AUTO_GROWTH_M = np.array([4, 8, 16, 32, 64], np.float32)
MOST_AUTO_POINTS = 65_536  # a megabyte; past it, all edges double
NO_GROWTH = np.full_like(AUTO_GROWTH_M, np.inf)


@dataclass(frozen=True)
class Rays:
    """The point of pixel (x, y) is origin + depth · (per_pixel[:, y or 0, x] + per_row[y])."""

    per_pixel: Floats  # 3×H×W, with NaN where the lens images nothing; 3×1×W without distortion
    per_row: Floats  # H×3
    origin: Floats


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


class CloudMaker:
    """It keeps its scratch space from frame to frame."""

    def __init__(self) -> None:
        self._pixels, self._keys = np.empty(0, np.int32), np.empty(0, np.int64)
        self._table = np.empty(0, np.int64)

    def __call__(
        self, depth: Floats, rgb: NDArray[np.uint8], camera: Camera, voxel_size: float
    ) -> Floats:
        rays, depth = rays_of(camera), kernels.readable(depth, np.float32)
        if voxel_size == AUTO_VOXEL:
            edge = AUTO_EDGE_M
            while len(pixels := self._thin(depth, rays, edge, AUTO_GROWTH_M)) > MOST_AUTO_POINTS:
                edge *= 2
        elif voxel_size:
            pixels = self._thin(depth, rays, voxel_size, NO_GROWTH)
        else:
            pixels = np.flatnonzero((depth > 0) & ~np.isnan(rays.per_pixel[0])).astype(np.int32)
        points, colours = np.empty((len(pixels), 4), np.float32), kernels.readable(rgb, np.uint8)
        geometry = rays.per_pixel, rays.per_row, rays.origin
        kernels.write_points(pixels, depth, colours, *geometry, points, points.view(np.uint32))
        return points

    def _thin(self, depth: Floats, rays: Rays, edge_m: float, growth: Floats) -> NDArray[np.int32]:
        if len(self._keys) < depth.size:
            self._pixels = np.empty(depth.size, np.int32)
            self._keys = np.empty(depth.size, np.int64)
        lines = np.empty((2, depth.shape[1] + 1), np.int64)
        geometry = rays.per_pixel, rays.per_row, rays.origin
        count = kernels.list_voxels(
            depth, *geometry, np.float32(1 / edge_m), growth, lines, self._pixels, self._keys
        )
        bits = (count + count // 2 + 1).bit_length()
        if len(self._table) < 1 << bits:
            self._table = np.empty(1 << bits, np.int64)
        table = self._table[: 1 << bits]
        return self._pixels[: kernels.keep_first(self._pixels, self._keys[:count], table, bits)]
