"""Our views of message buffers against cv_bridge and sensor_msgs_py, where they are usable."""

import numpy as np
import pytest
from support.sample_messages import decode_cloud

from sdsm_ros.sensors.images import decode_color, decode_depth

pytestmark = pytest.mark.may_skip
RANDOM = np.random.default_rng(0)


@pytest.fixture
def bridge():
    pytest.importorskip("sensor_msgs.msg")
    if np.lib.NumpyVersion(np.__version__) >= "2.0.0":
        pytest.skip("cv_bridge needs NumPy 1")
    return pytest.importorskip("cv_bridge").CvBridge()


def image_message(pixels, encoding):
    from sensor_msgs.msg import Image

    message = Image(height=len(pixels), width=pixels.shape[1], encoding=encoding)
    message.step = pixels[0].nbytes
    message.data.frombytes(pixels.tobytes())
    return message


@pytest.mark.parametrize(
    ("encoding", "channels"),
    [
        ("bgr8", 3),
        ("rgba8", 4),
        ("mono8", 1),
        ("bgra8", 4),
        ("bayer_rggb8", 1),
    ],
)
def test_colour_matches_cv_bridge(bridge, encoding, channels):
    message = image_message(RANDOM.integers(0, 256, (6, 8, channels), np.uint8), encoding)
    assert np.array_equal(decode_color(message), bridge.imgmsg_to_cv2(message, "rgb8"))


@pytest.mark.ros
@pytest.mark.parametrize("encoding", ["rgb8", "32FC1"])  # PyPI's takes 16UC1 for 8 bits
def test_cv_bridge_reads_what_the_node_writes(bridge, encoding):
    pytest.importorskip("rclpy")
    from sdsm_ros.ros.node.outputs import ReusedImage

    image = ReusedImage()
    pixels = image.pixels(5, 7, encoding)
    pixels.flat = np.arange(pixels.size)
    assert np.array_equal(bridge.imgmsg_to_cv2(image.message), pixels)


def test_depth_matches_cv_bridge(bridge):
    message = image_message(RANDOM.random((6, 8), np.float32), "32FC1")
    assert np.array_equal(decode_depth(message), bridge.imgmsg_to_cv2(message))


def test_clouds_match_sensor_msgs_py():
    library = pytest.importorskip("sensor_msgs_py.point_cloud2")
    from sensor_msgs.msg import PointField
    from std_msgs.msg import Header

    fields = [
        PointField(name=name, offset=4 * at, datatype=PointField.FLOAT32, count=1)
        for at, name in enumerate(["z", "intensity", "x", "y"])
    ]
    message = library.create_cloud(Header(), fields, RANDOM.normal(size=(9, 4)).astype(np.float32))
    read = library.read_points(message)
    assert np.array_equal(decode_cloud(message).points, np.c_[read["x"], read["y"], read["z"]])
