"""Rigid transforms as 4×4 matrices. `a_from_b` takes points in frame b to frame a."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sdsm_ros.arrays import Doubles, Floats, floats, numbers
from sdsm_ros.backends.cpu import points as kernels
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.messages import Quaternion, Transform, Vector3


def rigid(rotation: ArrayLike, translation: ArrayLike) -> Doubles:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = np.reshape(rotation, (3, 3)), translation
    return matrix


LINK_FROM_OPTICAL = rigid([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], [0, 0, 0])  # x ahead and z up


def is_rigid(matrix: Doubles) -> bool:
    return bool(np.isfinite(matrix).all() and abs(np.linalg.det(matrix) - 1) < 0.1)


def inverse(matrix: Doubles) -> Doubles:
    return np.asarray(np.linalg.inv(matrix), np.float64)


def move(matrix: Doubles, points: ArrayLike) -> Floats:
    source = floats(points).reshape(-1, 3)
    moved = np.empty_like(source)
    kernels.move(numbers(matrix[:3]), source, moved)
    return moved


def from_values(values: Sequence[float]) -> Doubles:
    """From x, y, z, qx, qy, qz, qw."""
    return from_rows(rows_of([float(value) for value in values]))


def from_rows(rows: Sequence[float]) -> Doubles:
    """From the twelve numbers of the upper three rows."""
    return np.array([*rows, 0.0, 0.0, 0.0, 1.0]).reshape(4, 4)


def to_values(matrix: Doubles) -> list[float]:
    """To x, y, z, qx, qy, qz, qw."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix[:3, :3].tolist()
    products = np.array(  # four times the quaternion's outer product
        [
            [1 + xx - yy - zz, xy + yx, xz + zx, zy - yz],
            [xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx],
            [xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy],
            [zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz],
        ]
    )
    quaternion = products[products.diagonal().argmax()]
    return [*matrix[:3, 3].tolist(), *(quaternion / np.linalg.norm(quaternion)).tolist()]


def from_message(msg: Transform) -> Doubles:
    return from_values(values_of(msg.translation, msg.rotation))


def values_of(t: Vector3, q: Quaternion) -> tuple[float, ...]:
    return t.x, t.y, t.z, q.x, q.y, q.z, q.w


def rows_of(values: Sequence[float]) -> list[float]:
    """x y z qx qy qz qw as a matrix's upper rows. NumPy would be too slow for a busy /tf."""
    norm = math.hypot(*values[3:])
    if not (len(values) == 7 and math.hypot(*values[:3]) < 1e12 and abs(norm - 1) <= 0.1):
        raise SdsmError(
            f"a transform is x y z qx qy qz qw with a unit quaternion, not {list(values)}"
        )
    (tx, ty, tz, x, y, z, w), s = values, 2 / (norm * norm)
    return [
        1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), tx,
        s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), ty,
        s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), tz,
    ]  # fmt: skip


def rotation_vector(matrix: Doubles) -> Doubles:
    return np.asarray(cv2.Rodrigues(matrix[:3, :3])[0], np.float64).ravel()


def between(start: Doubles, end: Doubles, share: float) -> Doubles:
    """Interpolate, or extrapolate where `share` is outside 0 to 1."""
    step = inverse(start) @ end
    return start @ rigid(cv2.Rodrigues(share * rotation_vector(step))[0], share * step[:3, 3])
