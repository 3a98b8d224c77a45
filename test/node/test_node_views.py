"""dense/points and dense/preview."""

import sys

import numpy as np
import pytest

from sdsm_ros.datasets.sources.street import Street
from sdsm_ros.node import views
from sdsm_ros.sensors.camera import Camera

CAMERA = Camera.pinhole(300, 300, 20, 12, 40, 24)


def test_flying_points_go_and_surfaces_stay(reference):
    frame = Street()[3]
    dense = reference(frame.rgb, frame.sparse, focal_px=frame.focal_px)
    shifts = [(dy, dx) for dy in range(-3, 4) for dx in range(-3, 4)]
    with np.errstate(invalid="ignore"):
        near = [np.abs(np.roll(frame.truth, shift, (0, 1)) / dense - 1) < 0.05 for shift in shifts]
    scored = (frame.truth > 0) & np.isfinite(dense)
    on_a_surface = np.any(near, axis=0)
    kept = views.on_surfaces(dense, frame.focal_px)
    assert (scored & ~on_a_surface).sum() > 1000
    assert kept[scored & ~on_a_surface].mean() < 0.05
    assert kept[scored & on_a_surface].mean() > 0.9
    assert not kept[np.isnan(dense)].any()


def test_points_have_the_pixels_place_and_colour():
    rgb = np.zeros((24, 40, 3), np.uint8)
    rgb[2, 5] = (255, 128, 1)
    points = views.coloured_points(rgb, np.full((24, 40), 6, np.float32), CAMERA)
    np.testing.assert_allclose(points[85, :3], [-0.3, -0.2, 6], rtol=1e-6)
    assert points.view(np.uint32)[85, 3] == 0xFF8001
    assert len(points) == 24 * 40 and np.isfinite(points).all()


def test_the_preview_shows_returns_over_the_tinted_image():
    rgb, sparse = np.full((24, 40, 3), 100, np.uint8), np.zeros((24, 40), np.float32)
    sparse[5, 5], sparse[5, 30] = 3, 30
    picture = views.preview(rgb, sparse, np.full((24, 40), 3, np.float32)).astype(int)
    near, far, between = picture[5, 5], picture[5, 30], picture[15, 15]
    assert near[0] > near[2] and far[2] > far[0]
    np.testing.assert_allclose(between, 0.65 * 100 + 0.35 * near, atol=1)


def serve_views(start, probe, done):
    from sensor_msgs.msg import PointCloud2
    from support.live_ros import camera_info, scene

    clouds, previews = probe.listen("dense/points", PointCloud2), probe.listen("dense/preview")
    start()
    probe.send("camera_info", camera_info(CAMERA))
    rgb, sparse = scene()
    sparse[sparse > 0] = 6
    probe.keep_sending(rgb, sparse, 0, lambda: done(clouds, previews))
    return rgb, sparse, clouds, previews


@pytest.mark.ros
@pytest.mark.parametrize("failure", ["raise ImportError('no')", "import os; os.abort()"])
def test_a_broken_library_turns_only_its_output_off(
    start, probe, failure, tmp_path, monkeypatch, capfd
):
    (tmp_path / "cv_bridge.py").write_text(failure)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "sensor_msgs_py.point_cloud2", None)
    rgb, sparse, clouds, previews = serve_views(
        start, probe, lambda *_: probe.statuses[-1].message.count("is off") == 2
    )
    np.testing.assert_allclose(probe.complete(rgb, sparse, 10**7), 6, rtol=1e-5)
    assert not clouds and not previews
    log = capfd.readouterr().err
    assert log.count("because cv_bridge") == log.count("because sensor_msgs_py") == 1


# No `ros` marker below: no registry has sensor_msgs_py or ROS 2's cv_bridge, so these may skip.
def test_points_read_back_through_sensor_msgs_py(start, probe):
    reader = pytest.importorskip("sensor_msgs_py.point_cloud2")
    rgb, sparse, clouds, _ = serve_views(start, probe, lambda clouds, _: clouds)
    points = reader.read_points(clouds[0])
    assert clouds[0].header.frame_id == "camera_optical" and len(points) == 24 * 40
    np.testing.assert_allclose([points[85][name] for name in "xyz"], [-0.3, -0.2, 6], rtol=1e-5)
    assert points["rgb"][85].tobytes()[:3] == rgb[2, 5, ::-1].tobytes()
    probe.send_frame(rgb, 0 * sparse, 10**7)
    assert probe.answer(10**7, clouds).width == 0


def test_the_preview_reads_back_through_cv_bridge(start, probe):
    if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
        pytest.skip("cv_bridge needs NumPy 1")
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    rgb, sparse, _, previews = serve_views(start, probe, lambda _, previews: previews)
    dense = bridge.imgmsg_to_cv2(probe.depths[0])
    assert previews[0].header.frame_id == "camera_optical" and previews[0].encoding == "rgb8"
    found = bridge.imgmsg_to_cv2(previews[0])
    np.testing.assert_array_equal(found, views.preview(rgb, sparse, dense))
