"""The scene's store on a GPU. Only poses go up, and only sums come down."""

import math
from collections.abc import Sequence

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.backends.constants import FIT_SUMS, ZONE_CELLS
from sdsm_ros.backends.cuda.buffers import DeviceFrame
from sdsm_ros.backends.cuda.device import Buffer, Device, tiles
from sdsm_ros.backends.cuda.outputs import packed_rays
from sdsm_ros.backends.interface import Grid

_FIT_BLOCKS, _THREADS = 4, 256


class DeviceStore:
    def __init__(self, gpu: Device, grid: Grid) -> None:
        self._gpu, camera, (rows, columns) = gpu, grid.camera, grid.shape
        self._size, self._cells = (camera.width, camera.height), (grid.cell_px, columns, rows)
        self._rays, self._ray_rows = packed_rays(grid.rays), grid.rays.per_pixel.shape[1]
        self._lens = np.array([0] * 6 + [*camera.matrix()[:3].flat, *camera.lens], np.float32)
        self._count, self._zone_size = rows * columns, tiles((columns, rows), *[ZONE_CELLS] * 2)
        self._chart, self._bounds, self._placed, self._planes, self._kept, self._candidates = (
            gpu.allocate(self._count * size)
            for size in (8, 8, 12, 16, 16 * grid.slots, 32 * grid.slots)
        )
        zones = math.prod(self._zone_size)
        ends = np.cumsum([0, 16, 16 * grid.slots, 16 * zones, 4 * zones, 4 * self._count]).tolist()
        self._cleared = gpu.allocate(ends[-1])
        self._counts = [self._cleared.after(start) for start in ends[:-1]]
        self._views, self._slots = gpu.allocate(180 * grid.slots), gpu.allocate(4 * grid.slots)
        self._sums = gpu.allocate(4 * FIT_SUMS * _FIT_BLOCKS * _THREADS // 32)
        self._current = self._kept

    def take(self, frame: DeviceFrame, slot: int) -> Sequence[int]:
        gpu, census = self._gpu, self._sums.first(12)
        self._current = self._kept.after(16 * self._count * slot)
        gpu.clear(census)
        self._on_surface(
            "chart_returns", frame.sparse, frame.rgb, self._chart, self._current, census
        )
        return list(gpu.read(census, (3,), np.uint32).tolist())

    def fit(self, key_from_now: Doubles, stride: int, width: float) -> Doubles:
        self._gpu.launch(
            "sum_distances", (_FIT_BLOCKS,), (_THREADS,), self._current, stride,
            self._send_views([key_from_now]), *self._size, *self._cells, self._planes, width,
            self._sums,
        )  # fmt: skip
        by_warp = self._gpu.read(self._sums, (self._sums.size // 4,), np.float32)
        return np.asarray(by_warp.reshape(-1, FIT_SUMS).sum(axis=0, dtype=np.float64))

    def merge(self, frame: DeviceFrame, slots: Sequence[int], poses: Sequence[Doubles]) -> None:
        gpu, shape, (count, exposures, zones, moving, claims) = (
            self._gpu,
            self._cells[1:],
            self._counts,
        )
        views = self._send_views(poses)
        gpu.send(np.array(slots, np.int32), self._slots)

        def per_candidate(kernel: str, *values: Buffer) -> None:
            gpu.per_item(kernel, self._count, self._candidates, count, *values)

        def launches() -> None:
            gpu.clear(self._cleared)
            gpu.per_pixel("bound_cells", shape, self._chart, *shape, self._bounds)
            gpu.launch(
                "project_earlier", (-(-self._count // _THREADS), len(slots)), (_THREADS,),
                self._kept, self._slots, views, frame.rgb, *self._size, *self._cells,
                self._candidates, count, exposures,
            )  # fmt: skip
            per_candidate("compare_colours", exposures)
            per_candidate("judge_earlier", exposures, self._chart, self._bounds, zones)
            gpu.per_pixel("mark_moving", self._zone_size, zones, *self._zone_size, moving)
            per_candidate("claim_cells", moving, claims)
            per_candidate("admit_earlier", claims, frame.sparse)

        gpu.replay("merge", (self, frame, len(slots)), launches)

    def set_key(self, frame: DeviceFrame) -> None:
        shape = self._cells[1:]
        self._on_surface("place_cells", frame.dense, self._placed)
        self._gpu.per_pixel("span_planes", shape, self._placed, *shape, self._planes)

    def _on_surface(self, kernel: str, depth: Buffer, *values: Buffer) -> None:
        surface = depth, self._gpu.table("rays", self._rays), *self._size, self._ray_rows
        self._gpu.per_pixel(kernel, self._cells[1:], *surface, *self._cells, *values)

    def _send_views(self, poses: Sequence[Doubles]) -> Buffer:
        """As `Viewpoint` in planes.cu reads them."""
        views = np.empty((len(poses), 12 + len(self._lens)), np.float32)
        views[:, :12], views[:, 12:] = np.reshape(poses, (-1, 16))[:, :12], self._lens
        return self._gpu.send(views, self._views)
