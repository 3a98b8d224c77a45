"""Sweeps as `project_sweep` in sweep.cu reads them: a header each, and the message's own bytes."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.backends.interface import Sighting

HEADER = struct.Struct("=2d33d33f4i16ii")
_NO_FIELD = (0, 0, 0, 0)


def pack_sweeps(sighting: Sighting) -> list[NDArray[np.uint8]]:
    """Pieces to be laid end to end."""
    sweeps, camera = sighting
    return [
        piece
        for number, sweep in enumerate(sweeps, 1)
        for piece in _pack(sweep, camera, number == len(sweeps))
    ]


def _pack(sweep: Any, camera: Any, is_last: bool) -> list[NDArray[np.uint8]]:
    cloud, (linear, angular, camera_from_points) = sweep.raw, sweep.kinematics()
    grid = cloud.grid
    geometry = [*linear, *angular, *camera.matrix(camera_from_points)[:3].flat, *camera.lens]
    fields = [_field(grid.dtype, name) for name in grid.dtype.names or ()]
    if len(fields) == 3 or sweep.motion is None:
        fields[3:] = [_NO_FIELD]
    with np.errstate(over="ignore"):
        rough = np.array(geometry, np.float32).tolist()
    (rows, columns), (row_step, point_step) = grid.shape, grid.strides
    data = cloud.data[: (rows - 1) * row_step + columns * point_step if grid.size else 0]
    padding = np.zeros(0 if is_last else -len(data) % 16, np.uint8)
    header = HEADER.pack(
        cloud.time_unit, cloud.time_origin, *geometry, *rough, rows * columns, columns, point_step,
        row_step if rows > 1 else 0, *(number for field in fields for number in field),
        0 if is_last else HEADER.size + len(data) + len(padding),
    )  # fmt: skip
    return [np.frombuffer(header, np.uint8), data, padding]


def _field(point: np.dtype[Any], name: str) -> tuple[int, int, int, int]:
    assert point.fields is not None
    dtype, offset = point.fields[name][:2]
    return offset, dtype.itemsize, ord(dtype.kind), not dtype.isnative
