"""A bag as the node's parameters and inputs."""

import heapq
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import numpy as np

from sdsm_ros.bags import messages as bag_messages
from sdsm_ros.datasets import DataOptions
from sdsm_ros.datasets.sources.bag import BagDataset
from sdsm_ros.errors import SdsmError
from sdsm_ros.node.following import FollowedTopic
from sdsm_ros.node.runtime import every, ros_session, spinning
from sdsm_ros.replay.player import Cue, serialized, wait_until
from sdsm_ros.replay.recording import Recording
from sdsm_ros.replay.scorer import Scorer
from sdsm_ros.replay.summary import Delivery
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name, stamp_ns

READY = "the scorer is ready"  # replay.launch.py starts the bag on this line
LEAD_NS = 300_000_000  # by which calibration and poses go ahead, so that every run is the same

_log = logging.getLogger(__name__)


class Replay:
    """`topics` has the node's name for each topic of the bag that it is to hear."""

    def __init__(self, source: BagDataset, options: DataOptions, uses_memory: bool) -> None:
        self._source, self._bag = source, source.bag
        chosen = source.topics
        self.sweep_topic = "points" if chosen.lidar_is_cloud else "sparse_depth"
        self.topics = {chosen.image: "image", chosen.lidar: self.sweep_topic}
        if chosen.info:
            self.topics[chosen.info] = "camera_info"
        if chosen.lidar_is_cloud or uses_memory:
            self.topics.update(dict.fromkeys(chosen.tf, "tf"))
            self.topics.update(dict.fromkeys(chosen.tf_static, "tf_static"))
            if chosen.odometry and source.has_poses:
                self.topics[chosen.odometry] = "odometry"
        self.parameters: dict[str, Any] = {
            "input": "points" if chosen.lidar_is_cloud else "depth",
            "depth_unit": source.depth_unit,
            "rectified": options.rectified,
            "sync_tolerance": options.sync_tolerance,
            "lidar_time_offset": options.lidar_time_offset,
            "motion_correction": options.motion_correction,
            "extrinsic": _as_text(options.extrinsic or ()),
        }
        self.parameters["height"], self.parameters["width"] = source.image(0).shape[:2]
        self._pose_link: tuple[str, str] | None = None  # in /tf, to be played as odometry
        if {"tf", "tf_static"} & {*self.topics.values()} and find_spec("tf2_msgs") is None:
            self._do_without_tf(options)

    def types(self) -> dict[str, type]:
        names = {role: self._bag.topics[name].type for name, role in self.topics.items()}
        if self._pose_link:
            names["odometry"] = "nav_msgs/msg/Odometry"
        return {role: _message_type(name) for role, name in names.items()}

    def cues(self) -> Iterator[Cue]:
        streams = [self._cues_of(name, role) for name, role in self.topics.items()]
        if self._pose_link:
            streams.append(self._poses_as_odometry())
        return heapq.merge(*streams, key=lambda cue: cue.time_ns)

    def watch(self, namespace: str, recording: Recording, check: Callable[[], None]) -> Delivery:
        """Score while something else plays the bag, until `check` raises KeyboardInterrupt."""
        with ros_session():
            offset_ns = round(self.parameters["lidar_time_offset"] * SECOND_NS)
            scorer, types = Scorer(namespace, recording, offset_ns), self.types()
            notes = {"image": scorer.note_image, self.sweep_topic: scorer.note_sweep}
            for name, role in self.topics.items():
                if role in notes:
                    topic = FollowedTopic(scorer, name, (types[role],), _stamp_to(notes[role]))
                    every(scorer, 0.1, topic.follow)
            with spinning(scorer) as check_scorer:
                with suppress(KeyboardInterrupt):
                    wait_until(lambda: scorer.hears_the_node, check)
                    _log.info(READY)
                    while True:
                        check()
                        check_scorer()
                        time.sleep(0.1)
                time.sleep(0.5)  # the last messages may still be on their way
                scorer.wait_for_answers(check_scorer)
                return scorer.delivery()

    def _cues_of(self, name: str, role: str) -> Iterator[Cue]:
        topic = self._bag.topics[name]
        lead_ns = 0 if role in ("image", self.sweep_topic) else LEAD_NS
        for number in range(len(topic)):
            due_ns, stamp = int(topic.log_ns[number]) - lead_ns, int(topic.stamps_ns[number])
            try:
                yield Cue(due_ns, role, self._bag.raw(name, number), stamp)
            except SdsmError as error:
                _log.warning("not played: %s", error)

    def _do_without_tf(self, options: DataOptions) -> None:
        """Hand the node what TF says as parameters, and the vehicle's motion as odometry."""
        self.topics = {name: role for name, role in self.topics.items() if role[:2] != "tf"}
        sweep, chosen = self._source.sweep(0), self._source.topics
        if sweep.camera_from_lidar is not None and options.extrinsic is None:
            self.parameters["extrinsic"] = _as_text(rigid.to_values(sweep.camera_from_lidar))
        if not self._source.has_poses or sweep.camera is None:
            return
        frame, camera_from_frame = sweep.camera.frame_id, np.eye(4)
        if options.extrinsic is not None and sweep.camera_from_lidar is not None:
            frame = frame_name(self._bag.read(chosen.lidar, 0).header.frame_id)
            camera_from_frame = sweep.camera_from_lidar
        tree = self._source.tree
        if chosen.odometry:
            body = self._bag.read(chosen.odometry, 0).child_frame_id or "base_link"
        else:
            world = tree.world_frame(frame)
            self._pose_link = next(
                (parent, child)
                for child, parent in pairwise(tree.ancestry(frame))
                if parent == world
            )
            body = self._pose_link[1]
        with suppress(SdsmError):  # the node says so, as it would with TF
            camera_from_body = camera_from_frame @ tree.lookup(frame, body)
            self.parameters["odometry_extrinsic"] = _as_text(rigid.to_values(camera_from_body))

    def _poses_as_odometry(self) -> Iterator[Cue]:
        for name, number in self._bag.order(self._source.topics.tf):
            with suppress(SdsmError):
                for item in self._bag.read(name, number).transforms:
                    if _link(item) == self._pose_link:
                        pose = rigid.from_message(item.transform)
                        message = bag_messages.odometry(item.header, item.child_frame_id, pose)
                        due_ns = int(self._bag.topics[name].log_ns[number]) - LEAD_NS
                        yield Cue(due_ns, "odometry", serialized(message))


def _link(item: Any) -> tuple[str, str]:
    return frame_name(item.header.frame_id), frame_name(item.child_frame_id)


def _as_text(numbers: Any) -> str:
    return " ".join(map(repr, numbers))


def _stamp_to(note: Callable[[int], None]) -> Callable[[Any], None]:
    return lambda message: note(stamp_ns(message.header))


def _message_type(name: str) -> type:
    package, _, kind = name.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), kind)
    except ImportError as error:
        wheel = f"ros-jazzy-{package.replace('_', '-')}"
        raise SdsmError(f"playing {name} needs {package}: pip install {wheel}") from error
