"""A bag as the node's parameters and inputs."""

import heapq
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags import messages as bag_messages
from sdsm_ros.io.datasets import DataOptions
from sdsm_ros.io.datasets.skipping import surviving
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.io.datasets.sources.bag_pairing import spread
from sdsm_ros.ros.node.following import FollowedTopic
from sdsm_ros.ros.node.runtime import every, ros_session, spinning
from sdsm_ros.ros.replay.player import Cue, serialized, wait_until
from sdsm_ros.ros.replay.recording import Recording
from sdsm_ros.ros.replay.scorer import Scorer
from sdsm_ros.ros.replay.summary import Delivery
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.arrivals import Lidar, own_names
from sdsm_ros.sensors.options import RIG_OPTIONS
from sdsm_ros.sensors.poses import TF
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
        self.topics = {chosen.image: "image", chosen.lidars[0]: self.sweep_topic}
        further = {name: f"points_{n}" for n, name in enumerate(chosen.lidars[1:], 2)}
        self.topics |= further
        self._lidars = source.pairing.lidars()
        if chosen.info:
            self.topics[chosen.info] = "camera_info"
        wants_poses = uses_memory or (chosen.lidar_is_cloud and options.motion_correction)
        if wants_poses or (chosen.lidar_is_cloud and self._unmounted(options)):
            self.topics.update(dict.fromkeys(chosen.tf, "tf"))
            self.topics.update(dict.fromkeys(chosen.tf_static, "tf_static"))
        if wants_poses and chosen.odometry:
            self.topics[chosen.odometry] = "odometry"
        self.parameters: dict[str, Any] = {
            **{name: getattr(options, name) for name in RIG_OPTIONS},
            "input": "points" if chosen.lidar_is_cloud else "depth",
            "depth_unit": source.depth_unit,
            "more_points": ",".join(further.values()),
        }
        for name in "lidar_extrinsics", "lidar_time_offsets":  # the node knows other topics' names
            stated = {each: options.stated_for(each, name) for each in self._lidars}
            self.parameters[name] = self._per_lidar(stated)
        _, first = next(surviving(source, source.image))
        self.parameters["height"], self.parameters["width"] = first.shape[:2]
        self._body: str | None = None  # whose transform in /tf is to be played as odometry
        if {"tf", "tf_static"} & {*self.topics.values()} and find_spec("tf2_msgs") is None:
            self._do_without_tf(options)

    def types(self) -> dict[str, type]:
        names = {role: self._bag.topics[name].type for name, role in self.topics.items()}
        if self._body:
            names["odometry"] = "nav_msgs/msg/Odometry"
        return {role: _message_type(name) for role, name in names.items()}

    def cues(self) -> Iterator[Cue]:
        streams = [self._cues_of(name, role) for name, role in self.topics.items()]
        if self._body:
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

    def _unmounted(self, options: DataOptions) -> bool:
        return any(options.mount_of(each) is None for each in self._lidars)

    def _per_lidar(self, values: dict[Lidar, Any]) -> str:
        names = own_names(self._lidars, self.topics)
        return "; ".join(
            f"{names[lidar]}={value if isinstance(value, float) else _as_text(value)}"
            for lidar, value in values.items()
            if value is not None
        )

    def _cues_of(self, name: str, role: str) -> Iterator[Cue]:
        topic = self._bag.topics[name]
        lead_ns = 0 if role == "image" or name in self._source.topics.lidars else LEAD_NS
        for number in range(len(topic)):
            due_ns, stamp = int(topic.log_ns[number]) - lead_ns, int(topic.stamps_ns[number])
            try:
                yield Cue(due_ns, role, self._bag.raw(name, number), stamp)
            except SdsmError as error:
                _log.warning("not played: %s", error)

    def _do_without_tf(self, options: DataOptions) -> None:
        """Hand the node what the rig makes of TF: parameters, and the motion as odometry."""
        self.topics = {name: role for name, role in self.topics.items() if role[:2] != "tf"}
        placements = map(self._source.placement, range(len(self._source)))
        found = self._source.placement(0)
        if self._source.has_poses:
            found = next(each for each in placements if each.where.source)
        if len(self._lidars) > 1:
            parts = (
                part for at in spread(len(self._source)) for part in self._source.match(at).parts
            )
            mounts = {p.sweep.lidar: self._source.place(p).camera_from_lidar for p in parts}
            self.parameters["lidar_extrinsics"] = self._per_lidar(mounts)
        elif found.camera_from_lidar is not None and self._unmounted(options):
            self.parameters["extrinsic"] = _as_text(found.camera_from_lidar)
        if source := found.where.source:
            self.parameters["odometry_extrinsic"] = _as_text(rigid.inverse(source.body_from_camera))
            if source.kind == TF:
                self.topics.pop(self._source.topics.odometry or "", None)
                self._body = source.body

    def _poses_as_odometry(self) -> Iterator[Cue]:
        for name, number in self._bag.order(self._source.topics.tf):
            with suppress(SdsmError):
                for item in self._bag.read(name, number).transforms:
                    if frame_name(item.child_frame_id) == self._body:
                        pose = rigid.from_message(item.transform)
                        message = bag_messages.odometry(item.header, item.child_frame_id, pose)
                        due_ns = int(self._bag.topics[name].log_ns[number]) - LEAD_NS
                        yield Cue(due_ns, "odometry", serialized(message))


def _as_text(matrix: Doubles) -> str:
    return " ".join(map(repr, rigid.to_values(matrix)))


def _stamp_to(note: Callable[[int], None]) -> Callable[[Any], None]:
    return lambda message: note(stamp_ns(message.header))


def _message_type(name: str) -> type:
    package, _, kind = name.split("/")
    try:
        return getattr(import_module(f"{package}.msg"), kind)
    except ImportError as error:
        wheel = f"ros-jazzy-{package.replace('_', '-')}"
        raise SdsmError(f"playing {name} needs {package}: pip install {wheel}") from error
