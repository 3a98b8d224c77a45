"""What the measuring scripts share. They use the tests' probe, and so run from a checkout."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

import psutil
import rclpy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from support.live_ros import Probe, new_namespace

from sdsm_ros.ros.node.runtime import ros_session, spinning
from sdsm_ros.ros.replay.process import stay_on_this_host

DENSE = {"dense/camera_info": CameraInfo, "dense/confidence": Image, "dense/preview": Image}
DENSE |= dict.fromkeys(("dense/points", "dense/marks", "dense/clears"), PointCloud2)
RGBD = {"rgbd/depth": Image, "rgbd/image": Image, "rgbd/camera_info": CameraInfo}


@contextmanager
def local_ros() -> Iterator[None]:
    os.environ.setdefault("ROS_DOMAIN_ID", str(20 + os.getpid() % 80))
    stay_on_this_host()
    with ros_session():
        yield


@contextmanager
def probing(on_depth=None) -> Iterator[Probe]:
    probe = Probe(new_namespace(), rclpy.get_default_context(), on_depth)
    with spinning(probe) as check:
        probe.checks.append(check)
        yield probe


def count_outputs(probe: Probe, kinds: dict[str, type] = DENSE | RGBD) -> dict[str, int]:
    """Subscribe to every output but depth, and count its messages without decoding them."""
    counts = dict.fromkeys(kinds, 0)
    for name, kind in kinds.items():

        def count(_, name=name):
            counts[name] += 1

        probe.create_subscription(kind, name, count, 10, raw=True)
    return counts


def report_load() -> None:
    busy = psutil.cpu_percent(2)
    print(f"other work takes {busy:.0f} % of the CPU{': timings will be off' * (busy > 15)}")


def verdict(checks: dict[str, bool]) -> None:
    for text, passed in checks.items():
        print(f"{'ok  ' if passed else 'FAIL'} {text}")
    sys.exit(0 if all(checks.values()) else 1)
