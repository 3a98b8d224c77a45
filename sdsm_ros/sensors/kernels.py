"""The loops over points that are too slow in NumPy.

A lens is an array: fx, fy, cx, cy, skew, the largest radius that it images, its kind, and
eight distortion coefficients in OpenCV's order.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from sdsm_ros.returns import MAX_DEPTH_M, MIN_DEPTH_M

PINHOLE, RATIONAL, EQUIDISTANT = 0, 1, 2
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]

_inline = njit(inline="always", error_model="numpy")


def kernel(function: Callable[..., Any]) -> Any:
    """Unlike the back end's kernels, these allocate, and round strictly as written."""
    try:
        return njit(cache=True, nogil=True, error_model="numpy")(function)
    except RuntimeError:  # neither the package's folder nor the user's cache is writable
        return njit(nogil=True, error_model="numpy")(function)


@_inline
def _distort(lens: Doubles, x: float, y: float) -> tuple[float, float]:
    r2 = x * x + y * y
    if lens[6] == EQUIDISTANT:
        radius = max(math.sqrt(r2), 1e-12)
        angle = math.atan(radius)
        a2 = angle * angle
        gain = angle * (1 + a2 * (lens[7] + a2 * (lens[8] + a2 * (lens[9] + a2 * lens[10]))))
        return x * gain / radius, y * gain / radius
    gain = 1 + r2 * (lens[7] + r2 * (lens[8] + r2 * lens[11]))
    gain /= 1 + r2 * (lens[12] + r2 * (lens[13] + r2 * lens[14]))
    p1, p2 = lens[9], lens[10]
    return (
        x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
        y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
    )


@_inline
def _undistort(lens: Doubles, seen_x: float, seen_y: float) -> tuple[float, float]:
    """Newton's method from the centre, which cannot jump past the radius where a barrel turns."""
    x, y, step = 0.0, 0.0, 1e-7
    for _ in range(40):
        at_x, at_y = _distort(lens, x, y)
        miss_x, miss_y = seen_x - at_x, seen_y - at_y
        if abs(miss_x) + abs(miss_y) < 1e-8:
            return x, y
        xx, yx = _distort(lens, x + step, y)
        xy, yy = _distort(lens, x, y + step)
        xx, yx, xy, yy = xx - at_x, yx - at_y, xy - at_x, yy - at_y
        scale = step / (xx * yy - xy * yx)
        x += (yy * miss_x - xy * miss_y) * scale
        y += (xx * miss_y - yx * miss_x) * scale
        radius = math.sqrt(x * x + y * y)
        if radius > lens[5]:
            x, y = x * 0.9 * lens[5] / radius, y * 0.9 * lens[5] / radius
    return math.nan, math.nan


@_inline
def _moved(matrix: Doubles, row: int, points: Floats, i: int) -> float:
    return (
        matrix[row, 0] * points[i, 0]
        + matrix[row, 1] * points[i, 1]
        + matrix[row, 2] * points[i, 2]
        + matrix[row, 3]
    )


@_inline
def _pixel(
    lens: Doubles, matrix: Doubles, points: Floats, i: int
) -> tuple[np.float32, np.float32, np.float32]:
    col = row = math.nan
    depth = _moved(matrix, 2, points, i)
    if MIN_DEPTH_M <= depth <= MAX_DEPTH_M:
        inverse = 1 / depth
        x, y = _moved(matrix, 0, points, i) * inverse, _moved(matrix, 1, points, i) * inverse
        if x * x + y * y <= lens[5] * lens[5]:
            if lens[6] != PINHOLE:
                x, y = _distort(lens, x, y)
            col, row = lens[0] * x + lens[4] * y + lens[2], lens[1] * y + lens[3]
    return np.float32(col), np.float32(row), np.float32(depth)


@kernel
def project(
    lens: Doubles, matrix: Doubles, points: Floats, height: int, width: int
) -> tuple[Floats, Floats, Floats, NDArray[np.bool_]]:
    count = len(points)
    cols, rows = np.empty(count, np.float32), np.empty(count, np.float32)
    depths, valid = np.empty(count, np.float32), np.empty(count, np.bool_)
    for i in range(count):
        col, row, depths[i] = _pixel(lens, matrix, points, i)
        cols[i], rows[i] = col, row
        valid[i] = -0.5 <= col < width - 0.5 and -0.5 <= row < height - 0.5
    return cols, rows, depths, valid


@kernel
def render(lens: Doubles, matrix: Doubles, points: Floats, sparse: Floats) -> int:
    """Keep the nearest point of each pixel. Returns how many points landed."""
    height, width = sparse.shape
    landed = 0
    for i in range(len(points)):
        col, row, depth = _pixel(lens, matrix, points, i)
        if -0.5 <= col < width - 0.5 and -0.5 <= row < height - 0.5:
            landed += 1
            y, x = int(np.rint(row)), int(np.rint(col))
            if sparse[y, x] == 0 or depth < sparse[y, x]:
                sparse[y, x] = depth
    return landed


@kernel
def unproject(lens: Doubles, matrix: Doubles, cols: Floats, rows: Floats, depths: Floats) -> Floats:
    points = np.empty((len(cols), 3), np.float32)
    for i in range(len(cols)):
        y = (rows[i] - lens[3]) / lens[1]
        x = (cols[i] - lens[2] - lens[4] * y) / lens[0]
        if lens[6] != PINHOLE:
            x, y = _undistort(lens, x, y)
        for axis in range(3):
            along = matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2]
            points[i, axis] = along * depths[i] + matrix[axis, 3]
    return points


@kernel
def move(matrix: Doubles, points: Floats) -> Floats:
    moved = np.empty_like(points)
    for i in range(len(points)):
        for axis in range(3):
            moved[i, axis] = _moved(matrix, axis, points, i)
    return moved


@kernel
def deskew(linear: Doubles, angular: Doubles, points: Floats, times: Floats) -> Floats:
    """Where each point is at time 0, for a sensor with constant velocity, to second order."""
    moved = np.empty_like(points)
    wx, wy, wz = angular[0], angular[1], angular[2]
    for i in range(len(points)):
        x, y, z, time = points[i, 0], points[i, 1], points[i, 2], times[i]
        vx = wy * z - wz * y + linear[0]
        vy = wz * x - wx * z + linear[1]
        vz = wx * y - wy * x + linear[2]
        moved[i, 0] = x + time * (vx + 0.5 * time * (wy * vz - wz * vy))
        moved[i, 1] = y + time * (vy + 0.5 * time * (wz * vx - wx * vz))
        moved[i, 2] = z + time * (vz + 0.5 * time * (wx * vy - wy * vx))
    return moved


@kernel
def drop_fillers(points: Floats, times: Floats) -> int:
    """Move real points to the front, in place, and count them. `times` may be empty."""
    kept = 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if 0 < abs(x) + abs(y) + abs(z) < math.inf:
            points[kept, 0], points[kept, 1], points[kept, 2] = x, y, z
            if len(times):
                times[kept] = times[i]
            kept += 1
    return kept


def floats(values: object) -> Floats:
    """The one array type that the kernels are compiled for."""
    return np.require(np.asarray(values), np.float32, ["C", "A", "W"])


def doubles(values: object) -> Doubles:
    return np.array(values, np.float64, order="C")
