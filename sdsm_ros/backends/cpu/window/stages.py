"""The order of the window seed's kernels."""

from functools import lru_cache

import numpy as np

from sdsm_ros.backends import tables
from sdsm_ros.backends.cpu import listing
from sdsm_ros.backends.cpu.quadrants import QuadrantStages
from sdsm_ros.backends.cpu.rows import aligned_zeros
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.cpu.stages import Stages
from sdsm_ros.backends.cpu.window import ramps, seed
from sdsm_ros.backends.cpu.window.slopes import measure_slopes
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.confidence import estimate_confidence


class WindowStages(Stages):
    def seed(self) -> None:
        model, p, space, returns = self.model, self.model.seed, self.space, self.found
        if p.follow_slope:
            self.run(
                measure_slopes, space.workers, *returns.arrays, p.reach_x, p.reach_y,
                model.prefilter.slope, p.follow_slope, *self._band_scratch(4 * p.reach_y),
            )  # fmt: skip
        else:
            returns.fields[listing.SLOPE, : returns.count] = 0
        seed.weigh(returns.fields, returns.count, p.near, 0.0 if p.reach_x or p.reach_y else 0.5)
        side, shares = 2 * p.reach_y + 1, np.arange(space.workers + 1) / space.workers
        bounds = returns.starts.searchsorted(shares * returns.count)  # as many returns for each
        bounds[-1] = space.height
        self.run(
            seed.make_seed, space.workers, bounds, *returns.arrays, p.reach_x,
            _blocked_weights(p.reach_x, p.reach_y, p.wx, p.wy, p.falloff), space.guide,
            space.width, p.k, space.scratch("values", np.float32, (side // LANES + 1) * LANES),
            space.scratch("slots", np.intp, side),
            space.scratch("sums", np.float32, side, 2, space.stride), space.seed,
        )  # fmt: skip
        space.depth = space.seed

    def unramp(self) -> None:
        space, p = self.space, self.model.quadrants
        if not self.found.count:
            return
        planes = QuadrantStages(self.run, self.frame, self.model, StageOptions(drop_isolated=False))
        planes.survey()
        planes.pick(0, len(planes.picks))
        self.run(
            ramps.blank_ramps, space.workers, *self.found.arrays, planes.own.records,
            planes.picks, p.reach, p.surface, planes.own.sheets, space.columns,
            self.frame.dense,
        )  # fmt: skip

    def confidence(self) -> None:
        self.space.plane("confidence")[:] = estimate_confidence(self.frame.sparse, self.frame.dense)


@lru_cache(maxsize=8)
def _blocked_weights(reach_x: int, reach_y: int, wx: float, wy: float, falloff: float) -> Array:
    weights = tables.spatial_weights(reach_x, reach_y, wx, wy, falloff)
    blocks = aligned_zeros(-(-weights.shape[1] // LANES), len(weights), LANES)
    for index, block in enumerate(blocks):
        part = weights[:, index * LANES :][:, :LANES]
        block[:, : part.shape[1]] = part
    return blocks
