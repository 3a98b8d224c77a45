"""The quadrant seed's stages on a lattice. To the fill, AMLE and the banks it is a small frame."""

from functools import lru_cache

import numpy as np

from sdsm_ros.arrays import read_only
from sdsm_ros.backends import tables
from sdsm_ros.backends.cpu import expanding, listing, shrinking, silence, sites
from sdsm_ros.backends.cpu.buffers import HostFrame
from sdsm_ros.backends.cpu.quadrants import QuadrantStages
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.cpu.stages import Run, Stages
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Model
from sdsm_ros.model.lattice import on_lattice
from sdsm_ros.returns import AUTO_GAP

_UNWANTED = np.empty((0, 0), np.float32)


class LatticeStages(QuadrantStages):
    def __init__(self, run: Run, frame: HostFrame, model: Model, options: StageOptions) -> None:
        super().__init__(run, frame, model, options)
        self.surface = model.quadrants.surface * options.sharp
        grid, self._rgb = self.grid, frame.rgb.reshape(len(frame.rgb), -1)
        padded = grid.array("colours", np.uint8, grid.height + LANES, grid.width, 3)
        self._colours = padded[: grid.height]  # the last row is read in whole vectors too
        dense = grid.plane("dense")
        colours = read_only(self._colours, np.uint8)
        small = HostFrame(grid, colours, dense, dense, grid.returns, dense)
        self._small = Stages(run, small, on_lattice(model, self.step), options)
        self._small.surface = self.surface

    def guide(self) -> None:
        space, step, small, found, own = self.space, self.step, self._small, self.found, self.own
        sums = space.scratch("sums of bytes", np.uint16, 3 * space.width + 6)
        means = space.scratch("means of bytes", np.uint8, 3 * space.width)
        self.run(shrinking.shrink, space.workers, self._rgb, step, sums, means, self._colours)
        shrinking.colour_returns(
            found.cols, found.fields, found.count, self._rgb, own.in_order, own.slopes
        )
        first, last = found.rows_within(0)
        margin = small.model.amle_margin + small.model.amle.radius + 1
        top, bottom = first // step - margin, last // step + 1 + margin
        small.guide_rows(max(top, 0), min(bottom, self.grid.height))

    def seed(self) -> None:
        top, bottom = self._make_sites()
        self.sites[:top] = self.sites[bottom:] = 0
        if tables.site_rules(self.model.quadrants, self.options).outline:
            usual = tables.usual_gaps(self.space.spacings)
            silence.blank_silent(top, bottom, self.step, usual, self._colours, self.sites)
        sites.share_doubt(top, bottom, self.grid.width, self.sites)
        self.grid.seed[:] = self.sites[:-1, sites.DEPTH_PLANE]
        self.grid.depth = self.grid.seed

    def fill(self) -> None:
        self._small.fill()

    def amle(self) -> None:
        grid, held = self.grid, self.grid.plane("held")
        shrinking.hold_sites(self.found.starts, self.found.cols, self.step, grid.seed, held)
        grid.returns.read(read_only(held, np.float32))
        grid.returns.fields[listing.TRUST, : grid.returns.count] = 1
        self._small.amle()

    def _second_bank(self) -> None:
        space, found, step = self.space, self.found, self.step
        options, small = self.options, self._small
        small.found = found  # so that depth is clamped to the returns' range, not the sites'
        small._second_bank()
        sureness = space.plane("confidence") if options.confidence else _UNWANTED
        self.run(
            expanding.expand, space.workers, small.frame.dense,
            self.sites, self._colours, self._rgb, step,
            _phases(space.width, step), self.model.quadrants.guidance,
            self.model.quadrants.surface, self.surface,
            options.sharp or options.max_gap_px == AUTO_GAP, found.low, found.high,
            space.scratch("wide", np.float32, 2, expanding.PLANES, space.stride),
            space.scratch("spare", np.float32, expanding.PLANES, self.grid.stride + 4 * LANES),
            self.frame.dense, sureness,
        )  # fmt: skip
        expanding.place_returns(*found.arrays, self.surface, self.frame.dense, sureness)

    def confidence(self) -> None:
        """The output stage has written it already. Pixels that it masked later get 0."""
        if self.options.max_gap_px > 0 or not self.found.count:
            self.space.plane("confidence")[np.isnan(self.frame.dense)] = 0


@lru_cache(maxsize=4)
def _phases(width: int, step: int) -> Array:
    return (np.arange(width + LANES) % step).astype(np.float32) / np.float32(step)
