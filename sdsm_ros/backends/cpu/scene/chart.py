"""The current sweep by cell: the return that is kept, and the depths that each cell lies between.

A chart holds the nearest and the farthest depth of each cell, inside a border of empty ones.
"""

import numpy as np

from sdsm_ros.backends.constants import BOUND_CELLS
from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.jit import inlined, kernel

Ray = tuple[Array, Array, Array]  # the fields of `Rays`
_BOTH_SIDES, _ALL_SIDES = 0b11, 0b1111


@inlined
def point_at(rays: Ray, x: int, y: int, z: float, axis: int) -> float:
    per_pixel, per_row, origin = rays
    ray = per_pixel[axis, y if per_pixel.shape[1] > 1 else 0, x] + per_row[y, axis]
    return float(origin[axis] + z * ray)


@inlined
def colour_at(rgb: Array, x: int, y: int, cell_px: int) -> tuple[int, int, int]:
    """The mean of 3×3 pixels, which lie farther apart in a larger image."""
    apart, red, green, blue = max(cell_px >> 2, 1), 4, 4, 4
    for dy in range(-1, 2):
        row = np.uintp(min(max(y + dy * apart, 0), rgb.shape[0] - 1))
        for dx in range(-1, 2):
            col = np.uintp(min(max(x + dx * apart, 0), rgb.shape[1] - 1))
            red += rgb[row, col, 0]
            green += rgb[row, col, 1]
            blue += rgb[row, col, 2]
    return red // 9, green // 9, blue // 9


@kernel
def chart_returns(
    starts: Array, cols: Array, depths: Array, rgb: Array, rays: Ray, cell_px: int, chart: Array,
    points: Array, colours: Array, cells: Array,
) -> tuple[int, int, int]:  # fmt: skip
    count, total, squares = 0, 0, 0
    for y in range(len(rgb)):
        row = y // cell_px
        for index in range(starts[y], starts[y + 1]):
            x, z = cols[index], depths[index]
            col = np.int64(np.uint32(x) // np.uint32(cell_px))
            is_first = chart[1, row + 1, col + 1] == 0
            chart[0, row + 1, col + 1] = min(chart[0, row + 1, col + 1], z)
            chart[1, row + 1, col + 1] = max(chart[1, row + 1, col + 1], z)
            if is_first:
                colour = colour_at(rgb, x, y, cell_px)
                for axis in range(3):
                    points[count, axis] = point_at(rays, x, y, z, axis)
                    colours[count, axis] = colour[axis]
                cells[count] = row * (chart.shape[2] - 2) + col
                brightness = (colour[0] + colour[1] + colour[2]) // 3
                count, total, squares = count + 1, total + brightness, squares + brightness**2
    return count, total, squares


@inlined
def _look_back(
    chart: Array, bounds: Array, sides: Array, first: int, along: int, across: int, length: int,
    side: int,
) -> None:  # fmt: skip
    """Along one line, give each cell the depths of the last strip of three that has a return."""
    near, far, away = chart[0, 0], chart[1, 0], BOUND_CELLS
    for step in range(length):
        at = first + step * along
        here, one, other = np.uintp(at), np.uintp(at - across), np.uintp(at + across)
        if away < BOUND_CELLS:
            bounds[0, here], bounds[1, here] = min(bounds[0, here], near), max(bounds[1, here], far)
            sides[here] |= side
        away += 1
        own = max(max(chart[1, one], chart[1, here]), chart[1, other])
        if own > 0:
            near, far, away = min(min(chart[0, one], chart[0, here]), chart[0, other]), own, 0


@kernel
def bound_cells(chart: Array, rows: int, columns: int, bounds: Array, sides: Array) -> None:
    """A cell with no return of its own, nor on two opposite sides, has no bounds. All are flat."""
    stride = columns + 2
    for at in range(len(sides)):
        bounds[0, at], bounds[1, at] = chart[0, at], chart[1, at]
        sides[at] = _ALL_SIDES if chart[1, at] > 0 else 0
    for row in range(1, rows + 1):
        _look_back(chart, bounds, sides, row * stride + 1, 1, stride, columns, 1)
        _look_back(chart, bounds, sides, row * stride + columns, -1, stride, columns, 2)
    for col in range(1, columns + 1):
        _look_back(chart, bounds, sides, stride + col, stride, 1, rows, 4)
        _look_back(chart, bounds, sides, rows * stride + col, -stride, 1, rows, 8)
    for at in range(len(sides)):
        if sides[at] & _BOTH_SIDES != _BOTH_SIDES and sides[at] >> 2 != _BOTH_SIDES:
            bounds[0, at], bounds[1, at] = 0, np.inf
