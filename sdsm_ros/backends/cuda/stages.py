"""The stages that both kinds of seed share on a GPU: which kernels run, on what grid."""

import math
from typing import Any

from sdsm_ros.backends import tables
from sdsm_ros.backends.cuda.buffers import DeviceFrame
from sdsm_ros.backends.cuda.device import NULL, Buffer, Device, tiles
from sdsm_ros.backends.cuda.source import BLOCK_Y, PYRAMID_TILE, TILE_X, TILE_Y
from sdsm_ros.backends.finish import Finish
from sdsm_ros.model import Bank, Model

_BLOCK = (TILE_X, BLOCK_Y)
_ONE_BLOCK_PIXELS = 8192  # a pyramid level small enough for one block
_AMLE_HALO = 4  # beyond this, redundant work in the halo costs more than another launch


def _tile_cells(halo: int) -> int:
    return (TILE_X + 2 * halo) * (TILE_Y + 2 * halo)


def index_returns(gpu: Device, frame: DeviceFrame) -> None:
    size, found = frame.space.size, frame.returns
    gpu.clear(found.range)
    gpu.per_pixel("index_returns", size, frame.sparse, *size, found.depth, found.bits, found.range)


class Stages:
    surface = 0.0  # the share of a depth within which AMLE and the second bank stay; 0 is no limit

    def __init__(self, gpu: Device, frame: DeviceFrame, model: Model, finish: Finish) -> None:
        self.gpu, self.frame, self.model, self.finish = gpu, frame, model, finish
        self.space, self.found = frame.space, frame.returns

    def returns(self) -> None:
        if self.frame.sparse is not NULL:
            index_returns(self.gpu, self.frame)

    def guide(self) -> None:
        inputs = self.frame.rgb, self.gpu.table("colours", tables.COLOUR_TABLE)
        self._filter("make_guide", inputs, self.model.guide_bank, 12, self.space.guide)

    def prefilter(self) -> None:
        p, space, found = self.model.prefilter, self.space, self.found
        self.gpu.per_return(
            "prefilter", space.size, found.depth, found.bits,
            *space.size, p.reach_x, p.reach_y, p.sx, p.sy, p.t0, p.tr, p.slope, p.gain, p.threshold,
            p.hard, p.is_off, space.trust, space.hidden,
        )  # fmt: skip

    def fill(self) -> None:
        space, sizes = self.space, self.space.level_sizes

        def level(index: int) -> tuple[Any, ...]:
            cells = space.cells.after(8 * sum(w * h for w, h in sizes[1:index]))
            return NULL if index else space.seed, cells, *sizes[index]

        def move(kernel: str, index: int) -> None:
            grid = tiles(sizes[index], PYRAMID_TILE, PYRAMID_TILE)
            self.gpu.launch(kernel, grid, _BLOCK, *level(index))

        top = 0
        while math.prod(sizes[top]) > _ONE_BLOCK_PIXELS:
            move("push_three", top)
            top += 3
        self.gpu.launch("push_and_pull_rest", (1,), (TILE_X, 16), *level(top))
        for index in range(top - 3, -1, -3):
            move("pull_three", index)

    def amle(self) -> None:
        space, amle, found = self.space, self.model.amle, self.found
        fused = max(_AMLE_HALO // amle.radius, 1)
        for done in range(0, amle.iterations, fused):
            iterations = min(fused, amle.iterations - done)
            target = space.spare if space.depth is space.seed else space.seed
            self.gpu.launch(
                "amle_iterate", tiles(space.size, TILE_X, TILE_Y), _BLOCK, space.depth, space.guide,
                found.depth, space.trust, found.range, self.model.amle_margin, *space.size,
                amle.radius, iterations, amle.kc_kx, amle.aspect, amle.relax, amle.step == "steady",
                self.surface, target, shared=20 * _tile_cells(iterations * amle.radius),
            )  # fmt: skip
            space.depth = target

    def _second_bank(self, usable: Buffer, confidence: Buffer) -> None:
        space, found = self.space, self.found
        inputs = (
            space.depth, found.depth, space.trust, found.bits, found.range, self.finish.max_gap_px,
            self.surface, usable, confidence,
        )  # fmt: skip
        self._filter("make_output", inputs, self.model.depth_bank, 4, self.frame.dense)

    def _filter(
        self, kernel: str, inputs: tuple[Any, ...], bank: Bank, value_bytes: int, target: Buffer
    ) -> None:
        table, halo, separable = tables.bank_table(bank)
        cells = _tile_cells(halo) + separable * (TILE_X + 2 * halo) * TILE_Y
        self.gpu.launch(
            kernel, tiles(self.space.size, TILE_X, TILE_Y), _BLOCK, *inputs, *self.space.size,
            self.gpu.table(kernel, table), len(bank), halo, separable, target,
            shared=value_bytes * cells,
        )  # fmt: skip
