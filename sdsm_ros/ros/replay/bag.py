"""A bag as the node's parameters and inputs."""

import heapq
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from typing import NamedTuple

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags import messages as bag_messages
from sdsm_ros.io.datasets import DataOptions
from sdsm_ros.io.datasets.skipping import surviving
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.io.datasets.sources.bag_pairing import spread
from sdsm_ros.products import OutputOptions
from sdsm_ros.ros.node.following import installed_type
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.arrivals import Sensor, own_names
from sdsm_ros.sensors.options import RIG_OPTIONS
from sdsm_ros.sensors.poses import TF
from sdsm_ros.sensors.stamps import frame_name

LEAD_NS = 300_000_000  # calibration and poses are sent this early, so that every run is the same

_log = logging.getLogger(__name__)


class Cue(NamedTuple):
    """A message, and when to publish it."""

    time_ns: int
    topic: str  # the node's name for it
    message: bytes  # as CDR
    stamp_ns: int = 0  # of an image or a sweep


class Playback:
    """`topics` has the node's name for each topic of the bag that it is to hear."""

    def __init__(
        self, source: BagDataset, options: DataOptions, outputs: OutputOptions, own: dict
    ) -> None:
        """`own` has the node's other parameters, such as the model."""
        self._source, self._bag = source, source.bag
        self.lidar_time_offset = options.lidar_time_offset
        chosen = source.topics
        self.sweep_topic = "points" if chosen.lidar_is_cloud else "sparse_depth"
        self.topics = {chosen.image: "image", chosen.lidars[0]: self.sweep_topic}
        further = {name: f"points_{n}" for n, name in enumerate(chosen.lidars[1:], 2)}
        self.topics |= further
        self._lidars = source.pairing.lidars
        if chosen.info:
            self.topics[chosen.info] = "camera_info"
        if chosen.depth_info:
            self.topics[chosen.depth_info] = "depth_info"
        wants_poses = outputs.sweeps > 1 or (chosen.lidar_is_cloud and options.motion_correction)
        if wants_poses or chosen.depth_info or (chosen.lidar_is_cloud and self._unmounted(options)):
            self.topics.update(dict.fromkeys(chosen.tf, "tf"))
            self.topics.update(dict.fromkeys(chosen.tf_static, "tf_static"))
        if wants_poses and chosen.odometry:
            self.topics[chosen.odometry] = "odometry"
        self.parameters: dict[str, object] = {
            **asdict(outputs) | own,
            **{name: getattr(options, name) for name in RIG_OPTIONS},
            "input": "points" if chosen.lidar_is_cloud else "depth",
            "depth_unit": source.depth_unit,
            "more_points": ",".join(further.values()),
        }
        if (camera := source.placement(0).camera) and (camera.distortion or camera.is_fisheye):
            self.parameters["rectified"] = False  # the topic's name may have said so
        for name in "lidar_extrinsics", "lidar_time_offsets":  # under the node's topic names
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

    def _unmounted(self, options: DataOptions) -> bool:
        return any(options.mount_of(each) is None for each in self._lidars)

    def _per_lidar(self, values: Mapping[Sensor, float | Doubles | None]) -> str:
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
        """Without tf2_msgs, give the node the mounts as parameters and the poses as odometry."""
        self.topics = {name: role for name, role in self.topics.items() if role[:2] != "tf"}
        placements = map(self._source.placement, range(len(self._source)))
        found = self._source.placement(0)
        if self._source.has_poses:
            found = next(each for each in placements if each.where.source)
        if len(self._lidars) > 1:
            matches = map(self._source.match, spread(len(self._source)))
            parts = (part for match in matches for part in match.parts)
            mounts = {p.sweep.sensor: self._source.place(p).camera_from_lidar for p in parts}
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
                        yield Cue(due_ns, "odometry", bag_messages.serialized(message))


def _as_text(matrix: Doubles) -> str:
    return " ".join(map(repr, rigid.to_values(matrix)))


def _message_type(name: str) -> type:
    if (found := installed_type(name)) is None:
        package = name.partition("/")[0]
        wheel = f"ros-jazzy-{package.replace('_', '-')}"
        raise SdsmError(f"playing {name} needs {package}: pip install {wheel}")
    return found
