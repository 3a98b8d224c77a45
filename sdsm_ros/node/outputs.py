"""The node's publishers. Only depth is computed when nobody listens."""

import array
import copy
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, Image, PointCloud2

from sdsm_ros.confidence import estimate_confidence
from sdsm_ros.node import BRIDGE_TRIAL, views
from sdsm_ros.node.health import Health
from sdsm_ros.sensors.camera import Camera

QUEUE_DEPTH = 5


@dataclass(frozen=True)
class Completed:
    header: Any
    rgb: NDArray[np.uint8]
    sparse: NDArray[np.float32]
    dense: NDArray[np.float32]
    info: Any | None
    camera: Camera | None


class FloatImage:
    """A 32FC1 message whose buffer is written in place, frame after frame."""

    def __init__(self) -> None:
        self.message = Image(encoding="32FC1", is_bigendian=int(sys.byteorder == "big"))

    def pixels(self, height: int, width: int) -> NDArray[np.float32]:
        message = self.message
        if (message.height, message.width) != (height, width):
            message.height, message.width, message.step = height, width, 4 * width
            message.data = array.array("B", [0]) * (4 * width * height)
        return np.frombuffer(message.data, np.float32).reshape(height, width)


class Outputs:
    def __init__(self, node: Node, health: Health) -> None:
        def advertise(message_type: type, name: str) -> Any:
            overrides = QoSOverridingOptions.with_default_policies()
            return node.create_publisher(
                message_type, f"dense/{name}", QUEUE_DEPTH, qos_overriding_options=overrides
            )

        self._depth = advertise(Image, "depth")
        self._info = advertise(CameraInfo, "camera_info")
        self._confidence = advertise(Image, "confidence")
        self._points = advertise(PointCloud2, "points")
        self._preview = advertise(Image, "preview")
        self.depth_image = FloatImage()
        self.switched_off: dict[str, str] = {}  # output → why
        self._confidence_image = FloatImage()
        self._health, self._log = health, node.get_logger()
        self._bridge_trial: subprocess.Popen[str] | None = None
        self._bridge_works = False

    def publish_depth(self, frame: Completed, min_confidence: float) -> NDArray[np.float32] | None:
        """Publish `depth_image`, of which `frame.dense` is a view. Return any confidence used."""
        confidence = None
        if min_confidence > 0:
            confidence = estimate_confidence(frame.sparse, frame.dense)
            frame.dense[confidence < min_confidence] = np.nan
        self.depth_image.message.header = frame.header
        self._depth.publish(self.depth_image.message)
        return confidence

    def publish_rest(self, frame: Completed, confidence: NDArray[np.float32] | None) -> None:
        if frame.info is not None and self._info.get_subscription_count():
            info = copy.copy(frame.info)
            info.header = frame.header
            self._info.publish(info)
        if self._confidence.get_subscription_count():
            if confidence is None:
                confidence = estimate_confidence(frame.sparse, frame.dense)
            self._confidence_image.pixels(*confidence.shape)[:] = confidence
            self._confidence_image.message.header = frame.header
            self._confidence.publish(self._confidence_image.message)
        if self._points.get_subscription_count():
            if frame.camera is None:
                self._health.notice("points", "dense/points needs a valid camera_info")
            else:
                self._publish_view("points", self._points, lambda: _points_message(frame))
        if self._bridge_works and self._preview.get_subscription_count():
            self._publish_view("preview", self._preview, lambda: _preview_message(frame))

    def try_libraries(self) -> None:
        """Start or finish the trial of cv_bridge, without waiting for it."""
        if self._bridge_works or "preview" in self.switched_off:
            return
        if self._bridge_trial is None:
            if self._preview.get_subscription_count():
                self._bridge_trial = subprocess.Popen(
                    [sys.executable, "-c", BRIDGE_TRIAL],
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    text=True,
                    errors="replace",
                )
        elif (status := self._bridge_trial.poll()) is not None:
            lines = self._bridge_trial.communicate()[1].strip().splitlines()
            self._bridge_works = status == 0
            if status:
                self._switch_off("preview", lines[-1] if status > 0 and lines else "it crashes")

    def close(self) -> None:
        if self._bridge_trial is not None and self._bridge_trial.poll() is None:
            self._bridge_trial.kill()
            self._bridge_trial.communicate()

    def _publish_view(self, name: str, publisher: Any, build: Callable[[], Any]) -> None:
        if name not in self.switched_off:
            try:
                message = build()
            except Exception as error:  # whatever a broken library raises, depth goes on
                self._switch_off(name, f"{type(error).__name__}: {error}")
            else:
                publisher.publish(message)

    def _switch_off(self, name: str, cause: str) -> None:
        library = {"points": "sensor_msgs_py", "preview": "cv_bridge"}[name]
        self.switched_off[name] = (
            f"dense/{name} is off, because {library} is missing or unusable ({cause}). "
            f"Install ros-$ROS_DISTRO-{library.replace('_', '-')}, keep NumPy below 2, and restart"
        )
        self._log.warning(self.switched_off[name])


def _points_message(frame: Completed) -> PointCloud2:
    from sensor_msgs.msg import PointField
    from sensor_msgs_py.point_cloud2 import create_cloud

    assert frame.camera is not None
    points = views.coloured_points(frame.rgb, frame.dense, frame.camera)
    fields = [
        PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
        for index, name in enumerate(("x", "y", "z", "rgb"))
    ]
    if len(points) == 0:  # create_cloud cannot take an empty array
        return PointCloud2(header=frame.header, height=1, fields=fields, point_step=16)
    return create_cloud(frame.header, fields, points)


def _preview_message(frame: Completed) -> Image:
    from cv_bridge import CvBridge

    picture = views.preview(frame.rgb, frame.sparse, frame.dense)
    message = CvBridge().cv2_to_imgmsg(picture, "rgb8")
    message.header = frame.header
    return message
