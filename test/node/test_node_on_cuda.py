"""The real node on the CUDA back end, over real DDS."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from nav_msgs.msg import Odometry
from scipy.spatial import KDTree
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from support.live_ros import MS, camera_info, cloud, header, image, pixels_of
from support.sample_messages import decode_cloud
from support.street import Street
from support.targets import CUDA_TARGETS, emulated_cupy, running_on, share_agreeing

from sdsm_ros import Completer, load_model
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.sources.street import CAMERA_FROM_LIDAR
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import Producer
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud, RawCloud
from sdsm_ros.sensors.projection import Sweep

pytestmark = pytest.mark.ros
STREET = Street(4, scale=0.125)
OTHER_OUTPUTS = {
    "camera_info": CameraInfo,
    "confidence": Image,
    "points": PointCloud2,
    "marks": PointCloud2,
    "clears": PointCloud2,
    "preview": Image,
}


def camera_odometry(pose, at_ms):
    made = Odometry(header=header(at_ms, "odom"), child_frame_id="camera_optical")
    at, turn = made.pose.pose.position, made.pose.pose.orientation
    at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w = rigid.to_values(pose)
    return made


@pytest.mark.emulated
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
    assert cupy.moved("up") == [512 + len(message.data), rgb.nbytes]
    assert cupy.log.count("graph") == 3 and cupy.launched()[0] == "project_sweep"
    expected = Producer(Completer(load_model(DEFAULT_MODEL), "cpu"))(
        rgb, Sweep(scan, CAMERA_FROM_LIDAR), STREET.camera, confidence=True, points=True
    )
    assert np.isfinite(depth).mean() > 0.3 and share_agreeing(depth, expected.depth) >= 0.999
    assert share_agreeing(pixels_of(probe.answer(at_ms, confidences)), expected.confidence) >= 0.999
    assert probe.answer(at_ms, clouds).width == pytest.approx(len(expected.points), rel=0.02)
    assert cupy.launched()[-1] == "write_points"


@pytest.mark.parametrize("target", CUDA_TARGETS)
def test_the_default_node_agrees_with_the_cpu_over_a_real_drive(
    libraries, start, probe, data, target
):
    dataset = open_dataset(data / "kitti_raw", DataOptions(labels=False))
    extrinsic = rigid.to_values(dataset.sweep(0).camera_from_lidar)
    with running_on(target) as backend:
        node = start(input="points", extrinsic=extrinsic, backend=backend, model=None)
    heard = {name: probe.listen(f"dense/{name}", kind) for name, kind in OTHER_OUTPUTS.items()}
    probe.until(lambda: all(node.count_subscribers(f"dense/{name}") for name in heard))
    on_cpu = Producer(Completer(load_model(DEFAULT_MODEL), "cpu"))
    frames = len(dataset) if target == "gpu" else 3  # an emulated frame takes seconds
    for index in range(frames):
        rgb, read, at_ms = dataset.image(index), dataset.sweep(index), 100 * (index + 1)
        probe.send("odometry", camera_odometry(read.pose, at_ms))
        probe.send("camera_info", camera_info(read.camera, at_ms))
        probe.send("image", image(rgb, at_ms))
        probe.send("points", cloud(read.cloud.points, at_ms))
        expected = on_cpu(
            rgb, Sweep(Cloud(read.cloud.points), rigid.from_values(extrinsic)), read.camera,
            stamp_ns=at_ms * MS, pose=read.pose, confidence=True, points=True, marks=True,
            clears=True,
        )  # fmt: skip
        # A remembered return that rounds to the next pixel changes the depth around it.
        least = 0.999 if index == 0 else 0.99
        assert share_agreeing(pixels_of(probe.answer(at_ms)), expected.depth) >= least
        confidence = pixels_of(probe.answer(at_ms, heard["confidence"]))
        assert np.isclose(confidence, expected.confidence, 0, 0.01).mean() >= least
        for name, wanted in ("points", expected.points), ("marks", expected.marks):
            points = decode_cloud(probe.answer(at_ms, heard[name])).points
            assert len(points) == pytest.approx(len(wanted), rel=0.002)
            assert (KDTree(wanted[:, :3]).query(points)[0] < 0.005).mean() > least - 0.004
        clears = probe.answer(at_ms, heard["clears"])
        assert clears.width == pytest.approx(len(expected.clears), rel=0.05, abs=5)
        assert probe.answer(at_ms, heard["camera_info"]).width == read.camera.width
    assert expected.sweeps == frames
    probe.status(backend="cuda", sweeps=expected.sweeps, memory_fallbacks=0)
    assert probe.until(lambda: heard["preview"])[0].encoding == "rgb8"
