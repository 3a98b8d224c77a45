"""The first guess. Each return adds itself to the sums of the pixels in its window."""

import numpy as np

from sdsm_ros.backends.cpu.listing import CONFIDENCE, DEPTH, SLOPE, WEIGHT, order_by_column
from sdsm_ros.backends.cpu.maths import colour_distance, exp, log
from sdsm_ros.backends.cpu.rows import PAD, replicate_ends
from sdsm_ros.backends.cpu.simd import (
    LANES,
    Array,
    load,
    maximum,
    quick_divide,
    splat,
    store,
    where,
)
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.tables import NEAR_REFERENCE_M

BAND = 32
# Row starts, columns, fields, and the weight by offset with LANES zeros after each row.
Source = tuple[Array, Array, Array, Array]


@kernel
def weigh(fields: Array, count: int, near: float, least_confidence: float) -> None:
    """The part of each return's weight that no pixel affects."""
    for index in range(0, count, LANES):
        confidence = load(fields[CONFIDENCE], index)
        nearness = exp(-near * log(load(fields[DEPTH], index) * (1 / NEAR_REFERENCE_M)))
        store(fields[WEIGHT], index, where(confidence < least_confidence, 0, confidence * nearness))


@inlined
def _spread(
    source: Source, guide: Array, k: float, top: int, bottom: int, before: Array, order: Array,
    sums: Array,
) -> None:  # fmt: skip
    starts, cols, fields, spatial = source
    height, width, stride = len(guide), len(before) - 2, guide.shape[2]
    reach_y, reach_x = spatial.shape[0] // 2, (spatial.shape[1] - LANES) // 2
    first, last = max(top - reach_y, 0), min(bottom + reach_y, height)
    if starts[first] == starts[last]:
        return
    # By column, so that consecutive windows overlap in the first-level cache.
    for place in range(order_by_column(starts, cols, first, last, before, order)):
        index, y = np.uintp(order[0, place]), np.intp(order[1, place])
        x, z, weight = np.intp(cols[index]), fields[DEPTH, index], fields[WEIGHT, index]
        if weight == 0:
            continue
        slope, own = fields[SLOPE, index] * z, guide[np.uintp(y)]
        col = np.uintp(PAD + x)
        colour = splat(own[0, col]), splat(own[1, col]), splat(own[2, col])
        for left in range(max(x - reach_x, 0), min(x + reach_x + 1, width), LANES):
            for row in range(max(y - reach_y, top), min(y + reach_y + 1, bottom)):
                distance = colour_distance(guide, 3 * row * stride + PAD + left, stride, colour)
                offset = (row - y + reach_y) * spatial.shape[1] + left - x + reach_x
                w = quick_divide(weight * load(spatial, offset), 1 + k * distance)
                value = z / max(np.float32(1) + slope * np.float32(row - y), np.float32(0.5))
                at = 2 * (row - top) * stride + PAD + left
                store(sums, at, load(sums, at) + w * value)
                store(sums, at + stride, load(sums, at + stride) + w)


@kernel
def make_seed(
    worker: int, workers: int, sources: tuple[Source, Source], guide: Array, k: float,
    befores: Array, orders: Array, band_sums: Array, seed: Array,
) -> None:  # fmt: skip
    """`band_sums` is zero on entry, and is left so."""
    before, order, sums = befores[worker], orders[worker], band_sums[worker]
    height, width = len(seed), len(before) - 2
    for top in range(worker * BAND, height, workers * BAND):
        bottom = min(top + BAND, height)
        for source in sources:
            _spread(source, guide, k, top, bottom, before, order, sums)
        for y in range(top, bottom):
            weighted, weights, row = sums[y - top, 0], sums[y - top, 1], seed[y]
            for x in range(PAD, PAD + width + LANES, LANES):
                store(row, x, load(weighted, x) / maximum(load(weights, x), 1e-37))
                store(weighted, x, 0)
                store(weights, x, 0)
            replicate_ends(row, width)
