"""The drawn hall in small images, at 30 Hz and through any lens. Every third image has a sweep."""

from functools import cache
from types import SimpleNamespace

import numpy as np

from sdsm_ros.io.bags import messages
from sdsm_ros.io.datasets.sources.street import Hall
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.projection import Sweep
from sdsm_ros.simulation import demo_scenes
from sdsm_ros.simulation.casting import cast
from sdsm_ros.simulation.painting import Light, paint
from sdsm_ros.simulation.shapes import rows_of

CAMERA = Camera.pinhole(230, 230, 159.5, 87.5, 322, 177)
HALL, FIRST = Hall(), 30


@cache
def view(number, camera=CAMERA):
    index = (FIRST + number) / 3
    stamp, shape = HALL.stamp_of(index), (camera.height, camera.width)
    pose, rows = HALL.at(stamp) @ HALL.body_from_camera, rows_of(demo_scenes.hall(index / 10, 0.8))
    down, across = np.indices(shape).reshape(2, -1)
    rays = camera.unproject(across, down, np.ones(len(down))) @ pose[:3, :3].T
    hits, sweep = cast(rows, pose[:3, 3], rays), None
    if number % 3 == 0:
        scan = HALL.sweep(round(index))
        sweep = Sweep(scan.cloud, scan.camera_from_lidar)
    return SimpleNamespace(
        rgb=paint(rows, hits, Light()).reshape(*shape, 3),
        truth=hits.reach.reshape(shape),
        walker=((hits.shape >= 0) & (hits.shape < 4)).reshape(shape),
        stamp_ns=stamp,
        pose=pose,
        sweep=sweep,
    )


def share_right(depth, truth):
    with np.errstate(invalid="ignore"):
        return (abs(depth / truth - 1) < 0.03).mean()


def share_wrong(depth, truth):
    return (abs(depth / truth - 1) > 0.1)[depth > 0].mean()


def records(images, sweeps=None, with_odometry=True):
    """Topic, log time and message. A sweep is logged 50 ms after its image."""
    first = view(0).stamp_ns
    mounts = {("base", "optical"): HALL.body_from_camera, ("base", "lidar"): HALL.body_from_lidar}
    rows = [("/tf_static", first - 10**9, messages.transforms(0, mounts))]
    rows += [
        ("/camera_info", first - 10**9, messages.camera_info(messages.header(0, "optical"), CAMERA))
    ]
    for number in range(images):
        now = view(number)
        at = now.stamp_ns
        if with_odometry:
            pose = messages.odometry(messages.header(at, "odom"), "base", HALL.at(at))
            rows.append(("/odometry", at - 10**8, pose))
        rows.append(("/image", at, messages.image(messages.header(at, "optical"), now.rgb, "rgb8")))
        if now.sweep and number // 3 < (sweeps or images):
            cloud = messages.cloud(messages.header(at, "lidar"), now.sweep.decoded)
            rows.append(("/points", at + 5 * 10**7, cloud))
    return sorted(rows, key=lambda row: row[1])
