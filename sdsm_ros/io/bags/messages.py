"""Arrays as the rosbags messages that a bag is written from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.io.bags import reader
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.camera_info import info_fields
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.stamps import SECOND_NS

_FLOAT32 = 7


def build(kind: str, *fields: Any) -> Any:
    """`kind` is such as std_msgs/Header, and the fields are in their declared order."""
    package, *_, name = kind.split("/")
    return reader.typestore().types[f"{package}/msg/{name}"](*fields)


def header(stamp_ns: int, frame_id: str) -> Any:
    stamp = build("builtin_interfaces/Time", *divmod(stamp_ns, SECOND_NS))
    return build("std_msgs/Header", stamp, frame_id)


def image(head: Any, pixels: NDArray[Any], encoding: str) -> Any:
    data = np.ascontiguousarray(pixels).view(np.uint8).ravel()
    height, width = pixels.shape[:2]
    return build(reader.IMAGE, head, height, width, encoding, 0, data.size // height, data)


def cloud(head: Any, sweep: Cloud) -> Any:
    points = sweep.points if sweep.times is None else np.c_[sweep.points, sweep.times]
    fields = [
        build("sensor_msgs/PointField", name, 4 * at, _FLOAT32, 1)
        for at, name in enumerate(("x", "y", "z", "time")[: points.shape[1]])
    ]
    data = np.ascontiguousarray(points, "<f4").view(np.uint8).ravel()
    step = 4 * len(fields)
    return build(reader.CLOUD, head, 1, len(points), fields, False, step, data.size, data, True)


def camera_info(head: Any, camera: Camera) -> Any:
    height, width, model, d, k, r, p = info_fields(camera).values()
    roi = build("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    return build(reader.CAMERA_INFO, head, height, width, model, np.array(d), k, r, p, 0, 0, roi)


def transforms(stamp_ns: int, links: dict[tuple[str, str], NDArray[np.float64]]) -> Any:
    """`links` has parent_from_child by parent and child."""
    stamped = []
    for (parent, child), matrix in links.items():
        transform = build("geometry_msgs/Transform", *_parts(matrix, "Vector3"))
        head = header(stamp_ns, parent)
        stamped.append(build("geometry_msgs/TransformStamped", head, child, transform))
    return build(reader.TF, stamped)


def odometry(head: Any, body: str, world_from_body: NDArray[np.float64]) -> Any:
    pose = build("geometry_msgs/Pose", *_parts(world_from_body, "Point"))
    zero = build("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    twist = build("geometry_msgs/Twist", zero, zero)
    return build(
        reader.ODOMETRY, head, body,
        build("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        build("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
    )  # fmt: skip


def _parts(matrix: NDArray[np.float64], vector: str) -> tuple[Any, Any]:
    values = rigid.to_values(matrix)
    position = build(f"geometry_msgs/{vector}", *values[:3])
    return position, build("geometry_msgs/Quaternion", *values[3:])
