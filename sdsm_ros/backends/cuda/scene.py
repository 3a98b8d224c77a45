"""The scene's store on a GPU. Only poses go up, and only sums and clouds come down."""

import struct
from collections.abc import Sequence

import numpy as np

from sdsm_ros.arrays import Doubles, Flags, Floats
from sdsm_ros.backends import scene_constants as k
from sdsm_ros.backends.cuda.buffers import DeviceFrame
from sdsm_ros.backends.cuda.device import NULL, Argument, Device
from sdsm_ros.backends.cuda.outputs import packed_rays
from sdsm_ros.backends.interface import Grid, Limits, Vetting, Voxels

_FIT_BLOCKS, _THREADS = 4, 256
# The structs of kernels/scene/.
_CHART, _SAMPLE_BYTES, _HELD_BYTES, _COUNT_BYTES = struct.Struct("=47f8i"), 48, 64, 16


class DeviceStore:
    def __init__(self, gpu: Device, grid: Grid) -> None:
        self._gpu, self._grid, self._shape = gpu, grid, grid.shape[::-1]
        self._rays, self._ray_rows = packed_rays(grid.rays), grid.rays.per_pixel.shape[1]
        geometry = [0] * 6 + [*grid.camera.matrix()[:3].flat, *grid.camera.lens]
        self._camera = np.array(geometry, np.float32).tolist()
        cells = self._cell_count = self._shape[0] * self._shape[1]
        self._cells, self._placed, self._planes = (
            gpu.allocate(cells * size) for size in (_SAMPLE_BYTES, 12, 16)
        )
        self._pools = [gpu.allocate(_COUNT_BYTES + _HELD_BYTES * k.MOST_HELD) for _ in range(2)]
        self._tallies = gpu.allocate(4 * (2 + k.GAIN_BINS + 3 * k.CUBE_SLOTS + 4 * cells))
        self._cube = gpu.allocate(4 * (6 * k.FACE_BINS**2 + 3))
        self._table = gpu.allocate(8 * k.VOXEL_SLOTS)
        self._cloud = gpu.allocate(_COUNT_BYTES + 16 * k.MOST_HELD)
        self._sums = gpu.allocate(4 * k.FIT_SUMS * _FIT_BLOCKS * _THREADS // 32)
        self._chart, self._turn = gpu.allocate(_CHART.size), 0  # which pool has the returns
        self._send(Vetting(np.eye(4)))
        self.empty()

    def take(self, frame: DeviceFrame) -> Sequence[int]:
        gpu, census = self._gpu, self._sums.first(16)
        rays = gpu.table("rays", self._rays), self._ray_rows

        def launches() -> None:
            gpu.clear(census)
            gpu.per_pixel(
                "chart_returns", self._shape, self._chart, frame.sparse, *rays, frame.rgb,
                self._cells, census,
            )  # fmt: skip
            gpu.per_pixel("find_sides", self._shape, self._cells, *self._shape)

        gpu.replay("take", (self, frame), launches)
        gpu.copy(self._pools[self._turn].first(4), census.after(12))
        return list(gpu.read(census, (4,), np.uint32).tolist())

    def fit(self, key_from_now: Doubles, stride: int, width: float) -> Doubles:
        self._send(Vetting(key_from_now))
        self._gpu.launch(
            "sum_distances", (_FIT_BLOCKS,), (_THREADS,), self._chart, self._cells, stride,
            self._planes, width, self._sums,
        )  # fmt: skip
        by_warp = self._gpu.read(self._sums, (self._sums.size // 4,), np.float32)
        return np.asarray(by_warp.reshape(-1, k.FIT_SUMS).sum(axis=0, dtype=np.float64))

    def empty(self) -> None:
        self._gpu.clear(self._pools[self._turn].first(4))

    def vet(self, frame: DeviceFrame, rules: Vetting, body: Flags | None) -> None:
        gpu, mask = self._gpu, NULL if body is None else self._gpu.table("body", body)
        sweeps, lidars = frame.sweeps[0] if frame.sweeps else (NULL, 1)
        chart, pool, tallies = self._chart, self._pools[self._turn], self._tallies
        self._send(rules)

        def launches() -> None:
            gpu.clear(tallies)
            self._per_held("place_held", chart, pool, tallies, frame.rgb, mask)
            gpu.launch("find_gain", (1,), (1,), tallies)
            for lidar in range(lidars):
                gpu.clear(self._cube, 0xFF)
                self._per_held("chart_rays", sweeps, lidar, chart, self._cells, self._cube)
                self._per_held("find_passed", chart, pool, self._cube)
            self._per_held("judge_held", chart, pool, tallies, self._cells, frame.rgb)
            self._per_held("outvote_held", chart, pool, tallies)
            self._per_held("claim_cells", chart, pool, tallies)
            self._per_held("show_held", pool, tallies, frame.sparse)

        gpu.replay(f"vet {self._turn}", (self, frame, mask, sweeps, lidars), launches)

    def renew(self, frame: DeviceFrame, smoothing: float) -> None:
        gpu, renewed = self._gpu, self._pools[1 - self._turn]
        cells, rays = (self._chart, self._cells), gpu.table("rays", self._rays)
        returns = frame.returns.list, frame.returns.depth, rays, self._ray_rows, frame.rgb

        def launches() -> None:
            gpu.clear(renewed.first(4))
            gpu.per_item(
                "hold_cells", self._cell_count, *cells, frame.dense, rays, smoothing, renewed
            )
            thinned = self._thinned(k.RESTING, k.HELD_VOXEL_M, k.GROWTH_M)
            self._per_held("keep_held", *thinned, renewed)
            self._per_held("hold_passing", *cells, *returns, renewed)

        gpu.replay(f"renew {self._turn}", (self, frame, rays, smoothing), launches)
        self._turn = 1 - self._turn

    def set_key(self, frame: DeviceFrame) -> None:
        gpu, rays = self._gpu, (self._gpu.table("rays", self._rays), self._ray_rows)
        gpu.per_pixel("place_cells", self._shape, self._chart, frame.dense, *rays, self._placed)
        gpu.per_pixel("span_planes", self._shape, self._chart, self._placed, self._planes)

    def marks(self, voxels: Voxels, limits: Limits) -> Floats:
        thinned = self._thinned(k.PASSING, voxels.edge_m, voxels.growth_m[0])
        wanted = float(limits.near), float(limits.far), limits.keeps_isolated
        return self._listed("list_marks", *thinned, *wanted)

    def clears(self, frame: DeviceFrame) -> Floats:
        pool = self._pools[self._turn]
        return self._listed("list_clears", self._chart, pool, frame.rgb, frame.dense)

    def _listed(self, kernel: str, *values: Argument) -> Floats:
        self._gpu.clear(self._cloud.first(4))
        self._per_held(kernel, *values, self._cloud)
        count = self._gpu.read(self._cloud, (1,), np.uint32)[0]
        return self._gpu.read(self._cloud.after(_COUNT_BYTES), (count, 4), np.float32)

    def _thinned(self, least_state: int, edge_m: float, growth_m: float) -> tuple[Argument, ...]:
        thinning = self._pools[self._turn], edge_m, growth_m, self._table
        self._gpu.clear(self._table)
        self._per_held("claim_held_voxels", *thinning, least_state)
        return thinning

    def _per_held(self, kernel: str, *values: Argument) -> None:
        self._gpu.per_item(kernel, k.MOST_HELD // 4, *values)

    def _send(self, rules: Vetting) -> None:
        grid, camera = self._grid, self._grid.camera
        packed = _CHART.pack(
            *rules.now_from_before[:3].flat, *self._camera, grid.range_noise,
            rules.colour_limit, camera.width, camera.height, grid.cell_px, *self._shape,
            rules.is_blind, rules.may_show, rules.oldest,
        )  # fmt: skip
        self._gpu.send(np.frombuffer(packed, np.uint8), self._chart)
