"""The order of the kernels that survey the returns, and that make the lattice's sites of them."""

import numpy as np

from sdsm_ros.backends import tables
from sdsm_ros.backends.cuda.buffers import DeviceFrame, Workspace
from sdsm_ros.backends.cuda.device import NULL, Argument, Buffer, Device, tiles
from sdsm_ros.backends.cuda.source import TILE_X
from sdsm_ros.backends.cuda.stages import Stages
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Model
from sdsm_ros.model.lattice import STEPS
from sdsm_ros.returns import AUTO_GAP

_WEIGHERS = 128  # threads a block: they need many registers


class QuadrantStages(Stages):
    def __init__(
        self, gpu: Device, frame: DeviceFrame, model: Model, options: StageOptions
    ) -> None:
        super().__init__(gpu, frame, model, options)
        self.own = self.space.survey
        self.surface, self.step = model.quadrants.surface * options.sharp, options.step or STEPS[0]
        self.steps = self.own.steps
        if options.spacings:
            self.steps = gpu.table("spacings", np.array(options.spacings, np.uint32))

    @property
    def grid(self) -> Workspace:
        return self.space.lattice(self.step)

    def survey(self) -> None:
        own, found, size, reach = self.own, self.found, self.space.size, self.model.quadrants.reach
        self.gpu.clear(own.cleared)
        self.per_return(
            "find_neighbours", found.bits, *size, reach, own.neighbours, own.usable, own.steps
        )
        if self.options.drop_isolated:
            self.per_return(
                "drop_isolated", found.depth, found.bits, own.neighbours, self.steps, *size, reach,
                own.usable,
            )  # fmt: skip

    def prefilter(self, steps: Buffer = NULL) -> None:
        super().prefilter(self.steps)

    def pick(self) -> tuple[Argument, ...]:
        """Describe the returns and find the candidates. Return what a `Site` is made from."""
        own, found, size, grid = self.own, self.found, self.space.size, self.grid
        described, reach = (own.neighbours, own.slopes), self.model.quadrants.reach
        self.per_return(
            "measure_slopes", found.depth, own.usable, *size, *described, self.space.trust
        )
        self.per_return("choose_slopes", own.usable, *described, *size, own.toward)
        run = max(reach // (2 * self.step), 8)  # a thread's first site may search the whole reach
        self.gpu.launch(
            "pick_candidates", tiles(grid.size, TILE_X, run), (TILE_X, 4), own.usable, found.list,
            *size, self.step, reach, run, picks := grid.named("picks", 16),
        )  # fmt: skip
        return picks, found.depth, own.toward, size[0], self.step, grid.size[0], grid.pixels

    def _make_sites(self, return_colours: Buffer) -> None:
        gpu, own, grid, model, p = self.gpu, self.own, self.grid, self.model, self.model.quadrants
        network = gpu.table("network", tables.network_weights(model.network, p.contrast, p.colour))
        sites, queue = grid.named("sites", 8), grid.named("queue", 4, 4)
        shared = (
            *self.pick(), tables.gate_of(p, self.options), self.steps,
            self.options.max_gap_px == AUTO_GAP, p.reach,
            model.sensor.focal_px, *tables.site_rules(p, self.options), sites, queue,
            own.neighbours, own.slopes,
        )  # fmt: skip
        gpu.clear(queue.first(4))
        gpu.per_item("gate_sites", grid.pixels, *shared, self.options.skips_far_sites)
        gpu.launch(
            "weigh_sites", (-(-grid.pixels // _WEIGHERS),), (_WEIGHERS,), *shared, network,
            self.space.named("hidden", 4), grid.guide, return_colours,
        )  # fmt: skip
        if tables.site_rules(p, self.options).outline:
            gpu.per_pixel(
                "blank_silent", grid.size, grid.named("picks", 16), self.steps, self.space.size[0],
                self.step, *grid.size, grid.named("colours", 4), sites,
            )  # fmt: skip
        made = grid.seed, grid.named("confidence", 4)
        gpu.per_pixel("share_doubt", grid.size, sites, *grid.size, *made)

    def confidence(self) -> None:
        """The seed and the output have left it."""
