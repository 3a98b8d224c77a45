"""The AMLE interpolator, as a wavefront: each iteration follows the one before by `radius` rows.

Several iterations so share one pass over the image, and one computation of the weights 1/d. As d is
symmetric, only the weights towards the later half of the neighbours are stored.
"""

import numpy as np

from sdsm_ros.arrays import Array
from sdsm_ros.backends.constants import OUTVOTED
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.listing import DEPTH, TRUST
from sdsm_ros.backends.cpu.maths import colour_distance
from sdsm_ros.backends.cpu.rows import PAD, clamp, replicate_ends, share_of
from sdsm_ros.backends.cpu.simd import LANES, load, magnitude, maximum, minimum, splat, store, where
from sdsm_ros.backends.jit import inlined, kernel


@inlined
def _offset(neighbour: int, radius: int) -> tuple[int, int]:
    """(dx, dy) in row-major order, leaving out the centre."""
    side = 2 * radius + 1
    cell = neighbour + (neighbour >= side * side // 2)
    return cell % side - radius, cell // side - radius


@inlined
def _weights_row(
    source: Array, guide: Array, y: int, width: int, radius: int, kc_kx: float, aspect: float,
    weights: Array,
) -> None:  # fmt: skip
    """The weights 1/d of row y. It also prefetches the rows that the next call will read."""
    height, _, stride = guide.shape
    here, ahead = clamp(y, height) * 3 * stride, clamp(y + radius + 1, height)
    for later in range(len(weights)):
        dx, dy = _offset(len(weights) + later, radius)
        there = clamp(y + dy, height) * 3 * stride + dx
        spatial, out = splat(dx * dx + aspect * dy * dy), weights[later]
        upcoming = guide[ahead, later] if later < 3 else source[ahead]
        for x in range(PAD - LANES, PAD + width + radius, LANES):
            at = here + x
            colour = load(guide, at), load(guide, at + stride), load(guide, at + 2 * stride)
            distance = spatial + kc_kx * colour_distance(guide, there + x, stride, colour)
            store(out, x, simd.quick_divide(1, distance))
            simd.prefetch(upcoming, x)


@inlined
def _steady_row(
    u: Array, centre: int, weights: Array, links: Array, count: int, relax: float, out: Array,
    width: int,
) -> None:  # fmt: skip
    for x in range(PAD, PAD + width, LANES):
        value = load(u, centre + x)
        up, down, strongest = splat(-1e30), splat(1e30), splat(1e-30)
        for neighbour in range(count):
            w = load(weights, links[neighbour, 1] + x)
            s = (load(u, links[neighbour, 0] + x) - value) * w
            up, down, strongest = maximum(up, s), minimum(down, s), maximum(strongest, w)
        store(out, x, value + simd.quick_divide((0.5 * relax) * (up + down), strongest))
        simd.prefetch(out, len(out) + x)


@inlined
def _sharp_row(
    u: Array, centre: int, weights: Array, links: Array, count: int, relax: float, surface: float,
    out: Array, width: int,
) -> None:  # fmt: skip
    """The steady step among the neighbours on a pixel's own surface, unless they are outvoted."""
    for x in range(PAD, PAD + width, LANES):
        value = load(u, centre + x)
        margin = surface * value
        up, down, strongest, widest = splat(-1e30), splat(1e30), splat(1e-30), splat(0)
        for neighbour in range(count):
            w = load(weights, links[neighbour, 1] + x)
            rise = load(u, links[neighbour, 0] + x) - value
            s = where(magnitude(rise) <= margin, rise * w, 0)
            up, down, strongest = maximum(up, s), minimum(down, s), maximum(strongest, w)
            widest = maximum(widest, magnitude(rise))
        result = value + simd.quick_divide((0.5 * relax) * (up + down), strongest)
        if simd.lane_bits(widest > margin):
            everyone = nearer = farther = splat(0)
            for neighbour in range(count):
                w = load(weights, links[neighbour, 1] + x)
                rise = load(u, links[neighbour, 0] + x) - value
                everyone += w
                nearer += where(0 - rise > margin, w, 0)
                farther += where(rise > margin, w, 0)
            needed = everyone * (OUTVOTED / (OUTVOTED + 1))
            side = where(nearer > needed, -1, where(farther > needed, 1, 0))
            if simd.lane_bits(magnitude(side) > 0):
                strongest = splat(0)
                for neighbour in range(count):
                    other = load(u, links[neighbour, 0] + x)
                    w = load(weights, links[neighbour, 1] + x)
                    w = where(side * (other - value) > margin, w, 0)
                    result, strongest = where(w > strongest, other, result), maximum(w, strongest)
        store(out, x, result)


@inlined
def _paper_row(
    u: Array, centre: int, weights: Array, links: Array, count: int, relax: float, out: Array,
    width: int,
) -> None:  # fmt: skip
    for x in range(PAD, PAD + width, LANES):
        value = load(u, centre + x)
        up, down, w_up, w_down = splat(-1e30), splat(1e30), splat(1), splat(1)
        for neighbour in range(count):
            w = load(weights, links[neighbour, 1] + x)
            s = (load(u, links[neighbour, 0] + x) - value) * w
            w_up, w_down = where(s > up, w, w_up), where(s < down, w, w_down)
            up, down = maximum(up, s), minimum(down, s)
        store(out, x, value + relax * (up + down) / (w_up + w_down))


@kernel
def iterate(
    worker: int, workers: int, source: Array, guide: Array, starts: Array, cols: Array,
    fields: Array, width: int, radius: int, kc_kx: float, aspect: float, relax: float,
    steady: bool, surface: float, top: int, bottom: int, weight_rings: Array, depth_rings: Array,
    all_links: Array, target: Array,
) -> None:  # fmt: skip
    """Update the rows from `top` to `bottom`. Each iteration but the last has a depth ring.

    A `surface` above 0 keeps the edges sharp.
    """
    weights, rings, links = weight_rings[worker], depth_rings[worker], all_links[worker]
    height, stride = source.shape
    iterations, half = len(rings) + 1, weights.shape[1]
    first, last = share_of(bottom - top, worker, workers)
    first, last = top + first if worker else 0, top + last if worker < workers - 1 else height
    lag = (iterations - 1) * radius
    for front in range(max(first - lag, 0) - radius, last + lag):
        if top - radius <= front < bottom:
            slot = weights[front % len(weights)]
            _weights_row(source, guide, front, width, radius, kc_kx, aspect, slot)
        for done in range(iterations):
            y, margin = front - done * radius, lag - done * radius
            if not max(first - margin, 0) <= y < min(last + margin, height):
                continue
            u = rings[done - 1] if done else source
            out = target[y] if done == iterations - 1 else rings[done, y % rings.shape[1]]
            if not top <= y < bottom:
                for x in range(0, stride, LANES):
                    store(out, x, load(source[y], x))
                continue
            for neighbour in range(2 * half):
                dx, dy = _offset(neighbour, radius)
                links[neighbour, 0] = clamp(y + dy, height) % len(u) * stride + dx
                if neighbour >= half:
                    links[neighbour, 1] = (y % len(weights) * half + neighbour - half) * stride
                else:
                    stored = (y + dy) % len(weights) * half + half - 1 - neighbour
                    links[neighbour, 1] = stored * stride + dx
            centre = y % len(u) * stride
            if surface and radius == 1:
                _sharp_row(u, centre, weights, links, 8, relax, surface, out, width)
            elif surface:
                _sharp_row(u, centre, weights, links, 2 * half, relax, surface, out, width)
            elif not steady:
                _paper_row(u, centre, weights, links, 2 * half, relax, out, width)
            elif radius == 1:  # a constant count unrolls the usual case
                _steady_row(u, centre, weights, links, 8, relax, out, width)
            else:
                _steady_row(u, centre, weights, links, 2 * half, relax, out, width)
            for index in range(starts[y], starts[y + 1]):
                at, trust = np.uintp(PAD + cols[index]), fields[TRUST, index]
                z = fields[DEPTH, index]
                if not surface or abs(z - out[at]) <= np.float32(surface) * out[at]:
                    out[at] = (np.float32(1) - trust) * out[at] + trust * z
            replicate_ends(out, width)
