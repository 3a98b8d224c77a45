"""From a lattice to the pixels: each takes its depth from the four sites around it."""

import numpy as np

from sdsm_ros.arrays import Array, Vector
from sdsm_ros.backends import constants
from sdsm_ros.backends.constants import ISOLATED_CONFIDENCE, RETURN_CONFIDENCE
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.gathers import load_rgb
from sdsm_ros.backends.cpu.listing import DEPTH, ISOLATED, TRUST
from sdsm_ros.backends.cpu.records import lesser
from sdsm_ros.backends.cpu.rows import PAD, clamp, replicate_ends, share_of
from sdsm_ros.backends.cpu.simd import LANES, load, magnitude, maximum, minimum, splat, store, where
from sdsm_ros.backends.cpu.sites import SHARED_CONFIDENCE_PLANE
from sdsm_ros.backends.jit import inlined, kernel

# What a row of sites holds. Its kind is 0 where depth bends, else 1 if known and -1 if blank.
PLANES = 8
_DEPTH, _CONFIDENCE, _KIND, _SLOPE_X, _SLOPE_Y, _RED, _GREEN, _BLUE = range(PLANES)


@inlined
def _describe(
    depth: Array, sites: Array, colours: Array, row: int, bend: float, out: Array
) -> None:
    """Fill the planes of one row of sites. The last site is repeated once, for the border."""
    (rows, count), line = depth.shape, out[_KIND]
    above, here, below = depth[clamp(row - 1, rows)], depth[row], depth[clamp(row + 1, rows)]
    own, over, under = out[_DEPTH], out[_SLOPE_X], out[_SLOPE_Y]
    for site in range(count):
        own[PAD + site], over[PAD + site], under[PAD + site] = here[site], above[site], below[site]
    replicate_ends(own, count)
    for at in range(PAD, PAD + count, LANES):
        z, sure = load(own, at), load(sites[row, SHARED_CONFIDENCE_PLANE], at)
        left, right = z - load(own, at - 1), load(own, at + 1) - z
        up, down = z - load(over, at), load(under, at) - z
        is_flat = maximum(magnitude(right - left), magnitude(down - up)) <= bend * z
        store(line, at, where(is_flat, where(sure > 0, 1, -1), 0))
        store(out[_CONFIDENCE], at, sure)
        store(over, at, lesser(left, right))
        store(under, at, lesser(up, down))
        for channel, level in enumerate(load_rgb(colours, 3 * (row * count + at - PAD))):
            store(out[_RED + channel], at, level)
    for plane in range(PLANES):
        store(out[plane], PAD + count, out[plane, PAD + count - 1])


@inlined
def _widen(narrow: Array, count: int, step: int, wide: Array) -> None:
    """Repeat each site for the pixels up to the next."""
    for plane in range(PLANES):
        source, target = narrow[plane, PAD:], wide[plane]
        for site in range(0, count + 1, LANES if step == 2 else 1):
            if step == 2:
                values = load(source, site)
                store(target, 2 * site, simd.zip_low(values, values))
                store(target, 2 * site + LANES, simd.zip_high(values, values))
            else:
                store(target, step * site, simd.spread(source, site))


@inlined
def _corners(wides: Array, at: tuple[int, int], step: int, plane: int) -> tuple:
    top, low = at[0] + plane * wides.shape[2], at[1] + plane * wides.shape[2]
    return load(wides, top), load(wides, top + step), load(wides, low), load(wides, low + step)


@inlined
def _bilinear(corners: tuple, across: Vector, down: Vector) -> Vector:
    upper = corners[0] + across * (corners[1] - corners[0])
    return upper + down * (corners[2] + across * (corners[3] - corners[2]) - upper)


@inlined
def _vote(
    wides: Array, at: tuple[int, int], corner: int, step: int, colour: tuple, k: float,
    across: Vector, down: Vector,
) -> tuple[Vector, Vector, Vector]:  # fmt: skip
    """A site's weight, the depth of its plane at the pixel, and its confidence."""
    stride, x = wides.shape[2], at[corner >> 1] + step * (corner & 1)
    red = load(wides, _RED * stride + x) - colour[0]
    green = load(wides, _GREEN * stride + x) - colour[1]
    blue = load(wides, _BLUE * stride + x) - colour[2]
    near = (across if corner & 1 else 1 - across) * (down if corner & 2 else 1 - down)
    weight = simd.quick_divide(near, 1 + k * (red * red + green * green + blue * blue))
    z = load(wides, _DEPTH * stride + x)
    z += (across - 1 if corner & 1 else across) * load(wides, _SLOPE_X * stride + x)
    z += (down - 1 if corner & 2 else down) * load(wides, _SLOPE_Y * stride + x)
    return weight, z, load(wides, _CONFIDENCE * stride + x)


@inlined
def _mix(
    wides: Array, at: tuple[int, int], step: int, colour: tuple, k: float, across: Vector,
    down: Vector, surface: float, votes: Array,
) -> tuple[Vector, Vector]:  # fmt: skip
    """Sharp depth keeps to the surface of the site with the strongest claim."""
    weights, depths, confidences = splat(1e-30), splat(0), splat(0)
    if not surface:
        for corner in range(4):
            weight, depth, confidence = _vote(wides, at, corner, step, colour, k, across, down)
            weights, depths = weights + weight, depths + weight * depth
            confidences += weight * confidence
        share = simd.quick_divide(1, weights)
        return depths * share, confidences * share
    best, centre = splat(0), splat(0)
    for corner in range(4):
        weight, depth, confidence = _vote(wides, at, corner, step, colour, k, across, down)
        claim = maximum(where(confidence > 0, weight, 0), constants.BLANK_CLAIM * weight)
        claim *= 1 - constants.TIE_BREAK * corner
        centre = where(claim > best, depth, centre)
        confidences, best = where(claim > best, confidence, confidences), maximum(claim, best)
        store(votes, 2 * corner * LANES, weight)
        store(votes, (2 * corner + 1) * LANES, depth)
    for corner in range(4):
        weight, depth = load(votes, 2 * corner * LANES), load(votes, (2 * corner + 1) * LANES)
        counted = where(magnitude(depth - centre) <= surface * centre, weight, 0)
        weights, depths = weights + counted, depths + counted * depth
    return simd.quick_divide(depths, weights), confidences


@inlined
def _store_within(image: Array, y: int, x: int, vector: Vector, spare: Array) -> None:
    width = image.shape[1]
    if x + LANES <= width:
        store(image, y * width + x, vector)
    else:
        store(spare, 0, vector)
        for lane in range(width - x):
            image[y, x + lane] = spare[lane]


@kernel
def expand(
    worker: int, workers: int, depth: Array, sites: Array, colours: Array, rgb: Array, step: int,
    phases: Array, guidance: float, bend: float, surface: float, masked: bool, low: float,
    high: float, all_wides: Array, spares: Array, dense: Array, sureness: Array,
) -> None:  # fmt: skip
    """`phases` is each column's distance from the site to its left, as a share of the step.

    `sureness` may be empty. Most pixels lie between four sites of one kind, and need no colour.
    """
    (height, width), k = dense.shape, np.float32(guidance * constants.LAB_PER_LEVEL)
    wides, spare, tail = all_wides[worker], spares[worker], spares[worker, 0].view(np.uint8)
    first, last = share_of(len(depth), worker, workers)
    for row in range(first, last):
        for side in range(row > first, 2):
            _describe(depth, sites, colours, min(row + side, len(depth) - 1), bend, spare)
            _widen(spare, depth.shape[1], step, wides[row + side & 1])
        for x in range(0, width, LANES):
            at = (row & 1) * wides[0].size + x, (~row & 1) * wides[0].size + x
            kinds, across = _corners(wides, at, step, _KIND), load(phases, x)
            is_rough = magnitude(kinds[0] + kinds[1] + kinds[2] + kinds[3]) < 4
            sures = _corners(wides, at, step, _CONFIDENCE)
            is_shown = sures[0] + sures[1] + sures[2] + sures[3] > (0 if masked else -1)
            needs_colour = simd.lane_bits(is_rough & is_shown)
            for y in range(step * row, min(step * row + step, height)):
                down = simd.spread(phases, y - step * row)
                z, sure = splat(0), splat(0)
                simd.prefetch(dense, (y + step) * width + x)
                simd.prefetch(rgb, 3 * ((y + step) * width + x))
                if needs_colour:
                    if x + LANES <= width:
                        colour = load_rgb(rgb, 3 * (y * width + x))
                    else:
                        for byte in range(3 * (width - x)):
                            tail[byte] = rgb[y, 3 * x + byte]
                        colour = load_rgb(tail, 0)
                    z, sure = _mix(
                        wides, at, step, colour, k, across, down, np.float32(surface), spare
                    )
                z = where(is_rough, z, _bilinear(_corners(wides, at, step, _DEPTH), across, down))
                sure = where(is_rough, sure, _bilinear(sures, across, down))
                z = minimum(maximum(z, low), high)
                _store_within(dense, y, x, where(sure > 0, z, np.nan) if masked else z, spare[0])
                if len(sureness):
                    _store_within(sureness, y, x, sure, spare[0])


@kernel
def place_returns(
    starts: Array, cols: Array, fields: Array, surface: float, dense: Array, sureness: Array
) -> None:
    """Smooth depth moves towards a return by its trust. In sharp depth, a trusted or an isolated
    one takes its pixel."""
    for y in range(len(dense)):
        for index in range(np.uintp(starts[y]), np.uintp(starts[y + 1])):
            x, z, trust = np.uintp(cols[index]), fields[DEPTH, index], fields[TRUST, index]
            if not surface:
                dense[y, x] = (np.float32(1) - trust) * dense[y, x] + trust * z
            elif trust >= 0.5 or fields[ISOLATED, index]:
                if len(sureness) and not abs(dense[y, x] - z) <= np.float32(surface) * z:
                    sureness[y, x] = RETURN_CONFIDENCE if trust >= 0.5 else ISOLATED_CONFIDENCE
                dense[y, x] = z
