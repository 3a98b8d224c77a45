"""A LiDAR's message with what the rig knows of it. No point is decoded or projected yet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Floats
from sdsm_ros.errors import SdsmError
from sdsm_ros.inputs import check_same_size
from sdsm_ros.sensors.clouds import read_layout
from sdsm_ros.sensors.images import decode_depth
from sdsm_ros.sensors.projection import Sweep, scan_time
from sdsm_ros.sensors.rig import Placement, Refusal, without_calibration
from sdsm_ros.sensors.stamps import SECOND_NS
from sdsm_ros.sensors.timing import ScanTime


@contextmanager
def refusing(reason: str, what: str) -> Iterator[None]:
    try:
        yield
    except SdsmError as error:
        raise Refusal(reason, f"{what} was refused: {error}") from error


@dataclass(frozen=True)
class Capture:
    lidar: Floats | Sweep
    placement: Placement
    warning: str | None = None  # about the cloud

    def check_image(self, rgb: NDArray[np.uint8]) -> None:
        if not isinstance(self.lidar, Sweep):
            with refusing("size_mismatch", "a frame"):
                check_same_size(rgb, self.lidar)
        elif camera := self.placement.camera:
            with refusing("no_calibration", "camera_info"):
                camera.check_image(*rgb.shape[:2])


def capture(message: Any, placement: Placement, depth_unit: float) -> Capture:
    """`message` is a cloud or a sparse depth image. Raises a Refusal."""
    if placement.refusal:
        raise placement.refusal
    if placement.camera_from_lidar is not None:
        with refusing("bad_lidar", "a cloud"):
            cloud = read_layout(message)
        sweep = Sweep(cloud, placement.camera_from_lidar, placement.where.motion)
        return Capture(sweep, placement, cloud.warning)
    with refusing("bad_lidar", "a sparse depth image"):
        sparse = decode_depth(message, depth_unit)
    try:
        if placement.camera:
            placement.camera.check_image(*sparse.shape)
    except SdsmError as error:
        placement = without_calibration(placement, error, is_needed=False)
    return Capture(sparse, placement)


def has_point_times(cloud: Any) -> bool:
    """Only then does the sweep's time depend on the rig."""
    try:
        return read_layout(cloud).sample.times is not None
    except SdsmError:
        return False


def measure_scan(cloud: Any, placement: Placement) -> ScanTime | None:
    """Of a cloud that `has_point_times`. None if the rig cannot yet say what is in view."""
    if placement.camera is None or placement.camera_from_lidar is None:
        return None
    sample = read_layout(cloud).sample
    assert sample.times is not None
    view_s = scan_time(sample, placement.camera, placement.camera_from_lidar)
    seconds = sample.times.mean() if view_s is None else view_s, sample.times.max()
    return ScanTime(*(round(float(each) * SECOND_NS) for each in seconds))
