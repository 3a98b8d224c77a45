"""Sweeps as `project_sweep` in sweep.cu reads them: a header each, and the message's own bytes."""

import struct
from collections.abc import Sequence

import numpy as np

from sdsm_ros.arrays import Bytes
from sdsm_ros.backends.sensor_types import CameraLike, SweepLike

HEADER = struct.Struct("=2d33d36f4i16i2i")
_NO_FIELD = (0, 0, 0, 0)


def pack_sweeps(sweeps: Sequence[SweepLike], camera: CameraLike) -> list[Bytes]:
    """Pieces to be laid end to end."""
    origins = list(dict.fromkeys(sweep.origin for sweep in sweeps))
    return [
        piece
        for number, sweep in enumerate(sweeps, 1)
        for piece in _pack(sweep, camera, origins.index(sweep.origin), number == len(sweeps))
    ]


def _pack(sweep: SweepLike, camera: CameraLike, lidar: int, is_last: bool) -> list[Bytes]:
    cloud, (linear, angular, camera_from_points) = sweep.raw, sweep.kinematics()
    grid = cloud.grid
    matrix = camera.matrix(camera_from_points)[:3]
    geometry = [*linear.tolist(), *angular.tolist(), *matrix.ravel().tolist(), *camera.lens]
    origin = (matrix[:, 3] - camera_from_points[:3, 3] + sweep.origin).tolist()  # with the shift
    fields = [_field(grid.dtype, name) for name in grid.dtype.names or ()]
    if len(fields) == 3 or sweep.motion is None:
        fields[3:] = [_NO_FIELD]
    with np.errstate(over="ignore"):
        rough = np.array([*geometry, *origin], np.float32).tolist()
    (rows, columns), (row_step, point_step) = grid.shape, grid.strides
    data = cloud.data[: (rows - 1) * row_step + columns * point_step if grid.size else 0]
    padding = np.zeros(0 if is_last else -len(data) % 16, np.uint8)
    header = HEADER.pack(
        cloud.time_unit, cloud.time_origin, *geometry, *rough, rows * columns, columns, point_step,
        row_step if rows > 1 else 0, *(number for field in fields for number in field), lidar,
        0 if is_last else HEADER.size + len(data) + len(padding),
    )  # fmt: skip
    return [np.frombuffer(header, np.uint8), data, padding]


def _field(point: np.dtype[np.void], name: str) -> tuple[int, int, int, int]:
    assert point.fields is not None
    dtype, offset = point.fields[name][:2]
    return offset, dtype.itemsize, ord(dtype.kind), not dtype.isnative
