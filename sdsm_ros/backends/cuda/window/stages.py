"""The order of the window seed's kernels, which are in kernels/window/."""

from sdsm_ros.backends import tables
from sdsm_ros.backends.cuda.device import NULL, Buffer
from sdsm_ros.backends.cuda.quadrants import QuadrantStages
from sdsm_ros.backends.cuda.stages import Stages
from sdsm_ros.backends.finish import Finish

_MOST_EARLIER_THREADS = 16_384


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
            gpu.table("spatial", spatial), p.reach_x, p.reach_y, *self._place_earlier(),
            model.memory.reach, space.seed,
        )  # fmt: skip
        space.depth = space.seed

    def output(self) -> None:
        self._second_bank(NULL, NULL)

    def unramp(self) -> None:
        planes = QuadrantStages(self.gpu, self.frame, self.model, Finish(drop_isolated=False))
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

    def _place_earlier(self) -> tuple[Buffer, Buffer, Buffer]:
        if self.frame.earlier is NULL:
            return NULL, NULL, NULL
        gpu, p, m, (_, bits, sources) = (
            self.gpu,
            self.model.seed,
            self.model.memory,
            self.space.earlier,
        )
        gpu.clear(bits)
        gpu.per_item(
            "place_earlier", _MOST_EARLIER_THREADS, self.frame.earlier,
            gpu.table("ages", tables.trust_by_age(m)), self.space.size[0], p.near, p.follow_slope,
            bits, sources,
        )  # fmt: skip
        spatial = tables.spatial_weights(m.reach, m.reach, m.width, m.width, p.falloff)
        return bits, sources, gpu.table("earlier spatial", spatial)
