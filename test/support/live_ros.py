"""A second DDS participant that feeds the node and listens to it, and the messages it sends."""

import itertools
import os
import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.srv import SetParameters
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from std_msgs.msg import Header

from sdsm_ros.ros.node.runtime import spinning
from sdsm_ros.ros.replay.process import GLOBAL_TOPICS

try:
    from rclpy.event_handler import PublisherEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import PublisherEventCallbacks

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
RELIABLE = QoSProfile(depth=50)
BEST_EFFORT = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MS = 1_000_000
_numbers = itertools.count()


def new_namespace():
    return f"/test_{os.getpid()}_{next(_numbers)}"


def header(stamp_ms, frame="camera_optical"):
    made = Header(frame_id=frame)
    made.stamp.sec, made.stamp.nanosec = divmod(round(stamp_ms * MS), 10**9)
    return made


def stamp_ms(message):
    return message.header.stamp.sec * 1000 + message.header.stamp.nanosec // MS


def image(pixels, at_ms, encoding=None, padding=0):
    encoding = encoding or {"uint8": "rgb8", "uint16": "16UC1"}.get(pixels.dtype.name, "32FC1")
    rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    message = Image(header=header(at_ms), encoding=encoding, step=rows.shape[1])
    message.height, message.width = pixels.shape[:2]
    message.is_bigendian = int(pixels.dtype.byteorder == ">")
    message.data.frombytes(rows.tobytes())
    return message


def pixels_of(message):
    dtype, channels = (np.float32, ()) if message.encoding == "32FC1" else (np.uint8, (3,))
    return np.frombuffer(message.data, dtype).reshape(message.height, message.width, *channels)


def camera_info(camera, at_ms=0):
    fx, fy, cx, cy = camera.fx, camera.fy, camera.cx, camera.cy
    return CameraInfo(
        header=header(at_ms),
        width=camera.width,
        height=camera.height,
        k=[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
        r=np.eye(3).ravel().tolist(),
        p=[fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
    )


def cloud(points, at_ms, times=None):
    columns = points if times is None else np.c_[points, times]
    names = ["x", "y", "z", "time"][: columns.shape[1]]
    message = PointCloud2(header=header(at_ms, "lidar"), height=1, width=len(columns))
    message.fields = [
        PointField(name=name, offset=4 * at, datatype=PointField.FLOAT32, count=1)
        for at, name in enumerate(names)
    ]
    message.point_step, message.row_step = 4 * len(names), 4 * columns.size
    message.data.frombytes(columns.astype(np.float32).tobytes())
    return message


def scene(seed=0, height=24, width=40):
    random = np.random.default_rng(seed)
    rgb = random.integers(0, 256, (height, width, 3), np.uint8)
    depth = random.integers(3 * 8, 30 * 8, (height, width)) / 8
    return rgb, np.where(random.random((height, width)) < 0.1, depth, 0).astype(np.float32)


def values_of(status):
    return {each.key: each.value for each in status.values}


class Probe(Node):
    def __init__(self, namespace, context, on_depth=None):
        super().__init__("probe", namespace=namespace, context=context)
        self.checks = []  # each raises if something that runs beside the test has failed
        self.statuses = []
        self._senders = {}
        self._setter = None
        self.depths = []
        self.create_subscription(Image, "dense/depth", on_depth or self.depths.append, RELIABLE)
        self.create_subscription(
            DiagnosticArray, "diagnostics", lambda found: self.statuses.extend(found.status), 50
        )

    def until(self, condition, seconds=120, pause=0.003):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            for check in self.checks:
                check()
            assert time.monotonic() < deadline, f"timed out; diagnostics: {self.statuses[-1:]}"
            time.sleep(pause)
        return result

    def set(self, name, value):
        """Set a parameter of the node as `ros2 param set` does, and return the result."""
        self._setter = self._setter or self.create_client(SetParameters, "sdsm/set_parameters")
        self.until(self._setter.service_is_ready)
        change = Parameter(name, value=value).to_parameter_msg()
        call = self._setter.call_async(SetParameters.Request(parameters=[change]))
        self.until(call.done, pause=0.001)
        return call.result().results[0]

    def listen(self, topic, message_type=Image):
        received = []
        self.create_subscription(message_type, topic, received.append, RELIABLE)
        return received

    def offer(self, topic, message_type=Image, qos=RELIABLE):
        """Start a publisher, in place of any earlier one."""
        if topic in self._senders:
            self.destroy_publisher(self._senders.pop(topic))
        # The spinning thread would wait on a publisher's events, which this thread may destroy.
        events = PublisherEventCallbacks(use_default_callbacks=False)
        self._senders[topic] = self.create_publisher(
            message_type, topic, qos, event_callbacks=events
        )

    def connect(self, *topics):
        for topic in topics:
            self.until(self._senders[topic].get_subscription_count)

    def subscribed_as(self, topic):
        return [
            each.qos_profile.reliability for each in self.get_subscriptions_info_by_topic(topic)
        ]

    def send(self, topic, message):
        if topic not in self._senders:
            self.offer(topic, type(message))
            self.connect(topic)
        self._senders[topic].publish(message)

    def wait_until_received(self, topic):
        """By the middleware of every reliable subscriber."""
        assert self._senders[topic].wait_for_all_acked(Duration(seconds=60))

    def send_frame(self, rgb, sparse, at_ms):
        self.send("image", image(rgb, at_ms))
        self.send("sparse_depth", image(sparse, at_ms))

    def answer(self, at_ms, received=None):
        received = self.depths if received is None else received
        return self.until(lambda: [each for each in received if stamp_ms(each) == at_ms])[-1]

    def complete(self, rgb, sparse, at_ms):
        self.send_frame(rgb, sparse, at_ms)
        return pixels_of(self.answer(at_ms))

    def keep_sending(self, rgb, sparse, first_ms, done):
        """Send frames until `done()`, for where a frame may be lost while endpoints match."""
        stamps = itertools.count(first_ms, 100)

        def step():
            self.send_frame(rgb, sparse, next(stamps))
            time.sleep(0.03)
            return done()

        return self.until(step)

    def status(self, *phrases, level=None, **values):
        """The next diagnostic status with these phrases, level and values, as a dict."""
        start = len(self.statuses)

        def search():
            for status in self.statuses[start:]:
                found = values_of(status)
                if (
                    all(phrase in status.message for phrase in phrases)
                    and level in (None, status.level)
                    and all(found[key] == str(value) for key, value in values.items())
                ):
                    return {**found, "message": status.message}

        return self.until(search)


def start_node(stack, context, probe, *remappings, **parameters):
    """Run the node in this process, in the probe's namespace. None asks for a default."""
    from sdsm_ros.ros.node.depth_node import DepthNode

    namespace = probe.get_namespace()
    rules = [*remappings, *(f"{name}:={namespace}{name}" for name in GLOBAL_TOPICS)]
    quick = {"backend": "cpu", "threads": 1, "check_calibration": False}
    parameters = {**quick, "diagnostics_period": 0.03, "pose_wait": 2, **parameters}
    node = DepthNode(
        context=context,
        namespace=namespace,
        cli_args=["--ros-args", *(word for rule in rules for word in ("-r", rule))],
        parameter_overrides=[Parameter(k, value=v) for k, v in parameters.items() if v is not None],
    )
    probe.checks.append(stack.enter_context(spinning(node)))
    probe.until(lambda: node.count_subscribers("dense/depth") and probe.statuses)
    return node
