"""What the quadrant seed knows of each return, as a row of one cache line.

A row holds four groups of four floats: the return itself, and three numbers for each cone. A second
table, `slopes`, has two more for each cone, which only the network needs.
"""

import numpy as np

from sdsm_ros.arrays import Array, Vector
from sdsm_ros.backends.constants import DOWN, LEFT, RIGHT, UP
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.gathers import load_fields, store_colours, store_fields
from sdsm_ros.backends.cpu.listing import DEPTH, HIDDEN, ISOLATED, ROW, TRUST
from sdsm_ros.backends.cpu.rows import PAD
from sdsm_ros.backends.cpu.simd import LANES, load, magnitude, maximum, minimum, where
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.tables import TRUST_FLOOR

PLACE = 0  # column, row, inverse depth and hidden share
TOWARD = 4  # the slope towards a neighbour, as far as another step confirms it
EXTENDED = 8  # the slope that the two steps behind the return agree on
RATIO = 12  # the neighbour's depth against the return's
SLOPE, PRESENT = 0, 4  # in `slopes`: the plain slope to the neighbour, and 1 if there is one
COLOUR = 8  # in `slopes` too: the return's own, in Lab
NOWHERE = -1e6  # the column of a return that is missing or isolated


@inlined
def ratio(first: Vector, second: Vector) -> Vector:
    """Two inverse depths as a number within ±1, which is about 1/3 for a difference of 10 %."""
    return simd.quick_divide(first - second, magnitude(first - second) + 0.1 * (first + second))


@inlined
def lesser(first: Vector, second: Vector) -> Vector:
    """The one nearer to 0, or 0 if their signs differ."""
    return maximum(minimum(first, second), minimum(maximum(first, second), 0))


@inlined
def _step(records: Array, neighbours: Array, cone: int, first: int, own: tuple) -> tuple:
    """The distance along the cone and across it, the neighbour's inverse depth, and 1 if any."""
    x, y, v, _ = load_fields(records, neighbours, cone * neighbours.shape[1] + first, PLACE)
    is_there = (x >= 0) & (own[0] >= 0)
    along, across = (x - own[0], y - own[1]) if cone < UP else (y - own[1], x - own[0])
    along, across = where(is_there, along, 1), where(is_there, across, 0)
    return along, across, where(is_there, v, own[2]), where(is_there, 1, 0)


@inlined
def _slope(step: tuple, v: Vector, across: Vector) -> Vector:
    return (step[2] - v - across * step[1]) / step[0]


@inlined
def _confirmed(
    slopes: Array, neighbours: Array, first: int, cone: int, steps: tuple, presence: tuple
) -> tuple:
    """The cone's TOWARD and EXTENDED."""
    own, opposite, present = steps[cone], steps[cone ^ 1], presence[cone]
    ahead, behind = cone * neighbours.shape[1] + first, (cone ^ 1) * neighbours.shape[1] + first
    onward = lesser(own, load_fields(slopes, neighbours, ahead, SLOPE)[cone])
    extended = lesser(opposite, load_fields(slopes, neighbours, behind, SLOPE)[cone ^ 1])
    through = lesser(own, opposite)
    toward = where(magnitude(onward) > magnitude(through), onward, through)
    return where(present > 0, toward, extended), extended


@kernel
def describe(
    cols: Array, fields: Array, neighbours: Array, count: int, in_order: Array, slopes: Array,
    records: Array,
) -> None:  # fmt: skip
    """Fill each return's rows of `records` and `slopes`. `in_order` holds 0, 1, 2 and so on."""
    for index in range(np.uintp(count)):
        if fields[ISOLATED, index]:
            fields[TRUST, index] = TRUST_FLOOR
        records[index, 0] = NOWHERE if fields[ISOLATED, index] else cols[index]
        records[index, 1], records[index, 3] = fields[ROW, index], fields[HIDDEN, index]
        records[index, 2] = np.float32(1) / fields[DEPTH, index]
    for index in range(count, count + LANES):
        records[index, 0], records[index, 1], records[index, 2] = NOWHERE, 0, 1
        for cone in range(4):
            neighbours[cone, index] = count
    for first in range(0, count + 1, LANES):
        own = load_fields(records, in_order, first, PLACE)
        v = own[2]
        left = _step(records, neighbours, LEFT, first, own)
        right = _step(records, neighbours, RIGHT, first, own)
        up = _step(records, neighbours, UP, first, own)
        down = _step(records, neighbours, DOWN, first, own)
        # A neighbour lies off its axis, so a first guess at the other axis's slope is taken out.
        level = lesser(_slope(left, v, 0), _slope(right, v, 0))
        upright = lesser(_slope(up, v, 0), _slope(down, v, 0))
        sideways = _slope(left, v, upright), _slope(right, v, upright)
        store_fields(
            slopes, first, SLOPE, (*sideways, _slope(up, v, level), _slope(down, v, level))
        )
        store_fields(slopes, first, PRESENT, (left[3], right[3], up[3], down[3]))
        ratios = ratio(left[2], v), ratio(right[2], v), ratio(up[2], v), ratio(down[2], v)
        store_fields(records, first, RATIO, ratios)
    for first in range(0, count + 1, LANES):
        steps = load_fields(slopes, in_order, first, SLOPE)
        presence = load_fields(slopes, in_order, first, PRESENT)
        left = _confirmed(slopes, neighbours, first, LEFT, steps, presence)
        right = _confirmed(slopes, neighbours, first, RIGHT, steps, presence)
        up = _confirmed(slopes, neighbours, first, UP, steps, presence)
        down = _confirmed(slopes, neighbours, first, DOWN, steps, presence)
        store_fields(records, first, TOWARD, (left[0], right[0], up[0], down[0]))
        store_fields(records, first, EXTENDED, (left[1], right[1], up[1], down[1]))


@kernel
def interleave(top: int, bottom: int, guide: Array, colours: Array) -> None:
    """Put each pixel's channels side by side, so that its colour is one load."""
    for y in range(top, bottom):
        for x in range(0, colours.shape[1], LANES):
            lightness, a = load(guide[y, 0], PAD + x), load(guide[y, 1], PAD + x)
            store_colours(colours[y], x, 0, (lightness, a, load(guide[y, 2], PAD + x), a))
