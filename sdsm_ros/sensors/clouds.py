"""PointCloud2 and Livox messages to points."""

import re
import struct
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from types import SimpleNamespace

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Bytes, Floats
from sdsm_ros.backends.cpu import points as kernels
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import point_times
from sdsm_ros.sensors.buffers import view_grid
from sdsm_ros.sensors.messages import PointCloud2
from sdsm_ros.sensors.stamps import SECOND_NS, stamp_ns

MAX_POINTS = 20_000_000
LIVOX_TYPES = tuple(
    f"{package}/msg/CustomMsg"
    for package in ("livox_ros_driver", "livox_ros_driver2", "livox_interfaces")
)
_FIELD_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"), 1))
_UINT8, _UINT32, FLOAT32 = 2, 6, 7  # PointField's datatypes
_SAMPLE_SIZE, _LEAST_SAMPLE = 512, 16
_LIVOX_POINT_BYTES = 19
_LIVOX_NOISE = 0b1111  # the bits of `tag` for dust, spray and smear; higher ones number the echo
Records = NDArray[np.void]  # points as the message lays them out, with fields by name


@dataclass(frozen=True)
class Cloud:
    points: Floats  # N×3, in the LiDAR's frame
    times: Floats | None = None  # seconds from the stamp, per point
    warning: str | None = None

    @property
    def sample(self) -> "Cloud":
        some = slice(None, None, len(self.points) // _SAMPLE_SIZE + 1)
        return Cloud(self.points[some], None if self.times is None else self.times[some])


@dataclass(frozen=True)
class RawCloud:
    """A checked view of a message's points. Nothing is copied, so a GPU can decode them."""

    grid: Records  # H×W, with fields x, y, z, and a fourth if the points have times
    data: Bytes  # the bytes under it
    time_unit: float = 0.0  # seconds from the stamp = value × unit - origin
    time_origin: float = 0.0
    warning: str | None = field(default=None, compare=False)
    is_livox: bool = False

    def decode(self) -> Cloud:
        """The finite points that are not at the origin. A time past ±1 s counts as 0."""
        return self._decoded(self.grid)

    @cached_property
    def sample(self) -> Cloud:
        """A few hundred of the points, from all over the sweep."""
        return self._decoded(_sample(self.grid)[None])

    def _decoded(self, grid: Records) -> Cloud:
        points, times = np.empty((*grid.shape, 3), np.float32), np.empty(0, np.float32)
        with np.errstate(all="ignore"):
            for axis, name in enumerate("xyz"):
                points[..., axis] = grid[name]
            for name in (grid.dtype.names or ())[3:]:
                seconds = np.multiply(grid[name], self.time_unit, dtype=np.float64)
                seconds -= self.time_origin
                times = seconds.astype(np.float32).ravel()
        packed = points.reshape(-1, 3)
        kept = kernels.drop_fillers(packed, times)
        return Cloud(packed[:kept], times[:kept] if times.size else None, self.warning)


def cloud_advice(message_type: str) -> str | None:
    """What to do with a range sensor's topic of a type that is not read."""
    name = message_type.rpartition("/")[2]
    if name.endswith("LaserScan"):
        return (
            f"a {name} is one line, which leaves the depth above and below it to a guess; "
            "to use it all the same, convert it to a PointCloud2 with laser_geometry"
        )
    if name.startswith("Compressed") and "Cloud" in name:
        return f"a {name} is not decoded; republish it as raw with point_cloud_transport"
    if re.fullmatch(r"(Velodyne|Pandar|Rslidar)Scan|PacketMsg|PointCloud", name):
        return f"a {name} is not read; convert it to a PointCloud2 with the LiDAR's driver"
    return None


def read_layout(msg: PointCloud2) -> RawCloud:
    """Check a message and find its fields. It is quick, as it reads only a sample of the points."""
    height, width = int(msg.height), int(msg.width)
    if height * width == 0:
        return RawCloud(np.empty((1, 0), [(name, "f4") for name in "xyz"]), np.empty(0, np.uint8))
    if height * width > MAX_POINTS:
        raise SdsmError(f"a cloud of {width}×{height} is more than {MAX_POINTS:,} points")
    # Nothing follows a single row, and many publishers leave its step unset.
    row_step = int(msg.row_step) if height > 1 else width * int(msg.point_step)
    grid = view_grid(msg.data, _point_type(msg), height, width, row_step, "the cloud")
    data, names = np.frombuffer(msg.data, np.uint8), [*(grid.dtype.names or ())]
    if is_livox := "tag" in names:
        rows = view_grid(data, np.dtype(f"V{grid.itemsize}"), height, width, row_step, "the cloud")
        data = rows[grid["tag"] & _LIVOX_NOISE == 0].view(np.uint8)
        grid = data.view(grid.dtype)[None][names := names[:-1]]
    times = names[3:]
    stamp_s, warning = stamp_ns(msg.header) / SECOND_NS, None
    try:
        if times and (clock := point_times.unit_and_origin(_sample(grid)[times[0]], stamp_s)):
            unit, origin = clock
            origin = _first_time(grid, times[0], unit) if origin is None else origin
            return RawCloud(grid, data, unit, origin, is_livox=is_livox)
    except SdsmError as error:
        warning = (
            f"the times in the cloud's field {times[0]!r} are not used: {error}. "
            "Motion during a sweep is not corrected"
        )
    return RawCloud(grid[["x", "y", "z"]], data, warning=warning, is_livox=is_livox)


def livox_cloud(data: bytes, ros1: bool = False) -> SimpleNamespace:
    """A serialised Livox CustomMsg as a PointCloud2. Deserialising its points would be slow."""
    try:
        order = "<" if ros1 or data[1] else ">"
        sec, nanosec, length = struct.unpack_from(f"{order}iII", data, 4)
        at = 16 + length
        frame_id = bytes(data[16:at]).rstrip(b"\0").decode()
        at += 16 if ros1 else 16 + -(at - 4) % 8  # timebase, point_num, lidar_id and rsvd
        (count,) = struct.unpack_from(f"{order}I", data, at)
    except (struct.error, IndexError, UnicodeError) as error:
        raise SdsmError(f"{len(data)} bytes are no Livox CustomMsg") from error
    step = _LIVOX_POINT_BYTES + (not ros1)  # CDR pads each point but the last
    if len(data) - at - 4 < count * step - (step - _LIVOX_POINT_BYTES):
        raise SdsmError(f"a Livox CustomMsg of {len(data)} bytes cannot hold {count} points")
    header = SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec), frame_id=frame_id)
    body = bytes(data[at + 4 : at + 4 + count * step]).ljust(count * step, b"\0")
    layout = {"offset_time": (0, _UINT32), "x": (4, FLOAT32), "y": (8, FLOAT32), "z": (12, FLOAT32)}
    fields = [
        SimpleNamespace(name=name, offset=at, datatype=kind, count=1)
        for name, (at, kind) in (layout | {"tag": (17, _UINT8), "line": (18, _UINT8)}).items()
    ]
    return SimpleNamespace(
        header=header, height=1, width=count, fields=fields, is_bigendian=order == ">",
        point_step=step, row_step=len(body), data=np.frombuffer(body, np.uint8), is_dense=False,
    )  # fmt: skip


def _point_type(msg: PointCloud2) -> np.dtype[np.void]:
    fields = {field.name.lower(): field for field in reversed(msg.fields)}
    if not set("xyz") <= set(fields):
        listed = ", ".join(field.name for field in msg.fields) or "none"
        raise SdsmError(f"the cloud needs fields x, y and z, and has {listed}")
    names = [*"xyz", *[name for name in point_times.FIELD_NAMES if name in fields][:1]]
    if {"tag", "line"} <= fields.keys() and fields["tag"].datatype == _UINT8:  # as Livox has them
        names.append("tag")
    formats = []
    for name in names:
        item = fields[name]
        if item.datatype not in _FIELD_TYPES:
            raise SdsmError(f"the cloud's field {name} has the unknown type {item.datatype}")
        # PointField had no 64-bit integer, so some drivers give a time as two halves.
        is_halves = name not in ("x", "y", "z") and (item.datatype, item.count) == (_UINT32, 2)
        kind = "u8" if is_halves else _FIELD_TYPES[item.datatype]
        formats.append(np.dtype((">" if msg.is_bigendian else "<") + kind))
        if not int(item.offset) + formats[-1].itemsize <= msg.point_step < 2**31:
            raise SdsmError(
                f"the cloud's field {name}, at offset {item.offset}, does not fit "
                f"a point_step of {msg.point_step}"
            )
    offsets, size = [int(fields[name].offset) for name in names], int(msg.point_step)
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def _sample(grid: Records) -> Records:
    """A few hundred points. Fillers (NaN or all zero) are left out, as they often have no time."""
    if grid.size > _SAMPLE_SIZE:
        some = _real(grid[_spread(*grid.shape)])
        if len(some) >= _LEAST_SAMPLE:
            return some
    every = _real(grid)
    return every[:: len(every) // _SAMPLE_SIZE + 1]


@lru_cache(maxsize=4)
def _spread(height: int, width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where to sample. Steps of the golden ratio meet every beam, as a fixed stride may not."""
    shares = np.sort(np.arange(_SAMPLE_SIZE) * 0.6180339887498949 % 1)
    return np.divmod((shares * height * width).astype(np.intp), width)


def _real(grid: Records) -> Records:
    with np.errstate(all="ignore"):
        size = sum(np.abs(grid[name].astype(np.float32)) for name in "xyz")
    return np.asarray(grid[(size > 0) & (size < np.inf)])


def _first_time(grid: Records, name: str, unit: float) -> float:
    """The earliest point's time, without outliers. Most drivers stamp a sweep at that point."""
    known = _sample(grid)[name]
    middle = float(np.median(known[np.isfinite(known) & (known != 0)])) * unit
    with np.errstate(all="ignore"):
        seconds = np.multiply(grid[name], unit, dtype=np.float64)
    near = (np.abs(seconds - middle) <= point_times.LONGEST_SWEEP_S) & (seconds != 0)
    return float(seconds.min(where=near, initial=middle))
