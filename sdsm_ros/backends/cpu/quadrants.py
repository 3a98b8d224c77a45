"""The order of the quadrant seed's kernels, and the memory that only they use."""

import numpy as np

from sdsm_ros.backends import tables
from sdsm_ros.backends.constants import LEFT, UP
from sdsm_ros.backends.cpu import candidates, network, records, sharp, sites, survey, upsampling
from sdsm_ros.backends.cpu.buffers import HostFrame, Workspace
from sdsm_ros.backends.cpu.rows import aligned_zeros
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.cpu.stages import Run, Stages
from sdsm_ros.backends.finish import Finish
from sdsm_ros.model import Model
from sdsm_ros.returns import AUTO_GAP


class _Memory:
    def __init__(self, space: Workspace) -> None:
        self.ranks = np.zeros((space.height, space.width // 64 + 1, 2), np.int64)
        self.sheets = aligned_zeros(space.workers, network.SHEET)
        self.queues = np.zeros((space.workers, 4, LANES), np.int32)
        self.places = aligned_zeros(space.workers, 4, LANES)
        self.reserve(0)

    def reserve(self, returns: int) -> None:
        size = returns + 2 * LANES
        self.neighbours = np.zeros((4, size), np.int32)
        self.in_order = np.arange(size, dtype=np.int32)
        self.records, self.slopes = aligned_zeros(2, size, LANES)


def picks_of(grid: Workspace) -> Array:
    """Each site's candidates, by row and quadrant."""
    return grid.array("picks", np.int32, grid.height, 4, -(-grid.width // LANES) * LANES)


class QuadrantStages(Stages):
    def __init__(self, run: Run, frame: HostFrame, model: Model, finish: Finish) -> None:
        super().__init__(run, frame, model, finish)
        self.own = self.space.quadrants = self.space.quadrants or _Memory(self.space)
        self.surface = model.quadrants.surface * finish.sharp
        self.step = finish.step or 2
        self.grid = grid = self.space.lattice(self.step)
        self.picks = picks_of(grid)
        self.sites = grid.array("sites", np.float32, grid.height + 1, 3, grid.stride)

    @property
    def _sureness(self) -> Array:
        """The seed's confidence at each pixel, where there is no lattice."""
        return self.space.array("sureness", np.float32, self.space.height, self.space.stride)

    def survey(self) -> None:
        space, own, count, reach = (
            self.space,
            self.own,
            self.found.count,
            self.model.quadrants.reach,
        )
        starts, cols, fields = self.found.arrays
        if count + 2 * LANES > len(own.records):
            own.reserve(count + count // 4)
        survey.rank_returns(starts, cols, fields, own.ranks)
        self.run(
            survey.find_neighbours, space.workers, starts, cols, own.ranks, space.width, reach,
            own.neighbours,
        )  # fmt: skip
        across, down = (
            survey.sum_steps(cols, fields, own.neighbours, count, c) for c in (LEFT, UP)
        )
        space.spacings = self.finish.spacings or across + down
        if self.finish.drop_isolated:
            spacing = tables.spacing_of(space.spacings)
            survey.mark_isolated(
                cols, fields, own.ranks, own.neighbours, count, space.width, reach, spacing
            )

    def pick(self, top: int, bottom: int) -> None:
        """Describe the returns, and find the candidates of the site rows from top to bottom."""
        space, own, found = self.space, self.own, self.found
        records.describe(
            found.cols, found.fields, own.neighbours, found.count, own.in_order, own.slopes,
            own.records,
        )  # fmt: skip
        self.run(
            candidates.pick, min(space.workers, 2), *found.arrays, space.width, self.step, top,
            bottom, self.grid.array("keys", np.int64, 2, 2, self.grid.width + 2), self.picks,
        )  # fmt: skip

    def guide(self) -> None:
        super().guide()
        found = self.found
        records.take_colours(
            found.cols, found.fields, found.count, self.space.guide, self.own.slopes
        )

    def seed(self) -> None:
        space, p = self.space, self.model.quadrants
        self.run(
            upsampling.upsample, space.workers, *self._make_sites(), self.sites, space.guide,
            space.width, p.guidance, self.finish.sharp, p.surface, space.seed, self._sureness,
        )  # fmt: skip
        space.depth = space.seed

    def _seeded_within(self) -> tuple[int, int]:
        spacing = tables.spacing_of(self.space.spacings)
        return tables.seeded_within(
            spacing, self.model.quadrants.reach, self.finish.skips_far_sites
        )

    def rows_reached(self) -> tuple[int, int]:
        return self.found.rows_within(
            min(self._seeded_within()[0], self.model.quadrants.reach // 2)
        )

    def _paths(self) -> network.Guide:
        """The guide as the network reads it, in the rows that a return may reach."""
        space, step = (self.grid, self.step) if self.finish.step else (self.space, 1)
        first, last = self.rows_reached()
        colours = space.array(
            "paths", np.float32, space.height, -(-space.width // LANES) * LANES, 4
        )
        records.interleave(first // step, -(-last // step), space.guide, colours)
        return colours, step

    def _make_sites(self) -> tuple[int, int]:
        """Return the rows of sites that a return may reach. No other is written."""
        own, model, p, step = self.own, self.model, self.model.quadrants, self.step
        first, last = self.rows_reached()
        top, bottom = -(-first // step), -(-max(last, first) // step)
        spacing = tables.spacing_of(self.space.spacings)
        self.pick(top, bottom)
        self.run(
            sites.make_sites, self.space.workers, step, top, bottom, own.records, own.slopes,
            self.picks, self._paths(), tables.network_weights(model.network, p.contrast, p.colour),
            p.reach, p.gate, model.sensor.focal_px, tuple(tables.site_rules(p, self.finish)),
            tables.enclosed_within(spacing),
            tables.known_within(spacing, p.reach, self.finish.max_gap_px == AUTO_GAP),
            self._seeded_within(), own.sheets, own.queues, own.places, self.sites,
        )  # fmt: skip
        upsampling.share_doubt(top, bottom, self.grid.width, self.sites)
        return top, bottom

    def confidence(self) -> None:
        sharp.copy_confidence(self._sureness, self.frame.dense, self.space.plane("confidence"))

    def _second_bank(self) -> None:
        super()._second_bank()
        if self.finish.sharp or self.finish.max_gap_px == AUTO_GAP:
            sharp.blank_unknown(self._sureness, self.frame.dense)
        if self.finish.sharp:
            sharp.keep_returns(*self.found.arrays, self.surface, self.frame.dense, self._sureness)

    def sheets(self, rows: Array, cols: Array) -> Array:
        """For fitting: what the seed knows of some sites, by site, name and quadrant.

        The last name is the gate's opening.
        """
        own, model, p = self.own, self.model, self.model.quadrants
        self.pick(0, len(self.picks))
        sheet, places, count, paths = own.sheets[0], own.places[0], len(rows), self._paths()
        weights = tables.network_weights(model.network, p.contrast, p.colour)
        rows, cols = (np.resize(a, (-(-count // LANES), LANES)) for a in (rows, cols))
        queues = np.ascontiguousarray(
            self.picks[rows // self.step, :, cols // self.step].transpose(0, 2, 1)
        )
        names = sheet.reshape(-1, 4, LANES)[: network.FIRST_OUTPUT + 1]
        found = np.empty((len(rows), *names.shape), np.float32)
        for batch, queue in enumerate(queues):
            places[0], places[1] = cols[batch], rows[batch]
            sites.weigh_queued(
                own.records, own.slopes, queue, places, paths, weights, p.reach,
                p.gate, model.sensor.focal_px, sheet,
            )  # fmt: skip
            found[batch], found[batch, -1] = names, places[3]
        return found.transpose(0, 3, 1, 2).reshape(-1, len(names), 4)[:count]
