"""The node's publishers. Only depth is computed when nobody listens."""

import array
import sys
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.io.reports.preview import preview
from sdsm_ros.products import OutputOptions, Products
from sdsm_ros.products.camera_info import info_fields
from sdsm_ros.products.request import CLOUDS
from sdsm_ros.ros.node.health import Health
from sdsm_ros.ros.node.worker import Worker
from sdsm_ros.sensors.camera import Camera

QUEUE_DEPTH = 5
_PIXELS = {"32FC1": "f4", "16UC1": "u2", "rgb8": "3u1"}
_INSTALL = "it needs sensor_msgs_py, from ros-$ROS_DISTRO-sensor-msgs-py"
_FIELDS = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1)
    for index, name in enumerate(("x", "y", "z", "rgb"))
]


class ReusedImage:
    """A message whose buffer is written in place, frame after frame."""

    def __init__(self) -> None:
        self.message = Image(is_bigendian=int(sys.byteorder == "big"))

    def pixels(self, height: int, width: int, encoding: str = "32FC1") -> NDArray[np.generic]:
        message, dtype = self.message, np.dtype(_PIXELS[encoding])
        if (message.height, message.width, message.encoding) != (height, width, encoding):
            message.height, message.width, message.encoding = height, width, encoding
            message.step = dtype.itemsize * width
            message.data = array.array("B", [0]) * (message.step * height)
        return np.ndarray((height, width), dtype, message.data)


class Publishers:
    def __init__(self, node: Node, health: Health) -> None:
        self._depth = advertise(node, Image, "dense/depth")
        self._info = advertise(node, CameraInfo, "dense/camera_info")
        self._confidence = advertise(node, Image, "dense/confidence")
        self._clouds = {name: advertise(node, PointCloud2, f"dense/{name}") for name in CLOUDS}
        self._preview = advertise(node, Image, "dense/preview")
        self.pauses = Worker("pauses", self._failed)  # for work that can wait for a free moment
        self._depth_image, self._confidence_image = ReusedImage(), ReusedImage()
        self._preview_image, self._health = ReusedImage(), health

    def depth_pixels(self, height: int, width: int, options: OutputOptions) -> NDArray[np.generic]:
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
            **dict.fromkeys(clouds, camera is not None),
            "sparse": self._preview.get_subscription_count() > 0,
        }

    def publish_depth(self, header: Header) -> None:
        self._depth_image.message.header = header
        self._depth.publish(self._depth_image.message)

    def publish_rest(self, header: Header, products: Products) -> None:
        for name, publisher in self._clouds.items():
            if (points := getattr(products, name)) is not None:
                try:
                    publisher.publish(points_message(header, points))
                except Exception as error:  # whatever a broken library raises, depth goes on
                    self._health.notice(name, f"dense/{name} is off ({error!r}): {_INSTALL}")
        if products.camera is not None and self._info.get_subscription_count():
            self._info.publish(info_message(header, products.camera))
        if products.confidence is not None:
            self._confidence_image.message.header = header
            self._confidence.publish(self._confidence_image.message)
        if products.sparse is not None and self._preview.get_subscription_count():
            frame = products.rgb, products.sparse, products.metres.copy()  # the buffer is reused
            self.pauses.submit(partial(self._publish_preview, header, *frame), "preview")

    def _publish_preview(self, header: Header, rgb: Rgb, sparse: Floats, dense: Floats) -> None:
        preview(rgb, sparse, dense, self._preview_image.pixels(len(rgb), rgb.shape[1], "rgb8"))
        self._preview_image.message.header = header
        self._preview.publish(self._preview_image.message)

    def _failed(self, name: str, error: Exception) -> None:
        self._health.notice(name, f"{name} failed, and depth goes on: {error!r}")


def advertise(node: Node, message_type: type, name: str) -> Publisher:
    overrides = QoSOverridingOptions.with_default_policies()
    return node.create_publisher(message_type, name, QUEUE_DEPTH, qos_overriding_options=overrides)


def info_message(header: Header, camera: Camera) -> CameraInfo:
    fields = info_fields(camera)
    return CameraInfo(header=header, **fields | {"d": fields["d"].tolist()})


def points_message(header: Header, points: Floats) -> PointCloud2:
    from sensor_msgs_py.point_cloud2 import create_cloud

    if len(points) == 0:  # create_cloud cannot take an empty array
        return PointCloud2(header=header, height=1, fields=_FIELDS, point_step=16)
    return create_cloud(header, _FIELDS, points)
