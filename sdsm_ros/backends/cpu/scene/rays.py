"""Which held returns a LiDAR's rays went through, as seen from the LiDAR itself.

The rays are charted on the six faces of a cube around it, each bin with its shortest.
"""

import math

import numpy as np

from sdsm_ros.arrays import Numbers
from sdsm_ros.backends.cpu.simd import Array
from sdsm_ros.backends.jit import inlined, kernel
from sdsm_ros.backends.scene_constants import FACE_BINS, PASSED_NOISES, PASSED_SHARE


@inlined
def _on_cube(x: float, y: float, z: float) -> tuple[int, float, float, float]:
    """The face, the place on it in bins, and the range."""
    if abs(x) >= max(abs(y), abs(z)):
        face, ahead, u, v = 0, x, y, z
    elif abs(y) >= abs(z):
        face, ahead, u, v = 2, y, x, z
    else:
        face, ahead, u, v = 4, z, x, y
    scale, middle = (FACE_BINS / 2 - 1) / max(abs(ahead), 1e-6), FACE_BINS / 2
    length = math.sqrt(x * x + y * y + z * z)
    return face + (ahead < 0), u * scale + middle, v * scale + middle, length


@kernel
def chart_rays(points: Array, m: Numbers, shortest: Array) -> None:
    """The matrix `m` takes the points to the camera's axes at the LiDAR's origin."""
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        face, u, v, length = _on_cube(
            m[0] * x + m[1] * y + m[2] * z + m[3],
            m[4] * x + m[5] * y + m[6] * z + m[7],
            m[8] * x + m[9] * y + m[10] * z + m[11],
        )
        if length < 1e6:
            row, col = np.uintp(v), np.uintp(u)
            shortest[face, row, col] = min(shortest[face, row, col], length)


@kernel
def find_passed(
    points: Array, origin: Numbers, shortest: Array, noise: float, is_passed: Array
) -> None:
    """There are rays in the four bins around such a return, and all end beyond it."""
    for i in range(len(points)):
        face, u, v, length = _on_cube(
            points[i, 0] - origin[0], points[i, 1] - origin[1], points[i, 2] - origin[2]
        )
        bins, row, col = shortest[face], int(v - 0.5), int(u - 0.5)
        least = min(bins[row, col], bins[row, col + 1], bins[row + 1, col], bins[row + 1, col + 1])
        is_passed[i] |= length * (1 + PASSED_SHARE) + PASSED_NOISES * noise < least < math.inf
