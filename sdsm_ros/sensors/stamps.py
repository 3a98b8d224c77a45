"""Message headers: stamps as integer nanoseconds, and frame ids."""

from typing import NamedTuple

from sdsm_ros.sensors.messages import Header

SECOND_NS = 1_000_000_000
LONGEST_PAUSE_NS = 600_000_000  # frames that are further apart are not consecutive


class FrameTimes(NamedTuple):
    """The three moments of a frame, all on the camera's clock."""

    image_ns: int
    sweep_ns: int  # the sweep's stamp, which its points' times count from
    view_ns: int  # when its points in view were scanned


def stamp_ns(header: Header) -> int:
    return int(header.stamp.sec) * SECOND_NS + int(header.stamp.nanosec)


def frame_name(frame_id: str) -> str:
    """ROS 1 allowed a leading slash, which means nothing."""
    return frame_id.lstrip("/")
