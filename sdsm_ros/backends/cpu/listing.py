"""The list of returns, which the sparse stages use in place of the image.

`starts[y]` is the index of row y's first return. `fields` holds a float per return for each of
the names below.
"""

import numpy as np

from sdsm_ros.backends.cpu.simd import LANES, Array, lane_bits, load, lowest_bit, prefetch, store
from sdsm_ros.backends.jit import kernel
from sdsm_ros.returns import MAX_DEPTH_M, MIN_DEPTH_M

FIELDS = 7
DEPTH, TRUST, WEIGHT, SLOPE, HIDDEN, ROW, ISOLATED = range(FIELDS)


@kernel
def list_returns(
    sparse: Array, starts: Array, cols: Array, fields: Array
) -> tuple[int, np.float32, np.float32]:
    """Return the count, the least depth and the greatest. The count is -1 if the list is full."""
    height, width = sparse.shape
    depths, count = fields[DEPTH], 0
    for y in range(height):
        starts[y] = count
        if count + width + LANES > len(cols):
            return -1, np.float32(0), np.float32(0)
        whole = width - width % 64
        for x in range(0, whole, 64):
            bits = 0
            for part in range(0, 64, LANES):
                z = load(sparse, y * width + x + part)
                prefetch(sparse, (y + 1) * width + x + part)
                bits |= lane_bits((z >= MIN_DEPTH_M) & (z <= MAX_DEPTH_M)) << part
            while bits:
                col = x + lowest_bit(bits)
                cols[count], depths[count] = col, sparse[y, col]
                bits &= bits - 1
                count += 1
        for x in range(whole, width):
            if np.float32(MIN_DEPTH_M) <= sparse[y, x] <= MAX_DEPTH_M:
                cols[count], depths[count] = x, sparse[y, x]
                count += 1
    starts[height] = count
    store(depths, count, 1)
    low, high = np.float32(MAX_DEPTH_M), np.float32(0)
    for index in range(count):
        low, high = min(low, depths[index]), max(high, depths[index])
    return count, low, high


@kernel
def mask_gaps(starts: Array, cols: Array, gap: int, covered_until: Array, dense: Array) -> None:
    """Make NaN of the pixels with no return within `gap` along both axes.

    `covered_until` is scratch: per column, the last row that the returns so far reach.
    """
    height, width = dense.shape
    for x in range(width):
        covered_until[x] = -1
    upcoming = 0
    for y in range(height):
        while upcoming <= min(y + gap, height - 1):
            index, end = starts[upcoming], starts[upcoming + 1]
            while index < end:
                left = max(cols[index] - gap, 0)
                while index + 1 < end and cols[index + 1] - cols[index] <= 2 * gap + 1:
                    index += 1
                run = covered_until[left : min(cols[index] + gap + 1, width)]
                for x in range(len(run)):
                    run[x] = upcoming + gap
                index += 1
            upcoming += 1
        row = dense[y]
        for x in range(width):
            if covered_until[x] < y:
                row[x] = np.nan
