"""The real node on the CUDA back end, over real DDS."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from scipy.spatial import KDTree
from sensor_msgs.msg import PointCloud2
from support.live_ros import MS, camera_info, cloud, image, pixels_of
from support.targets import emulated_cupy, share_agreeing

from sdsm_ros import Completer, load_model
from sdsm_ros.datasets import DataOptions, open_dataset
from sdsm_ros.datasets.sources.street import CAMERA_FROM_LIDAR, Street
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import Producer
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud, RawCloud, decode_cloud
from sdsm_ros.sensors.projection import Sweep

pytestmark = [pytest.mark.ros, pytest.mark.emulated]
STREET = Street(4, scale=0.125)


def test_a_cloud_goes_to_the_gpu_unread_and_graphs_make_all_outputs(
    libraries, start, probe, monkeypatch
):
    with emulated_cupy() as cupy:
        extrinsic = rigid.to_values(CAMERA_FROM_LIDAR)
        node = start(
            input="points", extrinsic=extrinsic, backend="cuda", model=DEFAULT_MODEL, sweeps=1
        )
    monkeypatch.setattr(RawCloud, "decode", None)
    clouds, confidences = (
        probe.listen("dense/points", PointCloud2),
        probe.listen("dense/confidence"),
    )
    probe.until(lambda: all(map(probe.count_publishers, ["dense/points", "dense/confidence"])))
    for index in range(len(STREET)):
        cupy.log.clear()
        at_ms, scan = STREET.stamp_of(index) // MS, STREET.sweep(index).cloud
        message = cloud(scan.points, STREET.lidar_stamp_of(index) // MS, scan.times)
        probe.send("camera_info", camera_info(STREET.camera, at_ms))
        probe.send("image", image(rgb := STREET.image(index), at_ms))
        probe.send("points", message)
        depth = pixels_of(probe.answer(at_ms))
        probe.until(lambda: not node._worker.jobs)
    assert cupy.moved("up") == [496 + len(message.data), rgb.nbytes]
    assert cupy.log[1] == "graph" and cupy.launched()[0] == "project_sweep"
    expected = Producer(Completer(load_model(DEFAULT_MODEL), "cpu"))(
        rgb, Sweep(scan, CAMERA_FROM_LIDAR), STREET.camera, confidence=True, points=True
    )
    assert np.isfinite(depth).mean() > 0.3 and share_agreeing(depth, expected.depth) >= 0.999
    assert share_agreeing(pixels_of(probe.answer(at_ms, confidences)), expected.confidence) >= 0.999
    assert probe.answer(at_ms, clouds).width == pytest.approx(len(expected.points), rel=0.02)
    assert cupy.launched()[-1] == "write_points"


def test_a_real_frame_through_the_node_agrees_with_the_cpu(libraries, start, probe, data):
    dataset = open_dataset(data / "kitti_raw", DataOptions(labels=False))
    rgb, read = dataset.image(0), dataset.sweep(0)
    with emulated_cupy():
        extrinsic = rigid.to_values(read.camera_from_lidar)
        node = start(input="points", extrinsic=extrinsic, backend="cuda", model=DEFAULT_MODEL)
    clouds, confidences = (
        probe.listen("dense/points", PointCloud2),
        probe.listen("dense/confidence"),
    )
    probe.until(lambda: all(map(node.count_subscribers, ["dense/points", "dense/confidence"])))
    probe.send("camera_info", camera_info(read.camera, 100))
    probe.send("image", image(rgb, 100))
    probe.send("points", cloud(read.cloud.points, 100))
    sweep = Sweep(Cloud(read.cloud.points), rigid.from_values(extrinsic))
    expected = Producer(Completer(load_model(DEFAULT_MODEL), "cpu"))(
        rgb, sweep, read.camera, confidence=True, points=True
    )
    assert share_agreeing(pixels_of(probe.answer(100)), expected.depth) >= 0.999
    assert share_agreeing(pixels_of(probe.answer(100, confidences)), expected.confidence) >= 0.999
    points = decode_cloud(probe.answer(100, clouds)).points
    assert len(points) == pytest.approx(len(expected.points), rel=0.002)
    assert (KDTree(expected.points[:, :3]).query(points)[0] < 0.005).mean() > 0.995
