"""What the quadrant seed knows of each return. Tensors are returns × 1, or returns × cones."""

import math
from dataclasses import dataclass

import numpy as np

from sdsm_ros.arrays import Array
from sdsm_ros.backends import constants
from sdsm_ros.backends.constants import DOWN, LEFT, RIGHT, UP
from sdsm_ros.backends.onnx.graph import Tensor
from sdsm_ros.backends.onnx.images import Size

FAR = 1 << 20  # in pixels, beyond any reach
_OPPOSITE = [RIGHT, LEFT, DOWN, UP]
_IS_LEVEL = np.array([1.0, 1, 0, 0])  # by cone
# These two bound the memory that a frame with very many returns takes.
_ROWS_AT_ONCE = 32
_SUSPECTS_AT_ONCE = 32


class RankedReturns:
    """An image's returns in row-major order, from 1. Both ends hold a stand-in that is far away."""

    def __init__(self, depth: Tensor, size: Size) -> None:
        self.size, self.most = size, size[0] * size[1] + 2
        flat = depth.reshape(-1)
        self._present = flat > 0.0
        pixel = self._present.op("NonZero").op("Transpose")
        self.y, self.x = (self.padded(axis, -FAR) for axis in (pixel / size[1], pixel % size[1]))
        self.pixel, self.z = self.padded(pixel, 0), self.padded(flat.take(pixel), 1.0)
        self.rank = self._present.as_whole().op("CumSum", 0)
        self._rank_before = self.rank.op("Pad", [1, 0])

    @staticmethod
    def padded(values: Tensor, stand_in: float) -> Tensor:
        return values.op("Pad", [1, 0, 1, 0], stand_in)

    def last_up_to(self, x: Tensor, y: Tensor) -> Tensor:
        """The last return up to there, which may lie in an earlier row. The next one is past it."""
        height, width = self.size
        after = y * width + x.clip(-1, width - 1) + 1
        return self._rank_before.take(after.clip(0, height * width))

    def image(self, values: Tensor) -> Tensor:
        flat = self._present.choose(values.at(self.rank), 0.0)
        return flat.reshape(1, 1, *self.size)


@dataclass(frozen=True)
class Survey:
    returns: RankedReturns
    isolated: Tensor
    toward: Tensor  # by cone: the slope of inverse depth towards the neighbour
    extended: Tensor  # the slope that is extended into the cone from the other side
    plain: Tensor  # the slope to the neighbour, which no third return need confirm
    ratios: Tensor
    present: Tensor  # 1 where there is a neighbour
    spacing: Tensor
    pitch: Tensor


def survey(depth: Tensor, reach: int, size: Size) -> Survey:
    returns = RankedReturns(depth, size)
    others = depth.graph.add("Concat", *(_nearest(returns, c, reach) for c in range(4)), axis=1)
    dx, dy = ((axis.at(others) - axis).as_float() for axis in (returns.x, returns.y))
    along, across = dx * _IS_LEVEL + dy * (1 - _IS_LEVEL), dy * _IS_LEVEL + dx * (1 - _IS_LEVEL)
    steps = (others > 0).choose(abs(along), float(FAR))
    spacing, pitch = _spacing_and_pitch(steps, reach)
    isolated = _isolated(returns, others, steps, spacing, reach)
    there = (others > 0) & ~isolated.at(others) & ~isolated
    z, along, across = returns.z, there.choose(along, 1.0), there.choose(across, 0.0)
    theirs = there.choose(z.at(others), z)
    guess = (z - theirs) / (z * theirs * along)
    crosswise = lesser(
        guess.take([UP, UP, LEFT, LEFT], 1), guess.take([DOWN, DOWN, RIGHT, RIGHT], 1)
    )
    slope = guess - across / along * crosswise
    onward = lesser(slope, slope.op("GatherElements", others))
    through, extended = lesser(slope, slope.take(_OPPOSITE, 1)), onward.take(_OPPOSITE, 1)
    toward = there.choose((abs(onward) > abs(through)).choose(onward, through), extended)
    ratios, present = ratio(z, theirs), there.as_float()
    return Survey(returns, isolated, toward, extended, slope, ratios, present, spacing, pitch)


def lesser(a: Tensor, b: Tensor) -> Tensor:
    """The one nearer to 0, or 0 if their signs differ."""
    return a.op("Min", b).op("Max", 0.0) + a.op("Max", b).op("Min", 0.0)


def ratio(a: Tensor, b: Tensor) -> Tensor:
    return (a - b) / (abs(a - b) + (a + b) * 0.1)


def _nearest(returns: RankedReturns, cone: int, reach: int) -> Tensor:
    """Each row of the cone offers one or two returns. The index is 0 where none is in reach."""
    x, y, none = returns.x, returns.y, (reach**2 + 1) * returns.most
    rows = min(reach if cone >= UP else int(reach / math.sqrt(2)), returns.size[0] - 1)
    steps = {UP: np.arange(-max(rows, 1), 0), DOWN: np.arange(1, max(rows, 1) + 1)}

    def offers(dy: Array) -> list[Tensor]:
        if cone == LEFT:
            return [returns.last_up_to(x - (abs(dy) + 1), y + dy)]
        if cone == RIGHT:
            return [returns.last_up_to(x + abs(dy), y + dy) + 1]
        before = returns.last_up_to(x, y + dy)
        return [before, before + 1]

    def key(other: Tensor) -> Tensor:
        dx, dy = x.at(other) - x, y.at(other) - y
        ahead = (dx if cone < UP else dy) * (1 if cone in (RIGHT, DOWN) else -1)
        inside = ahead > abs(dy if cone < UP else dx)
        square = (dx * dx + dy * dy).op("Min", reach**2 + 1)
        return inside.choose(square * returns.most + other, none).min(1)

    every = steps.get(cone, np.arange(-rows, rows + 1))
    parts = np.array_split(every, -(-len(every) // _ROWS_AT_ONCE))
    least = x.graph.add("Min", *(key(other) for dy in parts for other in offers(dy)))
    return (least >= none).choose(0, least % returns.most)


def _spacing_and_pitch(steps: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    nearer = steps.reshape(-1, 2, 2).min(2).reshape(-1, 2).as_whole()
    counted = (nearer <= reach).as_whole()
    total, count = (nearer * counted).sum(0), counted.sum(0).op("Max", 1)
    means = total.as_float() / count.as_float()
    product = (means.min(1) > 0.0).choose(means.min(1), means.max(1)) * means.max(1)
    return ((total + count - 1) / count).max(1).as_float(), product.op("Sqrt")


def _isolated(
    returns: RankedReturns, others: Tensor, steps: Tensor, spacing: Tensor, reach: int
) -> Tensor:
    graph, z, present = others.graph, returns.z, others > 0
    farther = (present & (z.at(others) > z * constants.SUSPECT_RATIO)).as_float().sum(1)
    stands_out = farther >= present.as_float().sum(1).op("Min", 3.0)
    suspect = ((steps.min(1) > spacing * 2.0) | stands_out) & (spacing > 0.0)
    suspects = suspect.reshape(-1).op("NonZero").reshape(-1)
    bounded = present.choose(steps.op("Min", spacing * 2.0), spacing)
    near = (bounded.max(1) * 2.0 + 2.0).op("Min", float(reach))
    x, y = returns.x.as_float(), returns.y.as_float()

    def count_supporters(turn: Tensor, counts: Tensor) -> Tensor:
        first = turn.reshape(1) * _SUSPECTS_AT_ONCE
        some = suspects.op("Slice", first, first + _SUSPECTS_AT_ONCE)
        dx, dy, dz = (abs(values.reshape(1, -1) - values.take(some)) for values in (x, y, z))
        less, more, own = dx.op("Min", dy), dx.op("Max", dy), near.take(some)
        on_axis = less <= float(constants.POLE_HALF_WIDTH)
        around = (more <= own) | (on_axis & (more <= (own * 4.0).op("Min", float(reach))))
        alike = dz <= z.take(some) * constants.SUPPORT_SHARE + constants.SUPPORT_M
        found = (around & alike).as_float().sum(1)
        return counts.op("ScatterElements", some.reshape(-1, 1), found)

    turns = (suspects.op("Size") + (_SUSPECTS_AT_ONCE - 1)) / _SUSPECTS_AT_ONCE
    return graph.repeat(turns, z * 0.0, count_supporters).op("Equal", 1.0)  # itself alone
