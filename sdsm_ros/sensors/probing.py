"""What must be known of a message before it is part of a frame. Only a sample of it is read."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, cast

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.arrivals import Arrival, Match, ScanTime
from sdsm_ros.sensors.clouds import RawCloud, read_layout
from sdsm_ros.sensors.messages import AnyImage, PointCloud2
from sdsm_ros.sensors.rig import Placement
from sdsm_ros.sensors.slices import Piece
from sdsm_ros.sensors.stamps import SECOND_NS

_PRINTED_BYTES = 20_000


class Probe(NamedTuple):
    """How the node or a bag gets at a message, and at its place in the rig."""

    read: Callable[[Arrival], AnyImage | PointCloud2]
    place: Callable[[Match], Placement]

    def fingerprint(self, message: Arrival) -> int:
        """Equal for messages of the same points or pixels, whatever their times."""
        if cloud := self._cloud(message):
            return zlib.crc32(cloud.sample.points.tobytes())
        with suppress(SdsmError):
            data = np.frombuffer(self.read(message).data, np.uint8)
            return zlib.crc32(data[:: len(data) // _PRINTED_BYTES | 1].tobytes())
        return 0

    def piece(self, message: Arrival) -> Piece | None:
        return Piece.of(cloud) if (cloud := self._cloud(message)) else None

    def scan_time(self, lone: Match) -> ScanTime | None:
        """None if it depends on a camera or mount that is not known."""
        if not (cloud := self._cloud(lone.sweep)) or (times := cloud.sample.times) is None:
            return ScanTime()
        placement = self.place(lone)
        if placement.camera is None or (mount := placement.camera_from_lidar) is None:
            return None
        in_view = times[placement.camera.project(cloud.sample.points, mount)[3]]
        # A median would jump from one end of the sweep to the other where its seam is in view.
        seconds = (in_view if in_view.size else times).mean(), times.max()
        view_ns, end_ns = (round(float(each) * SECOND_NS) for each in seconds)
        return ScanTime(view_ns, end_ns, in_view.size)

    def _cloud(self, message: Arrival) -> RawCloud | None:
        with suppress(SdsmError):
            if message.sensor.is_cloud:
                return read_layout(cast(PointCloud2, self.read(message)))
        return None
