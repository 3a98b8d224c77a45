"""Livox's CustomMsg, over real DDS."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from std_msgs.msg import String
from support.live_ros import MS, camera_info, image, pixels_of
from support.livox import custom_msg, livox_store

from sdsm_ros.io.bags.messages import header
from sdsm_ros.io.datasets.sources.street import CAMERA_FROM_LIDAR, Street
from sdsm_ros.sensors import rigid

pytestmark = pytest.mark.ros


def test_a_custom_msg_gives_the_depth_of_its_points(start, probe, reference, monkeypatch):
    """No Livox package is installed, so its bytes travel under the name of another type."""
    monkeypatch.setattr("sdsm_ros.ros.node.intake.LIVOX_TYPES", ["std_msgs/msg/String"])
    extrinsic, street = rigid.to_values(CAMERA_FROM_LIDAR), Street(1, scale=0.25)
    start(input="points", extrinsic=extrinsic)
    rgb, camera, points = street.image(0), street.camera, street.sweep(0).cloud.points[::4]
    message = custom_msg("livox_ros_driver2", header(1000 * MS, "lidar"), points, 0 * points[:, 0])
    data = livox_store("livox_ros_driver2").serialize_cdr(message, message.__msgtype__)
    probe.offer("points", String)
    probe.connect("points")
    probe.send("camera_info", camera_info(camera, 1000))
    probe.send("image", image(rgb, 1000))
    probe.send("points", bytes(data))
    sparse = camera.render(points, rigid.from_values(extrinsic))
    expected = reference(rgb, sparse, focal_px=camera.focal_px)
    assert np.isfinite(expected).mean() > 0.3
    assert np.allclose(pixels_of(probe.answer(1000)), expected, rtol=1e-4, equal_nan=True)
