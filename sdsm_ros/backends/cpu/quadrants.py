"""The order of the kernels that survey the returns, and that make the lattice's sites of them."""

import numpy as np

from sdsm_ros.backends import tables
from sdsm_ros.backends.constants import LEFT, UP
from sdsm_ros.backends.cpu import candidates, network, records, sites, survey
from sdsm_ros.backends.cpu.buffers import SurveyMemory, Workspace
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.cpu.stages import Stages
from sdsm_ros.model.lattice import STEPS
from sdsm_ros.returns import AUTO_GAP


def picks_of(grid: Workspace) -> Array:
    """Each site's candidates, by row and quadrant."""
    return grid.array("picks", np.int32, grid.height, 4, -(-grid.width // LANES) * LANES)


class QuadrantStages(Stages):
    @property
    def own(self) -> SurveyMemory:
        return self.space.survey

    @property
    def step(self) -> int:
        return self.options.step or STEPS[0]

    @property
    def grid(self) -> Workspace:
        return self.space.lattice(self.step)

    @property
    def picks(self) -> Array:
        return picks_of(self.grid)

    @property
    def sites(self) -> Array:
        return self.grid.array("sites", np.float32, self.grid.height + 1, 3, self.grid.stride)

    def survey(self) -> None:
        space, own, count = self.space, self.own, self.found.count
        reach = self.model.quadrants.reach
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
        space.spacings = self.options.spacings or across + down
        if self.options.drop_isolated:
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

    def _seeded_within(self) -> tuple[int, int]:
        spacing, reach = tables.spacing_of(self.space.spacings), self.model.quadrants.reach
        return tables.seeded_within(spacing, reach, self.options.skips_far_sites)

    def rows_reached(self) -> tuple[int, int]:
        margin = min(self._seeded_within()[0], self.model.quadrants.reach // 2)
        return self.found.rows_within(margin)

    def _paths(self) -> network.Guide:
        """The guide as the network reads it, in the rows that a return may reach."""
        grid, step = self.grid, self.step
        first, last = self.rows_reached()
        colours = grid.array("paths", np.float32, grid.height, self.picks.shape[2], 4)
        records.interleave(first // step, -(-last // step), grid.guide, colours)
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
            p.reach, tables.gate_of(p, self.options), model.sensor.focal_px,
            tuple(tables.site_rules(p, self.options)),
            max(tables.usual_gaps(self.space.spacings)),
            tables.known_within(spacing, p.reach, self.options.max_gap_px == AUTO_GAP),
            self._seeded_within(), own.sheets, own.queues, own.places, self.sites,
        )  # fmt: skip
        return top, bottom

    def sheets(self, rows: Array, cols: Array) -> Array:
        """For fitting: what the seed knows of some sites, by site, name and quadrant.

        The last name holds how far the gate lets the network act, from 0 to 1.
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
