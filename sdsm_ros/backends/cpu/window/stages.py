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
from sdsm_ros.backends.finish import Finish
from sdsm_ros.confidence import estimate_confidence


class WindowStages(Stages):
    def seed(self) -> None:
        frame, model = self.frame, self.model
        p, memory, space = model.seed, model.memory, frame.space
        returns, earlier = frame.returns, frame.earlier_returns
        if p.follow_slope:
            self.run(
                measure_slopes, space.workers, *returns.arrays, p.reach_x, p.reach_y,
                model.prefilter.slope, p.follow_slope, *self._band_scratch(4 * p.reach_y),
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
        self.run(
            seed.make_seed, space.workers, bounds,
            ((*returns.arrays, p.reach_x, own), (*earlier.arrays, memory.reach, old)), space.guide,
            space.width, p.k, space.scratch("values", np.float32, (side // LANES + 1) * LANES),
            space.scratch("slots", np.intp, side),
            space.scratch("sums", np.float32, side, 2, space.stride), space.seed,
        )  # fmt: skip
        space.depth = space.seed

    def unramp(self) -> None:
        space, p = self.space, self.model.quadrants
        if not self.found.count:
            return
        planes = QuadrantStages(self.run, self.frame, self.model, Finish(drop_isolated=False))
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
