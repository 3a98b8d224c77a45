"""The outputs beside dense/depth, and that sdsm_complete writes the same."""

import sys
import threading

import cv2
import numpy as np
import pytest
from support.sample_data import small_street, street_records, write_records
from support.sample_messages import decode_cloud

from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.reports.preview import preview
from sdsm_ros.ros.node import worker
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.images import decode_color, decode_depth

CAMERA = Camera.pinhole(300, 300, 20, 12, 40, 24)


def test_work_for_the_eyes_waits_for_a_pause_and_only_the_newest_is_done(monkeypatch):
    monkeypatch.setattr(worker, "LONGEST_HOLD_S", 60)
    done, failed, finished = [], [], threading.Event()
    thread = worker.Worker("", lambda name, error: failed.append((name, type(error))))
    with thread.held():
        for number in range(3):
            thread.submit(lambda number=number: done.append(number), "preview")
        thread.submit(lambda: 1 / 0, "broken")
        thread.submit(finished.set, "last")
        assert not finished.wait(0.1) and not done
    assert finished.wait(60)
    assert done == [2] and failed == [("broken", ZeroDivisionError)]

    monkeypatch.setattr(worker, "LONGEST_HOLD_S", 0.01)
    finished.clear()
    with thread.held():  # a node that never pauses
        thread.submit(finished.set, "preview")
        assert finished.wait(60)
    thread.close()


def test_the_preview_shows_returns_over_the_tinted_image():
    rgb, sparse = np.full((24, 40, 3), 100, np.uint8), np.zeros((24, 40), np.float32)
    sparse[5, 5], sparse[5, 30] = 3, 30
    picture = preview(rgb, sparse, np.full((24, 40), 3, np.float32), rgb.copy()).astype(int)
    near, far, between = picture[5, 5], picture[5, 30], picture[15, 15]
    assert near[0] > near[2] and far[2] > far[0]
    np.testing.assert_allclose(between, 0.65 * 100 + 0.35 * near, atol=1)


def serve_views(start, probe, done):
    from sensor_msgs.msg import PointCloud2
    from support.live_ros import camera_info, scene

    clouds, previews = probe.listen("dense/points", PointCloud2), probe.listen("dense/preview")
    start(voxel_size=0.0, max_gap_px=0)
    probe.send("camera_info", camera_info(CAMERA))
    rgb, sparse = scene()
    sparse[sparse > 0] = 6
    probe.keep_sending(rgb, sparse, 0, lambda: done(clouds, previews))
    return rgb, sparse, clouds, previews


@pytest.mark.ros
def test_without_their_library_only_the_clouds_are_off(start, probe, monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, "sensor_msgs_py.point_cloud2", None)
    rgb, sparse, clouds, _ = serve_views(
        start, probe, lambda _, previews: previews and "is off" in probe.statuses[-1].message
    )
    np.testing.assert_allclose(probe.complete(rgb, sparse, 10**7), 6, rtol=1e-5)
    assert not clouds
    assert "ros-$ROS_DISTRO-sensor-msgs-py" in capfd.readouterr().err


@pytest.mark.ros
def test_points_arrive_with_their_places_and_colours(libraries, start, probe):
    rgb, sparse, clouds, _ = serve_views(start, probe, lambda clouds, _: clouds)
    points = decode_cloud(clouds[0]).points
    assert clouds[0].header.frame_id == "camera_optical" and len(points) == 24 * 40
    np.testing.assert_allclose(points[85], [-0.3, -0.2, 6], rtol=1e-5)
    (offset,) = (field.offset for field in clouds[0].fields if field.name == "rgb")
    colour = clouds[0].data[85 * clouds[0].point_step + offset :][:3]
    assert colour.tobytes() == rgb[2, 5, ::-1].tobytes()
    probe.send_frame(rgb, 0 * sparse, 10**7)
    assert probe.answer(10**7, clouds).width == 0


@pytest.mark.ros
def test_the_preview_arrives_without_cv_bridge(libraries, start, probe, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv_bridge", None)
    rgb, sparse, _, previews = serve_views(start, probe, lambda _, previews: previews)
    assert previews[0].header.frame_id == "camera_optical" and previews[0].encoding == "rgb8"
    expected = preview(rgb, sparse, decode_depth(probe.depths[0]), rgb.copy())
    np.testing.assert_array_equal(decode_color(previews[0]), expected)


@pytest.mark.ros
@pytest.mark.parametrize(
    "chosen",
    [
        {},
        {"output_scale": 0.6, "encoding": "16UC1", "body_mask": "body.png", "max_range": 30.0},
        {"model": "kitti", "output_scale": 0.5, "min_confidence": 0.2, "voxel_size": 0.3},
    ],
)
def test_sdsm_complete_as_node_writes_what_the_node_publishes(
    libraries, start, probe, chosen, tmp_path, monkeypatch
):
    from rclpy.serialization import deserialize_message
    from sensor_msgs.msg import CameraInfo, Image, PointCloud2
    from support.live_ros import stamp_ms

    from sdsm_ros.cli.complete import main

    Odometry = pytest.importorskip("nav_msgs.msg").Odometry
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("body.png", np.uint8(np.indices((88, 304))[0] > 75))
    records = [record for record in street_records(small_street()) if record[0] != "/tf_static"]
    source = Bag(write_records(tmp_path / "in", records))
    rig = {"extrinsic": "0 -0.08 -0.27 0.5 -0.5 0.5 0.5"}
    chosen = {**chosen, **rig, "odometry_extrinsic": "0 1.65 -1 0.5 -0.5 0.5 0.5"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in chosen.items()]
    monkeypatch.setattr(sys, "argv", ["sdsm_complete", "in", "-o", "out", "--as-node", *flags])
    with pytest.raises(SystemExit, match="0"):
        main()

    kinds = {"depth": Image, "camera_info": CameraInfo, "confidence": Image}
    kinds |= dict.fromkeys(("points", "marks", "clears"), PointCloud2)
    live = {name: probe.listen(f"dense/{name}", kind) for name, kind in kinds.items()}
    node = start(input="points", **chosen)
    probe.until(lambda: all(node.count_subscribers(f"dense/{name}") for name in kinds))

    def send(topic, name, kind, number):
        probe.send(name, deserialize_message(source.raw(topic, number), kind))

    for number in range(len(source.topics["/odom"])):
        send("/odom", "odometry", Odometry, number)
    written = Bag("out")
    for number in range(3):
        send("/cam/camera_info", "camera_info", CameraInfo, number)
        send("/cam/image", "image", Image, number)
        send("/points", "points", PointCloud2, number)
        for name, kind in kinds.items():
            expected = deserialize_message(written.raw(f"/dense/{name}", number), kind)
            same = probe.answer(stamp_ms(expected), live[name]) == expected
            assert same, f"dense/{name} of frame {number}"
