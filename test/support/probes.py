"""A synchronizer for messages that have only times, and perhaps a piece as their item."""

from types import SimpleNamespace

from sdsm_ros.sensors.arrivals import CAMERA, ScanTime, Sensor
from sdsm_ros.sensors.options import RigOptions
from sdsm_ros.sensors.slices import Piece
from sdsm_ros.sensors.timing import Synchronizer

EYE = Sensor(CAMERA, "camera")


def synchronizer_with(scan_time=None, **options):
    probe = SimpleNamespace(
        fingerprint=lambda message: message.at_ns,
        piece=lambda message: message.item if isinstance(message.item, Piece) else None,
        scan_time=lambda _: scan_time or ScanTime(),
    )
    return Synchronizer(RigOptions(**options), 16, probe, EYE)
