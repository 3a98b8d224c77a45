"""Kernels that hold earlier returns against the current sweep.

They work in inverse depth v. A unit is 2^`bits` pixels, and follows the focal length. A cell is two
units wide and one high, and a square is two cells. `ground` is the rise of v per row on a road.
The constants were fitted on the first half of KITTI's drive 0001 and on the synthetic street.
"""

import numpy as np

from sdsm_ros.backends.cpu.simd import Array, lowest_bit
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.returns import MAX_DEPTH_M, MIN_DEPTH_M

# What is known of an earlier return that lands in the image.
CANDIDATE = np.dtype(
    [("col", "i4"), ("row", "i4"), ("v", "f4"), ("slope", "f4"), ("age", "i2"), ("verdict", "i2")]
)
AGREES, IN_FRONT, BEHIND = range(3)
ZONE_UNITS = 12  # the side of a zone, in which verdicts are counted
_RECENT_SWEEPS = 2  # older ones saw even a still scene from too far away
_NEAR_M = 20.0
_FARTHEST, _NEAREST = 0, 1
_ABOVE, _BELOW = 0, 1
_f32, _index = np.float32, np.uintp


@inlined
def _tolerance(v: np.float32) -> np.float32:
    return _f32(0.002) + _f32(0.04) * v


@inlined
def _zone(pixel: int, bits: int) -> np.uintp:
    return _index(pixel >> bits) // _index(ZONE_UNITS)


@kernel
def pick(
    starts: Array, cols: Array, depths: Array, near_step: int, rows: Array, kept: Array
) -> int:
    """Write each return's row. List the column, row and depth of those to remember, and count them.

    That is every far return, and some near ones. Those are most of the work and little of the gain.
    """
    count = phase = 0
    for row in range(len(starts) - 1):
        for index in range(_index(starts[row]), _index(starts[row + 1])):
            rows[index], at = row, _index(count)
            kept[0, at], kept[1, at], kept[2, at] = cols[index], row, depths[index]
            count += (phase == 0) | (depths[index] > _NEAR_M)
            phase = phase + 1 if phase + 1 < near_step else 0
    return count


@kernel
def chart_current(
    cols: Array, rows: Array, depths: Array, bits: int, ranges: Array, beams: Array, nearest: Array
) -> None:
    """Each cell gets its returns' range of v, and the closest rows of cells that have any.

    `nearest` gets the greatest v in each square. It and `ranges` start as zeros.
    """
    for index in range(len(cols)):
        y, x, v = _index(rows[index] >> bits), _index(cols[index] >> bits + 1), 1 / depths[index]
        seen = ranges[_NEAREST, y, x] > 0
        ranges[_FARTHEST, y, x] = min(ranges[_FARTHEST, y, x], v) if seen else v
        ranges[_NEAREST, y, x] = max(ranges[_NEAREST, y, x], v)
        nearest[y >> 1, x] = max(nearest[y >> 1, x], v)
    _, height, width = ranges.shape
    for side, start, step in (_ABOVE, 0, 1), (_BELOW, height - 1, -1):
        before = beams[side, start]
        for col in range(width):
            before[col] = start if ranges[_NEAREST, start, col] > 0 else -1
        for row in range(start + step, start + step * height, step):
            here, own = beams[side, row], ranges[_NEAREST, row]
            for col in range(width):
                carried = before[col]
                here[col] = np.int32(row) if own[col] > 0 else carried
            before = here


@inlined
def _rise_towards(
    ranges: Array, beam: int, x: int, row: int, v: np.float32, bits: int
) -> np.float32:
    y = _index(max(beam, 0))
    twice_there = ranges[_FARTHEST, y, x] + ranges[_NEAREST, y, x]
    twice_rows = _f32((2 * beam + 1 << bits) - 1 - 2 * row)
    return (twice_there - v - v) / twice_rows if beam >= 0 and twice_rows else _f32(np.inf)


@kernel
def judge(
    cols: Array, rows: Array, depths: Array, valid: Array, age: int, bits: int, ground: float,
    ranges: Array, beams: Array, candidates: Array,
) -> tuple[int, float, float]:  # fmt: skip
    """A return agrees if it lies within the range of the current beams above and below it.

    Those beams also give its slope. Returns the count of candidates, the share contradicted, and
    the share of those on a current beam that miss its depth by more than a cell's worth of ground.
    """
    count = contradicted = on_beam = missed = 0
    rise_limit, cell_rise = _f32(ground), _f32(ground * (1 << bits))
    for index in range(len(cols)):
        if not valid[index]:
            continue
        row, col, v = int(np.rint(rows[index])), int(np.rint(cols[index])), _f32(1) / depths[index]
        y, x = row >> bits, _index(col >> bits + 1)
        above, below = beams[_ABOVE, _index(y), x], beams[_BELOW, _index(y), x]
        low, high = _f32(0), _f32(np.inf)
        if above >= 0:
            low, high = ranges[_FARTHEST, _index(above), x], ranges[_NEAREST, _index(above), x]
            if below >= 0:
                low = min(low, ranges[_FARTHEST, _index(below), x])
                high = max(high, ranges[_NEAREST, _index(below), x])
            else:  # past the lowest beam, the ground may go on
                high += rise_limit * _f32(2 * (row - (above << bits)))
        elif below >= 0:
            high = ranges[_NEAREST, _index(below), x]
        in_front, behind = v > high + _tolerance(v), v < low - _tolerance(v)
        contradicted += in_front | behind
        on_beam += above == y
        missed += (above == y) & (max(v - high, low - v) > cell_rise)
        rise = min(
            _rise_towards(ranges, beams[_ABOVE, _index(max(y - 1, 0)), x], x, row, v, bits),
            _rise_towards(ranges, beams[_BELOW, _index(y + 1), x], x, row, v, bits),
        )
        slope = min(max(rise, _f32(0)), rise_limit) if rise < np.inf else _f32(0)
        one = candidates[_index(count)]
        one.col, one.row, one.slope, one.age = col, row, slope, age
        one.verdict = IN_FRONT * in_front + BEHIND * behind
        # Follow the slope to the centre of the pixel, which on a far road is decimetres away.
        one.v = max(v + slope * (_f32(row) - rows[index]), _f32(0.5) * v)
        count += 1
    return count, contradicted / count if count else 1.0, missed / max(on_beam, 1)


@inlined
def _is_hidden(nearest: Array, one: Array, bits: int, ground: float) -> bool:
    unit, hidden = 1 << bits, False
    left, right = _index(max(one.col - unit, 0) >> bits + 1), _index(one.col + unit >> bits + 1)
    for near_row in max(one.row - unit, 0), one.row + unit:
        y = near_row >> bits + 1
        rows_below = max((y + 1 << bits + 1) - 1 - one.row, 0)
        margin = _f32(2) * _tolerance(one.v) + _f32(1.5 * ground) * _f32(rows_below)
        hidden |= max(nearest[_index(y), left], nearest[_index(y), right]) > one.v + margin
    return hidden


@kernel
def tally(
    candidates: Array, bits: int, ground: float, nearest: Array, every: Array, recent: Array
) -> None:
    """Count the verdicts per zone. `nearest` gets the greatest v that agrees in each square."""
    for one in candidates:
        y, x = _index(one.row >> bits + 1), _index(one.col >> bits + 1)
        nearest[y, x] = max(nearest[y, x], one.v * _f32(one.verdict == AGREES))
    for one in candidates:
        # Being behind what was already there is no sign of motion.
        if not (one.verdict == BEHIND and _is_hidden(nearest, one, bits, ground)):
            at = _zone(one.row, bits), _zone(one.col, bits), _index(one.verdict)
            every[at] += 1
            recent[at] += one.age <= _RECENT_SWEEPS


@kernel
def admit(
    candidates: Array, bits: int, ground: float, width: int, nearest: Array, moving: Array,
    taken: Array, owners: Array,
) -> None:  # fmt: skip
    """Claim the pixel of each return that agrees, is visible, and has nothing moving nearby.

    `taken` has a bit per pixel, and `owners` gets the index of its youngest candidate.
    """
    for index in range(len(candidates) - 1, -1, -1):
        one = candidates[_index(index)]
        refused = (one.verdict != AGREES) | moving[_zone(one.row, bits), _zone(one.col, bits)]
        if not refused | _is_hidden(nearest, one, bits, ground):
            pixel = one.row * width + one.col
            taken[_index(pixel >> 6)] |= 1 << (pixel & 63)
            owners[_index(pixel)] = index


@kernel
def collect(
    candidates: Array, cols: Array, rows: Array, width: int, taken: Array, owners: Array,
    pixels: Array, depths: Array, ages: Array, slopes: Array,
) -> int:  # fmt: skip
    """List the claimed pixels in order, except the current sweep's, and count them."""
    for index in range(len(cols)):
        pixel = rows[index] * width + cols[index]
        taken[_index(pixel >> 6)] &= ~(1 << (pixel & 63))
    count = 0
    for word in range(len(taken)):
        claimed = taken[word]
        while claimed:
            pixels[_index(count)] = 64 * word + lowest_bit(claimed)
            claimed &= claimed - 1
            count += 1
    for index in range(count):
        one = candidates[_index(owners[_index(pixels[index])])]
        depths[index] = min(max(_f32(1) / one.v, _f32(MIN_DEPTH_M)), _f32(MAX_DEPTH_M))
        ages[index], slopes[index] = one.age, one.slope
    return count
