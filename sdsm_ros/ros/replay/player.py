"""Playing messages to a live node, for where rosbag2 is not installed."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from rclpy.exceptions import InvalidNamespaceException
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.validate_namespace import validate_namespace

from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags.reader import typestore
from sdsm_ros.ros.node.runtime import ros_session, spinning
from sdsm_ros.ros.replay.process import node_process, private_namespace, stay_on_this_host
from sdsm_ros.ros.replay.recording import Recording
from sdsm_ros.ros.replay.scorer import Scorer
from sdsm_ros.ros.replay.summary import Delivery
from sdsm_ros.sensors.stamps import SECOND_NS

START_LIMIT_S = 600.0  # a first start compiles the kernels
SETTLING_S = 0.3  # for the node to look at the publishers
LONGEST_PAUSE_NS = 2 * SECOND_NS
SWEEP_TOPICS = ("sparse_depth", "points")


class Cue(NamedTuple):
    time_ns: int
    topic: str  # the node's name for it
    message: Any  # a message, or its CDR bytes
    stamp_ns: int = 0  # of an image or a sweep


def serialized(message: Any) -> bytes:
    """A message from `bag_messages`, as rclpy can publish it."""
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def wait_until(condition: Callable[[], bool], check: Callable[[], None]) -> None:
    deadline = time.monotonic() + START_LIMIT_S
    while not condition():
        check()
        if time.monotonic() > deadline:
            raise SdsmError(f"the node did not connect within {START_LIMIT_S:.0f} s")
        time.sleep(0.02)


def play_to_node(
    cues: Iterable[Cue],
    types: Mapping[str, type],
    parameters: Mapping[str, Any],
    recording: Recording,
    rate: float,
    namespace: str | None = None,
) -> Delivery:
    """Start sdsm_node, and play `cues` to it at `rate` times their speed.

    At a rate of 0, each sweep waits for the answer to the one before.
    """
    namespace = "/" + namespace.strip("/") if namespace else private_namespace("sdsm_trial")
    try:
        validate_namespace(namespace)
    except InvalidNamespaceException as error:
        raise SdsmError(str(error)) from error
    offset_ns = round(parameters.get("lidar_time_offset", 0) * SECOND_NS)
    stay_on_this_host()
    with ros_session():
        scorer = Scorer(namespace, recording, offset_ns)
        publishers = {
            topic: scorer.create_publisher(kind, topic, _qos(topic))
            for topic, kind in types.items()
        }
        with (
            spinning(scorer) as check_scorer,
            node_process(namespace, {**parameters, "diagnostics_period": 0.2}) as node,
        ):

            def check() -> None:
                check_scorer()
                node.check()

            wait_until(lambda: scorer.hears_the_node, check)
            # Given a mount and odometry, the node subscribes to /tf only if they fail.
            has_odometry = "odometry" in types and parameters.get("extrinsic")
            spares_tf = has_odometry or parameters.get("odometry_extrinsic")
            awaited = [publishers[name] for name in publishers if name != "tf" or not spares_tf]
            wait_until(lambda: all(each.get_subscription_count() for each in awaited), check)
            time.sleep(SETTLING_S)
            for cue in _on_time(cues, rate):
                check()
                if cue.topic == "image":
                    scorer.note_image(cue.stamp_ns)
                elif cue.topic in SWEEP_TOPICS:
                    if not rate:
                        scorer.wait_for_answers(check, quiet_s=1.0)
                    scorer.note_sweep(cue.stamp_ns)
                publishers[cue.topic].publish(cue.message)
            scorer.wait_for_answers(check)
            return scorer.delivery()


def _qos(topic: str) -> QoSProfile:
    if topic == "tf_static":
        return QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    return QoSProfile(depth=10 if topic in ("image", *SWEEP_TOPICS) else 100)


def _on_time(cues: Iterable[Cue], rate: float) -> Iterator[Cue]:
    due, previous_ns = 0.0, None
    for cue in cues:
        if rate and previous_ns is not None:
            due += min(max(cue.time_ns - previous_ns, 0), LONGEST_PAUSE_NS) / SECOND_NS / rate
            time.sleep(max(due - time.monotonic(), 0))
        # After a hold-up, go on at the normal pace: a burst would make the node drop frames.
        due, previous_ns = max(due, time.monotonic() - 0.02), cue.time_ns
        yield cue
