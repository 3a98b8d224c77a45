"""The memory that the scene's kernels work in, and their order."""

import math
from collections.abc import Sequence

import numpy as np

from sdsm_ros.arrays import Doubles, Flags, Floats, numbers, read_only
from sdsm_ros.backends import scene_constants as k
from sdsm_ros.backends.cpu import listing, points
from sdsm_ros.backends.cpu.buffers import HostFrame
from sdsm_ros.backends.cpu.scene import chart, keeping, planes, rays, vetting
from sdsm_ros.backends.interface import Grid, Limits, Vetting, Voxels

_NO_BODY = np.empty((0, 0), np.bool_)


class HostStore:
    def __init__(self, grid: Grid) -> None:
        self._grid, self._rays = grid, (grid.rays.per_pixel, grid.rays.per_row, grid.rays.origin)
        self._rows, self._columns = grid.shape
        cells = self._rows * self._columns
        self._nearest, self._fresh = np.zeros(cells, np.float32), np.empty((cells, 3), np.float32)
        self._neighbours = np.empty((4, cells), np.int32)
        self._noise, colours = grid.range_noise, np.empty_like(self._fresh)
        pixels = np.empty(cells, np.int32)
        self._chart = self._nearest, self._fresh, colours, self._neighbours, pixels, self._noise
        self._points = np.empty((k.MOST_HELD, 3), np.float32)
        self._held, self._count = np.empty(k.MOST_HELD, vetting.HELD), 0
        self._planes = np.full((cells, 4), np.nan, np.float32)
        self._shortest = np.empty((6, k.FACE_BINS, k.FACE_BINS), np.float32)
        self._voxel_table = np.zeros(k.VOXEL_SLOTS, np.int64)
        self._change = math.inf  # of colour, that the last image could show
        self._samples, self._stride = self._fresh[:0], 0  # and what they were taken with

    def take(self, frame: HostFrame) -> Sequence[int]:
        found = frame.returns
        found.read(frame.sparse)
        census = chart.chart_returns(
            found.starts, found.cols, found.fields[listing.DEPTH], frame.rgb, self._rays,
            self._grid.cell_px, self._columns, self._chart,
        )  # fmt: skip
        chart.find_neighbours(self._nearest, self._rows, self._columns, self._neighbours)
        self._stride = 0
        return (*census, self._count)

    def fit(self, key_from_now: Doubles, stride: int, width: float) -> Doubles:
        if stride != self._stride:
            self._samples, self._stride = self._fresh[::stride][self._nearest[::stride] > 0], stride
        moved, sums = np.empty_like(self._samples), np.zeros(k.FIT_SUMS)
        points.move(numbers(key_from_now[:3]), self._samples, moved)
        cols, rows, _, inside = self._grid.camera.project(moved)
        planes.sum_distances(
            moved, cols, rows, inside, self._grid.cell_px, self._columns, self._planes, self._noise,
            width, sums,
        )  # fmt: skip
        return sums

    def empty(self) -> None:
        self._count = 0

    def vet(self, frame: HostFrame, rules: Vetting, body: Flags | None) -> None:
        own, held, cells = self._points[: self._count], self._held[: self._count], len(self._fresh)
        layout, foremost = (self._grid.cell_px, self._columns), np.empty(cells, np.float32)
        covered, votes = np.empty(cells, np.bool_), np.empty((k.CUBE_SLOTS, 3), np.int32)
        self._change = math.inf if rules.is_blind else rules.colour_limit
        points.move(numbers(rules.now_from_before[:3]), own, own)
        gain, is_steady = vetting.place(
            self._grid.camera.project(own), frame.rgb, _NO_BODY if body is None else body, *layout,
            self._grid.camera.lens[0], held, foremost, np.empty(k.GAIN_BINS, np.int32),
        )  # fmt: skip
        vetting.judge(
            own, held, self._find_passed(frame, own), self._chart, foremost, frame.rgb, *layout,
            gain, not is_steady, rules.colour_limit, rules.is_blind, rules.oldest, covered, votes,
        )  # fmt: skip
        vetting.show(
            own, held, votes, self._chart, covered, self._columns, rules.may_show, foremost,
            np.empty(cells, np.int32), frame.own_sparse().ravel(),
        )  # fmt: skip

    def renew(self, frame: HostFrame, smoothing: float) -> None:
        dense = read_only(frame.dense, np.float32)
        keeping.smooth(self._chart, dense, self._grid.cell_px, smoothing, self._rays[2])
        found, pool = frame.returns, (self._points, self._held)
        is_spare = self._find_spare(k.RESTING, k.HELD_VOXEL_M, k.GROWTH_M)
        count = keeping.renew(*pool, self._count, is_spare, self._chart)
        self._count = keeping.add_passing(
            *pool, count, self._chart, found.starts, found.cols, found.fields[listing.DEPTH],
            frame.rgb, self._rays, self._grid.cell_px, self._columns,
        )  # fmt: skip

    def set_key(self, frame: HostFrame) -> None:
        placed, dense = np.empty_like(self._fresh), read_only(frame.dense, np.float32)
        planes.place_cells(dense, self._rays, self._grid.cell_px, self._columns, placed)
        self._planes[:] = np.nan
        planes.span_planes(placed, self._rows, self._columns, self._noise, self._planes)

    def marks(self, voxels: Voxels, limits: Limits) -> Floats:
        is_spare = self._find_spare(k.PASSING, voxels.edge_m, voxels.growth_m[0])
        cloud, held = np.empty((self._count, 4), np.float32), self._held[: self._count]
        wanted = float(limits.near), float(limits.far), limits.keeps_isolated
        return cloud[: keeping.list_marks(self._points, held, is_spare, *wanted, cloud)]

    def clears(self, frame: HostFrame) -> Floats:
        cloud, held = np.empty((self._count, 4), np.float32), self._held[: self._count]
        dense = read_only(frame.dense, np.float32).ravel()
        seen = self._chart, frame.rgb, self._grid.cell_px, self._change, dense
        return cloud[: keeping.list_clears(self._points, held, *seen, cloud)].copy()

    def _find_passed(self, frame: HostFrame, own: Floats) -> Flags:
        """A depth image's returns count as rays from the camera."""
        is_passed = np.zeros(len(own), np.bool_)
        by_origin = frame.rays or {(0.0, 0.0, 0.0): [(self._fresh[self._nearest > 0], np.eye(4))]}
        for origin, clouds in by_origin.items():
            self._shortest.fill(np.inf)
            for ends, camera_from_ends in clouds:
                matrix = camera_from_ends[:3] - np.outer(origin, (0, 0, 0, 1))
                rays.chart_rays(read_only(ends, np.float32), numbers(matrix), self._shortest)
            rays.find_passed(own, origin, self._shortest, self._noise, is_passed)
        return is_passed

    def _find_spare(self, least_state: int, edge_m: float, growth_m: float) -> Flags:
        is_spare, held = np.empty(self._count, np.bool_), self._held[: self._count]
        thinning = least_state, edge_m, growth_m, self._voxel_table
        keeping.find_spare(self._points, held, *thinning, is_spare)
        return is_spare
