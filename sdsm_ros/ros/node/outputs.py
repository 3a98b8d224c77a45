"""The node's publishers. Only depth is computed when nobody listens."""

import array
import subprocess
import sys
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField

from sdsm_ros.arrays import Floats
from sdsm_ros.io.reports.preview import preview
from sdsm_ros.products import OutputOptions, Products
from sdsm_ros.products.camera_info import info_fields
from sdsm_ros.ros import BRIDGE_TRIAL
from sdsm_ros.ros.node.health import Health
from sdsm_ros.ros.node.worker import Worker
from sdsm_ros.sensors.camera import Camera

QUEUE_DEPTH = 5
_LIBRARIES = {"points": "sensor_msgs_py", "marks": "sensor_msgs_py", "preview": "cv_bridge"}
_FIELDS = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, name in enumerate(("x", "y", "z", "rgb"))
]


class ReusedImage:
    """A one-channel message whose buffer is written in place, frame after frame."""

    def __init__(self) -> None:
        self.message = Image(is_bigendian=int(sys.byteorder == "big"))

    def pixels(self, height: int, width: int, encoding: str = "32FC1") -> NDArray[Any]:
        message, dtype = self.message, np.dtype({"32FC1": "f4", "16UC1": "u2"}[encoding])
        if (message.height, message.width, message.encoding) != (height, width, encoding):
            message.height, message.width, message.encoding = height, width, encoding
            message.step = dtype.itemsize * width
            message.data = array.array("B", [0]) * (message.step * height)
        return np.frombuffer(message.data, dtype).reshape(height, width)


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
        self._clouds = {name: advertise(PointCloud2, name) for name in ("points", "marks")}
        self._preview = advertise(Image, "preview")
        self.switched_off: dict[str, str] = {}  # output → why
        self.pauses = Worker("pauses", self._failed)  # for what only people look at
        self._depth_image, self._confidence_image = ReusedImage(), ReusedImage()
        self._health, self._log = health, node.get_logger()
        self._bridge_trial: subprocess.Popen[str] | None = None
        self._bridge_works = False

    def depth_pixels(self, height: int, width: int, options: OutputOptions) -> NDArray[Any]:
        """Where the depth of an image of this size is to be written."""
        return self._depth_image.pixels(*options.output_size(height, width), options.encoding)

    def wanted(self, camera: Camera | None) -> dict[str, Any]:
        """What has a subscriber, as a producer's keywords. Call `depth_pixels` first."""
        depth, is_judged = self._depth_image.message, self._confidence.get_subscription_count() > 0
        clouds = [name for name, each in self._clouds.items() if each.get_subscription_count()]
        for name in clouds if camera is None else ():
            self._health.notice(name, f"dense/{name} needs a valid camera_info")
        return {
            "confidence": is_judged and self._confidence_image.pixels(depth.height, depth.width),
            **{name: camera is not None and name not in self.switched_off for name in clouds},
            "sparse": self._previewing,
        }

    def publish_depth(self, header: Any) -> None:
        self._depth_image.message.header = header
        self._depth.publish(self._depth_image.message)

    def publish_rest(self, header: Any, products: Products) -> None:
        for name, publisher in self._clouds.items():
            if (points := getattr(products, name)) is not None:
                try:
                    message = points_message(header, points)
                except Exception as error:  # whatever a broken library raises, depth goes on
                    self._failed(name, error)
                else:
                    publisher.publish(message)
        if products.camera is not None and self._info.get_subscription_count():
            fields = info_fields(products.camera)
            self._info.publish(CameraInfo(header=header, **fields | {"d": fields["d"].tolist()}))
        if products.confidence is not None:
            self._confidence_image.message.header = header
            self._confidence.publish(self._confidence_image.message)
        if products.sparse is not None and self._previewing:
            frame = products.rgb, products.sparse, products.metres.copy()  # the buffer is reused
            self.pauses.submit(partial(self._publish_preview, header, *frame), "preview")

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
        self.pauses.close()
        if self._bridge_trial is not None and self._bridge_trial.poll() is None:
            self._bridge_trial.kill()
            self._bridge_trial.communicate()

    @property
    def _previewing(self) -> bool:
        works = self._bridge_works and "preview" not in self.switched_off
        return works and bool(self._preview.get_subscription_count())

    def _publish_preview(self, header: Any, *frame: Any) -> None:
        from cv_bridge import CvBridge

        message = CvBridge().cv2_to_imgmsg(preview(*frame), "rgb8")
        message.header = header
        self._preview.publish(message)

    def _failed(self, name: str, error: Exception) -> None:
        cause = f"{type(error).__name__}: {error}"
        if name in _LIBRARIES:
            self._switch_off(name, cause)
        else:
            self._health.notice(name, f"{name} failed, and depth goes on: {cause}")

    def _switch_off(self, name: str, cause: str) -> None:
        library = _LIBRARIES[name]
        self.switched_off[name] = (
            f"dense/{name} is off, because {library} is missing or unusable ({cause}). "
            f"Install ros-$ROS_DISTRO-{library.replace('_', '-')}, keep NumPy below 2, and restart"
        )
        self._log.warning(self.switched_off[name])


def points_message(header: Any, points: Floats) -> PointCloud2:
    from sensor_msgs_py.point_cloud2 import create_cloud

    if len(points) == 0:  # create_cloud cannot take an empty array
        return PointCloud2(header=header, height=1, fields=_FIELDS, point_step=16)
    return create_cloud(header, _FIELDS, points)
