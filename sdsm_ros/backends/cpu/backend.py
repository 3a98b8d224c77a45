"""The stages on the CPU: each kernel runs once per worker thread."""

import os
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import read_only
from sdsm_ros.backends import tables
from sdsm_ros.backends.cpu import amle as interpolator
from sdsm_ros.backends.cpu import banks, listing, neighbours, pyramid, seed, sharp
from sdsm_ros.backends.cpu.buffers import HostFrame, ReturnList, Workspace
from sdsm_ros.backends.cpu.quadrants import QuadrantStages
from sdsm_ros.backends.cpu.rows import PAD, aligned_zeros
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.finish import Finish
from sdsm_ros.backends.interface import Intermediate
from sdsm_ros.confidence import estimate_confidence
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Model, Prefilter
from sdsm_ros.returns import AUTO_GAP, EarlierReturns, is_return

_NUMPY_ONLY = "the cpu back end takes NumPy arrays; CuPy arrays need backend cuda"
_MAX_AUTOMATIC_THREADS = 4  # more gain little on a frame, and a vehicle has other work
_PIXELS_PER_THREAD = 16_000  # below this, waking a thread costs more than it saves
_WAVEFRONT_BYTES = 1 << 20  # the fused iterations' weights should stay in cache


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class CpuBackend:
    name = "cpu"

    def __init__(self, threads: int = 0) -> None:
        self.threads = threads or min(usable_cores(), _MAX_AUTOMATIC_THREADS)
        self.device = f"{self.threads} CPU thread{'s' * (self.threads > 1)}"
        self._pools: dict[int, ThreadPoolExecutor] = {}  # by process: a fork has no threads
        self._space: Workspace | None = None
        self._kept_spaces: dict[tuple[int, int], Workspace] = {}

    def upload(self, rgb: Any, sparse: Any, earlier: EarlierReturns | None, out: Any) -> HostFrame:
        if not all(
            isinstance(a, np.ndarray) for a in (rgb, sparse, sparse if out is None else out)
        ):
            raise SdsmError(_NUMPY_ONLY)
        space = self._space
        if space is None or (space.height, space.width) != sparse.shape:
            space = self._space = self._new_space(*sparse.shape)
        dense = np.empty(sparse.shape, np.float32) if out is None else out
        rgb, sparse = read_only(rgb, np.uint8), read_only(sparse, np.float32)
        return HostFrame(space, rgb, sparse, earlier, dense, space.returns, space.earlier)

    def keep(self, rgb: Any, sparse: Any, truth: Any, earlier: EarlierReturns | None) -> HostFrame:
        height, width = sparse.shape
        if (height, width) not in self._kept_spaces:
            self._kept_spaces[height, width] = self._new_space(height, width)
        space = self._kept_spaces[height, width]
        rgb, sparse = read_only(rgb, np.uint8), read_only(sparse, np.float32)
        dense = np.empty((height, width), np.float32)
        frame = HostFrame(
            space, rgb, sparse, earlier, dense, ReturnList(height), ReturnList(height)
        )
        self.returns(frame)
        frame.lab = aligned_zeros(1, height, 3, space.stride)
        banks.to_lab(rgb, frame.lab[0])
        pixel = np.flatnonzero(is_return(truth)).astype(np.int32)
        frame.truth = pixel, truth.ravel()[pixel].astype(np.float32)
        return frame

    def replay(self, key: Hashable, stages: Callable[[], None]) -> None:
        stages()

    def returns(self, frame: HostFrame) -> None:
        if frame.lab is None:
            frame.returns.read(frame.sparse)
            frame.earlier_returns.read_earlier(frame.earlier, frame.space.width)

    def survey(self, frame: HostFrame, reach: int, drop_isolated: bool) -> None:
        self.quadrants(frame).survey(frame, reach, drop_isolated)

    def guide(self, frame: HostFrame, model: Model) -> None:
        space, is_ring = frame.space, frame.lab is None
        table, radius, separable = tables.bank_table(model.guide_bank)
        ring = space.scratch("lab", np.float32, 2 * radius + 1, 3, space.stride)
        # No stage reads the guide in other rows, which on a road are mostly sky.
        top, bottom = frame.returns.rows_within(model.amle_margin + model.amle.radius)
        if frame.earlier is not None:
            first, last = frame.earlier_returns.rows_within(model.memory.reach)
            top, bottom = min(top, first), max(bottom, last)
        self._run(
            banks.make_guide, space.workers, top, bottom, frame.rgb, ring if is_ring else frame.lab,
            is_ring, table, radius, separable, space.columns, space.row_starts, space.guide,
        )  # fmt: skip

    def prefilter(self, frame: HostFrame, prefilter: Prefilter) -> None:
        p, returns = prefilter, frame.returns
        if p.is_off:
            returns.fields[listing.TRUST, : returns.count] = 1
            returns.fields[listing.HIDDEN, : returns.count] = 0
            return
        self._run(
            neighbours.measure_hidden, frame.space.workers, *returns.arrays, p.reach_x, p.reach_y,
            p.sx, p.sy, p.t0, p.tr, p.slope, *_band_scratch(frame, neighbours.BAND + 2 * p.reach_y),
        )  # fmt: skip
        neighbours.judge(returns.fields, returns.count, p.gain, p.threshold, p.hard)

    def seed(self, frame: HostFrame, model: Model) -> None:
        p, memory, space = model.seed, model.memory, frame.space
        returns, earlier = frame.returns, frame.earlier_returns
        if p.follow_slope:
            self._run(
                neighbours.measure_slopes, space.workers, *returns.arrays, p.reach_x, p.reach_y,
                model.prefilter.slope, p.follow_slope,
                *_band_scratch(frame, neighbours.BAND + 4 * p.reach_y),
            )  # fmt: skip
        else:
            returns.fields[listing.SLOPE, : returns.count] = 0
        seed.weigh(returns.fields, returns.count, p.near, 0.0 if p.reach_x or p.reach_y else 0.5)
        if frame.earlier is not None:
            trust = earlier.fields[listing.TRUST, : earlier.count]
            tables.trust_by_age(memory).take(frame.earlier.age, out=trust, mode="clip")
            slopes = earlier.fields[listing.SLOPE, : earlier.count]
            np.multiply(frame.earlier.slope, np.float32(p.follow_slope), out=slopes)
            seed.weigh(earlier.fields, earlier.count, p.near, 0.0)
        own = _blocked_weights(p.reach_x, p.reach_y, p.wx, p.wy, p.falloff)
        old = _blocked_weights(memory.reach, memory.reach, memory.width, memory.width, p.falloff)
        side = 2 * max(p.reach_y, memory.reach) + 1
        work = returns.starts + earlier.starts * (old.size / own.size)
        bounds = work.searchsorted(np.arange(space.workers + 1) * (work[-1] / space.workers))
        bounds[-1] = space.height
        self._run(
            seed.make_seed, space.workers, bounds,
            ((*returns.arrays, p.reach_x, own), (*earlier.arrays, memory.reach, old)), space.guide,
            space.width, p.k, space.scratch("values", np.float32, (side // LANES + 1) * LANES),
            space.scratch("slots", np.intp, side),
            space.scratch("sums", np.float32, side, 2, space.stride), space.seed,
        )  # fmt: skip
        space.depth = space.seed

    def quadrant_seed(self, frame: HostFrame, model: Model, finish: Finish) -> None:
        self.quadrants(frame).seed(frame, model, finish)
        frame.space.depth = frame.space.seed

    def fill(self, frame: HostFrame) -> None:
        space = frame.space
        beyond_top = space.levels[-1][0][:0]
        coarser = [level for level, _ in space.levels[1:]] + [beyond_top]
        steps = [
            (fine, width, coarse, self._workers(len(fine) * width // 8))
            for (fine, width), coarse in zip(space.levels, coarser, strict=True)
        ]
        for fine, width, coarse, workers in steps[:-1]:
            self._run(pyramid.halve, workers, fine, width, space.columns, coarse)
        for fine, width, coarse, workers in reversed(steps):
            self._run(pyramid.double_into_holes, workers, coarse, width, space.columns, fine)

    def amle(self, frame: HostFrame, model: Model, finish: Finish) -> None:
        space, amle, radius = frame.space, model.amle, model.amle.radius
        rows = frame.returns.rows_within(model.amle_margin)
        half = 2 * radius * (radius + 1)
        fused = max(_WAVEFRONT_BYTES // (4 * space.stride * half * radius), 3)
        for done in range(0, amle.iterations, fused):
            iterations = min(fused, amle.iterations - done)
            target = space.spare if space.depth is space.seed else space.seed
            self._run(
                interpolator.iterate, space.workers, space.depth, space.guide,
                *frame.returns.arrays, space.width, radius, amle.kc_kx, amle.aspect, amle.relax,
                amle.step == "steady", finish.surface(model), *rows,
                space.scratch("weights", np.float32, iterations * radius + 1, half, space.stride),
                space.scratch("rings", np.float32, iterations - 1, 2 * radius + 1, space.stride),
                space.scratch("links", np.intp, 2 * half, 2), target,
            )  # fmt: skip
            space.depth = target

    def output(self, frame: HostFrame, model: Model, finish: Finish) -> None:

        space, returns = frame.space, frame.returns
        if not returns.count:
            frame.dense[:] = np.nan
            return
        if finish.surface(model):
            self.quadrants(frame).sharp_output(frame, model)
        else:
            self._run(
                banks.make_output, space.workers, space.depth, *tables.bank_table(model.depth_bank),
                returns.low, returns.high, space.columns, space.row_starts, frame.dense,
            )  # fmt: skip
            if finish.sharp:
                self.quadrants(frame).blank_ramps(frame, model)
            elif finish.max_gap_px == AUTO_GAP:
                sharp.blank_unknown(self.quadrants(frame).confidence, frame.dense)
        if finish.max_gap_px > 0:
            starts, cols, _ = returns.arrays
            listing.mask_gaps(starts, cols, finish.max_gap_px, space.per_column, frame.dense)

    def sharpen(self, rgb: Any, sparse: Any, dense: Array, model: Model) -> None:
        """Make a window seed's smooth depth sharp in place, with no second completion."""
        frame = self.upload(rgb, sparse, None, dense)
        self.returns(frame)
        if frame.returns.count:
            self.survey(frame, model.quadrants.reach, False)
            self.prefilter(frame, model.prefilter)
            self.quadrants(frame).blank_ramps(frame, model)

    def download(self, frame: HostFrame) -> Array:
        return frame.dense

    def estimate_confidence(self, frame: HostFrame) -> None:

        frame.confidence = estimate_confidence(frame.sparse, frame.dense)

    def download_confidence(self, frame: HostFrame, out: Any) -> None:
        if not isinstance(out, np.ndarray):
            raise SdsmError(_NUMPY_ONLY)
        if frame.confidence is None:
            sharp.copy_confidence(self.quadrants(frame).confidence, frame.dense, out)
        else:
            out[:] = frame.confidence

    def quadrants(self, frame: HostFrame) -> QuadrantStages:
        """Made on first use, as smooth depth from the window seed needs none of it."""
        if frame.space.quadrants is None:
            frame.space.quadrants = QuadrantStages(frame.space, self._run)
        stages: QuadrantStages = frame.space.quadrants
        return stages

    def errors(self, frame: HostFrame) -> tuple[float, float]:
        squares, magnitudes = listing.error_sums(frame.dense.ravel(), *frame.truth)
        count = len(frame.truth[0])
        return (squares / count) ** 0.5, magnitudes / count

    def synchronize(self) -> None:
        """Every stage has finished when it returns."""

    def inspect(self, frame: HostFrame, what: Intermediate) -> NDArray[np.float32]:
        space, returns = frame.space, frame.returns
        if what == "trust":
            image = np.zeros((space.height, space.width), np.float32)
            image[is_return(frame.sparse)] = returns.fields[listing.TRUST, : returns.count]
            return image
        planes = {"guide": space.guide, "seed": space.seed, "interpolated": space.depth}[what]
        return np.moveaxis(planes[..., PAD : PAD + space.width], -1, 1).copy()

    def _workers(self, pixels: int) -> int:
        return min(self.threads, max(pixels // _PIXELS_PER_THREAD, 1))

    def _new_space(self, height: int, width: int) -> Workspace:
        return Workspace(height, width, self._workers(height * width))

    def _run(self, kernel: Callable[..., None], workers: int, *arguments: Any) -> None:
        if (pool := self._pools.get(os.getpid())) is None:
            pool = ThreadPoolExecutor(max(self.threads - 1, 1), "sdsm")
            self._pools = {os.getpid(): pool}
        others = [pool.submit(kernel, w, workers, *arguments) for w in range(1, workers)]
        try:
            kernel(0, workers, *arguments)
            for other in others:
                other.result()
        except BaseException:
            wait(others)  # they must not write into the next frame's buffers
            raise


def _band_scratch(frame: HostFrame, rows: int) -> tuple[Array, Array]:
    """Room to sort the returns of that many rows."""
    space = frame.space
    size = min(rows * space.width, len(frame.returns.cols)) + LANES
    return space.per_bucket, space.scratch("band", np.float32, 4, size)


@lru_cache(maxsize=8)
def _blocked_weights(reach_x: int, reach_y: int, wx: float, wy: float, falloff: float) -> Array:
    weights = tables.spatial_weights(reach_x, reach_y, wx, wy, falloff)
    blocks = aligned_zeros(-(-weights.shape[1] // LANES), len(weights), LANES)
    for index, block in enumerate(blocks):
        part = weights[:, index * LANES :][:, :LANES]
        block[:, : part.shape[1]] = part
    return blocks
