"""Subscribing to calibration and poses, but only as needed: /tf alone can take half a core."""

import time
from collections.abc import Callable

from rclpy.node import Node

from sdsm_ros.errors import SdsmError
from sdsm_ros.ros.node.following import FollowedTopic, installed_type
from sdsm_ros.ros.node.health import Health
from sdsm_ros.ros.node.settings import Settings
from sdsm_ros.ros.node.waiting import SharedRig
from sdsm_ros.sensors.messages import CameraInfo, Odometry, TFMessage
from sdsm_ros.sensors.poses import ODOMETRY, TF
from sdsm_ros.sensors.rig import DEPTH_INFO, INFO, TF_STATIC

# By kind: the topic and its type.
_TOPICS = {
    INFO: ("camera_info", "sensor_msgs/msg/CameraInfo"),
    DEPTH_INFO: (DEPTH_INFO, "sensor_msgs/msg/CameraInfo"),
    ODOMETRY: ("odometry", "nav_msgs/msg/Odometry"),
    TF: ("/tf", "tf2_msgs/msg/TFMessage"),
    TF_STATIC: ("/tf_static", "tf2_msgs/msg/TFMessage"),
}
_FRAMES_TO_LEAVE_TF = 20


class RigTopics:
    def __init__(
        self, node: Node, rig: SharedRig, health: Health, on_change: Callable[[], None]
    ) -> None:
        self._node, self._rig, self._health, self._on_change = node, rig, health, on_change
        self._topics: dict[str, FollowedTopic] = {}
        self._absent: set[str] = set()  # types that are not installed
        self._settings = Settings()
        self._frames_without_tf: int | None = None  # in a row; None before the first frame

    def note_frame(self, needs_tf: bool) -> None:
        before = _FRAMES_TO_LEAVE_TF if self._frames_without_tf is None else self._frames_without_tf
        self._frames_without_tf = 0 if needs_tf else before + 1

    def follow(self, settings: Settings) -> None:
        """Call it now and then, and when the settings change."""
        self._settings, wants_poses = settings, settings.wants_poses
        needs_mount = settings.input == "points" and not (
            settings.lidar_extrinsics or (settings.extrinsic and not settings.more_points)
        )
        self._keep(INFO, True)
        self._keep(ODOMETRY, wants_poses or settings.input == "points")
        self._keep(DEPTH_INFO, settings.input != "points")
        self._keep(TF_STATIC, True)
        for topic in self._topics.values():
            topic.follow()
        self._keep(TF, needs_mount or (wants_poses and not self._odometry_serves()))
        self._rig.expected = set(filter(self._is_published, self._topics))

    def _odometry_serves(self) -> bool:
        """Whether /tf can be left out. Without a stated mount it stays, in case odometry fails."""
        settings = self._settings
        if not (settings.extrinsic or settings.odometry_extrinsic):
            return False
        if self._frames_without_tf is None:
            return bool(settings.odometry_extrinsic) or self._is_published(ODOMETRY)
        return self._frames_without_tf >= _FRAMES_TO_LEAVE_TF

    def _is_published(self, kind: str) -> bool:
        return kind in self._topics and self._topics[kind].publishers > 0

    def _keep(self, kind: str, is_wanted: bool) -> None:
        topic, name = _TOPICS[kind]
        if not is_wanted and kind in self._topics:
            self._topics.pop(kind).close()
        elif is_wanted and kind not in self._topics and name not in self._absent:
            if (message_type := installed_type(name)) is None:
                self._absent.add(name)
                self._node.get_logger().info(f"{name} is not installed, so {topic} is not read")
                return
            self._topics[kind] = FollowedTopic(
                self._node,
                topic,
                (message_type,),
                lambda message: self._take(kind, message),
                depth=100,
                latched=kind in (INFO, DEPTH_INFO, TF_STATIC),
                drained=True,
            )

    def _take(self, kind: str, message: CameraInfo | Odometry | TFMessage) -> None:
        try:
            with self._rig.using() as rig:
                rig.add(kind, message, time.monotonic_ns(), self._settings)
        except SdsmError as error:
            topic = _TOPICS[kind][0]
            self._health.notice(f"bad {topic}", f"a message on {topic} was refused: {error}")
        self._on_change()
