"""Message headers: stamps as integer nanoseconds, and frame ids."""

from typing import Any, NamedTuple

SECOND_NS = 1_000_000_000
LONGEST_PAUSE_NS = 600_000_000  # between two frames that follow each other


class FrameTimes(NamedTuple):
    """On the camera's clock."""

    image_ns: int
    sweep_ns: int  # the sweep's stamp, which its points' times count from
    view_ns: int  # when its points in view were scanned


def stamp_ns(header: Any) -> int:
    return int(header.stamp.sec) * SECOND_NS + int(header.stamp.nanosec)


def frame_name(frame_id: str) -> str:
    """ROS 1 allowed a leading slash, which means nothing."""
    return frame_id.lstrip("/")
