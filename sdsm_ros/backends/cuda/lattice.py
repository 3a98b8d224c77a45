"""The quadrant seed's stages on a lattice. The kernels are in lattice.cu."""

from sdsm_ros.backends import tables
from sdsm_ros.backends.constants import LAB_PER_LEVEL
from sdsm_ros.backends.cuda.buffers import DeviceFrame
from sdsm_ros.backends.cuda.device import NULL, Device, tiles
from sdsm_ros.backends.cuda.quadrants import QuadrantStages
from sdsm_ros.backends.cuda.source import TILE_X, TILE_Y
from sdsm_ros.backends.cuda.stages import BLOCK
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Model
from sdsm_ros.model.lattice import on_lattice
from sdsm_ros.returns import AUTO_GAP


class LatticeStages(QuadrantStages):
    def __init__(
        self, gpu: Device, frame: DeviceFrame, model: Model, options: StageOptions
    ) -> None:
        super().__init__(gpu, frame, model, options)
        self.planes, self.sized = self.grid, on_lattice(model, self.step)
        self._colours, self._held = self.grid.named("colours", 4), self.grid.named("held", 4)
        self._return_colours = self.space.named("colours of returns", 16)

    def guide(self) -> None:
        rgb, size, grid = self.frame.rgb, self.space.size, self.grid
        self.gpu.per_pixel(
            "shrink", grid.size, rgb, *size, self.step, *grid.size, self._colours, self._held
        )
        self._first_bank(self._colours, 4)
        table = self.gpu.table("colours", tables.COLOUR_TABLE)
        self.per_return("colour_returns", rgb, table, *size, self._return_colours)

    def seed(self) -> None:
        self._make_sites(self._return_colours)
        self.grid.depth = self.grid.seed

    def amle(self) -> None:
        grid, width = self.grid, self.space.size[0]
        self.per_return("hold_sites", width, self.step, *grid.size, grid.seed, self._held)
        self._iterate(self._held, NULL)

    def output(self) -> None:
        gpu, space, grid, found, options = self.gpu, self.space, self.grid, self.found, self.options
        p, filtered, planes = self.model.quadrants, grid.named("dense", 4), grid.named("planes", 16)
        inputs = grid.depth, NULL, found.list, 0, self.surface
        self._filter("make_output", inputs, self.sized.depth_bank, 4, filtered)
        gpu.per_pixel(
            "describe_sites", grid.size, filtered, grid.named("confidence", 4), *grid.size,
            p.surface, planes,
        )  # fmt: skip
        results = self.frame.dense, space.confidence if options.confidence else NULL
        gpu.per_pixel(
            "expand", (space.size[0], grid.size[1]), planes, self._colours, self.step, *grid.size,
            self.frame.rgb, *space.size, found.list, p.guidance * LAB_PER_LEVEL, self.surface,
            options.sharp or options.max_gap_px == AUTO_GAP, *results,
        )  # fmt: skip
        self.per_return(
            "place_returns", found.depth, space.trust, self.own.usable, *space.size, self.surface,
            *results,
        )  # fmt: skip
        if options.max_gap_px > 0:
            gpu.launch(
                "blank_gaps", tiles(space.size, TILE_X, TILE_Y), BLOCK, found.bits, *space.size,
                options.max_gap_px, *results,
            )  # fmt: skip
