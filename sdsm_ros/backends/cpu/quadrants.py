"""The order of the quadrant seed's kernels, and the memory that only they use."""

import numpy as np

from sdsm_ros.backends import tables
from sdsm_ros.backends.cpu import candidates, network, records, sharp, sites, survey, upsampling
from sdsm_ros.backends.cpu.buffers import HostFrame, Workspace
from sdsm_ros.backends.cpu.rows import aligned_zeros, stride_for
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.cpu.stages import Run, Stages
from sdsm_ros.backends.finish import Finish
from sdsm_ros.model import Model
from sdsm_ros.returns import AUTO_GAP


class _Memory:
    def __init__(self, space: Workspace) -> None:
        rows, count = (space.height + 1) // 2, (space.width + 1) // 2
        self.ranks = np.zeros((space.height, space.width // 64 + 1, 2), np.int64)
        self.keys = np.zeros((2, 2, count + 2), np.int64)
        self.picks = np.zeros((rows, 4, -(-count // LANES) * LANES), np.int32)
        self.sites = aligned_zeros(rows + 1, 3, stride_for(count))
        self.sheets = aligned_zeros(space.workers, network.SHEET)
        self.queues = np.zeros((space.workers, 4, LANES), np.int32)
        self.places = aligned_zeros(space.workers, 4, LANES)
        self.confidence = aligned_zeros(space.height, space.stride)
        self.spacing = 0
        self.reserve(0)

    def reserve(self, returns: int) -> None:
        size = returns + 2 * LANES
        self.neighbours = np.zeros((4, size), np.int32)
        self.in_order = np.arange(size, dtype=np.int32)
        self.records, self.slopes = aligned_zeros(2, size, LANES)


class QuadrantStages(Stages):
    def __init__(self, run: Run, frame: HostFrame, model: Model, finish: Finish) -> None:
        super().__init__(run, frame, model, finish)
        self.own = self.space.quadrants = self.space.quadrants or _Memory(self.space)
        self.surface = model.quadrants.surface * finish.sharp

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
        own.spacing = survey.measure_spacing(cols, fields, own.neighbours, count)
        if self.finish.drop_isolated:
            survey.mark_isolated(
                cols, fields, own.ranks, own.neighbours, count, space.width, reach, own.spacing
            )

    def pick(self, top: int, bottom: int) -> None:
        """Describe the returns, and find the candidates of the site rows from top to bottom."""
        space, own, found = self.space, self.own, self.found
        records.describe(
            found.cols, found.fields, own.neighbours, found.count, own.in_order, own.slopes,
            own.records,
        )  # fmt: skip
        self.run(
            candidates.pick, min(space.workers, 2), *found.arrays, space.width, top, bottom,
            own.keys, own.picks,
        )  # fmt: skip

    def seed(self) -> None:
        space, own, model, p = self.space, self.own, self.model, self.model.quadrants
        first, last = self.found.rows_within(p.reach // 2)
        top, bottom = (first + 1) // 2, (max(last, first) + 1) // 2
        self.pick(top, bottom)
        self.run(
            sites.make_sites, space.workers, top, bottom, own.records, own.slopes, own.picks,
            space.guide, tables.network_weights(model.network, p.contrast, p.colour), p.reach,
            p.gate, model.sensor.focal_px, self.finish.sharp, p.surface, p.agreement,
            *tables.known_within(own.spacing, p.reach, self.finish.max_gap_px), own.sheets,
            own.queues, own.places, own.sites,
        )  # fmt: skip
        upsampling.share_doubt(top, bottom, (space.width + 1) // 2, own.sites)
        self.run(
            upsampling.upsample, space.workers, top, bottom, own.sites, space.guide, space.width,
            p.guidance, self.finish.sharp, p.surface, space.seed, own.confidence,
        )  # fmt: skip
        space.depth = space.seed

    def confidence(self) -> None:
        sharp.copy_confidence(self.own.confidence, self.frame.dense, self.space.plane("confidence"))

    def _second_bank(self) -> None:
        super()._second_bank()
        if self.finish.sharp or self.finish.max_gap_px == AUTO_GAP:
            sharp.blank_unknown(self.own.confidence, self.frame.dense)
        if self.finish.sharp:
            sharp.keep_returns(
                *self.found.arrays, self.surface, self.frame.dense, self.own.confidence
            )

    def sheets(self, rows: Array, cols: Array) -> Array:
        """For fitting: what the seed knows of some sites, by site, name and quadrant.

        The last name is the gate's opening.
        """
        own, model, p = self.own, self.model, self.model.quadrants
        self.pick(0, len(own.picks))
        sheet, places, count = own.sheets[0], own.places[0], len(rows)
        weights = tables.network_weights(model.network, p.contrast, p.colour)
        rows, cols = (np.resize(a, (-(-count // LANES), LANES)) for a in (rows, cols))
        queues = np.ascontiguousarray(own.picks[rows // 2, :, cols // 2].transpose(0, 2, 1))
        names = sheet.reshape(-1, 4, LANES)[: network.FIRST_OUTPUT + 1]
        found = np.empty((len(rows), *names.shape), np.float32)
        for batch, queue in enumerate(queues):
            places[0], places[1] = cols[batch], rows[batch]
            sites.weigh_queued(
                own.records, own.slopes, queue, places, self.space.guide, weights, p.reach,
                p.gate, model.sensor.focal_px, sheet,
            )  # fmt: skip
            found[batch], found[batch, -1] = names, places[3]
        return found.transpose(0, 3, 1, 2).reshape(-1, len(names), 4)[:count]
