"""Kernels that hold earlier returns against the current sweep.

They work in inverse depth v, on cells of 2·unit × unit pixels. `unit` follows the focal length,
and `ground` is the rise of v per row on a road. The constants were fitted on the first half of
KITTI's drive 0001 and on the synthetic street.
"""

import numpy as np

from sdsm_ros.backends.cpu.simd import Array, lowest_bit
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.returns import MAX_DEPTH_M, MIN_DEPTH_M

AGREES, IN_FRONT, BEHIND, OUTSIDE = range(4)
ZONE_UNITS = 12  # the side of a zone, in which verdicts are counted
_FARTHEST, _NEAREST = 0, 1
_ABOVE, _BELOW = 0, 1


@inlined
def _tolerance(v: np.float32) -> np.float32:
    return np.float32(0.002) + np.float32(0.04) * v


@inlined
def _over(index: int, size: int) -> np.uintp:
    return np.uintp(np.uint32(index) // np.uint32(size))


@kernel
def chart_current(
    cols: Array, rows: Array, depths: Array, unit: int, ranges: Array, beams: Array, nearest: Array
) -> None:
    """Each cell gets its returns' range of v, and the closest rows of cells that have any.

    `nearest` gets the greatest v in each square of two cells. It and `ranges` start as zeros.
    """
    for index in range(len(cols)):
        y, x, v = _over(rows[index], unit), _over(cols[index], 2 * unit), 1 / depths[index]
        seen = ranges[_NEAREST, y, x] > 0
        ranges[_FARTHEST, y, x] = min(ranges[_FARTHEST, y, x], v) if seen else v
        ranges[_NEAREST, y, x] = max(ranges[_NEAREST, y, x], v)
        nearest[y >> 1, x] = max(nearest[y >> 1, x], v)
    _, height, width = ranges.shape
    for side, start, step in (_ABOVE, 0, 1), (_BELOW, height - 1, -1):
        for turn in range(height):
            row = start + turn * step
            here, own = beams[side, row], ranges[_NEAREST, row]
            before = beams[side, row - step if turn else row]
            for col in range(width):
                here[col] = row if own[col] > 0 else before[col] if turn else -1


@inlined
def _rise_towards(ranges: Array, beam: int, x: int, row: int, v: float, unit: int) -> float:
    if beam < 0:
        return np.inf
    there = 0.5 * (ranges[_FARTHEST, beam, x] + ranges[_NEAREST, beam, x])
    rows = beam * unit + 0.5 * (unit - 1) - row
    return (there - v) / rows if rows else 0.0


@kernel
def judge(
    cols: Array, rows: Array, depths: Array, valid: Array, unit: int, ground: float, ranges: Array,
    beams: Array, verdicts: Array, slopes: Array,
) -> tuple[float, float]:  # fmt: skip
    """A return agrees if it lies within the range of the current beams above and below it.

    Those beams also give its slope. Returns the share that is contradicted, and the share of those
    on a current beam that miss its depth by more than a cell's worth of ground.
    """
    inside = contradicted = on_beam = missed = 0
    for index in range(len(cols)):
        verdicts[index] = OUTSIDE
        if not valid[index]:
            continue
        row, v = int(np.rint(rows[index])), np.float32(1) / depths[index]
        y, x = _over(row, unit), _over(int(np.rint(cols[index])), 2 * unit)
        above, below = beams[_ABOVE, y, x], beams[_BELOW, y, x]
        low, high = 0.0, np.inf
        if above >= 0 and below >= 0:
            low = min(ranges[_FARTHEST, above, x], ranges[_FARTHEST, below, x])
            high = max(ranges[_NEAREST, above, x], ranges[_NEAREST, below, x])
        elif below >= 0:
            high = ranges[_NEAREST, below, x]
        elif above >= 0:  # past the lowest beam, the ground may go on
            low = ranges[_FARTHEST, above, x]
            high = ranges[_NEAREST, above, x] + 2 * ground * (row - above * unit)
        in_front, behind = v > high + _tolerance(v), v < low - _tolerance(v)
        verdicts[index] = IN_FRONT * in_front + BEHIND * behind
        inside += 1
        contradicted += in_front | behind
        on_beam += above == y
        missed += (above == y) & (max(v - high, low - v) > ground * unit)
        above = beams[_ABOVE, max(int(y) - 1, 0), x]
        below = beams[_BELOW, min(int(y) + 1, beams.shape[1] - 1), x]
        rise = min(
            _rise_towards(ranges, above, x, row, v, unit),
            _rise_towards(ranges, below, x, row, v, unit),
        )
        slopes[index] = min(max(rise, 0), ground) if rise < np.inf else 0
        # Follow the slope to the centre of the pixel, which on a far road is decimetres away.
        centred = min(max(v + slopes[index] * (row - rows[index]), 0.5 * v), 2 * v)
        depths[index] = min(max(1 / centred, MIN_DEPTH_M), MAX_DEPTH_M)
    return contradicted / inside if inside else 1.0, missed / max(on_beam, 1)


@kernel
def chart_surfaces(
    cols: Array, rows: Array, depths: Array, verdicts: Array, unit: int, nearest: Array
) -> None:
    """Note the greatest v of the returns that agree, per square of two cells."""
    for index in range(len(cols)):
        if verdicts[index] == AGREES:
            y = _over(int(np.rint(rows[index])), 2 * unit)
            x = _over(int(np.rint(cols[index])), 2 * unit)
            nearest[y, x] = max(nearest[y, x], np.float32(1) / depths[index])


@inlined
def _is_hidden(nearest: Array, row: int, col: int, v: np.float32, unit: int, ground: float) -> bool:
    hidden = False
    left, right = _over(max(col - unit, 0), 2 * unit), _over(col + unit, 2 * unit)
    for near_row in max(row - unit, 0), row + unit:
        y = _over(near_row, 2 * unit)
        margin = 2 * _tolerance(v) + 1.5 * ground * max((int(y) + 1) * 2 * unit - 1 - row, 0)
        hidden |= max(nearest[y, left], nearest[y, right]) > v + margin
    return hidden


@kernel
def tally(
    cols: Array, rows: Array, depths: Array, verdicts: Array, unit: int, ground: float,
    nearest: Array, zones: Array,
) -> None:  # fmt: skip
    """Count the verdicts per zone. Being behind what was already there is no sign of motion."""
    for index in range(len(cols)):
        if verdicts[index] == OUTSIDE:
            continue
        row, col, verdict = int(np.rint(rows[index])), int(np.rint(cols[index])), verdicts[index]
        v = np.float32(1) / depths[index]
        if not (verdict == BEHIND and _is_hidden(nearest, row, col, v, unit, ground)):
            zones[_over(row, ZONE_UNITS * unit), _over(col, ZONE_UNITS * unit), verdict] += 1


@kernel
def admit(
    cols: Array, rows: Array, depths: Array, verdicts: Array, first: int, unit: int, ground: float,
    width: int, nearest: Array, moving: Array, taken: Array, owners: Array,
) -> None:  # fmt: skip
    """Claim the pixel of each return that agrees, is visible, and has nothing moving nearby.

    `taken` has a bit per pixel, and `owners` gets the return's index, counted from `first`.
    """
    for index in range(len(cols)):
        if verdicts[index] != AGREES:
            continue
        row, col = int(np.rint(rows[index])), int(np.rint(cols[index]))
        v = np.float32(1) / depths[index]
        refused = moving[_over(row, ZONE_UNITS * unit), _over(col, ZONE_UNITS * unit)]
        refused |= _is_hidden(nearest, row, col, v, unit, ground)
        pixel = row * width + col
        if not (refused or taken[pixel >> 6] >> (pixel & 63) & 1):
            taken[pixel >> 6] |= 1 << (pixel & 63)
            owners[pixel] = first + index


@kernel
def collect(cols: Array, rows: Array, width: int, taken: Array, pixels: Array) -> int:
    """List the claimed pixels in order, except the current sweep's, and count them."""
    for index in range(len(cols)):
        pixel = rows[index] * width + cols[index]
        taken[pixel >> 6] &= ~(1 << (pixel & 63))
    count = 0
    for word in range(len(taken)):
        bits = taken[word]
        while bits:
            pixels[count] = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            count += 1
    return count
