"""Playing a bag to a live node, or listening while `ros2 bag play` does."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from rclpy.exceptions import InvalidNamespaceException
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.validate_namespace import validate_namespace
from sensor_msgs.msg import Image

from sdsm_ros.errors import SdsmError
from sdsm_ros.ros.node.following import FollowedTopic
from sdsm_ros.ros.node.runtime import every, ros_session, spinning
from sdsm_ros.ros.replay.bag import Cue, Playback
from sdsm_ros.ros.replay.process import node_process, stay_on_this_host
from sdsm_ros.ros.replay.recording import Recording
from sdsm_ros.ros.replay.scorer import Delivery, Scorer
from sdsm_ros.sensors.messages import Stamped
from sdsm_ros.sensors.stamps import SECOND_NS, stamp_ns

START_LIMIT_S = 600.0  # a first start compiles the kernels
SETTLING_S = 0.3  # for the node to match its QoS to the publishers
LONGEST_PAUSE_NS = 2 * SECOND_NS
READY = "the scorer is ready"  # replay.launch.py starts the bag on this line

_log = logging.getLogger(__name__)


def wait_until(condition: Callable[[], bool], check: Callable[[], None]) -> None:
    deadline = time.monotonic() + START_LIMIT_S
    while not condition():
        check()
        if time.monotonic() > deadline:
            raise SdsmError(f"the node did not connect within {START_LIMIT_S:.0f} s")
        time.sleep(0.02)


def play_to_node(
    playback: Playback,
    cues: Iterable[Cue],
    recording: Recording,
    rate: float,
    namespace: str = "",
    rgbd: list[Any] | None = None,
) -> Delivery:
    """Start sdsm_node, and play `cues` to it at `rate` times their speed.

    At a rate of 0, each sweep waits for the answer to the one before.
    `rgbd` gets the messages of rgbd/depth.
    """
    namespace = "/" + namespace.strip("/") if namespace else f"/sdsm_trial_{os.getpid()}"
    try:
        validate_namespace(namespace)
    except InvalidNamespaceException as error:
        raise SdsmError(str(error)) from error
    types, parameters = playback.types(), playback.parameters
    stay_on_this_host()
    with ros_session():
        scorer = Scorer(namespace, recording, playback)
        if rgbd is not None:
            scorer.create_subscription(Image, "rgbd/depth", rgbd.append, 50)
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
                if not rate and cue.topic == playback.sweep_topic:
                    scorer.wait_for_answers(check, quiet_s=1.0)
                scorer.note_input(cue.topic, cue.stamp_ns)
                publishers[cue.topic].publish(cue.message)
            scorer.wait_for_answers(check)
            time.sleep(SETTLING_S * bool(rgbd))  # for the images after the last sweep
            return scorer.delivery()


def listen_to_node(playback: Playback, recording: Recording, namespace: str) -> Delivery:
    """Score while something else plays the bag, until a signal comes."""
    with ros_session():
        scorer, types = Scorer(namespace, recording, playback), playback.types()
        for name, role in playback.topics.items():
            if role in ("image", playback.sweep_topic):
                topic = FollowedTopic(scorer, name, (types[role],), partial(_note, scorer, role))
                every(scorer, 0.1, topic.follow)
        with spinning(scorer) as check_scorer:
            with suppress(KeyboardInterrupt):
                wait_until(lambda: scorer.hears_the_node, check_scorer)
                _log.info(READY)
                while True:
                    check_scorer()
                    time.sleep(0.1)
            time.sleep(0.5)  # the last messages may still be on their way
            scorer.wait_for_answers(check_scorer)
            return scorer.delivery()


def _note(scorer: Scorer, topic: str, message: Stamped) -> None:
    scorer.note_input(topic, stamp_ns(message.header))


def _qos(topic: str) -> QoSProfile:
    if topic == "tf_static":
        return QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    return QoSProfile(depth=10 if topic in ("image", "sparse_depth", "points") else 100)


def _on_time(cues: Iterable[Cue], rate: float) -> Iterator[Cue]:
    due, previous_ns = 0.0, None
    for cue in cues:
        if rate and previous_ns is not None:
            due += min(max(cue.time_ns - previous_ns, 0), LONGEST_PAUSE_NS) / SECOND_NS / rate
            time.sleep(max(due - time.monotonic(), 0))
        # After a hold-up, go on at the normal pace: a burst would make the node drop frames.
        due, previous_ns = max(due, time.monotonic() - 0.02), cue.time_ns
        yield cue
