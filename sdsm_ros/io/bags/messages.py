"""The message types that bags hold, and building such messages of rosbags from arrays."""

from functools import cache
from typing import Any

import numpy as np

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.products.camera_info import info_fields
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import FLOAT32, Cloud
from sdsm_ros.sensors.codecs import Pixels
from sdsm_ros.sensors.messages import CameraInfo, Header, Image, Odometry, PointCloud2, TFMessage
from sdsm_ros.sensors.stamps import SECOND_NS

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CLOUD = "sensor_msgs/msg/PointCloud2"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
ODOMETRY = "nav_msgs/msg/Odometry"
TF = "tf2_msgs/msg/TFMessage"


@cache
def typestore() -> Any:
    """The types that are read have not changed since ROS 1, so a bag needs no definitions."""
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_HUMBLE)


def build(kind: str, *fields: object) -> Any:
    """`kind` is such as std_msgs/Header, and the fields are in their declared order."""
    package, *_, name = kind.split("/")
    return typestore().types[f"{package}/msg/{name}"](*fields)


def serialized(message: Any) -> bytes:
    """`message` is of any of rosbags' types."""
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def header(stamp_ns: int, frame_id: str) -> Header:
    stamp = build("builtin_interfaces/Time", *divmod(stamp_ns, SECOND_NS))
    return build("std_msgs/Header", stamp, frame_id)


def image(head: Header, pixels: Pixels, encoding: str) -> Image:
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    height, width = pixels.shape[:2]
    return build(IMAGE, head, height, width, encoding, 0, data.size // height, data)


def cloud(head: Header, sweep: Cloud) -> PointCloud2:
    points = sweep.points if sweep.times is None else np.c_[sweep.points, sweep.times]
    return _cloud(head, points, ("x", "y", "z", "time")[: points.shape[1]], is_dense=True)


def coloured_cloud(head: Header, points: Floats) -> PointCloud2:
    return _cloud(head, points, ("x", "y", "z", "rgb"), is_dense=False)


def _cloud(head: Header, rows: Floats, names: tuple[str, ...], is_dense: bool) -> PointCloud2:
    fields = [build("sensor_msgs/PointField", n, 4 * at, FLOAT32, 1) for at, n in enumerate(names)]
    data, step = np.ascontiguousarray(rows, "<f4").view(np.uint8).ravel(), 4 * len(names)
    return build(CLOUD, head, 1, len(rows), fields, False, step, data.size, data, is_dense)


def camera_info(head: Header, camera: Camera) -> CameraInfo:
    roi = build("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    return build(CAMERA_INFO, head, *info_fields(camera).values(), roi)


def transforms(stamp_ns: int, links: dict[tuple[str, str], Doubles]) -> TFMessage:
    """`links` has parent_from_child by parent and child."""
    stamped = []
    for (parent, child), matrix in links.items():
        transform = build("geometry_msgs/Transform", *_parts(matrix, "Vector3"))
        head = header(stamp_ns, parent)
        stamped.append(build("geometry_msgs/TransformStamped", head, child, transform))
    return build(TF, stamped)


def odometry(head: Header, body: str, world_from_body: Doubles) -> Odometry:
    pose = build("geometry_msgs/Pose", *_parts(world_from_body, "Point"))
    zero = build("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    twist = build("geometry_msgs/Twist", zero, zero)
    return build(
        ODOMETRY, head, body,
        build("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        build("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
    )  # fmt: skip


def _parts(matrix: Doubles, vector: str) -> tuple[object, object]:
    values = rigid.to_values(matrix)
    position = build(f"geometry_msgs/{vector}", *values[:3])
    return position, build("geometry_msgs/Quaternion", *values[3:])
