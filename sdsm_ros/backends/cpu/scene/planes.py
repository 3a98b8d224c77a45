"""A keyframe's planes, one to a cell, and how far a sweep lies from them."""

import math

import numpy as np

from sdsm_ros.backends import scene_constants as k
from sdsm_ros.backends.cpu.scene.chart import Ray, point_at
from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.scene_constants import PLANE_CELLS

Vector = tuple[float, float, float]


@inlined
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _less(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def _vector(table: Array, at: int) -> Vector:
    return table[at, 0], table[at, 1], table[at, 2]


@kernel
def place_cells(dense: Array, rays: Ray, cell_px: int, columns: int, points: Array) -> None:
    """The mean of the points at four pixels of each cell."""
    for cell in range(len(points)):
        top, left = cell // columns * cell_px, cell % columns * cell_px
        points[cell, 0] = points[cell, 1] = points[cell, 2] = 0
        for tap in range(4):
            y = min(top + cell_px * (1 + (tap & 2)) // 4, dense.shape[0] - 1)
            x = min(left + cell_px * (1 + 2 * (tap & 1)) // 4, dense.shape[1] - 1)
            for axis in range(3):
                points[cell, axis] += 0.25 * point_at(rays, x, y, dense[y, x], axis)


@kernel
def span_planes(points: Array, rows: int, columns: int, noise: float, planes: Array) -> None:
    """A unit normal and its product with the plane's points. `planes` starts as NaN."""
    for row in range(PLANE_CELLS, rows - PLANE_CELLS):
        for cell in range(row * columns + PLANE_CELLS, (row + 1) * columns - PLANE_CELLS):
            centre, down = _vector(points, cell), PLANE_CELLS * columns
            left, right = _vector(points, cell - PLANE_CELLS), _vector(points, cell + PLANE_CELLS)
            above, below = _vector(points, cell - down), _vector(points, cell + down)
            normal = _cross(_less(right, left), _less(below, above))
            length = math.sqrt(_dot(normal, normal))
            slack = (k.FLAT_NOISES * noise + k.FLAT_SHARE * centre[2]) * length
            off = abs(_dot(normal, _less(left, centre))), abs(_dot(normal, _less(above, centre)))
            if off[0] < slack and off[1] < slack:
                for axis in range(3):
                    planes[cell, axis] = normal[axis] / length
                planes[cell, 3] = _dot(normal, centre) / length


@kernel
def sum_distances(
    points: Array, cols: Array, rows: Array, inside: Array, cell_px: int, columns: int,
    planes: Array, noise: float, width: float, sums: Array,
) -> None:  # fmt: skip
    """`points` are in the keyframe's optical frame, and land on those pixels of its image."""
    for index in range(len(points)):
        if not inside[index]:
            continue
        cell = int(np.rint(rows[index])) // cell_px * columns + int(np.rint(cols[index])) // cell_px
        point, normal = _vector(points, index), _vector(planes, cell)
        distance = _dot(normal, point) - planes[cell, 3]
        if math.isnan(distance):
            continue
        scale = width * (k.FIT_NOISES * noise + k.FIT_SHARE * point[2])
        weight = 1 / (scale * (1 + (distance / scale) ** 2)) ** 2
        terms = (*normal, *_cross(point, normal), distance)
        for row in range(6):
            for col in range(7):
                sums[7 * row + col] += weight * terms[row] * terms[col]
        sums[42] += 1
        sums[43] += abs(distance) < 2 * scale
