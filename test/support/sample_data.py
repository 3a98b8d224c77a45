"""Small folders and bags, made from the synthetic street."""

from functools import cache

import cv2
import numpy as np

from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.writer import write_bag
from sdsm_ros.io.datasets.sources.street import BODY_FROM_CAMERA, BODY_FROM_LIDAR, PERIOD_NS
from sdsm_ros.scene.alignment import motion_of
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.stamps import stamp_ns
from support.sample_messages import decode_cloud
from support.street import Street


@cache
def small_street(frames=3, **options):
    return Street(frames, scale=0.25, **options)


def write_png(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", pixels)[1].tobytes())


def write_folder(root, names=("a", "b", "c")):
    for name, frame in zip(names, small_street(len(names)), strict=True):
        write_png(root / f"image/{name}.png", frame.rgb[..., ::-1])
        for folder, depth in (("velodyne_raw", frame.sparse), ("groundtruth_depth", frame.truth)):
            write_png(root / f"{folder}/{name}.png", np.rint(depth * 256).astype(np.uint16))
    return root


def street_records(street, poses="odom"):
    """Topic, log time and message, as a vehicle would record them. `poses` is odom, tf or None."""
    first = street.stamp_of(0) - PERIOD_NS
    mounts = {("base", "camera_optical"): BODY_FROM_CAMERA, ("base", "lidar"): BODY_FROM_LIDAR}
    records = [("/tf_static", first, messages.transforms(0, mounts))]
    for stamp in range(first, street.stamp_of(len(street)), PERIOD_NS // 5):
        if poses == "odom":
            message = messages.odometry(messages.header(stamp, "odom"), "base", street.at(stamp))
            records.append(("/odom", stamp, message))
        elif poses == "tf":
            links = {("odom", "base"): street.at(stamp)}
            records.append(("/tf", stamp, messages.transforms(stamp, links)))
    for index in range(len(street)):
        stamp = street.stamp_of(index)
        head = messages.header(stamp, "camera_optical")
        lidar = messages.header(getattr(street, "lidar_stamp_of", street.stamp_of)(index), "lidar")
        records += [
            ("/cam/camera_info", stamp, messages.camera_info(head, street.camera)),
            ("/cam/image", stamp, messages.image(head, street.image(index), "rgb8")),
            ("/points", stamp, messages.cloud(lidar, street.sweep(index).cloud)),
        ]
    return sorted(records, key=lambda record: record[1])


def write_records(path, records):
    with write_bag(path) as bag:
        for record in records:
            bag.write(*record)
    return path


def share_alike(found, expected):
    """Of the pixels that have a value in either."""
    either = (found > 0) | (expected > 0)
    return np.isclose(found, expected, rtol=1e-3)[either].mean()


REAR_FROM_LIDAR = motion_of(np.array([0.1, 0.4, 0, 0, 0, 0.5]))
REAR_LAG_NS = 20_000_000


def two_lidar_records(street, topic="/rear/points", clock_ns=0, has_mount=True):
    """A second LiDAR, `rear`, takes the right half of each sweep, and has its own stamps."""
    records, mount = [], {("base", "rear"): BODY_FROM_LIDAR @ rigid.inverse(REAR_FROM_LIDAR)}
    for name, at_ns, message in street_records(street):
        if name == "/tf_static" and has_mount:
            records.append((name, at_ns, messages.transforms(0, mount)))
        if name == "/points":
            whole = decode_cloud(message)
            right = whole.points[:, 1] < 0
            head = messages.header(stamp_ns(message.header) + REAR_LAG_NS + clock_ns, "rear")
            times = whole.times[right] - np.float32(REAR_LAG_NS / 1e9)
            rear = Cloud(rigid.move(REAR_FROM_LIDAR, whole.points[right]), times)
            records.append((topic, at_ns + REAR_LAG_NS, messages.cloud(head, rear)))
            message = messages.cloud(
                message.header, Cloud(whole.points[~right], whole.times[~right])
            )
        records.append((name, at_ns, message))
    return sorted(records, key=lambda record: record[1])
