"""The held returns from one frame to the next, and as clouds. They are in order of age."""

import math

import numpy as np

from sdsm_ros.backends import scene_constants as k
from sdsm_ros.backends.cpu.scene.chart import Chart, Colour, Ray, is_supported, margin, point_at
from sdsm_ros.backends.cpu.scene.vetting import colour_of, difference, hashed
from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.jit import inlined, kernel

_LOW_BITS = (1 << 31) - 1


@inlined
def _range(points: Array, i: int) -> float:
    return math.sqrt(points[i, 0] ** 2 + points[i, 1] ** 2 + points[i, 2] ** 2)


@inlined
def _voxel(points: Array, i: int, edge: float, growth: float) -> int:
    level, length = 0, _range(points, i)
    while level < 5 and length >= growth * (1 << level):
        level += 1
    edge *= 1 << level
    return hashed(points[i, 0] / edge, points[i, 1] / edge, points[i, 2] / edge, level)


@kernel
def find_spare(
    points: Array, held: Array, least_state: int, edge: float, growth: float, table: Array,
    is_spare: Array,
) -> None:  # fmt: skip
    """From `least_state` to resting, the returns that share a voxel with a better one: a confirmed
    one, and then the newest. Voxels that meet in one slot of the table only keep too many."""
    is_spare[:] = False
    for i in range(len(held) if edge > 0 else 0):
        if least_state <= held[i].state <= k.RESTING:
            held[i].voxel = voxel = _voxel(points, i, edge, growth)
            claim = (held[i].state >= k.SHOWN) << 62 | i << 31 | voxel
            table[voxel % k.VOXEL_SLOTS] = max(table[voxel % k.VOXEL_SLOTS], claim)
    for i in range(len(held) if edge > 0 else 0):
        if least_state <= held[i].state <= k.RESTING:
            best = table[held[i].voxel % k.VOXEL_SLOTS]
            is_spare[i] = best & _LOW_BITS == held[i].voxel and best >> 31 & _LOW_BITS != i
    for i in range(len(held)):  # which is quicker than clearing it all
        table[held[i].voxel % k.VOXEL_SLOTS] = 0


@kernel
def smooth(chart: Chart, dense: Array, cell_px: int, share: float, origin: Array) -> None:
    """Move each current return along its ray, towards the mean depth of four pixels around it."""
    (nearest, points, _, _, pixels, noise), (height, width) = chart, dense.shape
    for cell in range(len(nearest)):
        z = nearest[cell]
        if z > 0:
            x, y, off, is_flat = pixels[cell] % width, pixels[cell] // width, 0.0, True
            for tap in range(4):
                row = min(max(y + cell_px * ((tap & 2) - 1), 0), height - 1)
                col = min(max(x + cell_px * (2 * (tap & 1) - 1), 0), width - 1)
                off += (dense[row, col] - z) / 4
                is_flat &= abs(dense[row, col] - z) < margin(chart, z)
            if is_flat and abs(off) < k.APART_NOISES * noise:
                for axis in range(3):
                    points[cell, axis] += share * off / z * (points[cell, axis] - origin[axis])


@kernel
def renew(points: Array, held: Array, count: int, is_spare: Array, chart: Chart) -> int:
    """Close the gaps and add the current returns. The oldest give way where there is no room."""
    nearest, new_points, colours = chart[:3]
    excess, kept = -k.MOST_HELD, 0
    for i in range(count):
        excess += held[i].state != k.DROPPED and not is_spare[i]
    for cell in range(len(nearest)):
        excess += nearest[cell] > 0
    for i in range(count):
        if held[i].state != k.DROPPED and not is_spare[i]:
            excess -= 1
            if excess < 0:
                held[kept] = held[i]
                for axis in range(3):
                    points[kept, axis] = points[i, axis]
                kept += 1
    for cell in range(len(nearest) - 1, -1, -1):  # so that a voxel keeps its top, not the floor
        if nearest[cell] > 0:
            one = held[kept]
            one.age, one.cell, one.depth = 0, cell, nearest[cell]
            one.state = k.SHOWN if is_supported(chart, cell, nearest[cell]) else k.UNCONFIRMED
            for axis in range(3):
                points[kept, axis], one.colour[axis] = new_points[cell, axis], colours[cell, axis]
            kept += 1
    return kept


@kernel
def add_passing(
    points: Array, held: Array, count: int, chart: Chart, starts: Array, cols: Array,
    depths: Array, rgb: Array, rays: Ray, cell_px: int, columns: int,
) -> int:  # fmt: skip
    """The current returns at another depth than that of their cell."""
    for y in range(len(rgb) - 1, -1, -1):
        for index in range(starts[y + 1] - 1, starts[y] - 1, -1):
            x, z = cols[index], depths[index]
            cell = y // cell_px * columns + x // cell_px
            own, apart = chart[0][cell], k.APART_NOISES * chart[5] + k.PASSING_SHARE * z
            if own > 0 and abs(z - own) > apart and count < k.MOST_HELD:
                one = held[count]
                one.age, one.cell, one.depth, one.state = 0, cell, z, k.PASSING
                for axis in range(3):
                    points[count, axis] = point_at(rays, x, y, z, axis)
                    one.colour[axis] = rgb[y, x, axis]
                count += 1
    return count


@inlined
def _write(points: Array, i: int, scale: float, colour: Array, cloud: Array, at: int) -> None:
    packed = 0
    for axis in range(3):
        cloud[at, axis] = scale * points[i, axis]
        packed = packed << 8 | min(int(colour[axis]), 255)
    cloud[at, 3] = np.int32(packed).view(np.float32)


@kernel
def list_marks(
    points: Array, held: Array, is_spare: Array, near: float, far: float, with_lone: bool,
    cloud: Array,
) -> int:  # fmt: skip
    """A lone return marks only in its own sweep. Out of view, the limits are on the range."""
    count = 0
    for i in range(len(held)):
        one = held[i]
        counts = with_lone and one.age == 0 if one.state <= k.UNCONFIRMED else True
        if counts and one.state <= k.RESTING and not is_spare[i]:
            reach = one.depth if one.cell >= 0 else _range(points, i)
            if near <= reach <= far:
                _write(points, i, 1.0, one.colour, cloud, count)
                count += 1
    return count


@inlined
def _is_still_there(rgb: Array, pixel: int, cell_px: int, colour: Colour, limit: float) -> bool:
    """An error of the pose takes a return off a thin thing, but not far."""
    height, width, _ = rgb.shape
    x, y, apart = pixel % width, pixel // width, (cell_px + 2) // 3
    for ring in range(apart, (k.CLEARING_RINGS + 1) * apart, apart):
        for tap in range(9):
            row = min(max(y + ring * (tap // 3 - 1), 0), height - 1)
            col = min(max(x + ring * (tap % 3 - 1), 0), width - 1)
            if difference(colour_of(rgb[row, col]), colour) <= limit:
                return True
    return False


@kernel
def list_clears(
    points: Array, held: Array, chart: Chart, rgb: Array, cell_px: int, limit: float, dense: Array,
    cloud: Array,
) -> int:  # fmt: skip
    """Beyond each place that a return has left, if the camera sees the change, and past it.
    A ray of the LiDAR alone may have skimmed a thin thing."""
    count = 0
    for i in range(len(held)):
        one = held[i]
        if one.state <= k.RESTING or one.pixel < 0:
            continue
        z, is_bright = dense[one.pixel], max(colour_of(one.seen)) > k.BLACKISH
        is_open = z > one.depth + margin(chart, one.depth) or (math.isnan(z) and is_bright)
        if is_open and not _is_still_there(rgb, one.pixel, cell_px, colour_of(one.colour), limit):
            _write(points, i, 1 + k.CLEARED_BEYOND_M / _range(points, i), one.colour, cloud, count)
            count += 1
    return count
