"""Each stage in plain float64 NumPy, straight from the formulas in docs/method.md.

It shares no code with the back ends. Images are H×W or H×W×3, and 0 marks a hole.
"""

import numpy as np

from sdsm_ros.model import Gabor

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


def shifted(image, dx, dy):
    """image(x + dx, y + dy), with replicated borders."""
    height, width = image.shape[:2]
    rows = np.clip(np.arange(height) + dy, 0, height - 1)
    cols = np.clip(np.arange(width) + dx, 0, width - 1)
    return image[rows][:, cols]


def offsets(reach_x, reach_y):
    return [(dx, dy) for dy in range(-reach_y, reach_y + 1) for dx in range(-reach_x, reach_x + 1)]


def pairs(depth, reach_x, reach_y):
    """For each offset: the returns whose offset pixel is in the image, and those pixels."""
    height, width = depth.shape
    rows, cols = np.nonzero(depth)
    for dx, dy in offsets(min(reach_x, width), min(reach_y, height)):
        inside = (cols + dx >= 0) & (cols + dx < width) & (rows + dy >= 0) & (rows + dy < height)
        yield dx, dy, (rows[inside], cols[inside]), (rows[inside] + dy, cols[inside] + dx)


def returns(sparse):
    sparse = np.asarray(sparse, np.float32)
    valid = (sparse >= np.float32(0.01)) & (sparse <= 1000)
    return np.where(valid, sparse, 0).astype(np.float64)


def inverse(depth):
    return np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)


def lab(rgb):
    value = rgb / 255.0
    linear = np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)
    to_xyz = np.array(
        [
            [0.4124564, 0.3575761, 0.1804375],
            [0.2126729, 0.7151522, 0.0721750],
            [0.0193339, 0.1191920, 0.9503041],
        ]
    )
    t = linear @ to_xyz.T / [0.95047, 1.0, 1.08883]
    f = np.where(t > (6 / 29) ** 3, np.cbrt(t), t / (3 * (6 / 29) ** 2) + 4 / 29)
    fx, fy, fz = np.moveaxis(f, -1, 0)
    return np.stack([116 * fy - 16, 500 * (fx - fy), 200 * (fy - fz)], axis=-1)


def filter_weights(item):
    if isinstance(item, Gabor):
        reach, omega = int(2.5 * item.sigma), item.sigma_omega / item.sigma
        return {
            (dx, dy): np.exp(-(dx**2 + dy**2) / (2 * item.sigma**2)) * np.cos(omega * dy)
            for dx, dy in offsets(reach, reach)
        }
    return dict(zip(offsets(1, 1), item.weights, strict=True))


def bank(image, filters):
    image = np.asarray(image, np.float64)
    responses = []
    for weights in map(filter_weights, filters):
        total = sum(weight * shifted(image, *offset) for offset, weight in weights.items())
        responses.append(total / sum(weights.values()))
    return np.max(responses, axis=0)


def hidden_shares(depth, p):
    if p.threshold > 1:
        return np.zeros_like(depth)
    v = inverse(depth)
    covered, total = np.zeros_like(v), np.zeros_like(v)
    for dx, dy, here, there in pairs(depth, p.reach_x, p.reach_y):
        if dx or dy:
            w = np.exp(-(dx**2) / (2 * p.sx**2) - dy**2 / (2 * p.sy**2)) * (depth[there] > 0)
            margin = p.t0 + p.tr * v[here] + p.slope * max(dy, 0)
            covered[here] += w * np.clip((v[there] - v[here]) / margin - 1, 0, 1)
            total[here] += w
    return covered / (total + 1e-6)


def prefilter(depth, p):
    if p.threshold > 1:
        return (depth > 0).astype(np.float64)
    trust = 1 / (1 + np.exp(p.gain * (hidden_shares(depth, p) - p.threshold)))
    if p.hard:
        trust = (trust >= 0.5).astype(np.float64)
    return np.where(depth > 0, np.maximum(trust, 1e-6), 0)


def slopes(depth, trust, model):
    """The rise of inverse depth per row at each return: the lesser of above and below."""
    p, v = model.seed, inverse(depth)
    sums, totals = np.zeros((2, *v.shape)), np.zeros((2, *v.shape))
    for dx, dy, here, there in pairs(depth, p.reach_x, 2 * p.reach_y):
        if abs(dy) > p.reach_y // 4:
            w = trust[there] / ((dx**2 + dy**2) ** 2)
            rise = np.clip((v[there] - v[here]) / dy, 0, model.prefilter.slope)
            sums[int(dy > 0)][here] += w * rise
            totals[int(dy > 0)][here] += w
    least = np.divide(sums, totals, out=np.full_like(sums, np.inf), where=totals > 0).min(axis=0)
    return np.where(np.isfinite(least), least, 0)


def seed(depth, trust, guide, model):
    p, guide = model.seed, np.asarray(guide, np.float64)
    weighted, total = np.zeros_like(depth), np.zeros_like(depth)
    slope = p.follow_slope * slopes(depth, trust, model) if p.follow_slope else 0 * depth
    trust = trust if p.reach_x or p.reach_y else trust * (trust >= 0.5)
    for dx, dy, source, target in pairs(depth, p.reach_x, p.reach_y):
        z = depth[source]
        spatial = max((1 + (dx / p.wx) ** 2 + (dy / p.wy) ** 2) ** -p.falloff, 1e-20)
        colour = ((guide[target] - guide[source]) ** 2).sum(axis=-1)
        w = trust[source] * (z / 20) ** -p.near * spatial / (1 + p.k * colour)
        weighted[target] += w * z / np.maximum(1 + slope[source] * z * dy, 0.5)
        total[target] += w
    return np.divide(weighted, total, out=np.zeros_like(total), where=total > 0)


def halve(image):
    image = sum(w * shifted(image, 0, d - 2) for d, w in enumerate(BINOMIAL))[::2]
    return sum(w * shifted(image, d - 2, 0) for d, w in enumerate(BINOMIAL))[:, ::2]


def double(image, shape):
    def taller(image, height):
        above, below = shifted(image, 0, -1), shifted(image, 0, 1)
        rows = np.stack([(above + 6 * image + below) / 8, (image + below) / 2], axis=1)
        return rows.reshape(-1, image.shape[1])[:height]

    return taller(taller(image, shape[0]).T, shape[1]).T


def fill(first_guess):
    def push_pull(value, mask):
        known = np.divide(value, mask, out=np.zeros_like(value), where=mask > 0)
        if value.size == 1:
            return known
        return np.where(mask > 0, known, double(push_pull(halve(value), halve(mask)), value.shape))

    first_guess = np.asarray(first_guess, np.float64)
    return push_pull(first_guess, (first_guess > 0).astype(np.float64))


def rows_near_returns(depth, margin):
    scanned, rows = np.flatnonzero(depth.any(axis=1)), np.arange(len(depth))
    return (rows >= scanned.min(initial=len(depth)) - margin) & (
        rows <= scanned.max(initial=0) + margin
    )


def amle_margin(model):
    seeded = model.quadrants.reach // 2 + 1 if model.seed.kind == "quadrant" else model.seed.reach_y
    return seeded + model.amle.radius * model.amle.sweeps


def amle_distances(guide, p):
    guide = np.asarray(guide, np.float64)
    neighbours = [offset for offset in offsets(p.radius, p.radius) if offset != (0, 0)]
    d = np.array(
        [
            dx**2 + p.aspect * dy**2 + p.kc_kx * ((guide - shifted(guide, dx, dy)) ** 2).sum(-1)
            for dx, dy in neighbours
        ]
    )
    return neighbours, d


def amle(u, depth, trust, guide, model):
    p, u = model.amle, np.asarray(u, np.float64)
    reached = rows_near_returns(depth, amle_margin(model))[:, None]
    neighbours, d = amle_distances(guide, p)
    for _ in range(p.sweeps):
        s = np.array([shifted(u, *offset) - u for offset in neighbours]) / d
        if p.step == "steady":
            scale = d.min(axis=0) / 2
        else:
            d_up = np.take_along_axis(d, s.argmax(axis=0)[None], 0)[0]
            d_down = np.take_along_axis(d, s.argmin(axis=0)[None], 0)[0]
            scale = 1 / (1 / d_up + 1 / d_down)
        v = u + p.relax * (s.max(axis=0) + s.min(axis=0)) * scale
        u = np.where(reached, v + trust * (depth - v), u)
    return u


def output(u, depth, filters, max_gap_px=0):
    if not depth.any():
        return np.full(depth.shape, np.nan)
    dense = np.clip(bank(u, filters), depth[depth > 0].min(), depth.max())
    return without_gaps(dense, depth, max_gap_px)


def without_gaps(dense, depth, max_gap_px):
    if max_gap_px > 0:
        near = np.zeros(depth.shape, bool)
        for _, _, _, there in pairs(depth, max_gap_px, max_gap_px):
            near[there] = True
        dense[~near] = np.nan
    return dense


def complete(model, rgb, sparse, max_gap_px=0):
    gabor_first = model.reversible >= 0.5
    first, last = (model.gabor, model.masks) if gabor_first else (model.masks, model.gabor)
    depth = returns(sparse)
    guide = bank(lab(rgb), first)
    trust = prefilter(depth, model.prefilter)
    first_guess = fill(seed(depth, trust, guide, model))
    return output(amle(first_guess, depth, trust, guide, model), depth, last, max_gap_px)
