"""The current sweep by cell: one return for each, and the nearest such cell on each side."""

import numpy as np

from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.scene_constants import APART_NOISES, APART_SHARE, NEIGHBOUR_CELLS

Ray = tuple[Array, Array, Array]  # the fields of `Rays`
Colour = tuple[float, float, float]
# By cell: the depth or 0, the point, colour, neighbours and pixel. Then the range noise.
Chart = tuple[Array, Array, Array, Array, Array, float]


@inlined
def margin(chart: Chart, z: float) -> float:
    return APART_NOISES * chart[5] + APART_SHARE * z


@inlined
def point_at(rays: Ray, x: int, y: int, z: float, axis: int) -> float:
    per_pixel, per_row, origin = rays
    ray = per_pixel[axis, y if per_pixel.shape[1] > 1 else 0, x] + per_row[y, axis]
    return float(origin[axis] + z * ray)


@inlined
def colour_at(rgb: Array, x: int, y: int, cell_px: int) -> Colour:
    """The mean of 3×3 pixels, which lie farther apart in a larger image."""
    apart, red, green, blue = max(cell_px >> 2, 1), 0, 0, 0
    for dy in range(-1, 2):
        row = np.uintp(min(max(y + dy * apart, 0), rgb.shape[0] - 1))
        for dx in range(-1, 2):
            col = np.uintp(min(max(x + dx * apart, 0), rgb.shape[1] - 1))
            red += rgb[row, col, 0]
            green += rgb[row, col, 1]
            blue += rgb[row, col, 2]
    return red / 9, green / 9, blue / 9


@kernel
def chart_returns(
    starts: Array, cols: Array, depths: Array, rgb: Array, rays: Ray, cell_px: int, columns: int,
    chart: Chart,
) -> tuple[int, int, int]:  # fmt: skip
    """A cell takes its first return, or one of a nearer surface. Always taking the nearest would
    pull every wall closer by the range noise."""
    nearest, points, colours = chart[:3]
    nearest[:] = 0
    for y in range(len(rgb)):
        for index in range(starts[y], starts[y + 1]):
            x, z = cols[index], depths[index]
            cell = y // cell_px * columns + np.int64(np.uint32(x) // np.uint32(cell_px))
            if nearest[cell] == 0 or z + margin(chart, z) < nearest[cell]:
                nearest[cell], colour = z, colour_at(rgb, x, y, cell_px)
                chart[4][cell] = y * rgb.shape[1] + x
                for axis in range(3):
                    points[cell, axis] = point_at(rays, x, y, z, axis)
                    colours[cell, axis] = colour[axis]
    count, total, squares = 0, 0, 0
    for at in range(len(nearest)):
        if nearest[at] > 0:
            brightness = int((colours[at, 0] + colours[at, 1] + colours[at, 2]) / 3 + 0.01)
            count, total, squares = count + 1, total + brightness, squares + brightness**2
    return count, total, squares


@inlined
def _look_back(
    nearest: Array, found: Array, first: int, along: int, length: int, one: int, other: int
) -> None:
    """Along one line, give each cell the last with a return, in it or `one` or `other` aside."""
    last, away = -1, 0
    for step in range(length):
        at = first + step * along
        found[at] = last if away < NEIGHBOUR_CELLS else -1
        away += 1
        for cell in (at + other, at + one, at):
            if nearest[np.uintp(cell)] > 0:
                last, away = cell, 0


@kernel
def find_neighbours(nearest: Array, rows: int, columns: int, neighbours: Array) -> None:
    """To the left and the right, above and below. -1 is none."""
    for row in range(rows):
        first, up, down = row * columns, -columns * (row > 0), columns * (row + 1 < rows)
        _look_back(nearest, neighbours[0], first, 1, columns, up, down)
        _look_back(nearest, neighbours[1], first + columns - 1, -1, columns, up, down)
    for col in range(columns):
        left, right = -int(col > 0), int(col + 1 < columns)
        _look_back(nearest, neighbours[2], col, columns, rows, left, right)
        _look_back(nearest, neighbours[3], (rows - 1) * columns + col, -columns, rows, left, right)


@inlined
def is_supported(chart: Chart, cell: int, z: float) -> bool:
    """Whether a neighbour of the cell lies at about that depth. None does for a drop of rain."""
    nearest, neighbours = chart[0], chart[3]
    for side in range(4):
        other = neighbours[side, cell]
        if other >= 0 and abs(nearest[other] - z) < margin(chart, z):
            return True
    return False
