"""Small folders and bags, made from the synthetic street."""

from functools import cache

import cv2
import numpy as np

from sdsm_ros.bags import messages
from sdsm_ros.bags.writer import write_bag
from sdsm_ros.datasets.sources.street import BODY_FROM_CAMERA, BODY_FROM_LIDAR, PERIOD_NS, Street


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
        lidar = messages.header(street.lidar_stamp_of(index), "lidar")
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
