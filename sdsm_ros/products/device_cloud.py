"""The twin of `CloudMaker` on the GPU. cloud.cu has its kernels."""

from functools import lru_cache

import numpy as np

from sdsm_ros.arrays import Floats
from sdsm_ros.backends.cuda.buffers import Workspace
from sdsm_ros.backends.cuda.device import NULL, Buffer, Device
from sdsm_ros.backends.cuda.source import TILE_X
from sdsm_ros.products.cloud import AUTO_GROWTH_M, NO_GROWTH, rays_of
from sdsm_ros.sensors.camera import Camera


@lru_cache(maxsize=2)
def packed_rays(camera: Camera, growing: bool) -> tuple[Floats, int]:
    """As `Surface` in cloud.cu reads them, and the rows of their planes."""
    rays = rays_of(camera)
    parts = rays.origin, AUTO_GROWTH_M if growing else NO_GROWTH, rays.per_row, rays.per_pixel
    return np.concatenate([np.ravel(p) for p in parts], dtype=np.float32), rays.per_pixel.shape[1]


class DeviceCloud:
    def __init__(self, gpu: Device, space: Workspace) -> None:
        self._gpu, self._space = gpu, space
        self._slots = space.pixels + space.pixels // 4 + 1
        self._table, self._slot_of = gpu.allocate(4 * self._slots), space.plane(4)
        self._picked, self._row_counts = space.bits(), gpu.allocate(4 * space.shape[0])
        self._points = space.plane(16)

    def make(
        self, depth: Buffer, rgb: Buffer, rays: Buffer, ray_rows: int, edge_m: float, count: Buffer
    ) -> None:
        """Queue the kernels. An edge of 0 keeps every pixel."""
        gpu, space = self._gpu, self._space
        surface, table = (depth, rays, *space.size, ray_rows), self._table if edge_m else NULL
        if edge_m:
            gpu.clear(table, 0xFF)
            gpu.per_pixel(
                "claim_voxels", space.size, *surface, 1 / edge_m, table, self._slots, self._slot_of
            )
        picks = self._picked, self._row_counts
        gpu.clear(self._row_counts)
        gpu.per_pixel("pick_points", space.size, *surface, table, self._slot_of, *picks)
        gpu.launch(
            "write_points", (space.shape[0],), (2 * TILE_X,), *surface, rgb, *picks, self._points,
            count,
        )  # fmt: skip

    def read(self, count: int) -> Floats:
        return self._gpu.read(self._points, (count, 4), np.float32)
