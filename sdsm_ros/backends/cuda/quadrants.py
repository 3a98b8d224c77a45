"""The order of the quadrant seed's kernels, and the memory that only they use."""

from typing import Any

from sdsm_ros.backends import tables
from sdsm_ros.backends.cuda.buffers import DeviceFrame, Workspace
from sdsm_ros.backends.cuda.device import NULL, Device, tiles
from sdsm_ros.backends.cuda.source import TILE_X
from sdsm_ros.backends.cuda.stages import Stages
from sdsm_ros.backends.finish import Finish
from sdsm_ros.model import Model
from sdsm_ros.returns import AUTO_GAP

_WEIGHERS = 128  # threads a block: they need many registers


class _Memory:
    def __init__(self, gpu: Device, space: Workspace) -> None:
        self.lattice = tiles(space.size, 2, 2)
        self.count = count = self.lattice[0] * self.lattice[1]
        self.usable = space.bits()  # the returns that are not isolated
        self.steps = gpu.allocate(16)
        self.neighbours, self.slopes, self.toward = (space.plane(16) for _ in range(3))
        self.picks, self.sites = gpu.allocate(16 * count), gpu.allocate(8 * count)
        self.queue, self.shared = gpu.allocate(4 + 4 * count), gpu.allocate(8 * count)


class QuadrantStages(Stages):
    def __init__(self, gpu: Device, frame: DeviceFrame, model: Model, finish: Finish) -> None:
        super().__init__(gpu, frame, model, finish)
        self.own = self.space.quadrants = self.space.quadrants or _Memory(gpu, self.space)
        self.surface = model.quadrants.surface * finish.sharp

    def survey(self) -> None:
        gpu, own, found, size = self.gpu, self.own, self.found, self.space.size
        reach = self.model.quadrants.reach
        gpu.clear(own.steps)
        gpu.per_return(
            "find_neighbours", size, found.bits, *size, reach, own.neighbours, own.usable, own.steps
        )
        if self.finish.drop_isolated:
            gpu.per_return(
                "drop_isolated", size, found.depth, found.bits, own.neighbours, own.steps, *size,
                reach, own.usable,
            )  # fmt: skip

    def pick(self) -> tuple[Any, ...]:
        """Describe the returns and find the candidates. Return what a `Site` is made from."""
        gpu, own, found, size = self.gpu, self.own, self.found, self.space.size
        described, reach = (own.neighbours, own.slopes), self.model.quadrants.reach
        gpu.per_return(
            "measure_slopes", size, found.depth, found.bits, own.usable, *size, *described,
            self.space.trust,
        )  # fmt: skip
        gpu.per_return("choose_slopes", size, own.usable, *described, *size, own.toward)
        run = max(reach // 4, 8)  # a thread's first site may search the whole reach
        gpu.launch(
            "pick_candidates", tiles(own.lattice, TILE_X, run), (TILE_X, 4), own.usable,
            found.range, *size, reach, run, own.picks,
        )  # fmt: skip
        return own.picks, found.depth, own.toward, *size

    def seed(self) -> None:
        gpu, own, space, model, p = self.gpu, self.own, self.space, self.model, self.model.quadrants
        network = gpu.table("network", tables.network_weights(model.network, p.contrast, p.colour))
        shared = (
            *self.pick(), p.gate, own.steps if self.finish.max_gap_px == AUTO_GAP else NULL,
            p.reach, model.sensor.focal_px, self.surface, p.agreement, own.sites, own.queue,
        )  # fmt: skip
        gpu.clear(own.queue.first(4))
        gpu.per_item("gate_sites", own.count, *shared)
        gpu.launch(
            "weigh_sites", (-(-own.count // _WEIGHERS),), (_WEIGHERS,), *shared, network,
            own.neighbours, own.slopes, space.hidden, space.guide,
        )  # fmt: skip
        gpu.per_item("share_doubt", own.count, own.sites, *space.size, own.shared)
        gpu.per_pixel(
            "upsample", space.size, own.shared, space.guide, *space.size, p.guidance, self.surface,
            space.seed, space.confidence,
        )  # fmt: skip
        space.depth = space.seed

    def output(self) -> None:
        self._second_bank(self.own.usable, self.space.confidence)

    def confidence(self) -> None:
        """The seed and the output have left it."""
