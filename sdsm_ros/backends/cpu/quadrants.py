"""The order of the quadrant seed's kernels, and the memory that only they use."""

from collections.abc import Callable

import numpy as np

from sdsm_ros.backends import tables
from sdsm_ros.backends.cpu import candidates, network, records, sharp, sites, survey, upsampling
from sdsm_ros.backends.cpu.buffers import HostFrame, Workspace
from sdsm_ros.backends.cpu.network import SHEET
from sdsm_ros.backends.cpu.rows import aligned_zeros, stride_for
from sdsm_ros.backends.cpu.simd import LANES, Array
from sdsm_ros.backends.finish import Finish
from sdsm_ros.model import Model

Run = Callable[..., None]  # a kernel, the number of workers, and the kernel's arguments


class QuadrantStages:
    """For one frame size. Each step reads what the steps before it left."""

    def __init__(self, space: Workspace, run: Run) -> None:
        self._space, self._run = space, run
        rows, count = (space.height + 1) // 2, (space.width + 1) // 2
        self._ranks = np.zeros((space.height, space.width // 64 + 1, 2), np.int64)
        self._keys = np.zeros((2, 2, count + 2), np.int64)
        self.picks = np.zeros((rows, 4, -(-count // LANES) * LANES), np.int32)
        self._sites = aligned_zeros(rows + 1, 3, stride_for(count))
        self._sheets = aligned_zeros(space.workers, SHEET)
        self._queues = np.zeros((space.workers, 4, LANES), np.int32)
        self._places = aligned_zeros(space.workers, 4, LANES)
        self.confidence = aligned_zeros(space.height, space.stride)
        self.spacing = 0
        self._reserve(0)

    def _reserve(self, returns: int) -> None:
        size = returns + 2 * LANES
        self._neighbours = np.zeros((4, size), np.int32)
        self._in_order = np.arange(size, dtype=np.int32)
        self.records, self._slopes = aligned_zeros(2, size, LANES)

    def survey(self, frame: HostFrame, reach: int, drop_isolated: bool) -> None:
        space, count = self._space, frame.returns.count
        starts, cols, fields = frame.returns.arrays
        if count + 2 * LANES > len(self.records):
            self._reserve(count + count // 4)
        survey.rank_returns(starts, cols, fields, self._ranks)
        self._run(
            survey.find_neighbours, space.workers, starts, cols, self._ranks, space.width, reach,
            self._neighbours,
        )  # fmt: skip
        self.spacing = survey.measure_spacing(cols, fields, self._neighbours, count)
        if drop_isolated:
            survey.mark_isolated(
                cols, fields, self._ranks, self._neighbours, count, space.width, reach, self.spacing
            )

    def pick(self, frame: HostFrame, top: int, bottom: int) -> None:
        """Describe the returns, and find the candidates of the site rows from top to bottom."""
        space, returns = self._space, frame.returns
        records.describe(
            returns.cols, returns.fields, self._neighbours, returns.count, self._in_order,
            self._slopes, self.records,
        )  # fmt: skip
        self._run(
            candidates.pick, min(space.workers, 2), *returns.arrays, space.width, top, bottom,
            self._keys, self.picks,
        )  # fmt: skip

    def seed(self, frame: HostFrame, model: Model, finish: Finish) -> None:
        space, p = self._space, model.quadrants
        first, last = frame.returns.rows_within(p.reach // 2)
        top, bottom = (first + 1) // 2, (max(last, first) + 1) // 2
        self.pick(frame, top, bottom)
        self._run(
            sites.make_sites, space.workers, top, bottom, self.records, self._slopes, self.picks,
            space.guide, tables.network_weights(model.network, p.contrast, p.colour), p.reach,
            p.gate, model.sensor.focal_px, finish.sharp, p.surface, p.agreement,
            *tables.known_within(self.spacing, p.reach, finish.max_gap_px), self._sheets,
            self._queues, self._places, self._sites,
        )  # fmt: skip
        upsampling.share_doubt(top, bottom, (space.width + 1) // 2, self._sites)
        self._run(
            upsampling.upsample, space.workers, top, bottom, self._sites, space.guide, space.width,
            p.guidance, finish.sharp, p.surface, space.seed, self.confidence,
        )  # fmt: skip

    def sharp_output(self, frame: HostFrame, model: Model) -> None:
        space, returns = self._space, frame.returns
        table, _, separable = tables.bank_table(model.depth_bank)
        self._run(
            sharp.make_sharp_output, space.workers, space.depth, self.confidence,
            *returns.rows_within(model.amle_margin), *returns.arrays, table, separable,
            model.quadrants.surface, returns.low, returns.high, space.columns, frame.dense,
        )  # fmt: skip

    def blank_ramps(self, frame: HostFrame, model: Model) -> None:
        space, p = self._space, model.quadrants
        self.pick(frame, 0, len(self.picks))
        self._run(
            sharp.blank_ramps, space.workers, *frame.returns.arrays, self.records, self.picks,
            p.reach, p.surface, self._sheets, space.columns, frame.dense,
        )  # fmt: skip

    def sheets(self, frame: HostFrame, model: Model, rows: Array, cols: Array) -> Array:
        """For fitting: what the seed knows of some sites, by site, name and quadrant.

        The last name is the gate's opening.
        """
        self.pick(frame, 0, len(self.picks))
        p, sheet, places = model.quadrants, self._sheets[0], self._places[0]
        weights = tables.network_weights(model.network, p.contrast, p.colour)
        count = len(rows)
        rows, cols = (np.resize(a, (-(-count // LANES), LANES)) for a in (rows, cols))
        queues = np.ascontiguousarray(self.picks[rows // 2, :, cols // 2].transpose(0, 2, 1))
        names = sheet.reshape(-1, 4, LANES)[: network.FIRST_OUTPUT + 1]
        found = np.empty((len(rows), *names.shape), np.float32)
        for batch, queue in enumerate(queues):
            places[0], places[1] = cols[batch], rows[batch]
            sites.weigh_queued(
                self.records, self._slopes, queue, places, self._space.guide, weights, p.reach,
                p.gate, model.sensor.focal_px, sheet,
            )  # fmt: skip
            found[batch], found[batch, -1] = names, places[3]
        return found.transpose(0, 3, 1, 2).reshape(-1, len(names), 4)[:count]
