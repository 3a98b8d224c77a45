"""The first guess. Each return adds itself to the sums of the pixels in its window.

The sums live in a ring of rows, and a row is divided out once no later return can reach it.
"""

import numpy as np

from sdsm_ros.arrays import Array
from sdsm_ros.backends.cpu import simd
from sdsm_ros.backends.cpu.listing import DEPTH, SLOPE, TRUST, WEIGHT
from sdsm_ros.backends.cpu.maths import colour_distance, exp, log
from sdsm_ros.backends.cpu.rows import LANE, PAD, replicate_ends
from sdsm_ros.backends.cpu.simd import LANES, load, maximum, splat, store, where
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.tables import NEAR_REFERENCE_M


@kernel
def weigh(fields: Array, count: int, near: float, least_trust: float) -> None:
    """The part of each return's weight that no pixel affects."""
    for index in range(0, count, LANES):
        trust = load(fields[TRUST], index)
        nearness = exp(-near * log(load(fields[DEPTH], index) * (1 / NEAR_REFERENCE_M)))
        store(fields[WEIGHT], index, where(trust < least_trust, 0, trust * nearness))


@inlined
def _spread_row(
    starts: Array, cols: Array, fields: Array, reach_x: int, spatial: Array, y: int, guide: Array,
    width: int, k: float, first: int, last: int, values: Array, slots: Array, sums: Array,
) -> None:  # fmt: skip
    """Add the returns of row y to the rows from `first` to `last` that they reach."""
    stride, side = guide.shape[2], spatial.shape[1]
    top, bottom = max(y - side // 2, first), min(y + side // 2 + 1, last)
    own, rows = guide[y], bottom - top
    for row in range(rows):
        slots[row] = (top + row) % len(sums) * 2 * stride
    for index in range(np.uintp(starts[y]), np.uintp(starts[y + 1])):
        x, z, weight = np.intp(cols[index]), fields[DEPTH, index], fields[WEIGHT, index]
        if weight == 0:
            continue
        for row in range(0, rows, LANES):
            dy = load(LANE, 0) + (top - y + row)
            growth = maximum(1 + fields[SLOPE, index] * z * dy, 0.5)
            store(values, row, simd.quick_divide(z, growth))
        col = np.uintp(PAD + x)
        for channel in range(3):  # what the next rows of returns will be first to read
            simd.prefetch(guide, (3 * (bottom + 2) + channel) * stride + PAD + x)
        colour = splat(own[0, col]), splat(own[1, col]), splat(own[2, col])
        for block in range(len(spatial)):
            left = PAD + x - reach_x + block * LANES
            if not PAD - LANES < left < PAD + width:
                continue
            offset, pixel = (block * side + top - y + side // 2) * LANES, 3 * top * stride + left
            for row in range(rows):
                distance = colour_distance(guide, pixel + 3 * row * stride, stride, colour)
                nearness = weight * load(spatial, offset + row * LANES)
                w = simd.quick_divide(nearness, 1 + k * distance)
                at = slots[row] + left
                store(sums, at, load(sums, at) + w * values[row])
                store(sums, at + stride, load(sums, at + stride) + w)


@kernel
def make_seed(
    worker: int, workers: int, bounds: Array, starts: Array, cols: Array, fields: Array,
    reach_x: int, spatial: Array, guide: Array, width: int, k: float, row_values: Array,
    row_slots: Array, rings: Array, seed: Array,
) -> None:  # fmt: skip
    """Worker i writes the rows from bounds[i] on. `rings` is zero on entry, and is left so.

    `spatial` is the weight by offset, in blocks of LANES columns: block, row, lane.
    """
    first, last, sums = bounds[worker], bounds[worker + 1], rings[worker]
    reach, values, slots = len(sums) // 2, row_values[worker], row_slots[worker]
    for y in range(max(first - reach, 0), last + reach):
        if y < len(seed):
            _spread_row(
                starts, cols, fields, reach_x, spatial, y, guide, width, k, first, last, values,
                slots, sums,
            )  # fmt: skip
        if y - reach >= first:
            finished, row = sums[(y - reach) % len(sums)], seed[y - reach]
            for x in range(PAD - LANES, PAD + width + LANES, LANES):
                weights = maximum(load(finished[1], x), 1e-37)
                store(row, x, simd.quick_divide(load(finished[0], x), weights))
                simd.prefetch(row, len(row) + x)
                store(finished[0], x, 0)
                store(finished[1], x, 0)
            replicate_ends(row, width)
