"""The verdict on each held return, from the current image and sweep."""

import math
from typing import Any

import numpy as np

from sdsm_ros.backends import scene_constants as k
from sdsm_ros.backends.cpu.scene.chart import Chart, Colour, colour_at, is_supported, margin
from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.jit import inlined, kernel

# Beside its point. `cell` is -1 out of view. `pixel` is then -1 too, and `depth` and `seen` are of
# no use, unless it is just out of view: there it has the nearest pixel.
HELD = np.dtype(
    [("colour", np.float32, 3), ("seen", np.float32, 3), ("depth", np.float32)]
    + [(name, np.int32) for name in ("pixel", "cell", "age", "state", "stands_out", "voxel")]
)
Record = Any  # of HELD, whose fields are attributes in a kernel


@inlined
def colour_of(levels: Array) -> Colour:
    return levels[0], levels[1], levels[2]


@inlined
def difference(a: Colour, b: Colour) -> float:
    return max(abs(a[0] - b[0]), abs(a[1] - b[1]), abs(a[2] - b[2]))


@inlined
def _scaled(a: Colour, gain: float) -> Colour:
    return a[0] * gain, a[1] * gain, a[2] * gain


@inlined
def _brightness(a: Colour) -> float:
    return a[0] + a[1] + a[2] + 1


@inlined
def _is_blank(a: Colour) -> bool:
    return max(a) < k.DARKEST or min(a) > k.BRIGHTEST


@kernel
def place(
    landed: tuple[Array, ...], rgb: Array, body: Array, cell_px: int, columns: int, focal: float,
    held: Array, foremost: Array, ratios: Array,
) -> tuple[float, bool]:  # fmt: skip
    """Find each return's pixel, and each cell's `foremost` depth. Return the exposure's gain since
    the last frame, and whether one gain explains the change."""
    (cols, rows, depths, inside), count = landed, 0
    foremost[:], ratios[:] = math.inf, 0
    for i in range(len(held)):
        one = held[i]
        one.pixel, one.cell, one.age, one.stands_out = -1, -1, one.age + 1, False
        if math.isnan(cols[i]):
            continue
        x = np.int64(np.rint(min(max(cols[i], 0), rgb.shape[1] - 1)))
        y = np.int64(np.rint(min(max(rows[i], 0), rgb.shape[0] - 1)))
        outside_m = max(abs(cols[i] - x), abs(rows[i] - y)) * max(depths[i], 1) / focal
        if (outside_m > k.RIM_M and not inside[i]) or (len(body) and body[y, x]):
            continue
        one.pixel, one.depth, seen = y * rgb.shape[1] + x, depths[i], colour_at(rgb, x, y, cell_px)
        one.seen[0], one.seen[1], one.seen[2] = seen
        if not inside[i]:
            continue
        one.cell = np.uint32(y) // np.uint32(cell_px) * columns + np.uint32(x) // np.uint32(cell_px)
        if one.state == k.SHOWN or one.state == k.RESTING:
            foremost[one.cell] = min(foremost[one.cell], one.depth)
        if one.state == k.SHOWN and not (_is_blank(seen) or _is_blank(colour_of(one.colour))):
            octaves = math.log2(_brightness(seen) / _brightness(colour_of(one.colour)))
            at = int(octaves * k.BINS_PER_OCTAVE + k.GAIN_BINS / 2)
            ratios[min(max(at, 0), k.GAIN_BINS - 1)] += 1
            count += 1
    median, below = k.GAIN_BINS // 2 if count == 0 else 0, 0
    while 2 * (below + ratios[median]) < count:
        median, below = median + 1, below + ratios[median]
    steady = 0
    for at in range(k.GAIN_BINS):
        steady += ratios[at] * (abs(at - median) <= k.STEADY_BINS)
    return 2 ** ((median - k.GAIN_BINS // 2) / k.BINS_PER_OCTAVE), 2 * steady >= count


@inlined
def _match_nearby(rgb: Array, pixel: int, cell_px: int, colour: Colour, limit: float) -> int:
    """The pixel that matches best, of eight on each of two rings, or -1. Nearer ones come first."""
    height, width, _ = rgb.shape
    best, apart = -1, max(cell_px >> 2, 1)
    for ring in range(apart, 3 * apart, apart):
        for tap in range(9):
            x, y = pixel % width + ring * (tap % 3 - 1), pixel // width + ring * (tap // 3 - 1)
            if tap != 4 and 0 <= x < width and 0 <= y < height:
                found = difference(colour_at(rgb, x, y, cell_px), colour)
                if found < limit:
                    best, limit = y * width + x, found
        if best >= 0:
            break
    return best


@inlined
def _surroundings(chart: Chart, cell: int, z: float, seen: Colour, limit: float) -> tuple[int, ...]:
    """Bits for the cell's four neighbours and then itself: which have a return, which of those are
    nearer than `z`, which farther, and which look like `seen`."""
    (nearest, _, colours, neighbours, _, _), there, nearer, farther, alike = chart, 0, 0, 0, 0
    for side in range(5):
        other = neighbours[side, cell] if side < 4 else cell
        if other >= 0 and nearest[other] > 0:
            there |= 1 << side
            nearer |= (nearest[other] < z - margin(chart, z)) << side
            farther |= (nearest[other] > z + margin(chart, z)) << side
            is_alike = difference(colour_of(colours[other]), seen) < limit
            alike |= is_alike << side
            nearer |= (is_alike and side < 2 and nearest[other] < k.COVERING_SHARE * z) << 4
    return there, nearer, farther, alike


@inlined
def _encloses(sides: int) -> bool:
    return sides >= 16 or sides & 3 == 3 or sides & 12 == 12


@inlined
def _verdict(
    one: Record, is_passed: bool, chart: Chart, foremost: Array, covered: Array, rgb: Array,
    cell_px: int, columns: int, limit: float, is_blind: bool,
) -> int:  # fmt: skip
    """Of a return in view. It may move to a pixel nearby that has its colour."""
    z, colour, seen = one.depth, colour_of(one.colour), colour_of(one.seen)
    there, nearer, farther, alike = _surroundings(chart, one.cell, z, seen, limit)
    if there & ~(nearer | farther) & 16:
        return k.DROPPED  # a current return takes its place
    if _encloses(nearer):
        covered[one.cell] |= one.state == k.SHOWN
        return k.LEFT_PLACE if is_passed else k.RESTING
    is_confirmed = _encloses(there) and not nearer | farther
    if is_blind or _is_blank(seen):
        return k.LEFT_PLACE if is_passed else k.SHOWN if is_confirmed else k.RESTING
    if difference(colour, seen) > limit:
        pixel = _match_nearby(rgb, one.pixel, cell_px, colour, limit)
        if pixel < 0:
            if is_passed or alike & farther:
                return k.LEFT_PLACE
            if is_confirmed and difference(colour, seen) < 2 * limit:
                return k.SHOWN
            shaded = _scaled(colour, _brightness(seen) / _brightness(colour))
            is_covered = alike & nearer != 0 or foremost[one.cell] < z - margin(chart, z)
            covered[one.cell] |= is_covered and one.state == k.SHOWN
            if not is_covered and 2 * difference(shaded, seen) < limit:  # a shadow, or grey on grey
                return k.RESTING if one.age > k.YOUNG_SWEEPS else k.DROPPED
            return k.RESTING if is_covered else k.LOST
        one.pixel, width = pixel, rgb.shape[1]
        one.cell = pixel // width // cell_px * columns + pixel % width // cell_px
        there, nearer, farther, alike = _surroundings(chart, one.cell, z, colour, limit)
    else:
        for channel in range(3):
            one.colour[channel] += k.COLOUR_UPTAKE * (seen[channel] - colour[channel])
    if is_passed and (alike & farther or not there):  # else it is a thin thing between the rays
        return k.LEFT_PLACE
    one.stands_out = farther != 0 and not alike & farther  # the camera sees it, so no vote counts
    is_doubtful = _encloses(there) and farther == there and alike != 0
    return k.RESTING if is_doubtful or there >= 16 else k.SHOWN


@inlined
def cube_slot(points: Array, i: int) -> int:
    x, y, z = points[i, 0], points[i, 1], points[i, 2]
    return hashed(x / k.CUBE_M, y / k.CUBE_M, z / k.CUBE_M, 0) % k.CUBE_SLOTS


@inlined
def hashed(x: float, y: float, z: float, level: int) -> int:
    """31 bits for the voxel of edge 1 that has this point."""
    mixed = math.floor(x) * 73856093 ^ math.floor(y) * 19349663 ^ math.floor(z) * 83492791 ^ level
    return (mixed & 0xFFFFFFFF) * 0x2545F491 >> 16 & 0x7FFFFFFF


@kernel
def judge(
    points: Array, held: Array, is_passed: Array, chart: Chart, foremost: Array, rgb: Array,
    cell_px: int, columns: int, gain: float, is_relit: bool, limit: float, is_blind: bool,
    oldest: int, covered: Array, votes: Array,
) -> None:  # fmt: skip
    """`votes` counts each cube's returns that stay in view, have just left, or are gone."""
    covered[:], votes[:] = False, 0
    for i in range(len(held)):
        one = held[i]
        was, is_in_view = one.state, one.cell >= 0
        for channel in range(3):
            relit = is_relit and is_in_view and was == k.SHOWN
            one.colour[channel] = one.seen[channel] if relit else gain * one.colour[channel]
        if was == k.UNCONFIRMED and is_in_view and is_supported(chart, one.cell, one.depth):
            was = k.RESTING
        lives = k.CLEARING_SWEEPS if was >= k.LEFT_PLACE else oldest
        if was == k.PASSING:
            one.state = k.DROPPED
            continue
        if one.age >= (min(k.UNCONFIRMED_SWEEPS, oldest) if was == k.UNCONFIRMED else lives):
            one.state = k.DROPPED
        elif was == k.SHOWN or was == k.RESTING:
            if is_in_view:
                one.state = _verdict(
                    one, is_passed[i], chart, foremost, covered, rgb, cell_px, columns, limit,
                    is_blind or is_relit,
                )  # fmt: skip
            else:
                one.state = k.LEFT_PLACE if is_passed[i] else k.RESTING
            if is_blind and one.state == k.RESTING and one.age <= k.YOUNG_SWEEPS:
                one.state = k.DROPPED  # it may be of someone whom no image will show to leave
            one.age = 0 if one.state > k.RESTING else one.age
        has_gone = k.RESTING < one.state < k.DROPPED
        if has_gone or (is_in_view and was <= k.RESTING):
            has_just_left = one.state == k.LEFT_PLACE and one.age == 0
            votes[cube_slot(points, i), 1 if has_just_left else 2 * has_gone] += 1


@inlined
def _is_covered(covered: Array, cell: int, columns: int) -> bool:
    for dy in range(-k.COVER_CELLS, k.COVER_CELLS + 1):
        for dx in range(-k.COVER_CELLS, k.COVER_CELLS + 1):
            if covered[min(max(cell + dy * columns + dx, 0), len(covered) - 1)]:
                return True
    return False


@inlined
def _is_outvoted(votes: Array, slot: int) -> bool:
    """One return alone proves nothing."""
    staying, left, gone = votes[slot, 0], votes[slot, 1], votes[slot, 1] + votes[slot, 2]
    by_lidar = 100 * (left - 1) > k.LEFT_PERCENT * (left + staying)
    return bool(by_lidar or 100 * (gone - 1) > k.GONE_PERCENT * (gone + staying))


@kernel
def show(
    points: Array, held: Array, votes: Array, chart: Chart, covered: Array, columns: int,
    may_show: bool, foremost: Array, newest: Array, sparse: Array,
) -> None:  # fmt: skip
    """Of the returns that may be shown, each cell takes the newest of its foremost surface,
    and the lowest of those."""
    foremost[:], newest[:] = math.inf, -1
    for i in range(len(held)):
        one = held[i]
        is_new = one.age <= k.OUTVOTED_SWEEPS and k.SHOWN <= one.state <= k.RESTING
        if is_new and not one.stands_out and _is_outvoted(votes, cube_slot(points, i)):
            one.state, one.age = k.LOST, 0
        if one.state == k.SHOWN and (not may_show or _is_covered(covered, one.cell, columns)):
            one.state = k.RESTING
        elif one.state == k.SHOWN:
            foremost[one.cell] = min(foremost[one.cell], one.depth)
    for i in range(len(held)):
        one, best = held[i], newest[held[i].cell]
        if one.state == k.SHOWN and one.depth - margin(chart, one.depth) > foremost[one.cell]:
            one.state = k.RESTING
        elif one.state == k.SHOWN and (best < 0 or one.age < held[best].age):
            newest[one.cell] = i
    for i in range(len(held)):
        one = held[i]
        if one.state == k.SHOWN and newest[one.cell] == i:
            sparse[one.pixel] = one.depth
        elif one.state == k.SHOWN:
            one.state = k.DROPPED
