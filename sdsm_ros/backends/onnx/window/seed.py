"""Each return adds itself to the sums of the pixels in its window."""

import math

from sdsm_ros.backends import tables
from sdsm_ros.backends.onnx.graph import Tensor
from sdsm_ros.backends.onnx.prefilter import ReturnWindows, add_at
from sdsm_ros.model import Model


def seed(returns: ReturnWindows, trust: Tensor, guide: Tensor, model: Model) -> Tensor:
    """The first guess as an image, with 0 in the holes."""
    p, z = model.seed, returns.depth
    counted = trust.take(returns.index)
    if not (p.reach_x or p.reach_y):
        counted = (counted >= 0.5).choose(counted, 0.0)
    strength = counted * (z / tables.NEAR_REFERENCE_M) ** -p.near
    spatial = tables.spatial_weights(p.reach_x, p.reach_y, p.wx, p.wy, p.falloff)
    channels = [returns.flatten(guide.take([channel])) for channel in range(3)]
    colours = [(channel, channel.take(returns.index)) for channel in channels]
    rise = _slopes(returns, trust, model) * p.follow_slope * z if p.follow_slope else None
    weighted = total = returns.zeros
    for dx, dy, there in returns.rows(p.reach_x, p.reach_y):
        lightness, a, b = (channel.take(there) - own for channel, own in colours)
        penalty = (lightness * lightness + a * a + b * b) * p.k + 1.0
        w = strength * spatial[dy + p.reach_y, dx + p.reach_x] / penalty
        depth = z if rise is None else z / (rise * float(dy) + 1.0).op("Max", 0.5)
        weighted, total = add_at(weighted, there, w * depth), add_at(total, there, w)
    return returns.image(weighted.divided_where_positive(total))


def _slopes(returns: ReturnWindows, trust: Tensor, model: Model) -> Tensor:
    """The rise of inverse depth per row at each return: the lesser of above and below."""
    p, v = model.seed, returns.inverse.take(returns.index)
    sums, totals = [v * 0.0] * 2, [v * 0.0] * 2
    for dx, dy, there in returns.rows(p.reach_x, 2 * p.reach_y):
        if abs(dy) > p.reach_y // 4:
            w = trust.take(there) / (dx**2.0 + dy**2) ** 2
            rise = (returns.inverse.take(there) - v) / float(dy)
            sums[dy > 0] += (w * rise.op("Clip", 0.0, model.prefilter.slope)).sum(1)
            totals[dy > 0] += w.sum(1)
    above, below = (
        s.divided_where_positive(t, math.inf) for s, t in zip(sums, totals, strict=True)
    )
    least = above.op("Min", below)
    return (least <= model.prefilter.slope * 2).choose(least, 0.0)
