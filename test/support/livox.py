"""Livox's CustomMsg, serialised by rosbags from the drivers' message definitions."""

from functools import cache

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

POINT = ["uint32 offset_time", "float32 x", "float32 y", "float32 z"]
POINT += ["uint8 reflectivity", "uint8 tag", "uint8 line"]
SWEEP = ["std_msgs/Header header", "uint64 timebase", "uint32 point_num", "uint8 lidar_id"]
SWEEP += ["uint8[3] rsvd", "CustomPoint[] points"]


@cache
def livox_store(package):
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, lines in (("CustomPoint", POINT), ("CustomMsg", SWEEP)):
        store.register(get_types_from_msg("\n".join(lines), f"{package}/msg/{name}"))
    return store


def custom_msg(package, header, points, offsets_ns):
    point, sweep = (
        livox_store(package).types[f"{package}/msg/Custom{n}"] for n in ("Point", "Msg")
    )
    rows = [
        point(int(at), *xyz, 9, 0, 1) for at, xyz in zip(offsets_ns, points.tolist(), strict=True)
    ]
    return sweep(header, header.stamp.sec * 10**9, len(rows), 0, np.zeros(3, "u1"), rows)
