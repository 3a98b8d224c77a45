"""The stages on a GPU: which kernels run, on what grid."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.backends import tables
from sdsm_ros.backends.cuda.buffers import DeviceFrame, Workspace
from sdsm_ros.backends.cuda.device import (
    NULL,
    Buffer,
    Device,
    host_buffer,
    import_cupy,
    reporting_faults,
    tiles,
)
from sdsm_ros.backends.cuda.quadrants import QuadrantStages
from sdsm_ros.backends.cuda.source import BLOCK_Y, PYRAMID_TILE, TILE_X, TILE_Y
from sdsm_ros.backends.finish import Finish
from sdsm_ros.backends.interface import Intermediate
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Bank, Model, Prefilter
from sdsm_ros.returns import EarlierReturns, is_return

_BLOCK = (TILE_X, BLOCK_Y)
_LIST_BLOCKS = 64
_ONE_BLOCK_PIXELS = 8192  # a pyramid level small enough for one block
_AMLE_HALO = 4  # beyond this, redundant work in the halo costs more than another launch


def _tile_cells(halo: int) -> int:
    return (TILE_X + 2 * halo) * (TILE_Y + 2 * halo)


class CudaBackend:
    name = "cuda"

    @reporting_faults
    def __init__(self) -> None:
        self.gpu = Device(import_cupy())
        self.device = self.gpu.name
        self._space: Workspace | None = None
        self._kept_spaces: dict[tuple[int, int], Workspace] = {}
        self._tables: dict[str, tuple[NDArray[Any], Buffer]] = {}
        self._last_key: Hashable = None
        self._graph: Callable[[], None] | None = None
        colours = np.concatenate([tables.SRGB_TO_LINEAR, tables.LINEAR_TO_WHITE_XYZ.ravel()])
        self._colours = self._send(colours)
        self._error_sums = self.gpu.allocate(_LIST_BLOCKS * 16)
        self.gpu.launch("error_sums", (1,), (math.prod(_BLOCK),), NULL, NULL, 0, self._error_sums)
        self.gpu.synchronize()  # a GPU that cannot run a kernel must not be chosen

    @reporting_faults
    def upload(
        self, rgb: Any, sparse: Any, earlier: EarlierReturns | None, out: Any
    ) -> DeviceFrame:
        """With `sparse` None, the caller fills the frame's on the device."""
        gpu, space, shape = self.gpu, self._space, rgb.shape[:2]
        if shape[0] > 65535 * BLOCK_Y:
            raise SdsmError(f"{shape[0]} rows are more than a CUDA grid can cover")
        gpu.settle()
        if space is None or space.shape != shape:
            self._last_key = self._graph = self._space = space = None
            space = self._space = Workspace(gpu, *shape)
        listed = NULL
        if earlier is not None:
            listed = space.earlier[0]
            gpu.copy(host_buffer(_packed(earlier)), listed)
        if isinstance(rgb, np.ndarray) and isinstance(sparse, np.ndarray | None):
            if not (out is None or isinstance(out, np.ndarray)):
                raise SdsmError("out must be a NumPy array, as the inputs are")
            buffers = [
                space.staged_rgb.holding(rgb),
                space.projected if sparse is None else space.staged_sparse.holding(sparse),
                space.staged_depth.on_device,
            ]
        else:
            if isinstance(out, np.ndarray):
                raise SdsmError("out must be a CuPy array, as an input is")
            out = gpu.new_array(space.shape) if out is None else out
            buffers = [
                gpu.borrow(rgb, np.uint8),
                *(gpu.borrow(a, np.float32) for a in (sparse, out)),
            ]
            gpu.wait_for_caller()
        image, depth, dense = buffers
        return DeviceFrame(space, image, depth, dense, space.returns, listed, out=out)

    @reporting_faults
    def keep(
        self, rgb: Any, sparse: Any, truth: Any, earlier: EarlierReturns | None
    ) -> DeviceFrame:
        if sparse.shape not in self._kept_spaces:
            self._kept_spaces[sparse.shape] = Workspace(self.gpu, *sparse.shape)
        space, known = self._kept_spaces[sparse.shape], is_return(truth)
        frame = DeviceFrame(
            space,
            self._send(rgb),
            self._send(sparse.astype(np.float32)),
            space.plane(4),
            space.new_returns(),
            NULL if earlier is None else self._send(_packed(earlier)),
            truth=self._send(np.where(known, truth, 0).astype(np.float32)),
            truth_count=int(known.sum()),
        )
        self.returns(frame)
        self.gpu.synchronize()
        return replace(frame, sparse=NULL)

    @reporting_faults
    def replay(self, key: Hashable, stages: Callable[[], None]) -> None:
        """The first run under a key sends its tables. The second is recorded as a graph."""
        if key != self._last_key:
            self._last_key = self._graph = None
            stages()
            self._last_key = key
            return
        if self._graph is None:
            self._graph = self.gpu.record(stages)
        self._graph()

    @reporting_faults
    def returns(self, frame: DeviceFrame) -> None:
        if frame.sparse is NULL:
            return
        size, found = frame.space.size, frame.returns
        self.gpu.clear(found.range)
        self.gpu.per_pixel(
            "index_returns", size, frame.sparse, *size, found.depth, found.bits, found.range
        )

    @reporting_faults
    def survey(self, frame: DeviceFrame, reach: int, drop_isolated: bool) -> None:
        self._quadrants(frame).survey(frame.returns, reach, drop_isolated)

    @reporting_faults
    def guide(self, frame: DeviceFrame, model: Model) -> None:
        inputs = frame.rgb, self._colours
        self._filter("make_guide", frame, inputs, model.guide_bank, 12, frame.space.guide)

    @reporting_faults
    def prefilter(self, frame: DeviceFrame, prefilter: Prefilter) -> None:
        p, space, found = prefilter, frame.space, frame.returns
        self.gpu.per_return(
            "prefilter", space.size, found.depth, found.bits,
            *space.size, p.reach_x, p.reach_y, p.sx, p.sy, p.t0, p.tr, p.slope, p.gain, p.threshold,
            p.hard, p.is_off, space.trust, space.hidden,
        )  # fmt: skip

    @reporting_faults
    def seed(self, frame: DeviceFrame, model: Model) -> None:
        p, space, found = model.seed, frame.space, frame.returns
        self.gpu.per_return(
            "weigh_returns", space.size, found.depth,
            space.trust, found.bits, *space.size, p.reach_x, p.reach_y, p.near, p.follow_slope,
            model.prefilter.slope, space.sources,
        )  # fmt: skip
        spatial = tables.spatial_weights(p.reach_x, p.reach_y, p.wx, p.wy, p.falloff)
        self.gpu.per_pixel(
            "make_seed", space.size, space.guide, *space.size, p.k,
            found.bits, space.sources, self.table("spatial", spatial), p.reach_x, p.reach_y,
            *self._place_earlier(frame, model), model.memory.reach, space.seed,
        )  # fmt: skip
        space.depth = space.seed

    @reporting_faults
    def quadrant_seed(self, frame: DeviceFrame, model: Model, finish: Finish) -> None:
        p, space = model.quadrants, frame.space
        network = self.table("network", tables.network_weights(model.network, p.contrast, p.colour))
        self._quadrants(frame).seed(space, frame.returns, model, finish, network)
        space.depth = space.seed

    @reporting_faults
    def fill(self, frame: DeviceFrame) -> None:
        space, sizes = frame.space, frame.space.level_sizes

        def level(index: int) -> tuple[Any, ...]:
            cells = space.cells.after(8 * sum(w * h for w, h in sizes[1:index]))
            return NULL if index else space.seed, cells, *sizes[index]

        def move(kernel: str, index: int) -> None:
            grid = tiles(sizes[index], PYRAMID_TILE, PYRAMID_TILE)
            self.gpu.launch(kernel, grid, _BLOCK, *level(index))

        top = 0
        while math.prod(sizes[top]) > _ONE_BLOCK_PIXELS:
            move("push_three", top)
            top += 3
        self.gpu.launch("push_and_pull_rest", (1,), (TILE_X, 16), *level(top))
        for index in range(top - 3, -1, -3):
            move("pull_three", index)

    @reporting_faults
    def amle(self, frame: DeviceFrame, model: Model, finish: Finish) -> None:
        space, amle, found = frame.space, model.amle, frame.returns
        fused = max(_AMLE_HALO // amle.radius, 1)
        for done in range(0, amle.iterations, fused):
            iterations = min(fused, amle.iterations - done)
            target = space.spare if space.depth is space.seed else space.seed
            self.gpu.launch(
                "amle_iterate", tiles(space.size, TILE_X, TILE_Y), _BLOCK, space.depth, space.guide,
                found.depth, space.trust, found.range, model.amle_margin, *space.size,
                amle.radius, iterations, amle.kc_kx, amle.aspect, amle.relax, amle.step == "steady",
                finish.surface(model), target, shared=20 * _tile_cells(iterations * amle.radius),
            )  # fmt: skip
            space.depth = target

    @reporting_faults
    def output(self, frame: DeviceFrame, model: Model, finish: Finish) -> None:
        space, found, seeds = frame.space, frame.returns, (NULL, NULL)
        if model.has_quadrant_seed:
            seeds = self._quadrants(frame).usable, space.confidence
        inputs = (
            space.depth, found.depth, space.trust, found.bits, found.range, finish.max_gap_px,
            finish.surface(model), *seeds,
        )  # fmt: skip
        self._filter("make_output", frame, inputs, model.depth_bank, 4, frame.dense)
        if finish.sharp and not model.has_quadrant_seed:
            self.blank_ramps(frame, model)

    @reporting_faults
    def blank_ramps(self, frame: DeviceFrame, model: Model) -> None:
        """Make the window seed's result sharp, after a survey."""
        self._quadrants(frame).blank_ramps(frame.space, frame.returns, model, frame.dense)

    @reporting_faults
    def estimate_confidence(self, frame: DeviceFrame) -> None:
        """The window seed's, after the output. It takes over two planes that are done with."""
        space, found, each = frame.space, frame.returns, self.gpu.per_item
        cells, coarse, size = space.sources, space.spare, (found.range, *space.size)
        each("sum_cells", space.pixels, found.depth, *size, cells)
        each("judge_cells", space.pixels, cells, *size, coarse)
        each("spread_confidence", space.pixels, coarse, frame.dense, *size, space.confidence)

    @reporting_faults
    def download(self, frame: DeviceFrame) -> Any:
        if frame.dense.owner is frame.out:
            self.gpu.synchronize()
            return frame.out
        staged = frame.space.staged_depth
        staged.fetch()
        out = np.empty_like(staged.array) if frame.out is None else frame.out
        self.gpu.synchronize()  # raises if a kernel failed, before the caller's array is touched
        np.copyto(out, staged.array)
        return out

    @reporting_faults
    def download_confidence(self, frame: DeviceFrame, out: Any) -> None:
        gpu, plane = self.gpu, frame.space.confidence
        if isinstance(out, np.ndarray):
            staged = frame.space.staged_confidence
            gpu.copy(plane, staged.on_host)
            gpu.synchronize()
            np.copyto(out, staged.array)
        else:
            target = gpu.borrow(out, np.float32)
            gpu.wait_for_caller()
            gpu.copy(plane, target)
            gpu.synchronize()

    @reporting_faults
    def errors(self, frame: DeviceFrame) -> tuple[float, float]:
        self.gpu.launch(
            "error_sums", (_LIST_BLOCKS,), (math.prod(_BLOCK),), frame.dense, frame.truth,
            math.prod(frame.space.shape), self._error_sums,
        )  # fmt: skip
        sums = self.gpu.read(self._error_sums, (_LIST_BLOCKS, 2), np.float64).sum(axis=0)
        return math.sqrt(sums[0] / frame.truth_count), float(sums[1] / frame.truth_count)

    @reporting_faults
    def synchronize(self) -> None:
        self.gpu.synchronize()

    def inspect(self, frame: DeviceFrame, what: Intermediate) -> NDArray[np.float32]:
        space, read = frame.space, self.gpu.read
        if what == "guide":
            return read(space.guide, (*space.shape, 4), np.float32)[..., :3]
        plane = {"trust": space.trust, "seed": space.seed, "interpolated": space.depth}
        image = read(plane[what], space.shape, np.float32)
        if what == "trust":  # written at the returns only
            image[read(frame.returns.depth, space.shape, np.float32) == 0] = 0
        return image

    def _filter(
        self, kernel: str, frame: DeviceFrame, inputs: tuple[Any, ...], bank: Bank, value_bytes: int,
        target: Buffer,
    ) -> None:  # fmt: skip
        table, halo, separable = tables.bank_table(bank)
        cells = _tile_cells(halo) + separable * (TILE_X + 2 * halo) * TILE_Y
        self.gpu.launch(
            kernel, tiles(frame.space.size, TILE_X, TILE_Y), _BLOCK, *inputs, *frame.space.size,
            self.table(kernel, table), len(bank), halo, separable, target,
            shared=value_bytes * cells,
        )  # fmt: skip

    def _quadrants(self, frame: DeviceFrame) -> QuadrantStages:
        """Made on first use, as smooth depth from the window seed needs none of it."""
        if frame.space.quadrants is None:
            frame.space.quadrants = QuadrantStages(self.gpu, frame.space)
        stages: QuadrantStages = frame.space.quadrants
        return stages

    def _place_earlier(self, frame: DeviceFrame, model: Model) -> tuple[Buffer, Buffer, Buffer]:
        if frame.earlier is NULL:
            return NULL, NULL, NULL
        m, (_, bits, sources) = model.memory, frame.space.earlier
        self.gpu.clear(bits)
        self.gpu.launch(
            "place_earlier", (_LIST_BLOCKS,), (math.prod(_BLOCK),), frame.earlier,
            self.table("ages", tables.trust_by_age(m)), frame.space.size[0], model.seed.near,
            model.seed.follow_slope, bits, sources,
        )  # fmt: skip
        spatial = tables.spatial_weights(m.reach, m.reach, m.width, m.width, model.seed.falloff)
        return bits, sources, self.table("earlier spatial", spatial)

    def _send(self, array: NDArray[Any]) -> Buffer:
        buffer = self.gpu.allocate(array.nbytes)
        self.gpu.copy(host_buffer(np.ascontiguousarray(array)), buffer)
        return buffer

    def table(self, name: str, values: NDArray[Any]) -> Buffer:
        """The table on the GPU, sent only when it has changed."""
        sent, buffer = self._tables.get(name, (np.empty(0), NULL))
        if sent is not values and not np.array_equal(sent, values):
            self._last_key = self._graph = None  # the graph relies on the old table
            if buffer.size < values.nbytes:
                buffer = self.gpu.allocate(values.nbytes)
            self.gpu.copy(host_buffer(np.ascontiguousarray(values)), buffer)
        self._tables[name] = values, buffer
        return buffer


def _packed(earlier: EarlierReturns) -> NDArray[np.int32]:
    count = np.array([len(earlier.pixel)], np.int32)
    fields = earlier.pixel, earlier.depth, earlier.age, earlier.slope
    return np.concatenate([count, *(field.view(np.int32) for field in fields)])
