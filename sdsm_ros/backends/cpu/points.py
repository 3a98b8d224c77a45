"""The loops over points that are too slow in NumPy.

A lens is a tuple: fx, fy, cx, cy, skew, the largest radius that it images, its kind, and
eight distortion coefficients in OpenCV's order. A matrix is its first twelve numbers. Tuples
stay in registers, which lets the loops vectorise.
"""

import math

import numpy as np

from sdsm_ros.arrays import Flags, Floats, Numbers
from sdsm_ros.backends.constants import EQUIDISTANT, LONGEST_SWEEP_S, PINHOLE
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.returns import MAX_DEPTH_M, MIN_DEPTH_M


@inlined
def _distort(lens: Numbers, x: float, y: float) -> tuple[float, float]:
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


@inlined
def _undistort(lens: Numbers, seen_x: float, seen_y: float) -> tuple[float, float]:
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


@inlined
def _moved(m: Numbers, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        m[0] * x + m[1] * y + m[2] * z + m[3],
        m[4] * x + m[5] * y + m[6] * z + m[7],
        m[8] * x + m[9] * y + m[10] * z + m[11],
    )


@kernel
def project(
    lens: Numbers, matrix: Numbers, flat_points: Floats, cols: Floats, rows: Floats, depths: Floats
) -> None:
    """The column of a point that the lens does not see is NaN."""
    for i in range(len(cols)):
        x, y, z = _moved(matrix, flat_points[3 * i], flat_points[3 * i + 1], flat_points[3 * i + 2])
        x, y = x / z, y / z
        seen = (z >= MIN_DEPTH_M) & (z <= MAX_DEPTH_M) & (x * x + y * y <= lens[5] * lens[5])
        cols[i], rows[i], depths[i] = x if seen else math.nan, y, z
    if lens[6] != PINHOLE:
        for i in range(len(cols)):
            if not math.isnan(cols[i]):
                cols[i], rows[i] = _distort(lens, float(cols[i]), float(rows[i]))
    for i in range(len(cols)):
        x, y = cols[i], rows[i]
        cols[i], rows[i] = lens[0] * x + lens[4] * y + lens[2], lens[1] * y + lens[3]


@kernel
def find_inside(cols: Floats, rows: Floats, height: int, width: int, inside: Flags) -> None:
    for i in range(len(cols)):
        col, row = cols[i], rows[i]
        inside[i] = (col >= -0.5) & (col < width - 0.5) & (row >= -0.5) & (row < height - 0.5)


@kernel
def keep_nearest(cols: Floats, rows: Floats, depths: Floats, inside: Flags, sparse: Floats) -> None:
    for i in range(len(cols)):
        if inside[i]:
            y, x = int(np.rint(rows[i])), int(np.rint(cols[i]))
            if sparse[y, x] == 0 or depths[i] < sparse[y, x]:
                sparse[y, x] = depths[i]


@kernel
def unproject(
    lens: Numbers, matrix: Numbers, cols: Floats, rows: Floats, depths: Floats, points: Floats
) -> None:
    for i in range(len(cols)):
        y = (rows[i] - lens[3]) / lens[1]
        x = (cols[i] - lens[2] - lens[4] * y) / lens[0]
        if lens[6] != PINHOLE:
            x, y = _undistort(lens, x, y)
        z = depths[i]
        points[i, 0], points[i, 1], points[i, 2] = _moved(matrix, x * z, y * z, z)


@kernel
def move(matrix: Numbers, points: Floats, moved: Floats) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        moved[i, 0], moved[i, 1], moved[i, 2] = _moved(matrix, x, y, z)


@kernel
def deskew(linear: Numbers, angular: Numbers, points: Floats, times: Floats, moved: Floats) -> None:
    """Where each point is at time 0, for a sensor with constant velocity, to second order."""
    wx, wy, wz = angular[0], angular[1], angular[2]
    for i in range(len(points)):
        x, y, z, time = points[i, 0], points[i, 1], points[i, 2], times[i]
        vx = wy * z - wz * y + linear[0]
        vy = wz * x - wx * z + linear[1]
        vz = wx * y - wy * x + linear[2]
        moved[i, 0] = x + time * (vx + 0.5 * time * (wy * vz - wz * vy))
        moved[i, 1] = y + time * (vy + 0.5 * time * (wz * vx - wx * vz))
        moved[i, 2] = z + time * (vz + 0.5 * time * (wx * vy - wy * vx))


@kernel
def drop_fillers(points: Floats, times: Floats) -> int:
    """Move real points to the front, in place, and count them. `times` may be empty."""
    kept = 0
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        if 0 < abs(x) + abs(y) + abs(z) < math.inf:
            points[kept, 0], points[kept, 1], points[kept, 2] = x, y, z
            if len(times):
                times[kept] = times[i] if abs(times[i]) <= LONGEST_SWEEP_S else 0
            kept += 1
    return kept
