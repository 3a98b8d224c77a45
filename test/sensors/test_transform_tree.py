import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdsm_ros import SdsmError
from sdsm_ros.io.bags.messages import transforms
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.pose_track import PoseTrack
from sdsm_ros.sensors.poses import sweep_motion
from sdsm_ros.sensors.projection import Sweep
from sdsm_ros.sensors.transforms import TransformTree

MS = 1_000_000


def pose(x=0.0, yaw=0.0, y=0.0):
    return rigid.rigid(cv2.Rodrigues(np.array([0, 0, yaw]))[0], [x, y, 0])


@given(st.tuples(*[st.floats(-3.2, 3.2)] * 3))
def test_quaternions_round_trip(vector):
    matrix = rigid.rigid(cv2.Rodrigues(np.array(vector))[0], [1, 2, 3])
    assert np.allclose(rigid.from_values(rigid.to_values(matrix)), matrix)


def test_quaternions_are_xyzw():
    assert np.allclose(rigid.from_values([1, 0, 0, 0, 0, 0.7071, 0.7071]), pose(1, np.pi / 2))
    for bad in ([0] * 7, [0, 0, 0, 0, 0, 1], [np.nan, 0, 0, 0, 0, 0, 1]):
        with pytest.raises(SdsmError, match="unit quaternion"):
            rigid.from_values(bad)


def test_a_track_interpolates_and_goes_stale():
    track = PoseTrack()
    for stamp in (100, 0, 5000):
        track.add(stamp * MS, pose(stamp / 100, stamp / 1000))
    assert np.allclose(track.at(25 * MS), pose(0.25, 0.025))
    assert np.allclose(track.at(-50 * MS), pose(-0.5, -0.05))
    assert [track.at(stamp * MS) for stamp in (-1000, 2500, 5100)] == [None] * 3


def test_a_full_track_follows_a_clock_that_jumps_back():
    track = PoseTrack(capacity=10)
    for stamp in range(5000, 8000, 10):
        track.add(stamp * MS, pose(1))
    assert len(track) <= 10
    track.add(0, pose(2))
    assert track.at(0)[0, 3] == 2


def test_lookups_cross_the_tree_with_or_without_slashes():
    tree = TransformTree()
    tree.add(transforms(0, {("/base", "camera"): pose(1, 0.5), ("base", "/lidar"): pose(3)}), True)
    for stamp in (0, 100 * MS):
        links = {("odom", "base"): pose(stamp / MS), ("map", "odom"): pose(7)}
        tree.add(transforms(stamp, links), static=False)
    assert np.allclose(tree.lookup("/camera", "lidar"), rigid.inverse(pose(1, 0.5)) @ pose(3))
    assert np.allclose(tree.lookup("odom", "lidar", 40 * MS), pose(43))
    assert np.allclose(tree.lookup("odom", "lidar", 9000 * MS), pose(103))
    with pytest.raises(SdsmError, match=r"'base' to 'odom' is missing or stale at 9\.000 s"):
        tree.lookup("odom", "lidar", 9000 * MS, fresh=True)
    tree.forget_after(50 * MS)
    with pytest.raises(SdsmError, match="known frames are: base, camera, lidar, map, odom"):
        tree.lookup("odom", "lidar")
    with pytest.raises(SdsmError, match="loop"):
        tree.link("camera", "base", pose())


@pytest.mark.parametrize("static", [True, False])
def test_short_lived_frames_displace_no_frame_that_is_in_use(static):
    tree = TransformTree()
    tree.link("base", "lidar", pose(3))
    tree.link("base", "camera", pose(1), 0)
    for number in range(2500):
        tree.link("base", f"object_{number}", pose(), None if static else number * MS)
        if number % 500 == 0:
            tree.lookup("camera", "lidar")
    tree.add(transforms(0, {("base", "rear"): pose(-1)}), static=True)
    assert np.allclose(tree.lookup("rear", "lidar"), pose(4))
    assert np.allclose(tree.lookup("camera", "lidar"), pose(2))
    assert len(tree.frames) < 1010


def test_each_point_is_moved_from_its_own_time_to_the_image_s():
    def body(seconds):  # 15 m/s on a circle, at 0.8 rad/s
        return pose(
            np.sin(0.8 * seconds) * 15 / 0.8, 0.8 * seconds, (1 - np.cos(0.8 * seconds)) * 15 / 0.8
        )

    track = PoseTrack()
    for stamp in range(-200, 300, 10):
        track.add(stamp * MS, body(stamp / 1000))
    body_from_lidar, body_from_camera = pose(-1, 0.3, 0.5), pose(2, -1.2)
    world, times = np.array([20.0, 8, 1, 1]), np.linspace(0, 0.1, 5, dtype=np.float32)
    seen = np.float32(
        [(rigid.inverse(body(float(t)) @ body_from_lidar) @ world)[:3] for t in times]
    )
    motion = sweep_motion(track.at, body_from_camera, 0, 60 * MS, 50 * MS)
    mount = rigid.inverse(body_from_camera) @ body_from_lidar
    points, matrix = Sweep(Cloud(seen, times), mount, motion).at_image_time()
    expected = (rigid.inverse(body(0.06) @ body_from_camera) @ world)[:3]
    assert np.abs(rigid.move(mount, seen) - expected).max() > 0.5
    assert np.abs(rigid.move(matrix, points) - expected).max() < 0.005
    assert sweep_motion(track.at, body_from_camera, 0, 9000 * MS, 0) is None
