"""input:=points, transforms, poses and sweep memory, over real DDS."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from support.live_ros import LATCHED, MS, camera_info, cloud, header, image, pixels_of
from support.street import Street

from sdsm_ros import Completer, load_model
from sdsm_ros.io.datasets.sources.street import (
    BODY_FROM_CAMERA,
    BODY_FROM_LIDAR,
    CAMERA_FROM_LIDAR,
    START_NS,
)
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import Producer
from sdsm_ros.sensors import rigid

pytestmark = pytest.mark.ros
STREET = Street(4, scale=0.25)
EXTRINSIC = rigid.to_values(CAMERA_FROM_LIDAR)
BODY_IN_CAMERA = rigid.to_values(rigid.inverse(BODY_FROM_CAMERA))
START_MS = START_NS // MS


def assert_nearly_equal(found, expected):
    """A transform that went through a quaternion may move a point that lay between two pixels."""
    assert np.isclose(found, expected, rtol=1e-3, equal_nan=True).mean() > 0.995


def fill(position, rotation, matrix):
    values = rigid.to_values(matrix)
    position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w = values


def transform(parent, child, matrix, at_ms=0):
    made = TransformStamped(header=header(at_ms, parent), child_frame_id=child)
    fill(made.transform.translation, made.transform.rotation, matrix)
    return made


def odometry(at_ms):
    made = Odometry(header=header(at_ms, "odom"), child_frame_id="base_link")
    fill(made.pose.pose.position, made.pose.pose.orientation, STREET.at(at_ms * MS))
    return made


MOUNTS = [
    transform("/base_link", "camera_optical", BODY_FROM_CAMERA),
    transform("base_link", "/lidar", BODY_FROM_LIDAR),
]


@pytest.fixture
def send_tf(probe):
    message_type = pytest.importorskip("tf2_msgs.msg").TFMessage

    def send(transforms, static):
        if static:
            probe.offer("tf_static", message_type, LATCHED)
        probe.send("tf_static" if static else "tf", message_type(transforms=transforms))

    return send


def send_sweep(probe, index, street=STREET, info=True):
    at_ms, points = street.stamp_of(index) // MS, street.sweep(index).cloud
    if info:
        probe.send("camera_info", camera_info(street.camera, at_ms))
    probe.send("image", image(street.image(index), at_ms))
    probe.send("points", cloud(points.points, street.lidar_stamp_of(index) // MS, points.times))
    return at_ms


def complete_sweep(probe, index, street=STREET):
    return pixels_of(probe.answer(send_sweep(probe, index, street)))


@pytest.mark.parametrize("source", ["list", "text", "tf_static"])
def test_a_cloud_is_projected_as_it_is_offline(start, probe, reference, send_tf, source):
    given = {"list": EXTRINSIC, "text": " ".join(map(repr, EXTRINSIC)), "tf_static": ""}
    start(input="points", extrinsic=given[source])
    if source == "tf_static":
        send_tf(MOUNTS, static=True)
    frame = STREET[0]
    expected = reference(frame.rgb, frame.sparse, focal_px=frame.focal_px)
    assert_nearly_equal(complete_sweep(probe, 0), expected)


def test_an_image_without_a_frame_and_a_cloud_in_millimetres(start, probe, reference):
    start(input="points", extrinsic=EXTRINSIC, cloud_unit=0.001)
    frame, message = STREET[0], image(STREET.image(0), START_MS)
    message.header.frame_id = ""
    probe.send("camera_info", camera_info(STREET.camera, START_MS))
    probe.send("image", message)
    probe.send("points", cloud(1000 * STREET.sweep(0).cloud.points, START_MS))
    depth = probe.answer(START_MS)
    assert depth.header.frame_id == "camera_optical"
    assert_nearly_equal(
        pixels_of(depth), reference(frame.rgb, frame.sparse, focal_px=frame.focal_px)
    )


def test_what_a_cloud_lacks_is_named(start, probe, send_tf):
    start(input="points", pose_wait=0.05)
    send_sweep(probe, 0, info=False)
    probe.status("no camera_info", dropped_no_calibration=1)
    probe.send("camera_info", camera_info(replace(STREET.camera, width=99)))
    send_tf(MOUNTS[:1], static=True)
    indices = itertools.count(1)

    def says(*phrases):
        at_ms = START_MS + 100 * next(indices)
        probe.send("image", image(STREET.image(0), at_ms))
        probe.send("points", cloud(np.ones((5, 3)), at_ms))
        message = probe.status(frames_waiting=0)["message"]
        return all(phrase in message for phrase in phrases)

    probe.until(lambda: says("'lidar'", "base_link, camera_optical", "set extrinsic"))
    send_tf(MOUNTS, static=True)
    probe.until(lambda: says("99×88"))
    status = probe.status(frames_waiting=0)
    assert int(status["dropped_no_transform"]) >= 1 and int(status["dropped_no_calibration"]) >= 2
    assert not probe.depths


def test_a_link_frame_in_place_of_the_optical_frame_is_suspected(start, probe):
    start(input="points", extrinsic="0 0 0 0 0 0 1")
    complete_sweep(probe, 0)
    probe.status("optical frame")


def test_a_malformed_cloud_or_pose_costs_only_itself(start, probe):
    start(input="points", extrinsic=EXTRINSIC, pose_wait=0.5)
    broken = odometry(START_MS)
    broken.pose.pose.position.x = float("nan")
    probe.send("odometry", broken)
    probe.status("odometry was refused")
    complete_sweep(probe, 0)
    short = cloud(np.ones((5, 3)), START_MS + 10)
    short.width = 6
    probe.send("image", image(STREET.image(0), START_MS + 10))
    probe.send("points", short)
    probe.status("cloud was refused", dropped_bad_lidar=1)
    assert np.isfinite(complete_sweep(probe, 1)).any()


@pytest.mark.parametrize("correct", [True, False])
def test_a_rolling_sweep_is_moved_to_the_images_time(start, probe, reference, correct):
    street = Street(2, scale=0.25, rolling=True)
    start(
        input="points",
        extrinsic=EXTRINSIC,
        odometry_extrinsic=BODY_IN_CAMERA,
        motion_correction=correct,
        sync_tolerance=0.06,
    )
    for at_ms in range(START_MS - 50, START_MS + 151, 50):
        probe.send("odometry", odometry(at_ms))
    probe.status()
    probe.status()
    frame = street[1]
    expected = reference(frame.rgb, frame.sparse, focal_px=frame.focal_px)
    same = np.isclose(complete_sweep(probe, 1, street), expected, rtol=1e-3, equal_nan=True).mean()
    assert same > 0.995 if correct else same < 0.9


@pytest.mark.parametrize("source", ["odometry", "tf"])
def test_memory_uses_poses_even_when_they_come_after_the_frame(
    start, probe, reference, send_tf, source
):
    start(pose_wait=10)
    send_tf(MOUNTS, static=True)

    def send_pose(at_ms):
        if source == "odometry":
            probe.send("odometry", odometry(at_ms))
        else:
            send_tf([transform("odom", "base_link", STREET.at(at_ms * MS), at_ms)], False)

    probe.send("camera_info", camera_info(STREET.camera))
    send_pose(START_MS - 100)
    for _ in range(8):  # long enough for the node to see who publishes
        probe.status()
    produce = Producer(Completer(load_model(DEFAULT_MODEL), "cpu"))
    for frame in STREET:
        at_ms = frame.stamp_ns // MS
        probe.send_frame(frame.rgb, frame.sparse, at_ms)
        probe.status(frames_waiting=1, images_in=int(frame.name) + 1)
        send_pose(at_ms)
        moment = {"stamp_ns": frame.stamp_ns, "pose": frame.pose}
        expected = produce(frame.rgb, frame.sparse, frame.camera, **moment).depth
        assert_nearly_equal(pixels_of(probe.answer(at_ms)), expected)
    plain = reference(frame.rgb, frame.sparse, focal_px=frame.focal_px)
    assert np.isclose(plain, expected, rtol=1e-3, equal_nan=True).mean() < 0.95


@pytest.mark.parametrize("rectified", [True, False])
def test_no_calibration_or_pose_is_so_strange_that_the_node_fails(start, probe, rectified):
    strange = [0.0, -1.0, 1e-300, 1e-30, 1e-3, 9e5, 9e11, 1e308, np.inf, np.nan]
    random = np.random.default_rng(0)
    start(
        input="points",
        extrinsic=EXTRINSIC,
        odometry_extrinsic=BODY_IN_CAMERA,
        rectified=rectified,
        pose_wait=0.02,
        diagnostics_period=0.01,
    )
    rgb, points = STREET.image(0), STREET.sweep(0).cloud.points[::8]
    for count, value in enumerate(strange * 4):
        at_ms = START_MS + 100 * count
        info, pose = camera_info(STREET.camera, at_ms), odometry(at_ms)
        info.distortion_model, info.d = "plumb_bob", [0.0] * 5
        if count < len(strange):
            info.k[0] = info.k[4] = info.p[0] = info.p[5] = value
        elif count < 3 * len(strange):
            for field in (info.k, info.d, info.r, info.p)[count % 2 :: 2]:
                field[random.integers(len(field))] = value
        else:
            pose.pose.pose.position.x = value
        probe.send("camera_info", info)
        probe.send("odometry", pose)
        probe.send("image", image(rgb, at_ms))
        probe.send("points", cloud(points, at_ms, np.linspace(-0.02, 0.02, len(points))))
        status = probe.status(frames_in=count + 1, frames_waiting=0)
    assert int(status["frames_out"]) + int(status["dropped_no_calibration"]) == 40
    assert 10 < int(status["frames_out"]) < 40


def test_tf_is_read_only_while_extrinsic_and_odometry_do_not_suffice(start, probe, send_tf):
    start(input="points", extrinsic=EXTRINSIC, odometry_extrinsic=BODY_IN_CAMERA, pose_wait=0.05)
    stamps = itertools.count(START_MS, 100)

    def is_read_after_a_frame(with_odometry):
        at_ms = next(stamps)
        if with_odometry:
            probe.send("odometry", odometry(at_ms))
        probe.send("camera_info", camera_info(STREET.camera, at_ms))
        probe.send("image", image(np.zeros((88, 304, 3), np.uint8), at_ms))
        probe.send("points", cloud(np.float32([[9, 0, 0]]), at_ms))
        probe.answer(at_ms)
        return probe.count_subscribers("tf") > 0

    probe.until(lambda: probe.count_subscribers("tf_static") and probe.count_subscribers("points"))
    assert not probe.count_subscribers("tf")
    probe.until(lambda: is_read_after_a_frame(with_odometry=False))
    probe.until(lambda: not is_read_after_a_frame(with_odometry=True))


def test_a_wait_for_poses_is_not_counted_as_compute(start, probe):
    start(input="points", extrinsic=EXTRINSIC, odometry_extrinsic=BODY_IN_CAMERA, pose_wait=0.5)
    probe.send("odometry", odometry(START_MS - 100))
    for _ in range(8):  # long enough for the node to see who publishes
        probe.status()
    complete_sweep(probe, 0)
    status = probe.status(frames_out=1, frames_waiting=0)
    wait, compute, latency = (float(status[f"{k}_p50_ms"]) for k in ("wait", "compute", "latency"))
    assert latency >= 500 and wait > 0 and wait + compute <= latency + 0.02


def test_a_late_tf_static_is_taken_after_many_short_lived_frames(start, probe, send_tf):
    start(input="points", motion_correction=False)
    things = [transform("base_link", f"object_{n}", np.eye(4), START_MS) for n in range(1100)]
    send_tf(things, static=False)
    probe.status()
    send_tf(MOUNTS, static=True)
    assert np.isfinite(complete_sweep(probe, 0)).any()
