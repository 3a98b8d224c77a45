"""The prefilter, and the windows around the returns that it shares with the window seed.

Both go through a window row by row, on tensors of returns × columns. The work then follows the
number of returns, and the graph grows with a window's height and not with its area.
"""

from collections.abc import Iterator

import numpy as np

from sdsm_ros.arrays import Longs
from sdsm_ros.backends import tables
from sdsm_ros.backends.onnx.graph import Tensor
from sdsm_ros.backends.onnx.images import Size
from sdsm_ros.model import Model, Prefilter


class ReturnWindows:
    """The returns as indices into flat images, whose margin of zeros holds every window."""

    def __init__(self, depth: Tensor, model: Model, size: Size) -> None:
        self._size = size
        seed_rows = model.seed.reach_y * (2 if model.seed.follow_slope else 1)
        self._top = min(max(model.prefilter.reach_y, seed_rows), size[0] - 1)
        self._left = min(max(model.prefilter.reach_x, model.seed.reach_x), size[1] - 1)
        self._padded = size[0] + 2 * self._top, size[1] + 2 * self._left
        flat = self.flatten(depth)
        self.index = (flat > 0.0).op("NonZero").op("Transpose")  # returns × 1
        self.depth = flat.take(self.index)
        self.zeros = flat * 0.0
        self.present = (flat > 0.0).as_float()
        self.inverse = self.present.divided_where_positive(flat)

    def flatten(self, image: Tensor) -> Tensor:
        return image.op("Pad", [0, 0, self._top, self._left] * 2).reshape(-1)

    def image(self, flat: Tensor) -> Tensor:
        ends = [self._top + self._size[0], self._left + self._size[1]]
        return flat.reshape(1, 1, *self._padded).op("Slice", [self._top, self._left], ends, [2, 3])

    def rows(self, reach_x: int, reach_y: int) -> Iterator[tuple[Longs, int, Tensor]]:
        """For each row of the windows: dx, dy, and the pixels there."""
        reach_x, reach_y = min(reach_x, self._left), min(reach_y, self._top)
        dx = np.arange(-reach_x, reach_x + 1)
        for dy in range(-reach_y, reach_y + 1):
            yield dx, dy, self.index + (dy * self._padded[1] + dx)


def hidden_shares(returns: ReturnWindows, p: Prefilter, most: Tensor | None = None) -> Tensor:
    """`most` bounds the window's reach."""
    if p.is_off:
        return returns.depth * 0.0
    v = returns.inverse.take(returns.index)
    covered = total = v * 0.0
    for dx, dy, there in returns.rows(p.reach_x, p.reach_y):
        gaussian = np.exp(-(dx**2) / (2 * p.sx**2) - dy**2 / (2 * p.sy**2))
        w = returns.present.take(there) * (gaussian * ((dx != 0) | (dy != 0)))
        if most:
            w = w * (most >= np.maximum(abs(dx), abs(dy)).astype(float)).as_float()
        margin = v * p.tr + (p.t0 + p.slope * max(dy, 0))
        nearer = ((returns.inverse.take(there) - v) / margin - 1.0).op("Clip", 0.0, 1.0)
        covered, total = covered + (w * nearer).sum(1), total + w.sum(1)
    return covered / (total + 1e-6)


def prefilter(returns: ReturnWindows, hidden: Tensor, p: Prefilter) -> Tensor:
    """The trust, as a flat image."""
    if p.is_off:
        return returns.present
    # Not Sigmoid, which runtimes approximate too coarsely near 0.
    trust = (((hidden - p.threshold) * p.gain).op("Exp") + 1.0).reciprocal()
    if p.hard:
        trust = (trust >= 0.5).as_float()
    return add_at(returns.zeros, returns.index, trust.op("Max", tables.TRUST_FLOOR))


def add_at(flat: Tensor, index: Tensor, values: Tensor) -> Tensor:
    return flat.op("ScatterElements", index.reshape(-1), values.reshape(-1), reduction="add")
