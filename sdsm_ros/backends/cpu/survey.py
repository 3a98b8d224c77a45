"""Each return's nearest neighbour in four cones, the spacing of the returns, and isolated ones.

`ranks` finds a place in the list of returns: for each word of 64 pixels, a bit per return, and the
number of returns before it. A missing neighbour has the index one past the last return. The
diagonals are in no cone: a return there is often the next of the same beam.
"""

import numpy as np

from sdsm_ros.backends import constants
from sdsm_ros.backends.constants import DOWN, LEFT, POLE_HALF_WIDTH, RIGHT, UP
from sdsm_ros.backends.cpu.listing import DEPTH, ISOLATED, ROW
from sdsm_ros.backends.cpu.simd import Array, bit_count
from sdsm_ros.backends.jit import inlined, kernel

_INDEX = (1 << 32) - 1  # a key is a squared distance above an index, so ties go to the first
_ROWS_PER_TURN = 8


@kernel
def rank_returns(starts: Array, cols: Array, fields: Array, ranks: Array) -> None:
    for y in range(len(ranks)):
        row, count = ranks[y], np.int64(starts[y])
        for word in range(len(row)):
            row[word, 0] = 0
        for index in range(np.uintp(starts[y]), np.uintp(starts[y + 1])):
            row[np.uintp(cols[index] >> 6), 0] |= np.int64(1) << (cols[index] & 63)
            fields[ROW, index], fields[ISOLATED, index] = y, 0
        for word in range(len(row)):
            row[word, 1] = count
            count += bit_count(row[word, 0])


@inlined
def _before(ranks: Array, y: int, x: int) -> int:
    """The index of the first return from column x of row y on."""
    row, word = np.uintp(y), np.uintp(x >> 6)
    return ranks[row, word, 1] + bit_count(ranks[row, word, 0] & ((np.int64(1) << (x & 63)) - 1))


@inlined
def _nearer(
    best: int, cols: Array, index: int, x: int, k: int, is_there: bool, upright: bool
) -> int:
    """The key of the return `index`, which is k rows away, if it is in the cone and nearer."""
    dx = int(cols[np.uintp(max(index, 0))]) - x
    key = ((dx * dx + k * k) << 32) | index
    fits = is_there & (abs(dx) < k) if upright else is_there
    return min(best, key) if fits else best


@inlined
def _in_upright_cone(
    starts: Array, cols: Array, ranks: Array, x: int, y: int, step: int, rows: int, best: int
) -> int:
    k = 1
    while k <= rows and (k * k) << 32 <= best:
        row = np.uintp(y + step * k)
        first, last = starts[row], starts[row + np.uintp(1)]
        if first < last:
            at = _before(ranks, y + step * k, x)
            best = _nearer(best, cols, at - 1, x, k, at > first, True)
            best = _nearer(best, cols, at, x, k, at < last, True)
        k += 1
    return best


@inlined
def _in_level_cones(
    starts: Array, cols: Array, ranks: Array, x: int, y: int, index: int, width: int, none: int
) -> tuple[int, int]:
    height = len(ranks)
    left = _nearer(none, cols, index - 1, x, 0, index > starts[np.uintp(y)], False)
    right = _nearer(none, cols, index + 1, x, 0, index + 1 < starts[np.uintp(y + 1)], False)
    k = 1
    while k <= max(y, height - 1 - y):
        least = (2 * k * (k + 1) + 1) << 32
        if (least > left or k >= x) and (least > right or x + k + 1 >= width):
            break
        for row in y - k, y + k:
            if 0 <= row < height:
                first, last = starts[np.uintp(row)], starts[np.uintp(row + 1)]
                at = _before(ranks, row, max(x - k, 0))
                left = _nearer(left, cols, at - 1, x, k, at > first, False)
                at = _before(ranks, row, min(x + k + 1, width))
                right = _nearer(right, cols, at, x, k, at < last, False)
        k += 1
    return left, right


@kernel
def find_neighbours(
    worker: int, workers: int, starts: Array, cols: Array, ranks: Array, width: int, reach: int,
    neighbours: Array,
) -> None:  # fmt: skip
    height = len(ranks)
    none = ((reach * reach) << 32) | starts[height]
    for y in range(height):
        if y // _ROWS_PER_TURN % workers != worker:
            continue
        for index in range(np.int64(starts[y]), np.int64(starts[y + 1])):
            x, own = np.int64(cols[np.uintp(index)]), np.uintp(index)
            left, right = _in_level_cones(starts, cols, ranks, x, y, index, width, none)
            up = _in_upright_cone(starts, cols, ranks, x, y, -1, y, none)
            down = _in_upright_cone(starts, cols, ranks, x, y, 1, height - 1 - y, none)
            neighbours[LEFT, own], neighbours[RIGHT, own] = left & _INDEX, right & _INDEX
            neighbours[UP, own], neighbours[DOWN, own] = up & _INDEX, down & _INDEX


@inlined
def _steps(cols: Array, fields: Array, neighbours: Array, count: int, index: int, cone: int) -> int:
    """How many pixels along its axis a neighbour lies, or 0 if it is missing."""
    other = np.uintp(neighbours[cone, index])
    if cone < UP:
        steps = abs(np.int64(cols[other]) - cols[index])
    else:
        steps = np.int64(abs(fields[ROW, other] - fields[ROW, index]))
    return steps if other < count else 0


@kernel
def sum_steps(
    cols: Array, fields: Array, neighbours: Array, count: int, cone: int
) -> tuple[int, int]:
    """The sum and the count of the steps to the nearer neighbour, in this cone or its opposite."""
    total = counted = 0
    for index in range(np.uintp(count)):
        one = _steps(cols, fields, neighbours, count, index, cone)
        other = _steps(cols, fields, neighbours, count, index, cone + 1)
        total += min(one, other) if one and other else one + other
        counted += one + other > 0
    return total, counted


@inlined
def _is_supported(
    cols: Array, fields: Array, ranks: Array, index: int, width: int, near: int, far: int
) -> bool:
    x, y, z = int(cols[index]), int(fields[ROW, index]), fields[DEPTH, index]
    margin = np.float32(constants.SUPPORT_SHARE) * z + np.float32(constants.SUPPORT_M)
    for row in range(max(y - far, 0), min(y + far + 1, len(ranks))):
        k = abs(row - y)
        half = far if k <= POLE_HALF_WIDTH else near if k <= near else POLE_HALF_WIDTH
        first = _before(ranks, row, max(x - half, 0))
        for other in range(first, _before(ranks, row, min(x + half + 1, width))):
            if other != index and abs(fields[DEPTH, np.uintp(other)] - z) <= margin:
                return True
    return False


@kernel
def mark_isolated(
    cols: Array, fields: Array, ranks: Array, neighbours: Array, count: int, width: int,
    reach: int, spacing: int,
) -> None:  # fmt: skip
    for index in range(np.int64(count)):
        own = np.uintp(index)
        behind = np.float32(constants.SUSPECT_RATIO) * fields[DEPTH, own]
        present = farther = widest = 0
        nearest = 2 * spacing + 1
        for cone in range(4):
            steps = _steps(cols, fields, neighbours, count, own, cone)
            present += steps > 0
            farther += (steps > 0) & (fields[DEPTH, np.uintp(neighbours[cone, own])] > behind)
            nearest = min(nearest, steps if steps else nearest)
            widest = max(widest, min(steps, 2 * spacing) if steps else spacing)
        if spacing and (nearest > 2 * spacing or farther >= min(present, 3)):
            near = min(2 * widest + 2, reach)
            far = min(4 * near, reach)
            fields[ISOLATED, own] = not _is_supported(cols, fields, ranks, index, width, near, far)
