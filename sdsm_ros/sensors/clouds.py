"""PointCloud2 messages to points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import kernels
from sdsm_ros.sensors.buffers import view_grid
from sdsm_ros.sensors.stamps import SECOND_NS, stamp_ns

_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))
_TIME_FIELDS = ("t", "time", "timestamp", "time_stamp", "offset_time")
_LONGEST_SWEEP_S = 1.0


@dataclass(frozen=True)
class Cloud:
    points: NDArray[np.float32]  # N×3, in the LiDAR's frame
    times: NDArray[np.float32] | None = None  # seconds from the stamp, per point


def decode_cloud(msg: Any) -> Cloud:
    """The finite points that are not at the origin."""
    height, width = int(msg.height), int(msg.width)
    if height * width == 0:
        return Cloud(np.empty((0, 3), np.float32))
    # Nothing follows a single row, and many publishers leave its step unset.
    row_step = int(msg.row_step) if height > 1 else width * int(msg.point_step)
    grid = view_grid(msg.data, _point_type(msg), height, width, row_step, "the cloud")
    points = np.empty((height, width, 3), np.float32)
    with np.errstate(all="ignore"):
        for axis, name in enumerate("xyz"):
            points[..., axis] = grid[name]
        packed = points.reshape(-1, 3)
        times = _times(grid, packed, stamp_ns(msg.header))
    kept = kernels.drop_fillers(packed, times)
    return Cloud(packed[:kept], times[:kept] if times.size else None)


def _point_type(msg: Any) -> np.dtype[Any]:
    fields = {field.name: field for field in msg.fields}
    if not set("xyz") <= set(fields):
        raise SdsmError(f"the cloud needs fields x, y and z, and has {', '.join(fields) or 'none'}")
    names = [*"xyz", *[name for name in _TIME_FIELDS if name in fields][:1]]
    formats = []
    for field in (fields[name] for name in names):
        if field.datatype not in _FIELD_TYPES:
            raise SdsmError(f"the cloud's field {field.name} has the unknown type {field.datatype}")
        formats.append(np.dtype((">" if msg.is_bigendian else "<") + _FIELD_TYPES[field.datatype]))
        if not int(field.offset) + formats[-1].itemsize <= msg.point_step < 2**31:
            raise SdsmError(
                f"the cloud's field {field.name}, at offset {field.offset}, does not fit "
                f"a point_step of {msg.point_step}"
            )
    offsets, size = [int(fields[name].offset) for name in names], int(msg.point_step)
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def _times(grid: NDArray[Any], points: NDArray[np.float32], stamp: int) -> NDArray[np.float32]:
    """Drivers give seconds or nanoseconds, since the stamp or since the epoch. Empty if neither."""
    for name in (grid.dtype.names or ())[3:]:
        values = grid[name].astype(np.float64).ravel()
        whole = grid.dtype[name].kind != "f"
        if not values.min() > 0:  # fillers often have no time
            real = np.isfinite(points[:, 0]) & (points[:, 0] != 0)
            values[~real] = values[real.argmax()]
        low, high = values.min(), values.max()
        epoch = stamp / SECOND_NS
        for unit, origin in ((1e-9 if whole else 1.0, 0.0), (1.0, epoch), (1e-9, epoch)):
            if max(abs(low * unit - origin), abs(high * unit - origin)) <= _LONGEST_SWEEP_S:
                return (values * unit - origin).astype(np.float32)
    return np.empty(0, np.float32)
