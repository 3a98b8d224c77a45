"""The nearest return in each quadrant of every site, and what those four say about the site.

Sites are the pixels whose row and column are multiples of the step. Quadrant 0 is above and to the
left, 1 above and to the right, and 2 and 3 are below. Within a quadrant, the least |dx| + |dy|
belongs to the greatest ±x ± y, so a running maximum over rows and then columns finds it.
"""

import numpy as np

from sdsm_ros.arrays import Array, Vector
from sdsm_ros.backends.constants import DOWN, LEFT, RIGHT, UP
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.gathers import load_fields
from sdsm_ros.backends.cpu.listing import ISOLATED
from sdsm_ros.backends.cpu.records import PLACE, TOWARD
from sdsm_ros.backends.cpu.simd import LANES, load, magnitude, maximum, minimum, splat, store, where
from sdsm_ros.backends.jit import inlined, kernel

# A sheet holds, for LANES sites, a vector per quadrant for each of these.
(
    DX, DY, BLOCKS, DISTANCE, PRIOR, INVERSE, HIDDEN_SHARE, RISE, SLOPE_X, SLOPE_Y, PLANAR,
    EXTENDED_RISE, BRIDGE_RISE, WEIGHT, VALUE, ERROR, EDGE, FIRST_INPUT,
) = range(18)  # fmt: skip
ABSENT = 1e6  # the BLOCKS, which is |dx| + |dy|, of an empty quadrant
_INDEX = (1 << 32) - 1


@kernel
def pick(
    worker: int, workers: int, starts: Array, cols: Array, fields: Array, width: int, step: int,
    top: int, bottom: int, all_keys: Array, picks: Array,
) -> None:  # fmt: skip
    """Fill the site rows from top to bottom. Ties go to the nearer row."""
    height, count, sites = len(starts) - 1, starts[-1], (width + step - 1) // step
    keys = all_keys[worker]
    for below in range(worker, 2, workers):
        flip = _INDEX * below
        for site in range(sites + 2):
            keys[0, site] = keys[1, site] = count ^ flip
        for turn in range(bottom - top):
            row = bottom - 1 - turn if below else top + turn
            newest = step * row + 1 - (0 if below else step)
            for y in range(max(newest, 0), min(newest + step, height)):
                lift = height - y if below else y + 1
                for index in range(np.int64(starts[y]), np.int64(starts[y + 1])):
                    x = np.int64(cols[np.uintp(index)])
                    if not fields[ISOLATED, np.uintp(index)]:
                        at, name = (
                            np.uintp(np.uint32(x + step - 1) // np.uint32(step)),
                            index ^ flip,
                        )
                        keys[0, at] = max(keys[0, at], ((lift + x) << 32) | name)
                        keys[1, at] = max(keys[1, at], ((lift + width - x) << 32) | name)
            lefts, rights = picks[row, 2 * below], picks[row, 2 * below + 1]
            left = right = count ^ flip
            for site in range(np.uintp(sites)):
                mirrored = np.uintp(sites) - site
                left, right = max(left, keys[0, site]), max(right, keys[1, mirrored])
                lefts[site], rights[mirrored - np.uintp(1)] = left ^ flip, right ^ flip
            for site in range(sites, len(lefts)):
                lefts[site] = rights[site] = count


@inlined
def get(sheet: Array, name: int, quadrant: int) -> Vector:
    return load(sheet, (4 * name + quadrant) * LANES)


@inlined
def put(sheet: Array, name: int, quadrant: int, vector: Vector) -> None:
    store(sheet, (4 * name + quadrant) * LANES, vector)


@inlined
def facing(cones: tuple, quadrant: int) -> tuple[Vector, Vector]:
    """Of a number per cone, the two whose cones face the site."""
    level = cones[LEFT] if quadrant & 1 else cones[RIGHT]
    return level, cones[UP] if quadrant & 2 else cones[DOWN]


@inlined
def moved(inverse: Vector, rise: Vector) -> Vector:
    return minimum(maximum(inverse + rise, 0.5 * inverse), 2 * inverse)


@inlined
def look(
    records: Array, picks: Array, at: int, step: int, x: Vector, y: Vector, reach: int,
    gate: float, sheet: Array,
) -> tuple[Vector, Vector, Vector]:  # fmt: skip
    """Carry each candidate's plane to the site. Quadrants lie `step` apart in `picks`.

    Return the planes' mean inverse depth, what half a pixel changes of it, and how far the gate to
    the network is open, from 0 to 1.
    """
    weights, mean, slack = splat(1e-20), splat(1e-20), splat(0)
    for quadrant in range(4):
        col, row, inverse, hidden = load_fields(records, picks, at + quadrant * step, PLACE)
        toward = facing(load_fields(records, picks, at + quadrant * step, TOWARD), quadrant)
        blocks = magnitude(x - col) + magnitude(y - row)
        is_there = blocks <= reach
        dx, dy = where(is_there, x - col, 0), where(is_there, y - row, 0)
        distance = simd.square_root(dx * dx + dy * dy)
        prior = where(is_there, simd.quick_divide(1, (distance + 1) * (distance + 1)), 0)
        rise = dx * toward[0] + dy * toward[1]
        planar = moved(inverse, rise)
        own_slack = 0.5 * (magnitude(toward[0]) + magnitude(toward[1]))
        weights, mean, slack = weights + prior, mean + prior * planar, slack + prior * own_slack
        put(sheet, DX, quadrant, dx)
        put(sheet, DY, quadrant, dy)
        put(sheet, BLOCKS, quadrant, where(is_there, blocks, ABSENT))
        put(sheet, DISTANCE, quadrant, distance)
        put(sheet, PRIOR, quadrant, prior)
        put(sheet, INVERSE, quadrant, inverse)
        put(sheet, HIDDEN_SHARE, quadrant, hidden)
        put(sheet, RISE, quadrant, rise)
        put(sheet, SLOPE_Y, quadrant, toward[1])
        put(sheet, SLOPE_X, quadrant, toward[0])
        put(sheet, PLANAR, quadrant, planar)
    share = simd.quick_divide(1, weights)
    mean, slack, apart = mean * share, slack * share, splat(0)
    for quadrant in range(4):
        prior = get(sheet, PRIOR, quadrant)
        put(sheet, PRIOR, quadrant, prior * share)
        apart = maximum(apart, where(prior > 0, magnitude(get(sheet, PLANAR, quadrant) - mean), 0))
    opening = 2 * simd.quick_divide(apart, gate * mean + slack) - 2
    return mean, slack, minimum(maximum(opening, 0), 1)


@inlined
def nearest_blocks(sheet: Array) -> Vector:
    above = minimum(get(sheet, BLOCKS, 0), get(sheet, BLOCKS, 1))
    return minimum(above, minimum(get(sheet, BLOCKS, 2), get(sheet, BLOCKS, 3)))
