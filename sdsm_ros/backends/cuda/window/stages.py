"""The order of the window seed's kernels, which are in kernels/window/."""

from sdsm_ros.backends import tables
from sdsm_ros.backends.cuda.quadrants import QuadrantStages
from sdsm_ros.backends.cuda.stages import Stages
from sdsm_ros.backends.stage_options import StageOptions


class WindowStages(Stages):
    def seed(self) -> None:
        gpu, model, p, space, found = self.gpu, self.model, self.model.seed, self.space, self.found
        sources = space.named("sources", 16)
        self.per_return(
            "weigh_returns", found.depth, space.trust, found.bits, *space.size, p.reach_x,
            p.reach_y, p.near, p.follow_slope, model.prefilter.slope, sources,
        )  # fmt: skip
        spatial = tables.spatial_weights(p.reach_x, p.reach_y, p.wx, p.wy, p.falloff)
        gpu.per_pixel(
            "make_seed", space.size, space.guide, *space.size, p.k, found.bits, sources,
            gpu.table("spatial", spatial), p.reach_x, p.reach_y, space.seed,
        )  # fmt: skip
        space.depth = space.seed

    def output(self) -> None:
        inputs = self.space.depth, self.found.bits, self.found.list, self.options.max_gap_px, 0.0
        self._filter("make_output", inputs, self.model.depth_bank, 4, self.frame.dense)

    def unramp(self) -> None:
        planes = QuadrantStages(self.gpu, self.frame, self.model, StageOptions(drop_isolated=False))
        planes.survey()
        self.gpu.per_item(
            "blank_ramps", planes.grid.pixels, *planes.pick(), self.space.shape[0],
            self.model.quadrants.surface, self.space.trust, self.frame.dense,
        )  # fmt: skip

    def confidence(self) -> None:
        """It takes over two planes that are done with."""
        space, found, each, dense = self.space, self.found, self.gpu.per_item, self.frame.dense
        cells, coarse, size = space.named("sources", 16), space.spare, (found.list, *space.size)
        each("sum_cells", space.pixels, found.depth, *size, cells)
        each("judge_cells", space.pixels, cells, *size, coarse)
        each("spread_confidence", space.pixels, coarse, dense, *size, space.confidence)
