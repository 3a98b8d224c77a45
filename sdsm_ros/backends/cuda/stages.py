"""The stages that both kinds of seed share on a GPU: which kernels run, on what grid."""

import math

from sdsm_ros.backends import tables
from sdsm_ros.backends.cuda.buffers import DeviceFrame
from sdsm_ros.backends.cuda.device import NULL, Argument, Buffer, Device, tiles
from sdsm_ros.backends.cuda.source import BLOCK_Y, PYRAMID_TILE, TILE_X, TILE_Y
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Bank, Model

BLOCK = (TILE_X, BLOCK_Y)
_ONE_BLOCK_PIXELS = 8192  # a pyramid level small enough for one block
_AMLE_HALO = 4  # beyond this, redundant work in the halo costs more than another launch


def _tile_cells(halo: int) -> int:
    return (TILE_X + 2 * halo) * (TILE_Y + 2 * halo)


class Stages:
    surface = 0.0  # the share of a depth within which AMLE and the second bank stay; 0 is no limit

    def __init__(
        self, gpu: Device, frame: DeviceFrame, model: Model, options: StageOptions
    ) -> None:
        self.gpu, self.frame, self.model, self.options = gpu, frame, model, options
        self.space, self.found = frame.space, frame.returns
        self.planes, self.sized = frame.space, model  # what the banks, the fill and AMLE work on

    def per_return(self, kernel: str, *values: Argument) -> None:
        self.gpu.per_item(kernel, self.space.pixels // 16 + 1, self.found.list, *values)

    def returns(self) -> None:
        size, found = self.space.size, self.found
        self.gpu.clear(found.list.first(20))
        self.gpu.launch(
            "index_returns", tiles(size, 32 * TILE_X, BLOCK_Y), BLOCK, self.frame.sparse, *size,
            found.depth, found.bits, found.list,
        )  # fmt: skip

    def prefilter(self, steps: Buffer = NULL) -> None:
        p, space, found = self.model.prefilter, self.space, self.found
        self.per_return(
            "prefilter", found.depth, found.bits, *space.size, steps, p.reach_x, p.reach_y, p.sx,
            p.sy, p.t0, p.tr, p.slope, p.gain, p.threshold, p.hard, p.is_off, space.trust,
            space.named("hidden", 4),
        )  # fmt: skip

    def guide(self) -> None:
        self._first_bank(self.frame.rgb, 3)

    def _first_bank(self, rgb: Buffer, pixel_bytes: int) -> None:
        inputs = rgb, pixel_bytes, self.gpu.table("colours", tables.COLOUR_TABLE)
        self._filter("make_guide", inputs, self.sized.guide_bank, 12, self.planes.guide)

    def fill(self) -> None:
        space, sizes = self.planes, self.planes.level_sizes

        def level(index: int) -> tuple[Argument, ...]:
            cells = space.cells.after(8 * sum(w * h for w, h in sizes[1:index]))
            return NULL if index else space.seed, cells, *sizes[index]

        def move(kernel: str, index: int) -> None:
            grid = tiles(sizes[index], PYRAMID_TILE, PYRAMID_TILE)
            self.gpu.launch(kernel, grid, BLOCK, *level(index))

        top = 0
        while math.prod(sizes[top]) > _ONE_BLOCK_PIXELS:
            move("push_three", top)
            top += 3
        self.gpu.launch("push_and_pull_rest", (1,), (TILE_X, 16), *level(top))
        for index in range(top - 3, -1, -3):
            move("pull_three", index)

    def amle(self) -> None:
        self._iterate(self.found.depth, self.space.trust)

    def _iterate(self, known: Buffer, trust: Buffer) -> None:
        space, amle = self.planes, self.sized.amle
        fused = max(_AMLE_HALO // amle.radius, 1)
        for done in range(0, amle.iterations, fused):
            iterations = min(fused, amle.iterations - done)
            target = space.spare if space.depth is space.seed else space.seed
            self.gpu.launch(
                "amle_iterate", tiles(space.size, TILE_X, TILE_Y), BLOCK, space.depth, space.guide,
                known, trust, self.found.list, self.options.step or 1, self.sized.amle_margin,
                *space.size,
                amle.radius, iterations, amle.kc_kx, amle.aspect, amle.relax, amle.step == "steady",
                self.surface, target, shared=20 * _tile_cells(iterations * amle.radius),
            )  # fmt: skip
            space.depth = target

    def _filter(
        self,
        kernel: str,
        inputs: tuple[Argument, ...],
        bank: Bank,
        value_bytes: int,
        target: Buffer,
    ) -> None:
        table, halo, separable = tables.bank_table(bank)
        cells = _tile_cells(halo) + separable * (TILE_X + 2 * halo) * TILE_Y
        self.gpu.launch(
            kernel, tiles(self.planes.size, TILE_X, TILE_Y), BLOCK, *inputs, *self.planes.size,
            self.gpu.table(kernel, table), len(bank), halo, separable, target,
            shared=value_bytes * cells,
        )  # fmt: skip
