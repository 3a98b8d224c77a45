"""The memory that the scene's kernels work in, and their order."""

from collections.abc import Sequence

import numpy as np

from sdsm_ros.arrays import Doubles, numbers, read_only
from sdsm_ros.backends.constants import FIT_SUMS, ZONE_CELLS
from sdsm_ros.backends.cpu import listing, points
from sdsm_ros.backends.cpu.buffers import HostFrame
from sdsm_ros.backends.cpu.scene import chart, planes, vetting
from sdsm_ros.backends.interface import Grid


class HostStore:
    def __init__(self, grid: Grid) -> None:
        self._grid, self._rays = grid, (grid.rays.per_pixel, grid.rays.per_row, grid.rays.origin)
        self._rows, self._columns = rows, columns = grid.shape
        self._points = np.empty((grid.slots, rows * columns, 3), np.float32)
        self._colours = np.empty(self._points.shape, np.uint8)
        self._cells = np.empty(self._points.shape[:2], np.int32)
        self._counts, self._current = [0] * grid.slots, 0
        self._chart = np.empty((2, rows + 2, columns + 2), np.float32)
        self._planes = np.full((rows * columns, 4), np.nan, np.float32)
        self._samples = self._points[0, :0]
        self._stride = 0  # that they were taken with

    def take(self, frame: HostFrame, slot: int) -> Sequence[int]:
        found = frame.returns
        found.read(frame.sparse)
        self._chart[0], self._chart[1] = np.inf, 0
        census: Sequence[int] = chart.chart_returns(
            found.starts, found.cols, found.fields[listing.DEPTH], frame.rgb, self._rays,
            self._grid.cell_px, self._chart, self._points[slot], self._colours[slot],
            self._cells[slot],
        )  # fmt: skip
        self._counts[slot], self._current, self._stride = census[0], slot, 0
        return census

    def fit(self, key_from_now: Doubles, stride: int, width: float) -> Doubles:
        if stride != self._stride:
            cells = self._cells[self._current, : self._counts[self._current]]
            self._samples = self._points[self._current, np.flatnonzero(cells % stride == 0)]
            self._stride = stride
        moved, sums = np.empty_like(self._samples), np.zeros(FIT_SUMS)
        points.move(numbers(key_from_now[:3]), self._samples, moved)
        cols, rows, _, inside = self._grid.camera.project(moved)
        planes.sum_distances(
            moved, cols, rows, inside, self._grid.cell_px, self._columns, self._planes, width, sums
        )
        return sums

    def merge(self, frame: HostFrame, slots: Sequence[int], poses: Sequence[Doubles]) -> None:
        grid, flat = self._grid, self._chart.reshape(2, -1)
        bounds, sides = np.empty_like(flat), np.empty(flat.shape[1], np.uint8)
        chart.bound_cells(flat, self._rows, self._columns, bounds, sides)
        tall, wide = (-(-size // ZONE_CELLS) + 2 for size in grid.shape)
        zones, moving = np.zeros((tall * wide, 4), np.int32), np.zeros(tall * wide, bool)
        found, kept = np.empty(sum(self._counts[slot] for slot in slots), vetting.CANDIDATE), 0
        for age, (slot, pose) in enumerate(zip(slots, poses, strict=True)):
            landed = grid.camera.project(self._points[slot, : self._counts[slot]], pose)
            kept += vetting.judge(
                landed, self._colours[slot], self._cells[slot], age, frame.rgb, grid.cell_px,
                self._columns + 2, flat, bounds, wide, zones, found[kept:],
            )  # fmt: skip
        vetting.mark_moving(zones, wide, moving)
        claims = np.full(len(sides), vetting.UNCLAIMED, np.int32)
        vetting.admit(found[:kept], moving, claims, frame.own_sparse().ravel())

    def set_key(self, frame: HostFrame) -> None:
        placed, dense = np.empty_like(self._points[0]), read_only(frame.dense, np.float32)
        planes.place_cells(dense, self._rays, self._grid.cell_px, self._columns, placed)
        self._planes[:] = np.nan
        planes.span_planes(placed, self._rows, self._columns, self._planes)
