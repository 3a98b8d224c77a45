"""The quadrant seed and sharp edges in plain float64 NumPy, by brute force, from docs/method.md.

It shares no code and no constant with the back ends. Returns are listed in row-major order.
"""

from types import SimpleNamespace

import numpy as np

from sdsm_ros.model import Gabor
from support import oracle

LEFT, RIGHT, UP, DOWN = range(4)
AUTO_GAP = -1


def in_chunks(function, *arrays):
    parts = max(len(arrays[0]) // 200, 1)
    chunks = zip(*(np.array_split(array, parts) for array in arrays), strict=True)
    return np.concatenate([function(*(a[:, None] for a in chunk)) for chunk in chunks])


def survey(depth, reach, drop_isolated=True):
    """Each return's neighbours by cone (-1 for none), the spacing, and the isolated returns."""
    y, x = np.nonzero(depth)
    z = depth[y, x]

    def nearest_by_cone(own_x, own_y):
        dx, dy = x - own_x, y - own_y
        cones = -dx > abs(dy), dx > abs(dy), -dy > abs(dx), dy > abs(dx)
        squares = np.stack([np.where(cone, dx**2 + dy**2, np.inf) for cone in cones], axis=1)
        return np.where(squares.min(axis=2) <= reach**2, squares.argmin(axis=2), -1)

    neighbours = in_chunks(nearest_by_cone, x, y)
    present = neighbours >= 0
    steps = np.c_[x[neighbours[:, :2]] - x[:, None], y[neighbours[:, 2:]] - y[:, None]]
    steps = np.where(present, abs(steps), np.inf)
    means, usual = [], []
    for nearer in steps[:, :2].min(axis=1), steps[:, 2:].min(axis=1):
        if np.isfinite(nearer).any():
            means.append(nearer[np.isfinite(nearer)].mean())
        usual.append(np.ceil(means[-1]) if np.isfinite(nearer).any() else 0)
    spacing, pitch = (
        int(np.ceil(max(means, default=0))),
        np.sqrt(means[0] * means[-1]) if means else 0,
    )

    single = z.astype(np.float32)  # depths of 1/256 m often lie exactly on these limits
    farther = (present & (single[neighbours] > np.float32(1.25) * single[:, None])).sum(axis=1)
    suspect = (steps.min(axis=1) > 2 * spacing) | (farther >= np.minimum(present.sum(axis=1), 3))
    isolated = np.zeros(len(z), bool)
    for index in np.flatnonzero(suspect) if drop_isolated and spacing else ():
        bounded = np.where(present[index], np.minimum(steps[index], 2 * spacing), spacing)
        near = min(2 * bounded.max() + 2, reach)
        less, more = np.sort([abs(x - x[index]), abs(y - y[index])], axis=0)
        around = (more <= near) | ((less <= 2) & (more <= min(4 * near, reach)))
        isolated[index] = (around & (abs(z - z[index]) <= 0.03 * z[index] + 0.005)).sum() == 1
    return SimpleNamespace(
        x=x, y=y, v=1 / z, neighbours=neighbours, spacing=spacing, pitch=pitch, isolated=isolated,
        steps=usual,
    )  # fmt: skip


def lesser(a, b):
    return np.where(a * b > 0, np.where(abs(a) < abs(b), a, b), 0)


def ratio(a, b):
    return (a - b) / (abs(a - b) + 0.1 * (a + b))


def soft(value, half):
    return value / (abs(value) + half)


def moved(v, rise):
    return np.clip(v + rise, v / 2, 2 * v)


def describe(found):
    """By return and cone: the confirmed, extended and plain slopes, the ratio, and presence."""
    others, v = found.neighbours, found.v[:, None]
    there = (others >= 0) & ~found.isolated[others] & ~found.isolated[:, None]
    dx, dy = found.x[others] - found.x[:, None], found.y[others] - found.y[:, None]
    along = np.where(there, np.c_[dx[:, :2], dy[:, 2:]], 1)
    across = np.where(there, np.c_[dy[:, :2], dx[:, 2:]], 0)
    theirs = np.where(there, found.v[others], v)
    guess = (theirs - v) / along
    level, upright = lesser(guess[:, LEFT], guess[:, RIGHT]), lesser(guess[:, UP], guess[:, DOWN])
    slope = (theirs - v - across * np.c_[upright, upright, level, level]) / along
    onward = lesser(slope, slope[others, range(4)])
    opposite = [RIGHT, LEFT, DOWN, UP]
    through, extended = lesser(slope, slope[:, opposite]), onward[:, opposite]
    toward = np.where(abs(onward) > abs(through), onward, through)
    return np.where(there, toward, extended), extended, slope, ratio(theirs, v), there


def look(found, shape, reach, step=2):
    """By site and quadrant (upper left, upper right, lower left, lower right): the candidates."""
    y, x = (axis[::step, ::step].ravel() for axis in np.indices(shape))

    def nearest_by_quadrant(site_x, site_y):
        blocks = np.where(found.isolated, np.inf, abs(found.x - site_x) + abs(found.y - site_y))
        order = blocks + abs(found.y - site_y) / (shape[0] + 1)  # ties go to the nearer row
        quadrant = (found.x > site_x) + 2 * (found.y > site_y)
        ranks = np.stack([np.where(quadrant == q, order, np.inf) for q in range(4)], axis=1)
        return np.where(ranks.min(axis=2) < reach + 1, ranks.argmin(axis=2), -1)

    c = SimpleNamespace(x=x[:, None], y=y[:, None], index=in_chunks(nearest_by_quadrant, x, y))
    c.there, c.v = c.index >= 0, found.v[c.index]
    c.dx, c.dy = (c.x - found.x[c.index]) * c.there, (c.y - found.y[c.index]) * c.there
    c.blocks, c.r = np.where(c.there, abs(c.dx) + abs(c.dy), np.inf), np.hypot(c.dx, c.dy)
    c.prior = c.there / (c.r + 1) ** 2
    c.prior /= np.maximum(c.prior.sum(axis=1, keepdims=True), 1e-300)
    toward, extended, plain, ratios, present = describe(found)
    facing = [RIGHT, LEFT, RIGHT, LEFT], [DOWN, DOWN, UP, UP]
    slope_x, c.slope_y = (toward[c.index, cones] for cones in facing)
    c.rise = c.dx * slope_x + c.dy * c.slope_y
    c.extended_rise = c.dx * extended[c.index, facing[0]] + c.dy * extended[c.index, facing[1]]
    upright = abs(c.dx) <= abs(c.dy)
    ahead = np.where(upright, facing[1], facing[0])
    c.plain_slope, c.has_behind = plain[c.index, ahead], present[c.index, ahead ^ 1]
    steeper = present[c.index, ahead] * (c.plain_slope - toward[c.index, ahead])
    c.bridge_rise = c.rise + np.where(upright, c.dy, c.dx) * steeper
    c.ratios = [ratios[c.index, np.array(cones) ^ flip] for cones in facing for flip in (0, 1)]
    c.planar, c.slack = moved(c.v, c.rise), (abs(slope_x) + abs(c.slope_y)) / 2
    return c


def network_inputs(c, mean, hidden, line, model):
    focal, count = model.sensor.focal_px, np.maximum(c.there.sum(axis=1, keepdims=True), 1)
    s = c.r.sum(axis=1, keepdims=True) / count + 0.5
    ends, steps = abs(line[-1] - line[0]), abs(np.diff(line, axis=0)).sum(axis=-1)
    colours = [
        soft(ends[..., 0], 10),
        soft(ends[..., 1:].sum(axis=-1), 8),
        soft(steps.sum(axis=0), 25),
        soft(steps.max(axis=0), 12),
    ]
    partners = [1, 0, 3, 2], [2, 3, 0, 1]
    inputs = [
        np.log(120 * s / focal) / 2,
        np.log(20 * mean) / 2,
        abs(c.dx) / s,
        abs(c.dy) / s,
        2 * (c.r + 1 - s) / (c.r + 1 + s),
        np.array([0.5, 0.5, -0.5, -0.5]),
        ratio(c.planar, mean),
        *(c.there[:, other] * ratio(c.planar[:, other], c.planar) for other in partners),
        ratio(c.planar, c.v),
        ratio(moved(c.v, c.extended_rise), c.planar),
        *c.ratios,
        2 * hidden[c.index],
        soft(c.slope_y * focal, 0.3),
        soft(c.plain_slope * focal, 0.3),
        ~c.has_behind,
        *(2 * model.quadrants.colour * colour for colour in colours),
    ]
    return np.stack(np.broadcast_arrays(*inputs), axis=-1)


def network_outputs(c, inputs, network):
    def layer(name, values):
        return values @ network.layers[name][:-1] + network.layers[name][-1]

    lower = np.maximum(layer("first", inputs), 0)
    shares = (c.prior + c.there / np.maximum(c.there.sum(axis=1, keepdims=True), 1)) / 2
    context = (shares[..., None] * lower).sum(axis=1, keepdims=True) @ network.layers["context"]
    return np.moveaxis(layer("last", np.maximum(layer("second", lower) + context, 0)), -1, 0)


def is_near(c, found, reach, times=1):
    """The automatic mask."""
    across = (c.blocks + c.blocks[:, ::-1]).min(axis=1)
    is_spanned = across <= min(3 * found.spacing + reach // 4, reach)
    near = times * (3 * found.spacing // 4 + 2)
    return (c.blocks.min(axis=1) <= near) | is_spanned | (not found.spacing)


def sites(depth, found, c, line, model, sharp=False, max_gap_px=0):
    """The depth and the confidence of each site, in a row."""
    p = model.quadrants

    def mix(weight, values):
        total = np.maximum(weight.sum(axis=1, keepdims=True), 1e-300)
        return (weight * values).sum(axis=1, keepdims=True) / total

    def grown(logit):
        return np.exp(np.clip(logit, -20, 20))

    mean, slack = np.maximum(mix(c.prior, c.planar), 1e-9), mix(c.prior, c.slack)
    apart = (c.there * abs(c.planar - mean)).max(axis=1, keepdims=True)
    opening = np.clip(2 * apart / (max(p.gate, sharp * p.surface) * mean + slack) - 2, 0, 1)
    hidden = oracle.hidden_shares(depth, model.prefilter)[found.y, found.x]
    o = network_outputs(c, network_inputs(c, mean, hidden, line, model), model.network)
    weight = c.prior * grown(opening * p.contrast * o[0])
    weight /= np.maximum(weight.sum(axis=1, keepdims=True), 1e-300)
    rise = c.rise + opening / (1 + grown(o[2])) * (c.extended_rise - c.rise)
    rise *= 1 - opening / (1 + grown(o[1]))
    v = moved(c.v, rise + opening / (1 + grown(o[4])) * (c.bridge_rise - rise))
    if sharp and p.corners:
        planes = np.where(c.there, moved(c.v, c.extended_rise), np.inf)
        v = np.minimum(v, planes.max(axis=1, keepdims=True))
    error = (0.004 + 0.4 * c.r / model.sensor.focal_px) * grown(opening * o[3]) / v

    counted = weight
    if sharp:
        together = (
            abs(v[:, None] - v[..., None]) <= ((p.surface + p.noise * v) * v + 2 * slack)[..., None]
        )
        together |= opening[..., None] == 0
        support = c.there * ((together * weight[:, None]).sum(axis=2) + 0.01 * weight)
        counted = weight * together[np.arange(len(v)), support.argmax(axis=1)]
    z = mix(counted, 1 / v)
    confidence = (0.5 / (0.5 + mix(weight, abs(1 / v - z) + error)))[:, 0]
    if sharp:
        confidence *= (counted.sum(axis=1) >= min(p.agreement, 0.9999)) | (opening[:, 0] == 0)
        confidence *= (c.there & ((z - p.noise) * c.v <= 1.02)).any(axis=1)
        confidence *= (c.there & ((z + p.noise) * c.v >= 1 / 1.02)).any(axis=1)
    if max_gap_px == AUTO_GAP:
        confidence *= is_near(c, found, p.reach)
    if max_gap_px == AUTO_GAP and sharp and p.outline:
        is_alike = (c.there & (abs(line[-1] - line[0]).sum(axis=-1) <= p.outline)).any(axis=1)
        confidence *= is_alike | (c.blocks.max(axis=1) <= 2 * found.spacing + 4)
    return (c.blocks.min(axis=1) <= p.reach // 2) * np.array([z[:, 0], confidence])


def shared_confidence(confidence):
    doubts = np.pad(oracle.inverse(confidence), 1)
    nine = np.array([oracle.shifted(doubts, *at)[1:-1, 1:-1] for at in oracle.offsets(1, 1)])
    return (confidence > 0) * (nine > 0).sum(0) / np.maximum(nine.sum(0), 1e-300)


def sharp_amle(u, depth, trust, guide, model):
    p, surface = model.amle, model.quadrants.surface
    reached = oracle.rows_near_returns(depth, oracle.amle_margin(model))[:, None]
    u = np.asarray(u, np.float64)
    neighbours, d = oracle.amle_distances(guide, p)
    for _ in range(p.sweeps):
        rise = np.array([oracle.shifted(u, *offset) - u for offset in neighbours])
        s = np.where(abs(rise) <= surface * u, rise / d, 0)
        v = u + p.relax * (s.max(axis=0) + s.min(axis=0)) * d.min(axis=0) / 2
        for side in -1, 1:
            votes = (side * rise > surface * u) / d
            strongest = np.take_along_axis(rise, votes.argmax(axis=0)[None], 0)[0]
            v = np.where(votes.sum(axis=0) > 2 / 3 * (1 / d).sum(axis=0), u + strongest, v)
        u = np.where(reached, v + (abs(depth - v) <= surface * v) * trust * (depth - v), u)
    return u


def sharp_bank(u, filters, surface):
    """A Gabor filter runs down the columns first, and then along the rows."""

    def within(image, weights):
        rises = {offset: oracle.shifted(image, *offset) - image for offset in weights}
        kept = sum(
            weights[at] * rise * (abs(rise) <= surface * image) for at, rise in rises.items()
        )
        return image + kept / sum(weights.values())

    def response(item):
        weights = oracle.filter_weights(item)
        if not isinstance(item, Gabor):
            return within(u, weights)
        down = within(u, {at: weight for at, weight in weights.items() if at[0] == 0})
        return within(down, {at: weight for at, weight in weights.items() if at[1] == 0})

    return np.max([response(item) for item in filters], axis=0)


def without_ramps(dense, depth, model):
    """Sharp depth from the window seed's smooth depth."""
    p = model.quadrants
    c = look(survey(depth, p.reach, drop_isolated=False), depth.shape, p.reach)
    y, x = np.indices(depth.shape)
    site = y // 2 * ((depth.shape[1] + 1) // 2) + x // 2
    near = abs(1 / dense[..., None] - c.planar[site]) <= (p.surface * c.planar + 3 * c.slack)[site]
    measured = np.where(oracle.prefilter(depth, model.prefilter) >= 0.5, depth, np.nan)
    return np.where((near & c.there[site]).any(axis=-1), dense, measured)


def image_of(found, values, shape):
    image = np.zeros(shape)
    image[found.y, found.x] = values
    return image


def trust_of(depth, found, model):
    isolated = image_of(found, found.isolated, depth.shape) > 0
    return np.where(isolated, 1e-6, oracle.prefilter(depth, model.prefilter))
