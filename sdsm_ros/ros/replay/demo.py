"""Frames as the messages of a camera and a projected LiDAR, and the picture of a result."""

from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import CameraInfo, Image

from sdsm_ros.io.bags import messages as bag_messages
from sdsm_ros.io.datasets import Dataset, Frame
from sdsm_ros.io.datasets.dataset import Layer
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.reports.pictures import Picture, color_depth, depth_range, overlay_returns
from sdsm_ros.ros.replay.player import Cue, serialized
from sdsm_ros.sensors.stamps import SECOND_NS

PERIOD_NS = SECOND_NS // 10


class AsSent(Layer):
    """The frames that were loaded, with their clouds already projected."""

    def __init__(self, base: Dataset, frames: Mapping[int, Frame]) -> None:
        super().__init__(base)
        self._frames = frames

    def image(self, index: int) -> NDArray[np.uint8]:
        return self._frames[index].rgb

    def sweep(self, index: int) -> Reading:
        frame = self._frames.get(index) or self.base.sweep(index)
        return Reading(frame.sparse, frame.camera, frame.stamp_ns, frame.pose)


def types_of(frames: Sequence[Frame], with_poses: bool) -> dict[str, type]:
    types = {"image": Image, "sparse_depth": Image}
    if any(frame.camera for frame in frames):
        types["camera_info"] = CameraInfo
    if with_poses:
        from nav_msgs.msg import Odometry

        types["odometry"] = Odometry
    return types


def cues_of(frames: Sequence[Frame], stamps: Sequence[int], with_poses: bool) -> Iterator[Cue]:
    """At 10 Hz, whatever the stamps. Calibration and pose go half a period ahead."""
    for index, (frame, stamp) in enumerate(zip(frames, stamps, strict=True)):
        optical = frame.camera.frame_id if frame.camera else "camera_optical"
        header, due = bag_messages.header(stamp, optical), index * PERIOD_NS
        if frame.camera:
            info = bag_messages.camera_info(header, frame.camera)
            yield Cue(due - PERIOD_NS // 2, "camera_info", serialized(info))
        if with_poses and frame.pose is not None:
            pose = bag_messages.odometry(bag_messages.header(stamp, "odom"), optical, frame.pose)
            yield Cue(due - PERIOD_NS // 2, "odometry", serialized(pose))
        image = serialized(bag_messages.image(header, frame.rgb, "rgb8"))
        sparse = serialized(bag_messages.image(header, frame.sparse, "32FC1"))
        yield Cue(due, "image", image, stamp)
        yield Cue(due, "sparse_depth", sparse, stamp)


def picture(frame: Frame, dense: NDArray[np.float32]) -> Picture:
    """The image, the returns and the result, one above the other."""
    span_m = depth_range(frame.sparse)
    panels = {
        "image": frame.rgb.copy(),
        "sparse_depth": overlay_returns(frame.rgb // 4, frame.sparse, span_m),
        f"dense/depth: red {span_m[0]:.1f} m, blue {span_m[1]:.0f} m, black unknown": (
            color_depth(dense, span_m)
        ),
    }
    font = cv2.FONT_HERSHEY_SIMPLEX
    for title, panel in panels.items():
        width = cv2.getTextSize(title, font, 0.6, 1)[0][0]
        panel[:30, : width + 16] //= 3
        cv2.putText(panel, title, (8, 21), font, 0.6, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack(list(panels.values()))
