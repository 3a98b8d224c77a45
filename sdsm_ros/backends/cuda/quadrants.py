"""The order of the quadrant seed's kernels, and the memory that only they use."""

from typing import Any

from sdsm_ros.backends.cuda.buffers import Returns, Workspace
from sdsm_ros.backends.cuda.device import NULL, Buffer, Device, tiles
from sdsm_ros.backends.cuda.source import TILE_X
from sdsm_ros.backends.finish import Finish
from sdsm_ros.model import Model
from sdsm_ros.returns import AUTO_GAP

_WEIGHERS = 128  # threads a block: they need many registers


class QuadrantStages:
    """For one frame size. Each step reads what the steps before it left."""

    def __init__(self, gpu: Device, space: Workspace) -> None:
        self._gpu, self._size = gpu, space.size
        self._lattice = tiles(space.size, 2, 2)
        self._count = count = self._lattice[0] * self._lattice[1]
        self.usable = space.bits()  # the returns that are not isolated
        self._steps = gpu.allocate(16)
        self._neighbours, self._slopes, self._toward = (space.plane(16) for _ in range(3))
        self._picks, self._sites = gpu.allocate(16 * count), gpu.allocate(8 * count)
        self._queue, self._shared = gpu.allocate(4 + 4 * count), gpu.allocate(8 * count)

    def survey(self, found: Returns, reach: int, drop_isolated: bool) -> None:
        gpu, size = self._gpu, self._size
        gpu.clear(self._steps)
        gpu.per_return(
            "find_neighbours", size, found.bits, *size, reach, self._neighbours, self.usable,
            self._steps,
        )  # fmt: skip
        if drop_isolated:
            gpu.per_return(
                "drop_isolated", size, found.depth, found.bits, self._neighbours, self._steps,
                *size, reach, self.usable,
            )  # fmt: skip

    def seed(
        self, space: Workspace, found: Returns, model: Model, finish: Finish, network: Buffer
    ) -> None:
        gpu, p, surface = self._gpu, model.quadrants, finish.surface(model)
        shared = (
            *self._pick(space, found, p.reach), p.gate,
            self._steps if finish.max_gap_px == AUTO_GAP else NULL, p.reach, model.sensor.focal_px,
            surface, p.agreement, self._sites, self._queue,
        )  # fmt: skip
        gpu.clear(self._queue.first(4))
        gpu.per_item("gate_sites", self._count, *shared)
        gpu.launch(
            "weigh_sites", (-(-self._count // _WEIGHERS),), (_WEIGHERS,), *shared, network,
            self._neighbours, self._slopes, space.hidden, space.guide,
        )  # fmt: skip
        gpu.per_item("share_doubt", self._count, self._sites, *self._size, self._shared)
        gpu.per_pixel(
            "upsample", self._size, self._shared, space.guide, *self._size, p.guidance, surface,
            space.seed, space.confidence,
        )  # fmt: skip

    def blank_ramps(self, space: Workspace, found: Returns, model: Model, dense: Buffer) -> None:
        sites = self._pick(space, found, model.quadrants.reach)
        self._gpu.per_item(
            "blank_ramps", self._count, *sites, model.quadrants.surface, space.trust, dense
        )

    def _pick(self, space: Workspace, found: Returns, reach: int) -> tuple[Any, ...]:
        """Describe the returns and find the candidates. Return what a `Site` is made from."""
        gpu, size, described = self._gpu, self._size, (self._neighbours, self._slopes)
        gpu.per_return(
            "measure_slopes", size, found.depth, found.bits, self.usable, *size, *described,
            space.trust,
        )  # fmt: skip
        gpu.per_return("choose_slopes", size, self.usable, *described, *size, self._toward)
        run = max(reach // 4, 8)  # a thread's first site may search the whole reach
        gpu.launch(
            "pick_candidates", tiles(self._lattice, TILE_X, run), (TILE_X, 4), self.usable,
            found.range, *size, reach, run, self._picks,
        )  # fmt: skip
        return self._picks, found.depth, self._toward, *size
