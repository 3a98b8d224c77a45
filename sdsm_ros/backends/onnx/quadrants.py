"""The quadrant seed's smooth depth. Tensors are sites × quadrants, or sites × 1.

The quadrants are upper left, upper right, lower left and lower right. The network runs on every
site, and the gate scales what it says.
"""

from typing import NamedTuple

import numpy as np

from sdsm_ros.backends import constants
from sdsm_ros.backends.constants import DOWN, LEFT, RIGHT, UP
from sdsm_ros.backends.onnx.graph import Tensor
from sdsm_ros.backends.onnx.survey import RankedReturns, Survey, ratio
from sdsm_ros.model import Model
from sdsm_ros.model.network import INPUTS

_FACING = np.array([RIGHT, LEFT, RIGHT, LEFT]), np.array([DOWN, DOWN, UP, UP])


class SiteCandidates:
    """Each site's nearest return in each quadrant. An absent one has a prior of 0."""

    def __init__(self, found: Survey, reach: int, step: int) -> None:
        returns, graph = found.returns, found.isolated.graph
        height, width = returns.size
        columns, rows = graph.add("Range", 0, width, step), graph.add("Range", 0, height, step)
        rows = rows.reshape(-1, 1)
        self.x, self.y = (axis.reshape(-1, 1) for axis in (columns + rows * 0, rows + columns * 0))
        usable = RankedReturns(returns.image((~found.isolated).as_float()), returns.size)
        by_quadrant = [_pick(usable, columns, quadrant, reach, step) for quadrant in range(4)]
        picks = graph.add("Concat", *by_quadrant, axis=1)
        dx, dy = self.x - usable.x.at(picks), self.y - usable.y.at(picks)
        self.blocks = abs(dx) + abs(dy)
        there = self.blocks <= reach
        self.there = there.as_float()
        self.pixel = there.choose(usable.pixel.at(picks), 0)
        self.index = there.choose(returns.rank.take(self.pixel), 0)
        self.dx, self.dy = dx.as_float() * self.there, dy.as_float() * self.there
        self.v = returns.z.at(self.index).reciprocal()
        self.r = (self.dx * self.dx + self.dy * self.dy).op("Sqrt")
        self.prior = _shares(self.there / ((self.r + 1.0) * (self.r + 1.0)))
        slope_x, self.slope_y = (self.of(found.toward, cones) for cones in _FACING)
        extended_x, extended_y = (self.of(found.extended, cones) for cones in _FACING)
        self.rise = self.dx * slope_x + self.dy * self.slope_y
        self.extended_rise = self.dx * extended_x + self.dy * extended_y
        upright = abs(self.dx) <= abs(self.dy)
        ahead = upright.choose(_FACING[1], _FACING[0])
        self.plain_slope = self.of(found.plain, ahead)
        self.has_behind = self.of(found.present, upright.choose(_FACING[1] ^ 1, _FACING[0] ^ 1))
        steeper = self.of(found.present, ahead) * (self.plain_slope - self.of(found.toward, ahead))
        self.bridge_rise = self.rise + upright.choose(self.dy, self.dx) * steeper
        self.planar = _moved(self.v, self.rise)
        self.mean = (self.prior * self.planar).sum(1).op("Max", 1e-9)
        self.slack = (self.prior * (abs(slope_x) + abs(self.slope_y))).sum(1) * 0.5

    def of(self, by_cone: Tensor, cones: Tensor | np.ndarray) -> Tensor:
        return by_cone.at(self.index * 4 + cones)


class Colours(NamedTuple):
    guide: Tensor
    step: int  # the pixels between the guide's samples
    of_returns: Tensor  # an image of the frame's size


def on_sites(found: Survey, hidden: Tensor, colours: Colours, model: Model) -> Tensor:
    p, c = model.quadrants, SiteCandidates(found, model.quadrants.reach, colours.step)
    apart = (c.there * abs(c.planar - c.mean)).max(1)
    opening = (apart * 2.0 / (c.mean * p.gate + c.slack) - 2.0).clip(0.0, 1.0)
    outputs = _consult(c, _inputs(c, found, hidden, colours, model), model)
    preference = outputs.take(0, axis=2)
    flattening, extending, bridging = (
        opening / (_grown(outputs.take(o, axis=2)) + 1.0) for o in (1, 2, 4)
    )
    weight = _shares(c.prior * _grown(opening * preference * p.contrast))
    rise = c.rise + extending * (c.extended_rise - c.rise)
    rise = rise - flattening * rise
    v = _moved(c.v, rise + bridging * (c.bridge_rise - rise))
    spacing, nearest = found.spacing.as_whole(), c.blocks.min(1)
    across = (c.blocks + c.blocks.take([3, 2, 1, 0], 1)).min(1)
    is_near = nearest <= (spacing * 3 / 4 + 2) * 3
    is_spanned = across <= (spacing * 3 + p.reach // 4).op("Min", p.reach)
    is_seeded = (nearest <= p.reach // 2) & (is_near | is_spanned | (spacing <= 0))
    return is_seeded.choose((weight / v).sum(1), 0.0)


def _pick(usable: RankedReturns, columns: Tensor, quadrant: int, reach: int, step: int) -> Tensor:
    """The nearest by |dx| + |dy| has the greatest ±x ± y, which is a running maximum over rows."""
    (height, width), is_right, is_below = usable.size, quadrant % 2, quadrant // 2
    every = np.arange(height + 1)  # the last is outside the image, and so has no return
    rows = columns.graph.constant(every[:, None])
    index = usable.last_up_to(columns, rows) + is_right
    x, y = usable.x.at(index), usable.y.at(index)
    score = x * (-1 if is_right else 1) + y * (-1 if is_below else 1) + (height + width)
    tie = index * -1 + usable.most - 1 if is_below else index  # the nearer row wins
    key = y.op("Equal", rows).choose(score * usable.most + tie, is_below * (usable.most - 1))
    for shift in 2 ** np.arange(min(reach, height).bit_length()):
        key = key.op("Max", key.take(np.clip(every + (shift if is_below else -shift), 0, height)))
    best = key.take(np.arange(0, height, step) + is_below).reshape(-1, 1) % usable.most
    return best * -1 + (usable.most - 1) if is_below else best


def _inputs(
    c: SiteCandidates, found: Survey, hidden: Tensor, image: Colours, model: Model
) -> list[Tensor]:
    focal, steps, (guide, step, of_returns) = model.sensor.focal_px, constants.LINE_STEPS, image
    s, line = c.r.sum(1) / c.there.sum(1).op("Max", 1.0) + 0.5, []
    towards = np.array([[1, -1, 1, -1], [1, 1, -1, -1]]) * (step - 1) / 2
    for share in np.arange(steps) / steps:
        back = towards * (share > 0) + step / 2 + 0.125
        x = ((c.x.as_float() - c.dx * share + back[0]) / float(step)).as_whole()
        y = ((c.y.as_float() - c.dy * share + back[1]) / float(step)).as_whole()
        line.append(guide.reshape(3, -1).take(y * -(-found.returns.size[1] // step) + x, axis=1))
    line.append(of_returns.reshape(3, -1).take(c.pixel, axis=1))
    ends = abs(line[-1] - line[0])
    changes = guide.graph.add(
        "Concat", *(abs(line[k + 1] - line[k]).sum(0) for k in range(steps)), axis=0
    )
    colours = (
        _soft(ends.take(0), 10.0),
        _soft(ends.take(1) + ends.take(2), 8.0),
        _soft(changes.sum(0).take(0), 25.0),
        _soft(changes.max(0).take(0), 12.0),
    )
    partners = [1, 0, 3, 2], [2, 3, 0, 1]
    return [
        (s * (120 / focal)).op("Log") * 0.5,
        (c.mean * 20.0).op("Log") * 0.5,
        abs(c.dx) / s,
        abs(c.dy) / s,
        (c.r + 1.0 - s) * 2.0 / (c.r + 1.0 + s),
        guide.graph.constant([0.5, 0.5, -0.5, -0.5]),
        ratio(c.planar, c.mean),
        *(c.there.take(other, 1) * ratio(c.planar.take(other, 1), c.planar) for other in partners),
        ratio(c.planar, c.v),
        ratio(_moved(c.v, c.extended_rise), c.planar),
        *(c.of(found.ratios, cones ^ flip) for cones in _FACING for flip in (0, 1)),
        hidden.at(c.index) * 2.0,
        _soft(c.slope_y * focal, constants.GROUND_SLOPE),
        _soft(c.plain_slope * focal, constants.GROUND_SLOPE),
        (c.has_behind <= 0.0).as_float(),
        *(colour * (2 * model.quadrants.colour) for colour in colours),
    ]


def _consult(c: SiteCandidates, inputs: list[Tensor], model: Model) -> Tensor:
    """Sites × quadrants × outputs."""
    assert len(inputs) == INPUTS
    layers, zeros = model.network.layers, c.there * 0.0

    def layer(name: str, values: Tensor) -> Tensor:
        return values.op("MatMul", layers[name][:-1]) + layers[name][-1]

    stack = zeros.graph.add("Concat", *((zeros + i).reshape(-1, 4, 1) for i in inputs), axis=2)
    lower = layer("first", stack).op("Relu")
    shares = ((c.prior + _shares(c.there)) * 0.5).reshape(-1, 4, 1)
    context = (lower * shares).sum(1).op("MatMul", layers["context"])
    return layer("last", (layer("second", lower) + context).op("Relu"))


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(1).op("Max", 1e-30)


def _moved(v: Tensor, rise: Tensor) -> Tensor:
    return (v + rise).op("Max", v * 0.5).op("Min", v * 2.0)


def _soft(value: Tensor, half: float) -> Tensor:
    return value / (abs(value) + half)


def _grown(logit: Tensor) -> Tensor:
    return logit.clip(-constants.MAX_LOGIT, constants.MAX_LOGIT).op("Exp")
