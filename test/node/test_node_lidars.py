"""Several LiDARs and the scene's memory in the real node."""

import itertools

import numpy as np
import pytest

pytest.importorskip("rclpy")

from support.drives import CAMERA, drive
from support.live_ros import OK, WARN, camera_info, cloud, image, pixels_of, stamp_ms

from sdsm_ros import Completer, SdsmError, load_model
from sdsm_ros.calibration.pasting import as_text
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import OutputOptions, Producer

pytestmark = pytest.mark.ros
STEP = drive(speed=0, walker=False)[0]
MOUNT = as_text(STEP.sweep.camera_from_lidar)


@pytest.mark.parametrize("topic", ["points", "rear/points"])
def test_both_make_a_frame_and_one_that_stops_is_named(start, probe, topic):
    more = {} if topic == "points" else {"more_points": topic}
    mounts = f"lidar={MOUNT}; rear={MOUNT}"
    # With memory, the side of a LiDAR that stops would stay known for a while.
    start(input="points", lidar_extrinsics=mounts, input_timeout=0.5, sweeps=1, **more)
    points, stamps = STEP.sweep.cloud.points, itertools.count(1000, 100)
    halves = {"lidar": ("points", points[:, 1] > 0), "rear": (topic, points[:, 1] <= 0)}

    def sides_seen(*names):
        at_ms = next(stamps)
        probe.send("camera_info", camera_info(CAMERA, at_ms))
        probe.send("image", image(STEP.rgb, at_ms))
        for name in names:
            message = cloud(points[halves[name][1]], at_ms)
            message.header.frame_id = name
            probe.send(halves[name][0], message)
        known = np.isfinite(pixels_of(probe.answer(at_ms)))
        return [bool(side.mean() > 0.5) for side in (known[:, :100], known[:, 200:])]

    for _ in range(5):
        sides_seen("lidar", "rear")
    probe.until(lambda: sides_seen("lidar", "rear") == [True, True])
    name = "the LiDAR 'lidar'" if topic == "points" else "/points stopped"

    def is_named():
        assert sides_seen("rear") == [False, True]
        return name in probe.statuses[-1].message and probe.statuses[-1].level == WARN

    probe.until(is_named)
    assert len({stamp_ms(each) for each in probe.depths}) == len(probe.depths)


def test_several_depth_images_and_a_name_that_is_no_topic_are_refused(start):
    with pytest.raises(SdsmError, match="input:=points"):
        start(more_points="rear")
    with pytest.raises(SdsmError, match="no topic"):
        start(input="points", more_points="rear//points")


def test_depth_images_are_remembered_as_offline_and_fallbacks_are_counted_by_cause(start, probe):
    start()
    produce, options = Producer(Completer(load_model(DEFAULT_MODEL), "cpu")), OutputOptions()
    probe.send("camera_info", camera_info(CAMERA))
    for at_ms, step in zip(itertools.count(1000, 100), drive()[:4], strict=False):
        sparse = step.sweep.project(CAMERA).sparse
        expected = produce(step.rgb, sparse, CAMERA, options, stamp_ns=at_ms * 10**6)
        np.testing.assert_array_equal(probe.complete(step.rgb, sparse, at_ms), expected.depth)
    probe.status(sweeps=4, memory_fallbacks=0)
    probe.complete(step.rgb // 10, sparse, 1400)
    probe.complete(step.rgb, sparse, 9000)
    probe.status(level=OK, sweeps=1, memory_fallbacks=1, memory_fallbacks_time_jump=1)
    assert probe.set("sweeps", 1).successful
    lone = produce(step.rgb, sparse, CAMERA).depth
    np.testing.assert_array_equal(probe.complete(step.rgb, sparse, 9100), lone)


@pytest.mark.parametrize("sensor", ["camera", "LiDAR"])
def test_a_frozen_sensor_s_frames_are_dropped_and_counted_until_it_recovers(start, probe, sensor):
    start(sweeps=1)
    steps = drive(speed=3.0, walker=False)
    frames = [(step.rgb, step.sweep.project(CAMERA).sparse) for step in steps[:2] + steps[8:10]]
    for at_ms, frame in (1000, frames[0]), (1100, frames[1]), (1200, frames[1]):
        probe.complete(*frame, at_ms)
    is_camera = sensor == "camera"
    probe.send("image", image(frames[1 if is_camera else 2][0], 1300))
    probe.send("sparse_depth", image(frames[2 if is_camera else 1][1], 1300))
    assert f"the {sensor} 'camera_optical'" in probe.status(dropped_frozen=1)["message"]
    probe.complete(*frames[3], 1400)
    assert [stamp_ms(each) for each in probe.depths] == [1000, 1100, 1200, 1400]
