"""The stages that both kinds of seed share on the CPU."""

from collections.abc import Callable

import numpy as np

from sdsm_ros.backends import tables
from sdsm_ros.backends.constants import PREFILTER_SPACINGS
from sdsm_ros.backends.cpu import amle as interpolator
from sdsm_ros.backends.cpu import banks, listing, prefilter, pyramid
from sdsm_ros.backends.cpu.buffers import PIXELS_PER_THREAD, HostFrame
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Model

Run = Callable[..., None]  # a kernel, the number of workers, and the kernel's arguments
_WAVEFRONT_BYTES = 1 << 20  # the fused iterations' weights should stay in cache


class Stages:
    surface = 0.0  # the share of a depth within which AMLE and the second bank stay; 0 is no limit

    def __init__(self, run: Run, frame: HostFrame, model: Model, options: StageOptions) -> None:
        self.run, self.frame, self.model, self.options = run, frame, model, options
        self.space, self.found = frame.space, frame.returns

    def returns(self) -> None:
        self.found.read(self.frame.sparse)

    def guide(self) -> None:
        # No stage reads the guide in other rows, which on a road are mostly sky.
        self.guide_rows(*self.found.rows_within(self.model.amle_margin + self.model.amle.radius))

    def guide_rows(self, top: int, bottom: int) -> None:
        space, (table, radius, separable) = self.space, tables.bank_table(self.model.guide_bank)
        ring = space.scratch("lab", np.float32, 2 * radius + 1, 3, space.stride)
        self.run(
            banks.make_guide, space.workers, top, bottom, self.frame.rgb, ring, table, radius,
            separable, space.columns, space.row_starts, space.guide,
        )  # fmt: skip

    def prefilter(self) -> None:
        p, found = self.model.prefilter, self.found
        if p.is_off:
            found.fields[listing.TRUST, : found.count] = 1
            found.fields[listing.HIDDEN, : found.count] = 0
            return
        reach_x, reach_y = p.reach_x, p.reach_y
        if self.model.has_quadrant_seed:
            most = PREFILTER_SPACINGS * tables.spacing_of(self.space.spacings)
            reach_x, reach_y = min(reach_x, most), min(reach_y, most)
        self.run(
            prefilter.measure_hidden, self.space.workers, *found.arrays, reach_x, reach_y, p.sx,
            p.sy, p.t0, p.tr, p.slope, *self._band_scratch(2 * reach_y),
        )  # fmt: skip
        prefilter.judge(found.fields, found.count, p.gain, p.threshold, p.hard)

    def fill(self) -> None:
        space = self.space
        beyond_top = space.levels[-1][0][:0]
        coarser = [level for level, _ in space.levels[1:]] + [beyond_top]
        steps = []
        for (fine, width), coarse in zip(space.levels, coarser, strict=True):
            workers = min(len(fine) * width // (8 * PIXELS_PER_THREAD) or 1, space.workers)
            steps.append((fine, width, coarse, workers))
        for fine, width, coarse, workers in steps[:-1]:
            self.run(pyramid.halve, workers, fine, width, space.columns, coarse)
        for fine, width, coarse, workers in reversed(steps):
            self.run(pyramid.double_into_holes, workers, coarse, width, space.columns, fine)

    def amle(self) -> None:
        space, amle, radius = self.space, self.model.amle, self.model.amle.radius
        rows = self.found.rows_within(self.model.amle_margin)
        half = 2 * radius * (radius + 1)
        fused = max(_WAVEFRONT_BYTES // (4 * space.stride * half * radius), 3)
        for done in range(0, amle.iterations, fused):
            iterations = min(fused, amle.iterations - done)
            target = space.spare if space.depth is space.seed else space.seed
            self.run(
                interpolator.iterate, space.workers, space.depth, space.guide,
                *self.found.arrays, space.width, radius, amle.kc_kx, amle.aspect, amle.relax,
                amle.step == "steady", self.surface, *rows,
                space.scratch("weights", np.float32, iterations * radius + 1, half, space.stride),
                space.scratch("rings", np.float32, iterations - 1, 2 * radius + 1, space.stride),
                space.scratch("links", np.intp, 2 * half, 2), target,
            )  # fmt: skip
            space.depth = target

    def output(self) -> None:
        found, dense, gap = self.found, self.frame.dense, self.options.max_gap_px
        if not found.count:
            dense[:] = np.nan
            return
        self._second_bank()
        if gap > 0:
            listing.mask_gaps(found.starts, found.cols, gap, self.space.per_column, dense)

    def _second_bank(self) -> None:
        space, bank = self.space, tables.bank_table(self.model.depth_bank)
        self.run(
            banks.make_output, space.workers, space.depth, *bank, self.surface, self.found.low,
            self.found.high, space.columns, space.row_starts, self.frame.dense,
        )  # fmt: skip

    def _band_scratch(self, rows: int) -> tuple[Array, Array]:
        """Room to sort the returns of a band, and of that many more rows."""
        size = min((prefilter.BAND + rows) * self.space.width, len(self.found.cols)) + LANES
        return self.space.per_bucket, self.space.scratch("band", np.float32, 4, size)
